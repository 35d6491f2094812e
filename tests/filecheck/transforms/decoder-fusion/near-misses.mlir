// RUN: ms-opt --pass decoder-fusion --explain %s 2> %t | filecheck %s
// RUN: filecheck %s --check-prefix=WHY --input-file %t

// One case for each condition of the layer match, with the reason that --explain gives.

// CHECK-LABEL: @the_layer_that_the_others_differ_from(
// CHECK:         ms.decoder_layer
// CHECK-NEXT:    func.return
func.func @the_layer_that_the_others_differ_from(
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
  %y = ms.add %c, %ffn
  func.return %y : tensor<2x3x8xf32>
}

// CHECK-LABEL: @values_from_another_tensor(
// CHECK-NOT:     ms.decoder_layer
// CHECK:         func.return
// WHY:           takes its queries, keys and values from different tensors
func.func @values_from_another_tensor(
    %x: tensor<2x3x8xf32>, %memory: tensor<2x5x8xf32>, %g: tensor<8xf32>, %w_qkv: tensor<8x24xf32>,
    %w_kv: tensor<8x16xf32>, %w: tensor<8x8xf32>, %w_m: tensor<8x12xf32>, %w_p: tensor<12x8xf32>
) -> tensor<2x3x8xf32> {
  %n1 = ms.rms_norm %x, %g <epsilon = 0.1>
  %self = ms.attention %n1, %n1, %x, w_qkv = %w_qkv, w_o = %w <head_num = 2, head_size = 4>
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

// CHECK-LABEL: @subtraction_for_a_residual(
// CHECK-NOT:     ms.decoder_layer
// CHECK:         func.return
// WHY:           goes to ms.sub {{.*}}, not to a residual addition
func.func @subtraction_for_a_residual(
    %x: tensor<2x3x8xf32>, %memory: tensor<2x5x8xf32>, %g: tensor<8xf32>, %w_qkv: tensor<8x24xf32>,
    %w_kv: tensor<8x16xf32>, %w: tensor<8x8xf32>, %w_m: tensor<8x12xf32>, %w_p: tensor<12x8xf32>
) -> tensor<2x3x8xf32> {
  %n1 = ms.rms_norm %x, %g <epsilon = 0.1>
  %self = ms.attention %n1, %n1, %n1, w_qkv = %w_qkv, w_o = %w <head_num = 2, head_size = 4>
  %a = ms.sub %x, %self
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

// CHECK-LABEL: @residual_that_broadcasts(
// CHECK-NOT:     ms.decoder_layer
// CHECK:         func.return
// WHY:           broadcasts an operand
func.func @residual_that_broadcasts(
    %x: tensor<2x3x8xf32>, %memory: tensor<2x5x8xf32>, %g: tensor<8xf32>, %w_qkv: tensor<8x24xf32>,
    %w_kv: tensor<8x16xf32>, %w: tensor<8x8xf32>, %w_m: tensor<8x12xf32>, %w_p: tensor<12x8xf32>,
    %row: tensor<1x1x8xf32>
) -> tensor<2x3x8xf32> {
  %n1 = ms.rms_norm %x, %g <epsilon = 0.1>
  %self = ms.attention %n1, %n1, %n1, w_qkv = %w_qkv, w_o = %w <head_num = 2, head_size = 4>
  %a = ms.add %row, %self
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

// CHECK-LABEL: @residual_from_an_earlier_sublayer(
// CHECK-NOT:     ms.decoder_layer
// CHECK:         func.return
// WHY:           the input %x is added to ms.attention
func.func @residual_from_an_earlier_sublayer(
    %x: tensor<2x3x8xf32>, %memory: tensor<2x5x8xf32>, %g: tensor<8xf32>, %w_qkv: tensor<8x24xf32>,
    %w_kv: tensor<8x16xf32>, %w: tensor<8x8xf32>, %w_m: tensor<8x12xf32>, %w_p: tensor<12x8xf32>
) -> tensor<2x3x8xf32> {
  %n1 = ms.rms_norm %x, %g <epsilon = 0.1>
  %self = ms.attention %n1, %n1, %n1, w_qkv = %w_qkv, w_o = %w <head_num = 2, head_size = 4>
  %a = ms.add %x, %self
  %n2 = ms.rms_norm %a, %g <epsilon = 0.1>
  %cross = ms.attention %n2, %memory, %memory, w_q = %w, w_kv = %w_kv, w_o = %w
      <head_num = 2, head_size = 4>
  %c = ms.add %x, %cross
  %n3 = ms.rms_norm %c, %g <epsilon = 0.1>
  %hidden = ms.linear %n3, %w_m
  %active = ms.relu %hidden
  %ffn = ms.linear %active, %w_p
  %y = ms.add %c, %ffn
  func.return %y : tensor<2x3x8xf32>
}

// CHECK-LABEL: @residuals_from_both_sides_of_the_norms(
// CHECK-NOT:     ms.decoder_layer
// CHECK:         func.return
// WHY:           takes its residual from after the norm, unlike the first
func.func @residuals_from_both_sides_of_the_norms(
    %x: tensor<2x3x8xf32>, %memory: tensor<2x5x8xf32>, %g: tensor<8xf32>, %w_qkv: tensor<8x24xf32>,
    %w_kv: tensor<8x16xf32>, %w: tensor<8x8xf32>, %w_m: tensor<8x12xf32>, %w_p: tensor<12x8xf32>
) -> tensor<2x3x8xf32> {
  %n1 = ms.rms_norm %x, %g <epsilon = 0.1>
  %self = ms.attention %n1, %n1, %n1, w_qkv = %w_qkv, w_o = %w <head_num = 2, head_size = 4>
  %a = ms.add %x, %self
  %n2 = ms.rms_norm %a, %g <epsilon = 0.1>
  %cross = ms.attention %n2, %memory, %memory, w_q = %w, w_kv = %w_kv, w_o = %w
      <head_num = 2, head_size = 4>
  %c = ms.add %n2, %cross
  %n3 = ms.rms_norm %c, %g <epsilon = 0.1>
  %hidden = ms.linear %n3, %w_m
  %active = ms.relu %hidden
  %ffn = ms.linear %active, %w_p
  %y = ms.add %c, %ffn
  func.return %y : tensor<2x3x8xf32>
}

// CHECK-LABEL: @sublayer_without_a_norm(
// CHECK-NOT:     ms.decoder_layer
// CHECK:         func.return
// WHY:           not to a fused norm
func.func @sublayer_without_a_norm(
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
  %hidden = ms.linear %c, %w_m
  %active = ms.relu %hidden
  %ffn = ms.linear %active, %w_p
  %y = ms.add %c, %ffn
  func.return %y : tensor<2x3x8xf32>
}

// CHECK-LABEL: @post_norm_without_its_last_norm(
// CHECK-NOT:     ms.decoder_layer
// CHECK:         func.return
// WHY:           so the layer has one norm too few
func.func @post_norm_without_its_last_norm(
    %x: tensor<2x3x8xf32>, %memory: tensor<2x5x8xf32>, %g: tensor<8xf32>, %b: tensor<8xf32>,
    %w_qkv: tensor<8x24xf32>, %w_kv: tensor<8x16xf32>, %w: tensor<8x8xf32>, %w_m: tensor<8x12xf32>,
    %w_p: tensor<12x8xf32>
) -> tensor<2x3x8xf32> {
  %self = ms.attention %x, %x, %x, w_qkv = %w_qkv, w_o = %w <head_num = 2, head_size = 4>
  %a = ms.add %x, %self
  %n1 = ms.layer_norm %a, %g, %b <epsilon = 0.1>
  %cross = ms.attention %n1, %memory, %memory, w_q = %w, w_kv = %w_kv, w_o = %w
      <head_num = 2, head_size = 4>
  %c = ms.add %cross, %n1
  %n2 = ms.layer_norm %c, %g, %b <epsilon = 0.2>
  %ffn = ms.feed_forward %n2, w_m = %w_m, w_p = %w_p
  %y = ms.add %n2, %ffn
  func.return %y : tensor<2x3x8xf32>
}

// CHECK-LABEL: @activation_that_no_layer_has(
// CHECK-NOT:     ms.decoder_layer
// CHECK:         func.return
// WHY:           goes to ms.linear {{.*}}, not to a fused feed-forward
func.func @activation_that_no_layer_has(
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
  %active = ms.sin %hidden
  %ffn = ms.linear %active, %w_p
  %y = ms.add %c, %ffn
  func.return %y : tensor<2x3x8xf32>
}

// CHECK-LABEL: @second_self_attention(
// CHECK-NOT:     ms.decoder_layer
// CHECK:         func.return
// WHY:           is a second self-attention
func.func @second_self_attention(
    %x: tensor<2x3x8xf32>, %g: tensor<8xf32>, %w_qkv: tensor<8x24xf32>, %w: tensor<8x8xf32>,
    %w_m: tensor<8x12xf32>, %w_p: tensor<12x8xf32>
) -> tensor<2x3x8xf32> {
  %n1 = ms.rms_norm %x, %g <epsilon = 0.1>
  %self = ms.attention %n1, %n1, %n1, w_qkv = %w_qkv, w_o = %w <head_num = 2, head_size = 4>
  %a = ms.add %x, %self
  %n2 = ms.rms_norm %a, %g <epsilon = 0.1>
  %cross = ms.attention %n2, %n2, %n2, w_qkv = %w_qkv, w_o = %w
      <head_num = 2, head_size = 4>
  %c = ms.add %a, %cross
  %n3 = ms.rms_norm %c, %g <epsilon = 0.1>
  %hidden = ms.linear %n3, %w_m
  %active = ms.relu %hidden
  %ffn = ms.linear %active, %w_p
  %y = ms.add %c, %ffn
  func.return %y : tensor<2x3x8xf32>
}

// CHECK-LABEL: @cross_values_from_another_tensor(
// CHECK-NOT:     ms.decoder_layer
// CHECK:         func.return
// WHY:           takes its keys and its values from different tensors
func.func @cross_values_from_another_tensor(
    %x: tensor<2x3x8xf32>, %memory: tensor<2x5x8xf32>, %other: tensor<2x5x8xf32>, %g: tensor<8xf32>,
    %w_qkv: tensor<8x24xf32>, %w_kv: tensor<8x16xf32>, %w: tensor<8x8xf32>, %w_m: tensor<8x12xf32>,
    %w_p: tensor<12x8xf32>
) -> tensor<2x3x8xf32> {
  %n1 = ms.rms_norm %x, %g <epsilon = 0.1>
  %self = ms.attention %n1, %n1, %n1, w_qkv = %w_qkv, w_o = %w <head_num = 2, head_size = 4>
  %a = ms.add %x, %self
  %n2 = ms.rms_norm %a, %g <epsilon = 0.1>
  %cross = ms.attention %n2, %memory, %other, w_q = %w, w_kv = %w_kv, w_o = %w
      <head_num = 2, head_size = 4>
  %c = ms.add %a, %cross
  %n3 = ms.rms_norm %c, %g <epsilon = 0.1>
  %hidden = ms.linear %n3, %w_m
  %active = ms.relu %hidden
  %ffn = ms.linear %active, %w_p
  %y = ms.add %c, %ffn
  func.return %y : tensor<2x3x8xf32>
}

// CHECK-LABEL: @cross_attention_along_the_batch(
// CHECK-NOT:     ms.decoder_layer
// CHECK:         func.return
// WHY:           groups the tokens into other sequences
func.func @cross_attention_along_the_batch(
    %x: tensor<2x3x8xf32>, %g: tensor<8xf32>, %w_qkv: tensor<8x24xf32>, %w_kv: tensor<8x16xf32>,
    %w: tensor<8x8xf32>, %w_m: tensor<8x12xf32>, %w_p: tensor<12x8xf32>
) -> tensor<2x3x8xf32> {
  %n1 = ms.rms_norm %x, %g <epsilon = 0.1>
  %self = ms.attention %n1, %n1, %n1, w_qkv = %w_qkv, w_o = %w <head_num = 2, head_size = 4>
  %a = ms.add %x, %self
  %n2 = ms.rms_norm %a, %g <epsilon = 0.1>
  %cross = ms.attention %n2, %x, %x, w_q = %w, w_kv = %w_kv, w_o = %w
      <head_num = 2, head_size = 4, sequence_first = true>
  %c = ms.add %a, %cross
  %n3 = ms.rms_norm %c, %g <epsilon = 0.1>
  %hidden = ms.linear %n3, %w_m
  %active = ms.relu %hidden
  %ffn = ms.linear %active, %w_p
  %y = ms.add %c, %ffn
  func.return %y : tensor<2x3x8xf32>
}

// CHECK-LABEL: @third_attention(
// CHECK-NOT:     ms.decoder_layer
// CHECK:         func.return
// WHY:           is a third attention, where a feed-forward should be
func.func @third_attention(
    %x: tensor<2x3x8xf32>, %memory: tensor<2x5x8xf32>, %other: tensor<2x5x8xf32>, %g: tensor<8xf32>,
    %w_qkv: tensor<8x24xf32>, %w_kv: tensor<8x16xf32>, %w: tensor<8x8xf32>
) -> tensor<2x3x8xf32> {
  %n1 = ms.rms_norm %x, %g <epsilon = 0.1>
  %self = ms.attention %n1, %n1, %n1, w_qkv = %w_qkv, w_o = %w <head_num = 2, head_size = 4>
  %a = ms.add %x, %self
  %n2 = ms.rms_norm %a, %g <epsilon = 0.1>
  %cross = ms.attention %n2, %memory, %memory, w_q = %w, w_kv = %w_kv, w_o = %w
      <head_num = 2, head_size = 4>
  %c = ms.add %a, %cross
  %n3 = ms.rms_norm %c, %g <epsilon = 0.1>
  %ffn = ms.attention %n3, %other, %other, w_q = %w, w_kv = %w_kv, w_o = %w
      <head_num = 2, head_size = 4>
  %y = ms.add %c, %ffn
  func.return %y : tensor<2x3x8xf32>
}

// CHECK-LABEL: @two_kinds_of_norm(
// CHECK-NOT:     ms.decoder_layer
// CHECK:         func.return
// WHY:           is another kind of norm than the first
func.func @two_kinds_of_norm(
    %x: tensor<2x3x8xf32>, %memory: tensor<2x5x8xf32>, %g: tensor<8xf32>, %b: tensor<8xf32>,
    %w_qkv: tensor<8x24xf32>, %w_kv: tensor<8x16xf32>, %w: tensor<8x8xf32>, %w_m: tensor<8x12xf32>,
    %w_p: tensor<12x8xf32>
) -> tensor<2x3x8xf32> {
  %n1 = ms.rms_norm %x, %g <epsilon = 0.1>
  %self = ms.attention %n1, %n1, %n1, w_qkv = %w_qkv, w_o = %w <head_num = 2, head_size = 4>
  %a = ms.add %x, %self
  %n2 = ms.layer_norm %a, %g, %b <epsilon = 0.1>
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

// CHECK-LABEL: @rms_norm_with_a_beta(
// CHECK-NOT:     ms.decoder_layer
// CHECK:         func.return
// WHY:           is an RMS norm with a beta
func.func @rms_norm_with_a_beta(
    %x: tensor<2x3x8xf32>, %memory: tensor<2x5x8xf32>, %g: tensor<8xf32>, %b: tensor<8xf32>,
    %w_qkv: tensor<8x24xf32>, %w_kv: tensor<8x16xf32>, %w: tensor<8x8xf32>, %w_m: tensor<8x12xf32>,
    %w_p: tensor<12x8xf32>
) -> tensor<2x3x8xf32> {
  %n1 = ms.rms_norm %x, %g <epsilon = 0.1>
  %self = ms.attention %n1, %n1, %n1, w_qkv = %w_qkv, w_o = %w <head_num = 2, head_size = 4>
  %a = ms.add %x, %self
  %n2 = ms.rms_norm %a, %g, %b <epsilon = 0.1>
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

// CHECK-LABEL: @no_cross_attention(
// CHECK-NOT:     ms.decoder_layer
// CHECK:         func.return
// WHY:           starts a layer for encoder-fusion, which has not run
func.func @no_cross_attention(
    %x: tensor<2x3x8xf32>, %g: tensor<8xf32>, %w_qkv: tensor<8x24xf32>, %w: tensor<8x8xf32>,
    %w_m: tensor<8x12xf32>, %w_p: tensor<12x8xf32>
) -> tensor<2x3x8xf32> {
  %n1 = ms.rms_norm %x, %g <epsilon = 0.1>
  %self = ms.attention %n1, %n1, %n1, w_qkv = %w_qkv, w_o = %w <head_num = 2, head_size = 4>
  %a = ms.add %x, %self
  %n3 = ms.rms_norm %a, %g <epsilon = 0.1>
  %hidden = ms.linear %n3, %w_m
  %active = ms.relu %hidden
  %ffn = ms.linear %active, %w_p
  %y = ms.add %a, %ffn
  func.return %y : tensor<2x3x8xf32>
}

// CHECK-LABEL: @capped_scores(
// CHECK-NOT:     ms.decoder_layer
// CHECK:         func.return
// WHY:           caps its scores, which a layer op does not
func.func @capped_scores(
    %x: tensor<2x3x8xf32>, %memory: tensor<2x5x8xf32>, %g: tensor<8xf32>, %w_qkv: tensor<8x24xf32>,
    %w_kv: tensor<8x16xf32>, %w: tensor<8x8xf32>, %w_m: tensor<8x12xf32>, %w_p: tensor<12x8xf32>
) -> tensor<2x3x8xf32> {
  %n1 = ms.rms_norm %x, %g <epsilon = 0.1>
  %self = ms.attention %n1, %n1, %n1, w_qkv = %w_qkv, w_o = %w <head_num = 2, head_size = 4>
  %a = ms.add %x, %self
  %n2 = ms.rms_norm %a, %g <epsilon = 0.1>
  %cross = ms.attention %n2, %memory, %memory, w_q = %w, w_kv = %w_kv, w_o = %w
      <head_num = 2, head_size = 4, softcap = 2.0>
  %c = ms.add %a, %cross
  %n3 = ms.rms_norm %c, %g <epsilon = 0.1>
  %hidden = ms.linear %n3, %w_m
  %active = ms.relu %hidden
  %ffn = ms.linear %active, %w_p
  %y = ms.add %c, %ffn
  func.return %y : tensor<2x3x8xf32>
}
