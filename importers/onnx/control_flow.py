"""ONNX's `If`, `Loop` and `Scan`, whose attributes are graphs."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from xdsl.ir import SSAValue

from ...dialects import ms
from ...dialects.diagnostics import MsOptError
from ...dialects.ms import builders
from ...dialects.ms.core.base import require
from ...dialects.ms.core.types import BOOL, I64, may_equal
from ...dialects.ms.ops.layout import inverse
from ..common.control_flow import as_flag, branch, loop
from ..common.graph import Opaque, Value
from ..common.node import Converters, Node
from ..common.scan import blank_outputs, carried_tensors, scan, trial_step

CONVERTERS = Converters()


@dataclass(frozen=True)
class Subgraph(Opaque):
    call: Callable[[Sequence[Value]], tuple[SSAValue, ...]]
    """Imports the graph on these inputs, and gives its outputs."""
    input_ranks: tuple[int, ...]
    """As it declares them, and 0 where it does not."""
    output_count: int


def _subgraph(node: Node, name: str) -> Subgraph:
    if not isinstance(value := node.attribute(name), Subgraph):
        raise MsOptError(f"{name} must be a graph")
    return value


@CONVERTERS.register("If")
def if_(node: Node) -> Value:
    on_true, on_false = _subgraph(node, "then_branch"), _subgraph(node, "else_branch")
    sides = lambda: on_true.call(()), lambda: on_false.call(())
    return branch(node.graph, node.name, node.tensor(0), *sides)


@CONVERTERS.register("Scan")
def scan_(node: Node) -> Value:
    require(node.version > 8, "the batched Scan of opset 8 is not supported")
    b, subgraph, operands = node.b, _subgraph(node, "body"), node.tensors()
    kept = len(operands) - node.integer("num_scan_inputs")
    require(0 <= kept < len(operands), "num_scan_inputs does not fit the operands")

    def arranged(
        values: Sequence[SSAValue], side: str
    ) -> Iterator[tuple[SSAValue, list[int], int]]:
        """Each value, its axes with the scanned one first, and whether it is scanned backwards."""
        lists = [
            node.integers(f"scan_{side}_{x}", [0] * len(values)) for x in ("axes", "directions")
        ]
        require(all(len(x) == len(values) for x in lists), f"there are {len(values)} scan {side}s")
        for x, axis, backwards in zip(values, *lists, strict=True):
            axis = builders.from_start(axis, ms.rank_of(x))
            yield x, [axis, *range(axis), *range(axis + 1, ms.rank_of(x))], backwards

    inputs = [
        builders.flip(b, b.transpose(x, perm), [0] if backwards else [])
        for x, perm, backwards in arranged(operands[kept:], "input")
    ]
    for x in inputs:
        require(may_equal(ms.shape_of(x)[:1], ms.shape_of(inputs[0])[:1]), "the lengths differ")

    def step(time: SSAValue, states: Sequence[SSAValue]) -> Sequence[SSAValue]:
        return subgraph.call([*states, *(node.b(ms.GatherOp(x, time)) for x in inputs)])

    results = scan(node, builders.dimension(b, inputs[0], 0), operands[:kept], step)
    outputs = (
        b.transpose(builders.flip(b, x, [0] if backwards else []), inverse(perm))
        for x, perm, backwards in arranged(results[kept:], "output")
    )
    return *results[:kept], *outputs


@CONVERTERS.register("Loop")
def loop_(node: Node) -> Value:
    """The state is the number of the iteration, whether to go on, and the carried values.

    Scan outputs are written in place if the loop is sure to reach its limit, and else they grow.
    """
    subgraph, limit, given = _subgraph(node, "body"), *map(node.optional_tensor, (0, 1))
    require(limit is not None or given is not None, "the loop never ends")
    b, carried = node.b, [node.tensor(index) for index in range(2, len(node.operands))]
    true, end = b.splat(True, (), BOOL), 2 + len(carried)

    def iteration(count: SSAValue, going: SSAValue, *states: SSAValue) -> Sequence[SSAValue]:
        """The body may declare either of the two scalars as a vector of one element."""
        ranks = *subgraph.input_ranks, 0, 0
        scalars = node.b.reshape(count, [1] * ranks[0]), node.b.reshape(going, [1] * ranks[1])
        return subgraph.call([*scalars, *states])

    def step(count: SSAValue, states: Sequence[SSAValue]) -> Sequence[SSAValue]:
        return iteration(count, true, *states)[1:]

    grown: list[SSAValue] = []
    if subgraph.output_count > 1 + len(carried):
        with trial_step(node, carried, lambda i, states: iteration(i, true, *states)) as results:
            goes_on = given is None or all(_is_true(node, x) for x in (given, results[0]))
        if goes_on and limit is not None:
            count = builders.size_product(b, node.sizes("M", at=0))
            if isinstance(count, SSAValue):
                return tuple(scan(node, b(ms.MaximumOp(count, b.scalar(0, count))), carried, step))
            return tuple(scan(node, max(count, 0), carried, step))
        grown = blank_outputs(node, 0, carried, step)

    def test(state: Value) -> tuple[Value, Value]:
        b, (count, going, *_) = node.b, carried_tensors(node, state)
        flag = true if given is None else going
        if limit is not None:
            flag = b(ms.LogicalAndOp(flag, b(ms.LessOp(count, b.reshape(limit, ())))))
        return flag, state

    def body(state: Value) -> Value:
        b, values = node.b, carried_tensors(node, state)
        outputs = iteration(*values[:end])
        require(len(outputs) == len(values) - 1, "the body has too few outputs")
        rows = (builders.unsqueeze(b, row, [0]) for row in outputs[end - 1 :])
        longer = (b(ms.ConcatOp(pair, 0)) for pair in zip(values[end:], rows, strict=True))
        following = b(ms.AddOp(values[0], b.scalar(1, values[0])))
        return following, as_flag(b, outputs[0]), *outputs[1 : end - 1], *longer

    initial = b.splat(0, (), I64), true if given is None else as_flag(b, given), *carried, *grown
    return tuple(carried_tensors(node, loop(node.graph, node.name, initial, test, body))[2:])


def _is_true(node: Node, flag: SSAValue) -> bool:
    return (known := node.graph.evaluate(flag)) is not None and bool(known.all())
