"""Times the C back end against ONNX Runtime, after checking that their outputs agree.

A case is a folder with model.onnx and inputs.npz. Each contender lives in a process of its own,
which is stopped while the other has its turn, so that no idle thread spins on the other's cores.
"""

import argparse
import multiprocessing
import os
import signal
import statistics
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import numpy as np

TOLERANCE = 2e-4
"""As a share of an output's largest finite magnitude."""

TURN_SECONDS = 0.1

Inference = Callable[[], Sequence[np.ndarray]]
Loader = Callable[[Path, int], Inference]


class Failure(Exception):
    """A case that cannot be timed."""


def read_inputs(case: Path, names: Sequence[str] | None = None) -> dict[str, np.ndarray]:
    """The arrays as they are stored, or else under `names`, matched by name or by position."""
    with np.load(case / "inputs.npz") as arrays:
        if names is None:
            return dict(arrays)
        return {
            name: arrays[name if name in arrays else f"input{i}"] for i, name in enumerate(names)
        }


def load_ours(case: Path, threads: int) -> Inference:
    from ms_opt.runtime import compile_model

    shapes = {name: array.shape for name, array in read_inputs(case).items()}
    model = compile_model(case / "model.onnx", "c", threads, input_shapes=shapes)
    inputs = read_inputs(case, [spec.name for spec in model.inputs])
    return lambda: model(*inputs.values())


def load_onnxruntime(case: Path, threads: int) -> Inference:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
    options.intra_op_num_threads, options.inter_op_num_threads = threads, 1
    session = onnxruntime.InferenceSession(case / "model.onnx", options, ["CPUExecutionProvider"])
    inputs = read_inputs(case, [spec.name for spec in session.get_inputs()])
    return lambda: session.run(None, inputs)


def serve(load: Loader, case: Path, threads: int, parent: Connection) -> None:
    """Answers the first request with the outputs, and each later one with the times of a turn."""
    parent.recv()
    try:
        infer = load(case, threads)
        parent.send(list(infer()))
    except Exception as error:
        parent.send(Failure(str(error)))
    while parent.recv():
        infer()  # Wakes the threads, and refills the caches.
        times: list[float] = []
        while len(times) < 3 or sum(times) < TURN_SECONDS:
            start = time.perf_counter()
            infer()
            times.append(time.perf_counter() - start)
        parent.send(times)


@contextmanager
def contender(load: Loader, case: Path, threads: int) -> Iterator[Callable[[], Any]]:
    """A function that lets the contender run for as long as it takes to answer."""
    spawn = multiprocessing.get_context("spawn")
    ours, theirs = spawn.Pipe()
    process = spawn.Process(target=serve, args=(load, case, threads, theirs))
    process.start()
    theirs.close()

    def turn() -> Any:
        os.kill(process.pid, signal.SIGCONT)
        try:
            ours.send(True)
            answer = ours.recv()
        except (EOFError, OSError):
            raise Failure(f"the process of {load.__name__} died") from None
        os.kill(process.pid, signal.SIGSTOP)
        if isinstance(answer, Failure):
            raise answer
        return answer

    try:
        yield turn
    finally:
        process.kill()
        process.join()


def compare(ours: Sequence[np.ndarray], theirs: Sequence[np.ndarray]) -> None:
    if [(x.shape, x.dtype) for x in ours] != [(x.shape, x.dtype) for x in theirs]:
        raise Failure("the outputs differ in number, shape or type")
    for index, (got, want) in enumerate(zip(ours, theirs, strict=True)):
        scale = np.abs(want[np.isfinite(want)]).max(initial=0) if want.dtype.kind == "f" else 0
        if not np.allclose(got, want, rtol=0, atol=TOLERANCE * scale, equal_nan=True):
            raise Failure(f"output {index} differs from ONNX Runtime's")


def measure(case: Path, threads: int, rounds: int) -> str:
    with (
        contender(load_ours, case, threads) as ours,
        contender(load_onnxruntime, case, threads) as theirs,
    ):
        compare(ours(), theirs())
        medians: dict[Callable[[], Any], list[float]] = {ours: [], theirs: []}
        for index in range(rounds):
            for turn in (theirs, ours) if index % 2 else (ours, theirs):
                medians[turn].append(statistics.median(turn()))
    ratios = [a / b for a, b in zip(medians[ours], medians[theirs], strict=True)]
    low, middle, high = np.percentile(ratios, [25, 50, 75])
    times = "".join(f"{1e3 * statistics.median(each):>13.3f} ms" for each in medians.values())
    return f"{times}{middle:>8.2f}  {low:.2f} to {high:.2f}"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="+", type=Path, metavar="CASE_DIR")
    parser.add_argument("--threads", type=int, default=2, help="default: 2")
    parser.add_argument("--rounds", type=int, default=30, help="turns for each; default: 30")
    args = parser.parse_args()
    if min(args.threads, args.rounds) < 1:
        parser.error("--threads and --rounds must be positive")
    print(f"Threads: {args.threads}. Medians of {args.rounds} rounds; below 1, ms-opt is faster.")
    print(f"{'case':<28}{'ms-opt':>16}{'ONNX Runtime':>16}{'ratio':>8}  quartiles")
    failed = False
    for case in args.cases:
        try:
            print(f"{case.name:<28}{measure(case, args.threads, args.rounds)}", flush=True)
        except Failure as failure:
            print(f"{case}: {failure}", file=sys.stderr)
            failed = True
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
