// RUN: ms-opt --pass addn-check-dump %s | filecheck %s

// CHECK-LABEL: @gradient_of_dumped_terms(
// CHECK:         %s = ms.add_n %p, %q {ms.scope = "Gradients/s", ms.dump} :
func.func @gradient_of_dumped_terms(%x: tensor<2x3xf32>) -> tensor<2x3xf32> {
  %p = ms.neg %x {ms.dump}
  %q = ms.abs %x {ms.dump}
  %s = ms.add_n %p, %q {ms.scope = "Gradients/s"}
  func.return %s : tensor<2x3xf32>
}

// CHECK-LABEL: @no_scope(
// CHECK:         %s = ms.add_n %p, %q :
func.func @no_scope(%x: tensor<2x3xf32>) -> tensor<2x3xf32> {
  %p = ms.neg %x {ms.dump}
  %q = ms.abs %x {ms.dump}
  %s = ms.add_n %p, %q
  func.return %s : tensor<2x3xf32>
}

// CHECK-LABEL: @scope_is_case_sensitive(
// CHECK:         %s = ms.add_n %p, %q {ms.scope = "gradients/s"} :
func.func @scope_is_case_sensitive(%x: tensor<2x3xf32>) -> tensor<2x3xf32> {
  %p = ms.neg %x {ms.dump}
  %q = ms.abs %x {ms.dump}
  %s = ms.add_n %p, %q {ms.scope = "gradients/s"}
  func.return %s : tensor<2x3xf32>
}

// CHECK-LABEL: @scope_must_start_with_it(
// CHECK:         %s = ms.add_n %p, %q {ms.scope = "Default/Gradients/s"} :
func.func @scope_must_start_with_it(%x: tensor<2x3xf32>) -> tensor<2x3xf32> {
  %p = ms.neg %x {ms.dump}
  %q = ms.abs %x {ms.dump}
  %s = ms.add_n %p, %q {ms.scope = "Default/Gradients/s"}
  func.return %s : tensor<2x3xf32>
}

// CHECK-LABEL: @one_term_is_too_few(
// CHECK:         %s = ms.add_n %p {ms.scope = "Gradients/s"} :
func.func @one_term_is_too_few(%x: tensor<2x3xf32>) -> tensor<2x3xf32> {
  %p = ms.neg %x {ms.dump}
  %s = ms.add_n %p {ms.scope = "Gradients/s"}
  func.return %s : tensor<2x3xf32>
}

// CHECK-LABEL: @every_term_must_be_dumped(
// CHECK:         %s = ms.add_n %p, %q {ms.scope = "Gradients/s"} :
func.func @every_term_must_be_dumped(%x: tensor<2x3xf32>) -> tensor<2x3xf32> {
  %p = ms.neg %x {ms.dump}
  %q = ms.abs %x
  %s = ms.add_n %p, %q {ms.scope = "Gradients/s"}
  func.return %s : tensor<2x3xf32>
}

// CHECK-LABEL: @argument_fails(
// CHECK:         %s = ms.add_n %p, %x {ms.scope = "Gradients/s"} :
func.func @argument_fails(%x: tensor<2x3xf32>) -> tensor<2x3xf32> {
  %p = ms.neg %x {ms.dump}
  %s = ms.add_n %p, %x {ms.scope = "Gradients/s"}
  func.return %s : tensor<2x3xf32>
}

// CHECK-LABEL: @constant_fails(
// CHECK:         %s = ms.add_n %p, %c {ms.scope = "Gradients/s"} :
func.func @constant_fails(%x: tensor<2x3xf32>) -> tensor<2x3xf32> {
  %p = ms.neg %x {ms.dump}
  %c = ms.constant {ms.dump} 1.0 : tensor<2x3xf32>
  %s = ms.add_n %p, %c {ms.scope = "Gradients/s"}
  func.return %s : tensor<2x3xf32>
}

// CHECK-LABEL: @looks_through_depend(
// CHECK:         %s = ms.add_n %p, %d {ms.scope = "Gradients/s", ms.dump} :
func.func @looks_through_depend(%x: tensor<2x3xf32>) -> tensor<2x3xf32> {
  %p = ms.neg %x {ms.dump}
  %q = ms.abs %x {ms.dump}
  %d = ms.depend %q, %x
  %s = ms.add_n %p, %d {ms.scope = "Gradients/s"}
  func.return %s : tensor<2x3xf32>
}

