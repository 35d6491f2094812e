"""Convolution, pooling and searches against NumPy, at sizes on both sides of every block."""

from functools import partial
from itertools import product

import ml_dtypes
import numpy as np

from ms_opt.dialects import kernel, ms
from ms_opt.lowering.kernels import lower

WINDOWS = [
    {},
    {"pads": (1, 1, 1, 1)},
    {"pads": (0, 2, 4, 1), "strides": (2, 3)},
    {"pads": (2, 0, 1, 3), "dilations": (3, 2)},
    {"padding": "same_lower", "strides": (2, 2)},
]


def test_convolution(g, everywhere):
    for window in WINDOWS:
        g.case(g.conv((2, 9, 8, 3), 5, (3, 2), **window))
        g.case(g.conv((1, 7, 9, 37), 19, (3, 3), bias=False, **window))
        g.case(g.conv((2, 7, 6, 33), 51, (2, 3), groups=3, **window))
        g.case(g.conv((2, 5, 7, 16), 17, (1, 1), **window))
        g.case(g.conv((2, 8, 7, 43), 43, (3, 2), groups=43, **window))
    g.case(g.conv((3, 11, 13, 8), 270, (3, 3)))
    g.case(g.conv((1, 3, 3, 300), 7, (3, 3), pads=(0, 1, 0, 0)))
    g.case(g.conv((1, 3, 3, 5), 7, (3, 3)))
    g.case(g.conv((1, 1, 1, 300), 166, (1, 1), groups=2))
    g.case(g.conv((1, 3, 4, 5), 6, (1, 1), pads=(0, 1, 0, 2)))
    g.case(g.conv((1, 5, 6, 3), 6, (3, 3), groups=3))
    g.case(g.conv((1, 5, 6, 1), 1, (3, 3), bias=False))
    g.case(g.conv((1, 5, 6, 6), 34, (2, 3), groups=2, constant=False))
    g.case(g.conv((1, 5, 6, 6), 6, (2, 3), groups=6, constant=False))
    g.check(everywhere)


def test_shallow_convolutions_with_a_clamp(g, everywhere):
    """On both sides of the depths and the widths that the tile sweeps in one loop."""
    for channels, filters in product((3, 4, 7, 64, 65), (16, 40, 112)):
        g.case(g.conv((1, 3, 11, channels), filters, (1, 1), activation="relu6"))
    g.case(g.conv((1, 5, 9, 3), 288, (3, 3), activation="relu"))
    g.case(g.conv((1, 3, 11, 8), 32, (1, 1), bias=False, activation="relu"))
    y = g(g.conv((1, 3, 11, 8), 32, (1, 1)))
    g.case(ms.ReluOp(g(ms.AddOp(y, g.normal(1, 3, 11, 32)))))
    g.check(everywhere)


def test_first_layers_gather_whole_lines(g, everywhere):
    for width, channels in [(40, 3), (23, 1), (9, 4)]:
        for window in [*WINDOWS, {"pads": (3, 3, 3, 3), "strides": (2, 2)}, {"dilations": (2, 1)}]:
            g.case(g.conv((2, 8, width, channels), 7, (3, 5), **window))
    g.check(everywhere)


