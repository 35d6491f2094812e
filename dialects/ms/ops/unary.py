"""Elementwise functions of one operand, activations among them."""

import math
from typing import ClassVar

import numpy as np
from xdsl.ir import SSAValue
from xdsl.irdl import irdl_op_definition, operand_def

from ..core.attributes import FLAG, attribute
from ..core.types import BOOLS, NUMBERS, Array
from .elementwise import ElementwiseOp, UnaryOp


def error_function(x: Array) -> Array:
    values = map(math.erf, x.ravel().tolist())
    return np.fromiter(values, x.dtype, x.size).reshape(x.shape)


@irdl_op_definition
class AbsOp(UnaryOp):
    """|x|."""

    name = "ms.abs"
    DTYPES: ClassVar = NUMBERS

    @staticmethod
    def compute(x: Array) -> Array:
        return np.abs(x)


@irdl_op_definition
class NegOp(UnaryOp):
    """-x."""

    name = "ms.neg"
    DTYPES: ClassVar = NUMBERS

    @staticmethod
    def compute(x: Array) -> Array:
        return np.negative(x)


@irdl_op_definition
class SignOp(UnaryOp):
    """-1, 0 or 1. NaN stays NaN."""

    name = "ms.sign"
    DTYPES: ClassVar = NUMBERS

    @staticmethod
    def compute(x: Array) -> Array:
        return np.sign(x)


@irdl_op_definition
class SquareOp(UnaryOp):
    """x²."""

    name = "ms.square"
    DTYPES: ClassVar = NUMBERS

    @staticmethod
    def compute(x: Array) -> Array:
        return x * x


@irdl_op_definition
class CeilOp(UnaryOp):
    """Rounds up."""

    name = "ms.ceil"

    @staticmethod
    def compute(x: Array) -> Array:
        return np.ceil(x)


@irdl_op_definition
class FloorOp(UnaryOp):
    """Rounds down."""

    name = "ms.floor"

    @staticmethod
    def compute(x: Array) -> Array:
        return np.floor(x)


@irdl_op_definition
class RoundOp(UnaryOp):
    """Rounds to the nearest integer, ties to even."""

    name = "ms.round"

    @staticmethod
    def compute(x: Array) -> Array:
        return np.rint(x)


@irdl_op_definition
class ExpOp(UnaryOp):
    """e to the power x."""

    name = "ms.exp"

    @staticmethod
    def compute(x: Array) -> Array:
        return np.exp(x)


@irdl_op_definition
class LogOp(UnaryOp):
    """The natural logarithm."""

    name = "ms.log"

    @staticmethod
    def compute(x: Array) -> Array:
        return np.log(x)


@irdl_op_definition
class SqrtOp(UnaryOp):
    """√x."""

    name = "ms.sqrt"

    @staticmethod
    def compute(x: Array) -> Array:
        return np.sqrt(x)


@irdl_op_definition
class RsqrtOp(UnaryOp):
    """1 / √x."""

    name = "ms.rsqrt"

    @staticmethod
    def compute(x: Array) -> Array:
        return 1 / np.sqrt(x)


@irdl_op_definition
class ReciprocalOp(UnaryOp):
    """1 / x."""

    name = "ms.reciprocal"

    @staticmethod
    def compute(x: Array) -> Array:
        return 1 / x


@irdl_op_definition
class SinOp(UnaryOp):
    """The sine."""

    name = "ms.sin"

    @staticmethod
    def compute(x: Array) -> Array:
        return np.sin(x)


@irdl_op_definition
class CosOp(UnaryOp):
    """The cosine."""

    name = "ms.cos"

    @staticmethod
    def compute(x: Array) -> Array:
        return np.cos(x)


@irdl_op_definition
class ErfOp(UnaryOp):
    """The error function."""

    name = "ms.erf"

    @staticmethod
    def compute(x: Array) -> Array:
        return error_function(x)


@irdl_op_definition
class IsNanOp(UnaryOp):
    """Whether x is NaN."""

    name = "ms.is_nan"
    IS_PREDICATE: ClassVar = True

    @staticmethod
    def compute(x: Array) -> Array:
        return np.isnan(x)


@irdl_op_definition
class LogicalNotOp(UnaryOp):
    """Not x."""

    name = "ms.logical_not"
    DTYPES: ClassVar = BOOLS

    @staticmethod
    def compute(x: Array) -> Array:
        return np.logical_not(x)


@irdl_op_definition
class TanhOp(UnaryOp):
    """The hyperbolic tangent."""

    name = "ms.tanh"

    @staticmethod
    def compute(x: Array) -> Array:
        return np.tanh(x)


@irdl_op_definition
class SigmoidOp(UnaryOp):
    """1 / (1 + exp(-x))."""

    name = "ms.sigmoid"

    @staticmethod
    def compute(x: Array) -> Array:
        return 1 / (1 + np.exp(-x))


@irdl_op_definition
class ReluOp(UnaryOp):
    """max(x, 0). NaN stays NaN."""

    name = "ms.relu"
    DTYPES: ClassVar = NUMBERS

    @staticmethod
    def compute(x: Array) -> Array:
        return np.maximum(x, 0)


@irdl_op_definition
class Relu6Op(UnaryOp):
    """min(max(x, 0), 6). NaN stays NaN."""

    name = "ms.relu6"
    DTYPES: ClassVar = NUMBERS

    @staticmethod
    def compute(x: Array) -> Array:
        return np.clip(x, 0, 6)


@irdl_op_definition
class SiluOp(UnaryOp):
    """x · sigmoid(x), also called swish."""

    name = "ms.silu"

    @staticmethod
    def compute(x: Array) -> Array:
        return x / (1 + np.exp(-x))


@irdl_op_definition
class QuickGeluOp(UnaryOp):
    """x · sigmoid(1.702 x)."""

    name = "ms.quick_gelu"

    @staticmethod
    def compute(x: Array) -> Array:
        return x / (1 + np.exp(-1.702 * x))


@irdl_op_definition
class GeluOp(ElementwiseOp):
    """x/2 · (1 + erf(x/√2)), or if `approximate`, x/2 · (1 + tanh(√(2/π) · (x + 0.044715 x³)))."""

    name = "ms.gelu"
    input = operand_def()
    approximate = attribute(FLAG, False)

    def __init__(self, input: SSAValue, approximate: bool = False) -> None:
        super().__init__(input, approximate=approximate)

    @staticmethod
    def compute(x: Array, approximate: bool) -> Array:
        if approximate:
            return 0.5 * x * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x * x * x)))
        return 0.5 * x * (1 + error_function(x / math.sqrt(2)))
