"""The primitives of Lite 1.0 and 1.1, each as the current primitive that took its place."""

from collections.abc import Callable
from typing import NamedTuple

from ...dialects.ms.core.base import require
from ..common.graph import Value

_NAMES = """
    Concat SoftMax Activation Conv2D FusedBatchNorm BatchNorm BiasAdd Pooling ROIPooling
    DepthwiseConv2D DeDepthwiseConv2D Resize DetectionPostProcess FullConnection Mean DeConv2D Scale
    Reshape Eltwise NetOutput Add Sub MatMul StridedSlice Power Slice Stack Mul RealDiv Pad Maximum
    Minimum PReLU LeakyReLU ArgMax ArgMin Exp Crop Range Rsqrt ExpandDims Tile Cast Shape Nchw2Nhwc
    Nhwc2Nchw QuantDTypeCast Split Permute FakeQuantWithMinMaxVars Equal Less Greater NotEqual
    LessEqual GreaterEqual Min Floor Abs Neg Cos Sin Sqrt Square Constant Log Tan Atan Asin Clip
    Transpose Squeeze Unsqueeze Upsample Dropout Broadcast BroadcastTo Lrn ZerosLike TopK
    SpaceToDepth SpaceToBatch SparseToDense ReverseSequence Rank Gather GatherNd Fill Elu
    DepthToSpace BatchToSpace AddN Ceil EmbeddingLookup EmbeddingLookupSparse FloorDiv FloorMod
    L2Norm LocalResponseNormalization MatrixDiag Reduce Reverse Round Select Scatter ScatterND
    ConstantOfShape Unique Unstack LogicalAnd LogicalOr LogicalXor LogicalNot OnnxInt8Quantize
    OnnxInt8Dequantize FakeQuantWithMinMax FakeQuantWithMinMaxPerChannel BatchNormFold MulFold
    AddFold SquaredDifference Flatten FlattenGrad TupleGetItem Div Where OneHot Lstm
    Conv2DGradFilter Conv2DGradInput PoolingGrad BNGrad Assign ApplyMomentum BiasGrad
    SoftmaxCrossEntropy AddGrad SubGrad MulGrad DivGrad PowerGrad ActivationGrad PriorBox
    SpaceToBatchND Depend Return MakeTuple ToFormat Proposal Custom BlackBox NegGrad LogGrad
    BatchToSpaceND LshProjection HashtableLookup SkipGram DeConv2DGradFilter CustomPredict
    CustomNormalize CustomExtractFeatures AudioSpectrogram Mfcc Rfft FftReal FftImag Sgd Adam
    GroupConv2DGradInput Loop NonMaxSuppression InstanceNorm Identity LayerNorm While ControlDepend
    UnsortedSegmentSum AssignAdd OnesLike BinaryCrossEntropyGrad BinaryCrossEntropy LpNormalization
    DropoutGrad MaximumGrad MinimumGrad Switch Partial TensorListFromTensor TensorListStack
    TensorListGetItem TensorListSetItem TensorListReserve All Assert Adder SparseSoftmaxCrossEntropy
    SmoothL1Loss SmoothL1LossGrad SigmoidCrossEntropyWithLogits SigmoidCrossEntropyWithLogitsGrad
    Reciprocal Merge Mod GeLU
"""
NAMES = dict(enumerate(_NAMES.split(), start=1))
"""Every primitive, by its tag."""

Attrs = dict[str, Value]


class Successor(NamedTuple):
    name: str
    layout: str = ""
    """The old slots, under the successor's names where it has them."""
    upgrade: Callable[[Attrs], str | None] = lambda attrs: None
    """Rewrites the other attributes in place, and may pick another successor."""


_CAFFE_PADDING = 4


def _window(attrs: Attrs) -> None:
    """Gathers the attributes that had a slot for each axis."""
    for name in ("kernel", "strides", "dilations"):
        if f"{name}_h" in attrs:
            attrs[name] = attrs.pop(f"{name}_h"), attrs.pop(f"{name}_w")
    attrs["pads"] = tuple(map(attrs.pop, ("top", "bottom", "left", "right")))
    if attrs["pad_mode"] == _CAFFE_PADDING:
        attrs["pad_mode"] = 0


def _depthwise(attrs: Attrs) -> None:
    _window(attrs)
    attrs["depthwise"] = True


def _pooling(attrs: Attrs) -> str:
    _window(attrs)
    mode = attrs.pop("mode")
    require(mode in (0, 1), f"the pooling mode {mode} is not supported")
    return "AvgPoolFusion" if mode else "MaxPoolFusion"


