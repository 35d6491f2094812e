"""Transposed convolution."""

from collections.abc import Iterable
from functools import reduce

from xdsl.ir import Attribute, SSAValue
from xdsl.irdl import irdl_op_definition

from ..core.attributes import INT, INTS, attribute
from ..core.base import common_dtype, require, require_shape
from ..core.builder import GraphBuilder
from ..core.types import FLOATS, dims_of, may_equal, may_fit, product, unnamed
from ..sizes.dims import Dim, maximum
from .binary import AddOp
from .image import ConvolutionOp, Window
from .layout import padded_with
from .linear import MatMulOp
from .movement import SliceOp


@irdl_op_definition
class Conv2dTransposeOp(ConvolutionOp):
    """y[i · stride + k · dilation - pad] += x[i] · weight[k] along both axes, and then + bias.

    The weight is [C, O / groups, H, W] for nchw and [C, H, W, O / groups] for nhwc. `pads` are cut
    off the result, and `output_padding` extends it at the bottom and the right. The `same`
    paddings give size · stride results.
    """

    name = "ms.conv2d_transpose"
    output_padding = attribute(INTS, (0, 0))
    groups = attribute(INT, 1)

    def placed(self, axis: int, window: Window) -> Window:
        size, taps, stride, dilation, low, high, _ = window
        full = (size - 1) * stride + (taps - 1) * dilation + 1 + self.output_padding[axis]
        if self.padding != "explicit":
            low = (maximum(full - size * stride, 0) + (self.padding == "same_lower")) // 2
            high = full - size * stride - low
        require(
            all(may_fit(1, n) for n in (size, taps, full - low - high)),
            f"{taps} taps on a {('height', 'width')[axis]} of {size} leave nothing "
            f"once {low} and {high} are cut off",
        )
        return window._replace(low=low, high=high, steps=full - low - high)

    def infer(self) -> Attribute:
        batch, _, _, channels = self.nhwc_shape(self.input)
        (depth, _, _, filters), groups = self.nhwc_shape(self.weight), self.groups
        self.check_groups(groups)
        require(
            may_equal([channels], [depth]),
            f"the input has {channels} channels, but the weight takes {depth}",
        )
        extra = list(self.output_padding)
        require(
            len(extra) == 2 and min(extra) >= 0,
            f"output_padding {extra} must be 2 amounts, none negative",
        )
        outputs = product((filters, groups))
        require_shape("bias", self.bias, (outputs,))
        down, across = self.windows()
        dtype = common_dtype(FLOATS, *self.operands)
        return self.image_type((batch, down.steps, across.steps, outputs), dtype)

    def needs_numbers(self) -> Iterable[Dim]:
        return self.nhwc_shape(self.input)[3], *super().needs_numbers()

    def expanded(self, b: GraphBuilder) -> SSAValue:
        """One product gives each pixel's patch of the result. Overlapping patches are summed."""
        (n, h, w, channels), (_, kh, kw, filters) = dims_of(self.input), dims_of(self.weight)
        groups, depth = self.groups, channels // self.groups
        if groups == 1:
            x = b.reshape(self.input, (n * h * w, depth))
        else:
            x = b.transpose(b.reshape(self.input, (n * h * w, groups, depth)), (1, 0, 2))
        matrices = b.reshape(self.weight, (*dims_of(x)[:-2], depth, kh * kw * filters))
        y = b.reshape(b(MatMulOp(x, matrices)), (groups, n, h, w, kh, kw, filters))
        y = b.reshape(b.transpose(y, (1, 2, 4, 3, 5, 0, 6)), (n, h, kh, w, kw, groups * filters))
        down, across = self.windows()
        y = _overlap_add(b, _overlap_add(b, y, 3, across), 1, down)
        return y if self.bias is None else b(AddOp(y, self.bias))


def _overlap_add(b: GraphBuilder, x: SSAValue, axis: int, window: Window) -> SSAValue:
    """Merges the pixels along `axis` and their taps, along the next, into one axis of results.

    Each pixel's patch is cut into chunks of one stride. Chunk j lands j pixels further on.
    """
    outer, inner = dims_of(x)[:axis], dims_of(x)[axis + 2 :]
    size, zero = window.size, b.scalar(0, x)
    taps, stride, dilation = unnamed((window.taps, window.stride, window.dilation))

    def shaped(y: SSAValue, *sizes: Dim) -> SSAValue:
        return b.reshape(y, (*outer, *sizes, *inner))

    def part(y: SSAValue, along: int, start: Dim, stop: Dim) -> SSAValue:
        """Zeros where it reaches beyond the end."""
        y = padded_with(b, y, along, (0, maximum(stop - dims_of(y)[along], 0)), zero)
        return y if (start, stop) == (0, dims_of(y)[along]) else b(SliceOp(y, along, start, stop))

    reach = (taps - 1) * dilation + 1
    if reach > taps:
        x = padded_with(b, shaped(x, size, taps, 1), axis + 2, (0, dilation - 1), zero)
        x = shaped(x, size, taps * dilation)
    last = (reach - 1) // stride
    chunks = dict.fromkeys(tap * dilation // stride for tap in range(taps))
    terms = [
        padded_with(b, part(x, axis + 1, j * stride, (j + 1) * stride), axis, (j, last - j), zero)
        for j in chunks
    ]
    total = shaped(reduce(lambda y, term: b(AddOp(y, term)), terms), (size + last) * stride)
    return part(total, axis, window.low, window.low + window.steps)
