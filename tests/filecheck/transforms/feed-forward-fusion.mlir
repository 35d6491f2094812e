// RUN: ms-opt --pass feed-forward-fusion %s | filecheck %s

// CHECK-LABEL: @plain(
// CHECK-NEXT:    %y = ms.feed_forward %x, w_m = %w_m, b_m = %b_m, w_p = %w_p <activation_type = silu>
// CHECK-NEXT:    func.return
func.func @plain(
    %x: tensor<3x4xf32>, %w_m: tensor<4x6xf32>, %b_m: tensor<6xf32>, %w_p: tensor<6x4xf32>
) -> tensor<3x4xf32> {
  %hidden = ms.linear %x, %w_m, %b_m
  %active = ms.silu %hidden
  %y = ms.linear %active, %w_p
  func.return %y : tensor<3x4xf32>
}

// CHECK-LABEL: @gated(
// CHECK-NEXT:    %y = ms.feed_forward %x, w_m = %w_m, b_m = %b_m, w_p = %w_p, w_up = %w_up
// CHECK-NEXT:    func.return
func.func @gated(
    %x: tensor<3x4xf32>, %w_m: tensor<4x6xf32>, %b_m: tensor<6xf32>, %w_up: tensor<4x6xf32>,
    %w_p: tensor<6x4xf32>
) -> tensor<3x4xf32> {
  %hidden = ms.linear %x, %w_m, %b_m
  %active = ms.silu %hidden
  %up = ms.linear %x, %w_up
  %gated = ms.mul %up, %active
  %y = ms.linear %gated, %w_p
  func.return %y : tensor<3x4xf32>
}

// CHECK-LABEL: @packed_gate(
// CHECK-NEXT:    %[[W_M:.*]] = ms.slice %packed <axis = 1, start = 6, stop = 12>
// CHECK:         ms.feed_forward %x, w_m = %[[W_M]], {{.*}} b_up =
// CHECK-NEXT:    func.return
func.func @packed_gate(
    %x: tensor<3x4xf32>, %w_p: tensor<6x4xf32>, %packed: tensor<4x12xf32>, %b_packed: tensor<12xf32>
) -> tensor<3x4xf32> {
  %both = ms.linear %x, %packed, %b_packed
  %up = ms.slice %both <axis = 1, start = 0, stop = 6>
  %hidden = ms.slice %both <axis = 1, start = 6, stop = 12>
  %active = ms.gelu %hidden
  %gated = ms.mul %active, %up
  %y = ms.linear %gated, %w_p
  func.return %y : tensor<3x4xf32>
}

// CHECK-LABEL: @gate_on_another_input(
// CHECK-NOT:     ms.feed_forward
// CHECK:         func.return
func.func @gate_on_another_input(
    %x: tensor<3x4xf32>, %z: tensor<3x4xf32>, %w_m: tensor<4x6xf32>, %b_m: tensor<6xf32>,
    %w_up: tensor<4x6xf32>, %w_p: tensor<6x4xf32>
) -> tensor<3x4xf32> {
  %hidden = ms.linear %x, %w_m, %b_m
  %active = ms.silu %hidden
  %up = ms.linear %z, %w_up
  %gated = ms.mul %up, %active
  %y = ms.linear %gated, %w_p
  func.return %y : tensor<3x4xf32>
}

// CHECK-LABEL: @gate_that_broadcasts(
// CHECK-NOT:     ms.feed_forward
// CHECK:         func.return
func.func @gate_that_broadcasts(
    %x: tensor<3x4xf32>, %w_m: tensor<4x6xf32>, %b_m: tensor<6xf32>, %w_p: tensor<6x4xf32>,
    %w_one: tensor<4x1xf32>
) -> tensor<3x4xf32> {
  %hidden = ms.linear %x, %w_m, %b_m
  %active = ms.silu %hidden
  %up = ms.linear %x, %w_one
  %gated = ms.mul %up, %active
  %y = ms.linear %gated, %w_p
  func.return %y : tensor<3x4xf32>
}

// CHECK-LABEL: @hidden_value_is_needed(
// CHECK-NOT:     ms.feed_forward
// CHECK:         func.return
func.func @hidden_value_is_needed(
    %x: tensor<3x4xf32>, %w_m: tensor<4x6xf32>, %b_m: tensor<6xf32>, %w_p: tensor<6x4xf32>
) -> (tensor<3x4xf32>, tensor<3x6xf32>) {
  %hidden = ms.linear %x, %w_m, %b_m
  %active = ms.silu %hidden
  %y = ms.linear %active, %w_p
  func.return %y, %active : tensor<3x4xf32>, tensor<3x6xf32>
}

