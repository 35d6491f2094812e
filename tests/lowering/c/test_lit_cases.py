"""Lit cases of the lowering, with their near misses, give the same values in C as on NumPy."""

import numpy as np
import pytest
from xdsl.dialects.builtin import ModuleOp

from ms_opt.dialects import ms
from ms_opt.runtime.backends.numpy import NumpyBackend
from tests.support.graphs import parse, random_argument
from tests.support.paths import TESTS

FILES = [TESTS / "filecheck/lowering" / name for name in ("hoist.mlir", "pool_bytes.mlir")]
FUNCTIONS = [function for file in FILES for function in parse(file.read_text()).ops]


@pytest.mark.parametrize("function", FUNCTIONS, ids=lambda x: x.sym_name.data)
def test_values(function, native):
    rng, module = np.random.default_rng(0), ModuleOp([function.clone()])
    arrays = [random_argument(x, rng) for x in ms.entry_function(module).args]
    expected = NumpyBackend().load(module.clone())(arrays)
    for got, want in zip(native[0].load(module)(arrays), expected, strict=True):
        np.testing.assert_allclose(got, want, 2e-5, 2e-5, strict=True)
