// RUN: ms-opt --pass merge-addn --print-debuginfo %s | filecheck %s

// CHECK-LABEL: @inner_comes_first(
// CHECK-NEXT:    %s = ms.add_n {{.*}} loc(fused["t", "u", "s"])
func.func @inner_comes_first(%a: tensor<2x3xf32>, %b: tensor<2x3xf32>) -> tensor<2x3xf32> {
  %t = ms.add_n %a, %b loc("t")
  %u = ms.add_n %t, %b loc("u")
  %s = ms.add_n %u, %a loc("s")
  func.return %s : tensor<2x3xf32>
}

// CHECK-LABEL: @later_merges_come_first(
// CHECK-NEXT:    %s = ms.add_n {{.*}} loc(fused["r", "l", "s"])
func.func @later_merges_come_first(%a: tensor<2x3xf32>, %b: tensor<2x3xf32>) -> tensor<2x3xf32> {
  %l = ms.add_n %a, %b loc("l")
  %r = ms.add_n %b, %a loc("r")
  %s = ms.add_n %l, %r loc("s")
  func.return %s : tensor<2x3xf32>
}

// CHECK-LABEL: @lists_stay_flat_and_free_of_repeats(
// CHECK-NEXT:    %s = ms.add_n {{.*}} loc(fused["x", "y", "z"])
func.func @lists_stay_flat_and_free_of_repeats(%a: tensor<2x3xf32>, %b: tensor<2x3xf32>) -> tensor<2x3xf32> {
  %t = ms.add_n %a, %b loc(fused["x", "y"])
  %s = ms.add_n %t, %a loc(fused["y", "z"])
  func.return %s : tensor<2x3xf32>
}