// CHECK-LABEL: @slice_of_the_tokens(
// CHECK-NOT:     ms.feed_forward
// CHECK:         func.return
func.func @slice_of_the_tokens(
    %x: tensor<3x4xf32>, %w_m: tensor<4x6xf32>, %b_m: tensor<6xf32>, %w_p: tensor<6x4xf32>
) -> tensor<2x4xf32> {
  %hidden = ms.linear %x, %w_m, %b_m
  %some = ms.slice %hidden <axis = 0, start = 0, stop = 2>
  %active = ms.silu %some
  %y = ms.linear %active, %w_p
  func.return %y : tensor<2x4xf32>
}

// CHECK-LABEL: @layer_scale_goes_into_the_weights(
// CHECK:         ms.constant {{.}}[10.0, 1.0], [30.0, 2.0]]
// CHECK-NEXT:    ms.constant [10.0, -0.5]
// CHECK-NEXT:    %y = ms.feed_forward
// CHECK-NOT:     ms.mul
// CHECK:         func.return
func.func @layer_scale_goes_into_the_weights(
    %x: tensor<3x2xf32>, %w: tensor<2x2xf32>
) -> tensor<3x2xf32> {
  %w_p = ms.constant [[1.0, 2.0], [3.0, 4.0]] : tensor<2x2xf32>
  %b_p = ms.constant [1.0, -1.0] : tensor<2xf32>
  %scale = ms.constant [10.0, 0.5] : tensor<2xf32>
  %block = ms.feed_forward %x, w_m = %w, w_p = %w_p, b_p = %b_p
  %y = ms.mul %scale, %block
  func.return %y : tensor<3x2xf32>
}

// CHECK-LABEL: @scale_for_each_token(
// CHECK:         ms.mul
// CHECK:         func.return
func.func @scale_for_each_token(%x: tensor<3x2xf32>, %w: tensor<2x2xf32>) -> tensor<3x2xf32> {
  %w_p = ms.constant [[1.0, 2.0], [3.0, 4.0]] : tensor<2x2xf32>
  %b_p = ms.constant [1.0, -1.0] : tensor<2xf32>
  %scale = ms.constant [[1.0], [2.0], [3.0]] : tensor<3x1xf32>
  %block = ms.feed_forward %x, w_m = %w, w_p = %w_p, b_p = %b_p
  %y = ms.mul %scale, %block
  func.return %y : tensor<3x2xf32>
}

// CHECK-LABEL: @infinite_scale(
// CHECK:         ms.mul
// CHECK:         func.return
func.func @infinite_scale(%x: tensor<3x2xf32>, %w: tensor<2x2xf32>) -> tensor<3x2xf32> {
  %w_p = ms.constant [[1.0, 2.0], [3.0, 4.0]] : tensor<2x2xf32>
  %b_p = ms.constant [1.0, -1.0] : tensor<2xf32>
  %scale = ms.constant [inf, 0.5] : tensor<2xf32>
  %block = ms.feed_forward %x, w_m = %w, w_p = %w_p, b_p = %b_p
  %y = ms.mul %scale, %block
  func.return %y : tensor<3x2xf32>
}

// CHECK-LABEL: @scale_of_a_weight_that_is_an_input(
// CHECK:         ms.mul
// CHECK:         func.return
func.func @scale_of_a_weight_that_is_an_input(
    %x: tensor<3x2xf32>, %w: tensor<2x2xf32>
) -> tensor<3x2xf32> {
  %b_p = ms.constant [1.0, -1.0] : tensor<2xf32>
  %scale = ms.constant [10.0, 0.5] : tensor<2xf32>
  %block = ms.feed_forward %x, w_m = %w, w_p = %w, b_p = %b_p
  %y = ms.mul %scale, %block
  func.return %y : tensor<3x2xf32>
}

// CHECK-LABEL: @unscaled_result_is_needed(
// CHECK:         ms.mul
// CHECK:         func.return
func.func @unscaled_result_is_needed(
    %x: tensor<3x2xf32>, %w: tensor<2x2xf32>
) -> (tensor<3x2xf32>, tensor<3x2xf32>) {
  %w_p = ms.constant [[1.0, 2.0], [3.0, 4.0]] : tensor<2x2xf32>
  %b_p = ms.constant [1.0, -1.0] : tensor<2xf32>
  %scale = ms.constant [10.0, 0.5] : tensor<2xf32>
  %block = ms.feed_forward %x, w_m = %w, w_p = %w_p, b_p = %b_p
  %y = ms.mul %scale, %block
  func.return %y, %block : tensor<3x2xf32>, tensor<3x2xf32>
}

// CHECK-LABEL: @scale_that_overflows_the_weights(
// CHECK:         ms.mul
// CHECK:         func.return
func.func @scale_that_overflows_the_weights(%x: tensor<9x2xf32>) -> tensor<9x1xf32> {
  %w = ms.constant [[3.0], [-2.0]] : tensor<2x1xf32>
  %large = ms.constant -3.0e38 : tensor<f32>
  %product = ms.linear %x, %w
  %y = ms.mul %product, %large
  func.return %y : tensor<9x1xf32>
}
