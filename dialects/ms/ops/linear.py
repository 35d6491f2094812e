"""Matrix products, and the feed-forward block that is made of them."""

from collections.abc import Callable, Sequence
from typing import ClassVar, Literal

import numpy as np
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.irdl import AttrSizedOperandSegments, irdl_op_definition, operand_def, opt_operand_def

from ..core.attributes import FLAG, attribute, choice
from ..core.base import PrimitiveOp, common_dtype, require, require_shape, row_major
from ..core.builder import CompositeOp, GraphBuilder
from ..core.types import (
    DYNAMIC,
    FLOATS,
    NUMBERS,
    Array,
    broadcast_shapes,
    dims_of,
    may_equal,
    show,
    tensor,
)
from ..sizes.dims import Dims
from .activations import HardSwishOp
from .binary import AddOp, MulOp
from .quantization import InputQuantization, check_input_quantization, rounded_input
from .reduce import ReduceSumOp
from .unary import GeluOp, QuickGeluOp, Relu6Op, ReluOp, SigmoidOp, SiluOp, TanhOp

Activation = Literal[
    "none", "relu", "relu6", "gelu", "quick_gelu", "silu", "sigmoid", "tanh", "hard_swish"
]

ACTIVATIONS: dict[Activation, Callable[[SSAValue], Operation]] = {
    "relu": ReluOp,
    "relu6": Relu6Op,
    "gelu": GeluOp,
    "quick_gelu": QuickGeluOp,
    "silu": SiluOp,
    "sigmoid": SigmoidOp,
    "tanh": TanhOp,
    "hard_swish": HardSwishOp,
}


def activation_of(op: object) -> tuple[Activation, bool] | None:
    """The name and the `approximate` flag under which a fused op can apply `op`, if it can."""
    for name, op_type in ACTIVATIONS.items():
        if op_type is type(op):
            return name, isinstance(op, GeluOp) and op.approximate
    return None


def activate(b: GraphBuilder, x: SSAValue, activation: Activation, approximate: bool) -> SSAValue:
    """Applies an activation given by name."""
    if approximate:
        require(activation == "gelu", f"only gelu can be approximate, not {activation}")
        return b(GeluOp(x, approximate))
    return x if activation == "none" else b(ACTIVATIONS[activation](x))


@irdl_op_definition
class MatMulOp(PrimitiveOp):
    """[..., M, K] times [..., K, N]. The leading axes broadcast."""

    name = "ms.matmul"
    lhs = operand_def()
    rhs = operand_def()

    def __init__(self, lhs: SSAValue, rhs: SSAValue) -> None:
        super().__init__(lhs, rhs)

    def infer(self) -> Attribute:
        a, b = dims_of(self.lhs), dims_of(self.rhs)
        require(
            min(len(a), len(b)) >= 2 and may_equal(a[-1:], b[-2:-1]),
            f"cannot multiply {show(a)} by {show(b)}",
        )
        shape = (*broadcast_shapes(a[:-2], b[:-2]), a[-2], b[-1])
        return tensor(shape, common_dtype(NUMBERS, *self.operands))

    @staticmethod
    def compute(a: Array, b: Array) -> Array:
        return np.matmul(row_major(a), row_major(b))

    def decompose(self, b: GraphBuilder) -> Sequence[SSAValue]:
        """The same as a product and a sum, for sized operands and a back end without a kernel."""
        left, right = dims_of(self.lhs), dims_of(self.rhs)
        rows = b.reshape(self.lhs, (*left, 1))
        columns = b.reshape(self.rhs, (*right[:-2], 1, *right[-2:]))
        return [b(ReduceSumOp(b(MulOp(rows, columns)), [-2]))]


def projected_shape(
    shape: Dims, names: tuple[str, str], weight: SSAValue, bias: SSAValue | None
) -> Dims:
    """The shape after a linear layer, whose weight and bias are checked under these names."""
    require(len(shape) >= 2, f"the input must have at least two axes, but has {show(shape)}")
    require_shape(names[0], weight, (shape[-1], DYNAMIC))
    width = dims_of(weight)[1]
    require_shape(names[1], bias, (width,))
    return (*shape[:-1], width)


