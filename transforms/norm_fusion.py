"""`norm-fusion`: decomposed norms become `ms.rms_norm` and `ms.layer_norm`.

A norm is put together from the inside: the RMS core, then the mean before it, and then gamma
and beta after it. Each rewrite removes ops. Products may be regrouped.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import SSAValue
from xdsl.pattern_rewriter import PatternRewriter

from ..dialects import ms
from ..dialects.ms.core.builder import builder_at, replace
from ..dialects.ms.core.types import product
from .rewrite.driver import MsPass, apply_patterns
from .rewrite.fusion import Fusion, FusionPass, channel_vector, need, need_f32, need_same_type
from .rewrite.matcher import Capture, Match, Miss, Op, Pattern, Scalar, match
from .simplify import SimplifyPass, simplify

__all__ = [
    "AbsorbAffine",
    "FuseExpandedLayerNorm",
    "FuseLayerNorm",
    "FuseMean",
    "FuseRmsNorm",
    "NormFusionPass",
    "SpellMean",
]


def _over_last_axis(op: ms.ReduceMeanOp) -> str | None:
    if op.axes != (ms.rank_of(op.input) - 1,):
        return f"reduces the axes {list(op.axes)}, not just the last"
    return None if op.keep_dims else "does not keep its axis, so it broadcasts along another"


def _mean(operand: Pattern) -> Pattern:
    return Op(ms.ReduceMeanOp, operand, check=_over_last_axis)


_X, _GAMMA = Capture("x"), Capture("gamma")


def _padded_mean_square(x: Pattern) -> Pattern:
    # A variance may come with a correction such as n / (n - 0).
    mean = 1 * _mean(x * x)
    return (mean + Scalar("epsilon")) | mean


_MEAN_SQUARE = _padded_mean_square(_X)
_ROOT = Op(ms.SqrtOp, _MEAN_SQUARE) | Op(ms.PowOp, _MEAN_SQUARE, 0.5)
_INVERSE_ROOT = Op(ms.RsqrtOp, _MEAN_SQUARE) | Op(ms.PowOp, _MEAN_SQUARE, -0.5)
_RMS_NORM = _X / _ROOT | _X * _INVERSE_ROOT | _X * _GAMMA / _ROOT | _X * _GAMMA * _INVERSE_ROOT


_CENTRE = _mean(_X)
_SPREAD = _padded_mean_square(_X - _CENTRE)
_GAIN = (_GAMMA * Op(ms.RsqrtOp, _SPREAD) | _GAMMA / Op(ms.SqrtOp, _SPREAD)).named("gain")
_EXPANDED_LAYER_NORM = _X * _GAIN + (Capture("beta") - _CENTRE * _GAIN)


class FuseMean(Fusion[ms.BinaryOp, ms.ReduceSumOp]):
    """sum(x) / n -> mean(x), where n is the number of terms."""

    root = ms.BinaryOp

    def match(self, op: ms.BinaryOp) -> ms.ReduceSumOp:
        sums = [x.owner for x in op.operands if isinstance(x.owner, ms.ReduceSumOp)]
        need(sums and ms.has_elements(op.result), op, "does not scale a sum")
        total = sums[0]
        count = product([ms.dims_of(total.input)[axis] for axis in total.axes])
        if not isinstance(count, int) or count <= 1:
            raise Miss(total, "has a dynamic size, or one term")
        need(match(Capture("sum") / count, op.result)["sum"] is total.result, op, "scales more")
        need_same_type(op.result, total.result)
        need_f32(op.result)
        return total

    def rewrite(self, op: ms.BinaryOp, found: ms.ReduceSumOp, rewriter: PatternRewriter) -> None:
        mean = ms.ReduceMeanOp(found.input, found.axes, found.keep_dims)
        replace(op, builder_at(op, rewriter)(mean), rewriter)


def _is_root(value: SSAValue) -> bool:
    """Whether this looks like a standard deviation or its inverse."""
    for _ in range(4):
        if not isinstance(op := value.owner, ms.ElementwiseOp):
            return False
        if isinstance(op, ms.SqrtOp | ms.RsqrtOp):
            terms = op.input.owner.operands if isinstance(op.input.owner, ms.AddOp) else [op.input]
            return any(isinstance(term.owner, ms.ReduceOp) for term in terms)
        if not isinstance(op, ms.ReciprocalOp) and ms.splat_value(op.operands[0]) != 1:
            return False
        value = op.operands[-1]
    return False


class FuseRmsNorm(Fusion[ms.BinaryOp, Match]):
    """x / √(mean(x²) + epsilon), perhaps with gamma among the factors -> rms_norm(x)."""

    root = ms.BinaryOp
    failure = "is not fused into a norm"

    def match(self, op: ms.BinaryOp) -> Match:
        need(isinstance(op, ms.MulOp | ms.DivOp), op, "is not a product")
        found = match(_RMS_NORM, op.result)
        need_f32(op.result)
        need_same_type(op.result, found["x"])
        if (gamma := found.get("gamma")) is not None:
            need(channel_vector(gamma, op.result), gamma, "is not one scale for each channel")
        return found

    def is_candidate(self, op: ms.BinaryOp) -> bool:
        is_product = isinstance(op, ms.MulOp | ms.DivOp) and ms.splat_value(op.lhs) is None
        return is_product and any(map(_is_root, op.operands))

    def rewrite(self, op: ms.BinaryOp, found: Match, rewriter: PatternRewriter) -> None:
        b = builder_at(op, rewriter)
        if (gamma := found.get("gamma")) is not None:
            gamma = b.reshape(gamma, [ms.size_of(gamma)])
        norm = ms.RmsNormOp(found["x"], gamma, epsilon=found.numbers.get("epsilon", 0))
        replace(op, b(norm), rewriter)


class FuseLayerNorm(Fusion[ms.RmsNormOp, SSAValue]):
    """rms_norm(x - mean(x)) -> layer_norm(x)."""

    root = ms.RmsNormOp

    def match(self, op: ms.RmsNormOp) -> SSAValue:
        need_f32(op.result)
        return match(_X - _mean(_X), op.input)["x"]

    def rewrite(self, op: ms.RmsNormOp, found: SSAValue, rewriter: PatternRewriter) -> None:
        norm = ms.LayerNormOp(found, op.gamma, op.beta, epsilon=op.epsilon)
        replace(op, builder_at(op, rewriter)(norm), rewriter)


class FuseExpandedLayerNorm(Fusion[ms.AddOp, Match]):
    """TensorFlow's x · g + (beta - mean(x) · g), with g = gamma / σ -> layer_norm(x)."""

    root = ms.AddOp

    def match(self, op: ms.AddOp) -> Match:
        need(any(isinstance(x.owner, ms.SubOp) for x in op.operands), op, "adds no difference")
        found = match(_EXPANDED_LAYER_NORM, op.result)
        need_f32(op.result)
        need_same_type(op.result, found["x"])
        for vector in (found["gamma"], found["beta"]):
            need(channel_vector(vector, op.result), vector, "is not one value for each channel")
        return found

    def rewrite(self, op: ms.AddOp, found: Match, rewriter: PatternRewriter) -> None:
        b, width = builder_at(op, rewriter), ms.shape_of(op.result)[-1:]
        gamma, beta = (b.reshape(found[name], width) for name in ("gamma", "beta"))
        norm = ms.LayerNormOp(found["x"], gamma, beta, epsilon=found.numbers.get("epsilon", 0))
        replace(op, b(norm), rewriter)


