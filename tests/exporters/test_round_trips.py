"""A model that is exported and imported again has its values, and its layers fuse again."""

import numpy as np
import pytest

from ms_opt import transforms
from ms_opt.dialects import ms
from ms_opt.runtime import load_module
from ms_opt.runtime.pipeline import apply_passes
from tests.properties.families import FAMILIES
from tests.properties.search import search_exports
from tests.support.graphs import assert_close, op_counts, run
from tests.support.paths import MODELS
from tests.support.round_trips import ROUND_TRIPS

FUSED = ("ms.decoder_layer", "ms.encoder_layer", "ms.conv2d")


def optimized(path):
    apply_passes(module := load_module(path), transforms.standard_pipeline())
    return module


@pytest.mark.parametrize("trip", ROUND_TRIPS)
@pytest.mark.parametrize(
    "case",
    [
        *("onnx/tiny-t5-decoder", "onnx/dynamic-bert-legacy", "onnx/dynamic-llama"),
        *("mindir/decoder_stack", "lite/cnn"),
    ],
)
def test_real_models(case, trip, tmp_path):
    module = optimized(next((MODELS / case).glob("model.*")))
    arrays = list(np.load(MODELS / case / "inputs.npz").values())
    assert_close(ROUND_TRIPS[trip](module, tmp_path)(*arrays), run(module, *arrays))

    again = optimized(next(tmp_path.iterdir()))
    before, after = ([op_counts(x)[name] for name in FUSED] for x in (module, again))
    assert after == before != [0, 0, 0]
    for names in (ms.input_names, ms.output_names):
        assert names(ms.entry_function(again)) == names(ms.entry_function(module))


@pytest.mark.parametrize("trip", ROUND_TRIPS)
@pytest.mark.parametrize("name", ["anything", "images", "attentions"])
def test_random_graphs(name, trip):
    assert len(search_exports(FAMILIES[name].cases, ROUND_TRIPS[trip], "numpy", [0]).checked) >= 2


def test_random_branches_and_loops():
    tally = search_exports(FAMILIES["varying sizes"].cases, ROUND_TRIPS["onnx"], "numpy", [0])
    assert len(tally.checked) >= 5
