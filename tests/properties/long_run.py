"""Checks random graphs: passes in random orders on NumPy, and C against NumPy.
With --symbolic, one build of each against its static builds.
With --engine, its export against NumPy and C.

A failure is shrunk and printed as IR. The same counts and seed give the same graphs, with any
number of processes.
"""

import argparse
import gc
import os
import sys
import tempfile
import traceback
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from itertools import count, islice
from math import ceil
from multiprocessing import get_context
from typing import NamedTuple

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
gc.set_threshold(100_000)  # IR is full of cycles, and the default has it searched all the time.

from tests.engines.engines import ENGINES, REFERENCES  # noqa: E402
from tests.properties.checks import Tally  # noqa: E402
from tests.properties.families import FAMILIES, SYMBOLIC_FAMILIES  # noqa: E402
from tests.properties.search import (  # noqa: E402
    EXAMPLES,
    search_c,
    search_exports,
    search_one_build,
    search_passes,
)

SEARCHES = {"numpy": 5, "c": 3}
"""For one job, which on C is one build."""

MAX_FAILURES = 5


class Job(NamedTuple):
    backend: str
    family: str
    seeds: list[int]
    engine: str | None


def work(job):
    """A tally, or the text of a failure."""
    family = (FAMILIES | SYMBOLIC_FAMILIES)[job.family]
    try:
        if job.engine:
            engine, reference = ENGINES[job.engine], REFERENCES.get(job.engine)
            return search_exports(family.cases, engine, job.backend, job.seeds, reference)
        if job.family in SYMBOLIC_FAMILIES:
            return search_one_build(family.cases, job.backend, job.seeds)
        if job.backend == "c":
            return search_c(family.cases, job.seeds)
        return search_passes(family.cases, family.orders(), job.seeds)
    except Exception:
        return f"{job} failed:\n{traceback.format_exc()}"


def jobs_for(backend, missing, seeds, engine):
    """About enough to find the missing graphs, as each search starts with the same simplest one."""
    for family, graphs in missing.items():
        searches = islice(seeds, ceil(graphs / (EXAMPLES - 1)))
        while each := list(islice(searches, SEARCHES[backend])):
            yield Job(backend, family, each, engine)


def check(families, backend, wanted, options, pool):
    """Searches until each family has its share of different graphs. Counts the failures."""
    shares = {name: getattr(family, f"{backend}_share") for name, family in families.items()}
    quotas = Counter({name: ceil(wanted * share / 100) for name, share in shares.items()})
    total, done, failures, seeds = Tally(), Counter(), 0, count(options.seed << 32)
    family_of = {}
    while jobs := list(jobs_for(backend, quotas - done, seeds, options.engine)):
        for job, outcome in zip(jobs, pool.map(work, jobs), strict=True):
            if isinstance(outcome, str):
                print(outcome, flush=True)
                if (failures := failures + 1) == MAX_FAILURES:
                    pool.shutdown(cancel_futures=True)
                    sys.exit(f"{backend}: stopped after {failures} failures")
                continue
            family_of |= dict.fromkeys(outcome.checked - family_of.keys(), job.family)
            total.update(outcome)
            done = Counter(name for key, name in family_of.items() if key in total.checked)
            print(f"{backend}: {len(total.checked)} of {wanted}", file=sys.stderr, flush=True)
    print(f"{backend}: {len(total.checked)} different graphs passed: {dict(done)}")
    print(f"  not counted, as their own roundings exceed the tolerance: {len(total.undecided)}")
    if options.engine in REFERENCES:
        print(
            f"  not counted, as the engine is inaccurate on a right file: {len(total.inaccurate)}"
        )
        for mismatch in total.inaccurate.values():
            print(f"    {mismatch}")
    for name, tried in sorted(total.tried.items()):
        print(f"  {name} changed {total.reached[name]} of {tried}")
    for name in sorted(total.reached.keys() - total.tried.keys()):
        print(f"  {name}: {total.reached[name]}")
    print(f"{backend}: {failures} failures", flush=True)
    return failures


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--numpy", type=int, default=10_000, help="how many graphs on NumPy")
    parser.add_argument("--c", type=int, default=500, help="how many graphs on C")
    parser.add_argument("--symbolic", action="store_true", help="draw graphs with dynamic axes")
    parser.add_argument("--engine", choices=ENGINES, help="needs the environment of make engines")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--processes", type=int, default=1)
    options = parser.parse_args()
    if options.processes < 1:
        parser.error("--processes must be at least 1")
    families = SYMBOLIC_FAMILIES if options.symbolic else FAMILIES
    with tempfile.TemporaryDirectory() as cache:
        os.environ["XDG_CACHE_HOME"] = cache
        with ProcessPoolExecutor(options.processes, get_context("spawn")) as pool:
            failures = check(families, "numpy", options.numpy, options, pool)
            failures += check(families, "c", options.c, options, pool)
    sys.exit(failures > 0)


if __name__ == "__main__":
    main()
