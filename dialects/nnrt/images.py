"""Ops on images, whose channels are last. Lists of margins are top, bottom, left, right."""

from typing import Any, ClassVar

from xdsl.ir import SSAValue

from .. import ms
from ..ms import GraphBuilder, builders
from ..ms.core.base import require
from ..ms.core.types import show
from .base import ANY, WEIGHTED, NnrtOp, Results, Values, define
from .enums import DataType, TensorType
from .enums import OperationType as Op
from .parameters import Parameter, flag, fuse, integer, integers, one_of, real, reals


class WindowOp(NnrtOp):
    """A pad mode, if one is given, overrides the list. `same` puts the odd cell at the end."""

    pad_mode = one_of(DataType.INT8, "same", "valid", "valid", default="list")
    pad = integers((0, 0, 0, 0), count=4)
    activation_type = fuse()
    DYNAMIC_SIZES: ClassVar = ANY

    @classmethod
    def parameter_for(cls, key: TensorType, elements: int) -> Parameter | None:
        """Either padding key takes either form."""
        found = super().parameter_for(key, elements)
        if found is not None and found.name in ("pad", "pad_mode"):
            key = TensorType[f"{cls.TYPE.name}_{'PAD_MODE' if elements == 1 else 'PAD'}"]
        return super().parameter_for(key, elements)

    def window(self, strides: ms.Shape, dilations: ms.Shape = ()) -> dict[str, Any]:
        """The attributes of an `ms.WindowOp`. An empty list is 1 for both axes."""
        return {
            "format": "nhwc",
            "strides": strides or (1, 1),
            "dilations": dilations or (1, 1),
            "pads": self.pad if self.pad_mode == "list" else (0, 0, 0, 0),
            "padding": "same_upper" if self.pad_mode == "same" else "explicit",
        }


class PoolOp(WindowOp):
    kernel_size = integers()
    stride = integers()
    round_mode = one_of(DataType.INT32, "floor", "ceil")
    global_ = flag()
    POOL: ClassVar[type[ms.PoolOp]]

    @classmethod
    def parameter_for(cls, key: TensorType, elements: int) -> Parameter | None:
        """Each pool takes the other's keys too."""
        if key.name.startswith(("AVG_POOL_", "MAX_POOL_")):
            key = TensorType[cls.TYPE.name + key.name.partition("_POOL")[2]]
        return super().parameter_for(key, elements)

    def expand(self, b: GraphBuilder, args: Values) -> Results:
        x = args[0]
        if self.global_:
            pool = self.POOL(x, builders.static(ms.shape_of(x)[1:3]), format="nhwc")
        else:
            ceil = self.round_mode == "ceil"
            pool = self.POOL(x, self.kernel_size, ceil=ceil, **self.window(self.stride))
        return builders.activation(b, b(pool), self.activation_type)


@define(Op.AVG_POOL)
class AvgPoolOp(PoolOp):
    """activation(the mean of each window's cells in the image)."""

    POOL: ClassVar = ms.AvgPool2dOp


@define(Op.MAX_POOL)
class MaxPoolOp(PoolOp):
    """activation(the largest element of each window)."""

    POOL: ClassVar = ms.MaxPool2dOp


class ConvolutionOp(WindowOp):
    strides = integers()
    dilation = integers()
    OPERANDS: ClassVar = WEIGHTED

    def check(self) -> None:
        _require_image("the weight", self.inputs[1])

    def channel_axis(self, operand: int | None) -> int:
        return 0 if operand == 1 else -1

    def convolve(
        self, b: GraphBuilder, op: type[ms.WindowOp], args: Values, **more: Any
    ) -> SSAValue:
        y = b(op(*args, **self.window(self.strides, self.dilation), **more))
        return builders.activation(b, y, self.activation_type)


@define(Op.CONV2D)
class Conv2dOp(ConvolutionOp):
    """activation(convolution + bias), with a weight [out, height, width, in / group]."""

    group_ = integer(1)

    def expand(self, b: GraphBuilder, args: Values) -> Results:
        return self.convolve(b, ms.Conv2dOp, args, groups=self.group_)


@define(Op.DEPTHWISE_CONV2D_NATIVE)
class DepthwiseConv2dNativeOp(ConvolutionOp):
    """activation(a convolution of each channel + bias), with a weight [out, height, width, 1]."""

    def check(self) -> None:
        _require_image("the input", self.inputs[0])
        super().check()

    def expand(self, b: GraphBuilder, args: Values) -> Results:
        return self.convolve(b, ms.Conv2dOp, args, groups=builders.size_along(args[0], 3))


