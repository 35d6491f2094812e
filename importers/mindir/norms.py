"""MindIR's normalisations."""

from xdsl.ir import SSAValue

from ...dialects import ms
from ...dialects.ms import builders
from ...dialects.ms.core.base import require
from ...dialects.ms.core.types import F32
from ..common.graph import Opaque, Value
from ..common.node import Converters, Node
from .layers import CHANNEL_AXES

CONVERTERS = Converters()

_STATISTIC = Opaque("a statistic that a norm keeps for training")


@CONVERTERS.register("LayerNorm")
def layer_norm(node: Node) -> Value:
    b, x, gamma, beta = node.b, node.tensor(0), node.tensor(1), node.tensor(2)
    axis, epsilon = node.integer("begin_norm_axis", at=3), node.number("epsilon", at=5)
    start = builders.from_start(node.integer("begin_params_axis", at=4), ms.rank_of(x))
    require(
        ms.rank_of(gamma) == ms.rank_of(beta) == ms.rank_of(x) - start,
        f"gamma and beta must have the axes of {x.type} from {start} on",
    )
    y = builders.norm(b, ms.LayerNormOp, x, gamma, beta, axis, epsilon)
    if ms.dtype_of(x) != F32:  # Then the type of the moments depends on the device.
        return y, _STATISTIC, _STATISTIC
    return y, *builders.moments(b, x, axis)


@CONVERTERS.register("LayerNormExt")
def mint_layer_norm(node: Node) -> Value:
    x, shape = node.tensor(0), tuple(node.integers("normalized_shape", at=1))
    require(ms.shape_of(x)[-len(shape) :] == shape, f"{x.type} does not end in {list(shape)}")
    gamma, beta = node.optional_tensor(2), node.optional_tensor(3)
    y = builders.norm(node.b, ms.LayerNormOp, x, gamma, beta, -len(shape), node.number("eps", at=4))
    return y, _STATISTIC, _STATISTIC


@CONVERTERS.register("RmsNorm")
def rms_norm(node: Node) -> Value:
    """It normalises over the axes that gamma has."""
    x, gamma, epsilon = node.tensor(0), node.tensor(1), node.number("epsilon", at=2)
    axis = -ms.rank_of(gamma)
    require(
        ms.shape_of(x)[axis:] == ms.shape_of(gamma), f"gamma must have the last axes of {x.type}"
    )
    return builders.norm(node.b, ms.RmsNormOp, x, gamma, None, axis, epsilon), _STATISTIC


@CONVERTERS.register("BatchNorm")
def batch_norm(node: Node) -> Value:
    require(not node.flag("is_training", at=5), "training mode is not supported")
    node.ignore(7, "momentum")
    axis = node.choice("format", CHANNEL_AXES, "NCHW", at=8)
    x, *parameters = map(node.tensor, range(5))
    y = builders.batch_norm(node.b, x, parameters, axis, node.number("epsilon", at=6))
    return y, *[Opaque("a statistic that BatchNorm only gives in training")] * 4


def _gamma_and_beta(node: Node, at: int) -> list[SSAValue]:
    """The operands from `at` on, or ones and zeros in place of those that are left out."""
    x = node.tensor(0)
    return [
        builders.filled(node.b, neutral, [builders.size_along(x, 1)], ms.dtype_of(x))
        if node.operand(index) is None
        else node.tensor(index)
        for index, neutral in ((at, 1), (at + 1, 0))
    ]


@CONVERTERS.register("BatchNormExt")
def mint_batch_norm(node: Node) -> Value:
    require(not node.flag("training", at=5), "training mode is not supported")
    node.ignore(6)  # The momentum.
    parameters = [*_gamma_and_beta(node, 1), node.tensor(3), node.tensor(4)]
    y = builders.batch_norm(node.b, node.tensor(0), parameters, 1, node.number("epsilon", at=7))
    return y, _STATISTIC, _STATISTIC


@CONVERTERS.register("GroupNorm")
def group_norm(node: Node) -> Value:
    x, groups, epsilon = node.tensor(0), node.integer("num_groups", at=1), node.number("eps", at=4)
    gamma, beta = _gamma_and_beta(node, 2)
    return builders.group_norm(node.b, x, gamma, beta, groups, epsilon), _STATISTIC, _STATISTIC


@CONVERTERS.register("InstanceNorm")
def instance_norm(node: Node) -> Value:
    # The moving statistics, which the result never depends on, and the state token.
    node.ignore(3, 4, 5, "momentum", "side_effect_mem")
    x, gamma, beta = map(node.tensor, range(3))
    y = builders.instance_norm(node.b, x, gamma, beta, 1, node.number("epsilon"))
    return y, _STATISTIC, _STATISTIC


@CONVERTERS.register("L2Normalize")
def l2_normalize(node: Node) -> SSAValue:
    axes, epsilon = [node.integer("axis")], node.number("epsilon")
    return builders.l2_normalize(node.b, node.tensor(0), axes, epsilon)


@CONVERTERS.register("LRN")
def local_response_norm(node: Node) -> SSAValue:
    axis = node.choice("norm_region", {"ACROSS_CHANNELS": 1})
    bias, alpha, beta = map(node.number, ("bias", "alpha", "beta"))
    size = 2 * node.integer("depth_radius") + 1
    return builders.lrn(node.b, node.tensor(0), axis, size, bias, alpha, beta)
