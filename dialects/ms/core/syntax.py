"""The pieces of custom syntax that all ops share, derived from their definitions."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import islice
from typing import Any, TypeVar

from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.irdl import IRDLOperation, OptionalDef, VariadicDef
from xdsl.parser import AttrParser, Parser
from xdsl.printer import Printer

from .attributes import AttributeDef

T = TypeVar("T")


def group_by_field(op: IRDLOperation, items: Iterable[T]) -> list[T | list[T] | None]:
    remaining = iter(items)
    groups: list[T | list[T] | None] = []
    for name, field in op.get_irdl_definition().operands:
        if isinstance(field, OptionalDef):
            groups.append(None if getattr(op, name) is None else next(remaining))
        elif isinstance(field, VariadicDef):
            groups.append(list(islice(remaining, len(getattr(op, name)))))
        else:
            groups.append(next(remaining))
    return groups


def print_operands(printer: Printer, op: IRDLOperation, positional: int | None) -> None:
    fields = op.get_irdl_definition().operands
    named, separator = False, " "
    for index, group in enumerate(group_by_field(op, op.operands)):
        name, field = fields[index]
        named |= isinstance(field, OptionalDef) or index == positional
        for value in [] if group is None else group if isinstance(group, list) else [group]:
            printer.print_string(f"{separator}{name} = " if named else separator)
            printer.print_operand(value)
            separator = ", "


def parse_operands(parser: Parser, op_type: type[IRDLOperation]) -> list[list[SSAValue]]:
    """The values of each operand field. As in a call, unnamed ones fill the fields in order."""
    fields = dict(op_type.get_irdl_definition().operands)
    groups: dict[str, list[SSAValue]] = {name: [] for name in fields}

    def has_room(name: str) -> bool:
        field = fields[name]
        is_list = isinstance(field, VariadicDef) and not isinstance(field, OptionalDef)
        return is_list or not groups[name]

    def parse_one() -> None:
        start = parser.pos
        if (name := parser.parse_optional_identifier()) is not None:
            if name not in fields or not has_room(name):
                free = ", ".join(filter(has_room, fields)) or "none"
                parser.raise_error(f"unexpected operand '{name}'; still free: {free}", start)
            parser.parse_punctuation("=")
        elif (name := next(filter(has_room, fields), None)) is None:
            parser.raise_error(f"{op_type.name} takes at most {len(fields)} operands", start)
        groups[name].append(parse_defined_value(parser))

    if fields:
        parser.parse_comma_separated_list(parser.Delimiter.NONE, parse_one)
    for name, field in fields.items():
        if not groups[name] and not isinstance(field, VariadicDef):
            parser.raise_error(f"{op_type.name} needs the operand '{name}'")
    return list(groups.values())


def parse_defined_value(parser: Parser) -> SSAValue:
    """An operand. Its type is not written, so it must have been defined already."""
    operand = parser.parse_unresolved_operand()
    values = parser.ssa_values.get(operand.operand_name, ())
    if operand.index >= len(values):
        parser.raise_error(f"%{operand.operand_name} is used before it is defined", operand.span)
    return values[operand.index]


def print_attributes(
    printer: Printer, fields: Mapping[str, AttributeDef], properties: Mapping[str, Attribute]
) -> None:
    named: list[str] = []
    for name, field in fields.items():
        if (attr := properties.get(name)) is not None:
            value = field.kind.decode(attr)
            text = str(attr) if value is None else field.kind.format(value)
            if field.positional:
                printer.print_string(f" {text}")
            else:
                named.append(f"{name} = {text}")
    if named:
        printer.print_string(f" <{', '.join(named)}>")


def parse_attributes(parser: AttrParser, fields: Mapping[str, AttributeDef]) -> dict[str, Any]:
    values = {name: field.kind.parse(parser) for name, field in fields.items() if field.positional}

    def parse_one() -> None:
        start = parser.pos
        name = parser.parse_identifier()
        if name not in fields or name in values:
            free = ", ".join(other for other in fields if other not in values) or "none"
            parser.raise_error(f"unexpected attribute '{name}'; still free: {free}", start)
        parser.parse_punctuation("=")
        values[name] = fields[name].kind.parse(parser)

    parser.parse_optional_comma_separated_list(parser.Delimiter.ANGLE, parse_one)
    return values


def print_types(printer: Printer, op: Operation) -> None:
    """The result types. An op that changes the type of its only operand shows that too."""
    printer.print_string(" : ")
    if len(op.operands) == 1 and op.operand_types != op.result_types:
        printer.print_attribute(op.operands[0].type)
        printer.print_string(" -> ")
    printer.print_list(op.result_types, printer.print_attribute)


def parse_types(parser: Parser, operands: Sequence[SSAValue]) -> Sequence[Attribute] | None:
    """The result types, from `: results` or `: operands -> results`. None if left out."""
    if parser.parse_optional_punctuation(":") is None:
        return None
    start = parser.pos
    types = parser.parse_comma_separated_list(parser.Delimiter.NONE, parser.parse_type)
    if parser.parse_optional_punctuation("->") is None:
        return types
    if types != (actual := [operand.type for operand in operands]):
        parser.raise_error(f"the operands are {', '.join(map(str, actual))}", start)
    return parser.parse_comma_separated_list(parser.Delimiter.NONE, parser.parse_type)
