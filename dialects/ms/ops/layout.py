"""Padding, cropping, and conversion between the memory formats of images."""

from collections.abc import Iterable, Sequence
from typing import Literal

import numpy as np
from xdsl.ir import Attribute, SSAValue
from xdsl.irdl import irdl_op_definition, operand_def, opt_operand_def

from ..core.attributes import AXIS, INT, INTS, attribute, choice
from ..core.base import common_dtype, require, require_shape
from ..core.builder import CompositeOp, GraphBuilder
from ..core.types import (
    ALL_DTYPES,
    DYNAMIC,
    Shape,
    dims_of,
    dtype_of,
    may_fit,
    rank_of,
    show,
    tensor,
    unnamed,
)
from ..sizes.dims import Dim, Dims, maximum
from .binary import FloorModOp, MaximumOp, MinimumOp, SubOp
from .indexing import GatherOp
from .movement import BroadcastOp, ConcatOp, SliceOp

PadMode = Literal["constant", "reflect", "symmetric", "edge", "wrap"]
Format = Literal["nchw", "nhwc", "nc4hw4", "nc8hw8"]

BLOCKS: dict[Format, int] = {"nc4hw4": 4, "nc8hw8": 8}
"""How many channels the blocked formats keep together."""

TO_NHWC, TO_NCHW = (0, 2, 3, 1), (0, 3, 1, 2)


def inverse(perm: Sequence[int]) -> tuple[int, ...]:
    """The permutation that undoes `perm`. It says where each axis goes."""
    return tuple(sorted(range(len(perm)), key=perm.__getitem__))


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
        shape, low, high = dims_of(self.input), self.low, self.high
        require(
            len(low) == len(high) == len(shape) and min(low + high, default=0) >= 0,
            f"low {list(low)} and high {list(high)} must be {len(shape)} amounts, none negative",
        )
        require_shape("value", self.value, ())
        require(self.mode == "constant" or not self.value, f"the mode {self.mode} takes no value")
        sizes = list(zip(shape, low, high, strict=True))
        require(
            self.mode == "constant" or all(may_fit(1, n) for n, *ends in sizes if any(ends)),
            f"the mode {self.mode} cannot pad an empty axis of {show(shape)}",
        )
        padded = (DYNAMIC if n == DYNAMIC else before + n + after for n, before, after in sizes)
        return tensor(padded, common_dtype(ALL_DTYPES, *self.operands))

    def needs_numbers(self) -> Iterable[Dim]:
        return ()

    def decompose(self, b: GraphBuilder) -> Sequence[SSAValue]:
        x: SSAValue = self.input
        for axis, amounts in enumerate(zip(self.low, self.high, strict=True)):
            if any(amounts):
                x = self._pad_axis(b, x, axis, amounts)
        return [x]

    def _pad_axis(
        self, b: GraphBuilder, x: SSAValue, axis: int, amounts: tuple[int, int]
    ) -> SSAValue:
        shape = dims_of(x)
        if self.mode != "constant":
            return b(GatherOp(x, self._sources(b, shape[axis], amounts), axis))
        return padded_with(b, x, axis, amounts, self.value or b.scalar(0, x))

    def _sources(self, b: GraphBuilder, size: Dim, amounts: tuple[int, int]) -> SSAValue:
        """Where each element of a padded axis comes from."""
        if isinstance(size, int):
            return b.constant(np.pad(np.arange(size), amounts, self.mode))
        places = b(SubOp(b.iota(size + sum(amounts)), b.dim(amounts[0])))
        if self.mode == "edge":
            return b(MinimumOp(b(MaximumOp(places, b.dim(0))), b.dim(size - 1)))
        if self.mode == "wrap":
            return b(FloorModOp(places, b.dim(size)))
        # A mirror image repeats. Only "symmetric" has each end twice.
        period = 2 * size if self.mode == "symmetric" else maximum(2 * size - 2, 1)
        places = b(FloorModOp(places, b.dim(period)))
        mirrored = b(SubOp(b.dim(period - int(self.mode == "symmetric")), places))
        return b(MinimumOp(places, mirrored))


def padded_with(
    b: GraphBuilder, x: SSAValue, axis: int, amounts: tuple[Dim, Dim], value: SSAValue
) -> SSAValue:
    """Adds so many copies of a scalar before and after one axis."""
    if not any(amounts):
        return x
    shape = dims_of(x)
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
        shape, window, starts = dims_of(self.input), dims_of(self.like), self.starts()
        require(
            len(window) == len(shape)
            and all(
                start >= 0 and (count == DYNAMIC or may_fit(start + count, size))
                for size, count, start in zip(shape, window, starts, strict=True)
            ),
            f"a window of {show(window)} at {list(starts)} does not fit in {show(shape)}",
        )
        return tensor(window, dtype_of(self.input))

    def needs_numbers(self) -> Iterable[Dim]:
        return ()

    def decompose(self, b: GraphBuilder) -> Sequence[SSAValue]:
        x: SSAValue = self.input
        for axis, (start, count) in enumerate(zip(self.starts(), dims_of(self.like), strict=True)):
            if count != dims_of(x)[axis]:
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

    def logical_shape(self) -> Dims:
        """[N, C, H, W]."""
        shape = dims_of(self.input)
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
            require(
                unnamed([c])[0] > 0,
                f"a blocked format needs a static number of channels in {show(shape)}",
            )
            return tensor((n, -(-c // block), h, w, block), dtype_of(self.input))
        return tensor((n, h, w, c) if self.target == "nhwc" else shape, dtype_of(self.input))

    def needs_numbers(self) -> Iterable[Dim]:
        return ()

    def decompose(self, b: GraphBuilder) -> Sequence[SSAValue]:
        n, _, h, w = shape = self.logical_shape()
        c = unnamed(shape)[1]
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
