// RUN: xdsl-opt -p canonicalize %s | filecheck %s

// CHECK-LABEL: @folds
// CHECK-NEXT:    ms.constant 3.0 : tensor<f32>
// CHECK-NEXT:    func.return
func.func @folds() -> tensor<f32> {
  %one = ms.constant 1.0 : tensor<f32>
  %two = ms.constant 2.0 : tensor<f32>
  %sum = ms.add %one, %two
  func.return %sum : tensor<f32>
}

// CHECK-LABEL: @views_that_change_nothing
// CHECK-NEXT:    func.return %x
func.func @views_that_change_nothing(%x: tensor<2x3x4xf32>) -> tensor<2x3x4xf32> {
  %same = ms.reshape %x [2, 3, 4]
  %there = ms.transpose %same [1, 2, 0]
  %back = ms.transpose %there [2, 0, 1]
  func.return %back : tensor<2x3x4xf32>
}

// CHECK-LABEL: @transposes_that_are_not_inverse
// CHECK-NEXT:    ms.transpose %x [2, 0, 1]
// CHECK-NEXT:    func.return
func.func @transposes_that_are_not_inverse(%x: tensor<3x3x3xf32>) -> tensor<3x3x3xf32> {
  %once = ms.transpose %x [1, 2, 0]
  %twice = ms.transpose %once [1, 2, 0]
  func.return %twice : tensor<3x3x3xf32>
}
