// RUN: ms-opt --pass convert-bfloat16 %s | filecheck %s
// A second run changes nothing.
// RUN: ms-opt --pass convert-bfloat16 %s > %t.once
// RUN: ms-opt --pass convert-bfloat16 --pass convert-bfloat16 %s | diff %t.once -

// CHECK-LABEL: @ops_outside_kernels_are_untouched(
// CHECK-NEXT:    %unused = ms.abs %a : tensor<2x3xbf16>
// CHECK-NEXT:    %y = ms.neg %a : tensor<2x3xbf16>
// CHECK-NEXT:    func.return %y
func.func @ops_outside_kernels_are_untouched(%a: tensor<2x3xbf16>) -> tensor<2x3xbf16> {
  %unused = ms.abs %a
  %y = ms.neg %a
  func.return %y : tensor<2x3xbf16>
}

// CHECK-LABEL: @each_body_has_its_own_casts(
// CHECK-NEXT:    %first = ms.graph_kernel (%a = %x) : tensor<2x3xbf16>
// CHECK-NEXT:      ms.cast %a <to = f32>
// CHECK:         %second = ms.graph_kernel (%b = %x) : tensor<2x3xbf16>
// CHECK-NEXT:      ms.cast %b <to = f32>
func.func @each_body_has_its_own_casts(%x: tensor<2x3xbf16>) -> (tensor<2x3xbf16>, tensor<2x3xbf16>) {
  %first = ms.graph_kernel (%a = %x) {
    %y = ms.neg %a
    ms.yield %y
  }
  %second = ms.graph_kernel (%b = %x) {
    %z = ms.abs %b
    ms.yield %z
  }
  func.return %first, %second : tensor<2x3xbf16>, tensor<2x3xbf16>
}

// CHECK-LABEL: @a_cast_takes_the_widened_value(
// CHECK:         ms.graph_kernel
// CHECK-NEXT:      [[A:%[0-9]+]] = ms.cast %a <to = f32>
// CHECK-NEXT:      %t = ms.neg [[A]]
// CHECK-NEXT:      %y = ms.cast %t <to = f32> : tensor<2x3xf32>
// CHECK-NEXT:      ms.yield %y
func.func @a_cast_takes_the_widened_value(%a_in: tensor<2x3xbf16>) -> tensor<2x3xf32> {
  %out = ms.graph_kernel (%a = %a_in) {
    %t = ms.neg %a
    %y = ms.cast %t <to = f32>
    ms.yield %y
  }
  func.return %out : tensor<2x3xf32>
}

// CHECK-LABEL: @an_op_without_bf16_operands_is_skipped(
// CHECK:         ms.graph_kernel
// CHECK-NEXT:      %t = ms.neg %h : tensor<2x3xf16>
// CHECK-NEXT:      %y = ms.cast %t <to = bf16>
// CHECK-NEXT:      ms.yield %y
func.func @an_op_without_bf16_operands_is_skipped(%h_in: tensor<2x3xf16>) -> tensor<2x3xbf16> {
  %out = ms.graph_kernel (%h = %h_in) {
    %t = ms.neg %h
    %y = ms.cast %t <to = bf16>
    ms.yield %y
  }
  func.return %out : tensor<2x3xbf16>
}

// CHECK-LABEL: @a_bf16_result_alone_is_no_reason(
// CHECK:         ms.graph_kernel
// CHECK-NEXT:      %y = ms.load %p, %u : tensor<2x3xbf16>
// CHECK-NEXT:      ms.yield %y
func.func @a_bf16_result_alone_is_no_reason(%a_in: tensor<2x3xbf16>) -> tensor<2x3xbf16> {
  %initial = ms.constant 0.0 : tensor<2x3xbf16>
  %parameter = ms.parameter %initial "p"
  %state = ms.initial_state
  %out = ms.graph_kernel (%a = %a_in, %p = %parameter, %u = %state) {
    %y = ms.load %p, %u
    ms.yield %y
  }
  func.return %out : tensor<2x3xbf16>
}

