"""How the ops that `ms` does without are spelled with those that it has."""

from collections.abc import Sequence
from itertools import accumulate, pairwise

import numpy as np
from xdsl.ir import SSAValue

from ..dialects import ms
from ..dialects.ms._types import F32, INTEGERS, NARROW_FLOATS, broadcasts_to, product, show
from ._errors import require
from ._files import check_constant_shape
from ._shapes import FIX_SHAPES


def from_start(axis: int, rank: int) -> int:
    require(-rank <= axis < rank, f"a tensor of rank {rank} has no axis {axis}")
    return axis % rank


def distinct_axes(axes: Sequence[int], rank: int) -> list[int]:
    found = [from_start(axis, rank) for axis in axes]
    require(len(set(found)) == len(found), f"{list(axes)} repeats an axis")
    return found


def static(sizes: ms.Shape) -> ms.Shape:
    require(ms.DYNAMIC not in sizes, f"the sizes {show(sizes)} must be known; {FIX_SHAPES}")
    return sizes


def size_along(x: SSAValue, axis: int) -> int:
    """The size of one axis, which must be static."""
    return static((ms.shape_of(x)[from_start(axis, ms.rank_of(x))],))[0]


def scalar(b: ms.GraphBuilder, value: float, like: SSAValue) -> SSAValue:
    """A number from the file, in the element type of `like`. An integer type must hold it."""
    dtype = ms.dtype_of(like)
    if dtype in INTEGERS:
        limits = np.iinfo(dtype)
        fits = limits.min <= value <= limits.max and value == int(value)
        require(fits, f"{value} is not a value of {dtype}")
    with np.errstate(over="ignore"):
        return b.scalar(value, like)


def filled(b: ms.GraphBuilder, value: float, shape: Sequence[int], dtype: ms.DType) -> SSAValue:
    check_constant_shape(static(tuple(shape)))
    return b.splat(value, shape, dtype)


def widened(b: ms.GraphBuilder, x: SSAValue) -> SSAValue:
    """A narrow float as f32, for steps whose rounding would spoil the one result that they make."""
    return b.cast(x, F32) if ms.dtype_of(x) in NARROW_FLOATS else x


def scaled(b: ms.GraphBuilder, x: SSAValue, factor: float) -> SSAValue:
    return x if factor == 1 else b(ms.MulOp(x, scalar(b, factor, x)))


def clip(b: ms.GraphBuilder, x: SSAValue, low: SSAValue | None, high: SSAValue | None) -> SSAValue:
    x = x if low is None else b(ms.MaximumOp(x, low))
    return x if high is None else b(ms.MinimumOp(x, high))


def hard_sigmoid(b: ms.GraphBuilder, x: SSAValue, slope: float, offset: float) -> SSAValue:
    line = b(ms.AddOp(scaled(b, x, slope), scalar(b, offset, x)))
    return clip(b, line, b.scalar(0, x), b.scalar(1, x))


def hard_swish(b: ms.GraphBuilder, x: SSAValue) -> SSAValue:
    return b(ms.MulOp(x, hard_sigmoid(b, x, 1 / 6, 0.5)))


def leaky_relu(b: ms.GraphBuilder, x: SSAValue, slope: SSAValue) -> SSAValue:
    return b(ms.SelectOp(b(ms.LessOp(x, b.scalar(0, x))), b(ms.MulOp(x, slope)), x))


def log_softmax(b: ms.GraphBuilder, x: SSAValue, axis: int) -> SSAValue:
    wide = widened(b, x)
    shifted = b(ms.SubOp(wide, b(ms.ReduceMaxOp(wide, [axis], keep_dims=True))))
    total = b(ms.ReduceSumOp(b(ms.ExpOp(shifted)), [axis], keep_dims=True))
    return b.cast(b(ms.SubOp(shifted, b(ms.LogOp(total)))), ms.dtype_of(x))


def squeeze(b: ms.GraphBuilder, x: SSAValue, axes: Sequence[int] | None) -> SSAValue:
    """Removes `axes`, or else every axis of size 1."""
    shape = ms.shape_of(x)
    if axes is None:
        return b.reshape(x, [size for size in static(shape) if size != 1])
    axes = distinct_axes(axes, len(shape))
    for axis in axes:
        require(size_along(x, axis) == 1, f"axis {axis} of {show(shape)} does not have size 1")
    return b.reshape(x, [size for axis, size in enumerate(shape) if axis not in axes])


def unsqueeze(b: ms.GraphBuilder, x: SSAValue, axes: Sequence[int]) -> SSAValue:
    """Adds axes of size 1, which are `axes` of the result."""
    shape = list(ms.shape_of(x))
    for axis in sorted(distinct_axes(axes, len(shape) + len(axes))):
        shape.insert(axis, 1)
    return b.reshape(x, shape)


