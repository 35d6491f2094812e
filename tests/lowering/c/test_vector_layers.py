"""Every vector layer gives its functions the meanings that `vec_plain.h` states."""

from pathlib import Path

import pytest

from ms_opt.lowering import c
from tests.support.c_targets import LAYERS, NATIVE, name_of, run, target


@pytest.mark.parametrize("layer", LAYERS)
def test_each_function_against_scalars(layer, tmp_path):
    chosen, program = target(layer), tmp_path / "a.out"
    flags = ["-O2", f"-I{Path(c.__file__).parent / 'csrc'}", *([] if chosen.emulator else [NATIVE])]
    source = Path(__file__).with_name("vector_layer.c")
    run(*chosen.compiler, *flags, source, "-lm", "-o", program)
    assert run(*chosen.emulator, program) == f"{name_of(layer)}\n"
