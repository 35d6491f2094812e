"""What some operations give, by plain loops or by ONNX's reference evaluator."""

import numpy as np
from onnx import helper
from onnx.reference import ReferenceEvaluator


def onnx(op, *arrays, results=1, **attributes):
    names = ["" if x is None else f"x{i}" for i, x in enumerate(arrays)]
    node = helper.make_node(op, names, [f"y{i}" for i in range(results)], **attributes)
    got = ReferenceEvaluator(node).run(None, dict(zip(names, arrays, strict=True)))
    return got if results > 1 else got[0]


def on_nchw(op, *arrays, **attributes):
    moved = (x.transpose(0, 3, 1, 2) if x is not None and x.ndim == 4 else x for x in arrays)
    return onnx(op, *moved, **attributes).transpose(0, 2, 3, 1)


def conv_transpose(x, weight, bias, strides, groups=1):
    """Without padding. The weight is [out, height, width, in / groups]."""
    (n, h, w, _), (filters, kh, kw, depth), (sh, sw) = x.shape, weight.shape, strides
    y = np.zeros((n, (h - 1) * sh + kh, (w - 1) * sw + kw, filters))
    for i, j, out in np.ndindex(h, w, filters):
        first = out // (filters // groups) * depth
        patch = np.einsum("nc,hwc->nhw", x[:, i, j, first : first + depth], weight[out])
        y[:, i * sh : i * sh + kh, j * sw : j * sw + kw, out] += patch
    return y + bias


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def lstm(x, w, r, bias, h0, c0, directions):
    h, c = h0.copy(), c0.copy()
    for layer in range(len(w) // directions):
        y = np.zeros((*x.shape[:2], directions, h.shape[-1]))
        for d in range(directions):
            k = layer * directions + d
            for t in range(len(x))[:: -1 if d else 1]:
                gates = x[t] @ w[k].T + h[k] @ r[k].T + sum(np.split(bias[k], 2))
                i, o, f, g = np.split(gates, 4, axis=1)
                c[k] = sigmoid(f) * c[k] + sigmoid(i) * np.tanh(g)
                y[t, :, d] = h[k] = sigmoid(o) * np.tanh(c[k])
        x = y.reshape(*x.shape[:2], -1)
    return [x, h, c]


def normalised(x, axes, epsilon):
    x = x.astype(np.float64)
    return (x - x.mean(axes, keepdims=True)) / np.sqrt(x.var(axes, keepdims=True) + epsilon)


def space_to_batch(x, block, paddings):
    x = np.pad(x, [(0, 0), *paddings, (0, 0)])
    return np.concatenate([x[:, i :: block[0], j :: block[1]] for i, j in np.ndindex(*block)])
