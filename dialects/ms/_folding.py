"""Evaluating an op on constants, at a cost that does not grow with the weights."""

from collections.abc import Sequence
from math import prod

from xdsl.ir import Block, Operation

from ._base import PrimitiveOp
from ._constant import ConstantOp
from ._data import INLINE_LIMIT, Derived, Inline, TensorData
from ._elementwise import ElementwiseOp
from ._movement import ViewOp
from ._types import shape_of, size_of, tensor
from ._weights import weights_files

_GROWTH_BUDGET = 1 << 18
"""How many elements a folded constant may have beyond those of its operands."""

_STEP_BUDGET = 100
"""How many ops a lazy view may take. Views are trees, so sharing would double them."""


def fold(op: Operation) -> TensorData | None:
    """The data that `op` gives, if its operands are constants and it stays within the budgets.

    Small results and splats are computed now; others become lazy views.
    """
    if not isinstance(op, PrimitiveOp) or len(op.results) != 1:
        return None
    operands = [v.owner.data for v in op.operands if isinstance(v.owner, ConstantOp)]
    if not operands or len(operands) != len(op.operands):
        return None
    size = size_of(op.result)
    if size <= INLINE_LIMIT:
        try:
            files = weights_files(op)
            return Inline.of(op.evaluate(*(data.array(files) for data in operands))[0])
        except IndexError:
            return None  # It is an error only if the model comes to run this op.
    if (splat := _fold_splats(op, operands)) is not None:
        return splat
    # A view lists its operands without names, so it cannot say which optional ones are there.
    if op.has_optionals() or size > _GROWTH_BUDGET + sum(map(_stored_size, operands)):
        return None
    view = Derived.of(op, operands)
    return view if view.steps <= _STEP_BUDGET else None


def _stored_size(data: TensorData) -> int:
    return 1 if isinstance(data, Inline) and data.element is not None else prod(data.shape)


def _fold_splats(op: PrimitiveOp, operands: Sequence[TensorData]) -> Inline | None:
    found = (data.element for data in operands if isinstance(data, Inline))
    elements = [element for element in found if element is not None]
    if len(elements) != len(operands):
        return None
    if isinstance(op, ViewOp):
        return Inline.splat(elements[0], shape_of(op.result))
    if isinstance(op, ElementwiseOp):
        scalars = Block(arg_types=[tensor((), data.dtype) for data in operands]).args
        return Inline.splat(op.rebuilt(scalars).evaluate(*elements)[0], shape_of(op.result))
    return None
