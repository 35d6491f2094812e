"""ONNX's sequences of tensors. Their length must be known, so they exist only in the importer."""

from collections.abc import Iterable

from xdsl.ir import SSAValue

from ...dialects import ms
from ...dialects.diagnostics import MsOptError
from ...dialects.ms import builders
from ...dialects.ms.builders.checks import parts
from ...dialects.ms.core.base import require
from ..common.control_flow import Bundle
from ..common.node import Converters, Node

CONVERTERS = Converters()


def _sequence(items: Iterable[SSAValue]) -> Bundle:
    return Bundle("a sequence", tuple(items))


def _items(node: Node) -> list[SSAValue]:
    if not isinstance(sequence := node.operand(0), Bundle):
        raise MsOptError("operand 0 must be a sequence")
    return [node.as_tensor(item, "each item") for item in sequence.items]


def _position(node: Node, at: int, count: int, last: int) -> int:
    """In a sequence of `count`. The default is the `last` that is allowed."""
    position = node.integer("position", last, at=at)
    fits = -count <= position <= last
    require(fits and last >= 0, f"a sequence of {count} has no position {position}")
    return position + count if position < 0 else position


CONVERTERS["SequenceConstruct"] = lambda node: _sequence(node.tensors())
CONVERTERS["SequenceLength"] = lambda node: builders.size_value(node.b, len(_items(node)))


@CONVERTERS.register("SequenceEmpty")
def empty(node: Node) -> Bundle:
    node.ignore("dtype")
    return _sequence(())


@CONVERTERS.register("SequenceAt")
def at(node: Node) -> SSAValue:
    items = _items(node)
    return items[_position(node, 1, len(items), len(items) - 1)]


@CONVERTERS.register("SequenceInsert")
def insert(node: Node) -> Bundle:
    items = _items(node)
    items.insert(_position(node, 2, len(items), len(items)), node.tensor(1))
    return _sequence(items)


@CONVERTERS.register("SequenceErase")
def erase(node: Node) -> Bundle:
    items = _items(node)
    del items[_position(node, 1, len(items), len(items) - 1)]
    return _sequence(items)


@CONVERTERS.register("SplitToSequence")
def split(node: Node) -> Bundle:
    """A scalar is the size of each part but the last."""
    b, x, axis, keeps = node.b, node.tensor(0), node.integer("axis", 0), node.flag("keepdims", True)
    if (given := node.optional_tensor(1)) is None and not keeps:
        return _sequence(builders.unstack(b, x, axis))
    if given is not None and ms.rank_of(given):
        return _sequence(builders.split(b, x, axis, node.sizes("split", at=1)))
    size, total = node.integer("split", 1, at=1), builders.size_along(x, axis)
    require(size > 0, f"split must be positive, but is {size}")
    return _sequence(builders.split(b, x, axis, [min(size, total - n) for n in parts(total, size)]))


@CONVERTERS.register("ConcatFromSequence")
def concat(node: Node) -> SSAValue:
    items, axis = _items(node), node.integer("axis")
    require(bool(items), "the sequence is empty")
    if node.flag("new_axis"):
        return builders.stack(node.b, items, axis)
    return node.b(ms.ConcatOp(items, axis))
