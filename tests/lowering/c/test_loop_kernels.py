"""Elementwise ops, reductions and data movement against NumPy, for every element type."""

import ml_dtypes
import numpy as np
import pytest

from ms_opt.dialects import kernel, ms
from ms_opt.dialects.diagnostics import MsOptError, named_location
from ms_opt.lowering.kernels import lower

FLOATS = [np.dtype(t) for t in (np.float16, ml_dtypes.bfloat16, np.float32, np.float64)]
INTEGERS = [np.dtype(f"{kind}{size}") for kind in "iu" for size in (1, 2, 4, 8)]
DTYPES = [np.dtype(bool), *INTEGERS, *FLOATS]

ROUNDED_ONCE = (ms.AddOp, ms.SubOp, ms.MulOp, ms.DivOp, ms.SqrtOp, ms.RoundOp, ms.ModOp)
ARGUMENTS = {ms.LeakyReluOp: lambda x: (x, 0.25), ms.AddNOp: lambda x: ([x, x, x],)}


def edge_values(dtype):
    if dtype.kind == "b":
        return np.array([False, True])
    if dtype in INTEGERS:
        limits = np.iinfo(dtype)
        small = np.array([0, 1, -1, 2, -2, 3, 7, -7, 100]).astype(dtype)
        return np.append(small, np.array([limits.min, limits.max, limits.max - 1], dtype))
    limits = ml_dtypes.finfo(dtype)
    values = [0, -0.0, 1, -1, 0.5, 1.5, 2.5, -2.5, 0.1, 3, -7, 100, -100, 300, np.inf, -np.inf]
    values += [np.nan, limits.max, limits.min, limits.smallest_subnormal]
    return np.array(values, np.float64).astype(dtype)


def test_every_elementwise_op(g, native):
    ops = [op for op in ms.Ms.operations if issubclass(op, ms.ElementwiseOp)]
    for dtype in DTYPES:
        values = edge_values(dtype)
        row, column = g.input(values), g.input(values[:, None])
        for op in set(ops) - {ms.CastOp, ms.SelectOp, ms.QuantizeOp, ms.DequantizeOp}:
            if dtype in op.DTYPES:
                operands = (column, row) if issubclass(op, ms.BinaryOp) else (row,)
                g.case(op(*ARGUMENTS.get(op, lambda *x: x)(*operands)), exact=op in ROUNDED_ONCE)
        g.case(ms.SelectOp(g.input(g.rng.random(len(values)) < 0.5), row, column), exact=True)
        if dtype in FLOATS:
            g.case(ms.GeluOp(row, approximate=True))
            for op in (ms.ReluOp, ms.SignOp):  # The sign of a zero shows in its reciprocal.
                g.case(ms.ReciprocalOp(g(op(row))))
        g.case(ms.LessOp(row, row))
        for value in values[-3:]:
            g.case(ms.EqualOp(row, g.constant(np.array(value))))
    g.check(native)


def test_every_cast(g, native):
    ties = [1 + 2.0**-11, 1 + 2.0**-11 + 2.0**-40, 1 + 3 * 2.0**-8, 65519.9, 65520, 2.0**-25]
    for dtype in DTYPES:
        values = edge_values(dtype)
        if dtype in FLOATS:
            with np.errstate(over="ignore"):
                values = np.append(values, np.array([*ties, 2.0**31, 2.0**63]).astype(dtype))
        x = g.input(values)
        for to in DTYPES:
            g.case(ms.CastOp(x, to), exact=True)
    for dtype in FLOATS[:2]:
        every = g.input(np.arange(1 << 16, dtype=np.uint16).view(dtype))
        wide = g.case(ms.CastOp(every, FLOATS[2]), exact=True)
        g.case(ms.CastOp(g(ms.MulOp(wide, g.scalar(0.75, wide))), dtype), exact=True)
    g.check(native)


def test_chains(g, everywhere):
    for dtype in FLOATS[1:3]:
        a, b, c = (g.normal(*shape, dtype=dtype) for shape in [(3, 1, 131), (5, 1), (3, 5, 131)])
        g.case(ms.AddOp(g(ms.MulOp(a, b)), c), exact=True)
        y = g(ms.SubOp(c, b))
        g.case(ms.MulOp(g(ms.TanhOp(g(ms.ExpOp(y)))), g(ms.AddOp(y, g(ms.SigmoidOp(y))))))
    total = g.normal(300)
    for _ in range(40):
        total = g(ms.AddOp(total, g.normal(300)))
    g.case(total, exact=True)
    g.case(ms.AddOp(g.normal(3, 700), g.normal(3, 1)), exact=True)
    g.case(ms.NegOp(g.splat(2, (3, 4), FLOATS[2])))
    g.case(ms.ExpOp(g.normal()))
    g.check(everywhere)


def test_vectorised_functions_at_the_edges(g, everywhere):
    x = g.input(edge_values(FLOATS[2]))
    ops = [ms.ExpOp, ms.ErfOp, ms.TanhOp, ms.SqrtOp, ms.SigmoidOp, ms.SiluOp, ms.QuickGeluOp]
    for op in [*ops, ms.GeluOp, lambda y: ms.GeluOp(y, True), ms.ReluOp, ms.Relu6Op]:
        g.case(op(x))
        g.case(op(g(ms.MatMulOp(g.reshape(x, (-1, 1)), g.constant(np.ones((1, 1), np.float32))))))
    g.check(everywhere)


