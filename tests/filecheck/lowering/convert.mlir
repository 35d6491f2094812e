// RUN: ms-opt --pass convert-ms-to-kernel --split-input-file %s | filecheck %s

// CHECK-LABEL: @whole_epilogue
// CHECK:         kernel.pack %w, out = [[PACKED:%[0-9]+]]
// CHECK-NEXT:    kernel.matmul %x, [[PACKED]], bias = %b, gate = %g, residual = %r, out = %output0 <activation = silu>
// CHECK-NEXT:    func.return
func.func @whole_epilogue(%x: tensor<2x3xf32>, %w: tensor<3x5xf32>, %b: tensor<5xf32>, %g: tensor<2x5xf32>, %r: tensor<2x5xf32>) -> tensor<2x5xf32> {
  %h = ms.linear %x, %w, bias = %b
  %active = ms.silu %h
  %gated = ms.mul %g, %active
  %y = ms.add %gated, %r
  func.return %y : tensor<2x5xf32>
}

// -----

// CHECK-LABEL: @a_product_with_two_users_has_no_epilogue
// CHECK:         kernel.matmul %x, %{{[0-9]+}}, out = %output0{{$}}
// CHECK-NEXT:    kernel.elementwise %output0, out = %output1
func.func @a_product_with_two_users_has_no_epilogue(%x: tensor<3x3xf32>) -> (tensor<3x3xf32>, tensor<3x3xf32>) {
  %h = ms.matmul %x, %x
  %y = ms.relu %h
  func.return %h, %y : tensor<3x3xf32>, tensor<3x3xf32>
}

// -----

// CHECK-LABEL: @heads_are_strides
// CHECK-NEXT:    [[Q:%[0-9]+]] = kernel.view %packed : memref<1x2x5x4xf32, strided<[0, 4, 16, 1]>>
// CHECK-NEXT:    [[K:%[0-9]+]] = kernel.view %packed : memref<1x2x5x4xf32, strided<[0, 4, 16, 1], offset: 8>>
// CHECK-NEXT:    [[Y:%[0-9]+]] = kernel.view %output0 : memref<1x2x5x4xf32, strided<[0, 4, 8, 1]>>
// CHECK-NEXT:    kernel.attention [[Q]], [[K]], [[K]], out = [[Y]]
// CHECK-NEXT:    func.return
func.func @heads_are_strides(%packed: tensor<1x5x16xf32>) -> tensor<1x5x8xf32> {
  %split = ms.reshape %packed [1, 5, 4, 4]
  %heads = ms.transpose %split [0, 2, 1, 3]
  %q = ms.slice %heads <axis = 1, start = 0, stop = 2>
  %k = ms.slice %heads <axis = 1, start = 2, stop = 4>
  %attended = ms.attention %q, %k, %k
  %merged = ms.transpose %attended [0, 2, 1, 3]
  %y = ms.reshape %merged [1, 5, 8]
  func.return %y : tensor<1x5x8xf32>
}

// -----

// CHECK-LABEL: @a_diamond_is_one_loop
// CHECK-NEXT:    kernel.elementwise %x, out = %output0 body {
// CHECK-NEXT:    ^bb0
// CHECK-NEXT:      ms.constant 2.0 : tensor<f32>
// CHECK-NEXT:      ms.mul
// CHECK-NEXT:      ms.exp
// CHECK-NEXT:      ms.sub
// CHECK-NEXT:      kernel.yield
// CHECK-NEXT:    }
// CHECK-NEXT:    func.return
func.func @a_diamond_is_one_loop(%x: tensor<2x3xf32>) -> tensor<2x3xf32> {
  %two = ms.constant 2.0 : tensor<3xf32>
  %twice = ms.mul %x, %two
  %e = ms.exp %twice
  %y = ms.sub %e, %twice
  func.return %y : tensor<2x3xf32>
}

// -----

// CHECK-LABEL: @a_broadcast_value_is_computed_once
// CHECK:         kernel.elementwise %row, out = %e body
// CHECK:         [[E:%[0-9]+]] = kernel.view %e : memref<2x3xf32, strided<[0, 1]>>
// CHECK-NEXT:    kernel.elementwise %x, [[E]], out = %output0 body
func.func @a_broadcast_value_is_computed_once(%x: tensor<2x3xf32>, %row: tensor<3xf32>) -> tensor<2x3xf32> {
  %e = ms.exp %row
  %y = ms.add %x, %e
  func.return %y : tensor<2x3xf32>
}

// -----

// CHECK-LABEL: @a_reduction_takes_in_its_operand
// CHECK-NEXT:    [[X:%[0-9]+]] = kernel.view %x : memref<3x2xf64, strided<[1, 3]>>
// CHECK-NEXT:    kernel.reduce [[X]], out = %output0 <fold = sum> body
// CHECK-NEXT:    ^bb0
// CHECK-NEXT:      ms.square
func.func @a_reduction_takes_in_its_operand(%x: tensor<2x3xf64>) -> tensor<3xf64> {
  %squares = ms.square %x
  %y = ms.reduce_sum %squares [0]
  func.return %y : tensor<3xf64>
}
