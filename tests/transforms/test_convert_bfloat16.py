"""The numbers that `convert-bfloat16` gives, against f32 with each rounding written out."""

from functools import cache

import numpy as np
import pytest
from ml_dtypes import bfloat16
from xdsl.dialects.builtin import ModuleOp

from ms_opt.dialects import ms
from ms_opt.runtime import compile_model
from tests.support.graphs import assert_close, build, parse, rewritten, run
from tests.support.paths import TESTS

FOLDER = TESTS / "filecheck" / "transforms" / "convert-bfloat16"
BF16, F32 = np.dtype(bfloat16), np.dtype(np.float32)
BACKENDS = pytest.mark.parametrize("backend", ["numpy", "c"])
C = np.float32([1, 2.5, -3])


@cache
def functions():
    modules = (parse(path.read_text()) for path in FOLDER.glob("*.mlir"))
    return {op.sym_name.data: op for module in modules for op in module.ops}


def lit_case(name):
    """The module of a FileCheck case, and the types of its arguments."""
    function = functions()[name].clone()
    return ModuleOp([function]), [(ms.shape_of(x), ms.dtype_of(x)) for x in function.args]


def rounded(x):
    """To the nearest bf16, ties to even, by the bits of an f32."""
    bits = np.asarray(x, F32).view(np.uint32)
    return ((bits + 0x7FFF + (bits >> 16 & 1)) & 0xFFFF0000).view(F32)


@BACKENDS
@pytest.mark.parametrize(
    ("name", "inputs", "before", "after"),
    [
        ("b2_inner_roundings_disappear", (256, 1), 0, 1),
        ("b2_a_comparison_can_flip", (256, 1), False, True),
        ("b2_a_truncation_can_flip", (3, 2**-8), 3, 2),
        ("b3_the_bypass_removes_a_rounding", (1.00390625, 1), 0, 0.00390625),
        ("b3_a_round_trip_still_rounds", (1.00390625,), 1, 1),
        ("b4_an_integer_source_is_cast_to_f32", (257, 256), 0, 1),
    ],
)
def test_a_rounding_that_shows(name, inputs, before, after, backend):
    module, types = lit_case(name)
    arrays = [np.array(x, dtype) for x, (_, dtype) in zip(inputs, types, strict=True)]
    assert compile_model(module, backend)(*arrays)[0] == before
    assert compile_model(rewritten(module, "convert-bfloat16"), backend)(*arrays)[0] == after


REFERENCES = {
    "one_widening_cast_is_shared": lambda a, b: [rounded((a + b) * a)],
    "keep_slots_share_one_cast_back": lambda a, w: [rounded(-a @ w), -a],
    "a_product_is_widened_afterwards": lambda a, w: [-rounded(a @ w)],
    "a_cast_from_f32_is_bypassed": lambda x: [rounded(-x)],
    "a_cast_from_f16_is_bypassed": lambda h: [rounded(-h)],
    "a_constant_is_widened_for_each_use": lambda a: [rounded((a + C) * C), C],
    "a_bypassed_cast_stays_for_other_users": lambda x: [rounded(x * x), rounded(x)],
    "only_one_cast_is_bypassed": lambda x: [rounded(-x.astype(np.float16))],
    "b1_a_comparison_stays_boolean": lambda a, b: [a < b],
    "b5_a_third_operand_is_restored": lambda a, x, w: [rounded(rounded(x @ w) - a)],
    "b5_the_target_of_an_assignment_is_not_widened": lambda a: [rounded(1 + a)],
    "b6_a_scalar_constant_is_widened": lambda a: [rounded(a * 1.5)],
}


@pytest.mark.parametrize("name", REFERENCES)
def test_a_case_rounds_only_where_it_must(name):
    module, types = lit_case(name)
    rng = np.random.default_rng(0)
    arrays = [rng.uniform(-2, 2, shape).astype(dtype) for shape, dtype in types]
    got = run(rewritten(module, "convert-bfloat16"), *arrays)
    for found, want in zip(got, REFERENCES[name](*(x.astype(F32) for x in arrays)), strict=True):
        np.testing.assert_array_equal(found.astype(F32), want)


@BACKENDS
@pytest.mark.parametrize("optimize", [False, True])
def test_a_residual_block_that_assigns_its_result(backend, optimize):
    rng = np.random.default_rng(0)
    x, w = rng.uniform(-2, 2, (50, 2)).astype(F32), rng.uniform(-1, 1, (2, 2)).astype(BF16)

    def body(b, x):
        parameter, state = b(ms.ParameterOp(b.splat(0, (50, 2), BF16), "p")), b(ms.InitialStateOp())
        x = b.cast(x, BF16)
        h = b(ms.MatMulOp(b(ms.MulOp(x, x)), b.constant(w)))
        y = b(ms.MulOp(b(ms.AddOp(h, b(ms.LoadOp(parameter, state)))), x))
        b(ms.AssignOp(parameter, y, state))
        return b.cast(y, F32)

    module = rewritten(build(body, x), "cluster-graph-kernels,convert-bfloat16")
    model, stored = compile_model(module, backend, optimize=optimize), 0
    for _ in range(2):
        y = (rounded(rounded(x * x) @ w.astype(F32)) + stored) * x
        assert_close(model(x), (y,), 0)
        stored = rounded(y)
