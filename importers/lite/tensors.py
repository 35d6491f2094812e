"""Lite's tensors: their types, their data, and the weights that are stored narrower than f32."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from math import prod

import numpy as np

from ...dialects import ms
from ...dialects.ms.builders import check_constant_shape
from ...dialects.ms.constants.data import INLINE_LIMIT
from ...dialects.ms.constants.derived import derived, reshaped_data
from ...dialects.ms.core.base import require
from ...dialects.ms.core.types import F32, I32, I64, U8, show
from ...support.limits import MAX_EVALUATED_ELEMENTS
from ..common.files import ModelFiles, Span
from ..common.graph import Declared
from ..common.shapes import mindspore_shape
from ..common.type_ids import dtype_with_id
from . import schema
from .compression import decode_fse, decode_indexed, decode_sparse
from .records import DAMAGED, Record

_PLAIN, _INDEXED, _SPARSE, _FSE, _PACKED, _FSE_INTEGERS = range(6)
_INT8, _UINT8 = 32, 37
_MAX_VARIANCE_CORRECTION = 10
"""Lite takes a correction above this, or below zero, for 1."""


@dataclass(frozen=True)
class Tensor:
    index: int
    record: Record

    @property
    def key(self) -> str:
        return f"tensor {self.index}"

    @property
    def name(self) -> str:
        return self.record.text("name") or f"tensor{self.index}"

    @property
    def dtype(self) -> ms.DType:
        return dtype_with_id(self.record.integer("type"))

    @property
    def has_8_bits(self) -> bool:
        """Asks no more of the recorded type, which a computed tensor may lack."""
        return self.record.integer("type") in (_INT8, _UINT8)

    @property
    def declared(self) -> Declared:
        return Declared(mindspore_shape(self.record.integers("dims")), self.dtype)

    @property
    def has_data(self) -> bool:
        return bool(self.record.extent("data")[1] or self.record.extent("external")[1])

    @cached_property
    def channels(self) -> list[Record]:
        """The quantisation of each channel, or one for the whole tensor."""
        return list(self.record.records("quantisation", schema.QUANTISATION))

    def is_quantised(self) -> bool:
        """Some converters give every tensor a blank entry, and some never set `inited`."""
        return any(
            each.number("inited") or each.number("zero_point") or each.number("scale") not in (0, 1)
            for each in self.channels
        )

    def per_channel(self, name: str) -> tuple[float, ...]:
        return tuple(each.number(name) for each in self.channels)

    def data(self, files: ModelFiles) -> ms.TensorData:
        """The elements. Those that are coded are decoded now, and the others stay in the file."""
        record, shape = self.record, tuple(self.record.integers("dims"))
        for is_used, method in (
            (record.number("huffman"), "Huffman coding"),
            (record.extent("clusters")[1], "clustering"),
        ):
            require(not is_used, f"it is compressed by {method}; convert the model without that")
        if external := list(record.records("external", schema.EXTERNAL)):
            require(len(external) == 1, "external data in several pieces is not supported")
            offset, length = external[0].integer("offset"), external[0].integer("length")
            file = files.external(external[0].text("location"))
            span = Span(file, offset, None if length < 0 else length)
        else:
            span = Span(files.model, *record.extent("data"))
        is_quantised = self.dtype.kind == "i" and self.is_quantised()
        bits = self.channels[0].integer("bits") if is_quantised else 0
        if (method := record.integer("compression")) not in (_PLAIN, _PACKED):
            return ms.Inline.of(self._decoded(method, span, shape, bits).reshape(shape))
        if not 0 < bits < 16 or bits == 8:
            return files.constant(self.name, shape, self.dtype, span)
        check_constant_shape(shape)
        packed = files.constant(self.name, (span.length or 0,), U8, span)
        unsigned = np.dtype(f"u{self.dtype.itemsize}")
        unpack = partial(ms.UnpackBitsOp, bits=bits, count=prod(shape), to=unsigned)
        return reshaped_data(derived(unpack, packed), shape)

    def _decoded(self, method: int, span: Span, shape: ms.Shape, bits: int) -> ms.Array:
        check_constant_shape(shape)
        size, count = span.length or 0, prod(shape)
        content = span.file.read(self.name, span.offset, (size,), U8).tobytes()
        require(count <= MAX_EVALUATED_ELEMENTS + 8 * size, DAMAGED)
        if method in (_FSE, _FSE_INTEGERS):
            require((self.dtype == F32) == (method == _FSE), DAMAGED)
            values = decode_fse(content, count, F32 if method == _FSE else I32)
            return values.astype(self.dtype)
        require(method in (_INDEXED, _SPARSE), f"compression method {method} is not supported")
        require(0 < bits <= min(16, 8 * self.dtype.itemsize), DAMAGED)
        if method == _INDEXED:
            return decode_indexed(content, count, bits).astype(self.dtype)
        zero_points = self.per_channel("zero_point")
        return decode_sparse(content, count, bits, zero_points).astype(self.dtype)

    def scales(self) -> ms.Array:
        scales = np.array(self.per_channel("scale"))
        require(bool((abs(scales) <= np.finfo(F32).max).all()), DAMAGED)
        return scales.astype(F32)

    def dequantised(self, data: ms.TensorData, axis: int) -> ms.TensorData:
        """A view of (data - zero point) · scale, and then of the corrections for each channel."""
        count, rank, shape = len(self.channels), len(data.shape), ms.Shape()
        zero_points, scales = np.array(self.per_channel("zero_point"), np.int64), self.scales()
        if data.dtype != self.dtype:  # Packed bits count up from the least integer.
            zero_points += 2 ** (self.channels[0].integer("bits") - 1)
        if (zero_points != zero_points.astype(data.dtype)).any():
            data = _view(partial(ms.CastOp, to=I64), data)
        steps: list[tuple[type[ms.BinaryOp], ms.Array, int]] = []
        if count > 1:
            require(
                -rank <= axis < rank and data.shape[axis] == count,
                f"{count} scales do not fit axis {axis} of {show(data.shape)}",
            )
            shape = (count, *[1] * (rank - 1 - axis % rank))
            factors = np.array(self.per_channel("variance_correction"))
            factors[(factors < 0) | (factors > _MAX_VARIANCE_CORRECTION)] = 1
            steps.append((ms.MulOp, factors, 1))
            steps.append((ms.AddOp, np.array(self.per_channel("mean_correction")), 0))
        tables = (ms.Inline.of(x.reshape(shape)) for x in (scales, zero_points.astype(data.dtype)))
        data = _view(ms.DequantizeOp, data, *tables)
        for op, values, neutral in steps:
            require(bool((abs(values) <= np.finfo(F32).max).all()), DAMAGED)
            if (values != neutral).any():
                data = _view(op, data, ms.Inline.of(values.astype(F32).reshape(shape)))
        return data


def as_f32(data: ms.TensorData) -> ms.TensorData:
    return _view(partial(ms.CastOp, to=F32), data)


def _view(op: Callable[..., ms.PrimitiveOp], *operands: ms.TensorData) -> ms.TensorData:
    """`op` of these operands, which is only evaluated now if it is small."""
    view = derived(op, *operands)
    is_small = prod(view.shape) <= INLINE_LIMIT and all(isinstance(x, ms.Inline) for x in operands)
    return ms.Inline.of(view.array(())) if is_small else view
