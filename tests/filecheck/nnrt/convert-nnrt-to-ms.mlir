// RUN: ms-opt --pass convert-nnrt-to-ms --check-each %s | filecheck %s

// CHECK-LABEL: @an_activation_becomes_an_op
// CHECK-NEXT:    %[[SUM:.*]] = ms.add %x, %x : tensor<?x3xf32>
// CHECK-NEXT:    %y = ms.relu6 %[[SUM]]
// CHECK-NEXT:    func.return %y
func.func @an_activation_becomes_an_op(%x: tensor<?x3xf32>) -> tensor<?x3xf32> {
  %y = nnrt.add %x, %x <activationtype = relu6>
  func.return %y : tensor<?x3xf32>
}

// CHECK-LABEL: @a_shape_operand_becomes_an_attribute
// CHECK-NEXT:    %y = ms.reshape %x [3, 2]
// CHECK-NEXT:    func.return %y
func.func @a_shape_operand_becomes_an_attribute(%x: tensor<6xf32>, %like: tensor<3x2xf32>) -> tensor<3x2xf32> {
  %shape = nnrt.shape %like
  %y = nnrt.reshape %x, %shape
  func.return %y : tensor<3x2xf32>
}

// CHECK-LABEL: @layer_norm
// CHECK-NEXT:    %y = ms.layer_norm %x, gamma = %g, beta = %b <epsilon = 1.0e-07>
// CHECK-NEXT:    func.return %y
func.func @layer_norm(%x: tensor<2x3xf32>, %g: tensor<3xf32>, %b: tensor<3xf32>) -> tensor<2x3xf32> {
  %y = nnrt.layer_norm %x, %g, %b
  func.return %y : tensor<2x3xf32>
}

// CHECK-LABEL: @transposed_weights_are_rearranged
// CHECK-NEXT:    %[[W:.*]] = ms.transpose %w [3, 1, 2, 0]
// CHECK-NEXT:    %y = ms.conv2d_transpose %x, %[[W]], bias = %b <format = nhwc, strides = [2, 2]>
func.func @transposed_weights_are_rearranged(%x: tensor<1x2x3x4xf32>, %w: tensor<5x2x2x4xf32>, %b: tensor<5xf32>) -> tensor<1x4x6x5xf32> {
  %y = nnrt.conv2d_transpose %x, %w, %b <strides = [2, 2]>
  func.return %y : tensor<1x4x6x5xf32>
}

// CHECK-LABEL: @dequantise_compute_requantise
// CHECK:         %[[X:.*]] = ms.dequantize %q,
// CHECK-NEXT:    %[[Y:.*]] = ms.tanh %[[X]]
// CHECK:         %y = ms.quantize %[[Y]], {{.*}} <ties_away = true> : tensor<4xi8>
func.func @dequantise_compute_requantise(%q: tensor<4xi8>) -> tensor<4xi8> {
  %y = nnrt.tanh %q <input_quant = [i8<scales = [0.5], zero_points = [3]>], output_quant = [i8<scales = [0.01]>]>
  func.return %y : tensor<4xi8>
}
