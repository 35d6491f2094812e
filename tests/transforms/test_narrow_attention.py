"""In bf16, attention fuses only if every rounding stays where it is."""

import numpy as np
import pytest
from ml_dtypes import bfloat16

from ms_opt.dialects import ms
from tests.support.graphs import assert_close, build, op_counts, rewritten, run


@pytest.mark.parametrize(
    ("scales", "terms", "fuses"),
    [
        ([(ms.MulOp, 0.3)], 2, True),
        ([(ms.DivOp, 4)], 0, True),
        ([(ms.MulOp, 0.3)], 3, False),
        ([(ms.DivOp, 3), (ms.MulOp, 1.5)], 0, False),
    ],
)
def test_scales_and_terms(scales, terms, fuses):
    def body(b, q, k, v, *biases):
        scores = b(ms.MatMulOp(q, k))
        for op, number in scales:
            scores = b(op(scores, b.scalar(number, scores)))
        for bias in biases:
            scores = b(ms.AddOp(scores, bias))
        return b(ms.MatMulOp(b(ms.SoftmaxOp(scores, 3)), v))

    rng = np.random.default_rng(0)
    arrays = [rng.standard_normal((1, 2, 8, 8)).astype(bfloat16) for _ in range(3 + terms)]
    before = build(body, *arrays)
    after = rewritten(before, "attention-fusion")
    assert_close(run(after, *arrays), run(before, *arrays), 0)
    assert op_counts(after)["ms.attention"] == fuses
