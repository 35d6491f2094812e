"""Ops that rearrange elements in a way that does not depend on any data."""

from collections.abc import Sequence
from typing import ClassVar, NamedTuple

import numpy as np
from xdsl.ir import Attribute, SSAValue
from xdsl.irdl import irdl_op_definition, operand_def, traits_def, var_operand_def
from xdsl.pattern_rewriter import RewritePattern
from xdsl.traits import HasCanonicalizationPatternsTrait

from ..core.attributes import AXES, AXIS, DIM, DIMS, INT, attribute
from ..core.base import PrimitiveOp, common_dtype, require
from ..core.types import (
    ALL_DTYPES,
    DYNAMIC,
    Array,
    Shape,
    broadcasts_to,
    count_of,
    dims_of,
    dtype_of,
    may_equal,
    shape_of,
    show,
    tensor,
    unnamed,
)
from ..sizes.dims import (
    Dim,
    Dims,
    Symbolic,
    ceil_div,
    exact_quotient,
    is_at_most,
    maximum,
    minimum,
    product_of,
)
from ..sizes.guards import may_hold


class _MergesViews(HasCanonicalizationPatternsTrait):
    @classmethod
    def get_canonicalization_patterns(cls) -> tuple[RewritePattern, ...]:
        from ..canonicalization import MergeViews  # It knows every op.

        return (MergeViews(),)


class ViewOp(PrimitiveOp):
    """An op whose result is its one operand, indexed in another way."""

    input = operand_def()
    MOVES_DATA: ClassVar = True

    def infer(self) -> Attribute:
        return tensor(self.result_shape(dims_of(self.input)), dtype_of(self.input))

    def result_shape(self, source: Dims) -> Sequence[Dim]:
        raise NotImplementedError


def _may_be_sizes(dims: Sequence[Dim]) -> bool:
    return all(may_hold(0, "<=", dim, assumed=True) for dim in dims)


@irdl_op_definition
class ReshapeOp(ViewOp):
    """The same elements in row-major order, in another shape. One size may be -1: what is left."""

    name = "ms.reshape"
    traits = traits_def(_MergesViews())
    shape = attribute(DIMS, positional=True)

    def __init__(self, input: SSAValue, shape: Sequence[Dim]) -> None:
        super().__init__(input, shape=[-1 if size == DYNAMIC else size for size in shape])

    def result_shape(self, source: Dims) -> Sequence[Dim]:
        target, size = self.shape, count_of(self.input)
        known = [n for n in target if n != -1]
        require(
            len(target) - len(known) <= 1 and _may_be_sizes(known),
            f"the shape {list(target)} may have one -1 and no other negative size",
        )
        taken = product_of(known)
        if len(known) == len(target):
            rest, fits = 1, may_equal([taken], [size])
        elif size == DYNAMIC or not taken:
            rest, fits = DYNAMIC, bool(taken)
        elif (rest := exact_quotient(size, taken)) is None:
            rest = size // taken
            fits = may_hold(1, "<=", taken) and may_equal([rest * taken], [size])
        else:
            fits = True
        require(fits, f"cannot reshape {show(source)} to {list(target)}")
        return [rest if n == -1 else n for n in target]

    @staticmethod
    def compute(x: Array, shape: Shape) -> Array:
        return x.reshape(shape)


@irdl_op_definition
class TransposeOp(ViewOp):
    """Axis i of the result is axis `perm[i]` of the input."""

    name = "ms.transpose"
    traits = traits_def(_MergesViews())
    perm = attribute(AXES, positional=True)

    def __init__(self, input: SSAValue, perm: Sequence[int]) -> None:
        super().__init__(input, perm=perm)

    def result_shape(self, source: Dims) -> Sequence[Dim]:
        perm = self.perm
        require(len(perm) == len(source), f"{list(perm)} does not permute {len(source)} axes")
        return [source[axis] for axis in perm]

    @staticmethod
    def compute(x: Array, perm: Shape) -> Array:
        return x.transpose(perm)


@irdl_op_definition
class BroadcastOp(ViewOp):
    """Repeats the input along new leading axes and along axes of size 1."""

    name = "ms.broadcast"
    shape = attribute(DIMS, positional=True)

    def __init__(self, input: SSAValue, shape: Sequence[Dim]) -> None:
        super().__init__(input, shape=shape)

    def result_shape(self, source: Dims) -> Sequence[Dim]:
        require(
            _may_be_sizes(self.shape) and broadcasts_to(source, self.shape),
            f"cannot broadcast {show(source)} to {show(self.shape)}",
        )
        return self.shape

    @staticmethod
    def compute(x: Array, shape: Shape) -> Array:
        return np.broadcast_to(x, shape)


