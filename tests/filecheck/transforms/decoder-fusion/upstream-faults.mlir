// RUN: ms-opt --pass decoder-fusion --explain %s 2> %t | filecheck %s
// RUN: filecheck %s --check-prefix=WHY --input-file %t

// The ways in which MindSpore Lite's rule changes results. Here each either fuses correctly or
// declines.

// D1. Upstream keeps its position-bias and LayerNorm flags, so models that mix layers abort.
// CHECK-LABEL: @d1_no_state_outlives_a_match(
// CHECK-NEXT:    %first = ms.decoder_layer {{.*}} pos = %pos
// CHECK-NEXT:    %second = ms.decoder_layer %first, gamma1 = %g, beta1 = %b, {{.*}} b_qkv = %b_qkv, w_o
// CHECK-NEXT:    %y = ms.decoder_layer %second, gamma1 = %g, w_qkv = %w_qkv, w_o
// CHECK-NEXT:    func.return
func.func @d1_no_state_outlives_a_match(
    %x: tensor<2x3x8xf32>, %memory: tensor<2x5x8xf32>, %g: tensor<8xf32>, %b: tensor<8xf32>,
    %w_qkv: tensor<8x24xf32>, %w_kv: tensor<8x16xf32>, %w: tensor<8x8xf32>, %w_m: tensor<8x12xf32>,
    %w_p: tensor<12x8xf32>, %b_qkv: tensor<24xf32>, %pos: tensor<2x2x3x3xf32>
) -> tensor<2x3x8xf32> {
  %n1a = ms.rms_norm %x, %g <epsilon = 0.1>
  %selfa = ms.attention %n1a, %n1a, %n1a, w_qkv = %w_qkv, w_o = %w, pos = %pos
      <head_num = 2, head_size = 4>
  %aa = ms.add %x, %selfa
  %n2a = ms.rms_norm %aa, %g <epsilon = 0.1>
  %crossa = ms.attention %n2a, %memory, %memory, w_q = %w, w_kv = %w_kv, w_o = %w
      <head_num = 2, head_size = 4>
  %ca = ms.add %aa, %crossa
  %n3a = ms.rms_norm %ca, %g <epsilon = 0.1>
  %hiddena = ms.linear %n3a, %w_m
  %activea = ms.relu %hiddena
  %ffna = ms.linear %activea, %w_p
  %first = ms.add %ca, %ffna
  %n1b = ms.layer_norm %first, %g, %b <epsilon = 0.1>
  %selfb = ms.attention %n1b, %n1b, %n1b, w_qkv = %w_qkv, w_o = %w, b_qkv = %b_qkv
      <head_num = 2, head_size = 4>
  %ab = ms.add %first, %selfb
  %n2b = ms.layer_norm %ab, %g, %b <epsilon = 0.1>
  %crossb = ms.attention %n2b, %memory, %memory, w_q = %w, w_kv = %w_kv, w_o = %w
      <head_num = 2, head_size = 4>
  %cb = ms.add %ab, %crossb
  %n3b = ms.layer_norm %cb, %g, %b <epsilon = 0.1>
  %hiddenb = ms.linear %n3b, %w_m
  %activeb = ms.relu %hiddenb
  %ffnb = ms.linear %activeb, %w_p
  %second = ms.add %cb, %ffnb
  %n1c = ms.rms_norm %second, %g <epsilon = 0.1>
  %selfc = ms.attention %n1c, %n1c, %n1c, w_qkv = %w_qkv, w_o = %w <head_num = 2, head_size = 4>
  %ac = ms.add %second, %selfc
  %n2c = ms.rms_norm %ac, %g <epsilon = 0.1>
  %crossc = ms.attention %n2c, %memory, %memory, w_q = %w, w_kv = %w_kv, w_o = %w
      <head_num = 2, head_size = 4>
  %cc = ms.add %ac, %crossc
  %n3c = ms.rms_norm %cc, %g <epsilon = 0.1>
  %hiddenc = ms.linear %n3c, %w_m
  %activec = ms.relu %hiddenc
  %ffnc = ms.linear %activec, %w_p
  %y = ms.add %cc, %ffnc
  func.return %y : tensor<2x3x8xf32>
}