// The keep slot goes on using the original.
// CHECK-LABEL: @a_constant_is_widened_for_each_use(
// CHECK:         ms.graph_kernel
// CHECK-NEXT:      %c = ms.constant [1.0, 2.5, -3.0] : tensor<3xbf16>
// CHECK-NEXT:      [[A:%[0-9]+]] = ms.cast %a <to = f32>
// CHECK-NEXT:      [[B:%[0-9]+]] = ms.constant [1.0, 2.5, -3.0] : tensor<3xf32>
// CHECK-NEXT:      %t = ms.add [[A]], [[B]]
// CHECK-NEXT:      [[C:%[0-9]+]] = ms.constant [1.0, 2.5, -3.0] : tensor<3xf32>
// CHECK-NEXT:      %y = ms.mul %t, [[C]]
// CHECK-NEXT:      %y_bf16 = ms.cast %y <to = bf16>
// CHECK-NEXT:      ms.yield %y_bf16, %c
func.func @a_constant_is_widened_for_each_use(%a_in: tensor<2x3xbf16>) -> (tensor<2x3xbf16>, tensor<3xbf16>) {
  %out0, %out1 = ms.graph_kernel (%a = %a_in) {
    %c = ms.constant [1.0, 2.5, -3.0] : tensor<3xbf16>
    %t = ms.add %a, %c
    %y = ms.mul %t, %c
    ms.yield %y, %c
  }
  func.return %out0, %out1 : tensor<2x3xbf16>, tensor<3xbf16>
}

// CHECK-LABEL: @a_bypassed_cast_stays_for_other_users(
// CHECK:         ms.graph_kernel
// CHECK-NEXT:      %n = ms.cast %x <to = bf16>
// CHECK-NEXT:      %y = ms.square %x
// CHECK-NEXT:      %y_bf16 = ms.cast %y <to = bf16>
// CHECK-NEXT:      ms.yield %y_bf16, %n
func.func @a_bypassed_cast_stays_for_other_users(%x_in: tensor<2x3xf32>) -> (tensor<2x3xbf16>, tensor<2x3xbf16>) {
  %out0, %out1 = ms.graph_kernel (%x = %x_in) {
    %n = ms.cast %x <to = bf16>
    %y = ms.square %n
    ms.yield %y, %n
  }
  func.return %out0, %out1 : tensor<2x3xbf16>, tensor<2x3xbf16>
}

// CHECK-LABEL: @only_one_cast_is_bypassed(
// CHECK:         ms.graph_kernel
// CHECK-NEXT:      %a = ms.cast %x <to = f16>
// CHECK-NEXT:      [[A:%[0-9]+]] = ms.cast %a <to = f32>
// CHECK-NEXT:      %y = ms.neg [[A]]
func.func @only_one_cast_is_bypassed(%x_in: tensor<2x3xf32>) -> tensor<2x3xbf16> {
  %out = ms.graph_kernel (%x = %x_in) {
    %a = ms.cast %x <to = f16>
    %n = ms.cast %a <to = bf16>
    %y = ms.neg %n
    ms.yield %y
  }
  func.return %out : tensor<2x3xbf16>
}

// CHECK-LABEL: @other_operands_are_left(
// CHECK:         ms.graph_kernel
// CHECK-NEXT:      [[A:%[0-9]+]] = ms.cast %a <to = f32>
// CHECK-NEXT:      [[B:%[0-9]+]] = ms.cast %b <to = f32>
// CHECK-NEXT:      %y = ms.select %c, [[A]], [[B]] : tensor<2x3xf32>
func.func @other_operands_are_left(%c_in: tensor<3xi1>, %a_in: tensor<2x3xbf16>, %b_in: tensor<2x3xbf16>) -> tensor<2x3xbf16> {
  %out = ms.graph_kernel (%c = %c_in, %a = %a_in, %b = %b_in) {
    %y = ms.select %c, %a, %b
    ms.yield %y
  }
  func.return %out : tensor<2x3xbf16>
}

// CHECK-LABEL: @attributes_and_dynamic_shapes_are_kept(
// CHECK:         ms.graph_kernel
// CHECK-NEXT:      [[A:%[0-9]+]] = ms.cast %a <to = f32>
// CHECK-NEXT:      %y = ms.reduce_sum [[A]] [1] : tensor<?x3xf32> -> tensor<?xf32>
// CHECK-NEXT:      %y_bf16 = ms.cast %y <to = bf16>
func.func @attributes_and_dynamic_shapes_are_kept(%a_in: tensor<?x3xbf16>) -> tensor<?xbf16> {
  %out = ms.graph_kernel (%a = %a_in) {
    %y = ms.reduce_sum %a [1]
    ms.yield %y
  }
  func.return %out : tensor<?xbf16>
}
