// RUN: ms-opt --pass eliminate-transpose --explain %s 2> %t | filecheck %s
// RUN: filecheck %s --check-prefix=WHY --input-file %t

// The first five cases are the rows of MindSpore Lite's profit rule.
// CHECK-LABEL: @unary_converted_on_both_sides(
// CHECK-NEXT:    ms.relu %x
// CHECK-NEXT:    func.return
func.func @unary_converted_on_both_sides(%x: tensor<2x4x5x3xf32>) -> tensor<2x4x5x3xf32> {
  %a = ms.transpose %x [0, 3, 1, 2]
  %b = ms.relu %a
  %r = ms.transpose %b [0, 2, 3, 1]
  func.return %r : tensor<2x4x5x3xf32>
}

// T8. Upstream does not count the return, and leaves the result in the wrong layout.
// CHECK-LABEL: @t8_unary_converted_on_one_side(
// CHECK-NEXT:    ms.transpose
// CHECK-NEXT:    ms.relu
// CHECK-NEXT:    func.return
// WHY:           before it, the layout is that of the model's input; after it, func.return {{.*}} gives a result in this layout, and moving the op there would save nothing
func.func @t8_unary_converted_on_one_side(%x: tensor<2x4x5x3xf32>) -> tensor<2x3x4x5xf32> {
  %a = ms.transpose %x [0, 3, 1, 2]
  %r = ms.relu %a
  func.return %r : tensor<2x3x4x5xf32>
}

// CHECK-LABEL: @binary_with_two_of_three_edges_converted(
// CHECK-NEXT:    ms.sub %x, %y
// CHECK-NEXT:    ms.transpose
// CHECK-NEXT:    func.return
func.func @binary_with_two_of_three_edges_converted(
    %x: tensor<2x4x5x3xf32>, %y: tensor<2x4x5x3xf32>
) -> tensor<2x3x4x5xf32> {
  %a = ms.transpose %x [0, 3, 1, 2]
  %b = ms.transpose %y [0, 3, 1, 2]
  %r = ms.sub %a, %b
  func.return %r : tensor<2x3x4x5xf32>
}

// CHECK-LABEL: @one_conversion_used_twice(
// CHECK-NEXT:    ms.transpose
// CHECK-NEXT:    ms.add
// CHECK-NEXT:    func.return
func.func @one_conversion_used_twice(%x: tensor<2x4x5x3xf32>) -> tensor<2x3x4x5xf32> {
  %a = ms.transpose %x [0, 3, 1, 2]
  %r = ms.add %a, %a
  func.return %r : tensor<2x3x4x5xf32>
}

// CHECK-LABEL: @three_operands_with_two_of_four_edges_converted(
// CHECK-NEXT:    ms.transpose
// CHECK-NEXT:    ms.transpose
// CHECK-NEXT:    ms.concat
// CHECK-NEXT:    func.return
func.func @three_operands_with_two_of_four_edges_converted(
    %x: tensor<2x4x5x3xf32>, %y: tensor<2x4x5x3xf32>, %p: tensor<2x3x4x5xf32>
) -> tensor<2x9x4x5xf32> {
  %a = ms.transpose %x [0, 3, 1, 2]
  %b = ms.transpose %y [0, 3, 1, 2]
  %r = ms.concat %a, %b, %p <axis = 1>
  func.return %r : tensor<2x9x4x5xf32>
}

// CHECK-LABEL: @region_where_no_single_step_pays(
// CHECK-NEXT:    %b = ms.relu %x
// CHECK-NEXT:    ms.tanh
// CHECK-NEXT:    ms.mul
// CHECK-NEXT:    ms.neg
// CHECK-NEXT:    func.return
func.func @region_where_no_single_step_pays(%x: tensor<2x4x5x3xf32>) -> tensor<2x4x5x3xf32> {
  %a = ms.transpose %x [0, 3, 1, 2]
  %b = ms.relu %a
  %d = ms.tanh %b
  %e = ms.mul %b, %d
  %f = ms.neg %e
  %r = ms.transpose %f [0, 2, 3, 1]
  func.return %r : tensor<2x4x5x3xf32>
}

// CHECK-LABEL: @only_the_part_of_a_region_that_pays(
// CHECK-NEXT:    %d = ms.add %x, %y
// CHECK-NEXT:    ms.transpose
// CHECK-NEXT:    ms.add {{.*}}, %p
// CHECK-NEXT:    ms.add {{.*}}, %q
// CHECK-NEXT:    func.return
func.func @only_the_part_of_a_region_that_pays(
    %x: tensor<2x4x5x3xf32>, %y: tensor<2x4x5x3xf32>, %p: tensor<2x3x4x5xf32>,
    %q: tensor<2x3x4x5xf32>
) -> tensor<2x3x4x5xf32> {
  %a = ms.transpose %x [0, 3, 1, 2]
  %b = ms.transpose %y [0, 3, 1, 2]
  %d = ms.add %a, %b
  %e = ms.add %d, %p
  %r = ms.add %e, %q
  func.return %r : tensor<2x3x4x5xf32>
}

