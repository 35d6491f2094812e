"""Between ops and `View`s: following a chain of view ops, and building the shortest one."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from xdsl.ir import SSAValue

from ... import ms
from .view import View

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
    view = View.whole(ms.shape_of(source)) if ms.size_of(source) > 0 else None
    for op in chain:
        view = view and view.through(op)
    return view


class Rearrangement(NamedTuple):
    """A reshape, a transpose and a reshape. Those that would change nothing are not built."""

    source: ms.Shape
    before: ms.Shape
    perm: ms.Shape
    after: ms.Shape

    @staticmethod
    @lru_cache(maxsize=4096)  # The layers of a model repeat their shapes.
    def shortest(source: ms.Shape, view: View) -> "Rearrangement":
        """The fewest ops that give `view`, which holds every element of `source` once."""
        if view.is_contiguous:
            return Rearrangement(source, source, tuple(range(len(source))), view.shape)
        shapes = [source, view.least_source_shape]
        if (strides := view.strides) is not None:
            pairs = sorted(zip(strides, view.shape, strict=True), reverse=True)
            shapes.insert(1, tuple(size for _, size in pairs))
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
    return Rearrangement.shortest(ms.shape_of(x), view).build(b, x)


def _permutation(shape: ms.Shape, view: View) -> ms.Shape | None:
    """The transpose that puts a source of this shape in the view's order, if there is one."""
    whole = View.whole(shape)

    def place(axis: int) -> tuple[int, int]:
        stride = whole.axes[axis][0].stride
        holders = (i for i, run in enumerate(view.runs) if 1 <= stride / run.stride < run.size)
        return next(holders, 0), axis

    moving = sorted((axis for axis, size in enumerate(shape) if size > 1), key=place)
    units = [axis for axis, size in enumerate(shape) if size == 1]
    if sorted(shape) == sorted(view.shape):
        perm = [(units if size == 1 else moving).pop(0) for size in view.shape]
    else:
        perm = units + moving
    return tuple(perm) if whole.transposed(perm).runs == view.runs else None
