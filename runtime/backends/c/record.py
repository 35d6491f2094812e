"""All that it takes to run a program that has been built, as the cache keeps it."""

import json
from contextlib import suppress
from typing import NamedTuple

from ....support.cache import UnwritableCache, find, store


class Place(NamedTuple):
    """Where a weight lies: in a pack of the cache, or in one of the model's own files."""

    file: str
    """The key of the pack, or the fingerprint of the file."""
    offset: int


class Record(NamedTuple):
    program: str
    """The name of its library."""
    arena_bytes: int
    input_count: int
    outputs: list[tuple[list[int], str]]
    """The shape and the element type of each. The parameters that it assigns come last."""
    weights: list[str]
    """The digest of each, in the program's order."""
    parameters: dict[str, str]
    """The digest of the initial value of each parameter that it assigns."""
    places: dict[str, Place]
    """By digest."""
    sources: list[str]
    """The fingerprints of the model's files that hold weights."""

    @staticmethod
    def find(key: list[str]) -> "Record | None":
        if (path := find(key, ".json")) is None:
            return None
        record = Record(**json.loads(path.read_bytes()))
        return record._replace(places={key: Place(*at) for key, at in record.places.items()})

    def store(self, key: list[str]) -> None:
        with suppress(UnwritableCache):
            store(key, ".json", lambda new: new.write_text(json.dumps(self._asdict())))
