"""Ops that move elements, and those on sizes."""

from collections.abc import Sequence

import numpy as np
from xdsl.ir import SSAValue

from ...dialects import ms
from ...dialects.ms.core.types import ALL_DTYPES, BF16, BOOL, F16, F32, F64, I32, I64
from .graph import CONVERTERS, NUMBERS, Graph, Input

register = CONVERTERS.register

_MOVABLE = ALL_DTYPES - {BF16}
_BEFORE_THE_START = -(2**63)
_COPY = 0
"""In the shape of a Reshape, this stands for the input's size along the same axis."""

CONVERTERS.register_alike(ALL_DTYPES, "Concat Shape Transpose")
CONVERTERS.register_alike(NUMBERS - {F16}, "Range")


def _reshaped(g: Graph, x: Input, shape: Sequence[ms.Dim | SSAValue], zero_copies: bool) -> str:
    attrs = {} if zero_copies or g.opset < 14 else {"allowzero": 1}
    return g("Reshape", x, g.sizes(shape), **attrs)


@register(ms.ReshapeOp)
def reshape(g: Graph, op: ms.ReshapeOp) -> str:
    """With a constant shape, if one will do."""
    source = ms.dims_of(op.input)
    shape = ms.dims_of(op.result) if ms.is_sized(op.result) else op.shape
    copying = [
        _COPY if isinstance(size, ms.Symbolic) and source[axis : axis + 1] == (size,) else size
        for axis, size in enumerate(shape)
    ]
    inferring = [-1 if isinstance(size, ms.Symbolic) else size for size in shape]
    if 0 not in shape and all(isinstance(size, int) for size in copying):
        return _reshaped(g, op.input, copying, True)
    is_inferred = 0 not in shape and inferring.count(-1) == 1
    return _reshaped(g, op.input, inferring if is_inferred else shape, is_inferred)


def _target(op: ms.DynamicReshapeOp | ms.DynamicBroadcastOp) -> list[ms.Dim | SSAValue]:
    operands = iter(op.sizes)
    return [next(operands) if size == ms.DYNAMIC else size for size in op.shape]


@register(ms.DynamicReshapeOp)
def dynamic_reshape(g: Graph, op: ms.DynamicReshapeOp) -> str:
    return _reshaped(g, op.input, _target(op), op.zero_copies)


@register(ms.BroadcastOp, ms.DynamicBroadcastOp, dtypes=_MOVABLE)
def broadcast(g: Graph, op: ms.BroadcastOp | ms.DynamicBroadcastOp) -> str:
    shape = op.shape if isinstance(op, ms.BroadcastOp) else _target(op)
    return g("Expand", op.input, g.sizes(shape))


@register(ms.SliceOp, ms.DynamicSliceOp)
def slice_(g: Graph, op: ms.SliceOp | ms.DynamicSliceOp) -> str:
    start, stop = op.start, op.stop
    is_static = ms.shape_of(op.input)[op.axis] != ms.DYNAMIC
    if isinstance(op, ms.SliceOp) and is_static and not op.symbolic_attributes():
        start, stop = op.indices().start, op.indices().stop
        stop = _BEFORE_THE_START if stop < 0 else stop
    return g("Slice", op.input, *(g.sizes([x]) for x in (start, stop, op.axis, op.step)))


def _has_pad(g: Graph, op: ms.PadOp) -> bool:
    """Engines reflect only once."""
    amounts = zip(ms.shape_of(op.input), op.low, op.high, strict=True)
    fits = all(max(ends) < size or not any(ends) for size, *ends in amounts)
    return bool(op.low) and (op.mode in ("constant", "edge") or (op.mode == "reflect" and fits))


@register(ms.PadOp, dtypes=NUMBERS, when=_has_pad)
def pad(g: Graph, op: ms.PadOp) -> str:
    return g("Pad", op.input, g.sizes(op.low + op.high), op.value, mode=op.mode)


@register(ms.GatherOp, ms.GatherElementsOp)
def gather(g: Graph, op: ms.GatherOp | ms.GatherElementsOp) -> str:
    indices = op.indices if ms.dtype_of(op.indices) in NUMBERS else g.cast(op.indices, I64)
    return g(type(op).__name__.removesuffix("Op"), op.input, indices, axis=op.axis)


@register(ms.GatherNdOp)
def gather_nd(g: Graph, op: ms.GatherNdOp) -> str:
    return g("GatherND", op.input, g.cast(op.indices, I64), batch_dims=op.batch_dims)


def _has_scatter(g: Graph, op: ms.ScatterOp) -> bool:
    combines = ms.dtype_of(op.input) in (F32, F64, I64, I32)
    return op.reduction == "replace" or (combines and g.opset >= 18)


@register(ms.ScatterNdOp, ms.ScatterElementsOp, dtypes=_MOVABLE, when=_has_scatter)
def scatter(g: Graph, op: ms.ScatterOp) -> str:
    attrs = {key: x for key, x in op.attribute_values().items() if x != "replace"}
    name = "ScatterND" if isinstance(op, ms.ScatterNdOp) else "ScatterElements"
    return g(name, op.input, g.cast(op.indices, I64), op.updates, **attrs)


@register(ms.NonZeroOp, when=lambda _, op: ms.rank_of(op.input) > 0)
def non_zero(g: Graph, op: ms.NonZeroOp) -> str:
    return g("Transpose", g("NonZero", g.cast(op.input, BOOL)), perm=[1, 0])


@register(ms.DimOp)
def dim(g: Graph, op: ms.DimOp | ms.IotaOp) -> str:
    return g.shared("Reshape", g.sizes([op.size]), g.sizes([]))


@register(ms.IotaOp)
def iota(g: Graph, op: ms.IotaOp) -> str:
    return g("Range", np.array(0, I64), dim(g, op), np.array(1, I64))
