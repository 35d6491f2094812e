// RUN: ms-opt --pass attention-fusion --explain %s 2> %t | filecheck %s
// RUN: filecheck %s --check-prefix=WHY --input-file %t

// All sizes are equal, so that a mixed-up axis would still verify.
// CHECK-LABEL: @scale_on_the_scores(
// CHECK-NEXT:    %y = ms.attention %q, %k, %v <scale = 0.3>
// CHECK-NEXT:    func.return
func.func @scale_on_the_scores(
    %q: tensor<4x4x4x4xf32>, %k: tensor<4x4x4x4xf32>, %v: tensor<4x4x4x4xf32>
) -> tensor<4x4x4x4xf32> {
  %scale = ms.constant 0.3 : tensor<f32>
  %kt = ms.transpose %k [0, 1, 3, 2]
  %qk = ms.matmul %q, %kt
  %scores = ms.mul %qk, %scale
  %p = ms.softmax %scores <axis = 3>
  %y = ms.matmul %p, %v
  func.return %y : tensor<4x4x4x4xf32>
}

// CHECK-LABEL: @scale_on_q_and_k(
// CHECK-NEXT:    %y = ms.attention %q, %k, %v <scale = 0.3>
// CHECK-NEXT:    func.return
func.func @scale_on_q_and_k(
    %q: tensor<4x4x4x4xf32>, %k: tensor<4x4x4x4xf32>, %v: tensor<4x4x4x4xf32>
) -> tensor<4x4x4x4xf32> {
  %two = ms.constant 2.0 : tensor<f32>
  %q1 = ms.div %q, %two
  %k1 = ms.mul %two, %k
  %scale = ms.constant 0.3 : tensor<f32>
  %kt = ms.transpose %k1 [0, 1, 3, 2]
  %qk = ms.matmul %q1, %kt
  %scores = ms.mul %qk, %scale
  %p = ms.softmax %scores <axis = 3>
  %y = ms.matmul %p, %v
  func.return %y : tensor<4x4x4x4xf32>
}

// CHECK-LABEL: @position_bias_and_mask(
// CHECK-NEXT:    %y = ms.attention %q, %k, %v, pos = %bias, mask = %padding <scale = 0.3, mask_type = additive>
// CHECK-NEXT:    func.return
func.func @position_bias_and_mask(
    %q: tensor<4x4x4x4xf32>, %k: tensor<4x4x4x4xf32>, %v: tensor<4x4x4x4xf32>,
    %bias: tensor<1x4x4x4xf32>, %padding: tensor<4x1x1x4xf32>
) -> tensor<4x4x4x4xf32> {
  %scale = ms.constant 0.3 : tensor<f32>
  %kt = ms.transpose %k [0, 1, 3, 2]
  %qk = ms.matmul %q, %kt
  %scores = ms.mul %qk, %scale
  %biased = ms.add %bias, %scores
  %masked = ms.add %biased, %padding
  %p = ms.softmax %masked <axis = 3>
  %y = ms.matmul %p, %v
  func.return %y : tensor<4x4x4x4xf32>
}

// CHECK-LABEL: @three_additive_terms(
// CHECK-NEXT:    %[[POS:.*]] = ms.add %bias, %causal
// CHECK-NEXT:    ms.attention %q, %k, %v, pos = %[[POS]], mask = %padding
func.func @three_additive_terms(
    %q: tensor<4x4x4x4xf32>, %k: tensor<4x4x4x4xf32>, %v: tensor<4x4x4x4xf32>,
    %bias: tensor<1x4x4x4xf32>, %causal: tensor<4x4xf32>, %padding: tensor<4x1x1x4xf32>
) -> tensor<4x4x4x4xf32> {
  %scale = ms.constant 0.3 : tensor<f32>
  %kt = ms.transpose %k [0, 1, 3, 2]
  %qk = ms.matmul %q, %kt
  %scores = ms.mul %qk, %scale
  %biased = ms.add %scores, %bias
  %later = ms.add %biased, %causal
  %masked = ms.add %later, %padding
  %p = ms.softmax %masked <axis = 3>
  %y = ms.matmul %p, %v
  func.return %y : tensor<4x4x4x4xf32>
}

// CHECK-LABEL: @boolean_mask_then_additive(
// CHECK-NEXT:    %[[KEEP:.*]] = ms.logical_not %hide
// CHECK-NEXT:    ms.attention %q, %k, %v, mask = %padding, keep = %[[KEEP]] {{.*}} fill = -2.0>
func.func @boolean_mask_then_additive(
    %q: tensor<4x4x4x4xf32>, %k: tensor<4x4x4x4xf32>, %v: tensor<4x4x4x4xf32>,
    %padding: tensor<4x1x1x4xf32>, %hide: tensor<4x4xi1>
) -> tensor<4x4x4x4xf32> {
  %fill = ms.constant -2.0 : tensor<f32>
  %scale = ms.constant 0.3 : tensor<f32>
  %kt = ms.transpose %k [0, 1, 3, 2]
  %qk = ms.matmul %q, %kt
  %scores = ms.mul %qk, %scale
  %filled = ms.select %hide, %fill, %scores
  %masked = ms.add %filled, %padding
  %p = ms.softmax %masked <axis = 3>
  %y = ms.matmul %p, %v
  func.return %y : tensor<4x4x4x4xf32>
}

