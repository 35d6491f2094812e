// RUN: ms-opt --pass eliminate-transpose %s | filecheck %s

// Each row of MindSpore Lite's table for Crop. Its guards are not needed: an axis that joins the
// cropped ones gets the offset 0.

// T1. Upstream overwrites the offsets while it reads them.
// CHECK-LABEL: @t1_nchw_from_axis_0(
// CHECK-NEXT:    ms.crop %x, %like <axis = 0, offsets = [0, 2, 3, 1]>
// CHECK-NEXT:    func.return
func.func @t1_nchw_from_axis_0(
    %x: tensor<2x6x7x8xf32>, %like: tensor<2x2x3x4xf32>
) -> tensor<2x2x3x4xf32> {
  %a = ms.transpose %x [0, 3, 1, 2]
  %l = ms.transpose %like [0, 3, 1, 2]
  %b = ms.crop %a, %l <axis = 0, offsets = [0, 1, 2, 3]>
  %r = ms.transpose %b [0, 2, 3, 1]
  func.return %r : tensor<2x2x3x4xf32>
}

// CHECK-LABEL: @t1_nchw_from_axis_1(
// CHECK-NEXT:    ms.crop %x, %like <axis = 1, offsets = [2, 3, 1]>
// CHECK-NEXT:    func.return
func.func @t1_nchw_from_axis_1(
    %x: tensor<2x6x7x8xf32>, %like: tensor<2x2x3x4xf32>
) -> tensor<2x2x3x4xf32> {
  %a = ms.transpose %x [0, 3, 1, 2]
  %l = ms.transpose %like [0, 3, 1, 2]
  %b = ms.crop %a, %l <axis = 1, offsets = [1, 2, 3]>
  %r = ms.transpose %b [0, 2, 3, 1]
  func.return %r : tensor<2x2x3x4xf32>
}

// CHECK-LABEL: @t1_nchw_from_axis_2(
// CHECK-NEXT:    ms.crop %x, %like <axis = 1, offsets = [2, 3, 0]>
// CHECK-NEXT:    func.return
func.func @t1_nchw_from_axis_2(
    %x: tensor<2x6x7x8xf32>, %like: tensor<2x2x3x4xf32>
) -> tensor<2x2x3x4xf32> {
  %a = ms.transpose %x [0, 3, 1, 2]
  %l = ms.transpose %like [0, 3, 1, 2]
  %b = ms.crop %a, %l <axis = 2, offsets = [2, 3]>
  %r = ms.transpose %b [0, 2, 3, 1]
  func.return %r : tensor<2x2x3x4xf32>
}

// CHECK-LABEL: @t1_nchw_from_axis_3(
// CHECK-NEXT:    ms.crop %x, %like <axis = 2, offsets = [3, 0]>
// CHECK-NEXT:    func.return
func.func @t1_nchw_from_axis_3(
    %x: tensor<2x6x7x8xf32>, %like: tensor<2x2x3x4xf32>
) -> tensor<2x2x3x4xf32> {
  %a = ms.transpose %x [0, 3, 1, 2]
  %l = ms.transpose %like [0, 3, 1, 2]
  %b = ms.crop %a, %l <axis = 3, offsets = [3]>
  %r = ms.transpose %b [0, 2, 3, 1]
  func.return %r : tensor<2x2x3x4xf32>
}

// T2. A single offset serves every axis from `axis` on.
// CHECK-LABEL: @t2_single_offset_from_axis_1(
// CHECK-NEXT:    ms.crop %x, %like <axis = 1, offsets = [1, 1, 1]>
// CHECK-NEXT:    func.return
func.func @t2_single_offset_from_axis_1(
    %x: tensor<2x6x7x8xf32>, %like: tensor<2x2x3x4xf32>
) -> tensor<2x2x3x4xf32> {
  %a = ms.transpose %x [0, 3, 1, 2]
  %l = ms.transpose %like [0, 3, 1, 2]
  %b = ms.crop %a, %l <axis = 1, offsets = [1]>
  %r = ms.transpose %b [0, 2, 3, 1]
  func.return %r : tensor<2x2x3x4xf32>
}

