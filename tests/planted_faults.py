"""Checks the tests: plants careless edits, one at a time, in a copy of the tree.

Each must fail the part of `make test` that is named for it.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path
from typing import NamedTuple

from tests.support.paths import ROOT

PACKAGES = [
    "dialects",
    "exporters",
    "importers",
    "lowering",
    "runtime",
    "support",
    "tools",
    "transforms",
]


class Fault(NamedTuple):
    name: str
    right: str
    """Text that stands once in the source, wherever that is."""
    wrong: str
    part: str
    """A lit file or folder, or a pytest file or test, which may name its layer in brackets."""


PASSES, LOWERING = "tests/filecheck/transforms/", "tests/filecheck/lowering/"
DENSE, IMAGES = (
    "tests/lowering/c/test_dense_kernels.py::",
    "tests/lowering/c/test_image_kernels.py::",
)
SIZES = "tests/runtime/test_data_sizes.py::"

FAULTS = [
    Fault("norm-mean-drops-its-axis",
          "None if op.keep_dims else", "None if True else",
          PASSES + "norm-fusion.mlir"),
    Fault("norm-scaled-after-its-shift",
          " or norm.beta or ", " or ",
          PASSES + "norm-fusion.mlir"),
    Fault("attention-softmax-on-any-axis",
          "scores, check=_on_last_axis)", "scores)",
          PASSES + "attention-fusion.mlir"),
    Fault("attention-fill-not-scaled",
          'found.numbers["fill"] * late', 'found.numbers["fill"]',
          PASSES + "attention-fusion.mlir"),
    Fault("conv-folds-through-activation",
          'need(conv.activation == "none",', "need(True,",
          PASSES + "conv-fusion.mlir"),
    Fault("conv-pads-swapped",
          "window.low + low, window.high + high", "window.low + high, window.high + low",
          PASSES + "conv-fusion.mlir"),
    Fault("addn-terms-reversed",
          "extendleft(reversed(inner.operands))", "extendleft(inner.operands)",
          PASSES + "addn/merge-addn.mlir"),
    Fault("addn-drops-any-splat",
          "ms.splat_value(term) == 0", "ms.splat_value(term) is not None",
          PASSES + "addn/addn-zero-filter-constants.mlir"),
    Fault("bf16-widens-convolutions",
          "ms.Conv2dOp, ms.FeedForwardOp", "ms.FeedForwardOp",
          PASSES + "convert-bfloat16"),
    Fault("transpose-axis-by-inverse",
          '(op), lambda perm, _: {"axis": perm.index(op.axis)}',
          '(op), lambda perm, _: {"axis": perm[op.axis]}',
          PASSES + "eliminate-transpose/crossing.mlir"),
    Fault("transpose-leaves-high-pads",
          "permuted(op.high, perm)", "op.high",
          PASSES + "eliminate-transpose/crossing.mlir"),
    Fault("lowering-pads-from-below",
          '"top": down.low', '"top": down.high',
          IMAGES + "test_pooling"),
    Fault("lowering-epilogue-broadcasts",
          " and user.result.type == self.result.type", "",
          DENSE + "test_epilogue"),
    Fault("lowering-dilated-winograd",
          "(w.taps, w.stride, w.dilation) != (3, 1, 1)", "(w.taps, w.stride) != (3, 1)",
          LOWERING + "winograd.mlir"),
    Fault("memory-freed-inside-a-loop",
          "steps[_extent(op, alloc)]", "steps[op]",
          LOWERING),
    Fault("memory-ignores-longer-lives",
          "for node in above if node in self._throughout", "for node in ()",
          "tests/lowering/c/test_occupancy.py"),
    Fault("concat-part-crosses-its-rows",
          " or not is_at_most(high + 1, width):", ":",
          "tests/lowering/c/test_concat_in_place.py"),
    Fault("tied-by-the-first-row",
          " and np.array_equal(a, b))", ")",
          "tests/lowering/c/test_stored_weights.py"),
    Fault("tile-skips-the-odd-rows",
          "first, rows + (i < taller));", "first, rows);",
          DENSE + "test_matmul"),
    Fault("tile-writes-a-whole-edge-panel",
          "> t->column + t->width) {", "> t->column + t->width + 1) {",
          DENSE + "test_matmul"),
    Fault("keys-skipped-under-nan-values",
          "0 * values + ", "(void)values, ",
          DENSE + "test_attention_skips_only_keys_without_weight"),
    Fault("keys-skipped-by-a-signed-scale",
          "fabsf(h->attrs->scale)", "h->attrs->scale",
          DENSE + "test_attention_skips_only_keys_without_weight"),
    Fault("winograd-pads-swapped",
          "w + j - x->across.pad", "w + j - x->down.pad",
          IMAGES + "test_winograd"),
    Fault("conv-dilations-swapped",
          "from += x->down.dilation", "from += x->across.dilation",
          IMAGES + "test_first_layers_gather_whole_lines"),
    Fault("sine-keeps-large-arguments",
          "if (!vec_total(wide_fold(large))) return;", "if (vec_total(wide_fold(large))) return;",
          DENSE + "test_sine_and_cosine"),
    Fault("count-beyond-its-room",
          "value > b->peaks[formula]", "value > b->peaks[formula] + 1",
          "tests/lowering/c/test_sanitizers.py::test_sizes_from_data"),
    Fault("non-zero-ranks-from-one",
          "ms.CumSumOp(ones, 0, exclusive=True)", "ms.CumSumOp(ones, 0)",
          SIZES + "test_ops_after_a_mask"),
    Fault("slice-from-data-not-clamped",
          ".at_least(-back).at_most(n - back)", ".at_least(-back).at_most(n)",
          SIZES + "test_sizes_that_inputs_give"),
    Fault("overlap-add-mirrored",
          "(j, last - j)", "(last - j, j)",
          SIZES + "test_predicted_durations"),
    Fault("gru-update-gate-swapped",
          "update, reset = ", "reset, update = ",
          "tests/importers/onnx/test_against_onnxruntime.py::test_loops_of_any_length"),
    Fault("onnx-export-allows-no-zero",
          '{"allowzero": 1}', '{"allowzero": 0}',
          "tests/exporters/test_exports.py"),
    Fault("lite-export-pads-swapped",
          "(0, *pads[::2], 0), (0, *pads[1::2], 0)", "(0, *pads[1::2], 0), (0, *pads[::2], 0)",
          "tests/exporters/test_exports.py"),
    Fault("cache-for-a-token-that-sees-the-next",
          "bands.from_on(1)) if", "bands.from_on(2)) if",
          LOWERING + "derive_kv_cache_declines.mlir"),
    Fault("ring-kept-for-the-next-strip",
          "if (task != next || band == 0) expanded = 0;", "if (task != next) expanded = 0;",
          "tests/lowering/c/test_inverted_residual.py"),
    Fault("key-bias-dropped-under-a-band",
          "not op.softcap and op.keep is None and not op.causal",
          "not op.softcap and op.keep is None",
          DENSE + "test_attention_with_absorbed_projections"),
    Fault("transposed-row-forgets-earlier-panels",
          "(k ? to[i] : 0) + vec_total(sum)", "vec_total(sum)",
          DENSE + "test_attention_with_absorbed_projections"),
    Fault("sweep-drops-the-residual",
          "&&\n         !t->residual;", ";",
          IMAGES + "test_shallow_convolutions_with_a_clamp"),
    Fault("window-slides-despite-a-stride",
          "cut.stride == 1 && g.table_line == depthwise_reach(cut);", "cut.stride == 1;",
          IMAGES + "test_depthwise_with_a_clamp[avx512]"),
    Fault("slice-hoisted-over-causal-attention",
          "is_row and not op.causal:", "is_row:",
          "tests/lowering/c/test_lit_cases.py"),
    Fault("pool-of-bytes-between-two-grids",
          "and grid == _grid(outer)[:3]:", "and grid[:1] == _grid(outer)[:1]:",
          "tests/lowering/c/test_lit_cases.py"),
]  # fmt: skip


@cache
def _sources():
    paths = (path for package in PACKAGES for path in (ROOT / package).rglob("*"))
    return {
        x.relative_to(ROOT): x.read_text("utf-8") for x in paths if x.suffix in (".py", ".c", ".h")
    }


def places_of(fault):
    return [path for path, text in _sources().items() for _ in range(text.count(fault.right))]


# A fault that stops any of this would fail every test, and prove nothing.
_PROBE = """
import sys
from ms_opt import transforms
from ms_opt.runtime.backends.c.backend import CBackend
from ms_opt.tools import opt

