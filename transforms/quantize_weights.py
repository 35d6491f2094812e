"""`quantize-weights`: the matrices of a float model become integers with a scale for each block.

It needs no calibration data. The rounding is deferred, as all work on weights is.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from math import prod
from typing import Literal

import numpy as np
from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation, SSAValue
from xdsl.passes import ModulePass
from xdsl.rewriter import InsertPoint, Rewriter

from ..dialects import ms
from ..dialects.ms.constants.data import INLINE_LIMIT
from ..dialects.ms.constants.derived import derived, is_transpose, reshaped_data, transposed_data
from ..dialects.ms.constants.quantized import Quantized, packed_integers
from ..dialects.ms.core.types import F16, F32
from ..dialects.ms.ops.quantization import BLOCK, has_blocks
from ..support.weight_formats import INTEGER_BITS
from .rewrite.driver import apply_patterns
from .simplify import MatMulToLinear

__all__ = ["QuantizeWeightsPass"]

_Product = ms.LinearOp | ms.FeedForwardOp | ms.AttentionOp | ms.LayerOp

_LARGEST_F16_WEIGHT, _LEAST_F16_WEIGHT = 6e4, 1e-2
"""If a matrix's largest magnitude lies between these, f16 holds the scales that matter."""


@dataclass(frozen=True)
class QuantizeWeightsPass(ModulePass):
    """Quantises the weights of products, convolutions and embeddings."""

    name = "quantize-weights"

    bits: Literal[4, 8] = 8
    """Embeddings, convolutions and a narrow projection of values always get 8."""
    blocks: bool = True
    """If false, 8 bits get one scale for each channel, and products take their inputs in f32."""

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        apply_patterns(op, [MatMulToLinear()])
        quantizer, ops = _Quantizer(ms.weights_files(op), self.bits, self.blocks), list(op.walk())
        for gather in (each for each in ops if isinstance(each, ms.GatherOp)):
            quantizer.embedding(gather)
        for each in ops:
            if isinstance(each, ms.Conv2dOp):
                quantizer.convolution(each)
            elif isinstance(each, _Product):
                quantizer.product(each)
        apply_patterns(op, [])


def quantize_weights(module: ModuleOp, weights: str) -> None:
    """Applies the pass, if that is what this value of `--weights` asks for."""
    if weights in INTEGER_BITS:
        QuantizeWeightsPass(INTEGER_BITS[weights]).apply(Context(), module)


