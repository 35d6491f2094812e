"""The ops that ONNX Runtime's optimisers fuse, taken apart so that our own fusions find them."""

from collections.abc import Iterator
from itertools import takewhile

from xdsl.ir import SSAValue

from ...dialects import ms
from ...dialects.ms import builders
from ...dialects.ms.core.base import require, require_shape
from ...dialects.ms.core.types import I32
from ..common.converters import with_bias
from ..common.node import Converters, Node
from .activations import named_activation, swish
from .images import convolution
from .layers import gemm

CONVERTERS = Converters()

_EPSILON = 1e-12


@CONVERTERS.register("com.microsoft.Gelu", "com.microsoft.BiasGelu")
def gelu(node: Node) -> SSAValue:
    return node.b(ms.GeluOp(with_bias(node, node.tensor(0), 1)))


@CONVERTERS.register("com.microsoft.FastGelu")
def fast_gelu(node: Node) -> SSAValue:
    return node.b(ms.GeluOp(with_bias(node, node.tensor(0), 1), approximate=True))


CONVERTERS["com.microsoft.QuickGelu"] = lambda node: swish(node, 1.702)


@CONVERTERS.register("com.microsoft.FusedMatMul")
def fused_matmul(node: Node) -> SSAValue:
    def operand(index: int, side: str) -> SSAValue:
        x = node.tensor(index)
        rank, swaps = ms.rank_of(x), node.flag(f"trans{side}")
        if node.flag(f"transBatch{side}"):  # The rows come in front of the batch.
            x = node.b.transpose(x, [*range(1, rank - 1), 0, rank - 1])
        return builders.swap_axes(node.b, x) if swaps and rank > 1 else x

    return builders.gemm(node.b, operand(0, "A"), operand(1, "B"), None, node.number("alpha", 1), 1)


def _activated(node: Node, x: SSAValue, parameters: Iterator[float]) -> SSAValue:
    if not node.has("activation"):
        return x
    return named_activation(node, str(node.attribute("activation")), parameters, parameters)(x)


@CONVERTERS.register("com.microsoft.FusedGemm")
def fused_gemm(node: Node) -> SSAValue:
    names = takewhile(node.has, ("activation_alpha", "activation_beta"))
    return _activated(node, node.as_tensor(gemm(node), "the product"), map(node.number, names))


@CONVERTERS.register("com.microsoft.FusedConv")
def fused_conv(node: Node) -> SSAValue:
    name = "activation_params"
    parameters = node.elements(name, None, "f", "a list of floats") if node.has(name) else ()
    y = convolution(node, node.tensor(0), node.tensor(1), node.optional_tensor(2))
    return _activated(node, with_bias(node, y, 3), map(float, parameters))


def _skip_norm(
    node: Node, op: type[ms.NormOp], beta: SSAValue | None, bias_at: int
) -> tuple[SSAValue | None, ...]:
    """The two results between the norm and the sum are for training."""
    b, epsilon = node.b, node.number("epsilon", _EPSILON)
    total = builders.add_bias(b, with_bias(node, node.tensor(0), bias_at), node.tensor(1))
    return builders.norm(b, op, total, node.tensor(2), beta, -1, epsilon), None, None, total


@CONVERTERS.register("com.microsoft.SkipLayerNormalization")
def skip_layer_norm(node: Node) -> tuple[SSAValue | None, ...]:
    return _skip_norm(node, ms.LayerNormOp, node.optional_tensor(3), 4)


@CONVERTERS.register("com.microsoft.SkipSimplifiedLayerNormalization")
def skip_rms_norm(node: Node) -> tuple[SSAValue | None, ...]:
    return _skip_norm(node, ms.RmsNormOp, None, 3)


@CONVERTERS.register("com.microsoft.EmbedLayerNormalization")
def embed_layer_norm(node: Node) -> tuple[SSAValue, ...]:
    """The norm, each sequence's length by its mask, and the sum of the embeddings."""
    node.ignore("mask_index_type")
    b, words = node.b, node.tensor(0)
    require_shape("input_ids", words, (ms.DYNAMIC,) * 2)
    batch, length = builders.dimensions(b, words)
    positions = node.optional_tensor(8) or builders.positions(b, length)
    total = b(ms.GatherOp(node.tensor(2), words))
    total = builders.add_bias(b, total, b(ms.GatherOp(node.tensor(3), positions)))
    require((node.operand(1) is None) == (node.operand(4) is None), "segments need an embedding")
    if (segments := node.optional_tensor(1)) is not None:
        total = builders.add_bias(b, total, b(ms.GatherOp(node.tensor(4), segments)))
    gamma, beta, epsilon = node.tensor(5), node.tensor(6), node.number("epsilon", _EPSILON)
    if (mask := node.optional_tensor(7)) is None:
        lengths = builders.filled(b, 0, [batch], I32)
    else:
        lengths = b(ms.ReduceSumOp(mask, [1]))
    return builders.norm(b, ms.LayerNormOp, total, gamma, beta, -1, epsilon), lengths, total
