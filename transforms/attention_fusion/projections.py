"""The second half of attention fusion: the bare op takes in the linear layers around it.

Nothing here knows a variant. The reshapes, transposes and slices between a linear layer and the
attention are reduced to a `View`, which says which rows are tokens and which columns are heads.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import numpy as np
from xdsl.ir import SSAValue
from xdsl.pattern_rewriter import PatternRewriter

from ...dialects import ms
from ...dialects.ms.core.builder import builder_at, replace
from ...dialects.ms.sizes.dims import as_numbers, divides, is_at_most
from ...dialects.ms.views.chains import rearrange, view_through
from ...dialects.ms.views.view import Axis, Run, View, length, merged
from ..rewrite.driver import sole_user
from ..rewrite.fusion import Fusion, need, need_same_rounding, need_sized, need_static
from ..rewrite.matcher import Miss
from .core import regroup
from .heads import Heads, heads_of

_SWAP = (1, 0, 2)


@dataclass(frozen=True)
class _Projection:
    """Q, K or V as some columns of a linear layer."""

    linear: ms.LinearOp
    tokens: View
    """The linear layer's input as [B, length, width]."""
    heads: int
    columns: ms.Array
    split: Heads

    @property
    def source(self) -> tuple[SSAValue, View]:
        return self.linear.input, self.tokens


@dataclass(frozen=True)
class _Projections:
    inputs: tuple[_Projection, _Projection, _Projection]
    output: ms.LinearOp
    sequence_major: bool
    """Whether the rows of the output projection are ordered [S, B] rather than [B, S]."""


