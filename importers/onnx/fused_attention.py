"""ONNX Runtime's attention ops, decomposed as ONNX's own is."""

from collections.abc import Sequence

from xdsl.ir import SSAValue

from ...dialects import ms
from ...dialects.ms import builders
from ...dialects.ms.core.base import require, require_shape
from ...dialects.ms.core.types import I64
from ..common.node import Converters, Node
from .attention import (
    hiding,
    in_window,
    length_of,
    like_first_operand,
    positions_of,
    rotated,
    scores_of,
    soft_capped,
    split_heads,
    weighted,
)

CONVERTERS = Converters()


def _kept_keys(b: ms.GraphBuilder, mask: SSAValue, k: SSAValue) -> SSAValue:
    """A mask has the length of each sequence, or else a flag for each key, or query and key."""
    if ms.rank_of(mask) == 1:
        require_shape("a mask of lengths", mask, ms.shape_of(k)[:1])
        return b(ms.LessOp(positions_of(b, k), builders.unsqueeze(b, b.cast(mask, I64), [1, 2, 3])))
    require(ms.rank_of(mask) in (2, 3), f"the mask must have 1 to 3 axes, but is {mask.type}")
    mask = builders.unsqueeze(b, mask, [1, 2] if ms.rank_of(mask) == 2 else [1])
    return b(ms.GreaterOp(mask, b.scalar(0, mask)))


def _causal(b: ms.GraphBuilder, q: SSAValue, k: SSAValue, window: int = -1) -> list[SSAValue]:
    """The queries are the last positions. A window counts the query's own."""
    past = b(ms.SubOp(length_of(b, k), length_of(b, q)))
    queries = b(ms.AddOp(builders.unsqueeze(b, positions_of(b, q), [1]), past))
    return in_window(b, b(ms.SubOp(positions_of(b, k), queries)), max(window - 1, -1), 0)


def _attended(node: Node, scores: SSAValue, v: SSAValue, keep: Sequence[SSAValue]) -> SSAValue:
    b = node.b
    y = weighted(b, b(ms.SoftmaxOp(hiding(b, scores, keep), 3)), v)
    return like_first_operand(node, b.cast(y, ms.dtype_of(v)))


def _biased(b: ms.GraphBuilder, x: SSAValue, bias: SSAValue | None) -> SSAValue:
    """Unlike `with_bias` it converts the bias, because the scores of narrow floats are f32."""
    return x if bias is None else builders.add_bias(b, x, b.cast(bias, ms.dtype_of(x)))


def _masked_attention(node: Node, q: SSAValue, k: SSAValue, v: SSAValue, mask_at: int) -> SSAValue:
    b, filler = node.b, node.number("mask_filter_value", -10000)
    scores = _biased(
        b, scores_of(b, q, k, node.number("scale", 0) or None), node.optional_tensor(5)
    )
    if (mask := node.optional_tensor(mask_at)) is not None:
        terms = b.scalar(0, scores), b.scalar(filler, scores)
        scores = builders.add_bias(b, scores, b(ms.SelectOp(_kept_keys(b, mask, k), *terms)))
    return _attended(node, scores, v, _causal(b, q, k) if node.flag("unidirectional") else ())


def _after(b: ms.GraphBuilder, past: SSAValue | None, x: SSAValue) -> SSAValue:
    return x if past is None else b(ms.ConcatOp([past, x], 2))


