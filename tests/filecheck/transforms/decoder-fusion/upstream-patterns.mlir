// RUN: ms-opt --pass decoder-fusion %s | filecheck %s

// MindSpore Lite's seven patterns, with its operand orders and attributes.

// Pattern 1, DecoderLayerNormT5Pre: 17 operands.
// CHECK-LABEL: @t5_pre_with_final_norm(
// CHECK-NEXT:    %y = ms.decoder_layer %x,
// CHECK-SAME:    gamma1 = %gamma1, w_qkv = %w_qkv, mask = %mask, pos = %pos, w_o = %w_o,
// CHECK-SAME:    gamma2 = %gamma2, encoder_output = %memory, w_q = %w_q, w_kv = %w_kv,
// CHECK-SAME:    cross_mask = %cross_mask, cross_pos = %cross_pos, cross_w_o = %cross_w_o,
// CHECK-SAME:    gamma3 = %gamma3, w_m = %w_m, w_p = %w_p, gamma4 = %gamma4 <head_num = 2,
// CHECK-SAME:    head_size = 4, ffn_hidden_size = 12, activation_type = relu,
// CHECK-SAME:    eps_layernorm1 = 0.1, eps_layernorm2 = 0.2, position_bias1 = true,
// CHECK-SAME:    eps_layernorm3 = 0.3, eps_layernorm4 = 0.4, layer_norm = true,
// CHECK-SAME:    position_bias2 = true>
// CHECK-NEXT:    func.return %y
func.func @t5_pre_with_final_norm(
    %x: tensor<2x3x8xf32>, %memory: tensor<2x5x8xf32>, %mask: tensor<2x3x3xf32>,
    %cross_mask: tensor<2x3x5xf32>, %pos: tensor<2x2x3x3xf32>, %cross_pos: tensor<1x2x3x5xf32>,
    %w_qkv: tensor<8x24xf32>, %w_o: tensor<8x8xf32>, %w_q: tensor<8x8xf32>, %w_kv: tensor<8x16xf32>,
    %cross_w_o: tensor<8x8xf32>, %w_m: tensor<8x12xf32>, %w_p: tensor<12x8xf32>,
    %gamma1: tensor<8xf32>, %gamma2: tensor<8xf32>, %gamma3: tensor<8xf32>, %gamma4: tensor<8xf32>
) -> tensor<2x3x8xf32> {
  %r = ms.reshape %x [6, 8]
  %e = ms.reshape %memory [10, 8]
  %square1 = ms.square %r
  %mean1 = ms.reduce_mean %square1 [-1] <keep_dims = true>
  %eps1 = ms.constant 0.1 : tensor<f32>
  %sum1 = ms.add %mean1, %eps1
  %root1 = ms.sqrt %sum1
  %unit1 = ms.div %r, %root1
  %n1 = ms.mul %unit1, %gamma1
  %self = ms.attention %n1, %n1, %n1, w_qkv = %w_qkv, w_o = %w_o, pos = %pos, mask = %mask
      <head_num = 2, head_size = 4>
  %a = ms.add %r, %self
  %square2 = ms.square %a
  %mean2 = ms.reduce_mean %square2 [-1] <keep_dims = true>
  %eps2 = ms.constant 0.2 : tensor<f32>
  %sum2 = ms.add %mean2, %eps2
  %root2 = ms.sqrt %sum2
  %unit2 = ms.div %a, %root2
  %n2 = ms.mul %unit2, %gamma2
  %cross = ms.attention %n2, %e, %e, w_q = %w_q, w_kv = %w_kv, w_o = %cross_w_o,
      pos = %cross_pos, mask = %cross_mask <head_num = 2, head_size = 4>
  %c = ms.add %a, %cross
  %square3 = ms.square %c
  %mean3 = ms.reduce_mean %square3 [-1] <keep_dims = true>
  %eps3 = ms.constant 0.3 : tensor<f32>
  %sum3 = ms.add %mean3, %eps3
  %root3 = ms.sqrt %sum3
  %unit3 = ms.div %c, %root3
  %n3 = ms.mul %unit3, %gamma3
  %hidden = ms.matmul %n3, %w_m
  %active = ms.relu %hidden
  %ffn = ms.matmul %active, %w_p
  %skip = ms.reshape %c [2, 3, 8]
  %update = ms.reshape %ffn [2, 3, 8]
  %last = ms.add %skip, %update
  %square4 = ms.square %last
  %mean4 = ms.reduce_mean %square4 [-1] <keep_dims = true>
  %eps4 = ms.constant 0.4 : tensor<f32>
  %sum4 = ms.add %mean4, %eps4
  %root4 = ms.sqrt %sum4
  %unit4 = ms.div %last, %root4
  %y = ms.mul %unit4, %gamma4
  func.return %y : tensor<2x3x8xf32>
}

