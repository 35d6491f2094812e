// RUN: ROUNDTRIP

// CHECK-LABEL: @conv2d_transpose(
// CHECK-NEXT:    %y = ms.conv2d_transpose %x, %w <format = nchw, strides = [2, 3], pads = [1, 0, 2, 1], output_padding = [1, 2], groups = 2> : tensor<?x6x11x7xf32>
func.func @conv2d_transpose(%x: tensor<?x4x5x3xf32>, %w: tensor<4x3x3x2xf32>) {
  %y = ms.conv2d_transpose %x, %w <format = nchw, strides = [2, 3], pads = [1, 0, 2, 1], output_padding = [1, 2], groups = 2>
  func.return
}

// CHECK-LABEL: @resize(
// CHECK-NEXT:    %y = ms.resize %x [2, 1] <sizes = [7, 2], scales = [1.5, 0.6], mode = cubic, coordinates = asymmetric> : tensor<?x4x5xf32> -> tensor<?x2x7xf32>
func.func @resize(%x: tensor<?x4x5xf32>) {
  %y = ms.resize %x [2, 1] <sizes = [7, 2], scales = [1.5, 0.6], mode = cubic, coordinates = asymmetric>
  func.return
}

// CHECK-LABEL: @lstm(
// CHECK-NEXT:    %y, %h, %c = ms.lstm %x, %w, %r, initial_c = %s <direction = bidirectional> : tensor<?x2x2x4xf32>, tensor<2x2x4xf32>, tensor<2x2x4xf32>
func.func @lstm(%x: tensor<?x2x3xf32>, %w: tensor<2x16x3xf32>, %r: tensor<2x16x4xf32>, %s: tensor<2x2x4xf32>) {
  %y, %h, %c = ms.lstm %x, %w, %r, initial_c = %s <direction = bidirectional>
  func.return
}

// CHECK-LABEL: @detection(
// CHECK-NEXT:    %y, %c, %s, %n = ms.detection_post_process %boxes, %scores, %anchors <scales = [5.0, 5.0, 10.0, 10.0], classes = 2, score_threshold = 0.25, iou_threshold = 0.5, max_detections = 3, regular = true> : tensor<1x3x4xf32>, tensor<1x3xf32>, tensor<1x3xf32>, tensor<1xf32>
func.func @detection(%boxes: tensor<1x9x4xf32>, %scores: tensor<1x9x3xf32>, %anchors: tensor<9x4xf32>) {
  %y, %c, %s, %n = ms.detection_post_process %boxes, %scores, %anchors <scales = [5.0, 5.0, 10.0, 10.0], classes = 2, score_threshold = 0.25, iou_threshold = 0.5, max_detections = 3, regular = true>
  func.return
}

// CHECK-LABEL: @scatter_nd(
// CHECK-NEXT:    %y = ms.scatter_nd %x, %i, %u <reduction = add> : tensor<4x5xf32>
func.func @scatter_nd(%x: tensor<4x5xf32>, %i: tensor<3x1xi32>, %u: tensor<3x5xf32>) {
  %y = ms.scatter_nd %x, %i, %u <reduction = add>
  func.return
}

// CHECK-LABEL: @scatter_elements(
// CHECK-NEXT:    %y = ms.scatter_elements %x, %i, %u <reduction = max, axis = 1> : tensor<4x5xf32>
func.func @scatter_elements(%x: tensor<4x5xf32>, %i: tensor<3x7xi64>, %u: tensor<3x7xf32>) {
  %y = ms.scatter_elements %x, %i, %u <reduction = max, axis = 1>
  func.return
}

// CHECK-LABEL: @cumsum(
// CHECK-NEXT:    %y = ms.cumsum %x <axis = 1, exclusive = true, reverse = true> : tensor<4x5xi32>
func.func @cumsum(%x: tensor<4x5xi32>) {
  %y = ms.cumsum %x <axis = 1, exclusive = true, reverse = true>
  func.return
}

// CHECK-LABEL: @non_zero(
// CHECK-NEXT:    %y = ms.non_zero %x : tensor<4x5xi1> -> tensor<?x2xi64>
func.func @non_zero(%x: tensor<4x5xi1>) {
  %y = ms.non_zero %x
  func.return
}

// CHECK-LABEL: @assert(
// CHECK-NEXT:    %y = ms.assert %x : tensor<2xi1>
func.func @assert(%x: tensor<2xi1>, %n: tensor<2xf32>) {
  %y = ms.assert %x
  func.return
}
