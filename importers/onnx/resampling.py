"""ONNX ops that change the resolution of an image."""

from collections.abc import Sequence
from functools import partial
from math import floor, isfinite
from typing import Any, get_args

from xdsl.ir import SSAValue

from ...dialects import ms
from ...dialects.ms import builders
from ...dialects.ms.builders.resampling import resized, scaled_size
from ...dialects.ms.builders.tracing import axis_origin, size_origin
from ...dialects.ms.core.base import require
from ...dialects.ms.core.types import F32, F64, INTEGERS
from ...dialects.ms.ops.resize import Coordinates, ResizeMode, Rounding
from ...support.limits import MAX_EVALUATED_ELEMENTS
from ..common.graph import Value
from ..common.node import Converters, Node

CONVERTERS = Converters()


def _one_of(node: Node, name: str, options: object, default: str) -> str:
    return node.choice(name, {option: option for option in get_args(options)}, default)


def _scales(node: Node, at: int) -> list[float]:
    if not node.has("scales", at):
        return []
    scales = node.elements("scales", at, "f", "a list of numbers").tolist()
    require(all(isfinite(each) and each > 0 for each in scales), f"{scales} must be positive")
    return scales


def _sizes(node: Node, axes: list[int]) -> list[ms.Size]:
    if not node.has("sizes", at=3) or not (sizes := node.sizes("sizes", at=3)):
        return []
    require(len(sizes) == len(axes), f"sizes must have {len(axes)} values, but has {len(sizes)}")
    return sizes


def _keeps(x: SSAValue, axis: int, size: ms.Size) -> bool:
    """Whether it is the size that the axis has, as the batch size often is."""
    if isinstance(size, SSAValue):
        return size_origin(size) == axis_origin(x, axis)
    return size == ms.shape_of(x)[axis]


def _by_scales(
    node: Node, x: SSAValue, axes: list[int], scales: list[float], **attrs: Any
) -> SSAValue:
    require(len(scales) == len(axes), f"scales must have {len(axes)} values, but is {scales}")
    changed = {a: s for a, s in zip(axes, scales, strict=True) if s != 1}
    b = node.b
    sizes = [scaled_size(b, builders.dimension(b, x, a), s) for a, s in changed.items()]
    return _resized(node, x, list(changed), sizes, scales=list(changed.values()), **attrs)


def _resized(
    node: Node, x: SSAValue, axes: list[int], sizes: Sequence[ms.Size], **attrs: Any
) -> SSAValue:
    """Integers are interpolated as floats, and then rounded and saturated."""
    b, dtype, known = node.b, ms.dtype_of(x), builders.numbers(sizes)
    if not axes:
        return x
    if dtype in INTEGERS and attrs["mode"] != "nearest":
        y = _resized(node, b.cast(x, F32 if dtype.itemsize < 4 else F64), axes, sizes, **attrs)
        return b.cast(b(ms.RoundOp(y)), dtype)
    if known is not None:
        require(max(known) <= MAX_EVALUATED_ELEMENTS, f"the sizes {list(known)} are too large")
        require(min(known) > 0, f"the sizes {list(known)} must be positive")
    if known is None or any(ms.shape_of(x)[axis] == ms.DYNAMIC for axis in axes):
        return resized(b, x, axes, sizes, **attrs)
    return b(ms.ResizeOp(x, axes, known, **attrs))


@CONVERTERS.register("Upsample")
def upsample(node: Node) -> SSAValue:
    require(min(scales := _scales(node, 1), default=1) >= 1, f"{scales} must be at least 1")
    return _first_resize(node)


def _first_resize(node: Node) -> SSAValue:
    """Before opset 11, `nearest` rounds down along an axis that grows, and up along another."""
    x, scales = node.tensor(0), _scales(node, 1)
    mode = node.choice("mode", {"nearest": "nearest", "linear": "linear"}, "nearest")
    by_scales = partial(_by_scales, node, axes=list(range(ms.rank_of(x))), coordinates="asymmetric")
    if mode == "nearest":
        x = by_scales(x, scales=[min(each, 1) for each in scales], mode=mode, rounding="ceil")
        scales = [max(each, 1) for each in scales]
    return by_scales(x, scales=scales, mode=mode, rounding="floor")


@CONVERTERS.register("Resize")
def resize(node: Node) -> Value:
    if node.version < 11:
        return _first_resize(node)
    node.ignore(1, "extrapolation_value")  # They bear on tf_crop_and_resize, which is refused.
    x = node.tensor(0)
    axes = builders.distinct_axes(node.integers("axes", range(ms.rank_of(x))), ms.rank_of(x))
    attrs = {
        "mode": _one_of(node, "mode", ResizeMode, "nearest"),
        "coordinates": _one_of(node, "coordinate_transformation_mode", Coordinates, "half_pixel"),
        "rounding": _one_of(node, "nearest_mode", Rounding, "round_prefer_floor"),
        "cubic_a": node.number("cubic_coeff_a", -0.75),
        "exclude_outside": node.flag("exclude_outside"),
        "antialias": node.flag("antialias"),
    }
    policies = {"stretch": None, "not_larger": min, "not_smaller": max}
    pick = node.choice("keep_aspect_ratio_policy", {**policies}, "stretch")
    scales, sizes = _scales(node, 2), _sizes(node, axes)
    require(bool(scales) != bool(sizes), "there must be either scales or sizes")
    if scales:
        return _by_scales(node, x, axes, scales, **attrs)
    if pick is None:
        changed = {a: n for a, n in zip(axes, sizes, strict=True) if not _keeps(x, a, n)}
        return _resized(node, x, list(changed), list(changed.values()), **attrs)
    before = [builders.size_along(x, axis) for axis in axes]
    require(0 not in before, f"{x.type} is empty")
    scale = pick(new / old for new, old in zip(node.integers("sizes", at=3), before, strict=True))
    sizes = [floor(scale * old + 0.5) for old in before]
    return _resized(node, x, axes, sizes, scales=[scale] * len(axes), **attrs)


def _is_column_first(node: Node) -> bool:
    return node.choice("mode", {"DCR": False, "CRD": True}, "DCR")


@CONVERTERS.register("DepthToSpace")
def depth_to_space(node: Node) -> SSAValue:
    mode = "CRD" if _is_column_first(node) else "DCR"
    return builders.depth_to_space(node.b, node.tensor(0), node.integer("blocksize"), "nchw", mode)


@CONVERTERS.register("SpaceToDepth")
def space_to_depth(node: Node) -> SSAValue:
    b, y = (
        node.b,
        builders.space_to_depth(node.b, node.tensor(0), node.integer("blocksize"), "nchw"),
    )
    if not _is_column_first(node):
        return y
    order = builders.counting(builders.size_along(y, 1))
    return b(
        ms.GatherOp(y, b.constant(order.reshape(node.integer("blocksize") ** 2, -1).T.ravel()), 1)
    )
