"""Ops that combine the elements along some axes."""

from collections.abc import Sequence
from typing import ClassVar

import numpy as np
from xdsl.ir import Attribute, SSAValue
from xdsl.irdl import irdl_op_definition, operand_def

from ..core.attributes import AXES, AXIS, FLAG, attribute
from ..core.base import PrimitiveOp, common_dtype, row_major
from ..core.builder import CompositeOp, GraphBuilder
from ..core.types import (
    ALL_DTYPES,
    F32,
    FLOATS,
    NARROW_FLOATS,
    NUMBERS,
    Array,
    DType,
    Shape,
    dims_of,
    dtype_of,
    tensor,
)
from .binary import AddOp, DivOp, EqualOp, SubOp
from .elementwise import SelectOp
from .transcendental import Log1pOp
from .unary import ExpOp


class ReduceOp(PrimitiveOp):
    """Removes `axes`, or with `keep_dims` leaves them at size 1. No axes means no change."""

    input = operand_def()
    axes = attribute(AXES, positional=True)
    keep_dims = attribute(FLAG, False)
    DTYPES: ClassVar[frozenset[DType]] = NUMBERS

    def __init__(self, input: SSAValue, axes: Sequence[int], keep_dims: bool = False) -> None:
        super().__init__(input, axes=axes, keep_dims=keep_dims)

    def infer(self) -> Attribute:
        axes = self.axes
        shape = [
            1 if axis in axes else size
            for axis, size in enumerate(dims_of(self.input))
            if self.keep_dims or axis not in axes
        ]
        return tensor(shape, common_dtype(self.DTYPES, self.input))


def value_range(dtype: DType) -> tuple[float, float]:
    if dtype.kind == "b":
        return False, True
    return (-np.inf, np.inf) if dtype.kind == "f" else (np.iinfo(dtype).min, np.iinfo(dtype).max)


@irdl_op_definition
class ReduceSumOp(ReduceOp):
    """The sum, in any order."""

    name = "ms.reduce_sum"

    @staticmethod
    def compute(x: Array, axes: Shape, keep_dims: bool) -> Array:
        return np.sum(row_major(x), axes, x.dtype, keepdims=keep_dims)


@irdl_op_definition
class ReduceMeanOp(ReduceOp):
    """The mean."""

    name = "ms.reduce_mean"
    DTYPES: ClassVar = FLOATS

    @staticmethod
    def compute(x: Array, axes: Shape, keep_dims: bool) -> Array:
        count = np.prod([x.shape[axis] for axis in axes], dtype=x.dtype)
        return np.sum(row_major(x), axes, keepdims=keep_dims) / count


@irdl_op_definition
class ReduceProdOp(ReduceOp):
    """The product, in any order."""

    name = "ms.reduce_prod"

    @staticmethod
    def compute(x: Array, axes: Shape, keep_dims: bool) -> Array:
        return np.prod(row_major(x), axes, x.dtype, keepdims=keep_dims)


@irdl_op_definition
class ReduceMaxOp(ReduceOp):
    """The largest element, or NaN if any is. Of booleans, whether any is true."""

    name = "ms.reduce_max"
    DTYPES: ClassVar = ALL_DTYPES

    @staticmethod
    def compute(x: Array, axes: Shape, keep_dims: bool) -> Array:
        return np.max(x, axes, keepdims=keep_dims, initial=value_range(x.dtype)[0])


@irdl_op_definition
class ReduceMinOp(ReduceOp):
    """The smallest element, or NaN if any is. Of booleans, whether all are true."""

    name = "ms.reduce_min"
    DTYPES: ClassVar = ALL_DTYPES

    @staticmethod
    def compute(x: Array, axes: Shape, keep_dims: bool) -> Array:
        return np.min(x, axes, keepdims=keep_dims, initial=value_range(x.dtype)[1])


@irdl_op_definition
class LogSoftmaxOp(CompositeOp):
    """x - log(sum(exp(x))) along one axis, without overflow, and accurate near zero."""

    name = "ms.log_softmax"
    input = operand_def()
    axis = attribute(AXIS)
    DECOMPOSES_DYNAMIC: ClassVar = True

    def __init__(self, input: SSAValue, axis: int) -> None:
        super().__init__(input, axis=axis)

    def decompose(self, b: GraphBuilder) -> Sequence[SSAValue]:
        dtype, axes = common_dtype(FLOATS, self.input), [self.axis]
        x = b.cast(self.input, F32 if dtype in NARROW_FLOATS else dtype)
        x = b(SubOp(x, b(ReduceMaxOp(x, axes, keep_dims=True))))
        # The largest term is 1. Summed with the others, it would round the small ones away.
        zero = b.scalar(0, x)
        is_peak = b(EqualOp(x, zero))
        peaks, others = (
            b(ReduceSumOp(terms, axes, keep_dims=True))
            for terms in (b.cast(is_peak, dtype_of(x)), b(SelectOp(is_peak, zero, b(ExpOp(x)))))
        )
        excess = b(AddOp(others, b(SubOp(peaks, b.scalar(1, x)))))
        return [b.cast(b(SubOp(x, b(Log1pOp(excess)))), dtype)]


@irdl_op_definition
class SoftmaxOp(PrimitiveOp):
    """exp(x) / sum(exp(x)) along one axis. Where every element is -inf, the result is NaN."""

    name = "ms.softmax"
    input = operand_def()
    axis = attribute(AXIS)

    def __init__(self, input: SSAValue, axis: int) -> None:
        super().__init__(input, axis=axis)

    def infer(self) -> Attribute:
        return tensor(dims_of(self.input), common_dtype(FLOATS, self.input))

    @staticmethod
    def compute(x: Array, axis: int) -> Array:
        weights = np.exp(x - np.max(x, axis, keepdims=True, initial=-np.inf))
        return weights / np.sum(row_major(weights), axis, keepdims=True)

    def decompose(self, b: GraphBuilder) -> Sequence[SSAValue]:
        """The same in elementwise ops and reductions, for a back end without a kernel for it."""
        peak = b(ReduceMaxOp(self.input, [self.axis], keep_dims=True))
        weights = b(ExpOp(b(SubOp(self.input, peak))))
        return [b(DivOp(weights, b(ReduceSumOp(weights, [self.axis], keep_dims=True))))]


@irdl_op_definition
class CumSumOp(PrimitiveOp):
    """y[i] = x[0] + ... + x[i] along one axis.

    `exclusive` leaves x[i] out, and `reverse` sums from the other end.
    """

    name = "ms.cumsum"
    input = operand_def()
    axis = attribute(AXIS)
    exclusive = attribute(FLAG, False)
    reverse = attribute(FLAG, False)

    def __init__(
        self, input: SSAValue, axis: int, exclusive: bool = False, reverse: bool = False
    ) -> None:
        super().__init__(input, axis=axis, exclusive=exclusive, reverse=reverse)

    def infer(self) -> Attribute:
        return tensor(dims_of(self.input), common_dtype(NUMBERS, self.input))

    @staticmethod
    def compute(x: Array, axis: int, exclusive: bool, reverse: bool) -> Array:
        step = -1 if reverse else 1
        sums = np.cumsum(np.moveaxis(x, axis, 0)[::step], 0, x.dtype)
        if exclusive:
            sums = np.concatenate([np.zeros_like(sums[:1]), sums[:-1]])
        return np.moveaxis(sums[::step], 0, axis)
