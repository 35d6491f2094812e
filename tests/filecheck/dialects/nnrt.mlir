// RUN: ROUNDTRIP

// CHECK-LABEL: @parameters
// CHECK-NEXT:    %conv = nnrt.conv2d %x, %w, %b <pad_mode = same, activation_type = relu6, strides = [2, 1], group = 2> : tensor<1x3x6x4xf32>
// CHECK-NEXT:    %pool = nnrt.avg_pool %conv <global = true> : tensor<1x3x6x4xf32> -> tensor<1x1x1x4xf32>
// CHECK-NEXT:    %norm = nnrt.layer_norm %pool, %b, %b <begin_norm_axis = 3, epsilon = 1.0e-05> : tensor<1x1x1x4xf32>
// CHECK-NEXT:    %left, %right = nnrt.split %norm <axis = -1, size_splits = [1, 3]> : tensor<1x1x1x4xf32> -> tensor<1x1x1x1xf32>, tensor<1x1x1x3xf32>
func.func @parameters(%x: tensor<1x5x6x4xf32>, %w: tensor<4x3x3x2xf32>, %b: tensor<4xf32>) {
  %conv = nnrt.conv2d %x, %w, %b <strides = [2, 1], group = 2, pad_mode = same, activation_type = relu6>
  %pool = nnrt.avg_pool %conv <global = true, round_mode = floor>
  %norm = nnrt.layer_norm %pool, %b, %b <begin_norm_axis = 3, epsilon = 1.0e-5>
  %left, %right = nnrt.split %norm <axis = -1, size_splits = [1, 3]>
  func.return
}

// CHECK-LABEL: @quantised
// CHECK-NEXT:    %y = nnrt.add %q, %x <input_quant = [i8<scales = [0.5, 0.1], zero_points = [1, -2], axis = 0>, none], output_quant = [ui8<scales = [2.0], zero_points = [0], bits = 4>]> : tensor<2x3xui8>
func.func @quantised(%q: tensor<2x3xi8>, %x: tensor<3xf32>) {
  %y = nnrt.add %q, %x <input_quant = [i8<scales = [0.5, 0.1], zero_points = [1, -2], axis = 0>, none], output_quant = [ui8<scales = [2], bits = 4>]>
  func.return
}

// CHECK-LABEL: @declared_types_stand_while_sizes_are_unknown
// CHECK-NEXT:    %y = nnrt.space_to_depth %x <block_size = 2> : tensor<?x4x6x1xf32> -> tensor<?x2x3x4xf32>
func.func @declared_types_stand_while_sizes_are_unknown(%x: tensor<?x4x6x1xf32>) {
  %y = nnrt.space_to_depth %x <block_size = 2> : tensor<?x2x3x4xf32>
  func.return
}
