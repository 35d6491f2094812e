// RUN: ms-opt %s | ms-opt --print-op-generic | ms-opt | filecheck %s

// CHECK-LABEL: @sizes_as_operands
// CHECK-NEXT:    %shape = ms.shape %x : tensor<?x?x6xf32> -> tensor<3xi64>
// CHECK-NEXT:    %heads = ms.dynamic_reshape %x, %m, %n [?, ?, -1, 3] : tensor<?x?x?x3xf32>
// CHECK-NEXT:    %same = ms.dynamic_reshape %x, %m [?, 6] <zero_copies = true> : tensor<?x6xf32>
// CHECK-NEXT:    %wide = ms.dynamic_broadcast %x, %m, %n [?, 4, 1, ?] : tensor<?x4x?x6xf32>
// CHECK-NEXT:    %part = ms.dynamic_slice %x, %m, %n <axis = 2, step = 2> : tensor<?x?x?xf32>
// CHECK-NEXT:    %steps = ms.range %m, %n, %m : tensor<?xi64>
func.func @sizes_as_operands(%x: tensor<?x?x6xf32>, %m: tensor<i64>, %n: tensor<i64>) {
  %shape = ms.shape %x
  %heads = ms.dynamic_reshape %x, %m, %n [?, ?, -1, 3]
  %same = ms.dynamic_reshape %x, %m [?, 6] <zero_copies = true>
  %wide = ms.dynamic_broadcast %x, %m, %n [?, 4, 1, ?]
  %part = ms.dynamic_slice %x, %m, %n <axis = -1, step = 2>
  %steps = ms.range %m, %n, %m
  func.return
}
