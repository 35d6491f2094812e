"""The vectorised kernels against NumPy, at sizes on both sides of every block and tile."""

import math

import ml_dtypes
import numpy as np
import pytest

from ms_opt.dialects import kernel, ms
from ms_opt.lowering.kernels import lower

LOWEST = np.finfo(np.float32).min


def test_matmul(g, everywhere):
    sizes = [(1, 1, 1), (1, 300, 83), (1, 5, 600), (2, 7, 16), (3, 8, 15), (4, 512, 17)]
    sizes += [(5, 513, 33), (6, 9, 8), (13, 1041, 47), (145, 19, 270), (301, 3, 5)]
    for m, k, n in sizes:
        g.case(ms.MatMulOp(g.normal(m, k), g.weight(k, n, scale=k**-0.5)))
        g.case(ms.MatMulOp(g.normal(m, k), g.normal(k, n, scale=k**-0.5)))
    g.case(ms.MatMulOp(g.normal(2, 1, 7, 5), g.normal(3, 5, 19)))
    g.case(ms.MatMulOp(g.normal(7, 5), g.weight(2, 5, 19)))
    g.case(ms.MatMulOp(g.normal(7, 5), g.weight(1, 1, 5, 19)))
    g.case(ms.MatMulOp(*(g.transpose(g.normal(*s), (1, 0)) for s in [(21, 9), (37, 21)])))
    g.case(ms.MatMulOp(g.transpose(g.normal(3, 4, 5), (1, 0, 2)), g.weight(5, 6)))
    g.check(everywhere)


def test_every_shape_of_tile(g, everywhere):
    """The depths leave each remainder of the unrolled steps."""
    for rows in range(2, 8):
        x = g.normal(rows, depth := 15 + rows)
        for width in (3, 8, 11, 16, 24, 32, 47, 48, 64, 65, 80, 96, 144):
            g.case(ms.LinearOp(x, g.weight(depth, width, scale=0.2), g.weight(width)))
    g.check(everywhere)


def test_epilogue(g, everywhere):
    x, w, bias = g.normal(2, 7, 11), g.weight(11, 21), g.weight(21)
    activations = [ms.ReluOp, ms.Relu6Op, ms.GeluOp, lambda y: ms.GeluOp(y, True), ms.TanhOp]
    for activation in [*activations, ms.QuickGeluOp, ms.SiluOp, ms.SigmoidOp]:
        y = g(activation(g(ms.LinearOp(x, w, bias))))
        y = g(ms.MulOp(g(ms.LinearOp(x, g.weight(11, 21))), y))
        g.case(ms.AddOp(g.normal(2, 7, 21), y))
    for shape in [(), (21,), (7, 1), (7, 21), (2, 1, 21), (3, 2, 7, 21)]:
        for op in (ms.AddOp, ms.MulOp, ms.SubOp):
            g.case(op(g.normal(*shape), g(ms.LinearOp(x, w))))
    g.case(ms.AddOp(g(ms.LinearOp(x, w)), g.transpose(g.normal(21, 7), (1, 0))))
    g.case(ms.ReluOp(g.case(ms.LinearOp(x, w, bias))))
    g.check(everywhere)


def attention(g, b, h, groups, s, t, d, dv, **fields):
    q, k, v = g.normal(b, h, s, d), g.normal(b, groups, t, d), g.normal(b, groups, t, dv)
    return ms.AttentionOp(q, k, v, scale=max(d, 1) ** -0.5, mask_type="additive", **fields)


