"""The first half of attention fusion: from a softmax between two products to the bare op."""

import math
from collections.abc import Sequence
from functools import reduce
from typing import Any

import numpy as np
from xdsl.ir import SSAValue
from xdsl.pattern_rewriter import PatternRewriter

from ...dialects import ms
from ...dialects.ms.core.builder import builder_at, replace
from ...dialects.ms.sizes.dims import product_of
from ..rewrite.fusion import Fusion, is_moderate, need, need_f32, need_sized
from ..rewrite.matcher import Capture, Match, Miss, Op, Pattern, Product, Reshaped, match
from .scores import filled, kept

_BEFORE_SELECT = ("term 1", "term 2", "term 3")
_AFTER_SELECT = ("term 4", "term 5")


def _matrices(pattern: Pattern) -> Pattern:
    """Exporters move between [B, H, S, T] and [B · H, S, T] at will."""
    return Reshaped(pattern, axes=2)


def _product(lhs: Pattern, rhs: Pattern) -> Pattern:
    return Op(ms.MatMulOp, lhs, rhs) | Op(ms.LinearOp, lhs, rhs, check=_takes_floats)


def _takes_floats(op: ms.LinearOp) -> str | None:
    return None if op.quantize_input == "none" else "quantises its input"


def _plus_any(scores: Pattern, terms: Sequence[str]) -> Pattern:
    for term in terms:
        scores = _matrices((scores + Capture(term)).named(f"{term} sum")) | scores
    return scores


def _on_last_axis(op: ms.SoftmaxOp) -> str | None:
    last = ms.rank_of(op.input) - 1
    return None if op.axis == last else f"runs over axis {op.axis}, not over the keys on the last"


def _attention() -> Pattern:
    scores = _matrices(_product(Capture("q"), Capture("kᵀ")).named("q·kᵀ"))
    scores = _matrices(Product.scaled(scores, "scale").named("scaled"))
    scores = _matrices(Product.scaled(Op(ms.TanhOp, scores), "softcap").named("capped")) | scores
    scores = _plus_any(scores, _BEFORE_SELECT)
    scores = _plus_any(_matrices(filled(scores).named("selected")) | scores, _AFTER_SELECT)
    scores = _matrices(Product.scaled(scores, "late scale").named("all scaled"))
    weights = Op(ms.SoftmaxOp, scores, check=_on_last_axis).named("weights")
    guarded = Op(ms.SelectOp, Op(ms.IsNanOp, weights), 0, weights).named("guarded")
    return _product(_matrices(weights | guarded), Capture("v"))


_ATTENTION = _attention()


def _softmax_before(value: SSAValue) -> ms.SoftmaxOp | None:
    """A softmax that reaches `value` within a few cheap ops."""
    frontier = [value]
    for _ in range(4):
        ops = [value.owner for value in frontier]
        if softmax := next((op for op in ops if isinstance(op, ms.SoftmaxOp)), None):
            return softmax
        cheap = (op for op in ops if isinstance(op, ms.ViewOp | ms.ElementwiseOp))
        frontier = [operand for op in cheap for operand in op.operands]
    return None


class FuseAttentionCore(Fusion[ms.TensorOp, Match]):
    """softmax(q · kᵀ · scale, masked) · v -> attention(q, k, v)."""

    root = ms.TensorOp
    failure = "is not fused into an attention"

    def is_candidate(self, op: ms.TensorOp) -> bool:
        return isinstance(op, ms.MatMulOp | ms.LinearOp) and bool(_softmax_before(op.operands[0]))

    def match(self, op: ms.TensorOp) -> Match:
        if not self.is_candidate(op):
            raise Miss(op, "does not multiply by the result of a softmax")
        found = match(_ATTENTION, op.result)
        for value in (*found.values.values(), op.result):
            need_sized(value)
            need(ms.count_of(value), value, "is empty")
        scores, weights = found["q·kᵀ"], found["weights"]
        same_scores = ms.count_of(op.operands[0]) == ms.count_of(scores)
        need(same_scores, scores, "is broadcast to a larger shape by a mask or a constant")
        queries, keys = product_of(ms.dims_of(op.result)[:-1]), ms.dims_of(scores)[-1]
        same_batch = ms.count_of(scores) == queries * keys
        need(same_batch, weights, "is shared by several batches of values")
        guarded = found.get("guarded")
        only_here = weights.uses.get_length() == (2 if guarded else 1) and all(
            value.has_one_use() for value in (guarded or weights, op.operands[0])
        )
        need(only_here, weights, "has another user, so it must be computed in full anyway")
        _check_scales(found)
        _check_rounding(found)
        return found

    def rewrite(self, op: ms.TensorOp, found: Match, rewriter: PatternRewriter) -> None:
        b = builder_at(op, rewriter)
        heads = _batch_and_heads([*found.values.values(), op.result], found["q·kᵀ"])
        late, cap = found.numbers["late scale"], found.numbers.get("softcap")

        def operand(name: str, result: SSAValue) -> SSAValue:
            return regroup(b, found[name], ms.dims_of(result)[:-2], heads, stretch=True)

        def spread(x: SSAValue, result: str) -> SSAValue:
            return regroup(b, x, ms.dims_of(found[result])[:-2], heads)

        def term(name: str) -> SSAValue:
            x = found[name]
            return spread(x if late == 1 else b(ms.MulOp(x, b.scalar(late, x))), f"{name} sum")

        before, after = (
            [term(name) for name in names if found.get(name)]
            for names in (_BEFORE_SELECT, _AFTER_SELECT)
        )
        fields: dict[str, Any] = {"nan_to_zero": found.get("guarded") is not None}
        if found.get("selected"):
            fields["fill"] = found.numbers["fill"] * late
            fields["keep"] = spread(kept(b, found), "selected")
        else:
            terms = before + after
            before, after = terms[:-1], terms[-1:]
        for name, terms in (("pos", before), ("mask", after)):
            if terms:
                fields[name] = reduce(lambda x, y: b(ms.AddOp(x, y)), terms)
        fused = ms.AttentionOp(
            operand("q", found["q·kᵀ"]),
            b.transpose(operand("kᵀ", found["q·kᵀ"]), (0, 1, 3, 2)),
            operand("v", op.result),
            scale=found.numbers["scale"] * (cap or 1) * late,
            softcap=(cap or 0) * late,
            mask_type="additive" if after else "binary",
            **fields,
        )
        replace(op, b.reshape(b(fused), ms.dims_of(op.result)), rewriter)


