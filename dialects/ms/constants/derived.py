"""Constants that follow from others. They are deferred, so no weight is read here."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np
from xdsl.ir import Block

from ... import ms
from ...diagnostics import MsOptError
from ..core.types import F32, NARROW_FLOATS


def derived(build: Callable[..., ms.PrimitiveOp], *operands: ms.TensorData) -> ms.Derived:
    """The result of the op that `build` makes from values like the operands."""
    values = Block(arg_types=[data.type for data in operands]).args
    return ms.Derived.of(build(*values), operands)


def reshaped_data(data: ms.TensorData, shape: ms.Shape) -> ms.TensorData:
    return data if data.shape == shape else derived(partial(ms.ReshapeOp, shape=shape), data)


def rearranged_data(data: ms.TensorData, shape: ms.Shape, perm: Sequence[int]) -> ms.TensorData:
    """Reshaped, and then transposed."""
    return derived(partial(ms.TransposeOp, perm=perm), reshaped_data(data, shape))


def transposed_data(data: ms.TensorData) -> ms.TensorData:
    """With its last two axes swapped. Doing so twice gives the same data again."""
    perm = (*range(len(data.shape) - 2), len(data.shape) - 1, len(data.shape) - 2)
    if isinstance(data, ms.Derived) and getattr(data.op(), "perm", None) == perm:
        return data.operands[0]
    return derived(partial(ms.TransposeOp, perm=perm), data)


def is_transpose(
    matrix: ms.TensorData, table: ms.TensorData, files: Sequence[ms.WeightsFile]
) -> bool:
    """Some exporters store the two apart, and then only their elements tell."""
    matrix, table = narrowed(matrix) or matrix, narrowed(table) or table
    if (matrix.dtype, matrix.shape[::-1]) != (table.dtype, table.shape):
        return False
    with suppress(MsOptError):  # Weights that cannot be read are reported when they are needed.
        a, b = (x.view(f"u{x.itemsize}") for x in (matrix.array(files).T, table.array(files)))
        is_same_memory = a.__array_interface__ == b.__array_interface__
        return is_same_memory or (np.array_equal(a[0], b[0]) and np.array_equal(a, b))
    return False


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
