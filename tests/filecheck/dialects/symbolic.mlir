// RUN: ms-opt %s | xdsl-opt --print-op-generic | xdsl-opt -p canonicalize,cse,dce | ms-opt | filecheck %s

// CHECK-LABEL: @sizes
// CHECK-SAME:    %x: tensor<?x?x8xf32, #ms.dims<batch, length>> {ms.axes = #ms.dims<batch, length, 8>}
// CHECK-NEXT:    ms.guard length + past <= 512
// CHECK-NEXT:    ms.guard 2 * (length floordiv 2) == length
// CHECK-NEXT:    %taken = ms.bind_symbol %flag "taken" : tensor<i1>
// CHECK-NEXT:    %all = ms.concat %cache, %x <axis = 1> : tensor<?x?x8xf32, #ms.dims<batch, length + past>>
// CHECK-NEXT:    %rows = ms.reshape %all [-1, 8] : {{.*}} -> tensor<?x8xf32, #ms.dims<batch * length + batch * past>>
// CHECK-NEXT:    %some = ms.slice %x <axis = 1, start = 0, stop = 4> : {{.*}}#ms.dims<batch, min(4, length)>>
// CHECK-NEXT:    %steps = ms.iota [past * taken + 1] : tensor<?xi64, #ms.dims<past * taken + 1>>
// CHECK-NEXT:    %n = ms.dim [length - past] : tensor<i64>
func.func @sizes(
  %x: tensor<?x?x8xf32, #ms.dims<batch, length>> {ms.axes = #ms.dims<batch, length, 8>},
  %cache: tensor<?x?x8xf32, #ms.dims<batch, past>>, %flag: tensor<i1>
) -> (
  tensor<?x8xf32, #ms.dims<batch * (past + length)>>, tensor<?x?x8xf32, #ms.dims<batch, min(length, 4)>>,
  tensor<?xi64, #ms.dims<1 + taken * past>>, tensor<i64>
) {
  ms.guard past + length <= 512
  ms.guard length floordiv 2 * 2 == length
  %taken = ms.bind_symbol %flag "taken"
  %all = ms.concat %cache, %x <axis = 1>
  %rows = ms.reshape %all [-1, 8]
  %some = ms.slice %x <axis = 1, start = 0, stop = 4>
  %steps = ms.iota [taken * past + 1]
  %n = ms.dim [length - past]
  func.return %rows, %some, %steps, %n : tensor<?x8xf32, #ms.dims<batch * (past + length)>>,
    tensor<?x?x8xf32, #ms.dims<batch, min(length, 4)>>, tensor<?xi64, #ms.dims<1 + taken * past>>, tensor<i64>
}
