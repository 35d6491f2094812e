"""Converters, and makers of converters, that serve more than one format."""

from collections.abc import Callable
from functools import reduce

from xdsl.ir import Operation, SSAValue

from ...dialects import ms
from ...dialects.ms import builders
from .node import Converter, Node


def unary(op: Callable[[SSAValue], Operation]) -> Converter:
    return lambda node: node.b(op(node.tensor(0)))


def binary(op: Callable[[SSAValue, SSAValue], Operation]) -> Converter:
    return lambda node: node.b(op(node.tensor(0), node.tensor(1)))


def variadic(op: Callable[[SSAValue, SSAValue], Operation]) -> Callable[[Node], SSAValue]:
    """Combines any number of tensors from left to right."""
    return lambda node: reduce(lambda x, y: node.b(op(x, y)), node.tensors())


def rounding_once(formula: Callable[[Node, SSAValue], SSAValue]) -> Callable[[Node], SSAValue]:
    """The converter for a formula of operand 0, which computes a narrow float in f32."""

    def convert(node: Node) -> SSAValue:
        x = node.tensor(0)
        return node.b.cast(formula(node, builders.widened(node.b, x)), ms.dtype_of(x))

    return convert


def mish(node: Node, x: SSAValue) -> SSAValue:
    b = node.b
    return b(ms.MulOp(x, b(ms.TanhOp(b(ms.SoftplusOp(x))))))


def softsign(node: Node, x: SSAValue) -> SSAValue:
    b = node.b
    return b(ms.DivOp(x, b(ms.AddOp(b(ms.AbsOp(x)), b.scalar(1, x)))))


@rounding_once
def gated_linear_unit(node: Node, x: SSAValue) -> SSAValue:
    b, axis = node.b, node.integer("axis", at=1)
    value, gate = builders.split(b, x, axis, [builders.size_along(x, axis) // 2] * 2)
    return b(ms.MulOp(value, b(ms.SigmoidOp(gate))))


def identity(node: Node) -> SSAValue:
    return node.tensor(0)


def select(node: Node) -> SSAValue:
    return node.b(ms.SelectOp(node.tensor(0), node.tensor(1), node.tensor(2)))


def expand_dims(node: Node) -> SSAValue:
    return builders.unsqueeze(node.b, node.tensor(0), [node.integer("axis", at=1)])


def transpose(node: Node) -> SSAValue:
    return node.b.transpose(node.tensor(0), node.integers("perm", at=1))
