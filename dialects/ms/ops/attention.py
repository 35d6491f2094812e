"""Multi-head attention, with or without the projections around it."""

from collections.abc import Iterable, Sequence
from itertools import accumulate
from math import inf
from typing import Any, ClassVar, Literal

from xdsl.ir import Attribute, SSAValue
from xdsl.irdl import AttrSizedOperandSegments, irdl_op_definition, operand_def, opt_operand_def

from ..core.attributes import FLAG, FLOAT, INT, attribute, choice
from ..core.base import common_dtype, require, require_shape
from ..core.builder import CompositeOp, GraphBuilder
from ..core.types import (
    BOOLS,
    DYNAMIC,
    FLOATS,
    broadcasts_to,
    dims_of,
    is_sized,
    rank_of,
    show,
    tensor,
)
from ..sizes.dims import Dim
from .binary import AddOp, DivOp, LessEqualOp, LessOp, LogicalAndOp, MulOp, SubOp
from .elementwise import SelectOp
from .linear import LinearOp, MatMulOp
from .movement import BroadcastOp, SliceOp
from .norm import RmsNormOp
from .quantization import BLOCK, InputQuantization, check_input_quantization
from .reduce import SoftmaxOp
from .rotary import RotaryOp, check_tables
from .unary import IsNanOp, TanhOp

MaskType = Literal["binary", "additive"]

_BINARY_MASK_PENALTY = -10000.0

_PROJECTION_FIELDS = ("w_qkv", "w_q", "w_kv", "w_o", "b_qkv", "b_o")
_HEAD_FIELDS = ("cos", "sin", "q_gamma", "k_gamma", "kv_head_num", "interleaved")
_PROJECTION_ATTRIBUTES = ("head_num", "head_size", "sequence_first", "return_kv")


