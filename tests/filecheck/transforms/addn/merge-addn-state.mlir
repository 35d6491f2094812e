// RUN: ms-opt --pass merge-addn %s | filecheck %s

// CHECK-LABEL: @loads_in_one_state_merge(
// CHECK:         %s = ms.add_n %q_at0, %x, %p_at0 :
func.func @loads_in_one_state_merge(%x: tensor<2x3xf32>) -> tensor<2x3xf32> {
  %p0 = ms.constant 1.0 : tensor<2x3xf32>
  %p = ms.parameter %p0 "p"
  %q0 = ms.constant 2.0 : tensor<2x3xf32>
  %q = ms.parameter %q0 "q"
  %u0 = ms.initial_state
  %q_at0 = ms.load %q, %u0
  %t = ms.add_n %q_at0, %x
  %p_at0 = ms.load %p, %u0
  %s = ms.add_n %t, %p_at0
  func.return %s : tensor<2x3xf32>
}

// CHECK-LABEL: @loads_in_two_states_stay(
// CHECK:         %t = ms.add_n %p_at0, %x :
// CHECK:         %s = ms.add_n %t, %p_at1 :
func.func @loads_in_two_states_stay(%x: tensor<2x3xf32>) -> tensor<2x3xf32> {
  %p0 = ms.constant 1.0 : tensor<2x3xf32>
  %p = ms.parameter %p0 "p"
  %u0 = ms.initial_state
  %p_at0 = ms.load %p, %u0
  %t = ms.add_n %p_at0, %x
  %w = ms.assign %p, %x, %u0
  %u1 = ms.update_state %u0, %w
  %p_at1 = ms.load %p, %u1
  %s = ms.add_n %t, %p_at1
  func.return %s : tensor<2x3xf32>
}

// CHECK-LABEL: @outer_without_loads_merges(
// CHECK:         %s = ms.add_n %p_at0, %q_at1, %y :
func.func @outer_without_loads_merges(%x: tensor<2x3xf32>, %y: tensor<2x3xf32>) -> tensor<2x3xf32> {
  %p0 = ms.constant 1.0 : tensor<2x3xf32>
  %p = ms.parameter %p0 "p"
  %q0 = ms.constant 2.0 : tensor<2x3xf32>
  %q = ms.parameter %q0 "q"
  %u0 = ms.initial_state
  %p_at0 = ms.load %p, %u0
  %w = ms.assign %p, %x, %u0
  %u1 = ms.update_state %u0, %w
  %q_at1 = ms.load %q, %u1
  %t = ms.add_n %p_at0, %q_at1
  %s = ms.add_n %t, %y
  func.return %s : tensor<2x3xf32>
}

// CHECK-LABEL: @inner_without_loads_merges(
// CHECK:         %s = ms.add_n %x, %y, %p_at0, %q_at1 :
func.func @inner_without_loads_merges(%x: tensor<2x3xf32>, %y: tensor<2x3xf32>) -> tensor<2x3xf32> {
  %p0 = ms.constant 1.0 : tensor<2x3xf32>
  %p = ms.parameter %p0 "p"
  %q0 = ms.constant 2.0 : tensor<2x3xf32>
  %q = ms.parameter %q0 "q"
  %u0 = ms.initial_state
  %p_at0 = ms.load %p, %u0
  %w = ms.assign %p, %x, %u0
  %u1 = ms.update_state %u0, %w
  %q_at1 = ms.load %q, %u1
  %t = ms.add_n %x, %y
  %s = ms.add_n %t, %p_at0, %q_at1
  func.return %s : tensor<2x3xf32>
}

