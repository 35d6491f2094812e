"""MindIR ops that rearrange or pick elements."""

from xdsl.ir import SSAValue

from ...dialects import ms
from ...dialects.ms import builders
from ...dialects.ms.core.base import require
from ..common.converters import binary, built_by, expand_dims, sizes, transpose
from ..common.node import Converters, Node

CONVERTERS = Converters(
    ExpandDims=expand_dims,
    GatherNd=binary(ms.GatherNdOp),
    Reshape=built_by(builders.reshape, sizes("shape", at=1)),
    Transpose=transpose,
)


@CONVERTERS.register("Flatten")
def flatten(node: Node) -> SSAValue:
    return builders.flatten(node.b, node.tensor(0), 1)


@CONVERTERS.register("Squeeze")
def squeeze(node: Node) -> SSAValue:
    """An axis that is named stays if its size is not 1."""
    x, named = node.tensor(0), node.integers("axis", (), at=1)
    shape, axes = ms.shape_of(x), builders.distinct_axes(named, ms.rank_of(x))
    if not axes:
        return builders.squeeze(node.b, x, None)
    return builders.squeeze(node.b, x, [axis for axis in axes if shape[axis] in (1, ms.DYNAMIC)])


@CONVERTERS.register("BroadcastTo")
def broadcast_to(node: Node) -> SSAValue:
    """A size of -1 keeps that of the input."""
    x, shape = node.tensor(0), node.sizes("shape", at=1)
    given = enumerate(shape, start=-len(shape))
    shape = [builders.dimension(node.b, x, axis) if size == -1 else size for axis, size in given]
    return builders.broadcast(node.b, x, shape)


@CONVERTERS.register("Tile")
def tile(node: Node) -> SSAValue:
    """The shorter of the shape and the repeats gets leading ones."""
    b, x, repeats = node.b, node.tensor(0), node.sizes("dims", at=1)
    extra = len(repeats) - ms.rank_of(x)
    return builders.tile(b, builders.unsqueeze(b, x, range(extra)), [*[1] * -extra, *repeats])


@CONVERTERS.register("Concat")
def concat(node: Node) -> SSAValue:
    return node.b(ms.ConcatOp(node.tensors(), node.integer("axis", at=1)))


@CONVERTERS.register("Stack", "StackExt")
def stack(node: Node) -> SSAValue:
    node.ignore("num", "N")  # The length of the tuple.
    return builders.stack(node.b, node.tensors(), node.integer("axis", at=1))


@CONVERTERS.register("Split")
def split(node: Node) -> tuple[SSAValue, ...]:
    x, axis, count = node.tensor(0), node.integer("axis", at=1), node.integer("output_num", at=2)
    b = node.b
    total = builders.dimension(b, x, axis)
    fits = count > 0 and (isinstance(total, SSAValue) or count <= total)
    require(fits, f"cannot split axis {axis} of {x.type} into {count} parts")
    size = builders.combined(b, ms.FloorDivOp, total, count)
    return builders.split(b, x, axis, [size for _ in builders.parts(count)])


@CONVERTERS.register("Gather")
def gather(node: Node) -> SSAValue:
    node.expect("batch_dims", 0, at=3)
    return node.b(ms.GatherOp(node.tensor(0), node.tensor(1), node.integer("axis", at=2)))


@CONVERTERS.register("GatherD")
def gather_elements(node: Node) -> SSAValue:
    return node.b(ms.GatherElementsOp(node.tensor(0), node.tensor(2), node.integer("dim", at=1)))


@CONVERTERS.register("StridedSlice")
def strided_slice(node: Node) -> SSAValue:
    begin, end = node.sizes("begin", at=1), node.sizes("end", at=2)
    strides = node.integers("strides", at=3)
    masks = [
        node.integer(f"{name}_mask", 0, at=at)
        for at, name in enumerate(("begin", "end", "ellipsis", "new_axis", "shrink_axis"), 4)
    ]
    return builders.strided_slice(node.b, node.tensor(0), begin, end, strides, masks)
