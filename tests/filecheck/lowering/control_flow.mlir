// RUN: ms-opt --split-input-file --pass convert-ms-to-kernel %s | filecheck %s

// CHECK-LABEL: @each_branch_writes_the_output
// CHECK-NEXT:    [[C:%.*]] = memref.load %flag[]
// CHECK-NEXT:    scf.if [[C]] {
// CHECK-NEXT:      kernel.softmax %x, out = %output0
// CHECK-NEXT:    } else {
// CHECK-NEXT:      kernel.copy %x, out = %output0
// CHECK-NEXT:    }
// CHECK-NEXT:    func.return
func.func @each_branch_writes_the_output(%x: tensor<4xf32>, %flag: tensor<i1>) -> tensor<4xf32> {
  %c = tensor.extract %flag[] : tensor<i1>
  %r = scf.if %c -> (tensor<4xf32>) {
    %p = ms.softmax %x <axis = 0>
    scf.yield %p : tensor<4xf32>
  } else {
    scf.yield %x : tensor<4xf32>
  }
  func.return %r : tensor<4xf32>
}

// -----

// CHECK-LABEL: @swapped_values_are_set_aside_first
// CHECK-NEXT:    %a = kernel.alloc
// CHECK-NEXT:    %b = kernel.alloc
// CHECK-NEXT:    kernel.copy %x, out = %a
// CHECK-NEXT:    kernel.copy %y, out = %b
// CHECK-NEXT:    scf.while () : () -> () {
// CHECK-NEXT:      [[C:%.*]] = memref.load %a[]
// CHECK-NEXT:      scf.condition([[C]])
// CHECK-NEXT:    } do {
// CHECK-NEXT:      [[B:%.*]] = kernel.alloc
// CHECK-NEXT:      kernel.copy %b, out = [[B]]
// CHECK-NEXT:      [[A:%.*]] = kernel.alloc
// CHECK-NEXT:      kernel.copy %a, out = [[A]]
// CHECK-NEXT:      kernel.copy [[B]], out = %a
// CHECK-NEXT:      kernel.copy [[A]], out = %b
// CHECK-NEXT:      scf.yield
// CHECK-NEXT:    }
// CHECK-NEXT:    kernel.copy %b, out = %output0
func.func @swapped_values_are_set_aside_first(%x: tensor<i1>, %y: tensor<i1>) -> tensor<i1> {
  %r:2 = scf.while (%a = %x, %b = %y) : (tensor<i1>, tensor<i1>) -> (tensor<i1>, tensor<i1>) {
    %c = tensor.extract %a[] : tensor<i1>
    scf.condition(%c) %a, %b : tensor<i1>, tensor<i1>
  } do {
  ^bb0(%first: tensor<i1>, %second: tensor<i1>):
    scf.yield %second, %first : tensor<i1>, tensor<i1>
  }
  func.return %r#1 : tensor<i1>
}
