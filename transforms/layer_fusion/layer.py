"""Matching a transformer layer, once its norms, attentions and feed-forward are single ops.

Every value in a layer is a list of tokens of width E, so reshapes that keep the last axis are
seen through. The match runs forwards from the self-attention.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, TypeVar

from xdsl.ir import Operation, SSAValue
from xdsl.pattern_rewriter import PatternRewriter

from ...dialects import ms
from ...dialects.diagnostics import named_location, source_name
from ...dialects.ms.core.builder import builder_at, replace
from ...dialects.ms.ops.layers import CROSS_ATTENTION, FEED_FORWARD, NORMS, SELF_ATTENTION, Wiring
from ..rewrite.fusion import Fusion, need, need_same_rounding, need_sized, need_static
from ..rewrite.matcher import Miss, before_reshapes, keeps_last_axes, name_of

OpT = TypeVar("OpT", bound=Operation)

_KINDS = {1: ("encoder", ms.EncoderLayerOp), 2: ("decoder", ms.DecoderLayerOp)}
"""By the number of attentions."""


@dataclass(frozen=True)
class _Sublayer:
    """skip + core(input)."""

    core: ms.AttentionOp | ms.FeedForwardOp
    add: ms.AddOp
    skip: SSAValue

    @property
    def input(self) -> SSAValue:
        return before_reshapes(self.core.operands[0])

    @property
    def norm(self) -> ms.NormOp | None:
        return op if isinstance(op := self.input.owner, ms.NormOp) else None


@dataclass(frozen=True)
class Layer:
    input: SSAValue
    attentions: Sequence[ms.AttentionOp]
    feed_forward: ms.FeedForwardOp
    norms: Sequence[ms.NormOp]
    root: ms.TensorOp
    """The op whose result is the layer's."""
    post_layernorm: bool = False
    norm_after: bool = False


def _users(value: SSAValue) -> Iterator[tuple[Operation, int]]:
    """The uses of `value` and of its reshapes, as an op and an operand index."""
    pending = [value]
    while pending:
        for use in pending.pop().uses:
            if keeps_last_axes(use.operation):
                pending.append(use.operation.results[0])
            else:
                yield use.operation, use.index


def _readers(value: SSAValue, op_type: type[OpT]) -> list[OpT]:
    """The ops of this type whose first operand is `value`."""
    return [op for op, index in _users(value) if isinstance(op, op_type) and index == 0]


def _used_by(value: SSAValue) -> str:
    user = next(_users(value), None)
    return "is not used" if user is None else f"goes to {name_of(user[0])}"


def _sublayer(core: ms.AttentionOp | ms.FeedForwardOp) -> _Sublayer:
    adds = [(op, index) for op, index in _users(core.result) if isinstance(op, ms.AddOp)]
    if not adds:
        raise Miss(core, f"{_used_by(core.result)}, not to a residual addition")
    add, index = adds[0]
    need(add.lhs.type == add.rhs.type, add, "broadcasts an operand")
    need(add.parent is core.parent, add, "is in another block")
    sublayer = _Sublayer(core, add, before_reshapes(add.operands[1 - index]))
    before_norm = sublayer.norm and before_reshapes(sublayer.norm.input)
    if sublayer.skip not in (sublayer.input, before_norm):
        reason = "is neither that value nor the input of a fused norm that gives it"
        raise Miss(
            sublayer.skip,
            f"is added to {name_of(core)}, which reads {name_of(sublayer.input)}, but {reason}",
        )
    return sublayer


def _next_sublayer(previous: _Sublayer) -> _Sublayer:
    y = previous.add.result
    if not (norms := _readers(y, ms.NormOp)):
        raise Miss(previous.add, f"{_used_by(y)}, not to a fused norm")
    for norm in norms:
        cores = _readers(norm.result, ms.AttentionOp) or _readers(norm.result, ms.FeedForwardOp)
        if cores:
            need(cores[0].parent is previous.core.parent, cores[0], "is in another block")
            return _sublayer(cores[0])
    reason = "not to a fused feed-forward, or to an attention with its projections"
    raise Miss(norms[0], f"{_used_by(norms[0].result)}, {reason}")


