// RUN: ms-opt --pass remove-kv-cache %s | filecheck %s

// CHECK:      func.func @main(%ids: tensor<1x?xi64, #ms.dims<[[N:\w+]]>> {ms.name = "input_ids"}) -> tensor<1x?xi64, #ms.dims<[[N]]>> {
// CHECK-NEXT:   ms.iota {{.}}[[N]]]
// CHECK-NEXT:   %positions = ms.reshape
// CHECK-NEXT:   %new = ms.add %ids, %positions
// CHECK-NEXT:   %z = ms.neg %new
// CHECK-NEXT:   func.return %z
func.func @main(
  %ids: tensor<?x?xi64> {ms.name = "input_ids"},
  %mask: tensor<?x?xi64> {ms.name = "attention_mask"},
  %positions: tensor<?x?xi64> {ms.name = "position_ids"},
  %past: tensor<?x?xi64> {ms.name = "past_key_values.0.key"}
) -> (tensor<?x?xi64>, tensor<?x?xi64>) attributes {ms.outputs = ["present.0.key", "logits"]} {
  %new = ms.add %ids, %positions
  %all = ms.concat %past, %new <axis = 1>
  %y = ms.mul %all, %mask
  %z = ms.neg %y
  func.return %all, %z : tensor<?x?xi64>, tensor<?x?xi64>
}
