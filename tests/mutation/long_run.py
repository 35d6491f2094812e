"""Mutates model files at random. Each mutant must run, or be refused with one MsOptError.

A mutant that does neither is saved in a folder of its own, which --replay takes.
"""

import argparse
import shutil
import sys
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.importers.onnx.test_against_onnxruntime import CASES, LOOPS
from tests.mutation.mutants import SUFFIXES, Case, cases_in, mutant
from tests.mutation.trial import FAILED, Worker, exercise
from tests.support import data_sizes
from tests.support.model_files import onnx_input, onnx_model
from tests.support.paths import MODELS


def own_cases():
    """The files of the tests, and the ONNX models that they build of fused ops, loops and masks."""
    models = {f"case {index}": case.values[0] for index, case in enumerate(CASES)}
    for model in models.values():
        model.opset_import.add(domain="com.microsoft", version=1)
    for name, nodes in LOOPS.items():
        models[name] = onnx_model(nodes, [onnx_input("x", ["n", 2, 4])], ["last", "y"], opset=20)
    for name in ("MASKED", "SIZED_BY_INPUTS", "SPEECH", "GROWING"):
        models[name] = data_sizes.parsed(getattr(data_sizes, name))
    built = [Case(name, {"model.onnx": x.SerializeToString()}) for name, x in models.items()]
    return [*cases_in([MODELS]), *built]


def try_mutants(worker, cases, seeds, failures):
    """For each seed, the name of the file that was changed, and the outcome."""
    for seed in seeds:
        case, name = mutant(cases, seed)
        with TemporaryDirectory() as folder:
            outcome = worker.judge(exercise, case.write(Path(folder)), name == "inputs.npz")
            if outcome.verdict == FAILED:
                saved = shutil.copytree(folder, failures / str(seed), dirs_exist_ok=True)
                report = [name, case.origin, outcome.summary, outcome.details]
                (saved / "failure.txt").write_text("\n".join(report), errors="backslashreplace")
                print(f"{saved}: {outcome.summary}", flush=True)
        yield name, outcome


def replay(worker, folders):
    for folder in folders:
        name = (folder / "failure.txt").read_text().partition("\n")[0]
        (model,) = (path for path in folder.iterdir() if path.suffix in SUFFIXES)
        outcome = worker.judge(exercise, model, name == "inputs.npz")
        print(f"{folder}: {outcome.verdict}", outcome.summary, outcome.details, flush=True)
        yield name, outcome


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="*", type=Path, help="default: the tests' own models")
    parser.add_argument("--count", type=int, default=5000)
    parser.add_argument("--seed", type=int, default=0, help="that of the first mutant")
    parser.add_argument("--failures", type=Path, default=Path("build/mutants"), metavar="DIR")
    parser.add_argument("--replay", action="store_true", help="the folders are saved failures")
    args = parser.parse_args()
    with Worker() as worker:
        if args.replay:
            results = list(replay(worker, args.folders))
        elif cases := cases_in(args.folders) if args.folders else own_cases():
            seeds = range(args.seed, args.seed + args.count)
            results = list(try_mutants(worker, cases, seeds, args.failures))
        else:
            parser.error("the folders hold no small models")
    failures = Counter(outcome.summary for _, outcome in results if outcome.verdict == FAILED)
    files = Counter(Path(name).suffix or "external data" for name, _ in results)
    for counts in (failures, files, Counter(outcome.verdict for _, outcome in results)):
        print("".join(f"{count:6} {what}\n" for what, count in counts.most_common()))
    return bool(failures)


if __name__ == "__main__":
    sys.exit(main())
