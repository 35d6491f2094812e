"""Evaluating an op on constants, at a cost that does not grow with the weights."""

from collections.abc import Sequence
from math import prod

from xdsl.ir import Block, Operation, SSAValue

from ....support.limits import MAX_EVALUATED_ELEMENTS, MAX_FOLD_GROWTH, MAX_FOLD_STEPS
from ..core.base import PrimitiveOp, TensorOp
from ..core.builder import CompositeOp
from ..core.types import is_static, shape_of, size_of, tensor
from ..ops.dynamic import DynamicOp
from ..ops.elementwise import ElementwiseOp
from ..ops.movement import ViewOp
from ..ops.quantization import UnpackBitsOp
from .data import INLINE_LIMIT, Derived, Inline, TensorData
from .op import ConstantOp
from .weights import WeightsFile, weights_files


def fold(op: Operation, *, within_budget: bool = True) -> TensorData | None:
    """The data that `op` gives, if its operands are constants and it stays within the budgets.

    Small results and splats are computed now; others become deferred constants.
    """
    if not isinstance(op, TensorOp) or len(op.results) != 1 or not op.operands:
        return None
    if isinstance(op, DynamicOp):
        return None  # It is resolved, which also gives its users their new types.
    known = {v: v.owner.data for v in op.operands if isinstance(v.owner, ConstantOp)}
    if any(value not in known for value in op.operands):
        return None
    data = _fold(op, known, weights_files(op))
    if isinstance(data, Derived) and within_budget and not isinstance(op, UnpackBitsOp):
        limit = MAX_FOLD_GROWTH + sum(_stored_size(known[value]) for value in op.operands)
        return data if data.steps <= MAX_FOLD_STEPS and size_of(op.result) <= limit else None
    return data


def _fold(
    op: Operation, known: dict[SSAValue, TensorData], files: Sequence[WeightsFile]
) -> TensorData | None:
    if isinstance(op, ConstantOp):
        return op.data
    if isinstance(op, CompositeOp):
        with op.scratch_decomposition() as (block, (result,)):
            for inner in block.ops:
                if len(inner.results) != 1 or (data := _fold(inner, known, files)) is None:
                    return None
                known[inner.results[0]] = data
            return known[result]
    if not isinstance(op, PrimitiveOp) or op.symbolic_attributes():
        return None
    operands = [known[value] for value in op.operands]
    if any(prod(data.shape) > max(MAX_EVALUATED_ELEMENTS, _stored_size(data)) for data in operands):
        return _fold_splats(op, operands) if is_static(op.result) else None
    if 0 <= size_of(op.result) <= INLINE_LIMIT:
        try:
            return Inline.of(op.evaluate(*(data.array(files) for data in operands))[0])
        except IndexError:
            return None  # It is an error only if the model comes to run this op.
    # A deferred constant does not name its operands, so it cannot have optional ones.
    if op.has_optionals() or not is_static(op.result):
        return None
    can_be_written = op.dialect_name() == "ms"
    return _fold_splats(op, operands) or (Derived.of(op, operands) if can_be_written else None)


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