// Pattern 2, DecoderLayerPre: 23 operands.
// CHECK-LABEL: @layer_norm_pre(
// CHECK-NEXT:    %y = ms.decoder_layer %x,
// CHECK-SAME:    gamma1 = %gamma1, beta1 = %beta1, w_qkv = %w_qkv, b_qkv = %b_qkv, mask = %mask,
// CHECK-SAME:    w_o = %w_o, b_o = %b_o, gamma2 = %gamma2, beta2 = %beta2,
// CHECK-SAME:    encoder_output = %memory, w_q = %w_q, w_kv = %w_kv, cross_b_qkv = %cross_b_qkv,
// CHECK-SAME:    cross_mask = %cross_mask, cross_w_o = %cross_w_o, cross_b_o = %cross_b_o,
// CHECK-SAME:    gamma3 = %gamma3, beta3 = %beta3, w_m = %w_m, b_m = %b_m, w_p = %w_p, b_p = %b_p
// CHECK-SAME:    <head_num = 2, head_size = 4, ffn_hidden_size = 12, eps_layernorm1 = 0.1,
// CHECK-SAME:    eps_layernorm2 = 0.2, scale1 = 0.5, eps_layernorm3 = 0.3, scale2 = 0.25>
// CHECK-NEXT:    func.return %y
func.func @layer_norm_pre(
    %x: tensor<2x3x8xf32>, %memory: tensor<2x5x8xf32>, %mask: tensor<2x3x3xf32>,
    %cross_mask: tensor<2x3x5xf32>, %w_qkv: tensor<8x24xf32>, %b_qkv: tensor<24xf32>,
    %w_o: tensor<8x8xf32>, %b_o: tensor<8xf32>, %w_q: tensor<8x8xf32>, %w_kv: tensor<8x16xf32>,
    %cross_b_qkv: tensor<24xf32>, %cross_w_o: tensor<8x8xf32>, %cross_b_o: tensor<8xf32>,
    %w_m: tensor<8x12xf32>, %b_m: tensor<12xf32>, %w_p: tensor<12x8xf32>, %b_p: tensor<8xf32>,
    %gamma1: tensor<8xf32>, %beta1: tensor<8xf32>, %gamma2: tensor<8xf32>, %beta2: tensor<8xf32>,
    %gamma3: tensor<8xf32>, %beta3: tensor<8xf32>
) -> tensor<2x3x8xf32> {
  %r = ms.reshape %x [6, 8]
  %e = ms.reshape %memory [10, 8]
  %n1 = ms.layer_norm %r, %gamma1, %beta1 <epsilon = 0.1>
  %self, %k1, %v1 = ms.attention %n1, %n1, %n1, w_qkv = %w_qkv, w_o = %w_o, b_qkv = %b_qkv,
      b_o = %b_o, mask = %mask <head_num = 2, head_size = 4, scale = 0.5, return_kv = true>
  %a = ms.add %r, %self
  %n2 = ms.layer_norm %a, %gamma2, %beta2 <epsilon = 0.2>
  %cross, %k2, %v2 = ms.attention %n2, %e, %e, w_q = %w_q, w_kv = %w_kv, w_o = %cross_w_o,
      b_qkv = %cross_b_qkv, b_o = %cross_b_o, mask = %cross_mask
      <head_num = 2, head_size = 4, scale = 0.25, return_kv = true>
  %c = ms.add %a, %cross
  %n3 = ms.layer_norm %c, %gamma3, %beta3 <epsilon = 0.3>
  %hidden = ms.linear %n3, %w_m, %b_m
  %active = ms.gelu %hidden
  %ffn = ms.linear %active, %w_p, %b_p
  %skip = ms.reshape %c [2, 3, 8]
  %update = ms.reshape %ffn [2, 3, 8]
  %y = ms.add %skip, %update
  func.return %y : tensor<2x3x8xf32>
}

