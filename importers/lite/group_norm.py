"""Lite's GroupNormFusion."""

from xdsl.ir import SSAValue

from ...dialects import ms
from ...dialects.ms import builders
from ...dialects.ms.core.base import require
from ..common.node import Converters, Node

CONVERTERS = Converters()


@CONVERTERS.register("GroupNormFusion")
def group_norm(node: Node) -> SSAValue:
    """Its input is NCHW. Gamma and beta may have axes of size 1 around their channels."""
    b, x = node.b, node.tensor(0)
    channels = builders.size_along(x, 1)

    def parameter(index: int) -> SSAValue:
        value = node.tensor(index)
        require(
            ms.size_of(value) == channels,
            f"operand {index} must have a value for each of {channels} channels, "
            f"but is {value.type}",
        )
        return b.reshape(value, [channels])

    groups, epsilon = node.integer("groups"), node.number("epsilon")
    return builders.group_norm(b, x, parameter(1), parameter(2), groups, epsilon)
