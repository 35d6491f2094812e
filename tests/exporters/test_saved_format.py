"""Files that an earlier ms-opt saved keep their meaning.

Never regenerate `models/saved`: if a test here fails, users' files have broken. A new version of
the format gets new files beside these.
"""

import hashlib
import shutil

import numpy as np
import pytest
from ml_dtypes import bfloat16
from safetensors.numpy import load_file

from ms_opt.dialects.diagnostics import MsOptError
from ms_opt.importers.text.reading import VERSION
from ms_opt.runtime import compile_model, load_module
from tests.support.paths import MODELS

SAVED = MODELS / "saved"


def test_the_files_are_the_original_ones():
    text = (SAVED / "version1.mlir").read_text(encoding="utf-8")  # It holds the weights' hash.
    digest = hashlib.sha256(text.encode() + (SAVED / "version1.npz").read_bytes())
    assert digest.hexdigest()[:16] == "64027649342e30e6"


@pytest.mark.parametrize("backend", ["numpy", "c"])
def test_version_1(backend):
    model, recorded = (
        compile_model(SAVED / "version1.mlir", backend),
        np.load(SAVED / "version1.npz"),
    )
    assert [spec.name for spec in model.inputs] == ["x", "次数"]
    constants = [load_file(SAVED / "version1.safetensors")["w_m"].T, np.array([True, False])]
    for bits in (8, 16, 32, 64):
        constants.append(np.array([-(2 ** (bits - 1)), 2 ** (bits - 1) - 1], f"int{bits}"))
        constants.append(np.array([1, 2**bits - 1], f"uint{bits}"))
    constants += [np.array([0.1, -np.inf], dtype) for dtype in ("f2", bfloat16, "f4", "f8")]
    constants += [np.uint32(0x7FC00001).view("f4"), np.full((9, 9), 0.5, "f4")]

    for count, factor, total in [(3, -4, 4), (0, 1, 4), (1, -1, 5)]:
        layer, looped, state, *rest = model(recorded["x"], np.int32(count))
        np.testing.assert_allclose(layer, recorded["layer"], 1e-5, 1e-5, strict=True)
        np.testing.assert_array_equal(looped, factor * recorded["x"], strict=True)
        assert state == total
        for got, want in zip(rest, constants, strict=True):
            assert (got.dtype, got.shape, got.tobytes()) == (want.dtype, want.shape, want.tobytes())


@pytest.mark.parametrize("backend", ["numpy", "c"])
def test_version_2(backend):
    text = (SAVED / "version2.mlir").read_text(encoding="utf-8")
    assert hashlib.sha256(text.encode()).hexdigest()[:16] == "2d070749641265ab"
    model = compile_model(SAVED / "version2.mlir", backend)
    assert model.inputs[1].dims == ("batch", "past", 4)
    x, cache = np.ones((2, 3, 4), "f4"), np.full((2, 5, 4), 2, "f4")
    for cached, total in [(True, 13 + 28), (False, 3 + 3)]:
        results = model.run({"x": x, "cache": cache, "cached": cached})
        np.testing.assert_array_equal(results["total"], np.full((2, 4), total, "f4"), strict=True)
        assert results["half"].shape == (2, 2, 4)
        assert results["count"] == 3
    with pytest.raises(MsOptError, match="the model needs length <= 64, but 65 > 64"):
        model(np.ones((2, 65, 4)), cache, True)


def test_version_1_in_generic_form(parse):
    """It lists the sizes of fewer operand fields than attention has now."""
    heads = "tensor<1x1x2x2xf32>"
    module = parse(f"""func.func @main(%x: {heads}, %pos: tensor<2xf32>) -> {heads} {{
      %y = "ms.attention"(%x, %x, %x, %pos)
        <{{scale = 0.5 : f32,
           operandSegmentSizes = array<i32: 1, 1, 1, 0, 0, 0, 0, 0, 0, 1, 0, 0>}}>
        : ({heads}, {heads}, {heads}, tensor<2xf32>) -> {heads}
      func.return %y : {heads}
    }}""")
    assert "ms.attention %x, %x, %x, pos = %pos <scale = 0.5>" in str(module)


@pytest.mark.parametrize("op", ["ms.encoder_layer", "ms.op_of_the_future"])
def test_a_later_version_is_refused(tmp_path, op):
    path = shutil.copytree(SAVED, tmp_path / "saved") / "version1.mlir"
    text = path.read_text().replace("ms.version = 1", f"ms.version = {VERSION + 1}")
    path.write_text(text.replace("ms.encoder_layer", op))
    with pytest.raises(MsOptError, match=f"has format version {VERSION + 1}.*upgrade ms-opt"):
        load_module(path)
