"""Sizes that may be unknown: each is a number, or a value that will hold it."""

from collections.abc import Sequence
from functools import reduce
from math import prod

import numpy as np
from xdsl.ir import SSAValue

from ... import ms
from ..core.base import require
from ..core.types import I64, product, show
from ..ops.dynamic import static_range
from .checks import from_start, static
from .tracing import Unknown, axis_origin, size_origin, traced


def dimension(b: ms.GraphBuilder, x: SSAValue, axis: int) -> ms.Size:
    """The size of one axis."""
    axis = from_start(axis, ms.rank_of(x))
    size = ms.shape_of(x)[axis]
    return _element(b, Unknown(b(ms.ShapeOp(x)), axis)) if size == ms.DYNAMIC else size


def dimensions(b: ms.GraphBuilder, x: SSAValue) -> list[ms.Size]:
    return list(ms.shape_of(x)) if ms.is_static(x) else sizes_in(b, b(ms.ShapeOp(x)))


def sizes_in(b: ms.GraphBuilder, x: SSAValue) -> list[ms.Size]:
    """The elements of a short tensor of integers, as numbers as far as they are known."""
    static(ms.shape_of(x))
    return [_element(b, n) if isinstance(n, Unknown | ms.Symbolic) else n for n in traced(x).flat]


def _element(b: ms.GraphBuilder, element: Unknown | ms.Symbolic) -> SSAValue:
    if isinstance(element, ms.Symbolic):
        return b.dim(element)
    x = element.value
    if ms.size_of(x) == 1:
        return b.cast(b.reshape(x, ()), I64)
    position = size_value(b, element.position)
    return b.cast(b(ms.GatherOp(b.reshape(x, [ms.size_of(x)]), position)), I64)


def size_value(b: ms.GraphBuilder, size: ms.Size) -> SSAValue:
    if isinstance(size, SSAValue):
        return size
    require(-(2**63) <= size < 2**63, f"{size} does not fit in 64 bits")
    return b.constant(np.array(size, I64))


def size_vector(b: ms.GraphBuilder, sizes: Sequence[ms.Size]) -> SSAValue:
    if (known := numbers(sizes)) is not None:
        return b.constant(np.array(known, I64))
    return b(ms.ConcatOp([b.reshape(size_value(b, size), [1]) for size in sizes], 0))


def numbers(sizes: Sequence[ms.Size]) -> ms.Shape | None:
    """The sizes, if none of them is a value."""
    known = tuple(size for size in sizes if not isinstance(size, SSAValue))
    return known if len(known) == len(sizes) else None


def combined(b: ms.GraphBuilder, op: type[ms.BinaryOp], m: ms.Size, n: ms.Size) -> ms.Size:
    """Arithmetic on two sizes."""
    if isinstance(m, SSAValue) or isinstance(n, SSAValue):
        return b(op(size_value(b, m), size_value(b, n)))
    compute = getattr(op, "compute")  # noqa: B009 - its signature is each op's own.
    return int(compute(np.array([m], object), np.array([n], object))[0])


def size_product(b: ms.GraphBuilder, sizes: Sequence[ms.Size]) -> ms.Size:
    known = prod(size for size in sizes if not isinstance(size, SSAValue))
    factors: list[ms.Size] = [size for size in sizes if isinstance(size, SSAValue)]
    factors += [known] if known != 1 or not factors else []
    return reduce(lambda m, n: combined(b, ms.MulOp, m, n), factors)


def reshape(
    b: ms.GraphBuilder, x: SSAValue, shape: Sequence[ms.Size], zero_copies: bool = False
) -> SSAValue:
    """One size may be -1. With `zero_copies`, a 0 stands for the size of the same axis of x."""
    if zero_copies:
        require(
            0 not in shape[ms.rank_of(x) :],
            f"{show_sizes(shape)} copies an axis that {x.type} lacks",
        )
        shape = [dimension(b, x, axis) if size == 0 else size for axis, size in enumerate(shape)]
    if (known := numbers(shape)) is not None:
        return b.reshape(x, known)
    shape = [_left_over(x, shape) if size == -1 else size for size in shape]
    if zero_copies:  # A 0 that was copied must not be taken for a size that is known.
        shape = [size_value(b, size) if size == 0 else size for size in shape]
    return b(ms.DynamicReshapeOp(x, shape, zero_copies=zero_copies))


def _left_over(x: SSAValue, shape: Sequence[ms.Size]) -> int:
    """What a -1 stands for, if the unknown sizes in `shape` are just the leading ones of x."""
    source = ms.shape_of(x)
    had = {i: axis_origin(x, i) for i, size in enumerate(source) if size == ms.DYNAMIC}
    kept = {i: size_origin(size) for i, size in enumerate(shape) if isinstance(size, SSAValue)}
    total = prod(size for size in source if size != ms.DYNAMIC)
    taken = prod(size for size in shape if not isinstance(size, SSAValue) and size != -1)
    fits = shape.count(-1) == 1 and total > 0 and taken > 0 and total % taken == 0
    return total // taken if had == kept and fits else -1


def regrouped(b: ms.GraphBuilder, x: SSAValue, groups: Sequence[Sequence[int]]) -> SSAValue:
    """Reshapes x, so that each axis of the result has the elements of a group of its axes."""
    source = ms.shape_of(x)
    shape = [product([source[axis] for axis in group]) for group in groups]
    dropped = set(range(len(source))).difference(*groups)
    # A -1 would hide that a dropped axis is not of size 1.
    if all(source[axis] == 1 for axis in dropped) and (
        tuple(shape) == source or shape.count(ms.DYNAMIC) <= (0 not in shape)
    ):
        return b.reshape(x, shape)
    sizes = dimensions(b, x)
    return reshape(b, x, [size_product(b, [sizes[axis] for axis in group]) for group in groups])


def expand(b: ms.GraphBuilder, x: SSAValue, shape: Sequence[ms.Size]) -> SSAValue:
    """Broadcasts x and `shape` against each other."""
    op = ms.DynamicBroadcastOp(x, shape)
    if op.sizes or not ms.is_static(op.result):
        return b(op)
    op.drop_all_references()
    return x if op.result.type == x.type else b(ms.BroadcastOp(x, ms.shape_of(op.result)))


def sliced(
    b: ms.GraphBuilder, x: SSAValue, axis: int, start: ms.Size, stop: ms.Size, step: int = 1
) -> SSAValue:
    if isinstance(start, SSAValue) or isinstance(stop, SSAValue):
        return b(ms.DynamicSliceOp(x, axis, size_value(b, start), size_value(b, stop), step))
    return b(ms.SliceOp(x, axis, start, stop, step))


def positions(b: ms.GraphBuilder, count: ms.Size) -> SSAValue:
    """0, 1 and so on, as i64."""
    if isinstance(count, SSAValue):
        return b(ms.RangeOp(size_value(b, 0), count, size_value(b, 1)))
    return static_range(b, 0, count, 1, I64)


def show_sizes(sizes: Sequence[ms.Size]) -> str:
    return show([ms.DYNAMIC if isinstance(size, SSAValue) else size for size in sizes])
