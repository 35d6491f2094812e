"""`feed-forward-fusion`: two linear layers around an activation become `ms.feed_forward`."""

from collections.abc import Sequence
from dataclasses import dataclass

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import SSAValue
from xdsl.pattern_rewriter import PatternRewriter

from ..dialects import ms
from ..dialects.ms.core.builder import builder_at, replace
from ..dialects.ms.ops.linear import activation_of
from .activation_fusion import ActivationFusionPass
from .attention_fusion import AttentionFusionPass
from .infer_sizes import InferSizesPass
from .rewrite.driver import MsPass, apply_patterns
from .rewrite.fusion import Fusion, FusionPass, need, need_same_rounding, need_sized, need_static
from .rewrite.matcher import Match, Op, Pattern, Reshaped, before_reshapes, match
from .rewrite.weight_folding import FoldOutputScale
from .simplify import simplify

__all__ = ["FeedForwardFusionPass", "FoldOutputScale", "FuseFeedForward"]


def _projection(name: str) -> Pattern:
    """A linear layer, or some of its columns, as when two are packed into one."""
    linear = Reshaped(Op(ms.LinearOp).named(name))
    columns = Op(ms.SliceOp, linear, check=_on_last_axis).named(f"{name} columns")
    return linear | Reshaped(columns)


def _on_last_axis(op: ms.SliceOp) -> str | None:
    return None if op.axis == ms.rank_of(op.input) - 1 else "does not slice the last axis"


def _is_activation(op: ms.ElementwiseOp) -> str | None:
    return None if activation_of(op) else "is not an activation that a feed-forward can hold"


_ACTIVATED = Op(ms.ElementwiseOp, _projection("m"), check=_is_activation).named("activation")
_GATED = Op(ms.MulOp, Reshaped(_ACTIVATED), _projection("up")).named("gate")
_HIDDEN = Reshaped(_ACTIVATED | _GATED) | _projection("m")


class FuseFeedForward(Fusion[ms.LinearOp, Match]):
    """linear(activation(linear(x)) · linear(x)) -> feed_forward(x). It is exact.

    The activation and the second factor are optional.
    """

    root = ms.LinearOp

    def match(self, op: ms.LinearOp) -> Match:
        found = match(_HIDDEN, op.input)
        first = found.op("m", ms.LinearOp)
        need_sized(first.result)
        need_static(first.weight)
        need(first.parent is op.parent, first, "is in another block")
        need_same_rounding(op, first)
        for name in ("activation", "gate", "m columns" if found.get("m columns") else "m"):
            if (value := found.get(name)) is not None:
                need(value.has_one_use(), value, "has another user")
        if found.get("gate"):
            gate, up = found.op("gate", ms.MulOp), found.op("up", ms.LinearOp)
            need(gate.lhs.type == gate.rhs.type, gate, "broadcasts an operand")
            same_input = before_reshapes(up.input) is before_reshapes(first.input)
            need(same_input, up, "has another input than the projection that it multiplies")
            need_same_rounding(op, up)
        return found

    def rewrite(self, op: ms.LinearOp, found: Match, rewriter: PatternRewriter) -> None:
        b = builder_at(op, rewriter)
        w_m, b_m = _parameters(b, found, "m")
        w_up, b_up = _parameters(b, found, "up") if found.get("up") else (None, None)
        activated = found.get("activation")
        activation, approximate = (activated and activation_of(activated.owner)) or ("none", False)
        fused = ms.FeedForwardOp(
            found.op("m", ms.LinearOp).input,
            w_m=w_m,
            b_m=b_m,
            w_p=op.weight,
            b_p=op.bias,
            w_up=w_up,
            b_up=b_up,
            activation_type=activation,
            approximate=approximate,
            quantize_input=op.quantize_input,
        )
        replace(op, b.reshape(b(fused), ms.dims_of(op.result)), rewriter)


def _parameters(b: ms.GraphBuilder, found: Match, name: str) -> tuple[SSAValue, SSAValue | None]:
    linear = found.op(name, ms.LinearOp)
    if not found.get(f"{name} columns"):
        return linear.weight, linear.bias
    columns = found.op(f"{name} columns", ms.SliceOp)
    weight = b(columns.rebuilt([linear.weight], axis=1))
    return weight, linear.bias and b(columns.rebuilt([linear.bias], axis=0))


@dataclass(frozen=True)
class FeedForwardFusionPass(FusionPass):
    """Fuses plain and gated feed-forward blocks, and folds layer scales into their weights."""

    name = "feed-forward-fusion"

    def builds_on(self) -> Sequence[MsPass]:
        # Attention goes first, or its projections could be taken for half of a block.
        return [InferSizesPass(cautious=True), ActivationFusionPass(), AttentionFusionPass()]

    def fuse(self, module: ModuleOp) -> None:
        if apply_patterns(module, [FuseFeedForward(), FoldOutputScale()]):
            simplify(module)
