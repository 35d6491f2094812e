// RUN: ms-opt --pass 'ms-infer-sizes{from_data=true}' %s | filecheck %s
// RUN: ms-opt --pass ms-infer-sizes %s | filecheck %s --check-prefix PLAIN

// PLAIN-NOT: ms.bind_

// CHECK-LABEL: @non_zero
// CHECK:         ms.bind_symbol %{{.*}} "count" <most = 12>
// CHECK-NOT:     ms.non_zero
// CHECK:         func.return %{{.*}} : tensor<?x2xi64, #ms.dims<count>>
func.func @non_zero(%x: tensor<3x4xi8>) -> tensor<?x2xi64> {
  %y = ms.non_zero %x
  func.return %y : tensor<?x2xi64>
}

// CHECK-LABEL: @one_integer_gets_one_symbol
// CHECK:         ms.bind_symbol %{{.*}} "count" : tensor<i64>
// CHECK-NEXT:    ms.iota [count]
// CHECK-NOT:     ms.bind_symbol
// CHECK:         ms.broadcast %x [count, 2]
func.func @one_integer_gets_one_symbol(%x: tensor<2xf32>, %n: tensor<i64>) -> (tensor<?xi64>, tensor<?x2xf32>) {
  %zero = ms.constant 0 : tensor<i64>
  %one = ms.constant 1 : tensor<i64>
  %steps = ms.range %zero, %n, %one
  %y = ms.dynamic_broadcast %x, %n [?, 2]
  func.return %steps, %y : tensor<?xi64>, tensor<?x2xf32>
}

// A slice would assume that its axis is not empty. Of an input's size, it may.
// CHECK-LABEL: @slices
// CHECK-NEXT:    ms.guard 1 <= x_0
// CHECK:         ms.bind_symbol %{{.*}} "count1" <most = count>
// CHECK:         ms.gather
// CHECK:         ms.slice %x
func.func @slices(%x: tensor<?xi8>) -> (tensor<?x1xi64>, tensor<?xi8>) {
  %places = ms.non_zero %x
  %later = ms.slice %places <axis = 0, start = 1, stop = 9223372036854775807>
  %rest = ms.slice %x <axis = 0, start = 1, stop = 9223372036854775807>
  func.return %later, %rest : tensor<?x1xi64>, tensor<?xi8>
}

// CHECK-LABEL: @growing
// CHECK:         scf.while
// CHECK-NEXT:      ms.bind_shape %{{.*}} [count, -1] : {{.*}}tensor<?x2xf32, #ms.dims<count>>
// CHECK-NOT:       ms.bind_shape
// CHECK:           ms.concat {{.*}}#ms.dims<count + 1>
func.func @growing(%x: tensor<1x2xf32>) -> tensor<?x2xf32> {
  %start = "tensor.cast"(%x) : (tensor<1x2xf32>) -> tensor<?x2xf32>
  %zero = ms.constant 0 : tensor<i64>
  %one = ms.constant 1 : tensor<i64>
  %three = ms.constant 3 : tensor<i64>
  %y, %n = scf.while (%rows = %start, %i = %zero) : (tensor<?x2xf32>, tensor<i64>) -> (tensor<?x2xf32>, tensor<i64>) {
    %more = ms.less %i, %three
    %c = tensor.extract %more[] : tensor<i1>
    scf.condition(%c) %rows, %i : tensor<?x2xf32>, tensor<i64>
  } do {
  ^bb0(%old: tensor<?x2xf32>, %j: tensor<i64>):
    %new = ms.concat %old, %x <axis = 0>
    %k = ms.add %j, %one
    scf.yield %new, %k : tensor<?x2xf32>, tensor<i64>
  }
  func.return %y : tensor<?x2xf32>
}
