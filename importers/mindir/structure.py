"""MindIR ops that build and take apart constants and tuples."""

from ...dialects import ms
from ...dialects.diagnostics import MsOptError
from ...dialects.ms import builders
from ...dialects.ms.core.base import require
from ..common.converters import identity
from ..common.graph import Value
from ..common.node import Converters, Node
from .values import converted_input, dtype_attribute

CONVERTERS = Converters(Identity=identity, StopGradient=identity, TensorMove=identity)


@CONVERTERS.register("Constant")
def constant(node: Node) -> Value:
    def placed(value: Value) -> Value:
        if isinstance(value, tuple):
            return tuple(map(placed, value))
        return node.as_tensor(value, "value") if isinstance(value, ms.TensorData) else value

    return placed(node.attribute("value"))


@CONVERTERS.register("MakeTuple", "make_list")
def make_tuple(node: Node) -> Value:
    return tuple(map(node.operand, range(len(node.operands))))


@CONVERTERS.register("TupleGetItem", "list_getitem")
def get_item(node: Node) -> Value:
    items, index = node.operand(0), node.integer("index", at=1)
    if not isinstance(items, tuple):
        raise MsOptError("operand 0 must be a tuple")
    require(-len(items) <= index < len(items), f"a tuple of {len(items)} has no item {index}")
    return items[index]


@CONVERTERS.register("Shape")
def shape(node: Node) -> Value:
    return tuple(builders.dimensions(node.b, node.tensor(0)))


@CONVERTERS.register("ZerosLike", "ZerosLikeExt")
def zeros_like(node: Node) -> Value:
    return node.b(ms.ZerosLikeOp(converted_input(node, 1)))


@CONVERTERS.register("OnesLike", "OnesLikeExt")
def ones_like(node: Node) -> Value:
    x = node.tensor(0)
    dtype = dtype_attribute(node, 1, ms.dtype_of(x))
    return builders.filled(node.b, 1, builders.dimensions(node.b, x), dtype)
