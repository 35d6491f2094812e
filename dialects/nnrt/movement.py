"""Ops that rearrange, join or pick elements."""

from typing import ClassVar

from .. import ms
from ..ms import GraphBuilder, builders
from ..ms.core.base import require
from .base import ANY, MOST_TENSORS, NnrtOp, Results, Values, define, known_int, known_ints
from .enums import DataType
from .enums import OperationType as Op
from .parameters import integer, integers, one_of, real

_MANY = range(2, MOST_TENSORS + 1)
_SOME = range(1, MOST_TENSORS + 1)


@define(Op.RESHAPE, "input", "shape")
class ReshapeOp(NnrtOp):
    """The same elements in another shape. A size of -1 is what is left, and 0 keeps the input's."""

    DYNAMIC_SIZES: ClassVar = ANY

    def expand(self, b: GraphBuilder, args: Values) -> Results:
        x, sizes = args[0], known_ints(args[1], "the shape")
        shape = [size or builders.size_along(x, axis) for axis, size in enumerate(sizes)]
        return b(ms.ReshapeOp(x, shape))


@define(Op.FLATTEN)
class FlattenOp(NnrtOp):
    """A matrix whose columns are the axes from `axis` on."""

    axis = integer(1)
    DYNAMIC_SIZES: ClassVar = 1

    def expand(self, b: GraphBuilder, args: Values) -> Results:
        return builders.flatten(b, args[0], self.axis)


@define(Op.SQUEEZE)
class SqueezeOp(NnrtOp):
    """Removes the given axes, or else every axis of size 1."""

    axis = integers(appends=True)
    DYNAMIC_SIZES: ClassVar = 1

    def expand(self, b: GraphBuilder, args: Values) -> Results:
        return builders.squeeze(b, args[0], self.axis or None)


@define(Op.UNSQUEEZE)
class UnsqueezeOp(NnrtOp):
    """Adds an axis of size 1."""

    axis = integer()
    DYNAMIC_SIZES: ClassVar = 1

    def expand(self, b: GraphBuilder, args: Values) -> Results:
        return builders.unsqueeze(b, args[0], [self.axis])


@define(Op.EXPAND_DIMS, "input", "axis")
class ExpandDimsOp(NnrtOp):
    """Adds an axis of size 1, where the second operand says."""

    DYNAMIC_SIZES: ClassVar = 1

    def expand(self, b: GraphBuilder, args: Values) -> Results:
        return builders.unsqueeze(b, args[0], [known_int(args[1], "the axis")])


@define(Op.TRANSPOSE, "input", "permutation")
class TransposeOp(NnrtOp):
    """Axis i of the result is axis permutation[i] of the input."""

    DYNAMIC_SIZES: ClassVar = ANY

    def expand(self, b: GraphBuilder, args: Values) -> Results:
        return b(ms.TransposeOp(args[0], known_ints(args[1], "the permutation")))


@define(Op.BROADCAST_TO)
class BroadcastToOp(NnrtOp):
    """Repeats x to fill `shape`, in which -1 keeps the input's size."""

    shape = integers()

    def expand(self, b: GraphBuilder, args: Values) -> Results:
        x, sizes = args[0], enumerate(self.shape, -len(self.shape))
        return builders.broadcast(
            b, x, [builders.size_along(x, i) if n == -1 else n for i, n in sizes]
        )


@define(Op.TILE, "input", "multiples")
class TileOp(NnrtOp):
    """Repeats x along each axis, or along `dims` if there is one for each multiple."""

    dims = integers((0,))

    def expand(self, b: GraphBuilder, args: Values) -> Results:
        x, multiples = args[0], known_ints(args[1], "the multiples")
        dims, rank = self.dims, ms.rank_of(x)
        if len(dims) == len(multiples) <= rank:
            by_axis = dict(zip(builders.distinct_axes(dims, rank), multiples, strict=True))
            return builders.tile(b, x, [by_axis.get(axis, 1) for axis in range(rank)])
        require(
            dims in ((), (0,), tuple(range(len(multiples)))),
            f"dims {list(dims)} must name one axis for each of the multiples {multiples}",
        )
        return builders.tile(b, builders.unsqueeze(b, x, range(len(multiples) - rank)), multiples)


@define(Op.CONCAT, "inputs")
class ConcatOp(NnrtOp):
    """Joins tensors along an axis."""

    axis = integer(0)
    INPUT_COUNTS: ClassVar = _MANY
    DYNAMIC_SIZES: ClassVar = ANY

    def expand(self, b: GraphBuilder, args: Values) -> Results:
        return b(ms.ConcatOp(args, self.axis))


