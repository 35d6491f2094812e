// RUN: ms-opt --pass ms-fold-constants %s | filecheck %s

// CHECK-LABEL: @integers_fold_exactly(
// CHECK-NEXT:    ms.constant [9007199254740993, -3, 0] : tensor<3xi64>
// CHECK-NEXT:    func.return
func.func @integers_fold_exactly() -> tensor<3xi64> {
  %a = ms.constant [9007199254740993, -7, 5] : tensor<3xi64>
  %b = ms.constant [1, 2, 0] : tensor<3xi64>
  %y = ms.div %a, %b
  func.return %y : tensor<3xi64>
}

// CHECK-LABEL: @narrow_floats_round_at_each_op(
// CHECK-NEXT:    ms.constant 0.0 : tensor<bf16>
func.func @narrow_floats_round_at_each_op() -> tensor<bf16> {
  %large = ms.constant 256.0 : tensor<bf16>
  %one = ms.constant 1.0 : tensor<bf16>
  %sum = ms.add %large, %one
  %y = ms.sub %sum, %large
  func.return %y : tensor<bf16>
}

// CHECK-LABEL: @a_splat_stays_one_element(
// CHECK-NEXT:    ms.constant -2.0 : tensor<1000x1000xf32>
func.func @a_splat_stays_one_element() -> tensor<1000x1000xf32> {
  %two = ms.constant 2.0 : tensor<f32>
  %all = ms.broadcast %two [1000, 1000]
  %y = ms.neg %all
  func.return %y : tensor<1000x1000xf32>
}

// CHECK-LABEL: @a_large_result_is_a_lazy_view(
// CHECK-NEXT:    ms.constant transpose(broadcast([1.0, 2.0] : tensor<2xf32>) [50, 2]
// CHECK-SAME:    : tensor<50x2xf32>) [1, 0] : tensor<2x50xf32>
func.func @a_large_result_is_a_lazy_view() -> tensor<2x50xf32> {
  %pair = ms.constant [1.0, 2.0] : tensor<2xf32>
  %rows = ms.broadcast %pair [50, 2]
  %y = ms.transpose %rows [1, 0]
  func.return %y : tensor<2x50xf32>
}

// CHECK-LABEL: @folding_does_not_bloat_the_model(
// CHECK:         ms.broadcast
func.func @folding_does_not_bloat_the_model() -> tensor<500000x2xf32> {
  %pair = ms.constant [1.0, 2.0] : tensor<2xf32>
  %y = ms.broadcast %pair [500000, 2]
  func.return %y : tensor<500000x2xf32>
}
