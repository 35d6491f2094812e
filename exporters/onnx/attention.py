"""Attention and rotary embeddings, which ONNX has from opset 23 on."""

from functools import reduce

import numpy as np
from xdsl.ir import Operation, SSAValue
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern

from ...dialects import ms
from ...dialects.ms.core.builder import builder_at, replace
from ...dialects.ms.core.types import F32
from ...dialects.ms.ops.attention import causal_band
from ...transforms.rewrite.fusion import LARGEST_FACTOR
from .graph import CONVERTERS, Graph

register = CONVERTERS.register

OPSET = 23


def _is_plain(op: ms.AttentionOp) -> bool:
    """ONNX adds a mask and no more, which is as good as a `fill` only if it swallows the score.

    It gives zeros for a query that is left no key, so a model that asks for NaN there is not plain.
    """
    is_swallowed = op.fill <= -LARGEST_FACTOR or (op.keep is None and not op.causal)
    asks_for_nan = op.keep is not None and op.fill == -np.inf and not op.nan_to_zero
    has_floats = ms.dtype_of(op.q) == F32 and all(map(ms.has_elements, op.operands))
    is_bare = has_floats and not op.has_projections
    return is_bare and is_swallowed and not asks_for_nan and op.scale > 0 and op.softcap >= 0


def _has_own_band(op: ms.AttentionOp) -> bool:
    _, _, queries, keys = op.sizes()
    return queries == keys and not op.window and not (op.keep or op.mask or op.pos)


def _has_one_mask(op: ms.AttentionOp) -> bool:
    is_whole = op.mask is None or ms.dims_of(op.mask)[-2:] == op.sizes()[2:]
    is_additive = op.mask is None or op.mask_type == "additive"
    has_others = op.pos or op.keep or (op.causal and not _has_own_band(op))
    return is_whole and is_additive and not has_others


class MergeMasks(RewritePattern):
    """All that an attention does to its scores becomes one additive mask for each query and key."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: ms.AttentionOp, rewriter: PatternRewriter, /) -> None:
        if not _is_plain(op) or _has_one_mask(op):
            return
        b, mask = builder_at(op, rewriter), op.pos
        for keep in filter(None, (op.keep, causal_band(op, b) if op.causal else None)):
            mask = b(ms.SelectOp(keep, mask or b.scalar(0, op.q), b.scalar(op.fill, op.q)))
        terms = filter(None, (mask, op.additive_mask(b)))
        mask = reduce(lambda x, y: b(ms.AddOp(x, y)), terms)
        if (shape := (*ms.dims_of(mask)[:-2], *op.sizes()[2:])) != ms.dims_of(mask):
            mask = b(ms.BroadcastOp(mask, shape))
        kept = {name: getattr(op, name) for name in ("scale", "softcap", "nan_to_zero")}
        merged = ms.AttentionOp(op.q, op.k, op.v, mask=mask, mask_type="additive", **kept)
        replace(op, b(merged), rewriter)


@register(
    ms.AttentionOp, when=lambda g, op: g.opset >= OPSET and _is_plain(op) and _has_one_mask(op)
)
def attention(g: Graph, op: ms.AttentionOp) -> str:
    mask = None
    if op.mask is not None:
        # ONNX Runtime takes the lowest float for -inf. The next one swallows a score just as well.
        lowest = np.array(np.finfo(F32).min)
        is_lowest, above = g.shared("Equal", op.mask, lowest), np.nextafter(lowest, F32.type(0))
        mask = g.shared("Where", is_lowest, np.array(above), op.mask)
    attrs = {"scale": op.scale, "softcap": op.softcap, "is_causal": int(op.causal)}
    return g("Attention", op.q, op.k, op.v, mask, **{k: x for k, x in attrs.items() if x})


def _repeats(table: SSAValue, interleaved: bool) -> bool:
    """Whether both elements of each pair are sure to have the same angle."""
    op, width = table.owner, (1, *ms.shape_of(table))[-1]
    if width == 1 or not isinstance(op, Operation):
        return width == 1
    last = ms.rank_of(table) - 1
    match op:
        case ms.ConstantOp():
            pairs = op.array().reshape((-1, width // 2, 2) if interleaved else (-1, 2, width // 2))
            first, second = np.split(pairs, 2, 1 + interleaved)
            return np.array_equal(first, second)
        case ms.ConcatOp() if op.axis == last:
            return not interleaved and len(op.inputs) == 2 and op.inputs[0] is op.inputs[1]
        case ms.ElementwiseOp() | ms.BroadcastOp() | ms.ConcatOp():
            return all(_repeats(x, interleaved) for x in op.operands)
        case ms.ReshapeOp() if ms.shape_of(op.input)[-1:] != (width,):
            return interleaved and ms.shape_of(op.input)[-1:] == (2,) and _repeats(op.input, False)
        case ms.TransposeOp() if op.perm[-1] != last:
            return False
        case ms.SliceOp() | ms.GatherOp() if op.axis == ms.rank_of(op.input) - 1:
            return False
        case ms.ViewOp() | ms.GatherOp():
            return _repeats(op.input, interleaved)
        case _:
            return False


def _head_axis(op: ms.RotaryOp) -> int | None:
    """All heads turn by the same angles."""
    table = (1, 1, 1, *ms.dims_of(op.cos))[-4:]
    axes = (axis for axis in (1, 2) if table[axis] == 1 and ms.shape_of(op.input)[axis] > 0)
    return next(axes, None) if ms.rank_of(op.input) == 4 else None


def _has_rotary(g: Graph, op: ms.RotaryOp) -> bool:
    is_plain = g.opset >= OPSET and _head_axis(op) is not None and ms.shape_of(op.input)[3] % 2 == 0
    return is_plain and all(_repeats(x, op.interleaved) for x in (op.cos, op.sin))


@register(ms.RotaryOp, dtypes={F32}, when=_has_rotary)
def rotary(g: Graph, op: ms.RotaryOp) -> str:
    """ONNX's tables are [B, S, R / 2]. It takes heads as [B, H, S, D], or merged."""
    shape, axis, width = ms.dims_of(op.input), _head_axis(op) or 0, ms.shape_of(op.cos)[-1]
    half = (0, width, -1, 2) if op.interleaved else (0, width // 2, -1, 1)

    def table(x: SSAValue) -> str:
        rows = g.shared("Slice", x, *(g.sizes([n]) for n in half))
        if ms.rank_of(x) >= 4 - axis:
            rows = g.shared("Squeeze", rows, g.sizes([axis - 4]))
        return g.shared("Expand", rows, g.sizes([shape[0], shape[3 - axis], 1]))

    attrs = {"interleaved": int(op.interleaved), "rotary_embedding_dim": width}
    if axis == 1:
        return g("RotaryEmbedding", op.input, table(op.cos), table(op.sin), **attrs)
    merged = g("Reshape", op.input, g.sizes([0, 0, shape[2] * shape[3]]))
    y = g("RotaryEmbedding", merged, table(op.cos), table(op.sin), num_heads=shape[2], **attrs)
    return g("Reshape", y, g.sizes([0, 0, *shape[2:]]))
