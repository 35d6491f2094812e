// RUN: ms-opt --pass norm-fusion --explain %s 2> %t | filecheck %s
// RUN: filecheck %s --check-prefix=WHY --input-file %t

// CHECK-LABEL: @divided_by_the_root(
// CHECK-NEXT:    %y = ms.rms_norm %x <epsilon = 0.5>
// CHECK-NEXT:    func.return
func.func @divided_by_the_root(%x: tensor<4x4xf32>) -> tensor<4x4xf32> {
  %eps = ms.constant 0.5 : tensor<f32>
  %square = ms.square %x
  %mean = ms.reduce_mean %square [1] <keep_dims = true>
  %sum = ms.add %mean, %eps
  %root = ms.sqrt %sum
  %y = ms.div %x, %root
  func.return %y : tensor<4x4xf32>
}

// CHECK-LABEL: @power_and_reciprocal(
// CHECK-NEXT:    %y = ms.rms_norm %x <epsilon = 0.5>
// CHECK-NEXT:    func.return
func.func @power_and_reciprocal(%x: tensor<4x4xf32>) -> tensor<4x4xf32> {
  %two = ms.constant 2.0 : tensor<f32>
  %eps = ms.constant 0.5 : tensor<f32>
  %square = ms.pow %x, %two
  %mean = ms.reduce_mean %square [1] <keep_dims = true>
  %sum = ms.add %mean, %eps
  %root = ms.sqrt %sum
  %inverse = ms.reciprocal %root
  %y = ms.mul %inverse, %x
  func.return %y : tensor<4x4xf32>
}

// CHECK-LABEL: @gamma_first_and_rsqrt(
// CHECK-NEXT:    %y = ms.rms_norm %x, gamma = %g <epsilon = 0.5>
// CHECK-NEXT:    func.return
func.func @gamma_first_and_rsqrt(%x: tensor<4x4xf32>, %g: tensor<4xf32>) -> tensor<4x4xf32> {
  %eps = ms.constant 0.5 : tensor<f32>
  %square = ms.mul %x, %x
  %mean = ms.reduce_mean %square [1] <keep_dims = true>
  %sum = ms.add %eps, %mean
  %root = ms.rsqrt %sum
  %scaled = ms.mul %g, %x
  %y = ms.mul %scaled, %root
  func.return %y : tensor<4x4xf32>
}

// CHECK-LABEL: @layer_norm(
// CHECK-NEXT:    %y = ms.layer_norm %x, gamma = %g, beta = %b <epsilon = 0.5>
// CHECK-NEXT:    func.return
func.func @layer_norm(
    %x: tensor<4x4xf32>, %g: tensor<4xf32>, %b: tensor<4xf32>
) -> tensor<4x4xf32> {
  %centre = ms.reduce_mean %x [1] <keep_dims = true>
  %d = ms.sub %x, %centre
  %eps = ms.constant 0.5 : tensor<f32>
  %square = ms.square %d
  %mean = ms.reduce_mean %square [1] <keep_dims = true>
  %sum = ms.add %mean, %eps
  %root = ms.sqrt %sum
  %unit = ms.div %d, %root
  %scaled = ms.mul %g, %unit
  %y = ms.add %scaled, %b
  func.return %y : tensor<4x4xf32>
}

// CHECK-LABEL: @dynamic_batch(
// CHECK-NEXT:    %y = ms.rms_norm %dyn
// CHECK-NEXT:    func.return
func.func @dynamic_batch(%dyn: tensor<?x4xf32>) -> tensor<?x4xf32> {
  %eps = ms.constant 0.5 : tensor<f32>
  %square = ms.square %dyn
  %mean = ms.reduce_mean %square [1] <keep_dims = true>
  %sum = ms.add %mean, %eps
  %root = ms.sqrt %sum
  %y = ms.div %dyn, %root
  func.return %y : tensor<?x4xf32>
}

// The shapes still fit, but the mean then lines up with the columns.
// CHECK-LABEL: @mean_that_drops_its_axis(
// CHECK-NOT:     _norm
// CHECK:         func.return
// WHY:           does not keep its axis
func.func @mean_that_drops_its_axis(%x: tensor<4x4xf32>) -> tensor<4x4xf32> {
  %eps = ms.constant 0.5 : tensor<f32>
  %square = ms.square %x
  %mean = ms.reduce_mean %square [1]
  %sum = ms.add %mean, %eps
  %root = ms.sqrt %sum
  %y = ms.div %x, %root
  func.return %y : tensor<4x4xf32>
}

// CHECK-LABEL: @root_of_another_tensor(
// CHECK-NOT:     _norm
// CHECK:         func.return
// WHY:           the input %z stands where the input %x should appear again
func.func @root_of_another_tensor(%x: tensor<4x4xf32>, %z: tensor<4x4xf32>) -> tensor<4x4xf32> {
  %eps = ms.constant 0.5 : tensor<f32>
  %square = ms.square %z
  %mean = ms.reduce_mean %square [1] <keep_dims = true>
  %sum = ms.add %mean, %eps
  %root = ms.sqrt %sum
  %y = ms.div %x, %root
  func.return %y : tensor<4x4xf32>
}

