"""MindIR ops that find extremes and sort. Equal elements keep their order."""

from xdsl.ir import SSAValue

from ...dialects import ms
from ...dialects.ms import builders
from ...dialects.ms.core.types import I32
from ..common.graph import Value
from ..common.node import Converter, Converters, Node
from .values import dtype_attribute

Search = type[ms.ArgMaxOp] | type[ms.ArgMinOp]


def typed_index(op: Search) -> Converter:
    def convert(node: Node) -> SSAValue:
        index = node.b(op(node.tensor(0), node.integer("axis", at=1)))
        return node.b.cast(index, dtype_attribute(node, 2))

    return convert


def mint_index(op: Search) -> Converter:
    """Without an axis, it is the index into the flattened tensor."""

    def convert(node: Node) -> SSAValue:
        b, x, keep_dims = node.b, node.tensor(0), node.flag("keepdim", at=2)
        if node.has("dim", 1):
            return b(op(x, node.integer("dim", at=1), keep_dims))
        return b.reshape(b(op(b.reshape(x, [-1]), 0)), [1] * ms.rank_of(x) * keep_dims)

    return convert


def extreme(op: Search, *, index_first: bool) -> Converter:
    def convert(node: Node) -> Value:
        x, axis, keep = node.tensor(0), node.integer("axis", at=1), node.flag("keep_dims", at=2)
        value, index = node.b(op.REDUCTION(x, [axis], keep)), node.b(op(x, axis, keep))
        return (index, value) if index_first else (value, index)

    return convert


CONVERTERS = Converters(
    Argmax=typed_index(ms.ArgMaxOp),
    ArgMaxExt=mint_index(ms.ArgMaxOp),
    ArgMaxWithValue=extreme(ms.ArgMaxOp, index_first=True),
    Argmin=typed_index(ms.ArgMinOp),
    ArgMinExt=mint_index(ms.ArgMinOp),
    ArgMinWithValue=extreme(ms.ArgMinOp, index_first=True),
    MaxDim=extreme(ms.ArgMaxOp, index_first=False),
    MinDim=extreme(ms.ArgMinOp, index_first=False),
)


@CONVERTERS.register("TopK")
def top_k(node: Node) -> Value:
    node.ignore("sorted")  # If false, any order will do.
    values, indices = node.b.results(ms.TopKOp(node.tensor(0), node.integer("k", at=1), -1))
    return values, node.b.cast(indices, I32)


@CONVERTERS.register("TopkExt")
def mint_top_k(node: Node) -> Value:
    node.ignore(4)  # `sorted`, as above.
    k, axis = node.integer("k", at=1), node.integer("dim", at=2)
    return tuple(node.b.results(ms.TopKOp(node.tensor(0), k, axis, node.flag("largest", at=3))))


def _sorted(node: Node) -> tuple[SSAValue, ...]:
    node.ignore(3)  # `stable`, which it always is.
    x, axis, descending = node.tensor(0), node.integer("axis", at=1), node.flag("descending", at=2)
    return tuple(node.b.results(ms.TopKOp(x, builders.size_along(x, axis), axis, descending)))


CONVERTERS.update(SortExt=_sorted, ArgSort=lambda node: _sorted(node)[1])


@CONVERTERS.register("Sort")
def sort(node: Node) -> Value:
    values, indices = _sorted(node)
    return values, node.b.cast(indices, I32)
