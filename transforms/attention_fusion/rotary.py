"""Rotary embeddings, as exporters decompose them, become `ms.rotary`."""

from collections.abc import Sequence

from xdsl.ir import SSAValue
from xdsl.pattern_rewriter import PatternRewriter

from ...dialects import ms
from ...dialects.ms.core.builder import builder_at, replace
from ...dialects.ms.ops.movement import Span
from ...dialects.ms.views.chains import chain_to, view_through
from ...dialects.ms.views.view import View
from ..rewrite.fusion import Fusion, need, need_f32, need_same_type
from ..rewrite.matcher import Capture, Miss, Op, match

_JOINED = Op(ms.ConcatOp, Capture("negated"), Capture("first")).named("joined")
_ROTATION = Op(ms.MulOp, Capture("x"), Capture("cos")) + Op(
    ms.MulOp, (_JOINED | Op(ms.ReshapeOp, _JOINED)).named("turned"), Capture("sin")
)

_Rotation = tuple[SSAValue, SSAValue, SSAValue, bool]
"""x, cos, sin, and whether the pairs are interleaved."""


def _origin(value: SSAValue) -> tuple[SSAValue, View | None]:
    """What a value is a view of."""
    chain = chain_to(value, ms.ReshapeOp, ms.TransposeOp, ms.SliceOp)
    source = chain[0].input if chain else value
    return source, view_through(source, chain)


def _are_parts(parts: Sequence[SSAValue], whole: SSAValue, spans: Sequence[Span]) -> bool:
    return all(_is_part(part, whole, span) for part, span in zip(parts, spans, strict=True))


def _is_part(part: SSAValue, whole: SSAValue, span: Span) -> bool:
    """Whether it has these elements of the last axis, in order."""
    (source, view), (other, whole_view) = _origin(part), _origin(whole)
    wanted = whole_view and whole_view.sliced(ms.rank_of(whole) - 1, span)
    if source is not other or view is None or wanted is None:
        return False
    return (view.runs, view.offset) == (wanted.runs, wanted.offset)


class FuseRotary(Fusion[ms.AddOp, _Rotation]):
    """x · cos + concat(-second, first) · sin -> rotary(x, cos, sin). It is exact."""

    root = ms.AddOp

    def match(self, op: ms.AddOp) -> _Rotation:
        need(all(isinstance(x.owner, ms.MulOp) for x in op.operands), op, "adds no two products")
        found = match(_ROTATION, op.result)
        x, cos, sin = found["x"], found["cos"], found["sin"]
        negation = found["negated"]
        while isinstance(negation.owner, ms.ReshapeOp):
            negation = negation.owner.input
        if not isinstance(negation.owner, ms.NegOp) or not ms.has_elements(x):
            raise Miss(negation, "is no negation")
        joined, width = found.op("joined", ms.ConcatOp), (0, *ms.shape_of(x))[-1]
        half, interleaved = width // 2, ms.dims_of(found["first"])[-1] == 1 and width > 2
        need(width > 0 and width % 2 == 0, x, "has no pairs")
        need(joined.axis == ms.rank_of(joined.result) - 1, joined, "joins another axis")
        need(ms.dims_of(joined.result)[-1] == (2 if interleaved else width), joined, "is no turn")
        spans = [Span(i, half, 2) if interleaved else Span(i * half, half) for i in (0, 1)]
        parts = found["first"], negation.owner.input
        if not _are_parts(parts, x, spans):
            x, cos = cos, x  # The two factors may stand either way round.
            need(ms.dims_of(x)[-1:] == (width,), x, "has another width")
            need(_are_parts(parts, x, spans), joined, "does not turn the pairs of the other factor")
        need(cos.type == sin.type and ms.shape_of(cos)[-1:] == (width,), cos, "is no whole table")
        need_same_type(op.result, x)
        need_same_type(found["turned"], x)
        need_f32(x)
        return x, cos, sin, interleaved

    def rewrite(self, op: ms.AddOp, found: _Rotation, rewriter: PatternRewriter) -> None:
        replace(op, builder_at(op, rewriter)(ms.RotaryOp(*found)), rewriter)


class WidenRotary(Fusion[ms.ConcatOp, tuple[ms.RotaryOp, SSAValue]]):
    """concat(rotary(x[..., :r]), x[..., r:]) -> rotary(x)."""

    root = ms.ConcatOp

    def match(self, op: ms.ConcatOp) -> tuple[ms.RotaryOp, SSAValue]:
        rotary, rest = op.inputs[0].owner, op.inputs[-1].owner
        if not isinstance(rotary, ms.RotaryOp) or not isinstance(rest, ms.SliceOp):
            raise Miss(op, "does not join a rotary embedding and a slice")
        x, turning = rest.input, ms.dims_of(rotary.result)[-1]
        need(
            len(op.inputs) == 2 and op.axis == ms.rank_of(x) - 1, op, "joins more, or another axis"
        )
        need_same_type(op.result, x)
        width = ms.shape_of(x)[-1]
        spans = Span(0, turning), Span(turning, width - turning)
        need(width > 0 and _are_parts((rotary.input, rest.result), x, spans), op, "joins others")
        return rotary, x

    def rewrite(
        self, op: ms.ConcatOp, found: tuple[ms.RotaryOp, SSAValue], rewriter: PatternRewriter
    ) -> None:
        rotary, x = found
        replace(op, builder_at(op, rewriter)(rotary.rebuilt([x, rotary.cos, rotary.sin])), rewriter)
