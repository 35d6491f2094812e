// RUN: ms-opt --split-input-file --pass derive-kv-cache %s | filecheck %s

// The new tokens count on from those in the cache, and only the last one asks a query.
// CHECK-LABEL: func.func @main(
// CHECK-SAME:    %cache: tensor<?x1x2x4xf32, #ms.dims<positions>>
// CHECK-SAME:    -> tensor<1x2x1x4xf32>
// CHECK-NEXT:    ms.guard n <= positions
// CHECK-NEXT:    ms.guard 1 <= n
// CHECK-NEXT:    %steps = ms.iota [n]
// CHECK-NEXT:    %[[PAST:\w+]] = ms.dim [positions - n]
// CHECK-NEXT:    ms.add %steps, %[[PAST]]
// CHECK:         %[[ROWS:\w+]] = ms.transpose %k [2, 0, 1, 3]
// CHECK-NEXT:    ms.cache_append %cache, %[[ROWS]]
// CHECK-NEXT:    %[[K:\w+]] = ms.transpose
// CHECK:         ms.cache_append %cache_1,
// CHECK-NEXT:    %[[V:\w+]] = ms.transpose
// CHECK-NEXT:    %[[Q:\w+]] = ms.slice %x <axis = 2, start = n - 1, stop = n>
// CHECK-NEXT:    %mixed = ms.attention %[[Q]], %[[K]], %[[V]] <scale = 0.5, causal = true>
func.func @decoder(%x: tensor<1x2x?x4xf32, #ms.dims<n>>) -> tensor<1x2x?x4xf32, #ms.dims<n>> {
  %steps = ms.iota [n]
  %column = ms.reshape %steps [n, 1]
  %position = ms.cast %column <to = f32>
  %k = ms.add %x, %position
  %mixed = ms.attention %x, %k, %x <scale = 0.5, causal = true>
  %y = ms.tanh %mixed
  func.return %y : tensor<1x2x?x4xf32, #ms.dims<n>>
}

// -----

// CHECK-LABEL: func.func @main(
// CHECK-NOT:     ms.tanh
// CHECK:         ms.cache_append
// CHECK-NOT:     ms.cache_append
// CHECK:         %y = ms.attention %q, %context_1, %context <scale = 0.5>
// CHECK:       func.func @start(%[[STATES:\w+]]: {{.*}} {ms.name = "states"})
// CHECK-NEXT:    %k = ms.tanh %[[STATES]]
// CHECK-NEXT:    func.return %[[STATES]], %k
func.func @with_an_encoder(
  %x: tensor<1x2x?x4xf32, #ms.dims<n>>, %states: tensor<1x2x?x4xf32, #ms.dims<source>>
) -> tensor<1x2x?x4xf32, #ms.dims<n>> {
  %q = ms.attention %x, %x, %x <scale = 0.5, causal = true>
  %k = ms.tanh %states
  %y = ms.attention %q, %k, %states <scale = 0.5>
  func.return %y : tensor<1x2x?x4xf32, #ms.dims<n>>
}
