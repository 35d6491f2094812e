"""MindIR ops that pick, place and repeat elements by their position."""

import numpy as np
from xdsl.ir import SSAValue

from ...dialects import ms
from ...dialects.ms import builders as spell
from ...dialects.ms.core.types import BOOL, F32, I64
from ...dialects.ms.ops.scatter import ScatterReduction
from ...support.limits import MAX_EVALUATED_ELEMENTS
from ..common.errors import require
from ..common.graph import Value
from ..common.node import Node, Row, Table
from . import movement
from .values import dtype_setting

ROWS = Table(Repeat=movement.ROWS["Tile"])


@ROWS.row("Slice")
def window(node: Node) -> SSAValue:
    begin, sizes = node.integers("begin", at=1), node.integers("size", at=2)
    return spell.window(node.b, node.tensor(0), begin, sizes)


@ROWS.row("Unstack")
def unstack(node: Node) -> Value:
    node.ignore("num")  # The size of the axis.
    return spell.unstack(node.b, node.tensor(0), node.integer("axis", at=1))


@ROWS.row("IndexSelect")
def index_select(node: Node) -> SSAValue:
    indices = node.b.reshape(node.tensor(2), [-1])
    return node.b(ms.GatherOp(node.tensor(0), indices, node.integer("dim", at=1)))


@ROWS.row("TensorScatterUpdate")
def scatter(node: Node) -> SSAValue:
    return node.b(ms.ScatterNdOp(node.tensor(0), node.tensor(1), node.tensor(2)))


def _scatter_elements(node: Node, updates: SSAValue, reduction: ScatterReduction) -> SSAValue:
    """Updates that lie beyond the shape of the indices are left out."""
    b, indices, axis = node.b, node.tensor(2), node.integer("dim", at=1)
    shape = spell.static(ms.shape_of(indices))
    if ms.rank_of(updates):
        updates = spell.window(b, updates, [0] * len(shape), shape)
    updates = spell.broadcast(b, updates, shape)
    return b(ms.ScatterElementsOp(node.tensor(0), indices, updates, axis, reduction))


@ROWS.row("Scatter")
def scatter_elements(node: Node) -> SSAValue:
    node.expect("reduce", 0, at=4)
    return _scatter_elements(node, node.tensor(3), "replace")


@ROWS.row("ScatterValue")
def scatter_number(node: Node) -> SSAValue:
    node.expect("reduce", 0, at=4)
    value = spell.scalar(node.b, node.number("src", at=3), node.tensor(0))
    return _scatter_elements(node, value, "replace")


@ROWS.row("ScatterAddExt")
def scatter_add(node: Node) -> SSAValue:
    return _scatter_elements(node, node.tensor(3), "add")


@ROWS.row("OneHot", "OneHotExt")
def one_hot(node: Node) -> SSAValue:
    depth, axis = node.integer("depth", at=1), node.integer("axis", at=4)
    return spell.one_hot(node.b, node.tensor(0), depth, node.tensor(2), node.tensor(3), axis)


@ROWS.row("ReverseV2")
def flip(node: Node) -> SSAValue:
    return spell.flip(node.b, node.tensor(0), node.integers("axis", at=1))


@ROWS.row("Roll")
def roll(node: Node) -> SSAValue:
    """Without axes, it rolls the flattened tensor."""
    b, x = node.b, node.tensor(0)
    shifts, axes = node.integers("shifts", at=1), node.integers("dims", (), at=2)
    require(len(shifts) == max(len(axes), 1), f"shifts {shifts} do not go with the axes {axes}")
    y = x if axes else b.reshape(x, [-1])
    for shift, axis in zip(shifts, axes or [0], strict=True):
        size = spell.size_along(y, axis)
        if size and (moved := shift % size):
            y = b(ms.ConcatOp(spell.split(b, y, axis, [size - moved, moved])[::-1], axis))
    return b.reshape(y, ms.shape_of(x))


@ROWS.row("RepeatInterleaveInt")
def repeat_each(node: Node) -> SSAValue:
    b, x, count = node.b, node.tensor(0), node.integer("repeats", at=1)
    node.ignore(3)  # The size of the result.
    x = x if node.has("dim", 2) else b.reshape(x, [-1])
    shape = list(spell.static(ms.shape_of(x)))
    axis = spell.from_start(node.integer("dim", 0, at=2), len(shape))
    copies = [*shape[: axis + 1], count, *shape[axis + 1 :]]
    shape[axis] *= count
    return b.reshape(spell.broadcast(b, spell.unsqueeze(b, x, [axis + 1]), copies), shape)


def _diagonals(b: ms.GraphBuilder, rows: int, columns: int) -> SSAValue:
    """For each element of a matrix, how far it lies above the main diagonal."""
    row, column = spell.counting(rows)[:, None], spell.counting(columns)
    return b(ms.SubOp(b.constant(column), b.constant(row)))


def triangle(keeps: type[ms.LessEqualOp] | type[ms.GreaterEqualOp]) -> Row:
    def row(node: Node) -> SSAValue:
        b, x = node.b, node.tensor(0)
        offsets = _diagonals(b, spell.size_along(x, -2), spell.size_along(x, -1))
        kept = b(keeps(offsets, spell.scalar(b, node.integer("diagonal", at=1), offsets)))
        return b(ms.SelectOp(kept, x, b.scalar(0, x)))

    return row


ROWS.update(
    Tril=triangle(ms.LessEqualOp),
    TrilExt=triangle(ms.LessEqualOp),
    Triu=triangle(ms.GreaterEqualOp),
)


@ROWS.row("Eye")
def eye(node: Node) -> SSAValue:
    b = node.b
    offsets = _diagonals(b, node.integer("n", at=0), node.integer("m", at=1))
    return b.cast(b(ms.EqualOp(offsets, b.scalar(0, offsets))), dtype_setting(node, 2))


@ROWS.row("FillV2")
def fill(node: Node) -> SSAValue:
    return spell.broadcast(node.b, node.tensor(1), node.integers("shape", at=0))


def _full(node: Node, shape: ms.Shape, default: ms.DType) -> SSAValue:
    like = node.b.splat(0, (), dtype_setting(node, 2, default))
    return spell.broadcast(node.b, spell.scalar(node.b, node.number("value", at=1), like), shape)


@ROWS.row("FillScalar")
def full(node: Node) -> SSAValue:
    value = node.number("value", at=1)
    default = BOOL if isinstance(value, bool) else I64 if isinstance(value, int) else F32
    return _full(node, tuple(node.integers("size", at=0)), default)


@ROWS.row("FullLike")
def full_like(node: Node) -> SSAValue:
    return _full(node, ms.shape_of(node.tensor(0)), ms.dtype_of(node.tensor(0)))


@ROWS.row("LinSpace", "LinSpaceExt")
def evenly_spaced(node: Node) -> SSAValue:
    start, count = node.operand(0), node.integer("steps", at=2)
    require(0 <= count <= MAX_EVALUATED_ELEMENTS, f"cannot make {count} steps")
    dtype = dtype_setting(node, 3, ms.dtype_of(start) if isinstance(start, SSAValue) else F32)
    points = np.linspace(node.number("start", at=0), node.number("end", at=1), count)
    return node.b.constant(points.astype(dtype))
