"""The kernel of a depthwise convolution and the pointwise ones around it, against NumPy."""

from itertools import product

import numpy as np
import pytest

from ms_opt.dialects import kernel, ms
from ms_opt.lowering.kernels import cost, lower
from ms_opt.runtime import compile_model

SAME = {"pads": (1, 1, 1, 1)}


def conv(g, x, filters, taps=(1, 1), groups=1, bias=True, **attrs):
    shape = filters, *taps, ms.dims_of(x)[3] // groups
    weight = g.weight(*shape, scale=np.prod(shape[1:]) ** -0.5)
    bias = g.weight(filters) if bias else None
    return g(ms.Conv2dOp(x, weight, bias, format="nhwc", groups=groups, **attrs))


def block(g, x, channels, filters, taps=(3, 3), activation="relu6", bias=True, **window):
    """Without `channels` it has no expansion, and without `filters` no projection."""
    y = conv(g, x, channels, bias=bias, activation=activation) if channels else x
    channels = ms.dims_of(y)[3]
    y = conv(g, y, channels, taps, channels, bias, activation=activation, **window)
    return conv(g, y, filters, bias=bias) if filters else y


def fused(g, weights="f32"):
    lower(module := g.module(), weights)
    return [op for op in module.walk() if isinstance(op, kernel.InvertedResidualOp)]


def check(g, backends):
    assert len(fused(g)) == len(g.cases)
    g.check(backends)


def test_windows(g, everywhere):
    x = g.normal(2, 29, 31, 3)
    for taps, window in [
        ((3, 3), SAME),
        ((3, 3), {"padding": "same_upper", "strides": (2, 2)}),
        ((5, 5), {"pads": (2, 1, 0, 2), "strides": (1, 2)}),
        ((7, 2), {}),
        ((3, 4), {"pads": (2, 0, 1, 3), "dilations": (3, 2)}),
        ((1, 3), {"strides": (4, 3)}),
        ((2, 3), {"pads": (12, 11, 11, 12)}),
    ]:
        g.case(block(g, x, 19, 5, taps, **window))
    check(g, everywhere)


def test_parts_and_activations(g, everywhere):
    x = g.normal(1, 28, 29, 5)
    for (channels, filters), activation in product(
        [(3, 17), (None, 5), (32, None)], ("silu", "relu")
    ):
        g.case(block(g, x, channels, filters, activation=activation, **SAME))
    g.case(block(g, x, 16, 5, activation="none", bias=False))
    g.case(ms.AddOp(x, block(g, x, 21, 5, **SAME)))
    y = conv(g, block(g, x, 21, None, **SAME), 5, activation="hard_swish")
    g.case(ms.Relu6Op(g(ms.AddOp(y, x))))
    check(g, everywhere)


def test_strips_and_passes(g, native):
    """The lines outgrow the scratch memory, and the products their block in depth and width."""
    x = g.normal(2, 9, 101, 4)
    g.case(ms.AddOp(x, block(g, x, 530, 4, **SAME)))
    g.case(block(g, x, 1024, None, (7, 7), strides=(2, 3), pads=(3, 3, 3, 3)))
    g.case(block(g, x, 600, 4, pads=(0, 90, 0, 90)))
    g.case(block(g, g.normal(1, 7, 113, 515), None, 260, **SAME))
    g.case(block(g, g.normal(1, 1, 790, 515), 9, 3, (1, 3)))
    check(g, native)


def test_parts_of_a_concat(g, native):
    """The input, the residual and the result each lie among other channels."""
    x = block(g, g.normal(1, 30, 28, 3), 8, None, activation="silu", **SAME)
    y = g(ms.AddOp(block(g, g(ms.NegOp(x)), 20, 8, **SAME), x))
    g.case(ms.ConcatOp([x, y, block(g, x, None, 3, **SAME)], 3))
    assert [kernel.layout_of(op.out).strides[2] for op in fused(g)] == [19] * 3
    g.check(native)


def test_a_bad_pixel_spoils_only_its_windows(g, native):
    image = g.rng.standard_normal((1, 28, 28, 4), np.float32)
    image[0, 8, 27, 1] = np.nan
    g.case(block(g, g.input(image), 32, 4, **SAME))
    assert np.isnan(g.expected()[0]).sum() == 3 * 2 * 4
    check(g, native)


@pytest.mark.parametrize("weights", ["f32", "bf16"])
def test_both_matrices_are_packed_ahead(g, weights):
    g.case(block(g, g.normal(2, 30, 28, 3), 20, 5, strides=(2, 2), **SAME))
    (op,) = fused(g, weights)
    assert all(x.owner.packed is not None for x in (op.expand, op.project))
    assert {kernel.layout_of(x).dtype.itemsize for x in (op.expand, op.project)} == {
        4 if weights == "f32" else 2
    }
    assert cost.flops(op) == 2 * 2 * 20 * (30 * 28 * 3 + 15 * 14 * (9 + 5))


def test_one_build_takes_any_image(g):
    x = g.block.insert_arg(ms.tensor((*map(ms.symbol, "nhw"), 4), np.dtype("f4")), 0)
    g.case(ms.AddOp(x, block(g, x, 200, 4, **SAME)))
    assert len(fused(g)) == 1
    ours, reference = (compile_model(g.module(), backend) for backend in ("c", "numpy"))
    for shape in [(1, 1, 1), (3, 2, 5), (1, 11, 300), (0, 4, 4)]:
        image = g.rng.standard_normal((*shape, 4), np.float32)
        g.compare(ours(image), reference(image))
