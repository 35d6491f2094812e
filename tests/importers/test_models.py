"""Whole models: their results, their names and their shapes."""

import re
import subprocess
import sys

import numpy as np
import pytest
from onnx.helper import make_node

from ms_opt.dialects import ms
from ms_opt.dialects.diagnostics import MsOptError, source_name, verify_module
from ms_opt.importers import EXTENSIONS, import_model
from tests.support.model_files import (
    assert_same,
    floats,
    ints,
    onnx_input,
    onnx_model,
    ops_of,
    run,
    save,
)
from tests.support.paths import MODELS

RECORDED = sorted(path.parent for path in MODELS.glob("*/*/expected.npz"))
FILES = [path for case in RECORDED for path in case.glob("model.*") if path.suffix in EXTENSIONS]


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.parent.name)
def test_model_gives_its_recorded_outputs(path):
    module = import_model(path)
    verify_module(module)
    assert all(source_name(op) and op.results[0].uses for op in ops_of(module))
    inputs, expected = np.load(path.parent / "inputs.npz"), np.load(path.parent / "expected.npz")
    names = ms.input_names(ms.entry_function(module))
    arrays = [inputs[name if name in inputs else f"input{i}"] for i, name in enumerate(names)]
    assert_same(run(path, *arrays), expected.values())


def test_mindir_names():
    module = import_model(MODELS / "mindir/decoder_pre_relu/model.mindir")
    assert ms.input_names(ms.entry_function(module))[1] == "memory"
    norm = next(op for op in ops_of(module) if isinstance(op, ms.LayerNormOp))
    assert source_name(norm).startswith("Default/norm1-LayerNorm/LayerNorm-op")
    assert (norm.result.name_hint, norm.gamma.name_hint) == ("norm1", "norm1.gamma")


def test_any_names_give_distinct_ssa_names(tmp_path):
    names = ["a", "a_1_1", "a_1", "a:0", "a/0", "7", "模型", "x." * 90 + "end", "/a/b_2/c_output_0"]
    nodes = [make_node("Sum", names, ["y"])]
    module = import_model(save(onnx_model(nodes, [onnx_input(n, [2]) for n in names]), tmp_path))
    assert ms.input_names(ms.entry_function(module)) == names
    printed = re.findall(r"%([^ ]+): tensor", str(module))
    assert len(set(printed)) == len(names)
    assert all(name.isascii() and len(name) <= 41 for name in printed)


def test_readers_are_loaded_on_first_use():
    code = "import sys, ms_opt.importers; print({'onnx', 'google.protobuf'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_attributes_are_computed_through_a_long_chain(tmp_path):
    steps = sys.getrecursionlimit() + 100
    nodes = [make_node("Shape", ["x"], ["s0"])]
    nodes += [make_node("Max", [f"s{i}", f"s{i}"], [f"s{i + 1}"]) for i in range(steps)]
    nodes += [make_node("Gather", [f"s{steps}", "order"], ["shape"])]
    nodes += [make_node("Reshape", ["x", "shape"], ["y"])]
    model = onnx_model(nodes, [onnx_input("x", [2, 3])], weights={"order": ints(1, 0)})
    (reshape,) = ops_of(import_model(save(model, tmp_path)))
    assert reshape.shape == (3, 2)


def test_weights_listed_as_inputs_are_weights(tmp_path):
    x, w = floats(2), floats(2)
    inputs = [onnx_input("w", [2]), onnx_input("x", [2])]
    model = onnx_model([make_node("Sub", ["x", "w"], ["y"])], inputs, ["y", "x", "w"], {"w": w})
    assert_same(run(save(model, tmp_path), x), [x - w, x, w])


@pytest.fixture
def dynamic(tmp_path):
    inputs = [onnx_input("a", ["batch", 3]), onnx_input("b", [1])]
    return save(onnx_model([make_node("Add", ["a", "b"], ["y"])], inputs), tmp_path)


@pytest.mark.parametrize(
    ("given", "expected"),
    [(None, (ms.DYNAMIC, 3)), ({"a": [5, 3]}, (5, 3)), ({"input0": (0, 3), "b": [1]}, (0, 3))],
)
def test_input_shapes(dynamic, given, expected):
    assert ms.shape_of(ops_of(import_model(dynamic, given))[0].result) == expected


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"c": [1]}, 'no input "c"; its inputs are "a", "b"'),
        ({"input2": [1]}, 'no input "input2"'),
        ({"a": [3]}, 'input "a" has shape [?, 3], so it cannot be [3]'),
        ({"a": [5, 4]}, 'input "a" has shape [?, 3], so it cannot be [5, 4]'),
        ({"a": [-1, 3]}, "cannot have a negative size"),
        ({"a": [5, 3], "input0": [5, 3]}, "given twice"),
    ],
)
def test_wrong_input_shapes(dynamic, given, message):
    with pytest.raises(MsOptError, match=re.escape(message)):
        import_model(dynamic, given)


def test_an_unknown_rank_is_asked_for(tmp_path):
    path = save(onnx_model([make_node("Relu", ["x"], ["y"])], [onnx_input("x", None)]), tmp_path)
    with pytest.raises(MsOptError, match="--input-shape"):
        import_model(path)
    assert ms.is_static(ops_of(import_model(path, {"x": [2, 3]}))[-1].result)
