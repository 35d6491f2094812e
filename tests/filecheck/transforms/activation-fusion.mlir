// RUN: ms-opt --pass activation-fusion --explain %s 2> %t | filecheck %s
// RUN: filecheck %s --check-prefix=WHY --input-file %t

// CHECK-LABEL: @gelu(
// CHECK-NEXT:    %y = ms.gelu %x :
// CHECK-NEXT:    func.return
func.func @gelu(%x: tensor<4x4xf32>) -> tensor<4x4xf32> {
  %root2 = ms.constant 1.4142135 : tensor<f32>
  %one = ms.constant 1.0 : tensor<f32>
  %half = ms.constant 0.5 : tensor<f32>
  %scaled = ms.div %x, %root2
  %erf = ms.erf %scaled
  %sum = ms.add %erf, %one
  %product = ms.mul %x, %sum
  %y = ms.mul %product, %half
  func.return %y : tensor<4x4xf32>
}

// CHECK-LABEL: @gelu_regrouped(
// CHECK-NEXT:    %y = ms.gelu %x :
// CHECK-NEXT:    func.return
func.func @gelu_regrouped(%x: tensor<4x4xf32>) -> tensor<4x4xf32> {
  %root2 = ms.constant 0.70710677 : tensor<f32>
  %one = ms.constant 1.0 : tensor<f32>
  %half = ms.constant 0.5 : tensor<f32>
  %scaled = ms.mul %x, %root2
  %erf = ms.erf %scaled
  %sum = ms.add %erf, %one
  %product = ms.mul %half, %sum
  %y = ms.mul %x, %product
  func.return %y : tensor<4x4xf32>
}

// CHECK-LABEL: @tanh_gelu(
// CHECK-NEXT:    %y = ms.gelu %x <approximate = true>
// CHECK-NEXT:    func.return
func.func @tanh_gelu(%x: tensor<4x4xf32>) -> tensor<4x4xf32> {
  %cubic = ms.constant 0.044715 : tensor<f32>
  %slope = ms.constant 0.7978846 : tensor<f32>
  %one = ms.constant 1.0 : tensor<f32>
  %half = ms.constant 0.5 : tensor<f32>
  %three = ms.constant 3.0 : tensor<f32>
  %cube = ms.pow %x, %three
  %small = ms.mul %cube, %cubic
  %poly = ms.add %x, %small
  %inner = ms.mul %poly, %slope
  %tanh = ms.tanh %inner
  %sum = ms.add %one, %tanh
  %halved = ms.mul %half, %x
  %y = ms.mul %halved, %sum
  func.return %y : tensor<4x4xf32>
}

// CHECK-LABEL: @silu(
// CHECK-NEXT:    %y = ms.silu %x
// CHECK-NEXT:    func.return
func.func @silu(%x: tensor<4x4xf32>) -> tensor<4x4xf32> {
  %gate = ms.sigmoid %x
  %y = ms.mul %gate, %x
  func.return %y : tensor<4x4xf32>
}

// CHECK-LABEL: @quick_gelu(
// CHECK-NEXT:    %y = ms.quick_gelu %x
// CHECK-NEXT:    func.return
func.func @quick_gelu(%x: tensor<4x4xf32>) -> tensor<4x4xf32> {
  %slope = ms.constant 1.702 : tensor<f32>
  %inner = ms.mul %slope, %x
  %gate = ms.sigmoid %inner
  %y = ms.mul %gate, %x
  func.return %y : tensor<4x4xf32>
}

// CHECK-LABEL: @relu6(
// CHECK-NEXT:    %y = ms.relu6 %x
// CHECK-NEXT:    func.return
func.func @relu6(%x: tensor<4x4xf32>) -> tensor<4x4xf32> {
  %zero = ms.constant 0.0 : tensor<f32>
  %six = ms.constant 6.0 : tensor<f32>
  %positive = ms.maximum %zero, %x
  %y = ms.minimum %positive, %six
  func.return %y : tensor<4x4xf32>
}

// CHECK-LABEL: @gelu_with_another_divisor(
// CHECK-NOT:     ms.gelu
// CHECK:         func.return
// WHY:           is not fused into a GELU: ms.div {{.*}} scales by 0.666667, not 0.707107
func.func @gelu_with_another_divisor(%x: tensor<4x4xf32>) -> tensor<4x4xf32> {
  %root2 = ms.constant 1.5 : tensor<f32>
  %one = ms.constant 1.0 : tensor<f32>
  %half = ms.constant 0.5 : tensor<f32>
  %scaled = ms.div %x, %root2
  %erf = ms.erf %scaled
  %sum = ms.add %erf, %one
  %product = ms.mul %x, %sum
  %y = ms.mul %product, %half
  func.return %y : tensor<4x4xf32>
}

