"""Graphs whose inputs have dynamic axes, and which make sense at many sizes.

They are drawn on symbolic sizes, and then written as an exporter would: with `?` in every type,
and with arithmetic on shapes. So a static build of one owes nothing to the algebra of sizes.
"""

from contextlib import suppress
from functools import reduce
from typing import NamedTuple

import numpy as np
from hypothesis import reject
from hypothesis import strategies as st
from xdsl.builder import Builder
from xdsl.rewriter import InsertPoint, Rewriter
from xdsl.utils.exceptions import VerifyException

from ms_opt.dialects import ms
from ms_opt.dialects.diagnostics import MsOptError
from ms_opt.dialects.ms.core.function import set_input_axes
from ms_opt.dialects.ms.core.types import BF16, BOOL, F32, I64
from ms_opt.dialects.ms.sizes.calls import CallSizes
from ms_opt.dialects.ms.sizes.dims import as_numbers, product_of, substitute, terms_of
from ms_opt.transforms.specialize.control_flow import retype
from ms_opt.transforms.specialize.walk import Specializer

from . import formulas, images, layers, mixtures, regions
from .drawing import Case, module_of

SYMBOLS = A, B, C = tuple(map(ms.symbol, "abc"))
_LARGEST = 5
"""Of a symbol, where that decides whether a tensor is too large."""


class Open(NamedTuple):
    """An input whose elements are drawn once its sizes are."""

    shape: tuple
    dtype: np.dtype
    scale: float = 1.0


class SymbolicCase(Case):
    """`arrays` holds the inputs of several calls."""

    plain = None
    """The same graph, if this one finds one of its sizes in the data."""

    def __repr__(self):
        calls = (f"// shapes: {[x.shape for x in arrays]}" for arrays in self.arrays)
        return "\n".join(["", str(self.module), *calls, ""])


class MaskedCase(SymbolicCase):
    """Each axis of size c has two more elements, which a mask, the last input, removes again.

    So c follows from data, and the graph without the mask says what the results must be.
    """

    def __init__(self, plain, axes, rng):
        module = plain.module.clone()
        function = ms.entry_function(module)
        b = ms.GraphBuilder(Builder(InsertPoint.at_start(function.body.block)))
        inputs, calls = function.args, []
        mask = function.body.block.insert_arg(ms.tensor([ms.DYNAMIC], BOOL), len(inputs))
        kept = b.reshape(b(ms.NonZeroOp(mask)), [-1])
        for x, along in zip(inputs, axes, strict=True):
            uses, y = list(x.uses), x
            for axis in along:
                y = b(ms.GatherOp(y, kept, axis))
            for use in uses:
                use.operation.operands[use.index] = y
        function.arg_attrs = None
        function.update_function_type()
        for arrays in plain.arrays:
            keeps = rng.permutation(arrays[-1].shape[2] + 2) >= 2
            calls.append([*(_spread(*x, keeps) for x in zip(arrays, axes, strict=True)), keeps])
        super().__init__(module, calls)
        self.plain = plain


def _spread(array, axes, keeps):
    for axis in axes:
        gaps = np.flatnonzero(~keeps)
        array = np.insert(array, gaps - np.arange(len(gaps)), 1, axis)
    return array


class _Symbolic(regions.Nest):
    def __init__(self, draw, first, dtypes=(F32,), masked=False):
        self._first, self._masked = first, masked
        super().__init__(draw, sizes_vary=True, dtypes=dtypes)

    def start(self, dtypes):
        self.sizes = [A, 2, B, 3, 1, C]
        return self.input(self.random(self._first(self), self.pick(dtypes)))

    def random(self, shape, dtype=F32, scale=1.0):
        if as_numbers(shape) is None:
            return Open(tuple(shape), dtype, scale)
        return super().random(shape, dtype, scale)

    def constant(self, array):
        return self.input(array) if isinstance(array, Open) else super().constant(array)

    def fits(self, x):
        count = substitute(ms.count_of(x), dict.fromkeys("abc", _LARGEST))
        return ms.is_sized(x) and count <= 20_000 and ms.rank_of(x) <= 6

    def case(self, results, sizes=(2, 3, 4, 5)):
        # Each symbol gets an axis of its own, as a formula may name one that no input has yet.
        self.input(Open(SYMBOLS, BOOL))
        module = module_of(self.block, results)
        _as_exported(ms.entry_function(module), keeps_names=self.one_in(2))
        calls = [[self.pick(sizes) for _ in SYMBOLS] for _ in range(3)] + [[self.pick(sizes)] * 3]
        calls[0][self.number(0, 2)], calls[1][self.number(0, 2)] = 0, 1
        case = SymbolicCase(module, [self._arrays(dict(zip("abc", x, strict=True))) for x in calls])
        axes = [[axis for axis, size in enumerate(x.shape) if size == C] for x in self.arrays]
        return MaskedCase(case, axes, self.rng) if self._masked else case

    def _arrays(self, sizes):
        return [
            self.random([max(substitute(n, sizes), 0) for n in x.shape], x.dtype, x.scale)
            if isinstance(x, Open)
            else x
            for x in self.arrays
        ]


