// RUN: ms-opt --split-input-file --pass 'convert-image-input{format=nhwc dtype=uint8 scale=0.5 mean=1,2,3 std=4}' %s | filecheck %s
// RUN: ms-opt --split-input-file --image-input format=nhwc -O %s | filecheck %s --check-prefix=OPT

// The other input stays as it is.
// CHECK-LABEL: @nchw_convolution(%x: tensor<1x8x6x3xui8>, %bias: tensor<2xf32>)
// CHECK-NEXT:    %0 = ms.cast %x <to = f32>
// CHECK-NEXT:    %1 = ms.constant 0.5
// CHECK-NEXT:    %2 = ms.mul %0, %1
// CHECK-NEXT:    %3 = ms.constant [1.0, 2.0, 3.0] : tensor<3xf32>
// CHECK-NEXT:    %4 = ms.sub %2, %3
// CHECK-NEXT:    %5 = ms.constant 4.0
// CHECK-NEXT:    %6 = ms.div %4, %5
// CHECK-NEXT:    %7 = ms.transpose %6 [0, 3, 1, 2]
// CHECK:         ms.conv2d %7, %w
// OPT-LABEL:   @nchw_convolution(%x: tensor<1x8x6x3xf32>,
// OPT-NOT:       ms.transpose
// OPT:           ms.conv2d %x,
func.func @nchw_convolution(%x: tensor<1x3x8x6xf32>, %bias: tensor<2xf32>) -> tensor<1x2x8x6xf32> {
  %w = ms.constant 0.25 : tensor<2x3x3x3xf32>
  %y = ms.conv2d %x, %w, bias = %bias <format = nchw, pads = [1, 1, 1, 1]>
  func.return %y : tensor<1x2x8x6xf32>
}

// -----

// Its shape would fit either format.
// CHECK-LABEL: @already_nhwc(%x: tensor<1x3x6x3xui8>)
// CHECK-NOT:     ms.transpose
// CHECK:         func.return
func.func @already_nhwc(%x: tensor<1x3x6x3xf32>) -> tensor<1x2x5x3xf32> {
  %y = ms.max_pool2d %x <format = nhwc, kernel = [2, 2]>
  func.return %y : tensor<1x2x5x3xf32>
}

// -----

// CHECK-LABEL: @transposes_for_itself(%x: tensor<1x3x6x3xui8>)
// CHECK-NOT:     ms.transpose
// CHECK:         ms.abs
func.func @transposes_for_itself(%x: tensor<1x3x6x3xf32>) -> tensor<1x3x2x5xf32> {
  %size = ms.abs %x
  %planes = ms.transpose %size [0, 3, 1, 2]
  %y = ms.max_pool2d %planes <format = nchw, kernel = [2, 2]>
  func.return %y : tensor<1x3x2x5xf32>
}

// -----

// CHECK-LABEL: @own_preprocessing(%x: tensor<1x8x3x3xui8>)
// OPT-LABEL:   @own_preprocessing
// OPT-NOT:       ms.transpose
// OPT:           ms.conv2d
func.func @own_preprocessing(%x: tensor<1x3x8x3xf32>) -> tensor<1x2x6x1xf32> {
  %mean = ms.constant [1.0, 2.0, 4.0] : tensor<3xf32>
  %planes = ms.reshape %mean [3, 1, 1]
  %centred = ms.sub %x, %planes
  %w = ms.constant 0.25 : tensor<2x3x3x3xf32>
  %y = ms.conv2d %centred, %w <format = nchw>
  func.return %y : tensor<1x2x6x1xf32>
}

// -----

// No op has a format, so the shape tells. Each use gets the converted image.
// CHECK-LABEL: @no_convolution(%x: tensor<1x8x6x3xui8>)
// CHECK:         %7 = ms.transpose
// CHECK-NEXT:    %y = ms.add %7, %7
// CHECK-NEXT:    func.return %y, %7
func.func @no_convolution(%x: tensor<1x3x8x6xf32>) -> (tensor<1x3x8x6xf32>, tensor<1x3x8x6xf32>) {
  %y = ms.add %x, %x
  func.return %y, %x : tensor<1x3x8x6xf32>, tensor<1x3x8x6xf32>
}

// -----

// CHECK-LABEL: @rounds_once(%x: tensor<1x8x6x3xui8>)
// CHECK:         %6 = ms.div %4, %5 : tensor<1x8x6x3xf32>
// CHECK-NEXT:    %7 = ms.cast %6 <to = f16>
func.func @rounds_once(%x: tensor<1x3x8x6xf16>) -> tensor<1x3x8x6xf16> {
  func.return %x : tensor<1x3x8x6xf16>
}

// -----

// CHECK-LABEL: @dynamic_sizes(%x: tensor<?x?x6x3xui8>)
func.func @dynamic_sizes(%x: tensor<?x3x?x6xf32>) -> tensor<?x3x?x6xf32> {
  %y = ms.neg %x
  func.return %y : tensor<?x3x?x6xf32>
}