// D2. Upstream gives every T5 layer a ReLU.
// CHECK-LABEL: @d2_no_activation(
// CHECK:         ms.decoder_layer
// CHECK-SAME:    activation_type = none
// CHECK-NEXT:    func.return
func.func @d2_no_activation(
    %x: tensor<2x3x8xf32>, %memory: tensor<2x5x8xf32>, %g: tensor<8xf32>, %w_qkv: tensor<8x24xf32>,
    %w_kv: tensor<8x16xf32>, %w: tensor<8x8xf32>, %w_m: tensor<8x12xf32>, %w_p: tensor<12x8xf32>
) -> tensor<2x3x8xf32> {
  %n1 = ms.rms_norm %x, %g <epsilon = 0.1>
  %self = ms.attention %n1, %n1, %n1, w_qkv = %w_qkv, w_o = %w <head_num = 2, head_size = 4>
  %a = ms.add %x, %self
  %n2 = ms.rms_norm %a, %g <epsilon = 0.1>
  %cross = ms.attention %n2, %memory, %memory, w_q = %w, w_kv = %w_kv, w_o = %w
      <head_num = 2, head_size = 4>
  %c = ms.add %a, %cross
  %n3 = ms.rms_norm %c, %g <epsilon = 0.1>
  %hidden = ms.linear %n3, %w_m
  %ffn = ms.linear %hidden, %w_p
  %y = ms.add %c, %ffn
  func.return %y : tensor<2x3x8xf32>
}

// CHECK-LABEL: @d2_relu6(
// CHECK:         ms.decoder_layer
// CHECK-SAME:    activation_type = relu6
// CHECK-NEXT:    func.return
func.func @d2_relu6(
    %x: tensor<2x3x8xf32>, %memory: tensor<2x5x8xf32>, %g: tensor<8xf32>, %w_qkv: tensor<8x24xf32>,
    %w_kv: tensor<8x16xf32>, %w: tensor<8x8xf32>, %w_m: tensor<8x12xf32>, %w_p: tensor<12x8xf32>
) -> tensor<2x3x8xf32> {
  %n1 = ms.rms_norm %x, %g <epsilon = 0.1>
  %self = ms.attention %n1, %n1, %n1, w_qkv = %w_qkv, w_o = %w <head_num = 2, head_size = 4>
  %a = ms.add %x, %self
  %n2 = ms.rms_norm %a, %g <epsilon = 0.1>
  %cross = ms.attention %n2, %memory, %memory, w_q = %w, w_kv = %w_kv, w_o = %w
      <head_num = 2, head_size = 4>
  %c = ms.add %a, %cross
  %n3 = ms.rms_norm %c, %g <epsilon = 0.1>
  %hidden = ms.linear %n3, %w_m
  %active = ms.relu6 %hidden
  %ffn = ms.linear %active, %w_p
  %y = ms.add %c, %ffn
  func.return %y : tensor<2x3x8xf32>
}

// D3. Upstream fetches betas that an RMS norm does not have. A zero beta would mean a layer norm.
// CHECK-LABEL: @d3_rms_norm_with_biases_gets_no_beta(
// CHECK:         ms.decoder_layer
// CHECK-SAME:    gamma1 = %g, w_qkv = %w_qkv, b_qkv = %b_qkv
// CHECK-SAME:    gamma2 = %g, encoder_output
// CHECK-SAME:    gamma3 = %g, w_m
// CHECK-NEXT:    func.return
func.func @d3_rms_norm_with_biases_gets_no_beta(
    %x: tensor<2x3x8xf32>, %memory: tensor<2x5x8xf32>, %g: tensor<8xf32>, %w_qkv: tensor<8x24xf32>,
    %w_kv: tensor<8x16xf32>, %w: tensor<8x8xf32>, %w_m: tensor<8x12xf32>, %w_p: tensor<12x8xf32>,
    %b_qkv: tensor<24xf32>
) -> tensor<2x3x8xf32> {
  %n1 = ms.rms_norm %x, %g <epsilon = 0.1>
  %self = ms.attention %n1, %n1, %n1, w_qkv = %w_qkv, w_o = %w, b_qkv = %b_qkv
      <head_num = 2, head_size = 4>
  %a = ms.add %x, %self
  %n2 = ms.rms_norm %a, %g <epsilon = 0.1>
  %cross = ms.attention %n2, %memory, %memory, w_q = %w, w_kv = %w_kv, w_o = %w
      <head_num = 2, head_size = 4>
  %c = ms.add %a, %cross
  %n3 = ms.rms_norm %c, %g <epsilon = 0.1>
  %hidden = ms.linear %n3, %w_m
  %active = ms.relu %hidden
  %ffn = ms.linear %active, %w_p
  %y = ms.add %c, %ffn
  func.return %y : tensor<2x3x8xf32>
}

