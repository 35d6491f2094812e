"""MindIR's calls, which are inlined. A call of a `Switch` is a branch, or the test of a loop.

A loop is a function that calls itself in tail position. All that follows it is in the functions
that it calls instead.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from ...dialects import ms
from ...dialects.diagnostics import MsOptError
from ...dialects.ms.core.base import require
from ..common.control_flow import UNUSED, AlwaysRaisesError, Bundle, as_flag, branch, loop
from ..common.graph import Graph, Value
from ..common.node import Converters, Node
from .functions import Functions, Steps, node_name, short_name, target

CONVERTERS = Converters()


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


@dataclass(frozen=True)
class _Outcome(Bundle):
    """Whether a loop goes on, the arguments of its next iteration, and else its result."""

    function: str


def closure(function: str) -> Closure:
    return Closure(f'the function "{function}"', (), function)


def _closure(value: Value) -> Closure:
    if not isinstance(value, Closure):
        raise MsOptError("only a function, or a Partial or Switch of functions, can be called")
    return value


@CONVERTERS.register("Partial")
def partial(node: Node) -> Value:
    node.ignore("side_effect_propagate")
    callee, arguments = _closure(node.operand(0)), map(node.operand, range(1, len(node.operands)))
    return replace(callee, items=(*callee.items, *arguments))


@CONVERTERS.register("Switch")
def switch(node: Node) -> Value:
    condition, on_true, on_false = items = tuple(map(node.operand, range(3)))
    if isinstance(on_true, Closure):
        return _Switch("a choice of functions", items, node.name)
    return branch(node.graph, node.name, condition, lambda: on_true, lambda: on_false)


class Calls:
    """Imports the functions of one model where they are called."""

    def __init__(
        self, graph: Graph, functions: Functions, convert: Callable[[Steps], None]
    ) -> None:
        self._graph, self._functions, self._convert = graph, functions, convert
        self._loops: list[str] = []
        """The functions whose loops are open, the outermost first."""
        self._inlined: list[str] = []
        """The functions that have been entered since the innermost of those."""

    def call(self, callee: Value, arguments: Sequence[Value] = ()) -> Value:
        if isinstance(callee, _Switch):
            condition, on_true, on_false = callee.items
            sides = lambda: self.call(on_true, arguments), lambda: self.call(on_false, arguments)
            return branch(self._graph, callee.node, condition, *sides, self._aligned)
        name, arguments = _closure(callee).function, (*_closure(callee).items, *arguments)
        if (node := self._functions[name].raised) is not None:
            raise AlwaysRaisesError(f'raise (node "{node_name(node)}")')
        if name in self._loops:
            return _Repeat(f'a recursive call of "{name}"', arguments, name)
        if self._functions.is_loop(name, self._loops):
            if (side := self._functions.body_side(name, self._loops)) is None:
                return self._loop_with_exits(name, arguments)
            return self._while_loop(name, arguments, side)
        require(name not in self._inlined, _no_loop(name))
        self._inlined.append(name)
        try:
            return self._result(name, arguments)
        finally:
            self._inlined.pop()

    def _result(self, name: str, arguments: Sequence[Value]) -> Value:
        function = self._functions[name]
        outputs = [info.name for info in function.source.output]
        return self._run(name, arguments, function.steps, outputs)[0]

    def _run(
        self, name: str, arguments: Sequence[Value], steps: Steps, results: Sequence[str]
    ) -> list[Value]:
        """The values of `results` after some steps of a function."""
        function = self._functions[name].source
        require(
            (len(function.input), len(function.output)) == (len(arguments), 1),
            f'"{name}" must take {len(arguments)} arguments and have one output',
        )
        with self._graph.scope():
            for info, argument in zip(function.input, arguments, strict=True):
                self._graph.define(info.name, argument, short_name(info.name))
            self._convert(steps)
            return list(map(self._graph.value, results))

    def _while_loop(self, name: str, arguments: tuple[Value, ...], side: int) -> Value:
        """The function is the test, one side of its `Switch` the body, and the other follows."""
        steps, tail = self._functions[name].steps, self._functions[name].tail or 0
        last = steps[tail][1]

        def test(current: Value) -> tuple[Value, Value]:
            assert isinstance(current, tuple)
            choice, *rest = self._run(name, current, steps[:tail], [target(last), *last.input])
            if not isinstance(choice, _Switch):
                raise MsOptError(_no_loop(name))
            b = self._graph.builder(name)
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

        return self.call(self._loop(name, arguments, test, body)[1 - side])

    def _loop_with_exits(self, name: str, arguments: tuple[Value, ...]) -> Value:
        """For `break` and `return`: the whole iteration is the test, and says how it ended."""

        def test(current: Value) -> tuple[Value, Value]:
            assert isinstance(current, tuple)
            goes_on, following, result = _outcome(self._result(name, current), name).items
            return goes_on, (current if following is UNUSED else following, result)

        def body(passed: Value) -> Value:
            assert isinstance(passed, tuple)
            return passed[0]

        result = self._loop(name, arguments, test, body)[1]
        require(result is not UNUSED, f'the loop "{name}" never ends')
        return result

    def _loop(
        self,
        name: str,
        arguments: Value,
        test: Callable[[Value], tuple[Value, Value]],
        body: Callable[[Value], Value],
    ) -> tuple[Value, ...]:
        outer, self._inlined = self._inlined, []
        self._loops.append(name)
        try:
            final = loop(self._graph, name, arguments, test, body)
        except AlwaysRaisesError as error:
            raise MsOptError(f'the loop "{name}" always comes to {error}') from None
        finally:
            self._loops.pop()
            self._inlined = outer
        assert isinstance(final, tuple)
        return final

    def _aligned(self, x: Value, y: Value) -> tuple[Value, Value]:
        """Where only one side of a branch goes round a loop, both say whether they do."""
        if x is UNUSED or y is UNUSED:
            return x, y
        if isinstance(x, _Repeat) and isinstance(y, _Repeat) and x.function == y.function:
            return x, y
        loops = [each.function for each in (x, y) if isinstance(each, _Repeat | _Outcome)]
        if not loops or not set(loops) <= set(self._loops):
            return x, y
        x, y = (_outcome(each, max(loops, key=self._loops.index)) for each in (x, y))
        left, right = self._aligned(x.items[2], y.items[2])
        return replace(x, items=(*x.items[:2], left)), replace(y, items=(*y.items[:2], right))


def _outcome(value: Value, name: str) -> _Outcome:
    """What a path that gives `value` means for the loop `name`."""
    if isinstance(value, _Outcome) and value.function == name:
        return value
    description = f'a recursive call of "{name}" on some paths'
    if isinstance(value, _Repeat) and value.function == name:
        return _Outcome(description, (True, value.items, UNUSED), name)
    return _Outcome(description, (False, UNUSED, value), name)


def _no_loop(name: str) -> str:
    return f'"{name}" calls itself, and recursion other than a while loop is not supported'
