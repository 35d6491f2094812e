"""An op's attributes: builtin attributes in the IR, plain values in Python and in custom syntax."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, Generic, TypeVar, cast, get_args

import numpy as np
from xdsl.dialects.builtin import (
    ArrayAttr,
    BoolAttr,
    BytesAttr,
    DenseArrayBase,
    FloatAttr,
    IntegerAttr,
    StringAttr,
    f32,
    i64,
)
from xdsl.ir import Attribute, Operation, TypeAttribute
from xdsl.irdl import AttrConstraint, BaseAttr, opt_prop_def
from xdsl.parser import AttrParser
from xdsl.utils.exceptions import VerifyException
from xdsl.utils.hints import isa

from ..sizes.dims import Dim, Dims, Symbolic, as_numbers
from ..sizes.syntax import DimsAttr, parse_dim, parse_dims
from .literals import format_float, parse_bytes, parse_number
from .types import DType, element_type, numpy_dtype

T = TypeVar("T")

_INT_ARRAY = DenseArrayBase.constr(i64)


@dataclass(frozen=True)
class Kind(Generic[T]):
    """How one kind of attribute is stored, written and read."""

    description: str
    stored_as: AttrConstraint
    encode: Callable[[T], Attribute]
    decode: Callable[[Attribute], T | None]
    """Gives None for an attribute of another kind."""
    format: Callable[[T], str]
    parse: Callable[[AttrParser], T]


def _in_i64(value: int) -> int:
    if not -(2**63) <= value < 2**63:
        raise VerifyException(f"{value} does not fit in 64 bits")
    return int(value)


def _parse_int(parser: AttrParser) -> int:
    return parser.parse_integer(allow_boolean=False)


def text_of(attr: Attribute | None) -> str | None:
    """The text of a string attribute, or None for any other."""
    if isinstance(attr, BytesAttr):  # How xDSL reads a non-ASCII string back.
        return attr.data.decode(errors="replace")
    return attr.data if isinstance(attr, StringAttr) else None


def _round_to_f32(value: float) -> float:
    with np.errstate(over="ignore"):
        return float(np.float32(value))


# Patterns read attributes all the time, and checking an attribute's type is slow in xDSL.
@lru_cache(maxsize=4096)
def _decode_int(attr: Attribute) -> int | None:
    return attr.value.data if isa(attr, IntegerAttr) else None


@lru_cache(maxsize=4096)
def _decode_ints(attr: Attribute) -> tuple[int, ...] | None:
    return attr.get_values() if _INT_ARRAY.verifies(attr) else None


@lru_cache(maxsize=4096)
def _encode_ints(*values: int) -> Attribute:
    return DenseArrayBase.from_list(i64, [_in_i64(value) for value in values])


INT = Kind[int](
    "an integer",
    BaseAttr(IntegerAttr),
    lambda value: IntegerAttr(_in_i64(value), i64),
    _decode_int,
    str,
    _parse_int,
)
TEXT = Kind[str](
    "a string",
    BaseAttr(StringAttr) | BaseAttr(BytesAttr),
    StringAttr,
    text_of,
    lambda text: str(StringAttr(text)),
    lambda parser: parse_bytes(parser).decode(errors="replace"),
)
INTS = Kind[tuple[int, ...]](
    "a list of integers",
    BaseAttr(DenseArrayBase),
    lambda values: _encode_ints(*values),
    _decode_ints,
    lambda values: str(list(values)),
    lambda parser: tuple(
        parser.parse_comma_separated_list(parser.Delimiter.SQUARE, lambda: _parse_int(parser))
    ),
)
DIM = Kind[Dim](
    "an integer or a symbolic size",
    BaseAttr(IntegerAttr) | BaseAttr(DimsAttr),
    lambda value: DimsAttr((value,)) if isinstance(value, Symbolic) else INT.encode(value),
    lambda attr: (
        attr.data[0] if isinstance(attr, DimsAttr) and len(attr.data) == 1 else _decode_int(attr)
    ),
    str,
    parse_dim,
)
DIMS = Kind[Dims](
    "a list of integers or symbolic sizes",
    BaseAttr(DenseArrayBase) | BaseAttr(DimsAttr),
    lambda values: DimsAttr(tuple(values)) if (n := as_numbers(values)) is None else INTS.encode(n),
    lambda attr: attr.data if isinstance(attr, DimsAttr) else _decode_ints(attr),
    lambda values: str(list(values)),
    parse_dims,
)
FLOAT = Kind[float](
    "a float",
    BaseAttr(FloatAttr),
    lambda value: FloatAttr(_round_to_f32(value), f32),
    lambda attr: attr.value.data if isa(attr, FloatAttr) else None,
    lambda value: format_float(np.float32(value)),
    lambda parser: float(parse_number(parser)),
)
FLOAT_LIST = Kind[tuple[float, ...]](
    "a list of floats",
    BaseAttr(ArrayAttr),
    lambda values: ArrayAttr(map(FLOAT.encode, values)),
    lambda attr: tuple(x.value.data for x in attr) if isa(attr, ArrayAttr[FloatAttr]) else None,
    lambda values: f"[{', '.join(map(FLOAT.format, values))}]",
    lambda parser: tuple(
        parser.parse_comma_separated_list(parser.Delimiter.SQUARE, lambda: FLOAT.parse(parser))
    ),
)
FLAG = Kind[bool](
    "true or false",
    BaseAttr(IntegerAttr),
    lambda value: BoolAttr.from_bool(bool(value)),
    lambda attr: bool(attr.value.data) if isa(attr, IntegerAttr) else None,
    lambda value: str(value).lower(),
    lambda parser: parser.parse_boolean(),
)
ELEMENT_TYPE = Kind[DType](
    "an element type",
    BaseAttr(TypeAttribute),
    element_type,
    numpy_dtype,
    lambda dtype: str(element_type(dtype)),
    lambda parser: numpy_dtype(parser.parse_type()),
)

# Axes of the first operand. Constructors and the parser count negative ones from the end.
AXIS = replace(INT, description="an axis")
AXES = replace(INTS, description="a list of axes")


def choice(literal: Any) -> Kind[Any]:
    """One of the words of a `Literal` type."""
    words: Sequence[str] = get_args(literal)
    return Kind[str](
        "one of " + ", ".join(words),
        BaseAttr(StringAttr),
        StringAttr,
        lambda attr: attr.data if isinstance(attr, StringAttr) and attr.data in words else None,
        str,
        lambda parser: parser.parse_keyword_in(words),
    )


class AttributeDef(property):
    """Reads one property of an op as a Python value. A default is never stored."""

    def __init__(self, kind: Kind[Any], default: Any, positional: bool) -> None:
        super().__init__(self.read)
        self.kind, self.positional, self.name = kind, positional, ""
        self._default_attr = None if default is None else kind.encode(default)
        self.default = None if self._default_attr is None else kind.decode(self._default_attr)

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name
        setattr(owner, f"_{name}_property", opt_prop_def(self.kind.stored_as, prop_name=name))

    def read(self, op: Operation) -> Any:
        attr = op.properties.get(self.name)
        value = self.default if attr is None else self.kind.decode(attr)
        if value is None:
            found = "it is missing" if attr is None else f"got {attr}"
            raise VerifyException(f"{self.name} must be {self.kind.description}, but {found}")
        return value

    def write(self, properties: dict[str, Attribute], value: Any) -> None:
        attr = self.kind.encode(value)
        if attr == self._default_attr:
            properties.pop(self.name, None)
        else:
            properties[self.name] = attr


def attribute(kind: Kind[T], default: T | None = None, *, positional: bool = False) -> T:
    """Declares an attribute. A positional one is a list, written without its name."""
    return cast(T, AttributeDef(kind, default, positional))
