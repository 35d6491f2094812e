"""Ops that make a tensor from a description, or change its element type."""

from typing import ClassVar

import numpy as np

from .. import ms
from ..ms import GraphBuilder, builders
from ..ms.core.base import require
from ..ms.core.types import BOOL, F32, I32
from .base import ANY, NnrtOp, Results, Values, define, known_int, known_ints
from .enums import DataType
from .enums import OperationType as Op
from .parameters import integer, reals

_CODES = {int(each): each for each in DataType if each != DataType.UNKNOWN}
_LITE_CODES = dict(
    zip((30, 32, 33, 34, 35, 37, 38, 39, 40, 42, 43, 44), _CODES.values(), strict=True)
)
"""NNRt hands a parameter's code to MindSpore Lite unchanged, so models use these numbers too."""

_LONGEST_RANGE = 1 << 28


def _dtype(name: str, code: int, codes: dict[int, DataType] = _CODES | _LITE_CODES) -> ms.DType:
    require(code in codes, f"{name} must be a data type from 1 (BOOL) to 12 (FLOAT64), not {code}")
    return codes[code].dtype


@define(Op.CAST, "input", "type")
class CastOp(NnrtOp):
    """x in the data type whose code the second operand holds. Floats truncate to integers."""

    DYNAMIC_SIZES: ClassVar = ANY

    def check(self) -> None:
        self.target()

    def target(self) -> ms.DType:
        return _dtype("the type", known_int(self.inputs[1], "the type"), _CODES)

    def expand(self, b: GraphBuilder, args: Values) -> Results:
        target = self.target()
        for q in filter(None, self.output_quant):
            require(q.dtype == target, f"the type is {target}, but the output is {q.dtype}")
        return b.cast(args[0], F32 if self.is_quantized else target)


@define(Op.QUANT_DTYPE_CAST)
class QuantDtypeCastOp(NnrtOp):
    """Quantises or dequantises, by the scales of the integer tensor, which lie along `axis`."""

    src_t = integer()
    dst_t = integer()
    axis = integer(0)
    DYNAMIC_SIZES: ClassVar = ANY

    def channel_axis(self, operand: int | None) -> int:
        return self.axis

    def expand(self, b: GraphBuilder, args: Values) -> Results:
        source, target = _dtype("src_t", self.src_t), _dtype("dst_t", self.dst_t)
        x = self.inputs[0]
        require(ms.dtype_of(x) == source, f"src_t is {source}, but the input is {x.type}")
        for name, dtype, quants in (
            ("input", source, self.input_quant),
            ("output", target, self.output_quant),
        ):
            stored = [q.dtype for q in quants if q]
            require(stored in ([], [dtype]), f"the {name} must be quantised as {dtype}")
            require(dtype.kind == "f" or bool(stored), f"the {dtype} {name} needs scales")
        return args[0] if self.is_quantized else b.cast(args[0], target)


@define(Op.SHAPE)
class ShapeOp(NnrtOp):
    """The sizes of x, as i32."""

    def expand(self, b: GraphBuilder, args: Values) -> Results:
        return b.constant(np.array(ms.shape_of(args[0]), I32))


@define(Op.RANK)
class RankOp(NnrtOp):
    """The number of axes of x, as an i32 scalar."""

    DYNAMIC_SIZES: ClassVar = ANY

    def expand(self, b: GraphBuilder, args: Values) -> Results:
        return b.splat(ms.rank_of(args[0]), (), I32)


@define(Op.RANGE)
class RangeOp(NnrtOp):
    """The i32 numbers from `start` up to `limit`, in steps of `delta`. The input is not read."""

    start = integer(0)
    limit = integer(0)
    delta = integer(1)
    DYNAMIC_SIZES: ClassVar = ANY

    def expand(self, b: GraphBuilder, args: Values) -> Results:
        bounds = self.start, self.limit, self.delta
        require(self.delta != 0, "delta must not be 0")
        require(max(map(abs, bounds)) < 2**31, f"start, limit and delta must be i32, not {bounds}")
        require(len(range(*bounds)) <= _LONGEST_RANGE, f"the range {bounds} is too long")
        return b.constant(np.arange(*bounds).astype(I32))


@define(Op.FILL, "value", "shape")
class FillOp(NnrtOp):
    """A tensor of the given shape, full of one value."""

    def expand(self, b: GraphBuilder, args: Values) -> Results:
        value, shape = args[0], tuple(known_ints(args[1], "the shape"))
        require(ms.size_of(value) == 1, f"the value must be one element, but is {value.type}")
        builders.check_constant_shape(shape)
        return builders.broadcast(b, b.reshape(value, ()), shape)


@define(Op.CONSTANT_OF_SHAPE, "shape")
class ConstantOfShapeOp(NnrtOp):
    """A tensor of the given shape, full of `value` or zero. A `data_type` of 0 is f32."""

    data_type = integer(0)
    value = reals()

    def expand(self, b: GraphBuilder, args: Values) -> Results:
        shape, values = tuple(known_ints(args[0], "the shape")), list(self.value or (0.0,))
        require(len(values) == 1, f"value must be one number, not {values}")
        builders.check_constant_shape(shape)
        dtype = _dtype("data_type", self.data_type or DataType.FLOAT32)
        return builders.broadcast(b, b.cast(b.splat(values[0], (), F32), dtype), shape)


@define(Op.ONE_HOT, "indices", "depth", "on_value", "off_value")
class OneHotOp(NnrtOp):
    """Adds an axis of size `depth` that is on at each index, and off elsewhere."""

    axis = integer(-1)

    def expand(self, b: GraphBuilder, args: Values) -> Results:
        indices, depth, on, off = args
        return builders.one_hot(b, indices, known_int(depth, "the depth"), on, off, self.axis)


@define(Op.SPARSE_TO_DENSE, "indices", "values", "shape")
class SparseToDenseOp(NnrtOp):
    """A tensor of zeros with `values` at the rows of `indices`."""

    def expand(self, b: GraphBuilder, args: Values) -> Results:
        indices, values, shape = args
        return builders.sparse_to_dense(b, indices, known_ints(shape, "the shape"), values)


@define(Op.SCATTER_ND, "indices", "updates", "shape")
class ScatterNdOp(NnrtOp):
    """A tensor of zeros with `updates` added to the slices that the rows of `indices` address."""

    def expand(self, b: GraphBuilder, args: Values) -> Results:
        indices, updates, shape = args
        zeros = builders.filled(b, 0, known_ints(shape, "the shape"), dtype := ms.dtype_of(updates))
        return b(ms.ScatterNdOp(zeros, indices, updates, "replace" if dtype == BOOL else "add"))
