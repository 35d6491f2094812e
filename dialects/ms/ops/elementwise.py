"""Ops that compute each element of the result from the same element of each operand.

Operands broadcast as in NumPy and share one element type. Integers wrap around.
"""

from collections.abc import Mapping
from typing import ClassVar

import numpy as np
from xdsl.ir import Attribute, SSAValue
from xdsl.irdl import irdl_op_definition, operand_def

from ..core.attributes import ELEMENT_TYPE, attribute
from ..core.base import PrimitiveOp, common_dtype
from ..core.types import (
    ALL_DTYPES,
    BOOL,
    BOOLS,
    FLOATS,
    NUMBERS,
    Array,
    DType,
    broadcast_shapes,
    dims_of,
    tensor,
)


class ElementwiseOp(PrimitiveOp):
    DTYPES: ClassVar[frozenset[DType]] = FLOATS
    """The element types that the operands may have."""
    IS_PREDICATE: ClassVar[bool] = False
    C_EXPRESSION: ClassVar[str | Mapping[str, str] | None] = None
    """For an op of another dialect: its C, as a format string, or one for each kind of operand.

    `{0}` and so on are the operands, `{f}` is the suffix of C's math functions, and any other field
    is an attribute that is a number. The kinds are "f", "i", "u" and "b", as in `{"iu": ...}`.
    """

    def infer(self) -> Attribute:
        shape = broadcast_shapes(*map(dims_of, self.operands))
        return tensor(shape, self.result_dtype())

    def result_dtype(self) -> DType:
        dtype = common_dtype(self.DTYPES, *self.operands)
        return BOOL if self.IS_PREDICATE else dtype


class UnaryOp(ElementwiseOp):
    input = operand_def()

    def __init__(self, input: SSAValue) -> None:
        super().__init__(input)


class BinaryOp(ElementwiseOp):
    lhs = operand_def()
    rhs = operand_def()
    DTYPES: ClassVar = NUMBERS

    def __init__(self, lhs: SSAValue, rhs: SSAValue) -> None:
        super().__init__(lhs, rhs)


class ComparisonOp(BinaryOp):
    DTYPES: ClassVar = ALL_DTYPES
    IS_PREDICATE: ClassVar = True


@irdl_op_definition
class SelectOp(ElementwiseOp):
    """`on_true` where the condition holds, and `on_false` elsewhere."""

    name = "ms.select"
    condition = operand_def()
    on_true = operand_def()
    on_false = operand_def()

    def __init__(self, condition: SSAValue, on_true: SSAValue, on_false: SSAValue) -> None:
        super().__init__(condition, on_true, on_false)

    def result_dtype(self) -> DType:
        common_dtype(BOOLS, self.condition)
        return common_dtype(ALL_DTYPES, self.on_true, self.on_false)

    @staticmethod
    def compute(condition: Array, on_true: Array, on_false: Array) -> Array:
        return np.where(condition, on_true, on_false)


@irdl_op_definition
class CastOp(ElementwiseOp):
    """Converts to another element type.

    To a float it rounds to nearest, ties to even. From a float to an integer it truncates and
    saturates, and NaN gives 0. Between integers it wraps around. To a boolean it is `x != 0`.
    """

    name = "ms.cast"
    input = operand_def()
    to = attribute(ELEMENT_TYPE)

    def __init__(self, input: SSAValue, to: DType) -> None:
        super().__init__(input, to=to)

    def result_dtype(self) -> DType:
        common_dtype(ALL_DTYPES, self.input)
        return self.to

    @staticmethod
    def compute(x: Array, to: DType) -> Array:
        if x.dtype.kind != "f" or to.kind not in "iu":
            return x.astype(to)
        limits, wide = np.iinfo(to), x.astype(np.float64)
        too_large = wide >= limits.max
        in_range = np.where(too_large | np.isnan(wide), 0, np.maximum(wide, limits.min))
        return np.where(too_large, to.type(limits.max), in_range.astype(to))
