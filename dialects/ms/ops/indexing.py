"""Ops that pick elements by index. A negative index counts from the end.

An index out of range is an error when the model runs.
"""

from collections.abc import Sequence
from typing import ClassVar

import numpy as np
from xdsl.ir import Attribute, SSAValue
from xdsl.irdl import irdl_op_definition, operand_def

from ..core.attributes import AXIS, INT, attribute
from ..core.base import PrimitiveOp, common_dtype, require
from ..core.types import (
    INTEGERS,
    Array,
    dims_of,
    dtype_of,
    may_equal,
    may_fit,
    show,
    tensor,
    unnamed,
)
from ..sizes.dims import Dim, Dims


def elements_shape(source: Dims, indices: Dims, along: int) -> Dims:
    """The shape of the elements that `indices` address along one axis."""
    require(
        len(source) == len(indices)
        and all(
            axis == along or may_fit(count, size)
            for axis, (size, count) in enumerate(zip(source, indices, strict=True))
        ),
        f"indices of shape {show(indices)} do not fit an input of shape {show(source)}",
    )
    return indices


def slices_shape(source: Dims, indices: Dims, batch: int) -> Dims:
    """The shape of the slices that the rows of `indices` address."""
    (count,) = unnamed(indices[-1:]) or (0,)
    require(
        0 <= batch < len(indices)
        and 1 <= count <= len(source) - batch
        and may_equal(source[:batch], indices[:batch]),
        f"indices of shape {show(indices)} do not fit an input of shape {show(source)} "
        f"with {batch} batch axes",
    )
    return (*indices[:-1], *source[batch + count :])


def signed(indices: Array) -> Array:
    """NumPy would wrap a huge unsigned index around, and then count it from the end."""
    if indices.dtype != np.uint64:
        return indices
    return np.minimum(indices, 2**63 - 1).astype(np.int64)


def element_positions(indices: Array, axis: int) -> list[Array]:
    """Along each axis, where the elements lie that `indices` address along one."""
    positions: list[Array] = list(np.indices(indices.shape, sparse=True))
    positions[axis] = signed(indices)
    return positions


def slice_positions(indices: Array) -> list[Array]:
    """Along each axis, where the slices lie that the rows of `indices` address."""
    return list(np.moveaxis(signed(indices), -1, 0))


class IndexingOp(PrimitiveOp):
    input = operand_def()
    indices = operand_def()
    MOVES_DATA: ClassVar = True

    def infer(self) -> Attribute:
        common_dtype(INTEGERS, self.indices)
        shape = self.result_shape(dims_of(self.input), dims_of(self.indices))
        return tensor(shape, dtype_of(self.input))

    def result_shape(self, source: Dims, indices: Dims) -> Sequence[Dim]:
        raise NotImplementedError


@irdl_op_definition
class GatherOp(IndexingOp):
    """Whole slices along one axis, which the axes of `indices` replace: an embedding lookup."""

    name = "ms.gather"
    axis = attribute(AXIS, 0)

    def __init__(self, input: SSAValue, indices: SSAValue, axis: int = 0) -> None:
        super().__init__(input, indices, axis=axis)

    def result_shape(self, source: Dims, indices: Dims) -> Sequence[Dim]:
        return (*source[: self.axis], *indices, *source[self.axis + 1 :])

    @staticmethod
    def compute(x: Array, indices: Array, axis: int) -> Array:
        return x[(slice(None),) * axis + (signed(indices),)]


@irdl_op_definition
class GatherElementsOp(IndexingOp):
    """One element for each index, which replaces its own position along `axis`."""

    name = "ms.gather_elements"
    axis = attribute(AXIS, 0)

    def __init__(self, input: SSAValue, indices: SSAValue, axis: int = 0) -> None:
        super().__init__(input, indices, axis=axis)

    def result_shape(self, source: Dims, indices: Dims) -> Sequence[Dim]:
        return elements_shape(source, indices, self.axis)

    @staticmethod
    def compute(x: Array, indices: Array, axis: int) -> Array:
        return x[tuple(element_positions(indices, axis))]


@irdl_op_definition
class GatherNdOp(IndexingOp):
    """Each row of `indices` addresses a slice, by the axes that follow the shared `batch_dims`."""

    name = "ms.gather_nd"
    batch_dims = attribute(INT, 0)

    def __init__(self, input: SSAValue, indices: SSAValue, batch_dims: int = 0) -> None:
        super().__init__(input, indices, batch_dims=batch_dims)

    def result_shape(self, source: Dims, indices: Dims) -> Sequence[Dim]:
        return slices_shape(source, indices, self.batch_dims)

    @staticmethod
    def compute(x: Array, indices: Array, batch_dims: int) -> Array:
        batch = np.indices(indices.shape[:-1], sparse=True)[:batch_dims]
        return x[(*batch, *slice_positions(indices))]
