"""A mask that hides later keys, and perhaps those beyond a window, becomes two attributes."""

from collections.abc import Iterator
from functools import reduce
from typing import Any, NamedTuple

from xdsl.ir import SSAValue
from xdsl.pattern_rewriter import PatternRewriter

from ...dialects import ms
from ...dialects.ms.core.builder import builder_at
from ..positions import Bands, Positions
from ..rewrite.fusion import LARGEST_FACTOR, Fusion, need, need_f32
from ..rewrite.matcher import Miss


class _Band(NamedTuple):
    window: int
    others: list[SSAValue]
    """The conditions that are left, such as that a key is no padding."""
    fields: dict[str, Any]


def _as_it_broadcasts(x: SSAValue) -> SSAValue:
    """Before the ops that only repeat it, or put axes of size 1 in front."""
    while isinstance(op := x.owner, ms.BroadcastOp | ms.ReshapeOp):
        before, after = ms.dims_of(op.input), ms.dims_of(x)
        if isinstance(op, ms.ReshapeOp) and after != (1,) * (len(after) - len(before)) + before:
            break
        x = op.input
    return x


def _conjuncts(condition: SSAValue) -> Iterator[SSAValue]:
    pending = [condition]
    while pending:
        if isinstance(op := (x := _as_it_broadcasts(pending.pop())).owner, ms.LogicalAndOp):
            pending += op.operands
        else:
            yield x


class AbsorbCausalMask(Fusion[ms.AttentionOp, _Band]):
    """attention(q, k, v, mask) -> a causal attention, with what else the mask hides as `keep`.

    A mask of static size is a constant, which costs nothing to compute, so it stays.
    """

    root = ms.AttentionOp

    def __init__(self) -> None:
        self._positions = Positions()

    def match(self, op: ms.AttentionOp) -> _Band:
        need(not op.has_projections and not op.causal, op, "is not a bare attention")
        need(isinstance(op.sizes()[3], ms.Symbolic), op, "has a static number of keys")
        need_f32(op.result)
        if op.keep is not None:
            return _Band(*self._split(op, op.keep), {})
        if op.mask is None or op.mask_type != "additive" or op.pos is not None:
            raise Miss(op, "has no lone additive mask")
        mask = _as_it_broadcasts(op.mask)
        if (bands := self._known(mask)) is not None:
            fill = bands.values[-1]
            need(set(bands.values) == {0, fill}, mask, "does more than hide keys")
            window, others, pos = _window(op, [bands], visible=0), [], None
        elif isinstance(select := mask.owner, ms.SelectOp):
            fill = ms.splat_value(select.on_false)
            window, others = self._split(op, select.condition)
            pos = None if ms.splat_value(select.on_true) == 0 else select.on_true
        else:
            raise Miss(mask, "does not follow from the positions")
        # Only such a term swallows the score, and so is the same as replacing it.
        need(fill is not None and fill <= -LARGEST_FACTOR, mask, "does not hide keys outright")
        fields = {"fill": fill, "pos": pos, "mask": None, "mask_type": "binary"}
        return _Band(window, others, fields)

    def _known(self, x: SSAValue) -> Bands | None:
        bands = self._positions.mask_bands(x)
        return bands if bands and None not in bands.values else None

    def _split(self, op: ms.AttentionOp, condition: SSAValue) -> tuple[int, list[SSAValue]]:
        parts = {x: self._known(x) for x in _conjuncts(condition)}
        window = _window(op, [bands for bands in parts.values() if bands], visible=True)
        return window, [x for x, bands in parts.items() if not bands]

    def rewrite(self, op: ms.AttentionOp, found: _Band, rewriter: PatternRewriter) -> None:
        b = builder_at(op, rewriter)
        keep = reduce(lambda x, y: b(ms.LogicalAndOp(x, y)), found.others) if found.others else None
        fields = {**op.attribute_values(), "pos": op.pos, "mask": op.mask, **found.fields}
        fields.update(keep=keep, causal=True, window=found.window)
        rewriter.replace(op, ms.AttentionOp(op.q, op.k, op.v, **fields))


def _window(op: ms.AttentionOp, masks: list[Bands], visible: float) -> int:
    """How many keys the masks together show a query, ending at its own. 0 stands for all."""
    _, _, queries, keys = op.sizes()
    beyond = keys - queries + 1
    starts: list[int] = []
    stops: list[int] = []
    for bands in masks:
        edges = [n for edge in bands.edges if isinstance(n := edge - beyond, int)]
        shown = [value == visible for value in bands.values]
        need(len(edges) == len(bands.edges) and sum(shown) == 1, op, "has a mask that is no band")
        index = shown.index(True)
        starts += edges[:index][-1:]
        stops += edges[index:][:1]
    need(min(stops, default=None) == 0 and max(starts, default=-1) < 0, op, "is not causal")
    return -max(starts, default=0)
