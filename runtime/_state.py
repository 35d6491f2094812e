"""The parameters that one compiled model assigns. All its shapes share them."""

from collections.abc import Callable, Sequence

import numpy as np
from xdsl.dialects.builtin import ModuleOp

from ..dialects.ms import Array
from ..lowering._state import lift_state
from ._lock import ProcessLock

Runner = Callable[[Sequence[Array]], tuple[Array, ...]]
"""Takes contiguous, aligned arrays of the right shapes and types, and returns new arrays."""


class State:
    def __init__(self) -> None:
        self._arrays: dict[str, Array] = {}
        self._lock = ProcessLock()

    def bind(self, module: ModuleOp, load: Callable[[ModuleOp], Runner]) -> Runner:
        """Has `load` compile a module without its state ops, and runs that on these parameters."""
        initial = lift_state(module)
        with self._lock:
            for key in initial.keys() - self._arrays.keys():
                self._arrays[key] = np.require(initial[key].array(), requirements=["C", "A"])
        keys, pure = list(initial), load(module)

        def run(arrays: Sequence[Array]) -> tuple[Array, ...]:
            with self._lock:
                results = pure([*arrays, *(self._arrays[key] for key in keys)])
                self._arrays.update(zip(keys, results[-len(keys) :], strict=True))
            return results[: -len(keys)]

        return run if keys else pure
