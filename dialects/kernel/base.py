"""What kernels share: they read buffers, write the operand `out`, and have no results."""

from collections.abc import Sequence
from typing import Any, ClassVar, Self

from xdsl.ir import Attribute, SSAValue
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.utils.exceptions import VerifyException

from .. import ms
from ..ms.core import syntax
from ..ms.core.base import require
from ..ms.core.types import F32, show
from .buffers import PANEL_TYPES, packed_shape
from .layout import Layout, layout_of


class KernelOp(ms.InferredOp):
    """The syntax is `kernel.name %operand, optional = %operand, out = %buffer <attribute = value>`.

    No buffer is empty, and `out` overlaps no other operand. If symbolic sizes make `out` empty, the
    kernel is skipped. If they make only another operand empty, the run fails.
    """

    CAN_FAIL: ClassVar[bool] = False
    """Whether it may end the run with an error. Its C function then takes the node's name last."""

    def __init__(self, *operands: Any, **fields: Any) -> None:
        """Takes the leading operands by position, and the others and the attributes by name."""
        super().__init__(*self.operands_by_name(fields, *operands), **fields)

    def check(self) -> None:
        """Raises `VerifyException` if the operands do not fit each other."""
        raise NotImplementedError

    def infer(self) -> Sequence[Attribute]:
        for value in self.operands:
            require(layout_of(value).size != 0, f"a kernel cannot take the empty {value.type}")
        self.check()
        return ()

    def print(self, printer: Printer) -> None:
        syntax.print_operands(printer, self, len(self.get_irdl_definition().operands) - 1)
        syntax.print_attributes(printer, self.declared_attributes(), self.properties)
        printer.print_op_attributes(self.attributes)
        for region in self.regions:
            printer.print_string(" body ")
            printer.print_region(region)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        op = super().parse(parser)
        for _ in cls.get_irdl_definition().regions:
            parser.parse_keyword("body")
            op.add_region(parser.parse_region())
        return op


def require_buffer(
    name: str,
    value: SSAValue | None,
    shape: Sequence[ms.Dim],
    dtype: ms.DType = F32,
    *,
    dense_rows: bool = False,
    dense: bool = False,
) -> None:
    """Checks an operand, if it is there."""
    if value is None:
        return
    found = layout_of(value)
    if (found.shape, found.dtype) != (tuple(shape), dtype):
        raise VerifyException(f"{name} must be {dtype}{show(shape)}, but is {value.type}")
    if dense and not found.is_dense:
        raise VerifyException(f"{name} must be dense, but is {value.type}")
    if dense_rows and not found.has_dense_rows:
        raise VerifyException(f"the last axis of {name} must be dense, but it is {value.type}")


def require_packed(name: str, value: SSAValue, matrices: ms.Dims) -> None:
    """Checks that an operand holds matrices of this shape, each in dense panels."""
    found = layout_of(value)
    dtype = found.dtype if found.dtype in PANEL_TYPES else F32
    require_buffer(name, value, packed_shape(matrices), dtype)
    one = found._replace(shape=found.shape[-3:], strides=found.strides[-3:])
    require(one.is_dense, f"the panels of {name} must be dense, but it is {value.type}")


def ranked(name: str, value: SSAValue, least: int) -> Layout:
    """The layout of an operand that needs some axes."""
    layout = layout_of(value)
    if len(layout.shape) < least:
        raise VerifyException(f"{name} needs at least {least} axes, but is {value.type}")
    return layout
