"""The ops with which `mint` takes a view of a tensor.

Here a view is a value. That is the same thing, because the ops that write in place are refused.
"""

from collections.abc import Callable

from xdsl.ir import SSAValue

from ...dialects import ms
from ...dialects.ms import builders
from ...dialects.ms.core.base import require
from ...dialects.ms.core.types import product
from ..common.converters import identity
from ..common.graph import Value
from ..common.node import Converter, Converters, Node
from . import movement
from .values import MONAD

CONVERTERS = Converters(Clone=identity, Contiguous=identity)


def view(name: str) -> Callable[[Converter], Converter]:
    """Registers an op whose node may end in a state token, which orders it among writes."""

    def add(of_operands: Converter) -> Converter:
        def convert(node: Node) -> Value:
            is_assigned = isinstance(node.tensor(0).owner, ms.LoadOp)
            require(not is_assigned, "a view of a parameter that is assigned is not supported")
            node.ignore("side_effect_mem")
            if node.operands[-1] == MONAD:
                node.ignore(len(node.operands) - 1)
            return of_operands(node)

        return CONVERTERS.register(name)(convert)

    return add


view("BroadcastToView")(movement.CONVERTERS["BroadcastTo"])
view("ExpandDimsView")(movement.CONVERTERS["ExpandDims"])
view("TransposeView")(movement.CONVERTERS["Transpose"])


@view("TransposeExtView")
def swap_axes(node: Node) -> SSAValue:
    axes = node.integer("dim0", at=1), node.integer("dim1", at=2)
    return builders.swap_axes(node.b, node.tensor(0), *axes)


@CONVERTERS.register("TExt")
def reverse_axes(node: Node) -> SSAValue:
    return node.b.transpose(node.tensor(0), range(ms.rank_of(node.tensor(0)))[::-1])


@view("UnstackExtView")
def unstack(node: Node) -> Value:
    return builders.unstack(node.b, node.tensor(0), node.integer("dim", at=1))


@view("SelectExtView")
def select(node: Node) -> SSAValue:
    x, axis, index = node.tensor(0), node.integer("dim", at=1), node.integer("index", at=2)
    index += builders.size_along(x, axis) if index < 0 else 0
    return builders.squeeze(node.b, builders.window(node.b, x, [index], [1], [axis]), [axis])


@view("NarrowView")
def narrow(node: Node) -> SSAValue:
    x, axis, start = node.tensor(0), node.integer("dim", at=1), node.integer("start", at=2)
    start += builders.size_along(x, axis) if start < 0 else 0
    return builders.window(node.b, x, [start], [node.integer("length", at=3)], [axis])


@view("SplitWithSizeView")
def split_into_sizes(node: Node) -> Value:
    sizes = node.integers("split_size", at=1)
    return builders.split(node.b, node.tensor(0), node.integer("dim", at=2), sizes)


def _split_evenly(node: Node, part_size: Callable[[int, int], int]) -> Value:
    """The last part may be smaller. `part_size` takes the size of the axis and operand 1."""
    x, number, axis = node.tensor(0), node.integer("operand 1", at=1), node.integer("dim", at=2)
    total = builders.size_along(x, axis)
    require(number > 0 and total > 0, f"cannot split {total} elements by {number}")
    size = part_size(total, number)
    sizes = [min(size, total - at) for at in builders.parts(total, size)]
    return builders.split(node.b, x, axis, sizes)


@view("SplitTensorView")
def split_by_size(node: Node) -> Value:
    return _split_evenly(node, lambda _, size: size)


@view("ChunkView")
def split_by_count(node: Node) -> Value:
    return _split_evenly(node, lambda total, count: -(-total // count))


@CONVERTERS.register("FlattenExt")
def flatten(node: Node) -> SSAValue:
    x = node.tensor(0)
    shape = ms.shape_of(x) or (1,)
    first = builders.from_start(node.integer("start_dim", at=1), len(shape))
    last = builders.from_start(node.integer("end_dim", at=2), len(shape))
    require(first <= last, f"cannot flatten the axes from {first} to {last}")
    return node.b.reshape(x, (*shape[:first], product(shape[first : last + 1]), *shape[last + 1 :]))
