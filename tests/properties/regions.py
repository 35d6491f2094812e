"""Graphs with branches and loops, nested, in which sizes may differ from one path to another.

No condition depends on a float, so a rounding cannot change the path.
"""

from contextlib import contextmanager, suppress

import numpy as np
from hypothesis import strategies as st
from xdsl.builder import Builder
from xdsl.dialects import scf
from xdsl.ir import Block, Region
from xdsl.rewriter import InsertPoint
from xdsl.utils.exceptions import VerifyException

from ms_opt.dialects import ms
from ms_opt.dialects.ms.core.regions import as_condition, common_type, widened
from ms_opt.dialects.ms.core.types import BOOL, F32, I64

from .mixtures import Mixture

_MOST_DEPTH = 2


class Nest(Mixture):
    """`values` holds those of known size that the current block can see."""

    def __init__(self, draw, sizes_vary, dtypes=(F32, F32, F32, I64)):
        super().__init__(draw, dtypes)
        self.sizes_vary, self.depth = sizes_vary, 0

    @contextmanager
    def inside(self, block):
        outer = self.builder, list(self.values)
        self.builder, self.depth = Builder(InsertPoint.at_end(block)), self.depth + 1
        try:
            yield
        finally:
            (self.builder, self.values), self.depth = outer, self.depth - 1

    def count(self, number):
        return self.splat(number, (), I64)

    def size_of(self, x, axis):
        return self(ms.GatherOp(self(ms.ShapeOp(x)), self.count(axis)))


def _steps(g, x):
    """Some ops on `x` that end in a value of its type."""
    if not ms.is_sized(x):
        return g(g.pick([ms.NegOp, ms.AbsOp])(x))
    g.values.append(x)
    for _ in range(g.number(1, 3)):
        makers = REGIONS if g.depth < _MOST_DEPTH and g.one_in(3) else g.makers
        with suppress(VerifyException):
            y = g.pick(makers)(g, g.recent())
            if g.fits(y):
                g.values.append(y)
    return next(y for y in reversed(g.values) if y.type == x.type)


def _resized(g, x, counter=None):
    """`x` with another size along an axis, which may follow from a loop's counter."""
    if not ms.rank_of(x):
        return x
    axis = g.axis(x)
    match g.pick(["grown", "shrunk", "by the counter" if counter else "by its size"]):
        case "grown":
            return g(ms.ConcatOp([x, g(ms.SliceOp(x, axis, 0, 1))], axis))
        case "shrunk":
            return g(ms.SliceOp(x, axis, 1, 99))
        case "by the counter":
            return g(ms.DynamicSliceOp(x, axis, counter, g(ms.AddOp(counter, g.count(2)))))
    return g(ms.DynamicSliceOp(x, axis, g.count(0), g(ms.SubOp(g.size_of(x, axis), g.count(1)))))


def _flag(g, x):
    if ms.rank_of(x) and g.one_in(3):
        return g(ms.LessOp(g.size_of(x, g.axis(x)), g.count(3)))
    return g.pick([g.input, g.constant])(g.random((), BOOL))


def _branch(g, x):
    flag, blocks, results = _flag(g, x), (Block(), Block()), []
    for block in blocks:
        with g.inside(block):
            y = _steps(g, x)
            results.append(_resized(g, y) if g.sizes_vary and g.one_in(2) else y)
    joined = common_type(*(y.type for y in results))
    for block, y in zip(blocks, results, strict=True):
        with g.inside(block):
            block.add_op(scf.YieldOp(widened(g, y, joined)))
    return g(scf.IfOp(as_condition(g, flag), [joined], *map(Region, blocks)))


def _loop(g, x):
    """It carries a counter and `x`."""
    varies = g.sizes_vary and g.one_in(2)
    shape = [ms.DYNAMIC] * ms.rank_of(x) if varies else ms.dims_of(x)
    types = ms.tensor((), I64), ms.tensor(shape, ms.dtype_of(x))
    limit = g.pick([g.constant, g.input])(np.array(g.pick([2, 0, 1, 3])))
    before, after = Block(arg_types=types), Block(arg_types=types)
    with g.inside(before):
        more = as_condition(g, g(ms.LessOp(before.args[0], limit)))
        before.add_op(scf.ConditionOp(more, *before.args))
    with g.inside(after):
        counter, y = after.args
        y = _steps(g, y)
        y = _resized(g, y, counter) if varies else y
        if g.sizes_vary and not varies and ms.rank_of(x) and g.one_in(2):
            part = _resized(g, x, counter)
            y = g(ms.AddOp(y, g(ms.ReduceSumOp(part, range(ms.rank_of(part))))))
        after.add_op(scf.YieldOp(g(ms.AddOp(counter, g.count(1))), widened(g, y, types[1])))
    initial = g.count(0), widened(g, x, types[1])
    return g.results(scf.WhileOp(initial, types, Region(before), Region(after)))[1]


REGIONS = [_branch, _loop]


@st.composite
def nests(draw, sizes_vary):
    g = Nest(draw, sizes_vary)
    results = [g.values[0]]
    for _ in range(g.number(1, 3)):
        results.append(y := g.pick([_loop, _branch])(g, _steps(g, results[-1])))
        if ms.is_static(y):
            g.values.append(y)
    return g.case([results[-1], *(y for y in results[1:-1] if g.one_in(3))], dynamic_one_in=2)
