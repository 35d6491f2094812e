"""Graphs of ops in any order, rich in transposes, sums, casts and broadcasts."""

from contextlib import suppress

import numpy as np
from hypothesis import strategies as st
from xdsl.dialects.builtin import StringAttr, UnitAttr
from xdsl.utils.exceptions import VerifyException

from ms_opt.dialects import ms, nnrt
from ms_opt.dialects.ms.core.types import BF16, BOOL, F16, F32, F64, FLOATS, I64
from ms_opt.dialects.ms.ops.layout import TO_NCHW, TO_NHWC

from . import formulas, images
from .drawing import Drawing
from .rounding import is_reproducible

_INTEGERS = [np.dtype(np.int32), np.dtype(np.int8), np.dtype(np.uint8), I64]
_DTYPES = [F32, BF16, F32, F16, BF16, F64, *_INTEGERS, BOOL]
_MOST_ELEMENTS = 2000


class Mixture(Drawing):
    def __init__(self, draw, dtypes):
        super().__init__(draw)
        self.makers = MAKERS
        self.values = [self.start(dtypes)]

    def start(self, dtypes):
        self.sizes = self.pick(
            [[2], [3], [2, 3, 4, 5], [2, 1, 3], [1, 4, 9], [2, 3, 1, 17], [2, 3, 4, 3, 0]]
        )
        shape = [self.size() for _ in range(self.pick([2, 4, 3, 4, 1, 3, 5, 0]))]
        while np.prod(shape) > _MOST_ELEMENTS / 4:
            shape[np.argmax(shape)] = 2
        dtype = self.pick(dtypes)
        array = self.random(shape, dtype)
        if dtype in FLOATS and array.size and self.one_in(8):
            array.flat[self.rng.integers(array.size)] = self.pick([np.nan, np.inf, -np.inf])
        return self.input(array)

    def fits(self, x):
        return 0 <= ms.size_of(x) <= _MOST_ELEMENTS and ms.rank_of(x) <= 6

    def size(self):
        return self.pick(self.sizes)

    def recent(self):
        return self.values[-min(self.pick([1, 1, 1, 1, 2, 3, 5]), len(self.values))]

    def axis(self, x):
        return self.number(0, max(ms.rank_of(x) - 1, 0))

    def fresh(self, shape, dtype):
        match self.pick(["input", "constant", "transposed", "splat"]):
            case "input":
                return self.input(self.random(shape, dtype))
            case "constant":
                return self.constant(self.random(shape, dtype))
            case "transposed":
                perm = self.permutation(len(shape))
                x = self.input(self.random([shape[axis] for axis in np.argsort(perm)], dtype))
                return self.transpose(x, perm)
        return self.splat(self.pick([0, 1, 2]), shape, dtype)

    def twin(self, x):
        """A value of the same type."""
        if self.one_in(3):
            return self.fresh(ms.dims_of(x), ms.dtype_of(x))
        return self.pick([y for y in self.values if y.type == x.type] or [x])

    def partner(self, x, dtype=None):
        """A value that broadcasts with `x`, or that `x` broadcasts to."""
        if dtype is None and not self.one_in(2):
            return self.twin(x)
        shape = [self.size() if n == 1 else self.pick([n, 1]) for n in ms.dims_of(x)]
        return self.fresh(shape[self.number(0, len(shape)) :], dtype or ms.dtype_of(x))


def _transpose(g, x):
    if isinstance(x.owner, ms.TransposeOp) and g.one_in(4):
        return g(ms.TransposeOp(x, np.argsort(x.owner.perm).tolist()))
    if ms.rank_of(x) == 4 and g.one_in(2):
        return g(ms.TransposeOp(x, g.pick([TO_NHWC, TO_NCHW])))
    return g(ms.TransposeOp(x, g.permutation(ms.rank_of(x))))


def _between_transposes(g, x):
    perm = g.permutation(ms.rank_of(x))
    y = g.transpose(x, perm)
    for _ in range(g.number(1, 2)):
        g.values.append(y)
        y = g.pick(g.makers)(g, y)
    return g.transpose(y, np.argsort(perm).tolist()) if ms.rank_of(y) == len(perm) else y


def _blocked(g, x):
    plain, blocked = g.pick(["nchw", "nhwc"]), g.pick(["nc4hw4", "nc8hw8"])
    y = g(ms.FormatTransposeOp(x, plain, blocked))
    for _ in range(g.number(0, 2)):
        g.values.append(y)
        y = g.pick([_unary, _binary, _cast])(g, y)
    channels = ms.dims_of(x)[1 if plain == "nchw" else 3]
    return g(ms.FormatTransposeOp(y, blocked, g.pick(["nchw", "nhwc"]), channels))


