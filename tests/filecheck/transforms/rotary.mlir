// RUN: ms-opt --pass attention-fusion %s | filecheck %s

// CHECK-LABEL: @halves(
// CHECK-NEXT:    %y = ms.rotary %x, %cos, %sin :
// CHECK-NEXT:    func.return
func.func @halves(%x: tensor<2x3x4xf32>, %cos: tensor<3x4xf32>, %sin: tensor<3x4xf32>) -> tensor<2x3x4xf32> {
  %first = ms.slice %x <axis = 2, start = 0, stop = 2>
  %second = ms.slice %x <axis = 2, start = 2, stop = 4>
  %negated = ms.neg %second
  %turned = ms.concat %negated, %first <axis = 2>
  %a = ms.mul %x, %cos
  %b = ms.mul %turned, %sin
  %y = ms.add %a, %b
  func.return %y : tensor<2x3x4xf32>
}

// All operands have one shape, so only the slices tell x from the cosine.
// CHECK-LABEL: @factors_the_other_way_round(
// CHECK-NEXT:    %y = ms.rotary %x, %cos, %sin :
// CHECK-NEXT:    func.return
func.func @factors_the_other_way_round(%x: tensor<4x4xf32>, %cos: tensor<4x4xf32>, %sin: tensor<4x4xf32>) -> tensor<4x4xf32> {
  %first = ms.slice %x <axis = 1, start = 0, stop = 2>
  %second = ms.slice %x <axis = 1, start = 2, stop = 4>
  %negated = ms.neg %second
  %turned = ms.concat %negated, %first <axis = 1>
  %a = ms.mul %cos, %x
  %b = ms.mul %sin, %turned
  %y = ms.add %b, %a
  func.return %y : tensor<4x4xf32>
}

// CHECK-LABEL: @interleaved(
// CHECK-NEXT:    %y = ms.rotary %x, %cos, %sin <interleaved = true>
// CHECK-NEXT:    func.return
func.func @interleaved(%x: tensor<3x6xf32>, %cos: tensor<3x6xf32>, %sin: tensor<3x6xf32>) -> tensor<3x6xf32> {
  %even = ms.slice %x <axis = 1, start = 0, stop = 6, step = 2>
  %odd = ms.slice %x <axis = 1, start = 1, stop = 6, step = 2>
  %negated = ms.neg %odd
  %left = ms.reshape %negated [3, 3, 1]
  %right = ms.reshape %even [3, 3, 1]
  %pairs = ms.concat %left, %right <axis = 2>
  %turned = ms.reshape %pairs [3, 6]
  %a = ms.mul %x, %cos
  %b = ms.mul %turned, %sin
  %y = ms.add %a, %b
  func.return %y : tensor<3x6xf32>
}

// CHECK-LABEL: @partial(
// CHECK-NEXT:    %y = ms.rotary %x, %cos, %sin :
// CHECK-NEXT:    func.return
func.func @partial(%x: tensor<3x7xf32>, %cos: tensor<3x4xf32>, %sin: tensor<3x4xf32>) -> tensor<3x7xf32> {
  %front = ms.slice %x <axis = 1, start = 0, stop = 4>
  %rest = ms.slice %x <axis = 1, start = 4, stop = 7>
  %rotated = ms.rotary %front, %cos, %sin
  %y = ms.concat %rotated, %rest <axis = 1>
  func.return %y : tensor<3x7xf32>
}

// CHECK-LABEL: @the_back_turns(
// CHECK:         ms.concat
func.func @the_back_turns(%x: tensor<3x8xf32>, %cos: tensor<3x4xf32>, %sin: tensor<3x4xf32>) -> tensor<3x8xf32> {
  %front = ms.slice %x <axis = 1, start = 0, stop = 4>
  %back = ms.slice %x <axis = 1, start = 4, stop = 8>
  %rotated = ms.rotary %back, %cos, %sin
  %y = ms.concat %rotated, %front <axis = 1>
  func.return %y : tensor<3x8xf32>
}

