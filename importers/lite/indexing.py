"""Lite's primitives that pick, place or make elements by index."""

from functools import partial

import numpy as np
from xdsl.ir import SSAValue

from ...dialects import ms
from ...dialects.ms import builders
from ...dialects.ms.core.base import require
from ...dialects.ms.core.types import F32, I32, I64
from ...dialects.ms.ops.dynamic import static_range
from ..common.converters import binary, integer, ternary
from ..common.node import Converter, Converters, Node
from ..common.type_ids import dtype_with_id

CONVERTERS = Converters(
    Gather=binary(ms.GatherOp, integer("axis", at=2)),
    GatherNd=binary(ms.GatherNdOp),
    ScatterElements=ternary(ms.ScatterElementsOp, integer("axis")),
    ScatterNdUpdate=ternary(ms.ScatterNdOp),
    TensorScatterAdd=ternary(partial(ms.ScatterNdOp, reduction="add")),
)


@CONVERTERS.register("GatherD")
def gather_elements(node: Node) -> SSAValue:
    return node.b(ms.GatherElementsOp(node.tensor(0), node.tensor(2), node.integer("axis", at=1)))


@CONVERTERS.register("ScatterNd")
def scatter_nd(node: Node) -> SSAValue:
    b, updates = node.b, node.tensor(1)
    zeros = builders.filled(b, 0, node.integers("shape", at=2), ms.dtype_of(updates))
    return b(ms.ScatterNdOp(zeros, node.tensor(0), updates))


@CONVERTERS.register("SparseToDense")
def sparse_to_dense(node: Node) -> SSAValue:
    shape = node.integers("shape", at=1)
    return builders.sparse_to_dense(node.b, node.tensor(0), shape, node.tensor(2), node.tensor(3))


@CONVERTERS.register("OneHot")
def one_hot(node: Node) -> SSAValue:
    """With three operands it is ONNX's: the last is (off, on), and negative indices wrap."""
    b, indices, depth = node.b, node.tensor(0), node.integer("depth", at=1)
    if len(node.operands) != 3:
        return builders.one_hot(
            b, indices, depth, node.tensor(2), node.tensor(3), node.integer("axis")
        )
    values = node.tensor(2)
    require(ms.size_of(values) == 2, f"operand 2 must be (off, on), but is {values.type}")
    off, on = builders.unstack(b, b.reshape(values, [2]), 0)
    indices = b.cast(indices, I64)
    is_negative = b(ms.LessOp(indices, b.scalar(0, indices)))
    indices = b(ms.SelectOp(is_negative, b(ms.AddOp(indices, b.scalar(depth, indices))), indices))
    return builders.one_hot(b, indices, depth, on, off, node.integer("axis"))


def coordinates(node: Node) -> SSAValue:
    """A row for each element that is not zero."""
    return node.b.cast(node.b(ms.NonZeroOp(node.tensor(0))), I32)


@CONVERTERS.register("NonZero")
def non_zero(node: Node) -> SSAValue:
    return node.b.transpose(coordinates(node), (1, 0))


@CONVERTERS.register("Shape")
def shape(node: Node) -> SSAValue:
    return node.b.constant(np.array(builders.static(ms.shape_of(node.tensor(0))), I32))


@CONVERTERS.register("Rank")
def rank(node: Node) -> SSAValue:
    return node.b.splat(ms.rank_of(node.tensor(0)), (), I32)


@CONVERTERS.register("Range")
def sequence(node: Node) -> SSAValue:
    """From three operands, in their type, or else from the slots, whatever the one operand is."""
    names = ("start", "limit", "delta")
    node.ignore(0, *names)
    has_operands = len(node.operands) == len(names)
    start, limit, delta = (
        node.number(name, at=at if has_operands else None) for at, name in enumerate(names)
    )
    dtype = ms.dtype_of(node.tensor(0)) if has_operands else I32
    return static_range(node.b, start, limit, delta, dtype)


def fill(value_at: int, shape_at: int) -> Converter:
    def convert(node: Node) -> SSAValue:
        sizes = tuple(node.integers("shape", at=shape_at))
        builders.check_constant_shape(sizes)
        return builders.broadcast(node.b, node.b.reshape(node.tensor(value_at), ()), sizes)

    return convert


CONVERTERS["Fill"] = fill(value_at=0, shape_at=1)
CONVERTERS["FillV2"] = fill(value_at=1, shape_at=0)


@CONVERTERS.register("ConstantOfShape")
def constant_of_shape(node: Node) -> SSAValue:
    b, sizes = node.b, tuple(node.integers("shape", at=0))
    builders.check_constant_shape(sizes)
    value = b.splat(node.number("value"), (), F32)
    return builders.broadcast(b, b.cast(value, dtype_with_id(node.integer("dtype"))), sizes)


@CONVERTERS.register("OnesLike")
def ones_like(node: Node) -> SSAValue:
    x = node.tensor(0)
    return builders.filled(node.b, 1, ms.shape_of(x), ms.dtype_of(x))
