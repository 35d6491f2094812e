"""Gives a program's symbolic sizes the values of a call."""

import ctypes
import weakref
from collections.abc import Sequence
from ctypes import POINTER, c_char_p, c_int64, c_void_p
from math import prod
from typing import ClassVar

from .... import support
from ....support.arrays import Array, DType, Shape
from .record import Sizing


class _Head(ctypes.Structure):
    """The first fields of `ms_binding` in `csrc/runtime/binding.h`."""

    _fields_: ClassVar = [  # pyright: ignore[reportIncompatibleVariableOverride]
        *((name, POINTER(c_int64)) for name in ("sizes", "peaks")),
        ("arena_bytes", c_int64),
    ]


class Binding:
    """The caller holds the team's lock, from `bind` until it has read the results."""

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
        self.arena_bytes = 0
        self.results: list[tuple[Shape, DType]] = []
        """The outputs, with room for whichever branches the run takes."""

    def bind(self, arrays: Sequence[Array]) -> None:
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
        peaks, self.arena_bytes = self._head.peaks, self._head.arena_bytes
        self.results = [(tuple(max(peaks[i], 0) for i in rows), t) for rows, t in self._outputs]
        self._bound = shapes

    def trimmed(self, outputs: Sequence[Array]) -> tuple[Array, ...]:
        """What the run has written of each."""
        if not self._sizing.has_flags:
            return tuple(outputs)
        shapes = ([self._head.sizes[row] for row in rows] for rows, _ in self._outputs)
        pairs = zip(outputs, shapes, strict=True)
        return tuple(y.reshape(-1)[: prod(shape)].reshape(shape).copy() for y, shape in pairs)