// Pattern 3, DecoderLayerPost: 23 operands.
// CHECK-LABEL: @layer_norm_post(
// CHECK-NEXT:    %y = ms.decoder_layer %x,
// CHECK-SAME:    gamma1 = %gamma1, beta1 = %beta1, w_qkv = %w_qkv, b_qkv = %b_qkv, mask = %mask,
// CHECK-SAME:    w_o = %w_o, b_o = %b_o, gamma2 = %gamma2, beta2 = %beta2,
// CHECK-SAME:    encoder_output = %memory, w_q = %w_q, w_kv = %w_kv, cross_b_qkv = %cross_b_qkv,
// CHECK-SAME:    cross_mask = %cross_mask, cross_w_o = %cross_w_o, cross_b_o = %cross_b_o,
// CHECK-SAME:    gamma3 = %gamma3, beta3 = %beta3, w_m = %w_m, b_m = %b_m, w_p = %w_p, b_p = %b_p
// CHECK-SAME:    <head_num = 2, head_size = 4, ffn_hidden_size = 12, post_layernorm = true,
// CHECK-SAME:    eps_layernorm1 = 0.1, eps_layernorm2 = 0.2, scale1 = 0.5, eps_layernorm3 = 0.3,
// CHECK-SAME:    scale2 = 0.25>
// CHECK-NEXT:    func.return %y
func.func @layer_norm_post(
    %x: tensor<2x3x8xf32>, %memory: tensor<2x5x8xf32>, %mask: tensor<2x3x3xf32>,
    %cross_mask: tensor<2x3x5xf32>, %w_qkv: tensor<8x24xf32>, %b_qkv: tensor<24xf32>,
    %w_o: tensor<8x8xf32>, %b_o: tensor<8xf32>, %w_q: tensor<8x8xf32>, %w_kv: tensor<8x16xf32>,
    %cross_b_qkv: tensor<24xf32>, %cross_w_o: tensor<8x8xf32>, %cross_b_o: tensor<8xf32>,
    %w_m: tensor<8x12xf32>, %b_m: tensor<12xf32>, %w_p: tensor<12x8xf32>, %b_p: tensor<8xf32>,
    %gamma1: tensor<8xf32>, %beta1: tensor<8xf32>, %gamma2: tensor<8xf32>, %beta2: tensor<8xf32>,
    %gamma3: tensor<8xf32>, %beta3: tensor<8xf32>
) -> tensor<2x3x8xf32> {
  %r = ms.reshape %x [6, 8]
  %e = ms.reshape %memory [10, 8]
  %n1 = ms.layer_norm %r, %gamma1, %beta1 <epsilon = 0.1>
  %self, %k1, %v1 = ms.attention %n1, %n1, %n1, w_qkv = %w_qkv, w_o = %w_o, b_qkv = %b_qkv,
      b_o = %b_o, mask = %mask <head_num = 2, head_size = 4, scale = 0.5, return_kv = true>
  %a = ms.add %n1, %self
  %n2 = ms.layer_norm %a, %gamma2, %beta2 <epsilon = 0.2>
  %cross, %k2, %v2 = ms.attention %n2, %e, %e, w_q = %w_q, w_kv = %w_kv, w_o = %cross_w_o,
      b_qkv = %cross_b_qkv, b_o = %cross_b_o, mask = %cross_mask
      <head_num = 2, head_size = 4, scale = 0.25, return_kv = true>
  %c = ms.add %n2, %cross
  %n3 = ms.layer_norm %c, %gamma3, %beta3 <epsilon = 0.3>
  %hidden = ms.linear %n3, %w_m, %b_m
  %active = ms.gelu %hidden
  %ffn = ms.linear %active, %w_p, %b_p
  %skip = ms.reshape %n3 [2, 3, 8]
  %update = ms.reshape %ffn [2, 3, 8]
  %y = ms.add %skip, %update
  func.return %y : tensor<2x3x8xf32>
}

