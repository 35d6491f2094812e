"""Patterns that undo each other end in an error that names them."""

import numpy as np
import pytest
from xdsl.pattern_rewriter import RewritePattern

from ms_opt.dialects import ms
from ms_opt.dialects.diagnostics import MsOptError
from ms_opt.transforms.rewrite import driver
from tests.support.graphs import build, op_counts, parse, rewritten, run


class NegToAbs(RewritePattern):
    def match_and_rewrite(self, op, rewriter):
        if isinstance(op, ms.NegOp):
            rewriter.replace(op, ms.AbsOp(op.input))


class AbsToNeg(RewritePattern):
    def match_and_rewrite(self, op, rewriter):
        if isinstance(op, ms.AbsOp):
            rewriter.replace(op, ms.NegOp(op.input))


class Grow(RewritePattern):
    def match_and_rewrite(self, op, rewriter):
        if isinstance(op, ms.NegOp):
            rewriter.replace(op, [first := ms.ReluOp(op.input), ms.NegOp(first.result)])


@pytest.fixture
def module(monkeypatch):
    monkeypatch.setattr(driver, "_SPARE_REWRITES", 100)
    return build(lambda b, x: b(ms.NegOp(x)), np.ones(2, "f4"))


@pytest.mark.parametrize(
    ("patterns", "names"), [([NegToAbs(), AbsToNeg()], "AbsToNeg or NegToAbs"), ([Grow()], "Grow")]
)
def test_within_one_sweep(module, patterns, names):
    with pytest.raises(MsOptError, match=f"does not end; the fault is in {names}$"):
        driver.apply_patterns(module, patterns)


def test_from_sweep_to_sweep(module):
    def sweep():
        there = driver.applied_patterns(module, [NegToAbs()])
        return there | driver.applied_patterns(module, [AbsToNeg()])

    with pytest.raises(MsOptError, match=r"the fault is in AbsToNeg or NegToAbs$"):
        driver.until_stable(module, sweep)


def test_a_loop_whose_value_grows_by_slices_that_its_counter_picks():
    module = parse("""
    func.func @main(%x: tensor<3xf32>) -> tensor<?xf32> {
      %zero = ms.constant 0 : tensor<i64>
      %one = ms.constant 1 : tensor<i64>
      %three = ms.constant 3 : tensor<i64>
      %open = "tensor.cast"(%x) : (tensor<3xf32>) -> tensor<?xf32>
      %n, %y = scf.while (%i = %zero, %a = %open)
          : (tensor<i64>, tensor<?xf32>) -> (tensor<i64>, tensor<?xf32>) {
        %below = ms.less %i, %three
        %more = tensor.extract %below[] : tensor<i1>
        scf.condition(%more) %i, %a : tensor<i64>, tensor<?xf32>
      } do {
      ^bb0(%j: tensor<i64>, %b: tensor<?xf32>):
        %next = ms.add %j, %one
        %part = ms.dynamic_slice %x, %zero, %next <axis = 0>
        %longer = ms.concat %b, %part <axis = 0>
        scf.yield %next, %longer : tensor<i64>, tensor<?xf32>
      }
      func.return %y : tensor<?xf32>
    }""")
    module = rewritten(module, "ms-simplify")
    assert op_counts(module)["tensor.cast"] == 1
    assert run(module, np.float32([1, 2, 3]))[0].tolist() == [1, 2, 3, 1, 1, 2, 1, 2, 3]
