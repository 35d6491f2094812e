"""The kernels that only a program with symbolic sizes needs."""

from xdsl.irdl import irdl_op_definition, operand_def

from ..ms.core.attributes import DIM, TEXT, attribute
from ..ms.core.types import BOOL, I64
from .base import KernelOp, ranked, require_buffer
from .layout import layout_of


@irdl_op_definition
class IotaOp(KernelOp):
    """Fills a vector with 0, 1 and so on."""

    name = "kernel.iota"
    out = operand_def()

    def check(self) -> None:
        require_buffer("out", self.out, ranked("out", self.out, 1).shape[:1], I64, dense=True)


@irdl_op_definition
class BindSymbolOp(KernelOp):
    """`ms.bind_symbol`: sets the symbol, and works out all layouts again."""

    name = "kernel.bind_symbol"
    input = operand_def()
    symbol = attribute(TEXT)
    most = attribute(DIM, -1)

    @property
    def is_flag(self) -> bool:
        return layout_of(self.input).dtype == BOOL

    def check(self) -> None:
        require_buffer("the value", self.input, (), BOOL if self.is_flag else I64)
