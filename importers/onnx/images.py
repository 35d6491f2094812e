"""ONNX's convolution, pooling, BatchNorm and padding.

A 1-D signal is an image of height 1. A volume's depth is handled apart from its planes.
"""

from collections.abc import Callable
from typing import Any

from xdsl.ir import SSAValue

from ...dialects import ms
from ...dialects.ms import builders
from ...dialects.ms.builders.checks import parts
from ...dialects.ms.builders.sizes import regrouped, show_sizes, sliced
from ...dialects.ms.core.base import require, require_shape
from ...dialects.ms.core.types import F64
from ...dialects.ms.ops.layout import PadMode
from ...support.limits import MAX_PADDING
from ..common.node import Converter, Converters, Node

CONVERTERS = Converters()

_PADDINGS: dict[int | str, str] = {
    "NOTSET": "explicit",
    "": "explicit",
    "VALID": "explicit",
    "SAME_UPPER": "same_upper",
    "SAME_LOWER": "same_lower",
}
_PAD_MODES: dict[int | str, PadMode] = {
    "constant": "constant",
    "reflect": "reflect",
    "edge": "edge",
    "wrap": "wrap",
}


def _spatial_rank(node: Node) -> int:
    x = node.tensor(0)
    require(ms.rank_of(x) in (3, 4, 5), f"an image must have 1 to 3 spatial axes, but is {x.type}")
    return ms.rank_of(x) - 2


def _as_image(node: Node, x: SSAValue) -> SSAValue:
    require(_spatial_rank(node) < 3, "only 1-D and 2-D images are supported")
    return builders.unsqueeze(node.b, x, [2]) if _spatial_rank(node) == 1 else x


def _result(node: Node, op: ms.ImageOp) -> SSAValue:
    return builders.squeeze(node.b, node.b(op), [2] if _spatial_rank(node) == 1 else [])


def _pair(
    node: Node, name: str, required: bool = False, neutral: int = 1, *, depth: bool = False
) -> list[int]:
    """For the height and the width, or else for the `depth` as the height of an image."""
    rank = _spatial_rank(node)
    values = node.integers(name, None if required else [neutral] * rank)
    require(len(values) == rank, f"{name} must have {rank} values, but is {values}")
    return [values[0], neutral] if depth else [neutral, *values][-2:]


def _window(node: Node, *, depth: bool = False) -> dict[str, Any]:
    rank = _spatial_rank(node)
    pads = node.integers("pads", [0] * 2 * rank)
    require(len(pads) == 2 * rank, f"pads must have {2 * rank} values, but is {pads}")
    padding = node.choice("auto_pad", _PADDINGS, "NOTSET")
    if node.attribute("auto_pad") not in (None, "", "NOTSET"):
        pads = [0] * 2 * rank  # Some converters write the pads that it implies beside it.
    pads = [amount for axis in range(rank) for amount in pads[axis::rank]]
    return {
        "format": "nchw",
        "strides": _pair(node, "strides", depth=depth),
        "dilations": _pair(node, "dilations", depth=depth),
        "pads": [*pads[:2], 0, 0] if depth else [0, 0, *pads][-4:],
        "padding": padding,
    }


def _filtered(node: Node, op: ms.Conv2dOp | ms.Conv2dTransposeOp) -> SSAValue:
    require(
        not node.has("kernel_shape") or tuple(_pair(node, "kernel_shape")) == op.window_shape(),
        f"kernel_shape does not agree with the weight, which is {op.weight.type}",
    )
    return _result(node, op)


def convolution(
    node: Node, x: SSAValue, weight: SSAValue, bias: SSAValue | None = None
) -> SSAValue:
    if _spatial_rank(node) == 3:
        return _volume_convolution(node, x, weight, bias)
    operands = _as_image(node, x), _as_image(node, weight), bias
    return _filtered(node, ms.Conv2dOp(*operands, groups=node.integer("group", 1), **_window(node)))


