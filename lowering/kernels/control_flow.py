"""`scf.if` and `scf.while` on tensors become the same ops without results, on buffers.

What leaves a region is written to a buffer that is allocated in front of the op.
"""

from collections.abc import Callable, Sequence

from xdsl.dialects import memref, scf
from xdsl.ir import Block, Operation, Region, SSAValue

from ...dialects import ms
from ...dialects.diagnostics import MsOptError, describe
from ...dialects.ms.core.regions import before_widening, flag_of, terminator
from .buffers import Buffer, Lowering

LowerBlock = Callable[[Block, Lowering, Sequence[tuple[SSAValue, Buffer]]], None]
"""Lowers a block but for its terminator, and leaves some tensors in the given dense buffers."""


def lower_if(op: scf.IfOp, s: Lowering, lower_block: LowerBlock) -> None:
    results = list(map(s.allocate, op.results))
    condition, regions = _condition(op, op.cond, s), [Region(), Region()]
    for source, region in zip(op.regions, regions, strict=True):
        for block in source.blocks:
            inner = s.nested()
            values = map(before_widening, terminator(block).operands)
            lower_block(block, inner, list(zip(values, results, strict=True)))
            inner.emit(scf.YieldOp())
            region.add_block(inner.block)
    s.emit(scf.IfOp(condition, (), regions[0], regions[1]))


def lower_while(op: scf.WhileOp, s: Lowering, lower_block: LowerBlock) -> None:
    before, after = op.before_region.block, op.after_region.block
    carried = list(map(s.allocate, before.args))
    for initial, buffer in zip(op.operands, carried, strict=True):
        if ms.size_of(initial):
            s.copy(s[initial], buffer)

    condition, *forwarded = terminator(before).operands
    computed: list[tuple[SSAValue, Buffer]] = []
    for value, argument, result in zip(forwarded, after.args, op.results, strict=True):
        if isinstance(value.owner, Operation) and value.owner.parent is before:
            computed.append((value, s.allocate(argument)))
        else:
            s.buffers[argument] = s[value]
        s.buffers[result] = s[argument]

    test, body = s.nested(), s.nested()
    body.expendable = frozenset(
        argument
        for value, argument in zip(forwarded, after.args, strict=True)
        if value.owner is before and forwarded.count(value) == 1 and argument.has_one_use()
    )
    lower_block(before, test, computed)
    test.emit(scf.ConditionOp(_condition(op, condition, test)))
    lower_block(after, body, ())
    _assign(body, terminator(after).operands, carried)
    body.emit(scf.YieldOp())
    s.emit(scf.WhileOp((), (), Region(test.block), Region(body.block)))


def _assign(s: Lowering, values: Sequence[SSAValue], carried: Sequence[Buffer]) -> None:
    """Copies as if all at once: a value that lies in a carried buffer is first set aside."""
    roots = {buffer.root for buffer in carried}
    moves: list[tuple[Buffer, Buffer]] = []
    for value, to in zip(values, carried, strict=True):
        if ms.size_of(value) and (source := s[value]) != to:
            if source.root in roots:
                s.copy(source, source := s.temporary(to.shape, to.dtype))
            moves.append((source, to))
    for source, to in moves:
        s.copy(source, to)


def _condition(op: Operation, condition: SSAValue, s: Lowering) -> SSAValue:
    if (flag := flag_of(condition)) is None:
        raise MsOptError(f"{describe(op)}: the condition must be extracted from a tensor<i1>")
    s.location = op.location
    return s.emit(memref.LoadOp.get(s.operand(s[flag]), [])).res