// CHECK-LABEL: @t2_single_offset_from_axis_2(
// CHECK-NEXT:    ms.crop %x, %like <axis = 1, offsets = [1, 1, 0]>
// CHECK-NEXT:    func.return
func.func @t2_single_offset_from_axis_2(
    %x: tensor<2x6x7x8xf32>, %like: tensor<2x2x3x4xf32>
) -> tensor<2x2x3x4xf32> {
  %a = ms.transpose %x [0, 3, 1, 2]
  %l = ms.transpose %like [0, 3, 1, 2]
  %b = ms.crop %a, %l <axis = 2, offsets = [1]>
  %r = ms.transpose %b [0, 2, 3, 1]
  func.return %r : tensor<2x2x3x4xf32>
}

// CHECK-LABEL: @t1_nhwc_from_axis_0(
// CHECK-NEXT:    ms.crop %x, %like <axis = 0, offsets = [0, 3, 1, 2]>
// CHECK-NEXT:    func.return
func.func @t1_nhwc_from_axis_0(
    %x: tensor<2x6x7x8xf32>, %like: tensor<2x2x3x4xf32>
) -> tensor<2x2x3x4xf32> {
  %a = ms.transpose %x [0, 2, 3, 1]
  %l = ms.transpose %like [0, 2, 3, 1]
  %b = ms.crop %a, %l <axis = 0, offsets = [0, 1, 2, 3]>
  %r = ms.transpose %b [0, 3, 1, 2]
  func.return %r : tensor<2x2x3x4xf32>
}

// CHECK-LABEL: @t1_nhwc_from_axis_1(
// CHECK-NEXT:    ms.crop %x, %like <axis = 1, offsets = [3, 1, 2]>
// CHECK-NEXT:    func.return
func.func @t1_nhwc_from_axis_1(
    %x: tensor<2x6x7x8xf32>, %like: tensor<2x2x3x4xf32>
) -> tensor<2x2x3x4xf32> {
  %a = ms.transpose %x [0, 2, 3, 1]
  %l = ms.transpose %like [0, 2, 3, 1]
  %b = ms.crop %a, %l <axis = 1, offsets = [1, 2, 3]>
  %r = ms.transpose %b [0, 3, 1, 2]
  func.return %r : tensor<2x2x3x4xf32>
}

// CHECK-LABEL: @t1_nhwc_from_axis_2(
// CHECK-NEXT:    ms.crop %x, %like <axis = 1, offsets = [3, 0, 2]>
// CHECK-NEXT:    func.return
func.func @t1_nhwc_from_axis_2(
    %x: tensor<2x6x7x8xf32>, %like: tensor<2x2x3x4xf32>
) -> tensor<2x2x3x4xf32> {
  %a = ms.transpose %x [0, 2, 3, 1]
  %l = ms.transpose %like [0, 2, 3, 1]
  %b = ms.crop %a, %l <axis = 2, offsets = [2, 3]>
  %r = ms.transpose %b [0, 3, 1, 2]
  func.return %r : tensor<2x2x3x4xf32>
}

// CHECK-LABEL: @t1_nhwc_from_axis_3(
// CHECK-NEXT:    ms.crop %x, %like <axis = 1, offsets = [3, 0, 0]>
// CHECK-NEXT:    func.return
func.func @t1_nhwc_from_axis_3(
    %x: tensor<2x6x7x8xf32>, %like: tensor<2x2x3x4xf32>
) -> tensor<2x2x3x4xf32> {
  %a = ms.transpose %x [0, 2, 3, 1]
  %l = ms.transpose %like [0, 2, 3, 1]
  %b = ms.crop %a, %l <axis = 3, offsets = [3]>
  %r = ms.transpose %b [0, 3, 1, 2]
  func.return %r : tensor<2x2x3x4xf32>
}
