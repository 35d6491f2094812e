"""Parses a protobuf model without reading or copying its weights.

The protobuf library copies every field. So it gets a skeleton of the file, in which each tensor's
`raw_data` holds only the offset and length of the real bytes.
"""

import mmap
import struct
from functools import cache
from typing import TypeVar

from google.protobuf.descriptor import Descriptor, FieldDescriptor
from google.protobuf.message import DecodeError, Message

from ...dialects import ms
from ...dialects.diagnostics import MsOptError
from ...support.limits import MAX_MESSAGE_DEPTH
from .files import Span

M = TypeVar("M", bound=Message)

_VARINT, _DELIMITED = 0, 2
_FIXED_SIZES = {1: 8, 5: 4}
_SPAN = struct.Struct("<QQ")

# Packed lists of floats have the same bytes as raw data.
_ELEMENT_FIELDS = ("raw_data", "float_data", "double_data")


def parse_skeleton(message: M, file: ms.WeightsFile, format_name: str) -> M:
    """Fills `message` from `file`. Pass each tensor's `raw_data` to `embedded_span`."""
    content = file.content()
    descriptor = message.DESCRIPTOR
    assert isinstance(descriptor, Descriptor)
    try:
        message.ParseFromString(_skeleton(content, 0, len(content), descriptor, 0))
    except DecodeError as error:
        raise MsOptError(f"the file is truncated, damaged or not {format_name}: {error}") from None
    return message


def embedded_span(file: ms.WeightsFile, raw_data: bytes) -> Span:
    """Where the bytes are that the `raw_data` of a skeleton stands for."""
    return Span(file, *_SPAN.unpack(raw_data)) if raw_data else Span(file, 0, 0)


def _skeleton(data: bytes | mmap.mmap, at: int, end: int, kind: Descriptor, depth: int) -> bytes:
    if depth > MAX_MESSAGE_DEPTH:
        raise DecodeError(f"messages nest more than {MAX_MESSAGE_DEPTH} deep at byte {at}")
    shallow = 2 * (MAX_MESSAGE_DEPTH - depth)  # Fewer bytes cannot nest too deep.
    parts: list[bytes] = []
    while at < end:
        start = at
        number, wire_type, body, at = _read_field(data, at, end)
        field = kind.fields_by_number.get(number)
        if field is None or wire_type != _DELIMITED:
            parts.append(data[start:at])
        elif field.name in _ELEMENT_FIELDS:
            raw_data = kind.fields_by_name["raw_data"].number
            parts.append(_delimited(raw_data, _SPAN.pack(body, at - body)))
        elif at - body < shallow and _is_plain(field) and (whole := data[start:at]).isascii():
            parts.append(whole)  # Most of a graph is short names and shapes.
        elif (inner := field.message_type) is not None:
            parts.append(_delimited(number, _skeleton(data, body, at, inner, depth + 1)))
        elif field.type == FieldDescriptor.TYPE_STRING:
            # The library would hand back a name that is not UTF-8 as bytes.
            text = data[body:at].decode(errors="backslashreplace")
            parts.append(_delimited(number, text.encode()))
        else:
            parts.append(data[start:at])
    return b"".join(parts)


@cache
def _is_plain(field: FieldDescriptor) -> bool:
    """Whether no tensor's elements can be inside it."""
    seen, pending = set[FieldDescriptor](), [field]
    while pending:
        if (each := pending.pop()) not in seen:
            seen.add(each)
            pending += () if each.message_type is None else each.message_type.fields
    return not any(each.name in _ELEMENT_FIELDS for each in seen)


def _read_field(data: bytes | mmap.mmap, start: int, end: int) -> tuple[int, int, int, int]:
    """A field's number and wire type, and where its value starts and stops."""
    tag, body = _read_varint(data, start, end)
    number, wire_type = divmod(tag, 8)
    if wire_type == _VARINT:
        stop = _read_varint(data, body, end)[1]
    elif wire_type == _DELIMITED:
        length, body = _read_varint(data, body, end)
        stop = body + length
    elif wire_type in _FIXED_SIZES:
        stop = body + _FIXED_SIZES[wire_type]
    else:
        raise DecodeError(f"no field starts at byte {start}")
    if stop > end:
        raise DecodeError(f"the field at byte {start} is cut short by {stop - end} bytes")
    return number, wire_type, body, stop


def _read_varint(data: bytes | mmap.mmap, start: int, end: int) -> tuple[int, int]:
    if start < end and (byte := data[start]) < 0x80:
        return byte, start + 1
    value = 0
    for index, byte in enumerate(data[start : min(start + 10, end)]):
        value |= (byte & 0x7F) << (7 * index)
        if byte < 0x80:
            return value, start + index + 1
    raise DecodeError(f"the number at byte {start} does not end")


def _delimited(number: int, payload: bytes) -> bytes:
    return _varint(number * 8 + _DELIMITED) + _varint(len(payload)) + payload


def _varint(value: int) -> bytes:
    encoded = bytearray()
    while value >= 0x80:
        encoded.append(value & 0x7F | 0x80)
        value >>= 7
    encoded.append(value)
    return bytes(encoded)
