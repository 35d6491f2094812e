"""Compares the contenders' outputs, then times them in turns."""

import math
import statistics
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from benchmarks.cases import is_transformer
from benchmarks.contenders import OURS, OURS_BF16, PEERS, REFERENCE, Loader
from benchmarks.processes import Contender, Failure, take_turns

TOLERANCE = 2e-4
"""The most that `error_of` may give in f32."""


@dataclass(frozen=True)
class Race:
    """One case at one number of threads. The tables are by contender."""

    case: str
    threads: int
    seconds: dict[str, list[float]]
    """One for each round."""
    errors: dict[str, float]
    memory: dict[str, dict[str, int]]

    def median(self, name: str) -> float:
        return statistics.median(self.seconds[name])

    def speedup(self, name: str = OURS, peers: Sequence[str] = PEERS) -> tuple[float, float, float]:
        """The quartiles of the rounds' ratios, against the peer that leaves the lower median."""
        ratios = [np.divide(self.seconds[peer], self.seconds[name]) for peer in peers]
        return tuple(np.percentile(min(ratios, key=np.median), [25, 50, 75]).tolist())


def transformer_mean(races: Sequence[Race]) -> float | None:
    speedups = [race.speedup()[1] for race in races if is_transformer(race.case)]
    return statistics.geometric_mean(speedups) if speedups else None


def error_of(outputs: Sequence[np.ndarray], expected: Sequence[np.ndarray]) -> float:
    """The worst difference, as a share of its output's largest finite magnitude.

    It is infinite if anything but the value of a finite float differs.
    """
    if [(x.shape, x.dtype) for x in outputs] != [(x.shape, x.dtype) for x in expected]:
        return math.inf
    worst = 0.0
    for got, want in zip(outputs, expected, strict=True):
        inexact = np.isfinite(got) & np.isfinite(want) & (want.dtype.kind == "f")
        if not np.array_equal(got[~inexact], want[~inexact], equal_nan=True):
            return math.inf
        exact = want[inexact].astype(np.float64)
        if difference := float(np.abs(got[inexact] - exact).max(initial=0)):
            scale = float(np.abs(exact).max())
            worst = max(worst, difference / scale if scale else math.inf)
    return worst


def race(
    case: Path,
    loaders: Mapping[str, Loader],
    threads: int,
    rounds: int,
    tolerance: float = TOLERANCE,
) -> Race:
    with ExitStack() as stack:
        field = {
            name: stack.enter_context(Contender(name, load, case, threads))
            for name, load in loaders.items()
        }
        expected = field[REFERENCE].outputs
        errors = {name: error_of(each.outputs, expected) for name, each in field.items()}
        for name, error in errors.items():
            if math.isinf(error) or (error > tolerance and name != OURS_BF16):
                raise Failure(f"the outputs of {name} differ from {REFERENCE}'s by {error:.1e}")
        seconds = take_turns(field, rounds)
        memory = {name: each.memory() for name, each in field.items()}
    return Race(case.name, threads, seconds, errors, memory)
