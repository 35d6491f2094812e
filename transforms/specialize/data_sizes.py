"""Sizes that follow from data. Each is computed as a number, and then bound to a new symbol."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from xdsl.builder import Builder
from xdsl.ir import Block, Operation, SSAValue
from xdsl.rewriter import InsertPoint

from ...dialects import ms
from ...dialects.ms.builders.terms import Term
from ...dialects.ms.builders.tracing import Unknown, traced
from ...dialects.ms.core.regions import terminator
from ...dialects.ms.core.types import F64, I64, broadcast_shapes
from ...dialects.ms.sizes.dims import ceil_div, product_of
from ...support.limits import MAX_ELEMENTS


@dataclass
class DataSizes:
    """Rewrites ops whose operands are sized, but whose results are not."""

    b: ms.GraphBuilder
    new_symbol: Callable[[], str]
    bound: dict[Unknown, ms.Dim]
    """The integers that have a symbol by now. It stands for 0 if they are negative."""

    def resolve(self, op: Operation) -> SSAValue | None:
        match op:
            case ms.NonZeroOp():
                return self._non_zero(op.input)
            case ms.RangeOp():
                return self._range(op)
            case ms.DynamicSliceOp():
                return self.slice(op.input, op.axis, op.start, op.stop, op.step)
            case ms.DynamicBroadcastOp():
                return self._broadcast(op)
            case ms.DynamicReshapeOp():
                return self._reshape(op)
            case _:
                return None

    def slice(self, x: SSAValue, axis: int, start: SSAValue, stop: SSAValue, step: int) -> SSAValue:
        """A gather, with the bounds clamped as in Python."""
        b, size = self.b, ms.dims_of(x)[axis]
        n, back = self._term(size), int(step < 0)

        def position(bound: Term) -> Term:
            if (number := ms.splat_value(bound.value)) is not None:  # "The end" would overflow.
                bound = bound.like(max(min(int(number), MAX_ELEMENTS), -MAX_ELEMENTS))
            return bound.unless(bound < 0, bound + n).at_least(-back).at_most(n - back)

        first, end = position(Term(b, start)), position(Term(b, stop))
        length = _steps(first, end, first.like(step)).at_least(0)
        steps = Term(b, b.iota(self._bind(length, ceil_div(size, abs(step)))))
        return b(ms.GatherOp(x, (steps * step + first).value, axis))

    def _term(self, size: ms.Dim) -> Term:
        return Term(self.b, self.b.dim(size))

    def _bind(self, count: Term, most: ms.Dim = -1) -> ms.Dim:
        self.b(ms.BindSymbolOp(count.value, name := self.new_symbol(), most))
        return ms.symbol(name)

    def _natural(self, size: SSAValue) -> ms.Dim:
        """max(size, 0). One integer gets one symbol, however many ops take it for a size."""
        if not isinstance(element := traced(size).item(), Unknown):
            return element
        if element not in self.bound:
            self.bound[element] = self._bind(Term(self.b, size).at_least(0))
        return self.bound[element]

    def _require(self, condition: Term, misfit: str) -> None:
        self.b(ms.AssertOp(condition.value, misfit))

    def _non_zero(self, x: SSAValue) -> SSAValue:
        """Scatters each hit's position to its rank among the hits, and the rest to a spare cell."""
        b, shape, total = self.b, ms.dims_of(x), ms.count_of(x)
        hits = Term(b, b.reshape(x, [total])).binary(ms.NotEqualOp, 0)
        ones = hits.cast(I64).value
        count = self._bind(Term(b, b(ms.ReduceSumOp(ones, [0]))), total)
        if not shape or not total:
            return b.splat(0, (count, len(shape)), I64)
        ranks = self._term(count).unless(hits, Term(b, b(ms.CumSumOp(ones, 0, exclusive=True))))
        cells = b(ms.ScatterElementsOp(b.splat(0, [count + 1], I64), ranks.value, b.iota(total), 0))
        flat = Term(b, b.reshape(b(ms.SliceOp(cells, 0, 0, count)), (count, 1)))
        columns = (
            flat // self._term(product_of(shape[axis + 1 :])) % self._term(size)
            for axis, size in enumerate(shape)
        )
        return b(ms.ConcatOp([column.value for column in columns], 1))

    def _range(self, op: ms.RangeOp) -> SSAValue:
        b, dtype = self.b, ms.dtype_of(op.result)
        wide = I64 if dtype.kind in "iu" else F64
        if wide == I64 and ms.splat_value(op.start) == 0 and ms.splat_value(op.step) == 1:
            return b.cast(b.iota(self._natural(b.cast(op.stop, I64))), dtype)
        start, stop, step = (Term(b, x).cast(wide) for x in op.operands)
        self._require(step.binary(ms.NotEqualOp, 0), "the step of a range must not be 0")
        count = self._bind(_steps(start, stop, step).cast(I64).at_least(0))
        return (Term(b, b.iota(count)).cast(wide) * step + start).cast(dtype).value

    def _broadcast(self, op: ms.DynamicBroadcastOp) -> SSAValue | None:
        """Only where the input's size is 1 does the data choose that of the result."""
        source, operands = ms.dims_of(op.input), iter(op.sizes)
        own = ((1,) * len(op.shape) + source)[len(source) :]
        shape: list[ms.Dim] = []
        for size, had in zip(op.shape, own, strict=True):
            if size != ms.DYNAMIC:
                shape.append(size)
                continue
            wanted = Term(self.b, next(operands))
            if had == 1:
                self._require(wanted > -1, "a size is negative")
                shape.append(self._natural(wanted.value))
            else:
                fits = wanted.equals(1) | wanted.equals(self._term(had))
                self._require(fits, f"an axis of size {had} cannot be stretched")
                shape.append(had)
        return self.b(ms.BroadcastOp(op.input, broadcast_shapes(source, shape)))

    def _reshape(self, op: ms.DynamicReshapeOp) -> SSAValue:
        """The data may also hold a -1, or a 0 that copies a size."""
        b, source, operands = self.b, ms.dims_of(op.input), iter(op.sizes)
        shape: list[ms.Dim] = list(op.shape)
        open_: dict[int, Term] = {}
        for axis in (axis for axis, size in enumerate(op.shape) if size == ms.DYNAMIC):
            size = Term(b, next(operands))
            if not isinstance(element := traced(size.value).item(), Unknown) and element != 0:
                shape[axis] = element
            elif op.zero_copies and axis < len(source):
                open_[axis] = size.unless(size.equals(0), self._term(source[axis]))
            else:
                open_[axis] = size
        taken = self._term(product_of(n for n in shape if n not in (-1, ms.DYNAMIC)))
        for size in open_.values():
            taken *= size.unary(ms.AbsOp)
        total = ms.count_of(op.input)
        rest = self._term(total) // taken.at_least(1)
        most = total if isinstance(total, int) and total else -1
        for axis, size in open_.items():
            shape[axis] = self._bind(size.unless(size.equals(-1), rest), most)
        return b(ms.ReshapeOp(op.input, shape))


def name_changing_sizes(block: Block, names: Iterator[str]) -> None:
    """Binds the open sizes of the values that a loop carries, at the top of each iteration."""
    b = ms.GraphBuilder(Builder(InsertPoint.at_start(block)), terminator(block).location)
    for x in block.args:
        is_bound = isinstance(x.get_user_of_unique_use(), ms.BindShapeOp)
        if ms.is_tensor(x) and not ms.is_sized(x) and not is_bound:
            counts = [ms.symbol(next(names)) if n == ms.DYNAMIC else -1 for n in ms.dims_of(x)]
            named = b(ms.BindShapeOp(x, counts))
            x.replace_uses_with_if(named, lambda use, y=named: use.operation is not y.owner)


def _steps(start: Term, stop: Term, step: Term) -> Term:
    """(stop - start) / step, rounded up."""
    return (
        -((start - stop) // step) if step.dtype == I64 else ((stop - start) / step).unary(ms.CeilOp)
    )
