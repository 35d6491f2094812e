// RUN: ROUNDTRIP

// CHECK-LABEL: @results_are_inferred
// CHECK-NEXT:    %y, %z = ms.graph_kernel (%a = %x, %b = %x) attributes {note = "kept"} : tensor<?xf32>, tensor<?xi1> {
// CHECK-NEXT:      %sum = ms.add %a, %b : tensor<?xf32>
// CHECK-NEXT:      %less = ms.less %sum, %a : tensor<?xi1>
// CHECK-NEXT:      ms.yield %sum, %less
// CHECK-NEXT:    }
func.func @results_are_inferred(%x: tensor<?xf32>) {
  %y, %z = ms.graph_kernel (%a = %x, %b = %x) attributes {note = "kept"} {
    %sum = ms.add %a, %b
    %less = ms.less %sum, %a
    ms.yield %sum, %less
  }
  func.return
}

// CHECK-LABEL: @nothing_in_or_out
// CHECK-NEXT:    ms.graph_kernel () {
// CHECK-NEXT:      ms.yield
// CHECK-NEXT:    }
func.func @nothing_in_or_out() {
  ms.graph_kernel () {
    ms.yield
  }
  func.return
}
