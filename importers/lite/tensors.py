"""Lite's tensors: their types, their data, and the weights that are stored narrower than f32."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from xdsl.ir import Block

from ...dialects import ms
from ...dialects.ms.core.base import require
from ...dialects.ms.core.types import F32, show
from ..common.files import ModelFiles, Span
from ..common.graph import Declared
from ..common.shapes import mindspore_shape
from ..common.type_ids import dtype_with_id
from . import schema
from .records import DAMAGED, Record

_COMPRESSIONS = {1: "indexing", 2: "sparse", 3: "FSE", 4: "bit packing", 5: "FSE", 6: "FSE"}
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
        """The elements as they are stored."""
        record = self.record
        self._require_plain()
        if external := list(record.records("external", schema.EXTERNAL)):
            require(len(external) == 1, "external data in several pieces is not supported")
            offset, length = external[0].integer("offset"), external[0].integer("length")
            file = files.external(external[0].text("location"))
            span = Span(file, offset, None if length < 0 else length)
        else:
            span = Span(files.model, *record.extent("data"))
        return files.constant(self.name, tuple(record.integers("dims")), self.dtype, span)

    def dequantised(self, data: ms.TensorData, axis: int) -> ms.TensorData:
        """A view of (data - zero point) · scale, and then of the corrections for each channel."""
        require(self.has_8_bits, f"weights quantised to {data.dtype} are not supported")
        count, rank = len(self.channels), len(data.shape)
        steps: list[tuple[type[ms.BinaryOp], ms.Array, int]] = [
            (ms.SubOp, np.array(self.per_channel("zero_point")), 0),
            (ms.MulOp, np.array(self.per_channel("scale")), 1),
        ]
        shape: ms.Shape = ()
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
        data = as_f32(data)
        for op, values, neutral in steps:
            require(bool((abs(values) <= np.finfo(F32).max).all()), DAMAGED)
            if (values != neutral).any():
                data = _view(op, data, ms.Inline.of(values.astype(F32).reshape(shape)))
        return data

    def _require_plain(self) -> None:
        record = self.record
        kind = record.integer("compression")
        is_packed = self.dtype.kind in "iu" and self.is_quantised()
        is_packed = is_packed and not set(self.per_channel("bits")) <= {8, 16, 32}
        for applies, method in (
            (record.number("huffman"), "Huffman coding"),
            (kind, _COMPRESSIONS.get(kind, f"method {kind}")),
            (record.extent("clusters")[1], "clustering"),
            (is_packed, "bit packing"),
        ):
            require(
                not applies,
                f"it is compressed ({method}); convert the model with 8-bit weights and "
                "enable_encode=false, or without quantisation",
            )


def as_f32(data: ms.TensorData) -> ms.TensorData:
    return _view(partial(ms.CastOp, to=F32), data)


def _view(op: Callable[..., ms.PrimitiveOp], *operands: ms.TensorData) -> ms.TensorData:
    """`op` of these operands, which is only evaluated now if none of them is in a file."""
    view = ms.Derived.of(op(*Block(arg_types=[data.type for data in operands]).args), operands)
    is_inline = all(isinstance(data, ms.Inline) for data in operands)
    return ms.Inline.of(view.array(())) if is_inline else view