// D4. Upstream accepts any reduction.
// CHECK-LABEL: @d4_sum_is_not_a_mean(
// CHECK-NOT:     ms.decoder_layer
// CHECK:         func.return
// WHY:           is not fused into a norm: ms.reduce_sum {{.*}} stands where ms.reduce_mean should be
func.func @d4_sum_is_not_a_mean(
    %x: tensor<2x3x8xf32>, %memory: tensor<2x5x8xf32>, %g: tensor<8xf32>, %w_qkv: tensor<8x24xf32>,
    %w_kv: tensor<8x16xf32>, %w: tensor<8x8xf32>, %w_m: tensor<8x12xf32>, %w_p: tensor<12x8xf32>
) -> tensor<2x3x8xf32> {
  %square1 = ms.square %x
  %mean1 = ms.reduce_sum %square1 [-1] <keep_dims = true>
  %eps1 = ms.constant 0.1 : tensor<f32>
  %sum1 = ms.add %mean1, %eps1
  %root1 = ms.sqrt %sum1
  %unit1 = ms.div %x, %root1
  %n1 = ms.mul %unit1, %g
  %self = ms.attention %n1, %n1, %n1, w_qkv = %w_qkv, w_o = %w <head_num = 2, head_size = 4>
  %a = ms.add %x, %self
  %n2 = ms.rms_norm %a, %g <epsilon = 0.1>
  %cross = ms.attention %n2, %memory, %memory, w_q = %w, w_kv = %w_kv, w_o = %w
      <head_num = 2, head_size = 4>
  %c = ms.add %a, %cross
  %n3 = ms.rms_norm %c, %g <epsilon = 0.1>
  %hidden = ms.linear %n3, %w_m
  %active = ms.relu %hidden
  %ffn = ms.linear %active, %w_p
  %y = ms.add %c, %ffn
  func.return %y : tensor<2x3x8xf32>
}

// CHECK-LABEL: @d4_mean_over_another_axis(
// CHECK-NOT:     ms.decoder_layer
// CHECK:         func.return
// WHY:           reduces the axes [1], not just the last
func.func @d4_mean_over_another_axis(
    %x: tensor<2x3x8xf32>, %memory: tensor<2x5x8xf32>, %g: tensor<8xf32>, %w_qkv: tensor<8x24xf32>,
    %w_kv: tensor<8x16xf32>, %w: tensor<8x8xf32>, %w_m: tensor<8x12xf32>, %w_p: tensor<12x8xf32>
) -> tensor<2x3x8xf32> {
  %square1 = ms.square %x
  %mean1 = ms.reduce_mean %square1 [1] <keep_dims = true>
  %eps1 = ms.constant 0.1 : tensor<f32>
  %sum1 = ms.add %mean1, %eps1
  %root1 = ms.sqrt %sum1
  %unit1 = ms.div %x, %root1
  %n1 = ms.mul %unit1, %g
  %self = ms.attention %n1, %n1, %n1, w_qkv = %w_qkv, w_o = %w <head_num = 2, head_size = 4>
  %a = ms.add %x, %self
  %n2 = ms.rms_norm %a, %g <epsilon = 0.1>
  %cross = ms.attention %n2, %memory, %memory, w_q = %w, w_kv = %w_kv, w_o = %w
      <head_num = 2, head_size = 4>
  %c = ms.add %a, %cross
  %n3 = ms.rms_norm %c, %g <epsilon = 0.1>
  %hidden = ms.linear %n3, %w_m
  %active = ms.relu %hidden
  %ffn = ms.linear %active, %w_p
  %y = ms.add %c, %ffn
  func.return %y : tensor<2x3x8xf32>
}