// CHECK-LABEL: @fourth_power(
// CHECK-NOT:     _norm
// CHECK:         func.return
func.func @fourth_power(%x: tensor<4x4xf32>) -> tensor<4x4xf32> {
  %four = ms.constant 4.0 : tensor<f32>
  %eps = ms.constant 0.5 : tensor<f32>
  %square = ms.pow %x, %four
  %mean = ms.reduce_mean %square [1] <keep_dims = true>
  %sum = ms.add %mean, %eps
  %root = ms.sqrt %sum
  %y = ms.div %x, %root
  func.return %y : tensor<4x4xf32>
}

// CHECK-LABEL: @root_divided_by_the_input(
// CHECK-NOT:     _norm
// CHECK:         func.return
func.func @root_divided_by_the_input(%x: tensor<4x4xf32>) -> tensor<4x4xf32> {
  %eps = ms.constant 0.5 : tensor<f32>
  %square = ms.square %x
  %mean = ms.reduce_mean %square [1] <keep_dims = true>
  %sum = ms.add %mean, %eps
  %root = ms.sqrt %sum
  %y = ms.div %root, %x
  func.return %y : tensor<4x4xf32>
}

// CHECK-LABEL: @extra_factor(
// CHECK-NOT:     _norm
// CHECK:         func.return
func.func @extra_factor(%x: tensor<4x4xf32>) -> tensor<4x4xf32> {
  %two = ms.constant 2.0 : tensor<f32>
  %eps = ms.constant 0.5 : tensor<f32>
  %square = ms.square %x
  %mean = ms.reduce_mean %square [1] <keep_dims = true>
  %sum = ms.add %mean, %eps
  %root = ms.sqrt %sum
  %inverse = ms.div %two, %root
  %y = ms.mul %x, %inverse
  func.return %y : tensor<4x4xf32>
}

// CHECK-LABEL: @epsilon_that_broadcasts(
// CHECK-NOT:     _norm
// CHECK:         func.return
// WHY:           is larger than its input
func.func @epsilon_that_broadcasts(%x: tensor<4x4xf32>) -> tensor<2x4x4xf32> {
  %eps = ms.constant 0.5 : tensor<2x1x1xf32>
  %square = ms.square %x
  %mean = ms.reduce_mean %square [1] <keep_dims = true>
  %sum = ms.add %mean, %eps
  %root = ms.sqrt %sum
  %y = ms.div %x, %root
  func.return %y : tensor<2x4x4xf32>
}

// Each of these ops rounds, and a fused one would round once.
// CHECK-LABEL: @half_precision(
// CHECK-NOT:     _norm
// CHECK:         func.return
// WHY:           is f16, and fusing would change where it is rounded
func.func @half_precision(%h: tensor<4x4xf16>) -> tensor<4x4xf16> {
  %eps = ms.constant 0.5 : tensor<f16>
  %square = ms.square %h
  %mean = ms.reduce_mean %square [1] <keep_dims = true>
  %sum = ms.add %mean, %eps
  %root = ms.sqrt %sum
  %y = ms.div %h, %root
  func.return %y : tensor<4x4xf16>
}

// CHECK-LABEL: @mean_minus_the_input(
// CHECK-NOT:     ms.layer_norm
// CHECK:         func.return
func.func @mean_minus_the_input(
    %x: tensor<4x4xf32>, %g: tensor<4xf32>, %b: tensor<4xf32>
) -> tensor<4x4xf32> {
  %centre = ms.reduce_mean %x [1] <keep_dims = true>
  %d = ms.sub %centre, %x
  %eps = ms.constant 0.5 : tensor<f32>
  %square = ms.square %d
  %mean = ms.reduce_mean %square [1] <keep_dims = true>
  %sum = ms.add %mean, %eps
  %root = ms.sqrt %sum
  %unit = ms.div %d, %root
  %scaled = ms.mul %g, %unit
  %y = ms.add %scaled, %b
  func.return %y : tensor<4x4xf32>
}

// CHECK-LABEL: @scale_for_each_element(
// CHECK-NOT:     gamma
// CHECK:         func.return
func.func @scale_for_each_element(%x: tensor<4x4xf32>, %z: tensor<4x4xf32>) -> tensor<4x4xf32> {
  %unit = ms.rms_norm %x <epsilon = 0.5>
  %y = ms.mul %unit, %z
  func.return %y : tensor<4x4xf32>
}

// CHECK-LABEL: @scale_after_the_shift(
// CHECK-NOT:     gamma
// CHECK:         func.return
func.func @scale_after_the_shift(
    %x: tensor<4x4xf32>, %g: tensor<4xf32>, %b: tensor<4xf32>
) -> tensor<4x4xf32> {
  %unit = ms.rms_norm %x, beta = %b <epsilon = 0.5>
  %y = ms.mul %unit, %g
  func.return %y : tensor<4x4xf32>
}

