// RUN: ms-opt --pass kernel-legalize --split-input-file --verify-diagnostics %s | filecheck %s

// CHECK-LABEL: @narrow_floats_are_computed_in_f32
// CHECK-NEXT:    ms.cast %x <to = f32>
// CHECK-NEXT:    ms.softmax {{.*}} : tensor<2x3xf32>
// CHECK-NEXT:    %y = ms.cast {{.*}} <to = bf16>
func.func @narrow_floats_are_computed_in_f32(%x: tensor<2x3xbf16>) -> tensor<2x3xbf16> {
  %y = ms.softmax %x <axis = 1>
  func.return %y : tensor<2x3xbf16>
}

// -----

// CHECK-LABEL: @integer_matmul_is_a_wide_reduction
// CHECK:         ms.mul {{.*}} : tensor<2x3x4xi32>
// CHECK-NEXT:    ms.cast {{.*}} <to = i64>
// CHECK-NEXT:    ms.reduce_sum {{.*}} [1]
// CHECK-NEXT:    ms.cast {{.*}} <to = i32>
func.func @integer_matmul_is_a_wide_reduction(%a: tensor<2x3xi32>, %b: tensor<3x4xi32>) -> tensor<2x4xi32> {
  %y = ms.matmul %a, %b
  func.return %y : tensor<2x4xi32>
}

// -----

// CHECK-LABEL: @a_sum_of_nothing_is_a_constant
// CHECK-NEXT:    %y = ms.constant 0.0 : tensor<2xf32>
// CHECK-NEXT:    func.return %y
func.func @a_sum_of_nothing_is_a_constant(%x: tensor<2x0xf32>) -> tensor<2xf32> {
  %y = ms.reduce_sum %x [1]
  func.return %y : tensor<2xf32>
}

// -----

// CHECK: ms.resize {{.*}} has no C kernel for these symbolic sizes
func.func @dynamic(%x: tensor<?xf32>) -> tensor<4xf32> {
  %y = ms.resize %x [0] <sizes = [4]>
  func.return %y : tensor<4xf32>
}

// -----

// CHECK-LABEL: @each_empty_result_is_a_constant
// CHECK-NEXT:    %values = ms.constant {{.*}} : tensor<2x0xf32>
// CHECK-NEXT:    %indices = ms.constant {{.*}} : tensor<2x0xi64>
// CHECK-NEXT:    func.return %values, %indices
func.func @each_empty_result_is_a_constant(%x: tensor<2x3xf32>) -> (tensor<2x0xf32>, tensor<2x0xi64>) {
  %values, %indices = ms.top_k %x <k = 0, axis = 1>
  func.return %values, %indices : tensor<2x0xf32>, tensor<2x0xi64>
}
