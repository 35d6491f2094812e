"""Measures ms-opt against other engines and the limits of the machine."""

import argparse
import json
import subprocess
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from functools import cache
from pathlib import Path

from benchmarks import chart, tables
from benchmarks.cases import BUILD, DEEP, DYNAMIC, MAIN, RECIPES, STEP, UNTUNED, folder_of
from benchmarks.compile_time import measure_compilation, measure_starts
from benchmarks.contenders import LOADERS, OURS, OURS_BF16
from benchmarks.generation.cases import QUANTISED_TASKS, TASKS
from benchmarks.generation.engines import LLAMA_CPP
from benchmarks.generation.measure import measure_generation
from benchmarks.generation.quality import measure_quality
from benchmarks.machine import measure_limits
from benchmarks.processes import Failure
from benchmarks.published import published_races
from benchmarks.quantised import measure_quantised
from benchmarks.serving import measure_serving
from benchmarks.speed import Race, race
from benchmarks.standalone import Footprint, measure_footprint
from benchmarks.work import Work, work_of
from ms_opt.dialects.diagnostics import MsOptError

PARTS = (
    "speed",
    "untuned",
    "serving",
    "generation",
    "quantised",
    "published",
    "memory",
    "compile",
    "chart",
)
CHART = Path(__file__).parents[1] / "docs" / "speed.svg"

_work_of = cache(work_of)


def _folders(cases: Iterable[str]) -> list[Path]:
    """Exports the named cases that are missing, in a process that takes PyTorch away with it."""
    if missing := [name for name in cases if name in RECIPES and not folder_of(name).exists()]:
        command = [sys.executable, "-m", f"{__package__}.export", *missing]
        if subprocess.run(command, stdout=sys.stderr).returncode:
            raise Failure("the export failed")
    return [folder_of(name) if name in RECIPES else Path(name).resolve() for name in cases]