def _count(found: Match, names: Sequence[str]) -> int:
    return sum(found.get(name) is not None for name in names)


def _check_scales(found: Match) -> None:
    late = found.numbers["late scale"]
    cap = found.numbers.get("softcap", 1) * late
    for factor in (found.numbers["scale"] * cap, cap):
        need(is_moderate(factor), found["scaled"], f"scales by {factor:g}")
    # Two masks of the lowest float add up to -inf, but would not once they are scaled down.
    terms = _count(found, (*_BEFORE_SELECT, *_AFTER_SELECT, "selected"))
    need(late == 1 or terms <= 1, found["all scaled"], "scales the sum of several masks")


def _check_rounding(found: Match) -> None:
    """Outside f32, the fused op must do the very same arithmetic."""
    product, scaled = found["q·kᵀ"], found["scaled"]
    match scaled.owner:
        case ms.MulOp() as op:
            scales_alike = product in op.operands
        case ms.DivOp() as op:
            scales_alike = op.lhs is product and math.frexp(found.numbers["scale"])[0] == 0.5
        case _:
            scales_alike = scaled is product
    scales_once = not found.get("capped") and (
        found["all scaled"] is scaled
        or isinstance(found["all scaled"].owner, ms.AddOp | ms.SelectOp)
    )
    # The op holds its numbers in f32, and uses them in the type of the scores.
    numbers = np.array(list(found.numbers.values()))
    with np.errstate(over="ignore"):
        fits = np.array_equal(numbers.astype(np.float32).astype(ms.dtype_of(scaled)), numbers)
    # The op adds one term on each side of the select. More would be summed first.
    before, after = _count(found, _BEFORE_SELECT), _count(found, _AFTER_SELECT)
    has_room = max(before, after) <= 1 if found.get("selected") else before + after <= 2
    if not (scales_alike and scales_once and fits and has_room):
        need_f32(scaled)


def _batch_and_heads(values: Sequence[SSAValue], scores: SSAValue) -> tuple[ms.Dim, ms.Dim]:
    """B and H as the graph states them somewhere. Only their product matters."""
    leading = ms.dims_of(scores)[:-2]
    for shape in map(ms.dims_of, (scores, *values)):
        if len(shape) == 4 and shape[0] * shape[1] == product_of(leading):
            return shape[0], shape[1]
    return product_of(leading[:-1]), product_of(leading[-1:])


def regroup(
    b: ms.GraphBuilder,
    x: SSAValue,
    leading: ms.Dims,
    heads: tuple[ms.Dim, ms.Dim],
    stretch: bool = False,
) -> SSAValue:
    """Matrices `x` that broadcast over the axes `leading`, made to broadcast over [B, H].

    With `stretch`, the result has those axes in full.
    """
    shape = ms.dims_of(x)
    matrix = (1, 1, *shape)[-2:]
    if not stretch and leading == heads:
        return x
    if not stretch and product_of(shape[:-2]) == 1:
        return b.reshape(x, matrix)
    if product_of(shape[:-2]) != product_of(leading):
        x = b(ms.BroadcastOp(x, leading + matrix))
    return b.reshape(x, heads + matrix)
