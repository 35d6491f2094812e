"""How one op works on other layouts: a table of a few handlers.

A handler labels the axes of an op's operands and results as an einsum would. Permuting one of
them puts the labels in a new order, and that order gives every other permutation.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from xdsl.ir import Operation, SSAValue
from xdsl.traits import IsTerminator

from ...dialects import ms
from ...dialects.ms.ops.layout import inverse
from ...dialects.ms.sizes.dims import typical
from ..rewrite.conversion import Conversion, permuted
from ..rewrite.fusion import need
from ..rewrite.matcher import Miss

Perm = tuple[int, ...]
Labels = Sequence[int]
_Attrs = dict[str, Any]


@dataclass(frozen=True)
class Crossing:
    """An op in a new layout."""

    op: ms.TensorOp
    layouts: Sequence[Conversion | None]
    """The conversion of each operand, and then of each result. None leaves it as it is."""
    attrs: _Attrs
    shapes: Sequence[ms.Dims | None]
    """For each operand that broadcasts, the shape that lines it up again once it is converted."""

    @property
    def ports(self) -> list[tuple[SSAValue, Conversion | None]]:
        return list(zip((*self.op.operands, *self.op.results), self.layouts, strict=True))


@dataclass(frozen=True)
class _Axes:
    """A handler's description of an op."""

    ports: Sequence[Labels | None]
    """The axis labels of each operand, and then of each result. None for one that has no part."""
    attrs: Callable[[Perm, Perm], _Attrs] = lambda operand, result: {}
    """The new attributes, from the permutations of the first operand and the first result."""
    fixed: int = 0
    """How many of the last axes must stay where they are."""


def _trailing(op: ms.TensorOp) -> list[Labels]:
    rank = ms.rank_of(op.result)
    return [range(rank - ms.rank_of(value), rank) for value in (*op.operands, *op.results)]


def _elementwise(op: ms.TensorOp) -> _Axes:
    return _Axes(_trailing(op))


def _along_an_axis(op: ms.SoftmaxOp | ms.SliceOp | ms.ConcatOp | ms.TopKOp) -> _Axes:
    return _Axes(_trailing(op), lambda perm, _: {"axis": perm.index(op.axis)})


def _resize(op: ms.ResizeOp) -> _Axes:
    return _Axes(_trailing(op), lambda perm, _: {"axes": list(map(perm.index, op.axes))})


def _reduction(op: ms.ReduceOp | ms.ArgReduceOp) -> _Axes:
    axes = op.axes if isinstance(op, ms.ReduceOp) else (op.axis,)
    labels = range(ms.rank_of(op.input))

    def attrs(perm: Perm, _: Perm) -> _Attrs:
        moved = sorted(map(perm.index, axes))
        return {"axes": moved} if isinstance(op, ms.ReduceOp) else {"axis": moved[0]}

    return _Axes([labels, [i for i in labels if op.keep_dims or i not in axes]], attrs)


def _on_the_last_axis(op: ms.TensorOp) -> _Axes:
    labels = range(ms.rank_of(op.result))
    return _Axes([labels, *[None] * (len(op.operands) - 1), labels], fixed=1)


def _matmul(op: ms.MatMulOp) -> _Axes:
    return _Axes(_trailing(op), fixed=2)


def _broadcast(op: ms.BroadcastOp) -> _Axes:
    return _Axes(_trailing(op), lambda _, perm: {"shape": permuted(op.shape, perm)})


def _pad(op: ms.PadOp) -> _Axes:
    def attrs(perm: Perm, _: Perm) -> _Attrs:
        return {"low": permuted(op.low, perm), "high": permuted(op.high, perm)}

    return _Axes(_trailing(op), attrs)


def _crop(op: ms.CropOp) -> _Axes:
    def attrs(perm: Perm, _: Perm) -> _Attrs:
        axis = min(inverse(perm)[op.axis :])
        return {"axis": axis, "offsets": permuted(op.starts(), perm)[axis:]}

    return _Axes(_trailing(op), attrs)


def _gather(op: ms.GatherOp) -> _Axes:
    need(ms.rank_of(op.indices) <= 1, op, "has indices with several axes")
    labels = range(ms.rank_of(op.input))
    result = [i for i in labels if i != op.axis or ms.rank_of(op.indices)]
    return _Axes([labels, None, result], lambda perm, _: {"axis": perm.index(op.axis)})


def _reshape(op: ms.ReshapeOp) -> _Axes:
    """Axes that are split or merged share a label, so they stay together. Unit axes are free."""
    before, after = ms.dims_of(op.input), ms.dims_of(op.result)
    need(ms.has_elements(op.input), op, "has a dynamic or empty shape")
    need(ms.count_of(op.input) == ms.count_of(op.result), op, "relies on a guard")
    ports: list[list[int]] = [[], []]
    sizes: list[ms.Dim] = [1, 1]
    label = 0
    while remaining := [i for i, s in enumerate((before, after)) if len(ports[i]) < len(s)]:
        upcoming = {i: (before, after)[i][len(ports[i])] for i in remaining}
        # Axes end together only where the products are equal, so the one behind goes first.
        side = min(remaining, key=lambda i: (typical(sizes[i]), upcoming[i] != 1))
        ports[side].append(label)
        sizes[side] *= upcoming[side]
        label += sizes[0] == sizes[1]
    return _Axes(ports, lambda _, perm: {"shape": permuted(after, perm)})


