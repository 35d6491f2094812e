"""The first half of attention fusion: from a softmax between two products to the bare op."""

import math
from collections.abc import Sequence
from functools import reduce
from typing import Any

import numpy as np
from xdsl.ir import SSAValue
from xdsl.pattern_rewriter import PatternRewriter

from ..dialects import ms
from ._fusion import Fusion, need, need_f32
from ._match import Capture, Match, Miss, Op, Pattern, Product, Reshaped, Scalar, match
from ._rewriting import builder_at, replace

_BEFORE_SELECT = ("term 1", "term 2", "term 3")
_AFTER_SELECT = ("term 4", "term 5")


def _matrices(pattern: Pattern) -> Pattern:
    """Exporters move between [B, H, S, T] and [B · H, S, T] at will."""
    return Reshaped(pattern, axes=2)


def _product(lhs: Pattern, rhs: Pattern) -> Pattern:
    return Op(ms.MatMulOp, lhs, rhs) | Op(ms.LinearOp, lhs, rhs)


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
    keeping = Op(ms.SelectOp, Capture("keep"), scores, Scalar("fill"))
    hiding = Op(ms.SelectOp, Capture("hide"), Scalar("fill"), scores)
    scores = _plus_any(_matrices((keeping | hiding).named("selected")) | scores, _AFTER_SELECT)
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
            need(ms.is_static(value), value, "has a dynamic shape; fix it with --input-shape")
            need(ms.size_of(value), value, "is empty")
        scores, weights = found["q·kᵀ"], found["weights"]
        same_scores = ms.size_of(op.operands[0]) == ms.size_of(scores)
        need(same_scores, scores, "is broadcast to a larger shape by a mask or a constant")
        same_batch = ms.size_of(scores) == math.prod(
            (*ms.shape_of(op.result)[:-1], ms.shape_of(scores)[-1])
        )
        need(same_batch, weights, "is shared by several batches of values")
        guarded = found.get("guarded")
        only_here = weights.uses.get_length() == (2 if guarded else 1) and all(
            value.has_one_use() for value in (guarded or weights, op.operands[0])
        )
        need(only_here, weights, "has another user, so it must be computed in full anyway")
        _check_rounding(found)
        return found

    def rewrite(self, op: ms.TensorOp, found: Match, rewriter: PatternRewriter) -> None:
        b = builder_at(op, rewriter)
        heads = _batch_and_heads([*found.values.values(), op.result], found["q·kᵀ"])

        def operand(name: str, result: SSAValue) -> SSAValue:
            return regroup(b, found[name], ms.shape_of(result)[:-2], heads, stretch=True)

        def term(name: str, result: str) -> SSAValue:
            return regroup(b, found[name], ms.shape_of(found[result])[:-2], heads)

        before, after = (
            [term(name, f"{name} sum") for name in names if found.get(name)]
            for names in (_BEFORE_SELECT, _AFTER_SELECT)
        )
        fields: dict[str, Any] = {"nan_to_zero": found.get("guarded") is not None}
        if found.get("selected"):
            fields["fill"] = found.numbers["fill"]
            if found.get("keep"):
                fields["keep"] = term("keep", "selected")
            else:
                fields["keep"] = b(ms.LogicalNotOp(term("hide", "selected")))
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
            scale=found.numbers["scale"] * found.numbers.get("softcap", 1),
            softcap=found.numbers.get("softcap", 0),
            mask_type="additive" if after else "binary",
            **fields,
        )
        replace(op, b.reshape(b(fused), ms.shape_of(op.result)), rewriter)


def _check_rounding(found: Match) -> None:
    """Outside f32, the fused op must do the very same arithmetic."""
    scale, scaled = found.numbers["scale"], found["scaled"]
    with np.errstate(over="ignore"):
        for factor in (scale * (cap := found.numbers.get("softcap", 1)), cap):
            need(0 < abs(np.float32(factor)) < np.inf, scaled, f"scales by {factor:g}")
        fits = all(float(np.float32(number)) == number for number in found.numbers.values())
    product = scaled.owner
    plain = scaled is found["q·kᵀ"] or (
        isinstance(product, ms.MulOp) and found["q·kᵀ"] in product.operands
    )
    divides_once = isinstance(product, ms.DivOp) and product.lhs is found["q·kᵀ"]
    before, after = (
        sum(found.get(name) is not None for name in names)
        for names in (_BEFORE_SELECT, _AFTER_SELECT)
    )
    # The op adds one term on each side of the select. More would be summed first.
    has_room = max(before, after) <= 1 if found.get("selected") else before + after <= 2
    if found.get("capped") or not (
        fits and has_room and (plain or (divides_once and math.frexp(scale)[0] == 0.5))
    ):
        need_f32(scaled)


def _batch_and_heads(values: Sequence[SSAValue], scores: SSAValue) -> tuple[int, int]:
    """B and H as the graph spells them somewhere. Only their product matters."""
    leading = ms.shape_of(scores)[:-2]
    for shape in map(ms.shape_of, (scores, *values)):
        if len(shape) == 4 and shape[0] * shape[1] == math.prod(leading):
            return shape[0], shape[1]
    return math.prod(leading[:-1]), math.prod(leading[-1:])


def regroup(
    b: ms.GraphBuilder,
    x: SSAValue,
    leading: ms.Shape,
    heads: tuple[int, int],
    stretch: bool = False,
) -> SSAValue:
    """Matrices `x` that broadcast over the axes `leading`, made to broadcast over [B, H].

    With `stretch`, the result has those axes in full.
    """
    shape = ms.shape_of(x)
    matrix = (1, 1, *shape)[-2:]
    if not stretch and leading == heads:
        return x
    if not stretch and math.prod(shape[:-2]) == 1:
        return b.reshape(x, matrix)
    if math.prod(shape[:-2]) != math.prod(leading):
        x = b(ms.BroadcastOp(x, leading + matrix))
    return b.reshape(x, heads + matrix)