class Bench:
    """Each part saves its results and prints its tables. A failure costs only its own row."""

    def __init__(self, threads: Sequence[int], rounds: int, results: Path) -> None:
        self.threads, self.rounds, self.results = threads, rounds, results
        self.failures: list[str] = []

    @contextmanager
    def attempt(self, what: str) -> Iterator[None]:
        print(f"{what}...", file=sys.stderr)
        try:
            yield
        except (Failure, MsOptError) as failure:
            print(f"error: {what}: {failure}", file=sys.stderr)
            self.failures.append(what)

    def report(self, part: str, results: object, *markdown: str) -> None:
        self.results.mkdir(parents=True, exist_ok=True)
        (self.results / f"{part}.json").write_text(json.dumps(results, indent=1, default=asdict))
        print(f"## {part}\n", *markdown, sep="\n", flush=True)

    def speed(self, part: str, cases: Sequence[Path]) -> None:
        limits = {threads: measure_limits(threads) for threads in self.threads}
        races: list[Race] = []
        work: dict[str, dict[str, Work]] = {}
        for case in cases:
            ours = {OURS: "f32", OURS_BF16: "bf16"} if case.name == STEP else {OURS: "f32"}
            loaders = {name: LOADERS[name] for name in LOADERS if name in ours or name != OURS_BF16}
            with self.attempt(f"timing {case.name}"):
                work[case.name] = {name: _work_of(case, ours[name]) for name in ours}
                for threads in self.threads:
                    races.append(race(case, loaders, threads, self.rounds))
        limits = {threads: first.best(measure_limits(threads)) for threads, first in limits.items()}
        self.report(
            part,
            {"limits": list(limits.values()), "work": work, "races": races},
            tables.limits_table(limits.values()),
            tables.speed_table(races, limits, work),
            tables.process_table(races),
        )

    def serving(self) -> None:
        races = [race for count in self.threads for race in measure_serving(count, self.rounds)]
        self.report("serving", races, tables.serving_table(races))

    def generation(self) -> None:
        """On the most threads. A long prompt takes many seconds, and so gets fewer rounds."""
        limits, runs = measure_limits(threads := max(self.threads)), []
        for task in TASKS:
            rounds = -(-self.rounds // (4 if (task.length or 0) > 1000 else 1))
            with self.attempt(f"generating with {task.model}"):
                runs.append(measure_generation(task, threads, rounds))
        limits = limits.best(measure_limits(threads))
        self.report(
            "generation",
            {"limits": limits, "runs": runs},
            tables.limits_table([limits]),
            *tables.generation_tables(runs, limits),
        )

    def quantised(self) -> None:
        (resnet,), threads = _folders(["resnet-50"]), max(self.threads)
        races = [x for count in self.threads for x in measure_quantised(resnet, count, self.rounds)]
        limits = measure_limits(threads)
        runs = [measure_generation(task, threads, self.rounds) for task in QUANTISED_TASKS]
        limits = limits.best(measure_limits(threads))
        qualities = {
            run.later.case: measure_quality(task, threads)
            for task, run in zip(QUANTISED_TASKS, runs, strict=True)
            if LLAMA_CPP in run.later.seconds
        }
        self.report(
            "quantised",
            {"races": races, "limits": limits, "runs": runs, "qualities": qualities},
            tables.reference_table(races),
            *tables.generation_tables(runs, limits),
            tables.quality_table(qualities),
        )

    def published(self) -> None:
        races: list[Race] = []
        for threads in self.threads:
            for name, measure in published_races(threads, self.rounds):
                with self.attempt(f"timing {name}"):
                    races.append(measure())
        self.report("published", races, tables.reference_table(races))

    def memory(self, cases: Sequence[Path]) -> None:
        results: dict[str, tuple[Footprint, Work]] = {}
        for case in cases:
            with self.attempt(f"building {case.name}"):
                results[case.name] = measure_footprint(case), _work_of(case, "f32")
        self.report("memory", results, tables.standalone_table(results))

    def compile(self) -> None:
        *cases, warm = _folders(["t5-small-decoder", DYNAMIC, DEEP, "distilgpt2"])
        costs = measure_compilation(cases)
        starts = measure_starts(warm, self.rounds)
        self.report(
            "compile",
            {"costs": costs, "starts": starts},
            tables.compilation_table(costs),
            tables.start_table(warm.name, starts),
        )

    def chart(self) -> None:
        saved = self.results / "speed.json"
        if self.failures:
            raise Failure("not drawn, as some results are missing")
        if not saved.exists() or not (races := json.loads(saved.read_text())["races"]):
            raise Failure(f"{saved} holds no results: run the part speed first")
        CHART.write_text(chart.draw([Race(**fields) for fields in races]), encoding="utf-8")


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    add = parser.add_argument
    add("cases", nargs="*", metavar="CASE", help="a name or a folder; default: the main six")
    add("--parts", nargs="+", choices=PARTS, help="default: all but untuned; with CASE, speed")
    add("--threads", nargs="+", type=int, default=[1, 2], help="default: 1 2")
    add("--rounds", type=int, default=12, help="turns for each contender; default: 12")
    add("--results", type=Path, default=BUILD, metavar="DIR", help="default: build/bench")
    args = parser.parse_args()
    if min(*args.threads, args.rounds) < 1:
        parser.error("--threads and --rounds must be positive")
    for case in args.cases:
        files = (Path(case, name) for name in ("model.onnx", "inputs.npz"))
        if case not in RECIPES and not all(file.is_file() for file in files):
            known = ", ".join(RECIPES)
            parser.error(f"{case} is no folder with model.onnx and inputs.npz, nor one of {known}")
    if len({Path(case).resolve().name for case in args.cases}) < len(args.cases):
        parser.error("two cases have the same name")
    return args


def main() -> int:
    args = _arguments()
    bench, cases = Bench(args.threads, args.rounds, args.results), args.cases or MAIN
    actions = {
        "speed": lambda: bench.speed("speed", _folders(cases)),
        "untuned": lambda: bench.speed("untuned", _folders(UNTUNED)),
        "serving": bench.serving,
        "generation": bench.generation,
        "quantised": bench.quantised,
        "published": bench.published,
        "memory": lambda: bench.memory(_folders(cases)),
        "compile": bench.compile,
        "chart": bench.chart,
    }
    chosen = args.parts or (["speed"] if args.cases else set(PARTS) - {"untuned"})
    for part, action in actions.items():
        if part in chosen:
            with bench.attempt(part):
                action()
    if bench.failures:
        print(f"failed: {', '.join(bench.failures)}", file=sys.stderr)
    return int(bool(bench.failures))


if __name__ == "__main__":
    sys.exit(main())