def _volume_convolution(
    node: Node, x: SSAValue, weight: SSAValue, bias: SSAValue | None
) -> SSAValue:
    """Each plane of the result is an image, whose channels are the planes under the window."""
    require_shape("the weight", weight, (ms.DYNAMIC,) * 5)
    b, along, kernel = node.b, _window(node, depth=True), list(builders.static(ms.shape_of(weight)))
    is_stated = node.integers("kernel_shape", kernel[2:]) == kernel[2:]
    require(is_stated, f"kernel_shape does not agree with the weight, which is {weight.type}")
    (stride, _), (gap, _), (low, high, *_) = along["strides"], along["dilations"], along["pads"]
    require(min(stride, gap, kernel[2]) > 0, "strides, dilations and the window must be positive")
    depth, reach = builders.size_along(x, 2), (kernel[2] - 1) * gap + 1
    if along["padding"] != "explicit":
        total = max((depth - 1) // stride * stride + reach - depth, 0)
        low = (total + (along["padding"] == "same_lower")) // 2
        high = total - low
    require(
        max(low, high) <= max(MAX_PADDING, depth), f"the depth cannot be padded by {low}, {high}"
    )
    require((starts := low + depth + high - reach + 1) > 0, "the window is deeper than the input")
    x = b(ms.PadOp(x, [0, 0, low, 0, 0], [0, 0, high, 0, 0]))
    planes = [b(ms.SliceOp(x, 2, first, first + starts, stride)) for first in parts(reach, gap)]
    images = b.transpose(builders.stack(b, planes, 2), (0, 3, 1, 2, 4, 5))
    operands = (
        regrouped(b, images, ([0, 1], [2, 3], [4], [5])),
        regrouped(b, weight, ([0], [1, 2], [3], [4])),
    )
    y = b(ms.Conv2dOp(*operands, bias, groups=node.integer("group", 1), **_window(node)))
    y = builders.reshape(
        b, y, [*builders.dimensions(b, images)[:2], *builders.dimensions(b, y)[1:]]
    )
    return builders.swap_axes(b, y, 1, 2)


@CONVERTERS.register("Conv")
def conv(node: Node) -> SSAValue:
    return convolution(node, node.tensor(0), node.tensor(1), node.optional_tensor(2))


@CONVERTERS.register("ConvTranspose")
def conv_transpose(node: Node) -> SSAValue:
    x, weight = (_as_image(node, node.tensor(index)) for index in (0, 1))
    window, extra = _window(node), _pair(node, "output_padding", neutral=0)
    if node.has("output_shape"):
        pads: list[int] = []
        for axis, wanted in enumerate(_pair(node, "output_shape")):
            size, taps = (builders.size_along(each, 2 + axis) for each in (x, weight))
            full = (size - 1) * window["strides"][axis] + (taps - 1) * window["dilations"][axis] + 1
            excess = full + extra[axis] - wanted
            extra[axis], excess = extra[axis] + max(-excess, 0), max(excess, 0)
            low = excess // 2 if window["padding"] == "same_upper" else excess - excess // 2
            pads += [low, excess - low]
        window |= {"pads": pads, "padding": "explicit"}
    attrs: dict[str, Any] = window | {
        "output_padding": extra,
        "groups": node.integer("group", 1),
    }
    return _filtered(node, ms.Conv2dTransposeOp(x, weight, node.optional_tensor(2), **attrs))


def _pool(node: Node, op: type[ms.PoolOp], **attrs: Any) -> SSAValue:
    def pool(x: SSAValue, depth: bool = False) -> ms.PoolOp:
        kernel = _pair(node, "kernel_shape", required=True, depth=depth)
        return op(x, kernel, ceil=node.flag("ceil_mode"), **_window(node, depth=depth), **attrs)

    b, x = node.b, node.tensor(0)
    if _spatial_rank(node) < 3:
        return _result(node, pool(_as_image(node, x)))
    # A box is pooled in each plane, and then along the depth.
    planes = b(pool(regrouped(b, builders.widened(b, x), ([0], [1, 2], [3], [4]))))
    plane = builders.dimensions(b, planes)[2:]
    lines = [*builders.dimensions(b, x)[:3], builders.size_product(b, plane)]
    y = b(pool(builders.reshape(b, planes, lines), depth=True))
    return b.cast(builders.reshape(b, y, [*builders.dimensions(b, y)[:3], *plane]), ms.dtype_of(x))


@CONVERTERS.register("MaxPool")
def max_pool(node: Node) -> SSAValue:
    node.ignore("storage_order")  # It bears on the indices, which no node may read.
    return _pool(node, ms.MaxPool2dOp)


@CONVERTERS.register("AveragePool")
def average_pool(node: Node) -> SSAValue:
    return _pool(node, ms.AvgPool2dOp, count_pads=node.flag("count_include_pad"))


@CONVERTERS.register("LpPool")
def lp_pool(node: Node) -> SSAValue:
    """The sums are a convolution of each channel with ones."""
    node.expect("ceil_mode", 0)
    channels, kernel = builders.size_along(node.tensor(0), 1), _pair(node, "kernel_shape", True)

    def window_sums(x: SSAValue) -> SSAValue:
        ones = builders.filled(node.b, 1, (channels, 1, *kernel), ms.dtype_of(x))
        return _result(
            node, ms.Conv2dOp(_as_image(node, x), ones, groups=channels, **_window(node))
        )

    return _lp_norm(node, window_sums)


@CONVERTERS.register("GlobalLpPool")
def global_lp_pool(node: Node) -> SSAValue:
    return _lp_norm(node, lambda x: node.b(ms.ReduceSumOp(x, range(2, ms.rank_of(x)), True)))


def _lp_norm(node: Node, summed: Callable[[SSAValue], SSAValue]) -> SSAValue:
    """In f64, where the powers are slow to overflow."""
    b, x, p = node.b, node.b.cast(node.tensor(0), F64), node.integer("p", 2)
    require(p > 0, f"p must be positive, but is {p}")
    total = summed(b(ms.PowOp(b(ms.AbsOp(x)), b.scalar(p, x))))
    return b.cast(b(ms.PowOp(total, b.scalar(1 / p, x))), ms.dtype_of(node.tensor(0)))


def global_pool(op: type[ms.ReduceOp]) -> Converter:
    def convert(node: Node) -> SSAValue:
        x = node.tensor(0)
        return node.b(op(x, range(2, ms.rank_of(x)), keep_dims=True))

    return convert


CONVERTERS["GlobalAveragePool"] = global_pool(ms.ReduceMeanOp)
CONVERTERS["GlobalMaxPool"] = global_pool(ms.ReduceMaxOp)


@CONVERTERS.register("BatchNormalization")
def batch_normalization(node: Node) -> SSAValue:
    """Before opset 14, it is further results that ask for training mode."""
    is_training = node.flag("training_mode") or (node.version < 14 and node.result_count > 1)
    require(not is_training, "training mode is not supported")
    node.ignore("momentum")
    b, (x, *parameters), epsilon = node.b, map(node.tensor, range(5)), node.number("epsilon", 1e-5)
    if node.flag("spatial", True) or ms.rank_of(parameters[0]) < 2:
        return builders.batch_norm(b, x, parameters, 1, epsilon)
    for index, value in enumerate(parameters, 1):
        require_shape(f"operand {index}", value, ms.shape_of(x)[1:])
    flat = [b.reshape(value, [ms.size_of(value)]) for value in parameters]
    y = builders.batch_norm(b, builders.flatten(b, x, 1), flat, 1, epsilon)
    return builders.reshape(b, y, builders.dimensions(b, x))


@CONVERTERS.register("Pad")
def pad(node: Node) -> SSAValue:
    """A negative amount removes elements, before any are added."""
    b, x, amounts = node.b, node.tensor(0), node.sizes("pads", at=1)
    rank, mode = ms.rank_of(x), node.choice("mode", _PAD_MODES, "constant")
    axes = builders.distinct_axes(node.integers("axes", range(rank), at=3), rank)
    shown = show_sizes(amounts)
    require(len(amounts) == 2 * len(axes), f"pads must have {2 * len(axes)} values: {shown}")
    if node.version < 11:
        value = builders.scalar(b, node.number("value", 0), x)
    elif (value := node.optional_tensor(2)) is not None:
        value = b.reshape(value, ())
    low, high = [0] * rank, [0] * rank
    for axis, before, after in zip(axes, amounts, amounts[len(axes) :], strict=False):
        x = _without_ends(b, x, axis, before, after)
        if isinstance(before, int) and isinstance(after, int):
            low[axis], high[axis] = max(before, 0), max(after, 0)
        elif mode == "constant":
            x = _extended(b, x, axis, (before, after), value or b.scalar(0, x))
        else:
            node.integers("pads", at=1)  # It says why they are not known.
    return b(ms.PadOp(x, low, high, mode, value if mode == "constant" else None))


def _without_ends(
    b: ms.GraphBuilder, x: SSAValue, axis: int, before: ms.Size, after: ms.Size
) -> SSAValue:
    """Removes what negative amounts of padding do."""
    first, last = (builders.combined(b, ms.MinimumOp, n, 0) for n in (before, after))
    if first == last == 0:
        return x
    start = builders.combined(b, ms.SubOp, 0, first)
    stop = builders.combined(b, ms.AddOp, builders.dimension(b, x, axis), last)
    if isinstance(start, int) and isinstance(stop, int):
        require(start <= stop, f"pads removes more elements than axis {axis} has")
    return sliced(b, x, axis, start, stop)


def _extended(
    b: ms.GraphBuilder, x: SSAValue, axis: int, amounts: tuple[ms.Size, ms.Size], value: SSAValue
) -> SSAValue:
    shape = builders.dimensions(b, x)
    counts = (builders.combined(b, ms.MaximumOp, n, 0) for n in amounts)
    before, after = (
        [] if n == 0 else [builders.expand(b, value, [*shape[:axis], n, *shape[axis + 1 :]])]
        for n in counts
    )
    return b(ms.ConcatOp([*before, x, *after], axis))
