// RUN: ROUNDTRIP

// CHECK-LABEL: @constants
// CHECK-NEXT:    %numbers = ms.constant {{.}}[1.0, -0.0, 1234567.0], [-inf, nan, 1.0e-45]] :
// CHECK-SAME:    tensor<2x3xf32>
// CHECK-NEXT:    %splat = ms.constant -3.4028235e+38 : tensor<5000x5000xf32>
// CHECK-NEXT:    %nan_payload = ms.constant "0x0100C07F" : tensor<f32>
// CHECK-NEXT:    %narrow = ms.constant [inf, 0.5] : tensor<2xbf16>
// CHECK-NEXT:    %integers = ms.constant [-9223372036854775808, 7] : tensor<2xi64>
// CHECK-NEXT:    %booleans = ms.constant [true, false] : tensor<2xi1>
// CHECK-NEXT:    %empty = ms.constant "0x" : tensor<0x4xf32>
// CHECK-NEXT:    %stored = ms.constant weight("fc.w", file = 1, offset = 64) : tensor<96x32xf32>
// CHECK-NEXT:    %view = ms.constant transpose(weight("w") : tensor<9x8xf32>) [1, 0] :
// CHECK-SAME:    tensor<8x9xf32>
func.func @constants() {
  %numbers = ms.constant [[1.0, -0.0, 1234567.0], [-inf, nan, 1.0e-45]] : tensor<2x3xf32>
  %splat = ms.constant -3.4028235e+38 : tensor<5000x5000xf32>
  %nan_payload = ms.constant "0x0100C07F" : tensor<f32>
  %narrow = ms.constant [inf, 0.5] : tensor<2xbf16>
  %integers = ms.constant [-9223372036854775808, 7] : tensor<2xi64>
  %booleans = ms.constant [true, false] : tensor<2xi1>
  %empty = ms.constant "0x" : tensor<0x4xf32>
  %stored = ms.constant weight("fc.w", file = 1, offset = 64) : tensor<96x32xf32>
  %view = ms.constant transpose(weight("w") : tensor<9x8xf32>) [1, 0] : tensor<8x9xf32>
  func.return
}

// CHECK-LABEL: @elementwise
// CHECK-NEXT:    %exp = ms.exp %x : tensor<?x3xf32>
// CHECK-NEXT:    %gelu = ms.gelu %x <approximate = true> : tensor<?x3xf32>
// CHECK-NEXT:    %sum = ms.add %x, %column {note = "kept"} : tensor<2x3xf32>
// CHECK-NEXT:    %less = ms.less %x, %x : tensor<?x3xi1>
// CHECK-NEXT:    %chosen = ms.select %less, %x, %column : tensor<2x3xf32>
// CHECK-NEXT:    %narrow = ms.cast %x <to = bf16> : tensor<?x3xf32> -> tensor<?x3xbf16>
func.func @elementwise(%x: tensor<?x3xf32>, %column: tensor<2x1xf32>) {
  %exp = ms.exp %x
  %gelu = ms.gelu %x <approximate = true>
  %sum = ms.add %x, %column {note = "kept"}
  %less = ms.less %x, %x
  %chosen = ms.select %less, %x, %column
  %narrow = ms.cast %x <to = bf16>
  func.return
}

// CHECK-LABEL: @movement
// CHECK-NEXT:    %flat = ms.reshape %x [-1, 4] : tensor<2x3x4xf32> -> tensor<6x4xf32>
// CHECK-NEXT:    %pairs = ms.reshape %dynamic [-1, 2] : tensor<?x4xf32> -> tensor<?x2xf32>
// CHECK-NEXT:    %flipped = ms.transpose %x [2, 0, 1] : tensor<2x3x4xf32> -> tensor<4x2x3xf32>
// CHECK-NEXT:    %repeated = ms.broadcast %x [5, 2, 3, 4] : tensor<2x3x4xf32> ->
// CHECK-SAME:    tensor<5x2x3x4xf32>
// CHECK-NEXT:    %odd = ms.slice %x <axis = 2, start = -1, stop = 0, step = -2> : tensor<2x3x4xf32>
// CHECK-SAME:    -> tensor<2x3x2xf32>
// CHECK-NEXT:    %joined = ms.concat %flat, %dynamic <axis = 1> : tensor<6x8xf32>
func.func @movement(%x: tensor<2x3x4xf32>, %dynamic: tensor<?x4xf32>) {
  %flat = ms.reshape %x [-1, 4]
  %pairs = ms.reshape %dynamic [-1, 2]
  %flipped = ms.transpose %x [-1, 0, 1]
  %repeated = ms.broadcast %x [5, 2, 3, 4]
  %odd = ms.slice %x <axis = 2, start = -1, stop = 0, step = -2>
  %joined = ms.concat %flat, %dynamic <axis = -1>
  func.return
}

