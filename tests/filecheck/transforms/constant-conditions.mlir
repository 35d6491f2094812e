// RUN: ms-opt --pass ms-simplify %s | filecheck %s

// CHECK-LABEL: @the_branch_that_is_taken_is_inlined
// CHECK-NEXT:    %negated = ms.neg %x
// CHECK-NEXT:    func.return %negated
func.func @the_branch_that_is_taken_is_inlined(%x: tensor<4xf32>) -> tensor<4xf32> {
  %no = ms.constant false : tensor<i1>
  %c = tensor.extract %no[] : tensor<i1>
  %r = scf.if %c -> (tensor<4xf32>) {
    %failed = ms.assert %no
    scf.yield %x : tensor<4xf32>
  } else {
    %yes = ms.logical_not %no
    %passed = ms.assert %yes
    %negated = ms.neg %x
    scf.yield %negated : tensor<4xf32>
  }
  func.return %r : tensor<4xf32>
}

// CHECK-LABEL: @a_false_assertion_stays_in_its_branch
// CHECK:         scf.if
// CHECK-NEXT:      ms.assert %no
func.func @a_false_assertion_stays_in_its_branch(%x: tensor<4xf32>) -> tensor<4xf32> {
  %no = ms.constant false : tensor<i1>
  %least = ms.reduce_min %x [0]
  %large = ms.constant 1.0e9 : tensor<f32>
  %flag = ms.greater %least, %large
  %c = tensor.extract %flag[] : tensor<i1>
  scf.if %c {
    %failed = ms.assert %no
  }
  func.return %x : tensor<4xf32>
}