// CHECK-LABEL: @guard_against_nan(
// CHECK-NEXT:    %y = ms.attention %q, %k, %v <scale = 0.3, nan_to_zero = true>
// CHECK-NEXT:    func.return
func.func @guard_against_nan(
    %q: tensor<4x4x4x4xf32>, %k: tensor<4x4x4x4xf32>, %v: tensor<4x4x4x4xf32>
) -> tensor<4x4x4x4xf32> {
  %zero = ms.constant 0.0 : tensor<f32>
  %scale = ms.constant 0.3 : tensor<f32>
  %kt = ms.transpose %k [0, 1, 3, 2]
  %qk = ms.matmul %q, %kt
  %scores = ms.mul %qk, %scale
  %p = ms.softmax %scores <axis = 3>
  %nan = ms.is_nan %p
  %safe = ms.select %nan, %zero, %p
  %y = ms.matmul %safe, %v
  func.return %y : tensor<4x4x4x4xf32>
}

// CHECK-LABEL: @batch_and_heads_as_one_axis(
// CHECK-NEXT:    %y = ms.attention %q, %k, %v, mask = %padding
// CHECK-NEXT:    func.return
func.func @batch_and_heads_as_one_axis(
    %q: tensor<4x4x4x4xf32>, %k: tensor<4x4x4x4xf32>, %v: tensor<4x4x4x4xf32>,
    %padding: tensor<4x1x1x4xf32>
) -> tensor<4x4x4x4xf32> {
  %q3 = ms.reshape %q [16, 4, 4]
  %k3 = ms.reshape %k [16, 4, 4]
  %v3 = ms.reshape %v [16, 4, 4]
  %kt = ms.transpose %k3 [0, 2, 1]
  %qk = ms.matmul %q3, %kt
  %scores = ms.reshape %qk [4, 4, 4, 4]
  %masked = ms.add %scores, %padding
  %flat = ms.reshape %masked [16, 4, 4]
  %p = ms.softmax %flat <axis = 2>
  %y3 = ms.matmul %p, %v3
  %y = ms.reshape %y3 [4, 4, 4, 4]
  func.return %y : tensor<4x4x4x4xf32>
}

// CHECK-LABEL: @grouped_query_heads(
// CHECK-NOT:     ms.broadcast
// CHECK:         ms.reshape %few_v [4, 2, 4, 4]
// CHECK-NEXT:    ms.attention
func.func @grouped_query_heads(
    %q: tensor<4x4x4x4xf32>, %few: tensor<4x2x1x4x4xf32>, %few_v: tensor<4x2x1x4x4xf32>
) -> tensor<4x4x4x4xf32> {
  %k5 = ms.broadcast %few [4, 2, 2, 4, 4]
  %k4 = ms.reshape %k5 [4, 4, 4, 4]
  %v5 = ms.broadcast %few_v [4, 2, 2, 4, 4]
  %v4 = ms.reshape %v5 [4, 4, 4, 4]
  %y = ms.attention %q, %k4, %v4
  func.return %y : tensor<4x4x4x4xf32>
}

// CHECK-LABEL: @one_key_head_by_broadcasting(
// CHECK-NEXT:    %y = ms.attention %q, %one_head, %one_head
// CHECK-NEXT:    func.return
func.func @one_key_head_by_broadcasting(
    %q: tensor<4x4x4x4xf32>, %one_head: tensor<4x1x4x4xf32>
) -> tensor<4x4x4x4xf32> {
  %scale = ms.constant 0.3 : tensor<f32>
  %kt = ms.transpose %one_head [0, 1, 3, 2]
  %qk = ms.matmul %q, %kt
  %scores = ms.mul %qk, %scale
  %p = ms.softmax %scores <axis = 3>
  %y = ms.matmul %p, %one_head
  func.return %y : tensor<4x4x4x4xf32>
}

// CHECK-LABEL: @softmax_over_the_queries(
// CHECK-NOT:     ms.attention
// CHECK:         func.return
// WHY:           runs over axis 2, not over the keys on the last
func.func @softmax_over_the_queries(
    %q: tensor<4x4x4x4xf32>, %k: tensor<4x4x4x4xf32>, %v: tensor<4x4x4x4xf32>
) -> tensor<4x4x4x4xf32> {
  %scale = ms.constant 0.3 : tensor<f32>
  %kt = ms.transpose %k [0, 1, 3, 2]
  %qk = ms.matmul %q, %kt
  %scores = ms.mul %qk, %scale
  %p = ms.softmax %scores <axis = 2>
  %y = ms.matmul %p, %v
  func.return %y : tensor<4x4x4x4xf32>
}

// CHECK-LABEL: @scale_after_an_additive_mask(
// CHECK:         %[[MASK:.*]] = ms.mul %bias
// CHECK:         ms.attention {{.*}} mask = %[[MASK]] <scale = 0.5
func.func @scale_after_an_additive_mask(
    %q: tensor<2x2x3x3xf32>, %kt: tensor<2x2x3x3xf32>, %v: tensor<2x2x3x3xf32>,
    %bias: tensor<3x3xf32>
) -> tensor<2x2x3x3xf32> {
  %scale = ms.constant 0.5 : tensor<f32>
  %qk = ms.matmul %q, %kt
  %sum = ms.add %qk, %bias
  %scores = ms.mul %sum, %scale
  %p = ms.softmax %scores <axis = 3>
  %y = ms.matmul %p, %v
  func.return %y : tensor<2x2x3x3xf32>
}

