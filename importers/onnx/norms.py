"""ONNX's normalisations. A narrow float is rounded once."""

from onnx import TensorProto
from xdsl.ir import SSAValue

from ...dialects import ms
from ...dialects.ms import builders
from ...dialects.ms.core.types import F32
from ..common.converters import rounding_once
from ..common.node import Converters, Node

CONVERTERS = Converters()


def _epsilon(node: Node) -> float:
    # Norms of narrow floats are always computed in f32.
    node.expect("stash_type", TensorProto.FLOAT)
    return node.number("epsilon", 1e-5)


@CONVERTERS.register("LayerNormalization")
def layer_norm(node: Node) -> tuple[SSAValue, ...]:
    b, x, axis, epsilon = node.b, node.tensor(0), node.integer("axis", -1), _epsilon(node)
    y = builders.norm(b, ms.LayerNormOp, x, node.tensor(1), node.optional_tensor(2), axis, epsilon)
    if node.result_count == 1:
        return (y,)
    mean, variance = builders.moments(b, b.cast(x, F32), axis)
    return y, mean, b(ms.RsqrtOp(b(ms.AddOp(variance, b.scalar(epsilon, variance)))))


@CONVERTERS.register("RMSNormalization", "SimplifiedLayerNormalization")
def rms_norm(node: Node) -> SSAValue:
    x, gamma, axis = node.tensor(0), node.tensor(1), node.integer("axis", -1)
    return builders.norm(node.b, ms.RmsNormOp, x, gamma, None, axis, _epsilon(node))


@CONVERTERS.register("InstanceNormalization")
def instance_norm(node: Node) -> SSAValue:
    x, gamma, beta = map(node.tensor, range(3))
    return builders.instance_norm(node.b, x, gamma, beta, 1, node.number("epsilon", 1e-5))


@CONVERTERS.register("GroupNormalization")
def group_norm(node: Node) -> SSAValue:
    """Before opset 21, the scale and the bias have one value for each group."""
    x, gamma, beta = map(node.tensor, range(3))
    groups, per_group = node.integer("num_groups"), node.version < 21
    return builders.group_norm(node.b, x, gamma, beta, groups, _epsilon(node), per_group)


@CONVERTERS.register("MeanVarianceNormalization")
@rounding_once
def mean_variance_norm(node: Node, x: SSAValue) -> SSAValue:
    b, axes = node.b, node.integers("axes", (0, 2, 3)) or range(ms.rank_of(x))
    centred = b(ms.SubOp(x, b(ms.ReduceMeanOp(x, axes, keep_dims=True))))
    deviation = b(ms.SqrtOp(b(ms.ReduceMeanOp(b(ms.SquareOp(centred)), axes, keep_dims=True))))
    return b(ms.DivOp(centred, b(ms.AddOp(deviation, b.scalar(node.number("epsilon", 1e-9), x)))))


@CONVERTERS.register("LpNormalization")
@rounding_once
def lp_norm(node: Node, x: SSAValue) -> SSAValue:
    b, axes = node.b, [node.integer("axis", -1)]
    if node.choice("p", {1: False, 2: True}, 2):
        length = builders.reduce(b, "l2", x, axes, keep_dims=True)
    else:
        length = b(ms.ReduceSumOp(b(ms.AbsOp(x)), axes, keep_dims=True))
    zero = b.scalar(0, x)
    return b(ms.SelectOp(b(ms.EqualOp(length, zero)), zero, b(ms.DivOp(x, length))))


@CONVERTERS.register("LRN")
def lrn(node: Node) -> SSAValue:
    size, bias, beta = node.integer("size"), node.number("bias", 1), node.number("beta", 0.75)
    alpha = node.number("alpha", 1e-4) / max(size, 1)
    return builders.lrn(node.b, node.tensor(0), 1, size, bias, alpha, beta)