def _check_cross_attention(cross: ms.AttentionOp, first: ms.AttentionOp) -> None:
    need(cross.cross, cross, "is a second self-attention")
    need(not cross.causal, cross, "is a causal cross-attention")
    one_source = before_reshapes(cross.k) is before_reshapes(cross.v)
    need(one_source, cross, "takes its keys and its values from different tensors")
    heads = [f"{op.head_num} heads of size {op.head_size}" for op in (cross, first)]
    need(heads[0] == heads[1], cross, "has {}, but the self-attention has {}".format(*heads))
    alike = cross.sizes()[:3] == first.sizes()[:3] and cross.sequence_first == first.sequence_first
    need(alike, cross, "groups the tokens into other sequences than the self-attention does")


def _can_join(norm: ms.NormOp, first: ms.NormOp) -> bool:
    """In a layer, having a beta is what tells a layer norm from an RMS norm."""
    return type(norm) is type(first) and not (isinstance(norm, ms.RmsNormOp) and norm.beta)


def _match_layer(attention: ms.AttentionOp) -> Layer:
    """The layer that starts with this self-attention."""
    sources = {before_reshapes(x) for x in attention.operands[:3]}
    need(len(sources) == 1, attention, "takes its queries, keys and values from different tensors")
    sublayers = [_sublayer(attention)]
    attentions = [attention]
    sublayers.append(_next_sublayer(sublayers[-1]))
    if isinstance(cross := sublayers[-1].core, ms.AttentionOp):
        _check_cross_attention(cross, attention)
        attentions.append(cross)
        sublayers.append(_next_sublayer(sublayers[-1]))
    if not isinstance(feed_forward := sublayers[-1].core, ms.FeedForwardOp):
        raise Miss(feed_forward, "is a third attention, where a feed-forward should be")
    for each in attentions:
        need(not each.softcap, each, "caps its scores, which a layer op does not")
    need_same_rounding(*attentions, feed_forward)
    layer = _place_norms(sublayers, attentions, feed_forward)
    need_static(*feed_forward.operands[1:])
    for norm in layer.norms:
        need_sized(norm.input)
        need_static(*norm.operands[1:])
        need(_can_join(norm, norm), norm, "is an RMS norm with a beta")
        need(_can_join(norm, layer.norms[0]), norm, "is another kind of norm than the first")
    return layer


def _place_norms(
    sublayers: Sequence[_Sublayer],
    attentions: Sequence[ms.AttentionOp],
    feed_forward: ms.FeedForwardOp,
) -> Layer:
    first, last = sublayers[0], sublayers[-1]
    skips_norm = first.skip is not first.input
    for sublayer in sublayers:
        if (sublayer.skip is not sublayer.input) != skips_norm:
            side = "after" if skips_norm else "before"
            raise Miss(sublayer.add, f"takes its residual from {side} the norm, unlike the first")
    inner = [norm for sublayer in sublayers[1:] if (norm := sublayer.norm)]
    trailing = [
        norm
        for norm in _readers(last.add.result, ms.NormOp)
        if _can_join(norm, inner[0]) and norm.parent is last.add.parent
    ]
    only_normed = bool(trailing) and len(list(_users(last.add.result))) == 1

    # With the residuals taken after the norms, the layer may claim the norm at either end.
    # A decoder layer takes the first as upstream does, if that leaves one for each layer before it.
    prefers_first = len(attentions) == 2 and _stack_starts_with_norm(first.input, inner[0])
    if not skips_norm and trailing and not prefers_first and (only_normed or first.norm is None):
        norms = [*inner, trailing[0]]
        return Layer(first.input, attentions, feed_forward, norms, trailing[0], norm_after=True)
    if first.norm is None:
        raise Miss(last.add, f"{_used_by(last.add.result)}, so the layer has one norm too few")
    x, norms = before_reshapes(first.norm.input), [first.norm, *inner]
    if skips_norm and only_normed and _is_t5(attentions, first.norm):
        return Layer(x, attentions, feed_forward, [*norms, trailing[0]], trailing[0])
    return Layer(x, attentions, feed_forward, norms, last.add, post_layernorm=not skips_norm)