// CHECK-LABEL: @scale_after_a_boolean_mask(
// CHECK:         ms.attention {{.*}} keep = %keep <scale = 0.5, fill = -1.5>
func.func @scale_after_a_boolean_mask(
    %q: tensor<2x2x3x3xf32>, %kt: tensor<2x2x3x3xf32>, %v: tensor<2x2x3x3xf32>,
    %keep: tensor<2x1x1x3xi1>
) -> tensor<2x2x3x3xf32> {
  %fill = ms.constant -3.0 : tensor<f32>
  %two = ms.constant 2.0 : tensor<f32>
  %qk = ms.matmul %q, %kt
  %masked = ms.select %keep, %qk, %fill
  %scores = ms.div %masked, %two
  %p = ms.softmax %scores <axis = 3>
  %y = ms.matmul %p, %v
  func.return %y : tensor<2x2x3x3xf32>
}

// CHECK-LABEL: @scale_after_two_masks(
// CHECK-NOT:     ms.attention
// CHECK:         func.return
// WHY:           scales the sum of several masks
func.func @scale_after_two_masks(
    %q: tensor<2x2x3x3xf32>, %kt: tensor<2x2x3x3xf32>, %v: tensor<2x2x3x3xf32>,
    %bias: tensor<3x3xf32>, %padding: tensor<2x1x1x3xf32>
) -> tensor<2x2x3x3xf32> {
  %scale = ms.constant 0.5 : tensor<f32>
  %qk = ms.matmul %q, %kt
  %one = ms.add %qk, %bias
  %sum = ms.add %one, %padding
  %scores = ms.mul %sum, %scale
  %p = ms.softmax %scores <axis = 3>
  %y = ms.matmul %p, %v
  func.return %y : tensor<2x2x3x3xf32>
}

// CHECK-LABEL: @two_boolean_masks(
// CHECK:         %[[BOTH:.*]] = ms.logical_and
// CHECK:         ms.attention {{.*}} keep = %[[BOTH]] <fill = -2.0>
func.func @two_boolean_masks(
    %q: tensor<2x2x3x3xf32>, %kt: tensor<2x2x3x3xf32>, %v: tensor<2x2x3x3xf32>,
    %hide: tensor<3x3xi1>, %keep: tensor<2x1x1x3xi1>
) -> tensor<2x2x3x3xf32> {
  %fill = ms.constant -2.0 : tensor<f32>
  %qk = ms.matmul %q, %kt
  %causal = ms.select %hide, %fill, %qk
  %scores = ms.select %keep, %causal, %fill
  %p = ms.softmax %scores <axis = 3>
  %y = ms.matmul %p, %v
  func.return %y : tensor<2x2x3x3xf32>
}

// CHECK-LABEL: @two_boolean_masks_with_different_fills(
// CHECK-NOT:     ms.attention
// CHECK:         func.return
// WHY:           is not fused into an attention: ms.select
func.func @two_boolean_masks_with_different_fills(
    %q: tensor<2x2x3x3xf32>, %kt: tensor<2x2x3x3xf32>, %v: tensor<2x2x3x3xf32>,
    %hide: tensor<3x3xi1>, %keep: tensor<2x1x1x3xi1>
) -> tensor<2x2x3x3xf32> {
  %fill = ms.constant -2.0 : tensor<f32>
  %other = ms.constant -1.0 : tensor<f32>
  %qk = ms.matmul %q, %kt
  %causal = ms.select %hide, %fill, %qk
  %scores = ms.select %keep, %causal, %other
  %p = ms.softmax %scores <axis = 3>
  %y = ms.matmul %p, %v
  func.return %y : tensor<2x2x3x3xf32>
}

// CHECK-LABEL: @softmax_spelled_out(
// CHECK:         %y = ms.attention %q
func.func @softmax_spelled_out(
    %q: tensor<2x2x3x3xf32>, %kt: tensor<2x2x3x3xf32>, %v: tensor<2x2x3x3xf32>
) -> tensor<2x2x3x3xf32> {
  %qk = ms.matmul %q, %kt
  %peak = ms.reduce_max %qk [3] <keep_dims = true>
  %shifted = ms.sub %qk, %peak
  %exp = ms.exp %shifted
  %total = ms.reduce_sum %exp [3] <keep_dims = true>
  %p = ms.div %exp, %total
  %y = ms.matmul %p, %v
  func.return %y : tensor<2x2x3x3xf32>
}

// CHECK-LABEL: @softmax_of_shifted_scores(
// CHECK:         %y = ms.attention %q
func.func @softmax_of_shifted_scores(
    %q: tensor<2x2x3x3xf32>, %kt: tensor<2x2x3x3xf32>, %v: tensor<2x2x3x3xf32>
) -> tensor<2x2x3x3xf32> {
  %qk = ms.matmul %q, %kt
  %peak = ms.reduce_max %qk [3] <keep_dims = true>
  %shifted = ms.sub %qk, %peak
  %p = ms.softmax %shifted <axis = 3>
  %y = ms.matmul %p, %v
  func.return %y : tensor<2x2x3x3xf32>
}

