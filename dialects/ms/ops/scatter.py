"""Ops that write elements into a copy of a tensor by index. A negative index counts from the end.

An index out of range is an error when the model runs.
"""

from typing import Literal

import numpy as np
from xdsl.ir import Attribute, SSAValue
from xdsl.irdl import irdl_op_definition, operand_def

from ..core.attributes import AXIS, attribute, choice
from ..core.base import PrimitiveOp, common_dtype, require_shape
from ..core.types import ALL_DTYPES, INTEGERS, NUMBERS, Array, dims_of, tensor
from ..sizes.dims import Dims
from .indexing import element_positions, elements_shape, slice_positions, slices_shape

ScatterReduction = Literal["replace", "add", "mul", "min", "max"]


class ScatterOp(PrimitiveOp):
    """Updates apply in row-major order, so of two that replace one element the later stays."""

    input = operand_def()
    indices = operand_def()
    updates = operand_def()
    reduction: ScatterReduction = attribute(choice(ScatterReduction), "replace")

    def infer(self) -> Attribute:
        common_dtype(INTEGERS, self.indices)
        shape = dims_of(self.input)
        require_shape("updates", self.updates, self.updates_shape(shape, dims_of(self.indices)))
        allowed = ALL_DTYPES if self.reduction == "replace" else NUMBERS
        return tensor(shape, common_dtype(allowed, self.input, self.updates))

    def updates_shape(self, target: Dims, indices: Dims) -> Dims:
        raise NotImplementedError


def scatter(x: Array, positions: list[Array], updates: Array, reduction: str) -> Array:
    y = x.copy()
    where = tuple(p.ravel() for p in np.broadcast_arrays(*positions))
    updates = updates.reshape(where[0].size, *x.shape[len(where) :])
    if reduction == "replace":
        y[where] = updates
    else:
        combine = {"add": np.add, "mul": np.multiply, "min": np.minimum, "max": np.maximum}
        combine[reduction].at(y, where, updates)
    return y


@irdl_op_definition
class ScatterNdOp(ScatterOp):
    """y[indices[i]] = reduction(y[indices[i]], updates[i]), where y starts as the input.

    Each row of `indices` addresses a slice by its leading axes. The last replacement stays.
    """

    name = "ms.scatter_nd"

    def __init__(
        self,
        input: SSAValue,
        indices: SSAValue,
        updates: SSAValue,
        reduction: ScatterReduction = "replace",
    ) -> None:
        super().__init__(input, indices, updates, reduction=reduction)

    def updates_shape(self, target: Dims, indices: Dims) -> Dims:
        return slices_shape(target, indices, 0)

    @staticmethod
    def compute(x: Array, indices: Array, updates: Array, reduction: str) -> Array:
        return scatter(x, slice_positions(indices), updates, reduction)


@irdl_op_definition
class ScatterElementsOp(ScatterOp):
    """y[p] = reduction(y[p], updates[i]), where p is i with `indices[i]` along `axis`.

    y starts as the input. The last replacement stays.
    """

    name = "ms.scatter_elements"
    axis = attribute(AXIS, 0)

    def __init__(
        self,
        input: SSAValue,
        indices: SSAValue,
        updates: SSAValue,
        axis: int = 0,
        reduction: ScatterReduction = "replace",
    ) -> None:
        super().__init__(input, indices, updates, axis=axis, reduction=reduction)

    def updates_shape(self, target: Dims, indices: Dims) -> Dims:
        return elements_shape(target, indices, self.axis)

    @staticmethod
    def compute(x: Array, indices: Array, updates: Array, reduction: str, axis: int) -> Array:
        return scatter(x, element_positions(indices, axis), updates, reduction)
