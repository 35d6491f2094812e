// RUN: ms-opt --pass cluster-graph-kernels %s | filecheck %s
// RUN: ms-opt --pass cluster-graph-kernels --pass cluster-graph-kernels %s | filecheck %s

// CHECK-LABEL: @a_chain_with_casts
// CHECK-NEXT:    %y = ms.graph_kernel (%x_1 = %x) : tensor<2x3xf32> {
// CHECK-NEXT:      %n = ms.cast %x_1 <to = bf16>
// CHECK-NEXT:      %e = ms.exp %n
// CHECK-NEXT:      %y_1 = ms.cast %e <to = f32>
// CHECK-NEXT:      ms.yield %y_1
// CHECK-NEXT:    }
// CHECK-NEXT:    func.return %y
func.func @a_chain_with_casts(%x: tensor<2x3xf32>) -> tensor<2x3xf32> {
  %n = ms.cast %x <to = bf16>
  %e = ms.exp %n
  %y = ms.cast %e <to = f32>
  func.return %y : tensor<2x3xf32>
}

// CHECK-LABEL: @unconnected_ops_stay_alone
// CHECK-NEXT:    ms.exp
// CHECK-NEXT:    ms.neg
// CHECK-NEXT:    func.return
func.func @unconnected_ops_stay_alone(%x: tensor<3xf32>) -> (tensor<3xf32>, tensor<3xf32>) {
  %a = ms.exp %x
  %b = ms.neg %x
  func.return %a, %b : tensor<3xf32>, tensor<3xf32>
}

// CHECK-LABEL: @an_early_user_moves_below_the_kernel
// CHECK-NEXT:    %e, %y = ms.graph_kernel
// CHECK:         }
// CHECK-NEXT:    %s = ms.softmax %e
func.func @an_early_user_moves_below_the_kernel(%x: tensor<?xf32>) -> (tensor<?xf32>, tensor<?xf32>) {
  %e = ms.exp %x
  %s = ms.softmax %e <axis = 0>
  %y = ms.neg %e
  func.return %s, %y : tensor<?xf32>, tensor<?xf32>
}

// CHECK-LABEL: @a_path_through_another_op_splits_the_cluster
// CHECK-NEXT:    %e = ms.exp %x
// CHECK-NEXT:    %s = ms.softmax %e
// CHECK-NEXT:    %y = ms.graph_kernel
// CHECK-NEXT:      ms.add
// CHECK-NEXT:      ms.neg
func.func @a_path_through_another_op_splits_the_cluster(%x: tensor<3xf32>) -> tensor<3xf32> {
  %e = ms.exp %x
  %s = ms.softmax %e <axis = 0>
  %t = ms.add %e, %s
  %y = ms.neg %t
  func.return %y : tensor<3xf32>
}

// CHECK-LABEL: @a_side_input_waits_for_its_user
// CHECK-NEXT:    ms.exp
// CHECK-NEXT:    ms.softmax
// CHECK-NEXT:    ms.graph_kernel
// CHECK-NEXT:      ms.neg
// CHECK-NEXT:      ms.add
func.func @a_side_input_waits_for_its_user(%x: tensor<3xf32>) -> tensor<3xf32> {
  %side = ms.neg %x
  %e = ms.exp %x
  %s = ms.softmax %e <axis = 0>
  %y = ms.add %side, %s
  func.return %y : tensor<3xf32>
}

// CHECK-LABEL: @small_constants_are_copied_in
// CHECK-NEXT:    %shared = ms.constant [1.0, 2.0]
// CHECK-NEXT:    %y = ms.graph_kernel (%x_1 = %x)
// CHECK-NEXT:      ms.constant [1.0, 2.0]
// CHECK-NEXT:      ms.add
// CHECK-NEXT:      ms.constant 0.5 : tensor<50x2xf32>
func.func @small_constants_are_copied_in(%x: tensor<50x2xf32>) -> (tensor<50x2xf32>, tensor<2xf32>) {
  %shared = ms.constant [1.0, 2.0] : tensor<2xf32>
  %splat = ms.constant 0.5 : tensor<50x2xf32>
  %t = ms.add %x, %shared
  %y = ms.mul %t, %splat
  func.return %y, %shared : tensor<50x2xf32>, tensor<2xf32>
}

// CHECK-LABEL: @a_large_constant_stays_outside
// CHECK-NEXT:    %c = ms.constant
// CHECK-NEXT:    ms.graph_kernel (%x_1 = %x, %c_1 = %c)
func.func @a_large_constant_stays_outside(%x: tensor<2xf32>) -> tensor<50x2xf32> {
  %c = ms.constant add([1.0, 2.0] : tensor<2xf32>, 0.5 : tensor<50x2xf32>) : tensor<50x2xf32>
  %t = ms.add %x, %c
  %y = ms.neg %t
  func.return %y : tensor<50x2xf32>
}

// CHECK-LABEL: @a_bf16_product_joins
// CHECK-NEXT:    ms.graph_kernel
// CHECK-NEXT:      ms.neg
// CHECK-NEXT:      ms.matmul
// CHECK-NEXT:      ms.add
func.func @a_bf16_product_joins(%x: tensor<3x3xbf16>) -> tensor<3x3xbf16> {
  %t = ms.neg %x
  %m = ms.matmul %t, %x
  %y = ms.add %m, %t
  func.return %y : tensor<3x3xbf16>
}

// CHECK-LABEL: @an_f32_product_does_not
// CHECK-NEXT:    ms.neg
// CHECK-NEXT:    ms.matmul
// CHECK-NEXT:    ms.add
func.func @an_f32_product_does_not(%x: tensor<3x3xf32>) -> tensor<3x3xf32> {
  %t = ms.neg %x
  %m = ms.matmul %t, %x
  %y = ms.add %m, %t
  func.return %y : tensor<3x3xf32>
}

// CHECK-LABEL: @an_assignment_joins_and_stays_between_its_loads
// CHECK:         %before = ms.load
// CHECK-NEXT:    ms.graph_kernel
// CHECK-NEXT:      ms.neg
// CHECK-NEXT:      ms.assign
// CHECK-NEXT:      ms.abs
// CHECK:         }
// CHECK-NEXT:    %after = ms.load
func.func @an_assignment_joins_and_stays_between_its_loads(%x: tensor<3xbf16>) -> (tensor<3xbf16>, tensor<3xbf16>, tensor<3xbf16>) {
  %one = ms.constant 1.0 : tensor<3xbf16>
  %p = ms.parameter %one "p"
  %u = ms.initial_state
  %t = ms.neg %x
  %before = ms.load %p, %u
  %written = ms.assign %p, %t, %u
  %after = ms.load %p, %u
  %y = ms.abs %t
  func.return %before, %after, %y : tensor<3xbf16>, tensor<3xbf16>, tensor<3xbf16>
}

// CHECK-LABEL: @a_load_after_an_assignment_splits_the_cluster
// CHECK:         ms.assign
// CHECK:         }
// CHECK-NEXT:    %after = ms.load
// CHECK-NEXT:    ms.add
func.func @a_load_after_an_assignment_splits_the_cluster(%x: tensor<3xbf16>) -> tensor<3xbf16> {
  %one = ms.constant 1.0 : tensor<3xbf16>
  %p = ms.parameter %one "p"
  %u = ms.initial_state
  %t = ms.neg %x
  %written = ms.assign %p, %t, %u
  %after = ms.load %p, %u
  %y = ms.add %t, %after
  func.return %y : tensor<3xbf16>
}