// CHECK-LABEL: @scores_shifted_along_the_queries(
// CHECK-NOT:     ms.attention
// CHECK:         func.return
func.func @scores_shifted_along_the_queries(
    %q: tensor<2x2x3x3xf32>, %kt: tensor<2x2x3x3xf32>, %v: tensor<2x2x3x3xf32>
) -> tensor<2x2x3x3xf32> {
  %qk = ms.matmul %q, %kt
  %peak = ms.reduce_max %qk [2] <keep_dims = true>
  %shifted = ms.sub %qk, %peak
  %exp = ms.exp %shifted
  %total = ms.reduce_sum %exp [3] <keep_dims = true>
  %p = ms.div %exp, %total
  %y = ms.matmul %p, %v
  func.return %y : tensor<2x2x3x3xf32>
}

// CHECK-LABEL: @exponentials_that_may_overflow(
// CHECK-NOT:     ms.attention
// CHECK:         func.return
func.func @exponentials_that_may_overflow(
    %q: tensor<2x2x3x3xf32>, %kt: tensor<2x2x3x3xf32>, %v: tensor<2x2x3x3xf32>
) -> tensor<2x2x3x3xf32> {
  %qk = ms.matmul %q, %kt
  %exp = ms.exp %qk
  %total = ms.reduce_sum %exp [3] <keep_dims = true>
  %p = ms.div %exp, %total
  %y = ms.matmul %p, %v
  func.return %y : tensor<2x2x3x3xf32>
}

// CHECK-LABEL: @mask_that_adds_an_axis(
// CHECK-NOT:     ms.attention
// CHECK:         func.return
// WHY:           is broadcast to a larger shape
func.func @mask_that_adds_an_axis(
    %q: tensor<4x4x4x4xf32>, %k: tensor<4x4x4x4xf32>, %v: tensor<4x4x4x4xf32>,
    %wide: tensor<2x1x1x1x4xf32>
) -> tensor<2x4x4x4x4xf32> {
  %scale = ms.constant 0.3 : tensor<f32>
  %kt = ms.transpose %k [0, 1, 3, 2]
  %qk = ms.matmul %q, %kt
  %scores = ms.mul %qk, %scale
  %masked = ms.add %scores, %wide
  %p = ms.softmax %masked <axis = 4>
  %y = ms.matmul %p, %v
  func.return %y : tensor<2x4x4x4x4xf32>
}

// CHECK-LABEL: @guard_with_another_value(
// CHECK-NOT:     ms.attention
// CHECK:         func.return
// WHY:           is 0.3, not 0
func.func @guard_with_another_value(
    %q: tensor<4x4x4x4xf32>, %k: tensor<4x4x4x4xf32>, %v: tensor<4x4x4x4xf32>
) -> tensor<4x4x4x4xf32> {
  %scale = ms.constant 0.3 : tensor<f32>
  %kt = ms.transpose %k [0, 1, 3, 2]
  %qk = ms.matmul %q, %kt
  %scores = ms.mul %qk, %scale
  %p = ms.softmax %scores <axis = 3>
  %nan = ms.is_nan %p
  %safe = ms.select %nan, %scale, %p
  %y = ms.matmul %safe, %v
  func.return %y : tensor<4x4x4x4xf32>
}

// CHECK-LABEL: @probabilities_are_returned(
// CHECK-NOT:     ms.attention
// CHECK:         func.return
// WHY:           has another user
func.func @probabilities_are_returned(
    %q: tensor<4x4x4x4xf32>, %k: tensor<4x4x4x4xf32>, %v: tensor<4x4x4x4xf32>
) -> (tensor<4x4x4x4xf32>, tensor<4x4x4x4xf32>) {
  %scale = ms.constant 0.3 : tensor<f32>
  %kt = ms.transpose %k [0, 1, 3, 2]
  %qk = ms.matmul %q, %kt
  %scores = ms.mul %qk, %scale
  %p = ms.softmax %scores <axis = 3>
  %y = ms.matmul %p, %v
  func.return %y, %p : tensor<4x4x4x4xf32>, tensor<4x4x4x4xf32>
}

// CHECK-LABEL: @dynamic_batch(
// CHECK-NOT:     ms.attention
// CHECK:         func.return
// WHY:           has a dynamic shape; fix it with --input-shape
func.func @dynamic_batch(
    %k: tensor<4x4x4x4xf32>, %v: tensor<4x4x4x4xf32>, %dyn: tensor<?x4x4x4xf32>
) -> tensor<4x4x4x4xf32> {
  %scale = ms.constant 0.3 : tensor<f32>
  %kt = ms.transpose %k [0, 1, 3, 2]
  %qk = ms.matmul %dyn, %kt
  %scores = ms.mul %qk, %scale
  %p = ms.softmax %scores <axis = 3>
  %y = ms.matmul %p, %v
  func.return %y : tensor<4x4x4x4xf32>
}

