// RUN: ms-opt --pass feed-forward-fusion %s | filecheck %s

// CHECK-LABEL: @requantization(
// CHECK-NEXT:    func.return %q
func.func @requantization(%q: tensor<4xi8>, %zero: tensor<i8>) -> tensor<4xi8> {
  %scale = ms.constant 0.3 : tensor<f32>
  %x = ms.dequantize %q, %scale, %zero
  %y = ms.quantize %x, %scale, %zero
  func.return %y : tensor<4xi8>
}

// CHECK-LABEL: @requantization_near_misses(
// CHECK-COUNT-4: ms.quantize
func.func @requantization_near_misses(
    %q: tensor<4xi8>, %wide: tensor<4xi32>, %zero: tensor<i8>, %zeros: tensor<2x1xi8>,
    %any: tensor<f32>
) -> (tensor<4xi8>, tensor<4xi8>, tensor<4xi32>, tensor<2x4xi8>) {
  %scale = ms.constant 0.3 : tensor<f32>
  %other = ms.constant 0.4 : tensor<f32>
  %wide_zero = ms.constant 0 : tensor<i32>
  %x = ms.dequantize %q, %scale, %zero
  %other_scale = ms.quantize %x, %other, %zero
  %y = ms.dequantize %q, %any, %zero
  %unknown_scale = ms.quantize %y, %any, %zero
  %z = ms.dequantize %wide, %scale, %wide_zero
  %too_wide = ms.quantize %z, %scale, %wide_zero
  %w = ms.dequantize %q, %scale, %zeros
  %broadcast = ms.quantize %w, %scale, %zeros
  func.return %other_scale, %unknown_scale, %too_wide, %broadcast
      : tensor<4xi8>, tensor<4xi8>, tensor<4xi32>, tensor<2x4xi8>
}

// ONNX Runtime's dynamic quantisation, as it is imported.
// CHECK-LABEL: @dynamic_product(
// CHECK:         = ms.linear %x, %{{.*}} <quantize_input = per_tensor> : tensor<3x5xf32>
// CHECK-NEXT:    func.return
func.func @dynamic_product(
    %x: tensor<3x4xf32>, %w: tensor<4x5xi8>, %w_zero: tensor<5xi8>, %w_scale: tensor<5xf32>
) -> tensor<3x5xf32> {
  %one = ms.constant 1.0 : tensor<f64>
  %q, %scale, %zero = ms.dynamic_quantize %x
  %a = ms.dequantize %q, %one, %zero
  %b = ms.dequantize %w, %one, %w_zero
  %product = ms.matmul %a, %b
  %integers = ms.cast %product <to = i32>
  %floats = ms.cast %integers <to = f32>
  %scales = ms.mul %scale, %w_scale
  %y = ms.mul %floats, %scales
  func.return %y : tensor<3x5xf32>
}

// CHECK-LABEL: @integer_convolution(
// CHECK-NOT:     to = i32
// CHECK:         = ms.conv2d {{.*}} : tensor<1x3x3x2xf32>
// CHECK-NEXT:    func.return
func.func @integer_convolution(
    %q: tensor<1x4x4x3xui8>, %w: tensor<2x2x2x3xui8>, %zero: tensor<ui8>, %scale: tensor<f32>
) -> tensor<1x3x3x2xf32> {
  %one = ms.constant 1.0 : tensor<f64>
  %a = ms.dequantize %q, %one, %zero
  %b = ms.dequantize %w, %one, %zero
  %product = ms.conv2d %a, %b <format = nhwc>
  %integers = ms.cast %product <to = i32>
  %floats = ms.cast %integers <to = f32>
  %y = ms.mul %floats, %scale
  func.return %y : tensor<1x3x3x2xf32>
}

// In each the cast to i32 does something, or the scale cannot move into the weight.
// CHECK-LABEL: @integer_product_near_misses(
// CHECK-COUNT-4: <to = i32>
func.func @integer_product_near_misses(
    %q: tensor<4x4xi8>, %zero: tensor<i8>, %real: tensor<4x4xf64>, %scale: tensor<f32>,
    %rows: tensor<4x1xf32>, %deep: tensor<1x40000xi8>, %tall: tensor<40000x1xi8>
) -> (tensor<4x4xf32>, tensor<4x4xf32>, tensor<4x4xf32>, tensor<1x1xf32>) {
  %one = ms.constant 1.0 : tensor<f64>
  %half = ms.constant 0.5 : tensor<f64>
  %a = ms.dequantize %q, %one, %zero
  %halves = ms.dequantize %q, %half, %zero
  %0 = ms.matmul %halves, %a
  %1 = ms.cast %0 <to = i32>
  %2 = ms.cast %1 <to = f32>
  %fractions = ms.mul %2, %scale
  %3 = ms.matmul %a, %real
  %4 = ms.cast %3 <to = i32>
  %5 = ms.cast %4 <to = f32>
  %reals = ms.mul %5, %scale
  %6 = ms.matmul %a, %a
  %7 = ms.cast %6 <to = i32>
  %8 = ms.cast %7 <to = f32>
  %by_row = ms.mul %8, %rows
  %left = ms.dequantize %deep, %one, %zero
  %right = ms.dequantize %tall, %one, %zero
  %9 = ms.matmul %left, %right
  %10 = ms.cast %9 <to = i32>
  %11 = ms.cast %10 <to = f32>
  %overflowing = ms.mul %11, %scale
  func.return %fractions, %reals, %by_row, %overflowing
      : tensor<4x4xf32>, tensor<4x4xf32>, tensor<4x4xf32>, tensor<1x1xf32>
}

// CHECK-LABEL: @another_scale(
// CHECK:         ms.dynamic_quantize
// CHECK-NOT:     quantize_input
// CHECK:         func.return
func.func @another_scale(%x: tensor<3x4xf32>, %w: tensor<4x4xf32>, %other: tensor<f32>) -> tensor<3x4xf32> {
  %q, %scale, %zero = ms.dynamic_quantize %x
  %a = ms.dequantize %q, %other, %zero
  %y = ms.linear %a, %w
  func.return %y : tensor<3x4xf32>
}

// CHECK-LABEL: @feed_forward(
// CHECK-NEXT:    ms.feed_forward {{.*}} quantize_input = per_block>
func.func @feed_forward(%x: tensor<3x32xf32>, %w_m: tensor<32x64xf32>, %w_p: tensor<64x32xf32>) -> tensor<3x32xf32> {
  %hidden = ms.linear %x, %w_m <quantize_input = per_block>
  %active = ms.relu %hidden
  %y = ms.linear %active, %w_p <quantize_input = per_block>
  func.return %y : tensor<3x32xf32>
}

// CHECK-LABEL: @feed_forward_that_rounds_one_input(
// CHECK-NOT:     ms.feed_forward
// CHECK:         func.return
func.func @feed_forward_that_rounds_one_input(%x: tensor<3x4xf32>, %w: tensor<4x4xf32>) -> tensor<3x4xf32> {
  %hidden = ms.linear %x, %w <quantize_input = per_tensor>
  %active = ms.relu %hidden
  %y = ms.linear %active, %w
  func.return %y : tensor<3x4xf32>
}
