"""IR as text. Reading gives every op a location, and every error one line."""

import codecs
import re
from bisect import bisect_right
from contextlib import suppress
from io import StringIO

from xdsl.context import Context
from xdsl.dialects.builtin import (
    FileLineColLoc,
    IntAttr,
    IntegerAttr,
    ModuleOp,
    StringAttr,
    UnknownLoc,
)
from xdsl.ir import Operation
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.utils.exceptions import DiagnosticException, ParseError
from xdsl.utils.hints import isa
from xdsl.utils.mlir_lexer import MLIRTokenKind, StringLiteral

from ..dialects.diagnostics import MsOptError

VERSION_ATTRIBUTE = "ms.version"
VERSION = 1
"""The version of the format that saved modules are written in."""


class MalformedText(MsOptError):
    """Text that does not parse, as opposed to IR that does not verify."""


def decode(content: bytes, name: str) -> str:
    """UTF-8 or UTF-16, with or without a byte order mark, and with any kind of line end."""
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        encoding = "utf-16"
    elif content[:2].count(0) == 1:
        encoding = "utf-16-le" if content[0] else "utf-16-be"
    else:
        encoding = "utf-8-sig"
    try:
        return content.decode(encoding).replace("\r\n", "\n").replace("\r", "\n")
    except UnicodeDecodeError as error:
        raise MalformedText(
            f"{name} is not UTF-8 or UTF-16 text: {error.reason} at byte {error.start}"
        ) from None


def parse(ctx: Context, text: str, name: str, *, implicit_module: bool = True) -> ModuleOp:
    """The module in `text`, not yet verified. `name` is the path that weights are relative to."""
    if all(line.lstrip()[:2] in ("", "//") for line in text.split("\n")):
        raise MalformedText(f"{name} is empty: it holds no ops")
    lines = _Lines(text, name)
    try:
        module = _Parser(ctx, text, lines).parse_text(implicit_module)
    except ParseError as error:
        # A later format may well not parse, and then its version is the cause.
        if stated := re.search(r"^[^/\n]*\bms\.version = (\d{1,9})", text, re.MULTILINE):
            _check_version(int(stated[1]), name)
        line, column = lines.place(error.span.start)
        raise MalformedText(f"{name}:{line}:{column}: {error.msg}") from None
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


class _Lines:
    """Finds lines by bisection. xDSL counts from the start of the text each time."""

    def __init__(self, text: str, name: str) -> None:
        self.name = name
        self._filename = StringAttr(name.encode(errors="replace").decode())
        self._starts = [0, *(match.end() for match in re.finditer("\n", text))]

    def place(self, position: int) -> tuple[int, int]:
        line = bisect_right(self._starts, position)
        return line, position - self._starts[line - 1] + 1

    def location(self, position: int) -> FileLineColLoc:
        line, column = self.place(position)
        return FileLineColLoc(self._filename, IntAttr(line), IntAttr(column))


class _Parser(Parser):
    def __init__(self, ctx: Context, text: str, lines: _Lines) -> None:
        super().__init__(ctx, text, lines.name)
        self._lines = lines

    def parse_text(self, implicit_module: bool) -> ModuleOp:
        """Like `parse_module`, which lets all sorts of errors through without their place."""
        try:
            return self.parse_module(implicit_module)
        except RecursionError:
            self.raise_error("the nesting is too deep")
        except (
            DiagnosticException,
            ArithmeticError,
            AssertionError,
            LookupError,
            NotImplementedError,
            ValueError,
        ) as error:
            self.raise_error(str(error).partition("\n")[0] or "this cannot be read")

    def parse_operation(self) -> Operation:
        start = self.pos
        op = super().parse_operation()
        if isinstance(op.location, UnknownLoc):
            op.location = self._lines.location(start)
        return op

    def _consume_token(self, expected_kind: MLIRTokenKind | None = None):
        """xDSL prints a non-ASCII string with escapes, and then takes it for bytes."""
        consumed = super()._consume_token(expected_kind)
        if (token := self._current_token).kind is MLIRTokenKind.BYTES_LIT:
            with suppress(UnicodeDecodeError):
                StringLiteral.from_span(token.span).bytes_contents.decode()
                token.kind = MLIRTokenKind.STRING_LIT
        return consumed
