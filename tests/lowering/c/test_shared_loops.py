"""Loops with several results, against NumPy."""

import numpy as np

from ms_opt.dialects import ms


def test_random_graphs_of_exact_ops(g, native):
    steps = [
        lambda x, y: g(ms.SubOp(x, y)),
        lambda x, y: g(ms.MaximumOp(x, y)),
        lambda x, y: g(ms.SqrtOp(g(ms.AbsOp(x)))),
        lambda x, y: g(ms.SelectOp(g.case(ms.LessOp(x, y)), x, y)),
        lambda x, y: g.cast(g.case(g.cast(x, np.dtype(np.float16)), exact=True), ms.dtype_of(x)),
        lambda x, y: g(ms.ReduceMaxOp(x, [0], keep_dims=True)),
    ]
    for _ in range(6):
        values = [g.normal(3, 100), g.normal(100), g.normal(1, 100), g.normal(3, 100)]
        for _ in range(20):
            x, y = (values[-g.rng.integers(1, 5)] for _ in range(2))
            values.append(steps[g.rng.integers(len(steps))](x, y))
            if g.rng.integers(2):
                g.case(values[-1], exact=True)
    g.check(native)
