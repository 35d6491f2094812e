// RUN: ms-opt --pass convert-bfloat16 %s | filecheck %s
// A second run changes nothing.
// RUN: ms-opt --pass convert-bfloat16 %s > %t.once
// RUN: ms-opt --pass convert-bfloat16 --pass convert-bfloat16 %s | diff %t.once -

// CHECK-LABEL: @b1_a_comparison_stays_boolean(
// CHECK:         ms.graph_kernel
// CHECK-NEXT:      [[A:%[0-9]+]] = ms.cast %a <to = f32>
// CHECK-NEXT:      [[B:%[0-9]+]] = ms.cast %b <to = f32>
// CHECK-NEXT:      %y = ms.less [[A]], [[B]] : tensor<2x3xi1>
// CHECK-NEXT:      ms.yield %y
func.func @b1_a_comparison_stays_boolean(%a_in: tensor<2x3xbf16>, %b_in: tensor<2x3xbf16>) -> tensor<2x3xi1> {
  %out = ms.graph_kernel (%a = %a_in, %b = %b_in) {
    %y = ms.less %a, %b
    ms.yield %y
  }
  func.return %out : tensor<2x3xi1>
}

// CHECK-LABEL: @b1_each_result_is_decided_alone(
// CHECK:         ms.graph_kernel
// CHECK-NEXT:      [[A:%[0-9]+]] = ms.cast %a <to = f32>
// CHECK-NEXT:      %y, %at = ms.top_k [[A]] {{.*}} -> tensor<2x2xf32>, tensor<2x2xi64>
// CHECK-NEXT:      %y_bf16 = ms.cast %y <to = bf16>
// CHECK-NEXT:      ms.yield %y_bf16, %at
func.func @b1_each_result_is_decided_alone(%a_in: tensor<2x3xbf16>) -> (tensor<2x2xbf16>, tensor<2x2xi64>) {
  %out0, %out1 = ms.graph_kernel (%a = %a_in) {
    %y, %at = ms.top_k %a <k = 2, axis = 1>
    ms.yield %y, %at
  }
  func.return %out0, %out1 : tensor<2x2xbf16>, tensor<2x2xi64>
}

// CHECK-LABEL: @b2_inner_roundings_disappear(
// CHECK:         ms.graph_kernel
// CHECK-NEXT:      [[A:%[0-9]+]] = ms.cast %a <to = f32>
// CHECK-NEXT:      [[B:%[0-9]+]] = ms.cast %b <to = f32>
// CHECK-NEXT:      %s = ms.add [[A]], [[B]]
// CHECK-NEXT:      %y = ms.sub %s, [[A]]
// CHECK-NEXT:      %y_bf16 = ms.cast %y <to = bf16>
func.func @b2_inner_roundings_disappear(%a_in: tensor<bf16>, %b_in: tensor<bf16>) -> tensor<bf16> {
  %out = ms.graph_kernel (%a = %a_in, %b = %b_in) {
    %s = ms.add %a, %b
    %y = ms.sub %s, %a
    ms.yield %y
  }
  func.return %out : tensor<bf16>
}

// CHECK-LABEL: @b2_a_comparison_can_flip(
// CHECK:         ms.graph_kernel
// CHECK-NEXT:      [[A:%[0-9]+]] = ms.cast %a <to = f32>
// CHECK-NEXT:      [[B:%[0-9]+]] = ms.cast %b <to = f32>
// CHECK-NEXT:      %s = ms.add [[A]], [[B]]
// CHECK-NEXT:      %y = ms.greater %s, [[A]]
// CHECK-NEXT:      ms.yield %y
func.func @b2_a_comparison_can_flip(%a_in: tensor<bf16>, %b_in: tensor<bf16>) -> tensor<i1> {
  %out = ms.graph_kernel (%a = %a_in, %b = %b_in) {
    %s = ms.add %a, %b
    %y = ms.greater %s, %a
    ms.yield %y
  }
  func.return %out : tensor<i1>
}

// CHECK-LABEL: @b2_a_truncation_can_flip(
// CHECK:         ms.graph_kernel
// CHECK-NEXT:      [[A:%[0-9]+]] = ms.cast %a <to = f32>
// CHECK-NEXT:      [[B:%[0-9]+]] = ms.cast %b <to = f32>
// CHECK-NEXT:      %s = ms.sub [[A]], [[B]]
// CHECK-NEXT:      %y = ms.cast %s <to = i32> : tensor<f32> -> tensor<i32>
// CHECK-NEXT:      ms.yield %y
func.func @b2_a_truncation_can_flip(%a_in: tensor<bf16>, %b_in: tensor<bf16>) -> tensor<i32> {
  %out = ms.graph_kernel (%a = %a_in, %b = %b_in) {
    %s = ms.sub %a, %b
    %y = ms.cast %s <to = i32>
    ms.yield %y
  }
  func.return %out : tensor<i32>
}

// CHECK-LABEL: @b3_the_bypass_removes_a_rounding(
// CHECK:         ms.graph_kernel
// CHECK-NEXT:      [[B:%[0-9]+]] = ms.cast %b <to = f32>
// CHECK-NEXT:      %y = ms.sub %x, [[B]]
// CHECK-NEXT:      %y_bf16 = ms.cast %y <to = bf16>
func.func @b3_the_bypass_removes_a_rounding(%x_in: tensor<f32>, %b_in: tensor<bf16>) -> tensor<bf16> {
  %out = ms.graph_kernel (%x = %x_in, %b = %b_in) {
    %n = ms.cast %x <to = bf16>
    %y = ms.sub %n, %b
    ms.yield %y
  }
  func.return %out : tensor<bf16>
}

