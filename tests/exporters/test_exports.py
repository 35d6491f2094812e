"""What `ms-opt -o` writes as ONNX and as `.ms`, and what it refuses."""

from collections import Counter

import numpy as np
import onnx
import pytest

from ms_opt.exporters.lite import save_lite
from ms_opt.exporters.onnx import save_onnx, saving
from ms_opt.importers.common.files import ModelFiles
from ms_opt.importers.lite.file import LiteFile
from ms_opt.importers.lite.model import CONVERTERS
from ms_opt.runtime import compile_model, load_module
from ms_opt.tools.opt import main as ms_opt
from tests.support.graphs import assert_close
from tests.support.model_files import floats
from tests.support.paths import MODELS

LLAMA, CNN = MODELS / "onnx/dynamic-llama/model.onnx", MODELS / "lite/cnn/model.ms"


def exported(model, path, *options):
    assert ms_opt(["-O", str(model), "-o", str(path), *options]) == 0
    return path


@pytest.mark.parametrize(("opset", "counts"), [(22, [0, 0, 0]), (23, [2, 5, 4])])
def test_fused_ops_and_names_in_onnx(tmp_path, opset, counts):
    model = onnx.load(exported(LLAMA, tmp_path / "m.onnx", "--opset", str(opset)))
    kinds = Counter(node.op_type for node in model.graph.node)
    assert [kinds[x] for x in ("Attention", "RMSNormalization", "RotaryEmbedding")] == counts
    assert [(x.domain, x.version) for x in model.opset_import] == [("", opset)]
    source = onnx.load(LLAMA).graph
    for ours, theirs in ((model.graph.input, source.input), (model.graph.output, source.output)):
        assert [(x.name, x.type) for x in ours] == [(x.name, x.type) for x in theirs]


def test_large_weights_go_beside_the_model(tmp_path, monkeypatch):
    monkeypatch.setattr(saving, "_LARGEST_MESSAGE", 1000)
    for _ in range(2):
        save_onnx(load_module(CNN), tmp_path / "m.onnx")
    assert sorted(x.name for x in tmp_path.iterdir()) == ["m.onnx", "m.onnx.data"]
    x = np.load(CNN.with_name("inputs.npz"))["input0"]
    assert_close(compile_model(tmp_path / "m.onnx", "numpy")(x), compile_model(CNN, "numpy")(x))


def test_a_size_of_0_is_not_taken_for_a_copy(parse, tmp_path):
    module = parse("""func.func @main(%x: tensor<?x?xf32, #ms.dims<m, n>>)
        -> tensor<?x?xf32, #ms.dims<n, m>> {
      %y = ms.reshape %x [n, m]
      func.return %y : tensor<?x?xf32, #ms.dims<n, m>>
    }""")
    save_onnx(module, tmp_path / "m.onnx")
    (y,) = compile_model(tmp_path / "m.onnx", "numpy")(np.zeros((3, 0), np.float32))
    assert y.shape == (0, 3)


def test_lite_pads_a_dilated_convolution_first(parse, tmp_path):
    module = parse("""func.func @main(%x: tensor<1x5x6x2xf32>, %w: tensor<3x2x2x2xf32>)
        -> tensor<1x4x6x3xf32> {
      %y = ms.conv2d %x, %w <format = nhwc, dilations = [2, 2], pads = [1, 0, 0, 2]>
      func.return %y : tensor<1x4x6x3xf32>
    }""")
    save_lite(module, path := tmp_path / "m.ms")
    assert "PadFusion" in {step.op for step in LiteFile(ModelFiles(path)).steps(CONVERTERS)}
    arrays = floats(1, 5, 6, 2), floats(3, 2, 2, 2)
    assert_close(*(compile_model(x, "numpy")(*arrays) for x in (path, module)))


def test_lite_gets_its_fused_primitives(tmp_path):
    steps = LiteFile(ModelFiles(exported(CNN, tmp_path / "m.ms"))).steps(CONVERTERS)
    convolutions = [step for step in steps if step.op == "Conv2DFusion"]
    assert any(len(step.inputs) == 3 and step.attrs["activation"] for step in convolutions)
    assert not {"Transpose", "BiasAdd"} & {step.op for step in steps}


def test_f16_weights(tmp_path):
    model = MODELS / "onnx/tiny-t5-decoder/model.onnx"
    wide = exported(model, tmp_path / "wide.ms")
    narrow = exported(model, tmp_path / "narrow.ms", "--weights", "f16")
    assert narrow.stat().st_size < 0.75 * wide.stat().st_size
    arrays = list(np.load(model.with_name("inputs.npz")).values())
    assert_close(*(compile_model(x, "numpy")(*arrays) for x in (narrow, wide)), 5e-3)


@pytest.mark.parametrize(
    ("body", "output", "message"),
    [
        (
            "%a = ms.shift_left %x, %x\n%y = ms.shift_right %a, %x",
            "m.onnx",
            "ONNX's opset 21 lacks these ops: ms.shift_left of i64 at IN:2:1, ms.shift_right of",
        ),
        ("%y = ms.bitwise_xor %x, %x", "m.ms", "MindSpore Lite lacks these ops: ms.bitwise_xor"),
        (
            "%c = ms.constant 2147483648 : tensor<i64>\n%y = ms.add %x, %c",
            "m.ms",
            "2147483648 does not fit Lite's int32",
        ),
        ("%y = ms.constant 1 : tensor<2xi64>", "m.ms", "outputs owe nothing to an input"),
        ("%y = ms.neg %x", "m.onnx --opset 12", "the opset must be from 13 to 24, not 12"),
        ("%y = ms.neg %x", "m.ms --opset 13", "--opset is for -o OUT.onnx"),
    ],
)
def test_a_refusal_leaves_the_old_file(tmp_path, capsys, body, output, message):
    head = "func.func @main(%x: tensor<2xi64>) -> tensor<2xi64> {"
    (source := tmp_path / "in.mlir").write_text(
        f"{head}\n{body}\nfunc.return %y : tensor<2xi64> }}"
    )
    name, *options = output.split()
    (tmp_path / name).write_text("old")
    assert ms_opt([str(source), "-o", str(tmp_path / name), *options]) == 1
    assert message in capsys.readouterr().err.replace(str(source), "IN")
    assert (tmp_path / name).read_text() == "old"


def test_lite_needs_static_sizes(tmp_path, capsys):
    assert ms_opt([str(LLAMA), "-o", str(tmp_path / "m.ms")]) == 1
    assert "a .ms file needs static sizes" in capsys.readouterr().err
