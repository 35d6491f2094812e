"""Lite's Resize, of the height and the width of an NHWC image."""

from math import floor

from xdsl.ir import SSAValue

from ...dialects import ms
from ...dialects.ms import builders
from ...dialects.ms.core.base import require
from ...dialects.ms.core.types import F32, FLOATS, I32
from ...dialects.ms.ops.resize import Coordinates, ResizeMode
from ..common.node import Converters, Node

CONVERTERS = Converters()

_AXES = (1, 2)
_METHODS: dict[int | str, ResizeMode] = {0: "linear", 1: "nearest", 2: "cubic"}
_COORDINATES: dict[int | str, Coordinates] = {0: "asymmetric", 1: "align_corners", 2: "half_pixel"}


@CONVERTERS.register("Resize")
def resize(node: Node) -> SSAValue:
    b, x = node.b, node.tensor(0)
    require(ms.rank_of(x) == 4, f"the input must have 4 axes, but is {x.type}")
    mode, coordinates = node.choice("method", _METHODS), node.choice("coordinates", _COORDINATES)
    sizes, coefficient = _new_sizes(node, x), node.number("cubic_coefficient")
    require(min(sizes) > 0, f"cannot resize {x.type} to a height and a width of {sizes}")
    if mode == "linear":
        return b(ms.ResizeOp(x, _AXES, sizes, mode=mode, coordinates=coordinates))
    if mode == "nearest":
        return _nearest(b, x, sizes, coordinates)
    for axis, size in zip(_AXES, sizes, strict=True):
        x = _cubic(b, x, axis, size, coordinates, coefficient)
    return x


def _nearest(
    b: ms.GraphBuilder, x: SSAValue, sizes: list[int], coordinates: Coordinates
) -> SSAValue:
    """Lite divides by new / old in f32, so from 14 to 2, result 1 lies just short of cell 7.

    Aligned corners are asymmetric coordinates with the scale (new - 1) / (old - 1).
    """
    is_aligned = coordinates == "align_corners"
    scales = [
        float(F32.type(max(new - is_aligned, 1) / max(old - is_aligned, 1)))
        for new, old in zip(sizes, _old_sizes(x), strict=True)
    ]
    coordinates = "asymmetric" if is_aligned else coordinates
    rounding = "round_prefer_ceil" if is_aligned else "floor"
    return b(
        ms.ResizeOp(x, _AXES, sizes, scales=scales, coordinates=coordinates, rounding=rounding)
    )


def _cubic(
    b: ms.GraphBuilder, x: SSAValue, axis: int, size: int, coordinates: Coordinates, a: float
) -> SSAValue:
    """A result that lies before the first cell is that cell, where ONNX extrapolates."""
    y = b(ms.ResizeOp(x, [axis], [size], mode="cubic", coordinates=coordinates, cubic_a=a))
    if coordinates != "half_pixel" or size <= (old := builders.size_along(x, axis)):
        return y
    early = (size + old - 1) // (2 * old)  # How many i have (i + ½) · old / size < ½.
    edge = b(ms.GatherOp(x, b.splat(0, (early,), I32), axis))
    return b(ms.ConcatOp([edge, b(ms.SliceOp(y, axis, early, size, 1))], axis))


def _old_sizes(x: SSAValue) -> list[int]:
    return [builders.size_along(x, axis) for axis in _AXES]


def _new_sizes(node: Node, x: SSAValue) -> list[int]:
    """An operand overrides the slots. It has sizes or factors, for two axes or for all four.

    A lone integer is Caffe's zoom, which multiplies the gaps between cells.
    """
    in_slots = [node.integer("height"), node.integer("width")]
    if (operand := node.optional_tensor(1)) is None:
        return in_slots
    values = node.elements("size", 1, "iuf", "numbers").tolist()
    are_factors = ms.dtype_of(operand) in FLOATS
    if len(values) == 1 and not are_factors:
        return [(size - 1) * values[0] + 1 for size in _old_sizes(x)]
    if len(values) == 4:
        kept = (1, 1) if are_factors else (builders.size_along(x, 0), builders.size_along(x, 3))
        require((values[0], values[3]) == kept, "only the height and the width can be resized")
        values = values[1:3]
    require(len(values) == 2, f"size must have 2 or 4 elements, but has {len(values)}")
    if not are_factors:
        return values
    require(all(0 < each < 2**31 for each in values), f"cannot resize by {values}")
    pairs = zip(_old_sizes(x), values, strict=True)
    return [floor(float(F32.type(size * factor)) + 0.5) for size, factor in pairs]