@irdl_op_definition
class AttentionOp(CompositeOp):
    """softmax(select(keep, scale · Q·Kᵀ + pos, fill) + mask) · V, for each head.

    Without weights, q is [B, H, S, D], k is [B, G, T, D] and v is [B, G, T, Dv], where each of
    the G key heads serves H / G neighbouring query heads. The result is [B, H, S, Dv].

    With weights it is MindSpore Lite's Attention. q, k and v are [B, length, width], or
    [length, B, width] if `sequence_first`, or [B · length, width] with the sizes of the mask.
    They are projected by the column blocks of `w_qkv`, or of `w_q` and `w_kv` for cross-attention,
    and split into `head_num` heads. The merged heads are projected by `w_o`. With `return_kv`,
    Kᵀ and V are results too. `quantize_input` is that of each projection's `ms.linear`.

    `pos`, `keep` and an additive `mask` broadcast to [B, H, S, T]. A binary mask is [B, S, T],
    is 1 where a query attends, and adds -10000 · (1 - mask). With `nan_to_zero`, a probability
    that is NaN, as in a row that is all -inf, counts as 0. A `softcap` c other than 0 first turns
    each scaled product s into c · tanh(s / c).

    If `causal`, the queries are the last S of the T positions, and keys after a query's own are not
    kept. With a `window`, it sees only so many, its own included.

    A self-attention with weights may have fewer key heads, `kv_head_num`. Each head of Q and of K
    then goes through an RMS norm, if there is a `q_gamma` and a `k_gamma`, and through `ms.rotary`,
    if there is a `cos` and a `sin` of shape [B or 1, 1, S, R].
    """

    name = "ms.attention"
    q = operand_def()
    k = operand_def()
    v = operand_def()
    w_qkv = opt_operand_def()
    w_q = opt_operand_def()
    w_kv = opt_operand_def()
    w_o = opt_operand_def()
    b_qkv = opt_operand_def()
    b_o = opt_operand_def()
    pos = opt_operand_def()
    mask = opt_operand_def()
    keep = opt_operand_def()
    cos = opt_operand_def()
    sin = opt_operand_def()
    q_gamma = opt_operand_def()
    k_gamma = opt_operand_def()
    head_num = attribute(INT, 0)
    kv_head_num = attribute(INT, 0)
    head_size = attribute(INT, 0)
    scale = attribute(FLOAT, 1.0)
    mask_type: MaskType = attribute(choice(MaskType), "binary")
    fill = attribute(FLOAT, -inf)
    nan_to_zero = attribute(FLAG, False)
    softcap = attribute(FLOAT, 0.0)
    sequence_first = attribute(FLAG, False)
    return_kv = attribute(FLAG, False)
    causal = attribute(FLAG, False)
    window = attribute(INT, 0)
    interleaved = attribute(FLAG, False)
    qk_epsilon = attribute(FLOAT, 0.0)
    quantize_input: InputQuantization = attribute(choice(InputQuantization), "none")
    ADDED_OPERANDS: ClassVar = 4
    irdl_options = (AttrSizedOperandSegments(as_property=True),)

    def __init__(self, q: SSAValue, k: SSAValue, v: SSAValue, **fields: Any) -> None:
        """Takes the other operands, and the attributes, by name."""
        super().__init__(*self.operands_by_name(fields, q, k, v), **fields)

    @property
    def has_projections(self) -> bool:
        return self.w_o is not None

    @property
    def cross(self) -> bool:
        """Whether queries have a weight of their own: upstream's `cross`."""
        return self.w_q is not None

    @property
    def position_bias(self) -> bool:
        """Upstream's `position_bias`."""
        return self.pos is not None

    @property
    def changes_heads(self) -> bool:
        """Whether it does more between the projections and the scores than Lite's op can."""
        return any(getattr(self, name) for name in _HEAD_FIELDS)

    def widths(self) -> tuple[int, int, int]:
        """Of the projections Q, K and V."""
        shared = (self.kv_head_num or self.head_num) * self.head_size
        return self.head_num * self.head_size, shared, shared

    def sizes(self) -> tuple[Dim, Dim, Dim, Dim]:
        """B, H, S and T: the shape of the scores."""
        q, k = dims_of(self.q), dims_of(self.k)
        if not self.has_projections:
            return q[0], q[1], q[2], k[2]
        if len(q) == 3:
            length_axis = 0 if self.sequence_first else 1
            batch, length = q[1 - length_axis], q[length_axis]
        else:
            length_axis = 1
            batch = dims_of(self.mask)[0] if self.mask is not None and rank_of(self.mask) else 1
            length = q[0] // (batch or 1)
        return batch, self.head_num, length, k[length_axis] if k[2:] else k[0] // (batch or 1)

    def infer(self) -> Attribute | Sequence[Attribute]:
        for value in self.operands:
            require(
                is_sized(value),
                f"shapes must be static or symbolic, but one is {show(dims_of(value))}",
            )
        dtype = common_dtype(FLOATS, *self._floats())
        if self.has_projections:
            self._check_projections()
        else:
            self._check_heads()
        self._check_masks()
        batch, heads, length, source = self.sizes()
        if self.w_o is None:
            return tensor((batch, heads, length, dims_of(self.v)[-1]), dtype)
        shapes = [(*dims_of(self.q)[:-1], dims_of(self.w_o)[1])]
        if self.return_kv:
            shapes.append((batch, heads, self.head_size, source))
            shapes.append((batch, heads, source, self.head_size))
        return [tensor(shape, dtype) for shape in shapes]

    def _floats(self) -> list[SSAValue]:
        names = (name for name, _ in self.get_irdl_definition().operands if name != "keep")
        return [x for name in names if (x := getattr(self, name)) is not None]

    def _check_heads(self) -> None:
        for name in (*_PROJECTION_FIELDS, *_PROJECTION_ATTRIBUTES, *_HEAD_FIELDS):
            require(not getattr(self, name), f"{name} needs w_o")
        require(self.quantize_input == "none", "quantize_input needs w_o")
        require_shape("q", self.q, (DYNAMIC,) * 4)
        batch, heads, _, depth = dims_of(self.q)
        require_shape("k", self.k, (batch, DYNAMIC, DYNAMIC, depth))
        _, groups, source, _ = dims_of(self.k)
        require_shape("v", self.v, (batch, groups, source, DYNAMIC))
        require(
            groups != 0 and heads % groups == 0,
            f"{groups} key heads cannot serve {heads} query heads",
        )

    def _check_projections(self) -> None:
        require(
            self.head_num > 0 and self.head_size > 0,
            f"head_num and head_size must be positive, not {self.head_num} and {self.head_size}",
        )
        require(
            (self.w_qkv is None) == (self.w_q is not None) == (self.w_kv is not None),
            "there must be either w_qkv, or w_q and w_kv",
        )
        for name, value in (("q", self.q), ("k", self.k)):
            require(
                rank_of(value) == 3 or (rank_of(value) == 2 and not self.sequence_first),
                f"{name} must be [batch, length, width], but has shape {show(dims_of(value))}",
            )
        batch, _, length, source = self.sizes()
        q_width, k_width = dims_of(self.q)[-1], dims_of(self.k)[-1]
        require_shape("q", self.q, self._input_shape(self.q, batch, length, q_width))
        k_width = k_width if self.cross else q_width
        for name, value in (("k", self.k), ("v", self.v)):
            require_shape(name, value, self._input_shape(value, batch, source, k_width))
        inner, shared, _ = self.widths()
        if self.changes_heads:
            self._check_head_fields()
        require_shape("w_qkv", self.w_qkv, (q_width, inner + 2 * shared))
        require_shape("w_q", self.w_q, (q_width, inner))
        require_shape("w_kv", self.w_kv, (k_width, 2 * inner))
        require_shape("b_qkv", self.b_qkv, (inner + 2 * shared,))
        require_shape("w_o", self.w_o, (inner, DYNAMIC))
        require_shape("b_o", self.b_o, dims_of(self.w_o or self.q)[-1:])
        for value in (self.q, self.k):
            check_input_quantization(value, self.quantize_input)
        require(
            self.quantize_input != "per_block" or inner % BLOCK == 0,
            f"per_block needs heads of a multiple of {BLOCK} features in all, not {inner}",
        )

    def _check_head_fields(self) -> None:
        batch, heads, length, source = self.sizes()
        require(not self.cross, "key heads, norms and rotary embeddings need w_qkv")
        groups = self.kv_head_num or heads
        require(
            self.kv_head_num >= 0 and heads % groups == 0,
            f"{groups} key heads cannot serve {heads} query heads",
        )
        for first, second in (("cos", "sin"), ("q_gamma", "k_gamma")):
            both = (getattr(self, first) is None) == (getattr(self, second) is None)
            require(both, f"{first} and {second} must both be given, or neither")
        require_shape("q_gamma", self.q_gamma, [self.head_size])
        require_shape("k_gamma", self.k_gamma, [self.head_size])
        if self.cos is not None and self.sin is not None:
            require_shape("cos", self.cos, (DYNAMIC,) * 4)
            for count in (length, source):
                check_tables(self.cos, self.sin, (batch, 1, count, self.head_size))

    def _input_shape(self, x: SSAValue, batch: Dim, length: Dim, width: Dim) -> Sequence[Dim]:
        if rank_of(x) == 2:
            return batch * length, width
        return (length, batch, width) if self.sequence_first else (batch, length, width)

    def _check_masks(self) -> None:
        scores = batch, _, length, source = self.sizes()
        terms = {"pos": self.pos, "keep": self.keep}
        if self.mask_type == "binary":
            require_shape("a binary mask", self.mask, (batch, length, source))
        else:
            terms["mask"] = self.mask
        for name, value in terms.items():
            if value is not None:
                require(
                    broadcasts_to(dims_of(value), scores),
                    f"{name} of shape {show(dims_of(value))} does not broadcast to {show(scores)}",
                )
        if self.keep is not None:
            common_dtype(BOOLS, self.keep)
        require(
            self.window >= 0 and (self.causal or not self.window),
            f"a window of {self.window} must be positive, and needs causal",
        )

    def additive_mask(self, b: GraphBuilder) -> SSAValue | None:
        """What the mask adds to the scores."""
        if self.mask is None or self.mask_type == "additive":
            return self.mask
        batch, _, length, source = self.sizes()
        mask = b.reshape(self.mask, (batch, 1, length, source))
        hidden = b(SubOp(b.scalar(1, mask), mask))
        return b(MulOp(hidden, b.scalar(_BINARY_MASK_PENALTY, mask)))

    def needs_numbers(self) -> Iterable[Dim]:
        return ()

    def decompose(self, b: GraphBuilder) -> Sequence[SSAValue]:
        return [self._attend(b)] if self.w_o is None else self._project(b, self.w_o)

    def _attend(self, b: GraphBuilder) -> SSAValue:
        heads = dims_of(self.q)[1]
        k, v = (_repeat_heads(b, x, heads) for x in (self.k, self.v))
        scores = scaled(self, b, b(MatMulOp(self.q, b.transpose(k, (0, 1, 3, 2)))))
        return b(MatMulOp(attention_weights(self, b, scores), v))

    def _project(self, b: GraphBuilder, w_o: SSAValue) -> Sequence[SSAValue]:
        batch, _, length, source = self.sizes()
        to_tokens = (2, 0, 1, 3) if self.sequence_first else (0, 2, 1, 3)
        tables = [b.transpose(x, to_tokens) for x in (self.cos, self.sin) if x is not None]

        def split_heads(x: SSAValue, length: Dim, gamma: SSAValue | None, turns: bool) -> SSAValue:
            tokens = (length, batch) if self.sequence_first else (batch, length)
            x = b.reshape(x, (*tokens, dims_of(x)[-1] // self.head_size, self.head_size))
            x = x if gamma is None else b(RmsNormOp(x, gamma, epsilon=self.qk_epsilon))
            x = b(RotaryOp(x, tables[0], tables[1], self.interleaved)) if tables and turns else x
            return b.transpose(x, (1, 2, 0, 3) if self.sequence_first else (0, 2, 1, 3))

        q, k, v = self._projections(b)
        q, k = (
            split_heads(q, length, self.q_gamma, True),
            split_heads(k, source, self.k_gamma, True),
        )
        v = split_heads(v, source, None, False)
        core = AttentionOp(
            q,
            k,
            v,
            pos=self.pos,
            keep=self.keep,
            mask=self.additive_mask(b),
            mask_type="additive",
            scale=self.scale,
            fill=self.fill,
            nan_to_zero=self.nan_to_zero,
            softcap=self.softcap,
            causal=self.causal,
            window=self.window,
        )
        result = project_heads(self, b, b(core), w_o)
        return [result, b.transpose(k, (0, 1, 3, 2)), v] if self.return_kv else [result]

    def _projections(self, b: GraphBuilder) -> list[SSAValue]:
        """Q, K and V. Neighbours that share their input and their weight share one product."""
        starts, inputs = [0, *accumulate(self.widths())], (self.q, self.k, self.v)

        def blocks(x: SSAValue, base: int, first: int, count: int) -> SSAValue:
            """Of the blocks from `base` on, which x has."""
            start, stop = (starts[i] - starts[base] for i in (first, first + count))
            return x if dims_of(x)[-1] == stop - start else b(SliceOp(x, -1, start, stop))

        results: list[SSAValue] = []
        for weight in filter(None, (self.w_qkv, self.w_q, self.w_kv)):
            base = len(results)
            end = base + (3 if self.w_qkv else 2 if results else 1)
            while (first := len(results)) < end:
                others = (i for i in range(first, end) if inputs[i] is not inputs[first])
                count = next(others, end) - first
                bias = None if self.b_qkv is None else blocks(self.b_qkv, 0, first, count)
                columns = blocks(weight, base, first, count)
                packed = b(LinearOp(inputs[first], columns, bias, self.quantize_input))
                results += (blocks(packed, first, first + i, 1) for i in range(count))
        return results


def scaled(op: AttentionOp, b: GraphBuilder, x: SSAValue) -> SSAValue:
    return x if op.scale == 1 else b(MulOp(x, b.scalar(op.scale, x)))


def attention_weights(op: AttentionOp, b: GraphBuilder, scores: SSAValue) -> SSAValue:
    """The probabilities [B, H, S, T], from the scaled products Q·Kᵀ."""
    if op.softcap:
        cap = b.scalar(op.softcap, scores)
        scores = b(MulOp(b(TanhOp(b(DivOp(scores, cap)))), cap))
    if op.pos is not None:
        scores = b(AddOp(scores, op.pos))
    if op.keep is not None:
        scores = b(SelectOp(op.keep, scores, b.scalar(op.fill, scores)))
    if op.causal:
        scores = b(SelectOp(causal_band(op, b), scores, b.scalar(op.fill, scores)))
    if (mask := op.additive_mask(b)) is not None:
        scores = b(AddOp(scores, mask))
    weights = b(SoftmaxOp(scores, 3))
    if op.nan_to_zero:
        weights = b(SelectOp(b(IsNanOp(weights)), b.scalar(0, weights), weights))
    return weights


def causal_band(op: AttentionOp, b: GraphBuilder) -> SSAValue:
    """[S, T]: which keys a causal attention keeps."""
    _, _, length, source = op.sizes()
    own, keys = b(AddOp(b.iota(length, before=1), b.dim(source - length))), b.iota(source)
    seen = b(LessEqualOp(keys, own))
    if not op.window:
        return seen
    return b(LogicalAndOp(seen, b(LessOp(b(SubOp(own, b.dim(op.window))), keys))))


def project_heads(op: AttentionOp, b: GraphBuilder, heads: SSAValue, w_o: SSAValue) -> SSAValue:
    """The op's result, from that of each head: [B, H, S, D]."""
    merged = b.transpose(heads, (2, 0, 1, 3) if op.sequence_first else (0, 2, 1, 3))
    merged = b.reshape(merged, (*dims_of(op.q)[:-1], op.head_num * op.head_size))
    return b(LinearOp(merged, w_o, op.b_o, op.quantize_input))


def _repeat_heads(b: GraphBuilder, x: SSAValue, heads: Dim) -> SSAValue:
    batch, groups, length, depth = dims_of(x)
    if groups == heads:
        return x
    x = b.reshape(x, (batch, groups, 1, length, depth))
    x = b(BroadcastOp(x, (batch, groups, heads // groups, length, depth)))
    return b.reshape(x, (batch, heads, length, depth))
