"""Unfused encoder and decoder layers, and their parts."""

from typing import NamedTuple

import numpy as np
from hypothesis import strategies as st

from ms_opt.dialects import ms
from ms_opt.dialects.ms.core.types import BF16, BOOL, F16, F32

from .details import with_a_detail_changed
from .drawing import Drawing
from .formulas import activation, dense, either_way, norm, softmax, times


class Sizes(NamedTuple):
    batch: int
    queries: int
    keys: int
    heads: int
    depth: int
    width: int


_SIZES = [
    Sizes(2, 2, 2, 2, 2, 2),
    Sizes(2, 3, 5, 4, 6, 7),
    Sizes(3, 3, 3, 3, 3, 9),
    Sizes(1, 4, 4, 1, 4, 4),
    Sizes(1, 1, 1, 2, 4, 8),
]
_MANY_KEYS = [
    # With few queries and many keys, C absorbs the projections of the keys and values.
    Sizes(2, 2, 21, 3, 4, 12),
    # Heads that are whole panels are then read from the packed matrix of all heads.
    Sizes(1, 1, 40, 2, 16, 24),
    Sizes(2, 2, 19, 1, 32, 16),
    # With several panels of keys, C skips those that a mask hides.
    Sizes(1, 37, 50, 2, 4, 8),
    Sizes(2, 7, 70, 1, 5, 6),
    Sizes(1, 5, 530, 2, 3, 12),
]


