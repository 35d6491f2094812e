"""The weights of one compiled model, as its kernels read them. All its shapes share them."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import numpy as np

from ....support.arrays import Array
from ....support.cache import find
from ....support.fingerprints import fingerprint
from ....support.mapping import map_file, map_in_huge_pages
from .record import Place, Record


class Weights:
    def __init__(self) -> None:
        self.places: dict[str, Place] = {}
        """By the digest of the weight."""
        self.files: dict[str, Array] = {}
        """The bytes of each file that a place names."""

    def bytes_from(self, digest: str) -> Array:
        """From the start of a weight to the end of its file."""
        file, offset = self.places[digest]
        return self.files[file][offset:]

    def adopt(self, record: Record, sources: Mapping[str, Path]) -> bool:
        """Maps what the record needs and this lacks, unless some of it is gone or has changed."""
        for digest, place in record.places.items():
            if digest not in self.places and place.file not in self.files:
                if (content := _content(place.file, sources)) is None:
                    return False
                self.files[place.file] = content
            self.places.setdefault(digest, place)
        return True


def _content(name: str, sources: Mapping[str, Path]) -> Array | None:
    with suppress(OSError):
        if name not in sources:
            return (pack := find([name], ".packed")) and mapped(pack)
        with sources[name].open("rb") as file:
            return np.frombuffer(map_file(file), np.uint8) if fingerprint(file) == name else None
    return None


def mapped(path: Path) -> Array:
    with path.open("rb") as file:
        return np.frombuffer(map_in_huge_pages(file), np.uint8)
