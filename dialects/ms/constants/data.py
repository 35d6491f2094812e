"""The three forms of a constant's data: in the text, in a file, or derived from other data."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from math import prod

import numpy as np
from xdsl.dialects.builtin import TensorType
from xdsl.ir import Attribute, Block

from ...diagnostics import MsOptError
from ..core.base import PrimitiveOp
from ..core.types import Array, DType, Shape, dtype_of, shape_of, tensor
from .weights import WeightsFile

INLINE_LIMIT = 64
"""The most elements that are written as numbers. Larger constants belong in a file."""


@dataclass(frozen=True)
class TensorData(ABC):
    """The elements of a tensor of static shape."""

    shape: Shape
    dtype: DType

    @property
    def type(self) -> TensorType:
        return tensor(self.shape, self.dtype)

    @abstractmethod
    def array(self, files: Sequence[WeightsFile]) -> Array:
        """The elements. The array may be read-only, strided or unaligned."""


@dataclass(frozen=True)
class Inline(TensorData):
    """Elements held in the IR. If all are the same, only one is."""

    raw: bytes = field(repr=False)

    @staticmethod
    def of(array: Array) -> "Inline":
        if array.size and has_one_value(array):
            return Inline.splat(array[(slice(1),) * array.ndim + (...,)], array.shape)
        return Inline(array.shape, array.dtype, array.tobytes())

    @staticmethod
    def splat(element: Array, shape: Sequence[int]) -> "Inline":
        return Inline(tuple(shape), element.dtype, element.tobytes() if prod(shape) else b"")

    @property
    def element(self) -> Array | None:
        """The one value of a splat, as a rank-0 array."""
        is_splat = len(self.raw) == self.dtype.itemsize
        return np.frombuffer(self.raw, self.dtype).reshape(()) if is_splat else None

    def array(self, files: Sequence[WeightsFile] = ()) -> Array:
        if (element := self.element) is not None:
            return np.broadcast_to(element, self.shape)
        return np.frombuffer(self.raw, self.dtype).reshape(self.shape)


@dataclass(frozen=True)
class Stored(TensorData):
    """A tensor in one of the module's weights files."""

    name: str
    file: int = 0
    offset: int | None = None
    """Where the elements start. Without it, `name` is looked up in the safetensors header."""

    def array(self, files: Sequence[WeightsFile]) -> Array:
        if not 0 <= self.file < len(files):
            raise MsOptError(
                f'the weight "{self.name}" is in file {self.file}, '
                f"but the module's ms.weights attribute lists {len(files)} files"
            )
        return files[self.file].read(self.name, self.offset, self.shape, self.dtype)


@dataclass(frozen=True)
class Derived(TensorData):
    """A deferred constant: one op on other data, evaluated only when the elements are needed.

    This is how weights are folded without being read, copied or written.
    """

    op_type: type[PrimitiveOp]
    properties: tuple[tuple[str, Attribute], ...]
    operands: tuple[TensorData, ...]

    @staticmethod
    def of(op: PrimitiveOp, operands: Sequence[TensorData]) -> "Derived":
        """The result of `op` on these operands."""
        shape, dtype = shape_of(op.result), dtype_of(op.result)
        return Derived(shape, dtype, type(op), tuple(op.properties.items()), tuple(operands))

    @cached_property
    def steps(self) -> int:
        """The number of ops to evaluate."""
        return 1 + sum(data.steps for data in self.operands if isinstance(data, Derived))

    def op(self) -> PrimitiveOp:
        """On values that stand for the operands."""
        arguments = Block(arg_types=[data.type for data in self.operands]).args
        return self.op_type.inferred(arguments, dict(self.properties))

    def array(self, files: Sequence[WeightsFile]) -> Array:
        if not self.op_type.IS_COSTLY:
            return self._evaluate(files)
        known: dict[object, Array] = vars(self).setdefault("_results", {})
        if (key := tuple(file.pinned() for file in files)) not in known:
            known[key] = self._evaluate(files)
        return known[key]

    def _evaluate(self, files: Sequence[WeightsFile]) -> Array:
        op = self.op()
        try:
            return op.evaluate(*(data.array(files) for data in self.operands))[0]
        except IndexError as error:
            raise MsOptError(f"{op.name} of constants: {error}") from error


def has_one_value(array: Array) -> bool:
    """Whether all elements have the same bits. Ordinary weights are told by their first few."""
    bits = array.view(f"u{array.itemsize}")
    head = bits.flat[:16]
    return bool((head == head[0]).all() and (bits == head[0]).all())
