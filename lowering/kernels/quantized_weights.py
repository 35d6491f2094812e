"""Quantised constants in the form that kernels read."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from xdsl.ir import SSAValue

from ...dialects import kernel, ms
from ...dialects.ms.constants.derived import derived, narrowed, reshaped_data, transposed_data
from ...dialects.ms.constants.quantized import Quantized, sole_value
from ...dialects.ms.core.types import F16, F32, I32, U8
from .buffers import Lowering

_LEAST_BLOCK = 16
"""With smaller blocks the scales take as much room as the integers save."""


@dataclass(frozen=True)
class QuantizedMatrices:
    """[groups, columns, depth], with blocks along the depth alone."""

    rows: Quantized

    @staticmethod
    def of(
        weight: SSAValue, groups: int = 1, *, transposed: bool = False
    ) -> "QuantizedMatrices | None":
        """The first axis of the weight runs over the columns, or if `transposed` the second."""
        if not isinstance(weight.owner, ms.ConstantOp) or ms.dtype_of(weight) != F32:
            return None
        data = transposed_data(weight.owner.data) if transposed else weight.owner.data
        if (found := Quantized.of(data)) is None:
            return None
        found = found.refined((1, *found.block[1:]))
        depth = ms.size_of(weight) // data.shape[0]
        if (rows := found.reshaped((groups, data.shape[0] // groups, depth))) is None:
            return None
        block = rows.block[-1]
        fits = block == depth or (block % 8 == 0 and block >= _LEAST_BLOCK)
        return QuantizedMatrices(rows) if fits else None

    def takes_integers(self, block: int = 1) -> bool:
        """Whether the input may be quantised, in blocks of that size."""
        depth, own = self.rows.shape[-1], self.rows.block[-1]
        fits = depth <= kernel.MAX_INTEGER_DEPTH and own <= kernel.MAX_INTEGER_BLOCK[self.rows.bits]
        return fits and own % block == 0 and not self.rows.has_offset

    def fields(self, s: Lowering, weight: SSAValue, *, sums: bool = False) -> dict[str, Any]:
        """The operands and attributes of a `kernel.QuantizedOp`."""
        rows, bits = self.rows, self.rows.bits
        shift = 2 ** (bits - 1) if rows.integers.dtype.kind == "i" else 0
        q, zero = _unsigned(rows.integers, shift), sole_value(rows.zero_point)
        scales = narrowed(rows.scale)
        tables = {
            "words": _words(q, bits),
            "scales": scales if scales and scales.dtype == F16 else rows.scale,
            "zeros": _unsigned(rows.zero_point, shift) if zero is None else None,
            "offsets": rows.offset if rows.has_offset else None,
            "sums": _block_sums(q, rows.block[-1]) if sums else None,
        }
        fields: dict[str, Any] = {"bits": bits, "block": rows.block[-1]}
        fields["zero"] = 0 if zero is None else int(zero) + shift
        for name, data in tables.items():
            if data is not None:
                constant = s.emit(kernel.ConstantOp(transposed_data(data), packed=True))
                fields[name], constant.result.name_hint = constant.result, weight.name_hint
        return fields


def _unsigned(integers: ms.TensorData, shift: int) -> ms.TensorData:
    if not shift:
        return integers
    wrapped = derived(partial(ms.CastOp, to=U8), integers)
    return derived(ms.AddOp, wrapped, ms.Inline.of(np.array(shift, U8)))


def _in_blocks(q: ms.TensorData, block: int) -> ms.TensorData:
    """The last block is filled with zeros."""
    *leading, depth = q.shape
    if depth % block:
        zeros = ms.Inline.splat(np.zeros((), U8), (*leading, -depth % block))
        q = derived(lambda *parts: ms.ConcatOp(parts, -1), q, zeros)
    return reshaped_data(q, (*leading, q.shape[-1] // block, block))


def _words(q: ms.TensorData, bits: int) -> ms.TensorData:
    if bits == 4:  # A byte gets the nibbles that are four apart.
        *leading, count, _ = (q := _in_blocks(q, 8)).shape
        q = transposed_data(reshaped_data(q, (*leading, count, 2, 4)))
        q = reshaped_data(q, (*leading, 8 * count))
    return derived(partial(ms.PackBitsOp, bits=bits, to=kernel.WORD), q)


def _block_sums(q: ms.TensorData, block: int) -> ms.TensorData:
    wide = derived(partial(ms.CastOp, to=I32), _in_blocks(q, block))
    return derived(partial(ms.ReduceSumOp, axes=[-1]), wide)
