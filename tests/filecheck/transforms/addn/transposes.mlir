// RUN: ms-opt --pass eliminate-transpose %s | filecheck %s

// CHECK-LABEL: @transposes_cross_a_sum(
// CHECK-NOT:     ms.transpose
// CHECK:         ms.add_n %a, {{.*}}, %b : tensor<2x3xf32>
// CHECK-NEXT:    func.return
func.func @transposes_cross_a_sum(%a: tensor<2x3xf32>, %b: tensor<2x3xf32>) -> tensor<2x3xf32> {
  %at = ms.transpose %a [1, 0]
  %bt = ms.transpose %b [1, 0]
  %ones = ms.constant 1.0 : tensor<3x2xf32>
  %zero = ms.zeros_like %at
  %t = ms.add_n %at, %ones, %zero, %bt
  %s = ms.transpose %t [1, 0]
  func.return %s : tensor<2x3xf32>
}
