"""The kernels that slide a window over images in NHWC, whose pixels are evenly spaced."""

from typing import ClassVar

import numpy as np
from xdsl.ir import SSAValue
from xdsl.irdl import AttrSizedOperandSegments, irdl_op_definition, operand_def, opt_operand_def
from xdsl.utils.exceptions import VerifyException

from .. import ms
from ..ms.core.attributes import INT, attribute, choice
from ..ms.core.base import require
from ..ms.core.types import F32, U8
from ..ms.sizes.dims import is_at_most
from .base import KernelOp, ranked, require_buffer, require_packed
from .dense import Activation
from .layout import dense_strides, layout_of

BYTES = np.dtype(np.int8), U8
MAX_DEPTHWISE_TAPS = 4096


def _require_images(
    name: str, value: SSAValue | None, shape: ms.Dims, dtype: ms.DType = F32
) -> None:
    """They may be some of the channels of dense images."""
    if value is None:
        return
    require_buffer(name, value, shape, dtype)
    found = layout_of(value)
    pitch = next((stride for stride in found.strides[2::-1] if stride), shape[3])
    strides = tuple(stride * pitch for stride in dense_strides(shape[:3]))
    if not is_at_most(shape[3], pitch) or found.strides[:3] != strides or not found.has_dense_rows:
        raise VerifyException(f"{name} must be dense, but for a gap after each pixel: {value.type}")


class WindowOp(KernelOp):
    """The first window starts `top` and `left` of the image, and `out` says how many there are."""

    taps_h = attribute(INT, 1)
    taps_w = attribute(INT, 1)
    stride_h = attribute(INT, 1)
    stride_w = attribute(INT, 1)
    dilation_h = attribute(INT, 1)
    dilation_w = attribute(INT, 1)
    top = attribute(INT, 0)
    left = attribute(INT, 0)

    def check_window(self) -> None:
        for name, field in WindowOp.declared_attributes().items():
            value = field.read(self)
            require(value >= field.default, f"{name} must be at least {field.default}, not {value}")

    def check_images(
        self, same_channels: bool = True, dtype: ms.DType = F32
    ) -> tuple[ms.Dims, ms.Dims]:
        """The shapes of the first operand and of the last, which is `out`."""
        self.check_window()
        image, result = self.operands[0], self.operands[-1]
        x, y = ranked("the input", image, 4).shape[-4:], ranked("out", result, 4).shape[-4:]
        _require_images("the input", image, x, dtype)
        _require_images("out", result, (x[0], *y[1:3], x[3] if same_channels else y[3]), dtype)
        return x, y


class ConvolutionOp(WindowOp):
    """out = last(activation(the convolution of the input + bias) + residual)."""

    input = operand_def()
    weight = operand_def()
    bias = opt_operand_def()
    residual = opt_operand_def()
    out = operand_def()
    activation: Activation = attribute(choice(Activation), "none")
    last: Activation = attribute(choice(Activation), "none")
    irdl_options = (AttrSizedOperandSegments(as_property=True),)

    def check_epilogue(self, shape: ms.Dims) -> None:
        require_buffer("bias", self.bias, shape[-1:], dense=True)
        _require_images("residual", self.residual, shape)


