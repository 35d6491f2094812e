"""`ms-fold-constants` is exact, although a BLAS sums a transposed matrix in another order."""

import numpy as np
import pytest

from ms_opt.dialects import ms
from tests.support.graphs import build, op_counts, rewritten, run


@pytest.mark.parametrize("shape", [(8, 8), (5, 70)])
def test_folding_a_transposed_weight_keeps_every_bit(shape):
    rng = np.random.default_rng(0)
    x, w = (rng.standard_normal(each, np.float32) for each in ((1, 1, shape[1]), shape))
    before = build(lambda b, x: b(ms.MatMulOp(x, b.transpose(b.constant(w), (1, 0)))), x)
    after = rewritten(before, "ms-fold-constants")
    assert not op_counts(after)["ms.transpose"]
    np.testing.assert_array_equal(run(after, x), run(before, x))


@pytest.mark.parametrize(
    "make",
    [
        lambda x: ms.ReduceSumOp(x, [1]),
        lambda x: ms.ReduceMeanOp(x, [1]),
        lambda x: ms.ReduceProdOp(x, [0, 1]),
        lambda x: ms.SoftmaxOp(x, 1),
        lambda x: ms.RmsNormOp(x, epsilon=1e-5),
        lambda x: ms.LayerNormOp(x, epsilon=1e-5),
    ],
)
def test_a_sum_does_not_depend_on_strides(make):
    x = np.random.default_rng(0).uniform(0.9, 1.1, (200, 9)).astype(np.float32)
    dense = x.T.copy()
    of_view = build(lambda b, x: b(make(b.transpose(x, (1, 0)))), x)
    np.testing.assert_array_equal(
        run(of_view, x), run(build(lambda b, x: b(make(x)), dense), dense)
    )
