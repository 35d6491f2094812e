"""Symbolic sizes as text, and the attributes that hold them."""

import re
from collections.abc import Callable
from typing import TypeVar

from xdsl.dialects.builtin import DYNAMIC_INDEX
from xdsl.ir import Data
from xdsl.irdl import irdl_attr_definition
from xdsl.parser import AttrParser
from xdsl.printer import Printer

from .dims import Dim, Dims, is_at_most, minimum, symbol
from .guards import Guard

T = TypeVar("T")


def symbol_name(text: str) -> str:
    """The name of a symbol that comes closest to a file's name for an axis."""
    name = re.sub(r"\W+", "_", text, flags=re.ASCII).strip("_")
    return name if name[:1].isalpha() and name not in ("floordiv", "min") else f"size_{name}"


def parse_dim(parser: AttrParser) -> Dim:
    """Sums and differences of products, `floordiv`s, `min(a, b)`s, names and integers."""
    total = _parse_term(parser)
    while True:
        if parser.parse_optional_punctuation("+"):
            total += _parse_term(parser)
        elif parser.parse_optional_punctuation("-"):
            total -= _parse_term(parser)
        else:
            return total


def _parse_term(parser: AttrParser) -> Dim:
    term = _parse_factor(parser)
    while True:
        if parser.parse_optional_punctuation("*"):
            term *= _parse_factor(parser)
        elif parser.parse_optional_keyword("floordiv"):
            if is_at_most(divisor := _parse_factor(parser), 0):
                parser.raise_error(f"a divisor must be positive, not {divisor}")
            term //= divisor
        else:
            return term


def _parse_factor(parser: AttrParser) -> Dim:
    if parser.parse_optional_punctuation("-"):
        return -_parse_factor(parser)
    if parser.parse_optional_punctuation("("):
        dim = parse_dim(parser)
        parser.parse_punctuation(")")
        return dim
    if (name := parser.parse_optional_identifier()) is None:
        return parser.parse_integer(allow_boolean=False)
    if name != "min":
        if name != symbol_name(name):
            parser.raise_error(f"a size cannot be named {name}; try {symbol_name(name)}")
        return symbol(name)
    with parser.in_parens():
        first = parse_dim(parser)
        parser.parse_punctuation(",")
        return minimum(first, parse_dim(parser))


def parse_dims(parser: AttrParser) -> Dims:
    return tuple(_parse_list(parser, parser.Delimiter.SQUARE, parse_dim))


def parse_guard(parser: AttrParser) -> Guard:
    left = parse_dim(parser)
    if not (is_bound := parser.parse_optional_punctuation("<")):
        parser.parse_punctuation("=")
    parser.parse_punctuation("=")
    return Guard(left, "<=" if is_bound else "==", parse_dim(parser))


def _parse_list(
    parser: AttrParser, brackets: AttrParser.Delimiter, parse: Callable[[AttrParser], T]
) -> list[T]:
    return parser.parse_comma_separated_list(brackets, lambda: parse(parser))


def show_dim(dim: Dim) -> str:
    return "?" if dim == DYNAMIC_INDEX else str(dim)


@irdl_attr_definition
class DimsAttr(Data[Dims]):
    """`#ms.dims<batch, past + length>`: sizes that may be symbolic.

    As the encoding of a tensor type, it has one for each `?` of the shape, or `?` again.
    """

    name = "ms.dims"

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> Dims:
        def parse_one(parser: AttrParser) -> Dim:
            return DYNAMIC_INDEX if parser.parse_optional_punctuation("?") else parse_dim(parser)

        return tuple(_parse_list(parser, parser.Delimiter.ANGLE, parse_one))

    def print_parameter(self, printer: Printer) -> None:
        printer.print_string(f"<{', '.join(map(show_dim, self.data))}>")
