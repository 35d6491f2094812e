"""How long `compile_model` takes, and how long a new process needs to have a model ready."""

import os
import statistics
import sys
import time
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.contenders import OURS, REFERENCE
from benchmarks.processes import SPAWN, memory_of, run
from ms_opt.runtime import compile_model

_STARTS = {
    OURS: "from ms_opt.runtime import compile_model; compile_model({!r})",
    REFERENCE: "from onnxruntime import InferenceSession; InferenceSession({!r})",
}


@dataclass(frozen=True)
class Cost:
    seconds: float
    cache_growth: int
    resident_growth: int


def measure_compilation(cases: Sequence[Path]) -> dict[str, Cost]:
    costs: dict[str, Cost] = {}
    for case in cases:
        with TemporaryDirectory() as cache:
            for state in ("cold", "cached"):
                costs[f"{case.name}, {state}"] = _in_new_process(case, cache)
    return costs


def measure_starts(case: Path, rounds: int) -> dict[str, float]:
    """The median life of a process that only loads the case. A first round warms the caches."""
    seconds: dict[str, list[float]] = {name: [] for name in _STARTS}
    for _ in range(1 + rounds):
        for name, program in _STARTS.items():
            start = time.perf_counter()
            run(sys.executable, "-c", program.format(str(case / "model.onnx")))
            seconds[name].append(time.perf_counter() - start)
    return {name: statistics.median(times[1:]) for name, times in seconds.items()}


def _in_new_process(case: Path, cache: str) -> Cost:
    with ProcessPoolExecutor(1, SPAWN) as pool:
        return pool.submit(_cost, case, cache).result()


def _cost(case: Path, cache: str) -> Cost:
    def sizes() -> tuple[int, int]:
        cached = sum(file.stat().st_size for file in Path(cache).rglob("*"))
        return cached, memory_of(Path("/proc/self/status").read_text())["resident"]

    os.environ["MS_OPT_CACHE_DIR"] = cache
    before, start = sizes(), time.perf_counter()
    _kept_alive = compile_model(case / "model.onnx")
    seconds = time.perf_counter() - start
    return Cost(seconds, *(new - old for new, old in zip(sizes(), before, strict=True)))
