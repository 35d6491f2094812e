"""Small graphs of kinds that optimisers get wrong. Each folder's `info.json` says which kind."""

import json

import numpy as np
import pytest

from ms_opt.runtime import compile_model, load_module
from ms_opt.tools import opt
from tests.support.graphs import op_counts
from tests.support.paths import MODELS

TRAPS = sorted((MODELS / "traps").iterdir())


def arrays(path):
    with np.load(path) as file:
        return list(file.values())


@pytest.mark.parametrize("trap", TRAPS, ids=lambda trap: trap.name)
def test_results_survive_the_passes_saving_and_both_back_ends(trap, tmp_path):
    info, saved = json.loads((trap / "info.json").read_text()), tmp_path / "saved.mlir"
    assert opt.main([str(trap / "model.onnx"), "-O", "-o", str(saved)]) == 0
    counts = op_counts(load_module(saved))
    assert {name: counts[name] for name in info.get("ops", {})} == info.get("ops", {})
    for backend in ("numpy", "c"):
        found = compile_model(saved, backend, optimize=False)(*arrays(trap / "inputs.npz"))
        for got, want in zip(found, arrays(trap / "expected.npz"), strict=True):
            if want.dtype.kind == "f" and info.get("atol") != 0:
                np.testing.assert_allclose(got, want, 1e-5, 1e-5, strict=True)
            else:
                np.testing.assert_array_equal(got, want, strict=True)
