"""xDSL's parser, with all of MLIR's locations, a place for every op and error, and limits."""

import re
import struct
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from math import prod

from xdsl.context import Context
from xdsl.dialects.builtin import (
    AnyFloat,
    ComplexType,
    FileLineColLoc,
    FusedLoc,
    IndexType,
    IntAttr,
    IntegerType,
    LocationAttr,
    ModuleOp,
    NoneAttr,
    StringAttr,
    UnknownLoc,
)
from xdsl.ir import Attribute, Operation, Region
from xdsl.parser import AttrParser, ForwardDeclaredValue, Parser, ParserState
from xdsl.utils.exceptions import DiagnosticException, ParseError
from xdsl.utils.lexer import Input, Span
from xdsl.utils.mlir_lexer import MLIRLexer, MLIRToken, MLIRTokenKind, StringLiteral

from ...dialects.ms.core.types import check_shape
from ...support.limits import MAX_BRACKET_DEPTH, MAX_DENSE_SPLAT

_STRING = re.compile(r'"(?:[^"\\\n\v\f]++|\\(?:["nt\\]|[0-9A-Fa-f]{2}))*+"')
_BRACKETS = re.compile(_STRING.pattern + r"|//.*|->|[<>]=|(?P<open>[(\[{<])|(?P<close>[)\]}>])")
_LOCATION_ALIAS = re.compile(r"^[ \t]*(#[\w$.-]+)\s*=\s*loc\(", re.MULTILINE)


def _depths(text: str) -> Iterator[tuple[int, int]]:
    """The position of each bracket, and how many are open after it."""
    depth = 0
    for match in _BRACKETS.finditer(text):
        if match.lastgroup:
            depth += 1 if match.lastgroup == "open" else -1
            yield match.start(), depth


def is_cut_short(text: str, position: int) -> bool:
    """Whether this is in the last line of a text that leaves a bracket open."""
    depths = [0, *(depth for _, depth in _depths(text))]
    return depths[-1] > 0 and "\n" not in text[position:].rstrip()


class Lines:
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


class _Lexer(MLIRLexer):
    def _lex_string_literal(self, start_pos: int) -> MLIRToken:
        """xDSL takes exponential time to refuse a string, and takes escaped UTF-8 for bytes."""
        if not _STRING.match(self.input.content, start_pos):
            start = Span(start_pos, start_pos + 1, self.input)
            raise ParseError(start, "this string is not closed, or has an unknown escape")
        token = super()._lex_string_literal(start_pos)
        if token.kind is MLIRTokenKind.BYTES_LIT:
            with suppress(UnicodeDecodeError):
                StringLiteral.from_span(token.span).bytes_contents.decode()
                token.kind = MLIRTokenKind.STRING_LIT
        return token


class _DenseElement(Parser._TensorLiteralElement):  # pyright: ignore[reportPrivateUsage]
    def to_type(self, parser: AttrParser, type: AnyFloat | IntegerType | IndexType | ComplexType):
        """MLIR writes an infinity as its bits, which xDSL would take for a large integer."""
        if isinstance(type, AnyFloat) and self.span.text.startswith("0x"):
            bits = int(self.span.text, 16).to_bytes(type.compile_time_size, "little")
            return type.unpack(bits, 1)[0]
        return super().to_type(parser, type)


class TextParser(Parser):
    _TensorLiteralElement = _DenseElement  # pyright: ignore[reportAssignmentType]

    def __init__(self, ctx: Context, text: str, lines: Lines) -> None:
        super().__init__(ctx, "")
        self._parser_state = ParserState(_Lexer(Input(text, lines.name)))
        self._text, self._lines = text, lines
        self._read_ahead: dict[str, LocationAttr] = {}

    def parse_text(self, implicit_module: bool) -> ModuleOp:
        """Like `parse_module`, which lets all sorts of errors through without their place."""
        self._check_brackets()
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
            struct.error,
        ) as error:
            self.raise_error(str(error).partition("\n")[0] or "this cannot be read")

    def parse_operation(self) -> Operation:
        start = self.pos
        op = super().parse_operation()
        # One that the op's own region defines has been ticked off, but not replaced.
        for index, x in enumerate(op.operands):
            if isinstance(x, ForwardDeclaredValue) and not any(
                x in pending.values() for pending in self.forward_ssa_references.values()
            ):
                self.raise_error(f"operand {index} is used before it is defined", start)
        if isinstance(op.location, UnknownLoc):
            op.location = self._lines.location(start)
        return op

    def parse_region(self, arguments: Sequence[Parser.Argument] | None = None) -> Region:
        """xDSL prints the location of an `scf.while` twice, and first in front of its regions."""
        self.parse_optional_location()
        return super().parse_region(arguments)

    def parse_ranked_shape(self) -> tuple[list[int], Attribute]:
        shape, element = super().parse_ranked_shape()
        check_shape(shape)
        return shape, element

    def _parse_dense_literal_type(self):
        """The text bounds the elements that are written out, but not one that is repeated."""
        found = super()._parse_dense_literal_type()
        if prod(found.get_shape()) > max(MAX_DENSE_SPLAT, len(self._text)):
            self.raise_error(
                f"a dense<> of {found} is above the limit of {MAX_DENSE_SPLAT} elements; "
                "use ms.constant"
            )
        return found

    def _check_brackets(self) -> None:
        for position, depth in _depths(self._text):
            if depth > MAX_BRACKET_DEPTH:
                message = f"the nesting is too deep: the limit is {MAX_BRACKET_DEPTH} brackets"
                self.raise_error(message, position)

    def _parse_location(self) -> LocationAttr:
        """Adds what `mlir-opt` prints: aliases that are defined later, metadata, and ranges."""
        if (token := self._current_token).kind is MLIRTokenKind.HASH_IDENT:
            if token.text not in self.attribute_aliases and token.text in self._alias_positions:
                return self._parse_later_alias()
        elif self.parse_optional_keyword("fused"):
            if self.parse_optional_punctuation("<"):
                self.parse_attribute()  # xDSL could not read it again, so it is not kept.
                self.parse_punctuation(">")
            parts = self.parse_comma_separated_list(self.Delimiter.SQUARE, self._parse_location)
            return FusedLoc(tuple(parts), NoneAttr())
        location = super()._parse_location()
        if isinstance(location, FileLineColLoc) and self.parse_optional_keyword("to"):
            self.parse_optional_integer()
            self.parse_punctuation(":")
            self.parse_integer()
        return location

    @cached_property
    def _alias_positions(self) -> dict[str, int]:
        return {match[1]: match.end() for match in _LOCATION_ALIAS.finditer(self._text)}

    def _parse_later_alias(self) -> LocationAttr:
        name = self._consume_token().text
        if name not in self._read_ahead:
            back = self.pos
            self._resume_from(self._alias_positions[name])
            self._read_ahead[name] = self._parse_location()
            self._resume_from(back)
        return self._read_ahead[name]
