"""Ops that turn symbolic sizes into data, that state what is assumed of them, and that bind one."""

from collections.abc import Sequence
from dataclasses import replace
from typing import ClassVar

import numpy as np
from xdsl.ir import Attribute, SSAValue
from xdsl.irdl import irdl_op_definition, operand_def, traits_def
from xdsl.parser import AttrParser, Parser
from xdsl.printer import Printer
from xdsl.traits import MemoryWriteEffect

from ..core.attributes import DIM, FLAG, TEXT, attribute
from ..core.base import InferredOp, PrimitiveOp, require
from ..core.types import BOOL, I64, Array, tensor
from ..sizes.dims import Dim
from ..sizes.guards import Guard, may_hold
from ..sizes.syntax import parse_guard, symbol_name


def _parse_bracketed(parser: AttrParser) -> Dim:
    with parser.in_square_brackets():
        return DIM.parse(parser)


_BRACKETED = replace(DIM, format="[{}]".format, parse=_parse_bracketed)


@irdl_op_definition
class DimOp(PrimitiveOp):
    """A symbolic size as a `tensor<i64>`: `ms.dim [past + length]`."""

    name = "ms.dim"
    size = attribute(_BRACKETED, positional=True)
    MOVES_DATA: ClassVar = True

    def __init__(self, size: Dim) -> None:
        super().__init__(size=size)

    def infer(self) -> Attribute:
        return tensor((), I64)

    @staticmethod
    def compute(size: int) -> Array:
        return np.array(size, np.int64)


@irdl_op_definition
class IotaOp(PrimitiveOp):
    """0, 1 and so on, as a vector of i64 with `size` elements: `ms.iota [length]`."""

    name = "ms.iota"
    size = attribute(_BRACKETED, positional=True)
    MOVES_DATA: ClassVar = True

    def __init__(self, size: Dim) -> None:
        super().__init__(size=size)

    def infer(self) -> Attribute:
        require(may_hold(0, "<=", self.size), f"the size {self.size} is negative")
        return tensor([self.size], I64)

    @staticmethod
    def compute(size: int) -> Array:
        return np.arange(size, dtype=np.int64)


@irdl_op_definition
class GuardOp(InferredOp):
    """What the types of later ops take for granted: `ms.guard length <= 512`, or with `==`.

    A call that comes to it with other sizes fails, or is given a build for its exact shapes.
    """

    name = "ms.guard"
    left = attribute(DIM)
    right = attribute(DIM)
    equal = attribute(FLAG, False)
    traits = traits_def(MemoryWriteEffect())

    def __init__(self, guard: Guard) -> None:
        super().__init__(left=guard.left, right=guard.right, equal=guard.relation == "==")

    @property
    def guard(self) -> Guard:
        return Guard(self.left, "==" if self.equal else "<=", self.right)

    def infer(self) -> Sequence[Attribute]:
        return ()

    def print(self, printer: Printer) -> None:
        printer.print_string(f" {self.guard}")
        printer.print_op_attributes(self.attributes)

    @classmethod
    def parse(cls, parser: Parser) -> "GuardOp":
        op = cls(parse_guard(parser))
        op.attributes = parser.parse_optional_attr_dict()
        return op


@irdl_op_definition
class BindSymbolOp(InferredOp):
    """From here on, `symbol` is 1 if the `tensor<i1>` is true, and else 0. Gives that flag.

    So a branch's result can have the size `length + taken * past`.
    """

    name = "ms.bind_symbol"
    flag = operand_def()
    symbol = attribute(TEXT, positional=True)
    traits = traits_def(MemoryWriteEffect())

    def __init__(self, flag: SSAValue, symbol: str) -> None:
        super().__init__(flag, symbol=symbol)

    def infer(self) -> Attribute:
        found = self.flag.type
        require(found == tensor((), BOOL), f"the flag must be tensor<i1>, but is {found}")
        require(self.symbol == symbol_name(self.symbol), f'a size cannot be named "{self.symbol}"')
        return found
