"""A model's tensors, and the checks on what a caller says about them."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import IntEnum
from math import prod
from numbers import Integral, Real
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike
from xdsl.ir import Attribute

from ...dialects import ms, nnrt
from ...dialects.diagnostics import MsOptError
from ...dialects.ms.core.base import require

E = TypeVar("E", bound=IntEnum)

_MOST_AXES = 32
_MOST_BYTES = 2**32 - 1


@dataclass
class Tensor:
    data_type: nnrt.DataType
    shape: tuple[int, ...]
    """A dynamic size is -1."""
    key: nnrt.TensorType
    name: str | None
    data: ms.Array | None = None
    quantization: nnrt.Quantization | None = None
    once_quantized: nnrt.Quantization | None = None
    """The scales that were set on a float tensor, whatever integer type it comes to have."""

    def __post_init__(self) -> None:
        require(self.data_type != nnrt.DataType.UNKNOWN, "the data type must not be UNKNOWN")
        shape = list(self.shape)
        require(len(shape) <= _MOST_AXES, f"a shape may have {_MOST_AXES} axes, not {len(shape)}")
        require(all(n > 0 or n == -1 for n in shape), f"sizes must be positive or -1, not {shape}")
        size = abs(prod(shape)) * self.data_type.dtype.itemsize
        require(size <= _MOST_BYTES, f"a tensor must be under 4 GiB, but {shape} is {size} bytes")

    @property
    def type(self) -> Attribute:
        return ms.tensor((ms.DYNAMIC if n == -1 else n for n in self.shape), self.data_type.dtype)

    def copy_of(self, data: ArrayLike | bytes) -> ms.Array:
        """`data` in this tensor's type and shape. Floats are rounded; all else must be exact."""
        dtype, count = self.data_type.dtype, prod(self.shape)
        if isinstance(data, bytes | bytearray):
            size = count * dtype.itemsize
            require(len(data) == size, f"{self.type} takes {size} bytes, not {len(data)}")
            stored = np.uint8 if dtype.kind == "b" else dtype
            return np.frombuffer(data, stored).astype(dtype).reshape(self.shape)
        try:
            given = np.asarray(data)
        except ValueError:
            raise MsOptError("the data's rows must have equal lengths") from None
        require(given.dtype.kind in "biuf", f"the data must be numbers, not {given.dtype}")
        require(
            given.shape == self.shape or (given.ndim <= 1 and given.size == count),
            f"the data must have shape {list(self.shape)} or [{count}], not {list(given.shape)}",
        )
        with np.errstate(all="ignore"):
            array = given.astype(dtype)
        lost = np.isfinite(given) & np.isinf(array) if dtype.kind == "f" else array != given
        if lost.any():
            raise MsOptError(f"{given[lost].flat[0]} is not a value of {self.data_type.name}")
        return array.reshape(self.shape)


def member(enum: type[E], value: object) -> E:
    known = isinstance(value, Integral) and int(value) in list(enum)
    mistaken = isinstance(value, IntEnum) and not isinstance(value, enum)
    require(known and not mistaken, f"{value!r} is not a value of {enum.__name__}")
    return enum(value)


def integers(name: str, values: Any) -> tuple[int, ...]:
    return tuple(map(int, _items(name, values, Integral, "integers")))


def reals(name: str, values: Any) -> tuple[float, ...]:
    return tuple(map(float, _items(name, values, Real, "numbers")))


def _items(name: str, values: Any, kind: type, noun: str) -> list[Any]:
    items: Iterable[Any] = values if np.iterable(values) else [None]
    items = list(items)
    require(all(isinstance(x, kind) for x in items), f"{name} must be a list of {noun}: {values}")
    return items
