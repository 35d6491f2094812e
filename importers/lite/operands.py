"""Operands that are attributes in most files, but may depend on the model's inputs."""

from xdsl.ir import SSAValue

from ...dialects import ms
from ...dialects.ms.core.base import require
from ..common.node import Node


def computed_scalar(node: Node, at: int, like: SSAValue) -> SSAValue | None:
    """Operand `at` as a scalar in the type of `like`, or None if it is absent or constant."""
    if (operand := node.optional_tensor(at)) is None or node.is_known(operand):
        return None
    require(ms.size_of(operand) == 1, f"operand {at} must have one element, but is {operand.type}")
    return node.b.cast(node.b.reshape(operand, ()), ms.dtype_of(like))
