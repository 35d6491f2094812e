"""Lite's primitives that reshape, join, cut and pad."""

from xdsl.ir import SSAValue

from ...dialects import ms
from ...dialects.ms import builders
from ...dialects.ms.core.base import require
from ...dialects.ms.core.types import broadcast_shapes, unnamed
from ...dialects.ms.ops.layout import PadMode
from ..common.converters import built_by, concat, expand_dims, integer, integers, transpose
from ..common.node import Converters, Node
from .operands import computed_scalar

CONVERTERS = Converters(
    Concat=concat,
    ExpandDims=expand_dims,
    Flatten=built_by(builders.flatten, integer("axis")),
    ReverseV2=built_by(builders.flip, integers("axes", at=1)),
    Transpose=transpose,
    Unsqueeze=built_by(builders.unsqueeze, integers("axes")),
)

_PAD_MODES: dict[int | str, PadMode] = {0: "constant", 1: "reflect", 2: "symmetric"}
_MASKS = ("begin", "end", "ellipsis", "new_axis", "shrink_axis")


@CONVERTERS.register("Reshape")
def reshape(node: Node) -> SSAValue:
    """A size of 0 keeps that of the input."""
    x, shape = node.tensor(0), node.integers("shape", at=1)
    node.ignore("shape")  # Version 0 may have both the slot and the operand, which wins.
    if ms.size_of(x) != 0:
        kept = ms.shape_of(x)
        shape = [kept[axis] if n == 0 and axis < len(kept) else n for axis, n in enumerate(shape)]
    return node.b.reshape(x, shape)


@CONVERTERS.register("Squeeze")
def squeeze(node: Node) -> SSAValue:
    return builders.squeeze(node.b, node.tensor(0), node.integers("axes", at=1) or None)


@CONVERTERS.register("BroadcastTo")
def broadcast_to(node: Node) -> SSAValue:
    """A size of -1 or 1 keeps that of the input."""
    x, shape = node.tensor(0), [1 if n == -1 else n for n in node.integers("shape", at=1)]
    node.ignore("shape")  # The operand wins.
    return builders.broadcast(node.b, x, unnamed(broadcast_shapes(ms.shape_of(x), shape)))


@CONVERTERS.register("TileFusion")
def tile(node: Node) -> SSAValue:
    x, repeats, axes = node.tensor(0), node.integers("multiples", at=1), node.integers("axes")
    # NNRt writes the axes [0] for any number of multiples.
    if axes and (axes != [0] or len(repeats) == 1):
        require(len(axes) == len(repeats), f"the multiples {repeats} do not fit the axes {axes}")
        given = dict(zip(builders.distinct_axes(axes, ms.rank_of(x)), repeats, strict=True))
        repeats = [given.get(axis, 1) for axis in range(ms.rank_of(x))]
    return builders.tile(node.b, x, repeats)


@CONVERTERS.register("Stack")
def stack(node: Node) -> SSAValue:
    return builders.stack(node.b, node.tensors(), node.integer("axis"))


@CONVERTERS.register("Unstack")
def unstack(node: Node) -> tuple[SSAValue, ...]:
    x, axis, count = node.tensor(0), node.integer("axis"), node.result_count
    require(builders.size_along(x, axis) == count, f"cannot unstack {x.type} into {count} results")
    return builders.unstack(node.b, x, axis)


@CONVERTERS.register("Split")
def split(node: Node) -> tuple[SSAValue, ...]:
    """Without sizes the parts are equal, and a size of -1 is what the others leave."""
    x, axis, count = node.tensor(0), node.integer("axis"), node.result_count
    require(
        count > 0 and node.integer("count") in (0, count), f"count does not fit {count} results"
    )
    total = builders.size_along(x, axis)
    sizes = node.integers("sizes", at=1) or [total // count] * count
    node.ignore("sizes")  # The operand wins.
    require(len(sizes) == count, f"there are {len(sizes)} sizes for {count} results")
    return builders.split(
        node.b, x, axis, [total - sum(sizes) - 1 if n == -1 else n for n in sizes]
    )


@CONVERTERS.register("SliceFusion")
def window(node: Node) -> SSAValue:
    begin, sizes = node.integers("begin", at=1), node.integers("size", at=2)
    axes = node.integers("axes") or range(len(begin))
    return builders.window(node.b, node.tensor(0), begin, sizes, axes)


@CONVERTERS.register("StridedSlice")
def strided_slice(node: Node) -> SSAValue:
    """With five operands it is ONNX's Slice, whose fourth lists the axes."""
    b, x = node.b, node.tensor(0)
    begin, end = node.integers("begin", at=1), node.integers("end", at=2)
    has_axes = len(node.operands) == 5
    strides = node.integers("strides", [1] * len(begin), at=4 if has_axes else 3)
    if not has_axes:
        masks = [node.integer(f"{name}_mask") for name in _MASKS]
        return builders.strided_slice(b, x, begin, end, strides, masks)
    axes = builders.distinct_axes(node.integers("axes", at=3), ms.rank_of(x))
    require(
        len(axes) == len(begin) == len(end) == len(strides),
        f"axes {axes}, begin {begin}, end {end} and strides {strides} differ in length",
    )
    for axis, start, stop, step in zip(axes, begin, end, strides, strict=True):
        x = b(ms.SliceOp(x, axis, start, stop, step))
    return x


@CONVERTERS.register("Crop")
def crop(node: Node) -> SSAValue:
    offsets = node.integers("offsets") or [0]
    return node.b(ms.CropOp(node.tensor(0), node.tensor(1), node.integer("axis"), offsets))


@CONVERTERS.register("PadFusion")
def pad(node: Node) -> SSAValue:
    b, x, mode = node.b, node.tensor(0), node.choice("mode", _PAD_MODES)
    amounts = node.integers("paddings", at=1)
    node.ignore("paddings", "value", 2)  # The operands win, and only one mode has a value.
    value = None
    if mode == "constant" and (value := computed_scalar(node, 2, x)) is None:
        constant = node.number("value", at=2)
        value = builders.scalar(b, constant, x) if constant else None
    return b(ms.PadOp(x, amounts[::2], amounts[1::2], mode, value))
