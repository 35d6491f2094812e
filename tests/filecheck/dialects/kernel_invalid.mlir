// RUN: ms-opt %s --split-input-file --parsing-diagnostics --verify-diagnostics | filecheck %s

// CHECK: the offset must be a non-negative multiple of 64, not 8
%x = kernel.alloc at 8 : memref<4xf32>

// -----

// CHECK: expected a memref of static shape, got memref<?xf32>
%x = kernel.alloc : memref<?xf32>

// -----

// CHECK: the view reaches elements 0 to 4 of a buffer of 4
%x = kernel.alloc : memref<4xf32>
%v = kernel.view %x : memref<3xf32, strided<[2]>>

// -----

// CHECK: cannot view float32 as int32
%x = kernel.alloc : memref<4xf32>
%v = kernel.view %x : memref<4xi32>

// -----

// CHECK: the source must be a whole buffer, not a view
%x = kernel.alloc : memref<4xf32>
%v = kernel.view %x : memref<2xf32>
%w = kernel.view %v : memref<1xf32>

// -----

// CHECK: only matrices can be packed, not [2]
%w = kernel.constant packed <1 : tensor<2xi32>>

// -----

// CHECK: b must be float32[1, 3, 16], but is memref<2x3xf32>
%x = kernel.alloc : memref<2x3xf32>
kernel.matmul %x, %x, out = %x

// -----

// CHECK: the last axis of the input must be dense
%x = kernel.alloc : memref<2x3xf32>
%v = kernel.view %x : memref<3x2xf32, strided<[1, 3]>>
kernel.softmax %v, out = %v

// -----

// CHECK: gamma must be float32[3], but is memref<2x3xf32>
%x = kernel.alloc : memref<2x3xf32>
kernel.norm %x, gamma = %x, out = %x <epsilon = 0.5>

// -----

// CHECK: 2 key heads cannot serve 3 query heads
%q = kernel.alloc : memref<1x3x2x4xf32>
%k = kernel.alloc : memref<1x2x2x4xf32>
kernel.attention %q, %k, %k, out = %q

// -----

// CHECK: a kernel cannot take the empty memref<0xf32>
%x = kernel.alloc : memref<0xf32>
kernel.copy %x, out = %x

// -----

// CHECK: indices must be i32 or i64, but are memref<1xf32>
%x = kernel.alloc : memref<1xf32>
kernel.gather %x, %x, out = %x

// -----

// CHECK: the body must yield tensor<f64>
%x = kernel.alloc : memref<4xf32>
%y = kernel.alloc : memref<4xf64>
kernel.elementwise %x, out = %y body {
^bb0(%a: tensor<f32>):
  kernel.yield %a : tensor<f32>
}

// -----

// CHECK: ms.reshape in the body is not an elementwise op on scalars
%x = kernel.alloc : memref<4xf32>
kernel.elementwise %x, out = %x body {
^bb0(%a: tensor<f32>):
  %r = ms.reshape %a [1]
  kernel.yield %a : tensor<f32>
}

// -----

// CHECK: out must have a 64-bit type, not float32
%x = kernel.alloc : memref<4xf32>
kernel.reduce %x, out = %x <fold = sum> body {
^bb0(%a: tensor<f32>):
  kernel.yield %a : tensor<f32>
}

// -----

// CHECK: b must be float32[2, 5, 16], but is memref<1x32x16xf32>
%a = kernel.alloc : memref<3x32xf32>
%b = kernel.alloc : memref<1x32x16xf32>
%y = kernel.alloc : memref<3x5xf32>
kernel.matmul %a, %b, out = %y <transposed = true>

// -----

// CHECK: a transposed b must fill its panels, but has 20 columns
%a = kernel.alloc : memref<3x20xf32>
%b = kernel.alloc : memref<2x5x16xf32>
%y = kernel.alloc : memref<3x5xf32>
kernel.matmul %a, %b, out = %y <transposed = true>

// -----

// CHECK: b must be float32[1, 2, 16], but is memref<1x2x16xf64>
%a = kernel.alloc : memref<3x2xf32>
%b = kernel.alloc : memref<1x2x16xf64>
%y = kernel.alloc : memref<3x5xf32>
kernel.matmul %a, %b, out = %y

// -----

// CHECK: a must be float32[3, 2], but is memref<3x2xbf16>
%a = kernel.alloc : memref<3x2xbf16>
%b = kernel.alloc : memref<1x2x16xbf16>
%y = kernel.alloc : memref<3x5xf32>
kernel.matmul %a, %b, out = %y

// -----

// CHECK: the panels of b must be dense
%a = kernel.alloc : memref<3x2xf32>
%all = kernel.alloc : memref<64xbf16>
%y = kernel.alloc : memref<3x5xf32>
%b = kernel.view %all : memref<1x2x16xbf16, strided<[64, 32, 1]>>
kernel.matmul %a, %b, out = %y

// -----

