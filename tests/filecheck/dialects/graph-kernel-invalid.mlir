// RUN: ms-opt --split-input-file --verify-diagnostics %s | filecheck %s

// CHECK: the results are (tensor<2xf16>), but the body yields (tensor<2xf32>)
func.func @f(%x: tensor<2xf32>) {
  %y = ms.graph_kernel (%a = %x) : tensor<2xf16> {
    ms.yield %a
  }
  func.return
}

// -----

// CHECK: the operands are (tensor<2xf32>), but the body takes ()
func.func @f(%x: tensor<2xf32>) {
  "ms.graph_kernel"(%x) ({
    ms.yield
  }) : (tensor<2xf32>) -> ()
  func.return
}

// -----

// CHECK: IsolatedFromAbove
func.func @f(%x: tensor<2xf32>) {
  %y = ms.graph_kernel () {
    ms.yield %x
  }
  func.return
}

// -----

// CHECK: the body must end in ms.yield
func.func @f(%x: tensor<2xf32>) {
  ms.graph_kernel (%a = %x) {
    "test.termop"() : () -> ()
  }
  func.return
}

// -----

// CHECK: expects parent op 'ms.graph_kernel'
func.func @f(%x: tensor<2xf32>) {
  ms.yield %x
}
