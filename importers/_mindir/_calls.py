"""MindIR's calls, which are inlined. A call of a `Switch` is a branch, or the test of a loop.

A loop is a function that ends in such a call, one side of which comes back to the function in
tail position. The other side is all that follows the loop.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from ...dialects import ms
from ...dialects.diagnostics import MsOptError
from .._control_flow import AlwaysRaisesError, Bundle, as_flag, branch, loop
from .._errors import require
from .._graph import Graph, Value
from .._node import Node, Table

ROWS = Table()

CALL = "function call"
"""What stands for the op of a node that calls a function or a closure."""

Steps = Sequence[tuple[str, Any]]
"""Nodes, each after its op."""


@dataclass(frozen=True)
class Closure(Bundle):
    """A function and its first arguments."""

    function: str


@dataclass(frozen=True)
class _Switch(Bundle):
    """A condition and two closures."""

    node: str


@dataclass(frozen=True)
class _Repeat(Bundle):
    """What a call of the enclosing loop gives: the arguments of the next iteration."""

    function: str


def closure(function: str) -> Closure:
    return Closure(f'the function "{function}"', (), function)


def target(node: Any) -> str:
    return node.op_type.removeprefix("REF::")


def raises(steps: Steps) -> bool:
    return any(op == "raise" for op, _ in steps)


def _closure(value: Value) -> Closure:
    if not isinstance(value, Closure):
        raise MsOptError("only a function, or a Partial or Switch of functions, can be called")
    return value


@ROWS.row("Partial")
def partial(node: Node) -> Value:
    node.ignore("side_effect_propagate")
    callee, arguments = _closure(node.operand(0)), map(node.operand, range(1, len(node.operands)))
    return replace(callee, items=(*callee.items, *arguments))


@ROWS.row("Switch")
def switch(node: Node) -> Value:
    condition, on_true, on_false = items = tuple(map(node.operand, range(3)))
    if isinstance(on_true, Closure):
        return _Switch("a choice of functions", items, node.name)
    return branch(node.graph, node.name, condition, lambda: on_true, lambda: on_false)


class Calls:
    """Imports the functions of one model where they are called."""

    def __init__(
        self,
        graph: Graph,
        functions: Mapping[str, tuple[Any, Steps]],
        convert: Callable[[Steps], None],
    ) -> None:
        """Takes each function and its steps by its name, and what imports steps."""
        self._graph, self._functions, self._convert = graph, functions, convert
        self._mentions = {
            name: {key for _, node in steps for key in (target(node), *node.input)} & {*functions}
            for name, (_, steps) in functions.items()
        }
        self._loops: list[str] = []
        """The functions whose loops are open, the outermost first."""
        self._inlined: list[str] = []
        """The functions that have been entered since the innermost of those."""

    def call(self, callee: Value, arguments: Sequence[Value] = ()) -> Value:
        if isinstance(callee, _Switch):
            condition, on_true, on_false = callee.items
            sides = lambda: self.call(on_true, arguments), lambda: self.call(on_false, arguments)
            return branch(self._graph, callee.node, condition, *sides)
        name, arguments = _closure(callee).function, (*_closure(callee).items, *arguments)
        function, steps = self._functions[name]
        for op, node in steps:
            if op == "raise":
                raise AlwaysRaisesError(f'raise (node "{node.domain or node.name}")')
        if name in self._loops:
            return _Repeat(f'a recursive call of "{name}"', arguments, name)
        require(name not in self._inlined, _no_loop(name))
        if (side := self._repeating_side(name)) is not None:
            return self._loop(name, arguments, side)
        self._inlined.append(name)
        try:
            return self._run(name, arguments, steps, [info.name for info in function.output])[0]
        finally:
            self._inlined.pop()

    def _run(
        self, name: str, arguments: Sequence[Value], steps: Steps, results: Sequence[str]
    ) -> list[Value]:
        """The values of `results` after some steps of a function."""
        function = self._functions[name][0]
        require(
            (len(function.input), len(function.output)) == (len(arguments), 1),
            f'"{name}" must take {len(arguments)} arguments and have one output',
        )
        with self._graph.scope():
            for info, argument in zip(function.input, arguments, strict=True):
                self._graph.define(info.name, argument, info.name.split(":", 1)[-1])
            self._convert(steps)
            return list(map(self._graph.value, results))

    def _tail(self, name: str) -> int | None:
        """The position of the call whose result a function returns, if only ordering follows it."""
        function, steps = self._functions[name]
        wanted = [info.name for info in function.output]
        for position, (op, node) in reversed(list(enumerate(steps))):
            if op == CALL and list(node.output) == wanted:
                return position
            if op == "Depend" and list(node.output) == wanted:
                wanted = list(node.input[:1])
            elif op not in ("UpdateState", "MakeTuple", "Constant"):
                break
        return None

    def _repeating_side(self, name: str) -> int | None:
        """If `name` is a loop, 0 or 1: the side of its last `Switch` that comes back to it."""
        if (tail := self._tail(name)) is None:
            return None
        steps = self._functions[name][1]
        made_by = {key: (op, node.input) for op, node in steps for key in node.output}
        op, operands = made_by.get(target(steps[tail][1]), ("", ()))
        if op != "Switch":
            return None
        sides = [made_by.get(key, ("", [key]))[1][:1] for key in operands[1:]]
        repeats = [any(self._reaches(key, name) for key in side) for side in sides]
        return repeats.index(True) if sorted(repeats) == [False, True] else None

    def _reaches(self, start: str, goal: str) -> bool:
        """Whether calls lead to `goal` within one iteration of the open loops."""
        pending, seen = [start], set(self._loops)
        while pending:
            if (name := pending.pop()) == goal:
                return True
            if name not in seen:
                seen.add(name)
                pending += self._mentions.get(name, ())
        return False

    def _loop(self, name: str, arguments: tuple[Value, ...], side: int) -> Value:
        steps, tail = self._functions[name][1], self._tail(name) or 0
        last = steps[tail][1]
        node = last.domain or last.name

        def test(current: Value) -> tuple[Value, Value]:
            assert isinstance(current, tuple)
            choice, *rest = self._run(name, current, steps[:tail], [target(last), *last.input])
            if not isinstance(choice, _Switch):
                raise MsOptError(_no_loop(name))
            b = self._graph.builder(node)
            flag = as_flag(b, choice.items[0])
            paths = tuple(
                replace(path, items=(*path.items, *rest))
                for path in map(_closure, choice.items[1:])
            )
            return b(ms.LogicalNotOp(flag)) if side else flag, paths

        def body(paths: Value) -> Value:
            assert isinstance(paths, tuple)
            result = self.call(paths[side])
            if not isinstance(result, _Repeat) or result.function != name:
                raise MsOptError(_no_loop(name))
            return result.items

        outer, self._inlined = self._inlined, []
        self._loops.append(name)
        try:
            paths = loop(self._graph, node, arguments, test, body)
        except AlwaysRaisesError:
            raise MsOptError(f'the loop "{name}" raises an exception in its first round') from None
        finally:
            self._loops.pop()
            self._inlined = outer
        assert isinstance(paths, tuple)
        return self.call(paths[1 - side])


def _no_loop(name: str) -> str:
    return f'"{name}" calls itself, and recursion other than a while loop is not supported'