def test_reductions(g, native):
    for dtype in DTYPES:
        edges = g.input(np.stack([edge_values(dtype), np.ones_like(edge_values(dtype))]))
        x = g.input((g.rng.standard_normal((3, 50, 7)) * 0.1 + 1).astype(dtype))
        if dtype in INTEGERS:
            x = g.input(g.rng.integers(-99, 99, (3, 50, 7)).astype(dtype))
        empty = g.input(np.zeros((2, 0), dtype))
        for op in ms.Ms.operations:
            if issubclass(op, ms.ReduceOp) and dtype in op.DTYPES:
                for axes in [(), (1,), (2, 0), (1, 2)]:
                    g.case(op(x, axes, keep_dims=len(axes) == 1))
                g.case(op(edges, [0]))
                g.case(op(empty, [1]))
    g.case(ms.ReduceSumOp(g(ms.SquareOp(g.normal(5, 300))), [0, 1]))
    g.check(native)


def test_reductions_whose_terms_lie_apart(g, native):
    for dtype in ("f4", "i4", "u8"):
        x = g.input(g.rng.integers(1, 4, (2, 3, 5, 150)).astype(dtype))
        for op in (ms.ReduceSumOp, ms.ReduceProdOp, ms.ReduceMinOp, ms.ReduceMaxOp):
            for axes in [(1, 2), (0,), (0, 2)]:
                g.case(op(x, axes), exact=True)
    image = g.rng.standard_normal((4, 6, 40)).astype(np.float32)
    image[1, 2, 3] = np.nan
    g.case(ms.ReduceMaxOp(g(ms.MulOp(g.input(image), g.normal(6, 1))), (0, 1)), exact=True)
    g.check(native)


def test_a_long_chain_is_cut_into_loops(g, native):
    y = x = g.normal(5, 7)
    for _ in range(100):
        y = g(ms.AddOp(g(ms.NegOp(y)), g(ms.AbsOp(x))))
    g.case(ms.MulOp(y, x), exact=True)
    lower(lowered := g.module())
    bodies = [op.body.block for op in lowered.walk() if isinstance(op, kernel.ElementwiseOp)]
    assert max(len(body.ops) for body in bodies) <= 65
    assert len(bodies) < 10
    g.check(native)


def test_random_chains_of_views(g, native):
    rng = g.rng
    for index in range(60):
        dtype = np.dtype(f"u{1 << index % 4}")
        x = g.input(rng.integers(0, 255, (4, 6, 5)).astype(dtype))
        for kind in rng.integers(0, 6, 5):
            shape, size = ms.shape_of(x), ms.size_of(x)
            axis = int(rng.integers(len(shape)))
            if kind == 0:
                x = g.transpose(x, rng.permutation(len(shape)).tolist())
            elif kind == 1:
                rows = int(rng.choice([n for n in range(1, size + 1) if size % n == 0]))
                x = g.reshape(x, (rows, size // rows))
            elif kind == 2:
                bounds = [(shape[axis] // 2, 99, 1), (-1, -99, -2), (0, 3, 1)][index % 3]
                x = g(ms.SliceOp(x, axis, *bounds))
            elif kind == 3:
                x = g(ms.BroadcastOp(x, (2, *shape)))
            elif kind == 4:
                x = g(ms.ConcatOp([x, g(ms.SliceOp(x, axis, 1, 3))], axis))
            else:
                x = g(ms.AddOp(x, x))
        g.case(g(ms.ReshapeOp(x, (-1,))) if index % 2 else g(ms.SliceOp(x, 0, 0, 999)))
    g.check(native)


def test_results_that_are_shared_or_not_computed(g, native):
    x = g.normal(3, 4)
    y = g.case(ms.NegOp(x))
    g.case(y)
    g.case(ms.ReshapeOp(y, (12,)))
    g.case(ms.ReshapeOp(x, (12,)))
    g.case(g.weight(2, 2))
    g.case(g.splat(7, (2, 3), INTEGERS[0]))
    g.case(ms.MatMulOp(g.normal(3, 0), g.normal(0, 2)))
    g.case(ms.AddOp(g.normal(0, 4), g.normal(4)))
    g.case(ms.ConcatOp([g.normal(0, 4), x], 0))
    g.check(native)


def test_transposed_copies(g, native):
    for rows in (8, 9, 13, 701):
        for columns in (2, 3, 4, 5, 8, 19):
            g.case(g.transpose(g.normal(2, columns, rows), (0, 2, 1)), exact=True)
    for dtype in (np.float16, np.float64):
        g.case(g.transpose(g.normal(3, 41, dtype=dtype), (1, 0)), exact=True)
    g.check(native)


def test_gathers(g, native):
    for dtype in INTEGERS:
        x = g.transpose(g.normal(4, 3, 5), (1, 0, 2))

        def indices(*shape, dtype=dtype):
            return g.input(g.rng.integers(-3 * (dtype.kind == "i"), 3, shape).astype(dtype))

        for axis in range(3):
            g.case(ms.GatherOp(x, indices(2, 7), axis))
            g.case(ms.GatherOp(x, indices(), axis))
            g.case(ms.GatherElementsOp(x, indices(2, 1, 5), axis))
        for shape, batch_dims in [((2,), 0), ((6, 3), 0), ((3, 2, 1), 1), ((3, 4, 1), 2)]:
            g.case(ms.GatherNdOp(x, indices(*shape), batch_dims))
    g.check(native)


@pytest.mark.parametrize(("dtype", "bad"), [("i4", 5), ("i8", -6), ("u8", 2**64 - 1)])
def test_index_out_of_range(g, native, dtype, bad):
    g.location = named_location('embed/"*/%s\n词')
    g.case(ms.NegOp(g(ms.GatherOp(g.normal(5, 3), g.input(np.array([0, 4, 1], dtype))))))
    run = native[0].load(g.module())
    with pytest.raises(MsOptError, match=r'embed/"\*/%s\\n词.*out of range .* size 5'):
        run([g.arrays[0], np.array([0, 1, bad], dtype)])
    g.compare(run(g.arrays), g.expected())
