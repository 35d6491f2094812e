// RUN: ms-opt -t dot %s | filecheck %s
// RUN: ms-opt -t 'dot{constants=true}' %s | filecheck %s --check-prefix=ALL

// Names stay text, whatever they hold.
// CHECK:      digraph {
// CHECK:        subgraph cluster_n0 { label="@main";
// CHECK-NEXT:     n1 [shape=ellipse, label="a\"]; x -> y; \\N &amp;lt; 层"];
// CHECK-NEXT:     n2 [label="ms.mul\ntwo�lines"];
// CHECK-NEXT:     n3 [label="ms.add\ny"];
// CHECK-NEXT:     n4 [label="func.return"];
// CHECK-NEXT:   }
// CHECK-NEXT:   n1 -> n2 [label="2x3xf32"];
// CHECK-NEXT:   n2 -> n3 [label="2x3xf32"];
// CHECK-NEXT:   n3 -> n4 [label="2x3xf32"];
// CHECK-NEXT: }
// ALL:          n2 [label="ms.constant\nhalf"];
// ALL:          n2 -> n3 [label="f32"];
func.func @main(%x: tensor<2x3xf32> {ms.name = "a\"]; x -> y; \\N &lt; 层"}) -> tensor<2x3xf32> {
  %half = ms.constant 0.5 : tensor<f32>
  %scaled = ms.mul %x, %half loc("two\nlines")
  %y = ms.add %scaled, %scaled
  func.return %y : tensor<2x3xf32>
}