// CHECK-LABEL: @b3_a_round_trip_still_rounds(
// CHECK:         ms.graph_kernel
// CHECK-NEXT:      %n = ms.cast %x <to = bf16>
// CHECK-NEXT:      %y = ms.cast %n <to = f32>
// CHECK-NEXT:      ms.yield %y
func.func @b3_a_round_trip_still_rounds(%x_in: tensor<f32>) -> tensor<f32> {
  %out = ms.graph_kernel (%x = %x_in) {
    %n = ms.cast %x <to = bf16>
    %y = ms.cast %n <to = f32>
    ms.yield %y
  }
  func.return %out : tensor<f32>
}

// CHECK-LABEL: @b4_an_integer_source_is_cast_to_f32(
// CHECK:         ms.graph_kernel
// CHECK-NEXT:      [[A:%[0-9]+]] = ms.cast %a <to = f32> : tensor<i32> -> tensor<f32>
// CHECK-NEXT:      [[B:%[0-9]+]] = ms.cast %b <to = f32>
// CHECK-NEXT:      %y = ms.sub [[A]], [[B]]
// CHECK-NEXT:      %y_bf16 = ms.cast %y <to = bf16>
func.func @b4_an_integer_source_is_cast_to_f32(%a_in: tensor<i32>, %b_in: tensor<bf16>) -> tensor<bf16> {
  %out = ms.graph_kernel (%a = %a_in, %b = %b_in) {
    %n = ms.cast %a <to = bf16>
    %y = ms.sub %n, %b
    ms.yield %y
  }
  func.return %out : tensor<bf16>
}

// CHECK-LABEL: @b5_a_third_operand_is_restored(
// CHECK:         ms.graph_kernel
// CHECK-NEXT:      [[A:%[0-9]+]] = ms.cast %a <to = f32>
// CHECK-NEXT:      %t = ms.neg [[A]]
// CHECK-NEXT:      %t_bf16 = ms.cast %t <to = bf16>
// CHECK-NEXT:      %y = ms.linear %x, %w, bias = %t_bf16
// CHECK-NEXT:      ms.yield %y{{$}}
func.func @b5_a_third_operand_is_restored(%a_in: tensor<3xbf16>, %x_in: tensor<2x3xbf16>, %w_in: tensor<3x3xbf16>) -> tensor<2x3xbf16> {
  %out = ms.graph_kernel (%a = %a_in, %x = %x_in, %w = %w_in) {
    %t = ms.neg %a
    %y = ms.linear %x, %w, bias = %t
    ms.yield %y
  }
  func.return %out : tensor<2x3xbf16>
}

// CHECK-LABEL: @b5_the_target_of_an_assignment_is_not_widened(
// CHECK:         ms.graph_kernel
// CHECK-NEXT:      %c = ms.constant 1.0 : tensor<2x3xbf16>
// CHECK-NEXT:      %p = ms.parameter %c "p"
// CHECK-NEXT:      %u = ms.initial_state
// CHECK-NEXT:      %old = ms.load %p, %u : tensor<2x3xbf16>
// CHECK-NEXT:      [[B:%[0-9]+]] = ms.cast %old <to = f32>
// CHECK-NEXT:      %target = ms.depend %p, [[B]] : !ms.ref<tensor<2x3xbf16>>
// CHECK-NEXT:      [[A:%[0-9]+]] = ms.cast %a <to = f32>
// CHECK-NEXT:      %t = ms.add [[B]], [[A]]
// CHECK-NEXT:      %t_bf16 = ms.cast %t <to = bf16>
// CHECK-NEXT:      %y = ms.assign %target, %t_bf16, %u
func.func @b5_the_target_of_an_assignment_is_not_widened(%a_in: tensor<2x3xbf16>) -> tensor<2x3xbf16> {
  %out = ms.graph_kernel (%a = %a_in) {
    %c = ms.constant 1.0 : tensor<2x3xbf16>
    %p = ms.parameter %c "p"
    %u = ms.initial_state
    %old = ms.load %p, %u
    %target = ms.depend %p, %old
    %t = ms.add %old, %a
    %y = ms.assign %target, %t, %u
    ms.yield %y
  }
  func.return %out : tensor<2x3xbf16>
}

// CHECK-LABEL: @b6_a_scalar_constant_is_widened(
// CHECK:         ms.graph_kernel
// CHECK-NEXT:      [[A:%[0-9]+]] = ms.cast %a <to = f32>
// CHECK-NEXT:      [[B:%[0-9]+]] = ms.constant 1.5 : tensor<f32>
// CHECK-NEXT:      %y = ms.mul [[A]], [[B]]
// CHECK-NEXT:      %y_bf16 = ms.cast %y <to = bf16>
func.func @b6_a_scalar_constant_is_widened(%a_in: tensor<2x3xbf16>) -> tensor<2x3xbf16> {
  %out = ms.graph_kernel (%a = %a_in) {
    %c = ms.constant 1.5 : tensor<bf16>
    %y = ms.mul %a, %c
    ms.yield %y
  }
  func.return %out : tensor<2x3xbf16>
}
