"""Quantised weights. Lite applies a channel's scale as it loads them, and an op a block's."""

from functools import partial
from math import prod

import numpy as np
from xdsl.ir import SSAValue

from ...dialects import ms
from ...dialects.ms.constants.derived import derived, reshaped_data, transposed_data
from ...dialects.ms.constants.quantized import Quantized, sole_value
from ...dialects.ms.core.types import F32, U8
from ...importers.lite import schema
from ..names import stem_of
from .graph import Graph, Tensor
from .records import Table


def weight_of(g: Graph, x: SSAValue, *, transposed: bool = False) -> Tensor | None:
    """A quantised constant, or its transpose, as the result of a node.

    Lite 2.0 for servers cannot pack what it has dequantised while loading, unless a node copies it.
    """
    if not isinstance(op := x.owner, ms.ConstantOp):
        return None
    if (found := Quantized.of(transposed_data(op.data) if transposed else op.data)) is None:
        return None
    if _has_channels(found):
        return _gathered(g, _stored(g, op, found))
    pairs = zip(found.shape, found.block, strict=True)
    split = tuple(n for size, block in pairs for n in (size // block, block) if n > 1)
    has_whole_blocks = prod(split) == prod(found.shape)
    if found.has_offset or not has_whole_blocks or not (blocks := found.reshaped(split)):
        return None
    zero, files, like = sole_value(blocks.zero_point), ms.weights_files(op), ms.tensor(split, F32)
    one, none = (ms.Inline.of(np.array(n, F32)) for n in (1, 0))
    common = ms.Inline.of(np.array(zero or 0, blocks.integers.dtype))
    y = _gathered(g, _stored(g, op, Quantized(blocks.integers, common, one, none, split)))
    if zero is None:
        y = g("SubFusion", y, blocks.zero_point.array(files).astype(F32), like=like)
    y = g("MulFusion", y, blocks.scale.array(files), like=like)
    return g.reshaped(y, ms.tensor(found.shape, F32))


def table_of(g: Graph, x: SSAValue) -> Tensor | None:
    """The same for an embedding, which is not packed."""
    if isinstance(op := x.owner, ms.ConstantOp) and (found := Quantized.of(op.data)):
        return _stored(g, op, found) if _has_channels(found) else weight_of(g, x)
    return None


def _gathered(g: Graph, stored: Tensor) -> Tensor:
    """Lite infers f32 for a Gather of a quantised weight, but not for a Reshape."""
    return g("Gather", stored, range(stored.shape[0]), [0], like=ms.tensor(stored.shape, F32))


def _has_channels(weight: Quantized) -> bool:
    """Lite takes one scale, or one for each row. Only the latter may have an offset."""
    rows, *others = weight.scale.shape
    is_whole = rows == 1 and not weight.has_offset
    return prod(others) == 1 and (is_whole or rows == weight.shape[0] > 1)


def _stored(g: Graph, op: ms.ConstantOp, weight: Quantized) -> Tensor:
    """Lite's bytes are signed, and its nibbles count up from the least integer."""
    bits, files = weight.bits, ms.weights_files(op)
    half, is_signed = 2 ** (bits - 1), weight.integers.dtype.kind == "i"
    data = derived(partial(ms.CastOp, to=U8), weight.integers)
    if is_signed == (bits == 4):
        data = derived(ms.AddOp, data, ms.Inline.of(np.array(half, U8)))
    flat = reshaped_data(data, (prod(data.shape),))
    packed = derived(partial(ms.PackBitsOp, bits=bits, to=U8), flat)
    like = ms.tensor(weight.shape, np.int8)
    tensor = g.constant(weight, stem_of(op), like, lambda: packed.array(files).view(np.int8))
    tensor.channels = [
        Table(
            schema.QUANTISATION,
            {"scale": scale, "zero_point": zero - (0 if is_signed else half), "bits": bits}
            | {"inited": True, "mean_correction": offset},
        )
        for zero, scale, offset in zip(
            *(x.array(files).ravel().tolist() for x in weight.tables), strict=True
        )
    ]
    return tensor
