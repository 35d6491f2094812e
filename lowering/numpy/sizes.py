"""Symbolic sizes in generated Python: a variable for each symbol, and a check for each guard."""

import re
from collections.abc import Iterator

from xdsl.dialects.func import FuncOp

from ...dialects import ms
from ...dialects.diagnostics import describe
from ...dialects.ms.ops.symbolic import bound_symbols
from ...dialects.ms.sizes.calls import CallSizes
from ...support.sources import capture
from . import support
from .library import Library

capture(support.check_size)

_ERRORS = """class SizeError(ValueError):
    '''The code does not hold for the sizes of this call.'''


class InputSizeError(SizeError):
    '''The shapes of the inputs alone show that.'''"""


def variable(symbol: str) -> str:
    return f"size_{symbol}"


def expression(sizes: ms.Dim | ms.Dims) -> str:
    words = {"floordiv": "//", "min": "min"}
    return re.sub(r"[A-Za-z]\w*", lambda word: words.get(word[0], variable(word[0])), repr(sizes))


class SizeChecks:
    def __init__(self, function: FuncOp, library: Library) -> None:
        self._function, self._library, self._call = function, library, CallSizes.of(function)
        self._early = self._call.guards_in(function)

    def prologue(self) -> Iterator[str]:
        """Binds the symbols, and checks all that the shapes of the inputs can tell."""
        for name, (index, axis) in self._call.sources.items():
            yield f"{variable(name)} = input{index}.shape[{axis}]"
        yield from (f"{variable(name)} = 0" for name in bound_symbols(self._function))
        for (index, axis), size, demand in self._call.dependent_axes():
            sides = f"input{index}.shape[{axis}]", expression(size)
            yield self._check("InputSizeError", sides[0], "==", sides[1], demand)
        for op in self._early:
            yield self._guard("InputSizeError", op.guard, self._call.demand(op.guard))

    def guard(self, op: ms.GuardOp) -> Iterator[str]:
        if op not in self._early:
            yield self._guard("SizeError", op.guard, f"{describe(op)}: the model needs {op.guard}")

    def error(self, name: str) -> str:
        if _ERRORS not in self._library.definitions:
            self._library.definitions.append(_ERRORS)
        return name

    def _guard(self, error: str, guard: ms.Guard, demand: str) -> str:
        left, right = expression(guard.left), expression(guard.right)
        return self._check(error, left, guard.relation, right, demand)

    def _check(self, error: str, left: str, relation: str, right: str, demand: str) -> str:
        function = self._library.add(support.check_size)
        return f"{function}({left}, {relation!r}, {right}, {self.error(error)}, {demand!a})"
