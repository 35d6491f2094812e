"""ONNX's matrix products and softmaxes."""

from collections.abc import Callable

from xdsl.ir import SSAValue

from ...dialects import ms
from ...dialects.ms import builders
from ...dialects.ms.core.base import require
from ..common.converters import built_by, tensor
from ..common.node import Converters, Node

CONVERTERS = Converters(MatMul=built_by(builders.matmul, tensor(1)))


@CONVERTERS.register("Gemm")
def gemm(node: Node) -> SSAValue:
    b, x, y, bias = node.b, node.tensor(0), node.tensor(1), node.optional_tensor(2)
    require(ms.rank_of(y) == 2, f"operand 1 must be a matrix, but is {y.type}")
    x = builders.swap_axes(b, x) if node.flag("transA") and ms.rank_of(x) > 1 else x
    y = builders.swap_axes(b, y) if node.flag("transB") else y
    return builders.gemm(b, x, y, bias, node.number("alpha", 1), node.number("beta", 1))


def _along_axis(node: Node, apply: Callable[[SSAValue, int], SSAValue]) -> SSAValue:
    """Before opset 13, a softmax is over all the axes from `axis` on."""
    b, x = node.b, node.tensor(0)
    axis = builders.from_start(node.integer("axis", -1 if node.version >= 13 else 1), ms.rank_of(x))
    if node.version >= 13 or axis == ms.rank_of(x) - 1:
        return apply(x, axis)
    return builders.reshape(b, apply(builders.flatten(b, x, axis), 1), builders.dimensions(b, x))


@CONVERTERS.register("Softmax")
def softmax(node: Node) -> SSAValue:
    return _along_axis(node, lambda x, axis: node.b(ms.SoftmaxOp(x, axis)))


@CONVERTERS.register("LogSoftmax")
def log_softmax(node: Node) -> SSAValue:
    return _along_axis(node, lambda x, axis: node.b(ms.LogSoftmaxOp(x, axis)))


@CONVERTERS.register("Hardmax")
def hardmax(node: Node) -> SSAValue:
    def first_peak(x: SSAValue, axis: int) -> SSAValue:
        b, depth = node.b, builders.size_along(x, axis)
        peaks = b(ms.ArgMaxOp(x, axis))
        return builders.one_hot(b, peaks, depth, b.scalar(1, x), b.scalar(0, x), axis)

    return _along_axis(node, first_peak)