// Pattern 4, DecoderLayerNormPre: 20 operands.
// CHECK-LABEL: @rms_pre(
// CHECK-NEXT:    %y = ms.decoder_layer %x,
// CHECK-SAME:    gamma1 = %gamma1, w_qkv = %w_qkv, b_qkv = %b_qkv, mask = %mask, w_o = %w_o,
// CHECK-SAME:    b_o = %b_o, gamma2 = %gamma2, encoder_output = %memory, w_q = %w_q,
// CHECK-SAME:    w_kv = %w_kv, cross_b_qkv = %cross_b_qkv, cross_mask = %cross_mask,
// CHECK-SAME:    cross_w_o = %cross_w_o, cross_b_o = %cross_b_o, gamma3 = %gamma3, w_m = %w_m,
// CHECK-SAME:    b_m = %b_m, w_p = %w_p, b_p = %b_p <head_num = 2, head_size = 4,
// CHECK-SAME:    ffn_hidden_size = 12, eps_layernorm1 = 0.1, eps_layernorm2 = 0.2, scale1 = 0.5,
// CHECK-SAME:    eps_layernorm3 = 0.3, scale2 = 0.25>
// CHECK-NEXT:    func.return %y
func.func @rms_pre(
    %x: tensor<2x3x8xf32>, %memory: tensor<2x5x8xf32>, %mask: tensor<2x3x3xf32>,
    %cross_mask: tensor<2x3x5xf32>, %w_qkv: tensor<8x24xf32>, %b_qkv: tensor<24xf32>,
    %w_o: tensor<8x8xf32>, %b_o: tensor<8xf32>, %w_q: tensor<8x8xf32>, %w_kv: tensor<8x16xf32>,
    %cross_b_qkv: tensor<24xf32>, %cross_w_o: tensor<8x8xf32>, %cross_b_o: tensor<8xf32>,
    %w_m: tensor<8x12xf32>, %b_m: tensor<12xf32>, %w_p: tensor<12x8xf32>, %b_p: tensor<8xf32>,
    %gamma1: tensor<8xf32>, %gamma2: tensor<8xf32>, %gamma3: tensor<8xf32>
) -> tensor<2x3x8xf32> {
  %r = ms.reshape %x [6, 8]
  %e = ms.reshape %memory [10, 8]
  %square1 = ms.square %r
  %mean1 = ms.reduce_mean %square1 [-1] <keep_dims = true>
  %eps1 = ms.constant 0.1 : tensor<f32>
  %sum1 = ms.add %mean1, %eps1
  %root1 = ms.sqrt %sum1
  %unit1 = ms.div %r, %root1
  %n1 = ms.mul %unit1, %gamma1
  %self, %k1, %v1 = ms.attention %n1, %n1, %n1, w_qkv = %w_qkv, w_o = %w_o, b_qkv = %b_qkv,
      b_o = %b_o, mask = %mask <head_num = 2, head_size = 4, scale = 0.5, return_kv = true>
  %a = ms.add %r, %self
  %square2 = ms.square %a
  %mean2 = ms.reduce_mean %square2 [-1] <keep_dims = true>
  %eps2 = ms.constant 0.2 : tensor<f32>
  %sum2 = ms.add %mean2, %eps2
  %root2 = ms.sqrt %sum2
  %unit2 = ms.div %a, %root2
  %n2 = ms.mul %unit2, %gamma2
  %cross, %k2, %v2 = ms.attention %n2, %e, %e, w_q = %w_q, w_kv = %w_kv, w_o = %cross_w_o,
      b_qkv = %cross_b_qkv, b_o = %cross_b_o, mask = %cross_mask
      <head_num = 2, head_size = 4, scale = 0.25, return_kv = true>
  %c = ms.add %a, %cross
  %square3 = ms.square %c
  %mean3 = ms.reduce_mean %square3 [-1] <keep_dims = true>
  %eps3 = ms.constant 0.3 : tensor<f32>
  %sum3 = ms.add %mean3, %eps3
  %root3 = ms.sqrt %sum3
  %unit3 = ms.div %c, %root3
  %n3 = ms.mul %unit3, %gamma3
  %hidden = ms.linear %n3, %w_m, %b_m
  %active = ms.gelu %hidden
  %ffn = ms.linear %active, %w_p, %b_p
  %skip = ms.reshape %c [2, 3, 8]
  %update = ms.reshape %ffn [2, 3, 8]
  %y = ms.add %skip, %update
  func.return %y : tensor<2x3x8xf32>
}

