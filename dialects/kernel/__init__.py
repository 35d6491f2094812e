"""The `kernel` dialect: calls of the C library, on buffers.

A lowered function takes a buffer for each input and then for each output, and returns nothing.
"""

from xdsl.ir import Dialect

from ._base import KernelOp
from ._buffers import (
    ALIGNMENT,
    PANEL,
    AllocOp,
    ConstantOp,
    Layout,
    ViewOp,
    layout_of,
    packed_shape,
    root_of,
)
from ._dense import MAX_HEAD_SIZE, Activation, AttentionOp, MatMulOp, NormOp, PackOp, SoftmaxOp
from ._loops import (
    MAX_LOOP_INPUTS,
    CopyOp,
    ElementwiseOp,
    Fold,
    GatherOp,
    LoopOp,
    ReduceOp,
    YieldOp,
)

__all__ = [
    "ALIGNMENT",
    "MAX_HEAD_SIZE",
    "MAX_LOOP_INPUTS",
    "OUTPUT",
    "PANEL",
    "Activation",
    "AllocOp",
    "AttentionOp",
    "ConstantOp",
    "CopyOp",
    "ElementwiseOp",
    "Fold",
    "GatherOp",
    "Kernel",
    "KernelOp",
    "Layout",
    "LoopOp",
    "MatMulOp",
    "NormOp",
    "PackOp",
    "ReduceOp",
    "SoftmaxOp",
    "ViewOp",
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
        AttentionOp,
        ConstantOp,
        CopyOp,
        ElementwiseOp,
        GatherOp,
        MatMulOp,
        NormOp,
        PackOp,
        ReduceOp,
        SoftmaxOp,
        ViewOp,
        YieldOp,
    ],
)
