// RUN: ms-opt --pass ms-infer-sizes --pass eliminate-transpose %s | filecheck %s

// CHECK-LABEL: @pixels_to_tokens
// CHECK-NOT:     ms.transpose
// CHECK:         ms.reshape %x [n, h * w, 3]
// CHECK-NOT:     ms.transpose
func.func @pixels_to_tokens(%x: tensor<?x?x?x3xf32, #ms.dims<n, h, w>>) -> tensor<?x?x3xf32, #ms.dims<n, h * w>> {
  %a = ms.transpose %x [0, 3, 1, 2]
  %b = ms.reshape %a [n, 3, h * w]
  %c = ms.tanh %b
  %y = ms.transpose %c [0, 2, 1]
  func.return %y : tensor<?x?x3xf32, #ms.dims<n, h * w>>
}

// CHECK-LABEL: @merged_axes_would_part
// CHECK-COUNT-2: ms.transpose
func.func @merged_axes_would_part(%x: tensor<?x?x?x3xf32, #ms.dims<n, h, w>>) -> tensor<?x?x?xf32, #ms.dims<n, h, 3 * w>> {
  %a = ms.transpose %x [0, 3, 1, 2]
  %b = ms.reshape %a [n, 3 * w, h]
  %c = ms.tanh %b
  %y = ms.transpose %c [0, 2, 1]
  func.return %y : tensor<?x?x?xf32, #ms.dims<n, h, 3 * w>>
}

// CHECK-LABEL: @operand_is_lined_up
// CHECK-NOT:     ms.transpose
// CHECK:         ms.reshape %row [n, 1]
// CHECK-NOT:     ms.transpose
func.func @operand_is_lined_up(%x: tensor<?x?xf32, #ms.dims<n, m>>, %row: tensor<?xf32, #ms.dims<n>>) -> tensor<?x?xf32, #ms.dims<n, m>> {
  %a = ms.transpose %x [1, 0]
  %b = ms.add %a, %row
  %y = ms.transpose %b [1, 0]
  func.return %y : tensor<?x?xf32, #ms.dims<n, m>>
}
