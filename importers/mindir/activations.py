"""MindIR's activations that have attributes, or that take several ops."""

from functools import partial

from xdsl.ir import SSAValue

from ...dialects import ms
from ...dialects.ms import builders
from ...dialects.ms.core.base import require
from ..common.converters import (
    built_by,
    choice,
    gated_linear_unit,
    mish,
    number,
    rounding_once,
    softsign,
    tensor,
    unary,
)
from ..common.graph import Opaque, Value
from ..common.node import Converters, Node

CONVERTERS = Converters(
    Elu=unary(ms.EluOp, number("alpha", at=1)),
    EluExt=unary(ms.EluOp, number("alpha", at=1)),
    FastGeLU=unary(ms.QuickGeluOp),
    GeluExt=unary(ms.GeluOp, choice("approximate", {0: False, 1: True}, at=1)),
    GLU=gated_linear_unit,
    LeakyReLUExt=unary(ms.LeakyReluOp, number("negative_slope", at=1)),
    Mish=rounding_once(mish),
    MishExt=rounding_once(mish),
    PReLU=built_by(partial(builders.prelu, axis=1), tensor(1)),
    Softplus=unary(ms.SoftplusOp),
    Softsign=rounding_once(softsign),
)

_SELU_ALPHA, _SELU_SCALE = 1.6732632423543772, 1.0507009873554805


@CONVERTERS.register("CeLU")
@rounding_once
def celu(node: Node, x: SSAValue) -> SSAValue:
    b, alpha = node.b, node.number("alpha", at=1)
    require(alpha > 0, f"alpha must be positive, but is {alpha}")
    return builders.scaled(b, b(ms.EluOp(builders.scaled(b, x, 1 / alpha))), alpha)


@CONVERTERS.register("SeLU", "SeLUExt")
@rounding_once
def selu(node: Node, x: SSAValue) -> SSAValue:
    return builders.scaled(node.b, node.b(ms.EluOp(x, _SELU_ALPHA)), _SELU_SCALE)


@CONVERTERS.register("SoftplusExt")
@rounding_once
def softplus(node: Node, x: SSAValue) -> SSAValue:
    """softplus(beta · x) / beta, or x where beta · x is above the threshold."""
    b, beta = node.b, node.number("beta", at=1)
    steep = builders.scaled(b, x, beta)
    is_linear = b(ms.GreaterOp(steep, b.scalar(node.number("threshold", at=2), x)))
    return b(ms.SelectOp(is_linear, x, b(ms.DivOp(b(ms.SoftplusOp(steep)), b.scalar(beta, x)))))


@CONVERTERS.register("LogSigmoid")
def log_sigmoid(node: Node) -> Value:
    b = node.b
    y = b(ms.NegOp(b(ms.SoftplusOp(b(ms.NegOp(node.tensor(0)))))))
    return y, Opaque("LogSigmoid's buffer for its gradient")


@CONVERTERS.register("HShrink")
def hard_shrink(node: Node) -> SSAValue:
    b, x = node.b, node.tensor(0)
    is_small = b(ms.LessEqualOp(b(ms.AbsOp(x)), builders.scalar(b, node.number("lambd", at=1), x)))
    return b(ms.SelectOp(is_small, b.scalar(0, x), x))


@CONVERTERS.register("SoftShrink")
def soft_shrink(node: Node) -> SSAValue:
    b, x, reach = node.b, node.tensor(0), node.number("lambd", at=1)
    require(reach >= 0, f"lambd must not be negative, but is {reach}")
    low, high = builders.scalar(b, -reach, x), builders.scalar(b, reach, x)
    return b(ms.SubOp(x, builders.clip(b, x, low, high)))


@CONVERTERS.register("Threshold")
def threshold(node: Node) -> SSAValue:
    b, x = node.b, node.tensor(0)
    is_low = b(ms.LessEqualOp(x, builders.scalar(b, node.number("threshold", at=1), x)))
    return b(ms.SelectOp(is_low, builders.scalar(b, node.number("value", at=2), x), x))
