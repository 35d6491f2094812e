"""ONNX's activations that have attributes, or take several ops."""

from xdsl.ir import SSAValue

from ...dialects import ms
from ...dialects.ms import builders
from ..common.converters import mish, rounding_once, softsign
from ..common.node import Converters, Node

CONVERTERS = Converters(Mish=rounding_once(mish), Softsign=rounding_once(softsign))


def gelu(node: Node) -> SSAValue:
    approximate = node.choice("approximate", {"none": False, "tanh": True}, "none")
    return node.b(ms.GeluOp(node.tensor(0), approximate))


def swish(node: Node) -> SSAValue:
    b, x, alpha = node.b, node.tensor(0), node.number("alpha", 1)
    return b(
        ms.SiluOp(x) if alpha == 1 else ms.MulOp(x, b(ms.SigmoidOp(builders.scaled(b, x, alpha))))
    )


CONVERTERS.update(Gelu=gelu, Swish=swish)
CONVERTERS["GeGLU"] = lambda node: node.b(ms.MulOp(gelu(node), node.tensor(1)))
CONVERTERS["SwiGLU"] = lambda node: node.b(ms.MulOp(swish(node), node.tensor(1)))


@CONVERTERS.register("HardSigmoid")
def hard_sigmoid(node: Node) -> SSAValue:
    alpha, beta = node.number("alpha", 0.2), node.number("beta", 0.5)
    return node.b(ms.HardSigmoidOp(node.tensor(0), alpha, beta))


@CONVERTERS.register("Elu")
def elu(node: Node) -> SSAValue:
    return node.b(ms.EluOp(node.tensor(0), node.number("alpha", 1)))


@CONVERTERS.register("LeakyRelu")
def leaky_relu(node: Node) -> SSAValue:
    return node.b(ms.LeakyReluOp(node.tensor(0), node.number("alpha", 0.01)))


@CONVERTERS.register("PRelu")
def prelu(node: Node) -> SSAValue:
    return builders.prelu(node.b, node.tensor(0), node.tensor(1))


@CONVERTERS.register("Selu")
@rounding_once
def selu(node: Node, x: SSAValue) -> SSAValue:
    alpha, gamma = (
        node.number("alpha", 1.6732632423543772),
        node.number("gamma", 1.0507009873554805),
    )
    return builders.scaled(node.b, node.b(ms.EluOp(x, alpha)), gamma)


@CONVERTERS.register("Celu")
@rounding_once
def celu(node: Node, x: SSAValue) -> SSAValue:
    b, alpha = node.b, builders.scalar(node.b, node.number("alpha", 1), x)
    below = b(ms.MulOp(b(ms.Expm1Op(b(ms.DivOp(x, alpha)))), alpha))
    return b(ms.SelectOp(b(ms.LessOp(x, b.scalar(0, x))), below, x))


@CONVERTERS.register("ThresholdedRelu")
def thresholded_relu(node: Node) -> SSAValue:
    b, x = node.b, node.tensor(0)
    passes = b(ms.GreaterOp(x, builders.scalar(b, node.number("alpha", 1), x)))
    return b(ms.SelectOp(passes, x, b.scalar(0, x)))


@CONVERTERS.register("Shrink")
@rounding_once
def shrink(node: Node, x: SSAValue) -> SSAValue:
    b, limit, bias = node.b, node.number("lambd", 0.5), node.number("bias", 0)
    low, high, shift = (builders.scalar(b, value, x) for value in (-limit, limit, bias))
    y = b(ms.SelectOp(b(ms.GreaterOp(x, high)), b(ms.SubOp(x, shift)), b.scalar(0, x)))
    return b(ms.SelectOp(b(ms.LessOp(x, low)), b(ms.AddOp(x, shift)), y))
