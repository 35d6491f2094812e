"""Lite's matrix products, norms, softmaxes and recurrent layers."""

from xdsl.ir import SSAValue

from ...dialects import ms
from ...dialects.ms import builders
from ...dialects.ms.core.base import require
from ..common.converters import built_by, gated_linear_unit, integer, tensor, unary, with_bias
from ..common.node import Converters, Node
from .activations import activated

CONVERTERS = Converters(
    BiasAdd=built_by(builders.add_bias, tensor(1)),
    GLU=gated_linear_unit,
    LogSoftmax=unary(ms.LogSoftmaxOp, integer("axis")),
    Softmax=unary(ms.SoftmaxOp, integer("axes")),
)

_NCHW, _NHWC = 0, 1


@CONVERTERS.register("MatMulFusion")
def matmul(node: Node) -> SSAValue:
    swaps = node.flag("transpose_a"), node.flag("transpose_b")
    y = builders.matmul(node.b, node.tensor(0), node.tensor(1), *swaps)
    return activated(node, with_bias(node, y, 2))


@CONVERTERS.register("FullConnection")
def fully_connected(node: Node) -> SSAValue:
    node.ignore("has_bias", "axis")  # Lite adds a bias whenever there is one.
    axis = node.integer("axis") if node.flag("use_axis") else None
    y = builders.fully_connected(
        node.b, node.tensor(0), node.tensor(1), node.optional_tensor(2), axis
    )
    return activated(node, y)


@CONVERTERS.register("ScaleFusion")
def scale(node: Node) -> SSAValue:
    x, factor, offset = node.tensor(0), node.tensor(1), node.optional_tensor(2)
    return activated(node, builders.scale(node.b, x, factor, offset, node.integer("axis")))


@CONVERTERS.register("PReLUFusion")
def prelu(node: Node) -> SSAValue:
    """The slopes of a matrix or an image lie along its last axis, whatever their own shape."""
    node.ignore("slope")  # Version 0 repeats the operand.
    b, x, slope = node.b, node.tensor(0), node.tensor(1)
    require(
        not node.flag("channel_shared") or ms.size_of(slope) == 1,
        f"a shared slope must have one element, but is {slope.type}",
    )
    if ms.rank_of(x) not in (2, 4) and 1 < ms.rank_of(slope) <= ms.rank_of(x):
        return builders.prelu(b, x, slope)
    return builders.prelu(b, x, b.reshape(slope, [ms.size_of(slope)]), -1)


@CONVERTERS.register("FusedBatchNorm")
def fused_batch_norm(node: Node) -> SSAValue:
    x, *parameters = map(node.tensor, range(5))
    return builders.batch_norm(node.b, x, parameters, -1, node.number("epsilon"))


@CONVERTERS.register("BatchNorm")
def batch_norm(node: Node) -> SSAValue:
    """Caffe's, which has a mean and a variance but leaves gamma and beta to a Scale."""
    b, (x, mean, variance) = node.b, map(node.tensor, range(3))
    gamma, beta = (builders.filled(b, value, ms.shape_of(mean), ms.dtype_of(x)) for value in (1, 0))
    return builders.batch_norm(b, x, (gamma, beta, mean, variance), -1, node.number("epsilon"))


@CONVERTERS.register("InstanceNorm")
def instance_norm(node: Node) -> SSAValue:
    """The one primitive that follows the format of its input tensor."""
    axis = node.choice("format", {_NCHW: 1, _NHWC: -1})
    x, gamma, beta = map(node.tensor, range(3))
    return builders.instance_norm(node.b, x, gamma, beta, axis, node.number("epsilon"))


@CONVERTERS.register("LayerNormFusion")
def layer_norm(node: Node) -> SSAValue:
    b, x = node.b, node.tensor(0)
    shape = ms.shape_of(x)[builders.from_start(node.integer("begin_params_axis"), ms.rank_of(x)) :]
    # ONNX's parameters may span only the last of these axes.
    gamma, beta = (
        v if v is None or ms.shape_of(v) == shape[-ms.rank_of(v) :] else b.reshape(v, shape)
        for v in map(node.optional_tensor, (1, 2))
    )
    axis, epsilon = node.integer("begin_norm_axis"), node.number("epsilon")
    return builders.norm(b, ms.LayerNormOp, x, gamma, beta, axis, epsilon)


@CONVERTERS.register("L2NormalizeFusion")
def l2_normalize(node: Node) -> SSAValue:
    x = node.tensor(0)
    axes = node.integers("axes") or range(ms.rank_of(x))
    return activated(node, builders.l2_normalize(node.b, x, axes, node.number("epsilon")))


@CONVERTERS.register("LRN")
def local_response_norm(node: Node) -> SSAValue:
    axis = node.choice("region", {"": -1, "ACROSS_CHANNELS": -1})
    bias, alpha, beta = map(node.number, ("bias", "alpha", "beta"))
    return builders.lrn(
        node.b, node.tensor(0), axis, 2 * node.integer("radius") + 1, bias, alpha, beta
    )


@CONVERTERS.register("LSTM")
def lstm(node: Node) -> tuple[SSAValue, ...]:
    """A bias or an initial state that is left out is zero."""
    require(node.integer("layers") in (0, 1), "an LSTM of several layers is not supported")
    x, weight, recurrence = map(node.tensor, range(3))
    bias, *states = map(node.optional_tensor, range(3, 6))
    # The states of one direction may lack its axis.
    h, c = (
        s if s is None or ms.rank_of(s) != 2 else builders.unsqueeze(node.b, s, [0]) for s in states
    )
    direction = "bidirectional" if node.flag("bidirectional") else "forward"
    return tuple(node.b.results(ms.LstmOp(x, weight, recurrence, bias, h, c, direction)))
