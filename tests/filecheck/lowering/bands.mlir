// RUN: ms-opt --pass convert-ms-to-kernel --split-input-file %s | filecheck %s

// Each band reads the input and the residual in place, and writes its part of the result.
// CHECK-LABEL: @inverted_residual(
// CHECK-NOT:     kernel.copy
// CHECK:         kernel.alloc : memref<1x22x64x96xf32>
// CHECK:         kernel.depthwise_conv2d {{.*}}top = 1, left = 1>
// CHECK:         kernel.conv2d {{.*}}residual =
// CHECK:         kernel.alloc : memref<1x23x64x96xf32>
// CHECK-COUNT-2: kernel.depthwise_conv2d
// CHECK-NOT:     {{kernel.(copy|elementwise|depthwise)}}
// CHECK:         func.return
func.func @inverted_residual(%x: tensor<1x64x64x8xf32>) -> (tensor<1x64x64x8xf32>) {
  %u = ms.constant weight("u") : tensor<96x1x1x8xf32>
  %v = ms.constant weight("v") : tensor<96x3x3x1xf32>
  %w = ms.constant weight("w") : tensor<8x1x1x96xf32>
  %a = ms.conv2d %x, %u <format = nhwc>
  %b = ms.conv2d %a, %v <format = nhwc, pads = [1, 1, 1, 1], groups = 96>
  %c = ms.conv2d %b, %w <format = nhwc>
  %y = ms.add %c, %x
  func.return %y : tensor<1x64x64x8xf32>
}

// -----

// CHECK-LABEL: @fits_the_cache(
// CHECK-COUNT-1: kernel.depthwise_conv2d
// CHECK-NOT:     kernel.depthwise_conv2d
func.func @fits_the_cache(%x: tensor<1x64x64x8xf32>) -> (tensor<1x64x64x8xf32>) {
  %u = ms.constant weight("u") : tensor<64x1x1x8xf32>
  %v = ms.constant weight("v") : tensor<64x3x3x1xf32>
  %w = ms.constant weight("w") : tensor<8x1x1x64xf32>
  %a = ms.conv2d %x, %u <format = nhwc>
  %b = ms.conv2d %a, %v <format = nhwc, pads = [1, 1, 1, 1], groups = 64>
  %c = ms.conv2d %b, %w <format = nhwc>
  %y = ms.add %c, %x
  func.return %y : tensor<1x64x64x8xf32>
}

// -----

// CHECK-LABEL: @a_batch(
// CHECK-COUNT-1: kernel.depthwise_conv2d
// CHECK-NOT:     kernel.depthwise_conv2d
func.func @a_batch(%x: tensor<2x64x64x8xf32>) -> (tensor<2x64x64x8xf32>) {
  %u = ms.constant weight("u") : tensor<96x1x1x8xf32>
  %v = ms.constant weight("v") : tensor<96x3x3x1xf32>
  %w = ms.constant weight("w") : tensor<8x1x1x96xf32>
  %a = ms.conv2d %x, %u <format = nhwc>
  %b = ms.conv2d %a, %v <format = nhwc, pads = [1, 1, 1, 1], groups = 96>
  %c = ms.conv2d %b, %w <format = nhwc>
  %y = ms.add %c, %x
  func.return %y : tensor<2x64x64x8xf32>
}

// -----

// CHECK-LABEL: @too_many_repeated_rows(
// CHECK-COUNT-1: kernel.depthwise_conv2d
// CHECK-NOT:     kernel.depthwise_conv2d
func.func @too_many_repeated_rows(%x: tensor<1x64x64x8xf32>) -> (tensor<1x64x64x8xf32>) {
  %u = ms.constant weight("u") : tensor<96x1x1x8xf32>
  %v = ms.constant weight("v") : tensor<96x3x3x1xf32>
  %w = ms.constant weight("w") : tensor<8x1x1x96xf32>
  %a = ms.conv2d %x, %u <format = nhwc>
  %b = ms.conv2d %a, %v <format = nhwc, pads = [8, 8, 8, 8], dilations = [8, 8], groups = 96>
  %c = ms.conv2d %b, %w <format = nhwc>
  %y = ms.add %c, %x
  func.return %y : tensor<1x64x64x8xf32>
}

// -----

// CHECK-LABEL: @no_depthwise(
// CHECK-COUNT-3: kernel.conv2d
// CHECK-NOT:     kernel.conv2d
func.func @no_depthwise(%x: tensor<1x64x64x8xf32>) -> (tensor<1x64x64x8xf32>) {
  %u = ms.constant weight("u") : tensor<96x1x1x8xf32>
  %v = ms.constant weight("v") : tensor<96x3x3x2xf32>
  %w = ms.constant weight("w") : tensor<8x1x1x96xf32>
  %a = ms.conv2d %x, %u <format = nhwc>
  %b = ms.conv2d %a, %v <format = nhwc, pads = [1, 1, 1, 1], groups = 48>
  %c = ms.conv2d %b, %w <format = nhwc>
  %y = ms.add %c, %x
  func.return %y : tensor<1x64x64x8xf32>
}

// -----

// CHECK-LABEL: @first_image_is_needed_whole(
// CHECK:         kernel.conv2d %x
// CHECK-NOT:     kernel.conv2d
// CHECK:         kernel.depthwise_conv2d
func.func @first_image_is_needed_whole(%x: tensor<1x64x64x8xf32>) -> (tensor<1x64x64x8xf32>, tensor<1x64x64x96xf32>) {
  %u = ms.constant weight("u") : tensor<96x1x1x8xf32>
  %v = ms.constant weight("v") : tensor<96x3x3x1xf32>
  %w = ms.constant weight("w") : tensor<8x1x1x96xf32>
  %a = ms.conv2d %x, %u <format = nhwc>
  %b = ms.conv2d %a, %v <format = nhwc, pads = [1, 1, 1, 1], groups = 96>
  %c = ms.conv2d %b, %w <format = nhwc>
  %y = ms.add %c, %x
  func.return %y, %a : tensor<1x64x64x8xf32>, tensor<1x64x64x96xf32>
}