def flatten(b: ms.GraphBuilder, x: SSAValue, axis: int) -> SSAValue:
    """A matrix whose columns are the axes from `axis` on."""
    shape = ms.shape_of(x)
    require(abs(axis) <= len(shape), f"a tensor of rank {len(shape)} has no axis {axis}")
    return b.reshape(x, (product(shape[:axis]), product(shape[axis:])))


def broadcast(b: ms.GraphBuilder, x: SSAValue, shape: Sequence[int]) -> SSAValue:
    return x if ms.shape_of(x) == static(tuple(shape)) else b(ms.BroadcastOp(x, shape))


def tile(b: ms.GraphBuilder, x: SSAValue, repeats: Sequence[int]) -> SSAValue:
    """Broadcasts along a new axis before each repeated one, and merges the two."""
    shape = static(ms.shape_of(x))
    require(
        len(repeats) == len(shape) and min(repeats, default=0) >= 0,
        f"cannot repeat {show(shape)} by {list(repeats)}",
    )
    pairs = list(zip(repeats, shape, strict=True))
    source: list[int] = []
    target: list[int] = []
    for count, size in pairs:
        needs_axis = 1 not in (count, size)
        source += [1, size] if needs_axis else [size]
        target += [count, size] if needs_axis else [count * size]
    return b.reshape(broadcast(b, b.reshape(x, source), target), [m * n for m, n in pairs])


def split(b: ms.GraphBuilder, x: SSAValue, axis: int, sizes: Sequence[int]) -> tuple[SSAValue, ...]:
    total = size_along(x, axis)
    require(
        sum(sizes) == total and min(sizes, default=0) >= 0,
        f"cannot split {total} elements into parts of {list(sizes)}",
    )
    bounds = pairwise(accumulate(sizes, initial=0))
    return tuple(b(ms.SliceOp(x, axis, start, stop)) for start, stop in bounds)


def swap_axes(b: ms.GraphBuilder, x: SSAValue, first: int = -2, second: int = -1) -> SSAValue:
    perm = list(range(ms.rank_of(x)))
    first, second = from_start(first, len(perm)), from_start(second, len(perm))
    perm[first], perm[second] = second, first
    return b.transpose(x, perm)


def matmul(
    b: ms.GraphBuilder, x: SSAValue, y: SSAValue, swap_x: bool = False, swap_y: bool = False
) -> SSAValue:
    """As `numpy.matmul`, where a vector is one row on the left and one column on the right."""
    x, y = swap_axes(b, x) if swap_x else x, swap_axes(b, y) if swap_y else y
    added: list[int] = []
    if ms.rank_of(x) == 1:
        x = unsqueeze(b, x, [0])
        added.append(-2)
    if ms.rank_of(y) == 1:
        y = unsqueeze(b, y, [1])
        added.append(-1)
    return squeeze(b, b(ms.MatMulOp(x, y)), added)


def add_bias(b: ms.GraphBuilder, x: SSAValue, bias: SSAValue) -> SSAValue:
    _require_broadcasts_to(bias, x)
    return b(ms.AddOp(x, bias))


def norm(
    b: ms.GraphBuilder,
    op: type[ms.NormOp],
    x: SSAValue,
    gamma: SSAValue | None,
    beta: SSAValue | None,
    axis: int,
    epsilon: float,
) -> SSAValue:
    """Normalises over all the axes from `axis` on. `gamma` and `beta` broadcast to x."""
    shape = ms.shape_of(x)
    axis = from_start(axis, len(shape))
    width = product(shape[axis:])
    rows = b.reshape(x, (*shape[:axis], width))
    if all(ms.shape_of(v) == shape[axis:] for v in (gamma, beta) if v is not None):
        gamma, beta = (None if v is None else b.reshape(v, [width]) for v in (gamma, beta))
        return b.reshape(b(op(rows, gamma, beta, epsilon=epsilon)), shape)
    y = b.reshape(b(op(rows, epsilon=epsilon)), shape)
    if gamma is not None:
        _require_broadcasts_to(gamma, y)
        y = b(ms.MulOp(y, gamma))
    return y if beta is None else add_bias(b, y, beta)


def moments(b: ms.GraphBuilder, x: SSAValue, axis: int) -> tuple[SSAValue, SSAValue]:
    """The mean and the variance over the axes from `axis` on, which stay at size 1."""
    axes = range(ms.rank_of(x))[axis:]
    mean = b(ms.ReduceMeanOp(x, axes, keep_dims=True))
    squares = b(ms.SquareOp(b(ms.SubOp(x, mean))))
    return mean, b(ms.ReduceMeanOp(squares, axes, keep_dims=True))


def _require_broadcasts_to(value: SSAValue, target: SSAValue) -> None:
    shape, goal = ms.shape_of(value), ms.shape_of(target)
    require(broadcasts_to(shape, goal), f"cannot broadcast {show(shape)} to {show(goal)}")
