"""MindIR ops that pick, place and repeat elements by their position."""

from collections.abc import Sequence

import numpy as np
from xdsl.ir import SSAValue

from ...dialects import ms
from ...dialects.ms import builders
from ...dialects.ms.core.base import require
from ...dialects.ms.core.types import BOOL, F32, I64
from ...dialects.ms.ops.scatter import ScatterReduction
from ...support.limits import MAX_EVALUATED_ELEMENTS
from ..common.converters import built_by, integers, ternary
from ..common.graph import Value
from ..common.node import Converter, Converters, Node
from . import movement
from .values import dtype_attribute

CONVERTERS = Converters(
    Repeat=movement.CONVERTERS["Tile"],
    ReverseV2=built_by(builders.flip, integers("axis", at=1)),
    TensorScatterUpdate=ternary(ms.ScatterNdOp),
)


@CONVERTERS.register("Slice")
def window(node: Node) -> SSAValue:
    begin, sizes = node.integers("begin", at=1), node.integers("size", at=2)
    return builders.window(node.b, node.tensor(0), begin, sizes)


@CONVERTERS.register("Unstack")
def unstack(node: Node) -> Value:
    node.ignore("num")  # The size of the axis.
    return builders.unstack(node.b, node.tensor(0), node.integer("axis", at=1))


@CONVERTERS.register("IndexSelect")
def index_select(node: Node) -> SSAValue:
    indices = node.b.reshape(node.tensor(2), [-1])
    return node.b(ms.GatherOp(node.tensor(0), indices, node.integer("dim", at=1)))


def _scatter_elements(node: Node, updates: SSAValue, reduction: ScatterReduction) -> SSAValue:
    """Updates that lie beyond the shape of the indices are left out."""
    b, indices, axis = node.b, node.tensor(2), node.integer("dim", at=1)
    shape = builders.static(ms.shape_of(indices))
    if ms.rank_of(updates):
        updates = builders.window(b, updates, [0] * len(shape), shape)
    updates = builders.broadcast(b, updates, shape)
    return b(ms.ScatterElementsOp(node.tensor(0), indices, updates, axis, reduction))


@CONVERTERS.register("Scatter")
def scatter_elements(node: Node) -> SSAValue:
    node.expect("reduce", 0, at=4)
    return _scatter_elements(node, node.tensor(3), "replace")


@CONVERTERS.register("ScatterValue")
def scatter_number(node: Node) -> SSAValue:
    node.expect("reduce", 0, at=4)
    value = builders.scalar(node.b, node.number("src", at=3), node.tensor(0))
    return _scatter_elements(node, value, "replace")


@CONVERTERS.register("ScatterAddExt")
def scatter_add(node: Node) -> SSAValue:
    return _scatter_elements(node, node.tensor(3), "add")


@CONVERTERS.register("OneHot", "OneHotExt")
def one_hot(node: Node) -> SSAValue:
    depth, axis = node.integer("depth", at=1), node.integer("axis", at=4)
    return builders.one_hot(node.b, node.tensor(0), depth, node.tensor(2), node.tensor(3), axis)


@CONVERTERS.register("Roll")
def roll(node: Node) -> SSAValue:
    """Without axes, it rolls the flattened tensor."""
    b, x = node.b, node.tensor(0)
    shifts, axes = node.integers("shifts", at=1), node.integers("dims", (), at=2)
    require(len(shifts) == max(len(axes), 1), f"shifts {shifts} do not go with the axes {axes}")
    y = x if axes else b.reshape(x, [-1])
    for shift, axis in zip(shifts, axes or [0], strict=True):
        size = builders.size_along(y, axis)
        if size and (moved := shift % size):
            y = b(ms.ConcatOp(builders.split(b, y, axis, [size - moved, moved])[::-1], axis))
    return b.reshape(y, ms.shape_of(x))


@CONVERTERS.register("RepeatInterleaveInt")
def repeat_each(node: Node) -> SSAValue:
    b, x, count = node.b, node.tensor(0), node.integer("repeats", at=1)
    node.ignore(3)  # The size of the result.
    x = x if node.has("dim", 2) else b.reshape(x, [-1])
    shape = builders.dimensions(b, x)
    axis = builders.from_start(node.integer("dim", 0, at=2), len(shape))
    copies = [*shape[: axis + 1], count, *shape[axis + 1 :]]
    shape[axis] = builders.size_product(b, [shape[axis], count])
    x = builders.broadcast(b, builders.unsqueeze(b, x, [axis + 1]), copies)
    return builders.reshape(b, x, shape)


def triangle(upper: bool) -> Converter:
    return lambda node: builders.triangle(
        node.b, node.tensor(0), node.integer("diagonal", at=1), upper
    )


CONVERTERS.update(Tril=triangle(False), TrilExt=triangle(False), Triu=triangle(True))


@CONVERTERS.register("Eye")
def eye(node: Node) -> SSAValue:
    b = node.b
    rows, columns = (builders.counting(node.integer(name, at=at)) for at, name in enumerate("nm"))
    is_diagonal = b(ms.EqualOp(b.constant(rows[:, None]), b.constant(columns)))
    return b.cast(is_diagonal, dtype_attribute(node, 2))


@CONVERTERS.register("FillV2")
def fill(node: Node) -> SSAValue:
    return builders.broadcast(node.b, node.tensor(1), node.sizes("shape", at=0))


def _full(node: Node, shape: Sequence[ms.Size], default: ms.DType) -> SSAValue:
    like = node.b.splat(0, (), dtype_attribute(node, 2, default))
    value = builders.scalar(node.b, node.number("value", at=1), like)
    return builders.broadcast(node.b, value, shape)


@CONVERTERS.register("FillScalar")
def full(node: Node) -> SSAValue:
    value = node.number("value", at=1)
    default = BOOL if isinstance(value, bool) else I64 if isinstance(value, int) else F32
    return _full(node, node.sizes("size", at=0), default)


def filled_with(value: int) -> Converter:
    return lambda node: builders.filled(
        node.b, value, node.sizes("size", at=0), dtype_attribute(node, 1, F32)
    )


CONVERTERS.update(Zeros=filled_with(0), Ones=filled_with(1))


@CONVERTERS.register("FullLike")
def full_like(node: Node) -> SSAValue:
    return _full(node, builders.dimensions(node.b, node.tensor(0)), ms.dtype_of(node.tensor(0)))


@CONVERTERS.register("LinSpace", "LinSpaceExt")
def evenly_spaced(node: Node) -> SSAValue:
    start, count = node.operand(0), node.integer("steps", at=2)
    require(0 <= count <= MAX_EVALUATED_ELEMENTS, f"cannot make {count} steps")
    dtype = dtype_attribute(node, 3, ms.dtype_of(start) if isinstance(start, SSAValue) else F32)
    points = np.linspace(node.number("start", at=0), node.number("end", at=1), count)
    return node.b.constant(points.astype(dtype))
