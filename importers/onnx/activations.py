"""ONNX's activations that have attributes, or take several ops."""

from collections.abc import Callable, Iterator

from xdsl.ir import SSAValue

from ...dialects import ms
from ...dialects.ms import builders
from ...dialects.ms.core.base import require
from ..common.converters import built_by, mish, number, rounding_once, softsign, tensor, unary
from ..common.node import Converter, Converters, Node

CONVERTERS = Converters(
    Elu=unary(ms.EluOp, number("alpha", 1)),
    HardSigmoid=unary(ms.HardSigmoidOp, number("alpha", 0.2), number("beta", 0.5)),
    LeakyRelu=unary(ms.LeakyReluOp, number("alpha", 0.01)),
    Mish=rounding_once(mish),
    PRelu=built_by(builders.prelu, tensor(1)),
    Softsign=rounding_once(softsign),
)


def gelu(node: Node) -> SSAValue:
    approximate = node.choice("approximate", {"none": False, "tanh": True}, "none")
    return node.b(ms.GeluOp(node.tensor(0), approximate))


def swish(node: Node, default_alpha: float = 1) -> SSAValue:
    b, x, alpha = node.b, node.tensor(0), node.number("alpha", default_alpha)
    return b(
        ms.SiluOp(x) if alpha == 1 else ms.MulOp(x, b(ms.SigmoidOp(builders.scaled(b, x, alpha))))
    )


CONVERTERS.update(Gelu=gelu, Swish=swish)
CONVERTERS["GeGLU"] = lambda node: node.b(ms.MulOp(gelu(node), node.tensor(1)))
CONVERTERS["SwiGLU"] = lambda node: node.b(ms.MulOp(swish(node), node.tensor(1)))


@CONVERTERS.register("Selu")
@rounding_once
def selu(node: Node, x: SSAValue) -> SSAValue:
    alpha = node.number("alpha", 1.6732632423543772)
    gamma = node.number("gamma", 1.0507009873554805)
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


def _affine(node: Node) -> SSAValue:
    b, x = node.b, builders.scaled(node.b, node.tensor(0), node.number("alpha", 1))
    return b(ms.AddOp(x, builders.scalar(b, node.number("beta", 0), x)))


def _scaled_tanh(node: Node) -> SSAValue:
    b, x = node.b, builders.scaled(node.b, node.tensor(0), node.number("beta"))
    return builders.scaled(b, b(ms.TanhOp(x)), node.number("alpha"))


def _clip(node: Node) -> SSAValue:
    b, x = node.b, node.tensor(0)
    low, high = (builders.scalar(b, node.number(name), x) for name in ("alpha", "beta"))
    return builders.clip(b, x, low, high)


_NAMED: dict[str, tuple[Converter, int]] = {
    "relu": (unary(ms.ReluOp), 0),
    "sigmoid": (unary(ms.SigmoidOp), 0),
    "tanh": (unary(ms.TanhOp), 0),
    "hardswish": (unary(ms.HardSwishOp), 0),
    "softplus": (unary(ms.SoftplusOp), 0),
    "softsign": (CONVERTERS["Softsign"], 0),
    "elu": (CONVERTERS["Elu"], 1),
    "leakyrelu": (CONVERTERS["LeakyRelu"], 1),
    "thresholdedrelu": (thresholded_relu, 1),
    "affine": (_affine, 2),
    "clip": (_clip, 2),
    "hardsigmoid": (CONVERTERS["HardSigmoid"], 2),
    "scaledtanh": (_scaled_tanh, 2),
}
"""Those that another op's attribute may name, and how many of alpha and beta they take."""


def named_activation(
    node: Node, name: str, alphas: Iterator[float], betas: Iterator[float]
) -> Callable[[SSAValue], SSAValue]:
    """It takes the next alpha and beta if it needs them, or else their defaults."""
    require(name.lower() in _NAMED, f'the activation "{name}" is not supported')
    convert, count = _NAMED[name.lower()]
    sources = [("alpha", alphas), ("beta", betas)][:count]
    attributes = {key: next(values, None) for key, values in sources}
    return lambda x: node.as_tensor(convert(Node(node.graph, node.name, [x], attributes)), name)
