// RUN: ms-opt --pass eliminate-transpose %s | filecheck %s

// CHECK-LABEL: @inverse_pair_cancels(
// CHECK-NEXT:    func.return %x
func.func @inverse_pair_cancels(%x: tensor<2x4x5x3xf32>) -> tensor<2x4x5x3xf32> {
  %a = ms.transpose %x [0, 3, 1, 2]
  %r = ms.transpose %a [0, 2, 3, 1]
  func.return %r : tensor<2x4x5x3xf32>
}

// CHECK-LABEL: @pair_becomes_one(
// CHECK-NEXT:    ms.transpose %x [0, 2, 3, 1]
// CHECK-NEXT:    func.return
func.func @pair_becomes_one(%x: tensor<2x4x5x3xf32>) -> tensor<2x5x3x4xf32> {
  %a = ms.transpose %x [0, 3, 1, 2]
  %r = ms.transpose %a [0, 3, 1, 2]
  func.return %r : tensor<2x5x3x4xf32>
}

// CHECK-LABEL: @first_of_a_pair_stays_for_its_other_user(
// CHECK-NEXT:    %a = ms.transpose %x
// CHECK-NEXT:    func.return %x, %a
func.func @first_of_a_pair_stays_for_its_other_user(
    %x: tensor<2x4x5x3xf32>
) -> (tensor<2x4x5x3xf32>, tensor<2x3x4x5xf32>) {
  %a = ms.transpose %x [0, 3, 1, 2]
  %r = ms.transpose %a [0, 2, 3, 1]
  func.return %r, %a : tensor<2x4x5x3xf32>, tensor<2x3x4x5xf32>
}

// CHECK-LABEL: @format_transpose_cancels_a_transpose(
// CHECK-NEXT:    func.return %x
func.func @format_transpose_cancels_a_transpose(%x: tensor<2x4x5x3xf32>) -> tensor<2x4x5x3xf32> {
  %a = ms.format_transpose %x <source = nhwc, target = nchw>
  %r = ms.transpose %a [0, 2, 3, 1]
  func.return %r : tensor<2x4x5x3xf32>
}

// CHECK-LABEL: @chain_into_a_blocked_format(
// CHECK-NEXT:    ms.format_transpose %x <source = nhwc, target = nc4hw4>
// CHECK-NEXT:    func.return
func.func @chain_into_a_blocked_format(%x: tensor<2x4x5x3xf32>) -> tensor<2x1x4x5x4xf32> {
  %a = ms.transpose %x [0, 3, 1, 2]
  %r = ms.format_transpose %a <source = nchw, target = nc4hw4>
  func.return %r : tensor<2x1x4x5x4xf32>
}

// CHECK-LABEL: @round_trip_through_blocks_cancels(
// CHECK-NEXT:    func.return %p
func.func @round_trip_through_blocks_cancels(%p: tensor<2x3x4x5xf32>) -> tensor<2x3x4x5xf32> {
  %a = ms.format_transpose %p <source = nchw, target = nc8hw8>
  %r = ms.format_transpose %a <source = nc8hw8, target = nchw, channels = 3>
  func.return %r : tensor<2x3x4x5xf32>
}

// CHECK-LABEL: @round_trip_from_blocks_still_clears_the_padding(
// CHECK-NEXT:    ms.format_transpose %b4 <source = nc4hw4, target = nc4hw4, channels = 3>
// CHECK-NEXT:    func.return
func.func @round_trip_from_blocks_still_clears_the_padding(
    %b4: tensor<2x1x4x5x4xf32>
) -> tensor<2x1x4x5x4xf32> {
  %a = ms.format_transpose %b4 <source = nc4hw4, target = nchw, channels = 3>
  %r = ms.format_transpose %a <source = nchw, target = nc4hw4>
  func.return %r : tensor<2x1x4x5x4xf32>
}

// CHECK-LABEL: @round_trip_from_full_blocks_cancels(
// CHECK-NEXT:    func.return %b4
func.func @round_trip_from_full_blocks_cancels(
    %b4: tensor<2x1x4x5x4xf32>
) -> tensor<2x1x4x5x4xf32> {
  %a = ms.format_transpose %b4 <source = nc4hw4, target = nchw, channels = 4>
  %r = ms.format_transpose %a <source = nchw, target = nc4hw4>
  func.return %r : tensor<2x1x4x5x4xf32>
}

// CHECK-LABEL: @reading_fewer_channels_is_no_round_trip(
// CHECK-NEXT:    ms.format_transpose
// CHECK-NEXT:    ms.format_transpose
// CHECK-NEXT:    func.return
func.func @reading_fewer_channels_is_no_round_trip(%p: tensor<2x3x4x5xf32>) -> tensor<2x2x4x5xf32> {
  %a = ms.format_transpose %p <source = nchw, target = nc4hw4>
  %r = ms.format_transpose %a <source = nc4hw4, target = nchw, channels = 2>
  func.return %r : tensor<2x2x4x5xf32>
}

// T10. Upstream deletes the earlier one, and with it a result.
// CHECK-LABEL: @t10_siblings_that_are_both_results(
// CHECK-NEXT:    %[[ONE:.*]] = ms.transpose %x
// CHECK-NEXT:    func.return %[[ONE]], %[[ONE]]
func.func @t10_siblings_that_are_both_results(
    %x: tensor<2x4x5x3xf32>
) -> (tensor<2x3x4x5xf32>, tensor<2x3x4x5xf32>) {
  %a = ms.transpose %x [0, 3, 1, 2]
  %b = ms.format_transpose %x <source = nhwc, target = nchw>
  func.return %a, %b : tensor<2x3x4x5xf32>, tensor<2x3x4x5xf32>
}

// CHECK-LABEL: @siblings_of_different_kinds_stay(
// CHECK-NEXT:    ms.transpose
// CHECK-NEXT:    ms.transpose
// CHECK-NEXT:    func.return
func.func @siblings_of_different_kinds_stay(
    %cube: tensor<3x3x3x3xf32>
) -> (tensor<3x3x3x3xf32>, tensor<3x3x3x3xf32>) {
  %a = ms.transpose %cube [0, 3, 1, 2]
  %b = ms.transpose %cube [0, 2, 3, 1]
  func.return %a, %b : tensor<3x3x3x3xf32>, tensor<3x3x3x3xf32>
}

// CHECK-LABEL: @moving_only_unit_axes_is_a_reshape(
// CHECK-NEXT:    ms.reshape %unit [1, 2, 5, 3]
// CHECK-NEXT:    func.return
func.func @moving_only_unit_axes_is_a_reshape(%unit: tensor<2x1x5x3xf32>) -> tensor<1x2x5x3xf32> {
  %r = ms.transpose %unit [1, 0, 2, 3]
  func.return %r : tensor<1x2x5x3xf32>
}
