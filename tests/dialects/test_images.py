"""Convolution and pooling against plain loops."""

import itertools

import ml_dtypes
import numpy as np
import pytest

from ms_opt.dialects import ms
from tests.support.graphs import assert_close, build, run

RNG = np.random.default_rng(0)
X, W, BIAS = (RNG.standard_normal(shape) for shape in [(2, 4, 7, 8), (6, 2, 3, 2), 6])

# The attributes, the pads that they come to for a 3x2 window on X, and the result's size.
WINDOWS = [
    ({}, (0, 0, 0, 0), (5, 7)),
    ({"pads": (2, 0, 1, 1), "strides": (2, 3)}, (2, 0, 1, 1), (4, 3)),
    ({"pads": (1, 2, 0, 1), "dilations": (2, 3)}, (1, 2, 0, 1), (6, 6)),
    ({"padding": "same_upper", "strides": (2, 1)}, (1, 1, 0, 1), (4, 8)),
    ({"padding": "same_lower", "strides": (4, 1)}, (0, 0, 1, 0), (2, 8)),
]
CEIL_WINDOWS = [
    ({"ceil": True, "strides": (3, 4), "pads": (1, 0, 1, 0)}, (1, 0, 1, 0), (3, 3)),
    # A third window across would start past the image.
    ({"ceil": True, "strides": (3, 4)}, (0, 0, 0, 0), (3, 2)),
]


def windows(attrs, pads, size):
    """For each place of the result, each tap and the pixel under it."""
    (sh, sw), (dh, dw) = attrs.get("strides", (1, 1)), attrs.get("dilations", (1, 1))
    for i, j in np.ndindex(size):
        taps = itertools.product(range(3), range(2))
        yield i, j, [(p, q, i * sh + p * dh - pads[0], j * sw + q * dw - pads[2]) for p, q in taps]


def is_inside(h, w, pads=(0, 0, 0, 0)):
    return -pads[0] <= h < 7 + pads[1] and -pads[2] <= w < 8 + pads[3]


def check(make, operands, expected):
    for format, perm in [("nchw", (0, 1, 2, 3)), ("nhwc", (0, 2, 3, 1))]:
        arrays = [x.transpose(perm) if x.ndim == 4 else x for x in operands]
        module = build(lambda b, *xs, format=format: b(make(*xs, format=format)), *arrays)
        assert_close(run(module, *arrays), [expected.transpose(perm)], 1e-12)


@pytest.mark.parametrize(("attrs", "pads", "size"), WINDOWS)
def test_convolution(attrs, pads, size):
    y = np.zeros((2, 6, *size))
    for i, j, taps in windows(attrs, pads, size):
        for (p, q, h, w), o in itertools.product(taps, range(6)):
            if is_inside(h, w):
                y[:, o, i, j] += X[:, o // 3 * 2 : o // 3 * 2 + 2, h, w] @ W[o, :, p, q]

    def make(*operands, format):
        return ms.Conv2dOp(*operands, format=format, groups=2, activation="relu", **attrs)

    check(make, [X, W, BIAS], np.maximum(y + BIAS[:, None, None], 0))


@pytest.mark.parametrize(("attrs", "pads", "size"), WINDOWS + CEIL_WINDOWS)
def test_pooling(attrs, pads, size):
    peak, mean, padded_mean = np.zeros((3, 2, 4, *size))
    for i, j, taps in windows(attrs, pads, size):
        cells = [X[..., h, w] for *_, h, w in taps if is_inside(h, w)]
        peak[..., i, j], mean[..., i, j] = np.max(cells, 0), np.mean(cells, 0)
        padded_mean[..., i, j] = sum(cells) / sum(is_inside(h, w, pads) for *_, h, w in taps)

    def pool(op, **more):
        return lambda x, format: op(x, (3, 2), format=format, **attrs, **more)

    check(pool(ms.MaxPool2dOp), [X], peak)
    check(pool(ms.AvgPool2dOp), [X], mean)
    check(pool(ms.AvgPool2dOp, count_pads=True), [X], padded_mean)


def test_a_narrow_convolution_rounds_once_after_its_bias():
    shapes = [([256, 1], (1, 1, 1, 2)), ([1, 1], (1, 1, 1, 2)), ([-256], 1)]
    arrays = [np.array(values, ml_dtypes.bfloat16).reshape(shape) for values, shape in shapes]
    (y,) = run(build(lambda b, *xs: b(ms.Conv2dOp(*xs, format="nhwc")), *arrays), *arrays)
    assert y.item() == 1