def _permutation(*perm: int) -> Callable[[Attrs], None]:
    return lambda attrs: attrs.update(perm=perm)


_STEPS = "strides_w:i32 strides_h:i32 pad_mode:i8 top:i32 bottom:i32 left:i32 right:i32"
_FILTER = f"~kernel_w ~kernel_h {_STEPS} dilations_w:i32 dilations_h:i32 ~has_bias activation:i8"
_CONVOLUTION = f"~format group:i32 ~in_channels ~out_channels {_FILTER}"
_DEPTHWISE = f"~format ~in_channels ~multiplier {_FILTER}"
_POOLING = f"""~format mode:i8 global:bool kernel_w:i32 kernel_h:i32 {_STEPS} round_mode:i8
    activation:i8 average_mode:i32"""

_UNCHANGED = """Abs Ceil Cos Equal Flatten Floor FloorDiv FloorMod Greater GreaterEqual Less
    LessEqual Log LogicalAnd LogicalNot LogicalOr Maximum Minimum Neg NotEqual RealDiv Round Rsqrt
    Shape Sin Sqrt Square SquaredDifference ZerosLike"""

SUCCESSORS = {
    **{name: Successor(name) for name in _UNCHANGED.split()},
    **{name: Successor(f"{name}Fusion", "activation:i8") for name in ("Add", "Div", "Mul", "Sub")},
    "Activation": Successor("Activation", "type:i8 alpha:f32=0.2 min:f32=-1 max:f32=1"),
    "AddN": Successor("AddN", "~count"),
    "BatchNorm": Successor("BatchNorm", "epsilon:f32=1e-5"),
    "BiasAdd": Successor("BiasAdd", "~axes"),
    "Clip": Successor("Clip", "max:f32 min:f32"),
    "Concat": Successor("Concat", "axis:i32 ~count"),
    "Conv2D": Successor("Conv2DFusion", _CONVOLUTION, _window),
    "Crop": Successor("Crop", "axis offsets:[i64]"),
    "DeConv2D": Successor("Conv2dTransposeFusion", _CONVOLUTION, _window),
    "DeDepthwiseConv2D": Successor("Conv2dTransposeFusion", _DEPTHWISE, _depthwise),
    "DepthwiseConv2D": Successor("Conv2DFusion", _DEPTHWISE, _depthwise),
    "Eltwise": Successor("Eltwise", "mode:i8"),
    "Elu": Successor("Elu", "alpha:f32=1"),
    "Exp": Successor("ExpFusion", "base:f32=-1 scale:f32=1 shift:f32"),
    "ExpandDims": Successor("ExpandDims", "axis:i32"),
    "FullConnection": Successor(
        "FullConnection", "has_bias:bool axis:i32 use_axis:bool activation:i8"
    ),
    "FusedBatchNorm": Successor("FusedBatchNorm", "epsilon:f32=1e-5 ~momentum ~spatial"),
    "Gather": Successor("Gather", "axis:i32 batch_dims:i32"),
    "LeakyReLU": Successor("LeakyRelu", "alpha:f32"),
    "Mean": Successor("ReduceFusion", "axes:[i32] keep_dims:bool"),
    "Nchw2Nhwc": Successor("Transpose", upgrade=_permutation(0, 2, 3, 1)),
    "Nhwc2Nchw": Successor("Transpose", upgrade=_permutation(0, 3, 1, 2)),
    "PReLU": Successor("PReLUFusion", "channel_shared:bool slope:[f32]"),
    "Pad": Successor("PadFusion", "paddings:[i32] mode:i8 value:f32"),
    "Pooling": Successor("MaxPoolFusion", _POOLING, _pooling),
    "Reduce": Successor("ReduceFusion", "axes:[i32] keep_dims:i32 mode:i8 to_end:bool coeff:f32=1"),
    "Reshape": Successor("Reshape", "~format shape:[i64]"),
    "Scale": Successor("ScaleFusion", "axis:i32 activation:i8"),
    "SoftMax": Successor("Softmax", "axes:i32=-1"),
    "Split": Successor("Split", "count:i32 sizes:[i32] axis:i32"),
    "Squeeze": Successor("Squeeze", "axes:[i32]"),
    "Stack": Successor("Stack", "axis:i32 ~count is_scale:[i32]"),
    "Transpose": Successor("Transpose", "perm:[i32] ~conjugate"),
    "Unsqueeze": Successor("Unsqueeze", "axes:[i32]"),
}
