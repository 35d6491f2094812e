"""FileCheck shows that a rewrite fired. This runs each of its cases before and after.

Every function in `tests/filecheck/transforms` goes through the passes of its file's first RUN
line, and must keep its values as well as those passes declare.
"""

import re
import shlex
from functools import cache

import numpy as np
import pytest
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import PassPipeline

from ms_opt import transforms
from ms_opt.dialects import ms
from tests.support.graphs import assert_close, parse, random_argument, rewritten, run
from tests.support.paths import TESTS

FOLDER = TESTS / "filecheck" / "transforms"
TOLERANCES = {"exact": 0, "reassociated": 1e-5}


def pipeline_of(path):
    words = shlex.split(re.search(r"// RUN: (.*)", path.read_text())[1])
    return ",".join(words[i + 1] for i, word in enumerate(words) if word == "--pass")


def tolerance_of(pipeline):
    """None if a pass changes roundings or inputs on purpose: it has value tests of its own."""
    if "convert-image-input" in pipeline:
        return None
    passes = PassPipeline.parse_spec(transforms.get_all_passes(), pipeline).passes
    tolerances = [TOLERANCES.get(each.numerics) for each in passes]
    return None if None in tolerances or not passes else max(tolerances)


@cache
def functions_of(path):
    return {op.sym_name.data: op for op in parse(path.read_text()).ops}


CASES = [
    pytest.param(path, name, id=f"{path.stem}-{name}")
    for path in sorted(FOLDER.rglob("*.mlir"))
    if tolerance_of(pipeline_of(path)) is not None
    for name in re.findall(r"^func\.func @(\w+)", path.read_text(), re.MULTILINE)
]


@pytest.mark.parametrize(("path", "name"), CASES)
def test_values_are_kept(path, name):
    function, pipeline = functions_of(path)[name].clone(), pipeline_of(path)
    before = ModuleOp([function])
    rng = np.random.default_rng(0)
    after = rewritten(before, pipeline)
    arrays = [random_argument(argument, rng) for argument in ms.entry_function(after).args]
    if not after.is_structurally_equivalent(before):  # A near miss has no values to compare.
        assert_close(run(after, *arrays), run(before, *arrays), tolerance_of(pipeline))
