"""The vectorised f32 kernels."""

from math import inf
from typing import Literal

from xdsl.irdl import AttrSizedOperandSegments, irdl_op_definition, operand_def, opt_operand_def

from ..ms.core.attributes import FLAG, FLOAT, INT, attribute, choice
from ..ms.core.base import require
from ..ms.core.types import BOOL
from ..ms.sizes.dims import divides, is_at_most
from .base import KernelOp, ranked, require_buffer, require_packed
from .buffers import PANEL, packed_shape
from .layout import layout_of

Activation = Literal[
    "none",
    "relu",
    "relu6",
    "gelu",
    "gelu_tanh",
    "quick_gelu",
    "silu",
    "sigmoid",
    "tanh",
    "hard_swish",
]

MAX_HEAD_SIZE = 256


@irdl_op_definition
class PackOp(KernelOp):
    """Stores matrices in panels, as `kernel.matmul` takes them."""

    name = "kernel.pack"
    input = operand_def()
    out = operand_def()

    def check(self) -> None:
        shape = layout_of(self.input).shape
        require_buffer("the input", self.input, shape)
        require_buffer("out", self.out, packed_shape(shape), dense_rows=True, dense=True)


@irdl_op_definition
class MatMulOp(KernelOp):
    """out = activation(a · b + bias) · gate + residual, for each batch. `b` is packed.

    If `transposed`, the product is a · bᵀ. `gate` and `residual` have the rows of `out`, in any
    leading shape.
    """

    name = "kernel.matmul"
    a = operand_def()
    b = operand_def()
    bias = opt_operand_def()
    gate = opt_operand_def()
    residual = opt_operand_def()
    out = operand_def()
    activation: Activation = attribute(choice(Activation), "none")
    transposed = attribute(FLAG, False)
    irdl_options = (AttrSizedOperandSegments(as_property=True),)

    def check(self) -> None:
        *batch, rows, depth = ranked("a", self.a, 2).shape
        out = ranked("out", self.out, 2)
        columns = out.shape[-1]
        require_buffer("a", self.a, (*batch, rows, depth))
        matrix = (columns, depth) if self.transposed else (depth, columns)
        require_packed("b", self.b, (*batch, *matrix))
        require(
            not self.transposed or depth % PANEL == 0,
            f"a transposed b must fill its panels, but has {depth} columns",
        )
        require_buffer("out", self.out, (*batch, rows, columns), dense_rows=True)
        require_buffer("bias", self.bias, (columns,), dense=True)
        for name, value in (("gate", self.gate), ("residual", self.residual)):
            if value is not None:
                found = layout_of(value)
                shape = (*found.shape[:-1], columns) if found.size == out.size else out.shape
                require_buffer(name, value, shape, dense_rows=True)


@irdl_op_definition
class AttentionOp(KernelOp):
    """`ms.attention` without weights. `pos`, `keep` and the additive `mask` are [B, H, S, T]."""

    name = "kernel.attention"
    q = operand_def()
    k = operand_def()
    v = operand_def()
    pos = opt_operand_def()
    keep = opt_operand_def()
    mask = opt_operand_def()
    out = operand_def()
    scale = attribute(FLOAT, 1.0)
    fill = attribute(FLOAT, -inf)
    nan_to_zero = attribute(FLAG, False)
    softcap = attribute(FLOAT, 0.0)
    causal = attribute(FLAG, False)
    window = attribute(INT, 0)
    irdl_options = (AttrSizedOperandSegments(as_property=True),)

    def check(self) -> None:
        batch, heads, queries, depth = ranked("q", self.q, 4).shape[-4:]
        groups, keys, width = ranked("v", self.v, 4).shape[-3:]
        require(divides(groups, heads), f"{groups} key heads cannot serve {heads} query heads")
        for size in (depth, width):
            fits = is_at_most(size, MAX_HEAD_SIZE)
            require(fits, f"a head may have {MAX_HEAD_SIZE} elements, not {size}")
        require_buffer("q", self.q, (batch, heads, queries, depth), dense_rows=True)
        require_buffer("k", self.k, (batch, groups, keys, depth), dense_rows=True)
        require_buffer("v", self.v, (batch, groups, keys, width), dense_rows=True)
        require_buffer("out", self.out, (batch, heads, queries, width), dense_rows=True)
        scores = (batch, heads, queries, keys)
        require_buffer("pos", self.pos, scores)
        require_buffer("keep", self.keep, scores, BOOL)
        require_buffer("mask", self.mask, scores)


@irdl_op_definition
class NormOp(KernelOp):
    """`ms.layer_norm` if `centred`, or else `ms.rms_norm`."""

    name = "kernel.norm"
    input = operand_def()
    gamma = opt_operand_def()
    beta = opt_operand_def()
    out = operand_def()
    epsilon = attribute(FLOAT)
    centred = attribute(FLAG, False)
    irdl_options = (AttrSizedOperandSegments(as_property=True),)

    def check(self) -> None:
        shape = ranked("the input", self.input, 1).shape
        require_buffer("the input", self.input, shape, dense_rows=True)
        require_buffer("gamma", self.gamma, shape[-1:], dense=True)
        require_buffer("beta", self.beta, shape[-1:], dense=True)
        require_buffer("out", self.out, shape, dense_rows=True)


@irdl_op_definition
class RotaryOp(KernelOp):
    """`ms.rotary`, with `cos` and `sin` for every row."""

    name = "kernel.rotary"
    input = operand_def()
    cos = operand_def()
    sin = operand_def()
    out = operand_def()
    interleaved = attribute(FLAG, False)

    def check(self) -> None:
        *rows, width = shape = ranked("the input", self.input, 1).shape
        turning = ranked("cos", self.cos, 1).shape[-1]
        fits = divides(2, turning) and is_at_most(turning, width)
        require(fits, f"cannot turn {turning} of {width} elements")
        require_buffer("the input", self.input, shape, dense_rows=True)
        require_buffer("cos", self.cos, (*rows, turning), dense_rows=True)
        require_buffer("sin", self.sin, (*rows, turning), dense_rows=True)
        require_buffer("out", self.out, shape, dense_rows=True)


@irdl_op_definition
class SoftmaxOp(KernelOp):
    """The softmax along the last axis."""

    name = "kernel.softmax"
    input = operand_def()
    out = operand_def()

    def check(self) -> None:
        shape = ranked("the input", self.input, 1).shape
        require_buffer("the input", self.input, shape, dense_rows=True)
        require_buffer("out", self.out, shape, dense_rows=True)
