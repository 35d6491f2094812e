"""Ops that read sizes, or take them as operands. Others replace them once sizes are inferred."""

from collections.abc import Sequence
from dataclasses import replace
from math import isqrt
from typing import ClassVar

import numpy as np
from xdsl.ir import Attribute, SSAValue
from xdsl.irdl import irdl_op_definition, operand_def, var_operand_def
from xdsl.parser import AttrParser
from xdsl.utils.exceptions import VerifyException

from ..constants.op import ConstantOp
from ..core.attributes import AXIS, FLAG, INT, INTS, attribute
from ..core.base import PrimitiveOp, common_dtype, require, require_shape
from ..core.builder import GraphBuilder
from ..core.types import (
    DYNAMIC,
    F32,
    F64,
    I64,
    NUMBERS,
    Array,
    DType,
    Shape,
    broadcast_shapes,
    dims_of,
    dtype_of,
    is_sized,
    is_static,
    rank_of,
    shape_of,
    show,
    tensor,
    unnamed,
)
from ..sizes.dims import Dim, Dims, Symbolic, as_numbers, ceil_div, maximum
from ..sizes.guards import may_hold
from .binary import AddOp, MulOp
from .elementwise import CastOp
from .movement import BroadcastOp, ConcatOp, ReshapeOp, SliceOp
from .symbolic import DimOp

Size = int | SSAValue
"""A number, or the `tensor<i64>` that will hold it."""

_LISTED_RANGE = 1 << 12
"""The most elements of a range that are written out. Longer ones are computed."""


def _parse_sizes(parser: AttrParser) -> Shape:
    def parse_one() -> int:
        return DYNAMIC if parser.parse_optional_punctuation("?") else INT.parse(parser)

    return tuple(parser.parse_comma_separated_list(parser.Delimiter.SQUARE, parse_one))


SIZES = replace(INTS, description="a list of sizes", format=show, parse=_parse_sizes)


class DynamicOp(PrimitiveOp):
    """An op that stands in for others until its sizes are numbers or symbolic."""

    def resolve(self, b: GraphBuilder) -> SSAValue | None:
        """Builds the result from other ops, if the sizes are known by now."""
        raise NotImplementedError


@irdl_op_definition
class ShapeOp(DynamicOp):
    """The sizes of a tensor, as a vector of i64."""

    name = "ms.shape"
    input = operand_def()
    MOVES_DATA: ClassVar = True

    def __init__(self, input: SSAValue) -> None:
        super().__init__(input)

    def infer(self) -> Attribute:
        return tensor([rank_of(self.input)], I64)

    def resolve(self, b: GraphBuilder) -> SSAValue | None:
        if is_static(self.input):
            return b.constant(np.array(shape_of(self.input), I64))
        if not is_sized(self.input):
            return None
        return b(ConcatOp([b.reshape(b.dim(size), [1]) for size in dims_of(self.input)], 0))

    @staticmethod
    def compute(x: Array) -> Array:
        return np.array(x.shape, np.int64)


class ShapedOp(DynamicOp):
    """An op with a target shape, in which each `?` stands for the next of the `sizes`."""

    input = operand_def()
    sizes = var_operand_def()
    shape = attribute(SIZES, positional=True)
    MOVES_DATA: ClassVar = True

    def __init__(self, input: SSAValue, shape: Sequence[Size], **attrs: bool) -> None:
        sizes = [size for size in shape if isinstance(size, SSAValue)]
        known = [DYNAMIC if isinstance(size, SSAValue) else size for size in shape]
        super().__init__(input, sizes, shape=known, **attrs)

    def infer(self) -> Attribute:
        wanted, given = self.shape.count(DYNAMIC), len(self.sizes)
        require(wanted == given, f"{show(self.shape)} takes {wanted} sizes, but gets {given}")
        _require_sizes(*self.sizes)
        return tensor(self.result_shape(), dtype_of(self.input))

    def result_shape(self) -> Sequence[Dim]:
        raise NotImplementedError

    def known_shape(self) -> list[Dim] | None:
        if (sizes := _known_sizes(*self.sizes)) is None:
            return None
        return [sizes.pop(0) if size == DYNAMIC else size for size in self.shape]