// CHECK-LABEL: @halves_stay_in_place(
// CHECK-NOT:     ms.rotary
func.func @halves_stay_in_place(%x: tensor<4x4xf32>, %cos: tensor<4x4xf32>, %sin: tensor<4x4xf32>) -> tensor<4x4xf32> {
  %first = ms.slice %x <axis = 1, start = 2, stop = 4>
  %second = ms.slice %x <axis = 1, start = 0, stop = 2>
  %negated = ms.neg %second
  %turned = ms.concat %negated, %first <axis = 1>
  %a = ms.mul %x, %cos
  %b = ms.mul %turned, %sin
  %y = ms.add %a, %b
  func.return %y : tensor<4x4xf32>
}

// CHECK-LABEL: @no_negation(
// CHECK-NOT:     ms.rotary
func.func @no_negation(%x: tensor<4x4xf32>, %cos: tensor<4x4xf32>, %sin: tensor<4x4xf32>) -> tensor<4x4xf32> {
  %first = ms.slice %x <axis = 1, start = 0, stop = 2>
  %second = ms.slice %x <axis = 1, start = 2, stop = 4>
  %negated = ms.abs %second
  %turned = ms.concat %negated, %first <axis = 1>
  %a = ms.mul %x, %cos
  %b = ms.mul %turned, %sin
  %y = ms.add %a, %b
  func.return %y : tensor<4x4xf32>
}

// CHECK-LABEL: @another_axis(
// CHECK-NOT:     ms.rotary
func.func @another_axis(%x: tensor<4x4xf32>, %cos: tensor<4x4xf32>, %sin: tensor<4x4xf32>) -> tensor<4x4xf32> {
  %first = ms.slice %x <axis = 0, start = 0, stop = 2>
  %second = ms.slice %x <axis = 0, start = 2, stop = 4>
  %negated = ms.neg %second
  %turned = ms.concat %negated, %first <axis = 0>
  %a = ms.mul %x, %cos
  %b = ms.mul %turned, %sin
  %y = ms.add %a, %b
  func.return %y : tensor<4x4xf32>
}

// CHECK-LABEL: @another_tensor_turns(
// CHECK-NOT:     ms.rotary
func.func @another_tensor_turns(%x: tensor<4x4xf32>, %cos: tensor<4x4xf32>, %sin: tensor<4x4xf32>, %z: tensor<4x4xf32>) -> tensor<4x4xf32> {
  %first = ms.slice %z <axis = 1, start = 0, stop = 2>
  %second = ms.slice %z <axis = 1, start = 2, stop = 4>
  %negated = ms.neg %second
  %turned = ms.concat %negated, %first <axis = 1>
  %a = ms.mul %x, %cos
  %b = ms.mul %turned, %sin
  %y = ms.add %a, %b
  func.return %y : tensor<4x4xf32>
}

// CHECK-LABEL: @unequal_parts(
// CHECK-NOT:     ms.rotary
func.func @unequal_parts(%x: tensor<4x4xf32>, %cos: tensor<4x4xf32>, %sin: tensor<4x4xf32>) -> tensor<4x4xf32> {
  %first = ms.slice %x <axis = 1, start = 0, stop = 1>
  %second = ms.slice %x <axis = 1, start = 1, stop = 4>
  %negated = ms.neg %second
  %turned = ms.concat %negated, %first <axis = 1>
  %a = ms.mul %x, %cos
  %b = ms.mul %turned, %sin
  %y = ms.add %a, %b
  func.return %y : tensor<4x4xf32>
}

// CHECK-LABEL: @one_angle_for_a_row(
// CHECK-NOT:     ms.rotary
func.func @one_angle_for_a_row(%x: tensor<4x4xf32>, %cos: tensor<4x1xf32>, %sin: tensor<4x1xf32>) -> tensor<4x4xf32> {
  %first = ms.slice %x <axis = 1, start = 0, stop = 2>
  %second = ms.slice %x <axis = 1, start = 2, stop = 4>
  %negated = ms.neg %second
  %turned = ms.concat %negated, %first <axis = 1>
  %a = ms.mul %x, %cos
  %b = ms.mul %turned, %sin
  %y = ms.add %a, %b
  func.return %y : tensor<4x4xf32>
}
