"""Gives a program's symbolic sizes the values of a call."""

import ctypes
import weakref
from collections.abc import Callable, Sequence
from ctypes import POINTER, c_char_p, c_int64, c_void_p
from math import prod
from typing import ClassVar

import numpy as np

from .... import support
from ....support.arrays import Array, DType, Shape
from ....support.limits import MAX_ELEMENTS
from .record import Sizing

Fill = Callable[[Sequence[Array], Sequence[Array], int], None]
"""Runs the program on inputs and outputs, in an arena of so many bytes."""


class _Head(ctypes.Structure):
    """The first fields of `ms_binding` in `csrc/runtime/binding.h`."""

    _fields_: ClassVar = [  # pyright: ignore[reportIncompatibleVariableOverride]
        *((name, POINTER(c_int64)) for name in ("sizes", "peaks", "capacities")),
        *((name, c_int64) for name in ("arena_bytes", "lacking", "needed")),
    ]


class Binding:
    """The caller holds the team's lock."""

    def __init__(
        self,
        kernels: ctypes.CDLL,
        program: int,
        sizing: Sizing,
        outputs: Sequence[tuple[Shape, DType]],
    ) -> None:
        """`outputs` has the number of a formula for each size."""
        kernels.ms_binding_create.argtypes = kernels.ms_binding_destroy.argtypes = [c_void_p]
        kernels.ms_binding_create.restype, kernels.ms_binding_destroy.restype = c_void_p, None
        kernels.ms_bind.argtypes, kernels.ms_bind.restype = [c_void_p, c_void_p], c_char_p
        self.address: int = kernels.ms_binding_create(program)
        if not self.address:
            raise MemoryError("the model's sizes")
        weakref.finalize(self, kernels.ms_binding_destroy, self.address).atexit = False
        self._kernels, self._sizing, self._outputs = kernels, sizing, outputs
        self._head = _Head.from_address(self.address)
        self._given = (c_int64 * len(sizing.sources))()
        self._bound: list[Shape] | None = None
        self._results: list[tuple[Shape, DType]] = []
        """The outputs, with room for whatever symbols the run binds."""

    def run(self, arrays: Sequence[Array], fill: Fill) -> tuple[Array, ...]:
        while True:
            try:
                self._bind(arrays)
                outputs = [np.empty(shape, dtype) for shape, dtype in self._results]
                fill(arrays, outputs, self._head.arena_bytes)
                return self._trimmed(outputs)
            except (MemoryError, support.GuardError):
                if not self._grow():
                    self._shrink()
                    raise

    def _bind(self, arrays: Sequence[Array]) -> None:
        """Raises `InputSizeError` if the program does not hold for the shapes of these inputs."""
        if (shapes := [array.shape for array in arrays]) == self._bound:
            return
        self._bound, sizes = None, self._head.sizes
        self._given[:] = [shapes[index][axis] for index, axis in self._sizing.sources]
        refusal: bytes | None = self._kernels.ms_bind(self.address, self._given)
        for index, axis, row, demand in self._sizing.dependent:
            if (size := shapes[index][axis]) != sizes[row]:
                raise support.InputSizeError(f"{demand}, but {size} != {sizes[row]}")
        if refusal:
            raise support.InputSizeError(refusal.decode(errors="replace"))
        peaks = self._head.peaks
        self._results = [(tuple(max(peaks[i], 0) for i in rows), t) for rows, t in self._outputs]
        self._bound = shapes

    def _grow(self) -> bool:
        """Makes room for a size from data, and says so, if the run failed for want of that.

        The room doubles and stays, so that few later calls have to start again.
        """
        head = self._head
        needed, head.needed = head.needed, 0
        if not 0 < needed <= MAX_ELEMENTS or needed <= head.capacities[head.lacking]:
            return False
        head.capacities[head.lacking], self._bound = 2 * needed + 8, None
        return True

    def _shrink(self) -> None:
        """One call that has asked for too much room must not fail the next."""
        for index in range(self._sizing.counted):
            self._head.capacities[index], self._bound = 0, None

    def _trimmed(self, outputs: Sequence[Array]) -> tuple[Array, ...]:
        """What the run has written of each."""
        if not self._sizing.binds_symbols:
            return tuple(outputs)
        shapes = ([self._head.sizes[row] for row in rows] for rows, _ in self._outputs)
        pairs = zip(outputs, shapes, strict=True)
        return tuple(y.reshape(-1)[: prod(shape)].reshape(shape).copy() for y, shape in pairs)
