"""ONNX ops that place elements by index, or make indices."""

from xdsl.ir import SSAValue

from ...dialects import ms
from ...dialects.ms import builders
from ...dialects.ms.core.base import require
from ...dialects.ms.core.types import I64
from ...dialects.ms.ops.scatter import ScatterReduction
from ...support.limits import MAX_EVALUATED_ELEMENTS
from ..common.converters import choice, integer, ternary
from ..common.node import Converters, Node
from .values import dtype_or

_REDUCTIONS: dict[int | str, ScatterReduction] = {
    "none": "replace",
    "add": "add",
    "mul": "mul",
    "min": "min",
    "max": "max",
}
_reduction = choice("reduction", _REDUCTIONS, "none")

CONVERTERS = Converters(
    ScatterElements=ternary(ms.ScatterElementsOp, integer("axis", 0), _reduction),
    ScatterND=ternary(ms.ScatterNdOp, _reduction),
)


@CONVERTERS.register("OneHot")
def one_hot(node: Node) -> SSAValue:
    """From opset 11 on, a negative index counts from the end."""
    b, indices, depth = node.b, node.b.cast(node.tensor(0), I64), node.number("depth", at=1)
    require(0 <= depth <= MAX_EVALUATED_ELEMENTS, f"the depth cannot be {depth}")
    if node.version >= 11:
        from_end = b(ms.AddOp(indices, b.scalar(int(depth), indices)))
        indices = b(ms.SelectOp(b(ms.LessOp(indices, b.scalar(0, indices))), from_end, indices))
    off, on = builders.split(b, b.reshape(node.tensor(2), [2]), 0, [1, 1])
    return builders.one_hot(b, indices, int(depth), on, off, node.integer("axis", -1))


@CONVERTERS.register("NonZero")
def non_zero(node: Node) -> SSAValue:
    return builders.swap_axes(node.b, node.b(ms.NonZeroOp(node.tensor(0))))


@CONVERTERS.register("Compress")
def compress(node: Node) -> SSAValue:
    """Without an axis, it selects among all elements."""
    b, x, mask = node.b, node.tensor(0), node.tensor(1)
    require(ms.rank_of(mask) == 1, f"the condition must be a vector, but is {mask.type}")
    x = x if node.has("axis") else b.reshape(x, [-1])
    kept = builders.squeeze(b, b(ms.NonZeroOp(mask)), [1])
    return b(ms.GatherOp(x, kept, builders.from_start(node.integer("axis", 0), ms.rank_of(x))))


@CONVERTERS.register("EyeLike")
def eye_like(node: Node) -> SSAValue:
    b, x = node.b, node.tensor(0)
    require(ms.rank_of(x) == 2, f"operand 0 must be a matrix, but is {x.type}")
    height, width = builders.static(ms.shape_of(x))
    diagonal = builders.counting(height)[:, None] + min(node.integer("k", 0), width)
    eye = b(ms.EqualOp(b.constant(diagonal), b.constant(builders.counting(width))))
    return b.cast(eye, dtype_or(node.integer("dtype", 0), ms.dtype_of(x)))
