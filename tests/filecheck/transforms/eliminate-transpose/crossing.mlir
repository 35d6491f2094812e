// RUN: ms-opt --pass eliminate-transpose %s | filecheck %s

// T4. Upstream leaves it as it is.
// CHECK-LABEL: @t4_negative_axis(
// CHECK-NEXT:    ms.softmax %x <axis = 2>
// CHECK-NEXT:    func.return
func.func @t4_negative_axis(%x: tensor<2x4x5x3xf32>) -> tensor<2x4x5x3xf32> {
  %a = ms.transpose %x [0, 3, 1, 2]
  %b = ms.softmax %a <axis = -1>
  %r = ms.transpose %b [0, 2, 3, 1]
  func.return %r : tensor<2x4x5x3xf32>
}

// CHECK-LABEL: @axis_in_the_other_direction(
// CHECK-NEXT:    ms.log_softmax %p <axis = 1>
// CHECK-NEXT:    func.return
func.func @axis_in_the_other_direction(%p: tensor<2x3x4x5xf32>) -> tensor<2x3x4x5xf32> {
  %a = ms.transpose %p [0, 2, 3, 1]
  %b = ms.log_softmax %a <axis = 3>
  %r = ms.transpose %b [0, 3, 1, 2]
  func.return %r : tensor<2x3x4x5xf32>
}

// T3. Upstream remaps ops that change the rank as if they did not.
// CHECK-LABEL: @t3_stack(
// CHECK-NEXT:    ms.reshape %x [2, 1, 4, 5, 3]
// CHECK-NEXT:    ms.reshape %y [2, 1, 4, 5, 3]
// CHECK-NEXT:    ms.concat {{.*}} <axis = 1>
// CHECK-NEXT:    ms.transpose {{.*}} [0, 1, 4, 2, 3]
// CHECK-NEXT:    func.return
func.func @t3_stack(%x: tensor<2x4x5x3xf32>, %y: tensor<2x4x5x3xf32>) -> tensor<2x2x3x4x5xf32> {
  %a = ms.transpose %x [0, 3, 1, 2]
  %b = ms.transpose %y [0, 3, 1, 2]
  %a5 = ms.reshape %a [2, 1, 3, 4, 5]
  %b5 = ms.reshape %b [2, 1, 3, 4, 5]
  %r = ms.concat %a5, %b5 <axis = 1>
  func.return %r : tensor<2x2x3x4x5xf32>
}

// CHECK-LABEL: @t3_arg_max(
// CHECK-NEXT:    ms.arg_max %x <axis = 1>
// CHECK-NEXT:    func.return
func.func @t3_arg_max(%x: tensor<2x4x5x3xf32>) -> tensor<2x5x3xi64> {
  %a = ms.transpose %x [0, 3, 1, 2]
  %b = ms.arg_max %a <axis = 2>
  %r = ms.transpose %b [0, 2, 1]
  func.return %r : tensor<2x5x3xi64>
}

// CHECK-LABEL: @t3_squeeze(
// CHECK-NEXT:    ms.reshape %unit [2, 5, 3]
// CHECK-NEXT:    func.return
func.func @t3_squeeze(%unit: tensor<2x1x5x3xf32>) -> tensor<2x5x3xf32> {
  %a = ms.transpose %unit [0, 3, 1, 2]
  %b = ms.reshape %a [2, 3, 5]
  %r = ms.transpose %b [0, 2, 1]
  func.return %r : tensor<2x5x3xf32>
}

// CHECK-LABEL: @t3_unstack(
// CHECK-NEXT:    ms.slice %x
// CHECK-NEXT:    ms.reshape {{.*}} [4, 5, 3]
// CHECK-NEXT:    func.return
func.func @t3_unstack(%x: tensor<2x4x5x3xf32>) -> tensor<4x5x3xf32> {
  %a = ms.transpose %x [0, 3, 1, 2]
  %b = ms.slice %a <axis = 0, start = 1, stop = 2>
  %d = ms.reshape %b [3, 4, 5]
  %r = ms.transpose %d [1, 2, 0]
  func.return %r : tensor<4x5x3xf32>
}

// CHECK-LABEL: @t11_top_k_has_two_results(
// CHECK-NEXT:    ms.top_k %x <k = 2, axis = 3>
// CHECK-NEXT:    func.return
func.func @t11_top_k_has_two_results(
    %x: tensor<2x4x5x3xf32>
) -> (tensor<2x4x5x2xf32>, tensor<2x4x5x2xi64>) {
  %a = ms.transpose %x [0, 3, 1, 2]
  %values, %indices = ms.top_k %a <k = 2, axis = 1>
  %r = ms.transpose %values [0, 2, 3, 1]
  %s = ms.transpose %indices [0, 2, 3, 1]
  func.return %r, %s : tensor<2x4x5x2xf32>, tensor<2x4x5x2xi64>
}

