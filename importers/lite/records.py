"""FlatBuffers tables, read by a description of their slots and checked against the file's size."""

# pyright: reportMissingTypeStubs=false

import mmap
import re
from collections.abc import Iterator
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from flatbuffers.table import Table

from ...dialects import ms
from ...dialects.diagnostics import MsOptError
from ...dialects.ms.core.base import require
from ..common.graph import Value

DAMAGED = "the file is truncated, damaged or not a MindSpore Lite model"

NUMBER_TYPES: dict[str, ms.DType] = {
    "bool": np.dtype("?"),
    "i8": np.dtype("i1"),
    "i32": np.dtype("<i4"),
    "i64": np.dtype("<i8"),
    "u8": np.dtype("u1"),
    "u32": np.dtype("<u4"),
    "f32": np.dtype("<f4"),
    "f64": np.dtype("<f8"),
}

_WORD = 4
"""The size of an offset, and of a vector's length."""


class Slot(NamedTuple):
    number: int
    kind: str
    default: str


@cache
def slots(layout: str) -> dict[str, Slot]:
    """Parses a table's slots, which are written in order as `name:kind=default`.

    A kind is a number type (i64 if left out), `[type]`, `str`, `table`, `[table]`, or `rows`, which
    is a matrix of integers. A name that starts with `~` has no bearing on any result.
    """
    found = enumerate(re.findall(r"([~\w]+):?([\w\[\]]*)=?(\S*)", layout))
    return {name: Slot(n, kind or "i64", default or "0") for n, (name, kind, default) in found}


class Record:
    """One table. In those that it leads to, a slot that the layout does not have is refused."""

    def __init__(self, content: bytes | mmap.mmap, position: int, layout: str) -> None:
        self._content, self._slots = content, slots(layout)
        vtable = position - self._array(position, "i32", 1).item()
        size = int.from_bytes(self._array(vtable, "u8", 2).tobytes(), "little")
        require(size >= _WORD and size % 2 == 0 and vtable + size <= len(content), DAMAGED)
        self._table: Any = Table(content, position)
        self._count = (size - _WORD) // 2

    @staticmethod
    def root(content: bytes | mmap.mmap, layout: str) -> "Record":
        return Record(content, int.from_bytes(content[:_WORD], "little"), layout)

    def require_known(self) -> None:
        for number in range(len(self._slots), self._count):
            if self._position(number):
                raise MsOptError(f"slot {number} is not supported; the file is too new, or damaged")

    def has(self, name: str) -> bool:
        return bool(self._position(self._slots[name].number))

    def number(self, name: str) -> float:
        slot = self._slots[name]
        position = self._position(slot.number)
        return self._array(position, slot.kind, 1).item() if position else _default(slot)

    def integer(self, name: str) -> int:
        return int(self.number(name))

    def integers(self, name: str) -> list[int]:
        return self._elements(name, self._slots[name].kind.strip("[]")).tolist()

    def text(self, name: str) -> str:
        return self._elements(name, "u8").tobytes().decode(errors="replace")

    def extent(self, name: str, width: int = 1) -> tuple[int, int]:
        """Where a vector's elements, of `width` bytes each, start and how many there are."""
        if not (position := self._position(self._slots[name].number)):
            return 0, 0
        start = self._follow(position)
        count: int = self._array(start, "u32", 1).item()
        require(start + _WORD + count * width <= len(self._content), DAMAGED)
        return start + _WORD, count

    def record(self, name: str, layout: str) -> "Record":
        require(self.has(name), DAMAGED)
        return self._child(self._position(self._slots[name].number), layout)

    def records(self, name: str, layout: str) -> Iterator["Record"]:
        start, count = self.extent(name, _WORD)
        return (self._child(start + _WORD * index, layout) for index in range(count))

    def attribute_values(self) -> dict[str, Value]:
        """The slots that have a bearing on results. Those that are absent have their defaults."""
        return {name: self._attribute(name) for name in self._slots if not name.startswith("~")}

    def _attribute(self, name: str) -> Value:
        kind = self._slots[name].kind
        if kind == "rows" and self.has(name):
            rows = self.record(name, "rows:[table]").records("rows", "row:[i64]")
            return tuple(number for row in rows for number in row.integers("row"))
        if kind == "rows" or kind.startswith("["):
            return tuple(self.integers(name)) if self.has(name) else ()
        return self.text(name) if kind == "str" else self.number(name)

    def _child(self, position: int, layout: str) -> "Record":
        child = Record(self._content, self._follow(position), layout)
        child.require_known()
        return child

    def _position(self, number: int) -> int:
        """Where a slot's value is, or 0 if it is absent."""
        offset: int = self._table.Offset(_WORD + 2 * number)
        return offset and self._table.Pos + offset

    def _follow(self, position: int) -> int:
        return position + self._array(position, "u32", 1).item()

    def _elements(self, name: str, kind: str) -> ms.Array:
        start, count = self.extent(name, NUMBER_TYPES[kind].itemsize)
        return self._array(start, kind, count)

    def _array(self, start: int, kind: str, count: int) -> ms.Array:
        dtype = NUMBER_TYPES[kind]
        require(0 <= start <= len(self._content) - count * dtype.itemsize, DAMAGED)
        return np.frombuffer(self._content, dtype, count, start)


def defaults(layout: str) -> dict[str, Value]:
    """What `Record.attributes` gives for an empty table."""
    return {
        name: _default(slot) if slot.kind in NUMBER_TYPES else "" if slot.kind == "str" else ()
        for name, slot in slots(layout).items()
        if not name.startswith("~")
    }


@cache
def _default(slot: Slot) -> float:
    return np.array(float(slot.default)).astype(NUMBER_TYPES[slot.kind]).item()
