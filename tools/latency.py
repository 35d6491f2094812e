"""`--benchmark`: how long a model takes."""

from collections.abc import Callable, Sequence
from time import perf_counter

import numpy as np

_WARM_UPS, _LEAST_RUNS, _MOST_RUNS, _SECONDS = 2, 10, 10_000, 2.0


def time_runs(run: Callable[[], object], count: int | None) -> list[float]:
    """The seconds of each of `count` warm runs, or of as many as fill a short while."""
    for _ in range(_WARM_UPS):
        run()
    seconds: list[float] = []
    deadline = perf_counter() + _SECONDS
    for index in range(count or _MOST_RUNS):
        start = perf_counter()
        if count is None and index >= _LEAST_RUNS and start > deadline:
            break
        run()
        seconds.append(perf_counter() - start)
    return seconds


def latency_report(seconds: Sequence[float]) -> str:
    ranks = {"min": 0, "p50": 50, "p90": 90, "p99": 99, "max": 100}
    parts = (f"{name} {1e3 * np.percentile(seconds, rank):.3f}" for name, rank in ranks.items())
    return f"latency in ms: {', '.join(parts)}"
