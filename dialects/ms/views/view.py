"""The algebra of strided views: where each element of a rearranged tensor comes from.

Exporters write one rearrangement as many different chains of reshapes, transposes and slices.
All chains that pick the same elements give the same `View`.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from math import prod
from typing import NamedTuple

from xdsl.ir import Operation

from ... import ms


class Run(NamedTuple):
    """`size` positions, `stride` elements apart."""

    size: int
    stride: int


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


def length(runs: Sequence[Run]) -> int:
    return prod(run.size for run in runs)


@dataclass(frozen=True)
class View:
    """A tensor as positions in a row-major source. Shapes are static, and not empty."""

    axes: tuple[Axis, ...]
    offset: int = 0

    @staticmethod
    def whole(shape: Sequence[int]) -> "View":
        """The source itself."""
        return View(tuple(merged([Run(n, prod(shape[i + 1 :]))]) for i, n in enumerate(shape)))

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(map(length, self.axes))

    @property
    def runs(self) -> Axis:
        """The positions of all elements, in row-major order."""
        return merged([run for axis in self.axes for run in axis])

    @property
    def is_contiguous(self) -> bool:
        return all(run.stride == 1 for run in self.runs) and len(self.runs) <= 1

    @property
    def strides(self) -> tuple[int, ...] | None:
        """One stride for each axis, 0 where the size is 1. None if an axis has several runs."""
        if any(len(axis) > 1 for axis in self.axes):
            return None
        return tuple(axis[0].stride if axis else 0 for axis in self.axes)

    def through(self, op: Operation) -> "View | None":
        """The view of the result of `op`, whose operand this is. None if it has no such form."""
        if not isinstance(op, ms.ViewOp) or ms.size_of(op.result) <= 0:
            return None
        match op:
            case ms.TransposeOp():
                return self.transposed(op.perm)
            case ms.ReshapeOp():
                return self.reshaped(ms.shape_of(op.result))
            case ms.BroadcastOp():
                return self.broadcast(op.shape)
            case ms.SliceOp():
                return self.sliced(op.axis, op.indices())
            case _:
                return None

    def transposed(self, perm: Sequence[int]) -> "View":
        return View(tuple(self.axes[axis] for axis in perm), self.offset)

    def broadcast(self, shape: Sequence[int]) -> "View":
        padded: tuple[Axis, ...] = ((),) * (len(shape) - len(self.axes)) + self.axes
        axes = (axis or merged([Run(n, 0)]) for axis, n in zip(padded, shape, strict=True))
        return View(tuple(axes), self.offset)

    def reshaped(self, shape: Sequence[int]) -> "View | None":
        """None if an axis would end in the middle of a run that it does not divide."""
        pending = list(reversed(self.runs))
        axes: list[Axis] = []
        for needed in shape:
            axis: list[Run] = []
            while needed > 1:
                run = pending.pop()
                if needed % run.size:
                    if run.size % needed:
                        return None
                    pending.append(rest := Run(run.size // needed, run.stride))
                    run = Run(needed, rest.size * rest.stride)
                axis.append(run)
                needed //= run.size
            axes.append(tuple(axis))
        return View(tuple(axes), self.offset)

    def sliced(self, axis: int, indices: range) -> "View | None":
        """None unless it takes whole steps of the axis's outermost run."""
        if not self.axes[axis]:
            return self
        outer, *inner = self.axes[axis]
        block = length(inner)
        if inner and (indices.step != 1 or indices.start % block or len(indices) % block):
            return None
        runs = merged([Run(len(indices) // block, outer.stride * indices.step), *inner])
        offset = self.offset + indices.start // block * outer.stride
        return View((*self.axes[:axis], runs, *self.axes[axis + 1 :]), offset)

    @property
    def least_source_shape(self) -> tuple[int, ...]:
        """The shape of least rank that the source can have for this to be a transpose of it.

        The view must hold every element of the source once.
        """
        return tuple(run.size for run in sorted(self.runs, key=lambda run: -run.stride))
