"""Numbers and tensors as text that reads back bit for bit, which xDSL's `dense<>` does not."""

import math
import re
from typing import Any, TypeAlias

import numpy as np
from xdsl.parser import AttrParser
from xdsl.utils.exceptions import VerifyException

from .types import BF16, BOOL, F64, FLOATS, Array, DType, Shape, element_type, show

Literal: TypeAlias = "int | float | list[Literal]"

_NON_FINITE = {"inf": math.inf, "nan": math.nan}
_WITHOUT_POINT = re.compile(r"\d+[eE][-+]?\d+")
"""As in 1e-6, which MLIR's lexer does not take for a float."""


def format_float(value: np.floating[Any]) -> str:
    """The shortest text that gives `value` back in its own precision."""
    if np.isnan(value):
        return "-nan" if np.signbit(value) else "nan"
    if value == 0 or 1e-3 <= abs(float(value)) < 1e7:
        return np.format_float_positional(value, trim="0")
    return np.format_float_scientific(value, trim="0")


def parse_number(parser: AttrParser) -> int | float:
    """A number, `true`, `false`, `inf` or `nan`."""
    negative = parser.parse_optional_punctuation("-") is not None
    if word := parser.parse_optional_keyword_in(_NON_FINITE):
        value = _NON_FINITE[word]
    elif found := _WITHOUT_POINT.match(parser.lexer.input.content, parser.pos):
        value = float(found[0])
        parser._resume_from(found.end())  # pyright: ignore[reportPrivateUsage]
    else:
        value = parser.parse_number(allow_boolean=True)
    return -value if negative else value


def parse_bytes(parser: AttrParser) -> bytes:
    """A quoted string. xDSL takes one with escaped non-ASCII characters for another token."""
    text = parser.parse_optional_str_literal()
    return parser.parse_bytes_literal() if text is None else text.encode()


def format_elements(array: Array) -> str | None:
    """Nested lists of numbers, or None if a NaN has a payload, which they cannot show."""
    if array.dtype in FLOATS:
        with np.errstate(invalid="ignore"):
            wide = array.astype(F64)
        plain = np.where(np.isnan(wide), np.copysign(math.nan, wide), wide)
        if plain.astype(array.dtype).tobytes() != array.tobytes():
            return None
    return _format_nested(array.astype(np.float32) if array.dtype == BF16 else array)


def _format_nested(array: Any) -> str:
    if array.ndim:
        return "[" + ", ".join(map(_format_nested, array)) + "]"
    return format_float(array[()]) if array.dtype in FLOATS else str(array).lower()


def parse_elements(parser: AttrParser) -> Literal:
    """One number, or nested lists of them."""
    items = parser.parse_optional_comma_separated_list(
        parser.Delimiter.SQUARE, lambda: parse_elements(parser)
    )
    return parse_number(parser) if items is None else items


def to_array(literal: Literal, shape: Shape, dtype: DType) -> Array:
    """The array that `literal` stands for. One number, for a splat, gives a rank-0 array."""
    written = np.array(literal, dtype=object)
    if written.shape not in ((), shape) or any(isinstance(n, list) for n in written.flat):
        raise VerifyException(f"the literal has shape {show(written.shape)}, not {show(shape)}")
    for number in written.flat:
        if not _fits(number, dtype):
            raise VerifyException(f"{number} is not a value of type {element_type(dtype)}")
    return written.astype(F64).astype(dtype) if dtype in FLOATS else written.astype(dtype)


def _fits(number: int | float, dtype: DType) -> bool:
    if dtype in FLOATS:
        if isinstance(number, float) and not math.isfinite(number):
            return True
        with np.errstate(over="ignore"):
            return abs(number) < 2**1024 and bool(np.isfinite(np.float64(number).astype(dtype)))
    low, high = (0, 1) if dtype == BOOL else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    return isinstance(number, int) and low <= number <= high
