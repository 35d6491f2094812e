"""An operand may have a dynamic size while every result is static. Inference then fixes it."""

import numpy as np
import pytest

from ms_opt.dialects import ms
from ms_opt.transforms.specialize import specialize
from tests.support.graphs import assert_close, build, op_counts, rewritten, run

SHAPES = {
    "x": (2, 3, 4),
    "gamma": (4,),
    "w_q": (4, 6),
    "w_o": (6, 4),
    "w_m": (4, 5),
    "w_p": (5, 4),
}


def encoder_layer(b, x, gamma, w_q, w_o, w_m, w_p):
    heads = b.reshape(b(ms.MatMulOp(b(ms.RmsNormOp(x, gamma, epsilon=0.1)), w_q)), (2, 3, 2, 3))
    q, kt = b.transpose(heads, (0, 2, 1, 3)), b.transpose(heads, (0, 2, 3, 1))
    y = b(ms.MatMulOp(b(ms.SoftmaxOp(b(ms.MatMulOp(q, kt)), -1)), q))
    x = b(ms.AddOp(x, b(ms.MatMulOp(b.reshape(b.transpose(y, (0, 2, 1, 3)), (2, 3, 6)), w_o))))
    hidden = b(ms.ReluOp(b(ms.MatMulOp(b(ms.RmsNormOp(x, gamma, epsilon=0.1)), w_m))))
    return b(ms.AddOp(x, b(ms.MatMulOp(hidden, w_p))))


@pytest.mark.parametrize("name", [None, *SHAPES])
def test_a_size_that_can_have_one_value_gets_it(name):
    rng = np.random.default_rng(0)
    arrays = [0.5 * rng.standard_normal(shape, np.float32) for shape in SHAPES.values()]
    before, shapes = build(encoder_layer, *arrays), {key: list(x) for key, x in SHAPES.items()}
    if name is not None:
        shapes[name][-1 if name == "x" else 0] = ms.DYNAMIC
    specialize(before, list(shapes.values()))
    after = rewritten(before, "layer-fusion")
    assert op_counts(after)["ms.encoder_layer"] == 1
    assert list(map(ms.shape_of, ms.entry_function(after).args)) == list(SHAPES.values())
    assert_close(run(after, *arrays), run(before, *arrays))
