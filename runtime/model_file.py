"""A model's file, which is read only if the cache lacks what is needed of it.

The cache knows a model by the contents of its files, and not by where they lie. One entry lists the
files that the model's own leads to, and their fingerprints name all the others.
"""

import gc
import json
import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, TypeVar

from .. import support
from ..support.arrays import Shape, dtype_named
from ..support.cache import UnwritableCache, code_version, find, store
from ..support.collector import collecting_rarely
from ..support.fingerprints import KNOWN, Stamp, fingerprint
from ..support.image_input import ImageInput
from .inputs import Input, Output, Signature

if TYPE_CHECKING:
    from xdsl.dialects.builtin import ModuleOp

    from .source import Source

T = TypeVar("T", Input, Output)

_REMEMBERED_BYTES = 1 << 20
"""A smaller file is hashed as soon as its fingerprint is looked up."""


class Contents(NamedTuple):
    """What a module is made from."""

    key: list[str]
    files: dict[str, Path]
    """By fingerprint."""

    def and_also(self, *settings: str) -> "Contents":
        return self._replace(key=[*self.key, *settings])

    def has(self, fingerprints: Iterable[str | None]) -> bool:
        """Whether these are its files, in order."""
        return list(dict.fromkeys(fingerprints)) == list(self.files)


class ModelFile:
    """A `Source`."""

    def __init__(
        self,
        path: Path,
        input_shapes: Mapping[str, Shape],
        keep: Sequence[str] = (),
        dims: Mapping[str, int] | None = None,
        part: str | None = None,
        image_input: ImageInput | None = None,
    ) -> None:
        """With a `part`, the model is a decoder, and stands for that function of its step."""
        self.path: Path | None = path
        self.signature: Signature
        self.contents: Contents | None = None
        """None if the cache cannot know the model: it comes through a pipe, or needs a plug-in."""
        self.files: list[Path] = []
        """All that it is read from."""
        self._given, self._absolute, self._shapes = path, path.absolute(), input_shapes
        self._keep, self._dims = list(keep), dict(dims or {})
        self._part, self._image_input = part, image_input
        self._source: Source | None = None
        # With any trouble here, the model is read and speaks for itself.
        with suppress(OSError):
            if self._recall():
                return
        self._source, fingerprints = self._read(path)
        self.signature, self.files = self._source.signature, list(fingerprints)
        with suppress(OSError, UnwritableCache):
            self._remember(fingerprints)

    def module(self, shapes: Sequence[Shape] | None, optional: Sequence[str] = ()) -> "ModuleOp":
        if self._source is None:
            assert self.contents is not None
            is_here = self._given.absolute() == self._absolute
            source, fingerprints = self._read(self._given if is_here else self._absolute)
            if not self.contents.has(fingerprints.values()):
                raise support.ChangedFileError(
                    f"{self._given} has changed since the model was compiled"
                )
            self._source = source
        module = self._source.module(shapes, optional)
        self.signature = self._source.signature
        return module

    def close(self) -> None:
        """Unmaps the files, which are read again if another build needs them."""
        if self.contents and self._source:
            self._source = None
            gc.collect()  # IR is full of cycles.

    def __getstate__(self) -> dict[str, object]:
        """Another process finds the model in the cache, or else reads the same files."""
        return {**vars(self), "_source": None if self.contents else self._source}

    def _read(self, path: Path) -> tuple["Source", dict[Path, str | None]]:
        from .image_source import with_image_input
        from .source import open_file

        with collecting_rarely():
            source, fingerprints = open_file(path, self._shapes, self._keep, self._dims, self._part)
        return with_image_input(source, self._image_input), fingerprints

    def _recall(self) -> bool:
        if (listing := find(self._listing_key(), ".json")) is None:
            return False
        others = (self._absolute.parent / name for name in json.loads(listing.read_bytes()))
        contents = self._contents(files := [self._absolute, *others])
        if (inputs := find(contents.key, ".json")) is None:
            return False
        self.contents, self.files = contents, files
        required, optional, outputs = json.loads(inputs.read_bytes())
        self.signature = Signature(
            tuple(_from_json(Input, *x) for x in required),
            {at: _from_json(Input, *x) for at, x in optional},
            tuple(_from_json(Output, *x) for x in outputs),
        )
        return True

    def _remember(self, fingerprints: Mapping[Path, str | None]) -> None:
        folder, others = self._absolute.parent, [x for x in fingerprints if x != self._absolute]
        names = [os.path.relpath(file, folder) for file in others]
        contents = self._contents([self._absolute, *(folder / name for name in names)])
        if not contents.has(fingerprints.values()):
            return  # A file has just changed, or more are still to be read.
        self.contents = contents
        required, optional, outputs = self.signature
        by_position = [(at, _to_json(x)) for at, x in optional.items()]
        inputs = json.dumps([[*map(_to_json, required)], by_position, [*map(_to_json, outputs)]])
        store(contents.key, ".json", lambda new: new.write_text(inputs))
        store(self._listing_key(), ".json", lambda new: new.write_text(json.dumps(names)))

    def _listing_key(self) -> list[str]:
        return [code_version(), self._given.suffix.lower(), _fingerprint(self._absolute)]

    def _contents(self, files: Iterable[Path]) -> Contents:
        """Where links lead is part of it, since importing refuses data outside a model's folder."""
        # The messages of a model that is text name places in it.
        is_text = self._given.suffix.lower() == ".mlir"
        key = [
            *self._listing_key(),
            str(self._given) if is_text else "",
            repr(self._shapes),
            repr(self._keep),
            repr(self._dims),
            repr(self._part),
            repr(self._image_input),
        ]
        folders = self._absolute.parent.resolve(), self._absolute.resolve().parent
        by_fingerprint: dict[str, Path] = {}
        for file in files:
            by_fingerprint[found := _fingerprint(file)] = real = file.resolve()
            key += [found, *(os.path.relpath(real, x) for x in folders if file != self._absolute)]
        return Contents(key, by_fingerprint)


def _to_json(tensor: Input | Output) -> object:
    return tensor.name, tensor.dims, tensor.dtype.name


def _from_json(kind: type[T], name: str, dims: list[int | str], dtype: str) -> T:
    return kind.with_dims(name, dims, dtype_named(dtype))


def _fingerprint(path: Path) -> str:
    """That of a large file is kept in the cache, under the file's stamp."""
    if not path.is_file():
        raise FileNotFoundError(path)
    with path.open("rb") as file:
        stamp = Stamp.of(os.fstat(file.fileno()))
        if stamp.size < _REMEMBERED_BYTES:
            return fingerprint(file)
        if entry := find(key := [repr(stamp)], ".sha"):
            return KNOWN.setdefault(stamp, entry.read_text())
        found = fingerprint(file)
    if stamp in KNOWN:
        with suppress(UnwritableCache):
            store(key, ".sha", lambda new: new.write_text(found))
    return found
