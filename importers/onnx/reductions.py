"""ONNX's reductions, and its searches for extreme elements."""

from collections.abc import Sequence

from xdsl.ir import SSAValue

from ...dialects import ms
from ...dialects.ms import builders
from ...dialects.ms.core.types import F64, INTEGERS
from ..common.converters import cumsum
from ..common.node import Converter, Converters, Node


def _axes(node: Node) -> Sequence[int]:
    axes = node.integers("axes", (), at=1)
    return axes if node.flag("noop_with_empty_axes") or axes else range(ms.rank_of(node.tensor(0)))


def _real(b: ms.GraphBuilder, x: SSAValue) -> SSAValue:
    return b.cast(x, F64) if ms.dtype_of(x) in INTEGERS else x


def reduction(
    op: type[ms.ReduceOp],
    before: type[ms.UnaryOp] | None = None,
    after: type[ms.UnaryOp] | None = None,
) -> Converter:
    """after(op(before(x))). A mean, a root or a logarithm of integers is truncated."""
    needs_floats = op is ms.ReduceMeanOp or after is not None

    def convert(node: Node) -> SSAValue:
        b, x, axes = node.b, node.tensor(0), _axes(node)
        y = _real(b, x) if needs_floats else x
        y = builders.widened(b, y) if before or after else y
        y = y if before is None else b(before(y))
        y = b(op(y, axes, node.flag("keepdims", True)))
        return b.cast(y if after is None else b(after(y)), ms.dtype_of(x))

    return convert


def log_sum_exp(node: Node) -> SSAValue:
    b, x = node.b, node.tensor(0)
    y = builders.log_sum_exp(b, _real(b, x), _axes(node), node.flag("keepdims", True))
    return b.cast(y, ms.dtype_of(x))


def arg_reduction(op: type[ms.ArgReduceOp]) -> Converter:
    def convert(node: Node) -> SSAValue:
        b, x = node.b, node.tensor(0)
        axis, keep_dims = node.integer("axis", 0), node.flag("keepdims", True)
        if not node.flag("select_last_index"):
            return b(op(x, axis, keep_dims))
        from_end = b(op(builders.flip(b, x, [axis]), axis, keep_dims))
        return b(ms.SubOp(b.scalar(builders.size_along(x, axis) - 1, from_end), from_end))

    return convert


def top_k(node: Node) -> tuple[SSAValue, ...]:
    node.ignore("sorted")  # Without it any order will do.
    k, axis = node.integer("k", at=1), node.integer("axis", -1)
    return tuple(node.b.results(ms.TopKOp(node.tensor(0), k, axis, node.flag("largest", True))))


CONVERTERS = Converters(
    ArgMax=arg_reduction(ms.ArgMaxOp),
    ArgMin=arg_reduction(ms.ArgMinOp),
    CumSum=cumsum,
    ReduceL1=reduction(ms.ReduceSumOp, before=ms.AbsOp),
    ReduceL2=reduction(ms.ReduceSumOp, before=ms.SquareOp, after=ms.SqrtOp),
    ReduceLogSum=reduction(ms.ReduceSumOp, after=ms.LogOp),
    ReduceLogSumExp=log_sum_exp,
    ReduceMax=reduction(ms.ReduceMaxOp),
    ReduceMean=reduction(ms.ReduceMeanOp),
    ReduceMin=reduction(ms.ReduceMinOp),
    ReduceProd=reduction(ms.ReduceProdOp),
    ReduceSum=reduction(ms.ReduceSumOp),
    ReduceSumSquare=reduction(ms.ReduceSumOp, before=ms.SquareOp),
    TopK=top_k,
)
