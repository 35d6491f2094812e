"""`ms.resize` for sizes that are known only when the model runs."""

from collections.abc import Sequence
from fractions import Fraction
from functools import reduce

import numpy as np
from xdsl.ir import SSAValue

from ... import ms
from ..core.types import F32, F64, I64
from ..ops.resize import Coordinates, ResizeMode, Rounding, keys_kernel, source_places
from .arithmetic import widened
from .checks import FIX_SHAPES, UnknownSizeError
from .shapes import unsqueeze
from .sizes import combined, dimension, positions, size_value
from .terms import Term


def scaled_size(b: ms.GraphBuilder, size: ms.Size, scale: float) -> ms.Size:
    """size · scale as an f32, rounded down. So a scale of 0.7 makes 7 out of 10.

    For an unknown size the scale is taken for a fraction, which gives a formula. The run checks it.
    """
    if isinstance(size, int):
        return int(np.float32(min(size * scale, 2**62)))
    over, under = Fraction(scale).limit_denominator(1 << 12).as_integer_ratio()
    count = combined(b, ms.FloorDivOp, combined(b, ms.MulOp, size, over), under)
    if over / under != scale:
        exact = (Term(b, size).cast(F64) * scale).cast(F32).cast(I64)
        misfit = f"for this size, a scale of {scale:g} does not round as {over}/{under} does"
        b(ms.AssertOp(exact.equals(Term(b, size_value(b, count))).value, misfit))
    return count


def resized(
    b: ms.GraphBuilder,
    x: SSAValue,
    axes: Sequence[int],
    sizes: Sequence[ms.Size],
    *,
    scales: Sequence[float] = (),
    mode: ResizeMode = "nearest",
    coordinates: Coordinates = "half_pixel",
    rounding: Rounding = "round_prefer_floor",
    cubic_a: float = -0.75,
    exclude_outside: bool = False,
    antialias: bool = False,
) -> SSAValue:
    """Gathers from positions that are computed at run time."""
    if antialias or exclude_outside:
        raise UnknownSizeError(f"antialias and exclude_outside need known sizes; {FIX_SHAPES}")
    dtype = ms.dtype_of(x)
    x = x if mode == "nearest" else widened(b, x)
    real = F32 if scales and mode == "nearest" else F64
    for entry, axis in enumerate(axes):
        size, count = (Term(b, size_value(b, n)) for n in (dimension(b, x, axis), sizes[entry]))
        i, m, n = (each.cast(real) for each in (Term(b, positions(b, sizes[entry])), size, count))
        new, old = (scales[entry], 1) if scales else (n, m)
        places: Term = source_places(coordinates, i, m, n, (n - 1).at_most(1), new, old)
        if mode == "nearest":
            x = _cells(x, axis, _rounded(places, rounding), size).value
            continue
        below = places.unary(ms.FloorOp)
        terms = [
            _cells(x, axis, below + tap, size) * _column(weight, x, axis)
            for tap, weight in _weights(places - below, mode, cubic_a).items()
        ]
        x = reduce(Term.__add__, terms).value
    return b.cast(x, dtype)


def _cells(x: SSAValue, axis: int, cells: Term, size: Term) -> Term:
    """A cell beyond the edge repeats it."""
    indices = cells.cast(I64).at_least(0).at_most(size - 1)
    return Term(cells.b, cells.b(ms.GatherOp(x, indices.value, axis)))


def _column(weights: Term, x: SSAValue, axis: int) -> Term:
    b, inner = weights.b, range(1, ms.rank_of(x) - axis)
    return Term(b, unsqueeze(b, weights.cast(ms.dtype_of(x)).value, list(inner)))


def _rounded(places: Term, rounding: Rounding) -> Term:
    shift = {"round_prefer_floor": -0.5, "round_prefer_ceil": 0.5}.get(rounding, 0)
    is_up = rounding in ("ceil", "round_prefer_floor")
    return (places + shift).unary(ms.CeilOp if is_up else ms.FloorOp)


def _weights(d: Term, mode: ResizeMode, a: float) -> dict[int, Term]:
    """Of the cells around one that lies d below the place, by their offset from it."""
    if mode == "linear":
        return {0: -d + 1, 1: d}
    distances = {-1: d + 1, 0: d, 1: -d + 1, 2: -d + 2}
    return {tap: keys_kernel(far, a)[tap in (-1, 2)] for tap, far in distances.items()}
