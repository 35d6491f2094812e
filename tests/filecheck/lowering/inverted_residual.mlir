// RUN: ms-opt --pass convert-ms-to-kernel --split-input-file %s | filecheck %s

// CHECK-LABEL: @whole_block(
// CHECK-NOT:     {{kernel.(copy|conv2d)}}
// CHECK:         kernel.inverted_residual %x, %v, expand = %{{[0-9]+}}, project = %{{[0-9]+}}, residual = %x, out = %output0
// CHECK-SAME:      <taps_h = 3, taps_w = 3, top = 1, left = 1, expand_activation = relu6, activation = silu, last = relu>
// CHECK-NEXT:    func.return
func.func @whole_block(%x: tensor<2x28x30x4xf32>) -> (tensor<2x28x30x4xf32>) {
  %u = ms.constant weight("u") : tensor<12x1x1x4xf32>
  %v = ms.constant weight("v") : tensor<12x3x3x1xf32>
  %w = ms.constant weight("w") : tensor<4x1x1x12xf32>
  %a = ms.conv2d %x, %u <format = nhwc, activation = relu6>
  %b = ms.conv2d %a, %v <format = nhwc, pads = [1, 1, 1, 1], groups = 12, activation = silu>
  %c = ms.conv2d %b, %w <format = nhwc>
  %d = ms.add %c, %x
  %y = ms.relu %d
  func.return %y : tensor<2x28x30x4xf32>
}

// -----

// CHECK-LABEL: @small_image(
// CHECK-NOT:     kernel.inverted_residual
func.func @small_image(%x: tensor<1x28x27x4xf32>) -> (tensor<1x28x27x5xf32>) {
  %u = ms.constant weight("u") : tensor<12x1x1x4xf32>
  %v = ms.constant weight("v") : tensor<12x3x3x1xf32>
  %w = ms.constant weight("w") : tensor<5x1x1x12xf32>
  %a = ms.conv2d %x, %u <format = nhwc>
  %b = ms.conv2d %a, %v <format = nhwc, pads = [1, 1, 1, 1], groups = 12>
  %c = ms.conv2d %b, %w <format = nhwc>
  func.return %c : tensor<1x28x27x5xf32>
}

// -----

// CHECK-LABEL: @wide_window(
// CHECK-NOT:     kernel.inverted_residual
func.func @wide_window(%x: tensor<1x28x28x4xf32>) -> (tensor<1x21x26x5xf32>) {
  %u = ms.constant weight("u") : tensor<12x1x1x4xf32>
  %v = ms.constant weight("v") : tensor<12x2x3x1xf32>
  %w = ms.constant weight("w") : tensor<5x1x1x12xf32>
  %a = ms.conv2d %x, %u <format = nhwc>
  %b = ms.conv2d %a, %v <format = nhwc, dilations = [7, 1], groups = 12>
  %c = ms.conv2d %b, %w <format = nhwc>
  func.return %c : tensor<1x21x26x5xf32>
}

// -----

// CHECK-LABEL: @many_channels(
// CHECK-NOT:     kernel.inverted_residual
func.func @many_channels(%x: tensor<1x28x28x4xf32>) -> (tensor<1x28x28x5xf32>) {
  %u = ms.constant weight("u") : tensor<1025x1x1x4xf32>
  %v = ms.constant weight("v") : tensor<1025x3x3x1xf32>
  %w = ms.constant weight("w") : tensor<5x1x1x1025xf32>
  %a = ms.conv2d %x, %u <format = nhwc>
  %b = ms.conv2d %a, %v <format = nhwc, pads = [1, 1, 1, 1], groups = 1025>
  %c = ms.conv2d %b, %w <format = nhwc>
  func.return %c : tensor<1x28x28x5xf32>
}

// -----

// CHECK-LABEL: @grouped_but_not_depthwise(
// CHECK-NOT:     kernel.inverted_residual
func.func @grouped_but_not_depthwise(%x: tensor<1x28x28x4xf32>) -> (tensor<1x28x28x5xf32>) {
  %u = ms.constant weight("u") : tensor<12x1x1x4xf32>
  %v = ms.constant weight("v") : tensor<12x3x3x2xf32>
  %w = ms.constant weight("w") : tensor<5x1x1x12xf32>
  %a = ms.conv2d %x, %u <format = nhwc>
  %b = ms.conv2d %a, %v <format = nhwc, pads = [1, 1, 1, 1], groups = 6>
  %c = ms.conv2d %b, %w <format = nhwc>
  func.return %c : tensor<1x28x28x5xf32>
}

// -----

// CHECK-LABEL: @expansion_has_a_window(
// CHECK:         kernel.conv2d %x
// CHECK:         kernel.inverted_residual %a, %v, project =
func.func @expansion_has_a_window(%x: tensor<1x28x29x4xf32>) -> (tensor<1x28x28x5xf32>) {
  %u = ms.constant weight("u") : tensor<12x1x2x4xf32>
  %v = ms.constant weight("v") : tensor<12x3x3x1xf32>
  %w = ms.constant weight("w") : tensor<5x1x1x12xf32>
  %a = ms.conv2d %x, %u <format = nhwc>
  %b = ms.conv2d %a, %v <format = nhwc, pads = [1, 1, 1, 1], groups = 12>
  %c = ms.conv2d %b, %w <format = nhwc>
  func.return %c : tensor<1x28x28x5xf32>
}

