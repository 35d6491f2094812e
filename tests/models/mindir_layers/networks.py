"""What the cases may use. `mint` follows PyTorch, so the same source runs on either."""

import importlib.util

import numpy as np

if importlib.util.find_spec("mindspore"):
    from mindspore import Parameter, Tensor, grad, mint, nn, ops  # noqa: F401
    from mindspore.nn import Cell
    from mindspore.ops.operations import _grad_ops as grad_ops  # noqa: F401
else:
    import torch as mint
    from torch import tensor as Tensor
    from torch.nn import Parameter

    class Cell(mint.nn.Module):
        def forward(self, *inputs):
            return self.construct(*inputs)


F = mint.nn.functional
Linear = mint.nn.Linear
WIDTH, HEADS, HIDDEN, TOKENS = 12, 3, 20, 7


def with_items_set(x):
    y = x * 2
    y[:, 1] = 0.0
    y[0, :, 2:4] = x[1, :, :2]
    return y


def split_heads(x):
    return mint.transpose(x.reshape(x.shape[0], x.shape[1], HEADS, -1), 1, 2)


def merge_heads(x):
    return mint.flatten(mint.transpose(x, 1, 2), 2)


class Block(Cell):
    def __init__(self, causal):
        super().__init__()
        self.causal = causal
        self.norm1, self.norm2 = mint.nn.LayerNorm((WIDTH,)), mint.nn.LayerNorm((WIDTH,))
        self.qkv, self.out = Linear(WIDTH, 3 * WIDTH), Linear(WIDTH, WIDTH)
        self.up, self.down = Linear(WIDTH, HIDDEN), Linear(HIDDEN, WIDTH)

    def construct(self, x):
        q, k, v = mint.split(self.qkv(self.norm1(x)), WIDTH, 2)
        scores = mint.matmul(split_heads(q), mint.transpose(split_heads(k), -2, -1)) * 0.5
        if self.causal:
            is_later = mint.tril(mint.ones((x.shape[1], x.shape[1]))) == 0
            scores = scores.masked_fill(is_later, float("-inf"))
        x = x + self.out(merge_heads(mint.matmul(F.softmax(scores, -1), split_heads(v))))
        return x + self.down(F.gelu(self.up(self.norm2(x))))


class Gpt(Cell):
    def __init__(self):
        super().__init__()
        self.tokens, self.places = mint.nn.Embedding(TOKENS, WIDTH), mint.nn.Embedding(9, WIDTH)
        self.block, self.head = Block(causal=True), Linear(WIDTH, TOKENS, bias=False)

    def construct(self, ids):
        return self.head(self.block(self.tokens(ids) + self.places(mint.arange(ids.shape[1]))))


class Vit(Cell):
    def __init__(self):
        super().__init__()
        self.patches, self.block = mint.nn.Conv2d(4, WIDTH, 2, 2), Block(causal=False)

    def construct(self, x):
        return mint.mean(self.block(mint.transpose(mint.flatten(self.patches(x), 2), 1, 2)), 1)


class RmsNorm(Cell):
    def __init__(self):
        super().__init__()
        self.gamma = Parameter(Tensor(np.ones(WIDTH, np.float32)))

    def construct(self, x):
        return x * mint.rsqrt(mint.mean(mint.pow(x, 2), -1, True) + 1e-6) * self.gamma


class GatedDecoder(Cell):
    def __init__(self):
        super().__init__()
        self.tokens, self.norm1, self.norm2 = mint.nn.Embedding(TOKENS, WIDTH), RmsNorm(), RmsNorm()
        self.q, self.k, self.v, self.out = (Linear(WIDTH, WIDTH, bias=False) for _ in range(4))
        self.gate, self.up = (Linear(WIDTH, HIDDEN, bias=False) for _ in range(2))
        self.down = Linear(HIDDEN, WIDTH, bias=False)

    def construct(self, ids):
        x = self.tokens(ids)
        h = self.norm1(x)
        q, k, v = split_heads(self.q(h)), split_heads(self.k(h)), split_heads(self.v(h))
        mask = mint.triu(mint.full((x.shape[1], x.shape[1]), -1e9), 1)
        scores = mint.matmul(q, mint.transpose(k, 2, 3)) / 2.0 + mask
        x = x + self.out(merge_heads(mint.matmul(F.softmax(scores, -1), v)))
        h = self.norm2(x)
        return x + self.down(F.silu(self.gate(h)) * self.up(h))
