"""ONNX's reductions."""

from xdsl.ir import SSAValue

from ...dialects import ms
from .. import _spellings as spell
from .._node import Node, Row, Table


def reduction(
    op: type[ms.ReduceOp],
    before: type[ms.UnaryOp] | None = None,
    after: type[ms.UnaryOp] | None = None,
) -> Row:
    """after(op(before(x)))."""

    def row(node: Node) -> SSAValue:
        b, x, axes = node.b, node.tensor(0), node.integers("axes", (), at=1)
        if not node.flag("noop_with_empty_axes") and not axes:
            axes = range(ms.rank_of(x))
        y = spell.widened(b, x) if before or after else x
        y = y if before is None else b(before(y))
        y = b(op(y, axes, node.flag("keepdims", True)))
        return b.cast(y if after is None else b(after(y)), ms.dtype_of(x))

    return row


ROWS = Table(
    ReduceL1=reduction(ms.ReduceSumOp, before=ms.AbsOp),
    ReduceL2=reduction(ms.ReduceSumOp, before=ms.SquareOp, after=ms.SqrtOp),
    ReduceLogSum=reduction(ms.ReduceSumOp, after=ms.LogOp),
    ReduceMax=reduction(ms.ReduceMaxOp),
    ReduceMean=reduction(ms.ReduceMeanOp),
    ReduceMin=reduction(ms.ReduceMinOp),
    ReduceProd=reduction(ms.ReduceProdOp),
    ReduceSum=reduction(ms.ReduceSumOp),
    ReduceSumSquare=reduction(ms.ReduceSumOp, before=ms.SquareOp),
)
