"""The guards at the start of a function: checking them, collecting them, and solving them."""

from collections.abc import Iterable, Iterator, Sequence

from xdsl.dialects.func import FuncOp
from xdsl.rewriter import InsertPoint, Rewriter

from ...dialects import ms
from ...dialects.ms.sizes.calls import CallSizes, check
from ...dialects.ms.sizes.dims import (
    common_factor,
    exact_quotient,
    is_at_most,
    substitute,
    symbols_in,
)

Bindings = dict[str, ms.Dim]


def given_sizes(function: FuncOp, shapes: Sequence[ms.Shape]) -> tuple[Bindings, list[ms.Dims]]:
    """The symbols that these shapes fix, and the sizes that the inputs then have."""
    call = CallSizes.of(function)
    bindings = call.bind(shapes)
    for op in call.guards_in(function):
        check(op.guard, bindings, call.demand(op.guard))
    given = ((shapes[index][axis], size) for (index, axis), size in call.symbolic_axes())
    _prepend(function, [ms.Guard(n, "==", size) for n, size in given if n != ms.DYNAMIC])
    return bindings, [
        tuple(
            substitute(size, bindings) if n == ms.DYNAMIC else n
            for n, size in zip(shape, dims, strict=True)
        )
        if len(shape) == len(dims)
        else tuple(shape)
        for shape, dims in zip(shapes, call.inputs, strict=True)
    ]


def hoist_and_solve(function: FuncOp) -> Bindings:
    """Moves to the start each guard that all calls come to, if it is about the inputs alone.

    An equation that gives one symbol in terms of others is no guard any more: that symbol is to be
    replaced by the binding that is returned.
    """
    call = CallSizes.of(function)
    symbols, ops = list(call.sources), call.guards_in(function)
    guards, bindings = [op.guard for op in ops], Bindings()
    for guard in [guard for guard in guards if guard.relation == "=="]:
        solutions = _solutions(guard.substituted(bindings).slack, symbols)
        if solution := max(solutions, key=lambda pair: is_at_most(0, pair[1]), default=None):
            name, size = solution
            bindings = {other: substitute(x, {name: size}) for other, x in bindings.items()}
            bindings[name] = size
            guards.append(ms.Guard(0, "<=", size))
    for op in ops:
        Rewriter.erase_op(op)
    guards = list(dict.fromkeys(guard.substituted(bindings).simplified() for guard in guards))
    for guard in list(reversed(guards)):
        if any(other.implies(guard) for other in guards if other is not guard):
            guards.remove(guard)
    _prepend(function, guards)
    return bindings


def _solutions(zero: ms.Dim, symbols: Sequence[str]) -> Iterator[tuple[str, ms.Dim]]:
    """For the later symbols first. From `batch * m == batch * n` it is assumed that `m == n`."""
    if isinstance(zero, ms.Symbolic):
        zero = exact_quotient(zero, common_factor(zero)) or zero
    for name in reversed(symbols):
        for size in (ms.symbol(name) - zero, ms.symbol(name) + zero):
            if name not in symbols_in(size):
                yield name, size


def _prepend(function: FuncOp, guards: Iterable[ms.Guard]) -> None:
    ops = [ms.GuardOp(guard) for guard in guards]
    Rewriter.insert_op(ops, InsertPoint.at_start(function.body.blocks[0]))