class Span(NamedTuple):
    """Evenly spaced positions along an axis."""

    start: Dim
    length: Dim
    step: int = 1


_ENDLESS = 2**31 - 1
"""Exporters write this, or more, for the end of an axis."""


@irdl_op_definition
class SliceOp(ViewOp):
    """`start:stop:step` along one axis, as in Python: bounds may be negative, and are clamped.

    A symbolic bound is assumed to need no clamping, and a symbolic axis to have the first and the
    last position that a bound names.
    """

    name = "ms.slice"
    axis = attribute(AXIS)
    start = attribute(DIM)
    stop = attribute(DIM)
    step = attribute(INT, 1)

    def __init__(self, input: SSAValue, axis: int, start: Dim, stop: Dim, step: int = 1) -> None:
        super().__init__(input, axis=axis, start=start, stop=stop, step=step)

    def indices(self) -> range:
        """The positions taken along the axis. Its size and the bounds must be static."""
        start, stop = unnamed((self.start, self.stop))
        return range(shape_of(self.input)[self.axis])[start : stop : self.step]

    def span(self) -> Span:
        """The positions taken along the axis, which must be sized."""
        size, step = dims_of(self.input)[self.axis], self.step
        if not isinstance(size, Symbolic) and not self.symbolic_attributes():
            return Span((indices := self.indices()).start, len(indices), step)
        start, stop = (_position(bound, size, step < 0) for bound in (self.start, self.stop))
        reach = stop - start if step > 0 else start - stop
        if self.symbolic_attributes():
            require(may_hold(0, "<=", reach, assumed=True), "the slice ends before it starts")
        else:
            reach = maximum(reach, 0)
        return Span(start, ceil_div(reach, abs(step)), step)

    def result_shape(self, source: Dims) -> Sequence[Dim]:
        require(self.step != 0, "step must not be 0")
        size = DYNAMIC if source[self.axis] == DYNAMIC else self.span().length
        return (*source[: self.axis], size, *source[self.axis + 1 :])

    @staticmethod
    def compute(x: Array, axis: int, start: int, stop: int, step: int) -> Array:
        return x[(slice(None),) * axis + (slice(start, stop, step),)]


def _position(bound: Dim, size: Dim, is_backwards: bool) -> Dim:
    """A bound of a slice, counted from the start, and within the axis or one step beyond it."""
    low, high = (-1, size - 1) if is_backwards else (0, size)
    if isinstance(bound, Symbolic):
        from_end = is_at_most(bound, 0)
        place = bound + size if from_end else bound
        fits = may_hold(bound, "<=", -1, True) if from_end else may_hold(0, "<=", bound, True)
        if is_at_most(high, place) or is_at_most(place, low):
            return high if is_at_most(high, place) else low
        fits = fits and may_hold(low, "<=", place, True) and may_hold(place, "<=", high, True)
        require(fits, f"the bound {bound} lies outside an axis of size {size}")
        return place
    if abs(bound) >= _ENDLESS:
        return high if bound > 0 else low
    place = bound + size if bound < 0 else bound
    if abs(bound) == 1 and not is_backwards and may_hold(1, "<=", size, assumed=True):
        return place
    return maximum(place, low) if bound < 0 else minimum(place, high)


@irdl_op_definition
class ConcatOp(PrimitiveOp):
    """Joins tensors along an axis."""

    name = "ms.concat"
    inputs = var_operand_def()
    axis = attribute(AXIS)
    MOVES_DATA: ClassVar = True

    def __init__(self, inputs: Sequence[SSAValue], axis: int) -> None:
        super().__init__(inputs, axis=axis)

    def infer(self) -> Attribute:
        axis, shapes = self.axis, [dims_of(value) for value in self.inputs]
        result: list[Dim] = [*shapes[0][:axis], DYNAMIC, *shapes[0][axis + 1 :]]
        for shape in shapes:
            require(
                may_equal(shape, result),
                f"cannot join {show(shapes[0])} and {show(shape)} along axis {axis}",
            )
            result = [n if m == DYNAMIC else m for m, n in zip(result, shape, strict=True)]
            result[axis] = DYNAMIC
        if DYNAMIC not in (sizes := [shape[axis] for shape in shapes]):
            result[axis] = sum(sizes)
        return tensor(result, common_dtype(ALL_DTYPES, *self.inputs))

    @staticmethod
    def compute(inputs: list[Array], axis: int) -> Array:
        return np.concatenate(inputs, axis)
