"""MindIR ops that build and take apart constants and tuples."""

from ...dialects import ms
from ...dialects.diagnostics import MsOptError
from ...dialects.ms import builders as spell
from ..common.converters import identity
from ..common.errors import require
from ..common.graph import Value
from ..common.node import Node, Table
from . import scalars
from .values import dtype_setting

ROWS = Table(scalars.ROWS, Identity=identity, StopGradient=identity, TensorMove=identity)


@ROWS.row("Constant")
def constant(node: Node) -> Value:
    def placed(value: Value) -> Value:
        if isinstance(value, tuple):
            return tuple(map(placed, value))
        return node.as_tensor(value, "value") if isinstance(value, ms.TensorData) else value

    return placed(node.setting("value"))


@ROWS.row("MakeTuple", "make_list")
def make_tuple(node: Node) -> Value:
    return tuple(map(node.operand, range(len(node.operands))))


@ROWS.row("TupleGetItem", "list_getitem")
def get_item(node: Node) -> Value:
    items, index = node.operand(0), node.integer("index", at=1)
    if not isinstance(items, tuple):
        raise MsOptError("operand 0 must be a tuple")
    require(-len(items) <= index < len(items), f"a tuple of {len(items)} has no item {index}")
    return items[index]


@ROWS.row("Shape")
def shape(node: Node) -> Value:
    return tuple(spell.dimensions(node.b, node.tensor(0)))


@ROWS.row("ZerosLike", "ZerosLikeExt")
def zeros_like(node: Node) -> Value:
    x = node.tensor(0)
    return node.b(ms.ZerosLikeOp(node.b.cast(x, dtype_setting(node, 1, ms.dtype_of(x)))))


@ROWS.row("OnesLike", "OnesLikeExt")
def ones_like(node: Node) -> Value:
    x = node.tensor(0)
    return spell.filled(
        node.b, 1, spell.dimensions(node.b, x), dtype_setting(node, 1, ms.dtype_of(x))
    )
