"""Buffers: builtin memrefs, and the ops that say where their memory is."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from xdsl.dialects.builtin import IntegerAttr, MemRefType, UnitAttr, i64
from xdsl.ir import SSAValue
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

from .. import ms
from ..ms.constants.op import DataAttr
from ..ms.core.base import require
from ..ms.core.syntax import parse_defined_value
from ..ms.core.types import BF16, F16, F32, I32, I64, U8, show, unnamed
from ..ms.sizes.dims import ceil_div
from ..ms.sizes.syntax import DimsAttr, parse_dim
from .layout import Layout, layout_of

ALIGNMENT = 64
"""Buffers in the arena start at multiples of this many bytes."""

PANEL = 16
"""The columns in one panel of a packed matrix, whatever the instruction set."""

PANEL_TYPES = (F32, F16, BF16)
"""What a packed matrix may hold. Kernels widen it to f32 as they read it."""

WORD: ms.DType = np.dtype(np.uint32)
"""Holds several neighbours along the depth of a quantised matrix, as a dot product takes them."""


def packed_shape(shape: ms.Dims) -> ms.Dims:
    """[..., K, N] is packed as [..., panels, K, PANEL], the last panel padded with zeros."""
    require(len(shape) >= 2, f"only matrices can be packed, not {show(shape)}")
    return (*shape[:-2], ceil_div(shape[-1], PANEL), shape[-2], PANEL)


@irdl_op_definition
class AllocOp(IRDLOperation):
    """Memory for a temporary. Once planned, it lies `at` that byte of the arena.

    One of symbolic size lies in a `slot`, which is as large as the largest that does.
    """

    name = "kernel.alloc"
    result = result_def(MemRefType)
    at = opt_prop_def(IntegerAttr.constr(i64))
    slot = opt_prop_def(IntegerAttr.constr(i64))
    traits = traits_def(MemoryAllocEffect())
    assembly_format = "(`at` $at^)? (`slot` $slot^)? attr-dict `:` type($result)"

    def __init__(self, shape: Sequence[ms.Dim], dtype: ms.DType) -> None:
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
        can_pack = data.dtype in (*PANEL_TYPES, WORD, U8, I32)
        require(can_pack or not packed, f"no kernel reads {data.type} in panels")
        return Layout.dense(packed_shape(data.shape) if packed else data.shape, data.dtype).type

    @property
    def data(self) -> ms.TensorData:
        return self.value.data

    @property
    def bytes(self) -> int:
        return unnamed([layout_of(self.result).bytes])[0]

    def array(self, files: Sequence[ms.WeightsFile] | None = None) -> ms.Array:
        """The elements as kernels read them: dense, aligned and, if need be, packed."""
        array = self.data.array(ms.weights_files(self) if files is None else files)
        if self.packed is None:
            return np.require(array, requirements=["C", "A"])
        bits, whole = array.view(f"u{array.itemsize}"), array.shape[-1] // PANEL
        panels = np.zeros(unnamed(packed_shape(array.shape)), bits.dtype)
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
class SizeOp(IRDLOperation):
    """A read-only i64 that holds a symbolic size: `kernel.size [past + length]`."""

    name = "kernel.size"
    result = result_def(Layout.dense((), I64).type)
    value = prop_def(DimsAttr)
    traits = traits_def(Pure())

    def __init__(self, size: ms.Dim) -> None:
        buffer = Layout.dense((), I64).type
        super().__init__(result_types=[buffer], properties={"value": DimsAttr((size,))})

    def verify_(self) -> None:
        require(len(self.value.data) == 1, f"expected one size, got {show(self.value.data)}")

    def print(self, printer: Printer) -> None:
        printer.print_string(f" {show(self.value.data)}")
        printer.print_op_attributes(self.attributes)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        with parser.in_square_brackets():
            op = cls(parse_dim(parser))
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
        if (numbers := view.numbers) is None or isinstance(source.size, ms.Symbolic):
            return  # That it fits may follow from guards.
        offset, shape, strides = numbers[0], unnamed(view.shape), unnamed(view.strides)
        reaches = [(n - 1) * stride for n, stride in zip(shape, strides, strict=True)]
        low = offset + sum(reach for reach in reaches if reach < 0)
        high = offset + sum(reach for reach in reaches if reach > 0)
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
