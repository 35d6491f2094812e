"""The converters that other packages add to an importer."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from importlib.metadata import entry_points

from .files import depends_on_code
from .node import Converter

GROUP = "ms_opt.converters"
"""The entry points. Each is named for a format, and gives a `Converters`."""


class WithPlugins(Mapping[str, Converter]):
    """A format's own converters, and then those of plug-ins, which are loaded only if need be."""

    def __init__(self, format: str, own: Mapping[str, Converter]) -> None:
        self._format, self._own = format, own

    @cached_property
    def _added(self) -> dict[str, Converter]:
        tables = (entry.load() for entry in entry_points(group=GROUP, name=self._format))
        return {op: converter for table in tables for op, converter in table.items()}

    def __getitem__(self, op: str) -> Converter:
        if op in self._own:
            return self._own[op]
        depends_on_code(converter := self._added[op])
        return converter

    def __iter__(self) -> Iterator[str]:
        return iter({**self._added, **self._own})

    def __len__(self) -> int:
        return sum(1 for _ in self)
