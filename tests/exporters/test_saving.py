import errno
import os

import ml_dtypes
import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

from ms_opt.dialects import ms
from ms_opt.dialects.diagnostics import MsOptError
from ms_opt.runtime import compile_model, load_module, save_module

W = np.arange(70, dtype=np.float32).reshape(7, 10)
BYTES = np.arange(65, dtype=np.uint8)
STORED = 'weight("fc.w") : tensor<7x10xf32>'
CONSTANTS = {
    f'"0x{BYTES.tobytes().hex()}" : tensor<65xui8>': BYTES,
    STORED: W,
    f"{STORED} ": W,
    f"transpose({STORED}) [1, 0] : tensor<10x7xf32>": W.T,
    f"cast({STORED}) <to = bf16> : tensor<7x10xbf16>": W.astype(ml_dtypes.bfloat16),
    f"slice({STORED}) <axis = 0, start = 1, stop = 2> : tensor<1x10xf32>": W[1:2],
    "0.5 : tensor<100x100xf32>": np.full((100, 100), 0.5, np.float32),
}


@pytest.fixture
def module(tmp_path, parse):
    save_file({"fc.w": W}, tmp_path / "source.safetensors")
    types = ", ".join(text.rpartition(" : ")[2] for text in CONSTANTS)
    body = "\n".join(f"%c{i} = ms.constant {text}" for i, text in enumerate(CONSTANTS))
    values = ", ".join(f"%c{i}" for i in range(len(CONSTANTS)))
    return parse(f"""
    builtin.module attributes {{ms.weights = [#ms.weights<"source.safetensors">]}} {{
      func.func @main() -> ({types}) {{ {body}\n func.return {values} : {types} }}
    }}""")


def assert_intact(model):
    outputs = compile_model(model, "numpy", optimize=False)()
    for got, want in zip(outputs, CONSTANTS.values(), strict=True):
        assert (got.shape, got.dtype, got.tobytes()) == (want.shape, want.dtype, want.tobytes())


def contents(folder):
    return {path.name: path.is_file() and path.read_bytes() for path in folder.iterdir()}


def change_a_weight(module):
    next(op for op in module.walk() if isinstance(op, ms.ConstantOp)).value = ms.DataAttr(
        ms.Inline.of(BYTES + 1)
    )


def test_a_saved_pair_can_be_moved(module, tmp_path):
    before = str(module)
    (tmp_path / "a").mkdir()
    save_module(module, tmp_path / "a/größe.mlir")
    assert str(module) == before
    (tmp_path / "source.safetensors").unlink()
    moved = (tmp_path / "a").rename(tmp_path / "b")
    assert sorted(contents(moved)) == ["größe.mlir", "größe.safetensors"]
    assert "ms.version = 2" in (moved / "größe.mlir").read_text()
    assert_intact(moved / "größe.mlir")


def test_the_file_holds_each_large_constant_once(module, tmp_path):
    save_module(module, tmp_path / "a.mlir")
    tensors = load_file(tmp_path / "a.safetensors")
    assert sorted(tensors) == ["c0", "fc.w", "fc.w.1", "fc.w.2"]
    np.testing.assert_array_equal(tensors["fc.w.1"], W.T, strict=True)
    constants = (op for op in load_module(tmp_path / "a.mlir").walk() if op.name == "ms.constant")
    assert all(op.array().flags.aligned for op in constants)


def test_no_weights_no_file(parse, tmp_path):
    save_module(parse("%c = ms.constant 1.0 : tensor<99xf32>"), tmp_path / "a.mlir")
    assert sorted(contents(tmp_path)) == ["a.mlir", "input.mlir"]
    assert "ms.weights" not in (tmp_path / "a.mlir").read_text()


def test_saving_over_its_own_weights_leaves_a_module_usable(module, tmp_path):
    save_module(module, path := tmp_path / "a.mlir")
    path.chmod(0o600)
    loaded = load_module(path)
    change_a_weight(loaded)
    save_module(loaded, path)
    assert path.stat().st_mode & 0o777 == 0o600
    for model in (loaded, path):
        first, second, *_ = compile_model(model, "numpy")()
        np.testing.assert_array_equal(first, BYTES + 1)
        np.testing.assert_array_equal(second, W)


def test_another_suffix_gets_its_own_weights(module, tmp_path):
    save_module(module, tmp_path / "a.mlir")
    change_a_weight(module)
    save_module(module, tmp_path / "a.txt")
    assert_intact(tmp_path / "a.mlir")


def test_someone_elses_safetensors_file_is_not_replaced(module, tmp_path):
    before = contents(tmp_path)
    with pytest.raises(MsOptError, match=r"source.safetensors, which ms-opt did not write"):
        save_module(module, tmp_path / "source.mlir")
    assert contents(tmp_path) == before


def test_a_weight_that_cannot_be_read_leaves_the_older_pair(module, tmp_path):
    save_module(module, tmp_path / "a.mlir")
    constant = [op for op in module.walk() if isinstance(op, ms.ConstantOp)][2]
    constant.value = ms.DataAttr(ms.Stored(W.shape, W.dtype, "absent"))
    before = contents(tmp_path)
    with pytest.raises(MsOptError, match='has no weight "absent"'):
        save_module(module, tmp_path / "a.mlir")
    assert contents(tmp_path) == before


@pytest.mark.parametrize("name", ["old.mlir", "new.mlir"])
@pytest.mark.parametrize("failing_call", [0, 1])
def test_a_failed_move_is_undone(module, tmp_path, monkeypatch, name, failing_call):
    save_module(module, tmp_path / "old.mlir")
    change_a_weight(module)
    before, calls, replace = contents(tmp_path), iter(range(9)), os.replace

    def flaky_replace(source, target):
        if next(calls) == failing_call:
            raise OSError(errno.ENOSPC, "No space left on device")
        replace(source, target)

    monkeypatch.setattr(os, "replace", flaky_replace)
    with pytest.raises(MsOptError, match=f"cannot write .*{name}: No space left"):
        save_module(module, tmp_path / name)
    assert contents(tmp_path) == before


def test_weights_of_another_save_are_refused(module, tmp_path):
    save_module(module, tmp_path / "a.mlir")
    change_a_weight(module)
    save_module(module, tmp_path / "b.mlir")
    (tmp_path / "b.safetensors").replace(tmp_path / "a.safetensors")
    with pytest.raises(MsOptError, match="do not belong to this module"):
        compile_model(tmp_path / "a.mlir", "numpy")
