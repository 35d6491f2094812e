// RUN: ms-opt --pass conv-fusion --explain %s 2> %t | filecheck %s
// RUN: filecheck %s --check-prefix=WHY --input-file %t

// CHECK-LABEL: @batch_norm_and_relu(
// CHECK-NEXT:    ms.constant {{.*}}2.0{{.*}}4.0{{.*}}-3.0{{.*}}-4.0
// CHECK-NEXT:    ms.constant [-1.5, 3.25]
// CHECK-NEXT:    %y = ms.conv2d %x, %{{.*}}, bias = %{{.*}} <format = nchw, activation = relu>
// CHECK-NEXT:    func.return
func.func @batch_norm_and_relu(%x: tensor<1x2x4x3xf32>) -> tensor<1x2x4x3xf32> {
  %w = ms.constant [[[[1.0]], [[2.0]]], [[[3.0]], [[4.0]]]] : tensor<2x2x1x1xf32>
  %c = ms.conv2d %x, %w <format = nchw>
  %s = ms.constant [[[2.0]], [[-1.0]]] : tensor<2x1x1xf32>
  %mean = ms.constant [[[1.0]], [[3.0]]] : tensor<2x1x1xf32>
  %beta = ms.constant [[[0.5]], [[0.25]]] : tensor<2x1x1xf32>
  %centred = ms.sub %c, %mean
  %scaled = ms.mul %s, %centred
  %shifted = ms.add %scaled, %beta
  %y = ms.relu %shifted
  func.return %y : tensor<1x2x4x3xf32>
}

// CHECK-LABEL: @channels_last(
// CHECK:         [[BIAS:%.*]] = ms.div %b, %s
// CHECK-NEXT:    %y = ms.conv2d %x, %{{.*}}, bias = [[BIAS]] <format = nhwc, groups = 2>
// CHECK-NEXT:    func.return
func.func @channels_last(%x: tensor<2x2x2x2xf32>, %b: tensor<2xf32>) -> tensor<2x2x2x2xf32> {
  %w = ms.constant [[[[1.0]]], [[[3.0]]]] : tensor<2x1x1x1xf32>
  %s = ms.constant [2.0, -4.0] : tensor<2xf32>
  %c = ms.conv2d %x, %w, bias = %b <format = nhwc, groups = 2>
  %y = ms.div %c, %s
  func.return %y : tensor<2x2x2x2xf32>
}

// CHECK-LABEL: @large_weights_become_views(
// CHECK-NEXT:    ms.constant mul(0.5 : tensor<2x40x1x1xf32>,
// CHECK-NEXT:    %y = ms.conv2d
// CHECK-NEXT:    func.return
func.func @large_weights_become_views(%x: tensor<1x40x2x2xf32>) -> tensor<1x2x2x2xf32> {
  %w = ms.constant 0.5 : tensor<2x40x1x1xf32>
  %s = ms.constant [[[2.0]], [[-1.0]]] : tensor<2x1x1xf32>
  %c = ms.conv2d %x, %w <format = nchw>
  %y = ms.mul %c, %s
  func.return %y : tensor<1x2x2x2xf32>
}

// CHECK-LABEL: @scalar_shift_and_spelled_hard_swish(
// CHECK:         ms.constant -6.0 : tensor<2xf32>
// CHECK-NEXT:    %y = ms.conv2d {{.*}} <format = nchw, activation = hard_swish>
// CHECK-NEXT:    func.return
func.func @scalar_shift_and_spelled_hard_swish(%x: tensor<1x2x4x3xf32>) -> tensor<1x2x4x3xf32> {
  %w = ms.constant [[[[1.0]], [[2.0]]], [[[3.0]], [[4.0]]]] : tensor<2x2x1x1xf32>
  %c = ms.conv2d %x, %w <format = nchw>
  %three = ms.constant 3.0 : tensor<f32>
  %six = ms.constant 6.0 : tensor<f32>
  %h = ms.sub %c, %six
  %shifted = ms.add %h, %three
  %gate = ms.relu6 %shifted
  %product = ms.mul %h, %gate
  %y = ms.div %product, %six
  func.return %y : tensor<1x2x4x3xf32>
}

// CHECK-LABEL: @zero_pad(
// CHECK-NEXT:    %y = ms.conv2d %x, %w <format = nchw, pads = [2, 1, 1, 4]>
// CHECK-NEXT:    func.return
func.func @zero_pad(%x: tensor<1x2x4x3xf32>, %w: tensor<2x2x3x3xf32>) -> tensor<1x2x5x6xf32> {
  %p = ms.pad %x <low = [0, 0, 1, 0], high = [0, 0, 0, 3]>
  %y = ms.conv2d %p, %w <format = nchw, padding = same_upper>
  func.return %y : tensor<1x2x5x6xf32>
}

