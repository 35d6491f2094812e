"""Non-maximum suppression, as a loop that takes the best box of every class in each step."""

from collections.abc import Sequence
from math import inf

from xdsl.ir import SSAValue

from ...dialects import ms
from ...dialects.ms import builders
from ...dialects.ms.core.base import common_dtype, require_shape
from ...dialects.ms.core.types import FLOATS
from .node import Node
from .scan import scan


def _corners(node: Node, boxes: SSAValue) -> tuple[SSAValue, SSAValue]:
    """The least and the greatest corner of each box, as [B, N, 2]."""
    b = node.b
    first, second = builders.split(b, boxes, 2, [2, 2])
    if node.flag("center_point_box"):
        half = builders.scaled(b, second, 0.5)
        return b(ms.SubOp(first, half)), b(ms.AddOp(first, half))
    return b(ms.MinimumOp(first, second)), b(ms.MaximumOp(first, second))


def _area(b: ms.GraphBuilder, low: SSAValue, high: SSAValue) -> SSAValue:
    return b(ms.ReduceProdOp(b(ms.ReluOp(b(ms.SubOp(high, low)))), [-1]))


def _overlaps(b: ms.GraphBuilder, corners: Sequence[SSAValue], chosen: SSAValue) -> SSAValue:
    """The intersection over the union of every box with each class's chosen one: [B, C, N]."""
    index = builders.unsqueeze(b, chosen, [2])
    low, high = (builders.unsqueeze(b, x, [1]) for x in corners)
    own_low, own_high = (builders.unsqueeze(b, b(ms.GatherNdOp(x, index, 1)), [2]) for x in corners)
    common = _area(b, b(ms.MaximumOp(low, own_low)), b(ms.MinimumOp(high, own_high)))
    both = b(ms.AddOp(_area(b, low, high), _area(b, own_low, own_high)))
    return b(ms.DivOp(common, b(ms.SubOp(both, common))))


def non_max_suppression(
    node: Node, boxes: SSAValue, scores: SSAValue, least: SSAValue | None
) -> SSAValue:
    """Rows (image, class, box) of i64, for boxes [B, N, 4] whose scores [B, C, N] exceed `least`.

    Operand 2 is the most boxes of a class, and operand 3 the most overlap. A box that is out of
    the running scores -inf.
    """
    b = node.b
    common_dtype(FLOATS, boxes, scores)
    require_shape("scores", scores, (ms.DYNAMIC,) * 3)
    require_shape("boxes", boxes, (*ms.shape_of(scores)[::2], 4))
    corners, count = _corners(node, boxes), builders.dimension(b, scores, 2)
    gone = b.scalar(-inf, scores)
    threshold = b.reshape(node.optional_tensor(3) or b.scalar(0, scores), ())
    if least is not None:
        scores = b(ms.SelectOp(b(ms.GreaterOp(scores, b.reshape(least, ()))), scores, gone))
    most = builders.size_product(b, node.sizes("most", at=2)) if node.has("most", at=2) else 0
    steps = builders.combined(b, ms.MaximumOp, builders.combined(b, ms.MinimumOp, most, count), 0)
    numbers = builders.positions(b, count)

    def step(_: SSAValue, states: Sequence[SSAValue]) -> list[SSAValue]:
        b, (left,) = node.b, states
        best = b(ms.ArgMaxOp(left, 2))
        is_best = b(ms.EqualOp(numbers, builders.unsqueeze(b, best, [2])))
        is_near = b(ms.GreaterOp(_overlaps(b, corners, best), threshold))
        is_found = b(ms.GreaterOp(b(ms.ReduceMaxOp(left, [2])), gone))
        return [b(ms.SelectOp(b(ms.LogicalOrOp(is_best, is_near)), gone, left)), best, is_found]

    best, is_found = (b.transpose(x, (1, 2, 0)) for x in scan(node, steps, [scores], step)[1:])
    places = b(ms.NonZeroOp(is_found))
    chosen = builders.unsqueeze(b, b(ms.GatherNdOp(best, places)), [1])
    return b(ms.ConcatOp([b(ms.SliceOp(places, 1, 0, 2)), chosen], 1))