class _Quantizer:
    def __init__(self, files: tuple[ms.WeightsFile, ...], bits: int, blocks: bool) -> None:
        self._files, self._bits, self._blocks = files, bits, blocks
        self._tables: dict[ms.TensorData, ms.TensorData] = {}

    def embedding(self, op: ms.GatherOp) -> None:
        if op.axis != 0 or ms.rank_of(op.input) != 2 or _feeds_scores(op.result):
            return
        if (table := self._floats(op.input)) is not None and table.shape[1] >= BLOCK:
            self._tables.setdefault(table, self._rounded(table, 8))
            _set_operand(op, op.input, self._tables[table])

    def convolution(self, op: ms.Conv2dOp) -> None:
        """A depthwise one has too few weights for each scale."""
        if (weight := self._floats(op.weight)) is not None and prod(weight.shape[1:]) >= BLOCK:
            rows = reshaped_data(weight, (weight.shape[0], prod(weight.shape[1:])))
            rounded = self._rounded(rows, 8, by_channel=True)
            _set_operand(op, op.weight, reshaped_data(rounded, weight.shape))

    def product(self, op: _Product) -> None:
        for name, weight in _weights(op).items():
            if (matrix := self._floats(weight)) is not None and matrix.shape[0] >= BLOCK // 2:
                _set_operand(op, weight, self._matrix(matrix, _value_columns(op, name)))
        if self._blocks and op.quantize_input == "none" and _can_round_inputs(op):
            type(op).declared_attributes()["quantize_input"].write(op.properties, "per_block")

    def _floats(self, x: SSAValue) -> ms.TensorData | None:
        if not isinstance(x.owner, ms.ConstantOp) or ms.size_of(x) <= INLINE_LIMIT:
            return None
        data = x.owner.data
        if data.dtype != F32 or ms.splat_value(x) is not None or Quantized.of(data):
            return None
        return data if np.isfinite(self._peak(data)) else None

    def _peak(self, data: ms.TensorData) -> float:
        elements = data.array(self._files)
        return float(np.maximum(elements.max(), -elements.min()))

    def _matrix(self, matrix: ms.TensorData, values: int) -> ms.TensorData:
        """One that is tied to an embedding shares its integers. The last `values` columns get 8."""
        for table, rounded in self._tables.items():
            if is_transpose(matrix, table, self._files):
                return transposed_data(rounded)
        rows, count = transposed_data(matrix), matrix.shape[1]
        if self._bits == 8 or not 0 < 4 * values <= count:
            return transposed_data(self._rounded(rows, self._bits))
        parts = (
            self._rounded(derived(partial(ms.SliceOp, axis=0, start=a, stop=b), rows), bits)
            for a, b, bits in ((0, count - values, 4), (count - values, count, 8))
        )
        return derived(lambda *x: ms.ConcatOp(x, 1), *map(transposed_data, parts))

    def _rounded(self, rows: ms.TensorData, bits: int, by_channel: bool = False) -> ms.TensorData:
        """Rows that blocks do not divide have one scale each, and then need 8 bits."""
        count, width = rows.shape
        blocks = (self._blocks or bits == 4) and not by_channel and width % BLOCK == 0
        bits = bits if blocks else 8
        x = reshaped_data(rows, (count, width // BLOCK, BLOCK)) if blocks else rows
        scale = derived(partial(ms.FitScaleOp, bits=bits), x)
        if blocks and _LEAST_F16_WEIGHT < self._peak(rows) < _LARGEST_F16_WEIGHT:
            scale = derived(partial(ms.CastOp, to=F32), derived(partial(ms.CastOp, to=F16), scale))
        zero = ms.Inline.of(np.zeros((), np.int8))
        q = derived(ms.QuantizeOp, x, scale, zero)
        if bits == 4:
            q = derived(ms.MaximumOp, q, ms.Inline.of(np.array(-8, np.int8)))
            q = packed_integers(derived(ms.MinimumOp, q, ms.Inline.of(np.array(7, np.int8))))
        return reshaped_data(derived(ms.DequantizeOp, q, scale, zero), rows.shape)


def _set_operand(op: Operation, old: SSAValue, data: ms.TensorData) -> None:
    Rewriter.insert_op(new := ms.ConstantOp(data), InsertPoint.before(op))
    new.result.name_hint = old.name_hint
    new.location = old.owner.location if isinstance(old.owner, Operation) else op.location
    op.operands = [new.result if x is old else x for x in op.operands]


def _weights(op: _Product) -> dict[str, SSAValue]:
    names = (name for name, _ in op.get_irdl_definition().operands)
    matrices = (name for name in names if name == "weight" or "w" in name.split("_"))
    return {name: x for name in matrices if (x := getattr(op, name)) is not None}


def _can_round_inputs(op: _Product) -> bool:
    """If that gives each of its products an integer kernel."""
    owners = [x.owner for x in _weights(op).values()]
    return (
        bool(owners)
        and has_blocks(op.operands[0])
        and all(ms.is_sized(x) for x in op.operands)
        and all(
            isinstance(x, ms.ConstantOp)
            and x.data.dtype == F32
            and x.data.shape[0] % BLOCK == 0
            and all(map(Quantized.of, _parts(x.data)))
            for x in owners
        )
    )


def _parts(data: ms.TensorData) -> tuple[ms.TensorData, ...]:
    return (
        data.operands if isinstance(data, ms.Derived) and data.op_type is ms.ConcatOp else (data,)
    )


def _reached(x: SSAValue) -> Iterator[tuple[Operation, SSAValue]]:
    """The ops that take x once it has been moved about, and the value that each takes."""
    for use in x.uses:
        if isinstance(op := use.operation, ms.ViewOp | ms.CacheAppendOp):
            yield from _reached(op.result)
        else:
            yield op, x


def _feeds_scores(x: SSAValue) -> bool:
    """Tables of angles, masks and position biases are no embeddings."""
    roles = "cos", "sin", "pos", "mask", "cross_pos", "cross_mask"
    return any(getattr(op, role, None) is y for op, y in _reached(x) for role in roles)


def _value_columns(op: _Product, name: str) -> int:
    """How many of a weight's last columns give an attention its values."""
    if name == "w_qkv" and isinstance(op, ms.AttentionOp | ms.LayerOp):
        return (op.kv_head_num or op.head_num) * op.head_size
    for part in (use.operation for use in op.result.uses if isinstance(op, ms.LinearOp)):
        if isinstance(part, ms.SliceOp) and part.axis == ms.rank_of(op.result) - 1:
            users = _reached(part.result)
            if any(isinstance(user, ms.AttentionOp) and user.v is y for user, y in users):
                is_last = part.indices()[-1:] == range(ms.shape_of(op.result)[-1])[-1:]
                return len(part.indices()) if is_last else 0
    return 0