// CHECK: out must be float32[1, 2, 16], but is memref<1x2x16xbf16>
%w = kernel.alloc : memref<2x5xf32>
%p = kernel.alloc : memref<1x2x16xbf16>
kernel.pack %w, out = %p

// -----

// CHECK: the window may span 7 pixels, not 8
%x = kernel.alloc : memref<1x9x7x3xf32>
%w = kernel.alloc : memref<2x1x3xf32>
%y = kernel.alloc : memref<1x2x2x3xf32>
kernel.inverted_residual %x, %w, out = %y <taps_h = 2, dilation_h = 7>

// -----

// CHECK: there may be 1024 channels, not 1025
%x = kernel.alloc : memref<1x9x7x1025xf32>
%w = kernel.alloc : memref<1x1x1025xf32>
%y = kernel.alloc : memref<1x2x2x1025xf32>
kernel.inverted_residual %x, %w, out = %y

// -----

// CHECK: expand is needed to turn 3 channels into 5
%x = kernel.alloc : memref<1x9x7x3xf32>
%w = kernel.alloc : memref<1x1x5xf32>
%y = kernel.alloc : memref<1x2x2x5xf32>
kernel.inverted_residual %x, %w, out = %y

// -----

// CHECK: project is needed to turn 3 channels into 5
%x = kernel.alloc : memref<1x9x7x3xf32>
%w = kernel.alloc : memref<1x1x3xf32>
%y = kernel.alloc : memref<1x2x2x5xf32>
kernel.inverted_residual %x, %w, out = %y

// -----

// CHECK: expand must be float32[1, 1, 3, 16], but is
%x = kernel.alloc : memref<1x9x7x3xf32>
%w = kernel.alloc : memref<1x1x5xf32>
%e = kernel.alloc : memref<1x1x4x16xf32>
%y = kernel.alloc : memref<1x2x2x5xf32>
kernel.inverted_residual %x, %w, expand = %e, out = %y

// -----

// CHECK: expand_bias needs expand
%x = kernel.alloc : memref<1x9x7x3xf32>
%w = kernel.alloc : memref<1x1x3xf32>
%b = kernel.alloc : memref<3xf32>
%y = kernel.alloc : memref<1x2x2x3xf32>
kernel.inverted_residual %x, %w, expand_bias = %b, out = %y

// -----

// CHECK: last needs project
%x = kernel.alloc : memref<1x9x7x3xf32>
%w = kernel.alloc : memref<1x1x3xf32>
%y = kernel.alloc : memref<1x2x2x3xf32>
kernel.inverted_residual %x, %w, out = %y <last = relu>

// -----

// CHECK: residual needs project
%x = kernel.alloc : memref<1x9x7x3xf32>
%w = kernel.alloc : memref<1x1x3xf32>
%r = kernel.alloc : memref<1x2x2x3xf32>
%y = kernel.alloc : memref<1x2x2x3xf32>
kernel.inverted_residual %x, %w, residual = %r, out = %y

// -----

// CHECK: the window must be 3x3, with no stride or dilation
%x = kernel.alloc : memref<1x6x7x3xf32>
%w = kernel.alloc : memref<16x1x3x16xf32>
%y = kernel.alloc : memref<1x2x2x5xf32>
kernel.winograd_conv2d %x, %w, out = %y <taps_h = 3, taps_w = 2>

// -----

// CHECK: the window must be 3x3, with no stride or dilation
%x = kernel.alloc : memref<1x6x7x3xf32>
%w = kernel.alloc : memref<16x1x3x16xf32>
%y = kernel.alloc : memref<1x2x2x5xf32>
kernel.winograd_conv2d %x, %w, out = %y <taps_h = 3, taps_w = 3, stride_h = 2>

// -----

// CHECK: the window must be 3x3, with no stride or dilation
%x = kernel.alloc : memref<1x6x7x3xf32>
%w = kernel.alloc : memref<16x1x3x16xf32>
%y = kernel.alloc : memref<1x2x2x5xf32>
kernel.winograd_conv2d %x, %w, out = %y <taps_h = 3, taps_w = 3, dilation_w = 2>

// -----

// CHECK: weight must be float32[16, 1, 3, 16], but is memref<1x1x27x16xf32>
%x = kernel.alloc : memref<1x6x7x3xf32>
%w = kernel.alloc : memref<1x1x27x16xf32>
%y = kernel.alloc : memref<1x2x2x5xf32>
kernel.winograd_conv2d %x, %w, out = %y <taps_h = 3, taps_w = 3>

// -----

// CHECK: residual must be float32[1, 2, 2, 5], but is memref<1x6x7x3xf32>
%x = kernel.alloc : memref<1x6x7x3xf32>
%w = kernel.alloc : memref<16x1x3x16xf32>
%y = kernel.alloc : memref<1x2x2x5xf32>
kernel.winograd_conv2d %x, %w, residual = %x, out = %y <taps_h = 3, taps_w = 3>
