"""Buffers: builtin memrefs, and the ops that say where their memory is."""

from collections.abc import Sequence
from functools import lru_cache
from math import prod
from typing import NamedTuple, Self

import numpy as np
from xdsl.dialects.builtin import (
    IntegerAttr,
    MemRefType,
    NoneAttr,
    StridedLayoutAttr,
    UnitAttr,
    i64,
)
from xdsl.ir import Attribute, SSAValue
from xdsl.irdl import (
    IRDLOperation,
    irdl_op_definition,
    operand_def,
    opt_prop_def,
    prop_def,
    result_def,
    traits_def,
)
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import MemoryAllocEffect, Pure
from xdsl.utils.exceptions import VerifyException
from xdsl.utils.hints import isa

from .. import ms
from ..ms.constants.op import DataAttr
from ..ms.core.base import require
from ..ms.core.syntax import parse_defined_value
from ..ms.core.types import BF16, F16, F32, element_type, numpy_dtype, show
from ..ms.views.view import View

ALIGNMENT = 64
"""Buffers in the arena start at multiples of this many bytes."""

PANEL = 16
"""The columns in one panel of a packed matrix, whatever the instruction set."""

PANEL_TYPES = (F32, F16, BF16)
"""What a packed matrix may hold. Kernels widen it to f32 as they read it."""


@lru_cache(maxsize=4096)
def dense_strides(shape: ms.Shape) -> ms.Shape:
    return View.whole(shape).strides or ()


class Layout(NamedTuple):
    """A memref type as plain values: an element type, and a `View` with one stride an axis."""

    shape: ms.Shape
    dtype: ms.DType
    strides: ms.Shape
    offset: int = 0

    @staticmethod
    def dense(shape: Sequence[int], dtype: ms.DType) -> "Layout":
        return Layout(tuple(shape), dtype, dense_strides(tuple(shape)))

    @staticmethod
    def of(view: View, dtype: ms.DType) -> "Layout":
        assert view.strides is not None
        return Layout(view.shape, dtype, view.strides, view.offset)

    @property
    def type(self) -> MemRefType:
        return _memref(self)

    @property
    def size(self) -> int:
        return prod(self.shape)

    @property
    def bytes(self) -> int:
        return self.size * self.dtype.itemsize

    @property
    def is_dense(self) -> bool:
        return self.strides == dense_strides(self.shape)

    @property
    def has_dense_rows(self) -> bool:
        return self.strides[-1:] == dense_strides(self.shape[-1:])


@lru_cache(maxsize=4096)
def _memref(layout: Layout) -> MemRefType:
    is_plain = layout.is_dense and not layout.offset
    strided = NoneAttr() if is_plain else StridedLayoutAttr(layout.strides, layout.offset)
    return MemRefType(element_type(layout.dtype), layout.shape, strided)


def layout_of(value: SSAValue) -> Layout:
    """The layout of a value that must be a buffer."""
    return _layout(value.type)


@lru_cache(maxsize=4096)
def _layout(found: Attribute) -> Layout:
    if not isa(found, MemRefType) or ms.DYNAMIC in (shape := found.get_shape()):
        raise VerifyException(f"expected a memref of static shape, got {found}")
    dtype = numpy_dtype(found.element_type)
    if isinstance(layout := found.layout, NoneAttr):
        return Layout.dense(shape, dtype)
    if isinstance(layout, StridedLayoutAttr) and (offset := layout.get_offset()) is not None:
        strides = [stride for stride in layout.get_strides() if stride is not None]
        if len(strides) == len(shape):
            strides = (0 if n == 1 else s for n, s in zip(shape, strides, strict=True))
            return Layout(shape, dtype, tuple(strides), offset)
    raise VerifyException(f"expected a static stride for each axis, got {found}")