// D5. Upstream reads the first four bytes of epsilon as an f32.
// CHECK-LABEL: @d5_epsilon_is_converted(
// CHECK:         ms.decoder_layer
// CHECK-SAME:    eps_layernorm1 = 0.25
// CHECK-NEXT:    func.return
func.func @d5_epsilon_is_converted(
    %x: tensor<2x3x8xf32>, %memory: tensor<2x5x8xf32>, %g: tensor<8xf32>, %w_qkv: tensor<8x24xf32>,
    %w_kv: tensor<8x16xf32>, %w: tensor<8x8xf32>, %w_m: tensor<8x12xf32>, %w_p: tensor<12x8xf32>
) -> tensor<2x3x8xf32> {
  %square1 = ms.square %x
  %mean1 = ms.reduce_mean %square1 [-1] <keep_dims = true>
  %wide = ms.constant 0.25 : tensor<f64>
  %eps1 = ms.cast %wide <to = f32>
  %sum1 = ms.add %mean1, %eps1
  %root1 = ms.sqrt %sum1
  %unit1 = ms.div %x, %root1
  %n1 = ms.mul %unit1, %g
  %self = ms.attention %n1, %n1, %n1, w_qkv = %w_qkv, w_o = %w <head_num = 2, head_size = 4>
  %a = ms.add %x, %self
  %n2 = ms.rms_norm %a, %g <epsilon = 0.1>
  %cross = ms.attention %n2, %memory, %memory, w_q = %w, w_kv = %w_kv, w_o = %w
      <head_num = 2, head_size = 4>
  %c = ms.add %a, %cross
  %n3 = ms.rms_norm %c, %g <epsilon = 0.1>
  %hidden = ms.linear %n3, %w_m
  %active = ms.relu %hidden
  %ffn = ms.linear %active, %w_p
  %y = ms.add %c, %ffn
  func.return %y : tensor<2x3x8xf32>
}

// CHECK-LABEL: @d5_epsilon_with_several_values(
// CHECK-NOT:     ms.decoder_layer
// CHECK:         func.return
// WHY:           is not a constant with a single value
func.func @d5_epsilon_with_several_values(
    %x: tensor<2x3x8xf32>, %memory: tensor<2x5x8xf32>, %g: tensor<8xf32>, %w_qkv: tensor<8x24xf32>,
    %w_kv: tensor<8x16xf32>, %w: tensor<8x8xf32>, %w_m: tensor<8x12xf32>, %w_p: tensor<12x8xf32>
) -> tensor<2x3x8xf32> {
  %square1 = ms.square %x
  %mean1 = ms.reduce_mean %square1 [-1] <keep_dims = true>
  %eps1 = ms.constant [[0.1], [0.2], [0.3]] : tensor<3x1xf32>
  %sum1 = ms.add %mean1, %eps1
  %root1 = ms.sqrt %sum1
  %unit1 = ms.div %x, %root1
  %n1 = ms.mul %unit1, %g
  %self = ms.attention %n1, %n1, %n1, w_qkv = %w_qkv, w_o = %w <head_num = 2, head_size = 4>
  %a = ms.add %x, %self
  %n2 = ms.rms_norm %a, %g <epsilon = 0.1>
  %cross = ms.attention %n2, %memory, %memory, w_q = %w, w_kv = %w_kv, w_o = %w
      <head_num = 2, head_size = 4>
  %c = ms.add %a, %cross
  %n3 = ms.rms_norm %c, %g <epsilon = 0.1>
  %hidden = ms.linear %n3, %w_m
  %active = ms.relu %hidden
  %ffn = ms.linear %active, %w_p
  %y = ms.add %c, %ffn
  func.return %y : tensor<2x3x8xf32>
}

