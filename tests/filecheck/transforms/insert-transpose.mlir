// RUN: ms-opt --pass 'insert-transpose{format=nhwc}' %s | filecheck %s
// RUN: ms-opt --pass 'insert-transpose{format=nchw}' %s | filecheck %s --check-prefix=NCHW
// RUN: not ms-opt --pass 'insert-transpose{format=nc4hw4}' %s 2>&1 | filecheck %s --check-prefix=BAD

// BAD: insert-transpose: format must be nchw or nhwc, not "nc4hw4"

// CHECK-LABEL: @the_bias_has_no_format(
// CHECK-NEXT:    [[X:%.*]] = ms.transpose %x [0, 2, 3, 1]
// CHECK-NEXT:    [[W:%.*]] = ms.transpose %w [0, 2, 3, 1]
// CHECK-NEXT:    [[Y:%.*]] = ms.conv2d [[X]], [[W]], bias = %b <format = nhwc>
// CHECK-NEXT:    %y = ms.transpose [[Y]] [0, 3, 1, 2]
// CHECK-NEXT:    func.return %y
func.func @the_bias_has_no_format(%x: tensor<1x2x4x3xf32>, %w: tensor<2x2x3x3xf32>, %b: tensor<2xf32>) -> tensor<1x2x2x1xf32> {
  %y = ms.conv2d %x, %w, bias = %b <format = nchw>
  func.return %y : tensor<1x2x2x1xf32>
}

// T11: the constant's other user still sees it as it was.
// CHECK-LABEL: @a_shared_constant_is_copied(
// CHECK-NEXT:    %w = ms.constant {{.*}} : tensor<2x2x1x1xf32>
// CHECK-NEXT:    [[X:%.*]] = ms.transpose %x
// CHECK-NEXT:    [[W:%.*]] = ms.constant {{.*}} : tensor<2x1x1x2xf32>
// CHECK-NEXT:    ms.conv2d [[X]], [[W]] <format = nhwc>
// CHECK-NEXT:    %c = ms.transpose
// CHECK-NEXT:    func.return %c, %w
func.func @a_shared_constant_is_copied(%x: tensor<1x2x4x3xf32>) -> (tensor<1x2x4x3xf32>, tensor<2x2x1x1xf32>) {
  %w = ms.constant [[[[1.0]], [[2.0]]], [[[3.0]], [[4.0]]]] : tensor<2x2x1x1xf32>
  %c = ms.conv2d %x, %w <format = nchw>
  func.return %c, %w : tensor<1x2x4x3xf32>, tensor<2x2x1x1xf32>
}

// T11: however many users it has.
// CHECK-LABEL: @a_result_is_converted_once(
// CHECK-NEXT:    ms.transpose %x
// CHECK-NEXT:    [[P:%.*]] = ms.max_pool2d %{{.*}} <format = nhwc, kernel = [3, 2]>
// CHECK-NEXT:    %p = ms.transpose [[P]] [0, 3, 1, 2]
// CHECK-NEXT:    %y = ms.add %p, %p
// CHECK-NEXT:    func.return %p, %y
func.func @a_result_is_converted_once(%x: tensor<?x2x?x3xf32>) -> (tensor<?x2x?x2xf32>, tensor<?x2x?x2xf32>) {
  %p = ms.max_pool2d %x <format = nchw, kernel = [3, 2]>
  %y = ms.add %p, %p
  func.return %p, %y : tensor<?x2x?x2xf32>, tensor<?x2x?x2xf32>
}

// CHECK-LABEL: @already_channels_last(
// CHECK-NEXT:    %y = ms.avg_pool2d %x <format = nhwc,
// CHECK-NEXT:    func.return
// NCHW-LABEL:    @already_channels_last(
// NCHW-NEXT:     [[X:%.*]] = ms.transpose %x [0, 3, 1, 2]
// NCHW-NEXT:     [[Y:%.*]] = ms.avg_pool2d [[X]] <format = nchw,
// NCHW-NEXT:     %y = ms.transpose [[Y]] [0, 2, 3, 1]
func.func @already_channels_last(%x: tensor<1x2x4x3xf32>) -> tensor<1x1x3x3xf32> {
  %y = ms.avg_pool2d %x <format = nhwc, kernel = [2, 2]>
  func.return %y : tensor<1x1x3x3xf32>
}
