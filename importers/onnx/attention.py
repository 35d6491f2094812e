"""ONNX's Attention and RotaryEmbedding, decomposed as the fusions expect them."""

from collections.abc import Sequence
from functools import reduce
from math import inf

from xdsl.ir import SSAValue

from ...dialects import ms
from ...dialects.ms import builders
from ...dialects.ms.builders.sizes import regrouped
from ...dialects.ms.core.base import require
from ...dialects.ms.core.types import BOOL, broadcasts_to, may_equal
from ..common.node import Converters, Node
from .values import dtype_or

CONVERTERS = Converters()

_SWAP_HEADS = (0, 2, 1, 3)


def _heads(node: Node, index: int, count_name: str) -> SSAValue:
    """An operand as [B, H, S, D]. It may come as [B, S, H · D]."""
    b, x = node.b, node.tensor(index)
    require(ms.rank_of(x) in (3, 4), f"operand {index} must have 3 or 4 axes, but is {x.type}")
    if ms.rank_of(x) == 4:
        count = node.integer(count_name, 0)
        require(count in (0, ms.shape_of(x)[1]), f"{x.type} does not have {count} heads")
        return x
    return split_heads(b, x, node.integer(count_name))


def split_heads(b: ms.GraphBuilder, x: SSAValue, count: int) -> SSAValue:
    """[B, S, H · D] as [B, H, S, D]."""
    require(ms.rank_of(x) == 3, f"expected [batch, length, features], but got {x.type}")
    width = builders.size_along(x, 2)
    require(count > 0 and width % count == 0, f"{x.type} cannot be split into {count} heads")
    shape = (*builders.dimensions(b, x)[:2], count, width // count)
    return b.transpose(builders.reshape(b, x, shape), _SWAP_HEADS)


def like_first_operand(node: Node, y: SSAValue) -> SSAValue:
    """Merges the heads, if they came merged."""
    if ms.rank_of(node.tensor(0)) == 4:
        return y
    return regrouped(node.b, node.b.transpose(y, _SWAP_HEADS), ([0], [1], [2, 3]))


def _repeated(b: ms.GraphBuilder, x: SSAValue, heads: int) -> SSAValue:
    groups = builders.size_along(x, 1)
    require(groups > 0 and heads % groups == 0, f"{groups} key heads cannot serve {heads} heads")
    if groups == heads:
        return x
    x = builders.expand(b, builders.unsqueeze(b, x, [2]), (heads // groups, 1, 1))
    return regrouped(b, x, ([0], [1, 2], [3], [4]))


def scores_of(b: ms.GraphBuilder, q: SSAValue, k: SSAValue, scale: float | None) -> SSAValue:
    """In f32 at least. The default scale is 1 / √D."""
    q, depth = builders.widened(b, q), max(builders.size_along(q, 3), 1)
    keys = _repeated(b, b.cast(k, ms.dtype_of(q)), builders.size_along(q, 1))
    products = builders.matmul(b, q, keys, swap_y=True)
    return builders.scaled(b, products, depth**-0.5 if scale is None else scale)


def soft_capped(node: Node, scores: SSAValue) -> SSAValue:
    b, cap = node.b, node.number("softcap", 0)
    if cap == 0:
        return scores
    require(cap > 0, f"softcap must not be negative, but is {cap}")
    return builders.scaled(b, b(ms.TanhOp(b(ms.DivOp(scores, b.scalar(cap, scores))))), cap)


def hiding(b: ms.GraphBuilder, scores: SSAValue, conditions: Sequence[SSAValue]) -> SSAValue:
    """-inf for the keys that fail a condition."""
    if not conditions:
        return scores
    keep = reduce(lambda x, y: b(ms.LogicalAndOp(x, y)), conditions)
    return b(ms.SelectOp(keep, scores, b.scalar(-inf, scores)))


def weighted(b: ms.GraphBuilder, weights: SSAValue, v: SSAValue) -> SSAValue:
    values = _repeated(b, b.cast(v, ms.dtype_of(weights)), builders.size_along(weights, 1))
    return b(ms.MatMulOp(weights, values))


def in_window(b: ms.GraphBuilder, ahead: SSAValue, left: int, right: int) -> list[SSAValue]:
    """The conditions on how far a key is ahead of its query. A reach of -1 has no limit."""
    limits = (ms.GreaterEqualOp, left, -left), (ms.LessEqualOp, right, right)
    return [b(op(ahead, b.scalar(limit, ahead))) for op, reach, limit in limits if reach >= 0]


def positions_of(b: ms.GraphBuilder, x: SSAValue) -> SSAValue:
    return builders.positions(b, builders.dimension(b, x, 2))


def _in_reach(node: Node, q: SSAValue, k: SSAValue) -> list[SSAValue]:
    """The conditions that the position of a key must meet."""
    b, past, lengths = node.b, node.optional_tensor(4), node.optional_tensor(6)
    left, right = (node.integer(f"{side}_window_size", -1) for side in ("left", "right"))
    require(min(left, right) >= -1, "a window size must be -1 or more")
    right = 0 if node.flag("is_causal") else right
    if lengths is None and left == right == -1:
        return []
    keys, queries = positions_of(b, k), builders.unsqueeze(b, positions_of(b, q), [1])
    conditions: list[SSAValue] = []
    if lengths is not None:
        require(past is None, "nonpad_kv_seqlen cannot be combined with past_key")
        lengths = builders.unsqueeze(b, lengths, [1, 2, 3])
        conditions.append(b(ms.LessOp(keys, lengths)))
        queries = b(ms.AddOp(queries, b(ms.SubOp(lengths, length_of(b, q)))))
    elif past is not None:
        queries = b(ms.AddOp(queries, length_of(b, past)))
    return conditions + in_window(b, b(ms.SubOp(keys, queries)), left, right)


def length_of(b: ms.GraphBuilder, x: SSAValue) -> SSAValue:
    return builders.size_value(b, builders.dimension(b, x, 2))


def _mask(node: Node, scores: SSAValue) -> SSAValue | None:
    """A mask that is too short hides the keys beyond it."""
    if (mask := node.optional_tensor(3)) is None:
        return None
    require(ms.rank_of(mask) > 0, "the mask must have an axis")
    b, covered, keys = node.b, ms.shape_of(mask)[-1], ms.shape_of(scores)[-1]
    if ms.DYNAMIC in (covered, keys) or covered < keys:
        *others, given = builders.dimensions(b, mask)
        missing = builders.combined(b, ms.SubOp, builders.dimension(b, scores, 3), given)
        hidden = 0 if (dtype := ms.dtype_of(mask)) == BOOL else -inf
        mask = b(ms.ConcatOp([mask, builders.filled(b, hidden, [*others, missing], dtype)], -1))
    fits = broadcasts_to(ms.shape_of(mask), ms.shape_of(scores))
    require(fits, f"the mask {mask.type} does not broadcast to the scores {scores.type}")
    return mask


@CONVERTERS.register("Attention")
def attention(node: Node) -> tuple[SSAValue, ...]:
    """A narrow float is rounded once."""
    b, q = node.b, _heads(node, 0, "q_num_heads")
    k, v = (_heads(node, index, "kv_num_heads") for index in (1, 2))
    if node.operand(4) is not None or node.operand(5) is not None:
        k, v = (b(ms.ConcatOp([node.tensor(at), x], 2)) for at, x in ((4, k), (5, v)))
    dtype = ms.dtype_of(q)
    scores = scores_of(b, q, k, node.number("scale") if node.has("scale") else None)
    masked = capped = soft_capped(node, scores)
    conditions = _in_reach(node, q, k)
    if (mask := _mask(node, scores)) is not None:
        if ms.dtype_of(mask) == BOOL:
            conditions.append(mask)
        else:
            masked = b(ms.AddOp(masked, b.cast(mask, ms.dtype_of(scores))))
    masked = hiding(b, masked, conditions)

    precision = dtype_or(node.integer("softmax_precision", 0), ms.dtype_of(scores))
    weights = b.cast(b(ms.SoftmaxOp(b.cast(masked, precision), 3)), ms.dtype_of(scores))
    # A query that sees no key gives zeros. Causality alone always leaves it the first one.
    if mask is not None or node.operand(6) is not None or node.integer("left_window_size", -1) >= 0:
        weights = b(ms.SelectOp(b(ms.IsNanOp(weights)), b.scalar(0, weights), weights))
    y = weighted(b, weights, v)
    stages: dict[int | str, SSAValue] = {0: scores, 1: capped, 2: masked, 3: weights}
    shown = node.choice("qk_matmul_output_mode", stages, 0)
    return like_first_operand(node, b.cast(y, dtype)), k, v, b.cast(shown, dtype)


def rotated(
    b: ms.GraphBuilder,
    x: SSAValue,
    tables: Sequence[SSAValue],
    positions: SSAValue | None,
    half: int,
    interleaved: bool,
) -> SSAValue:
    """Turns `half` pairs of each head's features, by the tables of cosines and sines."""
    depth = builders.size_along(x, 3)
    require(0 < 2 * half <= depth, f"cannot rotate {2 * half} of {depth} features")

    def for_features(rows: SSAValue) -> SSAValue:
        rows = rows if positions is None else b(ms.GatherOp(rows, positions))
        fits = may_equal(ms.shape_of(rows), (ms.DYNAMIC, ms.DYNAMIC, half))
        require(fits, f"the angles must give [batch, length, {half}], not {rows.type}")
        rows = builders.unsqueeze(b, rows, [1, 4] if interleaved else [1])
        twice = b(ms.ConcatOp([rows, rows], -1))
        return regrouped(b, twice, ([0], [1], [2], [3, 4])) if interleaved else twice

    cos, sin = map(for_features, tables)
    return b(ms.RotaryOp(x, cos, sin, interleaved))


@CONVERTERS.register("RotaryEmbedding")
def rotary_embedding(node: Node) -> SSAValue:
    x, tables = _heads(node, 0, "num_heads"), (node.tensor(1), node.tensor(2))
    depth = builders.size_along(x, 3)
    turned = node.integer("rotary_embedding_dim", 0) or depth
    require(turned % 2 == 0, f"cannot rotate {turned} of {depth} features")
    y = rotated(node.b, x, tables, node.optional_tensor(3), turned // 2, node.flag("interleaved"))
    return like_first_operand(node, y)
