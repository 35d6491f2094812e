// RUN: ms-opt --pass decoder-fusion %s | filecheck %s

// CHECK-LABEL: @textbook_post_norm(
// CHECK:         ms.decoder_layer
// CHECK-SAME:    norm_after = true, eps_layernorm1 = 0.1, eps_layernorm2 = 0.2
// CHECK-SAME:    eps_layernorm3 = 0.3
// CHECK-NEXT:    func.return
func.func @textbook_post_norm(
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
  %sum = ms.add %n2, %ffn
  %y = ms.layer_norm %sum, %g, %b <epsilon = 0.3>
  func.return %y : tensor<2x3x8xf32>
}

// The first layer must not take the norm that starts the second for its own last.
// CHECK-LABEL: @stack_of_upstream_post_layers(
// CHECK-NEXT:    %first = ms.decoder_layer %x, {{.*}} post_layernorm = true
// CHECK-NEXT:    %y = ms.decoder_layer %first, {{.*}} post_layernorm = true
// CHECK-NEXT:    func.return
func.func @stack_of_upstream_post_layers(
    %x: tensor<2x3x8xf32>, %memory: tensor<2x5x8xf32>, %g: tensor<8xf32>, %b: tensor<8xf32>,
    %w_qkv: tensor<8x24xf32>, %w_kv: tensor<8x16xf32>, %w: tensor<8x8xf32>, %w_m: tensor<8x12xf32>,
    %w_p: tensor<12x8xf32>
) -> tensor<2x3x8xf32> {
  %n1a = ms.layer_norm %x, %g, %b <epsilon = 0.1>
  %selfa = ms.attention %n1a, %n1a, %n1a, w_qkv = %w_qkv, w_o = %w <head_num = 2, head_size = 4>
  %aa = ms.add %n1a, %selfa
  %n2a = ms.layer_norm %aa, %g, %b <epsilon = 0.1>
  %crossa = ms.attention %n2a, %memory, %memory, w_q = %w, w_kv = %w_kv, w_o = %w
      <head_num = 2, head_size = 4>
  %ca = ms.add %n2a, %crossa
  %n3a = ms.layer_norm %ca, %g, %b <epsilon = 0.1>
  %hiddena = ms.linear %n3a, %w_m
  %activea = ms.relu %hiddena
  %ffna = ms.linear %activea, %w_p
  %first = ms.add %n3a, %ffna
  %n1b = ms.layer_norm %first, %g, %b <epsilon = 0.1>
  %selfb = ms.attention %n1b, %n1b, %n1b, w_qkv = %w_qkv, w_o = %w <head_num = 2, head_size = 4>
  %ab = ms.add %n1b, %selfb
  %n2b = ms.layer_norm %ab, %g, %b <epsilon = 0.1>
  %crossb = ms.attention %n2b, %memory, %memory, w_q = %w, w_kv = %w_kv, w_o = %w
      <head_num = 2, head_size = 4>
  %cb = ms.add %n2b, %crossb
  %n3b = ms.layer_norm %cb, %g, %b <epsilon = 0.1>
  %hiddenb = ms.linear %n3b, %w_m
  %activeb = ms.relu %hiddenb
  %ffnb = ms.linear %activeb, %w_p
  %y = ms.add %n3b, %ffnb
  func.return %y : tensor<2x3x8xf32>
}

