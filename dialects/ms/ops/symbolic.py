"""Ops that turn symbolic sizes into data, that state what is assumed of them, and that bind one."""

from collections.abc import Sequence
from dataclasses import replace
from typing import ClassVar

import numpy as np
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.irdl import irdl_op_definition, operand_def, traits_def
from xdsl.parser import AttrParser, Parser
from xdsl.printer import Printer
from xdsl.traits import MemoryWriteEffect

from ..core.attributes import DIM, DIMS, FLAG, TEXT, attribute
from ..core.base import InferredOp, PrimitiveOp, require
from ..core.types import BOOL, I64, Array, dims_of, dtype_of, show, tensor
from ..sizes.dims import Dim, name_of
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
    """From here on, `symbol` has the value of a `tensor<i1>` or a `tensor<i64>`. Gives that back.

    With a flag, a branch's result can have the size `length + taken * past`. With a count, a size
    can follow from data. `most` is a size that the count cannot exceed, or -1.
    """

    name = "ms.bind_symbol"
    input = operand_def()
    symbol = attribute(TEXT, positional=True)
    most = attribute(DIM, -1)
    traits = traits_def(MemoryWriteEffect())

    def __init__(self, input: SSAValue, symbol: str, most: Dim = -1) -> None:
        super().__init__(input, symbol=symbol, most=most)

    def infer(self) -> Attribute:
        found = self.input.type
        is_scalar = found in (tensor((), BOOL), tensor((), I64))
        require(is_scalar, f"the value must be tensor<i1> or tensor<i64>, but is {found}")
        require(self.symbol == symbol_name(self.symbol), f'a size cannot be named "{self.symbol}"')
        return found


@irdl_op_definition
class BindShapeOp(InferredOp):
    """Binds each symbol in `counts` to the size of that axis. A -1 leaves an axis as it is.

    It stands at the top of a loop, for a value whose size changes from one iteration to the next.
    """

    name = "ms.bind_shape"
    input = operand_def()
    counts = attribute(DIMS, positional=True)
    traits = traits_def(MemoryWriteEffect())

    def __init__(self, input: SSAValue, counts: Sequence[Dim]) -> None:
        super().__init__(input, counts=counts)

    @property
    def symbols(self) -> dict[int, str]:
        """By axis."""
        return {axis: name for axis, n in enumerate(self.counts) if (name := name_of(n))}

    def infer(self) -> Attribute:
        shape, counts = dims_of(self.input), self.counts
        require(
            len(counts) == len(shape) and all(n == -1 or name_of(n) for n in counts),
            f"{list(counts)} must have a symbol or -1 for each axis of {show(shape)}",
        )
        named = (size if n == -1 else n for size, n in zip(shape, counts, strict=True))
        return tensor(named, dtype_of(self.input))


def bound_symbols(op: Operation) -> list[str]:
    """Those that the ops within `op` bind."""
    found: list[str] = []
    for each in op.walk():
        if isinstance(each, BindSymbolOp | BindShapeOp):
            found += each.symbols.values() if isinstance(each, BindShapeOp) else [each.symbol]
    return found