// D6. Upstream drops activations that were folded into an addition or a product.
// CHECK-LABEL: @d6_activation_after_the_layer_stays(
// CHECK:         ms.decoder_layer
// CHECK-NEXT:    %y = ms.relu
func.func @d6_activation_after_the_layer_stays(
    %x: tensor<2x3x8xf32>, %memory: tensor<2x5x8xf32>, %g: tensor<8xf32>, %w_qkv: tensor<8x24xf32>,
    %w_kv: tensor<8x16xf32>, %w: tensor<8x8xf32>, %w_m: tensor<8x12xf32>, %w_p: tensor<12x8xf32>
) -> tensor<2x3x8xf32> {
  %n1 = ms.rms_norm %x, %g <epsilon = 0.1>
  %self = ms.attention %n1, %n1, %n1, w_qkv = %w_qkv, w_o = %w <head_num = 2, head_size = 4>
  %a = ms.add %x, %self
  %n2 = ms.rms_norm %a, %g <epsilon = 0.1>
  %cross = ms.attention %n2, %memory, %memory, w_q = %w, w_kv = %w_kv, w_o = %w
      <head_num = 2, head_size = 4>
  %c = ms.add %a, %cross
  %n3 = ms.rms_norm %c, %g <epsilon = 0.1>
  %hidden = ms.linear %n3, %w_m
  %active = ms.relu %hidden
  %ffn = ms.linear %active, %w_p
  %sum = ms.add %c, %ffn
  %y = ms.relu %sum
  func.return %y : tensor<2x3x8xf32>
}

// CHECK-LABEL: @d6_activation_inside_the_layer(
// CHECK-NOT:     ms.decoder_layer
// CHECK:         func.return
// WHY:           goes to ms.relu {{.*}}, not to a fused norm
func.func @d6_activation_inside_the_layer(
    %x: tensor<2x3x8xf32>, %memory: tensor<2x5x8xf32>, %g: tensor<8xf32>, %w_qkv: tensor<8x24xf32>,
    %w_kv: tensor<8x16xf32>, %w: tensor<8x8xf32>, %w_m: tensor<8x12xf32>, %w_p: tensor<12x8xf32>
) -> tensor<2x3x8xf32> {
  %n1 = ms.rms_norm %x, %g <epsilon = 0.1>
  %self = ms.attention %n1, %n1, %n1, w_qkv = %w_qkv, w_o = %w <head_num = 2, head_size = 4>
  %sum = ms.add %x, %self
  %a = ms.relu %sum
  %n2 = ms.rms_norm %a, %g <epsilon = 0.1>
  %cross = ms.attention %n2, %memory, %memory, w_q = %w, w_kv = %w_kv, w_o = %w
      <head_num = 2, head_size = 4>
  %c = ms.add %a, %cross
  %n3 = ms.rms_norm %c, %g <epsilon = 0.1>
  %hidden = ms.linear %n3, %w_m
  %active = ms.relu %hidden
  %ffn = ms.linear %active, %w_p
  %y = ms.add %c, %ffn
  func.return %y : tensor<2x3x8xf32>
}

// D7. Upstream ignores `transpose_b`, and takes E for the hidden size.
// CHECK-LABEL: @d7_transposed_weight(
// CHECK:         ms.decoder_layer
// CHECK-SAME:    w_m = %flipped
// CHECK-SAME:    ffn_hidden_size = 12
// CHECK-NEXT:    func.return
func.func @d7_transposed_weight(
    %x: tensor<2x3x8xf32>, %memory: tensor<2x5x8xf32>, %g: tensor<8xf32>, %w_qkv: tensor<8x24xf32>,
    %w_kv: tensor<8x16xf32>, %w: tensor<8x8xf32>, %w_p: tensor<12x8xf32>, %w_mt: tensor<12x8xf32>
) -> tensor<2x3x8xf32> {
  %n1 = ms.rms_norm %x, %g <epsilon = 0.1>
  %self = ms.attention %n1, %n1, %n1, w_qkv = %w_qkv, w_o = %w <head_num = 2, head_size = 4>
  %a = ms.add %x, %self
  %n2 = ms.rms_norm %a, %g <epsilon = 0.1>
  %cross = ms.attention %n2, %memory, %memory, w_q = %w, w_kv = %w_kv, w_o = %w
      <head_num = 2, head_size = 4>
  %c = ms.add %a, %cross
  %n3 = ms.rms_norm %c, %g <epsilon = 0.1>
  %flipped = ms.transpose %w_mt [1, 0]
  %hidden = ms.matmul %n3, %flipped
  %active = ms.relu %hidden
  %ffn = ms.linear %active, %w_p
  %y = ms.add %c, %ffn
  func.return %y : tensor<2x3x8xf32>
}

