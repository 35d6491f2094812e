// RUN: ms-opt --split-input-file --pass convert-ms-to-linalg %s | xdsl-opt --split-input-file | filecheck %s
// RUN: xdsl-opt --split-input-file -p convert-ms-to-linalg %s | filecheck %s --check-prefix PLAIN

// PLAIN-NOT: {{[ #!"{]ms\.}}

// CHECK-LABEL: @dense_layer(%x: tensor<?x3x4xf32>,
// CHECK:         tensor.dim %x
// CHECK:         linalg.fill
// CHECK:         %[[ROWS:\w+]] = tensor.collapse_shape %x {{.*}} into tensor<?x4xf32>
// CHECK-NEXT:    linalg.matmul ins(%[[ROWS]], %w :
// CHECK-NEXT:    tensor.expand_shape {{.*}} into tensor<?x3x5xf32>
// CHECK:         affine_map<(d0, d1, d2) -> (d2)>
// CHECK:           arith.addf
// CHECK:           arith.maximumf
func.func @dense_layer(%x: tensor<?x3x4xf32>, %w: tensor<4x5xf32>, %b: tensor<5xf32>) -> tensor<?x3x5xf32> {
  %h = ms.linear %x, %w, %b
  %y = ms.relu %h
  func.return %y : tensor<?x3x5xf32>
}

// -----

// CHECK-LABEL: @convolutions
// CHECK:         tensor.concat dim(1) {{.*}} -> tensor<1x7x5x4xf32>
// CHECK:         linalg.conv_2d_nhwc_fhwc {{.*}}strides = dense<[2, 1]>{{.*}} -> tensor<1x3x5x6xf32>
// CHECK:         linalg.conv_2d_nhwgc_gfhwc {{.*}} -> tensor<1x3x5x2x4xf32>
func.func @convolutions(%x: tensor<1x5x5x4xf32>, %v: tensor<6x3x1x4xf32>, %w: tensor<8x1x1x3xf32>) -> tensor<1x3x5x8xf32> {
  %h = ms.conv2d %x, %v <format = nhwc, strides = [2, 1], pads = [1, 1, 0, 0]>
  %y = ms.conv2d %h, %w <format = nhwc, groups = 2>
  func.return %y : tensor<1x3x5x8xf32>
}

// -----

// xDSL would read -inf in a dense<> back as 4.29e9.
// CHECK-LABEL: @infinite_constant
// CHECK:         arith.constant dense<[0, -8388608]> : tensor<2xi32>
// CHECK:           arith.bitcast
// CHECK:         arith.constant dense<[1.000000e+00, 2.000000e+00]>
// CHECK:         arith.constant 0xff800000 : f32
// CHECK-NEXT:    linalg.fill
func.func @infinite_constant() -> (tensor<2xf32>, tensor<2xf32>, tensor<9xf32>) {
  %mask = ms.constant [0.0, -inf] : tensor<2xf32>
  %plain = ms.constant [1.0, 2.0] : tensor<2xf32>
  %splat = ms.constant -inf : tensor<9xf32>
  func.return %mask, %plain, %splat : tensor<2xf32>, tensor<2xf32>, tensor<9xf32>
}

// -----

// CHECK-LABEL: @unsigned(%x: tensor<2x3xi8>) -> tensor<2xf32>
// CHECK:         iterator_types = ["parallel", "reduction"]
// CHECK:           arith.maxui
// CHECK:           arith.uitofp
func.func @unsigned(%x: tensor<2x3xui8>) -> tensor<2xf32> {
  %most = ms.reduce_max %x [1]
  %y = ms.cast %most <to = f32>
  func.return %y : tensor<2xf32>
}

// -----

// CHECK-LABEL: @sizes_that_only_a_guard_makes_equal
// CHECK:         tensor.reshape %x
func.func @sizes_that_only_a_guard_makes_equal(
  %x: tensor<?x?xf32, #ms.dims<n, m>>, %like: tensor<?x?xf32, #ms.dims<a, b>>
) -> tensor<?x?xf32, #ms.dims<a, b>> {
  %y = ms.reshape %x [a, b]
  func.return %y : tensor<?x?xf32, #ms.dims<a, b>>
}

// -----

// CHECK-LABEL: @branch
// CHECK:         scf.if
// CHECK:           math.tanh
// CHECK:         } else {
// CHECK:           tensor.extract %x
func.func @branch(%flag: tensor<i1>, %x: tensor<3xf32>, %order: tensor<3xi32>) -> tensor<3xf32> {
  %condition = tensor.extract %flag[] : tensor<i1>
  %y = scf.if %condition -> (tensor<3xf32>) {
    %a = ms.tanh %x
    scf.yield %a : tensor<3xf32>
  } else {
    %b = ms.gather %x, %order
    scf.yield %b : tensor<3xf32>
  }
  func.return %y : tensor<3xf32>
}
