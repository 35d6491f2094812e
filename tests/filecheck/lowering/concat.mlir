// RUN: ms-opt --pass convert-ms-to-kernel --split-input-file %s | filecheck %s

// CHECK-LABEL: @a_part_is_computed_in_place_and_an_input_is_copied
// CHECK-NOT:     kernel.alloc
// CHECK:         [[PART:%[0-9]+]] = kernel.view %output0 : memref<2x3xf32, strided<[8, 1], offset: 5>>
// CHECK-NEXT:    kernel.elementwise %y, out = [[PART]]
// CHECK:         kernel.copy %x
// CHECK-NEXT:    func.return
func.func @a_part_is_computed_in_place_and_an_input_is_copied(%x: tensor<2x5xf32>, %y: tensor<2x3xf32>) -> tensor<2x8xf32> {
  %part = ms.relu %y
  %whole = ms.concat %x, %part <axis = 1>
  func.return %whole : tensor<2x8xf32>
}

// -----

// CHECK-LABEL: @a_part_that_is_also_read_flat_is_copied
// CHECK:         %part = kernel.alloc
// CHECK:         kernel.copy %x
// CHECK:         kernel.copy %part
func.func @a_part_that_is_also_read_flat_is_copied(%x: tensor<2x5xf32>, %y: tensor<2x3xf32>) -> (tensor<2x8xf32>, tensor<6xf32>) {
  %part = ms.relu %y
  %whole = ms.concat %x, %part <axis = 1>
  %flat = ms.reshape %part [6]
  %other = ms.softmax %flat <axis = 0>
  func.return %whole, %other : tensor<2x8xf32>, tensor<6xf32>
}
