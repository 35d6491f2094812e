"""Ops that slide a window over images, and so depend on the order of their axes."""

from collections.abc import Iterable, Sequence
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np
from xdsl.ir import Attribute, SSAValue
from xdsl.irdl import irdl_op_definition, operand_def, opt_operand_def

from ....support.limits import MAX_PADDING
from ..core.attributes import FLAG, INT, INTS, attribute, choice
from ..core.base import common_dtype, require, require_shape
from ..core.builder import CompositeOp, GraphBuilder
from ..core.types import (
    DYNAMIC,
    F32,
    FLOATS,
    NARROW_FLOATS,
    NUMBERS,
    DType,
    Shape,
    dims_of,
    dtype_of,
    may_equal,
    shape_of,
    show,
    tensor,
    unnamed,
)
from ..sizes.dims import Dim, Dims, Symbolic, as_numbers, ceil_div, maximum, minimum
from ..sizes.guards import may_hold
from .binary import AddOp, DivOp, GreaterEqualOp, LessOp, LogicalAndOp, MulOp
from .indexing import GatherOp
from .layout import TO_NCHW, TO_NHWC, PadOp, padded_with
from .linear import Activation, MatMulOp, activate
from .reduce import ReduceMaxOp, ReduceSumOp

ImageFormat = Literal["nchw", "nhwc"]
Padding = Literal["explicit", "same_upper", "same_lower"]


class ImageOp(CompositeOp):
    """An op on images of rank 4 whose axes are in the order `format`.

    Its first `FORMATTED_OPERANDS` operands and all its results follow the format.
    """

    format: ImageFormat = attribute(choice(ImageFormat))
    FORMATTED_OPERANDS: ClassVar[int] = 1

    @property
    def channel_axis(self) -> int:
        return 1 if self.format == "nchw" else 3

    def nhwc_shape(self, value: SSAValue) -> Dims:
        """The sizes of a value that follows the format, with the channels last."""
        shape = dims_of(value)
        require(len(shape) == 4, f"expected 4 axes in the order {self.format}, got {show(shape)}")
        return tuple(shape[axis] for axis in TO_NHWC) if self.format == "nchw" else shape

    def image_type(self, nhwc: Dims, dtype: DType) -> Attribute:
        """The type of a result that has these sizes when its channels are last."""
        return tensor((nhwc[axis] for axis in TO_NCHW) if self.format == "nchw" else nhwc, dtype)

    def in_other_format(self, b: GraphBuilder) -> Sequence[SSAValue]:
        """Builds the same results from this op in the other format, between transposes."""
        is_nchw, count = self.format == "nchw", self.FORMATTED_OPERANDS
        there, back = (TO_NHWC, TO_NCHW) if is_nchw else (TO_NCHW, TO_NHWC)
        moved = {x: b.transpose(x, there) for x in dict.fromkeys(self.operands[:count])}
        operands = [*(moved[x] for x in self.operands[:count]), *self.operands[count:]]
        op = self.rebuilt(operands, format="nhwc" if is_nchw else "nchw")
        return [b.transpose(y, back) for y in b.results(op)]

    def decompose(self, b: GraphBuilder) -> Sequence[SSAValue]:
        if self.format == "nchw":
            return self.in_other_format(b)
        return [self.widened(b) if dtype_of(self.result) in NARROW_FLOATS else self.expanded(b)]

    def widened(self, b: GraphBuilder, **attrs: Any) -> SSAValue:
        """The result, computed in f32 and rounded once."""
        wide = self.rebuilt([b.cast(x, F32) for x in self.operands], **attrs)
        return b.cast(b(wide), dtype_of(self.result))

    def expanded(self, b: GraphBuilder) -> SSAValue:
        """The decomposition in nhwc, for a type that is not a narrow float."""
        raise NotImplementedError


