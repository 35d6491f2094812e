"""The algebra of strided views: where each element of a rearranged tensor comes from.

Exporters write one rearrangement as many different chains of reshapes, transposes and slices.
All chains that pick the same elements give the same `View`.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from xdsl.ir import Operation

from ... import ms
from ..ops.movement import Span
from ..sizes.dims import Dim, Dims, divides, exact_quotient, product_of


class Run(NamedTuple):
    """`size` positions, `stride` elements apart."""

    size: Dim
    stride: Dim


Axis = tuple[Run, ...]
"""An axis is a nest of runs, outermost first. One of size 1 has none."""


def merged(runs: Sequence[Run]) -> Axis:
    """The same positions in as few runs as possible."""
    result: list[Run] = []
    for run in runs:
        if result and result[-1].stride == run.size * run.stride:
            result[-1] = Run(result[-1].size * run.size, run.stride)
        elif run.size != 1:
            result.append(run)
    return tuple(result)


def length(runs: Sequence[Run]) -> Dim:
    return product_of(run.size for run in runs)


def nesting(strides: Sequence[Dim]) -> list[int]:
    """Ranks the strides of a transposed tensor, of which each divides those that are larger."""
    return [sum(divides(other, stride) for other in strides) for stride in strides]


@dataclass(frozen=True)
class View:
    """A tensor as positions in a row-major source. Sizes are known, and not the number 0."""

    axes: tuple[Axis, ...]
    offset: Dim = 0

    @staticmethod
    def whole(shape: Sequence[Dim], offset: Dim = 0) -> "View":
        """The source itself, or a dense part of it."""
        axes = (merged([Run(n, product_of(shape[i + 1 :]))]) for i, n in enumerate(shape))
        return View(tuple(axes), offset)

    @property
    def shape(self) -> Dims:
        return tuple(map(length, self.axes))

    @property
    def runs(self) -> Axis:
        """The positions of all elements, in row-major order."""
        return merged([run for axis in self.axes for run in axis])

    @property
    def is_contiguous(self) -> bool:
        return all(run.stride == 1 for run in self.runs) and len(self.runs) <= 1

    @property
    def strides(self) -> Dims | None:
        """One stride for each axis, 0 where the size is 1. None if an axis has several runs."""
        if any(len(axis) > 1 for axis in self.axes):
            return None
        return tuple(axis[0].stride if axis else 0 for axis in self.axes)

    def through(self, op: Operation) -> "View | None":
        """The view of the result of `op`, whose operand this is. None if it has no such form."""
        if not isinstance(op, ms.ViewOp) or not ms.has_elements(op.result):
            return None
        match op:
            case ms.TransposeOp():
                return self.transposed(op.perm)
            case ms.ReshapeOp():
                return self.reshaped(ms.dims_of(op.result))
            case ms.BroadcastOp():
                return self.broadcast(op.shape)
            case ms.SliceOp():
                return self.sliced(op.axis, op.span())
            case _:
                return None

    def transposed(self, perm: Sequence[int]) -> "View":
        return View(tuple(self.axes[axis] for axis in perm), self.offset)

    def broadcast(self, shape: Sequence[Dim]) -> "View":
        padded: tuple[Axis, ...] = ((),) * (len(shape) - len(self.axes)) + self.axes
        axes = (axis or merged([Run(n, 0)]) for axis, n in zip(padded, shape, strict=True))
        return View(tuple(axes), self.offset)

    def reshaped(self, shape: Sequence[Dim]) -> "View | None":
        """None if an axis would end in the middle of a run that it does not divide."""
        if self.is_contiguous:  # Only a guard may know that the two shapes have one size.
            return View.whole(shape, self.offset)
        pending = list(reversed(self.runs))
        axes: list[Axis] = []
        for needed in shape:
            axis: list[Run] = []
            while needed != 1:
                if not pending:
                    return None
                run = pending.pop()
                if (left := exact_quotient(needed, run.size)) is None:
                    if (size := exact_quotient(run.size, needed)) is None:
                        return None
                    pending.append(Run(size, run.stride))
                    run, left = Run(needed, size * run.stride), 1
                axis.append(run)
                needed = left
            axes.append(tuple(axis))
        return None if pending else View(tuple(axes), self.offset)

    def sliced(self, axis: int, span: Span) -> "View | None":
        """None unless it takes whole steps of the axis's outermost run."""
        outer, *inner = self.axes[axis] or [Run(1, 0)]
        block = length(inner)
        start, count = exact_quotient(span.start, block), exact_quotient(span.length, block)
        if start is None or count is None or (inner and span.step != 1):
            return None
        runs = merged([Run(count, outer.stride * span.step), *inner])
        axes = (*self.axes[:axis], runs, *self.axes[axis + 1 :])
        return View(axes, self.offset + start * outer.stride)


def outermost_first(runs: Sequence[Run]) -> Dims:
    """The sizes of the source that these runs are a transpose of."""
    ranks = nesting([run.stride for run in runs])
    return tuple(runs[i].size for i in sorted(range(len(runs)), key=lambda i: -ranks[i]))
