"""IR as text. Reading gives every op a location, and every error one line."""

import json
import re
from io import StringIO

from xdsl.context import Context
from xdsl.dialects.builtin import IntegerAttr, ModuleOp
from xdsl.printer import Printer
from xdsl.utils.exceptions import ParseError
from xdsl.utils.hints import isa

from ...dialects.diagnostics import MsOptError
from .parser import Lines, TextParser, is_cut_short

VERSION_ATTRIBUTE = "ms.version"
VERSION = 2
"""The version of the format that saved modules are written in."""


class MalformedText(MsOptError):
    """Text that does not parse, as opposed to IR that does not verify."""


def decode(content: bytes, name: str) -> str:
    """UTF-8 or UTF-16, with or without a byte order mark, and with any kind of line end."""
    try:
        text = content.decode(json.detect_encoding(content)).lstrip("\ufeff")
    except UnicodeDecodeError as error:
        line = 1 + error.object.count(b"\n", 0, error.start)
        raise MalformedText(
            f"{name} is not UTF-8 or UTF-16 text: {error.reason} in line {line}; save it as UTF-8, "
            "or if it is a model to import, name its file, with that format's extension"
        ) from None
    return text.replace("\r\n", "\n").replace("\r", "\n")


def parse(ctx: Context, text: str, name: str, *, implicit_module: bool = True) -> ModuleOp:
    """The module in `text`, not yet verified. `name` is the path that weights are relative to."""
    if all(line.lstrip()[:2] in ("", "//") for line in text.split("\n")):
        raise MalformedText(f"{name} is empty: it holds no ops")
    lines = Lines(text, name)
    try:
        module = TextParser(ctx, text, lines).parse_text(implicit_module)
    except ParseError as error:
        # A later format may well not parse, and then its version is the cause.
        if stated := re.search(r"^[^/\n]*\bms\.version = (\d{1,9})", text, re.MULTILINE):
            _check_version(int(stated[1]), name)
        line, column = lines.place(error.span.start)
        cause = " ".join(filter(None, map(str.strip, error.msg.splitlines())))
        if is_cut_short(text, error.span.start):
            cause += " (the text ends with brackets open: is it truncated?)"
        raise MalformedText(f"{name}:{line}:{column}: {cause}") from None
    if (version := module.attributes.get(VERSION_ATTRIBUTE)) is not None:
        if not isa(version, IntegerAttr):
            raise MalformedText(f"{name}: {VERSION_ATTRIBUTE} must be an integer, not {version}")
        _check_version(version.value.data, name)
    return module


def module_text(module: ModuleOp) -> str:
    text = StringIO()
    Printer(text).print_op(module)
    return f"{text.getvalue()}\n"


def _check_version(version: int, name: str) -> None:
    if version > VERSION:
        raise MalformedText(
            f"{name} has format version {version}, but this ms-opt reads up to version {VERSION}: "
            "upgrade ms-opt"
        ) from None