def _sum(g, x):
    def term():
        if g.one_in(4):
            return g(ms.ZerosLikeOp(g.twin(x)))
        return add_n([g.twin(x), g.twin(x)]) if g.one_in(4) else g.twin(x)

    def dumped(y):
        y = y if isinstance(y.owner, ms.ElementwiseOp) else g(ms.AbsOp(y))
        y.owner.attributes[ms.DUMP] = UnitAttr()
        return y

    def add_n(terms):
        op = ms.AddNOp(list(map(dumped, terms)) if g.one_in(3) else terms)
        op.attributes[ms.SCOPE] = StringAttr("Default/" if g.one_in(6) else ms.GRADIENT_SCOPE)
        if g.one_in(6):
            op.attributes[ms.DUMP] = UnitAttr()
        return g(op)

    terms = [term() for _ in range(g.pick([1, 2, 0, 3]))]
    terms.insert(g.number(0, len(terms)), x)
    return add_n(terms)


def _cast(g, x):
    """A cast to an integer jumps, so it is kept from values that may be rounded another way."""
    return g(ms.CastOp(x, g.pick([t for t in _DTYPES if t in FLOATS or is_reproducible(x)])))


def _unary(g, x):
    exact = [ms.NegOp, ms.AbsOp, ms.ReluOp, ms.SquareOp, ms.ZerosLikeOp]
    return g(g.pick([*exact, ms.TanhOp, ms.SigmoidOp, ms.ErfOp, ms.SoftplusOp])(x))


def _binary(g, x):
    op_type = g.pick([ms.AddOp, ms.AddOp, ms.MulOp, ms.SubOp, ms.MaximumOp, ms.MinimumOp])
    return formulas.either_way(g, op_type, x, g.partner(x))


def _select(g, x):
    y = g.partner(x)
    if is_reproducible(x) and is_reproducible(y) and g.one_in(2):
        return g(ms.SelectOp(g(g.pick([ms.LessOp, ms.EqualOp])(x, y)), x, y))
    return g(ms.SelectOp(g.partner(x, BOOL), *g.pick([(x, y), (y, x)])))


def _broadcast(g, x):
    shape = [g.size() if size == 1 else size for size in ms.dims_of(x)]
    return g(ms.BroadcastOp(x, [g.size()] * g.number(0, 1) + shape))


