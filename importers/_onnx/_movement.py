"""ONNX ops that rearrange or pick elements."""

import numpy as np
from xdsl.ir import SSAValue

from ...dialects import ms
from ...dialects.ms import _spellings as spell
from ...dialects.ms._types import broadcast_shapes
from .._errors import require
from .._graph import EVALUATION_LIMIT
from .._node import Node, Table

ROWS = Table()


@ROWS.row("Reshape")
def reshape(node: Node) -> SSAValue:
    x, shape = node.tensor(0), node.integers("shape", at=1)
    if not node.flag("allowzero"):
        source = ms.shape_of(x)
        require(0 not in shape[len(source) :], f"{shape} copies an axis that {x.type} lacks")
        shape = [size or source[axis] for axis, size in enumerate(shape)]
    return node.b.reshape(x, shape)


@ROWS.row("Flatten")
def flatten(node: Node) -> SSAValue:
    return spell.flatten(node.b, node.tensor(0), node.integer("axis", 1))


@ROWS.row("Squeeze")
def squeeze(node: Node) -> SSAValue:
    axes = node.integers("axes", at=1) if node.has("axes", at=1) else None
    return spell.squeeze(node.b, node.tensor(0), axes)


@ROWS.row("Unsqueeze")
def unsqueeze(node: Node) -> SSAValue:
    return spell.unsqueeze(node.b, node.tensor(0), node.integers("axes", at=1))


@ROWS.row("Transpose")
def transpose(node: Node) -> SSAValue:
    x = node.tensor(0)
    return node.b.transpose(x, node.integers("perm", reversed(range(ms.rank_of(x)))))


@ROWS.row("Expand")
def expand(node: Node) -> SSAValue:
    x = node.tensor(0)
    shape = broadcast_shapes(spell.static(ms.shape_of(x)), node.integers("shape", at=1))
    return spell.broadcast(node.b, x, shape)


@ROWS.row("Tile")
def tile(node: Node) -> SSAValue:
    return spell.tile(node.b, node.tensor(0), node.integers("repeats", at=1))


@ROWS.row("Concat")
def concat(node: Node) -> SSAValue:
    return node.b(ms.ConcatOp(node.tensors(), node.integer("axis")))


@ROWS.row("Split")
def split(node: Node) -> tuple[SSAValue, ...]:
    x, axis, count = node.tensor(0), node.integer("axis", 0), node.result_count
    if node.has("split", at=1):
        sizes = node.integers("split", at=1)
    else:
        parts, total = node.integer("num_outputs", count), spell.size_along(x, axis)
        require(parts == count > 0, f"{parts} parts do not make {count} results")
        # From opset 18 on, the last part may be smaller.
        size = -(-total // count)
        sizes = [size] * (count - 1) + [total - size * (count - 1) if node.version >= 18 else size]
    require(len(sizes) == count, f"{len(sizes)} parts do not make {count} results")
    return spell.split(node.b, x, axis, sizes)


@ROWS.row("Slice")
def slice_(node: Node) -> SSAValue:
    x, starts, ends = node.tensor(0), node.integers("starts", at=1), node.integers("ends", at=2)
    axes = spell.distinct_axes(node.integers("axes", range(len(starts)), at=3), ms.rank_of(x))
    steps = node.integers("steps", [1] * len(starts), at=4)
    require(
        len(starts) == len(ends) == len(axes) == len(steps),
        f"starts {starts}, ends {ends}, axes {axes} and steps {steps} differ in length",
    )
    for axis, start, end, step in zip(axes, starts, ends, steps, strict=True):
        # Going backwards from before the start, ONNX takes the first element and Python none.
        if step < 0 and start < -spell.size_along(x, axis):
            start = 0
        x = node.b(ms.SliceOp(x, axis, start, end, step))
    return x


@ROWS.row("Gather")
def gather(node: Node) -> SSAValue:
    return node.b(ms.GatherOp(node.tensor(0), node.tensor(1), node.integer("axis", 0)))


@ROWS.row("GatherElements")
def gather_elements(node: Node) -> SSAValue:
    return node.b(ms.GatherElementsOp(node.tensor(0), node.tensor(1), node.integer("axis", 0)))


@ROWS.row("GatherND")
def gather_nd(node: Node) -> SSAValue:
    return node.b(ms.GatherNdOp(node.tensor(0), node.tensor(1), node.integer("batch_dims", 0)))


@ROWS.row("Trilu")
def triangle(node: Node) -> SSAValue:
    b, x = node.b, node.tensor(0)
    height, width = spell.size_along(x, -2), spell.size_along(x, -1)
    require(max(height, width) <= EVALUATION_LIMIT, f"{x.type} is too large")
    offset = min(max(node.integer("k", 0, at=1), -height), width)
    diagonal = b.constant(np.arange(height, dtype=np.int64)[:, None] + offset)
    compare = ms.GreaterEqualOp if node.flag("upper", True) else ms.LessEqualOp
    keep = b(compare(b.constant(np.arange(width, dtype=np.int64)), diagonal))
    return b(ms.SelectOp(keep, x, b.scalar(0, x)))
