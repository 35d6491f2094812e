"""Each tool leaves its outputs whole or as they were, however it ends, and spares its input."""

import errno
import itertools
import os
import shutil
import signal
from pathlib import Path

import numpy as np
import onnx
import pytest

from ms_opt.dialects.diagnostics import MsOptError
from ms_opt.lowering.c import write_c
from ms_opt.lowering.numpy import write_numpy
from ms_opt.runtime import compile_model, load_module, save_module
from ms_opt.tools import compile, opt, run

pytestmark = pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")

TOOLS = {"ms-opt": opt.main, "ms-run": run.main, "ms-compile": compile.main}
W = np.arange(70, dtype=np.float32).reshape(7, 10)
TEXT = f"""func.func @main(%x: tensor<10x7xf32>) -> tensor<10x7xf32> {{
  %w = ms.constant "0x{W.tobytes().hex()}" : tensor<7x10xf32>
  %t = ms.transpose %w [1, 0]
  %y = ms.add %x, %t
  func.return %y : tensor<10x7xf32>
}}"""

# Each replaces files that exist. The first two replace their own input.
LINES = [
    "ms-opt a.mlir -O -o a.mlir",
    "ms-run a.mlir --backend numpy --inputs x.npz -o x.npz",
    "ms-compile a.mlir -o .",
]


def tool(line):
    name, *arguments = line.split()
    return TOOLS[name](arguments)


def contents():
    return {path.name: path.is_file() and path.read_bytes() for path in Path().iterdir()}


def assert_intact(path):
    np.testing.assert_array_equal(compile_model(path, "numpy")(W.T)[0], 2 * W.T)


@pytest.fixture(autouse=True)
def _folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("a.mlir").write_text(TEXT)
    assert tool("ms-opt a.mlir -o a.mlir") == 0
    np.savez("x.npz", x=W.T)
    for name in ("model.c", "model.weights"):
        Path(name).write_text("older")


def signalled(line, number, moves):
    """The status of a tool that gets a signal when it has moved that many files into place."""
    if child := os.fork():
        return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    try:
        calls, replace = itertools.count(), os.replace

        def signalling_replace(source, target):
            if next(calls) == moves:
                signal.raise_signal(number)
            replace(source, target)

        os.replace = signalling_replace
        signal.signal(signal.SIGINT, signal.default_int_handler)
        signal.signal(signal.SIGHUP, signal.SIG_DFL)
        os._exit(tool(line))
    finally:
        os._exit(99)


@pytest.mark.parametrize(("line", "last"), list(zip(LINES, (1, 0, 3), strict=True)))
def test_a_signal_to_stop_changes_no_file(line, last):
    before = contents()
    assert signalled(line, signal.SIGINT, last) == 130
    assert contents() == before
    for number, moves in [(signal.SIGTERM, last), (signal.SIGHUP, 0)]:
        assert signalled(line, number, moves) == -number
        assert contents() == before
    assert tool(line) == 0
    assert contents() != before
    assert signal.getsignal(signal.SIGTERM) is signal.SIG_DFL
    assert_intact("a.mlir")


@pytest.mark.parametrize("line", LINES)
def test_a_kill_while_writing_leaves_only_a_hidden_folder(line):
    before = contents()
    assert signalled(line, signal.SIGKILL, 0) == -signal.SIGKILL
    (scratch,) = Path().glob(".ms-opt-*")
    assert contents() == before | {scratch.name: False}


def test_a_kill_between_the_moves_of_a_pair_is_noticed_and_loses_nothing():
    assert signalled(LINES[0], signal.SIGKILL, 1) == -signal.SIGKILL
    with pytest.raises(MsOptError, match="do not belong to this module"):
        compile_model("a.mlir", "numpy")
    assert_intact(next(Path().glob(".ms-opt-*/old/a.mlir")))


def test_a_model_that_maps_the_weights_outlives_their_replacement():
    model, before = compile_model("a.mlir", "numpy"), contents()
    assert tool(LINES[0]) == 0
    assert contents()["a.safetensors"] != before["a.safetensors"]
    np.testing.assert_array_equal(model(W.T)[0], 2 * W.T)


def test_a_model_notices_weights_that_are_overwritten_in_place():
    model, weights = compile_model("a.mlir", "numpy"), Path("a.safetensors")
    content = weights.read_bytes()
    for damaged in (content[:-4] + bytes(4), b""):
        weights.write_bytes(damaged)
        with pytest.raises(MsOptError, match=r"a\.safetensors was overwritten"):
            model(W.T)
        weights.write_bytes(content)
        np.testing.assert_array_equal(model(W.T)[0], 2 * W.T)
    weights.unlink()
    np.testing.assert_array_equal(model(W.T)[0], 2 * W.T)


def test_the_weights_of_a_renamed_input_are_spared(capsys):
    shutil.move("a.mlir", "b.mlir")
    before = contents()
    assert tool("ms-opt b.mlir -O -o a.mlir") == 1
    assert "a.safetensors: it holds the weights of b.mlir" in capsys.readouterr().err
    assert contents() == before


def save_onnx(location, weight=W):
    text = "g (float[7,10] x) => (float[7,10] y) { y = Add(x, w) }"
    model = onnx.parser.parse_model(f'<ir_version: 9, opset_import: ["": 20]> {text}')
    model.graph.initializer.append(onnx.numpy_helper.from_array(weight, "w"))
    Path(location).unlink(missing_ok=True)
    onnx.save(model, "m.onnx", save_as_external_data=True, location=location, size_threshold=0)


@pytest.mark.parametrize("weight", [W, np.ones_like(W)], ids=["mapped", "inlined"])
@pytest.mark.parametrize(
    "line",
    [
        "ms-compile m.onnx -o .",
        "ms-run m.onnx --backend numpy -o model.weights",
        "ms-opt m.onnx -o model.weights",
        "ms-opt m.onnx -t dot -o model.weights",
    ],
)
def test_external_data_that_is_named_like_an_output_is_spared(capsys, line, weight):
    save_onnx("model.weights", weight)
    before = contents()
    assert tool(line) == 1
    assert "model.weights: it holds the weights of m.onnx" in capsys.readouterr().err
    assert contents() == before


def test_the_weights_that_a_text_names_are_spared(capsys):
    save_onnx("model.weights")
    Path("b.mlir").write_text(str(load_module("m.onnx")))
    assert tool("ms-run b.mlir --backend numpy -o model.weights") == 1
    assert "it holds the weights of b.mlir" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("write", "target", "location", "cause"),
    [
        (write_c, ".", "model.weights", "it holds the weights"),
        (write_numpy, ".", "model.py.safetensors", "it holds the weights"),
        (save_module, "m.data", "m.data", "it holds the weights"),
        (save_module, "m.onnx", "m.data", "the output is text"),
    ],
)
def test_the_python_functions_spare_the_model(write, target, location, cause):
    save_onnx(location)
    before = contents()
    with pytest.raises(MsOptError, match=f"cannot write .*: {cause}"):
        write(load_module("m.onnx"), target)
    assert contents() == before


@pytest.mark.parametrize("folder", [".", "new/folder"])
@pytest.mark.parametrize("write", [write_c, write_numpy])
def test_a_disk_that_fills_after_the_weights_changes_no_file(write, folder, monkeypatch):
    def full(*_, **__):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    before = contents()
    monkeypatch.setattr(Path, "write_text", full)
    with pytest.raises(MsOptError, match=f"cannot write {folder}: No space left"):
        write(load_module("a.mlir"), folder)
    assert contents() == before
