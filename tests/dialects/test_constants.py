"""Constants keep every bit through text, and find their data in files."""

import numpy as np
import pytest
from safetensors.numpy import save_file

from ms_opt.dialects import ms
from ms_opt.dialects.diagnostics import MsOptError
from ms_opt.dialects.ms.core.types import ALL_DTYPES, BF16, BOOL, F16
from tests.support.graphs import build, parse, rewritten


def constants(module):
    return [op for op in module.walk() if isinstance(op, ms.ConstantOp)]


def through_text(arrays):
    module = build(lambda b: [b.constant(array) for array in arrays])
    return [op.array() for op in constants(parse(str(module)))]


@pytest.mark.parametrize("dtype", sorted(ALL_DTYPES, key=str), ids=str)
def test_random_bits_survive_printing(dtype):
    rng = np.random.default_rng(0)
    arrays = [
        rng.integers(0, 2 if dtype == BOOL else 256, size * dtype.itemsize, np.uint8).view(dtype)
        for size in (0, 1, 2, 65, *[16] * 40)
    ]
    for got, want in zip(through_text(arrays), arrays, strict=True):
        assert (got.dtype, got.shape, got.tobytes()) == (want.dtype, want.shape, want.tobytes())


@pytest.mark.parametrize("dtype", [F16, BF16, np.float32, np.float64], ids=str)
def test_special_floats_survive_printing(dtype):
    values = np.array([0.0, -0.0, np.inf, -np.inf, np.nan, -np.nan]).astype(dtype)
    arrays = [values, values[:2], *(np.full((3, 40), value) for value in values)]
    assert [x.tobytes() for x in through_text(arrays)] == [x.tobytes() for x in arrays]


WEIGHT = np.arange(96, dtype=np.float32).reshape(8, 12)


def with_weights(path, constant='weight("w") : tensor<8x12xf32>', fingerprint=""):
    return parse(f"""
        builtin.module attributes {{ms.weights = [#ms.weights<"{path}"{fingerprint}>]}} {{
          func.func @main() -> tensor<12x8xf32> {{
            %w = ms.constant {constant}
            %t = ms.transpose %w [1, 0]
            %y = ms.reshape %t [12, 8]
            func.return %y : tensor<12x8xf32>
          }}
        }}""")


@pytest.fixture
def weights(tmp_path):
    save_file({"other": WEIGHT + 1, "w": WEIGHT}, tmp_path / "权重.safetensors")
    return tmp_path / "权重.safetensors"


def test_folding_reads_no_weight_and_its_view_survives_printing(weights):
    hidden = weights.rename(weights.with_name("hidden"))
    text = str(rewritten(with_weights(weights), "ms-fold-constants"))
    hidden.rename(weights)
    (folded,) = constants(parse(text))
    np.testing.assert_array_equal(folded.array(), WEIGHT.T)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"fingerprint": ', "0123"'}, "do not belong to this module"),
        ({"constant": 'weight("v") : tensor<8x12xf32>'}, 'has no weight "v"'),
        ({"constant": 'weight("w") : tensor<12x8xf32>'}, r"is F32\[8, 12\], not F32\[12, 8\]"),
        ({"constant": 'weight("w", offset = 900) : tensor<8x12xf32>'}, "too short"),
        ({"constant": 'weight("w", file = 1) : tensor<8x12xf32>'}, "lists 1 files"),
    ],
)
def test_weights_that_do_not_fit_are_refused(weights, arguments, message):
    with pytest.raises(MsOptError, match=message):
        constants(with_weights(weights, **arguments))[0].array()


def test_missing_and_damaged_files_are_refused(weights):
    (weight,) = constants(with_weights(weights))
    weights.write_bytes(b"not safetensors")
    with pytest.raises(MsOptError, match="damaged or not a safetensors file"):
        weight.array()
    weights.unlink()
    with pytest.raises(MsOptError, match="cannot read the weights"):
        weight.array()
