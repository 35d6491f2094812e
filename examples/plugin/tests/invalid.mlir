// RUN: ms-opt --verify-diagnostics %s

func.func @zero_alpha(%x: tensor<3xf32>) {
  // expected-error @below {{alpha must not be 0}}
  %y = audio.snake %x <alpha = 0.0>
  func.return
}
