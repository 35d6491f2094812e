"""Ops that move elements."""

import numpy as np

from ...dialects import ms
from ...dialects.ms.core.types import BOOL, F32, I32
from .graph import CONVERTERS, NUMBERS, Graph, Tensor
from .quantized import table_of

register = CONVERTERS.register

CONVERTERS.register_alike(NUMBERS | {BOOL}, "Broadcast:BroadcastTo")


@register(ms.ReshapeOp, dtypes=NUMBERS | {BOOL})
def reshape(g: Graph, op: ms.ReshapeOp) -> Tensor:
    return g.reshaped(op.input, op.result)


@register(ms.TransposeOp, dtypes=NUMBERS)
def transpose(g: Graph, op: ms.TransposeOp) -> Tensor:
    return g.transposed(op.input, op.perm)


@register(ms.ConcatOp, dtypes=NUMBERS)
def concat(g: Graph, op: ms.ConcatOp) -> Tensor:
    return g("Concat", *filter(ms.size_of, op.inputs), axis=op.axis)


@register(ms.SliceOp, dtypes=NUMBERS)
def slice_(g: Graph, op: ms.SliceOp) -> Tensor:
    if op.step != 1:
        return g("Gather", op.input, op.indices(), [op.axis])
    begin = [op.indices().start * (axis == op.axis) for axis in range(ms.rank_of(op.input))]
    return g("SliceFusion", op.input, begin, ms.shape_of(op.result), axes=range(len(begin)))


@register(ms.GatherOp, dtypes=NUMBERS, when=lambda _, op: ms.dtype_of(op.indices) in NUMBERS)
def gather(g: Graph, op: ms.GatherOp) -> Tensor:
    table = table_of(g, op.input) if op.axis == 0 else None
    return g("Gather", table or op.input, op.indices, [op.axis])


def _pads_with_a_number(_: Graph, op: ms.PadOp) -> bool:
    is_known = op.value is None or ms.splat_value(op.value) is not None
    is_image = ms.rank_of(op.input) == 4 and ms.has_elements(op.input)
    return op.mode == "constant" and is_known and is_image


@register(ms.PadOp, dtypes={F32}, when=_pads_with_a_number)
def pad(g: Graph, op: ms.PadOp) -> Tensor:
    amounts = np.array([op.low, op.high], I32).T
    return g("PadFusion", op.input, amounts, value=(op.value and ms.splat_value(op.value)) or 0)
