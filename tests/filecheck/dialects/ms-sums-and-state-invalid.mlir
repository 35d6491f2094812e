// RUN: ms-opt --split-input-file --verify-diagnostics %s | filecheck %s

// CHECK: there must be at least one term
func.func @a6_no_terms() {
  %s = "ms.add_n"() : () -> tensor<3xf32>
  func.return
}

// -----

// CHECK: the terms must have one type, but have tensor<1xf32> and tensor<f32>
func.func @a3_scalar_and_vector(%x: tensor<1xf32>, %y: tensor<f32>) {
  %s = ms.add_n %x, %y : tensor<1xf32>
  func.return
}

// -----

// CHECK: the terms must have one type, but have tensor<2x3xf32> and tensor<3xf32>
func.func @no_broadcasting(%x: tensor<2x3xf32>, %y: tensor<3xf32>) {
  %s = ms.add_n %x, %y : tensor<2x3xf32>
  func.return
}

// -----

// CHECK: the element type must be one of {{.*}}, not i1
func.func @booleans(%x: tensor<3xi1>) {
  %s = ms.add_n %x, %x : tensor<3xi1>
  func.return
}

// -----

// CHECK: the initial value must be an ms.constant
func.func @computed_initial_value(%x: tensor<3xf32>) {
  %p = ms.parameter %x "p" : !ms.ref<tensor<3xf32>>
  func.return
}

// -----

// CHECK: expected a parameter of type !ms.ref, got tensor<3xf32>
func.func @load_of_a_tensor(%x: tensor<3xf32>, %u: !ms.state) {
  %y = ms.load %x, %u : tensor<3xf32>
  func.return
}

// -----

// CHECK: expected !ms.state, got tensor<3xf32>
func.func @load_without_a_token(%p: !ms.ref<tensor<3xf32>>, %x: tensor<3xf32>) {
  %y = ms.load %p, %x : tensor<3xf32>
  func.return
}

// -----

// CHECK: cannot assign tensor<2xf32> to tensor<3xf32>
func.func @assignment_of_another_type(%p: !ms.ref<tensor<3xf32>>, %x: tensor<2xf32>, %u: !ms.state) {
  %y = ms.assign %p, %x, %u : tensor<3xf32>
  func.return
}

// -----

// CHECK: expected !ms.state, got tensor<3xf32>
func.func @update_without_a_token(%x: tensor<3xf32>) {
  %u = ms.update_state %x, %x : !ms.state
  func.return
}