def packed_shape(shape: ms.Shape) -> ms.Shape:
    """[..., K, N] is packed as [..., panels, K, PANEL], the last panel padded with zeros."""
    require(len(shape) >= 2, f"only matrices can be packed, not {show(shape)}")
    return (*shape[:-2], -(-shape[-1] // PANEL), shape[-2], PANEL)


@irdl_op_definition
class AllocOp(IRDLOperation):
    """Memory for a temporary. Once planned, it lies `at` that byte of the arena."""

    name = "kernel.alloc"
    result = result_def(MemRefType)
    at = opt_prop_def(IntegerAttr.constr(i64))
    traits = traits_def(MemoryAllocEffect())
    assembly_format = "(`at` $at^)? attr-dict `:` type($result)"

    def __init__(self, shape: Sequence[int], dtype: ms.DType) -> None:
        super().__init__(result_types=[Layout.dense(shape, dtype).type])

    @property
    def offset(self) -> int | None:
        return None if self.at is None else self.at.value.data

    def verify_(self) -> None:
        layout, offset = layout_of(self.result), self.offset or 0
        require(layout.is_dense and not layout.offset, f"{self.result.type} is not dense")
        require(
            offset >= 0 and offset % ALIGNMENT == 0,
            f"the offset must be a non-negative multiple of {ALIGNMENT}, not {offset}",
        )


@irdl_op_definition
class ConstantOp(IRDLOperation):
    """Read-only data, written as for `ms.constant`. If `packed`, it is stored in panels."""

    name = "kernel.constant"
    result = result_def(MemRefType)
    value = prop_def(DataAttr)
    packed = opt_prop_def(UnitAttr)
    traits = traits_def(Pure())

    def __init__(self, data: ms.TensorData, packed: bool = False) -> None:
        properties = {"value": DataAttr(data), "packed": UnitAttr() if packed else None}
        super().__init__(result_types=[self._type(data, packed)], properties=properties)

    @staticmethod
    def _type(data: ms.TensorData, packed: bool) -> MemRefType:
        can_pack = data.dtype in PANEL_TYPES
        require(can_pack or not packed, f"only f32, f16 and bf16 can be packed, not {data.type}")
        return Layout.dense(packed_shape(data.shape) if packed else data.shape, data.dtype).type

    @property
    def data(self) -> ms.TensorData:
        return self.value.data

    def array(self, files: Sequence[ms.WeightsFile] | None = None) -> ms.Array:
        """The elements as kernels read them: dense, aligned and, if need be, packed."""
        array = self.data.array(ms.weights_files(self) if files is None else files)
        if self.packed is None:
            return np.require(array, requirements=["C", "A"])
        bits, whole = array.view(f"u{array.itemsize}"), array.shape[-1] // PANEL
        panels = np.zeros(packed_shape(array.shape), bits.dtype)
        columns = bits[..., : whole * PANEL].reshape(*bits.shape[:-1], whole, PANEL)
        panels[..., :whole, :, :] = columns.swapaxes(-2, -3)
        panels[..., whole:, :, : array.shape[-1] % PANEL] = bits[..., None, :, whole * PANEL :]
        return panels.view(array.dtype)

    def verify_(self) -> None:
        expected = self._type(self.data, self.packed is not None)
        require(self.result.type == expected, f"the result must be {expected}")

    def print(self, printer: Printer) -> None:
        printer.print_string(" " if self.packed is None else " packed ")
        self.value.print_parameter(printer)
        printer.print_op_attributes(self.attributes)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        start, packed = parser.pos, parser.parse_optional_keyword("packed") is not None
        try:
            op = cls(DataAttr.parse_parameter(parser), packed)
        except VerifyException as error:
            parser.raise_error(f"{cls.name}: {error}", start)
        op.attributes = parser.parse_optional_attr_dict()
        return op


@irdl_op_definition
class ViewOp(IRDLOperation):
    """The memory of a whole buffer under other sizes and strides. It costs nothing."""

    name = "kernel.view"
    source = operand_def(MemRefType)
    result = result_def(MemRefType)
    traits = traits_def(Pure())

    def __init__(self, source: SSAValue, layout: Layout) -> None:
        super().__init__(operands=[source], result_types=[layout.type])

    def verify_(self) -> None:
        source, view = layout_of(self.source), layout_of(self.result)
        require(
            source.is_dense and not isinstance(self.source.owner, ViewOp),
            "the source must be a whole buffer, not a view",
        )
        require(source.dtype == view.dtype, f"cannot view {source.dtype} as {view.dtype}")
        reaches = [(n - 1) * stride for n, stride in zip(view.shape, view.strides, strict=True)]
        low = view.offset + sum(reach for reach in reaches if reach < 0)
        high = view.offset + sum(reach for reach in reaches if reach > 0)
        require(
            0 <= low <= high < source.size,
            f"the view reaches elements {low} to {high} of a buffer of {source.size}",
        )

    def print(self, printer: Printer) -> None:
        printer.print_string(" ")
        printer.print_operand(self.source)
        printer.print_op_attributes(self.attributes)
        printer.print_string(" : ")
        printer.print_attribute(self.result.type)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        source, attributes = parse_defined_value(parser), parser.parse_optional_attr_dict()
        parser.parse_punctuation(":")
        types = [parser.parse_type()]
        return cls.create(operands=[source], result_types=types, attributes=attributes)


def root_of(value: SSAValue) -> SSAValue:
    """The whole buffer that `value` is, or is a view of."""
    return value.owner.source if isinstance(value.owner, ViewOp) else value
