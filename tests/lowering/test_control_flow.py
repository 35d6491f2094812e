"""`scf.if` and `scf.while` on both back ends, against the same programs in Python."""

import runpy

import numpy as np
import pytest

from ms_opt.dialects.diagnostics import MsOptError
from ms_opt.lowering.numpy import write_numpy
from ms_opt.runtime import compile_model
from tests.support.graphs import assert_close, parse

backends = pytest.mark.parametrize("backend", ["numpy", "c"])

X, Y = np.random.default_rng(0).standard_normal((2, 40, 40)).astype(np.float32)


def module_of(text):
    return parse(text.replace("!m", "tensor<40x40xf32>").replace("!n", "tensor<i32>"))


LOOP = """
func.func @main(%x: !m, %y: !m, %n: !n) -> (!m, !m, !m, !m, !m, !m) {
  %one = ms.constant 1 : !n
  %outer = ms.tanh %y
  %r:6 = scf.while (%i = %n, %a = %x, %b = %y, %t = %x, %s = %y, %k = %x)
      : (!n, !m, !m, !m, !m, !m) -> (!n, !m, !m, !m, !m, !m) {
    %more = ms.greater_equal %i, %one
    %c = tensor.extract %more[] : tensor<i1>
    %tested = ms.add %s, %a
    scf.condition(%c) %i, %a, %b, %t, %tested, %k : !n, !m, !m, !m, !m, !m
  } do {
  ^bb0(%j: !n, %a2: !m, %b2: !m, %t2: !m, %s2: !m, %k2: !m):
    %p = ms.matmul %s2, %outer
    %q = ms.softmax %p <axis = 1>
    %u = ms.matmul %q, %a2
    %flipped = ms.transpose %t2 [1, 0]
    %less = ms.sub %j, %one
    scf.yield %less, %b2, %a2, %flipped, %u, %k2 : !n, !m, !m, !m, !m, !m
  }
  func.return %r#1, %r#2, %r#3, %r#4, %r#5, %r#1 : !m, !m, !m, !m, !m, !m
}"""


def loop(n):
    a, b, t, s = X, Y, X, Y + X
    for _ in range(n):
        p = np.exp((s @ np.tanh(Y)).astype(np.float64))
        s = (p / p.sum(1, keepdims=True)).astype(np.float32) @ a + b
        a, b, t = b, a, t.T
    return a, b, t, s, X, a


@backends
def test_carried_values_that_swap_transpose_or_stay(backend):
    model = compile_model(module_of(LOOP), backend, threads=3)
    for n in (3, 0, 1, 2):
        assert_close(model(X, Y, n), loop(n), 1e-3)


BRANCHES = """
func.func @main(%x: !m, %y: !m, %flags: tensor<3xi1>) -> (!m, !m, !m) {
  %s0 = ms.slice %flags <axis = 0, start = 0, stop = 1>
  %s1 = ms.slice %flags <axis = 0, start = 1, stop = 2>
  %s2 = ms.slice %flags <axis = 0, start = 2, stop = 3>
  %f0 = ms.reshape %s0 []
  %f1 = ms.reshape %s1 []
  %c0 = tensor.extract %f0[] : tensor<i1>
  %c1 = tensor.extract %f1[] : tensor<i1>
  %before = ms.neg %x
  %flipped = ms.transpose %y [1, 0]
  %r:2 = scf.if %c0 -> (!m, !m) {
    %inner = scf.if %c1 -> (!m) {
      scf.yield %before : !m
    } else {
      %p = ms.softmax %flipped <axis = 1>
      scf.yield %p : !m
    }
    scf.yield %inner, %inner : !m, !m
  } else {
    %q = ms.softmax %flipped <axis = 1>
    scf.yield %x, %q : !m, !m
  }
  scf.if %c1 {
    %checked = ms.assert %s2
  }
  %after = ms.mul %before, %r#1
  func.return %r#0, %after, %flipped : !m, !m, !m
}"""


@backends
def test_branches_that_give_operands_and_share_a_view(backend):
    model = compile_model(module_of(BRANCHES), backend, threads=3)
    p = np.exp(Y.T) / np.exp(Y.T).sum(1, keepdims=True)
    for flags, (first, second) in {
        (True, True, True): (-X, -X),
        (True, False, False): (p, p),
        (False, True, True): (X, p),
    }.items():
        assert_close(model(X, Y, flags), (first, -X * second, Y.T))
    with pytest.raises(MsOptError, match=r"assert.*: the condition is false"):
        model(X, Y, [False, True, False])


def test_standalone_numpy_rejects_a_false_assertion_as_a_value(tmp_path):
    write_numpy(module_of(BRANCHES), tmp_path)
    with pytest.raises(ValueError, match="the condition is false"):
        runpy.run_path(tmp_path / "model.py")["run"](X, Y, [False, True, False])


@backends
def test_state_ops_in_a_region_are_refused(backend):
    text = """
    func.func @main(%x: !m, %flag: tensor<i1>) -> !m {
      %zeros = ms.constant 0.0 : !m
      %p = ms.parameter %zeros "p"
      %u = ms.initial_state
      %c = tensor.extract %flag[] : tensor<i1>
      scf.if %c {
        %new = ms.assign %p, %x, %u
      }
      func.return %x : !m
    }"""
    with pytest.raises(MsOptError, match=r"ms\.assign.* must stand directly in @main"):
        compile_model(module_of(text), backend)


def test_an_assertion_that_is_always_false_is_refused():
    text = """
    func.func @main(%x: !m) -> !m {
      %no = ms.constant [true, false] : tensor<2xi1>
      %checked = ms.assert %no loc("check")
      func.return %x : !m
    }"""
    with pytest.raises(MsOptError, match=r'ms\.assert \(node "check"\): .* false for all inputs'):
        compile_model(module_of(text), "numpy")


def test_a_size_that_the_data_makes_wrong(tmp_path):
    module = parse("""
    func.func @main(%x: tensor<4xf32>) -> tensor<3xi64> {
      %found = ms.non_zero %x
      %three = ms.reshape %found [3] loc("three")
      func.return %three : tensor<3xi64>
    }""")
    write_numpy(module, tmp_path)
    with pytest.raises(ValueError, match='node "three"'):
        runpy.run_path(tmp_path / "model.py")["run"](X[0, :4])
    with pytest.raises(MsOptError, match='node "three"'):
        compile_model(module, "numpy")(X[0, :4])
