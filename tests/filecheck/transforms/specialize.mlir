// RUN: ms-opt --input-shape x=2x5x6 %s | filecheck %s
// RUN: ms-opt -O %s | ms-opt --input-shape x=2x5x6 | filecheck %s --check-prefix=LATER
// RUN: ! ms-opt --input-shape x=3x5x6 %s 2> %t
// RUN: filecheck %s --check-prefix=MISFIT < %t

// Sizes fold, the ops become static, and the branch that would not verify is never looked at.
// CHECK:       func.func @main(%x: tensor<2x5x6xf32>) -> (tensor<5x2x6xf32>, tensor<2x2x6xf32>, tensor<2x5xi64>)
// CHECK-NEXT:    %swapped = ms.reshape %x [5, 2, 6]
// CHECK-NEXT:    %part = ms.slice %x <axis = 1, start = 0, stop = 2>
// CHECK-NEXT:    %steps = ms.constant [0, 1, 2, 3, 4] : tensor<5xi64>
// CHECK-NEXT:    %grid = ms.broadcast %steps [2, 5]
// CHECK-NEXT:    func.return %swapped, %part, %grid

// LATER-NOT:   ms.dynamic
// LATER-NOT:   scf.if
// LATER:       func.return {{.*}} : tensor<5x2x6xf32>, tensor<2x2x6xf32>, tensor<2x5xi64>

// MISFIT: with these input shapes, ms.dynamic_reshape at {{.*}}specialize.mlir:{{.*}}: cannot reshape [3, 5, 6] to [3, 3, 6]
func.func @main(%x: tensor<?x?x6xf32>) -> (tensor<?x?x6xf32>, tensor<?x?x6xf32>, tensor<?x?xi64>) {
  %zero = ms.constant 0 : tensor<i64>
  %one = ms.constant 1 : tensor<i64>
  %two = ms.constant 2 : tensor<i64>
  %shape = ms.shape %x
  %m = ms.gather %shape, %zero
  %n = ms.gather %shape, %one
  %is_pair = ms.equal %m, %two
  %flag = tensor.extract %is_pair[] : tensor<i1>
  %y = scf.if %flag -> (tensor<?x?x6xf32>) {
    %swapped = ms.dynamic_reshape %x, %n, %m [?, ?, 6]
    scf.yield %swapped : tensor<?x?x6xf32>
  } else {
    %square = ms.dynamic_reshape %x, %m, %m [?, ?, 6]
    scf.yield %square : tensor<?x?x6xf32>
  }
  %part = ms.dynamic_slice %x, %zero, %m <axis = 1>
  %steps = ms.range %zero, %n, %one
  %grid = ms.dynamic_broadcast %steps, %m [?, 1]
  func.return %y, %part, %grid : tensor<?x?x6xf32>, tensor<?x?x6xf32>, tensor<?x?xi64>
}
