"""The spellings that importers and conversions share, against ONNX's reference and formulas."""

import numpy as np
import pytest
from xdsl.utils.exceptions import DiagnosticException

from ms_opt.dialects.ms import builders
from tests.support.graphs import assert_close, build, run
from tests.support.references import onnx_reference, random

X, V, W = random(2, 8, 4, 6), random(8), random(5, 24)
COLUMN, I8 = V[:, None, None], np.dtype(np.int8)


def spelled(body, *arrays):
    return run(build(body, *arrays), *arrays)


def lrn(size):
    windows = [X[:, max(c - (size - 1) // 2, 0) : c + size // 2 + 1] for c in range(8)]
    return X * (2 + 0.3 * np.stack([(w * w).sum(1) for w in windows], 1)) ** -0.75


CASES = {
    "unstack and stack": (
        lambda b, x: builders.stack(b, builders.unstack(b, x, 1), -1),
        np.moveaxis(X, 1, -1),
    ),
    "window": (lambda b, x: builders.window(b, x, (1, 2), (-1, 3), (3, 1)), X[:, 2:5, :, 1:]),
    "fully connected": (
        lambda b, x: builders.fully_connected(b, x, b.constant(W), b.constant(V[:5])),
        X.reshape(16, 24) @ W.T + V[:5],
    ),
    "fully connected from an axis": (
        lambda b, x: builders.fully_connected(b, x, b.constant(W), axis=2),
        X.reshape(2, 8, 24) @ W.T,
    ),
    "l2 to the end": (
        lambda b, x: builders.reduce(b, "l2", x, [-2], to_end=True, factor=3),
        3 * np.linalg.norm(X, axis=(2, 3)),
    ),
    "a factor": (lambda b, x: builders.reduce(b, "max", x, [1], factor=3), 3 * X.max(1)),
    "l2 normalisation": (
        lambda b, x: builders.l2_normalize(b, x, [1], 8),
        X / np.sqrt(np.maximum((X * X).sum(1, keepdims=True), 8)),
    ),
    "instance norm": (
        lambda b, x: builders.instance_norm(b, x, b.constant(V), b.constant(-V), 1, 0.1),
        *onnx_reference("InstanceNormalization", X, V, -V, epsilon=0.1),
    ),
    "prelu": (lambda b, x: builders.prelu(b, x, b.constant(V), 1), np.where(X < 0, X * COLUMN, X)),
    "scale": (
        lambda b, x: builders.scale(b, x, b.constant(X[0, :, :, 0]), b.constant(V), 1),
        X * X[0, :, :, :1] + COLUMN,
    ),
    "odd lrn": (lambda b, x: builders.lrn(b, x, 1, 5, 2, 0.3, 0.75), lrn(5)),
    "even lrn": (lambda b, x: builders.lrn(b, x, 1, 4, 2, 0.3, 0.75), lrn(4)),
    "dcr in nhwc": (
        lambda b, x: builders.depth_to_space(b, b.transpose(x, (0, 2, 3, 1)), 2, "nhwc"),
        onnx_reference("DepthToSpace", X, blocksize=2)[0].transpose(0, 2, 3, 1),
    ),
    "crd": (
        lambda b, x: builders.depth_to_space(b, x, 2, "nchw", "CRD"),
        *onnx_reference("DepthToSpace", X, blocksize=2, mode="CRD"),
    ),
    "space to depth": (
        lambda b, x: builders.space_to_depth(b, x, 2, "nchw"),
        *onnx_reference("SpaceToDepth", X, blocksize=2),
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_values(name):
    body, want = CASES[name]
    assert_close(spelled(body, X), [want])


def test_space_to_batch_and_back():
    def body(b, x):
        y = builders.space_to_batch(b, x, (3, 2), (1, 0, 0, 2))
        return y, builders.batch_to_space(b, y, (3, 2), (1, 0, 0, 2))

    padded = np.pad(X, [(0, 0), (1, 0), (0, 2), (0, 0)])
    want = np.concatenate([padded[:, i::3, j::2] for i, j in np.ndindex(3, 2)])
    assert_close(spelled(body, X), [want, X])


def test_one_hot_and_sparse_to_dense():
    def body(b, indices, on, off):
        dense = builders.sparse_to_dense(b, indices, [4], on, off)
        return builders.one_hot(b, indices, 2, on, off, 0), dense

    got = spelled(body, np.int32([1, -1, 0]), np.float32([5]), np.float32([2]))
    assert_close(got, [np.float32([[2, 2, 5], [5, 2, 2]]), np.float32([5, 5, 2, 5])])


def test_quantisation_rounds_ties_outwards_and_saturates():
    def body(b, x, step, zero):
        q = builders.quantize(b, x, step, zero, I8, axis=0)
        return q, builders.dequantize(b, q, step, zero, axis=0)

    x = np.float32([[0.5, 2.5, -2.5, 0.49999997, 300], [1, -7, 0.9, -999, 5]])
    q = np.int8([[1, 3, -3, 0, 127], [4, -1, 3, -128, 6]])
    back = np.float32([[1, 3, -3, 0, 127], [2, -8, 0, -262, 6]])
    assert_close(spelled(body, x, np.float32([1, 2]), np.int8([0, 3])), [q, back], 0)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (lambda b, x: builders.window(b, x, [1], [2]), "cannot take 2 elements from 1 on"),
        (lambda b, x: builders.depth_to_space(b, x, 2, "nhwc"), "6 channels into blocks of 4"),
        (lambda b, x: builders.batch_to_space(b, x, (1, 2), (5, 4, 0, 0)), "cannot crop"),
        (lambda b, x: builders.prelu(b, x, b.constant(V), 2), r"\[8\] does not line up"),
        (lambda b, x: builders.fully_connected(b, x, b.constant(W), axis=1), "takes 24 features"),
        (lambda b, x: builders.reduce(b, "sum", x, [0, 1], to_end=True), "takes one axis"),
    ],
)
def test_refusals(body, message):
    with pytest.raises(DiagnosticException, match=message):
        build(body, X)