def test_attention(g, everywhere):
    sizes = [(1, 1, 1, 1, 1, 1, 1), (2, 4, 2, 1, 530, 19, 21), (1, 3, 1, 2, 17, 8, 16)]
    sizes += [(2, 3, 3, 7, 7, 7, 7), (1, 1, 1, 150, 530, 12, 35), (1, 2, 2, 13, 32, 256, 256)]
    sizes += [(1, 1, 1, 515, 9, 3, 3), (1, 1, 1, 140, 290, 5, 241)]
    for b, h, groups, s, t, d, dv in [*sizes, (1, 1, 1, 3, 4, 257, 2), (1, 1, 1, 3, 0, 2, 2)]:
        size = b, h, groups, s, t, d, dv
        g.case(attention(g, *size))
        keep = g.input(g.rng.random((b, 1, s, t)) < 0.7)
        terms = {"pos": g.normal(h, s, t), "mask": g.normal(b, 1, 1, t), "keep": keep}
        y = g(attention(g, *size, fill=-3.0, **terms))
        g.case(ms.ReshapeOp(g.transpose(y, (0, 2, 1, 3)), (b, s, h * dv)))
    g.case(attention(g, 2, 2, 1, 5, 300, 4, 4, softcap=0.7, mask=g.normal(5, 300)))
    y = g.case(attention(g, 2, 2, 2, 5, 9, 4, 4, mask=g.normal(5, 1), pos=g.normal()))
    g.case(ms.TransposeOp(y, (2, 0, 1, 3)))
    g.case(attention(g, 2, 2, 2, 5, 9, 4, 4, pos=g.transpose(g.normal(9, 5), (1, 0))))
    g.check(everywhere)


def test_attention_on_masked_rows(g, everywhere):
    mask = np.zeros((7, 530), np.float32)
    mask[0], mask[1], mask[2, :520], mask[3, 5:] = -np.inf, LOWEST, -np.inf, -np.inf
    mask[4, 3], mask[5, 525] = np.nan, np.inf
    for nan_to_zero in (False, True):
        for rows in [mask, mask[:2], mask[2:4], mask[4:6]]:
            fields = {"mask": g.input(rows), "nan_to_zero": nan_to_zero}
            g.case(attention(g, 1, 2, 2, len(rows), 530, 5, 9, **fields))
    values = np.ones((1, 1, 530, 3), np.float32)
    values[0, 0, 7, 1] = np.inf
    operands = g.normal(1, 1, 4, 2), g.normal(1, 1, 530, 2), g.input(values)
    g.case(ms.AttentionOp(*operands, keep=g.input(mask[:4] == 0), nan_to_zero=True))
    g.check(everywhere)


def test_attention_skips_only_keys_without_weight(g, everywhere):
    s, t = 41, 560
    causal = np.arange(t) <= np.arange(s)[:, None] * 14
    padded = causal & (np.arange(t) >= 100)  # The first rows attend to nothing, so to all keys.
    window = causal & (np.arange(t) > np.arange(s)[:, None] * 14 - 20)
    for seen in (causal, padded, window):
        for penalty in (LOWEST, -np.inf, -10000, -8):
            mask = g.input(np.where(seen, 0, penalty).astype(np.float32))
            g.case(attention(g, 1, 2, 1, s, t, 5, 9, mask=mask))
            g.case(attention(g, 1, 1, 1, s, t, 16, 3, keep=g.input(seen), fill=float(penalty)))
    mask = g.input(np.where(causal, 0, -10000).astype(np.float32))
    heads = (g.normal(1, 1, n, 2) for n in (s, t, t))
    g.case(ms.AttentionOp(*heads, scale=-2.0, mask=mask, mask_type="additive"))
    # A hidden key still counts if its product or `pos` outweighs the mask, or it is not finite.
    for operand, value in [(0, 1e5), (1, 1e5), (1, np.nan), (2, np.inf), (2, np.nan), (3, 2e4)]:
        arrays = [
            g.rng.uniform(0.5, 1, (1, 1, *shape)) for shape in [(s, 1), (t, 1), (t, 3), (s, t)]
        ]
        arrays[1][..., :200, :] *= -1
        arrays[operand][(..., 250) if operand == 3 else (..., 250 if operand else 3, 0)] = value
        q, k, v, pos = (g.input(x.astype(np.float32)) for x in arrays)
        g.case(ms.AttentionOp(q, k, v, pos=pos, mask=mask, mask_type="additive"))
    g.check(everywhere)


def test_causal_attention(g, everywhere):
    """With one query or many, more keys than a block holds, and more heads than a task takes."""
    few = [(6, 2, 1, 530, 64), (3, 3, 2, 9, 5), (3, 1, 1, 37, 19)]
    for heads, groups, s, t, d in [*few, (18, 1, 7, 7, 3), (4, 2, 45, 600, 16), (1, 1, 9, 4, 8)]:
        for fields in [{}, {"window": 5}, {"window": 520, "fill": -2.0}]:
            g.case(attention(g, 1, heads, groups, s, t, d, d, causal=True, **fields))
        padding = g.input(np.arange(t) > 1)
        g.case(attention(g, 2, heads, groups, s, t, d, 7, causal=True, keep=padding, fill=LOWEST))
    g.check(everywhere)


