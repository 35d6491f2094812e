"""The `kernel` dialect: calls of the C library, on buffers.

A lowered function takes a buffer for each input and then for each output, and returns nothing.
"""

from xdsl.ir import Dialect

from .base import KernelOp
from .buffers import (
    ALIGNMENT,
    PANEL,
    WORD,
    AllocOp,
    ConstantOp,
    SizeOp,
    ViewOp,
    packed_shape,
    root_of,
)
from .dense import (
    MAX_HEAD_SIZE,
    Activation,
    AttentionOp,
    MatMulOp,
    NormOp,
    PackOp,
    RotaryOp,
    SoftmaxOp,
)
from .image import (
    BYTES,
    MAX_DEPTHWISE_TAPS,
    AvgPool2dOp,
    Conv2dOp,
    DepthwiseConv2dOp,
    MaxPool2dOp,
    WinogradConv2dOp,
)
from .layout import Layout, LayoutAttr, layout_of
from .loops import (
    MAX_LOOP_INPUTS,
    MAX_LOOP_OUTPUTS,
    CopyOp,
    ElementwiseOp,
    Fold,
    GatherColumnsOp,
    GatherOp,
    LoopOp,
    ReduceOp,
    YieldOp,
)
from .ordered import DETECTION_FIELDS, AssertOp, CumSumOp, DetectOp, LstmOp, ScatterOp
from .quantized import (
    MAX_INTEGER_BLOCK,
    MAX_INTEGER_DEPTH,
    QuantizedConv2dOp,
    QuantizedGatherOp,
    QuantizedMatMulOp,
    QuantizedOp,
)
from .search import TopKOp
from .sizes import BindSymbolOp, IotaOp

__all__ = [
    "ALIGNMENT",
    "BYTES",
    "DETECTION_FIELDS",
    "MAX_DEPTHWISE_TAPS",
    "MAX_HEAD_SIZE",
    "MAX_INTEGER_BLOCK",
    "MAX_INTEGER_DEPTH",
    "MAX_LOOP_INPUTS",
    "MAX_LOOP_OUTPUTS",
    "OUTPUT",
    "PANEL",
    "WORD",
    "Activation",
    "AllocOp",
    "AssertOp",
    "AttentionOp",
    "AvgPool2dOp",
    "BindSymbolOp",
    "ConstantOp",
    "Conv2dOp",
    "CopyOp",
    "CumSumOp",
    "DepthwiseConv2dOp",
    "DetectOp",
    "ElementwiseOp",
    "Fold",
    "GatherColumnsOp",
    "GatherOp",
    "IotaOp",
    "Kernel",
    "KernelOp",
    "Layout",
    "LayoutAttr",
    "LoopOp",
    "LstmOp",
    "MatMulOp",
    "MaxPool2dOp",
    "NormOp",
    "PackOp",
    "QuantizedConv2dOp",
    "QuantizedGatherOp",
    "QuantizedMatMulOp",
    "QuantizedOp",
    "ReduceOp",
    "RotaryOp",
    "ScatterOp",
    "SizeOp",
    "SoftmaxOp",
    "TopKOp",
    "ViewOp",
    "WinogradConv2dOp",
    "YieldOp",
    "layout_of",
    "packed_shape",
    "root_of",
]

OUTPUT = "kernel.output"
"""The attribute that marks a function's argument as an output."""

Kernel = Dialect(
    "kernel",
    [
        AllocOp,
        AssertOp,
        AttentionOp,
        AvgPool2dOp,
        BindSymbolOp,
        ConstantOp,
        Conv2dOp,
        CopyOp,
        CumSumOp,
        DepthwiseConv2dOp,
        DetectOp,
        ElementwiseOp,
        GatherColumnsOp,
        GatherOp,
        IotaOp,
        LstmOp,
        MatMulOp,
        MaxPool2dOp,
        NormOp,
        PackOp,
        QuantizedConv2dOp,
        QuantizedGatherOp,
        QuantizedMatMulOp,
        ReduceOp,
        RotaryOp,
        ScatterOp,
        SizeOp,
        SoftmaxOp,
        TopKOp,
        ViewOp,
        WinogradConv2dOp,
        YieldOp,
    ],
    [LayoutAttr],
)