// CHECK-LABEL: @one_token_is_not_a_beta(
// CHECK-NOT:     beta
// CHECK:         func.return
func.func @one_token_is_not_a_beta(
    %step: tensor<1x1x4xf32>, %token: tensor<1x1x4xf32>
) -> tensor<1x1x4xf32> {
  %unit = ms.rms_norm %step <epsilon = 0.5>
  %y = ms.add %unit, %token
  func.return %y : tensor<1x1x4xf32>
}

// CHECK-LABEL: @sum_divided_by_the_width(
// CHECK-NEXT:    %y = ms.rms_norm %x <epsilon = 0.5>
// CHECK-NEXT:    func.return
func.func @sum_divided_by_the_width(%x: tensor<4x4xf32>) -> tensor<4x4xf32> {
  %eps = ms.constant 0.5 : tensor<f32>
  %n = ms.constant 4.0 : tensor<f32>
  %square = ms.square %x
  %total = ms.reduce_sum %square [1]
  %column = ms.reshape %total [4, 1]
  %mean = ms.div %column, %n
  %sum = ms.add %mean, %eps
  %root = ms.sqrt %sum
  %y = ms.div %x, %root
  func.return %y : tensor<4x4xf32>
}

// CHECK-LABEL: @sum_divided_by_one_less(
// CHECK-NOT:     _norm
// CHECK:         func.return
func.func @sum_divided_by_one_less(%x: tensor<4x4xf32>) -> tensor<4x4xf32> {
  %eps = ms.constant 0.5 : tensor<f32>
  %n = ms.constant 3.0 : tensor<f32>
  %square = ms.square %x
  %total = ms.reduce_sum %square [1]
  %column = ms.reshape %total [4, 1]
  %mean = ms.div %column, %n
  %sum = ms.add %mean, %eps
  %root = ms.sqrt %sum
  %y = ms.div %x, %root
  func.return %y : tensor<4x4xf32>
}

// CHECK-LABEL: @tensorflow_layer_norm(
// CHECK-NEXT:    %y = ms.layer_norm %x, gamma = %g, beta = %b <epsilon = 0.5>
// CHECK-NEXT:    func.return
func.func @tensorflow_layer_norm(
    %x: tensor<4x4xf32>, %g: tensor<4xf32>, %b: tensor<4xf32>
) -> tensor<4x4xf32> {
  %eps = ms.constant 0.5 : tensor<f32>
  %mean = ms.reduce_mean %x [1] <keep_dims = true>
  %d = ms.sub %x, %mean
  %square = ms.square %d
  %variance = ms.reduce_mean %square [1] <keep_dims = true>
  %sum = ms.add %variance, %eps
  %inverse = ms.rsqrt %sum
  %gain = ms.mul %inverse, %g
  %scaled = ms.mul %x, %gain
  %offset = ms.mul %mean, %gain
  %shift = ms.sub %b, %offset
  %y = ms.add %scaled, %shift
  func.return %y : tensor<4x4xf32>
}

// CHECK-LABEL: @tensorflow_layer_norm_with_another_offset(
// CHECK-NOT:     _norm
// CHECK:         func.return
func.func @tensorflow_layer_norm_with_another_offset(
    %x: tensor<4x4xf32>, %g: tensor<4xf32>, %b: tensor<4xf32>
) -> tensor<4x4xf32> {
  %eps = ms.constant 0.5 : tensor<f32>
  %mean = ms.reduce_mean %x [1] <keep_dims = true>
  %d = ms.sub %x, %mean
  %square = ms.square %d
  %variance = ms.reduce_mean %square [1] <keep_dims = true>
  %sum = ms.add %variance, %eps
  %inverse = ms.rsqrt %sum
  %gain = ms.mul %inverse, %g
  %scaled = ms.mul %x, %gain
  %offset = ms.mul %variance, %gain
  %shift = ms.sub %b, %offset
  %y = ms.add %scaled, %shift
  func.return %y : tensor<4x4xf32>
}

// CHECK-LABEL: @tensorflow_layer_norm_with_a_shift_for_each_element(
// CHECK-NOT:     _norm
// CHECK:         func.return
func.func @tensorflow_layer_norm_with_a_shift_for_each_element(
    %x: tensor<4x4xf32>, %z: tensor<4x4xf32>, %g: tensor<4xf32>
) -> tensor<4x4xf32> {
  %eps = ms.constant 0.5 : tensor<f32>
  %mean = ms.reduce_mean %x [1] <keep_dims = true>
  %d = ms.sub %x, %mean
  %square = ms.square %d
  %variance = ms.reduce_mean %square [1] <keep_dims = true>
  %sum = ms.add %variance, %eps
  %inverse = ms.rsqrt %sum
  %gain = ms.mul %inverse, %g
  %scaled = ms.mul %x, %gain
  %offset = ms.mul %mean, %gain
  %shift = ms.sub %z, %offset
  %y = ms.add %scaled, %shift
  func.return %y : tensor<4x4xf32>
}