// CHECK-LABEL: @narrow_float_takes_only_the_activation(
// CHECK:         %y = ms.conv2d %x, %w <format = nchw, activation = sigmoid>
// CHECK:         %z = ms.add %d, %s
// WHY-DAG:       rounds its result to a narrow float
func.func @narrow_float_takes_only_the_activation(%x: tensor<1x2x4x3xf16>, %w: tensor<2x2x1x1xf16>) -> (tensor<1x2x4x3xf16>, tensor<1x2x4x3xf16>) {
  %s = ms.constant 0.3 : tensor<f16>
  %c = ms.conv2d %x, %w <format = nchw>
  %y = ms.sigmoid %c
  %d = ms.conv2d %y, %w <format = nchw>
  %z = ms.add %d, %s
  func.return %y, %z : tensor<1x2x4x3xf16>, tensor<1x2x4x3xf16>
}

// CHECK-LABEL: @result_with_another_user(
// CHECK:         ms.relu
// CHECK:         func.return
// WHY-DAG:       has other users
func.func @result_with_another_user(%x: tensor<1x2x4x3xf32>) -> (tensor<1x2x4x3xf32>, tensor<1x2x4x3xf32>) {
  %w = ms.constant [[[[1.0]], [[2.0]]], [[[3.0]], [[4.0]]]] : tensor<2x2x1x1xf32>
  %c = ms.conv2d %x, %w <format = nchw>
  %y = ms.relu %c
  func.return %y, %c : tensor<1x2x4x3xf32>, tensor<1x2x4x3xf32>
}

// CHECK-LABEL: @scale_after_the_activation(
// CHECK:         ms.mul
// CHECK:         func.return
// WHY-DAG:       already ends in an activation
func.func @scale_after_the_activation(%x: tensor<1x2x4x3xf32>) -> tensor<1x2x4x3xf32> {
  %w = ms.constant [[[[1.0]], [[2.0]]], [[[3.0]], [[4.0]]]] : tensor<2x2x1x1xf32>
  %c = ms.conv2d %x, %w <format = nchw>
  %s = ms.constant [[[2.0]], [[-1.0]]] : tensor<2x1x1xf32>
  %h = ms.relu %c
  %y = ms.mul %h, %s
  func.return %y : tensor<1x2x4x3xf32>
}

// CHECK-LABEL: @scale_along_the_width(
// CHECK:         ms.mul
// CHECK:         func.return
// WHY-DAG:       is not one value for each channel
func.func @scale_along_the_width(%x: tensor<2x2x2x2xf32>) -> tensor<2x2x2x2xf32> {
  %w = ms.constant [[[[1.0]], [[2.0]]], [[[3.0]], [[4.0]]]] : tensor<2x2x1x1xf32>
  %c = ms.conv2d %x, %w <format = nchw>
  %s = ms.constant [2.0, -1.0] : tensor<2xf32>
  %y = ms.mul %c, %s
  func.return %y : tensor<2x2x2x2xf32>
}

// CHECK-LABEL: @shift_that_adds_an_axis(
// CHECK:         ms.add
// CHECK:         func.return
func.func @shift_that_adds_an_axis(%x: tensor<1x2x4x3xf32>) -> tensor<1x1x2x4x3xf32> {
  %w = ms.constant [[[[1.0]], [[2.0]]], [[[3.0]], [[4.0]]]] : tensor<2x2x1x1xf32>
  %c = ms.conv2d %x, %w <format = nchw>
  %s = ms.constant 2.0 : tensor<1x1x1x1x1xf32>
  %y = ms.add %c, %s
  func.return %y : tensor<1x1x2x4x3xf32>
}

// CHECK-LABEL: @subtracted_from_a_constant(
// CHECK:         ms.sub
// CHECK:         func.return
func.func @subtracted_from_a_constant(%x: tensor<1x2x4x3xf32>) -> tensor<1x2x4x3xf32> {
  %w = ms.constant [[[[1.0]], [[2.0]]], [[[3.0]], [[4.0]]]] : tensor<2x2x1x1xf32>
  %c = ms.conv2d %x, %w <format = nchw>
  %s = ms.constant [[[2.0]], [[-1.0]]] : tensor<2x1x1xf32>
  %y = ms.sub %s, %c
  func.return %y : tensor<1x2x4x3xf32>
}

