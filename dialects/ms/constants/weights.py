"""The files that hold a module's large constants. They are mapped, never copied."""

import json
import mmap
import os
import stat
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from math import prod
from operator import index
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

import numpy as np
from xdsl.dialects.builtin import ArrayAttr, ModuleOp
from xdsl.ir import Data, Operation
from xdsl.irdl import irdl_attr_definition
from xdsl.parser import AttrParser
from xdsl.printer import Printer
from xdsl.utils.hints import isa

from ....support.contents import why_unusable
from ....support.fingerprints import Stamp, fingerprint
from ....support.mapping import map_file
from ....support.os_errors import explained
from ...diagnostics import MsOptError
from ..core.literals import parse_bytes
from ..core.types import BF16, BOOL, Array, DType, Shape, show

_ATTRIBUTE = "ms.weights"


def safetensors_dtype(dtype: DType) -> str:
    """The name of an element type in a safetensors header."""
    special = {BOOL: "BOOL", BF16: "BF16"}
    return special.get(dtype, f"{dtype.kind.upper()}{8 * dtype.itemsize}")


class _Mapping:
    """The content of one version of a file."""

    def __init__(self, path: Path) -> None:
        with path.open("rb") as file:
            self.bytes, self.fingerprint = map_file(file), fingerprint(file)

    @cached_property
    def entries(self) -> dict[str, tuple[str, Shape, range]] | None:
        """The element type, shape and bytes of each tensor, if this is a safetensors file."""
        start = 8 + int.from_bytes(self.bytes[:8], "little")
        try:
            header: dict[str, Any] = json.loads(self.bytes[8:start])
            return {
                name: (
                    entry["dtype"],
                    tuple(map(index, entry["shape"])),
                    range(start + entry["data_offsets"][0], start + entry["data_offsets"][1]),
                )
                for name, entry in header.items()
                if name != "__metadata__"
            }
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            return None


_MAPPINGS = WeakValueDictionary[Stamp, _Mapping]()
"""Each lives as long as a `WeightsFile` that has been read through it."""


def _map(path: Path) -> _Mapping:
    if "\0" in str(path):
        raise MsOptError(f"cannot read the weights in {path}: this is not a file name")
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise MsOptError(f"cannot read the weights in {path}: this is not a regular file")
        version = Stamp.of(status)
        return _MAPPINGS.get(version) or _MAPPINGS.setdefault(version, _Mapping(path))
    except OSError as error:
        raise MsOptError(f"cannot read the weights in {path}: {explained(error)}") from error


@dataclass(frozen=True)
class WeightsFile:
    """A safetensors file, or an imported model's own file."""

    path: Path
    fingerprint: str | None = None
    """The start of the content's SHA-256. Without one, any content is accepted."""

    @staticmethod
    def at(path: Path) -> "WeightsFile":
        """The file as it is now."""
        mapping = _map(path := path.absolute())
        vars(file := WeightsFile(path, mapping.fingerprint))["_held"] = mapping
        return file

    def __reduce__(self) -> tuple[object, ...]:
        return WeightsFile, (self.path, self.fingerprint)

    def pinned(self) -> "WeightsFile":
        """With a fingerprint: the file's as it is now, if this has none."""
        return self if self.fingerprint else WeightsFile.at(self.path)

    def content(self) -> bytes | mmap.mmap:
        return self._mapping().bytes

    def read(self, name: str, offset: int | None, shape: Shape, dtype: DType) -> Array:
        """A read-only view of the tensor at `offset`, or else of the safetensors entry `name`."""
        content, count = self.content(), prod(shape)
        if offset is None:
            offset = self._find(name, shape, dtype)
        if not 0 <= offset <= len(content) - count * dtype.itemsize:
            raise MsOptError(f'{self.path} is too short to hold the weight "{name}"')
        return np.frombuffer(content, dtype, count, offset).reshape(shape)

    def _mapping(self) -> _Mapping:
        mapping = vars(self)["_held"] = _map(self.path)
        if self.fingerprint != mapping.fingerprint and (why := why_unusable(mapping.bytes)):
            raise MsOptError(f"cannot read the weights in {self.path}: {why}")
        if self.fingerprint not in (None, mapping.fingerprint):
            raise MsOptError(
                f"the weights in {self.path} do not belong to this module: their fingerprint "
                f"is {mapping.fingerprint}, not {self.fingerprint}"
            )
        return mapping

    def _find(self, name: str, shape: Shape, dtype: DType) -> int:
        if (entries := self._mapping().entries) is None:
            raise MsOptError(f"{self.path} is truncated, damaged or not a safetensors file")
        if name not in entries:
            raise MsOptError(f'{self.path} has no weight "{name}"')
        found_dtype, found_shape, span = entries[name]
        if (found_dtype, found_shape) != (safetensors_dtype(dtype), shape):
            raise MsOptError(
                f'the weight "{name}" in {self.path} is {found_dtype}{show(found_shape)}, '
                f"not {safetensors_dtype(dtype)}{show(shape)}"
            )
        if span.stop - span.start != prod(shape) * dtype.itemsize:
            raise MsOptError(f'{self.path} is damaged: the offsets of "{name}" do not fit its type')
        return span.start


@irdl_attr_definition
class WeightsAttr(Data[WeightsFile]):
    """`#ms.weights<"path", "fingerprint">`. A relative path starts at the folder of the text."""

    name = "ms.weights"

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> WeightsFile:
        with parser.in_angle_brackets():
            path = os.fsdecode(parse_bytes(parser))
            has_fingerprint = parser.parse_optional_punctuation(",")
            fingerprint = parser.parse_str_literal() if has_fingerprint else None
        text = Path(parser.lexer.input.name)
        # A link to the text may have a link to the weights beside it, as in Hugging Face's cache.
        folders = (
            [text.resolve().parent, text.absolute().parent] if text.is_file() else [Path.cwd()]
        )
        found = (folder for folder in folders if os.path.lexists(folder / path))
        return WeightsFile(next(found, folders[0]) / path, fingerprint)

    def print_parameter(self, printer: Printer) -> None:
        with printer.in_angle_brackets():
            printer.print_bytes_literal(os.fsencode(self.data.path))
            if self.data.fingerprint is not None:
                printer.print_string(", ")
                printer.print_string_literal(self.data.fingerprint)


def weights_files(op: Operation) -> tuple[WeightsFile, ...]:
    """The files of the module that holds `op`, or that is `op`."""
    scope: Operation | None = op
    while scope is not None:
        if isa(files := scope.attributes.get(_ATTRIBUTE), ArrayAttr[WeightsAttr]):
            return tuple(file.data for file in files)
        scope = scope.parent_op()
    return ()


def weights_paths(op: Operation) -> list[Path]:
    return [file.path for file in weights_files(op)]


def set_weights_files(module: ModuleOp, files: Sequence[WeightsFile]) -> None:
    if files:
        module.attributes[_ATTRIBUTE] = ArrayAttr(map(WeightsAttr, files))
    else:
        module.attributes.pop(_ATTRIBUTE, None)
