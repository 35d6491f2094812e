"""Changing the shape of a tensor, and joining and splitting tensors."""

from collections.abc import Sequence
from functools import partial
from itertools import accumulate, pairwise

from xdsl.ir import SSAValue

from ... import ms
from ..core.base import require
from ..core.types import broadcasts_to, show
from .checks import distinct_axes, from_start, parts, size_along, static
from .sizes import (
    combined,
    dimension,
    dimensions,
    expand,
    numbers,
    regrouped,
    reshape,
    show_sizes,
    size_product,
    sliced,
)


def squeeze(b: ms.GraphBuilder, x: SSAValue, axes: Sequence[int] | None) -> SSAValue:
    """Removes `axes`, or else every axis of size 1."""
    shape = ms.shape_of(x)
    if axes is None:
        return b.reshape(x, [size for size in static(shape) if size != 1])
    axes = distinct_axes(axes, len(shape))
    for axis in axes:
        require(
            shape[axis] in (1, ms.DYNAMIC), f"axis {axis} of {show(shape)} does not have size 1"
        )
    return regrouped(b, x, [[axis] for axis in range(len(shape)) if axis not in axes])


def unsqueeze(b: ms.GraphBuilder, x: SSAValue, axes: Sequence[int]) -> SSAValue:
    """Adds axes of size 1, which are `axes` of the result."""
    groups = [[axis] for axis in range(ms.rank_of(x))]
    for axis in sorted(distinct_axes(axes, len(groups) + len(axes))):
        groups.insert(axis, [])
    return regrouped(b, x, groups)


def flatten(b: ms.GraphBuilder, x: SSAValue, axis: int) -> SSAValue:
    """A matrix whose columns are the axes from `axis` on."""
    axes = range(ms.rank_of(x))
    require(abs(axis) <= len(axes), f"a tensor of rank {len(axes)} has no axis {axis}")
    return regrouped(b, x, (axes[:axis], axes[axis:]))


def broadcast(b: ms.GraphBuilder, x: SSAValue, shape: Sequence[ms.Size]) -> SSAValue:
    if (known := numbers(shape)) is not None:
        return x if ms.shape_of(x) == static(known) else b(ms.BroadcastOp(x, known))
    target = [ms.DYNAMIC if isinstance(size, SSAValue) else size for size in shape]
    source = ms.shape_of(x)
    require(broadcasts_to(source, target), f"cannot broadcast {show(source)} to {show(target)}")
    return expand(b, x, shape)


def tile(b: ms.GraphBuilder, x: SSAValue, repeats: Sequence[ms.Size]) -> SSAValue:
    """Broadcasts along a new axis before each repeated one, and merges the two."""
    require(
        len(repeats) == ms.rank_of(x) and all(isinstance(n, SSAValue) or n >= 0 for n in repeats),
        f"cannot repeat {show(ms.shape_of(x))} by {show_sizes(repeats)}",
    )
    pairs = list(zip(repeats, dimensions(b, x), strict=True))
    source: list[ms.Size] = []
    target: list[ms.Size] = []
    for count, size in pairs:
        needs_axis = 1 not in (count, size)
        source += [1, size] if needs_axis else [size]
        target += [count, size] if needs_axis else [size if count == 1 else count]
    repeated = broadcast(b, reshape(b, x, source), target)
    return reshape(b, repeated, [size_product(b, pair) for pair in pairs])


def split(
    b: ms.GraphBuilder, x: SSAValue, axis: int, sizes: Sequence[ms.Size]
) -> tuple[SSAValue, ...]:
    total, known = dimension(b, x, axis), numbers(sizes)
    ends = list(accumulate(sizes, partial(combined, b, ms.AddOp), initial=0))
    if known is not None and not isinstance(total, SSAValue):
        require(
            sum(known) == total and min(known, default=0) >= 0,
            f"cannot split {total} elements into parts of {list(known)}",
        )
    else:
        require(
            all(isinstance(size, SSAValue) or size >= 0 for size in sizes),
            f"cannot split into parts of {show_sizes(sizes)}",
        )
        # This reshape changes nothing, and fails unless the parts add up.
        shape = dimensions(b, x)
        shape[axis] = ends[-1]
        x = reshape(b, x, shape)
    return tuple(sliced(b, x, axis, start, stop) for start, stop in pairwise(ends))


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
    ones = [1 for _ in parts(size_along(x, axis))]
    return tuple(squeeze(b, part, [axis]) for part in split(b, x, axis, ones))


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
