"""Ops that rearrange elements in a way that does not depend on any data."""

from collections.abc import Sequence
from math import prod
from typing import ClassVar

import numpy as np
from xdsl.ir import Attribute, SSAValue
from xdsl.irdl import irdl_op_definition, operand_def, traits_def, var_operand_def
from xdsl.pattern_rewriter import RewritePattern
from xdsl.traits import HasCanonicalizationPatternsTrait

from ..core.attributes import AXES, AXIS, INT, INTS, attribute
from ..core.base import PrimitiveOp, common_dtype, require
from ..core.types import (
    ALL_DTYPES,
    DYNAMIC,
    Array,
    Shape,
    broadcasts_to,
    dtype_of,
    may_equal,
    shape_of,
    show,
    size_of,
    tensor,
)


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
        return tensor(self.result_shape(shape_of(self.input)), dtype_of(self.input))

    def result_shape(self, source: Shape) -> Sequence[int]:
        raise NotImplementedError


@irdl_op_definition
class ReshapeOp(ViewOp):
    """The same elements in row-major order, in another shape. One size may be -1: what is left."""

    name = "ms.reshape"
    traits = traits_def(_MergesViews())
    shape = attribute(INTS, positional=True)

    def __init__(self, input: SSAValue, shape: Sequence[int]) -> None:
        super().__init__(input, shape=[-1 if size == DYNAMIC else size for size in shape])

    def result_shape(self, source: Shape) -> Sequence[int]:
        target, size = self.shape, size_of(self.input)
        known = [n for n in target if n != -1]
        require(
            len(target) - len(known) <= 1 and min(known, default=0) >= 0,
            f"the shape {list(target)} may have one -1 and no other negative size",
        )
        if len(known) == len(target):
            rest, fits = 1, size in (DYNAMIC, prod(known))
        elif size == DYNAMIC or 0 in known:
            rest, fits = DYNAMIC, 0 not in known
        else:
            rest, fits = size // prod(known), size % prod(known) == 0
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

    def result_shape(self, source: Shape) -> Sequence[int]:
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
    shape = attribute(INTS, positional=True)

    def __init__(self, input: SSAValue, shape: Sequence[int]) -> None:
        super().__init__(input, shape=shape)

    def result_shape(self, source: Shape) -> Sequence[int]:
        require(
            min(self.shape, default=0) >= 0 and broadcasts_to(source, self.shape),
            f"cannot broadcast {show(source)} to {show(self.shape)}",
        )
        return self.shape

    @staticmethod
    def compute(x: Array, shape: Shape) -> Array:
        return np.broadcast_to(x, shape)


@irdl_op_definition
class SliceOp(ViewOp):
    """`start:stop:step` along one axis, as in Python: bounds may be negative, and are clamped."""

    name = "ms.slice"
    axis = attribute(AXIS)
    start = attribute(INT)
    stop = attribute(INT)
    step = attribute(INT, 1)

    def __init__(self, input: SSAValue, axis: int, start: int, stop: int, step: int = 1) -> None:
        super().__init__(input, axis=axis, start=start, stop=stop, step=step)

    def indices(self) -> range:
        """The positions taken along the axis, whose size must be static."""
        return range(shape_of(self.input)[self.axis])[self.start : self.stop : self.step]

    def result_shape(self, source: Shape) -> Sequence[int]:
        require(self.step != 0, "step must not be 0")
        size = DYNAMIC if source[self.axis] == DYNAMIC else len(self.indices())
        return (*source[: self.axis], size, *source[self.axis + 1 :])

    @staticmethod
    def compute(x: Array, axis: int, start: int, stop: int, step: int) -> Array:
        return x[(slice(None),) * axis + (slice(start, stop, step),)]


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
        axis, shapes = self.axis, [shape_of(value) for value in self.inputs]
        result = [*shapes[0][:axis], DYNAMIC, *shapes[0][axis + 1 :]]
        for shape in shapes:
            require(
                may_equal(shape, result),
                f"cannot join {show(shapes[0])} and {show(shape)} along axis {axis}",
            )
            result = [max(pair) for pair in zip(result, shape, strict=True)]
            result[axis] = DYNAMIC
        if DYNAMIC not in (sizes := [shape[axis] for shape in shapes]):
            result[axis] = sum(sizes)
        return tensor(result, common_dtype(ALL_DTYPES, *self.inputs))

    @staticmethod
    def compute(inputs: list[Array], axis: int) -> Array:
        return np.concatenate(inputs, axis)
