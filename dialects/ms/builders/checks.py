"""Checks of the axes and sizes that a model gives."""

from collections.abc import Sequence

import numpy as np
from xdsl.ir import SSAValue

from ....support.limits import MAX_EVALUATED_ELEMENTS, MAX_PARTS
from ... import ms
from ...diagnostics import MsOptError
from ..core.base import require
from ..core.types import I64, broadcasts_to, check_shape, show

FIX_SHAPES = "fix the sizes of the model's inputs with --input-shape"


class UnknownSizeError(MsOptError):
    """Something cannot be built yet, but may be once the inputs have static shapes."""


def from_start(axis: int, rank: int) -> int:
    require(-rank <= axis < rank, f"a tensor of rank {rank} has no axis {axis}")
    return axis % rank


def distinct_axes(axes: Sequence[int], rank: int) -> list[int]:
    found = [from_start(axis, rank) for axis in axes]
    require(len(set(found)) == len(found), f"{list(axes)} repeats an axis")
    return found


def static(sizes: ms.Shape) -> ms.Shape:
    if ms.DYNAMIC in sizes:
        raise UnknownSizeError(f"the sizes {show(sizes)} must be known; {FIX_SHAPES}")
    return sizes


def size_along(x: SSAValue, axis: int) -> int:
    """The size of one axis, which must be static."""
    return static((ms.shape_of(x)[from_start(axis, ms.rank_of(x))],))[0]


def check_constant_shape(shape: ms.Shape) -> None:
    check_shape(shape)
    require(min(shape, default=0) >= 0, f"a constant cannot have the shape {list(shape)}")


def counting(count: int) -> ms.Array:
    """0, 1 and so on, for a constant table."""
    limit = MAX_EVALUATED_ELEMENTS
    require(0 <= count <= limit, f"a table may have 0 to {limit} positions, not {count}")
    return np.arange(count, dtype=I64)


def parts(stop: int, step: int = 1) -> range:
    """A range, for each item of which ops are built."""
    found = range(0, stop, step)
    require(len(found) <= MAX_PARTS, f"{len(found)} parts are above the limit of {MAX_PARTS}")
    return found


def require_broadcasts_to(value: SSAValue, target: SSAValue) -> None:
    shape, goal = ms.shape_of(value), ms.shape_of(target)
    require(broadcasts_to(shape, goal), f"cannot broadcast {show(shape)} to {show(goal)}")
