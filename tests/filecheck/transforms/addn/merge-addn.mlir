// RUN: ms-opt --pass merge-addn %s | filecheck %s

// CHECK-LABEL: @a1_first_term_merges(
// CHECK-NEXT:    %s = ms.add_n %a, %x, %y, %z :
// CHECK-NEXT:    func.return %s
func.func @a1_first_term_merges(%a: tensor<2x3xf32>, %x: tensor<2x3xf32>, %y: tensor<2x3xf32>, %z: tensor<2x3xf32>) -> tensor<2x3xf32> {
  %t = ms.add_n %a, %x, %y
  %s = ms.add_n %t, %z
  func.return %s : tensor<2x3xf32>
}

// CHECK-LABEL: @a1_last_term_merges(
// CHECK-NEXT:    %s = ms.add_n %a, %z, %x, %y :
// CHECK-NEXT:    func.return %s
func.func @a1_last_term_merges(%a: tensor<2x3xf32>, %x: tensor<2x3xf32>, %y: tensor<2x3xf32>, %z: tensor<2x3xf32>) -> tensor<2x3xf32> {
  %t = ms.add_n %x, %y
  %s = ms.add_n %a, %z, %t
  func.return %s : tensor<2x3xf32>
}

// CHECK-LABEL: @both_ends_merge(
// CHECK-NEXT:    %s = ms.add_n %a, %b, %c, %d :
// CHECK-NEXT:    func.return %s
func.func @both_ends_merge(%a: tensor<2x3xf32>, %b: tensor<2x3xf32>, %c: tensor<2x3xf32>, %d: tensor<2x3xf32>) -> tensor<2x3xf32> {
  %l = ms.add_n %a, %b
  %r = ms.add_n %c, %d
  %s = ms.add_n %l, %r
  func.return %s : tensor<2x3xf32>
}

// CHECK-LABEL: @chains_flatten(
// CHECK-NEXT:    %s = ms.add_n %a, %b, %c, %d :
// CHECK-NEXT:    func.return %s
func.func @chains_flatten(%a: tensor<2x3xf32>, %b: tensor<2x3xf32>, %c: tensor<2x3xf32>, %d: tensor<2x3xf32>) -> tensor<2x3xf32> {
  %t = ms.add_n %a
  %u = ms.add_n %t, %b
  %v = ms.add_n %u, %c
  %s = ms.add_n %v, %d
  func.return %s : tensor<2x3xf32>
}

// CHECK-LABEL: @middle_term_stays(
// CHECK-NEXT:    %t = ms.add_n %b, %c :
// CHECK-NEXT:    %s = ms.add_n %a, %t, %d :
func.func @middle_term_stays(%a: tensor<2x3xf32>, %b: tensor<2x3xf32>, %c: tensor<2x3xf32>, %d: tensor<2x3xf32>) -> tensor<2x3xf32> {
  %t = ms.add_n %b, %c
  %s = ms.add_n %a, %t, %d
  func.return %s : tensor<2x3xf32>
}

// The first merge leaves %t in the middle.
// CHECK-LABEL: @outer_sum_merges_first(
// CHECK-NEXT:    %t = ms.add_n %b, %c :
// CHECK-NEXT:    %s = ms.add_n %a, %t, %d :
func.func @outer_sum_merges_first(%a: tensor<2x3xf32>, %b: tensor<2x3xf32>, %c: tensor<2x3xf32>, %d: tensor<2x3xf32>) -> tensor<2x3xf32> {
  %t = ms.add_n %b, %c
  %u = ms.add_n %t, %d
  %s = ms.add_n %a, %u
  func.return %s : tensor<2x3xf32>
}

// CHECK-LABEL: @repeated_term_is_two_uses(
// CHECK-NEXT:    %t = ms.add_n %a, %b :
// CHECK-NEXT:    %s = ms.add_n %t, %t :
func.func @repeated_term_is_two_uses(%a: tensor<2x3xf32>, %b: tensor<2x3xf32>) -> tensor<2x3xf32> {
  %t = ms.add_n %a, %b
  %s = ms.add_n %t, %t
  func.return %s : tensor<2x3xf32>
}

// CHECK-LABEL: @being_returned_is_a_use(
// CHECK-NEXT:    %t = ms.add_n %a, %b :
// CHECK-NEXT:    %s = ms.add_n %t, %c :
func.func @being_returned_is_a_use(%a: tensor<2x3xf32>, %b: tensor<2x3xf32>, %c: tensor<2x3xf32>) -> (tensor<2x3xf32>, tensor<2x3xf32>) {
  %t = ms.add_n %a, %b
  %s = ms.add_n %t, %c
  func.return %s, %t : tensor<2x3xf32>, tensor<2x3xf32>
}

