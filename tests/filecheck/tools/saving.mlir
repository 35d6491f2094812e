// RUN: ms-opt %s --split-input-file --print-debuginfo -o %t.mlir
// RUN: filecheck %s --input-file %t.mlir
// RUN: ms-opt %t.mlir --split-input-file --print-debuginfo | filecheck %s --check-prefix PIPED

// A large constant goes to the weights file. Small ones and splats stay in the text.
%large = ms.constant broadcast([1.0, 2.0] : tensor<2xf32>) [40, 2] : tensor<40x2xf32> loc("größe")
%small = ms.constant neg([1.0, 2.0] : tensor<2xf32>) : tensor<2xf32>
%splat = ms.constant 0.5 : tensor<40x2xf32>
// CHECK:      {ms.version = 2 : i64, ms.weights = [#ms.weights<"saving.mlir.tmp.safetensors", "{{[0-9a-f]+}}">]}
// CHECK-NEXT: %large = ms.constant weight("gr\C3\B6\C3\9Fe") : tensor<40x2xf32>
// CHECK-NEXT: %small = ms.constant [-1.0, -2.0] : tensor<2xf32>
// CHECK-NEXT: %splat = ms.constant 0.5 : tensor<40x2xf32>

// On standard output the path is absolute.
// PIPED:      #ms.weights<"/{{.*}}/saving.mlir.tmp.safetensors"
// PIPED-NEXT: %large = {{.*}} loc("gr\C3\B6\C3\9Fe")

// -----

// The modules of one text share the file.
%other = ms.constant broadcast([3.0, 4.0] : tensor<2xf32>) [40, 2] : tensor<40x2xf32> loc("größe")
// CHECK:      #ms.weights<"saving.mlir.tmp.safetensors"
// CHECK-NEXT: %other = ms.constant weight("gr\C3\B6\C3\9Fe.1")