// CHECK-LABEL: @indexing
// CHECK-NEXT:    %rows = ms.gather %x, %i <axis = 1> : tensor<5x5x3x1x7xf32>
// CHECK-NEXT:    %elements = ms.gather_elements %x, %i <axis = 2> : tensor<5x3x1xf32>
// CHECK-NEXT:    %slices = ms.gather_nd %x, %i <batch_dims = 1> : tensor<5x3x7xf32>
func.func @indexing(%x: tensor<5x6x7xf32>, %i: tensor<5x3x1xi32>) {
  %rows = ms.gather %x, %i <axis = 1>
  %elements = ms.gather_elements %x, %i <axis = 2>
  %slices = ms.gather_nd %x, %i <batch_dims = 1>
  func.return
}

// CHECK-LABEL: @reductions_and_norms
// CHECK-NEXT:    %sum = ms.reduce_sum %x [0, 2] : tensor<2x3x4xf32> -> tensor<3xf32>
// CHECK-NEXT:    %mean = ms.reduce_mean %x [2] <keep_dims = true> : tensor<2x3x4xf32> ->
// CHECK-SAME:    tensor<2x3x1xf32>
// CHECK-NEXT:    %softmax = ms.softmax %x <axis = 1> : tensor<2x3x4xf32>
// CHECK-NEXT:    %rms = ms.rms_norm %x, gamma = %g <epsilon = 1.0e-06> : tensor<2x3x4xf32>
// CHECK-NEXT:    %shifted = ms.layer_norm %x, beta = %g <epsilon = 0.25> : tensor<2x3x4xf32>
func.func @reductions_and_norms(%x: tensor<2x3x4xf32>, %g: tensor<4xf32>) {
  %sum = ms.reduce_sum %x [0, 2]
  %mean = ms.reduce_mean %x [-1] <keep_dims = true>
  %softmax = ms.softmax %x <axis = 1>
  %rms = ms.rms_norm %x, %g <epsilon = 1.0e-6>
  %shifted = ms.layer_norm %x, beta = %g <epsilon = 0.25>
  func.return
}

// CHECK-LABEL: @products
// CHECK-NEXT:    %product = ms.matmul %x, %batch : tensor<2x5x3x6xf32>
// CHECK-NEXT:    %linear = ms.linear %x, %w, bias = %b : tensor<2x1x3x4xf32>
// CHECK-NEXT:    %block = ms.feed_forward %x, w_m = %w, w_p = %w, w_up = %w
// CHECK-SAME:    <activation_type = silu> : tensor<2x1x3x4xf32>
func.func @products(%x: tensor<2x1x3x4xf32>, %batch: tensor<5x4x6xf32>, %w: tensor<4x4xf32>,
                    %b: tensor<4xf32>) {
  %product = ms.matmul %x, %batch
  %linear = ms.linear %x, %w, %b
  %block = ms.feed_forward %x, w_m = %w, w_p = %w, w_up = %w <activation_type = silu>
  func.return
}

// CHECK-LABEL: @attention
// CHECK-NEXT:    %bare = ms.attention %q, %kv, %kv, keep = %keep <scale = 0.125, fill = -1.0e+09> :
// CHECK-SAME:    tensor<2x4x3x8xf32>
// CHECK-NEXT:    %y, %kt, %v = ms.attention %x, %x, %x, w_qkv = %w_qkv, w_o = %w, mask = %mask
// CHECK-SAME:    <head_num = 2, head_size = 4, return_kv = true> : tensor<6x8xf32>,
// CHECK-SAME:    tensor<2x2x4x3xf32>, tensor<2x2x3x4xf32>
func.func @attention(%q: tensor<2x4x3x8xf32>, %kv: tensor<2x2x5x8xf32>, %keep: tensor<3x5xi1>,
                     %x: tensor<6x8xf32>, %w: tensor<8x8xf32>, %w_qkv: tensor<8x24xf32>,
                     %mask: tensor<2x3x3xf32>) {
  %bare = ms.attention %q, %kv, %kv, keep = %keep <scale = 0.125, fill = -1.0e9>
  %y, %kt, %v = ms.attention %x, %x, %x, w_qkv = %w_qkv, w_o = %w, mask = %mask
      <head_num = 2, head_size = 4, return_kv = true>
  func.return
}