def _reshape(g, x):
    shape, axis = list(ms.dims_of(x)), g.axis(x)
    before, here, after = shape[:axis], shape[axis : axis + 1], shape[axis + 1 :]
    options = [
        [*before, 1, *here, *after],
        [*before, int(np.prod(here + after[:1])), *after[1:]],
        [*before, *(part for n in here for part in ((n, 1) if n % 2 else (2, n // 2))), *after],
        [size for size in shape if size != 1],
        shape[::-1],
    ]
    return g(ms.ReshapeOp(x, g.pick(options)))


def _slice(g, x):
    bounds = g.pick([(1, 99, 1), (0, -1, 1), (0, 1, 1), (0, 99, 2), (-1, -99, -1), (0, 99, 1)])
    return g(ms.SliceOp(x, g.axis(x), *bounds))


def _concat(g, x):
    return g(ms.ConcatOp([x, *(g.twin(x) for _ in range(g.pick([1, 2, 0])))], g.axis(x)))


def _pad(g, x):
    low, high = ([g.pick([0, 0, 1]) for _ in ms.dims_of(x)] for _ in range(2))
    return g(ms.PadOp(x, low, high, g.pick(["constant", "edge", "reflect", "wrap"])))


def _gather(g, x):
    axis = g.axis(x)
    if not (size := (*ms.dims_of(x), 0)[axis]):
        return x
    indices = np.asarray(g.rng.integers(-size, size, g.pick([(2,), (), (1, 2)])))
    return g(ms.GatherOp(x, g.given(indices), axis))


def _reduce(g, x):
    if is_reproducible(x) and g.one_in(6):
        return g(ms.ArgMaxOp(x, g.axis(x), g.one_in(2)))
    axes = sorted({g.axis(x) for _ in range(g.pick([1, 1, 2, 0]))})
    return g(g.pick([ms.ReduceSumOp, ms.ReduceMeanOp, ms.ReduceMaxOp])(x, axes, g.one_in(2)))


def _along_an_axis(g, x):
    axis = g.axis(x)
    if not (size := (*ms.dims_of(x), 0)[axis]):
        return x
    indices = g.rng.integers(size, size=ms.dims_of(x))
    makers = [
        lambda: ms.CumSumOp(x, axis, g.one_in(2), g.one_in(2)),
        lambda: ms.TopKOp(x, g.number(1, size), axis, g.one_in(2)),
        lambda: ms.GatherElementsOp(x, g.given(indices), axis),
        lambda: ms.LogSoftmaxOp(x, axis),
        lambda: ms.ResizeOp(x, [axis], [g.number(1, 4)]),
        lambda: ms.CropOp(
            x, g(ms.SliceOp(x, axis, 1, 99)), axis, [1, *[0] * (ms.rank_of(x) - axis - 1)]
        ),
    ]
    return g(g.pick(makers)())


def _divide(g, x):
    dtype = ms.dtype_of(x)
    divisor = g.given(np.asarray(g.rng.choice([-3, 2, 7], ms.dims_of(x)[-1:])).astype(dtype))
    jumps = [ms.FloorDivOp, ms.FloorModOp, ms.ModOp] if dtype not in FLOATS else []
    return g(g.pick([ms.DivOp, *jumps])(x, divisor))


def _product(g, x):
    """With any of the ops that the epilogue of a C kernel takes over."""
    if ms.rank_of(x) < 2:
        return x
    *batch, _, depth = ms.dims_of(x)
    if g.one_in(2):
        y = formulas.dense(g, x, g.pick([g.size(), 16, 35]), g.one_in(2))
    else:
        batch = [g.pick([size, 1]) for size in batch[g.number(0, len(batch)) :]]
        y = g(ms.MatMulOp(x, g.fresh([*batch, depth, g.size()], ms.dtype_of(x))))
    y = _activation(g, y) if g.one_in(2) else y
    for op_type in (ms.MulOp, ms.AddOp):
        y = formulas.either_way(g, op_type, y, g.partner(y)) if g.one_in(2) else y
    return y


def _on_floats(make, rank=0):
    """`make`, after a cast if it needs one. It leaves alone what has too few axes."""

    def maker(g, x):
        if ms.rank_of(x) < rank:
            return x
        return make(g, x if ms.dtype_of(x) in FLOATS else g.cast(x, F32))

    return maker


def _image(g, x):
    if ms.rank_of(x) > 4 or not ms.size_of(x):
        return x
    x = g.reshape(x, (1, 1, *ms.dims_of(x))[-4:])
    return g.pick([images.convolution, images.pool])(g, x, g.pick(["nchw", "nhwc"]))


_activation = _on_floats(formulas.activation)

MAKERS = [
    *[_transpose, _binary, _sum, _cast] * 3,
    *[_between_transposes, _unary, _reshape, _broadcast, _reduce, _product] * 2,
    *[_select, _slice, _concat, _pad, _gather, _blocked, _activation, _along_an_axis, _divide],
    _on_floats(lambda g, x: formulas.norm(g, x, g.one_in(2)), rank=1),
    _on_floats(lambda g, x: formulas.softmax(g, x, g.axis(x)), rank=1),
    _on_floats(_image, rank=2),
    _on_floats(lambda g, x: g(nnrt.OPS[nnrt.OperationType.ADD]([x, g.partner(x)]))),
]

FOR_ANY_SIZE = [
    *[_transpose, _between_transposes, _binary, _binary, _broadcast, _reduce, _reduce, _product],
    *[_sum, _cast, _unary, _product, _select, _slice, _concat, _pad, _activation],
    _on_floats(lambda g, x: g(ms.LayerNormOp(x, epsilon=0.1)), rank=1),
    _on_floats(lambda g, x: formulas.softmax(g, x, g.axis(x)), rank=1),
]
"""These also take symbolic sizes."""

_THEMES = {
    "anything": MAKERS,
    "transposes": [_transpose, _transpose, _between_transposes, _binary, _blocked],
    "sums": [_sum],
    "casts": [_cast, _binary, _binary, _unary],
}


@st.composite
def mixtures(draw, theme):
    """Half of the steps are those of the theme."""
    g = Mixture(draw, [BF16, BF16, F32, F16] if theme == "casts" else [*[F32] * 8, *_DTYPES[:-1]])
    for _ in range(g.number(3, 10)):
        with suppress(VerifyException):  # The ops know best which operands they take.
            y = g.pick(MAKERS if g.one_in(2) else _THEMES[theme])(g, g.recent())
            if g.fits(y):
                g.values.append(y)
    *earlier, last = dict.fromkeys(g.values)
    return g.case([last, *(x for x in earlier if not x.uses or g.one_in(8))])
