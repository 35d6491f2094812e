"""The kernels with quantised weights against NumPy, on every way of multiplying bytes."""

from collections import Counter
from itertools import product

import numpy as np
import pytest

from ms_opt.dialects import kernel, ms
from ms_opt.dialects.ms.constants.derived import derived
from ms_opt.lowering.kernels import lower
from tests.support.quantized import fake_quantize, grid, limits_of, quantized_matrix, quantized_rows


def kernels_of(g):
    lower(module := g.module())
    return Counter(type(op) for op in module.walk() if isinstance(op, kernel.KernelOp))


def dequantized(g, *shape, dtype="u1", zero=3, scale=2**-7):
    low, high = limits_of(dtype, 8)
    q = g.input(g.rng.integers(low, high + 1, shape).astype(dtype))
    return g(ms.DequantizeOp(q, *grid(g, scale, zero, dtype)))


def off_the_ties(g, rows, depth, kind):
    """Floats whose rounding to 8 bits is not in doubt."""
    low, high = (-100, 155) if kind == "per_tensor" else (-127, 127)
    x = g.rng.integers(low + 1, high, (rows, depth)) + g.rng.uniform(-0.3, 0.3, (rows, depth))
    if kind == "per_tensor":
        x.flat[[0, -1]] = low, high
    else:
        x[:, 5::32] = g.rng.choice([low, high], (rows, depth // 32))
        x *= g.rng.uniform(0.5, 2, (rows, depth // 32)).repeat(32, 1)
    return g.input((x / 100).astype("f4"))


SIZES = [(1, 67, 1), (1, 301, 83), (2, 7, 16), (3, 64, 600), (5, 96, 64), (7, 33, 65)]
SIZES += [(17, 128, 130), (37, 1041, 47), (150, 19, 270), (301, 64, 64)]


def test_bytes_by_channels(g, every_dot):
    for (m, k, n), (dtype, zeros) in product(SIZES, [("i1", False), ("u1", True)]):
        weight = g(quantized_matrix(g.rng, k, n, dtype=dtype, zeros=zeros))
        g.case(ms.LinearOp(dequantized(g, m, k, dtype=dtype), weight, g.weight(n)))
        g.case(ms.LinearOp(off_the_ties(g, m, k, "per_tensor"), weight, None, "per_tensor"))
    assert kernels_of(g) == {kernel.QuantizedMatMulOp: len(g.cases)}
    g.check(every_dot)


def test_blocks(g, every_dot):
    sizes = [(1, 64, 83), (1, 2112, 64), (2, 128, 16), (6, 320, 130), (21, 2112, 70), (150, 64, 64)]
    for (m, k, n), bits, (block, zeros) in product(sizes, (8, 4), [(32, False), (64, True)]):
        weight = g(quantized_matrix(g.rng, k, n, block=block, bits=bits, zeros=zeros))
        g.case(ms.LinearOp(off_the_ties(g, m, k, "per_block"), weight, g.weight(n), "per_block"))
        g.case(ms.MatMulOp(dequantized(g, m, k), weight))
    for m, bits in product((1, 9), (8, 4)):
        ragged = g(ms.SliceOp(g(quantized_matrix(g.rng, 48, 70, block=16, bits=bits)), 0, 0, 37))
        g.case(ms.LinearOp(off_the_ties(g, m, 37, "per_tensor"), ragged, None, "per_tensor"))
    assert kernels_of(g) == {kernel.QuantizedMatMulOp: len(g.cases)}
    g.check(every_dot)


def test_sums_are_exact_at_the_extremes(g, every_dot):
    """Pairs of these products overflow 16 bits, and the deepest sums nearly 32."""
    wanted = []
    for depth, rows, dtype in product((256, 2**14), (1, 18), ("i1", "u1")):
        ends = np.array(limits_of(dtype, 8), dtype)
        x, w = (np.resize(ends, (n, 1)).repeat(depth, 1) for n in (rows, 64))
        x[-1], zeros = np.resize(ends, depth), np.resize(ends.repeat(2), (64, 1))
        tables = ms.Inline.of(np.array(1, "f4")), ms.Inline.of(zeros)
        weight = g(ms.ConstantOp(derived(ms.DequantizeOp, ms.Inline.of(w), *tables)))
        for zero in ends:
            real = g(ms.DequantizeOp(g.input(x), *grid(g, 1, zero, dtype)))
            g.case(ms.MatMulOp(real, g.transpose(weight, (1, 0))))
            wanted.append(((x.astype(int) - zero) @ (w.astype(int) - zeros).T).astype("f4"))
    assert kernels_of(g) == {kernel.QuantizedMatMulOp: len(g.cases)}
    for backend in every_dot:
        for got, want in zip(backend.load(g.module())(g.arrays), wanted, strict=True):
            np.testing.assert_array_equal(got, want)


def test_inputs_that_are_not_finite(g, every_dot):
    for kind, value in product(("per_block", "per_tensor"), (np.nan, np.inf, 0)):
        x = np.zeros((7, 64), "f4")
        x[2, 40] = value
        g.case(ms.LinearOp(g.input(x), g(quantized_matrix(g.rng, 64, 20, block=32)), None, kind))
    g.check(every_dot)


def test_convolutions(g, every_dot):
    for image, filters, window, attrs in [
        ((1, 9, 8, 3), 17, (3, 3), {"pads": (1, 2, 1, 0), "strides": (2, 1)}),
        ((2, 13, 11, 64), 64, (3, 3), {"pads": (1, 1, 1, 1), "activation": "relu"}),
        ((1, 7, 7, 10), 22, (2, 3), {"groups": 2, "dilations": (2, 2), "pads": (3, 0, 2, 2)}),
        ((1, 5, 5, 32), 70, (1, 1), {"strides": (2, 2)}),
        ((3, 12, 19, 5), 16, (3, 4), {"dilations": (2, 1), "pads": (2, 0, 3, 0)}),
        ((2, 6, 75, 3), 16, (3, 5), {"strides": (1, 2), "pads": (1, 2, 1, 2)}),
    ]:
        shape = filters, *window, image[-1] // attrs.get("groups", 1)
        weight = g(ms.ConstantOp(quantized_rows(g.rng, shape, zeros=True)))
        for x in (dequantized(g, *image), dequantized(g, *image, dtype="i1"), g.normal(*image)):
            g.case(ms.Conv2dOp(x, weight, g.weight(filters), format="nhwc", **attrs))
    assert kernels_of(g) == {kernel.QuantizedConv2dOp: len(g.cases)}
    g.check(every_dot)


def test_floats_by_quantised_weights(g, everywhere):
    for (m, k, n), bits in product(SIZES, (8, 4)):
        weight = g(quantized_matrix(g.rng, k, n, bits=bits, zeros=True))
        g.case(ms.LinearOp(g.normal(m, k), weight, g.weight(n)))
    for bits, block in product((8, 4), (16, 24, 96)):
        rows = quantized_rows(g.rng, (21, 576), block, bits, "u1", zeros=True)
        table = g(
            ms.ConstantOp(derived(ms.AddOp, rows, ms.Inline.of(g.rng.random((21, 1), "f4") / 50)))
        )
        g.case(ms.MatMulOp(g.normal(3, 576), g.transpose(table, (1, 0))))
        g.case(ms.GatherOp(table, g.input(np.int32([[20, -21], [16, 3]]))))
    assert kernels_of(g).keys() == {kernel.QuantizedMatMulOp, kernel.QuantizedGatherOp}
    g.check(everywhere)


@pytest.mark.parametrize("ties_away", [False, True])
def test_requantisation(g, every_dot, ties_away):
    """With scales that are powers of two all arithmetic is exact, and ties are common."""
    for (dtype, zero), n in product([("u1", 131), ("i1", -7)], (5, 37, 336)):
        weight = g(quantized_matrix(g.rng, 32, n, bits=4, scale=1))

        def products():
            return g(ms.MatMulOp(dequantized(g, 2, 9, 32, zero=128, scale=1), weight))  # noqa: B023

        tables = grid(g, 8, zero, dtype)
        g.case(ms.QuantizeOp(products(), *tables, ties_away), exact=True)
        g.case(fake_quantize(g, g(ms.ReluOp(products())), 4, zero, dtype, ties_away), exact=True)
        for residual in (
            dequantized(g, 2, 9, n, dtype=dtype, scale=4),
            dequantized(g, 2, 1, n, scale=2),
        ):
            total = g(ms.AddOp(residual, fake_quantize(g, products(), 4, zero, dtype, ties_away)))
            g.case(ms.QuantizeOp(g(ms.ReluOp(total)), *tables, ties_away), exact=True)
            for term in (products(), fake_quantize(g, products(), 4, zero, dtype, ties_away)):
                g.case(ms.QuantizeOp(g(ms.AddOp(residual, term)), *tables), exact=True)
    assert kernels_of(g) == {kernel.QuantizedMatMulOp: len(g.cases)}
    g.check(every_dot)


def test_convolutions_from_bytes_to_bytes(g, every_dot):
    """Threads take rows of their own, columns of one block, and groups."""
    for side, filters, groups, zeros in [
        (19, 80, 1, False),
        (3, 320, 1, False),
        (9, 128, 2, False),
        (9, 64, 1, True),
    ]:
        shape = filters, 3, 3, 32 // groups
        weight = g(ms.ConstantOp(quantized_rows(g.rng, shape, bits=4, zeros=zeros, scale=1)))
        bias = g.constant(g.rng.integers(-500, 500, filters).astype("f4"))
        x = dequantized(g, 1, side, side, 32, zero=128, scale=1)
        y = g(ms.Conv2dOp(x, weight, bias, format="nhwc", groups=groups, pads=(1, 1, 1, 1)))
        residual = dequantized(g, 1, side, side, filters, zero=100, scale=32)
        total = g(ms.AddOp(fake_quantize(g, y, 128, 7, "i1"), residual))
        g.case(ms.QuantizeOp(total, *grid(g, 64, 90, "u1")))
    assert kernels_of(g) == {kernel.QuantizedConv2dOp: len(g.cases)}
    g.check(every_dot)


def test_bytes_that_several_ops_read(g, native):
    weight = g(quantized_matrix(g.rng, 16, 16, bits=4, scale=1))
    x = g.case(
        fake_quantize(g, g(ms.MatMulOp(dequantized(g, 5, 16, scale=1), weight)), 64, 0, "i1")
    )
    g.case(ms.AddOp(g(ms.MatMulOp(x, weight)), x), exact=True)
    g.case(ms.MulOp(g(ms.MatMulOp(x, weight)), x), exact=True)
    g.check(native)


def test_a_pool_between_two_roundings(g, native):
    for (dtype, zero), ties_away in product([("u1", 131), ("i1", -7)], (False, True)):
        x = dequantized(g, 2, 9, 7, 40, dtype=dtype, zero=zero, scale=0.3)
        peaks = g(ms.MaxPool2dOp(x, (2, 2), format="nhwc", pads=(2, 0, 1, 0)))
        g.case(ms.QuantizeOp(peaks, *grid(g, 0.3, zero, dtype), ties_away))
    assert kernels_of(g) == {kernel.MaxPool2dOp: len(g.cases)}
    g.check(native)


def test_loops(g, native):
    x = np.float32([np.nan, np.inf, -np.inf, 1e30, 0.49999997, *np.arange(-300, 300, 0.25)])
    for dtype, ties_away in product(("i1", "u1", "i2", "u2", "i4"), (False, True)):
        tables = grid(g, 0.5, 5, dtype)
        q = g.case(ms.QuantizeOp(g.input(x), *tables, ties_away))
        g.case(ms.DequantizeOp(q, *tables), exact=True)
    g.check(native)
