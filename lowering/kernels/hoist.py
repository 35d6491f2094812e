"""Slice hoisting: a product of which one row is wanted computes only that row.

A classifier reads one token of its last layer, and a language model may read only the last. Behind
attention's keys and values each token is on its own, so the slice can move up to there.
"""

from collections.abc import Mapping
from typing import NamedTuple

from xdsl.builder import Builder
from xdsl.ir import Block, Operation, SSAValue
from xdsl.rewriter import InsertPoint, Rewriter

from ...dialects import ms
from ...dialects.ms.ops.symbolic import bound_symbols
from ..axes import source_axes


class _Position(NamedTuple):
    axis: int
    start: ms.Dim


_Wanted = list[_Position | None]
"""Of each operand of an op, one position, or None for all of it."""


def hoist_slices(block: Block) -> None:
    """The ops in front of the first product stay whole, as they may be another's epilogue."""
    narrow: dict[SSAValue, SSAValue] = {}
    wants = _wants(block)
    for op, (position, wanted) in reversed(wants.items()):
        is_product = isinstance(op, ms.MatMulOp | ms.AttentionOp)
        if not is_product and not any(x in narrow for x in op.operands):
            continue
        if position is None:
            Rewriter.replace_op(op, (), [narrow[op.operands[0]]])
        else:
            narrow[op.result] = _narrowed(op, position, wanted, narrow)
    for op in wants:
        if op.result in narrow:
            Rewriter.erase_op(op)


def _wants(block: Block) -> dict[ms.TensorOp, tuple[_Position | None, _Wanted]]:
    """Last op first: the one position that all its users read, and what it then reads itself.

    The slices that this starts from are read whole.
    """
    found: dict[ms.TensorOp, tuple[_Position | None, _Wanted]] = {}
    asking: dict[Operation, _Wanted] = {}
    for op in reversed(block.ops):
        if isinstance(op, ms.AssertOp) or bound_symbols(op):
            asking.clear()  # In front of this, a position may be unknown, or not exist.
        elif isinstance(op, ms.SliceOp) and (span := op.span()).length == 1:
            if ms.dims_of(op.input)[op.axis] != 1:
                asking[op] = [_Position(op.axis, span.start)]
                found[op] = None, asking[op]
        elif isinstance(op, ms.TensorOp) and len(op.results) == 1:
            uses = op.result.uses
            read = {asking[x.operation][x.index] if x.operation in asking else None for x in uses}
            position = read.pop() if len(read) == 1 else None
            if position and (wanted := _operand_positions(op, position)):
                asking[op] = wanted
                found[op] = position, wanted
    return found


def _operand_positions(op: ms.TensorOp, position: _Position) -> _Wanted | None:
    """None if the op has to compute its whole result."""
    size = ms.dims_of(op.result)[position.axis]
    wanted: _Wanted = []
    for x, axis in zip(op.operands, _independent_axes(op, position.axis), strict=True):
        if axis is None or ms.dims_of(x)[axis] == 1:
            wanted.append(None)
        elif ms.dims_of(x)[axis] == size:
            wanted.append(position._replace(axis=axis))
        else:
            return None
    return wanted if any(wanted) else None


def _independent_axes(op: ms.TensorOp, axis: int) -> list[int | None]:
    """As `source_axes`, for the ops that a slice may cross. Weights stay whole, and quantised."""
    is_row = axis == ms.rank_of(op.result) - 2
    nowhere: list[int | None] = [None] * len(op.operands)
    match op:
        case ms.QuantizeOp() | ms.DequantizeOp():
            return nowhere
        case ms.ElementwiseOp() | ms.NormOp() | ms.ReshapeOp() | ms.TransposeOp():
            return source_axes(op, axis)
        case ms.MatMulOp() if is_row:
            return source_axes(op, axis)
        case ms.AttentionOp() if is_row and not op.causal:
            terms = [ms.rank_of(x) - 2 if ms.rank_of(x) > 1 else None for x in op.operands[3:]]
            return [axis, None, None, *terms]
        case _:
            return nowhere


def _narrowed(
    op: ms.TensorOp, position: _Position, wanted: _Wanted, narrow: Mapping[SSAValue, SSAValue]
) -> SSAValue:
    b = ms.GraphBuilder(Builder(InsertPoint.before(op)), op.location)
    operands = [
        narrow.get(x) or b(ms.SliceOp(x, at.axis, at.start, at.start + 1)) if at else x
        for x, at in zip(op.operands, wanted, strict=True)
    ]
    if isinstance(op, ms.ReshapeOp):
        sizes = enumerate(ms.dims_of(op.result))
        return b.reshape(operands[0], [1 if axis == position.axis else n for axis, n in sizes])
    return b(op.rebuilt(operands))
