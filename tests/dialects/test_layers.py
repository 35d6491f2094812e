"""The fused ops against MindSpore Lite's formulas, written out without any of our ops."""

import math

import numpy as np
import pytest

from ms_opt.dialects import ms
from tests.support.graphs import assert_close, build, run

B, S, T, H, D, F = 2, 3, 5, 2, 4, 12
E = H * D


def attention(x, source, w, w_o, bias, b_o, pos, mask, scale):
    def heads(y, block):
        columns = slice(block * E, (block + 1) * E)
        return (y @ w[:, columns] + bias[columns]).reshape(B, -1, H, D)

    scores = scale * np.einsum("bshd,bthd->bhst", heads(x, 0), heads(source, 1))
    scores = scores + pos + (1 - mask[:, None]) * -10000
    weights = np.exp(scores - scores.max(-1, keepdims=True))
    weights /= weights.sum(-1, keepdims=True)
    return np.einsum("bhst,bthd->bshd", weights, heads(source, 2)).reshape(B, S, E) @ w_o + b_o


def decoder_layer(p, post, t5):
    def norm(x, i):
        if f"beta{i}" in p:
            x = x - x.mean(-1, keepdims=True)
        unit = x / np.sqrt((x**2).mean(-1, keepdims=True) + i / 10)
        return unit * p[f"gamma{i}"] + p.get(f"beta{i}", 0)

    def attend(x, source, w, prefix, scale):
        bias = p.get(f"{prefix}b_qkv", np.zeros(3 * E))
        b_o, pos = p.get(f"{prefix}b_o", 0), p.get(f"{prefix}pos", 0)
        return attention(x, source, w, p[f"{prefix}w_o"], bias, b_o, pos, p[f"{prefix}mask"], scale)

    n1 = norm(p["x"], 1)
    a = (n1 if post else p["x"]) + attend(n1, n1, p["w_qkv"], "", 0.5)
    n2 = norm(a, 2)
    cross = np.hstack([p["w_q"], p["w_kv"]])
    c = (n2 if post else a) + attend(n2, p["encoder_output"], cross, "cross_", 0.25)
    n3 = norm(c, 3)
    hidden = n3 @ p["w_m"] + p.get("b_m", 0)
    gelu = hidden / 2 * (1 + np.vectorize(math.erf)(hidden / math.sqrt(2)))
    y = (n3 if post else c) + (np.maximum(hidden, 0) if t5 else gelu) @ p["w_p"] + p.get("b_p", 0)
    return norm(y, 4) if "gamma4" in p else y


@pytest.mark.parametrize(
    ("betas", "post", "t5", "final_norm", "operands"),
    [
        (False, False, True, True, 17),
        (True, False, False, False, 23),
        (True, True, False, False, 23),
        (False, False, False, False, 20),
        (False, True, False, False, 20),
        (False, False, True, False, 16),
        (False, True, True, False, 16),
    ],
)
def test_the_seven_upstream_forms(betas, post, t5, final_norm, operands):
    shapes = {"x": (B, S, E), "encoder_output": (B, T, E), "w_qkv": (E, 3 * E), "w_o": (E, E)}
    shapes |= {"w_q": (E, E), "w_kv": (E, 2 * E), "cross_w_o": (E, E), "w_m": (E, F), "w_p": (F, E)}
    shapes |= {f"gamma{i + 1}": (E,) for i in range(3 + final_norm)}
    shapes |= {f"beta{i + 1}": (E,) for i in range(3 * betas)}
    if t5:
        shapes |= {"pos": (B, H, S, S), "cross_pos": (H, S, T)}
    else:
        shapes |= {"b_qkv": (3 * E,), "cross_b_qkv": (3 * E,), "b_m": (F,)}
        shapes |= {"b_o": (E,), "cross_b_o": (E,), "b_p": (E,)}
    rng = np.random.default_rng(0)
    arrays = {name: 0.5 * rng.standard_normal(shape) for name, shape in shapes.items()}
    arrays["mask"] = np.tril(np.ones((B, S, S)))
    arrays["cross_mask"] = rng.integers(0, 2, (B, S, T)).astype(np.float64)
    arrays["cross_mask"][0, 0] = 0  # A row of zeros is the unmasked softmax, not NaN.

    def layer(b, x, *values):
        op = ms.DecoderLayerOp(
            x,
            **dict(zip(list(arrays)[1:], values, strict=True)),
            **{f"eps_layernorm{i}": i / 10 for i in (1, 2, 3, 4)},
            **{"head_num": H, "head_size": D, "ffn_hidden_size": F, "scale1": 0.5, "scale2": 0.25},
            **{"position_bias1": t5, "position_bias2": t5, "layer_norm": final_norm},
            post_layernorm=post,
            activation_type="relu" if t5 else "gelu",
        )
        assert len(op.operands) == operands
        return b(op)

    got = run(build(layer, *arrays.values()), *arrays.values())
    assert_close(got, [decoder_layer(arrays, post, t5)], 1e-7)


def test_attention_returns_its_keys_and_values():
    rng = np.random.default_rng(0)
    x, w_qkv, w_o = (rng.standard_normal(shape) for shape in [(B, S, E), (E, 3 * E), (E, E)])

    def body(b, x, w_qkv, w_o):
        attrs = {"head_num": H, "head_size": D, "return_kv": True}
        return list(b.results(ms.AttentionOp(x, x, x, w_qkv=w_qkv, w_o=w_o, **attrs)))

    _, k, v = np.moveaxis((x @ w_qkv).reshape(B, S, 3, H, D), 2, 0)
    got = run(build(body, x, w_qkv, w_o), x, w_qkv, w_o)
    assert_close(got[1:], [k.transpose(0, 2, 3, 1), v.transpose(0, 2, 1, 3)])