// CHECK-LABEL: @division_by_zero(
// CHECK:         ms.div
// CHECK:         func.return
// WHY-DAG:       could make the weights infinite or NaN
func.func @division_by_zero(%x: tensor<1x2x4x3xf32>) -> tensor<1x2x4x3xf32> {
  %w = ms.constant [[[[1.0]], [[2.0]]], [[[3.0]], [[4.0]]]] : tensor<2x2x1x1xf32>
  %c = ms.conv2d %x, %w <format = nchw>
  %s = ms.constant 0.0 : tensor<f32>
  %y = ms.div %c, %s
  func.return %y : tensor<1x2x4x3xf32>
}

// CHECK-LABEL: @scale_that_is_an_input(
// CHECK:         ms.mul %c, %s
// CHECK:         func.return
func.func @scale_that_is_an_input(%x: tensor<1x2x4x3xf32>, %s: tensor<2x1x1xf32>) -> tensor<1x2x4x3xf32> {
  %w = ms.constant [[[[1.0]], [[2.0]]], [[[3.0]], [[4.0]]]] : tensor<2x2x1x1xf32>
  %c = ms.conv2d %x, %w <format = nchw>
  %y = ms.mul %c, %s
  func.return %y : tensor<1x2x4x3xf32>
}

// CHECK-LABEL: @weight_that_is_an_input(
// CHECK:         ms.mul %c, %s
// CHECK:         func.return
// WHY-DAG:       the input %w is not a constant
func.func @weight_that_is_an_input(%x: tensor<1x2x4x3xf32>, %w: tensor<2x2x3x3xf32>) -> tensor<1x2x2x1xf32> {
  %s = ms.constant [[[2.0]], [[-1.0]]] : tensor<2x1x1xf32>
  %c = ms.conv2d %x, %w <format = nchw>
  %y = ms.mul %c, %s
  func.return %y : tensor<1x2x2x1xf32>
}

// CHECK-LABEL: @edge_pad(
// CHECK:         ms.pad
// CHECK:         func.return
func.func @edge_pad(%x: tensor<1x2x4x3xf32>, %w: tensor<2x2x3x3xf32>) -> tensor<1x2x3x1xf32> {
  %p = ms.pad %x <low = [0, 0, 1, 0], high = [0, 0, 0, 0], mode = edge>
  %y = ms.conv2d %p, %w <format = nchw>
  func.return %y : tensor<1x2x3x1xf32>
}

// CHECK-LABEL: @pad_with_ones(
// CHECK:         ms.pad
// CHECK:         func.return
// WHY-DAG:       does not pad with zeros
func.func @pad_with_ones(%x: tensor<1x2x4x3xf32>, %w: tensor<2x2x3x3xf32>) -> tensor<1x2x3x1xf32> {
  %one = ms.constant 1.0 : tensor<f32>
  %p = ms.pad %x, value = %one <low = [0, 0, 1, 0], high = [0, 0, 0, 0]>
  %y = ms.conv2d %p, %w <format = nchw>
  func.return %y : tensor<1x2x3x1xf32>
}

// CHECK-LABEL: @pad_of_the_batch(
// CHECK:         ms.pad
// CHECK:         func.return
// WHY-DAG:       pads the batch or the channels
func.func @pad_of_the_batch(%x: tensor<1x2x4x3xf32>, %w: tensor<2x2x3x3xf32>) -> tensor<2x2x2x1xf32> {
  %p = ms.pad %x <low = [1, 0, 0, 0], high = [0, 0, 0, 0]>
  %y = ms.conv2d %p, %w <format = nchw>
  func.return %y : tensor<2x2x2x1xf32>
}

// CHECK-LABEL: @same_padding_of_a_dynamic_size(
// CHECK:         ms.pad
// CHECK:         func.return
// WHY-DAG:       depends on a dynamic size
func.func @same_padding_of_a_dynamic_size(%x: tensor<1x2x?x3xf32>, %w: tensor<2x2x3x3xf32>) -> tensor<1x2x?x2xf32> {
  %p = ms.pad %x <low = [0, 0, 1, 0], high = [0, 0, 0, 0]>
  %y = ms.conv2d %p, %w <format = nchw, strides = [2, 2], padding = same_upper>
  func.return %y : tensor<1x2x?x2xf32>
}

// CHECK-LABEL: @pad_above_the_limit(
// CHECK:         ms.pad
// CHECK:         func.return
// WHY-DAG:       pads by more than a convolution may
func.func @pad_above_the_limit(%x: tensor<1x1x2x1xf32>, %w: tensor<1x1x1x1xf32>) -> tensor<1x1x70002x1xf32> {
  %p = ms.pad %x <low = [0, 0, 70000, 0], high = [0, 0, 0, 0]>
  %y = ms.conv2d %p, %w <format = nchw>
  func.return %y : tensor<1x1x70002x1xf32>
}