// CHECK-LABEL: @layers
// CHECK-NEXT:    %encoded = ms.encoder_layer %x, gamma1 = %g, w_qkv = %w_qkv, w_o = %w,
// CHECK-SAME:    gamma2 = %g, w_m = %w, w_p = %w <head_num = 2, head_size = 4, ffn_hidden_size = 8,
// CHECK-SAME:    norm_after = true> : tensor<2x3x8xf32>
// CHECK-NEXT:    %decoded = ms.decoder_layer %x, gamma1 = %g, w_qkv = %w_qkv, w_o = %w,
// CHECK-SAME:    gamma2 = %g, encoder_output = %memory, w_q = %w, w_kv = %w_kv, cross_w_o = %w,
// CHECK-SAME:    gamma3 = %g, w_m = %w, w_p = %w <head_num = 2, head_size = 4, ffn_hidden_size = 8>
// CHECK-SAME:    : tensor<2x3x8xf32>
func.func @layers(%x: tensor<2x3x8xf32>, %memory: tensor<2x5x8xf32>, %g: tensor<8xf32>,
                  %w: tensor<8x8xf32>, %w_qkv: tensor<8x24xf32>, %w_kv: tensor<8x16xf32>) {
  %encoded = ms.encoder_layer %x, gamma1 = %g, w_qkv = %w_qkv, w_o = %w, gamma2 = %g, w_m = %w,
      w_p = %w <head_num = 2, head_size = 4, ffn_hidden_size = 8, norm_after = true>
  %decoded = ms.decoder_layer %x, gamma1 = %g, w_qkv = %w_qkv, w_o = %w, gamma2 = %g,
      encoder_output = %memory, w_q = %w, w_kv = %w_kv, cross_w_o = %w, gamma3 = %g, w_m = %w,
      w_p = %w <head_num = 2, head_size = 4, ffn_hidden_size = 8>
  func.return
}

// CHECK-LABEL: @layouts
// CHECK-NEXT:    ms.pad %x <low = [0, 0, 1, 2], high = [0, 0, 0, 1], mode = edge>
// CHECK-SAME:    -> tensor<2x3x5x8xf32>
// CHECK-NEXT:    ms.crop %padded, %x <axis = 2, offsets = [1]> : tensor<2x3x4x5xf32>
// CHECK-NEXT:    ms.format_transpose %x <source = nchw, target = nc4hw4>
// CHECK-SAME:    -> tensor<2x1x4x5x4xf32>
// CHECK-NEXT:    <source = nc4hw4, target = nhwc, channels = 3> : {{.*}} -> tensor<2x4x5x3xf32>
func.func @layouts(%x: tensor<2x3x4x5xf32>) {
  %padded = ms.pad %x <low = [0, 0, 1, 2], high = [0, 0, 0, 1], mode = edge>
  %cropped = ms.crop %padded, %x <axis = -2, offsets = [1]>
  %blocked = ms.format_transpose %x <source = nchw, target = nc4hw4>
  %plain = ms.format_transpose %blocked <source = nc4hw4, target = nhwc, channels = 3>
  func.return
}

// CHECK-LABEL: @searches
// CHECK-NEXT:    ms.arg_max %x <axis = 1> : tensor<2x5xf32> -> tensor<2xi64>
// CHECK-NEXT:    ms.top_k %x <k = 3, axis = 1, largest = false>
// CHECK-SAME:    -> tensor<2x3xf32>, tensor<2x3xi64>
func.func @searches(%x: tensor<2x5xf32>) {
  %best = ms.arg_max %x <axis = 1>
  %values, %indices = ms.top_k %x <k = 3, axis = -1, largest = false>
  func.return
}
