"""Branches and loops. A condition stays the `tensor<i1>` that it is read from."""

from collections.abc import Sequence

import onnx
from onnx import helper
from xdsl.dialects import scf, tensor
from xdsl.ir import Block, SSAValue

from ...dialects import ms
from ...dialects.ms.core.regions import is_condition, terminator
from ...dialects.ms.core.types import BF16, BOOL, I64
from .graph import CONVERTERS, Graph, value_info

register = CONVERTERS.register


@register(tensor.CastOp)
@register(tensor.ExtractOp, when=lambda _, op: is_condition(op))
def same_tensor(g: Graph, op: tensor.CastOp | tensor.ExtractOp) -> str:
    return g.name_of(op.operands[0])


@register(ms.BindSymbolOp)
def bind_symbol(g: Graph, op: ms.BindSymbolOp) -> str:
    g.flags[op.symbol] = g.name_of(g.sizes([op.input]))
    return g.name_of(op.input)


def _described(names: Sequence[str], values: Sequence[SSAValue]) -> list[onnx.ValueInfoProto]:
    pairs = zip(names, values, strict=True)
    return [
        value_info(name, ms.dtype_of(x), ms.shape_of(x))
        if ms.is_tensor(x)
        else value_info(name, BOOL, ())
        for name, x in pairs
    ]


def _can_pass(g: Graph, op: scf.IfOp | scf.WhileOp) -> bool:
    return g.opset >= 16 or BF16 not in map(ms.dtype_of, filter(ms.is_tensor, op.results))


@register(scf.IfOp, when=_can_pass)
def if_(g: Graph, op: scf.IfOp) -> Sequence[str]:
    def branch(block: Block) -> onnx.GraphProto:
        with g.subgraph() as nodes:
            outputs = [g("Identity", name) for name in g.add_block(block)]
        return helper.make_graph(nodes, g.new_name(), [], _described(outputs, op.results))

    on_true, on_false = branch(op.true_region.block), branch(op.false_region.block)
    return g.node("If", [op.cond], len(op.results), then_branch=on_true, else_branch=on_false)


@register(scf.WhileOp, when=_can_pass)
def while_(g: Graph, op: scf.WhileOp) -> Sequence[str]:
    """A Loop tests after its body, so the test is written twice: before the loop, and in it."""
    test, body = op.before_region.block, op.after_region.block
    first = g.add_block(test, list(map(g.name_of, op.arguments)))
    passed = terminator(test).operands
    count, *carried = (g.new_name() for _ in range(1 + len(passed)))
    with g.subgraph() as nodes:
        outputs = [g("Identity", x) for x in g.add_block(test, g.add_block(body, carried[1:]))]
    inputs = [value_info(count, I64, ()), *_described(carried, passed)]
    graph = helper.make_graph(nodes, g.new_name(), inputs, _described(outputs, passed))
    return g.node("Loop", [None, *first], len(op.results), body=graph)
