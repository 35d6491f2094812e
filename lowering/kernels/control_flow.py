"""`scf.if` and `scf.while` on tensors become the same ops without results, on buffers.

What leaves a region is written to a buffer that is allocated in front of the op.
"""

from collections.abc import Callable, Sequence

from xdsl.dialects import memref, scf
from xdsl.ir import Block, Operation, Region, SSAValue

from ...dialects import kernel, ms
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
    named = list(map(with_bound_shape, before.args))
    for value in named:
        s.allocate(value)
    _assign(s, op.operands, named)

    condition, *forwarded = terminator(before).operands
    computed: list[tuple[SSAValue, Buffer]] = []
    for value, argument, result in zip(forwarded, after.args, op.results, strict=True):
        if (
            isinstance(value.owner, Operation)
            and value.owner.parent is before
            and value not in named
        ):
            computed.append((value, s.allocate(argument)))
        else:
            s.buffers[argument] = s[value]
        s.buffers[result] = s[argument]

    test, body = s.nested(), s.nested()
    body.expendable = frozenset(
        argument
        for value, argument in zip(forwarded, after.args, strict=True)
        if value in named and forwarded.count(value) == 1 and argument.has_one_use()
    )
    lower_block(before, test, computed)
    test.emit(scf.ConditionOp(_condition(op, condition, test)))
    lower_block(after, body, ())
    _assign(body, terminator(after).operands, named)
    body.emit(scf.YieldOp())
    s.emit(scf.WhileOp((), (), Region(test.block), Region(body.block)))


def with_bound_shape(argument: SSAValue) -> SSAValue:
    """A value that a loop carries, under the type that has symbols for its changing sizes."""
    user = argument.get_user_of_unique_use()
    return user.result if isinstance(user, ms.BindShapeOp) else argument


def _assign(s: Lowering, values: Sequence[SSAValue], carried: Sequence[SSAValue]) -> None:
    """Copies as if all at once: a value that lies in a carried buffer is first set aside.

    So is one whose size changes, with its sizes. Binding those checks that the buffer has room.
    """
    roots = {s[x].root for x in carried}
    moves: list[tuple[Buffer, Buffer]] = []
    resized: list[tuple[Buffer, Buffer]] = []
    counts: dict[str, Buffer] = {}
    for value, target in zip(map(before_widening, values), carried, strict=True):
        if (source := s[value] if ms.count_of(value) else None) == (to := s[target]):
            continue
        if isinstance(target.owner, ms.BindShapeOp):
            for axis, name in target.owner.symbols.items():
                size = Buffer.whole(s.emit(kernel.SizeOp(ms.dims_of(value)[axis])).result)
                counts[name] = _set_aside(s, size)
            resized += [(Buffer(_set_aside(s, source).root, to.view), to)] if source else []
        elif source:
            moves.append((_set_aside(s, source) if source.root in roots else source, to))
    for source, to in moves:
        s.copy(source, to)
    for name, count in counts.items():
        s.emit(kernel.BindSymbolOp(s.operand(count), symbol=name))
    for source, to in resized:
        s.copy(source, to)


def _set_aside(s: Lowering, source: Buffer) -> Buffer:
    s.copy(source, aside := s.temporary(source.shape, source.dtype))
    return aside


def _condition(op: Operation, condition: SSAValue, s: Lowering) -> SSAValue:
    if (flag := flag_of(condition)) is None:
        raise MsOptError(f"{describe(op)}: the condition must be extracted from a tensor<i1>")
    s.location = op.location
    return s.emit(memref.LoadOp.get(s.operand(s[flag]), [])).res