def _rows_and_columns(runs: Sequence[Run], width: int) -> tuple[Axis, Axis] | None:
    """Splits a walk over a matrix into steps between rows, and then steps within a row."""
    rows: list[Run] = []
    columns: list[Run] = []
    for size, stride in runs:
        if is_at_most(stride, 0) or (divides(width, stride) and columns):
            return None
        if divides(width, stride):
            rows.append(Run(size, stride // width))
        elif divides(stride, width) and not is_at_most(size * stride, width):
            if columns or not divides(within := width // stride, size):
                return None
            rows.append(Run(size // within, 1))
            columns.append(Run(within, stride))
        else:
            columns.append(Run(size, stride))
    return merged(rows), merged(columns)


def _trace_input(value: SSAValue, role: str) -> _Projection:
    source, chain, *_ = split = heads_of(value)
    if not isinstance(linear := source.owner, ms.LinearOp):
        raise Miss(source, f"gives the {role}, which must come straight from a linear layer")
    need_static(*linear.operands[1:])
    need_sized(linear.input)
    need(ms.count_of(linear.input), linear.input, "is empty")
    scrambled = Miss(value, f"does not split the {role} into whole tokens and heads")
    if (view := view_through(source, chain)) is None:
        raise scrambled
    depth, width = ms.shape_of(linear.weight)
    leading = _rows_and_columns(merged(view.axes[0] + view.axes[1]), width)
    along, within = (_rows_and_columns(axis, width) for axis in view.axes[2:])
    if leading is None or along is None or within is None or along[1] or within[0]:
        raise scrambled
    (batch, heads), tokens, features = leading, along[0], within[1]
    numbers = as_numbers(
        [view.offset, length(heads), *(n for run in heads + features for n in run)]
    )
    if numbers is None:
        raise scrambled
    columns = np.array(numbers[0])
    for size, stride in zip(numbers[2::2], numbers[3::2], strict=True):
        columns = np.add.outer(columns, stride * np.arange(size))
    if columns.max() >= width or length(batch + tokens) * width != ms.count_of(source):
        raise scrambled
    rows = (tuple(Run(size, stride * depth) for size, stride in axis) for axis in (batch, tokens))
    return _Projection(
        linear, View((*rows, merged([Run(depth, 1)]))), numbers[1], columns.ravel(), split
    )


def _trace_output(op: ms.AttentionOp, batch: ms.Dim, heads: int) -> tuple[ms.LinearOp, bool]:
    chain: list[ms.ViewOp] = []
    value: SSAValue = op.result
    while isinstance(user := sole_user(value), ms.ReshapeOp | ms.TransposeOp):
        chain.append(user)
        value = user.result
    if not isinstance(user, ms.LinearOp) or user.input is not value or user.parent is not op.parent:
        raise Miss(user or value, "takes the heads, which must go to one linear layer alone")
    need_static(*user.operands[1:])
    view = view_through(op.result, chain)
    *_, tokens, depth = ms.dims_of(op.result)
    whole = View.whole((batch, heads, tokens, depth))
    for sequence_major, perm in ((False, (0, 2, 1, 3)), (True, (2, 0, 1, 3))):
        if view and view.shape[-1] == heads * depth and view.runs == whole.transposed(perm).runs:
            return user, sequence_major
    raise Miss(value, "does not merge the heads of each token in order")


class GatherToSlice(Fusion[ms.GatherOp, int]):
    """x[i], for a constant i -> a slice, which is a view. PyTorch unpacks Q, K and V this way."""

    root = ms.GatherOp

    def match(self, op: ms.GatherOp) -> int:
        index = ms.splat_value(op.indices)
        if index is None or ms.size_of(op.indices) != 1 or not ms.has_elements(op.input):
            raise Miss(op, "does not take one known position of a sized tensor")
        size = ms.shape_of(op.input)[op.axis]
        need(-size <= index < size, op, "has an index that may be out of range")
        return int(index) % size

    def rewrite(self, op: ms.GatherOp, found: int, rewriter: PatternRewriter) -> None:
        b = builder_at(op, rewriter)
        part = b(ms.SliceOp(op.input, op.axis, found, found + 1))
        replace(op, b.reshape(part, ms.dims_of(op.result)), rewriter)


class FuseProjections(Fusion[ms.AttentionOp, _Projections]):
    """linear(merge(attention(split(linear(q)), ...))) -> attention(q, k, v, weights). Exact."""

    root = ms.AttentionOp
    failure = "is not fused with its projections"

    def is_candidate(self, op: ms.AttentionOp) -> bool:
        return not op.has_projections

    def match(self, op: ms.AttentionOp) -> _Projections:
        need(not op.has_projections, op, "has its projections")
        q = _trace_input(op.q, "queries")
        k, v = _trace_input(op.k, "keys"), _trace_input(op.v, "values")
        need(k.heads == v.heads, op, "has other key heads than value heads")
        _check_head_ops(op, q, k, v)
        need(q.tokens.shape[0] == k.tokens.shape[0], op, "shares its keys between batches")
        same_size = len(v.columns) * q.heads == len(q.columns) * v.heads
        need(same_size, op, "has value heads of another size")
        need(k.tokens.shape == v.tokens.shape, op, "takes keys and values of different widths")
        found = _Projections((q, k, v), *_trace_output(op, q.tokens.shape[0], q.heads))
        need_same_rounding(found.output, q.linear, k.linear, v.linear)
        return found

    def rewrite(self, op: ms.AttentionOp, found: _Projections, rewriter: PatternRewriter) -> None:
        b = builder_at(found.output, rewriter)
        b.location = op.location
        q, k, v = found.inputs
        fields: dict[str, Any] = op.attribute_values()
        fields.update(head_num=q.heads, head_size=len(q.columns) // q.heads)
        fields.update(w_o=found.output.weight, b_o=found.output.bias)
        fields.update(quantize_input=found.output.quantize_input)
        if q.source == k.source == v.source:
            fields.update(w_qkv=_pack(b, found.inputs, "weight"))
        else:
            fields.update(w_q=_pack(b, [q], "weight"), w_kv=_pack(b, [k, v], "weight"))
        if any(projection.linear.bias for projection in found.inputs):
            fields.update(b_qkv=_pack(b, found.inputs, "bias"))
        fields.update(_head_fields(b, q, k))
        if op.mask is not None:
            fields.update(mask_type="additive")
        leading, heads = ms.dims_of(op.q)[:2], (q.tokens.shape[0], q.heads)
        for name, term in (("pos", op.pos), ("keep", op.keep), ("mask", op.additive_mask(b))):
            fields[name] = term and regroup(b, term, leading, heads)
        sources = dict.fromkeys(projection.source for projection in found.inputs)
        tokens = {source: rearrange(b, *source) for source in sources}
        y = b(ms.AttentionOp(tokens[q.source], tokens[k.source], tokens[v.source], **fields))
        y = b.transpose(y, _SWAP) if found.sequence_major else y
        replace(found.output, b.reshape(y, ms.dims_of(found.output.result)), rewriter)


def _check_head_ops(op: ms.AttentionOp, q: _Projection, k: _Projection, v: _Projection) -> None:
    norms = [each.split.norm for each in (q, k) if each.split.norm]
    if q.heads == k.heads and not any(each.split.norm or each.split.tables for each in (q, k, v)):
        return
    need(q.source == k.source == v.source, op, "shares, norms or turns the heads of another input")
    need(ms.dims_of(op.q)[1] == q.heads, op, "shares, norms or turns heads that have merged")
    need(not v.split.norm and not v.split.tables, op, "norms or turns its values")
    alike = len(norms) != 1 and len({norm.epsilon for norm in norms}) <= 1
    need(alike, op, "norms its queries and its keys differently")
    turns = [
        ([(x.value, x.shape) for x in each.split.tables], each.split.interleaved) for each in (q, k)
    ]
    need(turns[0] == turns[1], op, "turns its queries and its keys differently")


def _head_fields(b: ms.GraphBuilder, q: _Projection, k: _Projection) -> dict[str, Any]:
    fields: dict[str, Any] = {"kv_head_num": 0 if k.heads == q.heads else k.heads}
    for name, norm in (("q_gamma", q.split.norm), ("k_gamma", k.split.norm)):
        if norm is not None:
            ones = ms.dims_of(norm.input)[-1:], ms.dtype_of(norm.input)
            fields |= {name: norm.gamma or b.splat(1, *ones), "qk_epsilon": norm.epsilon}
    tables = (table.build(b) for table in q.split.tables)
    return fields | dict(zip(("cos", "sin"), tables, strict=False), interleaved=q.split.interleaved)


def _pack(b: ms.GraphBuilder, projections: Sequence[_Projection], field: str) -> SSAValue:
    """The projections' columns of their weights or biases, side by side."""
    blocks: list[SSAValue] = []
    for linear, group in groupby(projections, lambda projection: projection.linear):
        columns = np.concatenate([projection.columns for projection in group])
        first, count = int(columns[0]), len(columns)
        if (whole := getattr(linear, field)) is None:
            blocks.append(b.splat(0, [count], ms.dtype_of(linear.weight)))
        elif np.array_equal(columns, np.arange(first, first + count)):
            blocks.append(b(ms.SliceOp(whole, -1, first, first + count)))
        else:
            blocks.append(b(ms.GatherOp(whole, b.constant(columns), -1)))
    return b(ms.ConcatOp(blocks, -1))


class MakeSequenceFirst(Fusion[ms.TransposeOp, ms.AttentionOp]):
    """swap(attention(q, k, v)) -> attention(swap(q), swap(k), swap(v)), with `sequence_first`.

    In a model that keeps its tensors as [S, B, E], the new swaps cancel those before them.
    """

    root = ms.TransposeOp

    def match(self, op: ms.TransposeOp) -> ms.AttentionOp:
        attention = op.input.owner
        if op.perm != _SWAP or not isinstance(attention, ms.AttentionOp):
            raise Miss(op, "does not swap the batch and length of an attention")
        need(op.input.has_one_use(), attention, "has another user")
        need(not attention.sequence_first and not attention.return_kv, attention, "is not plain")
        need(all(ms.rank_of(x) == 3 for x in attention.operands[:3]), attention, "has 2-D inputs")
        return attention

    def rewrite(self, op: ms.TransposeOp, found: ms.AttentionOp, rewriter: PatternRewriter) -> None:
        b = builder_at(op, rewriter)
        swapped = {x: b.transpose(x, _SWAP) for x in dict.fromkeys(found.operands[:3])}
        operands = [*(swapped[x] for x in found.operands[:3]), *found.operands[3:]]
        rewriter.replace(op, found.rebuilt(operands, sequence_first=True))