// A multiplication by 1/0.3 would round differently.
// CHECK-LABEL: @half_precision_division(
// CHECK-NOT:     ms.attention
// CHECK:         func.return
// WHY:           is f16
func.func @half_precision_division(%h: tensor<4x4x4x4xf16>) -> tensor<4x4x4x4xf16> {
  %scale = ms.constant 0.3 : tensor<f16>
  %kt = ms.transpose %h [0, 1, 3, 2]
  %qk = ms.matmul %h, %kt
  %scores = ms.div %qk, %scale
  %p = ms.softmax %scores <axis = 3>
  %y = ms.matmul %p, %h
  func.return %y : tensor<4x4x4x4xf16>
}

// A missing bias is a block of zeros.
// CHECK-LABEL: @separate_projections(
// CHECK-NEXT:    %[[W:.*]] = ms.concat %w_q, %w_k, %w_v <axis = 1>
// CHECK-NEXT:    %[[ZEROS:.*]] = ms.constant 0.0 : tensor<8xf32>
// CHECK-NEXT:    %[[B:.*]] = ms.concat %[[ZEROS]], %[[ZEROS]], %b_v
// CHECK-NEXT:    %y = ms.attention %x, %x, %x, w_qkv = %[[W]], w_o = %w_o, b_qkv = %[[B]]
// CHECK-SAME:    <head_num = 2, head_size = 4>
// CHECK-NEXT:    func.return
func.func @separate_projections(
    %x: tensor<2x3x8xf32>, %w_q: tensor<8x8xf32>, %w_k: tensor<8x8xf32>, %w_v: tensor<8x8xf32>,
    %w_o: tensor<8x8xf32>, %b_v: tensor<8xf32>
) -> tensor<2x3x8xf32> {
  %q0 = ms.linear %x, %w_q
  %q1 = ms.reshape %q0 [2, 3, 2, 4]
  %q2 = ms.transpose %q1 [0, 2, 1, 3]
  %k0 = ms.linear %x, %w_k
  %k1 = ms.reshape %k0 [2, 3, 2, 4]
  %k2 = ms.transpose %k1 [0, 2, 1, 3]
  %v0 = ms.linear %x, %w_v, %b_v
  %v1 = ms.reshape %v0 [2, 3, 2, 4]
  %v2 = ms.transpose %v1 [0, 2, 1, 3]
  %heads = ms.attention %q2, %k2, %v2
  %tokens = ms.transpose %heads [0, 2, 1, 3]
  %merged = ms.reshape %tokens [2, 3, 8]
  %y = ms.linear %merged, %w_o
  func.return %y : tensor<2x3x8xf32>
}

// CHECK-LABEL: @cross_attention(
// CHECK-NEXT:    %[[W:.*]] = ms.concat %w_k, %w_v <axis = 1>
// CHECK-NEXT:    %y = ms.attention %x, %memory, %memory, w_q = %w_q, w_kv = %[[W]], w_o = %w_o
func.func @cross_attention(
    %x: tensor<2x3x8xf32>, %memory: tensor<2x5x8xf32>, %w_q: tensor<8x8xf32>, %w_k: tensor<8x8xf32>,
    %w_v: tensor<8x8xf32>, %w_o: tensor<8x8xf32>
) -> tensor<2x3x8xf32> {
  %q0 = ms.linear %x, %w_q
  %q1 = ms.reshape %q0 [2, 3, 2, 4]
  %q2 = ms.transpose %q1 [0, 2, 1, 3]
  %k0 = ms.linear %memory, %w_k
  %k1 = ms.reshape %k0 [2, 5, 2, 4]
  %k2 = ms.transpose %k1 [0, 2, 1, 3]
  %v0 = ms.linear %memory, %w_v
  %v1 = ms.reshape %v0 [2, 5, 2, 4]
  %v2 = ms.transpose %v1 [0, 2, 1, 3]
  %heads = ms.attention %q2, %k2, %v2
  %tokens = ms.transpose %heads [0, 2, 1, 3]
  %merged = ms.reshape %tokens [2, 3, 8]
  %y = ms.linear %merged, %w_o
  func.return %y : tensor<2x3x8xf32>
}

// CHECK-LABEL: @packed_projection(
// CHECK-NEXT:    %y = ms.attention %x, %x, %x, w_qkv = %w_qkv, w_o = %w_o
// CHECK-NEXT:    func.return
func.func @packed_projection(
    %x: tensor<2x3x8xf32>, %w_o: tensor<8x8xf32>, %w_qkv: tensor<8x24xf32>
) -> tensor<2x3x8xf32> {
  %all = ms.linear %x, %w_qkv
  %q0 = ms.slice %all <axis = 2, start = 0, stop = 8>
  %q1 = ms.reshape %q0 [2, 3, 2, 4]
  %q2 = ms.transpose %q1 [0, 2, 1, 3]
  %k0 = ms.slice %all <axis = 2, start = 8, stop = 16>
  %k1 = ms.reshape %k0 [2, 3, 2, 4]
  %k2 = ms.transpose %k1 [0, 2, 1, 3]
  %v0 = ms.slice %all <axis = 2, start = 16, stop = 24>
  %v1 = ms.reshape %v0 [2, 3, 2, 4]
  %v2 = ms.transpose %v1 [0, 2, 1, 3]
  %heads = ms.attention %q2, %k2, %v2
  %tokens = ms.transpose %heads [0, 2, 1, 3]
  %merged = ms.reshape %tokens [2, 3, 8]
  %y = ms.linear %merged, %w_o
  func.return %y : tensor<2x3x8xf32>
}