// Pattern 5, DecoderLayerNormPost: 20 operands.
// CHECK-LABEL: @rms_post(
// CHECK-NEXT:    %y = ms.decoder_layer %x,
// CHECK-SAME:    gamma1 = %gamma1, w_qkv = %w_qkv, b_qkv = %b_qkv, mask = %mask, w_o = %w_o,
// CHECK-SAME:    b_o = %b_o, gamma2 = %gamma2, encoder_output = %memory, w_q = %w_q,
// CHECK-SAME:    w_kv = %w_kv, cross_b_qkv = %cross_b_qkv, cross_mask = %cross_mask,
// CHECK-SAME:    cross_w_o = %cross_w_o, cross_b_o = %cross_b_o, gamma3 = %gamma3, w_m = %w_m,
// CHECK-SAME:    b_m = %b_m, w_p = %w_p, b_p = %b_p <head_num = 2, head_size = 4,
// CHECK-SAME:    ffn_hidden_size = 12, post_layernorm = true, eps_layernorm1 = 0.1,
// CHECK-SAME:    eps_layernorm2 = 0.2, scale1 = 0.5, eps_layernorm3 = 0.3, scale2 = 0.25>
// CHECK-NEXT:    func.return %y
func.func @rms_post(
    %x: tensor<2x3x8xf32>, %memory: tensor<2x5x8xf32>, %mask: tensor<2x3x3xf32>,
    %cross_mask: tensor<2x3x5xf32>, %w_qkv: tensor<8x24xf32>, %b_qkv: tensor<24xf32>,
    %w_o: tensor<8x8xf32>, %b_o: tensor<8xf32>, %w_q: tensor<8x8xf32>, %w_kv: tensor<8x16xf32>,
    %cross_b_qkv: tensor<24xf32>, %cross_w_o: tensor<8x8xf32>, %cross_b_o: tensor<8xf32>,
    %w_m: tensor<8x12xf32>, %b_m: tensor<12xf32>, %w_p: tensor<12x8xf32>, %b_p: tensor<8xf32>,
    %gamma1: tensor<8xf32>, %gamma2: tensor<8xf32>, %gamma3: tensor<8xf32>
) -> tensor<2x3x8xf32> {
  %r = ms.reshape %x [6, 8]
  %e = ms.reshape %memory [10, 8]
  %square1 = ms.square %r
  %mean1 = ms.reduce_mean %square1 [-1] <keep_dims = true>
  %eps1 = ms.constant 0.1 : tensor<f32>
  %sum1 = ms.add %mean1, %eps1
  %root1 = ms.sqrt %sum1
  %unit1 = ms.div %r, %root1
  %n1 = ms.mul %unit1, %gamma1
  %self, %k1, %v1 = ms.attention %n1, %n1, %n1, w_qkv = %w_qkv, w_o = %w_o, b_qkv = %b_qkv,
      b_o = %b_o, mask = %mask <head_num = 2, head_size = 4, scale = 0.5, return_kv = true>
  %a = ms.add %n1, %self
  %square2 = ms.square %a
  %mean2 = ms.reduce_mean %square2 [-1] <keep_dims = true>
  %eps2 = ms.constant 0.2 : tensor<f32>
  %sum2 = ms.add %mean2, %eps2
  %root2 = ms.sqrt %sum2
  %unit2 = ms.div %a, %root2
  %n2 = ms.mul %unit2, %gamma2
  %cross, %k2, %v2 = ms.attention %n2, %e, %e, w_q = %w_q, w_kv = %w_kv, w_o = %cross_w_o,
      b_qkv = %cross_b_qkv, b_o = %cross_b_o, mask = %cross_mask
      <head_num = 2, head_size = 4, scale = 0.25, return_kv = true>
  %c = ms.add %n2, %cross
  %square3 = ms.square %c
  %mean3 = ms.reduce_mean %square3 [-1] <keep_dims = true>
  %eps3 = ms.constant 0.3 : tensor<f32>
  %sum3 = ms.add %mean3, %eps3
  %root3 = ms.sqrt %sum3
  %unit3 = ms.div %c, %root3
  %n3 = ms.mul %unit3, %gamma3
  %hidden = ms.linear %n3, %w_m, %b_m
  %active = ms.gelu %hidden
  %ffn = ms.linear %active, %w_p, %b_p
  %skip = ms.reshape %n3 [2, 3, 8]
  %update = ms.reshape %ffn [2, 3, 8]
  %y = ms.add %skip, %update
  func.return %y : tensor<2x3x8xf32>
}

