"""Exported decoders fuse, layer for layer, and give the outputs that their frameworks recorded."""

import runpy

import numpy as np
import pytest

from ms_opt.dialects import ms
from ms_opt.dialects.diagnostics import source_name
from ms_opt.importers import import_model
from tests.support.graphs import assert_close, op_counts, rewritten, run
from tests.support.paths import ROOT

MODELS = ROOT / "tests" / "models"


def imported(case):
    return import_model(next((MODELS / case).glob("model.*")))


@pytest.mark.parametrize(
    ("case", "layers"),
    [
        ("mindir/decoder_post_relu_masks", 1),
        ("mindir/decoder_pre_gelu_masks", 1),
        ("mindir/decoder_pre_relu", 1),
        ("mindir/decoder_stack", 3),
        ("mindir/t5_decoder", 1),
        ("onnx/tiny-t5-decoder", 2),
        ("onnx/tiny-t5-decoder-legacy", 2),
    ],
)
def test_every_layer_fuses(case, layers):
    fused = rewritten(imported(case), "decoder-fusion")
    counts = op_counts(fused)
    assert counts["ms.decoder_layer"] == layers
    assert not counts.keys() & {"ms.softmax", "ms.attention", "ms.linear", "ms.transpose"}
    for inputs in (MODELS / case).glob("inputs*.npz"):
        expected = np.load(inputs.with_name(inputs.name.replace("inputs", "expected")))
        assert_close(run(fused, *np.load(inputs).values()), list(expected.values()))


def test_a_layer_is_named_after_its_last_node():
    fused = rewritten(imported("mindir/decoder_pre_relu"), "decoder-fusion")
    (layer,) = (op for op in fused.walk() if isinstance(op, ms.DecoderLayerOp))
    *_, node, suffix = source_name(layer).split("/")
    assert (node.startswith("Add"), suffix) == (True, "decoder_layer")


def test_the_custom_pipeline_example(capsys):
    example = runpy.run_path(ROOT / "examples" / "custom_pipeline.py")
    example["main"](str(ROOT / "examples" / "decoder.mlir"))
    layers = [line for line in capsys.readouterr().out.splitlines() if "ms.decoder_layer" in line]
    assert len(layers) == 2
    assert all("activation_type = relu6" in line for line in layers)
