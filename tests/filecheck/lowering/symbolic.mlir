// RUN: ms-opt --split-input-file --pass convert-ms-to-kernel,kernel-plan-memory %s | ms-opt --split-input-file | filecheck %s

// Temporaries of symbolic size share slots, and the others keep their offsets.
// CHECK-LABEL: @slots
// CHECK:         %a = kernel.alloc slot 0 : memref<?x4xf32, #kernel.layout<[n, 4]>>
// CHECK:         %b = kernel.alloc slot 1
// CHECK:         %c = kernel.alloc slot 0
// CHECK:         %w = kernel.alloc at 0 : memref<4xf32>
func.func @slots(%x: tensor<?x4xf32, #ms.dims<n>>, %v: tensor<4xf32>) -> tensor<?x4xf32, #ms.dims<n>> {
  %a = ms.softmax %x <axis = 1>
  %b = ms.softmax %a <axis = 1>
  %c = ms.softmax %b <axis = 1>
  %w = ms.softmax %v <axis = 0>
  %y = ms.add %c, %w
  func.return %y : tensor<?x4xf32, #ms.dims<n>>
}

// -----

// CHECK-LABEL: @in_place
// CHECK:         %[[PART:.*]] = kernel.view %output0 : {{.*}}#kernel.layout<[n, 4], [4, 1], 4 * m>>
// CHECK-NEXT:    kernel.softmax %x, out = %[[PART]]
func.func @in_place(%x: tensor<?x4xf32, #ms.dims<n>>, %past: tensor<?x4xf32, #ms.dims<m>>) -> tensor<?x4xf32, #ms.dims<m + n>> {
  %a = ms.softmax %x <axis = 1>
  %y = ms.concat %past, %a <axis = 0>
  func.return %y : tensor<?x4xf32, #ms.dims<m + n>>
}

// -----

// Where the part belongs is not known until the flag is bound.
// CHECK-LABEL: @before_the_flag
// CHECK:         kernel.softmax %x, out = %a
// CHECK-NEXT:    kernel.bind_symbol
// CHECK:         kernel.iota
// CHECK:         kernel.copy %a
func.func @before_the_flag(%x: tensor<4xf32>, %flag: tensor<i1>) -> tensor<?xf32, #ms.dims<taken + 5>> {
  %a = ms.softmax %x <axis = 0>
  %taken = ms.bind_symbol %flag "taken"
  %steps = ms.iota [taken + 1]
  %floats = ms.cast %steps <to = f32>
  %y = ms.concat %floats, %a <axis = 0>
  func.return %y : tensor<?xf32, #ms.dims<taken + 5>>
}

// -----

// CHECK-LABEL: @guards
// CHECK-NEXT:    ms.guard n <= 9
// CHECK:         scf.if
// CHECK-NEXT:      kernel.size [n]
// CHECK:           kernel.assert {{.*}} <misfit = "the model needs n <= 3">
func.func @guards(%x: tensor<?xf32, #ms.dims<n>>, %flag: tensor<i1>) {
  %c = tensor.extract %flag[] : tensor<i1>
  scf.if %c {
    ms.guard n <= 3
  }
  ms.guard n <= 9
  func.return
}
