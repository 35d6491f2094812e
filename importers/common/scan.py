"""A loop of a known number of steps, each of which gives a row of its outputs."""

from collections.abc import Callable, Generator, Sequence
from contextlib import contextmanager

from xdsl.ir import Block, SSAValue

from ...dialects import ms
from ...dialects.ms import builders
from ...dialects.ms.core.base import require
from ...dialects.ms.core.types import I64
from .control_flow import loop
from .graph import Value
from .node import Node

Step = Callable[[SSAValue, Sequence[SSAValue]], Sequence[SSAValue]]
"""From a step's number and the states, to the next states and then a row of each output."""


def carried_tensors(node: Node, value: Value) -> list[SSAValue]:
    assert isinstance(value, tuple)
    return [node.as_tensor(item, "a carried value") for item in value]


@contextmanager
def trial_step(node: Node, states: Sequence[SSAValue], step: Step) -> Generator[Sequence[SSAValue]]:
    """What a step gives for any arguments. It leaves no trace in the IR."""
    block = Block(arg_types=[ms.tensor((), I64), *(x.type for x in states)])
    with node.graph.inside(block):
        results = step(block.args[0], block.args[1:])
    require(len(results) >= len(states), "the body has too few outputs")
    yield results
    block.drop_all_references()


def blank_outputs(
    node: Node, count: ms.Size, states: Sequence[SSAValue], step: Step
) -> list[SSAValue]:
    """Zeros for `count` rows of each output. Dynamic sizes are those that the first step gives."""
    b = node.b
    with trial_step(node, states, step) as results:
        rows = results[len(states) :]
    if not all(map(ms.is_static, rows)):
        rows = step(b.splat(0, (), I64), states)[len(states) :]
    return [
        builders.filled(b, 0, [count, *builders.dimensions(b, x)], ms.dtype_of(x)) for x in rows
    ]


def scan(
    node: Node, count: ms.Size, states: Sequence[SSAValue], step: Step, backwards: bool = False
) -> list[SSAValue]:
    """Runs `count` steps, from the last if `backwards`. Gives the last states, and the outputs."""
    b, end = node.b, 1 + len(states)
    total, one = builders.size_value(b, count), b.splat(1, (), I64)
    last = b(ms.SubOp(total, one))

    def test(carried: Value) -> tuple[Value, Value]:
        return node.b(ms.LessOp(carried_tensors(node, carried)[0], total)), carried

    def body(carried: Value) -> Value:
        b, values = node.b, carried_tensors(node, carried)
        time = b(ms.SubOp(last, values[0])) if backwards else values[0]
        results = b(ms.AddOp(values[0], one)), *step(time, values[1:end])
        pairs = zip(values[end:], results[end:], strict=True)
        return *results[:end], *(b(ms.ScatterNdOp(x, b.reshape(time, [1]), y)) for x, y in pairs)

    initial = b.splat(0, (), I64), *states, *blank_outputs(node, count, states, step)
    return carried_tensors(node, loop(node.graph, node.name, initial, test, body))[1:]