def _as_exported(function, keeps_names):
    call = CallSizes.of(function)
    for op in list(function.walk()):
        if isinstance(op, ms.InferredOp) and op.symbolic_attributes():
            b = ms.GraphBuilder(Builder(InsertPoint.before(op)))
            Rewriter.replace_op(op, _dynamic(op, lambda size, b=b: _computed(b, function, size)))
    if keeps_names:
        set_input_axes(function, call.inputs)
    retype(function.args, [ms.tensor(ms.shape_of(x), ms.dtype_of(x)) for x in function.args])
    try:
        Specializer().function(function)
    except MsOptError:
        reject()  # The terms of an ms.add_n may now differ in which sizes they know.


def _dynamic(op, value):
    match op:
        case ms.ReshapeOp() | ms.BroadcastOp():
            kind = ms.DynamicReshapeOp if isinstance(op, ms.ReshapeOp) else ms.DynamicBroadcastOp
            return kind(op.input, [n if isinstance(n, int) else value(n) for n in op.shape])
        case ms.SliceOp():
            return ms.DynamicSliceOp(op.input, op.axis, value(op.start), value(op.stop), op.step)
        case ms.IotaOp():
            return ms.RangeOp(value(0), value(op.size), value(1))
    return ms.AddOp(value(op.size), value(0))


def _computed(b, function, size):
    def of_atom(atom):
        if atom.function:
            kind = ms.MinimumOp if atom.function == "min" else ms.FloorDivOp
            return b(kind(*(_computed(b, function, x) for x in atom.operands)))
        return b(ms.GatherOp(b(ms.ShapeOp(function.args[-1])), b.dim("abc".index(atom.text))))

    terms = (
        reduce(lambda x, y: b(ms.MulOp(x, y)), map(of_atom, monomial), b.dim(factor))
        for monomial, factor in terms_of(size)
    )
    return reduce(lambda x, y: b(ms.AddOp(x, y)), terms, b.dim(0))


