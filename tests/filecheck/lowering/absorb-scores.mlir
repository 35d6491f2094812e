// RUN: ms-opt --pass kernel-legalize --split-input-file %s | filecheck %s

// The queries take the scale, and the softmax cancels K's bias.
// CHECK-LABEL: @plain(
// CHECK:         ms.mul {{.*}} : tensor<1x2x32xf32>
// CHECK-NOT:     ms.reduce_sum
// CHECK-NOT:     ms.mul
// CHECK:         ms.softmax
func.func @plain(
  %x: tensor<1x2x8xf32>, %memory: tensor<1x50x12xf32>, %w_q: tensor<8x32xf32>,
  %w_kv: tensor<12x64xf32>, %w_o: tensor<32x8xf32>, %bias: tensor<96xf32>
) -> tensor<1x2x8xf32> {
  %y = ms.attention %x, %memory, %memory, w_q = %w_q, w_kv = %w_kv, w_o = %w_o, b_qkv = %bias
    <head_num = 2, head_size = 16, scale = 0.25>
  func.return %y : tensor<1x2x8xf32>
}

// -----

// A cap depends on the size of a score, so the bias stays.
// CHECK-LABEL: @capped(
// CHECK:         ms.reduce_sum
// CHECK:         ms.softmax
func.func @capped(
  %x: tensor<1x2x8xf32>, %memory: tensor<1x50x12xf32>, %w_q: tensor<8x32xf32>,
  %w_kv: tensor<12x64xf32>, %w_o: tensor<32x8xf32>, %bias: tensor<96xf32>
) -> tensor<1x2x8xf32> {
  %y = ms.attention %x, %memory, %memory, w_q = %w_q, w_kv = %w_kv, w_o = %w_o, b_qkv = %bias
    <head_num = 2, head_size = 16, scale = 0.25, softcap = 5.0>
  func.return %y : tensor<1x2x8xf32>
}

// -----

// So it does where some scores are replaced.
// CHECK-LABEL: @filled(
// CHECK:         ms.reduce_sum
// CHECK:         ms.softmax
func.func @filled(
  %x: tensor<1x2x8xf32>, %memory: tensor<1x50x12xf32>, %w_q: tensor<8x32xf32>,
  %w_kv: tensor<12x64xf32>, %w_o: tensor<32x8xf32>, %bias: tensor<96xf32>,
  %keep: tensor<2x50xi1>
) -> tensor<1x2x8xf32> {
  %y = ms.attention %x, %memory, %memory, w_q = %w_q, w_kv = %w_kv, w_o = %w_o, b_qkv = %bias,
    keep = %keep
    <head_num = 2, head_size = 16, scale = 0.25, fill = -1.0>
  func.return %y : tensor<1x2x8xf32>
}

// -----

// The band replaces them too.
// CHECK-LABEL: @causal(
// CHECK:         ms.reduce_sum
// CHECK:         ms.softmax
func.func @causal(
  %x: tensor<1x2x8xf32>, %memory: tensor<1x50x12xf32>, %w_q: tensor<8x32xf32>,
  %w_kv: tensor<12x64xf32>, %w_o: tensor<32x8xf32>, %bias: tensor<96xf32>
) -> tensor<1x2x8xf32> {
  %y = ms.attention %x, %memory, %memory, w_q = %w_q, w_kv = %w_kv, w_o = %w_o, b_qkv = %bias
    <head_num = 2, head_size = 16, scale = 0.25, fill = -1.0, causal = true>
  func.return %y : tensor<1x2x8xf32>
}
