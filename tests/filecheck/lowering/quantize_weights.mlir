// RUN: ms-opt --pass 'ms-fold-constants,quantize-weights{bits=4}' --split-input-file %s | filecheck %s
// RUN: ms-opt --pass 'ms-fold-constants,quantize-weights{bits=4},convert-ms-to-kernel' --split-input-file %s | filecheck %s --check-prefix KERNEL
// RUN: ms-opt --pass 'ms-fold-constants,quantize-weights{blocks=false}' --split-input-file %s | filecheck %s --check-prefix CHANNEL

// CHECK-LABEL:   @blocks(
// CHECK:           %w = ms.constant {{.*}}dequantize({{.*}}unpack_bits({{.*}}fit_scale(
// CHECK-NEXT:      ms.linear %x, %w <quantize_input = per_block>
// KERNEL-LABEL:  @blocks(
// KERNEL:          kernel.quantized_matmul {{.*}} <bits = 4, block = 32, zero = 8, quantize_input = per_block>
// CHANNEL-LABEL: @blocks(
// CHANNEL:         %w = ms.constant {{.*}}dequantize(
// CHANNEL-NEXT:    ms.linear %x, %w : tensor<3x4xf32>
func.func @blocks(%x: tensor<3x64xf32>) -> tensor<3x4xf32> {
  %row = ms.constant [0.5, -1.0, 2.0, 0.3] : tensor<4xf32>
  %halves = ms.constant 0.5 : tensor<64x4xf32>
  %w = ms.mul %halves, %row
  %y = ms.matmul %x, %w
  func.return %y : tensor<3x4xf32>
}

// -----

// CHECK-LABEL:   @a_depth_that_blocks_do_not_divide(
// CHECK:           ms.linear %x, %w : tensor<3x4xf32>
// KERNEL-LABEL:  @a_depth_that_blocks_do_not_divide(
// KERNEL:          kernel.quantized_matmul {{.*}} <block = 63, zero = 128>
func.func @a_depth_that_blocks_do_not_divide(%x: tensor<3x63xf32>) -> tensor<3x4xf32> {
  %row = ms.constant [0.5, -1.0, 2.0, 0.3] : tensor<4xf32>
  %halves = ms.constant 0.5 : tensor<63x4xf32>
  %w = ms.mul %halves, %row
  %y = ms.matmul %x, %w
  func.return %y : tensor<3x4xf32>
}

// -----

// A splat, a shallow matrix, a matrix of f64 and an input.
// CHECK-LABEL:   @near_misses(
// CHECK-NOT:       quantize
// KERNEL-LABEL:  @near_misses(
// KERNEL-NOT:      quantize
func.func @near_misses(
    %x: tensor<3x64xf32>, %shallow: tensor<3x15xf32>, %wide: tensor<3x64xf64>, %w: tensor<64x8xf32>
) -> (tensor<3x8xf32>, tensor<3x8xf32>, tensor<3x2xf64>, tensor<3x8xf32>) {
  %splat = ms.constant 0.5 : tensor<64x8xf32>
  %a = ms.matmul %x, %splat
  %row = ms.constant [0.5, -1.0, 2.0, 0.3, 1.0, 2.0, 3.0, 4.0] : tensor<8xf32>
  %halves = ms.constant 0.5 : tensor<15x8xf32>
  %flat = ms.mul %halves, %row
  %b = ms.matmul %shallow, %flat
  %wide_row = ms.constant [0.5, 0.3] : tensor<2xf64>
  %wide_halves = ms.constant 0.5 : tensor<64x2xf64>
  %doubles = ms.mul %wide_halves, %wide_row
  %c = ms.matmul %wide, %doubles
  %d = ms.matmul %x, %w
  func.return %a, %b, %c, %d : tensor<3x8xf32>, tensor<3x8xf32>, tensor<3x2xf64>, tensor<3x8xf32>
}