class Window(NamedTuple):
    """How a window moves along one axis of an image, with the padding worked out."""

    size: Dim
    taps: int
    stride: int
    dilation: int
    low: Dim
    high: Dim
    steps: Dim
    """The size of the result. In ceil mode, the last window may reach beyond the padding."""

    @property
    def span(self) -> int:
        return (self.taps - 1) * self.dilation + 1

    @property
    def overhang(self) -> Dim:
        """How far the last window reaches beyond the image."""
        return (self.steps - 1) * self.stride + self.span - self.low - self.size

    def positions(self, b: GraphBuilder) -> SSAValue:
        """[steps, taps]: where each tap lies, counted from the start of the padding."""
        taps = np.arange(self.taps) * self.dilation
        if not isinstance(self.steps, Symbolic):
            return b.constant(np.arange(self.steps)[:, None] * self.stride + taps)
        starts = b(MulOp(b.iota(self.steps, before=1), b.dim(self.stride)))
        return b(AddOp(starts, b.constant(taps)))


class WindowOp(ImageOp):
    """Lists are (height, width), and `pads` is (top, bottom, left, right).

    The `same` paddings give ⌈size / stride⌉ results, with the odd cell at the upper or lower end.
    """

    strides = attribute(INTS, (1, 1))
    dilations = attribute(INTS, (1, 1))
    pads = attribute(INTS, (0, 0, 0, 0))
    padding: Padding = attribute(choice(Padding), "explicit")

    def window_shape(self) -> Shape:
        raise NotImplementedError

    def rounds_up(self, room: Dim) -> bool:
        """Whether a window that overhangs counts. The first leaves `room` cells to move into."""
        return False

    def needs_numbers(self) -> Iterable[Dim]:
        return (size for x in self.operands[1:] for size in dims_of(x))

    def windows(self) -> tuple[Window, Window]:
        """Down and across. Where a size is unknown, so is `steps`."""
        for name in ("strides", "dilations"):
            _require_pair(name, getattr(self, name))
        pads = list(self.pads)
        require(len(pads) == 4 and min(pads) >= 0, f"pads {pads} must be 4 amounts, none negative")
        require(self.padding == "explicit" or not any(pads), f"{self.padding} takes no pads")
        return self._window(0), self._window(1)

    def _window(self, axis: int) -> Window:
        size, taps = self.nhwc_shape(self.operands[0])[1 + axis], self.window_shape()[axis]
        stride, dilation = self.strides[axis], self.dilations[axis]
        low, high = self.pads[2 * axis : 2 * axis + 2]
        window = Window(size, taps, stride, dilation, low, high, DYNAMIC)
        return window if DYNAMIC in (size, taps) else self.placed(axis, window)

    def placed(self, axis: int, window: Window) -> Window:
        """Works out the padding and the steps of a window whose sizes are known."""
        size, taps, stride, _, low, high, _ = window
        room = low + size + high - window.span
        if self.padding != "explicit":
            total = maximum((size - 1) // stride * stride + window.span - size, 0)
            low = (total + (self.padding == "same_lower")) // 2
            high, steps = total - low, ceil_div(size, stride)
        elif self.rounds_up(room):
            in_image = maximum(room // stride + 1, ceil_div(low + size, stride))
            starts_inside = window.span - stride >= unnamed([high])[0]
            steps = ceil_div(room, stride) + 1
            steps = steps if starts_inside else minimum(steps, in_image)
        else:
            steps = room // stride + 1
        require(
            taps > 0 and may_hold(1, "<=", size) and may_hold(1, "<=", steps),
            f"a window that spans {window.span} does not fit in a {('height', 'width')[axis]} of "
            f"{size} padded by {low} and {high}",
        )
        window = window._replace(low=low, high=high, steps=steps)
        reach = max(unnamed((low, high, window.overhang)))
        limit = max(*unnamed([size]), MAX_PADDING)
        require(reach <= limit, f"a padding of {reach} is above the limit of {limit}")
        return window

    def fill(self, b: GraphBuilder) -> SSAValue | None:
        """What the padding holds, if not zeros."""
        return None

    @property
    def has_symbolic_padding(self) -> bool:
        return any(isinstance(window.low, Symbolic) for window in self.windows())

    def plain_pads(self) -> Shape | None:
        """The `pads` that give the same windows if none may overhang, where they are numbers."""
        ends = (
            (w.low, maximum(w.high, w.overhang) if self.may_overhang(w) else w.high)
            for w in self.windows()
        )
        return as_numbers(amount for pair in ends for amount in pair)

    def may_overhang(self, window: Window) -> bool:
        return self.rounds_up(window.low + window.size + window.high - window.span)

    def padded(self, b: GraphBuilder) -> SSAValue:
        """An nhwc image with its padding."""
        x = self.operands[0]
        for axis, w in enumerate(self.windows(), 1):
            x = padded_with(b, x, axis, (w.low, w.high), self.fill(b) or b.scalar(0, x))
        return x

    def patches(self, b: GraphBuilder) -> SSAValue:
        """[N, result height, taps down, result width, taps across, C], from an nhwc image."""
        x, windows = self.operands[0], self.windows()
        low = unnamed(w.low for w in windows)
        # A symbolic overhang is less than the padding and one more window.
        high = [
            max(n, 0) if isinstance(n := w.overhang, int) else max(*self.pads, w.span) + w.stride
            for w in windows
        ]
        if self.has_symbolic_padding:
            x = self.padded(b)
        elif any((*low, *high)):
            x = b(PadOp(x, (0, *low, 0), (0, *high, 0), value=self.fill(b)))
        for axis, window in zip((1, 3), windows, strict=True):
            x = b(GatherOp(x, window.positions(b), axis))
        return x


def _require_pair(name: str, values: Shape) -> None:
    require(len(values) == 2 and min(values) > 0, f"{name} {list(values)} must be 2 positive sizes")


class ConvolutionOp(WindowOp):
    input = operand_def()
    weight = operand_def()
    bias = opt_operand_def()
    FORMATTED_OPERANDS: ClassVar = 2

    def __init__(
        self,
        input: SSAValue,
        weight: SSAValue,
        bias: SSAValue | None = None,
        *,
        format: ImageFormat,
        **attrs: Any,
    ) -> None:
        super().__init__(input, weight, bias, format=format, **attrs)

    def window_shape(self) -> Shape:
        return unnamed(self.nhwc_shape(self.weight)[1:3])

    def check_groups(self, groups: int) -> None:
        """They divide the first axis of the weight."""
        shape = shape_of(self.weight)
        require(
            groups > 0 and (shape[0] == DYNAMIC or shape[0] % groups == 0),
            f"the weight {show(shape)} cannot be split into {groups} groups",
        )


@irdl_op_definition
class Conv2dOp(ConvolutionOp):
    """activation(the cross-correlation of the input with the weight + bias), padded with zeros.

    The weight is [O, C / groups, H, W] for nchw and [O, H, W, C / groups] for nhwc. A narrow
    float is rounded once before the activation, and once after.
    """

    name = "ms.conv2d"
    groups = attribute(INT, 1)
    activation: Activation = attribute(choice(Activation), "none")
    approximate = attribute(FLAG, False)

    def infer(self) -> Attribute:
        batch, _, _, channels = self.nhwc_shape(self.input)
        (filters, _, _, depth), groups = self.nhwc_shape(self.weight), self.groups
        self.check_groups(groups)
        require(
            depth == DYNAMIC or may_equal([channels], [groups * depth]),
            f"the input has {channels} channels, but the weight takes {groups} groups of {depth}",
        )
        require_shape("bias", self.bias, (filters,))
        require(
            self.activation == "gelu" or not self.approximate,
            f"only gelu can be approximate, not {self.activation}",
        )
        down, across = self.windows()
        dtype = common_dtype(FLOATS, *self.operands)
        return self.image_type((batch, down.steps, across.steps, filters), dtype)

    def widened(self, b: GraphBuilder, **attrs: Any) -> SSAValue:
        y = super().widened(b, activation="none", approximate=False)
        return activate(b, y, self.activation, self.approximate)

    def expanded(self, b: GraphBuilder) -> SSAValue:
        shape = n, h, w, filters = dims_of(self.result)
        (_, kh, kw, depth), groups = dims_of(self.weight), self.groups
        x = b.reshape(self.patches(b), (n, h, kh, w, kw, groups, depth))
        x = b.reshape(b.transpose(x, (5, 0, 1, 3, 2, 4, 6)), (groups, n * h * w, kh * kw * depth))
        matrices = b.reshape(self.weight, (groups, filters // groups, kh * kw * depth))
        y = b(MatMulOp(x, b.transpose(matrices, (0, 2, 1))))
        y = b.reshape(b.transpose(y, (1, 0, 2)), shape)
        y = y if self.bias is None else b(AddOp(y, self.bias))
        return activate(b, y, self.activation, self.approximate)


class PoolOp(WindowOp):
    """Reduces each channel over a window of `kernel` taps.

    With `ceil`, a last window that overhangs the padding counts, unless it starts past the image.
    So does, even without it, a first window that overhangs by less than a stride.
    """

    input = operand_def()
    kernel = attribute(INTS)
    ceil = attribute(FLAG, False)
    DTYPES: ClassVar[frozenset[DType]] = FLOATS

    def __init__(
        self, input: SSAValue, kernel: Sequence[int], *, format: ImageFormat, **attrs: Any
    ) -> None:
        super().__init__(input, kernel=kernel, format=format, **attrs)

    def window_shape(self) -> Shape:
        return self.kernel

    def rounds_up(self, room: Dim) -> bool:
        return self.ceil or not may_hold(0, "<=", room, assumed=True)

    def has_plain_windows(self) -> bool:
        """Whether it is the same with `plain_pads`, and each of those is less than the kernel."""
        pads = self.plain_pads()
        return pads is not None and all(np.less(pads, np.repeat(self.kernel, 2)))

    def infer(self) -> Attribute:
        _require_pair("kernel", self.kernel)
        (batch, _, _, channels), (down, across) = self.nhwc_shape(self.input), self.windows()
        dtype = common_dtype(self.DTYPES, self.input)
        return self.image_type((batch, down.steps, across.steps, channels), dtype)


@irdl_op_definition
class MaxPool2dOp(PoolOp):
    """The largest element of each window, or NaN if it has one. Padding is the lowest value."""

    name = "ms.max_pool2d"
    DTYPES: ClassVar = NUMBERS

    def fill(self, b: GraphBuilder) -> SSAValue:
        dtype = dtype_of(self.input)
        return b.scalar(-np.inf if dtype in FLOATS else np.iinfo(dtype).min, self.input)

    def expanded(self, b: GraphBuilder) -> SSAValue:
        return b(ReduceMaxOp(self.patches(b), [2, 4]))


@irdl_op_definition
class AvgPool2dOp(PoolOp):
    """The mean of each window's cells in the image, and with `count_pads` in its zero padding."""

    name = "ms.avg_pool2d"
    count_pads = attribute(FLAG, False)

    def has_plain_windows(self) -> bool:
        given = tuple(amount for w in self.windows() for amount in (w.low, w.high))
        return super().has_plain_windows() and (not self.count_pads or self.plain_pads() == given)

    def divisors(self, b: GraphBuilder) -> SSAValue:
        """[result height, result width]: how many cells each window counts."""

        def counted(w: Window) -> SSAValue:
            start, stop = (
                (0, w.low + w.size + w.high) if self.count_pads else (w.low, w.low + w.size)
            )
            places = w.positions(b)
            inside = b(GreaterEqualOp(places, b.dim(start))), b(LessOp(places, b.dim(stop)))
            cells = b.cast(b(LogicalAndOp(*inside)), dtype_of(self.input))
            return b(ReduceSumOp(cells, [1], keep_dims=True))

        down, across = self.windows()
        return b(MulOp(counted(down), b.reshape(counted(across), [across.steps])))

    def expanded(self, b: GraphBuilder) -> SSAValue:
        totals, divisors = b(ReduceSumOp(self.patches(b), [2, 4])), self.divisors(b)
        return b(DivOp(totals, b.reshape(divisors, (*dims_of(divisors), 1))))
