// RUN: ROUNDTRIP

// CHECK-LABEL: @sums_and_state(
// CHECK-NEXT:    %c = ms.constant 1.0 : tensor<3xf32>
// CHECK-NEXT:    %p = ms.parameter %c "mean \D1\84" : tensor<3xf32> -> !ms.ref<tensor<3xf32>>
// CHECK-NEXT:    %u = ms.initial_state
// CHECK-NEXT:    %old = ms.load %p, %u : tensor<3xf32>
// CHECK-NEXT:    %zero = ms.zeros_like %x : tensor<3xf32>
// CHECK-NEXT:    %sum = ms.add_n %old, %x, %zero {ms.dump, ms.scope = "Gradients/sum"} : tensor<3xf32>
// CHECK-NEXT:    %new = ms.assign %p, %sum, %u : tensor<3xf32>
// CHECK-NEXT:    %next = ms.update_state %u, %old, %new : !ms.state
// CHECK-NEXT:    %y = ms.depend %old, %next : tensor<3xf32>
func.func @sums_and_state(%x: tensor<3xf32>) -> tensor<3xf32> {
  %c = ms.constant 1.0 : tensor<3xf32>
  %p = ms.parameter %c "mean \D1\84" : tensor<3xf32> -> !ms.ref<tensor<3xf32>>
  %u = ms.initial_state
  %old = ms.load %p, %u : tensor<3xf32>
  %zero = ms.zeros_like %x : tensor<3xf32>
  %sum = ms.add_n %old, %x, %zero {ms.dump, ms.scope = "Gradients/sum"} : tensor<3xf32>
  %new = ms.assign %p, %sum, %u : tensor<3xf32>
  %next = ms.update_state %u, %old, %new : !ms.state
  %y = ms.depend %old, %next : tensor<3xf32>
  func.return %y : tensor<3xf32>
}