def _filled_in(shape: Shape, sizes: Sequence[Array]) -> Shape:
    remaining = iter(sizes)
    return tuple(int(next(remaining)) if size < -1 else size for size in shape)


def _with_copies(shape: Shape, source: Shape) -> Shape:
    return tuple(size or (*source, *shape[len(source) :])[axis] for axis, size in enumerate(shape))


@irdl_op_definition
class DynamicReshapeOp(ShapedOp):
    """`ms.reshape`, where each `?` is the next operand.

    With `zero_copies`, an operand that is 0 stands for the input's size along the same axis.
    """

    name = "ms.dynamic_reshape"
    zero_copies = attribute(FLAG, False)

    def result_shape(self) -> Sequence[int]:
        known = [size for size in self.shape if size != DYNAMIC]
        require(
            known.count(-1) <= 1 and min(known, default=0) >= -1,
            f"the shape {show(self.shape)} may have one -1 and no other negative size",
        )
        require(not (self.zero_copies and 0 in known), "with zero_copies, a 0 must be an operand")
        return [DYNAMIC if size < 0 else size for size in self.shape]

    def resolve(self, b: GraphBuilder) -> SSAValue | None:
        if (shape := self.known_shape()) is None:
            return None
        for axis, size in enumerate(dims_of(self.input)[: len(shape) * self.zero_copies]):
            if isinstance(wanted := shape[axis], Symbolic) and wanted != size:
                may_hold(1, "<=", wanted, assumed=True)
            shape[axis] = wanted or size
        if DYNAMIC in shape:
            return None
        if -1 in shape and as_numbers(shape) is None and is_sized(self.input):
            (trial := ReshapeOp(self.input, shape)).drop_all_references()
            shape = dims_of(trial.result)
        return b.reshape(self.input, shape)

    @staticmethod
    def compute(x: Array, sizes: list[Array], shape: Shape, zero_copies: bool) -> Array:
        shape = _filled_in(shape, sizes)
        if min(shape, default=0) < -1:
            raise ValueError(f"cannot reshape to {list(shape)}")
        return x.reshape(_with_copies(shape, x.shape) if zero_copies else shape)


@irdl_op_definition
class DynamicBroadcastOp(ShapedOp):
    """`ms.broadcast`, where each `?` is the next operand. A size of 1 keeps that of the input."""

    name = "ms.dynamic_broadcast"

    def result_shape(self) -> Sequence[Dim]:
        return self._stretched(self.shape)

    def resolve(self, b: GraphBuilder) -> SSAValue | None:
        if (shape := self.known_shape()) is None:
            return None
        shape = self._stretched(shape)
        if DYNAMIC in shape:
            return None
        return self.input if shape == dims_of(self.input) else b(BroadcastOp(self.input, shape))

    def _stretched(self, shape: Sequence[Dim]) -> Dims:
        fits = all(size == DYNAMIC or size >= 0 for size in unnamed(shape))
        require(fits, f"cannot broadcast to {show(shape)}")
        return broadcast_shapes(dims_of(self.input), shape)

    @staticmethod
    def compute(x: Array, sizes: list[Array], shape: Shape) -> Array:
        return np.broadcast_to(x, np.broadcast_shapes(x.shape, _filled_in(shape, sizes)))


@irdl_op_definition
class DynamicSliceOp(DynamicOp):
    """`ms.slice`, with its bounds as operands."""

    name = "ms.dynamic_slice"
    input = operand_def()
    start = operand_def()
    stop = operand_def()
    axis = attribute(AXIS)
    step = attribute(INT, 1)
    MOVES_DATA: ClassVar = True

    def __init__(
        self, input: SSAValue, axis: int, start: SSAValue, stop: SSAValue, step: int = 1
    ) -> None:
        super().__init__(input, start, stop, axis=axis, step=step)

    def infer(self) -> Attribute:
        require(self.step != 0, "step must not be 0")
        _require_sizes(self.start, self.stop)
        shape, axis = dims_of(self.input), self.axis
        return tensor((*shape[:axis], DYNAMIC, *shape[axis + 1 :]), dtype_of(self.input))

    def resolve(self, b: GraphBuilder) -> SSAValue | None:
        if (bounds := _known_sizes(self.start, self.stop)) is None:
            return None
        return b(SliceOp(self.input, self.axis, bounds[0], bounds[1], self.step))

    @staticmethod
    def compute(x: Array, start: Array, stop: Array, axis: int, step: int) -> Array:
        return x[(slice(None),) * axis + (slice(int(start), int(stop), step),)]


