// RUN: ms-opt --pass activation-fusion %s | filecheck %s

// CHECK-LABEL: @hard_sigmoid(
// CHECK-NEXT:    %y = ms.hard_sigmoid %x :
// CHECK-NEXT:    func.return
func.func @hard_sigmoid(%x: tensor<8x8xf32>) -> tensor<8x8xf32> {
  %three = ms.constant 3.0 : tensor<f32>
  %six = ms.constant 6.0 : tensor<f32>
  %shifted = ms.add %x, %three
  %gate = ms.relu6 %shifted
  %y = ms.div %gate, %six
  func.return %y : tensor<8x8xf32>
}

// CHECK-LABEL: @hard_swish_from_a_clipped_line(
// CHECK-NEXT:    %y = ms.hard_swish %x :
// CHECK-NEXT:    func.return
func.func @hard_swish_from_a_clipped_line(%x: tensor<8x8xf32>) -> tensor<8x8xf32> {
  %slope = ms.constant 0.16666667 : tensor<f32>
  %half = ms.constant 0.5 : tensor<f32>
  %zero = ms.constant 0.0 : tensor<f32>
  %one = ms.constant 1.0 : tensor<f32>
  %scaled = ms.mul %x, %slope
  %line = ms.add %scaled, %half
  %low = ms.maximum %line, %zero
  %gate = ms.minimum %low, %one
  %y = ms.mul %gate, %x
  func.return %y : tensor<8x8xf32>
}

// CHECK-LABEL: @another_slope(
// CHECK:         %y = ms.mul %x, %gate
func.func @another_slope(%x: tensor<8x8xf32>) -> tensor<8x8xf32> {
  %gate = ms.hard_sigmoid %x <alpha = 0.2>
  %y = ms.mul %x, %gate
  func.return %y : tensor<8x8xf32>
}

// CHECK-LABEL: @half_precision(
// CHECK:         %y = ms.div %gate, %six
func.func @half_precision(%x: tensor<8x8xf16>) -> tensor<8x8xf16> {
  %three = ms.constant 3.0 : tensor<f16>
  %six = ms.constant 6.0 : tensor<f16>
  %shifted = ms.add %x, %three
  %gate = ms.relu6 %shifted
  %y = ms.div %gate, %six
  func.return %y : tensor<8x8xf16>
}
