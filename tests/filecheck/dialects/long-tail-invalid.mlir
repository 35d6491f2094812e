// RUN: ms-opt --split-input-file --parsing-diagnostics --verify-diagnostics %s | filecheck %s

// CHECK: the weight [4, 3, 3, 2] cannot be split into 3 groups
func.func @conv2d_transpose(%x: tensor<?x4x5x3xf32>, %w: tensor<4x3x3x2xf32>) {
  %y = ms.conv2d_transpose %x, %w <format = nchw, strides = [2, 3], pads = [1, 0, 2, 1], output_padding = [1, 2], groups = 3>
  func.return
}

// -----

// CHECK: scales [1.5] must be 2 positive numbers
func.func @resize(%x: tensor<?x4x5xf32>) {
  %y = ms.resize %x [2, 1] <sizes = [7, 2], scales = [1.5], mode = cubic, coordinates = asymmetric>
  func.return
}

// -----

// CHECK: recurrence must have shape [1, ?, ?], but has [2, 16, 4]
func.func @lstm(%x: tensor<?x2x3xf32>, %w: tensor<2x16x3xf32>, %r: tensor<2x16x4xf32>, %s: tensor<2x2x4xf32>) {
  %y, %h, %c = ms.lstm %x, %w, %r, initial_c = %s <direction = reverse>
  func.return
}

// -----

// CHECK: the scores have 3 columns, but there are 5 classes
func.func @detection(%boxes: tensor<1x9x4xf32>, %scores: tensor<1x9x3xf32>, %anchors: tensor<9x4xf32>) {
  %y, %c, %s, %n = ms.detection_post_process %boxes, %scores, %anchors <scales = [5.0, 5.0, 10.0, 10.0], classes = 5, score_threshold = 0.25, iou_threshold = 0.5, max_detections = 3, regular = true>
  func.return
}

// -----

// CHECK: updates must have shape [3, 5], but has [4, 5]
func.func @scatter_nd(%x: tensor<4x5xf32>, %i: tensor<3x1xi32>, %u: tensor<3x5xf32>) {
  %y = ms.scatter_nd %x, %i, %x <reduction = add>
  func.return
}

// -----

// CHECK: indices of shape [3, 7] do not fit an input of shape [4, 5]
func.func @scatter_elements(%x: tensor<4x5xf32>, %i: tensor<3x7xi64>, %u: tensor<3x7xf32>) {
  %y = ms.scatter_elements %x, %i, %u <reduction = max, axis = 0>
  func.return
}

// -----

// CHECK: a tensor of rank 2 has no axis 2
func.func @cumsum(%x: tensor<4x5xi32>) {
  %y = ms.cumsum %x <axis = 2, exclusive = true, reverse = true>
  func.return
}

// -----

// CHECK: the result must be tensor<?x2xi64>, but is tensor<20x2xi64>
func.func @non_zero(%x: tensor<4x5xi1>) {
  %y = ms.non_zero %x : tensor<20x2xi64>
  func.return
}

// -----

// CHECK: the element type must be one of i1, not f32
func.func @assert(%x: tensor<2xi1>, %n: tensor<2xf32>) {
  %y = ms.assert %n
  func.return
}