// With a norm at both ends, each layer takes the one before it, as upstream's do.
// CHECK-LABEL: @upstream_post_layers_with_a_final_norm(
// CHECK-NEXT:    ms.decoder_layer %x, {{.*}} post_layernorm = true
// CHECK-SAME:    eps_layernorm1 = 0.1, eps_layernorm2 = 0.2, eps_layernorm3 = 0.3
// CHECK-NEXT:    ms.decoder_layer {{.*}} post_layernorm = true
// CHECK-SAME:    eps_layernorm1 = 0.4, eps_layernorm2 = 0.2, eps_layernorm3 = 0.3
// CHECK-NEXT:    ms.layer_norm
// CHECK-NEXT:    func.return
func.func @upstream_post_layers_with_a_final_norm(
    %x: tensor<2x3x8xf32>, %memory: tensor<2x5x8xf32>, %g: tensor<8xf32>, %b: tensor<8xf32>,
    %w_qkv: tensor<8x24xf32>, %w_kv: tensor<8x16xf32>, %w: tensor<8x8xf32>, %w_m: tensor<8x12xf32>,
    %w_p: tensor<12x8xf32>
) -> tensor<2x3x8xf32> {
  %n1 = ms.layer_norm %x, %g, %b <epsilon = 0.1>
  %selfa = ms.attention %n1, %n1, %n1, w_qkv = %w_qkv, w_o = %w <head_num = 2, head_size = 4>
  %after_selfa = ms.add %n1, %selfa
  %n2a = ms.layer_norm %after_selfa, %g, %b <epsilon = 0.2>
  %crossa = ms.attention %n2a, %memory, %memory, w_q = %w, w_kv = %w_kv, w_o = %w
      <head_num = 2, head_size = 4>
  %after_crossa = ms.add %n2a, %crossa
  %n3a = ms.layer_norm %after_crossa, %g, %b <epsilon = 0.3>
  %ffna = ms.feed_forward %n3a, w_m = %w_m, w_p = %w_p
  %after_ffna = ms.add %n3a, %ffna
  %n4a = ms.layer_norm %after_ffna, %g, %b <epsilon = 0.4>
  %selfb = ms.attention %n4a, %n4a, %n4a, w_qkv = %w_qkv, w_o = %w <head_num = 2, head_size = 4>
  %after_selfb = ms.add %n4a, %selfb
  %n2b = ms.layer_norm %after_selfb, %g, %b <epsilon = 0.2>
  %crossb = ms.attention %n2b, %memory, %memory, w_q = %w, w_kv = %w_kv, w_o = %w
      <head_num = 2, head_size = 4>
  %after_crossb = ms.add %n2b, %crossb
  %n3b = ms.layer_norm %after_crossb, %g, %b <epsilon = 0.3>
  %ffnb = ms.feed_forward %n3b, w_m = %w_m, w_p = %w_p
  %after_ffnb = ms.add %n3b, %ffnb
  %n4b = ms.layer_norm %after_ffnb, %g, %b <epsilon = 0.4>
  func.return %n4b : tensor<2x3x8xf32>
}

// Here that would leave the first layer a norm short.
// CHECK-LABEL: @stack_of_textbook_post_norm_layers(
// CHECK-NEXT:    ms.decoder_layer %x, {{.*}} norm_after = true
// CHECK-NEXT:    ms.decoder_layer {{.*}} norm_after = true
// CHECK-NEXT:    func.return
func.func @stack_of_textbook_post_norm_layers(
    %x: tensor<2x3x8xf32>, %memory: tensor<2x5x8xf32>, %g: tensor<8xf32>, %b: tensor<8xf32>,
    %w_qkv: tensor<8x24xf32>, %w_kv: tensor<8x16xf32>, %w: tensor<8x8xf32>, %w_m: tensor<8x12xf32>,
    %w_p: tensor<12x8xf32>
) -> tensor<2x3x8xf32> {
  %selfa = ms.attention %x, %x, %x, w_qkv = %w_qkv, w_o = %w <head_num = 2, head_size = 4>
  %after_selfa = ms.add %x, %selfa
  %n2a = ms.layer_norm %after_selfa, %g, %b <epsilon = 0.2>
  %crossa = ms.attention %n2a, %memory, %memory, w_q = %w, w_kv = %w_kv, w_o = %w
      <head_num = 2, head_size = 4>
  %after_crossa = ms.add %n2a, %crossa
  %n3a = ms.layer_norm %after_crossa, %g, %b <epsilon = 0.3>
  %ffna = ms.feed_forward %n3a, w_m = %w_m, w_p = %w_p
  %after_ffna = ms.add %n3a, %ffna
  %n4a = ms.layer_norm %after_ffna, %g, %b <epsilon = 0.4>
  %selfb = ms.attention %n4a, %n4a, %n4a, w_qkv = %w_qkv, w_o = %w <head_num = 2, head_size = 4>
  %after_selfb = ms.add %n4a, %selfb
  %n2b = ms.layer_norm %after_selfb, %g, %b <epsilon = 0.2>
  %crossb = ms.attention %n2b, %memory, %memory, w_q = %w, w_kv = %w_kv, w_o = %w
      <head_num = 2, head_size = 4>
  %after_crossb = ms.add %n2b, %crossb
  %n3b = ms.layer_norm %after_crossb, %g, %b <epsilon = 0.3>
  %ffnb = ms.feed_forward %n3b, w_m = %w_m, w_p = %w_p
  %after_ffnb = ms.add %n3b, %ffnb
  %n4b = ms.layer_norm %after_ffnb, %g, %b <epsilon = 0.4>
  func.return %n4b : tensor<2x3x8xf32>
}

