// RUN: ms-opt --pass convert-ms-to-kernel --pass kernel-pack-weights --split-input-file %s | filecheck %s
// RUN: ms-opt --pass convert-ms-to-kernel --pass 'kernel-pack-weights{weights=bf16}' --split-input-file %s | filecheck %s --check-prefix NARROW

// CHECK-LABEL: @a_transposed_weight_is_packed_ahead_of_time
// CHECK-NEXT:    %w = kernel.constant packed <transpose(weight("w") : tensor<40x3xf32>) [1, 0] : tensor<3x40xf32>>
// CHECK-NEXT:    kernel.matmul %x, %w, out = %output0
// NARROW:        %w = kernel.constant packed <cast(transpose(weight("w")
// NARROW-SAME:     tensor<3x40xbf16>>
func.func @a_transposed_weight_is_packed_ahead_of_time(%x: tensor<2x3xf32>) -> tensor<2x40xf32> {
  %stored = ms.constant weight("w") : tensor<40x3xf32>
  %w = ms.transpose %stored [1, 0]
  %y = ms.matmul %x, %w
  func.return %y : tensor<2x40xf32>
}

// -----

// CHECK-LABEL: @an_input_is_packed_by_each_run
// CHECK-NEXT:    [[PACKED:%[0-9]+]] = kernel.alloc : memref<3x3x16xf32>
// CHECK-NEXT:    kernel.pack %w, out = [[PACKED]]
// NARROW:        kernel.alloc : memref<3x3x16xf32>
func.func @an_input_is_packed_by_each_run(%x: tensor<2x3xf32>, %w: tensor<3x40xf32>) -> tensor<2x40xf32> {
  %y = ms.matmul %x, %w
  func.return %y : tensor<2x40xf32>
}

// -----

// CHECK-LABEL: @a_bf16_weight_stays_narrow
// CHECK-NEXT:    kernel.constant packed <weight("w") : tensor<3x4000xbf16>>
func.func @a_bf16_weight_stays_narrow(%x: tensor<2x3xf32>) -> tensor<2x4000xf32> {
  %stored = ms.constant weight("w") : tensor<3x4000xbf16>
  %w = ms.cast %stored <to = f32>
  %y = ms.matmul %x, %w
  func.return %y : tensor<2x4000xf32>
}

// -----

// CHECK-LABEL: @an_f16_weight_stays_narrow
// CHECK-NEXT:    kernel.constant packed <weight("w") : tensor<3x4000xf16>>
// NARROW-LABEL: @an_f16_weight_stays_narrow
// NARROW-NEXT:   kernel.constant packed <weight("w") : tensor<3x4000xf16>>
func.func @an_f16_weight_stays_narrow(%x: tensor<2x3xf32>) -> tensor<2x4000xf32> {
  %stored = ms.constant weight("w") : tensor<3x4000xf16>
  %w = ms.cast %stored <to = f32>
  %y = ms.matmul %x, %w
  func.return %y : tensor<2x4000xf32>
}
