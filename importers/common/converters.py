"""Converters, and makers of converters, that serve more than one format."""

from collections.abc import Callable
from functools import partial, reduce
from typing import Concatenate, ParamSpec, TypeVar

from xdsl.ir import Operation, SSAValue

from ...dialects import ms
from ...dialects.ms import builders
from .node import Converter, Node

P = ParamSpec("P")
T = TypeVar("T")

Reader = Callable[[Node], T]
"""Reads one argument: `integer("axis", at=1)` stands for `node.integer("axis", at=1)`."""


def _reader(method: Callable[Concatenate[Node, P], T]) -> Callable[P, Reader[T]]:
    return lambda *args, **kwargs: lambda node: method(node, *args, **kwargs)


choice = _reader(Node.choice)
flag = _reader(Node.flag)
integer = _reader(Node.integer)
integers = _reader(Node.integers)
number = _reader(Node.number)
sizes = _reader(Node.sizes)
tensor = _reader(Node.tensor)


def _one_op(count: int, op: Callable[..., Operation], *attributes: Reader[object]) -> Converter:
    """The converter for an op that takes the first `count` operands, and then `attributes`."""
    return lambda node: node.b(
        op(*map(node.tensor, range(count)), *(read(node) for read in attributes))
    )


unary = partial(_one_op, 1)
binary = partial(_one_op, 2)
ternary = partial(_one_op, 3)


def built_by(
    build: Callable[[ms.GraphBuilder, SSAValue, T], SSAValue], read: Reader[T]
) -> Converter:
    """The converter for a builder that takes operand 0 and one more argument."""
    return lambda node: build(node.b, node.tensor(0), read(node))


def variadic(op: Callable[[SSAValue, SSAValue], Operation]) -> Callable[[Node], SSAValue]:
    """Combines any number of tensors from left to right."""
    return lambda node: reduce(lambda x, y: node.b(op(x, y)), node.tensors())


def rounding_once(formula: Callable[[Node, SSAValue], SSAValue]) -> Callable[[Node], SSAValue]:
    """The converter for a formula of operand 0, which computes a narrow float in f32."""

    def convert(node: Node) -> SSAValue:
        x = node.tensor(0)
        return node.b.cast(formula(node, builders.widened(node.b, x)), ms.dtype_of(x))

    return convert


def with_bias(node: Node, x: SSAValue, at: int) -> SSAValue:
    """x plus the operand at that position, which may be left out."""
    bias = node.optional_tensor(at)
    return x if bias is None else builders.add_bias(node.b, x, bias)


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


def expand_dims(node: Node) -> SSAValue:
    return builders.unsqueeze(node.b, node.tensor(0), [node.integer("axis", at=1)])


def concat(node: Node) -> SSAValue:
    return node.b(ms.ConcatOp(node.tensors(), node.integer("axis")))


cumsum = unary(ms.CumSumOp, integer("axis", at=1), flag("exclusive"), flag("reverse"))
transpose = built_by(ms.GraphBuilder.transpose, integers("perm", at=1))