def _stack_starts_with_norm(x: SSAValue, like: ms.NormOp) -> bool:
    """Whether a norm stands before the run of `norm(y + core(y))` that gives `x`."""
    while isinstance(norm := x.owner, ms.NormOp) and _can_join(norm, like):
        add = before_reshapes(norm.input).owner
        terms = list(map(before_reshapes, add.operands)) if isinstance(add, ms.AddOp) else []
        cores = (y.owner for y in terms if isinstance(y.owner, ms.AttentionOp | ms.FeedForwardOp))
        skips = [y for core in cores if (y := before_reshapes(core.operands[0])) in terms]
        if not skips:
            return True
        x = skips[0]
    return False


def _is_t5(attentions: Sequence[ms.AttentionOp], norm: ms.NormOp) -> bool:
    """As upstream, only this kind of decoder layer takes in a final norm."""
    biased = any(op.b_qkv or op.b_o for op in attentions)
    return len(attentions) == 2 and isinstance(norm, ms.RmsNormOp) and not biased


class LayerFusion(Fusion[ms.AttentionOp, Layer]):
    """Apply it users first, or a layer may claim the next one's norm."""

    root = ms.AttentionOp
    failure = "is not fused into a layer"
    fused: ClassVar[type[ms.LayerOp]]

    def is_candidate(self, op: ms.AttentionOp) -> bool:
        return op.w_qkv is not None

    def match(self, op: ms.AttentionOp) -> Layer:
        need(self.is_candidate(op), op, "is not a self-attention")
        layer = _match_layer(op)
        kind, fused = _KINDS[len(layer.attentions)]
        need(fused is self.fused, op, f"starts a layer for {kind}-fusion, which has not run")
        return layer

    def rewrite(self, op: ms.AttentionOp, found: Layer, rewriter: PatternRewriter) -> None:
        b = builder_at(found.root, rewriter)
        if (name := source_name(found.root)) is not None:
            b.location = named_location(f"{name}/{self.fused.name.removeprefix('ms.')}")
        feed_forward = found.feed_forward
        fields: dict[str, Any] = {
            **_fields(op, SELF_ATTENTION),
            **_fields(feed_forward, FEED_FORWARD),
            "position_bias1": op.position_bias,
            "ffn_hidden_size": ms.shape_of(feed_forward.w_m)[1],
            "post_layernorm": found.post_layernorm,
            "norm_after": found.norm_after,
        }
        for norm, wiring in zip(found.norms, NORMS, strict=False):
            fields |= _norm_fields(b, norm, wiring)
        for cross in found.attentions[1:]:
            fields |= _fields(cross, CROSS_ATTENTION)
            fields["position_bias2"] = cross.position_bias
            fields["encoder_output"] = _as_sequences(b, cross.k, cross, cross.sizes()[3])
            fields["layer_norm"] = len(found.norms) == 4
        y = b(self.fused(_as_sequences(b, found.input, op, op.sizes()[2]), **fields))
        replace(found.root, b.reshape(y, ms.dims_of(found.root.result)), rewriter)


def _fields(part: Operation, wiring: Wiring) -> dict[str, Any]:
    return {in_layer: getattr(part, name) for name, in_layer in wiring.items()}


def _norm_fields(b: ms.GraphBuilder, norm: ms.NormOp, wiring: Wiring) -> dict[str, Any]:
    width, dtype = ms.dims_of(norm.input)[-1:], ms.dtype_of(norm.input)
    needs_beta = isinstance(norm, ms.LayerNormOp)
    return {
        wiring["gamma"]: norm.gamma or b.splat(1, width, dtype),
        wiring["beta"]: (norm.beta or b.splat(0, width, dtype)) if needs_beta else None,
        wiring["epsilon"]: norm.epsilon,
    }


def _as_sequences(b: ms.GraphBuilder, x: SSAValue, op: ms.AttentionOp, length: ms.Dim) -> SSAValue:
    batch = op.sizes()[0]
    leading = (length, batch) if op.sequence_first else (batch, length)
    return b.reshape(before_reshapes(x), (*leading, ms.dims_of(x)[-1]))