def test_attention_by_segments_of_keys(g, everywhere):
    """Some segments are hidden altogether, or all are."""
    for s, seen in [(1, np.arange(300) > 200), (2, np.arange(300) < 3), (1, np.zeros(300, bool))]:
        for nan_to_zero in (False, True):
            g.case(
                attention(g, 2, 4, 2, s, 300, 19, 70, keep=g.input(seen), nan_to_zero=nan_to_zero)
            )
    g.case(attention(g, 1, 2, 1, 1, 9000, 3, 3, pos=g.normal(9000, scale=5)))
    g.check(everywhere)


def test_rotary(g, everywhere):
    for width, turning in [(2, 2), (7, 4), (64, 64), (80, 38)]:
        for interleaved in (False, True):
            x = g.transpose(g.normal(2, 5, 3, width), (0, 2, 1, 3))
            g.case(ms.RotaryOp(x, g.normal(5, turning), g.normal(5, turning), interleaved))
    g.check(everywhere)


def cross_attention(g, b, h, s, t, d, width, bias=True, same=True, **fields):
    def sequences(length, width):
        return g.normal(*((length, b) if fields.get("sequence_first") else (b, length)), width)

    k, inner = sequences(t, width), h * d
    weights = {"w_q": (9, inner), "w_kv": (width, 2 * inner), "w_o": (inner, 11)}
    fields |= {name: g.weight(*shape, scale=shape[0] ** -0.5) for name, shape in weights.items()}
    fields |= {"b_qkv": g.weight(3 * inner), "b_o": g.weight(11)} if bias else {}
    operands = sequences(s, 9), k, k if same else sequences(t, width)
    return ms.AttentionOp(*operands, head_num=h, head_size=d, scale=d**-0.5, **fields)


def test_attention_with_absorbed_projections(g, everywhere):
    for size in [(1, 2, 1, 9, 16, 37), (2, 3, 2, 41, 32, 32), (3, 1, 3, 50, 7, 5)]:
        b, h, s, t, _, _ = size
        keep = g.rng.random((b, 1, s, t)) < 0.7
        keep[0, 0, 0] = False
        terms = {"keep": g.input(keep), "pos": g.normal(h, s, t), "mask_type": "additive"}
        g.case(cross_attention(g, *size, bias=False, same=False))
        g.case(cross_attention(g, *size, sequence_first=True, softcap=0.9))
        g.case(cross_attention(g, *size, fill=-1.0, mask=g.normal(s, t), **terms))
        g.case(cross_attention(g, *size, nan_to_zero=True, **terms))
        g.case(cross_attention(g, *size, fill=-1.0, causal=True))
        g.case(cross_attention(g, *size, mask=g.input((keep[:, 0] | ~keep[0]).astype("f4"))))
    g.case(cross_attention(g, 1, 2, 3, 60, 528, 19))
    for head_size in 48, 64, 80, 144:  # One query meets a few panels of Wk at a time.
        g.case(cross_attention(g, 1, 2, 1, 20, head_size, 21))
    lower(lowered := g.module())
    assert not any(isinstance(op, kernel.AttentionOp) for op in lowered.walk())
    g.check(everywhere)


@pytest.mark.parametrize("dtype", ["bfloat16", "float16"])
def test_narrow_matrices(g, everywhere, dtype):
    def narrow(*shape):
        values = g.rng.standard_normal(shape) * shape[0] ** -0.5
        return g.cast(g.constant(values.astype(dtype)), np.dtype("f4"))

    for m, k, n in [(1, 300, 83), (1, 7, 600), (2, 257, 16), (13, 520, 47)]:
        g.case(ms.MatMulOp(g.normal(m, k), narrow(k, n)))
    lower(lowered := g.module())
    stored = {op.data.dtype.name for op in lowered.walk() if isinstance(op, kernel.ConstantOp)}
    assert stored == {dtype}
    g.check(everywhere)


