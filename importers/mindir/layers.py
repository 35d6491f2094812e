"""MindIR's matrix products, biases, embeddings, softmaxes and LSTM."""

from xdsl.ir import SSAValue

from ...dialects import ms
from ...dialects.ms import builders
from ...dialects.ms.core.base import require
from ..common.converters import integer, unary, with_bias
from ..common.graph import Opaque, Value
from ..common.node import Converters, Node
from .values import converted_input

CONVERTERS = Converters(
    LogSoftmax=unary(ms.LogSoftmaxOp, integer("axis", at=1)),
    Softmax=unary(ms.SoftmaxOp, integer("axis", at=1)),
)

CHANNEL_AXES: dict[int | str, int] = {0: 1, "NCHW": 1, 1: -1, "NHWC": -1}


@CONVERTERS.register("MatMul", "BatchMatMul", "MatMulExt", "BatchMatMulExt", "Mm", "Mv", "Dot")
def matmul(node: Node) -> SSAValue:
    swaps = node.flag("transpose_a", at=2), node.flag("transpose_b", at=3)
    return builders.matmul(node.b, node.tensor(0), node.tensor(1), *swaps)


@CONVERTERS.register("BiasAdd")
def bias_add(node: Node) -> SSAValue:
    b, x, bias = node.b, node.tensor(0), node.tensor(1)
    require(ms.rank_of(bias) == 1, f"the bias must be a vector, but is {bias.type}")
    axis = builders.from_start(node.choice("format", CHANNEL_AXES, "NCHW", at=2), ms.rank_of(x))
    return builders.add_bias(b, x, builders.unsqueeze(b, bias, range(1, ms.rank_of(x) - axis)))


@CONVERTERS.register("Dense")
def dense(node: Node) -> SSAValue:
    weight = node.tensor(1)
    y = builders.matmul(node.b, node.tensor(0), weight, swap_y=ms.rank_of(weight) > 1)
    return with_bias(node, y, 2)


@CONVERTERS.register("Addmm", "Baddbmm")
def add_product(node: Node) -> SSAValue:
    bias, x, y = map(node.tensor, range(3))
    return builders.gemm(node.b, x, y, bias, node.number("alpha", at=4), node.number("beta", at=3))


@CONVERTERS.register("Outer")
def outer(node: Node) -> SSAValue:
    return node.b(ms.MulOp(builders.unsqueeze(node.b, node.tensor(0), [1]), node.tensor(1)))


@CONVERTERS.register("Embedding")
def embedding(node: Node) -> SSAValue:
    require(not node.has("max_norm", 3), "max_norm, which rewrites the table, is not supported")
    # The others serve the gradient and max_norm, and the last is the state token.
    node.ignore(2, 4, 5, 6, "side_effect_mem")
    return node.b(ms.GatherOp(node.tensor(1), node.tensor(0), 0))


@CONVERTERS.register("LogSoftmaxExt")
def casting_log_softmax(node: Node) -> SSAValue:
    return node.b(ms.LogSoftmaxOp(converted_input(node, 2), node.integer("dim", at=1)))


@CONVERTERS.register("LSTM")
def lstm(node: Node) -> Value:
    """One direction of one layer, as `nn.LSTM` exports each on the CPU.

    A flat weight holds the input's matrix, the state's and one bias, with the gates i, f, g, o.
    """
    for name, only in (("num_layers", 1), ("bidirectional", 0), ("proj_size", 0), ("dropout", 0)):
        node.expect(name, only)
    b, (x, h, c, flat) = node.b, map(node.tensor, range(4))
    hidden = node.integer("hidden_size")
    widths = [node.integer("input_size"), hidden, *[1] * node.flag("has_bias")]
    parts = builders.split(b, b.reshape(flat, [-1]), 0, [4 * hidden * width for width in widths])

    def reordered(part: SSAValue) -> SSAValue:
        i, f, g, o = builders.split(b, b.reshape(part, (1, 4 * hidden, -1)), 1, [hidden] * 4)
        return b(ms.ConcatOp([i, o, f, g], 1))

    weight, recurrence, *rest = map(reordered, parts)
    bias = b(ms.PadOp(b.reshape(rest[0], (1, -1)), (0, 0), (0, 4 * hidden))) if rest else None
    y, h, c = b.results(ms.LstmOp(x, weight, recurrence, bias, h, c))
    return builders.squeeze(b, y, [1]), h, c, *[Opaque("an LSTM's buffer for its gradient")] * 2
