"""How a call gives the symbols their values, and what it is told if they break a guard."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from xdsl.dialects.func import FuncOp

from ....support.errors import InputSizeError, MsOptError
from ..core.function import declared_axes, input_dims, input_names
from ..ops.symbolic import GuardOp
from .dims import Dim, Dims, Symbolic, name_of, symbols_in
from .guards import Guard

Axis = tuple[int, int]
"""The position of an input, and one of its axes."""


@dataclass(frozen=True)
class CallSizes:
    names: Sequence[str]
    inputs: Sequence[Dims]
    declared: Sequence[Dims]
    """The same sizes under the source model's names."""

    @staticmethod
    def of(function: FuncOp) -> "CallSizes":
        return CallSizes(input_names(function), input_dims(function), declared_axes(function))

    def symbolic_axes(self) -> Iterator[tuple[Axis, Symbolic]]:
        for index, dims in enumerate(self.inputs):
            yield from (((index, a), n) for a, n in enumerate(dims) if isinstance(n, Symbolic))

    @cached_property
    def sources(self) -> dict[str, Axis]:
        """Each symbol is the size of the first axis that has it alone."""
        sources: dict[str, Axis] = {}
        for axis, size in self.symbolic_axes():
            if name := name_of(size):
                sources.setdefault(name, axis)
        return sources

    def guards_in(self, function: FuncOp) -> list[GuardOp]:
        """Those that a call can check before it runs: all calls come to them, and they are about
        the inputs alone."""
        ops = (op for op in function.body.blocks[0].ops if isinstance(op, GuardOp))
        return [op for op in ops if set(symbols_in(op.left, op.right)) <= self.sources.keys()]

    def require_sources(self, symbols: Iterable[str]) -> None:
        for name in symbols:
            if name not in self.sources:
                raise MsOptError(f"no axis of an input has the size {name}, so it has no value")

    def dependent_axes(self) -> Iterator[tuple[Axis, Symbolic, str]]:
        """The other symbolic axes, each with its size and the words that demand it."""
        for axis, size in self.symbolic_axes():
            if axis not in self.sources.values():
                source = self.sources.get(name_of(size) or "")
                origin = f', as in input "{self.names[source[0]]}"' if source else ""
                yield axis, size, f"{self.place(axis)}: its size must be {size}{origin}"

    def demand(self, guard: Guard) -> str:
        """The words that demand a guard, at the last axis that it is about."""
        axes = [self.sources[x] for x in symbols_in(guard.slack) if x in self.sources]
        return f"{self.place(max(axes)) + ': ' if axes else ''}the model needs {guard}"

    def place(self, axis: Axis) -> str:
        named = self.declared[axis[0]][axis[1]]
        label = f" ({named})" if isinstance(named, Symbolic) else ""
        return f'input "{self.names[axis[0]]}", axis {axis[1]}{label}'

    def bind(self, shapes: Sequence[Sequence[int]]) -> dict[str, Dim]:
        """The symbols that these shapes fix. A negative size is open."""
        bindings: dict[str, Dim] = {}
        for (index, axis), size in self.symbolic_axes():
            if (name := name_of(size)) and shapes[index][axis] >= 0:
                bindings.setdefault(name, shapes[index][axis])
        for (index, axis), size, demand in self.dependent_axes():
            if shapes[index][axis] >= 0:
                check(Guard(shapes[index][axis], "==", size), bindings, demand)
        return bindings


def require_dims(names: Iterable[str], axes: Sequence[Dims]) -> None:
    known = dict.fromkeys(name for sizes in axes for name in symbols_in(*sizes))
    for name in names:
        if name not in known:
            listed = ", ".join(known) or "none"
            raise MsOptError(f'the model has no size "{name}"; its sizes are {listed}')


def check(guard: Guard, bindings: Mapping[str, Dim], demand: str) -> None:
    if (bound := guard.substituted(bindings)).decided is False:
        raise InputSizeError(f"{demand}, but {bound.left} {guard.violation} {bound.right}")