// CHECK-LABEL: @sequence_first(
// CHECK-NEXT:    ms.concat
// CHECK-NEXT:    %y = ms.attention %first, %first, %first, {{.*}} sequence_first = true>
// CHECK-NEXT:    func.return
func.func @sequence_first(
    %w_q: tensor<8x8xf32>, %w_k: tensor<8x8xf32>, %w_v: tensor<8x8xf32>, %w_o: tensor<8x8xf32>,
    %first: tensor<3x2x8xf32>
) -> tensor<3x2x8xf32> {
  %q0 = ms.linear %first, %w_q
  %q1 = ms.reshape %q0 [3, 2, 2, 4]
  %q2 = ms.transpose %q1 [1, 2, 0, 3]
  %k0 = ms.linear %first, %w_k
  %k1 = ms.reshape %k0 [3, 2, 2, 4]
  %k2 = ms.transpose %k1 [1, 2, 0, 3]
  %v0 = ms.linear %first, %w_v
  %v1 = ms.reshape %v0 [3, 2, 2, 4]
  %v2 = ms.transpose %v1 [1, 2, 0, 3]
  %heads = ms.attention %q2, %k2, %v2
  %tokens = ms.transpose %heads [2, 0, 1, 3]
  %merged = ms.reshape %tokens [3, 2, 8]
  %y = ms.linear %merged, %w_o
  func.return %y : tensor<3x2x8xf32>
}

// CHECK-LABEL: @op_between_projection_and_heads(
// CHECK-NOT:     w_o =
// CHECK:         func.return
// WHY:           ms.tanh {{.*}} gives the keys, which must come straight from a linear layer
func.func @op_between_projection_and_heads(
    %x: tensor<2x3x8xf32>, %w_q: tensor<8x8xf32>, %w_k: tensor<8x8xf32>, %w_v: tensor<8x8xf32>,
    %w_o: tensor<8x8xf32>
) -> tensor<2x3x8xf32> {
  %q0 = ms.linear %x, %w_q
  %q1 = ms.reshape %q0 [2, 3, 2, 4]
  %q2 = ms.transpose %q1 [0, 2, 1, 3]
  %k0 = ms.linear %x, %w_k
  %bent = ms.tanh %k0
  %k1 = ms.reshape %bent [2, 3, 2, 4]
  %k2 = ms.transpose %k1 [0, 2, 1, 3]
  %v0 = ms.linear %x, %w_v
  %v1 = ms.reshape %v0 [2, 3, 2, 4]
  %v2 = ms.transpose %v1 [0, 2, 1, 3]
  %heads = ms.attention %q2, %k2, %v2
  %tokens = ms.transpose %heads [0, 2, 1, 3]
  %merged = ms.reshape %tokens [2, 3, 8]
  %y = ms.linear %merged, %w_o
  func.return %y : tensor<2x3x8xf32>
}

// CHECK-LABEL: @heads_split_without_a_transpose(
// CHECK-NOT:     w_o =
// CHECK:         func.return
// WHY:           does not split the queries into whole tokens and heads
func.func @heads_split_without_a_transpose(
    %x: tensor<2x3x8xf32>, %w_q: tensor<8x8xf32>, %w_k: tensor<8x8xf32>, %w_v: tensor<8x8xf32>,
    %w_o: tensor<8x8xf32>
) -> tensor<2x3x8xf32> {
  %q0 = ms.linear %x, %w_q
  %q1 = ms.reshape %q0 [2, 3, 2, 4]
  %q2 = ms.reshape %q1 [2, 2, 3, 4]
  %k0 = ms.linear %x, %w_k
  %k1 = ms.reshape %k0 [2, 3, 2, 4]
  %k2 = ms.transpose %k1 [0, 2, 1, 3]
  %v0 = ms.linear %x, %w_v
  %v1 = ms.reshape %v0 [2, 3, 2, 4]
  %v2 = ms.transpose %v1 [0, 2, 1, 3]
  %heads = ms.attention %q2, %k2, %v2
  %tokens = ms.transpose %heads [0, 2, 1, 3]
  %merged = ms.reshape %tokens [2, 3, 8]
  %y = ms.linear %merged, %w_o
  func.return %y : tensor<2x3x8xf32>
}

