"""`decoder-fusion`, `encoder-fusion` and `layer-fusion`: each transformer layer becomes one op.

The last step is exact: a layer op decomposes into the ops that it replaced.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import ClassVar

from xdsl.dialects.builtin import ModuleOp

from ...dialects import ms
from ..feed_forward_fusion import FeedForwardFusionPass
from ..infer_sizes import InferSizesPass
from ..norm_fusion import NormFusionPass
from ..rewrite.driver import MsPass, apply_patterns
from ..rewrite.fusion import FusionPass
from ..simplify import simplify
from .layer import LayerFusion

__all__ = [
    "DecoderFusionPass",
    "EncoderFusionPass",
    "FuseDecoderLayer",
    "FuseEncoderLayer",
    "LayerFusionPass",
]


class FuseDecoderLayer(LayerFusion):
    """Self-attention, cross-attention and a feed-forward -> `ms.decoder_layer`."""

    fused = ms.DecoderLayerOp


class FuseEncoderLayer(LayerFusion):
    """Self-attention and a feed-forward -> `ms.encoder_layer`."""

    fused = ms.EncoderLayerOp


@dataclass(frozen=True)
class _OneKindPass(FusionPass):
    pattern: ClassVar[LayerFusion]

    def builds_on(self) -> Sequence[MsPass]:
        return [InferSizesPass(cautious=True), NormFusionPass(), FeedForwardFusionPass()]

    def fuse(self, module: ModuleOp) -> None:
        if apply_patterns(module, [self.pattern], users_first=True):
            simplify(module)

    def explain_own(self, module: ModuleOp) -> Iterator[str]:
        return self.pattern.explain(module)


@dataclass(frozen=True)
class DecoderFusionPass(_OneKindPass):
    """Fuses layers with self- and cross-attention, after the smaller fusions."""

    name = "decoder-fusion"
    pattern = FuseDecoderLayer()


@dataclass(frozen=True)
class EncoderFusionPass(_OneKindPass):
    """Fuses layers with self-attention alone, after the smaller fusions."""

    name = "encoder-fusion"
    pattern = FuseEncoderLayer()


@dataclass(frozen=True)
class LayerFusionPass(FusionPass):
    """Fuses decoder and encoder layers, after one run of the smaller fusions."""

    name = "layer-fusion"

    def builds_on(self) -> Sequence[MsPass]:
        return [DecoderFusionPass(), EncoderFusionPass()]
