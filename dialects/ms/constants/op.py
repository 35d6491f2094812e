"""`ms.constant`, and the attribute that holds its data."""

from collections.abc import Callable
from functools import cache
from math import prod
from typing import Self

import numpy as np
from xdsl.dialect_interfaces.constant_materialization import ConstantMaterializationInterface
from xdsl.ir import Attribute, Block, Data, Operation, SSAValue
from xdsl.irdl import VarOperandDef, irdl_attr_definition, irdl_op_definition, prop_def, traits_def
from xdsl.parser import AttrParser, Parser
from xdsl.printer import Printer
from xdsl.traits import ConstantLike
from xdsl.utils.exceptions import VerifyException

from ..core import syntax
from ..core.base import PrimitiveOp, TensorOp, require
from ..core.literals import format_elements, parse_bytes, parse_elements, to_array
from ..core.types import Array, DType, Shape, dtype_of, is_static, shape_of, tensor
from ..ops.movement import BroadcastOp
from .data import INLINE_LIMIT, Derived, Inline, Stored, TensorData
from .weights import weights_files

_Untyped = Callable[[Shape, DType], TensorData]
"""Data that has been read, and waits for the type that follows it in the text."""


@irdl_attr_definition
class DataAttr(Data[TensorData]):
    """`#ms.data<...>` holds what `ms.constant` shows in its custom syntax."""

    name = "ms.data"

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> TensorData:
        with parser.in_angle_brackets():
            return _parse_data(parser)

    def print_parameter(self, printer: Printer) -> None:
        with printer.in_angle_brackets():
            _print_data(printer, self.data)


@irdl_op_definition
class ConstantOp(TensorOp):
    """A tensor that is known ahead of time. Its text reads back bit for bit.

    ms.constant [1.0, -inf] : tensor<2xf32>
    ms.constant 0.5 : tensor<8x8xf32>
    ms.constant "0x0100C07F" : tensor<f32>
    ms.constant weight("fc.w") : tensor<96x32xf32>
    ms.constant transpose(weight("fc.w") : tensor<96x32xf32>) [1, 0] : tensor<32x96xf32>
    """

    name = "ms.constant"
    value = prop_def(DataAttr)
    traits = traits_def(ConstantLike())

    def __init__(self, data: TensorData | Array) -> None:
        data = data if isinstance(data, TensorData) else Inline.of(data)
        Operation.__init__(self, result_types=[data.type], properties={"value": DataAttr(data)})

    def infer(self) -> Attribute:
        return self.data.type

    @property
    def data(self) -> TensorData:
        return self.value.data

    def array(self) -> Array:
        """The elements, from the enclosing module's weights if need be. Not to be written to."""
        return self.data.array(() if isinstance(self.data, Inline) else weights_files(self))

    def print(self, printer: Printer) -> None:
        printer.print_op_attributes(self.attributes)
        printer.print_string(" ")
        _print_data(printer, self.data)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        attributes = parser.parse_optional_attr_dict()
        op = cls(_parse_data(parser))
        op.attributes = attributes
        return op


class MaterializeConstant(ConstantMaterializationInterface):
    """How xDSL's folder makes an op of the data that folding gives."""

    def materialize_constant(self, value: Attribute, type: Attribute) -> Operation | None:
        return ConstantOp(value.data) if isinstance(value, DataAttr) else None


def constant_array(value: SSAValue) -> Array | None:
    """The elements of `value`, if it is a constant."""
    return value.owner.array() if isinstance(value.owner, ConstantOp) else None


def splat_value(value: SSAValue) -> float | None:
    """The one number in `value`, if it is an inline constant whose elements are all the same.

    For a symbolic shape, that is the broadcast of such a constant.
    """
    if isinstance(value.owner, BroadcastOp) and not is_static(value):
        value = value.owner.input
    if isinstance(op := value.owner, ConstantOp) and isinstance(op.data, Inline):
        return None if (element := op.data.element) is None else element.item()
    return None