@define(Op.CONV2D_TRANSPOSE)
class Conv2dTransposeOp(ConvolutionOp):
    """activation(transposed convolution + bias), with a weight [out, height, width, in / group]."""

    output_paddings = integers()
    group_ = integer(1)

    def expand(self, b: GraphBuilder, args: Values) -> Results:
        (x, weight, bias), groups = args, self.group_
        filters, height, width, depth = shape = builders.static(ms.shape_of(weight))
        require(
            groups > 0 and filters % groups == 0,
            f"the weight {show(shape)} cannot be split into {groups} groups",
        )
        if groups == 1:
            weight = b.transpose(weight, (3, 1, 2, 0))
        else:
            weight = b.reshape(weight, (groups, filters // groups, height, width, depth))
            weight = b.transpose(weight, (0, 4, 2, 3, 1))
            weight = b.reshape(weight, (groups * depth, height, width, filters // groups))
        extra = self.output_paddings or (0,)  # One amount serves both axes.
        more = {"groups": groups, "output_padding": extra * 2 if len(extra) == 1 else extra}
        return self.convolve(b, ms.Conv2dTransposeOp, (x, weight, bias), **more)


@define(Op.RESIZE_BILINEAR)
class ResizeBilinearOp(NnrtOp):
    """Interpolates to a new size or, keeping the aspect ratio, to the largest that fits in it."""

    new_height = integer(0)
    new_width = integer(0)
    preserve_aspect_ratio = flag()
    coordinate_transform_mode = one_of(DataType.INT8, "asymmetric", "align_corners", "half_pixel")
    exclude_outside = integer(0)
    DYNAMIC_SIZES: ClassVar = ANY

    def expand(self, b: GraphBuilder, args: Values) -> Results:
        x, sizes = args[0], [self.new_height, self.new_width]
        _require_image("the input", x)
        require(min(sizes) > 0, f"new_height and new_width must be positive, not {sizes}")
        if self.preserve_aspect_ratio:
            old = builders.static(ms.shape_of(x)[1:3])
            require(min(old) > 0, f"the image {x.type} is empty")
            ratio = min(new / size for new, size in zip(sizes, old, strict=True))
            sizes = [max(int(size * ratio + 0.5), 1) for size in old]
        # Between two cells, leaving out the one beyond the edge is the same as repeating the edge.
        coordinates = self.coordinate_transform_mode
        return b(ms.ResizeOp(x, (1, 2), sizes, mode="linear", coordinates=coordinates))


@define(Op.DEPTH_TO_SPACE)
class DepthToSpaceOp(NnrtOp):
    """Spreads the channels over blocks of pixels."""

    block_size = integer(0)
    mode = one_of(DataType.INT32, "DCR", "CRD")

    def expand(self, b: GraphBuilder, args: Values) -> Results:
        return builders.depth_to_space(b, args[0], self.block_size, "nhwc", self.mode)


@define(Op.SPACE_TO_DEPTH)
class SpaceToDepthOp(NnrtOp):
    """Gathers blocks of pixels into the channels."""

    block_size = integer(0)

    def expand(self, b: GraphBuilder, args: Values) -> Results:
        return builders.space_to_depth(b, args[0], self.block_size, "nhwc")


@define(Op.SPACE_TO_BATCH_ND)
class SpaceToBatchNdOp(NnrtOp):
    """Pads the image, and gathers blocks of pixels into the batch."""

    block_shape = integers(None, count=2, rank=1, appends=True)
    paddings = integers((0, 0, 0, 0), count=4, rank=2)

    def expand(self, b: GraphBuilder, args: Values) -> Results:
        return builders.space_to_batch(b, args[0], self.block_shape, self.paddings)


@define(Op.BATCH_TO_SPACE_ND)
class BatchToSpaceNdOp(NnrtOp):
    """Spreads the batch over blocks of pixels, and crops the image."""

    blocksize = integers(appends=True)
    crops = integers((0, 0, 0, 0), count=4)

    def expand(self, b: GraphBuilder, args: Values) -> Results:
        return builders.batch_to_space(b, args[0], self.blocksize, self.crops)


@define(Op.DETECTION_POST_PROCESS, "boxes", "scores", "anchors")
class DetectionPostProcessOp(NnrtOp):
    """Decodes boxes and suppresses overlaps: gives corners, classes, scores and their count."""

    input_size = integer(0)
    scale = reals()
    nms_iou_threshold = real(0.0)
    nms_score_threshold = real(0.0)
    max_detections = integer(0)
    detections_per_class = integer(0)
    max_classes_per_detection = integer(0)
    num_classes = integer(0)
    use_regular_nms = flag()
    out_quantized = flag()
    OUTPUT_COUNTS: ClassVar = range(4, 5)
    DYNAMIC_SIZES: ClassVar = ANY

    def expand(self, b: GraphBuilder, args: Values) -> Results:
        op = ms.DetectionPostProcessOp(
            *args,
            scales=self.scale,
            classes=self.num_classes,
            score_threshold=self.nms_score_threshold,
            iou_threshold=self.nms_iou_threshold,
            max_detections=self.max_detections,
            classes_per_detection=self.max_classes_per_detection,
            detections_per_class=self.detections_per_class,
            regular=self.use_regular_nms,
        )
        return b.results(op)


def _require_image(name: str, x: SSAValue) -> None:
    require(ms.rank_of(x) == 4, f"{name} must have rank 4, but has shape {show(ms.shape_of(x))}")