// T6. Upstream fails the whole pass.
// CHECK-LABEL: @t6_strided_slice(
// CHECK-NEXT:    ms.slice %x <axis = 2, start = -1, stop = 0, step = -2>
// CHECK-NEXT:    func.return
func.func @t6_strided_slice(%x: tensor<2x4x5x3xf32>) -> tensor<2x4x2x3xf32> {
  %a = ms.transpose %x [0, 3, 1, 2]
  %b = ms.slice %a <axis = 3, start = -1, stop = 0, step = -2>
  %r = ms.transpose %b [0, 2, 3, 1]
  func.return %r : tensor<2x4x2x3xf32>
}

// T7. Upstream fails the whole pass. The other user keeps the original.
// CHECK-LABEL: @t7_constant_is_copied(
// CHECK-NEXT:    %k = ms.constant {{.*}} : tensor<1x3x1x2xf32>
// CHECK-NEXT:    ms.slice
// CHECK-NEXT:    %[[K:.*]] = ms.constant {{.*}}[1.0, 3.0, 5.0], [2.0, 4.0, 6.0]{{.*}} : tensor<1x1x2x3xf32>
// CHECK-NEXT:    ms.add %part, %[[K]]
// CHECK-NEXT:    func.return
func.func @t7_constant_is_copied(
    %x: tensor<2x4x5x3xf32>
) -> (tensor<2x4x2x3xf32>, tensor<1x3x1x2xf32>) {
  %k = ms.constant [[[[1.0, 2.0]], [[3.0, 4.0]], [[5.0, 6.0]]]] : tensor<1x3x1x2xf32>
  %part = ms.slice %x <axis = 2, start = 0, stop = 2>
  %a = ms.transpose %part [0, 3, 1, 2]
  %b = ms.add %a, %k
  %r = ms.transpose %b [0, 2, 3, 1]
  func.return %r, %k : tensor<2x4x2x3xf32>, tensor<1x3x1x2xf32>
}

// T9. Left as it is, the exponent would land on the channels.
// CHECK-LABEL: @t9_exponent_along_the_width(
// CHECK-NEXT:    %[[E:.*]] = ms.constant {{.*}} : tensor<3x1xf32>
// CHECK-NEXT:    ms.pow %cube, %[[E]]
// CHECK-NEXT:    func.return
func.func @t9_exponent_along_the_width(%cube: tensor<3x3x3x3xf32>) -> tensor<3x3x3x3xf32> {
  %e = ms.constant [1.0, 2.0, 3.0] : tensor<3xf32>
  %a = ms.transpose %cube [0, 3, 1, 2]
  %b = ms.pow %a, %e
  %r = ms.transpose %b [0, 2, 3, 1]
  func.return %r : tensor<3x3x3x3xf32>
}

// CHECK-LABEL: @t9_scale_for_each_channel(
// CHECK-NEXT:    ms.cast %x
// CHECK-NEXT:    ms.cast %c
// CHECK-NEXT:    ms.reshape %scale [1, 1, 3]
// CHECK-NEXT:    ms.mul
// CHECK-NEXT:    func.return
func.func @t9_scale_for_each_channel(
    %x: tensor<2x4x5x3xf32>, %c: tensor<3x1x1xf32>
) -> tensor<2x4x5x3xf64> {
  %a = ms.transpose %x [0, 3, 1, 2]
  %wide = ms.cast %a <to = f64>
  %scale = ms.cast %c <to = f64>
  %b = ms.mul %wide, %scale
  %r = ms.transpose %b [0, 2, 3, 1]
  func.return %r : tensor<2x4x5x3xf64>
}

// CHECK-LABEL: @operand_of_lower_rank(
// CHECK-NEXT:    ms.reshape %hw [4, 5, 1]
// CHECK-NEXT:    ms.add %x
// CHECK-NEXT:    func.return
func.func @operand_of_lower_rank(
    %x: tensor<2x4x5x3xf32>, %hw: tensor<4x5xf32>
) -> tensor<2x4x5x3xf32> {
  %a = ms.transpose %x [0, 3, 1, 2]
  %b = ms.add %a, %hw
  %r = ms.transpose %b [0, 2, 3, 1]
  func.return %r : tensor<2x4x5x3xf32>
}

// CHECK-LABEL: @operand_of_lower_rank_that_needs_a_transpose(
// CHECK-NEXT:    ms.transpose %chw [1, 2, 0]
// CHECK-NEXT:    ms.add %x
// CHECK-NEXT:    func.return
func.func @operand_of_lower_rank_that_needs_a_transpose(
    %x: tensor<2x4x5x3xf32>, %chw: tensor<3x4x5xf32>
) -> tensor<2x4x5x3xf32> {
  %a = ms.transpose %x [0, 3, 1, 2]
  %b = ms.add %a, %chw
  %r = ms.transpose %b [0, 2, 3, 1]
  func.return %r : tensor<2x4x5x3xf32>
}

// CHECK-LABEL: @reduction_absorbs_the_conversion(
// CHECK-NEXT:    ms.reduce_mean %x [1, 2]
// CHECK-NEXT:    func.return
func.func @reduction_absorbs_the_conversion(%x: tensor<2x4x5x3xf32>) -> tensor<2x3xf32> {
  %a = ms.transpose %x [0, 3, 1, 2]
  %r = ms.reduce_mean %a [2, 3]
  func.return %r : tensor<2x3xf32>
}

