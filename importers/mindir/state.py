"""MindIR's reads and writes of parameters, and the ops that order them.

A parameter that nothing writes is a constant. If none is written, no state op is imported.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any

from xdsl.ir import Operation, SSAValue

from ...dialects import ms
from ...dialects.diagnostics import MsOptError
from ...dialects.ms.core.base import require
from ..common.graph import Graph, Value
from ..common.node import Converter, Converters, Node
from ..common.shapes import FIX_SHAPES
from .values import MONAD

CONVERTERS = Converters()

_ASSIGNMENTS = ("Assign", "AssignAdd", "AssignSub")


class Parameters:
    """Finds the weights that a graph writes, and gives nodes their operands accordingly."""

    def __init__(
        self, graph: Graph, names: dict[str, str], nodes: Iterable[tuple[str, Any]]
    ) -> None:
        """Takes the name of each weight by its key, and each node after its op."""
        self._graph, self._names = graph, names
        self._weights = {key: key for key in names}
        """The weight that a key stands for, where a node takes a parameter and not its value."""
        self._written: set[str] = set()
        self._declared: dict[str, SSAValue] = {}
        for op, node in nodes:
            if op in (*_ASSIGNMENTS, "Depend") and node.input and node.input[0] in self._weights:
                weight = self._weights[node.input[0]]
                self._weights.update(dict.fromkeys(node.output, weight))
                if op != "Depend":
                    self._written.add(weight)

    def operands(self, op: str, keys: Sequence[str]) -> list[Value]:
        operands: list[Value] = []
        for index, key in enumerate(keys):
            takes_parameter = index == 0 and op in (*_ASSIGNMENTS, "Load")
            if takes_parameter and self._weights.get(key) in self._written:
                operands.append(self._parameter(self._weights[key]))
                continue
            value = self.value(key)
            if self._written and (value == MONAD or _is_token(value)):
                token = self._start if value == MONAD else value
                value = token if op in CONVERTERS else MONAD
            operands.append(value)
        return operands

    def operands_in_function(self, op: str, keys: Sequence[str]) -> list[Value]:
        """A function gets the values that parameters have when it is called, and no tokens."""
        require(op not in _ASSIGNMENTS, "assignments in or after control flow are not supported")
        require(
            self._written.isdisjoint(keys),
            "a function can read a parameter that the model assigns only as an argument",
        )
        return [MONAD if _is_token(value) else value for value in map(self._graph.value, keys)]

    def value(self, key: str) -> Value:
        """A written weight that is used without a `Load` is read where it is used."""
        if key not in self._written:
            return self._graph.value(key)
        return self._graph.builder(self._names[key])(ms.LoadOp(self._parameter(key), self._start))

    @cached_property
    def _start(self) -> SSAValue:
        token = self._graph.builder("U")(ms.InitialStateOp())
        token.name_hint = "start"
        return token

    def _parameter(self, key: str) -> SSAValue:
        if key not in self._declared:
            initial, name = self._graph.value(key), self._names[key]
            assert isinstance(initial, SSAValue)
            is_unique = sum(self._names[other] == name for other in self._written) == 1
            parameter = ms.ParameterOp(initial, name if is_unique else key)
            self._declared[key] = self._graph.builder(name)(parameter)
            parameter.result.name_hint = initial.name_hint
        return self._declared[key]


def _is_token(value: Value) -> bool:
    return isinstance(value, SSAValue) and isinstance(value.type, ms.StateType)


def _is_parameter(value: Value) -> bool:
    return isinstance(value, SSAValue) and isinstance(value.type, ms.RefType)


def _token(node: Node, index: int) -> SSAValue:
    token = node.operand(index)
    require(_is_token(token), f"operand {index} must be a state token")
    return node.tensor(index)


def _computed(value: Value) -> Iterator[SSAValue]:
    """What there is to wait for in a value or a tuple."""
    if isinstance(value, tuple):
        for item in value:
            yield from _computed(item)
    elif isinstance(value, SSAValue) and not isinstance(value.owner, ms.ConstantOp):
        yield value


@CONVERTERS.register("Load")
def load(node: Node) -> Value:
    node.ignore(1, "side_effect_propagate")
    if not _is_parameter(node.operand(0)):
        return node.operand(0)
    return node.b(ms.LoadOp(node.tensor(0), _token(node, 1)))


def assignment(combine: Callable[[SSAValue, SSAValue], Operation] | None) -> Converter:
    def convert(node: Node) -> SSAValue:
        node.ignore("side_effect_mem")
        parameter, value = node.tensor(0), node.tensor(1)
        if not isinstance(parameter.type, ms.RefType):
            raise MsOptError("operand 0 must be one of the model's parameters")
        b, content, state = node.b, parameter.type.content, _token(node, 2)
        require(ms.is_static(value), f"the value is {value.type}; {FIX_SHAPES}")
        if ms.size_of(value) == ms.size_of(content) == 1:  # MindSpore mixes [] and [1].
            value = b.reshape(value, ms.shape_of(content))
        require(value.type == content, f"the parameter is {content}, but the value {value.type}")
        if combine is not None:
            value = b(combine(b(ms.LoadOp(parameter, state)), value))
        return b(ms.AssignOp(parameter, value, state))

    return convert


CONVERTERS.update(
    Assign=assignment(None), AssignAdd=assignment(ms.AddOp), AssignSub=assignment(ms.SubOp)
)


@CONVERTERS.register("UpdateState")
def update_state(node: Node) -> Value:
    node.ignore(*range(len(node.operands)))
    if not _is_token(node.operand(0)):
        return MONAD
    return node.b(ms.UpdateStateOp(node.tensor(0), list(_computed(tuple(node.operands[1:])))))


@CONVERTERS.register("Depend")
def depend(node: Node) -> Value:
    """Only a token is worth waiting for: other values have no effects."""
    node.ignore("side_effect_propagate")

    def waiting(value: Value) -> Value:
        if isinstance(value, tuple):
            return tuple(map(waiting, value))
        if isinstance(value, SSAValue) and not isinstance(value.owner, ms.ConstantOp):
            return node.b(ms.DependOp(value, [node.tensor(1)]))
        return value

    return waiting(node.operand(0)) if _is_token(node.operand(1)) else node.operand(0)
