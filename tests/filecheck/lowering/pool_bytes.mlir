// RUN: ms-opt --pass convert-ms-to-kernel --split-input-file %s | filecheck %s

// The first line and column of windows lie wholly in the padding.
// CHECK-LABEL: @one_grid(
// CHECK-NEXT:    kernel.max_pool2d %q, out = %output0 <taps_h = 2, taps_w = 3, top = 2, left = 3>
// CHECK-NEXT:    func.return
func.func @one_grid(%q: tensor<1x4x5x3xi8>) -> tensor<1x5x6x3xi8> {
  %scale = ms.constant 0.3 : tensor<f32>
  %zero = ms.constant -7 : tensor<i8>
  %x = ms.dequantize %q, %scale, %zero
  %peaks = ms.max_pool2d %x <kernel = [2, 3], format = nhwc, pads = [2, 0, 3, 0]>
  %y = ms.quantize %peaks, %scale, %zero
  func.return %y : tensor<1x5x6x3xi8>
}

// -----

// CHECK-LABEL: @channels_first(
// CHECK-NOT:     quantize
// CHECK:         kernel.max_pool2d
// CHECK-NOT:     quantize
func.func @channels_first(%q: tensor<2x4x4x4xui8>) -> tensor<2x4x3x3xui8> {
  %scale = ms.constant 0.3 : tensor<f32>
  %zero = ms.constant 9 : tensor<ui8>
  %x = ms.dequantize %q, %scale, %zero
  %peaks = ms.max_pool2d %x <kernel = [2, 2], format = nchw>
  %y = ms.quantize %peaks, %scale, %zero <ties_away = true>
  func.return %y : tensor<2x4x3x3xui8>
}

// -----

// CHECK-LABEL: @another_scale(
// CHECK:         kernel.max_pool2d %x
func.func @another_scale(%q: tensor<1x4x4x3xi8>) -> tensor<1x3x3x3xi8> {
  %scale = ms.constant 0.5 : tensor<f32>
  %finer = ms.constant 0.25 : tensor<f32>
  %zero = ms.constant -7 : tensor<i8>
  %x = ms.dequantize %q, %scale, %zero
  %peaks = ms.max_pool2d %x <kernel = [2, 2], format = nhwc>
  %y = ms.quantize %peaks, %finer, %zero
  func.return %y : tensor<1x3x3x3xi8>
}

// -----

// CHECK-LABEL: @another_zero_point(
// CHECK:         kernel.max_pool2d %x
func.func @another_zero_point(%q: tensor<1x4x4x3xi8>) -> tensor<1x3x3x3xi8> {
  %scale = ms.constant 0.5 : tensor<f32>
  %zero = ms.constant -7 : tensor<i8>
  %other = ms.constant 7 : tensor<i8>
  %x = ms.dequantize %q, %scale, %zero
  %peaks = ms.max_pool2d %x <kernel = [2, 2], format = nhwc>
  %y = ms.quantize %peaks, %scale, %other
  func.return %y : tensor<1x3x3x3xi8>
}

// -----

// CHECK-LABEL: @another_type(
// CHECK:         kernel.max_pool2d %x
func.func @another_type(%q: tensor<1x4x4x3xi8>) -> tensor<1x3x3x3xui8> {
  %scale = ms.constant 0.5 : tensor<f32>
  %signed = ms.constant 7 : tensor<i8>
  %unsigned = ms.constant 7 : tensor<ui8>
  %x = ms.dequantize %q, %scale, %signed
  %peaks = ms.max_pool2d %x <kernel = [2, 2], format = nhwc>
  %y = ms.quantize %peaks, %scale, %unsigned
  func.return %y : tensor<1x3x3x3xui8>
}

// -----

// The largest float is then the least byte.
// CHECK-LABEL: @a_negative_scale(
// CHECK:         kernel.max_pool2d %x
func.func @a_negative_scale(%q: tensor<1x4x4x3xi8>) -> tensor<1x3x3x3xi8> {
  %scale = ms.constant -0.5 : tensor<f32>
  %zero = ms.constant -7 : tensor<i8>
  %x = ms.dequantize %q, %scale, %zero
  %peaks = ms.max_pool2d %x <kernel = [2, 2], format = nhwc>
  %y = ms.quantize %peaks, %scale, %zero
  func.return %y : tensor<1x3x3x3xi8>
}

// -----

// CHECK-LABEL: @the_floats_are_needed_too(
// CHECK:         kernel.max_pool2d %x
// CHECK-NOT:     kernel.max_pool2d
func.func @the_floats_are_needed_too(%q: tensor<1x4x4x3xi8>)
    -> (tensor<1x3x3x3xi8>, tensor<1x3x3x3xf32>) {
  %scale = ms.constant 0.5 : tensor<f32>
  %zero = ms.constant -7 : tensor<i8>
  %x = ms.dequantize %q, %scale, %zero
  %peaks = ms.max_pool2d %x <kernel = [2, 2], format = nhwc>
  %y = ms.quantize %peaks, %scale, %zero
  func.return %y, %peaks : tensor<1x3x3x3xi8>, tensor<1x3x3x3xf32>
}

// -----

// CHECK-LABEL: @an_input_of_floats(
// CHECK:         kernel.max_pool2d %x
func.func @an_input_of_floats(%x: tensor<1x4x4x3xf32>) -> tensor<1x3x3x3xi8> {
  %scale = ms.constant 0.5 : tensor<f32>
  %zero = ms.constant -7 : tensor<i8>
  %peaks = ms.max_pool2d %x <kernel = [2, 2], format = nhwc>
  %y = ms.quantize %peaks, %scale, %zero
  func.return %y : tensor<1x3x3x3xi8>
}