class AbsorbAffine(Fusion[ms.BinaryOp, tuple[ms.NormOp, SSAValue]]):
    """norm(x) · gamma -> norm(x, gamma), and norm(x, gamma) + beta -> norm(x, gamma, beta)."""

    root = ms.BinaryOp

    def match(self, op: ms.BinaryOp) -> tuple[ms.NormOp, SSAValue]:
        for value, other in ((op.lhs, op.rhs), (op.rhs, op.lhs)):
            norm = value.owner
            if not isinstance(norm, ms.NormOp) or norm.beta or not value.has_one_use():
                continue
            has_room = isinstance(op, ms.AddOp) or (isinstance(op, ms.MulOp) and not norm.gamma)
            if has_room and (vector := channel_vector(other, value)) is not None:
                need_f32(value)
                return norm, vector
        raise Miss(op, "does not scale or shift a norm")

    def rewrite(
        self, op: ms.BinaryOp, found: tuple[ms.NormOp, SSAValue], rewriter: PatternRewriter
    ) -> None:
        norm, vector = found
        b = builder_at(op, rewriter)
        vector = b.reshape(vector, [ms.size_of(vector)])
        gamma, beta = (vector, None) if isinstance(op, ms.MulOp) else (norm.gamma, vector)
        replace(op, b(type(norm)(norm.input, gamma, beta, epsilon=norm.epsilon)), rewriter)


SpellMean = FuseMean


@dataclass(frozen=True)
class NormFusionPass(FusionPass):
    """Fuses RMS norms and layer norms over the last axis."""

    name = "norm-fusion"

    def builds_on(self) -> Sequence[MsPass]:
        return [SimplifyPass()]

    def fuse(self, module: ModuleOp) -> None:
        patterns = [FuseMean(), FuseRmsNorm(), FuseLayerNorm(), FuseExpandedLayerNorm()]
        if apply_patterns(module, [*patterns, AbsorbAffine()]):
            simplify(module)

    def explain_own(self, module: ModuleOp) -> Iterator[str]:
        return FuseRmsNorm().explain(module)
