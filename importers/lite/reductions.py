"""Lite's reductions, running sums and searches. Indices are i32."""

from xdsl.ir import SSAValue

from ...dialects import ms
from ...dialects.ms import builders
from ...dialects.ms.core.base import require
from ...dialects.ms.core.types import I32
from ..common.converters import cumsum
from ..common.node import Converter, Converters, Node

CONVERTERS = Converters(CumSum=cumsum)

# Each mode's reduction, and what is applied to the elements first.
_MODES: dict[int | str, tuple[builders.Reduction, type[ms.UnaryOp] | None]] = {
    0: ("mean", None),
    1: ("max", None),
    2: ("min", None),
    3: ("prod", None),
    4: ("sum", None),
    5: ("sum", ms.SquareOp),
    6: ("sum", ms.AbsOp),
    7: ("all", None),
    8: ("l2", None),
}


@CONVERTERS.register("ReduceFusion")
def reduce(node: Node) -> SSAValue:
    """Lite multiplies by `coeff` only with `to_end`, and unless it is next to 0."""
    b, x, (kind, first) = node.b, node.tensor(0), node.choice("mode", _MODES)
    axes = node.integers("axes", (), at=1) or None
    to_end, coeff = node.flag("to_end"), node.number("coeff")
    attrs = node.flag("keep_dims"), to_end, coeff if to_end and abs(coeff) > 1e-5 else 1
    return builders.reduce(b, kind, x if first is None else b(first(x)), axes, *attrs)


@CONVERTERS.register("All")
def reduce_all(node: Node) -> SSAValue:
    axes = node.integers("axes", (), at=1) or None
    return builders.reduce(node.b, "all", node.tensor(0), axes, node.flag("keep_dims"))


def search(op: type[ms.ArgReduceOp]) -> Converter:
    def convert(node: Node) -> SSAValue | tuple[SSAValue, SSAValue]:
        b, x, axis, k = node.b, node.tensor(0), node.integer("axis"), node.integer("top_k")
        keep_dims, gives_values = node.flag("keep_dims"), node.flag("out_max_value")
        require(k >= 0, f"top_k must not be negative, but is {k}")
        if k > 1:
            values, indices = b.results(ms.TopKOp(x, k, axis, largest=op is ms.ArgMaxOp))
        else:
            values, indices = b(op.REDUCTION(x, [axis], keep_dims)), b(op(x, axis, keep_dims))
        if node.result_count == 2:
            return b.cast(indices, I32), values
        return values if gives_values else b.cast(indices, I32)

    return convert


CONVERTERS["ArgMaxFusion"] = search(ms.ArgMaxOp)
CONVERTERS["ArgMinFusion"] = search(ms.ArgMinOp)


@CONVERTERS.register("TopKFusion")
def top_k(node: Node) -> tuple[SSAValue, SSAValue]:
    """Always the largest. Unless they are sorted, they come in the order of their indices."""
    b, x, k, axis = node.b, node.tensor(0), node.integer("k", at=1), node.integer("axis")
    values, indices = b.results(ms.TopKOp(x, k, axis))
    if not node.flag("sorted"):
        indices = b(ms.TopKOp(indices, k, axis, largest=False))
        values = b(ms.GatherElementsOp(x, indices, axis))
    return values, b.cast(indices, I32)
