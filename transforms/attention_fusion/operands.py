"""What a bare attention takes over from the ops before it: scales, and repeats of heads."""

from typing import NamedTuple

from xdsl.ir import SSAValue
from xdsl.pattern_rewriter import PatternRewriter

from ...dialects import ms
from ...dialects.ms.core.builder import builder_at
from ...dialects.ms.views.chains import chain_to, rearrange, view_through
from ...dialects.ms.views.view import View
from ..rewrite.fusion import Fusion, is_moderate, need, need_f32
from ..rewrite.matcher import Capture, Miss, Op, Scalar, match

_X = Capture("x")
_SCALED = Op(ms.MulOp, _X, Scalar("factor")) | Op(ms.DivOp, _X, Scalar("divisor"))


class _Scaling(NamedTuple):
    operand: int
    unscaled: SSAValue
    views: list[ms.ViewOp]
    scale: float


class AbsorbScale(Fusion[ms.AttentionOp, _Scaling]):
    """attention(q · c, k, v) -> attention(q, k, v) with c in its scale, and likewise for k."""

    root = ms.AttentionOp

    def match(self, op: ms.AttentionOp) -> _Scaling:
        need(not op.has_projections, op, "projects its operands")
        need_f32(op.result)
        for index, value in enumerate((op.q, op.k)):
            chain = chain_to(value, ms.ViewOp)
            source = chain[0].input if chain else value
            try:
                found = match(_SCALED, source)
            except Miss:
                continue
            factor, divisor = found.numbers.get("factor", 1), found.numbers.get("divisor", 1)
            scale = op.scale * factor / divisor if divisor else 0
            if found["x"].type == source.type and is_moderate(scale):
                return _Scaling(index, found["x"], chain, scale)
        raise Miss(op, "has no scaled operand")

    def rewrite(self, op: ms.AttentionOp, found: _Scaling, rewriter: PatternRewriter) -> None:
        index, x, chain, scale = found
        for link in chain:
            x = rewriter.insert(link.rebuilt([x])).result
        operands = list(op.operands)
        operands[index] = x
        rewriter.replace(op, op.rebuilt(operands, scale=scale))


class ShareKeyHeads(Fusion[ms.AttentionOp, list[tuple[SSAValue, View]]]):
    """attention(q, repeat(k), repeat(v)) -> attention(q, k, v): grouped-query attention."""

    root = ms.AttentionOp

    def match(self, op: ms.AttentionOp) -> list[tuple[SSAValue, View]]:
        need(not op.has_projections, op, "projects its operands")
        keys, values = _without_repeats(op.k), _without_repeats(op.v)
        need(keys[1].shape[1] == values[1].shape[1], op, "repeats keys and values differently")
        return [keys, values]

    def rewrite(
        self, op: ms.AttentionOp, found: list[tuple[SSAValue, View]], rewriter: PatternRewriter
    ) -> None:
        b = builder_at(op, rewriter)
        k, v = (rearrange(b, source, view) for source, view in found)
        rewriter.replace(op, op.rebuilt([op.q, k, v, *op.operands[3:]]))


def _without_repeats(heads: SSAValue) -> tuple[SSAValue, View]:
    """The source of [B, H, T, D] in which each head stands several times, and their view."""
    chain = chain_to(heads, ms.ReshapeOp, ms.TransposeOp, ms.BroadcastOp)
    view = view_through(chain[0].input, chain) if chain else None
    if view is None or not view.axes[1] or view.axes[1][-1].stride:
        raise Miss(heads, "does not repeat its heads")
    once = View((view.axes[0], view.axes[1][:-1], *view.axes[2:]))
    need(all(run.stride for run in once.runs), heads, "repeats more than its heads")
    return chain[0].input, once
