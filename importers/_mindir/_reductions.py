"""MindIR's reductions. No axes means all of them."""

from xdsl.ir import SSAValue

from ...dialects import ms
from .._node import Node, Row, Table
from ._values import dtype_setting


def _reduce(node: Node, op: type[ms.ReduceOp], x: SSAValue, all_if_empty: bool = True) -> SSAValue:
    axes = node.integers("axis", (), at=1) or range(ms.rank_of(x) if all_if_empty else 0)
    return node.b(op(x, axes, node.flag("keep_dims", at=2)))


def reduction(op: type[ms.ReduceOp]) -> Row:
    return lambda node: _reduce(node, op, node.tensor(0))


def casting_reduction(op: type[ms.ReduceOp]) -> Row:
    """Those of `mindspore.mint`, which first convert to a given element type."""

    def row(node: Node) -> SSAValue:
        x = node.tensor(0)
        return _reduce(node, op, node.b.cast(x, dtype_setting(node, 3, ms.dtype_of(x))))

    return row


ROWS = Table(
    MeanExt=casting_reduction(ms.ReduceMeanOp),
    ReduceAll=reduction(ms.ReduceMinOp),
    ReduceAny=reduction(ms.ReduceMaxOp),
    ReduceMax=reduction(ms.ReduceMaxOp),
    ReduceMean=reduction(ms.ReduceMeanOp),
    ReduceMin=reduction(ms.ReduceMinOp),
    ReduceProd=reduction(ms.ReduceProdOp),
    SumExt=casting_reduction(ms.ReduceSumOp),
)


@ROWS.row("ReduceSum")
def reduce_sum(node: Node) -> SSAValue:
    return _reduce(node, ms.ReduceSumOp, node.tensor(0), not node.flag("skip_mode", at=3))
