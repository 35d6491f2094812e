"""Text as MLIR's own `mlir-opt` prints it."""

import numpy as np
import pytest

from ms_opt.dialects.diagnostics import MsOptError, describe, source_name
from ms_opt.runtime import compile_model, load_module
from ms_opt.tools import opt
from tests.support.paths import MODELS

FOLDER = MODELS / "mlir_opt"
X = np.float32([[-9, 0, 1], [-9, 2, 3]])
W = np.float32([[0, 2, 4], [1, 3, 5]])


@pytest.mark.parametrize("name", ["source.mlir", "model.mlir"])
def test_it_means_what_its_source_does(name):
    model = compile_model(FOLDER / name, "numpy")
    assert [spec.name for spec in model.inputs] == ["输入", "n"]
    np.testing.assert_array_equal(model(X, 1)[0], X)
    np.testing.assert_array_equal(model(X, 3)[0], np.maximum(X + 2 * W, [[1.5], [-np.inf]]))


def test_ops_keep_their_names_and_places(tmp_path):
    again = tmp_path / "again.mlir"
    assert opt.main([str(FOLDER / "model.mlir"), "--print-debuginfo", "-o", str(again)]) == 0
    for path in (FOLDER / "model.mlir", again):
        ops = list(load_module(path).walk())
        assert [name for op in ops if (name := source_name(op))] == ["w", "sum", "层"]
        assert "ms.less at source.mlir:7:7" in map(describe, ops)


@pytest.mark.parametrize(
    ("aliases", "message"),
    [
        ("", "undefined symbol alias '#a'"),
        ('#a = loc("n"(#a))', "the nesting is too deep"),
        ("#a = loc(1)", r"input.mlir:2:\d+: Unexpected location syntax"),
    ],
)
def test_an_alias_that_is_no_location(parse, aliases, message):
    with pytest.raises(MsOptError, match=message):
        parse(f"%c = ms.constant 1 : tensor<i64> loc(#a)\n{aliases}")