def _reshape(g, x):
    shape, axis = list(ms.dims_of(x)), g.axis(x)
    before, here, after = shape[:axis], shape[axis : axis + 1], shape[axis + 1 :]
    options = [
        [*before, 1, *here, *after],
        [*before, product_of(here + after[:1]), *after[1:]],
        [*before, *(part for n in here for part in ((n, 1) if n % 2 else (2, n // 2))), *after],
        [*before, -1, *after[1:]],
        shape[::-1],
    ]
    return g(ms.ReshapeOp(x, g.pick(options)))


def _slice(g, x):
    axis = g.axis(x)
    size = (*ms.dims_of(x), 0)[axis]
    bounds = [(0, size - 1, 1), (size // 2, size, 1), (0, g.size(), 1), (-g.size(), 2**63 - 1, 1)]
    return g(ms.SliceOp(x, axis, *g.pick([*bounds, (-1, -(2**63), -1), (1, 2**63 - 1, 2)])))


def _appended(g, x):
    """As a cache grows."""
    shape, axis = list(ms.dims_of(x)), g.axis(x)
    shape[axis : axis + 1] = [g.size()]
    parts = x, g.fresh(shape, ms.dtype_of(x))
    return g(ms.ConcatOp(g.pick([parts, parts[::-1]]), axis))


def _positions(g, x):
    """Adds positions, a table's rows at them, or a size."""
    axis, dtype = g.axis(x), ms.dtype_of(x)
    size, before = (*ms.dims_of(x), 1)[axis], max(ms.rank_of(x) - axis - 1, 0)
    match g.pick(["positions", "table", "size"]):
        case "positions":
            term = g.iota(size, before=before)
        case "table":
            table = g.weight((g.pick([64, 4]),), dtype)
            term = g(ms.GatherOp(table, g.iota(size, before=before)))
        case _:
            term = g.dim(size)
    return g(ms.AddOp(x, g.cast(term, dtype)))


def _causal(g, x):
    if ms.rank_of(x) < 2:
        return x
    rows, columns = ms.dims_of(x)[-2:]
    seen = g(ms.LessEqualOp(g.iota(columns), g.iota(rows, before=1)))
    return g(ms.SelectOp(seen, x, g.scalar(0, x)))


def _with_another_symbol(g, x):
    """It makes sense only if two sizes are equal, or one of them is 1."""
    if not ms.rank_of(x) or not g.one_in(3):
        return x
    return g(ms.AddOp(x, g.fresh([g.pick(SYMBOLS)], ms.dtype_of(x))))


def _along_an_axis(g, x):
    axis = g.axis(x)
    makers = [
        lambda: ms.CumSumOp(x, axis, g.one_in(2), g.one_in(2)),
        lambda: ms.TopKOp(x, g.number(1, 2), axis, g.one_in(2)),
        lambda: ms.GatherOp(x, g.given(np.array(g.pick([0, -1, [0, -1]]))), axis),
        lambda: ms.LogSoftmaxOp(x, axis),
    ]
    return g(g.pick(makers)())


MAKERS = [
    *mixtures.FOR_ANY_SIZE,
    *[_reshape, _slice, _appended, _positions, _along_an_axis] * 2,
    *[_reshape, _causal, _with_another_symbol],
]


@st.composite
def symbolic_mixtures(draw, masked=False):
    def first(g):
        return [g.pick(SYMBOLS), *(g.size() for _ in range(g.number(0, 3)))]

    g = _Symbolic(draw, first, [*[F32] * 6, I64, BF16], masked)
    g.makers, loose = MAKERS, []
    for _ in range(g.number(2, 8)):
        with suppress(VerifyException):
            maker = g.pick(regions.REGIONS) if g.one_in(12) else g.pick(MAKERS)
            if g.fits(y := maker(g, g.recent())):
                g.values.append(y)
            elif not ms.is_sized(y):
                loose.append(g(ms.NegOp(y)))
    *earlier, last = dict.fromkeys(g.values)
    return g.case([last, *loose, *(x for x in earlier if not x.uses or g.one_in(8))])


@st.composite
def symbolic_images(draw, masked=False):
    format = draw(st.sampled_from(["nchw", "nhwc"]))

    def first(g):
        return images.in_format(format, (A, g.pick([B, B, 6]), C, g.pick([3, 1, 8, 32, 35])))

    g = _Symbolic(draw, first, masked=masked)
    makers = [*[images.convolution] * 3, images.pool, images.pool, images.transposed_convolution]
    for _ in range(g.number(1, 3)):
        y = g.pick(makers)(g, g.values[-1], format)
        if skips := [x for x in g.values if x.type == y.type]:
            y = g(ms.ReluOp(formulas.either_way(g, ms.AddOp, y, g.pick(skips))))
        g.values.append(y)
    return g.case([g.values[-1]], sizes=(4, 2, 3, 7, 8, 9))


class _Layer(layers.Layer):
    def masked(self, scores):
        g, (batch, _, queries, keys) = self.g, ms.dims_of(scores)
        match g.pick(["padding", "causal", "bias"]):
            case "padding":
                seen = g.reshape(g.input(g.random((batch, keys), BOOL)), (batch, 1, 1, keys))
            case "causal":
                seen = g(ms.LessEqualOp(g.iota(keys), g.iota(queries, before=1)))
            case _:
                return g(ms.AddOp(scores, g.weight(ms.dims_of(scores)[1:])))
        return g(ms.SelectOp(seen, scores, g.scalar(-20, scores)))


@st.composite
def symbolic_layers(draw):
    g = _Symbolic(draw, lambda g: ())
    heads, depth, width = g.pick([(2, 2, 4), (1, 4, 4), (3, 5, 7), (2, 16, 24)])
    sizes = layers.Sizes(g.pick([A, A, 1, 2]), g.pick([B, B, 1]), C, heads, depth, width)
    layer = _Layer(g, sizes, regular=True)
    return g.case([layer.stack(g.pick([layers.ENCODER, layers.DECODER]))], sizes=(2, 3, 5, 19, 40))
