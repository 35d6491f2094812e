"""A model's own file and its external data files, and the constants that lie in them."""

import os
import stat
from collections.abc import Generator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from math import prod
from pathlib import Path

from ...dialects import ms
from ...dialects.diagnostics import MsOptError
from ...dialects.ms.builders import check_constant_shape
from ...dialects.ms.constants.data import INLINE_LIMIT, has_one_value
from ...dialects.ms.core.base import require
from ...support.contents import why_unusable
from ...support.places import place


@dataclass(frozen=True)
class Span:
    """Where the elements of a tensor lie. A length of None is as many bytes as they need."""

    file: ms.WeightsFile
    offset: int
    length: int | None


_read = ContextVar[dict[Path, ms.WeightsFile]]("files read")


@contextmanager
def files_read() -> Generator[dict[Path, ms.WeightsFile]]:
    """Collects every file that the imports inside read, by the path that led to it."""
    token = _read.set({})
    try:
        yield _read.get()
    finally:
        _read.reset(token)


def depends_on_code(plugin: object) -> None:
    """Has the model count as read from a plug-in too, whose changes the cache could not notice."""
    path = Path(f"<{plugin.__module__}>")
    _read.get({})[path] = ms.WeightsFile(path, None)


class ModelFiles:
    """Maps the files of one model, and numbers those that its constants refer to."""

    def __init__(self, path: Path) -> None:
        self.model = _read.get({})[path.absolute()] = _open(path)
        self.used: list[ms.WeightsFile] = []
        self._given_folder, self._folder = path.parent.absolute(), path.parent.resolve()
        self._linked_folder = path.resolve().parent
        self._external: dict[str, ms.WeightsFile] = {}

    def external(self, location: str) -> ms.WeightsFile:
        """The data file at `location`, which must be in the model's folder or below it.

        If the model is a link, the data may be a link to a file beside the model's target. That
        is how Hugging Face's cache holds both.
        """
        if location not in self._external:
            with place(f'external data "{location}"'):
                require("\0" not in location, "this is not a file name")
                named = Path(os.path.normpath(self._folder / location))
                path = Path(os.path.realpath(self._folder / location))
                require(
                    named.is_relative_to(self._folder)
                    and (path.is_relative_to(self._folder) or path.parent == self._linked_folder),
                    "it is outside the model's folder",
                )
                self._external[location] = _open(path)
                _read.get({})[self._given_folder / location] = self._external[location]
        return self._external[location]

    def constant(self, name: str, shape: ms.Shape, dtype: ms.DType, span: Span) -> ms.TensorData:
        """The tensor in `span`: inline if it is small or has one value, and else by reference."""
        check_constant_shape(shape)
        needed = prod(shape) * dtype.itemsize
        require(
            span.length in (None, needed),
            f"{ms.tensor(shape, dtype)} takes {needed} bytes, but has {span.length}",
        )
        array = span.file.read(name, span.offset, shape, dtype)
        if array.size <= INLINE_LIMIT or has_one_value(array):
            return ms.Inline.of(array)
        if span.file not in self.used:
            self.used.append(span.file)
        return ms.Stored(shape, dtype, name, self.used.index(span.file), span.offset)


def _open(path: Path) -> ms.WeightsFile:
    try:
        require(stat.S_ISREG(path.stat().st_mode), "this is not a regular file")
    except OSError as error:
        raise MsOptError(f"cannot read the file: {error.strerror}") from None
    file = ms.WeightsFile.at(path)
    if why := why_unusable(file.content()):
        raise MsOptError(why)
    return file
