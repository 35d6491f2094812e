"""Hand-written MLIR with calls fuses and runs."""

import numpy as np
import pytest
from xdsl.dialects.builtin import SymbolRefAttr

from ms_opt.dialects.diagnostics import MsOptError
from ms_opt.runtime import compile_model
from tests.support.graphs import op_counts, parse, rewritten

TEXT = """
func.func private @gate(%x: !t) -> !t {
  %y = ms.sigmoid %x
  func.return %y : !t
}
func.func private @both(%x: !t) -> (!t, !t) {
  %y = func.call @CALLEE(%x) : (!t) -> !t
  func.return %x, %y : !t, !t
}
func.func private @endless(%x: !t) -> !t {
  %y = func.call @endless(%x) : (!t) -> !t
  func.return %y : !t
}
func.func private @external(!t) -> !t
func.func @main(%x: !t) -> (!t, tensor<i32>) {
  %same, %gate = func.call @both(%x) : (!t) -> (!t, !t)
  %y = ms.mul %same, %gate
  %seven = arith.constant dense<7> : tensor<i32>
  func.return %y, %seven : !t, tensor<i32>
}"""


def calling(callee, size="3"):
    return parse(TEXT.replace("CALLEE", callee).replace("!t", f"tensor<{size}xf32>"))


def test_a_fusion_sees_through_calls():
    module = rewritten(calling("gate"), "activation-fusion")
    assert [op.sym_name.data for op in module.ops] == ["endless", "external", "main"]
    assert (op_counts(module)["ms.silu"], op_counts(module)["func.call"]) == (1, 1)


def test_a_function_that_an_attribute_names_is_kept():
    module = calling("gate")
    module.attributes["my.hook"] = SymbolRefAttr("gate")
    assert op_counts(rewritten(module, "ms-simplify"))["func.func"] == 4


@pytest.mark.parametrize("optimize", [False, True])
@pytest.mark.parametrize(("backend", "size"), [("numpy", "3"), ("c", "3"), ("c", "?")])
def test_it_runs(backend, size, optimize):
    x = np.float32([-1, 0, 2])
    y, seven = compile_model(calling("gate", size), backend, optimize=optimize)(x)
    np.testing.assert_allclose(y, x / (1 + np.exp(-x)), rtol=1e-6)
    assert seven == 7


@pytest.mark.parametrize("callee", ["endless", "external"])
def test_a_call_that_cannot_be_inlined_stays(callee):
    assert op_counts(rewritten(calling(callee), "ms-simplify"))["func.call"] == 2
    with pytest.raises(MsOptError, match=r"func.call .* cannot run this op"):
        compile_model(calling(callee), "numpy")