// D8. Upstream matches any result of an op, and any axes of a norm.
// CHECK-LABEL: @d8_another_result_of_the_attention(
// CHECK-NOT:     ms.decoder_layer
// CHECK:         func.return
// WHY:           is not used, not to a residual addition
func.func @d8_another_result_of_the_attention(
    %x: tensor<2x3x8xf32>, %memory: tensor<2x5x8xf32>, %g: tensor<8xf32>, %w_qkv: tensor<8x24xf32>,
    %w_kv: tensor<8x16xf32>, %w: tensor<8x8xf32>, %w_m: tensor<8x12xf32>, %w_p: tensor<12x8xf32>
) -> tensor<2x3x8xf32> {
  %n1 = ms.rms_norm %x, %g <epsilon = 0.1>
  %unused, %keys, %values = ms.attention %n1, %n1, %n1, w_qkv = %w_qkv, w_o = %w
      <head_num = 2, head_size = 4, return_kv = true>
  %self = ms.reshape %values [2, 3, 8]
  %a = ms.add %x, %self
  %n2 = ms.rms_norm %a, %g <epsilon = 0.1>
  %cross = ms.attention %n2, %memory, %memory, w_q = %w, w_kv = %w_kv, w_o = %w
      <head_num = 2, head_size = 4>
  %c = ms.add %a, %cross
  %n3 = ms.rms_norm %c, %g <epsilon = 0.1>
  %hidden = ms.linear %n3, %w_m
  %active = ms.relu %hidden
  %ffn = ms.linear %active, %w_p
  %y = ms.add %c, %ffn
  func.return %y : tensor<2x3x8xf32>
}

// CHECK-LABEL: @d8_norm_over_two_axes(
// CHECK-NOT:     ms.decoder_layer
// CHECK:         func.return
// WHY:           is neither that value nor the input of a fused norm
func.func @d8_norm_over_two_axes(
    %x: tensor<2x3x8xf32>, %memory: tensor<2x5x8xf32>, %g: tensor<8xf32>, %w_qkv: tensor<8x24xf32>,
    %w_kv: tensor<8x16xf32>, %w: tensor<8x8xf32>, %w_m: tensor<8x12xf32>, %w_p: tensor<12x8xf32>
) -> tensor<2x3x8xf32> {
  %flat = ms.reshape %x [2, 24]
  %normed = ms.rms_norm %flat <epsilon = 0.1>
  %n1 = ms.reshape %normed [2, 3, 8]
  %self = ms.attention %n1, %n1, %n1, w_qkv = %w_qkv, w_o = %w <head_num = 2, head_size = 4>
  %a = ms.add %x, %self
  %n2 = ms.rms_norm %a, %g <epsilon = 0.1>
  %cross = ms.attention %n2, %memory, %memory, w_q = %w, w_kv = %w_kv, w_o = %w
      <head_num = 2, head_size = 4>
  %c = ms.add %a, %cross
  %n3 = ms.rms_norm %c, %g <epsilon = 0.1>
  %hidden = ms.linear %n3, %w_m
  %active = ms.relu %hidden
  %ffn = ms.linear %active, %w_p
  %y = ms.add %c, %ffn
  func.return %y : tensor<2x3x8xf32>
}

// CHECK-LABEL: @d8_gamma_for_each_token(
// CHECK-NOT:     ms.decoder_layer
// CHECK:         func.return
// WHY:           which reads ms.mul
func.func @d8_gamma_for_each_token(
    %x: tensor<2x3x8xf32>, %memory: tensor<2x5x8xf32>, %g: tensor<8xf32>, %w_qkv: tensor<8x24xf32>,
    %w_kv: tensor<8x16xf32>, %w: tensor<8x8xf32>, %w_m: tensor<8x12xf32>, %w_p: tensor<12x8xf32>,
    %plane: tensor<3x8xf32>
) -> tensor<2x3x8xf32> {
  %normed = ms.rms_norm %x <epsilon = 0.1>
  %n1 = ms.mul %normed, %plane
  %self = ms.attention %n1, %n1, %n1, w_qkv = %w_qkv, w_o = %w <head_num = 2, head_size = 4>
  %a = ms.add %x, %self
  %n2 = ms.rms_norm %a, %g <epsilon = 0.1>
  %cross = ms.attention %n2, %memory, %memory, w_q = %w, w_kv = %w_kv, w_o = %w
      <head_num = 2, head_size = 4>
  %c = ms.add %a, %cross
  %n3 = ms.rms_norm %c, %g <epsilon = 0.1>
  %hidden = ms.linear %n3, %w_m
  %active = ms.relu %hidden
  %ffn = ms.linear %active, %w_p
  %y = ms.add %c, %ffn
  func.return %y : tensor<2x3x8xf32>
}

