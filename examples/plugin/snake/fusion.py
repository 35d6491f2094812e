"""`snake-fusion`: a decomposed Snake becomes one op."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from xdsl.dialects.builtin import ModuleOp
from xdsl.pattern_rewriter import PatternRewriter

from ms_opt.dialects import ms
from ms_opt.transforms import rewrite
from ms_opt.transforms.rewrite import Capture, Match, Op, Product, need
from ms_opt.transforms.simplify import SimplifyPass

from .dialect import SnakeOp

X = Capture("x")
WAVE = Op(ms.SinOp, Product.scaled(X, "alpha"))
SNAKE = X + Product.scaled(Op(ms.SquareOp, WAVE) | Op(ms.PowOp, WAVE, 2), "gain")


class FuseSnake(rewrite.Fusion[ms.AddOp, Match]):
    """x + sin²(alpha · x) / alpha -> snake(x). Each rewrite removes an add, so it ends."""

    root = ms.AddOp
    failure = "is not fused into a snake"

    def match(self, op: ms.AddOp) -> Match:
        found = rewrite.match(SNAKE, op.result)
        alpha, gain = found.numbers["alpha"], found.numbers["gain"]
        need(
            math.isclose(alpha * gain, 1, rel_tol=1e-6), op, f"scales by {gain:g}, not 1/{alpha:g}"
        )
        need(op.result.type == found["x"].type, op, "broadcasts its input")
        rewrite.need_f32(op.result)
        return found

    def rewrite(self, op: ms.AddOp, found: Match, rewriter: PatternRewriter) -> None:
        b = rewrite.builder_at(op, rewriter)
        rewrite.replace(op, b(SnakeOp(found["x"], found.numbers["alpha"])), rewriter)

    def is_candidate(self, op: ms.AddOp) -> bool:
        """A model of this kind has few other sums, so `--explain` may report on them all."""
        return True


@dataclass(frozen=True)
class SnakeFusionPass(rewrite.FusionPass):
    name = "snake-fusion"

    def builds_on(self) -> Sequence[rewrite.MsPass]:
        return [SimplifyPass()]

    def fuse(self, module: ModuleOp) -> None:
        rewrite.apply_patterns(module, [FuseSnake()])

    def explain_own(self, module: ModuleOp) -> Iterator[str]:
        return FuseSnake().explain(module)
