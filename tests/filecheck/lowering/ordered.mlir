// RUN: ms-opt --pass convert-ms-to-kernel --pass kernel-pack-weights %s | ms-opt | filecheck %s

// CHECK-LABEL: @main(
// CHECK:         kernel.assert condition = %holds
// CHECK:         kernel.cumsum %x, out = {{.*}} <reverse = true>
// CHECK:         kernel.scatter %x, %rows, out = {{.*}} <reduction = add>
// CHECK:         kernel.matmul
// CHECK:         kernel.lstm {{.*}} <reverse = true>
// CHECK:         kernel.detect {{.*}} <scales = [5.0, 5.0, 10.0, 10.0],
func.func @main(%x: tensor<1x3x4xf32>, %rows: tensor<1x1xi32>, %w: tensor<1x16x4xf32>, %anchors: tensor<3x4xf32>, %holds: tensor<2xi1>) -> tensor<1x2x4xf32> {
  %checked = ms.assert %holds
  %sums = ms.cumsum %x <axis = 1, reverse = true>
  %added = ms.scatter_nd %sums, %rows, %x <reduction = add>
  %y, %h, %c = ms.lstm %added, %w, %w <direction = reverse>
  %corners, %classes, %scores, %count = ms.detection_post_process %h, %c, %anchors <scales = [5.0, 5.0, 10.0, 10.0], classes = 3, score_threshold = 0.25, iou_threshold = 0.5, max_detections = 2>
  func.return %corners : tensor<1x2x4xf32>
}
