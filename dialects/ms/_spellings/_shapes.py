"""Changing the shape of a tensor, and joining and splitting tensors."""

from collections.abc import Sequence
from itertools import accumulate, pairwise

from xdsl.ir import SSAValue

from ... import ms
from .._types import (
    broadcasts_to,
    product,
    show,
)
from ._checks import (
    distinct_axes,
    from_start,
    require,
    size_along,
    static,
)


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


def stack(b: ms.GraphBuilder, values: Sequence[SSAValue], axis: int) -> SSAValue:
    """Joins tensors along a new axis, which is `axis` of the result."""
    return b(ms.ConcatOp([unsqueeze(b, x, [axis]) for x in values], axis))


def unstack(b: ms.GraphBuilder, x: SSAValue, axis: int) -> tuple[SSAValue, ...]:
    """One tensor for each position along `axis`, without that axis."""
    return tuple(squeeze(b, part, [axis]) for part in split(b, x, axis, [1] * size_along(x, axis)))


def aligned(b: ms.GraphBuilder, value: SSAValue, x: SSAValue, axis: int) -> SSAValue:
    """`value`, shaped to broadcast to x with its axes lined up with those from `axis` on."""
    if ms.size_of(value) == 1:
        return b.reshape(value, ())
    rank, covered = ms.rank_of(x), ms.rank_of(value)
    axis = from_start(axis, rank)
    shape, sizes = ms.shape_of(value), ms.shape_of(x)[axis : axis + covered]
    require(
        broadcasts_to(shape, sizes),
        f"{show(shape)} does not line up with {show(ms.shape_of(x))} from axis {axis} on",
    )
    return unsqueeze(b, value, range(covered, rank - axis))
