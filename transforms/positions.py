"""What can be told about a tensor from the positions of its elements, whatever the sizes are.

Exporters build a causal mask in a dozen ways. Each is a function of the distance between a key and
a query, with few steps, and this finds that function. Axes are counted from the end, so that
broadcasting keeps them.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cmp_to_key
from itertools import pairwise

import numpy as np
from xdsl.ir import SSAValue

from ..dialects import ms
from ..dialects.ms.constants.evaluation import bottom_up
from ..dialects.ms.sizes.dims import is_at_most
from ..support.limits import MAX_EVALUATED_ELEMENTS

_MOST_EDGES = 4


@dataclass(frozen=True)
class Ramp:
    """Whole numbers: the offset, plus each axis's slope times the position along it."""

    slopes: Mapping[int, int]
    offset: ms.Dim

    def plus(self, other: "Ramp", times: int = 1) -> "Ramp":
        axes = {*self.slopes, *other.slopes}
        slopes = {a: self.slopes.get(a, 0) + times * other.slopes.get(a, 0) for a in axes}
        return Ramp({a: n for a, n in slopes.items() if n}, self.offset + times * other.offset)


@dataclass(frozen=True)
class Bands:
    """Values by the distance: the position along the second of `axes`, less that along the first.

    Each edge is the least distance of the next value. None is a value that is not known.
    """

    values: tuple[float | None, ...]
    edges: ms.Dims = ()
    axes: tuple[int, ...] = ()

    def at(self, distance: ms.Dim) -> float | None:
        return self.from_on(distance)[0]

    def from_on(self, distance: ms.Dim) -> Sequence[float | None]:
        """The values that this distance, or a larger one, may have."""
        return self.values[sum(is_at_most(edge, distance) for edge in self.edges) :]


Form = Ramp | Bands
UNKNOWN = Bands((None,))


def _bands(values: Sequence[float | None], edges: Sequence[ms.Dim], axes: Sequence[int]) -> Bands:
    """Without the edges at which nothing changes, and with the axes in order."""
    if len(axes) == 2 and axes[0] > axes[1]:
        return _bands(values[::-1], [1 - edge for edge in reversed(edges)], axes[::-1])
    steps = [(edge, b) for edge, (a, b) in zip(edges, pairwise(values), strict=True) if a != b]
    kept = (values[0], *(value for _, value in steps)), tuple(edge for edge, _ in steps)
    return UNKNOWN if len(steps) > _MOST_EDGES else Bands(*kept, tuple(axes) if steps else ())


def uniform_value(form: Form) -> float | None:
    return form.values[0] if isinstance(form, Bands) and not form.edges else None


def _ramp(form: Form) -> Ramp | None:
    if isinstance(form, Ramp):
        return form
    value = uniform_value(form)
    return Ramp({}, int(value)) if value is not None and value % 1 == 0 else None


def _tidy(ramp: Ramp, value: SSAValue) -> Form:
    """A narrow type might not hold the positions."""
    shape, dtype = ms.dims_of(value), ms.dtype_of(value)
    slopes = {axis: slope for axis, slope in ramp.slopes.items() if slope and shape[axis] != 1}
    if not slopes and isinstance(ramp.offset, int):
        return Bands((np.array(ramp.offset).astype(dtype).item(),))
    return Ramp(slopes, ramp.offset) if dtype.itemsize >= 4 and dtype.kind != "u" else UNKNOWN


_FOLLOWED = ms.ViewOp | ms.ElementwiseOp | ms.ConcatOp | ms.IndexingOp | ms.CumSumOp


