"""Convolutions, pools and resizing. ONNX has them in NCHW only."""

from typing import Any

import numpy as np

from ...dialects import ms
from ...dialects.ms.core.types import F16, F32
from ...dialects.ms.sizes.dims import as_numbers
from .graph import CONVERTERS, Graph

register = CONVERTERS.register


def _window(op: ms.WindowOp, pads: ms.Shape | None) -> dict[str, Any]:
    padding = {"auto_pad": op.padding.upper()} if pads is None else {"pads": pads[::2] + pads[1::2]}
    dilations = {"dilations": op.dilations} if max(op.dilations) > 1 else {}
    return {"kernel_shape": op.window_shape(), "strides": op.strides, **padding, **dilations}


def _has_conv(_: Graph, op: ms.Conv2dOp) -> bool:
    can_pad = op.plain_pads() is not None or max(op.dilations) == 1
    return op.format == "nchw" and op.activation == "none" and ms.is_static(op.weight) and can_pad


@register(ms.Conv2dOp, dtypes={F16, F32}, when=_has_conv)
def conv(g: Graph, op: ms.Conv2dOp) -> str:
    return g("Conv", *op.operands, group=op.groups, **_window(op, op.plain_pads()))


def _has_conv_transpose(_: Graph, op: ms.Conv2dTransposeOp) -> bool:
    pads = as_numbers(n for window in op.windows() for n in (window.low, window.high))
    is_short = all(np.less(op.output_padding, op.strides))
    return op.format == "nchw" and is_short and pads is not None and min(pads) >= 0


@register(ms.Conv2dTransposeOp, dtypes={F16, F32}, when=_has_conv_transpose)
def conv_transpose(g: Graph, op: ms.Conv2dTransposeOp) -> str:
    pads = as_numbers(n for window in op.windows() for n in (window.low, window.high))
    attrs = {"group": op.groups, "output_padding": op.output_padding, **_window(op, pads)}
    return g("ConvTranspose", *op.operands, **attrs)


def _has_pool(g: Graph, op: ms.PoolOp) -> bool:
    has_dilations = max(op.dilations) == 1 or isinstance(op, ms.MaxPool2dOp) or g.opset >= 19
    return op.format == "nchw" and op.has_plain_windows() and has_dilations


@register(ms.MaxPool2dOp, ms.AvgPool2dOp, dtypes={F16, F32}, when=_has_pool)
def pool(g: Graph, op: ms.PoolOp) -> str:
    window = _window(op, op.plain_pads())
    if isinstance(op, ms.AvgPool2dOp):
        return g("AveragePool", op.input, count_include_pad=int(op.count_pads), **window)
    return g("MaxPool", op.input, **window)


def _has_resize(_: Graph, op: ms.ResizeOp) -> bool:
    """Engines work out a nearest cell in f32, so only whole factors are sure to pick the same."""
    shape = ms.shape_of(op.input)
    pairs = [(shape[axis], size) for axis, size in zip(op.axes, op.sizes, strict=True)]
    if len(shape) != 4 or not set(op.axes) <= {2, 3} or op.antialias or op.mode == "cubic":
        return False
    if not ms.is_sized(op.input) or ms.DYNAMIC in shape[1:]:
        return False
    if op.scales not in ((), tuple(new / old for old, new in pairs)):
        return False
    if op.mode == "nearest":
        is_whole = all(new % old == 0 for old, new in pairs)
        return is_whole and (op.coordinates, op.rounding) == ("asymmetric", "floor")
    return op.coordinates in ("asymmetric", "align_corners", "half_pixel")


@register(ms.ResizeOp, dtypes={F16, F32}, when=_has_resize)
def resize(g: Graph, op: ms.ResizeOp) -> str:
    attrs = {"mode": op.mode, "coordinate_transformation_mode": op.coordinates}
    sizes = g.sizes(ms.dims_of(op.result))
    return g("Resize", op.input, None, None, sizes, nearest_mode="floor", **attrs)