// Pattern 6, DecoderT5Pre: 16 operands.
// CHECK-LABEL: @t5_pre(
// CHECK-NEXT:    %y = ms.decoder_layer %x,
// CHECK-SAME:    gamma1 = %gamma1, w_qkv = %w_qkv, mask = %mask, pos = %pos, w_o = %w_o,
// CHECK-SAME:    gamma2 = %gamma2, encoder_output = %memory, w_q = %w_q, w_kv = %w_kv,
// CHECK-SAME:    cross_mask = %cross_mask, cross_pos = %cross_pos, cross_w_o = %cross_w_o,
// CHECK-SAME:    gamma3 = %gamma3, w_m = %w_m, w_p = %w_p <head_num = 2, head_size = 4,
// CHECK-SAME:    ffn_hidden_size = 12, activation_type = relu, eps_layernorm1 = 0.1,
// CHECK-SAME:    eps_layernorm2 = 0.2, position_bias1 = true, eps_layernorm3 = 0.3,
// CHECK-SAME:    position_bias2 = true>
// CHECK-NEXT:    func.return %y
func.func @t5_pre(
    %x: tensor<2x3x8xf32>, %memory: tensor<2x5x8xf32>, %mask: tensor<2x3x3xf32>,
    %cross_mask: tensor<2x3x5xf32>, %pos: tensor<2x2x3x3xf32>, %cross_pos: tensor<1x2x3x5xf32>,
    %w_qkv: tensor<8x24xf32>, %w_o: tensor<8x8xf32>, %w_q: tensor<8x8xf32>, %w_kv: tensor<8x16xf32>,
    %cross_w_o: tensor<8x8xf32>, %w_m: tensor<8x12xf32>, %w_p: tensor<12x8xf32>,
    %gamma1: tensor<8xf32>, %gamma2: tensor<8xf32>, %gamma3: tensor<8xf32>
) -> tensor<2x3x8xf32> {
  %r = ms.reshape %x [6, 8]
  %e = ms.reshape %memory [10, 8]
  %square1 = ms.square %r
  %mean1 = ms.reduce_mean %square1 [-1] <keep_dims = true>
  %eps1 = ms.constant 0.1 : tensor<f32>
  %sum1 = ms.add %mean1, %eps1
  %root1 = ms.sqrt %sum1
  %unit1 = ms.div %r, %root1
  %n1 = ms.mul %unit1, %gamma1
  %self = ms.attention %n1, %n1, %n1, w_qkv = %w_qkv, w_o = %w_o, pos = %pos, mask = %mask
      <head_num = 2, head_size = 4>
  %a = ms.add %r, %self
  %square2 = ms.square %a
  %mean2 = ms.reduce_mean %square2 [-1] <keep_dims = true>
  %eps2 = ms.constant 0.2 : tensor<f32>
  %sum2 = ms.add %mean2, %eps2
  %root2 = ms.sqrt %sum2
  %unit2 = ms.div %a, %root2
  %n2 = ms.mul %unit2, %gamma2
  %cross = ms.attention %n2, %e, %e, w_q = %w_q, w_kv = %w_kv, w_o = %cross_w_o,
      pos = %cross_pos, mask = %cross_mask <head_num = 2, head_size = 4>
  %c = ms.add %a, %cross
  %square3 = ms.square %c
  %mean3 = ms.reduce_mean %square3 [-1] <keep_dims = true>
  %eps3 = ms.constant 0.3 : tensor<f32>
  %sum3 = ms.add %mean3, %eps3
  %root3 = ms.sqrt %sum3
  %unit3 = ms.div %c, %root3
  %n3 = ms.mul %unit3, %gamma3
  %hidden = ms.matmul %n3, %w_m
  %active = ms.relu %hidden
  %ffn = ms.matmul %active, %w_p
  %skip = ms.reshape %c [2, 3, 8]
  %update = ms.reshape %ffn [2, 3, 8]
  %y = ms.add %skip, %update
  func.return %y : tensor<2x3x8xf32>
}

