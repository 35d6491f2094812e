"""The parameters that one compiled model assigns. All its shapes share them."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..support.arrays import Array
from ..support.lock import ProcessLock

Runner = Callable[[Sequence[Array]], tuple[Array, ...]]
"""Takes contiguous, aligned arrays of the right shapes and types, and returns new arrays."""


class Executable(NamedTuple):
    """A build of a model, as a pure function."""

    run: Runner
    """Takes the parameters after the inputs, and gives their new values after the outputs."""
    parameters: Mapping[str, Array]
    """Their initial values."""
    files: Mapping[str, Path]
    """The model's files that hold weights, by fingerprint."""
    shapes: Sequence[tuple[int | None, ...]]
    """Of its inputs, with None for a symbolic size. It takes the other sizes on trust."""


class State:
    def __init__(self) -> None:
        self._arrays: dict[str, Array] = {}
        self._lock = ProcessLock()

    def saved(self) -> dict[str, Array]:
        with self._lock():
            return dict(self._arrays)

    def restore(self, arrays: Mapping[str, Array]) -> None:
        with self._lock():
            self._arrays.update(arrays)

    def bind(self, executable: Executable) -> Runner:
        """Runs it on these parameters."""
        pure, initial = executable.run, executable.parameters
        with self._lock():
            for key in initial.keys() - self._arrays.keys():
                self._arrays[key] = np.require(initial[key], requirements=["C", "A"])
        keys = list(initial)

        def run(arrays: Sequence[Array]) -> tuple[Array, ...]:
            with self._lock():
                results = pure([*arrays, *(self._arrays[key] for key in keys)])
                self._arrays.update(zip(keys, results[-len(keys) :], strict=True))
            return results[: -len(keys)]

        return run if keys else pure
