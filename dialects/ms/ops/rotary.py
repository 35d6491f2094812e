"""Rotary position embeddings."""

from collections.abc import Iterable, Sequence

from xdsl.ir import Attribute, SSAValue
from xdsl.irdl import irdl_op_definition, operand_def

from ..core.attributes import FLAG, attribute
from ..core.base import common_dtype, require, require_shape
from ..core.builder import CompositeOp, GraphBuilder
from ..core.types import FLOATS, broadcasts_to, dims_of, shape_of, show, tensor
from ..sizes.dims import Dim
from .binary import AddOp, MulOp
from .movement import ConcatOp, SliceOp
from .unary import NegOp


@irdl_op_definition
class RotaryOp(CompositeOp):
    """x · cos + turned(x) · sin on the first R elements of the last axis. The others stay.

    `cos` and `sin` have those R elements, and broadcast along the other axes. Turning makes each
    pair (a, b) into (-b, a). A pair has one element from each half, or if `interleaved` two
    neighbours.
    """

    name = "ms.rotary"
    input = operand_def()
    cos = operand_def()
    sin = operand_def()
    interleaved = attribute(FLAG, False)

    def __init__(
        self, input: SSAValue, cos: SSAValue, sin: SSAValue, interleaved: bool = False
    ) -> None:
        super().__init__(input, cos, sin, interleaved=interleaved)

    def infer(self) -> Attribute:
        check_tables(self.cos, self.sin, dims_of(self.input))
        return tensor(dims_of(self.input), common_dtype(FLOATS, *self.operands))

    def needs_numbers(self) -> Iterable[Dim]:
        return ()

    def decompose(self, b: GraphBuilder) -> Sequence[SSAValue]:
        *leading, width = dims_of(self.input)
        turning, axis = shape_of(self.cos)[-1], len(leading)
        x = self.input if turning == width else b(SliceOp(self.input, axis, 0, turning))
        half = turning // 2
        pairs = b.reshape(x, (*leading, half, 2)) if self.interleaved else x
        step = shape_of(pairs)[-1] // 2
        first, second = (b(SliceOp(pairs, -1, start, start + step)) for start in (0, step))
        turned = b(ConcatOp([b(NegOp(second)), first], -1))
        turned = b.reshape(turned, dims_of(x)) if self.interleaved else turned
        y = b(AddOp(b(MulOp(x, self.cos)), b(MulOp(turned, self.sin))))
        if turning == width:
            return [y]
        return [b(ConcatOp([y, b(SliceOp(self.input, axis, turning, width))], axis))]


def check_tables(cos: SSAValue, sin: SSAValue, shape: Sequence[Dim]) -> None:
    """For a tensor of this shape."""
    turning, width = (0, *shape_of(cos))[-1], (0, *shape)[-1]
    require(
        isinstance(width, int) and 0 < turning <= width and turning % 2 == 0,
        f"cos must end in an even size of at most {width}, but has shape {show(dims_of(cos))}",
    )
    require_shape("sin", sin, dims_of(cos))
    require(
        broadcasts_to(dims_of(cos)[:-1], shape[:-1]),
        f"cos of shape {show(dims_of(cos))} does not broadcast to {show(shape)}",
    )
