// RUN: ms-opt --pass addn-zero-filter --print-debuginfo %s | filecheck %s

// CHECK-LABEL: @zeros_in_the_middle(
// CHECK-NEXT:    %s = ms.add_n %a, %z :
// CHECK-NEXT:    func.return %s
func.func @zeros_in_the_middle(%a: tensor<2x3xf32>, %x: tensor<2x3xf32>, %y: tensor<2x3xf32>, %z: tensor<2x3xf32>) -> tensor<2x3xf32> {
  %zx = ms.zeros_like %x
  %zy = ms.zeros_like %y
  %s = ms.add_n %a, %zx, %zy, %z
  func.return %s : tensor<2x3xf32>
}

// CHECK-LABEL: @zero_last(
// CHECK-NEXT:    %s = ms.add_n %a, %z :
// CHECK-NEXT:    func.return %s
func.func @zero_last(%a: tensor<2x3xf32>, %x: tensor<2x3xf32>, %y: tensor<2x3xf32>, %z: tensor<2x3xf32>) -> tensor<2x3xf32> {
  %zx = ms.zeros_like %x
  %zy = ms.zeros_like %y
  %s = ms.add_n %a, %zx, %z, %zy
  func.return %s : tensor<2x3xf32>
}

// CHECK-LABEL: @zeros_at_both_ends(
// CHECK-NEXT:    %s = ms.add_n %a, %z :
// CHECK-NEXT:    func.return %s
func.func @zeros_at_both_ends(%a: tensor<2x3xf32>, %x: tensor<2x3xf32>, %y: tensor<2x3xf32>, %z: tensor<2x3xf32>) -> tensor<2x3xf32> {
  %zx = ms.zeros_like %x
  %zy = ms.zeros_like %y
  %s = ms.add_n %zx, %a, %z, %zy
  func.return %s : tensor<2x3xf32>
}

// CHECK-LABEL: @a2_one_term_left_is_the_result(
// CHECK-NEXT:    func.return %a
func.func @a2_one_term_left_is_the_result(%a: tensor<2x3xf32>, %x: tensor<2x3xf32>) -> tensor<2x3xf32> {
  %zx = ms.zeros_like %x
  %s = ms.add_n %a, %zx
  func.return %s : tensor<2x3xf32>
}

// CHECK-LABEL: @lone_term_is_the_result(
// CHECK-NEXT:    func.return %a
func.func @lone_term_is_the_result(%a: tensor<2x3xf32>) -> tensor<2x3xf32> {
  %s = ms.add_n %a
  func.return %s : tensor<2x3xf32>
}

// CHECK-LABEL: @no_term_left_gives_the_first(
// CHECK-NEXT:    %zy = ms.zeros_like %y
// CHECK-NEXT:    func.return %zy
func.func @no_term_left_gives_the_first(%x: tensor<2x3xf32>, %y: tensor<2x3xf32>) -> tensor<2x3xf32> {
  %zx = ms.zeros_like %x
  %zy = ms.zeros_like %y
  %s = ms.add_n %zy, %zx
  func.return %s : tensor<2x3xf32>
}

// CHECK-LABEL: @sum_of_zeros_is_a_zero(
// CHECK-NEXT:    func.return %a
func.func @sum_of_zeros_is_a_zero(%a: tensor<2x3xf32>, %x: tensor<2x3xf32>, %y: tensor<2x3xf32>) -> tensor<2x3xf32> {
  %zx = ms.zeros_like %x
  %zy = ms.zeros_like %y
  %t = ms.add_n %zx, %zy
  %s = ms.add_n %t, %a
  func.return %s : tensor<2x3xf32>
}

// CHECK-LABEL: @no_zero_no_change(
// CHECK-NEXT:    %s = ms.add_n %a, %x :
// CHECK-NEXT:    func.return %s
func.func @no_zero_no_change(%a: tensor<2x3xf32>, %x: tensor<2x3xf32>) -> tensor<2x3xf32> {
  %s = ms.add_n %a, %x
  func.return %s : tensor<2x3xf32>
}

// CHECK-LABEL: @attributes_and_location_are_kept(
// CHECK-NEXT:    %s = ms.add_n %a, %z {ms.dump, ms.scope = "Default/s"} : tensor<2x3xf32> loc("s")
func.func @attributes_and_location_are_kept(%a: tensor<2x3xf32>, %x: tensor<2x3xf32>, %z: tensor<2x3xf32>) -> tensor<2x3xf32> {
  %zx = ms.zeros_like %x
  %s = ms.add_n %a, %zx, %z {ms.dump, ms.scope = "Default/s"} loc("s")
  func.return %s : tensor<2x3xf32>
}

// CHECK-LABEL: @shared_zero_goes_too(
// CHECK-NEXT:    %zx = ms.zeros_like %x
// CHECK-NEXT:    func.return %a, %zx
func.func @shared_zero_goes_too(%a: tensor<2x3xf32>, %x: tensor<2x3xf32>) -> (tensor<2x3xf32>, tensor<2x3xf32>) {
  %zx = ms.zeros_like %x
  %s = ms.add_n %a, %zx
  func.return %s, %zx : tensor<2x3xf32>, tensor<2x3xf32>
}

// CHECK-LABEL: @constant_zero_stays(
// CHECK-NEXT:    %zero = ms.constant
// CHECK-NEXT:    %s = ms.add_n %a, %zero :
func.func @constant_zero_stays(%a: tensor<2x3xf32>) -> tensor<2x3xf32> {
  %zero = ms.constant 0.0 : tensor<2x3xf32>
  %s = ms.add_n %a, %zero
  func.return %s : tensor<2x3xf32>
}

// CHECK-LABEL: @zero_behind_another_op_stays(
// CHECK:         %s = ms.add_n %a, %d :
func.func @zero_behind_another_op_stays(%a: tensor<2x3xf32>, %x: tensor<2x3xf32>) -> tensor<2x3xf32> {
  %zx = ms.zeros_like %x
  %d = ms.depend %zx, %a
  %s = ms.add_n %a, %d
  func.return %s : tensor<2x3xf32>
}

// CHECK-LABEL: @dynamic_zero_goes(
// CHECK-NEXT:    func.return %a
func.func @dynamic_zero_goes(%a: tensor<?x3xf32>, %x: tensor<?x3xf32>) -> tensor<?x3xf32> {
  %zx = ms.zeros_like %x
  %s = ms.add_n %zx, %a
  func.return %s : tensor<?x3xf32>
}

// A scalar can only be summed with a zero of shape [1] once it has that shape itself.
// CHECK-LABEL: @a3_result_keeps_its_shape(
// CHECK-NEXT:    %wide = ms.reshape %x
// CHECK-NEXT:    func.return %wide : tensor<1xf32>
func.func @a3_result_keeps_its_shape(%x: tensor<f32>) -> tensor<1xf32> {
  %wide = ms.reshape %x [1]
  %zero = ms.zeros_like %wide
  %s = ms.add_n %zero, %wide
  func.return %s : tensor<1xf32>
}
