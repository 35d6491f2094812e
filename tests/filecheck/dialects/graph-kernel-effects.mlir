// RUN: ms-opt --pass dce %s | filecheck %s --check-prefix DEAD
// RUN: ms-opt --pass cluster-graph-kernels %s | filecheck %s

// DEAD-LABEL: @only_a_kernel_with_effects_is_kept
// DEAD-NEXT:    %written = ms.graph_kernel
// DEAD:         }
// DEAD-NEXT:    func.return
func.func @only_a_kernel_with_effects_is_kept(%x: tensor<2xf32>, %p: !ms.ref<tensor<2xf32>>, %u: !ms.state) {
  %written = ms.graph_kernel (%a = %x, %target = %p, %state = %u) {
    %y = ms.assign %target, %a, %state
    ms.yield %y
  }
  %unused = ms.graph_kernel (%a = %x) {
    %y = ms.neg %a
    ms.yield %y
  }
  func.return
}

// CHECK-LABEL: @no_op_crosses_unknown_effects
// CHECK-NEXT:    ms.exp
// CHECK-NEXT:    "test.op"
// CHECK-NEXT:    ms.neg
func.func @no_op_crosses_unknown_effects(%x: tensor<2xf32>) -> tensor<2xf32> {
  %e = ms.exp %x
  "test.op"() : () -> ()
  %y = ms.neg %e
  func.return %y : tensor<2xf32>
}

// CHECK-LABEL: @a_branch_is_clustered_by_itself
// CHECK-NEXT:    %e = ms.exp
// CHECK-NEXT:    scf.if
// CHECK-NEXT:      ms.graph_kernel (%e_1 = %e)
func.func @a_branch_is_clustered_by_itself(%c: i1, %x: tensor<2xf32>) -> tensor<2xf32> {
  %e = ms.exp %x
  %r = scf.if %c -> (tensor<2xf32>) {
    %n = ms.neg %e
    %a = ms.abs %n
    scf.yield %a : tensor<2xf32>
  } else {
    scf.yield %x : tensor<2xf32>
  }
  %y = ms.add %e, %r
  func.return %y : tensor<2xf32>
}
