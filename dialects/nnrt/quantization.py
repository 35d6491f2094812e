"""How integers stand for real numbers."""

from dataclasses import dataclass

import numpy as np
from xdsl.dialects.builtin import ArrayAttr, NoneType
from xdsl.ir import Attribute, Data, SSAValue
from xdsl.irdl import BaseAttr, irdl_attr_definition
from xdsl.parser import AttrParser
from xdsl.printer import Printer
from xdsl.utils.exceptions import VerifyException
from xdsl.utils.hints import isa

from .. import ms
from ..ms import builders
from ..ms.core.attributes import ELEMENT_TYPE, INT, INTS, Kind
from ..ms.core.base import require
from ..ms.core.literals import parse_number
from ..ms.core.types import F32, INTEGERS, show


@dataclass(frozen=True)
class Quantization:
    """An integer q of type `dtype` stands for (q - zero point) · scale.

    Several scales lie along `axis`, or else along the axis that the op takes for the channels.
    """

    dtype: ms.DType
    scales: tuple[float, ...]
    zero_points: tuple[int, ...]
    bits: int = 8
    axis: int | None = None

    def __post_init__(self) -> None:
        require(self.dtype in INTEGERS, f"only integers can be quantised, not {self.dtype}")
        require(
            len(self.scales) == len(self.zero_points) > 0,
            "there must be as many zero points as scales, and at least one, "
            f"but there are {len(self.zero_points)} and {len(self.scales)}",
        )
        limits, floats = np.iinfo(self.dtype), np.finfo(np.float32)
        for scale, zero in zip(self.scales, self.zero_points, strict=True):
            fits = float(floats.tiny) <= scale <= float(floats.max)
            require(fits, f"a scale must be a positive f32, not {scale}")
            require(limits.min <= zero <= limits.max, f"the zero point {zero} is not {self.dtype}")
        require(1 <= self.bits <= limits.bits, f"{self.dtype} cannot hold {self.bits} bits")

    def __str__(self) -> str:
        scales = ", ".join(np.format_float_positional(x, trim="0") for x in self.scales)
        parts = [f"scales = [{scales}]", f"zero_points = {list(self.zero_points)}"]
        parts += [f"bits = {self.bits}"] * (self.bits != 8)
        parts += [f"axis = {self.axis}"] * (self.axis is not None)
        return f"{ELEMENT_TYPE.format(self.dtype)}<{', '.join(parts)}>"

    def dequantize(self, b: ms.GraphBuilder, q: SSAValue, channels: int) -> SSAValue:
        """The f32 numbers that `q` stands for."""
        require(ms.dtype_of(q) == self.dtype, f"{q.type} cannot be quantised as {self.dtype}")
        return builders.dequantize(b, q, *self._operands(b, q, channels))

    def quantize(self, b: ms.GraphBuilder, x: SSAValue, channels: int) -> SSAValue:
        """The nearest integers. Ties round away from zero, and the result saturates."""
        scale, zero, axis = self._operands(b, x, channels)
        q = builders.quantize(b, b.cast(x, F32), scale, zero, self.dtype, axis)
        return builders.limited(b, q, self.bits)

    def _operands(
        self, b: ms.GraphBuilder, x: SSAValue, channels: int
    ) -> tuple[SSAValue, SSAValue, int]:
        """The scales, the zero points and their axis."""
        shape, count = ms.shape_of(x), len(self.scales)
        axis = 0 if count == 1 else channels if self.axis is None else self.axis
        require(
            count == 1 or (-len(shape) <= axis < len(shape) and shape[axis] in (count, ms.DYNAMIC)),
            f"{count} scales do not fit axis {axis} of {show(shape)}",
        )
        scales, zeros = (
            b.constant(np.array(values[0] if count == 1 else values, dtype))
            for values, dtype in ((self.scales, F32), (self.zero_points, self.dtype))
        )
        return scales, zeros, axis


def of_bias(x: Quantization, weight: Quantization, dtype: ms.DType) -> Quantization:
    """An integer bias has the scale of the products that it is added to."""
    require(len(x.scales) == 1, "an integer bias needs an input with one scale, or its own scales")
    scales = tuple(x.scales[0] * scale for scale in weight.scales)
    return Quantization(dtype, scales, (0,) * len(scales))


def _parse(parser: AttrParser) -> Quantization:
    def introduces(name: str) -> bool:
        parser.parse_optional_punctuation(",")
        if found := parser.parse_optional_keyword(name) is not None:
            parser.parse_punctuation("=")
        return found

    start, dtype = parser.pos, ELEMENT_TYPE.parse(parser)
    with parser.in_angle_brackets():
        parser.parse_keyword("scales")
        parser.parse_punctuation("=")
        scales = parser.parse_comma_separated_list(
            parser.Delimiter.SQUARE, lambda: float(parse_number(parser))
        )
        zeros = INTS.parse(parser) if introduces("zero_points") else (0,) * len(scales)
        bits = INT.parse(parser) if introduces("bits") else 8
        axis = INT.parse(parser) if introduces("axis") else None
    try:
        return Quantization(dtype, tuple(scales), zeros, bits, axis)
    except VerifyException as error:
        parser.raise_error(str(error), start)


@irdl_attr_definition
class QuantAttr(Data[Quantization]):
    """`#nnrt.quant<i8<scales = [0.5], zero_points = [3]>>`, with `bits` and `axis` if need be."""

    name = "nnrt.quant"

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> Quantization:
        with parser.in_angle_brackets():
            return _parse(parser)

    def print_parameter(self, printer: Printer) -> None:
        printer.print_string(f"<{self.data}>")


QUANTIZATIONS = Kind[tuple[Quantization | None, ...]](
    "a list of quantisations",
    BaseAttr(ArrayAttr),
    lambda items: ArrayAttr[Attribute](QuantAttr(q) if q else NoneType() for q in items),
    lambda attr: (
        tuple(q.data if isinstance(q, QuantAttr) else None for q in attr)
        if isa(attr, ArrayAttr[QuantAttr | NoneType])
        else None
    ),
    lambda items: f"[{', '.join(str(q or 'none') for q in items)}]",
    lambda parser: tuple(
        parser.parse_comma_separated_list(
            parser.Delimiter.SQUARE,
            lambda: None if parser.parse_optional_keyword("none") else _parse(parser),
        )
    ),
)