// CHECK-LABEL: @conversion_with_another_reader_is_not_saved(
// CHECK-NEXT:    ms.transpose
// CHECK-NEXT:    ms.transpose
// CHECK-NEXT:    ms.add
// CHECK-NEXT:    func.return
func.func @conversion_with_another_reader_is_not_saved(
    %x: tensor<2x4x5x3xf32>, %y: tensor<2x4x5x3xf32>
) -> (tensor<2x3x4x5xf32>, tensor<2x3x4x5xf32>, tensor<2x3x4x5xf32>) {
  %a = ms.transpose %x [0, 3, 1, 2]
  %b = ms.transpose %y [0, 3, 1, 2]
  %r = ms.add %a, %b
  func.return %r, %a, %b : tensor<2x3x4x5xf32>, tensor<2x3x4x5xf32>, tensor<2x3x4x5xf32>
}

// CHECK-LABEL: @conversions_that_are_not_inverses_merge(
// CHECK-NEXT:    ms.relu %x
// CHECK-NEXT:    ms.transpose {{.*}} [0, 2, 3, 1]
// CHECK-NEXT:    func.return
func.func @conversions_that_are_not_inverses_merge(%x: tensor<2x4x5x3xf32>) -> tensor<2x5x3x4xf32> {
  %a = ms.transpose %x [0, 3, 1, 2]
  %b = ms.relu %a
  %r = ms.transpose %b [0, 3, 1, 2]
  func.return %r : tensor<2x5x3x4xf32>
}

// CHECK-LABEL: @norm_along_a_moved_axis(
// CHECK-NEXT:    ms.transpose
// CHECK-NEXT:    ms.layer_norm
// CHECK-NEXT:    ms.transpose
// CHECK-NEXT:    func.return
// WHY:           after it, ms.layer_norm {{.*}} works along the last axes
func.func @norm_along_a_moved_axis(
    %x: tensor<2x4x5x3xf32>, %g: tensor<5xf32>
) -> tensor<2x4x5x3xf32> {
  %a = ms.transpose %x [0, 3, 1, 2]
  %b = ms.layer_norm %a, %g <epsilon = 0.1>
  %r = ms.transpose %b [0, 2, 3, 1]
  func.return %r : tensor<2x4x5x3xf32>
}

// CHECK-LABEL: @reshape_that_merges_the_moved_axis(
// CHECK-NEXT:    ms.transpose
// CHECK-NEXT:    ms.reshape
// CHECK-NEXT:    func.return
// WHY:           merges or splits axes that the transpose would take apart
func.func @reshape_that_merges_the_moved_axis(%x: tensor<2x4x5x3xf32>) -> tensor<2x12x5xf32> {
  %a = ms.transpose %x [0, 3, 1, 2]
  %r = ms.reshape %a [2, 12, 5]
  func.return %r : tensor<2x12x5xf32>
}

// CHECK-LABEL: @gather_with_a_matrix_of_indices(
// CHECK-NEXT:    ms.transpose
// CHECK-NEXT:    ms.gather
// CHECK-NEXT:    ms.transpose
// CHECK-NEXT:    func.return
// WHY:           has indices with several axes
func.func @gather_with_a_matrix_of_indices(
    %x: tensor<2x4x5x3xf32>, %i2: tensor<2x2xi64>
) -> tensor<2x2x4x5x3xf32> {
  %a = ms.transpose %x [0, 3, 1, 2]
  %b = ms.gather %a, %i2 <axis = 0>
  %r = ms.transpose %b [0, 1, 3, 4, 2]
  func.return %r : tensor<2x2x4x5x3xf32>
}

// CHECK-LABEL: @op_with_no_handler(
// CHECK-NEXT:    ms.transpose
// CHECK-NEXT:    ms.attention
// CHECK-NEXT:    ms.transpose
// CHECK-NEXT:    func.return
// WHY:           ms.attention {{.*}} needs this layout
func.func @op_with_no_handler(%x: tensor<2x4x5x3xf32>) -> tensor<2x4x5x3xf32> {
  %a = ms.transpose %x [0, 3, 1, 2]
  %b = ms.attention %a, %a, %a
  %r = ms.transpose %b [0, 2, 3, 1]
  func.return %r : tensor<2x4x5x3xf32>
}
