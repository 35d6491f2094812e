"""Where the elements of a buffer lie, as plain values and as a memref type."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from xdsl.dialects.builtin import MemRefLayoutAttr, MemRefType, NoneAttr, StridedLayoutAttr
from xdsl.ir import Attribute, Data, SSAValue
from xdsl.ir.affine import AffineMap
from xdsl.irdl import irdl_attr_definition
from xdsl.parser import AttrParser
from xdsl.printer import Printer
from xdsl.utils.exceptions import VerifyException
from xdsl.utils.hints import isa

from .. import ms
from ..ms.core.types import element_type, numpy_dtype, show, unnamed
from ..ms.sizes.dims import as_numbers, product_of
from ..ms.sizes.syntax import parse_dim, parse_dims
from ..ms.views.view import View


@lru_cache(maxsize=4096)
def dense_strides(shape: ms.Dims) -> ms.Dims:
    return View.whole(shape).strides or ()


class Layout(NamedTuple):
    """A memref type as plain values: an element type, and a `View` with one stride an axis."""

    shape: ms.Dims
    dtype: ms.DType
    strides: ms.Dims
    offset: ms.Dim = 0

    @staticmethod
    def dense(shape: Sequence[ms.Dim], dtype: ms.DType) -> "Layout":
        return Layout(tuple(shape), dtype, dense_strides(tuple(shape)))

    @staticmethod
    def of(view: View, dtype: ms.DType) -> "Layout":
        assert view.strides is not None
        return Layout(view.shape, dtype, view.strides, view.offset)

    @property
    def type(self) -> MemRefType:
        return _memref(self)

    @property
    def size(self) -> ms.Dim:
        return product_of(self.shape)

    @property
    def bytes(self) -> ms.Dim:
        return self.size * self.dtype.itemsize

    @property
    def numbers(self) -> ms.Shape | None:
        """The offset, the sizes and the strides, unless one is symbolic."""
        return as_numbers((self.offset, *self.shape, *self.strides))

    @property
    def is_dense(self) -> bool:
        return self.strides == dense_strides(self.shape)

    @property
    def has_dense_rows(self) -> bool:
        return self.strides[-1:] == dense_strides(self.shape[-1:])


@irdl_attr_definition
class LayoutAttr(Data[tuple[ms.Dims, ms.Dims, ms.Dim]], MemRefLayoutAttr):
    """The sizes, strides and offset of a memref, if any is symbolic.

    `#kernel.layout<[length, 8]>` is dense. `#kernel.layout<[length, 8], [16, 1], 8>` is not.
    """

    name = "kernel.layout"

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> tuple[ms.Dims, ms.Dims, ms.Dim]:
        with parser.in_angle_brackets():
            shape = parse_dims(parser)
            if not parser.parse_optional_punctuation(","):
                return shape, dense_strides(shape), 0
            strides = parse_dims(parser)
            parser.parse_punctuation(",")
            return shape, strides, parse_dim(parser)

    def print_parameter(self, printer: Printer) -> None:
        shape, strides, offset = self.data
        is_plain = strides == dense_strides(shape) and not offset
        printer.print_string(f"<{show(shape)}{'' if is_plain else f', {show(strides)}, {offset}'}>")

    def get_affine_map(self) -> AffineMap:
        raise NotImplementedError("a product of symbolic sizes is not affine")


@lru_cache(maxsize=4096)
def _memref(layout: Layout) -> MemRefType:
    shape, dtype, strides, offset = layout
    if layout.numbers is None:
        places = LayoutAttr((shape, strides, offset))
    elif layout.is_dense and not offset:
        places = NoneAttr()
    else:
        places = StridedLayoutAttr(unnamed(strides), *unnamed([offset]))
    return MemRefType(element_type(dtype), unnamed(shape), places)


def layout_of(value: SSAValue) -> Layout:
    """The layout of a value that must be a buffer."""
    return _layout(value.type)


@lru_cache(maxsize=4096)
def _layout(found: Attribute) -> Layout:
    unsized = VerifyException(f"expected a memref of static shape, got {found}")
    if not isa(found, MemRefType):
        raise unsized
    shape, dtype, strides, offset = found.get_shape(), numpy_dtype(found.element_type), None, None
    if isinstance(places := found.layout, LayoutAttr) and unnamed(places.data[0]) == shape:
        shape, strides, offset = places.data
    elif ms.DYNAMIC in shape:
        raise unsized
    elif isinstance(places, NoneAttr):
        return Layout.dense(shape, dtype)
    elif isinstance(places, StridedLayoutAttr):
        strides, offset = [x for x in places.get_strides() if x is not None], places.get_offset()
    if strides is None or offset is None or len(strides) != len(shape):
        raise VerifyException(f"expected a static stride for each axis, got {found}")
    steps = (0 if size == 1 else stride for size, stride in zip(shape, strides, strict=True))
    return Layout(shape, dtype, tuple(steps), offset)
