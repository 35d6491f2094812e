"""The ops of MindIR's backward passes. `x` and `y` are the forward op's operand and result."""

from collections.abc import Callable
from math import pi, sqrt

from xdsl.ir import SSAValue

from ...dialects import ms
from ...dialects.ms import builders
from ...dialects.ms.core.base import require
from ..common.node import Converter, Converters, Node
from .layers import CHANNEL_AXES

CONVERTERS = Converters()

Formula = Callable[[ms.GraphBuilder, SSAValue, SSAValue], SSAValue]


def _converter(formula: Formula) -> Callable[[Node], SSAValue]:
    """A formula of the first two operands, in order. Narrow floats round once."""

    def convert(node: Node) -> SSAValue:
        b, first, second = node.b, node.tensor(0), node.tensor(1)
        result = formula(b, builders.widened(b, first), builders.widened(b, second))
        return b.cast(result, ms.dtype_of(first))

    return convert


def gradient(name: str) -> Callable[[Formula], Converter]:
    return lambda formula: CONVERTERS.register(name)(_converter(formula))


def _one_minus(b: ms.GraphBuilder, x: SSAValue) -> SSAValue:
    return b(ms.SubOp(b.scalar(1, x), x))


def _plus(b: ms.GraphBuilder, x: SSAValue, offset: float) -> SSAValue:
    return b(ms.AddOp(x, b.scalar(offset, x)))


def _above(b: ms.GraphBuilder, x: SSAValue, low: float, value: SSAValue) -> SSAValue:
    """`value` where x > low, and 0 elsewhere."""
    return b(ms.SelectOp(b(ms.GreaterOp(x, b.scalar(low, x))), value, b.scalar(0, value)))


@gradient("ReluGrad")
def relu(b: ms.GraphBuilder, dy: SSAValue, y: SSAValue) -> SSAValue:
    return _above(b, y, 0, dy)


@gradient("TanhGrad")
def tanh(b: ms.GraphBuilder, y: SSAValue, dy: SSAValue) -> SSAValue:
    return b(ms.MulOp(dy, _one_minus(b, b(ms.SquareOp(y)))))


@gradient("SigmoidGrad")
def sigmoid(b: ms.GraphBuilder, y: SSAValue, dy: SSAValue) -> SSAValue:
    return b(ms.MulOp(b(ms.MulOp(dy, y)), _one_minus(b, y)))


@gradient("SiLUGrad")
def silu(b: ms.GraphBuilder, dy: SSAValue, x: SSAValue) -> SSAValue:
    gate = b(ms.SigmoidOp(x))
    slope = b(ms.MulOp(gate, _plus(b, b(ms.MulOp(x, _one_minus(b, gate))), 1)))
    return b(ms.MulOp(dy, slope))


@gradient("SqrtGrad")
def square_root(b: ms.GraphBuilder, y: SSAValue, dy: SSAValue) -> SSAValue:
    return b(ms.DivOp(dy, builders.scaled(b, y, 2)))


@gradient("RsqrtGrad")
def reciprocal_square_root(b: ms.GraphBuilder, y: SSAValue, dy: SSAValue) -> SSAValue:
    return b(ms.MulOp(builders.scaled(b, dy, -0.5), b(ms.MulOp(b(ms.SquareOp(y)), y))))


@gradient("ReciprocalGrad")
def reciprocal(b: ms.GraphBuilder, y: SSAValue, dy: SSAValue) -> SSAValue:
    return b(ms.MulOp(b(ms.NegOp(dy)), b(ms.SquareOp(y))))


@gradient("AbsGrad")
def absolute(b: ms.GraphBuilder, x: SSAValue, dy: SSAValue) -> SSAValue:
    is_negative = b(ms.LessOp(x, b.scalar(0, x)))
    return b(ms.SelectOp(is_negative, b(ms.NegOp(dy)), _above(b, x, 0, dy)))


def _gelu(b: ms.GraphBuilder, dy: SSAValue, x: SSAValue) -> SSAValue:
    """Of the tanh approximation, 0.5 · x · (1 + tanh(c · (x + k · x³)))."""
    c, k, square = sqrt(2 / pi), 0.044715, b(ms.SquareOp(x))
    t = b(ms.TanhOp(b(ms.MulOp(x, _plus(b, builders.scaled(b, square, c * k), c)))))
    inner = b(ms.MulOp(x, _plus(b, builders.scaled(b, square, 3 * c * k), c)))
    twice = b(ms.AddOp(_plus(b, t, 1), b(ms.MulOp(_one_minus(b, b(ms.SquareOp(t))), inner))))
    return b(ms.MulOp(dy, builders.scaled(b, twice, 0.5)))


@CONVERTERS.register("GeLUGrad")
def gelu(node: Node) -> SSAValue:
    node.ignore(2)  # y, which follows from x.
    return _converter(_gelu)(node)


@CONVERTERS.register("BiasAddGrad")
def bias_add(node: Node) -> SSAValue:
    dy = node.tensor(0)
    rank = ms.rank_of(dy)
    require(rank >= 2, f"the gradient needs a batch and channels, but is {dy.type}")
    channels = builders.from_start(node.choice("format", CHANNEL_AXES, "NCHW", at=1), rank)
    return node.b(ms.ReduceSumOp(dy, [axis for axis in range(rank) if axis != channels]))
