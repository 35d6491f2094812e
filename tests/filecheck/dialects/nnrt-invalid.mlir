// RUN: ms-opt --split-input-file --verify-diagnostics %s | filecheck %s

// CHECK: nnrt.add at {{.*}}: it takes 2 inputs (a, b), not 1
func.func @f(%x: tensor<2x3xf32>) {
  %y = nnrt.add %x : tensor<2x3xf32>
  func.return
}

// -----

// CHECK: nnrt.relu at {{.*}}: the result must be tensor<2x3xf32>, but is tensor<3x2xf32>
func.func @f(%x: tensor<2x3xf32>) {
  %y = nnrt.relu %x : tensor<3x2xf32>
  func.return
}

// -----

// CHECK: nnrt.layer_norm at {{.*}}: begin_norm_axis must be at least 1 and below the input's rank 2, not 0
func.func @f(%x: tensor<2x3xf32>) {
  %y = nnrt.layer_norm %x, %x, %x <begin_norm_axis = 0> : tensor<2x3xf32>
  func.return
}

// -----

// CHECK: nnrt.layer_norm at {{.*}}: gamma must have rank 1, but has shape [2, 3]
func.func @f(%x: tensor<2x3xf32>) {
  %y = nnrt.layer_norm %x, %x, %x : tensor<2x3xf32>
  func.return
}

// -----

// CHECK: nnrt.scale at {{.*}}: axis must be an integer, but it is missing
func.func @f(%x: tensor<2x3xf32>) {
  %y = nnrt.scale %x, %x, %x : tensor<2x3xf32>
  func.return
}

// -----

// CHECK: nnrt.batch_to_space_nd at {{.*}}: crops must have 4 elements: [1, 2]
func.func @f(%x: tensor<2x3xf32>) {
  %y = nnrt.batch_to_space_nd %x <crops = [1, 2]> : tensor<2x3xf32>
  func.return
}

// -----

// CHECK: nnrt.split at {{.*}}: cannot split 3 elements into parts of [2]
func.func @f(%x: tensor<2x3xf32>) {
  %y = nnrt.split %x <axis = 1, size_splits = [2]> : tensor<2x2xf32>
  func.return
}

// -----

// CHECK: nnrt.neg at {{.*}}: tensor<2x3xf32> cannot be quantised as int8
func.func @f(%x: tensor<2x3xf32>) {
  %y = nnrt.neg %x <input_quant = [i8<scales = [0.5]>]> : tensor<2x3xf32>
  func.return
}

// -----

// CHECK: nnrt.neg at {{.*}}: input_quant must have 1 entries, not 2
func.func @f(%x: tensor<2x3xf32>) {
  %y = nnrt.neg %x <input_quant = [none, none]> : tensor<2x3xf32>
  func.return
}

// -----

// CHECK: the shape must hold data, or be computed from constants and shapes
func.func @f(%x: tensor<2x3xf32>, %shape: tensor<1xi32>) {
  %y = nnrt.reshape %x, %shape : tensor<6xf32>
  func.return
}
