"""bf16 and f16 round where the IR says: on both back ends, with and without `-O`."""

import numpy as np
import pytest
from ml_dtypes import bfloat16

from ms_opt.dialects import ms
from ms_opt.runtime import compile_model
from tests.support.graphs import op_counts, rewritten

pytestmark = pytest.mark.parametrize("dtype", [np.dtype(bfloat16), np.dtype(np.float16)], ids=str)
F32 = np.dtype(np.float32)


def check(g, native):
    """`-O` may not move a rounding, so the cases marked exact must stay so."""
    g.check(native)
    for backend in ("numpy", "c"):
        g.compare(compile_model(g.module(), backend)(*g.arrays), g.expected())


def test_elementwise_chains_agree_bit_for_bit(g, native, dtype):
    every_value = g.input(np.arange(1 << 16, dtype=np.uint16).view(dtype))
    y, wide = g.normal(1 << 16, dtype=dtype), g.normal(1 << 16, scale=300)
    for x in (every_value, g.cast(wide, dtype)):
        g.case(ms.SubOp(g(ms.AddOp(x, y)), x), exact=True)
        g.case(ms.AddOp(g(ms.MulOp(x, y)), y), exact=True)
        g.case(ms.DivOp(g(ms.SqrtOp(g(ms.AbsOp(x)))), g(ms.SquareOp(y))), exact=True)
        g.case(ms.MulOp(g(ms.MulOp(x, g.scalar(3, x))), g.scalar(1 / 3, x)), exact=True)
        g.case(ms.GreaterOp(g(ms.AddOp(x, y)), x))
        g.case(ms.CastOp(g(ms.SubOp(x, y)), np.dtype(np.int32)))
    g.case(g.cast(g.cast(wide, dtype), F32), exact=True)
    check(g, native)


def test_sums_accumulate_widely_and_round_once(g, native, dtype):
    """Adding ones stops at 256 in bf16 and at 2048 in f16."""
    ones, bias = g.input(np.ones((2, 4097), dtype)), g.input(np.full(3, -4096, dtype))
    g.case(ms.ReduceSumOp(ones, [1]), exact=True)
    g.case(ms.ReduceMeanOp(ones, [1]), exact=True)
    product = g(ms.MatMulOp(ones, g.input(np.ones((4097, 3), dtype))))
    g.case(ms.AddOp(product, bias), exact=True)
    assert [x.ravel()[0] for x in g.expected()] == [4096, 1, 0]
    check(g, native)


def test_dense_ops_agree_closely(g, native, dtype):
    def weight(*shape):
        return g.constant((g.rng.standard_normal(shape) / np.sqrt(shape[0])).astype(dtype))

    x = g.normal(2, 5, 24, dtype=dtype, scale=0.5)
    g.case(ms.MatMulOp(x, g.normal(2, 24, 7, dtype=dtype, scale=0.3)))
    g.case(ms.GeluOp(g(ms.LinearOp(x, weight(24, 9), weight(9)))))
    g.case(ms.LayerNormOp(x, weight(24), weight(24), epsilon=1e-5))
    g.case(ms.RmsNormOp(x, weight(24), epsilon=1e-5))
    for axis in (1, 2):
        g.case(ms.SoftmaxOp(x, axis))
        g.case(ms.LogSoftmaxOp(x, axis))
        for reduction in (ms.ReduceSumOp, ms.ReduceMeanOp, ms.ReduceMaxOp, ms.ReduceProdOp):
            g.case(reduction(x, [axis]))
    shapes = {"gamma1": [24], "w_qkv": [24, 72], "b_qkv": [72], "w_o": [24, 24], "gamma2": [24]}
    shapes |= {"w_m": [24, 40], "b_m": [40], "w_p": [40, 24]}
    weights = {name: weight(*shape) for name, shape in shapes.items()}
    g.case(ms.EncoderLayerOp(x, **weights, head_num=3, head_size=8, ffn_hidden_size=40, scale1=0.3))
    check(g, native)


def test_a_fused_layer_rounds_as_its_parts_did(g, dtype):
    x, gamma = g.normal(2, 5, 8, dtype=dtype), g.normal(8, dtype=dtype)
    shapes = {"w_qkv": [8, 24], "b_qkv": [24], "w_o": [8, 8], "w_m": [8, 6], "w_p": [6, 8]}
    weights = {name: g.normal(*shape, dtype=dtype, scale=0.3) for name, shape in shapes.items()}
    sizes = {"head_num": 2, "head_size": 4, "ffn_hidden_size": 6}
    g.case(ms.EncoderLayerOp(x, gamma1=gamma, gamma2=gamma, **weights, **sizes, scale1=0.3), True)
    fused = rewritten(g.module(), "ms-decompose,encoder-fusion")
    assert op_counts(fused)["ms.encoder_layer"] == 1
    g.compare(compile_model(fused, "numpy")(*g.arrays), g.expected())