// CHECK-LABEL: @flag_of_depend_is_not_examined(
// CHECK:         %s = ms.add_n %p, %d {ms.scope = "Gradients/s"} :
func.func @flag_of_depend_is_not_examined(%x: tensor<2x3xf32>) -> tensor<2x3xf32> {
  %p = ms.neg %x {ms.dump}
  %d = ms.depend %x, %p {ms.dump}
  %s = ms.add_n %p, %d {ms.scope = "Gradients/s"}
  func.return %s : tensor<2x3xf32>
}

// CHECK-LABEL: @looks_through_one_depend_only(
// CHECK:         %s = ms.add_n %p, %e {ms.scope = "Gradients/s"} :
func.func @looks_through_one_depend_only(%x: tensor<2x3xf32>) -> tensor<2x3xf32> {
  %p = ms.neg %x {ms.dump}
  %q = ms.abs %x {ms.dump}
  %d = ms.depend %q, %x
  %e = ms.depend %d, %x
  %s = ms.add_n %p, %e {ms.scope = "Gradients/s"}
  func.return %s : tensor<2x3xf32>
}

// CHECK-LABEL: @looks_at_the_op_of_several_results(
// CHECK:         %s = ms.add_n %p, %top {ms.scope = "Gradients/s", ms.dump} :
func.func @looks_at_the_op_of_several_results(%x: tensor<2x3xf32>) -> tensor<2x3xf32> {
  %p = ms.neg %x {ms.dump}
  %top, %where = ms.top_k %x <k = 3, axis = 1> {ms.dump}
  %s = ms.add_n %p, %top {ms.scope = "Gradients/s"}
  func.return %s : tensor<2x3xf32>
}

// CHECK-LABEL: @depend_on_one_of_several_results_is_two_levels(
// CHECK:         %s = ms.add_n %p, %d {ms.scope = "Gradients/s"} :
func.func @depend_on_one_of_several_results_is_two_levels(%x: tensor<2x3xf32>) -> tensor<2x3xf32> {
  %p = ms.neg %x {ms.dump}
  %top, %where = ms.top_k %x <k = 3, axis = 1> {ms.dump}
  %d = ms.depend %top, %x
  %s = ms.add_n %p, %d {ms.scope = "Gradients/s"}
  func.return %s : tensor<2x3xf32>
}

// CHECK-LABEL: @flag_is_never_cleared(
// CHECK:         %s = ms.add_n %x, %x {ms.dump} :
func.func @flag_is_never_cleared(%x: tensor<2x3xf32>) -> tensor<2x3xf32> {
  %s = ms.add_n %x, %x {ms.dump}
  func.return %s : tensor<2x3xf32>
}

// CHECK-LABEL: @flag_passes_through_nested_sums(
// CHECK:         %s = ms.add_n %p, %t {ms.scope = "Gradients/s", ms.dump} :
func.func @flag_passes_through_nested_sums(%x: tensor<2x3xf32>) -> tensor<2x3xf32> {
  %p = ms.neg %x {ms.dump}
  %q = ms.abs %x {ms.dump}
  %t = ms.add_n %p, %q {ms.scope = "Gradients/s"}
  %s = ms.add_n %p, %t {ms.scope = "Gradients/s"}
  func.return %s : tensor<2x3xf32>
}

// CHECK-LABEL: @a4_flag_belongs_to_one_op(
// CHECK:         %s = ms.add_n %p, %q {ms.scope = "Gradients/s", ms.dump} :
// CHECK-NEXT:    %other = ms.add_n %p, %x {ms.scope = "Gradients/s"} :
func.func @a4_flag_belongs_to_one_op(%x: tensor<2x3xf32>) -> (tensor<2x3xf32>, tensor<2x3xf32>) {
  %p = ms.neg %x {ms.dump}
  %q = ms.abs %x {ms.dump}
  %s = ms.add_n %p, %q {ms.scope = "Gradients/s"}
  %other = ms.add_n %p, %x {ms.scope = "Gradients/s"}
  func.return %s, %other : tensor<2x3xf32>, tensor<2x3xf32>
}
