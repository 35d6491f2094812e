"""MLIR's `// expected-error` comments, for `--verify-diagnostics`."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from ..dialects.diagnostics import MsOptError

_COMMENT = re.compile(
    r"//\s*expected-error(?P<is_regex>-re)?\s*(?:@(?P<at>[-+]\d+|above|below))?\s*\{\{(?P<text>.*)\}\}"
)


class Expected(NamedTuple):
    line: int
    text: str
    is_regex: bool

    def matches(self, message: str, name: str) -> bool:
        """An error that names no line, as that of an op with a `loc` of its own, fits any."""
        parts = re.split(r"\{\{(.*?)\}\}", self.text) if self.is_regex else [self.text]
        pattern = "".join(part if i % 2 else re.escape(part) for i, part in enumerate(parts))
        place = re.search(rf"{re.escape(name)}:(\d+):\d+", message)
        try:
            return bool(re.search(pattern, message)) and (not place or int(place[1]) == self.line)
        except re.error as error:
            raise MsOptError(f"{name}:{self.line}: a bad expected-error-re: {error}") from None


def expected_errors(text: str) -> list[Expected]:
    """`@above` and `@below` pass over the lines that only hold more such comments."""
    lines, found = text.split("\n"), list[Expected]()
    for index, line in enumerate(lines):
        if comment := _COMMENT.search(line):
            step = {"above": -1, "below": 1}.get(comment["at"], 0)
            target = index + (step or int(comment["at"] or 0))
            while step and 0 <= target < len(lines) and _COMMENT.match(lines[target].lstrip()):
                target += step
            found.append(Expected(target + 1, comment["text"], bool(comment["is_regex"])))
    return found


def surprises(expected: Sequence[Expected], error: Exception | None, name: str) -> list[str]:
    """How the outcome of one module differs from what it expects. A run ends at its first error."""
    unmet = [each for each in expected if error is None or not each.matches(str(error), name)]
    lines = [f'{name}:{x.line}: expected error "{x.text}" was not produced' for x in unmet]
    is_unexpected = error is not None and len(unmet) == len(expected)
    return [f"unexpected error: {error}", *lines] if is_unexpected else lines