// Pattern 7, DecoderT5Post: 16 operands.
// CHECK-LABEL: @t5_post(
// CHECK-NEXT:    %y = ms.decoder_layer %x,
// CHECK-SAME:    gamma1 = %gamma1, w_qkv = %w_qkv, mask = %mask, pos = %pos, w_o = %w_o,
// CHECK-SAME:    gamma2 = %gamma2, encoder_output = %memory, w_q = %w_q, w_kv = %w_kv,
// CHECK-SAME:    cross_mask = %cross_mask, cross_pos = %cross_pos, cross_w_o = %cross_w_o,
// CHECK-SAME:    gamma3 = %gamma3, w_m = %w_m, w_p = %w_p <head_num = 2, head_size = 4,
// CHECK-SAME:    ffn_hidden_size = 12, activation_type = relu, post_layernorm = true,
// CHECK-SAME:    eps_layernorm1 = 0.1, eps_layernorm2 = 0.2, position_bias1 = true,
// CHECK-SAME:    eps_layernorm3 = 0.3, position_bias2 = true>
// CHECK-NEXT:    func.return %y
func.func @t5_post(
    %x: tensor<2x3x8xf32>, %memory: tensor<2x5x8xf32>, %mask: tensor<2x3x3xf32>,
    %cross_mask: tensor<2x3x5xf32>, %pos: tensor<2x2x3x3xf32>, %cross_pos: tensor<1x2x3x5xf32>,
    %w_qkv: tensor<8x24xf32>, %w_o: tensor<8x8xf32>, %w_q: tensor<8x8xf32>, %w_kv: tensor<8x16xf32>,
    %cross_w_o: tensor<8x8xf32>, %w_m: tensor<8x12xf32>, %w_p: tensor<12x8xf32>,
    %gamma1: tensor<8xf32>, %gamma2: tensor<8xf32>, %gamma3: tensor<8xf32>
) -> tensor<2x3x8xf32> {
  %r = ms.reshape %x [6, 8]
  %e = ms.reshape %memory [10, 8]
  %square1 = ms.square %r
  %mean1 = ms.reduce_mean %square1 [-1] <keep_dims = true>
  %eps1 = ms.constant 0.1 : tensor<f32>
  %sum1 = ms.add %mean1, %eps1
  %root1 = ms.sqrt %sum1
  %unit1 = ms.div %r, %root1
  %n1 = ms.mul %unit1, %gamma1
  %self = ms.attention %n1, %n1, %n1, w_qkv = %w_qkv, w_o = %w_o, pos = %pos, mask = %mask
      <head_num = 2, head_size = 4>
  %a = ms.add %n1, %self
  %square2 = ms.square %a
  %mean2 = ms.reduce_mean %square2 [-1] <keep_dims = true>
  %eps2 = ms.constant 0.2 : tensor<f32>
  %sum2 = ms.add %mean2, %eps2
  %root2 = ms.sqrt %sum2
  %unit2 = ms.div %a, %root2
  %n2 = ms.mul %unit2, %gamma2
  %cross = ms.attention %n2, %e, %e, w_q = %w_q, w_kv = %w_kv, w_o = %cross_w_o,
      pos = %cross_pos, mask = %cross_mask <head_num = 2, head_size = 4>
  %c = ms.add %n2, %cross
  %square3 = ms.square %c
  %mean3 = ms.reduce_mean %square3 [-1] <keep_dims = true>
  %eps3 = ms.constant 0.3 : tensor<f32>
  %sum3 = ms.add %mean3, %eps3
  %root3 = ms.sqrt %sum3
  %unit3 = ms.div %c, %root3
  %n3 = ms.mul %unit3, %gamma3
  %hidden = ms.matmul %n3, %w_m
  %active = ms.relu %hidden
  %ffn = ms.matmul %active, %w_p
  %skip = ms.reshape %n3 [2, 3, 8]
  %update = ms.reshape %ffn [2, 3, 8]
  %y = ms.add %skip, %update
  func.return %y : tensor<2x3x8xf32>
}
