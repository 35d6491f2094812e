"""The ops that gradients are accumulated with."""

from collections.abc import Sequence
from typing import ClassVar

import numpy as np
from xdsl.ir import Attribute, SSAValue
from xdsl.irdl import irdl_op_definition, var_operand_def
from xdsl.utils.exceptions import VerifyException

from ..core.base import common_dtype, require
from ..core.types import ALL_DTYPES, NUMBERS, Array, dims_of, dtype_of, may_equal, shape_of
from .elementwise import ElementwiseOp, UnaryOp


@irdl_op_definition
class AddNOp(ElementwiseOp):
    """((a + b) + c) + ..., of terms that have one type. Narrow floats round once, at the end."""

    name = "ms.add_n"
    terms = var_operand_def()
    DTYPES: ClassVar = NUMBERS

    def __init__(self, terms: Sequence[SSAValue]) -> None:
        super().__init__(terms)

    def infer(self) -> Attribute:
        require(bool(self.operands), "there must be at least one term")
        first, *others = self.operand_types
        for other in others:
            is_alike = (shape_of(other), dtype_of(other)) == (shape_of(first), dtype_of(first))
            if not (is_alike and may_equal(dims_of(first), dims_of(other))):
                raise VerifyException(f"the terms must have one type, but have {first} and {other}")
        common_dtype(self.DTYPES, self.operands[0])
        return first

    @staticmethod
    def compute(terms: Sequence[Array]) -> Array:
        total = terms[0]
        for term in terms[1:]:
            total = total + term
        return total


@irdl_op_definition
class ZerosLikeOp(UnaryOp):
    """Zeros of the operand's type, whatever its elements are."""

    name = "ms.zeros_like"
    DTYPES: ClassVar = ALL_DTYPES

    @staticmethod
    def compute(x: Array) -> Array:
        return np.zeros_like(x)