def test_depthwise(g, everywhere):
    """The lines are long enough for some pixels to be away from both borders."""
    for taps in (3, 5):
        for stride in (1, 2, 3):
            for channels in (3, 16, 21):
                window = {"pads": (1, taps // 2, 2, 1), "strides": (2, stride)}
                g.case(g.conv((2, 6, 61, channels), channels, (3, taps), channels, **window))
    g.case(g.conv((1, 4, 30, 17), 17, (2, 3), 17, dilations=(1, 2), activation="relu6"))
    g.case(g.conv((1, 3, 11, 515), 515, (3, 3), 515, pads=(1, 1, 1, 1), activation="silu"))
    g.case(g.conv((1, 65, 66, 2), 2, (65, 65), 2))
    g.check(everywhere)


def test_depthwise_with_a_clamp(g, everywhere):
    """A 3x3 window slides down two lines or more, unless it has a stride or a dilation."""
    for height, width in [(1, 9), (2, 8), (3, 3), (10, 27)]:
        shape = 2, height, width, 19
        g.case(g.conv(shape, 19, (3, 3), 19, pads=(1, 1, 1, 1), activation="relu6"))
    for window in [{}, {"strides": (2, 1)}, {"strides": (1, 2)}, {"dilations": (2, 1)}]:
        g.case(g.conv((1, 13, 12, 16), 16, (3, 3), 16, bias=False, activation="relu", **window))
    g.case(g.conv((1, 13, 12, 16), 16, (2, 3), 16, activation="relu"))
    g.check(everywhere)


def test_depthwise_over_several_lines(g, everywhere):
    """Some groups of lines are away from the borders, and a thread's share crosses images."""
    for taps, stride, dilation in [(3, 1, 1), (3, 2, 1), (5, 3, 1), (3, 1, 2), (7, 1, 1)]:
        window = {"pads": (1, 1, 2, 1), "strides": (stride, 1), "dilations": (dilation, 1)}
        y = g(g.conv((2, 19 * stride, 27, 19), 19, (taps, 3), 19, activation="silu", **window))
        g.case(ms.AddOp(y, g.normal(*ms.shape_of(y))))
    g.check(everywhere)


def test_winograd(g, everywhere):
    for pads in [(0, 0, 0, 0), (1, 1, 1, 1), (3, 0, 2, 1)]:
        g.case(g.conv((2, 9, 8, 37), 35, (3, 3), pads=pads))
    g.case(g.conv((3, 17, 13, 32), 32, (3, 3), bias=False, pads=(1, 1, 1, 1)))
    y = g(g.conv((1, 7, 7, 530), 275, (3, 3), activation="silu", pads=(1, 1, 1, 1)))
    g.case(ms.ReluOp(g(ms.AddOp(y, g.normal(1, 7, 7, 275)))))
    # One bad pixel spoils only the windows that cover it.
    for bad in (np.nan, 1e30):
        image = g.rng.standard_normal((1, 8, 8, 32)).astype(np.float32)
        image[0, 3, 4, 5] = bad
        weight = g.constant(g.rng.uniform(0.01, 0.02, (32, 3, 3, 32)).astype(np.float32))
        g.case(ms.Conv2dOp(g.input(image), weight, format="nhwc", pads=(1, 1, 1, 1)))
    lower(lowered := g.module())
    assert sum(isinstance(op, kernel.WinogradConv2dOp) for op in lowered.walk()) == len(g.cases)
    g.check(everywhere)


def test_convolution_epilogue(g, everywhere):
    for groups in (1, 21):
        layer = partial(g.conv, (2, 4, 5, 21), 21, (3, 3), groups, pads=(1, 1, 1, 1))
        g.case(layer(activation="gelu", approximate=True))
        g.case(ms.Relu6Op(g(ms.AddOp(g.normal(2, 4, 5, 21), g(layer(activation="hard_swish"))))))
        g.case(ms.ReluOp(g(ms.AddOp(g(layer()), g(layer())))))
        g.case(ms.AddOp(g(layer()), g.transpose(g.normal(2, 21, 4, 5), (0, 2, 3, 1))))
        g.case(ms.AddOp(g(layer()), g.normal(5, 1)))
        g.case(ms.ReluOp(g.case(layer())))
    g.check(everywhere)


def test_pooling(g, everywhere):
    special = g.rng.choice([-np.inf, np.inf, np.nan, -1, -2, -3, -4, -5], (1, 8, 9, 11))
    for x in (g.normal(2, 10, 9, 19), g.input(special.astype(np.float32))):
        for window in [*WINDOWS, {"ceil": True, "strides": (2, 3), "pads": (1, 1, 0, 1)}]:
            g.case(ms.MaxPool2dOp(x, (3, 2), format="nhwc", **window), exact=True)
            for count_pads in (False, True):
                g.case(ms.AvgPool2dOp(x, (3, 2), format="nhwc", count_pads=count_pads, **window))
    g.check(everywhere)


def test_pooling_of_bytes(g, everywhere):
    for dtype, channels in product(("i1", "u1"), (3, 64, 151)):
        x = g.input(g.rng.integers(0, 256, (2, 8, 9, channels)).astype(dtype))
        for window in [*WINDOWS, {"ceil": True, "strides": (2, 3), "pads": (3, 2, 0, 1)}]:
            g.case(ms.MaxPool2dOp(x, (3, 2), format="nhwc", **window))
    parts = [g(ms.MaxPool2dOp(x, (3, 2), format="nhwc")) for _ in range(2)]
    g.case(ms.ConcatOp(parts, 3))
    g.check(everywhere)


def test_formats_and_types_without_a_kernel(g, native):
    window = {"format": "nchw", "pads": (1, 0, 0, 1), "strides": (2, 1)}
    for dtype in (np.float32, np.float64, np.float16, ml_dtypes.bfloat16):
        x, bias = g.normal(2, 4, 5, 6, dtype=dtype), g.normal(6, dtype=dtype)
        weight = g.constant(g.rng.standard_normal((6, 2, 3, 2)).astype(dtype))
        g.case(ms.Conv2dOp(x, weight, bias, groups=2, activation="relu", **window))
        g.case(ms.MaxPool2dOp(x, (2, 3), **window), exact=True)
        g.case(ms.AvgPool2dOp(x, (2, 3), **window))
    g.case(ms.MaxPool2dOp(g.normal(1, 2, 5, 6, dtype=np.int16, scale=30), (2, 3), **window))
    g.case(g.conv((0, 4, 4, 3), 2, (3, 3)))
    g.case(g.conv((1, 4, 4, 0), 2, (3, 3)))
    g.check(native)


def test_activations(g, everywhere):
    values = np.array([np.nan, np.inf, -np.inf, 200, -200, -1e-9, *np.linspace(-7, 7, 57)])
    for dtype in (np.float32, np.float64, np.float16):
        x = g.input(values.astype(dtype))
        for op in (ms.EluOp, ms.HardSigmoidOp, ms.HardSwishOp, ms.SoftplusOp):
            g.case(op(x))
        g.case(ms.EluOp(x, -0.3))
        g.case(ms.LeakyReluOp(x, 0.1))
        g.case(ms.HardSigmoidOp(x, 0.2, -0.1))
    g.check(everywhere)


def test_top_k(g, native):
    floats = [np.nan, -np.nan, np.inf, -np.inf, 0.0, -0.0, 1.5, -1.5, 2, -3]
    pools = [np.array(floats, t) for t in ("f8", "f4", "f2", ml_dtypes.bfloat16)]
    for dtype in ("i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8"):
        limits = np.iinfo(dtype)
        pools.append(np.array([limits.min, limits.max, limits.max - 1, 0, 1, 7], dtype))
    for pool in pools:
        x = g.input(g.rng.choice(pool, (3, 23, 4)))
        for k, axis, largest in [(9, 1, True), (23, 1, False), (1, 2, True), (0, 0, True)]:
            for result in g.results(ms.TopKOp(x, k, axis, largest)):
                g.case(result, exact=True)
    g.case(g.results(ms.TopKOp(g.transpose(g.normal(50, 3), (1, 0)), 5, 1))[1])
    g.check(native)


def test_layout_ops_and_searches(g, native):
    x = g.normal(2, 5, 3, 4)
    for mode in ("constant", "reflect", "symmetric", "edge", "wrap"):
        g.case(ms.PadOp(x, (0, 1, 4, 0), (1, 0, 2, 3), mode), exact=True)
    g.case(ms.PadOp(x, (0, 0, 1, 1), (0, 0, 0, 2), value=g.normal()), exact=True)
    g.case(ms.CropOp(x, g.normal(2, 3, 2, 2), 1, (2, 0, 1)), exact=True)
    for blocked in ("nc4hw4", "nc8hw8"):
        y = g.case(ms.FormatTransposeOp(x, "nchw", blocked), exact=True)
        g.case(ms.FormatTransposeOp(y, blocked, "nhwc", 5), exact=True)
    ties = g.input(g.rng.choice(np.float32([0, 1, 2, np.nan]), (4, 5, 3)))
    for axis in range(3):
        g.case(ms.ArgMaxOp(ties, axis))
        g.case(ms.ArgMinOp(ties, axis, keep_dims=True))
        g.case(ms.LogSoftmaxOp(x, axis))
    g.check(native)
