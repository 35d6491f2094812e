// RUN: ROUNDTRIP

// CHECK-LABEL: @windows(
// CHECK-NEXT:    %c = ms.conv2d %x, %w, bias = %b <format = nchw, strides = [2, 1], dilations = [2, 1], pads = [0, 2, 1, 1], groups = 2, activation = relu6> : tensor<?x6x4x?xf32>
// CHECK-NEXT:    %m = ms.max_pool2d %x <format = nchw, strides = [2, 2], kernel = [2, 2], ceil = true> : {{.*}} -> tensor<?x4x5x?xf32>
// CHECK-NEXT:    %a = ms.avg_pool2d %x <format = nhwc, strides = [3, 2], padding = same_lower, kernel = [3, 3], count_pads = true> : {{.*}} -> tensor<?x2x5x?xf32>
func.func @windows(%x: tensor<?x4x9x?xf32>, %w: tensor<6x2x3x2xf32>, %b: tensor<6xf32>) {
  %c = ms.conv2d %x, %w, bias = %b <format = nchw, strides = [2, 1], dilations = [2, 1], pads = [0, 2, 1, 1], groups = 2, activation = relu6>
  %m = ms.max_pool2d %x <format = nchw, strides = [2, 2], kernel = [2, 2], ceil = true>
  %a = ms.avg_pool2d %x <format = nhwc, strides = [3, 2], padding = same_lower, kernel = [3, 3], count_pads = true>
  func.return
}

// CHECK-LABEL: @activations(
// CHECK-NEXT:    %elu = ms.elu %x <alpha = 0.5> :
// CHECK-NEXT:    %leaky_relu = ms.leaky_relu %x <alpha = 0.1> :
// CHECK-NEXT:    %hard_sigmoid = ms.hard_sigmoid %x <alpha = 0.2, beta = 0.25> :
// CHECK-NEXT:    %hard_swish = ms.hard_swish %x :
// CHECK-NEXT:    %softplus = ms.softplus %x :
func.func @activations(%x: tensor<8x8xf32>) {
  %elu = ms.elu %x <alpha = 0.5>
  %leaky_relu = ms.leaky_relu %x <alpha = 0.1>
  %hard_sigmoid = ms.hard_sigmoid %x <alpha = 0.2, beta = 0.25>
  %hard_swish = ms.hard_swish %x
  %softplus = ms.softplus %x
  func.return
}

// CHECK-LABEL: @kernels(
// CHECK-NEXT:    kernel.conv2d %x, %w, residual = %x, out = %y <taps_h = 3, top = 1, last = relu>
// CHECK-NEXT:    kernel.depthwise_conv2d %x, %d, out = %y <taps_h = 3, top = 1>
// CHECK-NEXT:    kernel.max_pool2d %x, out = %y <taps_w = 2>
// CHECK-NEXT:    kernel.avg_pool2d %x, %n, out = %y <taps_w = 2>
// CHECK-NEXT:    kernel.top_k %n, out = %i <key = float_key>
func.func @kernels(%x: memref<1x4x4x2xf32>, %w: memref<1x1x6x16xf32>, %d: memref<3x1x2xf32>, %n: memref<4x4xf32>, %y: memref<1x4x4x2xf32>, %i: memref<4x2xi64>) {
  kernel.conv2d %x, %w, residual = %x, out = %y <taps_h = 3, top = 1, last = relu>
  kernel.depthwise_conv2d %x, %d, out = %y <taps_h = 3, top = 1>
  kernel.max_pool2d %x, out = %y <taps_w = 2>
  kernel.avg_pool2d %x, %n, out = %y <taps_w = 2>
  kernel.top_k %n, out = %i <key = float_key>
  func.return
}
