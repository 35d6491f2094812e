"""ONNX's `If` and `Loop`, whose attributes are graphs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from xdsl.ir import SSAValue

from ...dialects import ms
from ...dialects.diagnostics import MsOptError
from ...dialects.ms.core.base import require
from ...dialects.ms.core.types import BOOL, I64
from ..common.control_flow import as_flag, branch, loop
from ..common.graph import Opaque, Value
from ..common.node import Converters, Node

CONVERTERS = Converters()


@dataclass(frozen=True)
class Subgraph(Opaque):
    call: Callable[[Sequence[Value]], tuple[SSAValue, ...]]
    """Imports the graph on these inputs, and gives its outputs."""


def _subgraph(node: Node, name: str) -> Subgraph:
    if not isinstance(value := node.attribute(name), Subgraph):
        raise MsOptError(f"{name} must be a graph")
    return value


@CONVERTERS.register("If")
def if_(node: Node) -> Value:
    on_true, on_false = _subgraph(node, "then_branch"), _subgraph(node, "else_branch")
    sides = lambda: on_true.call(()), lambda: on_false.call(())
    return branch(node.graph, node.name, node.tensor(0), *sides)


@CONVERTERS.register("Loop")
def loop_(node: Node) -> Value:
    """The state is the number of the iteration, whether to go on, and the carried values."""
    subgraph, limit, given = _subgraph(node, "body"), *map(node.optional_tensor, (0, 1))
    carried = [node.tensor(index) for index in range(2, len(node.operands))]

    def test(state: Value) -> tuple[Value, Value]:
        assert isinstance(state, tuple)
        b, count = node.b, node.as_tensor(state[0], "the count")
        flag = b.splat(True, (), BOOL) if given is None else as_flag(b, state[1])
        if limit is not None:
            flag = b(ms.LogicalAndOp(flag, b(ms.LessOp(count, b.reshape(limit, ())))))
        return flag, state

    def body(state: Value) -> Value:
        assert isinstance(state, tuple)
        b, count = node.b, node.as_tensor(state[0], "the count")
        outputs = subgraph.call(state)
        require(len(outputs) <= len(state) - 1, "scan outputs are not supported")
        require(len(outputs) == len(state) - 1, "the body has too few outputs")
        following = b(ms.AddOp(count, b.scalar(1, count)))
        return following, as_flag(b, outputs[0]), *outputs[1:]

    require(limit is not None or given is not None, "the loop never ends")
    going = node.b.splat(True, (), BOOL) if given is None else as_flag(node.b, given)
    final = loop(node.graph, node.name, (node.b.splat(0, (), I64), going, *carried), test, body)
    assert isinstance(final, tuple)
    return final[2:]
