"""Normalisation over the last axis."""

from collections.abc import Sequence

import numpy as np
from xdsl.ir import Attribute, SSAValue
from xdsl.irdl import AttrSizedOperandSegments, irdl_op_definition, operand_def, opt_operand_def

from ..core.attributes import FLOAT, attribute
from ..core.base import PrimitiveOp, common_dtype, require, require_shape, row_major
from ..core.builder import GraphBuilder
from ..core.types import FLOATS, Array, dims_of, tensor
from .binary import AddOp, DivOp, MulOp, SubOp
from .reduce import ReduceMeanOp
from .unary import SqrtOp, SquareOp


class NormOp(PrimitiveOp):
    """`gamma` and `beta` have one element for each position on the last axis."""

    input = operand_def()
    gamma = opt_operand_def()
    beta = opt_operand_def()
    epsilon = attribute(FLOAT)
    irdl_options = (AttrSizedOperandSegments(as_property=True),)

    def __init__(
        self,
        input: SSAValue,
        gamma: SSAValue | None = None,
        beta: SSAValue | None = None,
        *,
        epsilon: float,
    ) -> None:
        super().__init__(input, gamma, beta, epsilon=epsilon)

    def infer(self) -> Attribute:
        shape = dims_of(self.input)
        require(len(shape) >= 1, "the input must have an axis to normalise over, but is a scalar")
        require_shape("gamma", self.gamma, shape[-1:])
        require_shape("beta", self.beta, shape[-1:])
        return tensor(shape, common_dtype(FLOATS, *self.operands))

    def decompose(self, b: GraphBuilder) -> Sequence[SSAValue]:
        """The same in elementwise ops and reductions, for a back end without a kernel for it."""
        x = self.input
        if isinstance(self, LayerNormOp):
            x = b(SubOp(x, b(ReduceMeanOp(x, [-1], keep_dims=True))))
        variance = b(ReduceMeanOp(b(SquareOp(x)), [-1], keep_dims=True))
        y = b(DivOp(x, b(SqrtOp(b(AddOp(variance, b.scalar(self.epsilon, x)))))))
        y = y if self.gamma is None else b(MulOp(y, self.gamma))
        return [y if self.beta is None else b(AddOp(y, self.beta))]


def normalise(x: Array, gamma: Array | None, beta: Array | None, epsilon: float) -> Array:
    y = x / np.sqrt(np.sum(row_major(x * x), -1, keepdims=True) / x.shape[-1] + epsilon)
    y = y if gamma is None else y * gamma
    return y if beta is None else y + beta


@irdl_op_definition
class RmsNormOp(NormOp):
    """x / √(mean(x²) + epsilon) · gamma + beta."""

    name = "ms.rms_norm"

    @staticmethod
    def compute(x: Array, gamma: Array | None, beta: Array | None, epsilon: float) -> Array:
        return normalise(x, gamma, beta, epsilon)


@irdl_op_definition
class LayerNormOp(NormOp):
    """The RMS norm of x - mean(x). The mean goes first, so a large one cancels nothing."""

    name = "ms.layer_norm"

    @staticmethod
    def compute(x: Array, gamma: Array | None, beta: Array | None, epsilon: float) -> Array:
        mean = np.sum(row_major(x), -1, keepdims=True) / x.shape[-1]
        return normalise(x - mean, gamma, beta, epsilon)
