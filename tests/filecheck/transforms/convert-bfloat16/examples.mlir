// RUN: ms-opt --pass convert-bfloat16 %s | filecheck %s
// A second run changes nothing.
// RUN: ms-opt --pass convert-bfloat16 %s > %t.once
// RUN: ms-opt --pass convert-bfloat16 --pass convert-bfloat16 %s | diff %t.once -

// CHECK-LABEL: @one_widening_cast_is_shared(
// CHECK:         ms.graph_kernel
// CHECK-NEXT:      [[A:%[0-9]+]] = ms.cast %a <to = f32>
// CHECK-NEXT:      [[B:%[0-9]+]] = ms.cast %b <to = f32>
// CHECK-NEXT:      %s = ms.add [[A]], [[B]] : tensor<2x3xf32>
// CHECK-NEXT:      %y = ms.mul %s, [[A]] : tensor<2x3xf32>
// CHECK-NEXT:      %y_bf16 = ms.cast %y <to = bf16>
// CHECK-NEXT:      ms.yield %y_bf16
func.func @one_widening_cast_is_shared(%a_in: tensor<2x3xbf16>, %b_in: tensor<2x3xbf16>) -> tensor<2x3xbf16> {
  %out = ms.graph_kernel (%a = %a_in, %b = %b_in) {
    %s = ms.add %a, %b
    %y = ms.mul %s, %a
    ms.yield %y
  }
  func.return %out : tensor<2x3xbf16>
}

// CHECK-LABEL: @keep_slots_share_one_cast_back(
// CHECK:         ms.graph_kernel
// CHECK-NEXT:      [[A:%[0-9]+]] = ms.cast %a <to = f32>
// CHECK-NEXT:      %t = ms.neg [[A]]
// CHECK-NEXT:      %t_bf16 = ms.cast %t <to = bf16>
// CHECK-NEXT:      %y = ms.matmul %t_bf16, %w : tensor<2x3xbf16>
// CHECK-NEXT:      ms.yield %y, %t_bf16
func.func @keep_slots_share_one_cast_back(%a_in: tensor<2x3xbf16>, %w_in: tensor<3x3xbf16>) -> (tensor<2x3xbf16>, tensor<2x3xbf16>) {
  %out0, %out1 = ms.graph_kernel (%a = %a_in, %w = %w_in) {
    %t = ms.neg %a
    %y = ms.matmul %t, %w
    ms.yield %y, %t
  }
  func.return %out0, %out1 : tensor<2x3xbf16>, tensor<2x3xbf16>
}

// CHECK-LABEL: @a_product_is_widened_afterwards(
// CHECK:         ms.graph_kernel
// CHECK-NEXT:      %m = ms.matmul %a, %w : tensor<2x3xbf16>
// CHECK-NEXT:      [[A:%[0-9]+]] = ms.cast %m <to = f32>
// CHECK-NEXT:      %y = ms.neg [[A]]
// CHECK-NEXT:      %y_bf16 = ms.cast %y <to = bf16>
// CHECK-NEXT:      ms.yield %y_bf16
func.func @a_product_is_widened_afterwards(%a_in: tensor<2x3xbf16>, %w_in: tensor<3x3xbf16>) -> tensor<2x3xbf16> {
  %out = ms.graph_kernel (%a = %a_in, %w = %w_in) {
    %m = ms.matmul %a, %w
    %y = ms.neg %m
    ms.yield %y
  }
  func.return %out : tensor<2x3xbf16>
}

// CHECK-LABEL: @a_cast_from_f32_is_bypassed(
// CHECK:         ms.graph_kernel
// CHECK-NEXT:      %y = ms.neg %x : tensor<2x3xf32>
// CHECK-NEXT:      %y_bf16 = ms.cast %y <to = bf16>
// CHECK-NEXT:      ms.yield %y_bf16
func.func @a_cast_from_f32_is_bypassed(%x_in: tensor<2x3xf32>) -> tensor<2x3xbf16> {
  %out = ms.graph_kernel (%x = %x_in) {
    %n = ms.cast %x <to = bf16>
    %y = ms.neg %n
    ms.yield %y
  }
  func.return %out : tensor<2x3xbf16>
}

// CHECK-LABEL: @a_cast_from_f16_is_bypassed(
// CHECK:         ms.graph_kernel
// CHECK-NEXT:      [[A:%[0-9]+]] = ms.cast %a <to = f32>
// CHECK-NEXT:      %y = ms.neg [[A]] : tensor<2x3xf32>
// CHECK-NEXT:      %y_bf16 = ms.cast %y <to = bf16>
// CHECK-NEXT:      ms.yield %y_bf16
func.func @a_cast_from_f16_is_bypassed(%a_in: tensor<2x3xf16>) -> tensor<2x3xbf16> {
  %out = ms.graph_kernel (%a = %a_in) {
    %n = ms.cast %a <to = bf16>
    %y = ms.neg %n
    ms.yield %y
  }
  func.return %out : tensor<2x3xbf16>
}

// CHECK-LABEL: @an_argument_is_returned_as_it_is(
// CHECK:         ms.graph_kernel
// CHECK-NEXT:      ms.yield %a
func.func @an_argument_is_returned_as_it_is(%a_in: tensor<2x3xbf16>) -> tensor<2x3xbf16> {
  %out = ms.graph_kernel (%a = %a_in) {
    ms.yield %a
  }
  func.return %out : tensor<2x3xbf16>
}