for load in transforms.get_all_passes().values():
    load()
CBackend(1).finish_starting()
files = [m.__file__ for name, m in sys.modules.items() if name.startswith("ms_opt.")]
assert all(file.startswith(sys.argv[1]) for file in files if file), files
"""


class Copy:
    """The tree in a folder named like the package, so that the folder above makes it importable."""

    def __init__(self, scratch):
        self.root = scratch / "ms_opt"
        for folder in [*PACKAGES, "tests"]:
            shutil.copytree(ROOT / folder, self.root / folder)
        shutil.copy(ROOT / "pyproject.toml", self.root)
        with (self.root / "tests/filecheck/lit.cfg").open("a") as config:
            config.write(f"config.environment['PYTHONPATH'] = {str(scratch)!r}\n")
        self._environment = os.environ | {
            "PYTHONPATH": str(scratch),
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
            "MS_OPT_CACHE_DIR": str(scratch / "cache"),
        }

    def run(self, *command):
        options = {"cwd": self.root, "env": self._environment, "text": True, "errors": "replace"}
        return subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, **options)

    def probe(self):
        return self.run(sys.executable, "-c", _PROBE, self.root)

    def test(self, part):
        if part.startswith("tests/filecheck"):
            return self.run("lit", "--verbose", "--max-failures=1", "--workers=1", part)
        # One vector layer is enough, and the others would each build the library again.
        layer = "not (avx512 or neon or plain)" if os.uname().machine == "x86_64" else "not avx"
        choice = () if part.endswith("]") else ("-k", layer)
        return self.run("pytest", "--quiet", "--exitfirst", *choice, part)

    def write(self, file, text):
        """Bytecode is trusted by size and second, so a quick edit could go unseen."""
        (path := self.root / file).write_text(text, encoding="utf-8")
        for stale in path.parent.glob(f"__pycache__/{path.stem}.*"):
            stale.unlink()

    def verdict(self, fault):
        if len(places := places_of(fault)) != 1:
            return "outdated"
        source = (self.root / (file := places[0])).read_text(encoding="utf-8")
        self.write(file, source.replace(fault.right, fault.wrong))
        try:
            if self.probe().returncode:
                return "invalid"
            done = self.test(fault.part)
        finally:
            self.write(file, source)
        if done.returncode > 1 or "the C compiler" in done.stdout:
            return "invalid"
        return "caught" if done.returncode else "missed"


@cache
def _require_passing(copy, part=None):
    if (done := copy.test(part) if part else copy.probe()).returncode:
        sys.exit(f"{done.stdout}\n{part or 'importing the copy'} fails without a fault")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="the faults to plant; default: all")
    names = parser.parse_args().names
    if unknown := set(names) - {fault.name for fault in FAULTS}:
        parser.error(f"there is no fault {', '.join(sorted(unknown))}")
    verdicts = []
    with tempfile.TemporaryDirectory() as scratch:
        _require_passing(copy := Copy(Path(scratch).resolve()))
        for fault in (fault for fault in FAULTS if not names or fault.name in names):
            _require_passing(copy, fault.part)
            verdicts.append(copy.verdict(fault))
            print(f"{verdicts[-1]:8} {fault.name:32} {fault.part}", flush=True)
    print(f"{verdicts.count('caught')} of {len(verdicts)} caught")
    return set(verdicts) != {"caught"}


if __name__ == "__main__":
    sys.exit(main())
