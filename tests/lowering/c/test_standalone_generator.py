"""The example that comes with a standalone generator decodes as PyTorch does."""

import subprocess

import numpy as np
import pytest

from ms_opt.runtime import compile_generator
from ms_opt.tools.compile import main as ms_compile
from tests.support.c_sanitizers import MEMORY
from tests.support.c_targets import STRICT, need_sanitizers, run
from tests.support.paths import MODELS


def built(name, folder, *options):
    """Gives a function that runs the example."""
    need_sanitizers()
    model = MODELS / "generation" / name
    assert ms_compile([str(model), "--dim", "positions=1:40", "-o", str(folder), *options]) == 0
    flags = "-O0", "-DMS_PLAIN", f"-fsanitize={MEMORY}", "-fno-sanitize-recover=all", "-pthread"
    run("clang", *STRICT, *flags, *folder.glob("*.c"), "-lm", cwd=folder)
    options = {"cwd": folder, "env": {"ASAN_OPTIONS": "detect_leaks=0"}, "capture_output": True}
    return lambda *words: subprocess.run(["./a.out", *map(str, words)], text=True, **options)


def test_a_decoder(tmp_path):
    example, want = (
        built("tiny-gpt2", tmp_path),
        np.load(MODELS / "generation/tiny-gpt2/greedy.npz"),
    )
    assert example(32, *want["prompt"]).stdout.split() == list(map(str, want["tokens"]))
    assert "96" in example(1, 5, 96).stderr
    assert "40" in example(40, *want["prompt"]).stderr


@pytest.mark.slow
def test_an_encoder_and_a_decoder(tmp_path):
    source = [9, 30, 51, 7]
    want = list(
        compile_generator(MODELS / "generation/tiny-t5-optimum", "numpy").generate(source, 9)
    )
    done = built("tiny-t5-optimum", tmp_path, "--dim", "encoder_sequence_length=1:9")(
        9, 1, "--", *source
    )
    assert (done.stderr, done.stdout.split()) == ("", list(map(str, want)))
    assert len(want) == 9
