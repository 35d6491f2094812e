"""Quantised constants stay integers through whatever is folded onto them, and are saved so."""

from functools import partial

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ms_opt.dialects import ms
from ms_opt.dialects.ms.constants.derived import derived, reshaped_data, transposed_data
from ms_opt.dialects.ms.constants.quantized import Quantized, bits_of
from tests.support.quantized import quantized_rows


def reals(weight):
    places = np.ix_(
        *(np.arange(n) // size for n, size in zip(weight.shape, weight.block, strict=True))
    )
    zero, scale, offset = (table.array(())[places] for table in weight.tables)
    return (weight.integers.array(()).astype(int) - zero) * scale + offset


def moved(data, draw):
    rank = len(data.shape)
    size = data.shape[axis := draw(st.integers(0, rank - 1))]
    along = np.linspace(1, 2, size, dtype="f4").reshape(size, *[1] * (rank - 1 - axis))
    match draw(st.sampled_from(["transpose", "reshape", "slice", "gather", "concat", "affine"])):
        case "transpose":
            return derived(partial(ms.TransposeOp, perm=draw(st.permutations(range(rank)))), data)
        case "reshape":
            shape, left = [], int(np.prod(data.shape))
            for _ in range(draw(st.integers(0, 3))):
                shape.append(draw(st.sampled_from([n for n in range(1, 49) if left % n == 0])))
                left //= shape[-1]
            return reshaped_data(data, (*shape, left))
        case "slice":
            start, step = draw(st.integers(0, size - 1)), draw(st.sampled_from([1, 1, 2, -1]))
            stop = draw(st.integers(start + 1, size)) if step > 0 else -size - 1
            return derived(partial(ms.SliceOp, axis=axis, start=start, stop=stop, step=step), data)
        case "gather":
            places = np.array(draw(st.lists(st.integers(-size, size - 1), min_size=1, max_size=5)))
            return derived(partial(ms.GatherOp, axis=axis), data, ms.Inline.of(places))
        case "concat":
            twice = derived(ms.MulOp, data, ms.Inline.of(np.array(2, "f4")))
            return derived(lambda *parts: ms.ConcatOp(parts, axis), data, twice)
        case _:
            op = draw(st.sampled_from([ms.MulOp, ms.DivOp, ms.AddOp]))
            return derived(op, data, ms.Inline.of(along))


@settings(max_examples=150, deadline=None, derandomize=True, database=None)
@given(st.data(), st.sampled_from([None, 4, 8]), st.booleans())
def test_the_integers_move_as_the_reals_do(choices, block, zeros):
    data = quantized_rows(np.random.default_rng(0), (6, 24), block, zeros=zeros)
    for _ in range(4):
        if (found := Quantized.of(data := moved(data, choices.draw))) is None:
            assert data.op_type is ms.ReshapeOp, "only a reshape can scatter a block"
            return
        np.testing.assert_allclose(reals(found), data.array(()), 1e-5, 1e-5)


def test_blocks_are_kept_whole():
    rows = quantized_rows(np.random.default_rng(0), (6, 64), 16, bits=4)
    matrix = derived(lambda *parts: ms.ConcatOp(parts, 1), *[transposed_data(rows)] * 2)
    found = Quantized.of(derived(partial(ms.SliceOp, axis=0, start=16, stop=59), matrix))
    assert (found.block, found.scale.shape, found.bits) == ((16, 1), (3, 12), 4)
    assert Quantized.of(reshaped_data(matrix, (12, 64))) is None
    assert Quantized.of(derived(ms.ReluOp, matrix)) is None


@pytest.mark.parametrize("bits", range(1, 17))
@pytest.mark.parametrize("kind", "iu")
def test_unpack_bits(bits, kind):
    values = np.random.default_rng(bits).integers(0, 2**bits, (2, 13))
    stream = (values[..., None] >> np.arange(bits) & 1).reshape(2, -1).astype("u1")
    packed = ms.Inline.of(np.packbits(stream, -1, "little"))
    data = derived(partial(ms.UnpackBitsOp, bits=bits, count=13, to=np.dtype(f"{kind}2")), packed)
    signed = np.where(values >= 2 ** (bits - 1), values - 2**bits, values)
    np.testing.assert_array_equal(data.array(()), signed if kind == "i" else values)
    assert bits_of(data) == bits


def test_pack_bits():
    row = ms.Inline.of(np.int8([1, -2, 7, -8, 3]))
    packed = (derived(partial(ms.PackBitsOp, bits=n, to=np.dtype("u2")), row) for n in (4, 8))
    assert [x.array(()).tolist() for x in packed] == [[0x87E1, 3], [0xFE01, 0xF807, 3]]


@pytest.mark.parametrize("bits", [4, 8])
def test_a_fitted_scale_beats_the_plain_one(bits):
    x, half = np.random.default_rng(0).standard_normal((3000, 32), "f4"), 2 ** (bits - 1)

    def error(scale):
        return np.square(np.clip(np.rint(x / scale), -half, half - 1) * scale - x).sum()

    plain = np.take_along_axis(x, abs(x).argmax(1, keepdims=True), 1) / -half
    assert error(ms.FitScaleOp.compute(x, bits)) < 0.92 * error(plain)
    assert not ms.FitScaleOp.compute(0 * x, bits).any()
