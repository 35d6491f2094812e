// RUN: ms-opt %s --split-input-file --parsing-diagnostics --verify-diagnostics | filecheck %s

// A parse error is one line, counted from the start of the file.
func.func @first() {
  func.return
}
// CHECK:      func.func @first
// CHECK:      // ---{{--}}

// -----

%y = ms.neg %undefined
// CHECK-NEXT: diagnostics.mlir:12:13: %undefined is used before it is defined
// CHECK-NEXT: // ---{{--}}

// -----

// A verifier's error is one line too, with no dump of the module.
func.func @wrong_result(%x: tensor<2xf32>) {
  %y = ms.neg %x : tensor<3xf32>
  func.return
}
// CHECK-NEXT: ms.neg at {{.*}}diagnostics.mlir:20:3: the result must be tensor<2xf32>, but is tensor<3xf32>
// CHECK-NEXT: // ---{{--}}

// -----

builtin.module attributes {ms.version = 3} {}
// CHECK-NEXT: diagnostics.mlir has format version 3, but this ms-opt reads up to version 2
