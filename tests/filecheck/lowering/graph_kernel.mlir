// RUN: ms-opt --pass cluster-graph-kernels --pass convert-ms-to-kernel --split-input-file %s | filecheck %s
// RUN: ms-opt --pass cluster-graph-kernels --pass convert-bfloat16 --pass convert-ms-to-kernel --split-input-file %s | filecheck %s

// CHECK-LABEL: @shared_values_stay_in_one_loop
// CHECK-NEXT:    kernel.elementwise %{{[ab]}}, %{{[ab]}}, out = %output0 body
// CHECK-NOT:     out =
// CHECK:         func.return
func.func @shared_values_stay_in_one_loop(%a: tensor<2x3xbf16>, %b: tensor<2x3xf32>) -> tensor<2x3xbf16> {
  %n = ms.cast %b <to = bf16>
  %s = ms.add %a, %n
  %t = ms.tanh %s
  %less = ms.less %t, %a
  %y = ms.select %less, %s, %t
  func.return %y : tensor<2x3xbf16>
}

// -----

// CHECK-LABEL: @a_broadcast_operand_is_widened_in_the_loop
// CHECK-NEXT:    kernel.view %row
// CHECK-NEXT:    kernel.elementwise {{.*}}, out = %output0 body
// CHECK-NOT:     out =
// CHECK:         func.return
func.func @a_broadcast_operand_is_widened_in_the_loop(%a: tensor<2x3xbf16>, %row: tensor<3xbf16>) -> tensor<2x3xbf16> {
  %s = ms.add %a, %row
  %y = ms.mul %s, %row
  func.return %y : tensor<2x3xbf16>
}

// -----

// CHECK-LABEL: @a_lower_rank_does_not_split_the_loop
// CHECK-NEXT:    kernel.view %row
// CHECK-NEXT:    kernel.elementwise {{.*}}, out = %output0 body
// CHECK-NOT:     out =
// CHECK:         func.return
func.func @a_lower_rank_does_not_split_the_loop(%a: tensor<1x3xf32>, %row: tensor<3xf32>) -> tensor<1x3xf32> {
  %e = ms.exp %row
  %y = ms.mul %a, %e
  func.return %y : tensor<1x3xf32>
}

// -----

// CHECK-LABEL: @several_results_share_one_loop
// CHECK-NEXT:    kernel.elementwise %a, out = %output0, out = %output1, out = %output2 body
// CHECK-NOT:     out =
// CHECK:         func.return
func.func @several_results_share_one_loop(%a: tensor<3xf32>) -> (tensor<3xf32>, tensor<3xf32>, tensor<3xi1>) {
  %t = ms.neg %a
  %e = ms.exp %t
  %less = ms.less %t, %a
  func.return %t, %e, %less : tensor<3xf32>, tensor<3xf32>, tensor<3xi1>
}

// -----

// CHECK-LABEL: @a_result_that_is_needed_sooner_has_its_own_loop
// CHECK:         kernel.elementwise %a, out = %t body
// CHECK:         kernel.softmax %t
// CHECK:         kernel.elementwise %t, %s, out = %output0 body
func.func @a_result_that_is_needed_sooner_has_its_own_loop(%a: tensor<3xf32>) -> tensor<3xf32> {
  %t = ms.neg %a
  %s = ms.softmax %t <axis = 0>
  %y = ms.add %t, %s
  func.return %y : tensor<3xf32>
}
