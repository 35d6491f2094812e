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


class Sizing(NamedTuple):
    """How a call binds a program's symbolic sizes."""

    sources: list[tuple[int, int]]
    """For each symbol that is given, the input and the axis that has it."""
    dependent: list[tuple[int, int, int, str]]
    """Each other symbolic axis, with the number of its formula and the words that demand it."""
    binds_symbols: bool
    """Whether a run does."""
    counted: int
    """How many sizes follow from data."""


class Record(NamedTuple):
    program: str
    """The name of its library."""
    needs_extra_kernels: bool
    arena_bytes: int
    inputs: list[list[int | None]]
    """The shape of each, with None for a symbolic size."""
    outputs: list[tuple[list[int], str]]
    """The shape and the element type of each. The parameters that it assigns come last.

    With a `sizing`, each size is the number of a formula.
    """
    sizing: Sizing | None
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
        places = {key: Place(*at) for key, at in record.places.items()}
        return record._replace(places=places, sizing=record.sizing and Sizing(*record.sizing))

    def store(self, key: list[str]) -> None:
        with suppress(UnwritableCache):
            store(key, ".json", lambda new: new.write_text(json.dumps(self._asdict())))
