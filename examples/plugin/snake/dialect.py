"""The `audio` dialect."""

from typing import ClassVar

import numpy as np
from xdsl.ir import Attribute, Dialect, SSAValue
from xdsl.irdl import irdl_op_definition, operand_def

from ms_opt.dialects import ms


@irdl_op_definition
class SnakeOp(ms.ElementwiseOp):
    """x + sin²(alpha · x) / alpha."""

    name = "audio.snake"
    input = operand_def()
    alpha = ms.attribute(ms.FLOAT, 1.0)
    C_EXPRESSION: ClassVar = "{0} + sin{f}({alpha} * {0}) * sin{f}({alpha} * {0}) / {alpha}"

    def __init__(self, input: SSAValue, alpha: float) -> None:
        super().__init__(input, alpha=alpha)

    def infer(self) -> Attribute:
        ms.require(self.alpha != 0, "alpha must not be 0")
        return super().infer()

    @staticmethod
    def compute(x: ms.Array, alpha: float) -> ms.Array:
        return x + np.sin(alpha * x) ** 2 / alpha


Audio = Dialect("audio", [SnakeOp])