// CHECK-LABEL: @outer_in_two_states_stays(
// CHECK:         %t = ms.add_n %r_at0, %x :
// CHECK:         %s = ms.add_n %t, %p_at0, %q_at1 :
func.func @outer_in_two_states_stays(%x: tensor<2x3xf32>) -> tensor<2x3xf32> {
  %p0 = ms.constant 1.0 : tensor<2x3xf32>
  %p = ms.parameter %p0 "p"
  %q0 = ms.constant 2.0 : tensor<2x3xf32>
  %q = ms.parameter %q0 "q"
  %r0 = ms.constant 3.0 : tensor<2x3xf32>
  %r = ms.parameter %r0 "r"
  %u0 = ms.initial_state
  %p_at0 = ms.load %p, %u0
  %r_at0 = ms.load %r, %u0
  %t = ms.add_n %r_at0, %x
  %w = ms.assign %p, %x, %u0
  %u1 = ms.update_state %u0, %w
  %q_at1 = ms.load %q, %u1
  %s = ms.add_n %t, %p_at0, %q_at1
  func.return %s : tensor<2x3xf32>
}

// The sum moves past the assignment, which is safe because a load is a snapshot.
// CHECK-LABEL: @a5_depend_hides_a_load(
// CHECK:         %s = ms.add_n %hidden, %x, %p_at1 :
func.func @a5_depend_hides_a_load(%x: tensor<2x3xf32>) -> tensor<2x3xf32> {
  %p0 = ms.constant 1.0 : tensor<2x3xf32>
  %p = ms.parameter %p0 "p"
  %u0 = ms.initial_state
  %p_at0 = ms.load %p, %u0
  %hidden = ms.depend %p_at0, %x
  %t = ms.add_n %hidden, %x
  %w = ms.assign %p, %x, %u0
  %u1 = ms.update_state %u0, %w
  %p_at1 = ms.load %p, %u1
  %s = ms.add_n %t, %p_at1
  func.return %s : tensor<2x3xf32>
}

// CHECK-LABEL: @states_are_compared_by_identity(
// CHECK:         %t = ms.add_n %p_at1, %x :
// CHECK:         %s = ms.add_n %t, %p_at2 :
func.func @states_are_compared_by_identity(%x: tensor<2x3xf32>) -> tensor<2x3xf32> {
  %p0 = ms.constant 1.0 : tensor<2x3xf32>
  %p = ms.parameter %p0 "p"
  %u0 = ms.initial_state
  %u1 = ms.update_state %u0, %x
  %u2 = ms.update_state %u0, %x
  %p_at1 = ms.load %p, %u1
  %p_at2 = ms.load %p, %u2
  %t = ms.add_n %p_at1, %x
  %s = ms.add_n %t, %p_at2
  func.return %s : tensor<2x3xf32>
}

// CHECK-LABEL: @first_term_in_another_state_stops_the_rule(
// CHECK:         %t = ms.add_n %p_at0, %x :
// CHECK:         %s = ms.add_n %t, %p_at1, %last :
func.func @first_term_in_another_state_stops_the_rule(%x: tensor<2x3xf32>, %y: tensor<2x3xf32>) -> tensor<2x3xf32> {
  %p0 = ms.constant 1.0 : tensor<2x3xf32>
  %p = ms.parameter %p0 "p"
  %u0 = ms.initial_state
  %p_at0 = ms.load %p, %u0
  %t = ms.add_n %p_at0, %x
  %w = ms.assign %p, %x, %u0
  %u1 = ms.update_state %u0, %w
  %p_at1 = ms.load %p, %u1
  %last = ms.add_n %x, %y
  %s = ms.add_n %t, %p_at1, %last
  func.return %s : tensor<2x3xf32>
}

// CHECK-LABEL: @merged_loads_count_for_the_next_merge(
// CHECK:         %t = ms.add_n %p_at1, %x :
// CHECK:         %s = ms.add_n %p_at0, %x, %t :
func.func @merged_loads_count_for_the_next_merge(%x: tensor<2x3xf32>) -> tensor<2x3xf32> {
  %p0 = ms.constant 1.0 : tensor<2x3xf32>
  %p = ms.parameter %p0 "p"
  %u0 = ms.initial_state
  %p_at0 = ms.load %p, %u0
  %first = ms.add_n %p_at0, %x
  %w = ms.assign %p, %x, %u0
  %u1 = ms.update_state %u0, %w
  %p_at1 = ms.load %p, %u1
  %t = ms.add_n %p_at1, %x
  %s = ms.add_n %first, %t
  func.return %s : tensor<2x3xf32>
}