// The results are finite, but the scaled weights would not be.
// CHECK-LABEL: @scales_that_overflow_the_weights(
// CHECK:         ms.mul
// CHECK:         ms.div
// CHECK:         func.return
func.func @scales_that_overflow_the_weights(%x: tensor<1x1x4x3xf32>) -> (tensor<1x1x4x3xf32>, tensor<1x1x4x3xf32>) {
  %w = ms.constant 2.0 : tensor<1x1x1x1xf32>
  %large = ms.constant -3.0e38 : tensor<f32>
  %small = ms.constant 3.0e-39 : tensor<f32>
  %a = ms.conv2d %x, %w <format = nchw>
  %y = ms.mul %a, %large
  %b = ms.conv2d %x, %w <format = nchw, dilations = [2, 2]>
  %z = ms.div %b, %small
  func.return %y, %z : tensor<1x1x4x3xf32>, tensor<1x1x4x3xf32>
}

// Adding 1.5 · 2^23 and taking it away rounds to whole numbers.
// CHECK-LABEL: @shifts_that_round(
// CHECK:         ms.add
// CHECK-NEXT:    ms.sub
// CHECK-NEXT:    func.return
// WHY-DAG:       is large enough to round the sum
func.func @shifts_that_round(%x: tensor<1x1x4x3xf32>, %w: tensor<1x1x1x1xf32>) -> tensor<1x1x4x3xf32> {
  %large = ms.constant 12582912.0 : tensor<f32>
  %c = ms.conv2d %x, %w <format = nchw>
  %up = ms.add %c, %large
  %y = ms.sub %up, %large
  func.return %y : tensor<1x1x4x3xf32>
}

// CHECK-LABEL: @transposed_in_groups(
// CHECK-NOT:     ms.mul
// CHECK:         %[[Y:.*]] = ms.conv2d_transpose %x, %{{.*}}, bias =
// CHECK-NEXT:    %[[Z:.*]] = ms.relu %[[Y]]
// CHECK-NEXT:    func.return %[[Z]]
func.func @transposed_in_groups(%x: tensor<1x4x2x3xf32>) -> tensor<1x6x2x3xf32> {
  %flat = ms.constant [1.0, -2.0, 3.0, 0.5, 4.0, -1.0, 2.5, 7.0, -3.0, 1.5, 6.0, 2.0] : tensor<12xf32>
  %w = ms.reshape %flat [4, 3, 1, 1]
  %factors = ms.constant [2.0, 3.0, -1.0, 0.5, 5.0, 7.0] : tensor<6xf32>
  %s = ms.reshape %factors [6, 1, 1]
  %y = ms.conv2d_transpose %x, %w <format = nchw, groups = 2>
  %scaled = ms.mul %y, %s
  %shifted = ms.add %scaled, %s
  %z = ms.relu %shifted
  func.return %z : tensor<1x6x2x3xf32>
}

// The weight has as many inputs as filters, so only the values tell its two axes apart.
// CHECK-LABEL: @transposed_in_nhwc(
// CHECK:         %[[Y:.*]] = ms.conv2d_transpose %x,
// CHECK-NEXT:    func.return %[[Y]]
func.func @transposed_in_nhwc(%x: tensor<1x2x2x2xf32>) -> tensor<1x2x2x2xf32> {
  %w = ms.constant [[[[1.0, -2.0]]], [[[3.0, 0.5]]]] : tensor<2x1x1x2xf32>
  %s = ms.constant [2.0, 8.0] : tensor<2xf32>
  %y = ms.conv2d_transpose %x, %w <format = nhwc>
  %z = ms.div %y, %s
  func.return %z : tensor<1x2x2x2xf32>
}

// CHECK-LABEL: @transposed_with_a_scale_for_each_column(
// CHECK:         ms.conv2d_transpose
// CHECK-NEXT:    ms.mul
func.func @transposed_with_a_scale_for_each_column(%x: tensor<1x2x2x2xf32>) -> tensor<1x2x2x2xf32> {
  %w = ms.constant [[[[1.0]], [[-2.0]]], [[[3.0]], [[0.5]]]] : tensor<2x2x1x1xf32>
  %s = ms.constant [2.0, 8.0] : tensor<2xf32>
  %y = ms.conv2d_transpose %x, %w <format = nchw>
  %z = ms.mul %y, %s
  func.return %z : tensor<1x2x2x2xf32>
}
