"""The corners of the primitive ops, against values that are written out."""

import numpy as np
import pytest

from ms_opt.dialects import ms
from ms_opt.dialects.diagnostics import MsOptError
from tests.support.graphs import build, run

INF, NAN = np.inf, np.nan


def f32(*values):
    return np.array(values, np.float32)


def i8(*values):
    return np.array(values, np.int8)


@pytest.mark.parametrize(
    ("make", "operands", "expected"),
    [
        (ms.DivOp, [i8(7, -7, 7, -128), i8(2, 2, 0, -1)], i8(3, -3, 0, -128)),
        (ms.FloorDivOp, [i8(7, -7, 7), i8(2, 2, 0)], i8(3, -4, 0)),
        (ms.ModOp, [i8(-7, 7, 7), i8(3, -3, 0)], i8(-1, 1, 0)),
        (ms.FloorModOp, [f32(-7, 7), f32(3, -3)], f32(2, -2)),
        (ms.PowOp, [i8(2, 2, -1, -1, 1), i8(3, -1, -3, -2, -5)], i8(8, 0, -1, 1, 1)),
        (ms.RoundOp, [f32(0.5, 1.5, 2.5, -2.5)], f32(0, 2, 2, -2)),
        (ms.ReluOp, [f32(-1, NAN, INF)], f32(0, NAN, INF)),
        (ms.SigmoidOp, [f32(-INF, -200, 0, INF)], f32(0, 0, 0.5, 1)),
        (
            lambda x: ms.CastOp(x, np.dtype(np.int8)),
            [f32(-1.9, 1.9, 300, -INF, NAN)],
            i8(-1, 1, 127, -128, 0),
        ),
        (lambda x: ms.ReduceMaxOp(x, [1]), [np.zeros((1, 0), np.float32)], f32(-INF)),
        (lambda x: ms.ReduceSumOp(x, [0], True), [i8(100, 100)], i8(-56)),
        (lambda x: ms.SoftmaxOp(x, 0), [f32(1000, 1000, -INF)], f32(0.5, 0.5, 0)),
        (lambda x: ms.LayerNormOp(x, epsilon=0), [f32(50000, 50002)], f32(-1, 1)),
        (lambda x: ms.ArgMaxOp(x, 0), [f32(1, 3, 3)], np.int64(1)),
        (lambda x: ms.ArgMinOp(x, 0), [f32(1, NAN, 0)], np.int64(1)),
        (lambda x: ms.LogSoftmaxOp(x, 0), [f32(0, 1000)], f32(-1000, 0)),
        (lambda x: ms.PadOp(x, [2], [1], "reflect"), [f32(1, 2, 3)], f32(3, 2, 1, 2, 3, 2)),
        (lambda x, like: ms.CropOp(x, like, 0, [1]), [f32(1, 2, 3, 4), i8(0, 0)], f32(2, 3)),
        (ms.GatherOp, [f32(10, 20, 30), i8(-1, 0)], f32(30, 10)),
    ],
)
def test_corner(make, operands, expected):
    (got,) = run(build(lambda b, *values: b(make(*values)), *operands), *operands)
    np.testing.assert_array_equal(got, expected, strict=True)


@pytest.mark.parametrize(("approximate", "expected"), [(False, -0.009361), (True, -0.008888)])
def test_the_two_gelus_differ(approximate, expected):
    x = f32(-2.7)
    (got,) = run(build(lambda b, x: b(ms.GeluOp(x, approximate)), x), x)
    assert got[0] == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize(("blocked", "block"), [("nc4hw4", 4), ("nc8hw8", 8)])
def test_blocks_hold_neighbouring_channels_and_then_zeros(blocked, block):
    image = np.arange(1, 1 + 2 * 3 * 4 * 5, dtype=np.float32).reshape(2, 3, 4, 5)  # NHWC
    expected = np.zeros((2, -(-5 // block), 3, 4, block), np.float32)
    for channel in range(5):
        expected[:, channel // block, :, :, channel % block] = image[..., channel]

    def body(b, x):
        y = b(ms.FormatTransposeOp(x, "nhwc", blocked))
        return y, b(ms.FormatTransposeOp(y, blocked, "nchw", channels=5))

    for backend in ("numpy", "c"):
        blocks, plain = run(build(body, image), image, backend=backend)
        np.testing.assert_array_equal(blocks, expected, strict=True)
        np.testing.assert_array_equal(plain, image.transpose(0, 3, 1, 2), strict=True)


@pytest.mark.parametrize(
    ("make", "shape"),
    [
        (ms.GatherOp, ()),
        (ms.GatherOp, (3,)),
        (ms.GatherElementsOp, (3,)),
        (ms.GatherNdOp, (3, 1)),
        (lambda x, indices: ms.ScatterElementsOp(x, indices, x), (3,)),
        (lambda x, indices: ms.ScatterNdOp(x, indices, x, "add"), (3, 1)),
    ],
)
def test_a_huge_unsigned_index_does_not_count_from_the_end(make, shape):
    x, last = f32(10, 20, 30), np.full(shape, 2, np.uint64)
    module = build(lambda b, *values: b(make(*values)), x, last)
    assert run(module, x, last)[0].flat[-1] >= 30
    with pytest.raises(MsOptError, match="out of bounds"):
        run(module, x, np.full(shape, 2**64 - 1, np.uint64))
