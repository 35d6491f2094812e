// RUN: ms-opt --pass ms-simplify --pass eliminate-transpose %s | filecheck %s
// RUN: ms-opt -p cse,dce,canonicalize %s | filecheck %s
// RUN: ms-opt -O %s | filecheck %s

// CHECK-LABEL: @unused_assignments_stay_in_order(
// CHECK:         %one = ms.assign %p, %x
// CHECK-NEXT:    %two = ms.assign %p, %y
// CHECK-NEXT:    %three = ms.assign %p, %x
func.func @unused_assignments_stay_in_order(%x: tensor<2x3xf32>, %y: tensor<2x3xf32>) -> tensor<2x3xf32> {
  %p0 = ms.constant 1.0 : tensor<2x3xf32>
  %p = ms.parameter %p0 "p"
  %u0 = ms.initial_state
  %one = ms.assign %p, %x, %u0
  %two = ms.assign %p, %y, %u0
  %three = ms.assign %p, %x, %u0
  func.return %x : tensor<2x3xf32>
}

// CHECK-LABEL: @loads_do_not_merge_across_an_assignment(
// CHECK:         %old = ms.load
// CHECK-NEXT:    %w = ms.assign
// CHECK-NEXT:    %new = ms.load
// CHECK-NEXT:    func.return %old, %new
func.func @loads_do_not_merge_across_an_assignment(%x: tensor<2x3xf32>) -> (tensor<2x3xf32>, tensor<2x3xf32>) {
  %p0 = ms.constant 1.0 : tensor<2x3xf32>
  %p = ms.parameter %p0 "p"
  %u0 = ms.initial_state
  %old = ms.load %p, %u0
  %w = ms.assign %p, %x, %u0
  %new = ms.load %p, %u0
  func.return %old, %new : tensor<2x3xf32>, tensor<2x3xf32>
}

// CHECK-LABEL: @equal_loads_merge_and_are_not_folded(
// CHECK:         %a = ms.load
// CHECK-NEXT:    %s = ms.mul %a, %a
func.func @equal_loads_merge_and_are_not_folded() -> tensor<2x3xf32> {
  %p0 = ms.constant 1.0 : tensor<2x3xf32>
  %p = ms.parameter %p0 "p"
  %u0 = ms.initial_state
  %a = ms.load %p, %u0
  %b = ms.load %p, %u0
  %s = ms.mul %a, %b
  func.return %s : tensor<2x3xf32>
}