@CONVERTERS.register("com.microsoft.Attention")
def attention(node: Node) -> tuple[SSAValue, ...]:
    """It has its input projection. The past and the present are keys and values, stacked."""
    node.expect("do_rotary", 0)
    node.expect("past_present_share_buffer", 0)
    b, weight, heads = node.b, node.tensor(1), node.integer("num_heads")
    widths = node.integers("qkv_hidden_sizes", [builders.size_along(weight, -1) // 3] * 3)
    require(len(widths) == 3, f"qkv_hidden_sizes must have 3 values, but is {widths}")
    projected = _biased(b, builders.matmul(b, node.tensor(0), weight), node.optional_tensor(2))
    q, k, v = (split_heads(b, x, heads) for x in builders.split(b, projected, -1, widths))
    if (past := node.optional_tensor(4)) is not None:
        require_shape("the past", past, (2, *[ms.DYNAMIC] * 4))
        k, v = (_after(b, *pair) for pair in zip(builders.unstack(b, past, 0), (k, v), strict=True))
    y = _masked_attention(node, q, k, v, 3)
    return (y, builders.stack(b, [k, v], 0)) if node.result_count > 1 else (y,)


@CONVERTERS.register("com.microsoft.MultiHeadAttention")
def multi_head_attention(node: Node) -> tuple[SSAValue, ...]:
    """Keys and values may come split into heads, and then have their bias already."""
    b, heads, inputs = node.b, node.integer("num_heads"), [node.tensor(at) for at in range(3)]
    require_shape("the query", inputs[0], (ms.DYNAMIC,) * 3)
    biases: Sequence[SSAValue | None] = [None] * 3
    if (bias := node.optional_tensor(3)) is not None:
        width = builders.size_along(inputs[0], 2)
        biases = builders.split(
            b, bias, 0, [width, width, builders.size_along(bias, 0) - 2 * width]
        )
    q, k, v = (
        x if ms.rank_of(x) == 4 else split_heads(b, _biased(b, x, own), heads)
        for x, own in zip(inputs, biases, strict=True)
    )
    k, v = _after(b, node.optional_tensor(6), k), _after(b, node.optional_tensor(7), v)
    return _masked_attention(node, q, k, v, 4), k, v


@CONVERTERS.register("com.microsoft.GroupQueryAttention")
def group_query_attention(node: Node) -> tuple[SSAValue, ...]:
    """Causal. A run checks that the past is filled, and is no buffer with room to spare."""
    require(node.integer("smooth_softmax", 0) != 1, "smooth_softmax is not supported")
    b, heads, groups = node.b, node.integer("num_heads"), node.integer("kv_num_heads")
    counts, packed = (heads, groups, groups), node.tensor(0)
    if node.operand(1) is None:
        depth = builders.size_along(packed, -1) // max(sum(counts), 1)
        inputs = builders.split(b, packed, -1, [count * depth for count in counts])
    else:
        inputs = [node.tensor(at) for at in range(3)]
    q, k, v = (split_heads(b, x, count) for x, count in zip(inputs, counts, strict=True))
    v = _after(b, node.optional_tensor(4), v)
    total = length_of(b, v)
    past = b(ms.SubOp(total, length_of(b, q)))

    node.ignore(7, 8, 9)
    interleaved = node.flag("rotary_interleaved")
    if node.flag("do_rotary"):
        tables, positions = (node.tensor(7), node.tensor(8)), node.optional_tensor(9)
        positions = _counting_from(b, past, q) if positions is None else positions
        half = builders.size_along(tables[0], -1)
        q, k = (rotated(b, x, tables, positions, half, interleaved) for x in (q, k))
    k = _after(b, node.optional_tensor(3), k)

    # Without a past, a shorter sequence is padded at its end, which no token before it sees.
    last, stated = (b.cast(node.tensor(at), I64) for at in (5, 6))
    is_filled = b(ms.EqualOp(b(ms.AddOp(last, b.scalar(1, last))), total))
    b(ms.AssertOp(b(ms.LogicalOrOp(is_filled, b(ms.EqualOp(past, b.scalar(0, past)))))))
    b(ms.AssertOp(b(ms.EqualOp(stated, total))))

    scores = soft_capped(node, scores_of(b, q, k, node.number("scale", 0) or None))
    keep = _causal(b, q, k, node.integer("local_window_size", -1))
    return _attended(node, _biased(b, scores, node.optional_tensor(10)), v, keep), k, v


def _counting_from(b: ms.GraphBuilder, first: SSAValue, x: SSAValue) -> SSAValue:
    return builders.unsqueeze(b, b(ms.AddOp(positions_of(b, x), first)), [0])


@CONVERTERS.register("com.microsoft.RotaryEmbedding")
def rotary_embedding(node: Node) -> SSAValue:
    """A lone position is that of the first token."""
    node.expect("scale", 1)
    node.expect("is_packed_batching", 0)
    b, x, positions = node.b, node.tensor(0), node.tensor(1)
    tables, heads = (node.tensor(2), node.tensor(3)), node.integer("num_heads", 0)
    half = node.integer("rotary_embedding_dim", 0) // 2 or builders.size_along(tables[0], -1)
    if ms.rank_of(x) != 4:
        x = split_heads(b, x, heads or builders.size_along(x, -1) // max(2 * half, 1))
    if ms.rank_of(positions) < 2:
        positions = _counting_from(b, b.reshape(positions, ()), x)
    return like_first_operand(
        node, rotated(b, x, tables, positions, half, node.flag("interleaved"))
    )
