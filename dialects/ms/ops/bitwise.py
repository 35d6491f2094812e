"""Elementwise functions of the bits of integers, which are in two's complement."""

from typing import ClassVar

import numpy as np
from xdsl.irdl import irdl_op_definition, traits_def
from xdsl.traits import Commutative

from ..core.types import INTEGERS, Array
from .elementwise import BinaryOp


@irdl_op_definition
class BitwiseAndOp(BinaryOp):
    """The bits that both operands have."""

    name = "ms.bitwise_and"
    DTYPES: ClassVar = INTEGERS
    traits = traits_def(Commutative())

    @staticmethod
    def compute(a: Array, b: Array) -> Array:
        return a & b


@irdl_op_definition
class BitwiseOrOp(BinaryOp):
    """The bits that either operand has."""

    name = "ms.bitwise_or"
    DTYPES: ClassVar = INTEGERS
    traits = traits_def(Commutative())

    @staticmethod
    def compute(a: Array, b: Array) -> Array:
        return a | b


@irdl_op_definition
class BitwiseXorOp(BinaryOp):
    """The bits that just one operand has."""

    name = "ms.bitwise_xor"
    DTYPES: ClassVar = INTEGERS
    traits = traits_def(Commutative())

    @staticmethod
    def compute(a: Array, b: Array) -> Array:
        return a ^ b


@irdl_op_definition
class ShiftLeftOp(BinaryOp):
    """a · 2 to the power b. A negative b shifts every bit out."""

    name = "ms.shift_left"
    DTYPES: ClassVar = INTEGERS

    @staticmethod
    def compute(a: Array, b: Array) -> Array:
        return np.left_shift(a, b)


@irdl_op_definition
class ShiftRightOp(BinaryOp):
    """a / 2 to the power b, rounded down. A negative b shifts every bit out."""

    name = "ms.shift_right"
    DTYPES: ClassVar = INTEGERS

    @staticmethod
    def compute(a: Array, b: Array) -> Array:
        return np.right_shift(a, b)