def test_norm_and_softmax(g, everywhere):
    for n in (1, 7, 8, 33, 1030):
        x, gamma, beta = g.normal(3, 2, n, scale=3), g.normal(n), g.weight(n)
        for norm in (ms.LayerNormOp, ms.RmsNormOp):
            for affine in [(None, None), (gamma, None), (None, beta), (gamma, beta)]:
                g.case(norm(x, *affine, epsilon=1e-5))
        for axis in range(3):
            g.case(ms.SoftmaxOp(x, axis))
    g.case(ms.LayerNormOp(g.input(np.arange(16, dtype=np.float32) + 2**16), epsilon=1e-5))
    g.case(ms.RmsNormOp(g.normal(4, 5), g.splat(2, (5,), np.dtype("f4")), epsilon=0.5))
    rows = [[-np.inf] * 3, [np.inf, 0, 1], [np.nan, 0, 1], [-np.inf, 0, 1], [LOWEST] * 3]
    g.case(ms.SoftmaxOp(g.input(np.array(rows, np.float32)), 1))
    g.case(ms.LayerNormOp(g.input(np.array(rows[:4], np.float32)), epsilon=1e-5))
    g.check(everywhere)


def test_other_element_types(g, native):
    for dtype in (np.float16, ml_dtypes.bfloat16, np.float64):
        x, row = g.normal(1, 2, 5, 9, dtype=dtype), g.normal(9, dtype=dtype)
        g.case(ms.LinearOp(x, g.cast(g.weight(9, 9, scale=0.3), np.dtype(dtype)), row))
        g.case(ms.LayerNormOp(x, row, row, epsilon=1e-5))
        g.case(ms.RmsNormOp(x, epsilon=1e-5))
        g.case(ms.SoftmaxOp(x, 2))
        g.case(ms.AttentionOp(x, x, x, scale=0.25))
    for dtype in (np.int8, np.uint16, np.int64):
        a, b = (g.input(g.rng.integers(-99, 99, s).astype(dtype)) for s in [(2, 3, 7), (7, 5)])
        g.case(ms.MatMulOp(a, b))
    g.check(native)


def _sigmoid(x):
    return 1 / (1 + np.exp(-x))


def test_sine_and_cosine(g, everywhere):
    """Near their zeros too, and on both sides of the limit beyond which libm takes over."""
    zeros = np.arange(-6000, 6000) * np.pi / 2
    x = np.concatenate([zeros, np.linspace(-9000, 9000, 50001), np.geomspace(1e-30, 1e30, 999)])
    x = np.float32([*x, -0.0, np.nan, np.inf])
    g.case(ms.SinOp(argument := g.input(x)))
    g.case(ms.CosOp(argument))
    found = everywhere[0].load(g.module())(g.arrays)
    for got, function in zip(found, (np.sin, np.cos), strict=True):
        want = function(x[:-2].astype(np.float64))
        assert np.max(abs(got[:-2] - want) / np.spacing(abs(want).astype(np.float32))) <= 4
        assert np.isnan(got[-2:]).all()
    assert np.signbit(found[0][-3])


def test_stated_accuracy(g, everywhere):
    x = np.concatenate([np.linspace(-87, 88, 20001), np.linspace(-5, 5, 50001)])
    x = np.concatenate([x, np.geomspace(1e-30, 1, 999)]).astype(np.float32)
    argument, wide, erf = g.input(x), x.astype(np.float64), np.vectorize(math.erf)
    in_ulps = {ms.ExpOp: np.exp, ms.ErfOp: erf, ms.TanhOp: np.tanh, ms.SigmoidOp: _sigmoid}
    inner = 2 * math.sqrt(2 / math.pi) * (wide + 0.044715 * wide**3)
    gates = {
        ms.GeluOp: (1 + erf(wide / math.sqrt(2))) / 2,
        lambda y: ms.GeluOp(y, True): _sigmoid(np.maximum(inner, -700)),
        ms.QuickGeluOp: _sigmoid(1.702 * wide),
        ms.SiluOp: _sigmoid(wide),
    }
    for op in [*in_ulps, *gates]:
        g.case(op(argument))
    found = everywhere[0].load(g.module())(g.arrays)
    for got, function in zip(found[:4], in_ulps.values(), strict=True):
        want = function(wide)
        assert np.max(abs(got - want) / np.spacing(abs(want).astype(np.float32))) <= 4
    for got, gate in zip(found[4:], gates.values(), strict=True):
        assert np.max(abs(got - wide * gate) / np.maximum(1, abs(wide))) <= 3e-7
