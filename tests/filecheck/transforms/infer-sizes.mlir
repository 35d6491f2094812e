// RUN: ms-opt --pass ms-infer-sizes %s | filecheck %s
// RUN: ms-opt --pass 'ms-infer-sizes{cautious=true}' %s | filecheck %s --check-prefix CAUTIOUS
// RUN: ms-opt --pass ms-infer-sizes --explain %s 2>&1 >/dev/null | filecheck %s --check-prefix WHY

// CHECK-LABEL: @arithmetic_on_shapes
// CHECK-NEXT:    %y = ms.reshape %x [batch * length, 2, 4]
// CHECK-NEXT:    %steps = ms.iota [length]
// CHECK-NEXT:    func.return
// CAUTIOUS-LABEL: @arithmetic_on_shapes(%x: tensor<?x?x8xf32, #ms.dims<batch, length>>
func.func @arithmetic_on_shapes(%x: tensor<?x?x8xf32> {ms.axes = #ms.dims<batch, length, 8>})
    -> (tensor<?x2x4xf32>, tensor<?xi64>) {
  %zero = ms.constant 0 : tensor<i64>
  %one = ms.constant 1 : tensor<i64>
  %shape = ms.shape %x
  %batch = ms.gather %shape, %zero
  %length = ms.gather %shape, %one
  %rows = ms.mul %batch, %length
  %y = ms.dynamic_reshape %x, %rows [?, 2, 4]
  %steps = ms.range %zero, %length, %one
  func.return %y, %steps : tensor<?x2x4xf32>, tensor<?xi64>
}

// This division rounds towards zero, so its formula needs a dividend that is not negative.
// CHECK-LABEL: @quotient
// CHECK-NEXT:    ms.guard 3 <= x_0
// CHECK-NEXT:    ms.dim [(x_0 + 1) floordiv 2 - 2]
func.func @quotient(%x: tensor<?xf32>) -> tensor<i64> {
  %shape = ms.shape %x
  %three = ms.constant 3 : tensor<1xi64>
  %two = ms.constant 2 : tensor<1xi64>
  %rest = ms.sub %shape, %three
  %half = ms.div %rest, %two
  %y = ms.reshape %half []
  func.return %y : tensor<i64>
}

// Sizes that broadcast are assumed to be equal, and the later symbol goes.
// CHECK-LABEL: @equal(
// CHECK-SAME:    %y: tensor<?xf32, #ms.dims<n>> {ms.axes = #ms.dims<m>}
// CHECK-NEXT:    ms.add %x, %y
// CAUTIOUS-LABEL: @equal(%x: tensor<?xf32> {
func.func @equal(%x: tensor<?xf32> {ms.axes = #ms.dims<n>}, %y: tensor<?xf32> {ms.axes = #ms.dims<m>}) -> tensor<?xf32> {
  %z = ms.add %x, %y
  func.return %z : tensor<?xf32>
}

// CHECK-LABEL: @unnamed(%x: tensor<?xf32, #ms.dims<x_0>>
// CAUTIOUS-LABEL: @unnamed(%x: tensor<?xf32>)
func.func @unnamed(%x: tensor<?xf32>) -> tensor<?xf32> {
  %y = ms.neg %x
  func.return %y : tensor<?xf32>
}

// A product of two dynamic tensors may be attention, which is worth an assumption.
// CHECK-LABEL: @product
// CAUTIOUS-LABEL: @product(%q: tensor<?x3x2xf32, #ms.dims<q_0>> {{.*}} %k: tensor<?x2x5xf32, #ms.dims<q_0>>
func.func @product(%q: tensor<?x3x2xf32>, %k: tensor<?x2x5xf32>) -> tensor<?x3x5xf32> {
  %y = ms.matmul %q, %k
  func.return %y : tensor<?x3x5xf32>
}

// The file's "past + 1" is not believed.
// CHECK-LABEL: @mask
// CHECK-SAME:    %mask: tensor<?x3xf32, #ms.dims<past + 2>>
func.func @mask(
  %past: tensor<?x3xf32> {ms.axes = #ms.dims<past, 3>}, %x: tensor<2x3xf32>,
  %mask: tensor<?x3xf32> {ms.axes = #ms.dims<past + 1, 3>}
) -> tensor<?x3xf32> {
  %all = ms.concat %past, %x <axis = 0>
  %y = ms.mul %all, %mask
  func.return %y : tensor<?x3xf32>
}

// Only the stronger of two bounds stays.
// CHECK-LABEL: @tables
// CHECK-NEXT:    ms.guard x_0 <= 6
// CHECK-NOT:     ms.guard
func.func @tables(%x: tensor<?xf32>, %long: tensor<9xf32>, %short: tensor<7xf32>) -> tensor<?xf32> {
  %zero = ms.constant 0 : tensor<i64>
  %one = ms.constant 1 : tensor<i64>
  %shape = ms.shape %x
  %n = ms.gather %shape, %zero
  %a = ms.dynamic_slice %long, %zero, %n <axis = 0>
  %steps = ms.range %zero, %n, %one
  %later = ms.add %steps, %one
  %b = ms.gather %short, %later
  %y = ms.add %a, %b
  func.return %y : tensor<?xf32>
}

// An equation that gives no symbol stays a guard, and a reshape writes the two sizes alike.
// CHECK-LABEL: @halves
// CHECK-NEXT:    ms.guard x_0 == 2 * ((x_0 + 1) floordiv 2)
// CHECK:         ms.reshape %twice [x_0]
func.func @halves(%x: tensor<?xf32>) -> tensor<?xf32> {
  %half = ms.slice %x <axis = 0, start = 0, stop = 9223372036854775807, step = 2>
  %twice = ms.concat %half, %half <axis = 0>
  %y = ms.add %x, %twice
  func.return %y : tensor<?xf32>
}

// A guard stays in its branch, and results of different sizes get a symbol for the flag.
// CHECK-LABEL: @branches
// CHECK-NEXT:    ms.bind_symbol %flag "taken"
// CHECK:         scf.if {{.*}} -> (tensor<?xf32, #ms.dims<taken * x_0 + x_0>>)
// CHECK-NEXT:      ms.guard x_0 == y_0
func.func @branches(%x: tensor<?xf32>, %y: tensor<?xf32>, %flag: tensor<i1>) -> tensor<?xf32> {
  %c = tensor.extract %flag[] : tensor<i1>
  %z = scf.if %c -> (tensor<?xf32>) {
    %sum = ms.add %x, %y
    %both = ms.concat %sum, %x <axis = 0>
    scf.yield %both : tensor<?xf32>
  } else {
    scf.yield %x : tensor<?xf32>
  }
  func.return %z : tensor<?xf32>
}

// CHECK-LABEL: @fixed_length
// CHECK:         ms.assert {{.*}} <misfit = "a slice at a run-time position is cut short: 2 elements do not lie within axis 0, of size 5">
// CHECK:         ms.gather %x, {{.*}} : tensor<2x3xf32>
// CAUTIOUS-LABEL: @fixed_length
// CAUTIOUS:         ms.dynamic_slice
func.func @fixed_length(%x: tensor<5x3xf32>, %at: tensor<i64>) -> tensor<?x3xf32> {
  %two = ms.constant 2 : tensor<i64>
  %start = ms.mul %at, %two
  %stop = ms.add %start, %two
  %y = ms.dynamic_slice %x, %start, %stop <axis = 0>
  func.return %y : tensor<?x3xf32>
}

// CHECK-LABEL: @cast_outside_a_branch
// CHECK-NEXT:    ms.neg %x : tensor<2x3xf32>
func.func @cast_outside_a_branch(%x: tensor<2x3xf32>) -> tensor<?x3xf32> {
  %open = tensor.cast %x : tensor<2x3xf32> to tensor<?x3xf32>
  %y = ms.neg %open
  func.return %y : tensor<?x3xf32>
}

// CHECK-LABEL: @varying_length
// CHECK:         ms.dynamic_slice
func.func @varying_length(%x: tensor<5x3xf32>, %at: tensor<i64>) -> tensor<?x3xf32> {
  %stop = ms.add %at, %at
  %y = ms.dynamic_slice %x, %at, %stop <axis = 0>
  func.return %y : tensor<?x3xf32>
}

// WHY: ms.resize {{.*}} cannot keep symbolic sizes: it needs a number for x_1
func.func @resize(%x: tensor<?x?xf32>) -> tensor<?x3xf32> {
  %y = ms.resize %x [1] <sizes = [3]>
  func.return %y : tensor<?x3xf32>
}

// This has a meaning only where the sum of one row broadcasts.
// CHECK-LABEL: @contradiction(%x: tensor<?xf32>)
// WHY-NEXT: @contradiction cannot have symbolic sizes: {{.*}} do not broadcast
func.func @contradiction(%x: tensor<?xf32>) -> tensor<?xf32> {
  %one = ms.constant 1.0 : tensor<1xf32>
  %more = ms.concat %x, %one <axis = 0>
  %y = ms.add %x, %more
  func.return %y : tensor<?xf32>
}