def _print_data(printer: Printer, data: TensorData) -> None:
    if isinstance(data, Inline):
        array = data.array() if (element := data.element) is None else element
        numbers = format_elements(array) if 0 < array.size <= INLINE_LIMIT else None
        printer.print_string(numbers or f'"0x{data.raw.hex().upper()}"')
    elif isinstance(data, Stored):
        printer.print_string("weight(")
        printer.print_string_literal(data.name)
        printer.print_string(f", file = {data.file}" if data.file else "")
        printer.print_string(")" if data.offset is None else f", offset = {data.offset})")
    elif isinstance(data, Derived):
        printer.print_string(data.op_type.name.removeprefix("ms."))
        with printer.in_parens():
            printer.print_list(data.operands, lambda operand: _print_data(printer, operand))
        syntax.print_attributes(printer, data.op_type.declared_attributes(), dict(data.properties))
    printer.print_string(" : ")
    printer.print_attribute(data.type)


def _parse_data(parser: AttrParser) -> TensorData:
    start = parser.pos
    try:
        with_type = _parse_untyped(parser)
        parser.parse_punctuation(":")
        declared = parser.parse_type()
        require(is_static(declared), f"a constant must have a static shape, not {declared}")
        data = with_type(shape_of(declared), dtype_of(declared))
        require(data.type == declared, f"the data is {data.type}, not {declared}")
    except VerifyException as error:
        parser.raise_error(str(error), start)
    return data


def _parse_untyped(parser: AttrParser) -> _Untyped:
    if (text := parser.parse_optional_str_literal()) is not None:
        return lambda shape, dtype: _from_hex(text, shape, dtype)
    if parser.parse_optional_keyword("weight"):
        return _parse_stored(parser)
    if name := parser.parse_optional_keyword_in(primitives := _primitives()):
        derived = _parse_derived(parser, primitives[name])
        return lambda shape, dtype: derived
    literal = parse_elements(parser)

    def with_type(shape: Shape, dtype: DType) -> Inline:
        array = to_array(literal, shape, dtype)
        return Inline.of(array) if array.ndim else Inline.splat(array, shape)

    return with_type


@cache
def _primitives() -> dict[str, type[PrimitiveOp]]:
    """The ops that data may be derived by, without the dialect's prefix."""
    from .. import Ms

    ops = (op for op in Ms.operations if issubclass(op, PrimitiveOp) and not op.has_optionals())
    return {op.name.removeprefix("ms."): op for op in ops}


def _from_hex(text: str, shape: Shape, dtype: DType) -> Inline:
    try:
        raw = bytes.fromhex(text.removeprefix("0x"))
    except ValueError:
        raise VerifyException("a constant's string must hold hexadecimal bytes") from None
    if len(raw) == dtype.itemsize:
        return Inline.splat(np.frombuffer(raw, dtype), shape)
    needed = prod(shape) * dtype.itemsize
    require(len(raw) == needed, f"{tensor(shape, dtype)} takes {needed} bytes, not {len(raw)}")
    return Inline.of(np.frombuffer(raw, dtype).reshape(shape))


def _parse_stored(parser: AttrParser) -> _Untyped:
    place: dict[str, int] = {}
    with parser.in_parens():
        name = parse_bytes(parser).decode(errors="replace")
        while parser.parse_optional_punctuation(","):
            key = parser.parse_keyword_in(("file", "offset"))
            parser.parse_punctuation("=")
            place[key] = parser.parse_integer(allow_boolean=False, allow_negative=False)
    return lambda shape, dtype: Stored(shape, dtype, name, **place)


def _parse_derived(parser: AttrParser, op_type: type[PrimitiveOp]) -> Derived:
    operands = parser.parse_comma_separated_list(
        parser.Delimiter.PAREN, lambda: _parse_data(parser)
    )
    properties: dict[str, Attribute] = {}
    declared = op_type.declared_attributes()
    for name, value in syntax.parse_attributes(parser, declared).items():
        declared[name].write(properties, value)
    arguments = Block(arg_types=[data.type for data in operands]).args
    fields = op_type.get_irdl_definition().operands
    is_list = any(type(field) is VarOperandDef for _, field in fields)
    require(
        is_list or len(fields) == len(arguments), f"{op_type.name} takes {len(fields)} operands"
    )
    op = op_type.inferred(arguments, properties)
    require(not op.symbolic_attributes(), "a constant cannot depend on a symbolic size")
    return Derived.of(op, operands)
