"""Exports cases after -O, and compares what each engine gives with their recorded outputs.

A case is a folder with a model, `inputs*.npz` and `expected*.npz`. A refusal is listed, and is no
failure.
"""

import argparse
import json
import sys
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from ms_opt import transforms
from ms_opt.dialects import ms
from ms_opt.dialects.diagnostics import MsOptError
from ms_opt.runtime import load_module
from ms_opt.runtime.pipeline import apply_passes
from tests.support.paths import MODELS

from .engines import ENGINES

TOLERANCE = 2e-4
"""Of an output's largest magnitude, unless the case's info.json says otherwise."""


def compare(got, want, info):
    assert got.shape == want.shape, f"{got.shape} is not {want.shape}"
    if want.dtype.kind != "f":
        return np.testing.assert_array_equal(got, want, strict=True)
    scale = np.abs(want[np.isfinite(want)]).max(initial=0)
    tolerance = info.get("atol", info.get("tolerance", TOLERANCE) * float(scale))
    np.testing.assert_allclose(got.astype(float), want.astype(float), 1e-6, tolerance)


def check(case, engine):
    model = next(x for x in case.glob("model.*") if x.suffix in (".mindir", ".ms", ".onnx"))
    info = json.loads(path.read_text()) if (path := case / "info.json").exists() else {}
    apply_passes(module := load_module(model), transforms.standard_pipeline())
    function = ms.entry_function(module)
    with TemporaryDirectory() as scratch:
        run = ENGINES[engine](module, Path(scratch))
        for path in sorted(case.glob("inputs*.npz")):
            given, want = np.load(path), np.load(case / path.name.replace("inputs", "expected"))
            arrays = [
                given[name if name in given else f"input{x.index}"].astype(ms.dtype_of(x))
                for name, x in zip(ms.input_names(function), function.args, strict=True)
            ]
            outputs = run(*arrays)
            assert len(outputs) == len(want)
            for index, y in enumerate(outputs):
                compare(y, want[f"output{index}"], info)


def outcome(case, engine):
    try:
        check(case, engine)
    except MsOptError as refusal:
        return "refused", str(refusal)
    except Exception as error:
        return "FAILED", " ".join(f"{type(error).__name__}: {error}".split())[:600]
    return "right", ""


def main():
    parser = argparse.ArgumentParser("python -m tests.engines", description=__doc__)
    parser.add_argument("folders", nargs="*", type=Path, default=[MODELS], metavar="FOLDER")
    parser.add_argument("--engines", nargs="+", choices=ENGINES, default=list(ENGINES))
    args = parser.parse_args()
    cases = sorted(x.parent for folder in args.folders for x in folder.rglob("expected.npz"))
    jobs, counts = list(product(cases, args.engines)), {name: Counter() for name in args.engines}
    with ProcessPoolExecutor() as pool:
        outcomes = pool.map(outcome, *zip(*jobs, strict=True))
        for (case, engine), (verdict, why) in zip(jobs, outcomes, strict=True):
            counts[engine][verdict] += 1
            if why:
                print(f"{verdict} {engine} {case.name}: {why}", flush=True)
    for engine, count in counts.items():
        print(f"{engine}: {', '.join(f'{n} {verdict}' for verdict, n in count.most_common())}")
    return any(count["FAILED"] for count in counts.values())


if __name__ == "__main__":
    sys.exit(main())