@irdl_op_definition
class Conv2dOp(ConvolutionOp):
    """The weight is a packed matrix for each group: [taps_h · taps_w · channels, filters]."""

    name = "kernel.conv2d"

    def check(self) -> None:
        x, y = self.check_images(same_channels=False)
        groups = ranked("weight", self.weight, 4).shape[0]
        require(
            x[3] % groups == y[3] % groups == 0,
            f"{x[3]} channels and {y[3]} filters cannot be split into {groups} groups",
        )
        matrices = (groups, self.taps_h * self.taps_w * x[3] // groups, y[3] // groups)
        require_packed("weight", self.weight, matrices)
        self.check_epilogue(y)


@irdl_op_definition
class WinogradConv2dOp(ConvolutionOp):
    """A plain 3x3 convolution by F(2x2, 3x3), which takes 16 products for 4 pixels, not 36.

    The weight is G · g · Gᵀ for each filter g, as 16 packed matrices [channels, filters].
    """

    name = "kernel.winograd_conv2d"

    def check(self) -> None:
        x, y = self.check_images(same_channels=False)
        steps = self.stride_h, self.stride_w, self.dilation_h, self.dilation_w
        require(
            self.taps_h == self.taps_w == 3 and max(steps) == 1,
            "the window must be 3x3, with no stride or dilation",
        )
        require_packed("weight", self.weight, (16, x[3], y[3]))
        self.check_epilogue(y)


@irdl_op_definition
class DepthwiseConv2dOp(ConvolutionOp):
    """Each channel has one filter of its own. The weight is [taps_h, taps_w, channels]."""

    name = "kernel.depthwise_conv2d"

    def check(self) -> None:
        _, y = self.check_images()
        taps = self.taps_h * self.taps_w
        require(taps <= MAX_DEPTHWISE_TAPS, f"there may be {MAX_DEPTHWISE_TAPS} taps, not {taps}")
        require_buffer("weight", self.weight, (self.taps_h, self.taps_w, y[3]), dense=True)
        self.check_epilogue(y)


@irdl_op_definition
class InvertedResidualOp(WindowOp):
    """A depthwise convolution between two pointwise ones, either of which may be left out.

    `expand` and `project` are their weights, as for `kernel.conv2d`. Each of the three has a bias
    and an activation. `residual` and `last` follow the projection, and need it.
    """

    name = "kernel.inverted_residual"
    input = operand_def()
    weight = operand_def()
    bias = opt_operand_def()
    expand = opt_operand_def()
    expand_bias = opt_operand_def()
    project = opt_operand_def()
    project_bias = opt_operand_def()
    residual = opt_operand_def()
    out = operand_def()
    expand_activation: Activation = attribute(choice(Activation), "none")
    activation: Activation = attribute(choice(Activation), "none")
    project_activation: Activation = attribute(choice(Activation), "none")
    last: Activation = attribute(choice(Activation), "none")
    irdl_options = (AttrSizedOperandSegments(as_property=True),)

    MAX_SPAN: ClassVar[int] = 7
    MAX_CHANNELS: ClassVar[int] = 1024
    """The kernel keeps the pixels under a window in its scratch memory."""

    def check(self) -> None:
        x, y = self.check_images(same_channels=False)
        channels = ranked("weight", self.weight, 3).shape[-1]
        span = 1 + max((self.taps_h - 1) * self.dilation_h, (self.taps_w - 1) * self.dilation_w)
        require(span <= self.MAX_SPAN, f"the window may span {self.MAX_SPAN} pixels, not {span}")
        require(
            is_at_most(channels, self.MAX_CHANNELS),
            f"there may be {self.MAX_CHANNELS} channels, not {channels}",
        )
        require_buffer("weight", self.weight, (self.taps_h, self.taps_w, channels), dense=True)
        require_buffer("bias", self.bias, (channels,), dense=True)
        self._check_pointwise("expand", x[3], channels, "expand_activation")
        self._check_pointwise("project", channels, y[3], "project_activation", "last")
        require(bool(self.project) or not self.residual, "residual needs project")
        _require_images("residual", self.residual, y)

    def _check_pointwise(self, name: str, depth: ms.Dim, filters: ms.Dim, *functions: str) -> None:
        weight, bias = getattr(self, name), getattr(self, f"{name}_bias")
        if weight is not None:
            require_packed(name, weight, (1, depth, filters))
            require_buffer(f"{name}_bias", bias, (filters,), dense=True)
            return
        require(depth == filters, f"{name} is needed to turn {depth} channels into {filters}")
        require(bias is None, f"{name}_bias needs {name}")
        for function in functions:
            require(getattr(self, function) == "none", f"{function} needs {name}")


@irdl_op_definition
class MaxPool2dOp(WindowOp):
    """The largest element of each window, or NaN if it has one. It takes f32 or bytes."""

    name = "kernel.max_pool2d"
    input = operand_def()
    out = operand_def()

    def check(self) -> None:
        dtype = layout_of(self.input).dtype
        self.check_images(dtype=dtype if dtype in BYTES else F32)


@irdl_op_definition
class AvgPool2dOp(WindowOp):
    """The sum of each window over its divisor. `divisors` has the height and width of `out`."""

    name = "kernel.avg_pool2d"
    input = operand_def()
    divisors = operand_def()
    out = operand_def()

    def check(self) -> None:
        _, y = self.check_images()
        require_buffer("divisors", self.divisors, y[1:3], dense=True)