// CHECK-LABEL: @missing_gamma_and_beta_are_filled_in(
// CHECK-NEXT:    %[[ONES:.*]] = ms.constant 1.0 : tensor<8xf32>
// CHECK-NEXT:    %[[ZEROS:.*]] = ms.constant 0.0 : tensor<8xf32>
// CHECK:         ms.decoder_layer
// CHECK-SAME:    gamma2 = %[[ONES]], beta2 = %[[ZEROS]]
// CHECK-NEXT:    func.return
func.func @missing_gamma_and_beta_are_filled_in(
    %x: tensor<2x3x8xf32>, %memory: tensor<2x5x8xf32>, %g: tensor<8xf32>, %b: tensor<8xf32>,
    %w_qkv: tensor<8x24xf32>, %w_kv: tensor<8x16xf32>, %w: tensor<8x8xf32>, %w_m: tensor<8x12xf32>,
    %w_p: tensor<12x8xf32>
) -> tensor<2x3x8xf32> {
  %n1 = ms.layer_norm %x, %g, %b <epsilon = 0.1>
  %self = ms.attention %n1, %n1, %n1, w_qkv = %w_qkv, w_o = %w <head_num = 2, head_size = 4>
  %a = ms.add %x, %self
  %n2 = ms.layer_norm %a <epsilon = 0.1>
  %cross = ms.attention %n2, %memory, %memory, w_q = %w, w_kv = %w_kv, w_o = %w
      <head_num = 2, head_size = 4>
  %c = ms.add %a, %cross
  %n3 = ms.layer_norm %c, %g, %b <epsilon = 0.1>
  %hidden = ms.linear %n3, %w_m
  %active = ms.relu %hidden
  %ffn = ms.linear %active, %w_p
  %y = ms.add %c, %ffn
  func.return %y : tensor<2x3x8xf32>
}

// CHECK-LABEL: @copies_of_the_first_norm(
// CHECK:         ms.decoder_layer
// CHECK-NEXT:    func.return
func.func @copies_of_the_first_norm(
    %x: tensor<2x3x8xf32>, %memory: tensor<2x5x8xf32>, %g: tensor<8xf32>, %w_qkv: tensor<8x24xf32>,
    %w_kv: tensor<8x16xf32>, %w: tensor<8x8xf32>, %w_m: tensor<8x12xf32>, %w_p: tensor<12x8xf32>
) -> tensor<2x3x8xf32> {
  %n1 = ms.rms_norm %x, %g <epsilon = 0.1>
  %copy = ms.rms_norm %x, %g <epsilon = 0.1>
  %self = ms.attention %n1, %copy, %n1, w_qkv = %w_qkv, w_o = %w <head_num = 2, head_size = 4>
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

// It stays alive, which costs time but keeps the results.
// CHECK-LABEL: @inner_value_with_another_user(
// CHECK:         %a = ms.add %x, %self
// CHECK:         ms.decoder_layer
// CHECK-NEXT:    func.return
func.func @inner_value_with_another_user(
    %x: tensor<2x3x8xf32>, %memory: tensor<2x5x8xf32>, %g: tensor<8xf32>, %w_qkv: tensor<8x24xf32>,
    %w_kv: tensor<8x16xf32>, %w: tensor<8x8xf32>, %w_m: tensor<8x12xf32>, %w_p: tensor<12x8xf32>
) -> (tensor<2x3x8xf32>, tensor<2x3x8xf32>) {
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
  func.return %y, %a : tensor<2x3x8xf32>, tensor<2x3x8xf32>
}

// Pattern 1 falls back to pattern 6.
// CHECK-LABEL: @final_norm_of_another_kind_stays(
// CHECK:         ms.decoder_layer
// CHECK-NEXT:    %y = ms.layer_norm
func.func @final_norm_of_another_kind_stays(
    %x: tensor<2x3x8xf32>, %memory: tensor<2x5x8xf32>, %g: tensor<8xf32>, %b: tensor<8xf32>,
    %w_qkv: tensor<8x24xf32>, %w_kv: tensor<8x16xf32>, %w: tensor<8x8xf32>, %w_m: tensor<8x12xf32>,
    %w_p: tensor<12x8xf32>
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
  %y = ms.layer_norm %sum, %g, %b <epsilon = 0.4>
  func.return %y : tensor<2x3x8xf32>
}

// CHECK-LABEL: @final_norm_stays_if_its_input_is_needed(
// CHECK:         ms.decoder_layer
// CHECK-NEXT:    %y = ms.rms_norm
func.func @final_norm_stays_if_its_input_is_needed(
    %x: tensor<2x3x8xf32>, %memory: tensor<2x5x8xf32>, %g: tensor<8xf32>, %w_qkv: tensor<8x24xf32>,
    %w_kv: tensor<8x16xf32>, %w: tensor<8x8xf32>, %w_m: tensor<8x12xf32>, %w_p: tensor<12x8xf32>
) -> (tensor<2x3x8xf32>, tensor<2x3x8xf32>) {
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
  %y = ms.rms_norm %sum, %g <epsilon = 0.4>
  func.return %y, %sum : tensor<2x3x8xf32>, tensor<2x3x8xf32>
}

// CHECK-LABEL: @encoder_layer_is_left_to_its_own_pass(
// CHECK-NOT:     _layer
// CHECK:         ms.feed_forward
func.func @encoder_layer_is_left_to_its_own_pass(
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
