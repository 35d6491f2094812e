// RUN: ms-opt --split-input-file --pass convert-ms-to-kernel %s | filecheck %s

// Only the keys and values are computed for all tokens. The residual has two users, which agree.
// CHECK-LABEL: @first_token(
// CHECK:         %kv = kernel.alloc : memref<2x7x8xf32>
// CHECK-NOT:     kernel.alloc : memref<{{(.*x)?7x.*}}>
// CHECK:         kernel.attention
// CHECK-NOT:     kernel.alloc : memref<{{(.*x)?7x.*}}>
func.func @first_token(%x: tensor<2x7x8xf32>, %w: tensor<8x8xf32>, %bias: tensor<8xf32>, %pos: tensor<7x7xf32>, %padding: tensor<2x1x1x7xf32>) -> tensor<2x1x8xf32> {
  %kv = ms.matmul %x, %w
  %kv_split = ms.reshape %kv [2, 7, 2, 4]
  %k = ms.transpose %kv_split [0, 2, 1, 3]
  %q_split = ms.reshape %x [2, 7, 2, 4]
  %q = ms.transpose %q_split [0, 2, 1, 3]
  %heads = ms.attention %q, %k, %k, pos = %pos, mask = %padding <mask_type = additive>
  %tokens = ms.transpose %heads [0, 2, 1, 3]
  %merged = ms.reshape %tokens [2, 7, 8]
  %h = ms.add %x, %merged
  %normed = ms.layer_norm %h, gamma = %bias <epsilon = 1.0e-5>
  %linear = ms.linear %normed, %w, bias = %bias
  %sum = ms.add %h, %linear
  %y = ms.slice %sum <axis = 1, start = 0, stop = 1>
  func.return %y : tensor<2x1x8xf32>
}

// -----

// CHECK-LABEL: @last_token(
// CHECK:         %[[ROW:.*]] = kernel.view %x : {{.*}}memref<1x4xf32, #kernel.layout<{{.*}}4 * n - 4>>
// CHECK:         kernel.matmul %[[ROW]],
func.func @last_token(%x: tensor<?x4xf32, #ms.dims<n>>, %w: tensor<4x4xf32>) -> tensor<1x4xf32> {
  %p = ms.matmul %x, %w
  %y = ms.slice %p <axis = 0, start = -1, stop = 9223372036854775807>
  func.return %y : tensor<1x4xf32>
}

// -----

// What is in front of the first product stays whole.
// CHECK-LABEL: @behind_an_epilogue(
// CHECK:         kernel.conv2d {{.*}}last = relu
// CHECK:         %[[ROW:.*]] = kernel.view {{.*}}memref<1x4xf32
// CHECK:         kernel.matmul %[[ROW]],
func.func @behind_an_epilogue(%x: tensor<1x3x3x4xf32>, %filters: tensor<4x1x1x4xf32>, %w: tensor<4x5xf32>) -> tensor<1x5xf32> {
  %image = ms.conv2d %x, %filters <format = nhwc>
  %relu = ms.relu %image
  %pixels = ms.reshape %relu [9, 4]
  %p = ms.matmul %pixels, %w
  %y = ms.slice %p <axis = 0, start = 8, stop = 9>
  func.return %y : tensor<1x5xf32>
}

// -----

// CHECK-LABEL: @another_user(
// CHECK:         kernel.matmul %x,
func.func @another_user(%x: tensor<4x4xf32>, %w: tensor<4x4xf32>) -> (tensor<1x4xf32>, tensor<4x4xf32>) {
  %p = ms.matmul %x, %w
  %y = ms.slice %p <axis = 0, start = 0, stop = 1>
  func.return %y, %p : tensor<1x4xf32>, tensor<4x4xf32>
}

// -----