class Positions:
    """Remembers the form of each value that it has been asked for."""

    def __init__(self) -> None:
        self._forms: dict[SSAValue, Form] = {}

    def __getitem__(self, value: SSAValue) -> Form:
        for x in bottom_up(value, self._forms, lambda x: isinstance(x.owner, _FOLLOWED)):
            self._forms[x] = self._form(x) if ms.is_tensor(x) and ms.has_elements(x) else UNKNOWN
        return self._forms[value]

    def mask_bands(self, value: SSAValue) -> Bands | None:
        """Its form, if that is by the distance from a query to a key, on the last two axes."""
        form = self[value]
        return form if isinstance(form, Bands) and form.axes == (-2, -1) else None

    def _form(self, value: SSAValue) -> Form:
        op = value.owner
        forms = [self._forms[x] for x in op.operands] if isinstance(op, _FOLLOWED) else []
        match op:
            case ms.ConstantOp():
                return _of_constant(op)
            case ms.DimOp():
                return _tidy(Ramp({}, op.size), value)
            case ms.IotaOp():
                return Ramp({-1: 1}, 0)
            case ms.ViewOp():
                return _viewed(op, forms[0])
            case ms.ElementwiseOp():
                return _arithmetic(op, forms) or _by_bands(op, forms)
            case ms.ConcatOp():
                return _joined(op, forms)
            case ms.IndexingOp() if uniform_value(forms[0]) is not None:
                return forms[0]
            case ms.GatherOp() if isinstance(table := forms[0], Ramp):
                return _looked_up(op, table, op.axis, [(forms[1], ms.rank_of(op.indices), 0)])
            case ms.GatherNdOp(batch_dims=0) if isinstance(table := forms[0], Ramp):
                return _looked_up(op, table, 0, self._components(op.indices))
            case ms.CumSumOp(reverse=False) if (ramp := _ramp(forms[0])) and not ramp.slopes:
                if isinstance(step := ramp.offset, int):
                    axis = op.axis - ms.rank_of(value)
                    return _tidy(Ramp({axis: step}, 0 if op.exclusive else step), value)
                return UNKNOWN
            case _:
                return UNKNOWN

    def _components(self, tuples: SSAValue) -> list[tuple[Form, int, int]]:
        """Of the rows of indices, if they were joined from columns."""
        op, rank = tuples.owner, ms.rank_of(tuples)
        parts = op.inputs if isinstance(op, ms.ConcatOp) and op.axis == rank - 1 else [tuples]
        return [(self._forms[x] if ms.dims_of(x)[-1] == 1 else UNKNOWN, rank - 1, 1) for x in parts]


def _looked_up(
    op: ms.IndexingOp, table: Ramp, first: int, indices: Sequence[tuple[Form, int, int]]
) -> Form:
    """A ramp, at ramps of indices for its axes from `first` on.

    Each comes with how many of its axes the result has, and how many more it has after those.
    """
    start = first - ms.rank_of(op.input)
    after = -start - len(indices)
    shift = indices[0][1] - len(indices)
    kept = (pair for pair in table.slopes.items() if not start <= pair[0] < -after)
    total = Ramp({axis - shift * (axis < start): slope for axis, slope in kept}, table.offset)
    for axis, (form, _, spare) in enumerate(indices, start):
        ramp = _ramp(form)
        # A negative index would count from the end.
        if ramp is None or not all(is_at_most(0, n) for n in (ramp.offset, *ramp.slopes.values())):
            return UNKNOWN
        moved = {a + spare - after: slope for a, slope in ramp.slopes.items()}
        total = total.plus(Ramp(moved, ramp.offset), table.slopes.get(axis, 0))
    return _tidy(total, op.result)


def _of_constant(op: ms.ConstantOp) -> Form:
    """Older models slice a stored triangle, or a stored row of positions."""
    if (number := ms.splat_value(op.result)) is not None:
        return Bands((number,))
    shape = op.data.shape
    long = [axis - len(shape) for axis, size in enumerate(shape) if size != 1]
    is_row = len(long) == 1 and op.data.dtype.kind == "i"
    is_square = len(long) == 2 and shape[long[0]] == shape[long[1]]
    if not (is_row or is_square) or ms.size_of(op.result) > MAX_EVALUATED_ELEMENTS:
        return UNKNOWN
    array = op.array().squeeze()
    if is_row:
        steps = np.unique(np.diff(array))
        ramp = Ramp({long[0]: int(steps[0])}, int(array[0]))
        return _tidy(ramp, op.result) if len(steps) == 1 else UNKNOWN
    if array[0, 0] != array[1, 1] or not np.array_equal(array[1:, 1:], array[:-1, :-1]):
        return UNKNOWN
    diagonals = [*array[:0:-1, 0].tolist(), *array[0].tolist()]
    return _bands(diagonals, range(2 - len(array), len(array)), long)


def _viewed(op: ms.ViewOp, form: Form) -> Form:
    source, result = ms.dims_of(op.input), ms.dims_of(op.result)
    places = {axis: axis for axis in range(-len(source), 0)}
    if form == UNKNOWN or uniform_value(form) is not None:
        return form
    if isinstance(op, ms.TransposeOp):
        places = {old - len(source): new - len(source) for new, old in enumerate(op.perm)}
    elif isinstance(op, ms.ReshapeOp):
        before, after = ([a for a in range(-len(x), 0) if x[a] != 1] for x in (source, result))
        if [source[axis] for axis in before] != [result[axis] for axis in after]:
            return UNKNOWN
        places = dict(zip(before, after, strict=True))
    elif isinstance(op, ms.SliceOp):
        return _sliced(op, form)
    if isinstance(form, Ramp):
        return Ramp({places[axis]: slope for axis, slope in form.slopes.items()}, form.offset)
    return _bands(form.values, form.edges, [places[axis] for axis in form.axes])