_HANDLERS: dict[type[Operation], Callable[[Any], _Axes]] = {
    ms.ElementwiseOp: _elementwise,
    ms.SoftmaxOp: _along_an_axis,
    ms.LogSoftmaxOp: _along_an_axis,
    ms.SliceOp: _along_an_axis,
    ms.ConcatOp: _along_an_axis,
    ms.TopKOp: _along_an_axis,
    ms.GatherElementsOp: _along_an_axis,
    ms.ScatterElementsOp: _along_an_axis,
    ms.CumSumOp: _along_an_axis,
    ms.ResizeOp: _resize,
    ms.ReduceOp: _reduction,
    ms.ArgReduceOp: _reduction,
    ms.NormOp: _on_the_last_axis,
    ms.LinearOp: _on_the_last_axis,
    ms.FeedForwardOp: _on_the_last_axis,
    ms.MatMulOp: _matmul,
    ms.BroadcastOp: _broadcast,
    ms.PadOp: _pad,
    ms.CropOp: _crop,
    ms.GatherOp: _gather,
    ms.ReshapeOp: _reshape,
}
"""By the class of an op, or of its family."""


def cross(op: Operation, port: int, layout: Conversion) -> Crossing:
    """`op` when its operand or result number `port` is converted. Raises `Miss` if it cannot be."""
    handler = next((_HANDLERS[base] for base in type(op).__mro__ if base in _HANDLERS), None)
    if handler is None or not isinstance(op, ms.TensorOp):
        is_end = op.has_trait(IsTerminator)
        raise Miss(op, "gives a result in this layout" if is_end else "needs this layout")
    if layout.is_plain:
        return _permute(op, handler(op), port, layout.perm)
    return _block(op, port, layout)


def _permute(op: ms.TensorOp, axes: _Axes, port: int, perm: Perm) -> Crossing:
    if (given := axes.ports[port]) is None:
        raise Miss(op, "takes it as a parameter")
    # The given labels take each other's places. The others keep theirs.
    moved = iter(dict.fromkeys(permuted(given, perm)))
    everything = sorted({label for labels in axes.ports for label in labels or ()})
    order = [next(moved) if label in given else label for label in everything]
    if axes.fixed:
        need(order[-axes.fixed :] == everything[-axes.fixed :], op, "works along the last axes")

    def sorting(labels: Labels) -> Perm:
        return tuple(sorted(range(len(labels)), key=lambda i: order.index(labels[i])))

    perms = [sorting(labels or ()) for labels in axes.ports]
    need(perms[port] == perm, op, "merges or splits axes that the transpose would take apart")
    layouts = [None if p == tuple(sorted(p)) else Conversion(p) for p in perms]
    broadcasts = isinstance(op, ms.ElementwiseOp | ms.MatMulOp | ms.BroadcastOp)
    shapes = [
        _lined_up(x, labels, order) if broadcasts and labels else None
        for x, labels in zip(op.operands, axes.ports, strict=False)
    ]
    return Crossing(op, layouts, axes.attrs(perms[0], perms[len(op.operands)]), shapes)


def _lined_up(x: SSAValue, labels: Labels, order: Sequence[int]) -> ms.Dims | None:
    """The shape in which an operand of lower rank broadcasts as before, if its own does not."""
    sizes = dict(zip(labels, ms.dims_of(x), strict=True))
    order = order[min(map(order.index, labels)) :]
    if len(order) == len(labels) or ms.size_of(x) == 1:
        return None
    need(ms.has_elements(x), x, "broadcasts with a dynamic or empty shape")
    return tuple(sizes.get(label, 1) for label in order)


def _block(op: ms.TensorOp, port: int, layout: Conversion) -> Crossing:
    """Only elementwise ops work on blocks, and on padding lanes along with the rest."""
    need(isinstance(op, ms.ElementwiseOp), op, "does not work on blocks of channels")
    values, shape = (*op.operands, *op.results), ms.dims_of(op.result)
    layout = replace(layout, any_padding=layout.target is not None)
    is_scalar = [
        ms.size_of(x) == 1 and i != port and x is not op.result for i, x in enumerate(values)
    ]
    for x, scalar in zip(values, is_scalar, strict=True):
        same = ms.dims_of(x) == shape and ms.is_sized(x)
        need(scalar or same, op, "has operands of different or dynamic shapes")
    layouts = [None if scalar else layout for scalar in is_scalar]
    return Crossing(op, layouts, {}, [() if scalar else None for scalar in is_scalar[:-1]])
