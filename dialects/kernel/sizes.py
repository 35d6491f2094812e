"""The kernels that only a program with symbolic sizes needs."""

from xdsl.irdl import irdl_op_definition, operand_def

from ..ms.core.attributes import TEXT, attribute
from ..ms.core.types import BOOL, I64
from .base import KernelOp, ranked, require_buffer


@irdl_op_definition
class IotaOp(KernelOp):
    """Fills a vector with 0, 1 and so on."""

    name = "kernel.iota"
    out = operand_def()

    def check(self) -> None:
        require_buffer("out", self.out, ranked("out", self.out, 1).shape[:1], I64, dense=True)


@irdl_op_definition
class BindSymbolOp(KernelOp):
    """`ms.bind_symbol`: sets the symbol to 0 or 1, and works out all layouts again."""

    name = "kernel.bind_symbol"
    flag = operand_def()
    symbol = attribute(TEXT)

    def check(self) -> None:
        require_buffer("the flag", self.flag, (), BOOL)
