"""Elementwise functions of two operands. An integer divided by zero gives 0."""

from typing import ClassVar

import numpy as np
from xdsl.irdl import irdl_op_definition, traits_def
from xdsl.traits import Commutative

from ..core.types import BOOLS, Array
from .elementwise import BinaryOp, ComparisonOp


@irdl_op_definition
class AddOp(BinaryOp):
    """a + b."""

    name = "ms.add"
    traits = traits_def(Commutative())

    @staticmethod
    def compute(a: Array, b: Array) -> Array:
        return a + b


@irdl_op_definition
class SubOp(BinaryOp):
    """a - b."""

    name = "ms.sub"

    @staticmethod
    def compute(a: Array, b: Array) -> Array:
        return a - b


@irdl_op_definition
class MulOp(BinaryOp):
    """a · b."""

    name = "ms.mul"
    traits = traits_def(Commutative())

    @staticmethod
    def compute(a: Array, b: Array) -> Array:
        return a * b


@irdl_op_definition
class DivOp(BinaryOp):
    """a / b. Integers truncate towards zero."""

    name = "ms.div"

    @staticmethod
    def compute(a: Array, b: Array) -> Array:
        return a / b if a.dtype.kind == "f" else (a - np.fmod(a, b)) // b


@irdl_op_definition
class FloorDivOp(BinaryOp):
    """a / b, rounded down."""

    name = "ms.floor_div"

    @staticmethod
    def compute(a: Array, b: Array) -> Array:
        return np.floor(a / b) if a.dtype.kind == "f" else a // b


@irdl_op_definition
class ModOp(BinaryOp):
    """The remainder of a / b that has the sign of a, like C's `fmod`."""

    name = "ms.mod"

    @staticmethod
    def compute(a: Array, b: Array) -> Array:
        return np.fmod(a, b)


@irdl_op_definition
class FloorModOp(BinaryOp):
    """The remainder of a / b that has the sign of b, like Python's `%`."""

    name = "ms.floor_mod"

    @staticmethod
    def compute(a: Array, b: Array) -> Array:
        return np.mod(a, b)


@irdl_op_definition
class PowOp(BinaryOp):
    """a to the power b. Integers truncate towards zero."""

    name = "ms.pow"

    @staticmethod
    def compute(a: Array, b: Array) -> Array:
        if a.dtype.kind == "f":
            return np.power(a, b)
        power = np.power(a, np.where(b < 0, b & 1, b))
        return np.where((b < 0) & (np.abs(a) != 1), 0, power)


@irdl_op_definition
class MaximumOp(BinaryOp):
    """The larger operand, or NaN if either is."""

    name = "ms.maximum"
    traits = traits_def(Commutative())

    @staticmethod
    def compute(a: Array, b: Array) -> Array:
        return np.maximum(a, b)


@irdl_op_definition
class MinimumOp(BinaryOp):
    """The smaller operand, or NaN if either is."""

    name = "ms.minimum"
    traits = traits_def(Commutative())

    @staticmethod
    def compute(a: Array, b: Array) -> Array:
        return np.minimum(a, b)


@irdl_op_definition
class EqualOp(ComparisonOp):
    """a == b."""

    name = "ms.equal"
    traits = traits_def(Commutative())

    @staticmethod
    def compute(a: Array, b: Array) -> Array:
        return np.equal(a, b)


@irdl_op_definition
class NotEqualOp(ComparisonOp):
    """a != b."""

    name = "ms.not_equal"
    traits = traits_def(Commutative())

    @staticmethod
    def compute(a: Array, b: Array) -> Array:
        return np.not_equal(a, b)


@irdl_op_definition
class LessOp(ComparisonOp):
    """a < b."""

    name = "ms.less"

    @staticmethod
    def compute(a: Array, b: Array) -> Array:
        return a < b


@irdl_op_definition
class LessEqualOp(ComparisonOp):
    """a <= b."""

    name = "ms.less_equal"

    @staticmethod
    def compute(a: Array, b: Array) -> Array:
        return a <= b


@irdl_op_definition
class GreaterOp(ComparisonOp):
    """a > b."""

    name = "ms.greater"

    @staticmethod
    def compute(a: Array, b: Array) -> Array:
        return a > b


@irdl_op_definition
class GreaterEqualOp(ComparisonOp):
    """a >= b."""

    name = "ms.greater_equal"

    @staticmethod
    def compute(a: Array, b: Array) -> Array:
        return a >= b


@irdl_op_definition
class LogicalAndOp(BinaryOp):
    """a and b."""

    name = "ms.logical_and"
    DTYPES: ClassVar = BOOLS
    traits = traits_def(Commutative())

    @staticmethod
    def compute(a: Array, b: Array) -> Array:
        return a & b


@irdl_op_definition
class LogicalOrOp(BinaryOp):
    """a or b."""

    name = "ms.logical_or"
    DTYPES: ClassVar = BOOLS
    traits = traits_def(Commutative())

    @staticmethod
    def compute(a: Array, b: Array) -> Array:
        return a | b
