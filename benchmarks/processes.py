"""Contenders in processes of their own, which are stopped between turns so that none spins."""

import multiprocessing
import os
import signal
import subprocess
import time
from collections.abc import Callable, Mapping
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.contenders import Inference, Loader

TURN_SECONDS = 0.15

Timer = Callable[[Any], Any]
"""Times what a loader has returned."""

SPAWN = multiprocessing.get_context("spawn")


class Failure(Exception):
    """Something that cannot be measured."""


def run(*command: object) -> str:
    """The standard output of a command that must succeed."""
    words = [str(word) for word in command]
    done = subprocess.run(words, capture_output=True, text=True)
    if done.returncode:
        raise Failure(f"{' '.join(words)} ended with status {done.returncode}\n{done.stderr}")
    return done.stdout


def memory_of(status: str) -> dict[str, int]:
    """Bytes, from /proc/PID/status. Unlike `ru_maxrss`, these owe nothing to the parent."""
    fields = dict(line.split()[:2] for line in status.splitlines() if line.startswith("Vm"))
    return {"peak": 1024 * int(fields["VmHWM:"]), "resident": 1024 * int(fields["VmRSS:"])}


def median_seconds(infer: Inference) -> float:
    infer()  # Wakes the threads, and refills the caches.
    ticks = [time.perf_counter()]
    while ticks[-1] - ticks[0] < TURN_SECONDS:
        infer()
        ticks.append(time.perf_counter())
    return float(np.median(np.diff(ticks)))


def _serve(load: Loader, case: Path, threads: int, timer: Timer, parent: Connection) -> None:
    """Answers the first request with the outputs, and each later one with the time of a turn."""
    parent.recv()
    try:
        infer = load(case, threads)
        parent.send(list(infer()))
    except Exception as error:
        parent.send(Failure(str(error)))
    while parent.recv():
        parent.send(timer(infer))


class Contender:
    """Entering it loads the case and runs it once."""

    outputs: list[np.ndarray]

    def __init__(
        self, name: str, load: Loader, case: Path, threads: int, timer: Timer = median_seconds
    ) -> None:
        self.name = name
        self._pipe, self._far_end = SPAWN.Pipe()
        self._process = SPAWN.Process(
            target=_serve, args=(load, case, threads, timer, self._far_end)
        )

    def __enter__(self) -> "Contender":
        self._process.start()
        self._far_end.close()
        try:
            self.outputs = self._ask()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self._process.kill()
        self._process.join()

    def turn(self) -> Any:
        """What the timer gives."""
        return self._ask()

    def memory(self) -> dict[str, int]:
        return memory_of(Path(f"/proc/{self._process.pid}/status").read_text())

    def _ask(self) -> Any:
        try:
            os.kill(self._process.pid, signal.SIGCONT)
            self._pipe.send(True)
            answer = self._pipe.recv()
        except (EOFError, OSError):
            raise Failure(f"the process of {self.name} died") from None
        os.kill(self._process.pid, signal.SIGSTOP)
        if isinstance(answer, Failure):
            raise Failure(f"{self.name}: {answer}")
        return answer


def take_turns(field: Mapping[str, Contender], rounds: int) -> dict[str, list[Any]]:
    """Each round begins with another contender."""
    names = list(field)
    times: dict[str, list[Any]] = {name: [] for name in names}
    for index in range(rounds):
        first = index % len(names)
        for name in names[first:] + names[:first]:
            times[name].append(field[name].turn())
    return times
