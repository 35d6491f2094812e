"""ONNX's matrix products and softmaxes."""

from collections.abc import Callable

from xdsl.ir import SSAValue

from ...dialects import ms
from ...dialects.ms import builders as spell
from ..common.errors import require
from ..common.node import Node, Table

ROWS = Table()


@ROWS.row("MatMul")
def matmul(node: Node) -> SSAValue:
    return spell.matmul(node.b, node.tensor(0), node.tensor(1))


@ROWS.row("Gemm")
def gemm(node: Node) -> SSAValue:
    b, x, y, bias = node.b, node.tensor(0), node.tensor(1), node.optional_tensor(2)
    require(ms.rank_of(y) == 2, f"operand 1 must be a matrix, but is {y.type}")
    x = spell.swap_axes(b, x) if node.flag("transA") and ms.rank_of(x) > 1 else x
    y = spell.swap_axes(b, y) if node.flag("transB") else y
    return spell.gemm(b, x, y, bias, node.number("alpha", 1), node.number("beta", 1))


def _along_axis(node: Node, apply: Callable[[SSAValue, int], SSAValue]) -> SSAValue:
    """Before opset 13, a softmax is over all the axes from `axis` on."""
    b, x = node.b, node.tensor(0)
    axis = spell.from_start(node.integer("axis", -1 if node.version >= 13 else 1), ms.rank_of(x))
    if node.version >= 13 or axis == ms.rank_of(x) - 1:
        return apply(x, axis)
    return spell.reshape(b, apply(spell.flatten(b, x, axis), 1), spell.dimensions(b, x))


@ROWS.row("Softmax")
def softmax(node: Node) -> SSAValue:
    return _along_axis(node, lambda x, axis: node.b(ms.SoftmaxOp(x, axis)))


@ROWS.row("LogSoftmax")
def log_softmax(node: Node) -> SSAValue:
    return _along_axis(node, lambda x, axis: node.b(ms.LogSoftmaxOp(x, axis)))


@ROWS.row("Hardmax")
def hardmax(node: Node) -> SSAValue:
    def first_peak(x: SSAValue, axis: int) -> SSAValue:
        b, depth = node.b, spell.size_along(x, axis)
        peaks = b(ms.ArgMaxOp(x, axis))
        return spell.one_hot(b, peaks, depth, b.scalar(1, x), b.scalar(0, x), axis)

    return _along_axis(node, first_peak)
