"""Transposed convolution."""

from collections.abc import Iterable

import numpy as np
from xdsl.ir import Attribute, SSAValue
from xdsl.irdl import irdl_op_definition

from ..core.attributes import INT, INTS, attribute
from ..core.base import common_dtype, require, require_shape
from ..core.builder import GraphBuilder
from ..core.types import FLOATS, Array, dims_of, may_equal, may_fit, product, shape_of, unnamed
from ..sizes.dims import Dim, maximum
from .binary import AddOp
from .image import ConvolutionOp, Window
from .indexing import GatherOp
from .layout import PadOp
from .linear import MatMulOp
from .reduce import ReduceSumOp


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
        return *self.nhwc_shape(self.input)[1:], *super().needs_numbers()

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
        y = b.reshape(b.transpose(y, (1, 2, 4, 3, 5, 0, 6)), (n, h * kh, w * kw, groups * filters))
        for axis, window in enumerate(self.windows(), 1):
            y = _overlapped(b, y, axis, _contributions(window))
        return y if self.bias is None else b(AddOp(y, self.bias))


def _contributions(w: Window) -> Array:
    """[steps, any]: the terms of each result as pixel · taps + tap, filled up with size · taps."""
    size, taps, stride, dilation, low, _, steps = unnamed(w)
    pixel, rest = np.divmod(np.arange(steps)[:, None] + low - np.arange(taps) * dilation, stride)
    lands = (rest == 0) & (pixel >= 0) & (pixel < size)
    terms = np.where(lands, pixel * taps + np.arange(taps), size * taps)
    return np.sort(terms)[:, : max(lands.sum(axis=1).max(), 1)]


def _overlapped(b: GraphBuilder, x: SSAValue, axis: int, terms: Array) -> SSAValue:
    """Sums the elements along `axis` that each row of `terms` lists. One past the end is zero."""
    size = shape_of(x)[axis]
    if np.array_equal(terms, np.arange(size)[:, None]):
        return x
    if terms.max() == size:
        x = b(PadOp(x, [0] * 4, [int(each == axis) for each in range(4)]))
    total = b(GatherOp(x, b.constant(terms), axis))
    return b(ReduceSumOp(total, [axis + 1]))