@irdl_op_definition
class RangeOp(DynamicOp):
    """start, start + step and so on, up to but without `stop`. The operands have rank 0."""

    name = "ms.range"
    start = operand_def()
    stop = operand_def()
    step = operand_def()

    def __init__(self, start: SSAValue, stop: SSAValue, step: SSAValue) -> None:
        super().__init__(start, stop, step)

    def infer(self) -> Attribute:
        for name, value in zip(("start", "stop", "step"), self.operands, strict=True):
            require_shape(name, value, ())
        return tensor([DYNAMIC], common_dtype(NUMBERS, *self.operands))

    def resolve(self, b: GraphBuilder) -> SSAValue | None:
        dtype = dtype_of(self.result)
        if (bounds := _numbers(*self.operands)) is not None:
            start, stop, step = (bound.item() for bound in bounds)
            return static_range(b, start, stop, step, dtype)
        match _known_sizes(*self.operands):
            case [start, stop, int(step)] if step:
                reach = maximum(stop - start if step > 0 else start - stop, 0)
                steps = b.iota(ceil_div(reach, abs(step)))
                steps = steps if step == 1 else b(MulOp(steps, b.dim(step)))
                return b.cast(b(AddOp(steps, b.dim(start))) if start else steps, dtype)
            case _:
                return None

    @staticmethod
    def compute(start: Array, stop: Array, step: Array) -> Array:
        count = _range_length(start.item(), stop.item(), step.item())
        return start.item() + np.arange(count) * step.item()


def _range_length(start: float, stop: float, step: float) -> int:
    if step == 0:
        raise ValueError("the step of a range must not be 0")
    span = stop - start
    # A float cannot count above 2^53.
    count = -(-span // step) if isinstance(span, int) and isinstance(step, int) else span / step
    if not -np.inf < count <= 2**32:
        raise ValueError(f"{count:g} elements are too many")
    return int(np.ceil(max(count, 0)))


def static_range(b: GraphBuilder, start: float, stop: float, step: float, dtype: DType) -> SSAValue:
    """What `ms.range` gives. A long one is the sum of a row and a column, so it takes no room."""
    try:
        count = _range_length(start, stop, step)
    except ValueError as error:
        raise VerifyException(str(error)) from None
    if count <= _LISTED_RANGE:
        return b.constant((start + np.arange(count) * step).astype(dtype))
    width = isqrt(count)
    wide = I64 if dtype.kind in "iu" else F64
    column = b.constant(np.arange(0, count, width, dtype=wide)[:, None])
    grid = b(AddOp(column, b.constant(np.arange(width, dtype=wide))))
    positions = b(SliceOp(b.reshape(grid, [-1]), 0, 0, count))
    offsets = b(MulOp(positions, b.scalar(step, positions)))
    return b.cast(b(AddOp(offsets, b.scalar(start, offsets))), dtype)


def _require_sizes(*sizes: SSAValue) -> None:
    for size in sizes:
        require(size.type == tensor((), I64), f"a size must be tensor<i64>, but is {size.type}")


def _known_sizes(*values: SSAValue) -> list[Dim] | None:
    """The whole numbers or the symbolic sizes that scalars hold, if all do."""
    sizes: list[Dim] = []
    for value in values:
        op, dtype = value.owner, dtype_of(value)
        if isinstance(op, CastOp) and isinstance(op.input.owner, DimOp) and dtype.itemsize >= 4:
            op, exact = op.input.owner, 2**24 if dtype == F32 else 2**31 - 1
            may_hold(op.size, "<=", exact, assumed=True)
        if isinstance(op, DimOp):
            sizes.append(op.size)
        elif isinstance(op, ConstantOp) and (number := op.array().item()) % 1 == 0:
            sizes.append(int(number))
        else:
            return None
    return sizes


def _numbers(*values: SSAValue) -> list[Array] | None:
    """The elements of the values, if all are constants."""
    constants = [value.owner for value in values if isinstance(value.owner, ConstantOp)]
    return [op.array() for op in constants] if len(constants) == len(values) else None