// D9. Upstream uses the self-attention's heads for both.
// CHECK-LABEL: @d9_other_heads_in_the_cross_attention(
// CHECK-NOT:     ms.decoder_layer
// CHECK:         func.return
// WHY:           has 4 heads of size 2, but the self-attention has 2 heads of size 4
func.func @d9_other_heads_in_the_cross_attention(
    %x: tensor<2x3x8xf32>, %memory: tensor<2x5x8xf32>, %g: tensor<8xf32>, %w_qkv: tensor<8x24xf32>,
    %w_kv: tensor<8x16xf32>, %w: tensor<8x8xf32>, %w_m: tensor<8x12xf32>, %w_p: tensor<12x8xf32>
) -> tensor<2x3x8xf32> {
  %n1 = ms.rms_norm %x, %g <epsilon = 0.1>
  %self = ms.attention %n1, %n1, %n1, w_qkv = %w_qkv, w_o = %w <head_num = 2, head_size = 4>
  %a = ms.add %x, %self
  %n2 = ms.rms_norm %a, %g <epsilon = 0.1>
  %cross = ms.attention %n2, %memory, %memory, w_q = %w, w_kv = %w_kv, w_o = %w
      <head_num = 4, head_size = 2>
  %c = ms.add %a, %cross
  %n3 = ms.rms_norm %c, %g <epsilon = 0.1>
  %hidden = ms.linear %n3, %w_m
  %active = ms.relu %hidden
  %ffn = ms.linear %active, %w_p
  %y = ms.add %c, %ffn
  func.return %y : tensor<2x3x8xf32>
}

// D10. Upstream accepts any target of its reshapes.
// CHECK-LABEL: @d10_reshape_that_changes_the_width(
// CHECK-NOT:     ms.decoder_layer
// CHECK:         func.return
// WHY:           goes to ms.reshape {{.*}}, not to a residual addition
func.func @d10_reshape_that_changes_the_width(
    %x: tensor<2x3x8xf32>, %memory: tensor<2x5x8xf32>, %g: tensor<8xf32>, %w_qkv: tensor<8x24xf32>,
    %w_kv: tensor<8x16xf32>, %w: tensor<8x8xf32>, %w_m: tensor<8x12xf32>, %w_p: tensor<12x8xf32>
) -> tensor<2x8x3xf32> {
  %n1 = ms.rms_norm %x, %g <epsilon = 0.1>
  %self = ms.attention %n1, %n1, %n1, w_qkv = %w_qkv, w_o = %w <head_num = 2, head_size = 4>
  %a = ms.add %x, %self
  %n2 = ms.rms_norm %a, %g <epsilon = 0.1>
  %cross = ms.attention %n2, %memory, %memory, w_q = %w, w_kv = %w_kv, w_o = %w
      <head_num = 2, head_size = 4>
  %c = ms.add %a, %cross
  %n3 = ms.rms_norm %c, %g <epsilon = 0.1>
  %hidden = ms.linear %n3, %w_m
  %active = ms.relu %hidden
  %ffn = ms.linear %active, %w_p
  %skip = ms.reshape %c [2, 8, 3]
  %update = ms.reshape %ffn [2, 8, 3]
  %y = ms.add %skip, %update
  func.return %y : tensor<2x8x3xf32>
}

