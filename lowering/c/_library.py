"""The kernel library's C files, joined into one text that includes none of them."""

import re
from functools import cache
from pathlib import Path

_FOLDER = Path(__file__).parent / "csrc"
_INCLUDE = re.compile(r'^#include "(.+)"\n', re.MULTILINE)


def _joined(names: list[str]) -> str:
    seen: set[str] = set()

    def expand(name: str) -> str:
        if name in seen:
            return ""
        seen.add(name)
        text = (_FOLDER / name).read_text(encoding="utf-8")
        return _INCLUDE.sub(lambda match: expand(match[1]), text)

    return "\n".join(map(expand, names))


@cache
def library_header() -> str:
    """What a program needs to call a library that was built apart from it."""
    return _joined(["kernels.h", "scalar.h"])


@cache
def library_source() -> str:
    """The header and every kernel."""
    return _joined(["kernels.h", "scalar.h", *sorted(path.name for path in _FOLDER.glob("*.c"))])
