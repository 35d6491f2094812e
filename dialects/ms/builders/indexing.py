"""Picking elements out of a tensor, and placing them in one."""

from collections.abc import Sequence

from xdsl.ir import SSAValue

from ... import ms
from ..core.base import require
from ..core.types import I64, INTEGERS, show
from .checks import check_constant_shape, counting, distinct_axes, from_start, size_along
from .shapes import broadcast, squeeze, unsqueeze
from .sizes import combined, dimension, positions, show_sizes, size_value, size_vector, sliced

_END = 2**63 - 1
_FAR = 2**62
"""An offset beyond any tensor, to which a position can be added without overflow."""


def window(
    b: ms.GraphBuilder,
    x: SSAValue,
    begin: Sequence[int],
    sizes: Sequence[int],
    axes: Sequence[int] | None = None,
) -> SSAValue:
    """A slice by begin and size along `axes`, or the leading ones. A size of -1 runs to the end."""
    axes = distinct_axes(range(len(begin)) if axes is None else axes, ms.rank_of(x))
    require(
        len(begin) == len(sizes) == len(axes),
        f"begin {list(begin)}, size {list(sizes)} and axes {axes} differ in length",
    )
    for axis, start, count in zip(axes, begin, sizes, strict=True):
        size = size_along(x, axis)
        stop = size if count == -1 else start + count
        require(
            0 <= start <= stop <= size,
            f"cannot take {count} elements from {start} on, of the {size} along axis {axis}",
        )
        x = x if stop - start == size else b(ms.SliceOp(x, axis, start, stop))
    return x


def triangle(b: ms.GraphBuilder, x: SSAValue, offset: ms.Size, upper: bool) -> SSAValue:
    """Keeps the diagonal that lies `offset` above the main one, and one side of it."""
    rows, columns = (positions(b, dimension(b, x, axis)) for axis in (-2, -1))
    for clamp, limit in ((ms.MinimumOp, _FAR), (ms.MaximumOp, -_FAR)):
        offset = combined(b, clamp, offset, limit)
    diagonal = b(ms.AddOp(unsqueeze(b, rows, [1]), size_value(b, offset)))
    keep = b((ms.GreaterEqualOp if upper else ms.LessEqualOp)(columns, diagonal))
    return b(ms.SelectOp(keep, x, b.scalar(0, x)))


def flip(b: ms.GraphBuilder, x: SSAValue, axes: Sequence[int]) -> SSAValue:
    for axis in distinct_axes(axes, ms.rank_of(x)):
        x = b(ms.SliceOp(x, axis, -1, -_END, -1))
    return x


def strided_slice(
    b: ms.GraphBuilder,
    x: SSAValue,
    begin: Sequence[ms.Size],
    end: Sequence[ms.Size],
    strides: Sequence[int],
    masks: Sequence[int],
) -> SSAValue:
    """NumPy's basic indexing. Bit i of each mask says what kind of index entry i is.

    The five masks are begin, end, ellipsis, new axis and shrink.
    """
    require(
        len(begin) == len(end) == len(strides),
        f"begin {show_sizes(begin)}, end {show_sizes(end)} and strides {list(strides)} "
        "differ in length",
    )
    no_begin, no_end, ellipsis, new_axis, shrink = (_bits(mask, len(begin)) for mask in masks)
    skipped = ms.rank_of(x) - len(set(range(len(begin))) - ellipsis - new_axis)
    require(len(ellipsis) <= 1 and skipped >= 0, f"the indices do not fit {x.type}")

    axis = 0
    dropped: list[int] = []
    for entry, (start, stop, step) in enumerate(zip(begin, end, strides, strict=True)):
        if entry in ellipsis:
            axis += skipped
            continue
        first, last = (0, _END) if step > 0 else (-1, -_END)
        start, stop = first if entry in no_begin else start, last if entry in no_end else stop
        if entry in new_axis:
            x = unsqueeze(b, x, [axis])
        elif entry in shrink:
            require(step > 0, f"a single index cannot have the stride {step}")
            x = _single(b, x, axis, start)
            dropped.append(axis)
        elif entry not in no_begin & no_end or step != 1:
            x = sliced(b, x, axis, start, stop, step)
        axis += 1
    return squeeze(b, x, dropped)


def _single(b: ms.GraphBuilder, x: SSAValue, axis: int, index: ms.Size) -> SSAValue:
    """One position along an axis, which stays at size 1."""
    size = ms.shape_of(x)[axis]
    if isinstance(index, SSAValue) or size == ms.DYNAMIC:
        return b(ms.GatherOp(x, size_vector(b, [index]), axis))
    require(-size <= index < size, f"an axis of size {size} has no index {index}")
    return b(ms.SliceOp(x, axis, index % size, index % size + 1))


def _bits(mask: int, count: int) -> set[int]:
    return {bit for bit in range(count) if mask >> bit & 1}


def one_hot(
    b: ms.GraphBuilder, indices: SSAValue, depth: int, on: SSAValue, off: SSAValue, axis: int
) -> SSAValue:
    """Adds `axis`, which is `on` at each index. An index outside [0, depth) gives all `off`."""
    require(ms.dtype_of(indices) in INTEGERS, f"the indices must be integers, not {indices.type}")
    wanted = unsqueeze(b, b.cast(indices, I64), [axis])
    inner = ms.rank_of(indices) - from_start(axis, ms.rank_of(wanted))
    table = b.constant(counting(depth).reshape(depth, *[1] * inner))
    return b(ms.SelectOp(b(ms.EqualOp(wanted, table)), b.reshape(on, ()), b.reshape(off, ())))


def sparse_to_dense(
    b: ms.GraphBuilder,
    indices: SSAValue,
    shape: Sequence[int],
    values: SSAValue,
    default: SSAValue | None = None,
) -> SSAValue:
    """A tensor of `default`, or zero, with `values` at the rows of `indices`.

    For a vector, `indices` may have rank 0 or 1. A single value serves every index.
    """
    check_constant_shape(tuple(shape))
    if ms.rank_of(indices) < 2:
        indices = b.reshape(indices, (ms.size_of(indices), 1))
    require(
        ms.shape_of(indices)[1:] == (len(shape),),
        f"indices of shape {show(ms.shape_of(indices))} do not address elements of {show(shape)}",
    )
    background = b.scalar(0, values) if default is None else b.reshape(default, ())
    updates = broadcast(b, values, ms.shape_of(indices)[:1])
    return b(ms.ScatterNdOp(broadcast(b, background, shape), indices, updates))
