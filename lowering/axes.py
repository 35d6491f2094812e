"""Which axis of each operand an axis of an op's result runs along, element by element."""

from xdsl.ir import Operation

from ..dialects import ms
from ..dialects.ms.sizes.dims import product_of


def source_axes(op: Operation, axis: int) -> list[int | None]:
    """One for each operand, or None if it has no such axis, or the op reads all along it."""
    result, others = ms.dims_of(op.results[0]), [None] * (len(op.operands) - 1)
    back = axis - len(result)
    trailing = [a if (a := ms.rank_of(x) + back) >= 0 else None for x in op.operands]
    nowhere: list[int | None] = [None, *others]
    match op:
        case ms.ElementwiseOp() | ms.BroadcastOp():
            return trailing
        case ms.TransposeOp():
            return [op.perm[axis]]
        case ms.ReshapeOp():
            source, before = ms.dims_of(op.input), product_of(result[:axis])
            places = (a for a, size in enumerate(source) if size == result[axis])
            return [next((a for a in places if product_of(source[:a]) == before), None)]
        case ms.SliceOp() | ms.ConcatOp() | ms.SoftmaxOp() | ms.LogSoftmaxOp() | ms.CumSumOp():
            return nowhere if axis == op.axis else trailing
        case ms.TopKOp() | ms.ScatterElementsOp():
            return nowhere if axis == op.axis else trailing
        case ms.GatherElementsOp():
            return [None if axis == op.axis else axis, axis]
        case ms.PadOp():
            return nowhere if op.low[axis] or op.high[axis] else [axis, *others]
        case ms.ReduceOp() | ms.ArgReduceOp():
            reduced = op.axes if isinstance(op, ms.ReduceOp) else (op.axis,)
            kept = [a for a in range(ms.rank_of(op.input)) if op.keep_dims or a not in reduced]
            return [kept[axis]]
        case ms.NormOp() | ms.LinearOp() | ms.FeedForwardOp():
            return nowhere if back == -1 else [axis, *others]
        case ms.RotaryOp():
            return nowhere if back == -1 else trailing
        case ms.MatMulOp():
            return [None if back == -1 else trailing[0], None if back == -2 else trailing[1]]
        case ms.GatherOp() if axis < op.axis:
            return [axis, None]
        case ms.GatherOp() if axis < op.axis + ms.rank_of(op.indices):
            return [None, axis - op.axis]
        case ms.GatherNdOp() if axis < ms.rank_of(op.indices) - 1:
            return [axis if axis < op.batch_dims else None, axis]
        case ms.GatherOp() | ms.GatherNdOp():
            return [trailing[0], None]
        case _:
            return nowhere