@define(Op.STACK, "inputs")
class StackOp(NnrtOp):
    """Joins tensors along a new axis."""

    axis = integer(0)
    INPUT_COUNTS: ClassVar = _MANY

    def expand(self, b: GraphBuilder, args: Values) -> Results:
        return builders.stack(b, args, self.axis)


@define(Op.UNSTACK)
class UnstackOp(NnrtOp):
    """One result for each position along an axis, which they lack."""

    axis = integer(0)
    OUTPUT_COUNTS: ClassVar = _SOME

    def expand(self, b: GraphBuilder, args: Values) -> Results:
        return builders.unstack(b, args[0], self.axis)


@define(Op.SPLIT)
class SplitOp(NnrtOp):
    """Cuts an axis into equal parts, or into `size_splits`, of which one may be -1: the rest."""

    axis = integer(0)
    output_num = integer(0)
    size_splits = integers(appends=True)
    OUTPUT_COUNTS: ClassVar = _SOME
    DYNAMIC_SIZES: ClassVar = ANY

    def expand(self, b: GraphBuilder, args: Values) -> Results:
        total, sizes = builders.size_along(args[0], self.axis), list(self.size_splits)
        count = self.output_num or len(sizes) or len(self.results)
        require(count in _SOME, f"output_num must be 1 to {MOST_TENSORS}, not {count}")
        require(len(sizes) in (0, count), f"output_num is {count}, but size_splits is {sizes}")
        if -1 in sizes:
            sizes[sizes.index(-1)] = total - sum(sizes) - 1
        return builders.split(b, args[0], self.axis, sizes or [total // count] * count)


@define(Op.SLICE, "input", "begin", "size")
class SliceOp(NnrtOp):
    """A window along `axes`, or else the leading ones. A size of -1 runs to the end."""

    axes = integers()
    DYNAMIC_SIZES: ClassVar = ANY

    def expand(self, b: GraphBuilder, args: Values) -> Results:
        begin, size = known_ints(args[1], "begin"), known_ints(args[2], "size")
        return builders.window(b, args[0], begin, size, self.axes or None)


@define(Op.STRIDED_SLICE, "input", "begin", "end", "strides")
class StridedSliceOp(NnrtOp):
    """NumPy's basic indexing. Bit i of each mask says what kind of index entry i is."""

    begin_mask = integer(0)
    end_mask = integer(0)
    ellipsis_mask = integer(0)
    new_axis_mask = integer(0)
    shrink_axis_mask = integer(0)

    def expand(self, b: GraphBuilder, args: Values) -> Results:
        begin, end, strides = map(known_ints, args[1:], self.OPERANDS[1:])
        masks = (
            self.begin_mask,
            self.end_mask,
            self.ellipsis_mask,
            self.new_axis_mask,
            self.shrink_axis_mask,
        )
        return builders.strided_slice(b, args[0], begin, end, strides, masks)


@define(Op.CROP, "input", "like")
class CropOp(NnrtOp):
    """A window with the shape of `like`, at `offset` on the axes from `axis` on."""

    axis = integer(0)
    offset = integers()
    DYNAMIC_SIZES: ClassVar = ANY

    def expand(self, b: GraphBuilder, args: Values) -> Results:
        return b(ms.CropOp(args[0], args[1], self.axis, self.offset or (0,)))


@define(Op.PAD, "input", "paddings")
class PadOp(NnrtOp):
    """Adds paddings[i][0] elements before axis i, and paddings[i][1] after it."""

    constant_value = real(0.0)
    padding_mode = one_of(DataType.INT32, "constant", "reflect", "symmetric")
    DYNAMIC_SIZES: ClassVar = ANY

    def expand(self, b: GraphBuilder, args: Values) -> Results:
        x, amounts, mode = args[0], known_ints(args[1], "the paddings"), self.padding_mode
        value = builders.scalar(b, self.constant_value, x) if mode == "constant" else None
        return b(ms.PadOp(x, amounts[::2], amounts[1::2], mode, value))


@define(Op.GATHER, "input", "indices", "axis")
class GatherOp(NnrtOp):
    """Whole slices along one axis, which the axes of `indices` replace."""

    DYNAMIC_SIZES: ClassVar = ANY

    def channel_axis(self, operand: int | None) -> int:
        return 0 if operand == 0 else -1

    def expand(self, b: GraphBuilder, args: Values) -> Results:
        return b(ms.GatherOp(args[0], args[1], known_int(args[2], "the axis")))


@define(Op.GATHER_ND, "input", "indices")
class GatherNdOp(NnrtOp):
    """The slices that the rows of `indices` address."""

    def expand(self, b: GraphBuilder, args: Values) -> Results:
        return b(ms.GatherNdOp(args[0], args[1]))
