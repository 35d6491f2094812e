// RUN: ms-opt --pass snake-fusion --check-each %s | filecheck %s
// RUN: ms-opt --pass snake-fusion --explain %s 2>&1 | filecheck %s --check-prefix WHY

// CHECK-LABEL: @fuses
// CHECK-NEXT:    audio.snake %x <alpha = 4.0>
// CHECK-NEXT:    func.return
func.func @fuses(%x: tensor<2x3xf32>) -> tensor<2x3xf32> {
  %alpha = ms.constant 4.0 : tensor<f32>
  %phase = ms.mul %x, %alpha
  %wave = ms.sin %phase
  %power = ms.square %wave
  %bump = ms.div %power, %alpha
  %y = ms.add %bump, %x
  func.return %y : tensor<2x3xf32>
}

// CHECK-LABEL: @another_gain
// CHECK-NOT:     audio.snake
// WHY: ms.add at {{.*}} is not fused into a snake: it scales by 1, not 1/4
func.func @another_gain(%x: tensor<3x3xf32>) -> tensor<3x3xf32> {
  %alpha = ms.constant 4.0 : tensor<f32>
  %phase = ms.mul %x, %alpha
  %wave = ms.sin %phase
  %power = ms.square %wave
  %y = ms.add %x, %power
  func.return %y : tensor<3x3xf32>
}

// WHY: is not fused into a snake: it broadcasts its input
func.func @larger_constant(%x: tensor<3xf32>) -> tensor<2x3xf32> {
  %ones = ms.constant 1.0 : tensor<2x3xf32>
  %phase = ms.mul %x, %ones
  %wave = ms.sin %phase
  %power = ms.square %wave
  %y = ms.add %x, %power
  func.return %y : tensor<2x3xf32>
}

// WHY: is not fused into a snake: it is f16
func.func @narrow(%x: tensor<3xf16>) -> tensor<3xf16> {
  %wave = ms.sin %x
  %power = ms.square %wave
  %y = ms.add %x, %power
  func.return %y : tensor<3xf16>
}
