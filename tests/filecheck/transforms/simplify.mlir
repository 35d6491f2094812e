// RUN: ms-opt --pass ms-simplify %s | filecheck %s

// CHECK-LABEL: @identities(
// CHECK-NEXT:    func.return %x
func.func @identities(%x: tensor<2x3xf32>) -> tensor<2x3xf32> {
  %zero = ms.constant 0.0 : tensor<3xf32>
  %one = ms.constant 1.0 : tensor<f32>
  %true = ms.constant true : tensor<i1>
  %a = ms.add %zero, %x
  %b = ms.div %a, %one
  %c = ms.cast %b <to = f32>
  %d = ms.slice %c <axis = 1, start = 0, stop = 99>
  %e = ms.concat %d <axis = 0>
  %y = ms.select %true, %e, %one
  func.return %y : tensor<2x3xf32>
}

// CHECK-LABEL: @near_identities(
// CHECK:         ms.add
// CHECK-NEXT:    ms.sub
// CHECK-NEXT:    ms.slice
// CHECK-NEXT:    ms.cast
// CHECK-NEXT:    ms.cast
func.func @near_identities(%x: tensor<3xf32>) -> tensor<2x3xf32> {
  %zeros = ms.constant 0.0 : tensor<2x3xf32>
  %larger = ms.add %x, %zeros
  %negated = ms.sub %zeros, %larger
  %reversed = ms.slice %negated <axis = 1, start = -1, stop = -99, step = -1>
  %rounded = ms.cast %reversed <to = bf16>
  %y = ms.cast %rounded <to = f32>
  func.return %y : tensor<2x3xf32>
}

// CHECK-LABEL: @views_become_one_transpose(
// CHECK-NEXT:    %y = ms.transpose %x [0, 1, 3, 2]
// CHECK-NEXT:    func.return
func.func @views_become_one_transpose(%x: tensor<2x3x4x5xf32>) -> tensor<2x3x5x4xf32> {
  %flat = ms.reshape %x [6, 4, 5]
  %flipped = ms.transpose %flat [0, 2, 1]
  %y = ms.reshape %flipped [2, 3, 5, 4]
  func.return %y : tensor<2x3x5x4xf32>
}

// CHECK-LABEL: @moving_an_axis_of_size_one_is_a_reshape(
// CHECK-NEXT:    %y = ms.reshape %x [3, 1, 4]
func.func @moving_an_axis_of_size_one_is_a_reshape(%x: tensor<1x3x4xf32>) -> tensor<3x1x4xf32> {
  %y = ms.transpose %x [1, 0, 2]
  func.return %y : tensor<3x1x4xf32>
}

// The reshape cuts across the transposed rows, so this is no strided view.
// CHECK-LABEL: @views_that_do_not_merge(
// CHECK-NEXT:    ms.transpose
// CHECK-NEXT:    ms.reshape
// CHECK-NEXT:    ms.transpose
func.func @views_that_do_not_merge(%x: tensor<2x3xf32>) -> tensor<3x2xf32> {
  %flipped = ms.transpose %x [1, 0]
  %cut = ms.reshape %flipped [2, 3]
  %y = ms.transpose %cut [1, 0]
  func.return %y : tensor<3x2xf32>
}

// CHECK-LABEL: @a_shared_transpose_is_not_repeated(
// CHECK-NEXT:    %flat = ms.reshape %x
// CHECK-NEXT:    %flipped = ms.transpose %flat
// CHECK-NEXT:    %y = ms.reshape %flipped
func.func @a_shared_transpose_is_not_repeated(%x: tensor<2x3x4x5xf32>)
    -> (tensor<2x3x5x4xf32>, tensor<6x5x4xf32>) {
  %flat = ms.reshape %x [6, 4, 5]
  %flipped = ms.transpose %flat [0, 2, 1]
  %y = ms.reshape %flipped [2, 3, 5, 4]
  func.return %y, %flipped : tensor<2x3x5x4xf32>, tensor<6x5x4xf32>
}

// CHECK-LABEL: @dense_layer(
// CHECK-NEXT:    %y = ms.linear %x, %w, bias = %b : tensor<2x3x5xf32>
// CHECK-NEXT:    func.return
func.func @dense_layer(%x: tensor<2x3x4xf32>, %w: tensor<4x5xf32>, %b: tensor<5xf32>)
    -> tensor<2x3x5xf32> {
  %rows = ms.reshape %x [-1, 4]
  %product = ms.matmul %rows, %w
  %biased = ms.add %b, %product
  %y = ms.reshape %biased [2, 3, 5]
  func.return %y : tensor<2x3x5xf32>
}

// CHECK-LABEL: @terms_that_are_no_bias(
// CHECK-NOT:     bias =
// CHECK:         func.return
func.func @terms_that_are_no_bias(%x: tensor<1x4xf32>, %w: tensor<4x4xf32>, %b: tensor<4x1xf32>)
    -> tensor<4x4xf32> {
  %first = ms.matmul %x, %w
  %residual = ms.add %first, %x
  %second = ms.matmul %residual, %w
  %y = ms.add %second, %b
  func.return %y : tensor<4x4xf32>
}

// CHECK-LABEL: @empty_reshape_that_changes_the_rows(
// CHECK-NEXT:    %rows = ms.reshape
// CHECK-NEXT:    ms.linear %rows
func.func @empty_reshape_that_changes_the_rows(%x: tensor<2x3x0xf32>, %w: tensor<0x4xf32>)
    -> tensor<5x4xf32> {
  %rows = ms.reshape %x [5, 0]
  %y = ms.matmul %rows, %w
  func.return %y : tensor<5x4xf32>
}
