// RUN: ms-opt --pass 'ms-decompose{keep="ms.linear"}' %s | filecheck %s

// CHECK-LABEL: @feed_forward(
// CHECK-NEXT:    ms.linear %x, %w_m
// CHECK-NEXT:    ms.gelu {{.*}} <approximate = true>
// CHECK-NEXT:    %y = ms.linear {{.*}}, %w_p
// CHECK-NEXT:    func.return
func.func @feed_forward(%x: tensor<3x4xf32>, %w_m: tensor<4x6xf32>, %w_p: tensor<6x4xf32>)
    -> tensor<3x4xf32> {
  %y = ms.feed_forward %x, w_m = %w_m, w_p = %w_p <approximate = true>
  func.return %y : tensor<3x4xf32>
}

// CHECK-LABEL: @self_attention_projects_once(
// CHECK-NEXT:    ms.linear %x, %w_qkv
// CHECK-NOT:     ms.linear
// CHECK:         ms.softmax
// CHECK:         %y = ms.linear {{.*}}, %w_o
func.func @self_attention_projects_once(
    %x: tensor<2x3x8xf32>, %w_qkv: tensor<8x24xf32>, %w_o: tensor<8x8xf32>
) -> tensor<2x3x8xf32> {
  %y = ms.attention %x, %x, %x, w_qkv = %w_qkv, w_o = %w_o <head_num = 2, head_size = 4>
  func.return %y : tensor<2x3x8xf32>
}
