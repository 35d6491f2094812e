// A pre-norm transformer decoder of two layers, in primitive ops as an exporter leaves it:
// width 512, 8 heads, 64 tokens that attend to a memory of 96. `mask` is added to the scores.
// The arguments after it are the weights, which demo.py replaces by seeded random constants.
func.func @main(
  %x: tensor<1x64x512xf32>, %memory: tensor<1x96x512xf32>, %mask: tensor<64x64xf32>,
  %l0.self.norm.gamma: tensor<512xf32>, %l0.self.norm.beta: tensor<512xf32>,
  %l0.self.q.weight: tensor<512x512xf32>, %l0.self.q.bias: tensor<512xf32>,
  %l0.self.k.weight: tensor<512x512xf32>, %l0.self.k.bias: tensor<512xf32>,
  %l0.self.v.weight: tensor<512x512xf32>, %l0.self.v.bias: tensor<512xf32>,
  %l0.self.out.weight: tensor<512x512xf32>, %l0.self.out.bias: tensor<512xf32>,
  %l0.cross.norm.gamma: tensor<512xf32>, %l0.cross.norm.beta: tensor<512xf32>,
  %l0.cross.q.weight: tensor<512x512xf32>, %l0.cross.q.bias: tensor<512xf32>,
  %l0.cross.k.weight: tensor<512x512xf32>, %l0.cross.k.bias: tensor<512xf32>,
  %l0.cross.v.weight: tensor<512x512xf32>, %l0.cross.v.bias: tensor<512xf32>,
  %l0.cross.out.weight: tensor<512x512xf32>, %l0.cross.out.bias: tensor<512xf32>,
  %l0.ffn.norm.gamma: tensor<512xf32>, %l0.ffn.norm.beta: tensor<512xf32>,
  %l0.ffn.up.weight: tensor<512x2048xf32>, %l0.ffn.up.bias: tensor<2048xf32>,
  %l0.ffn.down.weight: tensor<2048x512xf32>, %l0.ffn.down.bias: tensor<512xf32>,
  %l1.self.norm.gamma: tensor<512xf32>, %l1.self.norm.beta: tensor<512xf32>,
  %l1.self.q.weight: tensor<512x512xf32>, %l1.self.q.bias: tensor<512xf32>,
  %l1.self.k.weight: tensor<512x512xf32>, %l1.self.k.bias: tensor<512xf32>,
  %l1.self.v.weight: tensor<512x512xf32>, %l1.self.v.bias: tensor<512xf32>,
  %l1.self.out.weight: tensor<512x512xf32>, %l1.self.out.bias: tensor<512xf32>,
  %l1.cross.norm.gamma: tensor<512xf32>, %l1.cross.norm.beta: tensor<512xf32>,
  %l1.cross.q.weight: tensor<512x512xf32>, %l1.cross.q.bias: tensor<512xf32>,
  %l1.cross.k.weight: tensor<512x512xf32>, %l1.cross.k.bias: tensor<512xf32>,
  %l1.cross.v.weight: tensor<512x512xf32>, %l1.cross.v.bias: tensor<512xf32>,
  %l1.cross.out.weight: tensor<512x512xf32>, %l1.cross.out.bias: tensor<512xf32>,
  %l1.ffn.norm.gamma: tensor<512xf32>, %l1.ffn.norm.beta: tensor<512xf32>,
  %l1.ffn.up.weight: tensor<512x2048xf32>, %l1.ffn.up.bias: tensor<2048xf32>,
  %l1.ffn.down.weight: tensor<2048x512xf32>, %l1.ffn.down.bias: tensor<512xf32>
) -> tensor<1x64x512xf32> {
  %two = ms.constant 2.0 : tensor<f32>
  %epsilon = ms.constant 1.0e-5 : tensor<f32>
  %scale = ms.constant 0.125 : tensor<f32>

  // Layer 0: self-attention.
  %l0.self.norm.mean = ms.reduce_mean %x [2] <keep_dims = true>
  %l0.self.norm.centred = ms.sub %x, %l0.self.norm.mean
  %l0.self.norm.squared = ms.pow %l0.self.norm.centred, %two
  %l0.self.norm.variance = ms.reduce_mean %l0.self.norm.squared [2] <keep_dims = true>
  %l0.self.norm.padded = ms.add %l0.self.norm.variance, %epsilon
  %l0.self.norm.deviation = ms.sqrt %l0.self.norm.padded
  %l0.self.norm.unit = ms.div %l0.self.norm.centred, %l0.self.norm.deviation
  %l0.self.norm.scaled = ms.mul %l0.self.norm.unit, %l0.self.norm.gamma
  %l0.self.norm = ms.add %l0.self.norm.scaled, %l0.self.norm.beta
  %l0.self.q.product = ms.matmul %l0.self.norm, %l0.self.q.weight
  %l0.self.q = ms.add %l0.self.q.product, %l0.self.q.bias
  %l0.self.q.split = ms.reshape %l0.self.q [1, 64, 8, 64]
  %l0.self.q.heads = ms.transpose %l0.self.q.split [0, 2, 1, 3]
  %l0.self.k.product = ms.matmul %l0.self.norm, %l0.self.k.weight
  %l0.self.k = ms.add %l0.self.k.product, %l0.self.k.bias
  %l0.self.k.split = ms.reshape %l0.self.k [1, 64, 8, 64]
  %l0.self.k.heads = ms.transpose %l0.self.k.split [0, 2, 3, 1]
  %l0.self.v.product = ms.matmul %l0.self.norm, %l0.self.v.weight
  %l0.self.v = ms.add %l0.self.v.product, %l0.self.v.bias
  %l0.self.v.split = ms.reshape %l0.self.v [1, 64, 8, 64]
  %l0.self.v.heads = ms.transpose %l0.self.v.split [0, 2, 1, 3]
  %l0.self.scores = ms.matmul %l0.self.q.heads, %l0.self.k.heads
  %l0.self.scaled = ms.mul %l0.self.scores, %scale
  %l0.self.masked = ms.add %l0.self.scaled, %mask
  %l0.self.weights = ms.softmax %l0.self.masked <axis = 3>
  %l0.self.heads = ms.matmul %l0.self.weights, %l0.self.v.heads
  %l0.self.split = ms.transpose %l0.self.heads [0, 2, 1, 3]
  %l0.self.merged = ms.reshape %l0.self.split [1, 64, 512]
  %l0.self.out.product = ms.matmul %l0.self.merged, %l0.self.out.weight
  %l0.self.out = ms.add %l0.self.out.product, %l0.self.out.bias
  %l0.self = ms.add %x, %l0.self.out

  // Layer 0: cross-attention.
  %l0.cross.norm.mean = ms.reduce_mean %l0.self [2] <keep_dims = true>
  %l0.cross.norm.centred = ms.sub %l0.self, %l0.cross.norm.mean
  %l0.cross.norm.squared = ms.pow %l0.cross.norm.centred, %two
  %l0.cross.norm.variance = ms.reduce_mean %l0.cross.norm.squared [2] <keep_dims = true>
  %l0.cross.norm.padded = ms.add %l0.cross.norm.variance, %epsilon
  %l0.cross.norm.deviation = ms.sqrt %l0.cross.norm.padded
  %l0.cross.norm.unit = ms.div %l0.cross.norm.centred, %l0.cross.norm.deviation
  %l0.cross.norm.scaled = ms.mul %l0.cross.norm.unit, %l0.cross.norm.gamma
  %l0.cross.norm = ms.add %l0.cross.norm.scaled, %l0.cross.norm.beta
  %l0.cross.q.product = ms.matmul %l0.cross.norm, %l0.cross.q.weight
  %l0.cross.q = ms.add %l0.cross.q.product, %l0.cross.q.bias
  %l0.cross.q.split = ms.reshape %l0.cross.q [1, 64, 8, 64]
  %l0.cross.q.heads = ms.transpose %l0.cross.q.split [0, 2, 1, 3]
  %l0.cross.k.product = ms.matmul %memory, %l0.cross.k.weight
  %l0.cross.k = ms.add %l0.cross.k.product, %l0.cross.k.bias
  %l0.cross.k.split = ms.reshape %l0.cross.k [1, 96, 8, 64]
  %l0.cross.k.heads = ms.transpose %l0.cross.k.split [0, 2, 3, 1]
  %l0.cross.v.product = ms.matmul %memory, %l0.cross.v.weight
  %l0.cross.v = ms.add %l0.cross.v.product, %l0.cross.v.bias
  %l0.cross.v.split = ms.reshape %l0.cross.v [1, 96, 8, 64]
  %l0.cross.v.heads = ms.transpose %l0.cross.v.split [0, 2, 1, 3]
  %l0.cross.scores = ms.matmul %l0.cross.q.heads, %l0.cross.k.heads
  %l0.cross.scaled = ms.mul %l0.cross.scores, %scale
  %l0.cross.weights = ms.softmax %l0.cross.scaled <axis = 3>
  %l0.cross.heads = ms.matmul %l0.cross.weights, %l0.cross.v.heads
  %l0.cross.split = ms.transpose %l0.cross.heads [0, 2, 1, 3]
  %l0.cross.merged = ms.reshape %l0.cross.split [1, 64, 512]
  %l0.cross.out.product = ms.matmul %l0.cross.merged, %l0.cross.out.weight
  %l0.cross.out = ms.add %l0.cross.out.product, %l0.cross.out.bias
  %l0.cross = ms.add %l0.self, %l0.cross.out

  // Layer 0: feed-forward.
  %l0.ffn.norm.mean = ms.reduce_mean %l0.cross [2] <keep_dims = true>
  %l0.ffn.norm.centred = ms.sub %l0.cross, %l0.ffn.norm.mean
  %l0.ffn.norm.squared = ms.pow %l0.ffn.norm.centred, %two
  %l0.ffn.norm.variance = ms.reduce_mean %l0.ffn.norm.squared [2] <keep_dims = true>
  %l0.ffn.norm.padded = ms.add %l0.ffn.norm.variance, %epsilon
  %l0.ffn.norm.deviation = ms.sqrt %l0.ffn.norm.padded
  %l0.ffn.norm.unit = ms.div %l0.ffn.norm.centred, %l0.ffn.norm.deviation
  %l0.ffn.norm.scaled = ms.mul %l0.ffn.norm.unit, %l0.ffn.norm.gamma
  %l0.ffn.norm = ms.add %l0.ffn.norm.scaled, %l0.ffn.norm.beta
  %l0.ffn.up.product = ms.matmul %l0.ffn.norm, %l0.ffn.up.weight
  %l0.ffn.up = ms.add %l0.ffn.up.product, %l0.ffn.up.bias
  %l0.ffn.hidden = ms.relu %l0.ffn.up
  %l0.ffn.down.product = ms.matmul %l0.ffn.hidden, %l0.ffn.down.weight
  %l0.ffn.down = ms.add %l0.ffn.down.product, %l0.ffn.down.bias
  %l0.ffn = ms.add %l0.cross, %l0.ffn.down

  // Layer 1: self-attention.
  %l1.self.norm.mean = ms.reduce_mean %l0.ffn [2] <keep_dims = true>
  %l1.self.norm.centred = ms.sub %l0.ffn, %l1.self.norm.mean
  %l1.self.norm.squared = ms.pow %l1.self.norm.centred, %two
  %l1.self.norm.variance = ms.reduce_mean %l1.self.norm.squared [2] <keep_dims = true>
  %l1.self.norm.padded = ms.add %l1.self.norm.variance, %epsilon
  %l1.self.norm.deviation = ms.sqrt %l1.self.norm.padded
  %l1.self.norm.unit = ms.div %l1.self.norm.centred, %l1.self.norm.deviation
  %l1.self.norm.scaled = ms.mul %l1.self.norm.unit, %l1.self.norm.gamma
  %l1.self.norm = ms.add %l1.self.norm.scaled, %l1.self.norm.beta
  %l1.self.q.product = ms.matmul %l1.self.norm, %l1.self.q.weight
  %l1.self.q = ms.add %l1.self.q.product, %l1.self.q.bias
  %l1.self.q.split = ms.reshape %l1.self.q [1, 64, 8, 64]
  %l1.self.q.heads = ms.transpose %l1.self.q.split [0, 2, 1, 3]
  %l1.self.k.product = ms.matmul %l1.self.norm, %l1.self.k.weight
  %l1.self.k = ms.add %l1.self.k.product, %l1.self.k.bias
  %l1.self.k.split = ms.reshape %l1.self.k [1, 64, 8, 64]
  %l1.self.k.heads = ms.transpose %l1.self.k.split [0, 2, 3, 1]
  %l1.self.v.product = ms.matmul %l1.self.norm, %l1.self.v.weight
  %l1.self.v = ms.add %l1.self.v.product, %l1.self.v.bias
  %l1.self.v.split = ms.reshape %l1.self.v [1, 64, 8, 64]
  %l1.self.v.heads = ms.transpose %l1.self.v.split [0, 2, 1, 3]
  %l1.self.scores = ms.matmul %l1.self.q.heads, %l1.self.k.heads
  %l1.self.scaled = ms.mul %l1.self.scores, %scale
  %l1.self.masked = ms.add %l1.self.scaled, %mask
  %l1.self.weights = ms.softmax %l1.self.masked <axis = 3>
  %l1.self.heads = ms.matmul %l1.self.weights, %l1.self.v.heads
  %l1.self.split = ms.transpose %l1.self.heads [0, 2, 1, 3]
  %l1.self.merged = ms.reshape %l1.self.split [1, 64, 512]
  %l1.self.out.product = ms.matmul %l1.self.merged, %l1.self.out.weight
  %l1.self.out = ms.add %l1.self.out.product, %l1.self.out.bias
  %l1.self = ms.add %l0.ffn, %l1.self.out

  // Layer 1: cross-attention.
  %l1.cross.norm.mean = ms.reduce_mean %l1.self [2] <keep_dims = true>
  %l1.cross.norm.centred = ms.sub %l1.self, %l1.cross.norm.mean
  %l1.cross.norm.squared = ms.pow %l1.cross.norm.centred, %two
  %l1.cross.norm.variance = ms.reduce_mean %l1.cross.norm.squared [2] <keep_dims = true>
  %l1.cross.norm.padded = ms.add %l1.cross.norm.variance, %epsilon
  %l1.cross.norm.deviation = ms.sqrt %l1.cross.norm.padded
  %l1.cross.norm.unit = ms.div %l1.cross.norm.centred, %l1.cross.norm.deviation
  %l1.cross.norm.scaled = ms.mul %l1.cross.norm.unit, %l1.cross.norm.gamma
  %l1.cross.norm = ms.add %l1.cross.norm.scaled, %l1.cross.norm.beta
  %l1.cross.q.product = ms.matmul %l1.cross.norm, %l1.cross.q.weight
  %l1.cross.q = ms.add %l1.cross.q.product, %l1.cross.q.bias
  %l1.cross.q.split = ms.reshape %l1.cross.q [1, 64, 8, 64]
  %l1.cross.q.heads = ms.transpose %l1.cross.q.split [0, 2, 1, 3]
  %l1.cross.k.product = ms.matmul %memory, %l1.cross.k.weight
  %l1.cross.k = ms.add %l1.cross.k.product, %l1.cross.k.bias
  %l1.cross.k.split = ms.reshape %l1.cross.k [1, 96, 8, 64]
  %l1.cross.k.heads = ms.transpose %l1.cross.k.split [0, 2, 3, 1]
  %l1.cross.v.product = ms.matmul %memory, %l1.cross.v.weight
  %l1.cross.v = ms.add %l1.cross.v.product, %l1.cross.v.bias
  %l1.cross.v.split = ms.reshape %l1.cross.v [1, 96, 8, 64]
  %l1.cross.v.heads = ms.transpose %l1.cross.v.split [0, 2, 1, 3]
  %l1.cross.scores = ms.matmul %l1.cross.q.heads, %l1.cross.k.heads
  %l1.cross.scaled = ms.mul %l1.cross.scores, %scale
  %l1.cross.weights = ms.softmax %l1.cross.scaled <axis = 3>
  %l1.cross.heads = ms.matmul %l1.cross.weights, %l1.cross.v.heads
  %l1.cross.split = ms.transpose %l1.cross.heads [0, 2, 1, 3]
  %l1.cross.merged = ms.reshape %l1.cross.split [1, 64, 512]
  %l1.cross.out.product = ms.matmul %l1.cross.merged, %l1.cross.out.weight
  %l1.cross.out = ms.add %l1.cross.out.product, %l1.cross.out.bias
  %l1.cross = ms.add %l1.self, %l1.cross.out

  // Layer 1: feed-forward.
  %l1.ffn.norm.mean = ms.reduce_mean %l1.cross [2] <keep_dims = true>
  %l1.ffn.norm.centred = ms.sub %l1.cross, %l1.ffn.norm.mean
  %l1.ffn.norm.squared = ms.pow %l1.ffn.norm.centred, %two
  %l1.ffn.norm.variance = ms.reduce_mean %l1.ffn.norm.squared [2] <keep_dims = true>
  %l1.ffn.norm.padded = ms.add %l1.ffn.norm.variance, %epsilon
  %l1.ffn.norm.deviation = ms.sqrt %l1.ffn.norm.padded
  %l1.ffn.norm.unit = ms.div %l1.ffn.norm.centred, %l1.ffn.norm.deviation
  %l1.ffn.norm.scaled = ms.mul %l1.ffn.norm.unit, %l1.ffn.norm.gamma
  %l1.ffn.norm = ms.add %l1.ffn.norm.scaled, %l1.ffn.norm.beta
  %l1.ffn.up.product = ms.matmul %l1.ffn.norm, %l1.ffn.up.weight
  %l1.ffn.up = ms.add %l1.ffn.up.product, %l1.ffn.up.bias
  %l1.ffn.hidden = ms.relu %l1.ffn.up
  %l1.ffn.down.product = ms.matmul %l1.ffn.hidden, %l1.ffn.down.weight
  %l1.ffn.down = ms.add %l1.ffn.down.product, %l1.ffn.down.bias
  %l1.ffn = ms.add %l1.cross, %l1.ffn.down
  func.return %l1.ffn : tensor<1x64x512xf32>
}
