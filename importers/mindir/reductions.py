"""MindIR's reductions. No axes means all of them."""

from collections.abc import Sequence
from math import inf, prod

from xdsl.ir import SSAValue

from ...dialects import ms
from ...dialects.ms import builders
from ...dialects.ms.core.base import require
from ...dialects.ms.core.types import BOOL, FLOATS, I64
from ..common.converters import flag, integer, rounding_once, unary
from ..common.graph import Value
from ..common.node import Converter, Converters, Node
from .values import converted_input, dtype_attribute


def _reduce(node: Node, op: type[ms.ReduceOp], x: SSAValue, all_if_empty: bool = True) -> SSAValue:
    axes = node.integers("axis", (), at=1) or range(ms.rank_of(x) if all_if_empty else 0)
    return node.b(op(x, axes, node.flag("keep_dims", at=2)))


def reduction(op: type[ms.ReduceOp]) -> Converter:
    return lambda node: _reduce(node, op, node.tensor(0))


def logical_reduction(op: type[ms.ReduceOp]) -> Converter:
    return lambda node: _reduce(node, op, node.b.cast(node.tensor(0), BOOL))


def casting_reduction(op: type[ms.ReduceOp]) -> Converter:
    """Those of `mint`, which first convert to a given element type, and by default count in i64."""

    def convert(node: Node) -> SSAValue:
        x = node.tensor(0)
        default = ms.dtype_of(x) if ms.dtype_of(x) in FLOATS else I64
        return _reduce(node, op, node.b.cast(x, dtype_attribute(node, 3, default)))

    return convert


CONVERTERS = Converters(
    CumSum=unary(
        ms.CumSumOp, integer("axis", at=1), flag("exclusive", at=2), flag("reverse", at=3)
    ),
    Max=reduction(ms.ReduceMaxOp),
    MeanExt=casting_reduction(ms.ReduceMeanOp),
    Min=reduction(ms.ReduceMinOp),
    ProdExt=casting_reduction(ms.ReduceProdOp),
    ReduceAll=logical_reduction(ms.ReduceMinOp),
    ReduceAny=logical_reduction(ms.ReduceMaxOp),
    ReduceMax=reduction(ms.ReduceMaxOp),
    ReduceMean=reduction(ms.ReduceMeanOp),
    ReduceMin=reduction(ms.ReduceMinOp),
    ReduceProd=reduction(ms.ReduceProdOp),
    SumExt=casting_reduction(ms.ReduceSumOp),
)


@CONVERTERS.register("ReduceSum")
def reduce_sum(node: Node) -> SSAValue:
    return _reduce(node, ms.ReduceSumOp, node.tensor(0), not node.flag("skip_mode", at=3))


@CONVERTERS.register("CumsumExt")
def casting_cumulative_sum(node: Node) -> SSAValue:
    return node.b(ms.CumSumOp(converted_input(node, 2), node.integer("dim", at=1)))


def _axes(node: Node, at: int | None) -> Sequence[int]:
    rank = ms.rank_of(node.tensor(0))
    return builders.distinct_axes(node.integers("axis", (), at=at) or range(rank), rank)


@CONVERTERS.register("LogSumExp")
def log_sum_exp(node: Node) -> SSAValue:
    axes, keep_dims = _axes(node, 1), node.flag("keep_dims", at=2)
    return builders.log_sum_exp(node.b, node.tensor(0), axes, keep_dims)


def spread(*, root: bool, with_mean: bool) -> Converter:
    """The variance or its root. ReduceStd's flag `unbiased` serves as a correction of 0 or 1."""

    def convert(node: Node) -> Value:
        b, axes, keep_dims = node.b, _axes(node, 1), node.flag("keep_dims", at=3)
        dtype, x = ms.dtype_of(node.tensor(0)), builders.widened(b, node.tensor(0))
        count = prod(builders.size_along(x, axis) for axis in axes)
        count -= node.number("correction", at=2)
        mean = b(ms.ReduceMeanOp(x, axes, keep_dims=True))
        total = b(ms.ReduceSumOp(b(ms.SquareOp(b(ms.SubOp(x, mean)))), axes, keep_dims))
        y = b(ms.DivOp(total, b.scalar(max(count, 0), x)))
        y = b.cast(b(ms.SqrtOp(y)) if root else y, dtype)
        if not with_mean:
            return y
        return y, b.cast(builders.squeeze(b, mean, [] if keep_dims else axes), dtype)

    return convert


CONVERTERS.update(
    ReduceStd=spread(root=True, with_mean=True),
    Std=spread(root=True, with_mean=False),
    StdMean=spread(root=True, with_mean=True),
    Var=spread(root=False, with_mean=False),
    VarMean=spread(root=False, with_mean=True),
)


def _norm(b: ms.GraphBuilder, x: SSAValue, p: float, axes: Sequence[int], keep: bool) -> SSAValue:
    """(Σ|x|^p)^(1/p), or its limit for an infinite p."""
    require(ms.dtype_of(x) in FLOATS and p != 0, f"the {p}-norm of {x.type} is not supported")
    if p == 2:
        return builders.reduce(b, "l2", x, axes, keep)
    sizes = b(ms.AbsOp(x))
    if p in (1, inf, -inf):
        return builders.reduce(b, "sum" if p == 1 else "max" if p > 0 else "min", sizes, axes, keep)
    total = b(ms.ReduceSumOp(b(ms.PowOp(sizes, b.scalar(p, x))), axes, keep))
    return b(ms.PowOp(total, b.scalar(1 / p, x)))


@CONVERTERS.register("LinalgVectorNorm")
@rounding_once
def vector_norm(node: Node, x: SSAValue) -> SSAValue:
    return _norm(node.b, x, node.number("ord", at=1), _axes(node, 2), node.flag("keepdim", at=3))


@CONVERTERS.register("LpNorm")
@rounding_once
def lp_norm(node: Node, x: SSAValue) -> SSAValue:
    y = _norm(node.b, x, node.number("p"), _axes(node, None), node.flag("keep_dims"))
    return node.b(ms.MaximumOp(y, node.b.scalar(node.number("epsilon"), y)))
