"""The source text of a loaded function, whose file may have been edited or upgraded since.

`inspect.getsource` goes by line number, and would then give the text of some other function.
"""

import inspect
import linecache
import textwrap
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from types import CodeType
from typing import Any

from ...dialects.diagnostics import MsOptError


def source_of(function: Callable[..., Any]) -> str:
    """The definition in the function's file that has its name and compiles to its code."""
    function = inspect.unwrap(function)
    loaded = function.__code__
    file, name = loaded.co_filename, loaded.co_qualname
    linecache.checkcache(file)
    lines = linecache.getlines(file, function.__globals__)
    # A notebook's cell cannot change, and is compiled in pieces, which gives other instructions.
    is_cell = not Path(file).exists()
    for code in _code_in("".join(lines)):
        if code.co_qualname == name and (is_cell or _meaning(code) == _meaning(loaded)):
            return textwrap.dedent("".join(inspect.getblock(lines[code.co_firstlineno - 1 :])))
    raise MsOptError(
        f"{file} no longer holds the {name} that this process loaded; start the process again"
    )


@cache
def _code_in(text: str) -> list[CodeType]:
    try:
        return list(_nested(compile(text, "<source>", "exec", dont_inherit=True)))
    except SyntaxError:
        return []


def _nested(code: CodeType) -> Iterator[CodeType]:
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield constant
            yield from _nested(constant)


def _meaning(code: CodeType) -> object:
    """What is left of compiled code without its line numbers."""
    constants = [_meaning(c) if isinstance(c, CodeType) else c for c in code.co_consts]
    return code.co_code, code.co_names, code.co_varnames, constants
