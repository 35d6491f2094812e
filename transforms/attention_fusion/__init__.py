"""`attention-fusion`: decomposed attention becomes `ms.attention`.

The core fuses first. It then takes in the scales of Q and K, and, where they come straight from
linear layers, the projections. Scales and mask terms may be regrouped.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from xdsl.dialects.builtin import ModuleOp

from ..infer_sizes import InferSizesPass
from ..rewrite.driver import MsPass, apply_patterns
from ..rewrite.fusion import FusionPass
from ..simplify import SimplifyPass, simplify
from .causal import AbsorbCausalMask
from .core import FuseAttentionCore
from .operands import AbsorbScale, ShareKeyHeads
from .projections import FuseProjections, GatherToSlice, MakeSequenceFirst
from .rotary import FuseRotary, WidenRotary
from .scores import FuseSoftmax, MergeBooleanMasks

__all__ = [
    "AbsorbCausalMask",
    "AbsorbScale",
    "AttentionFusionPass",
    "FuseAttentionCore",
    "FuseProjections",
    "FuseRotary",
    "FuseSoftmax",
    "GatherToSlice",
    "MakeSequenceFirst",
    "MergeBooleanMasks",
    "ShareKeyHeads",
    "WidenRotary",
]


@dataclass(frozen=True)
class AttentionFusionPass(FusionPass):
    """Fuses multi-head attention, with its projections where it can."""

    name = "attention-fusion"

    def builds_on(self) -> Sequence[MsPass]:
        return [InferSizesPass(cautious=True), SimplifyPass()]

    def fuse(self, module: ModuleOp) -> None:
        for patterns in (
            [FuseSoftmax(), MergeBooleanMasks(), GatherToSlice(), FuseRotary(), WidenRotary()],
            [FuseAttentionCore(), AbsorbScale(), ShareKeyHeads()],
            [AbsorbCausalMask()],
            [FuseProjections()],
            [MakeSequenceFirst()],
        ):
            if apply_patterns(module, patterns):
                simplify(module)

    def explain_own(self, module: ModuleOp) -> Iterator[str]:
        yield from FuseAttentionCore().explain(module)
        yield from FuseProjections().explain(module)
