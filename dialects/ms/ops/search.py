"""Ops that find the positions of elements. Among extremes, ties go to the lower index."""

from collections.abc import Iterable, Sequence
from typing import ClassVar

import numpy as np
from xdsl.ir import Attribute, SSAValue
from xdsl.irdl import irdl_op_definition, operand_def

from ..core.attributes import AXIS, FLAG, INT, attribute
from ..core.base import PrimitiveOp, common_dtype, require
from ..core.builder import CompositeOp, GraphBuilder
from ..core.types import ALL_DTYPES, DYNAMIC, I64, NUMBERS, Array, dims_of, may_fit, tensor
from ..sizes.dims import Dim
from .binary import EqualOp, LogicalOrOp, NotEqualOp
from .elementwise import SelectOp
from .reduce import ReduceMaxOp, ReduceMinOp, ReduceOp


class ArgReduceOp(CompositeOp):
    """The i64 index of an extreme along `axis`. A NaN counts as the extreme."""

    input = operand_def()
    axis = attribute(AXIS)
    keep_dims = attribute(FLAG, False)
    REDUCTION: ClassVar[type[ReduceOp]]

    def __init__(self, input: SSAValue, axis: int, keep_dims: bool = False) -> None:
        super().__init__(input, axis=axis, keep_dims=keep_dims)

    def infer(self) -> Attribute:
        shape, axis = dims_of(self.input), self.axis
        common_dtype(ALL_DTYPES, self.input)
        require(may_fit(1, shape[axis]), f"axis {axis} is empty")
        return tensor((*shape[:axis], *[1] * self.keep_dims, *shape[axis + 1 :]), I64)

    def needs_numbers(self) -> Iterable[Dim]:
        return ()

    def decompose(self, b: GraphBuilder) -> Sequence[SSAValue]:
        x, axis = self.input, self.axis
        size, *inner = dims_of(x)[axis:]
        extreme = b(self.REDUCTION(x, [axis], keep_dims=True))
        hits = b(LogicalOrOp(b(EqualOp(x, extreme)), b(NotEqualOp(x, x))))
        positions = b.iota(size, before=len(inner))
        candidates = b(SelectOp(hits, positions, b.dim(size)))
        return [b(ReduceMinOp(candidates, [axis], self.keep_dims))]


@irdl_op_definition
class ArgMaxOp(ArgReduceOp):
    """The index of the largest element along an axis."""

    name = "ms.arg_max"
    REDUCTION: ClassVar = ReduceMaxOp


@irdl_op_definition
class ArgMinOp(ArgReduceOp):
    """The index of the smallest element along an axis."""

    name = "ms.arg_min"
    REDUCTION: ClassVar = ReduceMinOp


@irdl_op_definition
class TopKOp(PrimitiveOp):
    """The `k` largest elements along an axis, or the smallest, in order, and their i64 indices.

    NaN is larger than any number.
    """

    name = "ms.top_k"
    input = operand_def()
    k = attribute(INT)
    axis = attribute(AXIS)
    largest = attribute(FLAG, True)

    def __init__(self, input: SSAValue, k: int, axis: int, largest: bool = True) -> None:
        super().__init__(input, k=k, axis=axis, largest=largest)

    def infer(self) -> Sequence[Attribute]:
        shape, axis, k = dims_of(self.input), self.axis, self.k
        fits = k >= 0 and may_fit(k, shape[axis])
        require(fits, f"cannot take {k} of the {shape[axis]} elements along axis {axis}")
        shape = (*shape[:axis], k, *shape[axis + 1 :])
        return [tensor(shape, common_dtype(NUMBERS, self.input)), tensor(shape, I64)]

    @staticmethod
    def compute(x: Array, k: int, axis: int, largest: bool) -> tuple[Array, Array]:
        if largest:  # Sorting the mirror image, and mirroring that, keeps ties in order.
            mirrored = np.argsort(np.flip(x, axis), axis, kind="stable")
            order = x.shape[axis] - 1 - np.flip(mirrored, axis)
        else:
            order = np.argsort(x, axis, kind="stable")
        indices = np.take(order, np.arange(k), axis)
        return np.take_along_axis(x, indices, axis), indices


@irdl_op_definition
class NonZeroOp(PrimitiveOp):
    """[count, rank]: the i64 coordinates of the elements that are not zero, in row-major order."""

    name = "ms.non_zero"
    input = operand_def()

    def __init__(self, input: SSAValue) -> None:
        super().__init__(input)

    def infer(self) -> Attribute:
        common_dtype(ALL_DTYPES, self.input)
        return tensor((DYNAMIC, len(dims_of(self.input))), I64)

    @staticmethod
    def compute(x: Array) -> Array:
        return np.argwhere(x)