class Layer:
    """If `regular`, it has only spellings that fuse into one layer op."""

    def __init__(self, g, sizes, regular=False):
        self.g, self.sizes, self.regular = g, sizes, regular
        self.dtype = F32 if regular else g.pick([*[F32] * 10, BF16, F16])
        self.sequence_first, self.merged_heads = g.one_in(4), g.one_in(4)
        self.biased, self.centred = not g.one_in(3), not g.one_in(3)

    def tokens(self, count, *rest):
        batch = self.sizes.batch
        return (count, batch, *rest) if self.sequence_first else (batch, count, *rest)

    def input(self, count):
        return self.g.input(self.g.random(self.tokens(count, self.sizes.width), self.dtype))

    def project(self, x, parts):
        g, (batch, _, _, heads, depth, _) = self.g, self.sizes
        count = ms.dims_of(x)[0 if self.sequence_first else 1]
        if parts > 1 and g.one_in(3):
            axis = g.pick([2, 3])
            columns = (parts, heads, depth) if axis == 2 else (heads, parts, depth)
            packed = dense(g, x, parts * heads * depth, self.biased)
            packed = g.reshape(packed, self.tokens(count, *columns))
            split = [g(ms.SliceOp(packed, axis, i, i + 1)) for i in range(parts)]
        else:
            split = [dense(g, x, heads * depth, self.biased) for _ in range(parts)]
        perm = (1, 2, 0, 3) if self.sequence_first else (0, 2, 1, 3)
        split = [g.transpose(g.reshape(y, self.tokens(count, heads, depth)), perm) for y in split]
        shape = (batch * heads, count, depth) if self.merged_heads else (batch, heads, count, depth)
        return [g.reshape(y, shape) for y in split]

    def visible(self, scores):
        """Which keys each query sees, in some shape that broadcasts to the scores."""
        g = self.g
        shape = [g.pick([size, 1]) for size in ms.dims_of(scores)[g.number(0, 3) :]]
        if g.one_in(4):
            return g.random(shape, BOOL)
        key = np.arange(shape[-1])
        query = np.arange(shape[-2])[:, None] if len(shape) > 1 else 0
        edge = g.rng.integers(0, shape[-1], (*shape[:-1], 1))
        seen = g.pick([key <= query, key <= edge, key >= edge, abs(key - query) < 3])
        return np.broadcast_to(seen, shape).copy()

    def masked(self, scores):
        g, dtype = self.g, self.dtype
        seen = self.visible(scores)
        fill = g.pick([-1e4, -np.inf, -3e4 if dtype == F16 else -3e38, -20])
        match g.pick(["additive", "keep", "hide", "binary", "bias"]):
            case "additive":
                term = g.given(np.where(seen, 0, fill).astype(dtype))
            case "keep":
                return g(ms.SelectOp(g.given(seen), scores, g.scalar(fill, scores)))
            case "hide":
                return g(ms.SelectOp(g.given(~seen), g.scalar(fill, scores), scores))
            case "binary":
                term = times(g, g(ms.SubOp(g.scalar(1, scores), g.input(seen.astype(dtype)))), -1e4)
            case _:
                term = g.weight(seen.shape, dtype)
        return either_way(g, ms.AddOp, scores, term)

    def attend(self, q, k, v):
        g, (batch, queries, _, heads, depth, width) = self.g, self.sizes
        rank, place = ms.rank_of(k), g.pick(["scores", "q", "k", "masked", "nowhere"])

        def scaled(x, here):
            return times(g, x, depth**-0.5) if place == here else x

        kt = g.transpose(scaled(k, "k"), (*range(rank - 2), rank - 1, rank - 2))
        products = scaled(g(ms.MatMulOp(scaled(q, "q"), kt)), "scores")
        if not self.regular and g.one_in(12):
            products = times(g, g(ms.TanhOp(times(g, products, 0.5))), 2)
        scores = g.reshape(products, (batch, heads, queries, ms.dims_of(k)[-2]))
        for _ in range(g.pick([0, 1, 1] if self.regular else [0, 1, 1, 1, 2, 3])):
            scores = self.masked(scores)
        weights = softmax(g, g.reshape(scaled(scores, "masked"), ms.dims_of(products)), -1)
        if g.one_in(4):
            weights = g(ms.SelectOp(g(ms.IsNanOp(weights)), g.scalar(0, weights), weights))
        y = g.reshape(g(ms.MatMulOp(weights, v)), (batch, heads, queries, depth))
        y = g.transpose(y, (2, 0, 1, 3) if self.sequence_first else (0, 2, 1, 3))
        return dense(g, g.reshape(y, self.tokens(queries, heads * depth)), width, self.biased)

    def self_attention(self, x):
        return self.attend(*self.project(x, 3))

    def cross_attention(self, x):
        return self.attend(*self.project(x, 1), *self.project(self.input(self.sizes.keys), 2))

    def feed_forward(self, x):
        g, width = self.g, self.sizes.width
        inner = g.pick([width, 2 * width + 1])
        hidden = activation(g, dense(g, x, inner, self.biased), self.regular)
        if g.one_in(3):
            hidden = either_way(g, ms.MulOp, hidden, dense(g, x, inner, self.biased))
        return dense(g, hidden, width, self.biased)

    def norm(self, x):
        return norm(self.g, x, self.centred, self.regular)

    def stack(self, sublayers):
        g, x = self.g, self.input(self.sizes.queries)
        style = g.pick(["norm before", "norm after", "residual after the norm"])
        for sublayer in sublayers:
            y = x if style == "norm after" else self.norm(x)
            x = either_way(g, ms.AddOp, x if style == "norm before" else y, sublayer(self, y))
            x = self.norm(x) if style == "norm after" else x
        return self.norm(x) if g.one_in(6) else x

    def chain(self, sublayers):
        g, x = self.g, self.stack(sublayers)
        return g.case([x]) if g.one_in(4) else with_a_detail_changed(g, x)


ENCODER = [Layer.self_attention, Layer.feed_forward]
DECODER = [Layer.self_attention, Layer.cross_attention, Layer.feed_forward]


@st.composite
def layers(draw):
    """Sublayers and layers in every spelling, size and type."""
    g = Drawing(draw)
    sizes = (
        Sizes(*(g.number(1, 5) for _ in range(6))) if g.one_in(4) else g.pick(_SIZES + _MANY_KEYS)
    )
    return Layer(g, sizes).chain(g.pick([*([each] for each in DECODER[::-1]), ENCODER, DECODER]))


@st.composite
def whole_layers(draw):
    """Mostly decoder layers. Each would fuse, but for the one detail that most have changed."""
    g = Drawing(draw)
    return Layer(g, g.pick(_SIZES), regular=True).chain(g.pick([ENCODER, *[DECODER] * 4]))


@st.composite
def attentions(draw):
    """Cross-attention alone, of the sizes for which C has special paths."""
    g = Drawing(draw)
    layer = Layer(g, g.pick(_MANY_KEYS))
    y = layer.cross_attention(layer.input(layer.sizes.queries))
    return with_a_detail_changed(g, y) if g.one_in(4) else g.case([y])
