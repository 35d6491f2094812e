// RUN: ms-opt --split-input-file --parsing-diagnostics --verify-diagnostics %s | filecheck %s

// CHECK: format must be one of nchw, nhwc, but it is missing
func.func @f(%x: tensor<1x4x5x6xf32>, %w: tensor<6x2x3x3xf32>) {
  %y = ms.conv2d %x, %w
  func.return
}

// -----

// CHECK: the input has 4 channels, but the weight takes 1 groups of 2
func.func @f(%x: tensor<1x4x5x6xf32>, %w: tensor<6x2x3x3xf32>) {
  %y = ms.conv2d %x, %w <format = nchw>
  func.return
}

// -----

// CHECK: cannot be split into 4 groups
func.func @f(%x: tensor<1x4x5x6xf32>, %w: tensor<6x2x3x3xf32>) {
  %y = ms.conv2d %x, %w <format = nchw, groups = 4>
  func.return
}

// -----

// CHECK: bias must have shape [6], but has [4]
func.func @f(%x: tensor<1x4x5x6xf32>, %w: tensor<6x2x3x3xf32>, %b: tensor<4xf32>) {
  %y = ms.conv2d %x, %w, bias = %b <format = nchw, groups = 2>
  func.return
}

// -----

// CHECK: a window that spans 7 does not fit in a height of 5 padded by 0 and 0
func.func @f(%x: tensor<1x4x5x6xf32>, %w: tensor<6x2x3x3xf32>) {
  %y = ms.conv2d %x, %w <format = nchw, groups = 2, dilations = [3, 1]>
  func.return
}

// -----

// CHECK: expected 4 axes in the order nhwc, got [8, 8]
func.func @f(%x: tensor<8x8xf32>) {
  %y = ms.max_pool2d %x <format = nhwc, kernel = [2, 2]>
  func.return
}

// -----

// CHECK: kernel [2] must be 2 positive sizes
func.func @f(%x: tensor<1x2x4x3xf32>) {
  %y = ms.max_pool2d %x <format = nhwc, kernel = [2]>
  func.return
}

// -----

// CHECK: strides [0, 1] must be 2 positive sizes
func.func @f(%x: tensor<1x2x4x3xf32>) {
  %y = ms.max_pool2d %x <format = nhwc, kernel = [2, 2], strides = [0, 1]>
  func.return
}

// -----

// CHECK: pads [0, -1, 0, 0] must be 4 amounts, none negative
func.func @f(%x: tensor<1x2x4x3xf32>) {
  %y = ms.avg_pool2d %x <format = nhwc, kernel = [2, 2], pads = [0, -1, 0, 0]>
  func.return
}

// -----

// CHECK: same_upper takes no pads
func.func @f(%x: tensor<1x2x4x3xf32>) {
  %y = ms.avg_pool2d %x <format = nhwc, kernel = [2, 2], pads = [1, 0, 0, 0], padding = same_upper>
  func.return
}

// -----

// CHECK: out must be float32[1, 4, 4, 2]
func.func @f(%x: memref<1x4x4x2xf32>, %y: memref<1x4x4x3xf32>) {
  kernel.max_pool2d %x, out = %y
  func.return
}

// -----

// CHECK: stride_h must be at least 1, not 0
func.func @f(%x: memref<1x4x4x2xf32>, %y: memref<1x4x4x3xf32>) {
  kernel.max_pool2d %x, out = %y <stride_h = 0>
  func.return
}