// -----

// CHECK-LABEL: @expansion_is_strided(
// CHECK:         kernel.conv2d %x
// CHECK:         kernel.inverted_residual %a, %v, project =
func.func @expansion_is_strided(%x: tensor<1x56x28x4xf32>) -> (tensor<1x28x28x5xf32>) {
  %u = ms.constant weight("u") : tensor<12x1x1x4xf32>
  %v = ms.constant weight("v") : tensor<12x3x3x1xf32>
  %w = ms.constant weight("w") : tensor<5x1x1x12xf32>
  %a = ms.conv2d %x, %u <format = nhwc, strides = [2, 1]>
  %b = ms.conv2d %a, %v <format = nhwc, pads = [1, 1, 1, 1], groups = 12>
  %c = ms.conv2d %b, %w <format = nhwc>
  func.return %c : tensor<1x28x28x5xf32>
}

// -----

// CHECK-LABEL: @expansion_is_padded(
// CHECK:         kernel.conv2d %x
// CHECK:         kernel.inverted_residual %a, %v, project =
func.func @expansion_is_padded(%x: tensor<1x27x28x4xf32>) -> (tensor<1x28x28x5xf32>) {
  %u = ms.constant weight("u") : tensor<12x1x1x4xf32>
  %v = ms.constant weight("v") : tensor<12x3x3x1xf32>
  %w = ms.constant weight("w") : tensor<5x1x1x12xf32>
  %a = ms.conv2d %x, %u <format = nhwc, pads = [0, 1, 0, 0]>
  %b = ms.conv2d %a, %v <format = nhwc, pads = [1, 1, 1, 1], groups = 12>
  %c = ms.conv2d %b, %w <format = nhwc>
  func.return %c : tensor<1x28x28x5xf32>
}

// -----

// CHECK-LABEL: @expansion_is_used_again(
// CHECK:         kernel.conv2d %x
// CHECK:         kernel.inverted_residual %output1, %v, project =
func.func @expansion_is_used_again(%x: tensor<1x28x28x4xf32>) -> (tensor<1x28x28x5xf32>, tensor<1x28x28x12xf32>) {
  %u = ms.constant weight("u") : tensor<12x1x1x4xf32>
  %v = ms.constant weight("v") : tensor<12x3x3x1xf32>
  %w = ms.constant weight("w") : tensor<5x1x1x12xf32>
  %a = ms.conv2d %x, %u <format = nhwc>
  %b = ms.conv2d %a, %v <format = nhwc, pads = [1, 1, 1, 1], groups = 12>
  %c = ms.conv2d %b, %w <format = nhwc>
  func.return %c, %a : tensor<1x28x28x5xf32>, tensor<1x28x28x12xf32>
}

// -----

// CHECK-LABEL: @projection_is_grouped(
// CHECK:         kernel.inverted_residual %x, %v, expand = %{{[0-9]+}}, out =
// CHECK:         kernel.conv2d
func.func @projection_is_grouped(%x: tensor<1x28x28x4xf32>) -> (tensor<1x28x28x6xf32>) {
  %u = ms.constant weight("u") : tensor<12x1x1x4xf32>
  %v = ms.constant weight("v") : tensor<12x3x3x1xf32>
  %w = ms.constant weight("w") : tensor<6x1x1x6xf32>
  %a = ms.conv2d %x, %u <format = nhwc>
  %b = ms.conv2d %a, %v <format = nhwc, pads = [1, 1, 1, 1], groups = 12>
  %c = ms.conv2d %b, %w <format = nhwc, groups = 2>
  func.return %c : tensor<1x28x28x6xf32>
}

// -----

// CHECK-LABEL: @depthwise_result_is_used_again(
// CHECK:         kernel.inverted_residual %x, %v, expand = %{{[0-9]+}}, out =
// CHECK:         kernel.conv2d
func.func @depthwise_result_is_used_again(%x: tensor<1x28x28x4xf32>) -> (tensor<1x28x28x5xf32>, tensor<1x28x28x12xf32>) {
  %u = ms.constant weight("u") : tensor<12x1x1x4xf32>
  %v = ms.constant weight("v") : tensor<12x3x3x1xf32>
  %w = ms.constant weight("w") : tensor<5x1x1x12xf32>
  %a = ms.conv2d %x, %u <format = nhwc>
  %b = ms.conv2d %a, %v <format = nhwc, pads = [1, 1, 1, 1], groups = 12>
  %c = ms.conv2d %b, %w <format = nhwc>
  func.return %c, %b : tensor<1x28x28x5xf32>, tensor<1x28x28x12xf32>
}