// CHECK-LABEL: @pad(
// CHECK-NEXT:    ms.pad %x <low = [0, 2, 0, 1], high = [0, 0, 3, 0], mode = reflect>
// CHECK-NEXT:    func.return
func.func @pad(%x: tensor<2x4x5x3xf32>) -> tensor<2x6x8x4xf32> {
  %a = ms.transpose %x [0, 3, 1, 2]
  %b = ms.pad %a <low = [0, 1, 2, 0], high = [0, 0, 0, 3], mode = reflect>
  %r = ms.transpose %b [0, 2, 3, 1]
  func.return %r : tensor<2x6x8x4xf32>
}

// CHECK-LABEL: @flatten_to_tokens(
// CHECK-NEXT:    ms.reshape %x [2, 20, 3]
// CHECK-NEXT:    func.return
func.func @flatten_to_tokens(%x: tensor<2x4x5x3xf32>) -> tensor<2x20x3xf32> {
  %a = ms.transpose %x [0, 3, 1, 2]
  %b = ms.reshape %a [2, 3, 20]
  %r = ms.transpose %b [0, 2, 1]
  func.return %r : tensor<2x20x3xf32>
}

// CHECK-LABEL: @norm_and_linear_keep_their_last_axis(
// CHECK-NEXT:    ms.rms_norm %p
// CHECK-NEXT:    ms.linear
// CHECK-NEXT:    func.return
func.func @norm_and_linear_keep_their_last_axis(
    %p: tensor<2x3x4x5xf32>, %w: tensor<5x5xf32>, %g: tensor<5xf32>
) -> tensor<2x3x4x5xf32> {
  %a = ms.transpose %p [2, 0, 1, 3]
  %b = ms.rms_norm %a, %g <epsilon = 0.1>
  %d = ms.linear %b, %w
  %r = ms.transpose %d [1, 2, 0, 3]
  func.return %r : tensor<2x3x4x5xf32>
}

// CHECK-LABEL: @rank_three(
// CHECK-NEXT:    ms.concat %m, %m <axis = 2>
// CHECK-NEXT:    func.return
func.func @rank_three(%m: tensor<2x3x4xf32>) -> tensor<2x3x8xf32> {
  %a = ms.transpose %m [2, 0, 1]
  %b = ms.concat %a, %a <axis = 0>
  %r = ms.transpose %b [1, 2, 0]
  func.return %r : tensor<2x3x8xf32>
}

// CHECK-LABEL: @dynamic_batch(
// CHECK-NEXT:    ms.softmax %dyn <axis = 3>
// CHECK-NEXT:    func.return
func.func @dynamic_batch(%dyn: tensor<?x4x5x3xf32>) -> tensor<?x4x5x3xf32> {
  %a = ms.transpose %dyn [0, 3, 1, 2]
  %b = ms.softmax %a <axis = 1>
  %r = ms.transpose %b [0, 2, 3, 1]
  func.return %r : tensor<?x4x5x3xf32>
}

// CHECK-LABEL: @weight_takes_over_a_flattened_transpose(
// CHECK-NOT:     ms.transpose
// CHECK:         ms.constant {{.}}[0.0], [2.0], [4.0], [1.0], [3.0], [5.0]]
// CHECK-NEXT:    ms.reshape %x [2, 6]
// CHECK:         func.return
func.func @weight_takes_over_a_flattened_transpose(%x: tensor<2x2x1x3xf32>) -> tensor<2x1xf32> {
  %w = ms.constant [[0.0], [1.0], [2.0], [3.0], [4.0], [5.0]] : tensor<6x1xf32>
  %a = ms.transpose %x [0, 3, 1, 2]
  %flat = ms.reshape %a [2, 6]
  %y = ms.linear %flat, %w
  func.return %y : tensor<2x1xf32>
}

// CHECK-LABEL: @flattened_transpose_that_mixes_the_rows(
// CHECK:         ms.transpose
// CHECK:         func.return
func.func @flattened_transpose_that_mixes_the_rows(%x: tensor<2x2x1x3xf32>) -> tensor<2x1xf32> {
  %w = ms.constant [[0.0], [1.0], [2.0], [3.0], [4.0], [5.0]] : tensor<6x1xf32>
  %a = ms.transpose %x [1, 3, 0, 2]
  %flat = ms.reshape %a [2, 6]
  %y = ms.linear %flat, %w
  func.return %y : tensor<2x1xf32>
}

// CHECK-LABEL: @flattened_transpose_before_a_weight_that_is_an_input(
// CHECK:         ms.transpose
// CHECK:         func.return
func.func @flattened_transpose_before_a_weight_that_is_an_input(
    %x: tensor<2x2x1x3xf32>, %w: tensor<6x1xf32>
) -> tensor<2x1xf32> {
  %a = ms.transpose %x [0, 3, 1, 2]
  %flat = ms.reshape %a [2, 6]
  %y = ms.linear %flat, %w
  func.return %y : tensor<2x1xf32>
}
