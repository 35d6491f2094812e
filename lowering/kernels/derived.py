"""Constants in the forms that kernels take. They are deferred, so no weight is read here."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from xdsl.ir import Block

from ...dialects import ms
from ...dialects.ms.core.types import F32, NARROW_FLOATS


def derived(build: Callable[..., ms.PrimitiveOp], *operands: ms.TensorData) -> ms.Derived:
    """The result of the op that `build` makes from values like the operands."""
    values = Block(arg_types=[data.type for data in operands]).args
    return ms.Derived.of(build(*values), operands)


def reshaped_data(data: ms.TensorData, shape: ms.Shape) -> ms.TensorData:
    return data if data.shape == shape else derived(partial(ms.ReshapeOp, shape=shape), data)


def rearranged_data(data: ms.TensorData, shape: ms.Shape, perm: Sequence[int]) -> ms.TensorData:
    """Reshaped, and then transposed."""
    return derived(partial(ms.TransposeOp, perm=perm), reshaped_data(data, shape))


def narrowed(data: ms.TensorData) -> ms.TensorData | None:
    """The same elements in f16 or bf16, if they are only moved about and widened from that."""
    if not isinstance(data, ms.Derived) or data.dtype != F32:
        return None
    if data.op_type is ms.CastOp:
        return data.operands[0] if data.operands[0].dtype in NARROW_FLOATS else None
    if not issubclass(data.op_type, ms.ViewOp | ms.ConcatOp):
        return None
    operands = tuple(filter(None, map(narrowed, data.operands)))
    if len(operands) < len(data.operands) or len({x.dtype for x in operands}) > 1:
        return None
    return replace(data, dtype=operands[0].dtype, operands=operands)
