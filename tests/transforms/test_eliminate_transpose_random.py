"""On random graphs, `eliminate-transpose` keeps the values, adds no conversion and settles."""

import numpy as np
import pytest
from xdsl.utils.exceptions import VerifyException

from ms_opt.dialects import ms
from tests.support.graphs import assert_close, build, op_counts, rewritten, run

FORMATS = ["nchw", "nhwc", "nc4hw4", "nc8hw8"]


def random_op(b, values, rng, blocked):
    """An op on recent values, which need not be valid."""

    def pick():
        return values[-1 - min(int(rng.geometric(0.45)) - 1, len(values) - 1)]

    x = pick()
    shape, rank = ms.shape_of(x), max(ms.rank_of(x), 1)
    axis = int(rng.integers(rank))
    same = [value for value in values if value.type == x.type]
    twin = same[rng.integers(len(same))]

    def transpose():
        few = [(0, 2, 3, 1), (0, 3, 1, 2)]
        use_few = rank == 4 and rng.random() < 0.7
        return ms.TransposeOp(
            x, few[rng.integers(2)] if use_few else rng.permutation(rank).tolist()
        )

    def convert():
        target = FORMATS[rng.integers(4)]
        if rank == 5 and shape[-1] in (4, 8):
            channels = shape[1] * shape[-1] - int(rng.choice([0, 1]))
            return ms.FormatTransposeOp(x, FORMATS[1 + shape[-1] // 4], target, channels)
        return ms.FormatTransposeOp(x, FORMATS[rng.integers(2)], target)

    def constant():
        sizes = [size if rng.random() < 0.6 else 1 for size in shape[axis:]]
        return b.constant(rng.standard_normal(sizes).astype(np.float32))

    makers = [
        *[convert if blocked else transpose] * 6,
        transpose,
        lambda: ms.CosOp(x),
        lambda: ms.SigmoidOp(x),
        lambda: ms.AddOp(x, twin),
        lambda: ms.SubOp(twin, x),
        lambda: ms.MulOp(x, pick()),
        lambda: ms.AddOp(constant(), x),
    ]
    if not blocked:
        makers += [
            lambda: ms.SoftmaxOp(x, axis),
            lambda: ms.ConcatOp([x, twin], axis),
            lambda: ms.SliceOp(x, axis, -2, 9),
            lambda: ms.ReduceSumOp(x, [axis], rng.random() < 0.5),
            lambda: ms.RmsNormOp(x, epsilon=0.5),
            lambda: ms.PadOp(x, rng.integers(0, 2, rank).tolist(), [0] * rank, "edge"),
            lambda: ms.ReshapeOp(x, [*shape[:axis], 1, *shape[axis:]]),
            lambda: ms.ReshapeOp(x, [*shape[:axis], -1, *shape[axis + 2 :]]),
            lambda: ms.ReshapeOp(x, [*shape[:axis], 2, -1, *shape[axis + 1 :]]),
            lambda: ms.BroadcastOp(x, [3 if size == 1 else size for size in shape]),
            lambda: ms.MatMulOp(x, twin),
            lambda: ms.GatherOp(x, b.constant(np.array([0, -1] if axis % 2 else 0)), axis),
        ]
    return makers[rng.integers(len(makers))]()


def random_graph(seed):
    rng = np.random.default_rng(seed)
    shape = [(3, 3, 3, 3), (2, 3, 4, 5), (1, 4, 2, 2), (2, 8, 1, 3)][seed % 4]
    arrays = [rng.standard_normal(shape).astype(np.float32) for _ in range(2)]

    def body(b, *inputs):
        values = list(inputs)
        while len(values) < 16:
            try:
                op = random_op(b, values, rng, blocked=seed % 3 == 0)
            except VerifyException:
                continue
            value = b(op)
            if ms.size_of(value) < 5000 and ms.rank_of(value) < 7:
                values.append(value)
        return [values[-1], *(value for value in values[2:-1] if rng.random() < 0.15)]

    return rewritten(build(body, *arrays), "ms-fold-constants"), arrays


def conversions(module):
    counts = op_counts(module)
    return counts["ms.transpose"] + counts["ms.format_transpose"]


def check(seed):
    """Returns how many conversions the pass removed."""
    before, arrays = random_graph(seed)
    after = rewritten(before, "eliminate-transpose")
    assert conversions(after) <= conversions(before), seed
    assert conversions(rewritten(after, "eliminate-transpose")) == conversions(after), seed
    assert_close(run(after, *arrays), run(before, *arrays))
    return conversions(before) - conversions(after)


@pytest.mark.parametrize("batch", range(4))
def test_random_graphs(batch):
    assert sum(map(check, range(30 * batch, 30 * batch + 30))) > 15
