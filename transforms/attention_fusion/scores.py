"""One form for what happens to the scores, so that attention needs one pattern."""

from xdsl.ir import SSAValue
from xdsl.pattern_rewriter import PatternRewriter

from ...dialects import ms
from ...dialects.ms.core.builder import builder_at, replace
from ..rewrite.fusion import Fusion, need, need_f32
from ..rewrite.matcher import Capture, Match, Op, Pattern, Scalar, match

_X = Capture("x")


def _along_one_axis(op: ms.ReduceOp) -> str | None:
    return None if len(op.axes) == 1 and op.keep_dims else "does not keep the one axis it reduces"


_SHIFTED = _X - Op(ms.ReduceMaxOp, _X, check=_along_one_axis).named("peak")
_WEIGHTS = Op(ms.ExpOp, _SHIFTED).named("weights")
_SOFTMAX = _WEIGHTS / Op(ms.ReduceSumOp, _WEIGHTS, check=_along_one_axis).named("total")


class FuseSoftmax(Fusion[ms.TensorOp, tuple[SSAValue, int]]):
    """e / sum(e), where e = exp(x - max(x)), and softmax(x - max(x)) -> softmax(x)."""

    root = ms.TensorOp

    def match(self, op: ms.TensorOp) -> tuple[SSAValue, int]:
        if isinstance(op, ms.SoftmaxOp):
            found, axes = match(_SHIFTED, op.input), (op.axis,)
        else:
            need(isinstance(op, ms.DivOp), op, "is no quotient")
            found = match(_SOFTMAX, op.result)
            axes = found.op("total", ms.ReduceSumOp).axes
        need(found.op("peak", ms.ReduceMaxOp).axes == axes, op, "is shifted along another axis")
        need(op.result.type == found["x"].type, op, "is larger than its input")
        need_f32(op.result)
        return found["x"], axes[0]

    def rewrite(
        self, op: ms.TensorOp, found: tuple[SSAValue, int], rewriter: PatternRewriter
    ) -> None:
        replace(op, builder_at(op, rewriter)(ms.SoftmaxOp(*found)), rewriter)


def filled(scores: Pattern, name: str = "") -> Pattern:
    """`scores` under a boolean mask of either sense."""
    fill = Scalar(f"{name}fill")
    keeping = Op(ms.SelectOp, Capture(f"{name}keep"), scores, fill)
    return keeping | Op(ms.SelectOp, Capture(f"{name}hide"), fill, scores)


def kept(b: ms.GraphBuilder, found: Match, name: str = "") -> SSAValue:
    """Where the mask that `filled` matched keeps the scores."""
    return found.get(f"{name}keep") or b(ms.LogicalNotOp(found[f"{name}hide"]))


_FILLED_TWICE = filled(filled(_X, "inner ").named("inner"))


class MergeBooleanMasks(Fusion[ms.SelectOp, Match]):
    """Two masks that fill in the same value, such as a causal and a padding mask -> one."""

    root = ms.SelectOp

    def match(self, op: ms.SelectOp) -> Match:
        need(ms.dtype_of(op.result).kind not in "biu", op, "does not choose floats")
        found = match(_FILLED_TWICE, op.result)
        need(found.numbers["fill"] == found.numbers["inner fill"], op, "fills in another value")
        need(found["inner"].has_one_use(), found["inner"], "has another user")
        need(ms.is_sized(op.result) and found["x"].type == op.result.type, op, "broadcasts")
        return found

    def rewrite(self, op: ms.SelectOp, found: Match, rewriter: PatternRewriter) -> None:
        b = builder_at(op, rewriter)
        both = b(ms.LogicalAndOp(kept(b, found, "inner "), kept(b, found)))
        fill = b.scalar(found.numbers["fill"], op.result)
        replace(op, b(ms.SelectOp(both, found["x"], fill)), rewriter)