def _sliced(op: ms.SliceOp, form: Form) -> Form:
    axis, (start, length, step) = op.axis - ms.rank_of(op.input), op.span()
    if isinstance(form, Ramp):
        slope = form.slopes.get(axis, 0)
        ramp = Ramp({**form.slopes, axis: slope * step}, form.offset + slope * start)
        return _tidy(ramp, op.result)
    if axis not in form.axes:
        return form
    shift = start if axis == form.axes[0] else -start
    edges = tuple(edge + shift for edge in form.edges)
    return Bands(form.values, edges, form.axes) if step == 1 and length != 1 else UNKNOWN


def _joined(op: ms.ConcatOp, forms: Sequence[Form]) -> Form:
    if uniform_value(forms[0]) is not None and all(form == forms[0] for form in forms):
        return forms[0]
    axis, start, parts = op.axis - ms.rank_of(op.result), 0, list[tuple[Ramp, ms.Dim, ms.Dim]]()
    for x, form in zip(op.operands, forms, strict=True):
        if (ramp := _ramp(form)) is None:
            return UNKNOWN
        parts.append((ramp, start, length := ms.dims_of(x)[axis]))
        start += length
    slope = next((ramp.slopes.get(axis, 0) for ramp, _, length in parts if length != 1), 0)
    continued = [
        Ramp({**ramp.slopes, axis: slope}, ramp.offset - slope * start)
        for ramp, start, length in parts
        if length == 1 or ramp.slopes.get(axis, 0) == slope
    ]
    agree = len(continued) == len(parts) and all(ramp == continued[0] for ramp in continued)
    return _tidy(continued[0], op.result) if agree else UNKNOWN


def _arithmetic(op: ms.ElementwiseOp, forms: Sequence[Form]) -> Form | None:
    """Where an operand is a ramp, and the result still has a form."""
    ramps = [ramp for ramp in map(_ramp, forms) if ramp]
    if len(ramps) < len(forms) or not any(isinstance(form, Ramp) for form in forms):
        return None
    zero = Ramp({}, 0)
    match op, ramps:
        case ms.CastOp(), [x]:
            return _tidy(x, op.result)
        case ms.NegOp(), [x]:
            return _tidy(zero.plus(x, -1), op.result)
        case ms.AddOp() | ms.SubOp(), [x, y]:
            return _tidy(x.plus(y, 1 if isinstance(op, ms.AddOp) else -1), op.result)
        case ms.MulOp(), [x, Ramp(slopes, int(n))] | [Ramp(slopes, int(n)), x] if not slopes:
            return _tidy(zero.plus(x, n), op.result)
        case ms.ComparisonOp(), [x, y]:
            return _compared(op, x.plus(y, -1))
        case _:
            return None


def _compared(op: ms.ComparisonOp, difference: Ramp) -> Bands:
    below, equal, above = (bool(op.evaluate(np.array(n), np.array(0))[0]) for n in (-1, 0, 1))
    slopes, offset = difference.slopes, difference.offset
    if sorted(slopes.values()) == [-1, 1]:
        axes = sorted(slopes, key=slopes.__getitem__)
        return _bands([below, equal, above], [-offset, 1 - offset], axes)
    rises, falls = (any(sign * slope > 0 for slope in slopes.values()) for sign in (1, -1))
    possible = [below] if falls or not is_at_most(0, offset) else []
    possible += [above] if rises or not is_at_most(offset, 0) else []
    misses_zero = (not falls and is_at_most(1, offset)) or (not rises and is_at_most(offset, -1))
    possible += [] if misses_zero else [equal]
    return Bands((possible[0],)) if len(set(possible)) == 1 else UNKNOWN


def _by_bands(op: ms.ElementwiseOp, forms: Sequence[Form]) -> Bands:
    operands = [form if isinstance(form, Bands) else UNKNOWN for form in forms]
    edges = list(dict.fromkeys(edge for bands in operands for edge in bands.edges))
    axes = {bands.axes for bands in operands if bands.axes}
    if len(axes) > 1 or not all(isinstance(edge - edges[0], int) for edge in edges):
        return UNKNOWN
    edges.sort(key=cmp_to_key(lambda m, n: -1 if is_at_most(m, n) else 1))
    distances = [edges[0] - 1 if edges else 0, *edges]
    values = [_evaluated(op, [bands.at(distance) for bands in operands]) for distance in distances]
    return _bands(values, edges, next(iter(axes), ()))


def _evaluated(op: ms.ElementwiseOp, values: Sequence[float | None]) -> float | None:
    if None not in values:
        typed = (np.array(n, ms.dtype_of(x)) for n, x in zip(values, op.operands, strict=True))
        return op.evaluate(*typed)[0].item()
    if isinstance(op, ms.SelectOp) and values[0] is not None:
        return values[1 if values[0] else 2]
    if isinstance(op, ms.LogicalAndOp | ms.LogicalOrOp):
        deciding = isinstance(op, ms.LogicalOrOp)
        return deciding if deciding in values else None
    return None
