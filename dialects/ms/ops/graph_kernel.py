"""`ms.graph_kernel`: a subgraph that runs as one unit."""

from collections.abc import Sequence
from functools import partial
from typing import Self

from xdsl.ir import Attribute, Block, Region, SSAValue
from xdsl.irdl import (
    IRDLOperation,
    irdl_op_definition,
    region_def,
    traits_def,
    var_operand_def,
    var_result_def,
)
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import HasParent, IsolatedFromAbove, IsTerminator, Pure, RecursiveMemoryEffect
from xdsl.utils.exceptions import VerifyException

from ..core.base import require
from ..core.syntax import parse_defined_value


@irdl_op_definition
class GraphKernelOp(IRDLOperation):
    """Runs its body, which sees only its arguments. It has the side effects of that body.

    %y = ms.graph_kernel (%a = %x) : tensor<4xf32> {
      %e = ms.exp %a : tensor<4xf32>
      ms.yield %e
    }
    """

    name = "ms.graph_kernel"
    inputs = var_operand_def()
    outputs = var_result_def()
    body = region_def("single_block")
    traits = traits_def(IsolatedFromAbove(), RecursiveMemoryEffect())

    def __init__(self, inputs: Sequence[SSAValue], body: Block) -> None:
        """The results have the types of what `body` yields."""
        types = _terminator(body).operand_types
        super().__init__(operands=[inputs], result_types=[types], regions=[Region(body)])

    @property
    def terminator(self) -> "YieldOp":
        return _terminator(self.body.block)

    def verify_(self) -> None:
        taken, yielded = self.body.block.arg_types, self.terminator.operand_types
        require(
            taken == self.operand_types,
            f"the operands are {_show(self.operand_types)}, but the body takes {_show(taken)}",
        )
        require(
            yielded == self.result_types,
            f"the results are {_show(self.result_types)}, but the body yields {_show(yielded)}",
        )

    def print(self, printer: Printer) -> None:
        def print_binding(pair: tuple[SSAValue, SSAValue]) -> None:
            printer.print_list(pair, printer.print_ssa_value, " = ")

        printer.print_string(" ")
        with printer.in_parens():
            printer.print_list(zip(self.body.block.args, self.inputs, strict=True), print_binding)
        printer.print_op_attributes(self.attributes, print_keyword=True)
        if self.outputs:
            printer.print_string(" : ")
            printer.print_list(self.result_types, printer.print_attribute)
        printer.print_string(" ")
        printer.print_region(self.body, print_entry_block_args=False)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        def parse_binding() -> tuple[Parser.Argument, SSAValue]:
            argument = parser.parse_argument(expect_type=False)
            parser.parse_punctuation("=")
            value = parse_defined_value(parser)
            return argument.resolve(value.type), value

        bindings = parser.parse_comma_separated_list(parser.Delimiter.PAREN, parse_binding)
        attributes = parser.parse_optional_attr_dict_with_keyword()
        types: Sequence[Attribute] | None = None
        if parser.parse_optional_punctuation(":"):
            types = parser.parse_comma_separated_list(parser.Delimiter.NONE, parser.parse_type)
        body = parser.parse_region([argument for argument, _ in bindings])
        if types is None:
            end = body.last_block.last_op if body.last_block else None
            types = end.operand_types if isinstance(end, YieldOp) else ()
        return cls.create(
            operands=[value for _, value in bindings],
            result_types=types,
            attributes=attributes.data if attributes else {},
            regions=[body],
        )


@irdl_op_definition
class YieldOp(IRDLOperation):
    """Ends the body of a graph kernel with its results."""

    name = "ms.yield"
    values = var_operand_def()
    traits = traits_def(IsTerminator(), Pure(), HasParent(GraphKernelOp))

    def __init__(self, *values: SSAValue) -> None:
        super().__init__(operands=[values])

    def print(self, printer: Printer) -> None:
        printer.print_op_attributes(self.attributes)
        if self.values:
            printer.print_string(" ")
            printer.print_list(self.values, printer.print_operand)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        attributes = parser.parse_optional_attr_dict()
        operands: list[SSAValue] = []
        # Nothing but the end of the body can follow a terminator.
        if parser.lexer.input.at(parser.pos) != "}":
            parse_value = partial(parse_defined_value, parser)
            operands = parser.parse_comma_separated_list(parser.Delimiter.NONE, parse_value)
        return cls.create(operands=operands, attributes=attributes)


def _terminator(body: Block) -> YieldOp:
    if not isinstance(end := body.last_op, YieldOp):
        raise VerifyException("the body must end in ms.yield")
    return end


def _show(types: Sequence[Attribute]) -> str:
    return f"({', '.join(map(str, types))})"
