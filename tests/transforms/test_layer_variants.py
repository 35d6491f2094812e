"""A spelled-out decoder layer fuses and keeps its values, however its heads are laid out."""

import numpy as np
import pytest

from ms_opt.dialects import ms
from tests.support.graphs import assert_close, build, op_counts, rewritten, run


def spelled_out(sizes, packing, sequence_first, merged_heads, norm_after):
    batch, length, source, heads, depth, width = sizes
    inner, rng = heads * depth, np.random.default_rng(0)

    def random(*shape):
        return (0.4 * rng.standard_normal(shape)).astype(np.float32)

    def tokens(count, *rest):
        return (count, batch, *rest) if sequence_first else (batch, count, *rest)

    def body(b, x, memory, mask):
        def dense(x, outputs):
            rows = b.reshape(x, (-1, ms.shape_of(x)[-1]))
            weight = b.transpose(b.constant(random(outputs, ms.shape_of(x)[-1])), (1, 0))
            y = b(ms.AddOp(b(ms.MatMulOp(rows, weight)), b.constant(random(outputs))))
            return b.reshape(y, (*ms.shape_of(x)[:-1], outputs))

        def project(x, count, parts):
            if packing == "separate":
                split = [dense(x, inner) for _ in range(parts)]
            else:
                axis = 2 if packing == "blocks" else 3
                columns = (parts, heads, depth) if axis == 2 else (heads, parts, depth)
                packed = b.reshape(dense(x, parts * inner), tokens(count, *columns))
                split = [b(ms.SliceOp(packed, axis, i, i + 1)) for i in range(parts)]
            perm = (1, 2, 0, 3) if sequence_first else (0, 2, 1, 3)
            split = [b.transpose(b.reshape(y, tokens(count, heads, depth)), perm) for y in split]
            return [b.reshape(y, (-1, count, depth)) if merged_heads else y for y in split]

        def attend(q, k, v, mask=None):
            rank = ms.rank_of(k)
            kt = b.transpose(k, (*range(rank - 2), rank - 1, rank - 2))
            scores = b(ms.MatMulOp(b(ms.MulOp(q, b.scalar(depth**-0.5, q))), kt))
            if mask is not None:
                whole = b(ms.AddOp(b.reshape(scores, (batch, heads, length, -1)), mask))
                scores = b.reshape(whole, ms.shape_of(scores))
            y = b(ms.MatMulOp(b(ms.SoftmaxOp(scores, -1)), v))
            y = b.reshape(y, (batch, heads, length, depth))
            y = b.transpose(y, (2, 0, 1, 3) if sequence_first else (0, 2, 1, 3))
            return dense(b.reshape(y, tokens(length, inner)), width)

        def norm(x):
            gamma, beta = b.constant(1 + random(width)), b.constant(random(width))
            return b(ms.LayerNormOp(x, gamma, beta, epsilon=1e-5))

        for sublayer in 2 * [
            lambda x: attend(*project(x, length, 3)),
            lambda x: attend(*project(x, length, 1), *project(memory, source, 2), mask),
            lambda x: dense(b(ms.ReluOp(dense(x, 2 * width))), width),
        ]:
            x = b(ms.AddOp(x, sublayer(x if norm_after else norm(x))))
            x = norm(x) if norm_after else x
        return x

    arrays = [random(*tokens(length, width)), random(*tokens(source, width))]
    arrays.append(random(batch, 1, 1, source))
    return build(body, *arrays), arrays


@pytest.mark.parametrize(
    "sizes",
    [
        (2, 3, 5, 4, 6, 7),
        (4, 4, 4, 4, 4, 4),
        (1, 1, 3, 2, 4, 8),
        (3, 1, 2, 2, 2, 4),
        (2, 3, 3, 1, 4, 4),
    ],
    ids=["unequal", "equal", "one token", "one token each", "one head"],
)
@pytest.mark.parametrize(
    "variant",
    [
        ("separate", False, False, False),
        ("separate", True, True, True),
        ("blocks", False, True, True),
        ("blocks", True, False, False),
        ("interleaved", False, False, True),
        ("interleaved", True, True, False),
    ],
    ids=str,
)
def test_layers_fuse_and_keep_their_values(sizes, variant):
    before, arrays = spelled_out(sizes, *variant)
    after = rewritten(before, "decoder-fusion")
    counts = op_counts(after)
    assert (counts["ms.decoder_layer"], counts["ms.softmax"], counts["ms.linear"]) == (2, 0, 0)
    assert_close(run(after, *arrays), run(before, *arrays))


@pytest.mark.parametrize(
    "sizes", [(2, 3, 6, 2, 8, 4), (4, 4, 4, 4, 4, 4)], ids=["unequal", "equal"]
)
@pytest.mark.parametrize(
    "features",
    [{"rotary"}, {"norms"}, {"rotary", "interleaved", "norms"}],
    ids=lambda x: "-".join(sorted(x)),
)
def test_attention_takes_in_what_is_done_to_each_head(sizes, features):
    batch, length, heads, groups, depth, turning = sizes
    rng = np.random.default_rng(0)

    def random(*shape):
        return (0.4 * rng.standard_normal(shape)).astype(np.float32)

    def body(b, x, cos, sin):
        def project(count, is_value=False):
            y = b(ms.MatMulOp(x, b.constant(random(5, count * depth))))
            y = b.transpose(b.reshape(y, (batch, length, count, depth)), (0, 2, 1, 3))
            if "norms" in features and not is_value:
                y = b(ms.RmsNormOp(y, b.constant(1 + random(depth)), epsilon=0.25))
            if "rotary" in features and not is_value:
                y = b(ms.RotaryOp(y, cos, sin, "interleaved" in features))
            return y

        y = b(ms.AttentionOp(project(heads), project(groups), project(groups, True), scale=0.5))
        y = b.reshape(b.transpose(y, (0, 2, 1, 3)), (batch, length, heads * depth))
        return b(ms.MatMulOp(y, b.constant(random(heads * depth, 5))))

    arrays = [random(batch, length, 5), random(length, turning), random(length, turning)]
    after = rewritten(before := build(body, *arrays), "attention-fusion")
    [op] = (op for op in after.walk() if isinstance(op, ms.AttentionOp))
    assert (op.kv_head_num or op.head_num, op.interleaved) == (groups, "interleaved" in features)
    assert not {"ms.rotary", "ms.rms_norm", "ms.matmul", "ms.linear"} & op_counts(after).keys()
    assert_close(run(after, *arrays), run(before, *arrays))
