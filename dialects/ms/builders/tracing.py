"""What can be told about sizes, and about tensors computed from them, before all are known."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TypeGuard

import numpy as np
from xdsl.ir import SSAValue

from ... import ms
from ..constants.data import INLINE_LIMIT
from ..constants.evaluation import bottom_up
from ..core.types import I32, I64
from ..sizes.dims import Dim, Symbolic, symbols_in
from .formulas import FORMULAS


@dataclass(frozen=True)
class Unknown:
    """The element of `value` at a row-major position."""

    value: SSAValue
    position: int


def _sources(value: SSAValue) -> Iterator[SSAValue]:
    """The values that `value` is computed from, short of tensors that only lend their shapes."""
    pending, seen = [value], {value}
    while pending:
        yield (current := pending.pop())
        if isinstance(op := current.owner, ms.TensorOp) and not isinstance(op, ms.ShapeOp):
            pending += [x for x in op.operands if x not in seen]
            seen.update(op.operands)


def reads_shapes(value: SSAValue) -> bool:
    return any(isinstance(x.owner, ms.ShapeOp) for x in _sources(value))


def traced(value: SSAValue, found: dict[SSAValue, ms.Array] | None = None) -> ms.Array:
    """The elements of a tensor of static shape, each a number, `Symbolic` or `Unknown`.

    `found` keeps them from one call to the next.
    """
    found = {} if found is None else found
    for current in bottom_up(value, found, lambda x: is_traced(x.owner)):
        op = current.owner
        if isinstance(op, ms.ConstantOp):
            found[current] = op.array().astype(object)
        elif isinstance(op, ms.ShapeOp):
            sizes = np.array(ms.dims_of(op.input), object)
            found[current] = np.where(sizes == ms.DYNAMIC, _unknowns(current), sizes)
        elif isinstance(op, ms.DimOp):
            found[current] = np.array(op.size, object)
        elif is_traced(op):
            found[current] = _through(op, [found[x] for x in op.operands])
        else:
            found[current] = _unknowns(current)
    return found[value]


def unknown_in(elements: ms.Array) -> ms.Array:
    """Which of the traced elements are not numbers."""
    flat = [isinstance(x, Unknown | Symbolic) for x in elements.flat]
    return np.array(flat, bool).reshape(elements.shape)


def is_traced(op: object) -> TypeGuard[ms.PrimitiveOp]:
    if not isinstance(op, ms.PrimitiveOp) or isinstance(op, ms.ShapeOp) or op.symbolic_attributes():
        return False
    values = (*op.operands, *op.results)
    return len(op.results) == 1 and all(0 <= ms.size_of(x) <= INLINE_LIMIT for x in values)


def _unknowns(value: SSAValue) -> ms.Array:
    elements = [Unknown(value, position) for position in range(ms.size_of(value))]
    return np.array(elements, object).reshape(ms.shape_of(value))


_SIZE_TYPES = (I32, I64)


def _is_size_arithmetic(op: ms.PrimitiveOp, operands: list[ms.Array]) -> bool:
    typed = op.operands if isinstance(op, ms.ComparisonOp) else (*op.operands, op.result)
    is_known = not any(isinstance(x, Unknown) for each in operands for x in each.flat)
    return is_known and all(ms.dtype_of(x) in _SIZE_TYPES for x in typed)


def _through(op: ms.PrimitiveOp, operands: list[ms.Array]) -> ms.Array:
    holes = [unknown_in(x) for x in operands]
    numbers = [
        np.where(hole, 1, x).astype(ms.dtype_of(value))
        for hole, x, value in zip(holes, operands, op.operands, strict=True)
    ]
    unknown = _unknowns(op.result)
    try:
        match op:
            case ms.ViewOp() | ms.ConcatOp():
                return _moved(op, *operands)
            case ms.GatherOp() if not holes[1].any():
                return _moved(op, operands[0], numbers[1])
            case ms.SelectOp():
                return np.where(holes[0], unknown, np.where(numbers[0], *operands[1:]))
            case ms.ReduceProdOp() if holes[0].any() and _is_size_arithmetic(op, operands):
                return np.asarray(np.prod(operands[0], op.axes, keepdims=op.keep_dims), object)
            case ms.ElementwiseOp():
                is_open = np.any(np.broadcast_arrays(*holes), axis=0)
                if (formula := FORMULAS.get(type(op))) and _is_size_arithmetic(op, operands):
                    results = np.asarray(
                        np.frompyfunc(formula, len(operands), 1)(*operands), object
                    )
                    unknown = np.asarray(np.frompyfunc(_or_else, 2, 1)(results, unknown), object)
            case _:
                is_open = any(hole.any() for hole in holes)
        return np.where(is_open, unknown, op.evaluate(*numbers)[0].astype(object))
    except (IndexError, ValueError):
        return unknown  # It is an error only if the model comes to run this op.


def _or_else(size: Dim | None, unknown: Unknown) -> Dim | Unknown:
    return unknown if size is None else size


def _moved(op: ms.PrimitiveOp, *operands: ms.Array) -> ms.Array:
    compute = getattr(op, "compute")  # noqa: B009 - its signature is each op's own.
    return np.asarray(compute(*op.group(operands), **op.attribute_values()), object)


def distance(start: SSAValue, stop: SSAValue) -> Dim | None:
    """stop - start, if that is a size although the two integers follow from data."""
    names: dict[Unknown, str] = {}

    def expanded(element: Dim | Unknown, depth: int = _DEPTH) -> Dim:
        if not isinstance(element, Unknown):
            return element
        op, shape = element.value.owner, ms.shape_of(element.value)
        if depth and is_traced(op) and type(op) in _POLYNOMIAL and _is_size_arithmetic(op, []):
            terms = (np.broadcast_to(traced(x), shape).flat[element.position] for x in op.operands)
            return FORMULAS[type(op)](*(expanded(term, depth - 1) for term in terms)) or 0
        return ms.symbol(names.setdefault(element, f"#{len(names)}"))

    result = expanded(traced(stop).item()) - expanded(traced(start).item())
    return result if set(symbols_in(result)).isdisjoint(names.values()) else None


_POLYNOMIAL = ms.AddOp, ms.SubOp, ms.MulOp, ms.NegOp, ms.CastOp
_DEPTH = 8
"""How many of those ops are looked through."""


def axis_origin(x: SSAValue, axis: int) -> Unknown:
    """The earliest axis that is sure to have the size of this dynamic one."""
    while True:
        match op := x.owner:
            case ms.ElementwiseOp():
                back = axis - ms.rank_of(x)
                long_enough = (y for y in op.operands if ms.rank_of(y) >= -back)
                open_ = [y for y in long_enough if ms.shape_of(y)[back] != 1]
                if len(open_) != 1:
                    break
                x, axis = open_[0], ms.rank_of(open_[0]) + back
            case ms.MatMulOp() if ms.rank_of(op.rhs) == 2 and axis < ms.rank_of(x) - 1:
                x = op.lhs
            case ms.TransposeOp():
                x, axis = op.input, op.perm[axis]
            case _:
                break
    return Unknown(x, axis)


def size_origin(size: SSAValue) -> Unknown | None:
    """The origin of the axis whose size this is, if it was read from a shape."""
    element = traced(size).item()
    if isinstance(element, Unknown) and isinstance(op := element.value.owner, ms.ShapeOp):
        return axis_origin(op.input, element.position)
    return None