// CHECK-LABEL: @gelu_of_another_tensor(
// CHECK-NOT:     ms.gelu
// CHECK:         func.return
func.func @gelu_of_another_tensor(%x: tensor<4x4xf32>, %z: tensor<4x4xf32>) -> tensor<4x4xf32> {
  %root2 = ms.constant 1.4142135 : tensor<f32>
  %one = ms.constant 1.0 : tensor<f32>
  %half = ms.constant 0.5 : tensor<f32>
  %scaled = ms.div %x, %root2
  %erf = ms.erf %scaled
  %sum = ms.add %erf, %one
  %product = ms.mul %z, %sum
  %y = ms.mul %product, %half
  func.return %y : tensor<4x4xf32>
}

// CHECK-LABEL: @tanh_gelu_with_a_square(
// CHECK-NOT:     ms.gelu
// CHECK:         func.return
func.func @tanh_gelu_with_a_square(%x: tensor<4x4xf32>) -> tensor<4x4xf32> {
  %cubic = ms.constant 0.044715 : tensor<f32>
  %slope = ms.constant 0.7978846 : tensor<f32>
  %one = ms.constant 1.0 : tensor<f32>
  %half = ms.constant 0.5 : tensor<f32>
  %three = ms.constant 2.0 : tensor<f32>
  %cube = ms.pow %x, %three
  %small = ms.mul %cube, %cubic
  %poly = ms.add %x, %small
  %inner = ms.mul %poly, %slope
  %tanh = ms.tanh %inner
  %sum = ms.add %one, %tanh
  %halved = ms.mul %half, %x
  %y = ms.mul %halved, %sum
  func.return %y : tensor<4x4xf32>
}

// CHECK-LABEL: @gate_of_another_tensor(
// CHECK-NOT:     ms.silu
// CHECK:         func.return
func.func @gate_of_another_tensor(%x: tensor<4x4xf32>, %z: tensor<4x4xf32>) -> tensor<4x4xf32> {
  %gate = ms.sigmoid %x
  %y = ms.mul %gate, %z
  func.return %y : tensor<4x4xf32>
}

// CHECK-LABEL: @clip_at_five(
// CHECK-NOT:     ms.relu6
// CHECK:         func.return
func.func @clip_at_five(%x: tensor<4x4xf32>) -> tensor<4x4xf32> {
  %zero = ms.constant 0.0 : tensor<f32>
  %six = ms.constant 5.0 : tensor<f32>
  %positive = ms.maximum %zero, %x
  %y = ms.minimum %positive, %six
  func.return %y : tensor<4x4xf32>
}

// CHECK-LABEL: @silu_in_half_precision(
// CHECK-NOT:     ms.silu
// CHECK:         func.return
func.func @silu_in_half_precision(%h: tensor<4x4xf16>) -> tensor<4x4xf16> {
  %gate = ms.sigmoid %h
  %y = ms.mul %gate, %h
  func.return %y : tensor<4x4xf16>
}

// CHECK-LABEL: @leaky_relu(
// CHECK-NEXT:    %y = ms.leaky_relu %x <alpha = 0.25>
func.func @leaky_relu(%x: tensor<4x4xf32>) -> tensor<4x4xf32> {
  %slope = ms.constant 0.25 : tensor<f32>
  %low = ms.mul %slope, %x
  %y = ms.maximum %low, %x
  func.return %y : tensor<4x4xf32>
}

// CHECK-LABEL: @slope_above_one(
// CHECK-NOT:     ms.leaky_relu
// CHECK:         func.return
func.func @slope_above_one(%x: tensor<4x4xf32>) -> tensor<4x4xf32> {
  %slope = ms.constant 2.0 : tensor<f32>
  %low = ms.mul %slope, %x
  %y = ms.maximum %low, %x
  func.return %y : tensor<4x4xf32>
}

// CHECK-LABEL: @divisor_with_no_finite_inverse(
// CHECK-NOT:     ms.silu
// CHECK:         func.return
func.func @divisor_with_no_finite_inverse(%x: tensor<2xf64>) -> tensor<2xf64> {
  %tiny = ms.constant 1.0e-320 : tensor<f64>
  %gate = ms.sigmoid %x
  %gated = ms.mul %x, %gate
  %y = ms.div %gated, %tiny
  func.return %y : tensor<2xf64>
}
