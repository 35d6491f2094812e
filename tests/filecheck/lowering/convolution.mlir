// RUN: ms-opt --pass convert-ms-to-kernel --pass kernel-pack-weights --split-input-file %s | filecheck %s

// CHECK-LABEL: @residual_and_relu_in_the_epilogue(
// CHECK-NEXT:    %w = kernel.constant packed
// CHECK-NEXT:    kernel.conv2d %x, %w, residual = %x, out = %output0 <taps_h = 3, taps_w = 3, top = 1, left = 1, last = relu>
// CHECK-NEXT:    func.return
func.func @residual_and_relu_in_the_epilogue(%x: tensor<1x4x4x2xf32>) -> tensor<1x4x4x2xf32> {
  %w = ms.constant 0.5 : tensor<2x3x3x2xf32>
  %c = ms.conv2d %x, %w <format = nhwc, padding = same_upper>
  %sum = ms.add %x, %c
  %y = ms.relu %sum
  func.return %y : tensor<1x4x4x2xf32>
}

// -----

// CHECK-LABEL: @depthwise(
// CHECK-NEXT:    %w = kernel.constant
// CHECK-NEXT:    kernel.depthwise_conv2d %x, %w, out = %output0 <taps_h = 3, taps_w = 3, activation = relu6>
// CHECK-NEXT:    func.return
func.func @depthwise(%x: tensor<1x4x4x2xf32>) -> tensor<1x2x2x2xf32> {
  %w = ms.constant 0.5 : tensor<2x3x3x1xf32>
  %y = ms.conv2d %x, %w <format = nhwc, groups = 2, activation = relu6>
  func.return %y : tensor<1x2x2x2xf32>
}

// -----

// CHECK-LABEL: @channels_first_weights_are_packed_early(
// CHECK-NOT:     kernel.pack
// CHECK:         kernel.conv2d
func.func @channels_first_weights_are_packed_early(%x: tensor<1x2x4x3xf32>) -> tensor<1x2x4x3xf32> {
  %w = ms.constant [[[[1.0]], [[2.0]]], [[[3.0]], [[4.0]]]] : tensor<2x2x1x1xf32>
  %c = ms.conv2d %x, %w <format = nchw>
  func.return %c : tensor<1x2x4x3xf32>
}
