"""Convolutions and pools, with the ops that stand around them in real networks."""

import numpy as np
from hypothesis import strategies as st

from ms_opt.dialects import ms
from ms_opt.dialects.ms.core.types import BF16, F16, F32
from ms_opt.dialects.ms.ops.layout import TO_NCHW, TO_NHWC
from ms_opt.dialects.ms.sizes.dims import as_numbers

from .details import with_a_detail_changed
from .drawing import Drawing
from .formulas import activation, either_way


def in_format(format, nhwc):
    return tuple(nhwc[axis] for axis in TO_NCHW) if format == "nchw" else tuple(nhwc)


def _sizes(x, format):
    return [ms.dims_of(x)[axis] for axis in (TO_NHWC if format == "nchw" else range(4))]


def _window(g, sizes, plain):
    """The taps and the attributes of a window that fits an image of these sizes."""
    taps = [3, 3] if plain else [g.number(1, 3) for _ in sizes]
    strides, dilations = ([1 if plain else g.pick([1, 1, 2]) for _ in sizes] for _ in range(2))
    attrs = {"strides": strides, "dilations": dilations}
    if g.one_in(3):
        return taps, attrs | {"padding": g.pick(["same_upper", "same_lower"])}
    pads = []
    for size, count, dilation in zip(sizes, taps, dilations, strict=True):
        low, least = g.number(0, count - 1), size if isinstance(size, int) else 2
        pads += [low, max(g.number(0, count - 1), (count - 1) * dilation + 1 - least - low)]
    return taps, attrs | {"pads": pads}


def convolution(g, x, format):
    """On 32 channels or more, mostly one that Winograd's method can do."""
    dtype, channels = ms.dtype_of(x), _sizes(x, format)[3]
    if g.one_in(4):
        low, high = (in_format(format, (0, g.number(0, 2), g.number(0, 1), 0)) for _ in range(2))
        x = g(ms.PadOp(x, low, high, g.pick(["constant", "constant", "edge"])))
    wide = channels >= 32 and not g.one_in(4)
    groups = 1 if wide else g.pick([1, 1, channels, 2 - channels % 2])
    filters = (
        g.pick([32, 33, 48]) if wide else groups * g.pick([1, 2, 3] if groups > 1 else [2, 1, 17])
    )
    taps, attrs = _window(g, _sizes(x, format)[1:3], plain=wide)
    shape = (filters, *taps, channels // groups)
    weight = g.weight(in_format(format, shape), dtype, np.prod(shape[1:]) ** -0.5)
    bias = g.weight((filters,), dtype) if g.one_in(2) else None
    y = g(ms.Conv2dOp(x, weight, bias, format=format, groups=groups, **attrs))
    for _ in range(g.number(0, 2)):
        each = in_format(format, (1, 1, 1, filters))
        shape = g.pick([each, each[1:], (), ms.dims_of(y)[-1:], ms.dims_of(y)])
        is_open = as_numbers(shape) is None
        array = g.random(shape) if is_open else np.asarray(0.5 + g.rng.random(shape)).astype(dtype)
        term = g.given(array)
        y = either_way(g, g.pick([ms.MulOp, ms.AddOp, ms.SubOp]), y, term)
    return activation(g, y) if g.one_in(2) else y


def transposed_convolution(g, x, format):
    dtype, channels = ms.dtype_of(x), _sizes(x, format)[3]
    groups = g.pick([1, 1, channels])
    taps, strides, dilations = ([g.number(1, most) for _ in range(2)] for most in (4, 3, 2))
    attrs = {"strides": strides, "dilations": dilations, "format": format, "groups": groups}
    if g.one_in(4):
        attrs["padding"] = g.pick(["same_upper", "same_lower"])
    else:
        attrs["pads"] = [g.number(0, (count - 1) // 2) for count in taps for _ in range(2)]
        attrs["output_padding"] = [g.number(0, stride - 1) for stride in strides]
    weight = g.weight(in_format(format, (channels, *taps, g.number(1, 2))), dtype, channels**-0.5)
    return g(ms.Conv2dTransposeOp(x, weight, **attrs))


def pool(g, x, format):
    taps, attrs = _window(g, _sizes(x, format)[1:3], plain=False)
    return g(g.pick([ms.MaxPool2dOp, ms.AvgPool2dOp])(x, taps, format=format, **attrs))


@st.composite
def image_networks(draw):
    g = Drawing(draw)
    format, dtype = g.pick(["nchw", "nhwc"]), g.pick([*[F32] * 6, BF16, F16])
    channels = g.pick([3, 1, 4, 8, 17, 32, 32, 35])
    sizes = [7, 8, 9, 2] if channels >= 32 else [4, 1, 3, 5, 8]
    shape = (g.number(1, 2), g.pick(sizes), g.pick(sizes), channels)
    values = [g.input(g.random(in_format(format, shape), dtype))]
    for _ in range(g.number(1, 3)):
        x = values[-1]
        if g.one_in(4):
            x = g.transpose(x, TO_NHWC if format == "nchw" else TO_NCHW)
            format = "nhwc" if format == "nchw" else "nchw"
        y = g.pick([convolution, convolution, pool])(g, x, format)
        if (skips := [value for value in values if value.type == y.type]) and not g.one_in(3):
            y = g(ms.ReluOp(either_way(g, ms.AddOp, y, g.pick(skips))))
        values.append(y)
    y = values[-1]
    if g.one_in(4) and ms.size_of(y) < 600:
        y = g.reshape(y, (ms.dims_of(y)[0], -1))
        y = g(ms.MatMulOp(y, g.weight((ms.dims_of(y)[1], 3), dtype)))
    return with_a_detail_changed(g, y) if g.one_in(3) else g.case([y])


@st.composite
def inverted_residuals(draw):
    """Depthwise convolutions among pointwise ones, on images near the least size that is fused."""
    g = Drawing(draw)
    format = g.pick(["nchw", "nhwc"])

    def layer(x, filters, taps=(1, 1), **attrs):
        shape = (filters, *taps, _sizes(x, format)[3] // attrs.get("groups", 1))
        weight = g.weight(in_format(format, shape), scale=np.prod(shape[1:]) ** -0.5)
        bias = None if g.one_in(4) else g.weight((filters,))
        y = g(ms.Conv2dOp(x, weight, bias, format=format, **attrs))
        return activation(g, y) if g.one_in(2) else y

    shape = (g.number(1, 2), g.pick([28, 31, 9, 57]), g.pick([28, 27, 33, 90]), g.pick([3, 8, 17]))
    y = g.input(g.random(in_format(format, shape)))
    for _ in range(g.number(1, 2)):
        x = y
        if not g.one_in(4):
            y = layer(y, g.pick([16, 5, 35, 96]))
        _, *sizes, channels = _sizes(y, format)
        taps, attrs = _window(g, sizes, plain=False)
        if g.one_in(2):
            taps, attrs = [g.pick([3, 5])] * 2, {"padding": "same_upper"}
        y = layer(y, channels, taps, groups=channels, **attrs)
        if not g.one_in(4):
            y = layer(y, g.pick([_sizes(x, format)[3], 20]))
        if x.type == y.type and not g.one_in(3):
            y = either_way(g, ms.AddOp, x, y)
    return with_a_detail_changed(g, y) if g.one_in(3) else g.case([y])