// CHECK-LABEL: @only_some_tokens(
// CHECK-NOT:     w_o =
// CHECK:         func.return
// WHY:           does not split the keys into whole tokens and heads
func.func @only_some_tokens(
    %x: tensor<2x3x8xf32>, %w_q: tensor<8x8xf32>, %w_k: tensor<8x8xf32>, %w_v: tensor<8x8xf32>,
    %w_o: tensor<8x8xf32>
) -> tensor<2x3x8xf32> {
  %q0 = ms.linear %x, %w_q
  %q1 = ms.reshape %q0 [2, 3, 2, 4]
  %q2 = ms.transpose %q1 [0, 2, 1, 3]
  %k0 = ms.linear %x, %w_k
  %k1 = ms.reshape %k0 [2, 3, 2, 4]
  %k2 = ms.transpose %k1 [0, 2, 1, 3]
  %v0 = ms.linear %x, %w_v
  %v1 = ms.reshape %v0 [2, 3, 2, 4]
  %v2 = ms.transpose %v1 [0, 2, 1, 3]
  %k3 = ms.slice %k2 <axis = 2, start = 0, stop = 2>
  %v3 = ms.slice %v2 <axis = 2, start = 0, stop = 2>
  %heads = ms.attention %q2, %k3, %v3
  %tokens = ms.transpose %heads [0, 2, 1, 3]
  %merged = ms.reshape %tokens [2, 3, 8]
  %y = ms.linear %merged, %w_o
  func.return %y : tensor<2x3x8xf32>
}

// CHECK-LABEL: @value_heads_of_another_size(
// CHECK-NOT:     w_o =
// CHECK:         func.return
// WHY:           has value heads of another size
func.func @value_heads_of_another_size(
    %x: tensor<2x3x8xf32>, %w_q: tensor<8x8xf32>, %w_k: tensor<8x8xf32>, %w_wide: tensor<8x12xf32>,
    %w_back: tensor<12x8xf32>
) -> tensor<2x3x8xf32> {
  %q0 = ms.linear %x, %w_q
  %q1 = ms.reshape %q0 [2, 3, 2, 4]
  %q2 = ms.transpose %q1 [0, 2, 1, 3]
  %k0 = ms.linear %x, %w_k
  %k1 = ms.reshape %k0 [2, 3, 2, 4]
  %k2 = ms.transpose %k1 [0, 2, 1, 3]
  %v0 = ms.linear %x, %w_wide
  %v1 = ms.reshape %v0 [2, 3, 2, 6]
  %v2 = ms.transpose %v1 [0, 2, 1, 3]
  %heads = ms.attention %q2, %k2, %v2
  %tokens = ms.transpose %heads [0, 2, 1, 3]
  %merged = ms.reshape %tokens [2, 3, 12]
  %y = ms.linear %merged, %w_back
  func.return %y : tensor<2x3x8xf32>
}

// CHECK-LABEL: @heads_merged_without_a_transpose(
// CHECK-NOT:     w_o =
// CHECK:         func.return
// WHY:           does not merge the heads of each token in order
func.func @heads_merged_without_a_transpose(
    %x: tensor<2x3x8xf32>, %w_q: tensor<8x8xf32>, %w_k: tensor<8x8xf32>, %w_v: tensor<8x8xf32>,
    %w_o: tensor<8x8xf32>
) -> tensor<2x3x8xf32> {
  %q0 = ms.linear %x, %w_q
  %q1 = ms.reshape %q0 [2, 3, 2, 4]
  %q2 = ms.transpose %q1 [0, 2, 1, 3]
  %k0 = ms.linear %x, %w_k
  %k1 = ms.reshape %k0 [2, 3, 2, 4]
  %k2 = ms.transpose %k1 [0, 2, 1, 3]
  %v0 = ms.linear %x, %w_v
  %v1 = ms.reshape %v0 [2, 3, 2, 4]
  %v2 = ms.transpose %v1 [0, 2, 1, 3]
  %heads = ms.attention %q2, %k2, %v2
  %merged = ms.reshape %heads [2, 3, 8]
  %y = ms.linear %merged, %w_o
  func.return %y : tensor<2x3x8xf32>
}

// CHECK-LABEL: @no_output_projection(
// CHECK-NOT:     w_o =
// CHECK:         func.return
// WHY:           ms.relu {{.*}} takes the heads, which must go to one linear layer alone
func.func @no_output_projection(
    %x: tensor<2x3x8xf32>, %w_q: tensor<8x8xf32>, %w_k: tensor<8x8xf32>, %w_v: tensor<8x8xf32>
) -> tensor<2x3x8xf32> {
  %q0 = ms.linear %x, %w_q
  %q1 = ms.reshape %q0 [2, 3, 2, 4]
  %q2 = ms.transpose %q1 [0, 2, 1, 3]
  %k0 = ms.linear %x, %w_k
  %k1 = ms.reshape %k0 [2, 3, 2, 4]
  %k2 = ms.transpose %k1 [0, 2, 1, 3]
  %v0 = ms.linear %x, %w_v
  %v1 = ms.reshape %v0 [2, 3, 2, 4]
  %v2 = ms.transpose %v1 [0, 2, 1, 3]
  %heads = ms.attention %q2, %k2, %v2
  %tokens = ms.transpose %heads [0, 2, 1, 3]
  %merged = ms.reshape %tokens [2, 3, 8]
  %y = ms.relu %merged
  func.return %y : tensor<2x3x8xf32>
}

