"""MindIR's matrix products, biases, norms and softmaxes."""

from xdsl.ir import SSAValue

from ...dialects import ms
from ...dialects.ms import _spellings as spell
from .._errors import require
from .._graph import Value
from .._node import Node, Table

ROWS = Table()

CHANNEL_AXES: dict[int | str, int] = {0: 1, "NCHW": 1, 1: -1, "NHWC": -1}


@ROWS.row("MatMul", "BatchMatMul", "MatMulExt", "BatchMatMulExt")
def matmul(node: Node) -> SSAValue:
    swaps = node.flag("transpose_a", at=2), node.flag("transpose_b", at=3)
    return spell.matmul(node.b, node.tensor(0), node.tensor(1), *swaps)


@ROWS.row("BiasAdd")
def bias_add(node: Node) -> SSAValue:
    b, x, bias = node.b, node.tensor(0), node.tensor(1)
    require(ms.rank_of(bias) == 1, f"the bias must be a vector, but is {bias.type}")
    axis = spell.from_start(node.choice("format", CHANNEL_AXES, "NCHW", at=2), ms.rank_of(x))
    return spell.add_bias(b, x, spell.unsqueeze(b, bias, range(1, ms.rank_of(x) - axis)))


@ROWS.row("LayerNorm")
def layer_norm(node: Node) -> Value:
    b, x, gamma, beta = node.b, node.tensor(0), node.tensor(1), node.tensor(2)
    axis, epsilon = node.integer("begin_norm_axis", at=3), node.number("epsilon", at=5)
    start = spell.from_start(node.integer("begin_params_axis", at=4), ms.rank_of(x))
    require(
        ms.rank_of(gamma) == ms.rank_of(beta) == ms.rank_of(x) - start,
        f"gamma and beta must have the axes of {x.type} from {start} on",
    )
    y = spell.norm(b, ms.LayerNormOp, x, gamma, beta, axis, epsilon)
    return y, *spell.moments(b, x, axis)


@ROWS.row("Softmax")
def softmax(node: Node) -> SSAValue:
    return node.b(ms.SoftmaxOp(node.tensor(0), node.integer("axis", at=1)))


@ROWS.row("LogSoftmax")
def log_softmax(node: Node) -> SSAValue:
    return node.b(ms.LogSoftmaxOp(node.tensor(0), node.integer("axis", at=1)))
