"""What is written in place of an op that a target lacks has that op's values."""

import numpy as np
import pytest

from ms_opt.dialects import ms
from ms_opt.transforms.legalize import Target, legalize
from tests.support.graphs import build, op_counts, run

FLOATS = np.float32([-30, -2.5, -1.5, -0.5, -1e-6, 0, 1e-9, 0.5, 2.5, 7.3, 40, 2**23 + 1, np.nan])
INTEGERS = np.int32([-(2**31), -7, -2, -1, 0, 1, 3, 2**31 - 1])

UNARY = """Abs Cosh Expm1 Gelu HardSigmoid HardSwish IsNan Log1p Neg QuickGelu Reciprocal Relu Relu6
    Round Rsqrt Sigmoid Sign Silu Sinh Softplus Square Tan Elu"""


def assert_kept(body, arrays, lacking=()):
    before = build(body, *arrays)
    legalize(after := before.clone(), Target("", lambda op: not isinstance(op, lacking), {}))
    assert op_counts(after) != op_counts(before)
    np.testing.assert_allclose(run(after, *arrays)[0], run(before, *arrays)[0], 2e-6, 1e-12)


@pytest.mark.parametrize("name", UNARY.split())
def test_functions_of_floats(name):
    op = getattr(ms, f"{name}Op")
    assert_kept(lambda b, x: b(op(x)), [FLOATS], op)


@pytest.mark.parametrize("op", [ms.DivOp, ms.FloorDivOp, ms.ModOp, ms.FloorModOp])
def test_integer_division(op):
    lacking = ms.FloorDivOp, ms.ModOp, ms.FloorModOp
    assert_kept(lambda b, x, y: b(op(x, y)), [INTEGERS[:, None], INTEGERS], lacking)


@pytest.mark.parametrize("dtype", ["i1", "u1", "i4", "i8"])
def test_a_cast_is_given_only_floats_that_fit(dtype):
    x = np.float32([*FLOATS, -np.inf, np.inf, 2**31, 2**63, -129, 255.9])
    assert_kept(lambda b, x: b.cast(x, np.dtype(dtype)), [x])

    legalize(module := build(lambda b, x: b.cast(x, np.dtype(dtype)), x), Target("", bool, {}))
    [cast] = (op for op in module.walk() if isinstance(op, ms.CastOp))
    function = ms.entry_function(module)
    function.get_return_op().operands = [cast.input]
    function.update_function_type()
    given, limits = run(module, x)[0].astype(float), np.iinfo(dtype)
    assert ((given >= limits.min) & (given < limits.max + 1)).all()