@irdl_op_definition
class LinearOp(CompositeOp):
    """x · weight + bias on the last axis. The weight is [in, out] and the bias [out].

    With `quantize_input`, x is first rounded to 8 bits, which lets integer kernels multiply it by
    a quantised weight. `per_tensor` rounds as `ms.dynamic_quantize` does. `per_block` gives each
    32 features the scale at which their largest magnitude is 127.
    """

    name = "ms.linear"
    input = operand_def()
    weight = operand_def()
    bias = opt_operand_def()
    quantize_input: InputQuantization = attribute(choice(InputQuantization), "none")
    DECOMPOSES_DYNAMIC: ClassVar = True

    def __init__(
        self,
        input: SSAValue,
        weight: SSAValue,
        bias: SSAValue | None = None,
        quantize_input: InputQuantization = "none",
    ) -> None:
        super().__init__(input, weight, bias, quantize_input=quantize_input)

    def infer(self) -> Attribute:
        shape = projected_shape(dims_of(self.input), ("weight", "bias"), self.weight, self.bias)
        check_input_quantization(self.input, self.quantize_input)
        return tensor(shape, common_dtype(FLOATS, *self.operands))

    def decompose(self, b: GraphBuilder) -> Sequence[SSAValue]:
        y = b(MatMulOp(rounded_input(b, self.input, self.quantize_input), self.weight))
        return [y if self.bias is None else b(AddOp(y, self.bias))]


@irdl_op_definition
class FeedForwardOp(CompositeOp):
    """activation(x · w_m + b_m) · w_p + b_p.

    In a gated block, the activation's result is first multiplied by x · w_up + b_up.
    `quantize_input` is that of each `ms.linear`.
    """

    name = "ms.feed_forward"
    input = operand_def()
    w_m = operand_def()
    b_m = opt_operand_def()
    w_p = operand_def()
    b_p = opt_operand_def()
    w_up = opt_operand_def()
    b_up = opt_operand_def()
    activation_type: Activation = attribute(choice(Activation), "gelu")
    approximate = attribute(FLAG, False)
    quantize_input: InputQuantization = attribute(choice(InputQuantization), "none")
    irdl_options = (AttrSizedOperandSegments(as_property=True),)
    POSITIONAL_OPERANDS: ClassVar = 1
    DECOMPOSES_DYNAMIC: ClassVar = True

    def __init__(
        self,
        input: SSAValue,
        *,
        w_m: SSAValue,
        b_m: SSAValue | None = None,
        w_p: SSAValue,
        b_p: SSAValue | None = None,
        w_up: SSAValue | None = None,
        b_up: SSAValue | None = None,
        activation_type: Activation,
        approximate: bool = False,
        quantize_input: InputQuantization = "none",
    ) -> None:
        operands = (input, w_m, b_m, w_p, b_p, w_up, b_up)
        super().__init__(
            *operands,
            activation_type=activation_type,
            approximate=approximate,
            quantize_input=quantize_input,
        )

    def infer(self) -> Attribute | Sequence[Attribute]:
        hidden = projected_shape(dims_of(self.input), ("w_m", "b_m"), self.w_m, self.b_m)
        projected_shape(hidden, ("w_p", "b_p"), self.w_p, self.b_p)
        require(self.b_up is None or self.w_up is not None, "b_up needs w_up")
        require_shape("w_up", self.w_up, dims_of(self.w_m))
        require_shape("b_up", self.b_up, hidden[-1:])
        return super().infer()

    def decompose(self, b: GraphBuilder) -> Sequence[SSAValue]:
        hidden = b(LinearOp(self.input, self.w_m, self.b_m, self.quantize_input))
        hidden = activate(b, hidden, self.activation_type, self.approximate)
        if self.w_up is not None:
            hidden = b(
                MulOp(hidden, b(LinearOp(self.input, self.w_up, self.b_up, self.quantize_input)))
            )
        return [b(LinearOp(hidden, self.w_p, self.b_p, self.quantize_input))]
