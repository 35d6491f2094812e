"""Padding, cropping, and conversion between the memory formats of images."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
from xdsl.ir import Attribute, SSAValue
from xdsl.irdl import irdl_op_definition, operand_def, opt_operand_def

from ..core.attributes import AXIS, INT, INTS, attribute, choice
from ..core.base import common_dtype, require, require_shape
from ..core.builder import CompositeOp, GraphBuilder
from ..core.types import ALL_DTYPES, DYNAMIC, Shape, dtype_of, rank_of, shape_of, show, tensor
from .indexing import GatherOp
from .movement import BroadcastOp, ConcatOp, SliceOp

PadMode = Literal["constant", "reflect", "symmetric", "edge", "wrap"]
Format = Literal["nchw", "nhwc", "nc4hw4", "nc8hw8"]

BLOCKS: dict[Format, int] = {"nc4hw4": 4, "nc8hw8": 8}
"""How many channels the blocked formats keep together."""

TO_NHWC, TO_NCHW = (0, 2, 3, 1), (0, 3, 1, 2)


@irdl_op_definition
class PadOp(CompositeOp):
    """Adds `low` elements before and `high` after each axis, in one of `numpy.pad`'s modes.

    The constant is the scalar `value`, or zero.
    """

    name = "ms.pad"
    input = operand_def()
    value = opt_operand_def()
    low = attribute(INTS)
    high = attribute(INTS)
    mode: PadMode = attribute(choice(PadMode), "constant")

    def __init__(
        self,
        input: SSAValue,
        low: Sequence[int],
        high: Sequence[int],
        mode: PadMode = "constant",
        value: SSAValue | None = None,
    ) -> None:
        super().__init__(input, value, low=low, high=high, mode=mode)

    def infer(self) -> Attribute:
        shape, low, high = shape_of(self.input), self.low, self.high
        require(
            len(low) == len(high) == len(shape) and min(low + high, default=0) >= 0,
            f"low {list(low)} and high {list(high)} must be {len(shape)} amounts, none negative",
        )
        require_shape("value", self.value, ())
        require(self.mode == "constant" or not self.value, f"the mode {self.mode} takes no value")
        sizes = list(zip(shape, low, high, strict=True))
        require(
            self.mode == "constant" or all(n or not before + after for n, before, after in sizes),
            f"the mode {self.mode} cannot pad an empty axis of {show(shape)}",
        )
        padded = (DYNAMIC if n == DYNAMIC else before + n + after for n, before, after in sizes)
        return tensor(padded, common_dtype(ALL_DTYPES, *self.operands))

    def decompose(self, b: GraphBuilder) -> Sequence[SSAValue]:
        x: SSAValue = self.input
        for axis, amounts in enumerate(zip(self.low, self.high, strict=True)):
            if any(amounts):
                x = self._pad_axis(b, x, axis, amounts)
        return [x]

    def _pad_axis(
        self, b: GraphBuilder, x: SSAValue, axis: int, amounts: tuple[int, int]
    ) -> SSAValue:
        shape = shape_of(x)
        if self.mode != "constant":
            positions = np.pad(np.arange(shape[axis]), amounts, self.mode)
            return b(GatherOp(x, b.constant(positions), axis))
        value = self.value or b.scalar(0, x)
        before, after = (
            [b(BroadcastOp(value, (*shape[:axis], count, *shape[axis + 1 :])))] if count else []
            for count in amounts
        )
        return b(ConcatOp([*before, x, *after], axis))


@irdl_op_definition
class CropOp(CompositeOp):
    """A window of the input with the shape of `like`: MindSpore Lite's Crop.

    Axes before `axis` start at 0, and the others at `offsets`. A single offset serves them all.
    """

    name = "ms.crop"
    input = operand_def()
    like = operand_def()
    axis = attribute(AXIS)
    offsets = attribute(INTS)

    def __init__(self, input: SSAValue, like: SSAValue, axis: int, offsets: Sequence[int]) -> None:
        super().__init__(input, like, axis=axis, offsets=offsets)

    def starts(self) -> Shape:
        """Where the window starts on every axis."""
        count, offsets = rank_of(self.input) - self.axis, self.offsets
        require(
            len(offsets) in (1, count), f"there must be 1 or {count} offsets, not {list(offsets)}"
        )
        return (0,) * self.axis + (offsets * count if len(offsets) == 1 else offsets)

    def infer(self) -> Attribute:
        shape, window, starts = shape_of(self.input), shape_of(self.like), self.starts()
        require(
            len(window) == len(shape)
            and all(
                start >= 0 and (DYNAMIC in (size, count) or start + count <= size)
                for size, count, start in zip(shape, window, starts, strict=True)
            ),
            f"a window of {show(window)} at {list(starts)} does not fit in {show(shape)}",
        )
        return tensor(window, dtype_of(self.input))

    def decompose(self, b: GraphBuilder) -> Sequence[SSAValue]:
        x: SSAValue = self.input
        for axis, (start, count) in enumerate(zip(self.starts(), shape_of(self.like), strict=True)):
            if count != shape_of(x)[axis]:
                x = b(SliceOp(x, axis, start, start + count))
        return [x]


@irdl_op_definition
class FormatTransposeOp(CompositeOp):
    """Converts an image from the format `source` to the format `target`.

    A blocked image has its physical shape, [N, ⌈C / block⌉, H, W, block], so reading one takes
    `channels`. Lanes past the last channel are ignored when read, and written as zeros.
    """

    name = "ms.format_transpose"
    input = operand_def()
    source: Format = attribute(choice(Format))
    target: Format = attribute(choice(Format))
    channels = attribute(INT, 0)

    def __init__(self, input: SSAValue, source: Format, target: Format, channels: int = 0) -> None:
        super().__init__(input, source=source, target=target, channels=channels)

    def logical_shape(self) -> Shape:
        """[N, C, H, W]."""
        shape = shape_of(self.input)
        if (block := BLOCKS.get(self.source)) is None:
            require_shape("the input", self.input, (DYNAMIC,) * 4)
            require(not self.channels, f"{self.source} needs no channels attribute")
            return tuple(shape[axis] for axis in TO_NCHW) if self.source == "nhwc" else shape
        require(self.channels > 0, f"channels must be positive, not {self.channels}")
        blocks = -(-self.channels // block)
        require_shape("the input", self.input, (DYNAMIC, blocks, DYNAMIC, DYNAMIC, block))
        return shape[0], self.channels, shape[2], shape[3]

    def infer(self) -> Attribute:
        shape = n, c, h, w = self.logical_shape()
        if (block := BLOCKS.get(self.target)) is not None:
            require(c > 0, f"a blocked format needs a static number of channels in {show(shape)}")
            return tensor((n, -(-c // block), h, w, block), dtype_of(self.input))
        return tensor((n, h, w, c) if self.target == "nhwc" else shape, dtype_of(self.input))

    def decompose(self, b: GraphBuilder) -> Sequence[SSAValue]:
        n, c, h, w = self.logical_shape()
        x: SSAValue = self.input
        if block := BLOCKS.get(self.source):
            x = b.reshape(b.transpose(x, (0, 1, 4, 2, 3)), (n, c + -c % block, h, w))
            x = b(SliceOp(x, 1, 0, c)) if c % block else x
        elif self.source == "nhwc":
            x = b.transpose(x, TO_NCHW)
        if block := BLOCKS.get(self.target):
            x = b(PadOp(x, (0, 0, 0, 0), (0, -c % block, 0, 0))) if c % block else x
            return [b.transpose(b.reshape(x, (n, -(-c // block), block, h, w)), (0, 1, 3, 4, 2))]
        return [b.transpose(x, TO_NHWC) if self.target == "nhwc" else x]
