"""A constant as integers and their scales, seen through whatever has been folded onto it.

A quantised weight is a deferred `dequantize`, so passes treat it as any other constant. Whoever
stores or multiplies it asks here for the integers, moved about as the reals were.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from math import gcd, prod

import numpy as np
from xdsl.ir import SSAValue

from ... import ms
from ..core.types import F32, FLOATS, I64, U8
from .derived import derived, reshaped_data

_Build = Callable[..., ms.PrimitiveOp]


@dataclass(frozen=True)
class Quantized:
    """(integers - zero_point) · scale + offset. Those three tables have an entry for each block."""

    integers: ms.TensorData
    zero_point: ms.TensorData
    scale: ms.TensorData
    offset: ms.TensorData
    block: ms.Shape
    """Its size along each axis. The last block may be cut short."""

    @staticmethod
    def of(data: ms.TensorData) -> "Quantized | None":
        """None unless it is a dequantisation of bytes that has kept its blocks."""
        if not isinstance(data, ms.Derived) or data.dtype not in FLOATS or not prod(data.shape):
            return None
        if data.op_type is ms.DequantizeOp:
            return _dequantized(data.shape, *data.operands)
        if (first := Quantized.of(data.operands[0])) is None:
            return None
        others = data.operands[1:]
        match op := data.op():
            case ms.CastOp():
                return first
            case ms.TransposeOp():
                return first.transposed(op.perm)
            case ms.ReshapeOp():
                return first.reshaped(data.shape)
            case ms.SliceOp():
                return first.sliced(op.axis, op.indices())
            case ms.GatherOp() if len(others[0].shape) == 1:
                whole = first._refined_along(op.axis, 1)
                return whole._moved(partial(ms.GatherOp, axis=op.axis), whole.block, others[0])
            case ms.ConcatOp():
                rest = list(filter(None, map(Quantized.of, others)))
                return _joined([first, *rest], op.axis) if len(rest) == len(others) else None
            case ms.MulOp() | ms.DivOp() | ms.AddOp() if first.shape == data.shape:
                return first._combined(type(op), others[0])
            case _:
                return None

    @property
    def shape(self) -> ms.Shape:
        return self.integers.shape

    @property
    def bits(self) -> int:
        """4 if the integers and their zero points are known to fit, and else 8."""
        return 4 if max(bits_of(self.integers), bits_of(self.zero_point)) <= 4 else 8

    @property
    def has_offset(self) -> bool:
        return sole_value(self.offset) != 0

    @property
    def tables(self) -> tuple[ms.TensorData, ms.TensorData, ms.TensorData]:
        return self.zero_point, self.scale, self.offset

    def transposed(self, perm: Sequence[int]) -> "Quantized":
        block = tuple(self.block[axis] for axis in perm)
        return self._moved(partial(ms.TransposeOp, perm=perm), block)

    def reshaped(self, shape: ms.Shape) -> "Quantized | None":
        """None if a block would not stay a box."""
        block: list[int] = []
        for before, after in _groups(self.shape, shape):
            run = 1  # How many elements in a row share an entry, once these axes are merged.
            for axis in reversed(before):
                inner = prod(self.shape[axis + 1 : before.stop])
                is_cut = self.shape[axis] % self.block[axis] and axis > before.start
                if (run < inner and self.block[axis] > 1) or is_cut:
                    return None
                run *= self.block[axis]
            for axis in after:
                inner = prod(shape[axis + 1 : after.stop])
                if run % inner and inner % run:
                    return None
                block.append(max(run // inner, 1))
                run = min(run, inner)
        a, b, c = (_table(reshaped_data(x, _counts(shape, block))) for x in self.tables)
        return Quantized(reshaped_data(self.integers, shape), a, b, c, tuple(block))

    def sliced(self, axis: int, taken: range) -> "Quantized":
        is_whole = self.block[axis] == self.shape[axis]
        size = 1 if taken.step != 1 else gcd(self.block[axis], taken.start)
        source = self if is_whole else self._refined_along(axis, size)
        entries = range(taken.start // size, -(-taken.stop // size), taken.step)
        a, b, c = (x if is_whole else _table(_slice(x, axis, entries)) for x in source.tables)
        block = _with(source.block, axis, len(taken) if is_whole else min(size, len(taken)))
        return Quantized(_slice(self.integers, axis, taken), a, b, c, block)

    def refined(self, block: Sequence[int]) -> "Quantized":
        """With smaller blocks, each of which lies in one of the present ones."""
        result = self
        for axis, size in enumerate(block):
            result = result._refined_along(axis, size)
        return result

    def _refined_along(self, axis: int, size: int) -> "Quantized":
        if size == self.block[axis]:
            return self
        block, ratio = _with(self.block, axis, size), -(-self.block[axis] // size)

        def repeated(x: ms.TensorData) -> ms.TensorData:
            before, after = x.shape[: axis + 1], x.shape[axis + 1 :]
            x = _broadcast(reshaped_data(x, (*before, 1, *after)), (*before, ratio, *after))
            x = reshaped_data(x, (*before[:-1], before[-1] * ratio, *after))
            return _table(_slice(x, axis, range(-(-self.shape[axis] // size))))

        a, b, c = map(repeated, self.tables)
        return Quantized(self.integers, a, b, c, block)

    def _moved(self, build: _Build, block: ms.Shape, *others: ms.TensorData) -> "Quantized":
        a, b, c = (_table(derived(build, x, *others)) for x in self.tables)
        return Quantized(derived(build, self.integers, *others), a, b, c, block)

    def _combined(self, op_type: type[ms.BinaryOp], other: ms.TensorData) -> "Quantized":
        other = reshaped_data(other, (1,) * (len(self.shape) - len(other.shape)) + other.shape)
        other = _as_f32(other)
        fine = self.refined(
            [1 if n > 1 else x for n, x in zip(other.shape, self.block, strict=True)]
        )
        offset = _table(derived(op_type, fine.offset, other))
        if op_type is ms.AddOp:
            return replace(fine, offset=offset)
        scale = _table(derived(op_type, fine.scale, other))
        return replace(fine, scale=scale, offset=offset if fine.has_offset else fine.offset)


def _dequantized(
    shape: ms.Shape, q: ms.TensorData, scale: ms.TensorData, zero_point: ms.TensorData
) -> Quantized | None:
    if q.shape != shape or q.dtype.itemsize != 1:
        return None
    counts = np.broadcast_shapes((1,) * len(shape), scale.shape, zero_point.shape)
    a, b = (_table(_broadcast(x, counts)) for x in (zero_point, _as_f32(scale)))
    block = tuple(size // count for size, count in zip(shape, counts, strict=True))
    return Quantized(q, a, b, ms.Inline.splat(np.zeros((), F32), counts), block)


def _joined(parts: Sequence[Quantized], axis: int) -> Quantized | None:
    if len({(part.integers.dtype, part.bits) for part in parts}) > 1:
        return None
    block = [gcd(*sizes) for sizes in zip(*(part.block for part in parts), strict=True)]
    block[axis] = gcd(block[axis], *(part.shape[axis] for part in parts))
    parts = [part.refined(block) for part in parts]

    def joined(operands: Sequence[ms.TensorData]) -> ms.TensorData:
        return derived(lambda *values: ms.ConcatOp(values, axis), *operands)

    a, b, c = (_table(joined(x)) for x in zip(*(part.tables for part in parts), strict=True))
    return Quantized(joined([part.integers for part in parts]), a, b, c, tuple(block))


def is_quantized(x: SSAValue) -> bool:
    return isinstance(x.owner, ms.ConstantOp) and Quantized.of(x.owner.data) is not None


def bits_of(integers: ms.TensorData) -> int:
    """How many bits they are known to fit, with their sign. No weight is read."""
    if isinstance(integers, ms.Inline):
        elements = integers.array() if integers.element is None else integers.element
        low, high = int(elements.min(initial=0)), int(elements.max(initial=0))
        return max(high, -1 - low).bit_length() + (integers.dtype.kind == "i")
    if isinstance(integers, ms.Derived):
        if isinstance(op := integers.op(), ms.UnpackBitsOp):
            return op.bits
        if issubclass(integers.op_type, ms.ViewOp | ms.GatherOp):
            return bits_of(integers.operands[0])
        if integers.op_type is ms.ConcatOp:
            return max(map(bits_of, integers.operands))
    return 8 * integers.dtype.itemsize


def packed_integers(
    integers: ms.TensorData, store: Callable[[ms.TensorData], ms.TensorData] = lambda data: data
) -> ms.TensorData:
    """The same integers, which must fit 4 bits, as derived from bytes that hold two each."""
    count = prod(integers.shape)
    pairs = derived(partial(ms.PackBitsOp, bits=4, to=U8), reshaped_data(integers, (count,)))
    unpack = partial(ms.UnpackBitsOp, bits=4, count=count, to=integers.dtype)
    return reshaped_data(derived(unpack, store(pairs)), integers.shape)


def sole_value(data: ms.TensorData) -> float | None:
    """The one number of a splat."""
    element = data.element if isinstance(data, ms.Inline) else None
    return None if element is None else element.item()


def _table(data: ms.TensorData) -> ms.TensorData:
    """Evaluated, if that reads no file. So a table with one value is always a splat."""
    if not isinstance(data, ms.Derived):
        return data
    if issubclass(data.op_type, ms.ViewOp | ms.ConcatOp | ms.GatherOp):
        data = replace(data, operands=tuple(map(_table, data.operands)))
        values = set(map(sole_value, data.operands[: 1 if data.op_type is ms.GatherOp else None]))
        if len(values) == 1 and None not in values:
            return ms.Inline.splat(np.array(values.pop(), data.dtype), data.shape)
    is_inline = all(isinstance(operand, ms.Inline) for operand in data.operands)
    return ms.Inline.of(data.array(())) if is_inline else data


def _groups(before: ms.Shape, after: ms.Shape) -> list[tuple[range, range]]:
    """The shortest runs of axes that have as many elements before a reshape as after it."""
    groups: list[tuple[range, range]] = []
    i = j = 0
    while i < len(before) or j < len(after):
        a, b = i, j
        while (a, b) == (i, j) or prod(before[i:a]) != prod(after[j:b]):
            is_behind = b == len(after) or prod(before[i:a]) < prod(after[j:b])
            is_unit = a < len(before) and before[a] == 1 and (a, b) == (i, j)
            a, b = (a + 1, b) if is_behind or is_unit else (a, b + 1)
        groups.append((range(i, a), range(j, b)))
        i, j = a, b
    return groups


def _counts(shape: ms.Shape, block: Sequence[int]) -> ms.Shape:
    return tuple(-(-size // step) for size, step in zip(shape, block, strict=True))


def _with(sizes: ms.Shape, axis: int, size: int) -> ms.Shape:
    return (*sizes[:axis], size, *sizes[axis + 1 :])


def _slice(x: ms.TensorData, axis: int, taken: range) -> ms.TensorData:
    if taken == range(x.shape[axis]):
        return x
    stop = taken.stop if taken.stop >= 0 else int(np.iinfo(I64).min)
    return derived(partial(ms.SliceOp, axis=axis, start=taken.start, stop=stop, step=taken.step), x)


def _broadcast(x: ms.TensorData, shape: ms.Shape) -> ms.TensorData:
    return x if x.shape == shape else derived(partial(ms.BroadcastOp, shape=shape), x)


def _as_f32(x: ms.TensorData) -> ms.TensorData:
    return x if x.dtype == F32 else derived(partial(ms.CastOp, to=F32), x)
