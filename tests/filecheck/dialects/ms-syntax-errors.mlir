// RUN: ms-opt --split-input-file --parsing-diagnostics %s | filecheck %s

// CHECK: %later is used before it is defined
func.func @f(%x: tensor<2x3xf32>) {
  %y = ms.neg %later
  func.return
}

// -----

// CHECK: ms.add needs the operand 'rhs'
func.func @f(%x: tensor<2x3xf32>) {
  %y = ms.add %x
  func.return
}

// -----

// CHECK: unexpected attribute 'axes'; still free: axis
func.func @f(%x: tensor<2x3xf32>) {
  %y = ms.softmax %x <axes = 1>
  func.return
}

// -----

// CHECK: unexpected operand 'scale'; still free: gamma, beta
func.func @f(%x: tensor<2x3xf32>) {
  %y = ms.rms_norm %x, scale = %x
  func.return
}

// -----

// CHECK: the operands are tensor<2x3xf32>
func.func @f(%x: tensor<2x3xf32>) {
  %y = ms.neg %x : tensor<6xf32> -> tensor<6xf32>
  func.return
}

// -----

// CHECK: the literal has shape [3], not [2]
func.func @f() {
  %y = ms.constant [1, 2, 3] : tensor<2xi32>
  func.return
}

// -----

// CHECK: 256 is not a value of type ui8
func.func @f() {
  %y = ms.constant 256 : tensor<ui8>
  func.return
}

// -----

// CHECK: 70000.0 is not a value of type f16
func.func @f() {
  %y = ms.constant 70000.0 : tensor<f16>
  func.return
}

// -----

// CHECK: tensor<2xf32> takes 8 bytes, not 2
func.func @f() {
  %y = ms.constant "0x0000" : tensor<2xf32>
  func.return
}

// -----

// CHECK: the data is tensor<2xf32>, not tensor<3xf32>
func.func @f() {
  %y = ms.constant neg(1.0 : tensor<2xf32>) : tensor<3xf32>
  func.return
}
