// RUN: ms-opt --pass activation-fusion %s | filecheck %s

// CHECK-LABEL: @arith_constants
// CHECK-NEXT:    ms.quick_gelu %x
// CHECK-NEXT:    func.return
func.func @arith_constants(%x: tensor<2x3xf32>) -> tensor<2x3xf32> {
  %slope = arith.constant dense<1.702> : tensor<f32>
  %scaled = ms.mul %x, %slope
  %gate = ms.sigmoid %scaled
  %y = ms.mul %x, %gate
  func.return %y : tensor<2x3xf32>
}

// CHECK-LABEL: @infinities_and_booleans_as_mlir_prints_them
// CHECK-NEXT:    ms.constant [true, false]
// CHECK-NEXT:    ms.constant [-inf, 16.0]
func.func @infinities_and_booleans_as_mlir_prints_them(%x: tensor<2xf32>) -> tensor<2xf32> {
  %keep = arith.constant dense<[true, false]> : tensor<2xi1>
  %fill = arith.constant dense<[0xFF800000, 16]> : tensor<2xf32>
  %y = ms.select %keep, %fill, %x
  func.return %y : tensor<2xf32>
}

// CHECK-LABEL: @a_constant_that_we_do_not_read
// CHECK-NEXT:    arith.constant
func.func @a_constant_that_we_do_not_read() -> tensor<2xf32> {
  %c = arith.constant dense<1.0> : tensor<2xf32>
  func.return %c : tensor<2xf32>
}

// CHECK-LABEL: @attributes_of_a_user
// CHECK-NEXT:    ms.relu %x {my.other} :
// CHECK-NEXT:    ms.silu %r {my.tag = "root", my.inner} :
func.func @attributes_of_a_user(%x: tensor<3x3xf32>) -> tensor<3x3xf32> {
  %r = ms.relu %x {my.other}
  %gate = ms.sigmoid %r {my.tag = "inner", my.inner}
  %y = ms.mul %r, %gate {my.tag = "root"}
  func.return %y : tensor<3x3xf32>
}

// CHECK-LABEL: @exponent_without_a_point
// CHECK-NEXT:    ms.rms_norm %x <epsilon = 1.0e-06>
func.func @exponent_without_a_point(%x: tensor<2x3xf32>) -> tensor<2x3xf32> {
  %y = ms.rms_norm %x <epsilon = 1e-6>
  func.return %y : tensor<2x3xf32>
}
