"""How the image ops that need no layout of their own are spelled."""

from xdsl.ir import SSAValue

from ..dialects import ms
from ..dialects.ms._types import may_equal
from . import _spellings as spell
from ._errors import require
from ._node import Node


def batch_norm(node: Node, axis: int, epsilon: float) -> SSAValue:
    """(x - mean) · gamma / √(variance + epsilon) + beta, with the channels along `axis`.

    The node's operands are x, gamma, beta, mean and variance. A narrow float is rounded once.
    """
    b, x = node.b, spell.widened(node.b, node.tensor(0))
    axis = spell.from_start(axis, ms.rank_of(x))

    def parameter(index: int) -> SSAValue:
        value = node.tensor(index)
        require(
            may_equal(ms.shape_of(value), ms.shape_of(x)[axis : axis + 1]),
            f"operand {index} must have one value for each channel, but is {value.type}",
        )
        return spell.unsqueeze(b, b.cast(value, ms.dtype_of(x)), range(1, ms.rank_of(x) - axis))

    gamma, beta, mean, variance = map(parameter, range(1, 5))
    scale = b(ms.DivOp(gamma, b(ms.SqrtOp(b(ms.AddOp(variance, b.scalar(epsilon, x)))))))
    y = b(ms.AddOp(b(ms.MulOp(b(ms.SubOp(x, mean)), scale)), beta))
    return b.cast(y, ms.dtype_of(node.tensor(0)))
