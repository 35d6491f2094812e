"""An embedding table is stored once when it also gives the logits, and is never widened."""

import numpy as np
import pytest

from ms_opt.dialects import kernel, ms
from ms_opt.dialects.diagnostics import MsOptError
from ms_opt.lowering.kernels import lower
from ms_opt.runtime import compile_model

F32 = np.dtype("f4")
IDS = np.array([[0, 36, -1], [16, 15, -37]])


def widened(g, array):
    """A constant as `-O` leaves it, with its cast folded."""
    value = g.cast(g.constant(array), F32)
    return value if array.dtype == F32 else g(ms.ConstantOp(ms.fold(value.owner)))


def language_model(g, table, matrix):
    rows = g.case(ms.GatherOp(widened(g, table), g.input(IDS), 0), exact=True)
    g.case(ms.MatMulOp(rows, widened(g, matrix)))


def stored(g):
    lower(lowered := g.module())
    constants = {op.data for op in lowered.walk() if isinstance(op, kernel.ConstantOp)}
    return sorted((data.shape, data.dtype.name) for data in constants)


@pytest.mark.parametrize("dtype", ["float32", "bfloat16", "float16"])
def test_a_tied_table(g, native, dtype):
    table = g.rng.uniform(-0.3, 0.3, (37, 21)).astype(dtype)
    language_model(g, table, table.T.copy())
    assert stored(g) == [((21, 37), dtype)]
    g.check(native)


@pytest.mark.parametrize("dtype", ["float32", "float16"])
def test_one_element_apart(g, native, dtype):
    table = g.rng.uniform(-0.3, 0.3, (37, 21)).astype(dtype)
    (matrix := table.T.copy())[20, 36] += 1
    language_model(g, table, matrix)
    assert stored(g) == [((21, 37), dtype), ((37, 21), dtype)]
    g.check(native)


def test_a_square_matrix_is_not_its_own_transpose(g, native):
    table = g.rng.uniform(-0.3, 0.3, (37, 37)).astype(F32)
    language_model(g, table, table)
    g.check(native)


def test_a_table_whose_columns_are_gathered(g, native):
    table = g.rng.uniform(-0.3, 0.3, (37, 40)).astype(F32)
    g.case(ms.GatherOp(g.constant(table), g.input(IDS), 1), exact=True)
    g.case(ms.MatMulOp(g.normal(2, 40), g.constant(table.T.copy())))
    assert len(stored(g)) == 2
    g.check(native)


@pytest.mark.parametrize("bad", [37, -38])
def test_the_padding_of_the_panels_is_out_of_range(g, bad):
    table = g.rng.uniform(-0.3, 0.3, (37, 21)).astype(F32)
    language_model(g, table, table.T.copy())
    with pytest.raises(MsOptError, match=r"out of range .* size 37"):
        compile_model(g.module())(np.full_like(IDS, bad))