// CHECK-LABEL: @two_positions(
// CHECK:         kernel.matmul %x,
func.func @two_positions(%x: tensor<4x4xf32>, %w: tensor<4x4xf32>) -> (tensor<1x4xf32>, tensor<1x4xf32>) {
  %p = ms.matmul %x, %w
  %y = ms.slice %p <axis = 0, start = 0, stop = 1>
  %z = ms.slice %p <axis = 0, start = 1, stop = 2>
  func.return %y, %z : tensor<1x4xf32>, tensor<1x4xf32>
}

// -----

// CHECK-LABEL: @two_rows(
// CHECK:         kernel.matmul %x,
func.func @two_rows(%x: tensor<4x4xf32>, %w: tensor<4x4xf32>) -> tensor<2x4xf32> {
  %p = ms.matmul %x, %w
  %y = ms.slice %p <axis = 0, start = 0, stop = 2>
  func.return %y : tensor<2x4xf32>
}

// -----

// CHECK-LABEL: @a_column(
// CHECK:         kernel.pack %w,
// CHECK:         kernel.matmul %x,
func.func @a_column(%x: tensor<4x4xf32>, %w: tensor<4x4xf32>) -> tensor<4x1xf32> {
  %p = ms.matmul %x, %w
  %y = ms.slice %p <axis = 1, start = 2, stop = 3>
  func.return %y : tensor<4x1xf32>
}

// -----

// CHECK-LABEL: @a_norm_across_the_rows(
// CHECK:         kernel.matmul %x,
func.func @a_norm_across_the_rows(%x: tensor<4x4xf32>, %w: tensor<4x4xf32>) -> tensor<4x1xf32> {
  %p = ms.matmul %x, %w
  %columns = ms.transpose %p [1, 0]
  %normed = ms.rms_norm %columns <epsilon = 1.0e-5>
  %y = ms.slice %normed <axis = 1, start = 2, stop = 3>
  func.return %y : tensor<4x1xf32>
}

// -----

// CHECK-LABEL: @a_reshape_that_mixes_the_rows(
// CHECK:         kernel.matmul %x,
func.func @a_reshape_that_mixes_the_rows(%x: tensor<4x4xf32>, %w: tensor<4x6xf32>) -> tensor<6x1xf32> {
  %p = ms.matmul %x, %w
  %mixed = ms.reshape %p [6, 4]
  %y = ms.slice %mixed <axis = 1, start = 2, stop = 3>
  func.return %y : tensor<6x1xf32>
}

// -----

// A lone query would count as the last one.
// CHECK-LABEL: @causal(
// CHECK:         kernel.attention %q,
func.func @causal(%q: tensor<1x2x4x4xf32>, %k: tensor<1x2x4x4xf32>) -> tensor<1x2x1x4xf32> {
  %heads = ms.attention %q, %k, %k <causal = true>
  %y = ms.slice %heads <axis = 2, start = 1, stop = 2>
  func.return %y : tensor<1x2x1x4xf32>
}

// -----

// CHECK-LABEL: @quantised(
// CHECK:         kernel.matmul %x,
func.func @quantised(%x: tensor<4x4xf32>, %w: tensor<4x4xf32>) -> tensor<1x4xi8> {
  %scale = ms.constant 0.5 : tensor<f32>
  %zero = ms.constant 0 : tensor<i8>
  %p = ms.matmul %x, %w
  %q = ms.quantize %p, %scale, %zero
  %y = ms.slice %q <axis = 0, start = 0, stop = 1>
  func.return %y : tensor<1x4xi8>
}

// -----

// Which row is wanted is not known until the flag is bound.
// CHECK-LABEL: @before_the_flag(
// CHECK:         kernel.matmul %x,
// CHECK:         kernel.bind_symbol
func.func @before_the_flag(%x: tensor<4x4xf32>, %w: tensor<4x4xf32>, %flag: tensor<i1>) -> tensor<1x4xf32> {
  %p = ms.matmul %x, %w
  %taken = ms.bind_symbol %flag "taken"
  %y = ms.slice %p <axis = 0, start = taken, stop = taken + 1>
  func.return %y : tensor<1x4xf32>
}
