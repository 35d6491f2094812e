"""Names for the nodes and the tensors of an exported model."""

from collections import Counter
from collections.abc import Iterable

from xdsl.ir import Operation

from ..dialects.diagnostics import source_name


def stem_of(op: Operation) -> str:
    """Its name in the source model, or else in the text, or else its kind."""
    hint = op.results[0].name_hint if op.results else None
    return source_name(op) or hint or op.name.partition(".")[2]


class UniqueNames:
    def __init__(self, taken: Iterable[str], separator: str = "_") -> None:
        self._taken, self._separator, self._counts = set(taken), separator, Counter[str]()

    def __call__(self, stem: str) -> str:
        name = stem
        while name in self._taken:
            self._counts[stem] += 1
            name = f"{stem}{self._separator}{self._counts[stem]}"
        self._taken.add(name)
        return name
