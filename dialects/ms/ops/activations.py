"""The activations of image models. NaN stays NaN in all of them."""

import numpy as np
from xdsl.ir import SSAValue
from xdsl.irdl import irdl_op_definition, operand_def

from ..core.attributes import FLOAT, attribute
from ..core.types import Array
from .elementwise import ElementwiseOp, UnaryOp


@irdl_op_definition
class EluOp(ElementwiseOp):
    """alpha · (exp(x) - 1) where x is negative, and x elsewhere."""

    name = "ms.elu"
    input = operand_def()
    alpha = attribute(FLOAT, 1.0)

    def __init__(self, input: SSAValue, alpha: float = 1.0) -> None:
        super().__init__(input, alpha=alpha)

    @staticmethod
    def compute(x: Array, alpha: float) -> Array:
        return np.where(x < 0, alpha * np.expm1(x), x)


@irdl_op_definition
class LeakyReluOp(ElementwiseOp):
    """alpha · x where x is negative, and x elsewhere."""

    name = "ms.leaky_relu"
    input = operand_def()
    alpha = attribute(FLOAT)

    def __init__(self, input: SSAValue, alpha: float) -> None:
        super().__init__(input, alpha=alpha)

    @staticmethod
    def compute(x: Array, alpha: float) -> Array:
        return np.where(x < 0, alpha * x, x)


@irdl_op_definition
class HardSigmoidOp(ElementwiseOp):
    """alpha · x + beta, clipped to [0, 1]. The defaults make it relu6(x + 3) / 6."""

    name = "ms.hard_sigmoid"
    input = operand_def()
    alpha = attribute(FLOAT, 1 / 6)
    beta = attribute(FLOAT, 0.5)

    def __init__(self, input: SSAValue, alpha: float = 1 / 6, beta: float = 0.5) -> None:
        super().__init__(input, alpha=alpha, beta=beta)

    @staticmethod
    def compute(x: Array, alpha: float, beta: float) -> Array:
        return np.clip(alpha * x + beta, 0, 1)


@irdl_op_definition
class HardSwishOp(UnaryOp):
    """x · relu6(x + 3) / 6."""

    name = "ms.hard_swish"

    @staticmethod
    def compute(x: Array) -> Array:
        return x * (np.clip(x + 3, 0, 6) / 6)


@irdl_op_definition
class SoftplusOp(UnaryOp):
    """log(1 + exp(x)), without overflow."""

    name = "ms.softplus"

    @staticmethod
    def compute(x: Array) -> Array:
        return np.logaddexp(x, 0)
