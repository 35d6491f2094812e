// RUN: ms-opt --split-input-file --verify-diagnostics --parsing-diagnostics %s | filecheck %s

// CHECK: must name a symbolic size, or a ?, for each ? of its shape
func.func @too_few(%x: tensor<?x?xf32, #ms.dims<n>>) {
  %y = ms.neg %x
  func.return
}

// -----

// CHECK: the shapes [n + 2] and [n + 3] do not broadcast
func.func @never_equal(%x: tensor<?xf32, #ms.dims<n + 2>>, %y: tensor<?xf32, #ms.dims<n + 3>>) {
  %z = ms.add %x, %y
  func.return
}

// -----

// CHECK: the result must be tensor<?xf32, #ms.dims<2 * n>>
func.func @wrong_result(%x: tensor<?x2xf32, #ms.dims<n>>) {
  %y = ms.reshape %x [-1] : tensor<?x2xf32, #ms.dims<n>> -> tensor<?xf32, #ms.dims<n>>
  func.return
}

// -----

// CHECK: a divisor must be positive, not 0
%n = ms.dim [n floordiv 0]

// -----

// CHECK: the size -n - 1 is negative
%n = ms.iota [-1 - n]

// -----

// CHECK: the value must be tensor<i1> or tensor<i64>, but is tensor<2xi1>
func.func @two_flags(%x: tensor<2xi1>) {
  %y = ms.bind_symbol %x "taken"
  func.return
}
