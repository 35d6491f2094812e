// RUN: ms-opt --split-input-file --verify-diagnostics --pass derive-kv-cache %s | filecheck %s

// CHECK: ms.attention{{.*}} lets a token see later ones
func.func @sees_all(%x: tensor<1x1x?x4xf32, #ms.dims<n>>) -> tensor<1x1x?x4xf32, #ms.dims<n>> {
  %y = ms.attention %x, %x, %x <scale = 0.5>
  func.return %y : tensor<1x1x?x4xf32, #ms.dims<n>>
}

// -----

// CHECK: ms.attention{{.*}} lets a token see later ones
func.func @sees_the_next(%x: tensor<1x1x?x4xf32, #ms.dims<n>>) -> tensor<1x1x?x4xf32, #ms.dims<n>> {
  %key = ms.iota [n]
  %one = ms.constant 1 : tensor<i64>
  %next = ms.add %key, %one
  %row = ms.reshape %next [n, 1]
  %seen = ms.less_equal %key, %row
  %y = ms.attention %x, %x, %x, keep = %seen <scale = 0.5>
  func.return %y : tensor<1x1x?x4xf32, #ms.dims<n>>
}

// -----

// CHECK: ms.attention{{.*}} lets a token see later ones
func.func @later_keys_still_weigh(%x: tensor<1x1x?x4xf32, #ms.dims<n>>) -> tensor<1x1x?x4xf32, #ms.dims<n>> {
  %y = ms.attention %x, %x, %x <scale = 0.5, fill = -9.0, causal = true>
  func.return %y : tensor<1x1x?x4xf32, #ms.dims<n>>
}

// -----

// CHECK: ms.reduce_mean{{.*}} mixes tokens outside attention
func.func @mean_of_tokens(%x: tensor<1x1x?x4xf32, #ms.dims<n>>) -> tensor<1x1x?x4xf32, #ms.dims<n>> {
  %mean = ms.reduce_mean %x [2] <keep_dims = true>
  %h = ms.add %x, %mean
  %y = ms.attention %h, %h, %h <scale = 0.5, causal = true>
  func.return %y : tensor<1x1x?x4xf32, #ms.dims<n>>
}

// -----

// CHECK: ms.cumsum{{.*}} mixes tokens outside attention
func.func @running_sum(%x: tensor<1x1x?x4xf32, #ms.dims<n>>) -> tensor<1x1x?x4xf32, #ms.dims<n>> {
  %h = ms.cumsum %x <axis = 2>
  %y = ms.attention %h, %h, %h <scale = 0.5, causal = true>
  func.return %y : tensor<1x1x?x4xf32, #ms.dims<n>>
}

// -----

// CHECK: ms.softmax{{.*}} mixes tokens outside attention
func.func @softmax_over_tokens(%x: tensor<1x1x?x4xf32, #ms.dims<n>>) -> tensor<1x1x?x4xf32, #ms.dims<n>> {
  %h = ms.softmax %x <axis = 2>
  %y = ms.attention %h, %h, %h <scale = 0.5, causal = true>
  func.return %y : tensor<1x1x?x4xf32, #ms.dims<n>>
}

// -----

// CHECK: ms.pad{{.*}} shifts the tokens
func.func @token_shift(%x: tensor<1x1x?x4xf32, #ms.dims<n>>) -> tensor<1x1x?x4xf32, #ms.dims<n>> {
  %wide = ms.pad %x <low = [0, 0, 1, 0], high = [0, 0, 0, 0]>
  %h = ms.slice %wide <axis = 2, start = 0, stop = n>
  %y = ms.attention %h, %h, %h <scale = 0.5, causal = true>
  func.return %y : tensor<1x1x?x4xf32, #ms.dims<n>>
}

// -----

// CHECK: ms.dim{{.*}} depends on the length of the whole sequence
func.func @scaled_by_the_length(%x: tensor<1x1x?x4xf32, #ms.dims<n>>) -> tensor<1x1x?x4xf32, #ms.dims<n>> {
  %n = ms.dim [n]
  %scale = ms.cast %n <to = f32>
  %h = ms.div %x, %scale
  %y = ms.attention %h, %h, %h <scale = 0.5, causal = true>
  func.return %y : tensor<1x1x?x4xf32, #ms.dims<n>>
}

// -----

// CHECK: ms.slice{{.*}} depends on the length of the whole sequence
func.func @positions_from_the_end(%x: tensor<1x1x?x4xf32, #ms.dims<n>>, %table: tensor<64x4xf32>) -> tensor<1x1x?x4xf32, #ms.dims<n>> {
  %back = ms.slice %table <axis = 0, start = 64 - n, stop = 64>
  %h = ms.add %x, %back
  %y = ms.attention %h, %h, %h <scale = 0.5, causal = true>
  func.return %y : tensor<1x1x?x4xf32, #ms.dims<n>>
}

// -----

// CHECK: ms.add{{.*}} lets every token depend on the last one
func.func @last_token_reaches_all(%x: tensor<1x1x?x4xf32, #ms.dims<n>>) -> tensor<1x1x?x4xf32, #ms.dims<n>> {
  %last = ms.slice %x <axis = 2, start = n - 1, stop = n>
  %h = ms.add %x, %last
  %y = ms.attention %h, %h, %h <scale = 0.5, causal = true>
  func.return %y : tensor<1x1x?x4xf32, #ms.dims<n>>
}

// -----

// CHECK: no token attends to others
func.func @no_attention(%x: tensor<1x1x?x4xf32, #ms.dims<n>>) -> tensor<1x1x?x4xf32, #ms.dims<n>> {
  %y = ms.tanh %x
  func.return %y : tensor<1x1x?x4xf32, #ms.dims<n>>
}

// -----

// CHECK: no input has a length of its own
func.func @static_length(%x: tensor<1x1x5x4xf32>) -> tensor<1x1x5x4xf32> {
  %y = ms.attention %x, %x, %x <scale = 0.5, causal = true>
  func.return %y : tensor<1x1x5x4xf32>
}
