"""The text of loaded functions, whose files may have been edited or upgraded since."""

import inspect
import linecache
import textwrap
from collections.abc import Callable
from typing import Any

_LINES: dict[str, list[str]] = {}


def capture(function: Callable[..., Any]) -> None:
    """Keeps the file of a function that has just been defined."""
    linecache.checkcache(file := function.__code__.co_filename)
    _LINES[file] = linecache.getlines(file, function.__globals__)


def source_of(function: Callable[..., Any]) -> str:
    code = (function := inspect.unwrap(function)).__code__
    if code.co_filename not in _LINES:
        capture(function)
    lines = _LINES[code.co_filename][code.co_firstlineno - 1 :]
    return textwrap.dedent("".join(inspect.getblock(lines)))