// CHECK-LABEL: @d10_result_of_another_shape(
// CHECK:         ms.decoder_layer
// CHECK-SAME:    : tensor<2x3x8xf32>
// CHECK-NEXT:    %y = ms.reshape {{.*}} [3, 2, 8]
func.func @d10_result_of_another_shape(
    %x: tensor<2x3x8xf32>, %memory: tensor<2x5x8xf32>, %g: tensor<8xf32>, %w_qkv: tensor<8x24xf32>,
    %w_kv: tensor<8x16xf32>, %w: tensor<8x8xf32>, %w_m: tensor<8x12xf32>, %w_p: tensor<12x8xf32>
) -> tensor<3x2x8xf32> {
  %n1 = ms.rms_norm %x, %g <epsilon = 0.1>
  %self = ms.attention %n1, %n1, %n1, w_qkv = %w_qkv, w_o = %w <head_num = 2, head_size = 4>
  %a = ms.add %x, %self
  %n2 = ms.rms_norm %a, %g <epsilon = 0.1>
  %cross = ms.attention %n2, %memory, %memory, w_q = %w, w_kv = %w_kv, w_o = %w
      <head_num = 2, head_size = 4>
  %c = ms.add %a, %cross
  %n3 = ms.rms_norm %c, %g <epsilon = 0.1>
  %hidden = ms.linear %n3, %w_m
  %active = ms.relu %hidden
  %ffn = ms.linear %active, %w_p
  %skip = ms.reshape %c [3, 2, 8]
  %update = ms.reshape %ffn [3, 2, 8]
  %y = ms.add %skip, %update
  func.return %y : tensor<3x2x8xf32>
}

// CHECK-LABEL: @d10_masks_that_group_the_tokens_differently(
// CHECK-NOT:     ms.decoder_layer
// CHECK:         func.return
// WHY:           groups the tokens into other sequences than the self-attention does
func.func @d10_masks_that_group_the_tokens_differently(
    %x: tensor<2x3x8xf32>, %memory: tensor<2x5x8xf32>, %g: tensor<8xf32>, %w_qkv: tensor<8x24xf32>,
    %w_kv: tensor<8x16xf32>, %w: tensor<8x8xf32>, %w_m: tensor<8x12xf32>, %w_p: tensor<12x8xf32>,
    %flat_mask: tensor<3x2x2xf32>
) -> tensor<2x3x8xf32> {
  %r = ms.reshape %x [6, 8]
  %n1 = ms.rms_norm %r, %g <epsilon = 0.1>
  %self = ms.attention %n1, %n1, %n1, w_qkv = %w_qkv, w_o = %w, mask = %flat_mask
      <head_num = 2, head_size = 4>
  %sum = ms.add %r, %self
  %a = ms.reshape %sum [2, 3, 8]
  %n2 = ms.rms_norm %a, %g <epsilon = 0.1>
  %cross = ms.attention %n2, %memory, %memory, w_q = %w, w_kv = %w_kv, w_o = %w
      <head_num = 2, head_size = 4>
  %c = ms.add %a, %cross
  %n3 = ms.rms_norm %c, %g <epsilon = 0.1>
  %hidden = ms.linear %n3, %w_m
  %active = ms.relu %hidden
  %ffn = ms.linear %active, %w_p
  %y = ms.add %c, %ffn
  func.return %y : tensor<2x3x8xf32>
}

// D11. Upstream drops GELU's `approximate`.
// CHECK-LABEL: @d11_approximate_gelu(
// CHECK:         ms.decoder_layer
// CHECK-SAME:    ffn_hidden_size = 12, approximate = true
// CHECK-NEXT:    func.return
func.func @d11_approximate_gelu(
    %x: tensor<2x3x8xf32>, %memory: tensor<2x5x8xf32>, %g: tensor<8xf32>, %w_qkv: tensor<8x24xf32>,
    %w_kv: tensor<8x16xf32>, %w: tensor<8x8xf32>, %w_m: tensor<8x12xf32>, %w_p: tensor<12x8xf32>
) -> tensor<2x3x8xf32> {
  %n1 = ms.rms_norm %x, %g <epsilon = 0.1>
  %self = ms.attention %n1, %n1, %n1, w_qkv = %w_qkv, w_o = %w <head_num = 2, head_size = 4>
  %a = ms.add %x, %self
  %n2 = ms.rms_norm %a, %g <epsilon = 0.1>
  %cross = ms.attention %n2, %memory, %memory, w_q = %w, w_kv = %w_kv, w_o = %w
      <head_num = 2, head_size = 4>
  %c = ms.add %a, %cross
  %n3 = ms.rms_norm %c, %g <epsilon = 0.1>
  %hidden = ms.linear %n3, %w_m
  %active = ms.gelu %hidden <approximate = true>
  %ffn = ms.linear %active, %w_p
  %y = ms.add %c, %ffn
  func.return %y : tensor<2x3x8xf32>
}
