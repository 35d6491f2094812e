"""ONNX ops that rearrange or pick elements."""

from xdsl.ir import SSAValue

from ...dialects import ms
from ...dialects.ms import builders
from ...dialects.ms.builders.sizes import show_sizes
from ...dialects.ms.core.base import require, require_shape
from ..common.converters import binary, built_by, concat, integer, integers, sizes
from ..common.node import Converters, Node
from ..common.triangles import triangle

CONVERTERS = Converters(
    Concat=concat,
    Expand=built_by(builders.expand, sizes("shape", at=1)),
    Flatten=built_by(builders.flatten, integer("axis", 1)),
    Gather=binary(ms.GatherOp, integer("axis", 0)),
    GatherElements=binary(ms.GatherElementsOp, integer("axis", 0)),
    GatherND=binary(ms.GatherNdOp, integer("batch_dims", 0)),
    Tile=built_by(builders.tile, sizes("repeats", at=1)),
    Unsqueeze=built_by(builders.unsqueeze, integers("axes", at=1)),
)


@CONVERTERS.register("Reshape")
def reshape(node: Node) -> SSAValue:
    x, shape = node.tensor(0), node.sizes("shape", at=1)
    return builders.reshape(node.b, x, shape, zero_copies=not node.flag("allowzero"))


@CONVERTERS.register("Squeeze")
def squeeze(node: Node) -> SSAValue:
    axes = node.integers("axes", at=1) if node.has("axes", at=1) else None
    return builders.squeeze(node.b, node.tensor(0), axes)


@CONVERTERS.register("Transpose")
def transpose(node: Node) -> SSAValue:
    x = node.tensor(0)
    return node.b.transpose(x, node.integers("perm", reversed(range(ms.rank_of(x)))))


@CONVERTERS.register("Split")
def split(node: Node) -> tuple[SSAValue, ...]:
    b, x, axis, count = node.b, node.tensor(0), node.integer("axis", 0), node.result_count
    if node.has("split", at=1):
        lengths = node.sizes("split", at=1)
    else:
        parts, total = node.integer("num_outputs", count), builders.dimension(b, x, axis)
        require(parts == count > 0, f"{parts} parts do not make {count} results")
        # From opset 18 on, the last part may be smaller.
        size = builders.combined(
            b, ms.FloorDivOp, builders.combined(b, ms.AddOp, total, count - 1), count
        )
        rest = builders.combined(b, ms.SubOp, total, builders.size_product(b, [size, count - 1]))
        lengths = [size] * (count - 1) + [rest if node.version >= 18 else size]
    require(len(lengths) == count, f"{len(lengths)} parts do not make {count} results")
    return builders.split(b, x, axis, lengths)


@CONVERTERS.register("Slice")
def slice_(node: Node) -> SSAValue:
    b, x = node.b, node.tensor(0)
    starts, ends = node.sizes("starts", at=1), node.sizes("ends", at=2)
    axes = builders.distinct_axes(node.integers("axes", range(len(starts)), at=3), ms.rank_of(x))
    steps = node.integers("steps", [1] * len(starts), at=4)
    require(
        len(starts) == len(ends) == len(axes) == len(steps),
        f"starts {show_sizes(starts)}, ends {show_sizes(ends)}, axes {axes} and steps {steps} "
        "differ in length",
    )
    for axis, start, end, step in zip(axes, starts, ends, steps, strict=True):
        # Going backwards from before the start, ONNX takes the first element and Python none.
        if step < 0 and (isinstance(start, SSAValue) or start < -1):
            first = builders.combined(b, ms.SubOp, 0, builders.dimension(b, x, axis))
            start = builders.combined(b, ms.MaximumOp, start, first)
        x = builders.sliced(b, x, axis, start, end, step)
    return x


@CONVERTERS.register("Trilu")
def trilu(node: Node) -> SSAValue:
    return triangle(node, node.flag("upper", True))


@CONVERTERS.register("ReverseSequence")
def reverse_sequence(node: Node) -> SSAValue:
    """Reverses the front of each sequence, up to its length."""
    b, x = node.b, node.tensor(0)
    time, batch = node.integer("time_axis", 0), node.integer("batch_axis", 1)
    require({time, batch} == {0, 1} and ms.rank_of(x) > 1, "time and batch must be axes 0 and 1")
    x = builders.swap_axes(b, x, 0, batch)
    require_shape("sequence_lens", node.tensor(1), ms.shape_of(x)[:1])
    steps = builders.positions(b, builders.dimension(b, x, 1))
    lengths = builders.unsqueeze(b, node.tensor(1), [1])
    mirrored = b(ms.SubOp(b(ms.SubOp(lengths, b.scalar(1, steps))), steps))
    sources = b(ms.SelectOp(b(ms.LessOp(steps, lengths)), mirrored, steps))
    y = b(ms.GatherNdOp(x, builders.unsqueeze(b, sources, [2]), 1))
    return builders.swap_axes(b, y, 0, batch)
