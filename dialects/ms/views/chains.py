"""Between ops and `View`s: following a chain of view ops, and building the shortest one."""

from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from xdsl.ir import SSAValue

from ... import ms
from ..sizes.dims import divides
from .view import Run, View, outermost_first

_LONGEST_CHAIN = 12
"""Bounds the work per op. Longer chains are shortened piece by piece."""


def chain_to(value: SSAValue, *kinds: type[ms.ViewOp]) -> list[ms.ViewOp]:
    """The ops of these kinds that lead straight to `value`, in the order that they run."""
    chain: list[ms.ViewOp] = []
    while len(chain) < _LONGEST_CHAIN and isinstance(op := value.owner, kinds):
        chain.append(op)
        value = op.input
    return chain[::-1]


def view_through(source: SSAValue, chain: Sequence[ms.ViewOp]) -> View | None:
    """What the chain makes of `source`, if that is a strided view of it."""
    view = View.whole(ms.dims_of(source)) if ms.has_elements(source) else None
    for op in chain:
        # A reshape whose sizes only a guard makes equal would hide where the runs lie.
        is_guarded = isinstance(op, ms.ReshapeOp) and ms.count_of(op.input) != ms.count_of(
            op.result
        )
        view = None if view is None or is_guarded else view.through(op)
    return view


class Rearrangement(NamedTuple):
    """A reshape, a transpose and a reshape. Those that would change nothing are not built."""

    source: ms.Dims
    before: ms.Dims
    perm: ms.Shape
    after: ms.Dims

    @staticmethod
    @lru_cache(maxsize=4096)  # The layers of a model repeat their shapes.
    def shortest(source: ms.Dims, view: View) -> "Rearrangement":
        """The fewest ops that give `view`, which holds every element of `source` once."""
        if view.is_contiguous:
            return Rearrangement(source, source, tuple(range(len(source))), view.shape)
        shapes = [source, outermost_first(view.runs)]
        if (strides := view.strides) is not None:
            runs = list(map(Run, view.shape, strides))
            moving = outermost_first([run for run in runs if run.size != 1])
            shapes.insert(1, moving + (1,) * (len(runs) - len(moving)))
        plans = (
            Rearrangement(source, shape, perm, view.shape)
            for shape in shapes
            if (perm := _permutation(shape, view)) is not None
        )
        return min(plans, key=lambda plan: plan.cost)

    @property
    def cost(self) -> tuple[int, int]:
        """The number of transposes, and of all ops."""
        transposes = int(self.perm != tuple(sorted(self.perm)))
        middle = tuple(self.before[axis] for axis in self.perm)
        return transposes, (self.before != self.source) + transposes + (middle != self.after)

    def build(self, b: ms.GraphBuilder, x: SSAValue) -> SSAValue:
        return b.reshape(b.transpose(b.reshape(x, self.before), self.perm), self.after)


def rearrange(b: ms.GraphBuilder, x: SSAValue, view: View) -> SSAValue:
    return Rearrangement.shortest(ms.dims_of(x), view).build(b, x)


def _permutation(shape: ms.Dims, view: View) -> ms.Shape | None:
    """The transpose that puts a source of this shape in the view's order, if there is one."""
    whole = View.whole(shape)

    def place(axis: int) -> tuple[int, int]:
        stride = whole.axes[axis][0].stride
        holders = (
            index
            for index, run in enumerate(view.runs)
            if divides(run.stride, stride) and not divides(run.size * run.stride, stride)
        )
        return next(holders, 0), axis

    moving = sorted((axis for axis, size in enumerate(shape) if size != 1), key=place)
    units = [axis for axis, size in enumerate(shape) if size == 1]
    if Counter(shape) == Counter(view.shape):
        perm = [(units if size == 1 else moving).pop(0) for size in view.shape]
    else:
        perm = units + moving
    return tuple(perm) if whole.transposed(perm).runs == view.runs else None
