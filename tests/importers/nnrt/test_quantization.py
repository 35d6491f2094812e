"""An op on quantised tensors means: dequantise, compute, requantise."""

import numpy as np
import pytest

from ms_opt.importers.nnrt import DataType, Model
from tests.support import nnrt_references as ref
from tests.support.graphs import parse
from tests.support.nnrt_operations import (
    Tensor,
    case,
    check,
    f32,
    i8,
    i32,
    module_of,
    normal,
    refused,
)


def quantized(shape, scales, zeros, along=-1, constant=False, **more):
    """A random tensor, and the numbers that it stands for."""
    q = (40 * normal(*shape, seed=len(scales))).clip(-128, 127).astype(i8)
    real = np.moveaxis((np.moveaxis(q, along, -1) - np.array(zeros)) * scales, -1, along)
    return Tensor(q, constant, {"scales": scales, "zero_points": zeros, **more}), real


def requantized(real, scale, zero, dtype=i8):
    exact = real / scale + zero
    assert (abs(exact % 1 - 0.5) > 1e-4).all(), "the rounding of f32 could decide this near tie"
    q = np.rint(exact).clip(np.iinfo(dtype).min, np.iinfo(dtype).max).astype(dtype)
    assert len(np.unique(q)) > 3
    return Tensor(q, quant={"scales": [scale], "zero_points": [zero]})


def cases():
    (a, x), (b, y) = quantized((3, 4), [0.11], [3]), quantized((4,), [0.07], [-5])
    yield case("ADD", [a, b], requantized(x + y, 0.053, 7))
    yield case(
        "ADD", [a, b], requantized(np.maximum(x + y, 0), 0.053, 100, np.uint8), activationtype=i8(1)
    )
    yield case("LESS_EQUAL", [a, b], Tensor(x <= y, quant={"scales": [0.5], "zero_points": [9]}))
    scales = [0.01, 0.02, 0.03, 0.04]
    b, y = quantized((4, 4), scales, [0, 1, 2, 3], constant=True)
    yield case("MATMUL", [a, b], requantized(x @ y, 0.173, -9))
    yield case("MATMUL", [x.astype(f32), b], x @ y)
    b, y = quantized((4, 4), scales, [0, 1, 2, 3], along=0, constant=True)
    yield case("MATMUL", [a, b], requantized(x @ y.T, 0.173, -9), transpose_b=True)
    b, y = quantized((4, 4), scales, [0] * 4, along=0, axis=0)
    yield case("MATMUL", [a, b], x @ y)
    a, x = quantized((1, 4, 3, 4), [0.11], [3])
    (b, w), bias = quantized((4, 2, 2, 4), scales, [0] * 4, 0, True), i32([900, -700, 0, 5000])
    want = ref.on_nchw("Conv", x, w, bias * 0.11 * np.array(scales))
    yield case("CONV2D", [a, b, Tensor(bias, True)], requantized(want, 0.371, 4))
    narrow = Tensor(i8([-8, 2, 7]), quant={"scales": [0.5], "num_bits": 4})
    yield case("NEG", [f32([9, -1, -9])], narrow)
    listed = {"scales": [0.5, 0.25], "zero_points": [1, -1], "num_bits": [8, 8]}
    types = {"src_t": int(DataType.FLOAT32), "dst_t": int(DataType.INT8)}
    yield case("QUANT_DTYPE_CAST", [Tensor(f32([2, 3]), quant=listed)], i8([5, 11]), **types)
    yield case("NEG", [Tensor(f32([2, 3]), quant=listed)], f32([-2, -3]))
    large = Tensor(i32([2**24 + 1, 2**24 + 4]), quant={"scales": [1], "zero_points": [2**24 + 1]})
    yield case("NEG", [large], f32([0, -3]))


@pytest.mark.parametrize("backend", ["numpy", "c"])
def test_unequal_scales(backend):
    check(*cases(), backend=backend)


def test_quantization_survives_printing():
    module = module_of(*cases())
    assert parse(str(module)).is_structurally_equivalent(module)
    for part in ("scales = [0.01, 0.02, 0.03, 0.04]", "ui8<", "bits = 4", "axis = 0"):
        assert part in str(module)


def test_scales_must_fit_their_axis():
    a, x = quantized((3, 4), [0.1] * 3, [0] * 3, along=0)
    refused(case("NEG", [a], -x), r"3 scales do not fit axis -1 of \[3, 4\]")


def test_an_integer_result_needs_scales():
    a, _ = quantized((3, 4), [0.1], [0])
    refused(
        case("NEG", [a], a.array), "declared as tensor<3x4xi8>, but comes out as tensor<3x4xf32>"
    )


@pytest.mark.parametrize(
    ("data_type", "arguments", "message"),
    [
        (DataType.INT8, ([1.0, 2.0], None, [8, 4]), "the same for all 2 scales"),
        (DataType.INT8, ([1.0, 2.0], None, [8, 8, 8]), "the same for all 2 scales"),
        (DataType.INT8, ([0.0],), "positive f32, not 0.0"),
        (DataType.INT8, ([np.nan],), "positive f32, not nan"),
        (DataType.INT8, ([1.0], [0, 0]), "as many zero points as scales"),
        (DataType.INT8, ([1.0], [128]), "zero point 128"),
        (DataType.INT8, ([1.0], [0], 9), "cannot hold 9 bits"),
    ],
)
def test_bad_quantization(data_type, arguments, message):
    model = Model()
    index = model.add_tensor(data_type, [2])
    refused(lambda: model.set_tensor_quant_params(index, *arguments), message)
