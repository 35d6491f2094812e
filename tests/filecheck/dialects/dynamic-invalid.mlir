// RUN: ms-opt --split-input-file --parsing-diagnostics --verify-diagnostics %s | filecheck %s

// CHECK: [?, ?] takes 2 sizes, but gets 1
func.func @f(%x: tensor<?x6xf32>, %n: tensor<i64>) {
  %y = ms.dynamic_reshape %x, %n [?, ?]
  func.return
}

// -----

// CHECK: the shape [?, -1, -1] may have one -1
func.func @f(%x: tensor<?x6xf32>, %n: tensor<i64>) {
  %y = ms.dynamic_reshape %x, %n [?, -1, -1]
  func.return
}

// -----

// CHECK: with zero_copies, a 0 must be an operand
func.func @f(%x: tensor<?x6xf32>, %n: tensor<i64>) {
  %y = ms.dynamic_reshape %x, %n [?, 0] <zero_copies = true>
  func.return
}

// -----

// CHECK: the shapes [?, 6] and [?, 4] do not broadcast
func.func @f(%x: tensor<?x6xf32>, %n: tensor<i64>) {
  %y = ms.dynamic_broadcast %x, %n [?, 4]
  func.return
}

// -----

// CHECK: cannot broadcast to [?, -1]
func.func @f(%x: tensor<?x6xf32>, %n: tensor<i64>) {
  %y = ms.dynamic_broadcast %x, %n [?, -1]
  func.return
}

// -----

// CHECK: a size must be tensor<i64>, but is tensor<?x6xf32>
func.func @f(%x: tensor<?x6xf32>, %n: tensor<i64>) {
  %y = ms.dynamic_slice %x, %n, %x <axis = 0>
  func.return
}

// -----

// CHECK: step must not be 0
func.func @f(%x: tensor<?x6xf32>, %n: tensor<i64>) {
  %y = ms.dynamic_slice %x, %n, %n <axis = 0, step = 0>
  func.return
}

// -----

// CHECK: stop must have shape [], but has [?, 6]
func.func @f(%x: tensor<?x6xf32>, %n: tensor<i64>) {
  %y = ms.range %n, %x, %n
  func.return
}
