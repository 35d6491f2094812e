// RUN: ms-opt --pass eliminate-transpose --explain %s 2> %t | filecheck %s
// RUN: filecheck %s --check-prefix=WHY --input-file %t

// T5. Upstream never crosses a conversion to or from a blocked format.
// CHECK-LABEL: @t5_out_of_blocks(
// CHECK-NEXT:    ms.exp %p
// CHECK-NEXT:    func.return
func.func @t5_out_of_blocks(%p: tensor<2x3x4x5xf32>) -> tensor<2x3x4x5xf32> {
  %a = ms.format_transpose %p <source = nchw, target = nc8hw8>
  %b = ms.exp %a
  %r = ms.format_transpose %b <source = nc8hw8, target = nchw, channels = 3>
  func.return %r : tensor<2x3x4x5xf32>
}

// CHECK-LABEL: @into_full_blocks(
// CHECK-NEXT:    ms.constant 0.5 : tensor<f32>
// CHECK-NEXT:    ms.mul %b4
// CHECK-NEXT:    func.return
func.func @into_full_blocks(%b4: tensor<2x1x4x5x4xf32>) -> tensor<2x1x4x5x4xf32> {
  %half = ms.constant 0.5 : tensor<1x1x1x1xf32>
  %a = ms.format_transpose %b4 <source = nc4hw4, target = nhwc, channels = 4>
  %b = ms.mul %a, %half
  %r = ms.format_transpose %b <source = nhwc, target = nc4hw4>
  func.return %r : tensor<2x1x4x5x4xf32>
}

// exp makes ones of them, so they are cleared again.
// CHECK-LABEL: @padding_lanes_do_not_reach_a_result(
// CHECK-NEXT:    ms.exp %b4
// CHECK-NEXT:    ms.format_transpose {{.*}} <source = nc4hw4, target = nc4hw4, channels = 3>
// CHECK-NEXT:    func.return
func.func @padding_lanes_do_not_reach_a_result(
    %b4: tensor<2x1x4x5x4xf32>
) -> tensor<2x1x4x5x4xf32> {
  %a = ms.format_transpose %b4 <source = nc4hw4, target = nchw, channels = 3>
  %b = ms.exp %a
  %r = ms.format_transpose %b <source = nchw, target = nc4hw4>
  func.return %r : tensor<2x1x4x5x4xf32>
}

// CHECK-LABEL: @padding_lanes_that_are_returned_are_still_computed(
// CHECK-NEXT:    ms.format_transpose
// CHECK-NEXT:    ms.format_transpose
// CHECK-NEXT:    ms.add
// CHECK-NEXT:    ms.exp
// CHECK-NEXT:    func.return
func.func @padding_lanes_that_are_returned_are_still_computed(
    %p: tensor<2x3x4x5xf32>, %q: tensor<2x3x4x5xf32>
) -> tensor<2x1x4x5x4xf32> {
  %a = ms.format_transpose %p <source = nchw, target = nc4hw4>
  %b = ms.format_transpose %q <source = nchw, target = nc4hw4>
  %d = ms.add %a, %b
  %r = ms.exp %d
  func.return %r : tensor<2x1x4x5x4xf32>
}

// CHECK-LABEL: @operand_that_broadcasts(
// CHECK-NEXT:    ms.format_transpose
// CHECK-NEXT:    ms.mul
// CHECK-NEXT:    ms.format_transpose
// CHECK-NEXT:    func.return
// WHY:           has operands of different or dynamic shapes
func.func @operand_that_broadcasts(
    %c: tensor<3x1x1xf32>, %b4: tensor<2x1x4x5x4xf32>
) -> tensor<2x1x4x5x4xf32> {
  %a = ms.format_transpose %b4 <source = nc4hw4, target = nchw, channels = 3>
  %b = ms.mul %a, %c
  %r = ms.format_transpose %b <source = nchw, target = nc4hw4>
  func.return %r : tensor<2x1x4x5x4xf32>
}

// CHECK-LABEL: @op_with_an_axis(
// CHECK-NEXT:    ms.format_transpose
// CHECK-NEXT:    ms.softmax
// CHECK-NEXT:    ms.format_transpose
// CHECK-NEXT:    func.return
// WHY:           does not work on blocks of channels
func.func @op_with_an_axis(%b4: tensor<2x1x4x5x4xf32>) -> tensor<2x1x4x5x4xf32> {
  %a = ms.format_transpose %b4 <source = nc4hw4, target = nchw, channels = 3>
  %b = ms.softmax %a <axis = 1>
  %r = ms.format_transpose %b <source = nchw, target = nc4hw4>
  func.return %r : tensor<2x1x4x5x4xf32>
}

// No one op gets from %b8 to %b4. The add leaves its blocks once, and does not go back and forth.
// CHECK-LABEL: @below_a_chain_that_cannot_merge(
// CHECK-NEXT:    ms.format_transpose %b8
// CHECK-NEXT:    ms.transpose
// CHECK-NEXT:    ms.add
// CHECK-NEXT:    func.return
// WHY:           model's input; after it, no one op does its work and that of the next conversion
func.func @below_a_chain_that_cannot_merge(%b8: tensor<1x1x2x2x8xf32>) -> tensor<1x2x2x2xf32> {
  %plain = ms.format_transpose %b8 <source = nc8hw8, target = nhwc, channels = 2>
  %turned = ms.transpose %plain [0, 2, 1, 3]
  %b4 = ms.format_transpose %turned <source = nhwc, target = nc4hw4>
  %sum = ms.add %b4, %b4
  %r = ms.format_transpose %sum <source = nc4hw4, target = nchw, channels = 2>
  func.return %r : tensor<1x2x2x2xf32>
}

// With one channel, the way from %turned to the cosine is a reshape. From %x it is a transpose.
// CHECK-LABEL: @gain_is_taken_where_it_was_counted(
// CHECK-COUNT-2: transpose
// CHECK-NOT:     transpose
// CHECK:         func.return
func.func @gain_is_taken_where_it_was_counted(
    %x: tensor<1x3x1x2xf32>
) -> (tensor<1x2x3x1xf32>, tensor<1x1x2x3x4xf32>) {
  %turned = ms.transpose %x [0, 2, 3, 1]
  %b4 = ms.format_transpose %turned <source = nchw, target = nc4hw4>
  %cos = ms.cos %b4
  %r = ms.format_transpose %cos <source = nc4hw4, target = nhwc, channels = 1>
  func.return %r, %b4 : tensor<1x2x3x1xf32>, tensor<1x1x2x3x4xf32>
}
