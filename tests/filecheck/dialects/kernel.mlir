// RUN: ROUNDTRIP

// CHECK-LABEL: @buffers
// CHECK-NEXT:    %free = kernel.alloc : memref<4x6xf32>
// CHECK-NEXT:    %placed = kernel.alloc at 128 : memref<4xi1>
// CHECK-NEXT:    %column = kernel.view %free : memref<4xf32, strided<[-6], offset: 20>>
// CHECK-NEXT:    %c = kernel.constant <[1.0, -inf] : tensor<2xf32>>
// CHECK-NEXT:    %w = kernel.constant packed <weight("w") : tensor<6x17xf32>>
func.func @buffers() {
  %free = kernel.alloc : memref<4x6xf32>
  %placed = kernel.alloc at 128 : memref<4xi1>
  %column = kernel.view %free : memref<4xf32, strided<[-6], offset: 20>>
  %c = kernel.constant <[1.0, -inf] : tensor<2xf32>>
  %w = kernel.constant packed <weight("w") : tensor<6x17xf32>>
  func.return
}

// CHECK-LABEL: @dense
// CHECK-NEXT:    kernel.pack %w, out = %p
// CHECK-NEXT:    kernel.matmul %x, %p, bias = %b, residual = %x, out = %y <activation = gelu_tanh>
// CHECK-NEXT:    kernel.norm %x, beta = %b, out = %y <epsilon = 0.5, centred = true>
// CHECK-NEXT:    kernel.softmax %x, out = %y
// CHECK-NEXT:    kernel.attention %q, %q, %q, keep = %keep, out = %o <scale = 0.25, nan_to_zero = true>
func.func @dense(%x: memref<2x3xf32>, %w: memref<3x3xf32>, %p: memref<1x3x16xf32>, %b: memref<3xf32>, %y: memref<2x3xf32>,
                 %q: memref<1x2x3x4xf32>, %keep: memref<1x2x3x3xi1>, %o: memref<1x2x3x4xf32>) {
  kernel.pack %w, out = %p
  kernel.matmul %x, %p, bias = %b, residual = %x, out = %y <activation = gelu_tanh>
  kernel.norm %x, beta = %b, out = %y <epsilon = 0.5, centred = true>
  kernel.softmax %x, out = %y
  kernel.attention %q, %q, %q, keep = %keep, out = %o <scale = 0.25, nan_to_zero = true>
  func.return
}

// CHECK-LABEL: @loops
// CHECK-NEXT:    kernel.copy %x, out = %y
// CHECK-NEXT:    kernel.gather %table, %ids, out = %row
// CHECK-NEXT:    kernel.elementwise %x, %x, out = %y body {
// CHECK-NEXT:    ^bb0(%a: tensor<i64>, %b: tensor<i64>):
// CHECK-NEXT:      %sum = ms.add %a, %b : tensor<i64>
// CHECK-NEXT:      kernel.yield %sum : tensor<i64>
// CHECK-NEXT:    }
// CHECK-NEXT:    kernel.reduce %x, out = %row <fold = max> body {
func.func @loops(%x: memref<2x3xi64>, %y: memref<2x3xi64>, %table: memref<5x2xi64>, %ids: memref<1xi32>, %row: memref<2xi64>) {
  kernel.copy %x, out = %y
  kernel.gather %table, %ids, out = %row
  kernel.elementwise %x, %x, out = %y body {
  ^bb0(%a: tensor<i64>, %b: tensor<i64>):
    %sum = ms.add %a, %b
    kernel.yield %sum : tensor<i64>
  }
  kernel.reduce %x, out = %row <fold = max> body {
  ^bb0(%e: tensor<i64>):
    kernel.yield %e : tensor<i64>
  }
  func.return
}

// CHECK-LABEL: @panels
// CHECK-NEXT:    %narrow = kernel.constant packed <weight("w") : tensor<5x32xbf16>>
// CHECK-NEXT:    kernel.matmul %x, %narrow, out = %y
// CHECK-NEXT:    kernel.matmul %y, %narrow, out = %x <transposed = true>
func.func @panels(%x: memref<3x5xf32>, %y: memref<3x32xf32>) {
  %narrow = kernel.constant packed <weight("w") : tensor<5x32xbf16>>
  kernel.matmul %x, %narrow, out = %y
  kernel.matmul %y, %narrow, out = %x <transposed = true>
  func.return
}

// CHECK-LABEL: @inverted_residual
// CHECK-NEXT:    kernel.inverted_residual %x, %w, expand = %e, project = %p, residual = %x, out = %y <taps_h = 3, expand_activation = relu6, last = relu>
func.func @inverted_residual(%x: memref<1x4x7x3xf32>, %w: memref<3x1x17xf32>, %e: memref<1x2x3x16xbf16>, %p: memref<1x1x17x16xf32>, %y: memref<1x4x7x3xf32>) {
  kernel.inverted_residual %x, %w, expand = %e, project = %p, residual = %x, out = %y <taps_h = 3, expand_activation = relu6, last = relu>
  func.return
}

// CHECK-LABEL: @winograd
// CHECK-NEXT:    kernel.winograd_conv2d %x, %w, bias = %b, out = %y <taps_h = 3, taps_w = 3, top = 1, activation = relu>
// CHECK-NEXT:    kernel.winograd_conv2d %x, %narrow, out = %y <taps_h = 3, taps_w = 3, top = 1>
func.func @winograd(%x: memref<1x4x7x3xf32>, %w: memref<16x2x3x16xf32>, %narrow: memref<16x2x3x16xbf16>, %b: memref<17xf32>, %y: memref<1x4x5x17xf32>) {
  kernel.winograd_conv2d %x, %w, bias = %b, out = %y <taps_h = 3, taps_w = 3, top = 1, activation = relu>
  kernel.winograd_conv2d %x, %narrow, out = %y <taps_h = 3, taps_w = 3, top = 1>
  func.return
}
