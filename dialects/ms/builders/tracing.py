"""What can be told about sizes, and about tensors computed from them, before all are known."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TypeGuard

import numpy as np
from xdsl.ir import SSAValue

from ... import ms
from ..constants.data import INLINE_LIMIT
from ..constants.evaluation import bottom_up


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


def traced(value: SSAValue) -> ms.Array:
    """The elements of a tensor of static shape, each a Python number or an `Unknown`."""
    found: dict[SSAValue, ms.Array] = {}
    for current in bottom_up(value, found, lambda x: _is_traced(x.owner)):
        op = current.owner
        if isinstance(op, ms.ConstantOp):
            found[current] = op.array().astype(object)
        elif isinstance(op, ms.ShapeOp):
            sizes = np.array(ms.shape_of(op.input), object)
            found[current] = np.where(sizes == ms.DYNAMIC, _unknowns(current), sizes)
        elif _is_traced(op):
            found[current] = _through(op, [found[x] for x in op.operands])
        else:
            found[current] = _unknowns(current)
    return found[value]


def unknown_in(elements: ms.Array) -> ms.Array:
    """Which of the traced elements are unknown."""
    return np.array([isinstance(x, Unknown) for x in elements.flat], bool).reshape(elements.shape)


def _is_traced(op: object) -> TypeGuard[ms.PrimitiveOp]:
    if not isinstance(op, ms.PrimitiveOp) or isinstance(op, ms.ShapeOp):
        return False
    values = (*op.operands, *op.results)
    return len(op.results) == 1 and all(0 <= ms.size_of(x) <= INLINE_LIMIT for x in values)


def _unknowns(value: SSAValue) -> ms.Array:
    elements = [Unknown(value, position) for position in range(ms.size_of(value))]
    return np.array(elements, object).reshape(ms.shape_of(value))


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
            case ms.ElementwiseOp():
                is_open = np.any(np.broadcast_arrays(*holes), axis=0)
            case _:
                is_open = any(hole.any() for hole in holes)
        return np.where(is_open, unknown, op.evaluate(*numbers)[0].astype(object))
    except (IndexError, ValueError):
        return unknown  # It is an error only if the model comes to run this op.


def _moved(op: ms.PrimitiveOp, *operands: ms.Array) -> ms.Array:
    compute = getattr(op, "compute")  # noqa: B009 - its signature is each op's own.
    return np.asarray(compute(*op.group(operands), **op.attribute_values()), object)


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
