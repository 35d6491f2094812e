"""Kernels that take over the elementwise ops after them."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Container

from xdsl.ir import Operation, SSAValue

from ...dialects import kernel, ms
from ...dialects.ms.ops.linear import activation_of
from .buffers import Lowering


def kernel_activation(activation: ms.Activation, approximate: bool) -> kernel.Activation:
    return "gelu_tanh" if approximate else activation


class WithEpilogue(ABC):
    """An op and those after it, each the only user of the one before and not yet `taken`."""

    def __init__(self, op: Operation, taken: Container[Operation]) -> None:
        self.ops, self._taken = [op], taken

    @abstractmethod
    def lower(self, s: Lowering) -> None: ...

    @property
    def result(self) -> SSAValue:
        return self.ops[-1].results[0]

    def take_operand(
        self, op_type: type[ms.BinaryOp], fits: Callable[[SSAValue], bool]
    ) -> SSAValue | None:
        """Takes over the next op if it has this type and its other operand fits; gives that."""
        if not isinstance(op := self._next(), op_type):
            return None
        if not fits(other := op.rhs if op.lhs is self.result else op.lhs):
            return None
        self.ops.append(op)
        return other

    def take_activation(self) -> kernel.Activation:
        if (op := self._next()) is None or (found := activation_of(op)) is None:
            return "none"
        self.ops.append(op)
        return kernel_activation(*found)

    def _next(self) -> Operation | None:
        user = self.result.get_user_of_unique_use()
        if not isinstance(user, ms.ElementwiseOp) or user in self._taken:
            return None
        is_beside = user.parent is self.ops[-1].parent
        return user if is_beside and user.result.type == self.result.type else None
