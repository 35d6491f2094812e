// RUN: ms-opt --pass attention-fusion %s | filecheck %s

!heads = tensor<1x2x?x3xf32, #ms.dims<n>>

// CHECK-LABEL: @keep(
// CHECK-NEXT:    %y = ms.attention %q, %k, %k <scale = 0.5, causal = true>
// CHECK-NEXT:    func.return
func.func @keep(%q: !heads, %k: !heads) -> !heads {
  %query = ms.iota [n]
  %row = ms.reshape %query [n, 1]
  %key = ms.iota [n]
  %seen = ms.less_equal %key, %row
  %y = ms.attention %q, %k, %k, keep = %seen <scale = 0.5>
  func.return %y : !heads
}

// CHECK-LABEL: @additive(
// CHECK-NEXT:    %y = ms.attention %q, %k, %k <scale = 0.5, fill = -3.0e+38, causal = true>
// CHECK-NEXT:    func.return
func.func @additive(%q: !heads, %k: !heads) -> !heads {
  %query = ms.iota [n]
  %row = ms.reshape %query [n, 1]
  %key = ms.iota [n]
  %seen = ms.less_equal %key, %row
  %zero = ms.constant 0.0 : tensor<f32>
  %low = ms.constant -3.0e+38 : tensor<f32>
  %term = ms.select %seen, %zero, %low
  %y = ms.attention %q, %k, %k, mask = %term <scale = 0.5, mask_type = additive>
  func.return %y : !heads
}

// CHECK-LABEL: @window(
// CHECK-NEXT:    %y = ms.attention %q, %k, %k <scale = 0.5, causal = true, window = 2>
// CHECK-NEXT:    func.return
func.func @window(%q: !heads, %k: !heads) -> !heads {
  %query = ms.iota [n]
  %row = ms.reshape %query [n, 1]
  %key = ms.iota [n]
  %two = ms.constant 2 : tensor<i64>
  %before = ms.sub %row, %two
  %near = ms.less %before, %key
  %earlier = ms.less_equal %key, %row
  %seen = ms.logical_and %earlier, %near
  %y = ms.attention %q, %k, %k, keep = %seen <scale = 0.5>
  func.return %y : !heads
}

// CHECK-LABEL: @padding_stays(
// CHECK-NEXT:    %y = ms.attention %q, %k, %k, keep = %real <scale = 0.5, fill = -9.0, causal = true>
// CHECK-NEXT:    func.return
func.func @padding_stays(%q: !heads, %k: !heads, %real: tensor<?xi1, #ms.dims<n>>) -> !heads {
  %query = ms.iota [n]
  %row = ms.reshape %query [n, 1]
  %key = ms.iota [n]
  %earlier = ms.less_equal %key, %row
  %seen = ms.logical_and %earlier, %real
  %y = ms.attention %q, %k, %k, keep = %seen <scale = 0.5, fill = -9.0>
  func.return %y : !heads
}

// CHECK-LABEL: @own_key_is_hidden(
// CHECK-NOT:     causal = true
func.func @own_key_is_hidden(%q: !heads, %k: !heads) -> !heads {
  %query = ms.iota [n]
  %row = ms.reshape %query [n, 1]
  %key = ms.iota [n]
  %seen = ms.less %key, %row
  %y = ms.attention %q, %k, %k, keep = %seen <scale = 0.5, fill = -9.0>
  func.return %y : !heads
}

// CHECK-LABEL: @only_later_keys(
// CHECK-NOT:     causal = true
func.func @only_later_keys(%q: !heads, %k: !heads) -> !heads {
  %query = ms.iota [n]
  %row = ms.reshape %query [n, 1]
  %key = ms.iota [n]
  %seen = ms.less_equal %row, %key
  %y = ms.attention %q, %k, %k, keep = %seen <scale = 0.5>
  func.return %y : !heads
}

// CHECK-LABEL: @either_condition(
// CHECK-NOT:     causal = true
func.func @either_condition(%q: !heads, %k: !heads) -> !heads {
  %query = ms.iota [n]
  %row = ms.reshape %query [n, 1]
  %key = ms.iota [n]
  %two = ms.constant 2 : tensor<i64>
  %before = ms.sub %row, %two
  %near = ms.less %before, %key
  %earlier = ms.less_equal %key, %row
  %seen = ms.logical_or %earlier, %near
  %y = ms.attention %q, %k, %k, keep = %seen <scale = 0.5>
  func.return %y : !heads
}

// Adding this is not the same as replacing the score by it.
// CHECK-LABEL: @mild_penalty(
// CHECK-NOT:     causal = true
func.func @mild_penalty(%q: !heads, %k: !heads) -> !heads {
  %query = ms.iota [n]
  %row = ms.reshape %query [n, 1]
  %key = ms.iota [n]
  %seen = ms.less_equal %key, %row
  %zero = ms.constant 0.0 : tensor<f32>
  %low = ms.constant -100.0 : tensor<f32>
  %term = ms.select %seen, %zero, %low
  %y = ms.attention %q, %k, %k, mask = %term <scale = 0.5, mask_type = additive>
  func.return %y : !heads
}
