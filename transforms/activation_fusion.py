"""`activation-fusion`: decomposed activations become one op. Products may be regrouped."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation, SSAValue
from xdsl.pattern_rewriter import PatternRewriter

from ..dialects import ms
from ..dialects.ms.core.builder import builder_at, replace
from .rewrite.driver import MsPass, apply_patterns, sole_user
from .rewrite.fusion import Fusion, FusionPass, need, need_f32, need_same_type
from .rewrite.matcher import Capture, Miss, Op, Pattern, Scalar, match
from .simplify import SimplifyPass

__all__ = ["ActivationFusionPass", "FuseActivation", "FuseLeakyRelu"]

_X = Capture("x")
_SLOPE, _CUBIC = math.sqrt(2 / math.pi), 0.044715


def _gelu(odd: Pattern) -> Pattern:
    return 0.5 * _X * (1 + odd) | _X * (0.5 + 0.5 * odd)


def _has_usual_slope(op: ms.HardSigmoidOp) -> str | None:
    is_usual = math.isclose(op.alpha, 1 / 6, rel_tol=1e-6) and op.beta == 0.5
    return None if is_usual else "is not relu6(x + 3) / 6"


class _Variant(NamedTuple):
    core: type[Operation]
    """An op that the variant cannot do without, near its root."""
    pattern: Pattern
    build: Callable[[SSAValue], Operation]


_VARIANTS = [
    _Variant(ms.ErfOp, _gelu(Op(ms.ErfOp, _X / math.sqrt(2))), ms.GeluOp),
    _Variant(
        ms.TanhOp,
        _gelu(
            Op(
                ms.TanhOp,
                _SLOPE * (_X + _CUBIC * _X * _X * _X)
                | _SLOPE * _X * (1 + _CUBIC * _X * _X)
                | (_SLOPE * _X + _SLOPE * _CUBIC * _X * _X * _X),
            )
        ),
        partial(ms.GeluOp, approximate=True),
    ),
    _Variant(ms.SigmoidOp, _X * Op(ms.SigmoidOp, _X), ms.SiluOp),
    _Variant(ms.SigmoidOp, _X * Op(ms.SigmoidOp, 1.702 * _X), ms.QuickGeluOp),
    _Variant(ms.MaximumOp, Op(ms.MaximumOp, _X, 0), ms.ReluOp),
    _Variant(ms.ReluOp, Op(ms.MinimumOp, Op(ms.ReluOp, _X), 6), ms.Relu6Op),
    _Variant(ms.Relu6Op, Op(ms.Relu6Op, _X + 3) / 6, ms.HardSigmoidOp),
    _Variant(ms.ReluOp, Op(ms.MinimumOp, Op(ms.ReluOp, _X / 6 + 0.5), 1), ms.HardSigmoidOp),
    _Variant(ms.Relu6Op, _X * Op(ms.Relu6Op, _X + 3) / 6, ms.HardSwishOp),
    _Variant(
        ms.HardSigmoidOp, _X * Op(ms.HardSigmoidOp, _X, check=_has_usual_slope), ms.HardSwishOp
    ),
]


def _nearby_ops(op: Operation, depth: int = 4) -> set[type[Operation]]:
    """The types of the elementwise ops that `op` is computed by."""
    found: set[type[Operation]] = {type(op)}
    if depth and isinstance(op, ms.BinaryOp):
        for operand in op.operands:
            if isinstance(operand.owner, ms.ElementwiseOp):
                found |= _nearby_ops(operand.owner, depth - 1)
    return found


class FuseActivation(Fusion[ms.BinaryOp, tuple[_Variant, SSAValue]]):
    """Both GELUs, SiLU, QuickGELU, ReLU, ReLU6, hard sigmoid and hard swish, from formulas."""

    root = ms.BinaryOp
    failure = "is not fused into a GELU"

    def match(self, op: ms.BinaryOp) -> tuple[_Variant, SSAValue]:
        need(isinstance(op, ms.MulOp | ms.DivOp | ms.MaximumOp | ms.MinimumOp), op, "is no root")
        nearby, misses = _nearby_ops(op), list[Miss]()
        for variant in (variant for variant in _VARIANTS if variant.core in nearby):
            try:
                x = match(variant.pattern, op.result)["x"]
            except Miss as miss:
                misses.append(miss)
                continue
            need_same_type(op.result, x)
            if variant.build not in (ms.ReluOp, ms.Relu6Op):  # These two round nothing.
                need_f32(x)
            return variant, x
        raise misses[0] if misses else Miss(op, "is no activation")

    def is_candidate(self, op: ms.BinaryOp) -> bool:
        """The last of the products that an erf leads to."""
        is_last = not isinstance(sole_user(op.result), ms.MulOp)
        return isinstance(op, ms.MulOp) and is_last and ms.ErfOp in _nearby_ops(op)

    def rewrite(
        self, op: ms.BinaryOp, found: tuple[_Variant, SSAValue], rewriter: PatternRewriter
    ) -> None:
        variant, x = found
        replace(op, builder_at(op, rewriter)(variant.build(x)), rewriter)


class FuseLeakyRelu(Fusion[ms.MaximumOp, tuple[SSAValue, float]]):
    """max(x, a · x) -> leaky_relu(x), for 0 < a < 1."""

    root = ms.MaximumOp

    def match(self, op: ms.MaximumOp) -> tuple[SSAValue, float]:
        found = match(Op(ms.MaximumOp, _X, Op(ms.MulOp, _X, Scalar("slope"))), op.result)
        x, slope = found["x"], found.numbers["slope"]
        need(0 < slope < 1, op, "does not keep the positive side")
        need_same_type(op.result, x)
        need_f32(x)
        return x, slope

    def rewrite(
        self, op: ms.MaximumOp, found: tuple[SSAValue, float], rewriter: PatternRewriter
    ) -> None:
        replace(op, builder_at(op, rewriter)(ms.LeakyReluOp(*found)), rewriter)


@dataclass(frozen=True)
class ActivationFusionPass(FusionPass):
    """Fuses the activations that exporters decompose."""

    name = "activation-fusion"

    def builds_on(self) -> Sequence[MsPass]:
        return [SimplifyPass()]

    def fuse(self, module: ModuleOp) -> None:
        apply_patterns(module, [FuseActivation(), FuseLeakyRelu()])

    def explain_own(self, module: ModuleOp) -> Iterator[str]:
        return FuseActivation().explain(module)
