"""ONNX Runtime's quantised ops and ONNX's narrow integers, against their definitions."""

import ml_dtypes
import numpy as np
import pytest
from onnx.helper import make_node

from ms_opt.dialects import kernel
from ms_opt.dialects.diagnostics import MsOptError
from ms_opt.lowering.kernels import lower
from ms_opt.runtime import compile_model, load_module
from ms_opt.transforms.simplify import simplify
from tests.support.model_files import Const, floats, onnx_input, onnx_model, onnx_op, run, save

RNG = np.random.default_rng(0)


def integers(*shape, dtype="u1"):
    return RNG.integers(0, 256, shape).astype(dtype)


def tables(scale, zero, dtype="u1"):
    return Const(np.float32(scale)), Const(np.array(zero, dtype))


def real(q, scale, zero):
    return (q.astype(float) - zero.array) * scale.array


def result_of(op, *operands, folder, **attributes):
    model, feeds = onnx_op(op, *operands, domain="com.microsoft", **attributes)
    return run(save(model, folder), *feeds.values())[0]


def softmax(x):
    return np.exp(x) / np.exp(x).sum(-1, keepdims=True)


A, B, OUT = tables(0.02, 120), tables(0.013, 99), tables(0.0171, 77)
X, Y, KEEP = integers(2, 3, 4, 6), integers(2, 3, 4, 6), integers(6) > 127
x, y = real(X, *A), real(Y, *B)


@pytest.mark.parametrize(
    ("op", "operands", "attributes", "want"),
    [
        ("Add", (X, *A, Y[0, 0, 0], *B, *OUT), {}, x + y[0, 0, 0]),
        ("Mul", (X, *A, Y, *B, *OUT), {}, x * y),
        ("Sigmoid", (X, *A, *OUT), {}, 1 / (1 + np.exp(-x))),
        ("LeakyRelu", (X, *A, *OUT), {"alpha": 0.3}, np.maximum(x, 0.3 * x)),
        ("Softmax", (X, *A, *OUT), {"axis": -1, "opset": 13}, softmax(x)),
        ("Concat", (*OUT, X, *A, Y, *B), {"axis": 1}, np.concatenate([x, y], 1)),
        ("Where", (KEEP, X, *A, Y, *B, *OUT), {}, np.where(KEEP, x, y)),
        ("GlobalAveragePool", (X, *A, *OUT), {"channels_last": 0}, x.mean((2, 3), keepdims=True)),
        ("GlobalAveragePool", (X, *A, *OUT), {"channels_last": 1}, x.mean((1, 2), keepdims=True)),
        ("AveragePool", (X, *A, *OUT), {"kernel_shape": [1, 2]}, (x[..., 1:] + x[..., :-1]) / 2),
    ],
)
def test_qlinear_ops(op, operands, attributes, want, tmp_path):
    model, feeds = onnx_op(f"QLinear{op}", *operands, domain="com.microsoft")
    model.graph.node[0].attribute.extend(make_node(op, [], [], **attributes).attribute)
    (got,) = run(save(model, tmp_path), *feeds.values())
    assert (got.dtype, got.shape) == (np.uint8, want.shape)
    assert abs(got - np.clip(want / OUT[0].array + OUT[1].array, 0, 255)).max() < 0.5001


def test_fused_products(tmp_path):
    a, w, bias = integers(3, 20), integers(20, 7, dtype="i1"), RNG.integers(-999, 999, 7, "i4")
    by_column = tables(np.linspace(0.01, 0.02, 7), np.arange(7), "i1")
    product, shift = real(a, *A) @ real(w, *by_column), floats(7)
    got = result_of(
        "QGemm", a, *A, Const(w.T), *by_column, Const(bias), transB=1, alpha=0.5, folder=tmp_path
    )
    np.testing.assert_allclose(got, 0.5 * (product + bias * 0.02 * by_column[0].array), 0, 1e-4)
    operands = a, Const(w), A[0], by_column[0], A[1], by_column[1], shift
    got = result_of("MatMulIntegerToFloat", *operands, folder=tmp_path)
    np.testing.assert_allclose(got, product + shift, 0, 1e-4)
    a[0, :2] = 0, 255
    operands = real(a, *A).astype("f4"), Const(w), *by_column
    got = result_of("DynamicQuantizeMatMul", *operands, folder=tmp_path)
    np.testing.assert_allclose(got, real(a, *A) @ real(w, *by_column), 0, 1e-4)


def packed(values, bits):
    stream = (values[..., None] >> np.arange(bits) & 1).reshape(*values.shape[:-1], -1)
    return Const(np.packbits(stream.astype("u1"), -1, "little"))


@pytest.mark.parametrize("zeros", ["none", "packed", "floats"])
@pytest.mark.parametrize("bits", [2, 4, 8])
def test_matmul_n_bits(bits, zeros, tmp_path):
    """Three blocks leave half a byte of zero points, and the last is not full."""
    q, scales, a = RNG.integers(0, 2**bits, (9, 3, 16)), floats(9, 3), floats(2, 41)
    zero = np.full((9, 3), 2 ** (bits - 1)) if zeros == "none" else RNG.integers(0, 2**bits, (9, 3))
    given = {"none": None, "packed": packed(zero, bits), "floats": Const(zero.astype("f4"))}[zeros]
    attributes = {"K": 41, "N": 9, "bits": bits, "block_size": 16, "domain": "com.microsoft"}
    model, _ = onnx_op("MatMulNBits", a, packed(q, bits), Const(scales), given, **attributes)
    want = a @ ((q - zero[..., None]) * scales[..., None]).reshape(9, -1)[:, :41].T
    (got,) = compile_model(path := save(model, tmp_path))(a)
    np.testing.assert_allclose(got, want, 0, 1e-5 * abs(want).max())
    simplify(module := load_module(path))
    lower(module)
    (product,) = (op for op in module.walk() if isinstance(op, kernel.QuantizedMatMulOp))
    assert (product.bits, product.block) == (max(bits, 4), 16)


@pytest.mark.parametrize("dtype", [ml_dtypes.int4, ml_dtypes.uint4])
def test_four_bits(dtype, tmp_path):
    limits, scales = ml_dtypes.iinfo(dtype), abs(floats(3, 2))
    zeros, a = RNG.integers(limits.min, limits.max, (3, 2)), 4 * floats(3, 7)
    nodes = [
        make_node("QuantizeLinear", ["x", "s", "z"], ["q"], axis=1, block_size=4),
        make_node("DequantizeLinear", ["q", "s", "z"], ["y"], axis=1, block_size=4),
    ]
    model = onnx_model(
        nodes, [onnx_input("x", [3, 7])], "y", {"s": scales, "z": zeros.astype(dtype)}
    )
    s, z = (each.repeat(4, 1)[:, :7] for each in (scales, zeros))
    want = (np.clip(np.rint(a / s) + z, limits.min, limits.max) - z) * s
    np.testing.assert_allclose(run(save(model, tmp_path), a)[0], want, 1e-6)

    model.graph.output[0].CopyFrom(onnx_input("q", [3, 7], dtype))
    with pytest.raises(MsOptError, match=r'output "q".*INT4 is not supported'):
        load_module(save(model, tmp_path))
