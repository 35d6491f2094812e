// RUN: ms-opt --pass ms-simplify --pass 'addn-zero-filter{constants=true}' %s | filecheck %s

// CHECK-LABEL: @constant_zeros_go(
// CHECK-NEXT:    %s = ms.add_n %a, %b :
// CHECK-NEXT:    func.return %s
func.func @constant_zeros_go(%a: tensor<2x3xf32>, %b: tensor<2x3xf32>) -> tensor<2x3xf32> {
  %zero = ms.constant 0.0 : tensor<2x3xf32>
  %minus = ms.constant -0.0 : tensor<2x3xf32>
  %s = ms.add_n %zero, %a, %minus, %b
  func.return %s : tensor<2x3xf32>
}

// CHECK-LABEL: @other_constants_stay(
// CHECK:         %s = ms.add_n %a, %some, %ones :
func.func @other_constants_stay(%a: tensor<3xi32>) -> tensor<3xi32> {
  %some = ms.constant [0, 0, 1] : tensor<3xi32>
  %ones = ms.constant 1 : tensor<3xi32>
  %s = ms.add_n %a, %some, %ones
  func.return %s : tensor<3xi32>
}

// CHECK-LABEL: @static_zeros_like_is_a_constant(
// CHECK-NEXT:    %s = ms.constant 0.0 : tensor<2x3xf32>
// CHECK-NEXT:    func.return %s
func.func @static_zeros_like_is_a_constant(%x: tensor<2x3xf32>) -> tensor<2x3xf32> {
  %s = ms.zeros_like %x
  func.return %s : tensor<2x3xf32>
}

// CHECK-LABEL: @dynamic_zeros_like_stays(
// CHECK-NEXT:    %s = ms.zeros_like %x
// CHECK-NEXT:    func.return %s
func.func @dynamic_zeros_like_stays(%x: tensor<?x3xf32>) -> tensor<?x3xf32> {
  %s = ms.zeros_like %x
  func.return %s : tensor<?x3xf32>
}
