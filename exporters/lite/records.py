"""FlatBuffers tables, written by the importer's description of their slots."""

# pyright: reportMissingTypeStubs=false

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import flatbuffers
import numpy as np

from ...importers.lite.records import NUMBER_TYPES, slots

_ALIGNMENT = 16
"""Of a tensor's data, so that it can be used where it is mapped."""


@dataclass
class Table:
    layout: str
    values: Mapping[str, Any]
    """By the name of the slot. A tensor's data may be a function that gives it."""


def serialised(root: Table, identifier: bytes, size_hint: int) -> bytearray:
    builder: Any = flatbuffers.Builder(size_hint)
    builder.Finish(_table(builder, root), identifier)
    return builder.Output()


def _table(builder: Any, table: Table) -> int:
    known = {name.removeprefix("~"): slot for name, slot in slots(table.layout).items()}
    fields = [(known[name], value) for name, value in table.values.items()]
    offsets = {s: _child(builder, s.kind, x) for s, x in fields if s.kind not in NUMBER_TYPES}
    builder.StartObject(len(known))
    for slot, value in fields:
        if slot in offsets:
            builder.PrependUOffsetTRelative(offsets[slot])
        else:
            getattr(builder, f"Prepend{NUMBER_TYPES[slot.kind].name.capitalize()}")(value)
        builder.Slot(slot.number)
    return builder.EndObject()


def _child(builder: Any, kind: str, value: Any) -> int:
    if kind == "str":
        return builder.CreateString(value)
    if kind == "table":
        return _table(builder, value)
    if kind == "[table]":
        offsets = [_table(builder, each) for each in value]
        builder.StartVector(4, len(offsets), 4)
        for offset in reversed(offsets):
            builder.PrependUOffsetTRelative(offset)
        return builder.EndVector()
    if callable(value):
        value = value()
        builder.Prep(_ALIGNMENT, len(value))
    return builder.CreateNumpyVector(np.asarray(value, NUMBER_TYPES[kind.strip("[]")]))