// CHECK-LABEL: @shared_first_term_stops_the_rule(
// CHECK-NEXT:    %l = ms.add_n %a, %b :
// CHECK-NEXT:    %r = ms.add_n %c, %d :
// CHECK-NEXT:    %s = ms.add_n %l, %r :
func.func @shared_first_term_stops_the_rule(%a: tensor<2x3xf32>, %b: tensor<2x3xf32>, %c: tensor<2x3xf32>, %d: tensor<2x3xf32>) -> (tensor<2x3xf32>, tensor<2x3xf32>) {
  %l = ms.add_n %a, %b
  %r = ms.add_n %c, %d
  %s = ms.add_n %l, %r
  func.return %s, %l : tensor<2x3xf32>, tensor<2x3xf32>
}

// CHECK-LABEL: @shared_sum_merges_its_own_terms(
// CHECK-NEXT:    %u = ms.add_n %a, %b, %c :
// CHECK-NEXT:    %s = ms.add_n %u, %u :
func.func @shared_sum_merges_its_own_terms(%a: tensor<2x3xf32>, %b: tensor<2x3xf32>, %c: tensor<2x3xf32>) -> tensor<2x3xf32> {
  %t = ms.add_n %a, %b
  %u = ms.add_n %t, %c
  %s = ms.add_n %u, %u
  func.return %s : tensor<2x3xf32>
}

// CHECK-LABEL: @sum_behind_depend_is_no_candidate(
// CHECK-NEXT:    %t = ms.add_n %a, %b :
// CHECK-NEXT:    %d = ms.depend
// CHECK-NEXT:    %s = ms.add_n %d, %c :
func.func @sum_behind_depend_is_no_candidate(%a: tensor<2x3xf32>, %b: tensor<2x3xf32>, %c: tensor<2x3xf32>) -> tensor<2x3xf32> {
  %t = ms.add_n %a, %b
  %d = ms.depend %t, %c
  %s = ms.add_n %d, %c
  func.return %s : tensor<2x3xf32>
}

// CHECK-LABEL: @integers_merge(
// CHECK-NEXT:    %s = ms.add_n %a, %b, %c :
// CHECK-NEXT:    func.return %s
func.func @integers_merge(%a: tensor<3x3xi8>, %b: tensor<3x3xi8>, %c: tensor<3x3xi8>) -> tensor<3x3xi8> {
  %t = ms.add_n %b, %c
  %s = ms.add_n %a, %t
  func.return %s : tensor<3x3xi8>
}

// CHECK-LABEL: @dynamic_shapes_merge(
// CHECK-NEXT:    %s = ms.add_n %a, %b, %c :
// CHECK-NEXT:    func.return %s
func.func @dynamic_shapes_merge(%a: tensor<?x3xf32>, %b: tensor<?x3xf32>, %c: tensor<?x3xf32>) -> tensor<?x3xf32> {
  %t = ms.add_n %a, %b
  %s = ms.add_n %t, %c
  func.return %s : tensor<?x3xf32>
}

// CHECK-LABEL: @narrow_float_keeps_its_rounding(
// CHECK-NEXT:    %t = ms.add_n %a, %b :
// CHECK-NEXT:    %s = ms.add_n %t, %c :
func.func @narrow_float_keeps_its_rounding(%a: tensor<2x3xbf16>, %b: tensor<2x3xbf16>, %c: tensor<2x3xbf16>) -> tensor<2x3xbf16> {
  %t = ms.add_n %a, %b
  %s = ms.add_n %t, %c
  func.return %s : tensor<2x3xbf16>
}

// CHECK-LABEL: @outer_attributes_and_scope_are_kept(
// CHECK-NEXT:    %s = ms.add_n %a, %b, %c {outer, ms.scope = "Default/s"} :
func.func @outer_attributes_and_scope_are_kept(%a: tensor<2x3xf32>, %b: tensor<2x3xf32>, %c: tensor<2x3xf32>) -> tensor<2x3xf32> {
  %t = ms.add_n %a, %b {inner, ms.scope = "Default/t"}
  %s = ms.add_n %t, %c {outer, ms.scope = "Default/s"}
  func.return %s : tensor<2x3xf32>
}

// CHECK-LABEL: @outer_dump_flag_is_kept(
// CHECK-NEXT:    %s = ms.add_n %a, %b, %c {ms.dump} :
func.func @outer_dump_flag_is_kept(%a: tensor<2x3xf32>, %b: tensor<2x3xf32>, %c: tensor<2x3xf32>) -> tensor<2x3xf32> {
  %t = ms.add_n %a, %b
  %s = ms.add_n %t, %c {ms.dump}
  func.return %s : tensor<2x3xf32>
}

// CHECK-LABEL: @a4_inner_dump_flag_reaches_only_the_merged_op(
// CHECK-NEXT:    %s = ms.add_n %a, %b, %c {ms.dump} :
// CHECK-NEXT:    %other = ms.add_n %b, %c :
func.func @a4_inner_dump_flag_reaches_only_the_merged_op(%a: tensor<2x3xf32>, %b: tensor<2x3xf32>, %c: tensor<2x3xf32>) -> (tensor<2x3xf32>, tensor<2x3xf32>) {
  %t = ms.add_n %a, %b {ms.dump}
  %s = ms.add_n %t, %c
  %other = ms.add_n %b, %c
  func.return %s, %other : tensor<2x3xf32>, tensor<2x3xf32>
}