// CHECK-LABEL: @capped_scores(
// CHECK:         %y = ms.attention {{.*}} mask = %bias <mask_type = additive, softcap = 0.5>
func.func @capped_scores(
    %q: tensor<2x2x3x4xf32>, %kt: tensor<2x2x4x3xf32>, %v: tensor<2x2x3x4xf32>,
    %bias: tensor<3x3xf32>
) -> tensor<2x2x3x4xf32> {
  %cap = ms.constant 0.5 : tensor<f32>
  %qk = ms.matmul %q, %kt
  %small = ms.div %qk, %cap
  %bounded = ms.tanh %small
  %capped = ms.mul %bounded, %cap
  %masked = ms.add %capped, %bias
  %p = ms.softmax %masked <axis = 3>
  %y = ms.matmul %p, %v
  func.return %y : tensor<2x2x3x4xf32>
}

// CHECK-LABEL: @cap_after_the_mask(
// CHECK-NOT:     ms.attention
// CHECK:         func.return
func.func @cap_after_the_mask(
    %q: tensor<2x2x3x4xf32>, %kt: tensor<2x2x4x3xf32>, %v: tensor<2x2x3x4xf32>,
    %bias: tensor<3x3xf32>
) -> tensor<2x2x3x4xf32> {
  %cap = ms.constant 0.5 : tensor<f32>
  %qk = ms.matmul %q, %kt
  %masked = ms.add %qk, %bias
  %small = ms.div %masked, %cap
  %bounded = ms.tanh %small
  %capped = ms.mul %bounded, %cap
  %p = ms.softmax %capped <axis = 3>
  %y = ms.matmul %p, %v
  func.return %y : tensor<2x2x3x4xf32>
}

// CHECK-LABEL: @packed_projection_unpacked_by_index(
// CHECK-NEXT:    %y = ms.attention %x, %x, %x, w_qkv = %w_qkv, w_o = %w_o
func.func @packed_projection_unpacked_by_index(
    %x: tensor<2x3x8xf32>, %w_qkv: tensor<8x24xf32>, %w_o: tensor<8x8xf32>
) -> tensor<2x3x8xf32> {
  %all = ms.linear %x, %w_qkv
  %parts = ms.reshape %all [2, 3, 3, 2, 4]
  %stack = ms.transpose %parts [2, 0, 3, 1, 4]
  %iq = ms.constant 0 : tensor<i64>
  %q = ms.gather %stack, %iq
  %ik = ms.constant 1 : tensor<i64>
  %k = ms.gather %stack, %ik
  %iv = ms.constant -1 : tensor<i64>
  %v = ms.gather %stack, %iv
  %heads = ms.attention %q, %k, %v
  %tokens = ms.transpose %heads [0, 2, 1, 3]
  %merged = ms.reshape %tokens [2, 3, 8]
  %y = ms.linear %merged, %w_o
  func.return %y : tensor<2x3x8xf32>
}

// CHECK-LABEL: @index_that_is_an_input(
// CHECK-NOT:     w_o =
// CHECK:         func.return
func.func @index_that_is_an_input(
    %x: tensor<2x3x8xf32>, %w_qkv: tensor<8x24xf32>, %w_o: tensor<8x8xf32>, %which: tensor<i64>
) -> tensor<2x3x8xf32> {
  %all = ms.linear %x, %w_qkv
  %parts = ms.reshape %all [2, 3, 3, 2, 4]
  %stack = ms.transpose %parts [2, 0, 3, 1, 4]
  %iq = ms.constant 0 : tensor<i64>
  %q = ms.gather %stack, %which
  %ik = ms.constant 1 : tensor<i64>
  %k = ms.gather %stack, %ik
  %iv = ms.constant -1 : tensor<i64>
  %v = ms.gather %stack, %iv
  %heads = ms.attention %q, %k, %v
  %tokens = ms.transpose %heads [0, 2, 1, 3]
  %merged = ms.reshape %tokens [2, 3, 8]
  %y = ms.linear %merged, %w_o
  func.return %y : tensor<2x3x8xf32>
}

// The divisor is a power of two, but f16 does not hold its inverse.
// CHECK-LABEL: @divisor_with_no_inverse_in_f16(
// CHECK-NOT:     ms.attention
// CHECK:         func.return
func.func @divisor_with_no_inverse_in_f16(
    %q: tensor<3x4xf16>, %kt: tensor<4x5xf16>, %v: tensor<5x2xf16>
) -> tensor<3x2xf16> {
  %divisor = ms.constant 1.52587890625e-05 : tensor<f16>
  %products = ms.matmul %q, %kt
  %scores = ms.div %products, %divisor
  %weights = ms.softmax %scores <axis = 1>
  %y = ms.matmul %weights, %v
  func.return %y : tensor<3x2xf16>
}

// CHECK-LABEL: @tokens_of_no_width(
// CHECK-NOT:     w_qkv
// CHECK:         func.return
func.func @tokens_of_no_width(
    %x: tensor<1x3x0xf32>, %w: tensor<0x4xf32>, %b: tensor<4xf32>, %w_o: tensor<4x4xf32>
) -> tensor<1x3x4xf32> {
  %projected = ms.linear %x, %w, %b
  %split = ms.reshape %projected [1, 3, 2, 2]
  %heads = ms.transpose %split [0, 2, 1, 3]
  %attended = ms.attention %heads, %heads, %heads
  %tokens = ms.transpose %attended [0, 2, 1, 3]
  %merged = ms.reshape %tokens [1, 3, 4]
  %y = ms.linear %merged, %w_o
  func.return %y : tensor<1x3x4xf32>
}
