"""The norm and the rotary embedding that may stand between a projection and its attention."""

from typing import NamedTuple

from xdsl.ir import SSAValue

from ...dialects import ms
from ...dialects.ms.views.chains import chain_to, view_through
from ...dialects.ms.views.view import View
from ..rewrite.conversion import permuted
from ..rewrite.fusion import need
from ..rewrite.matcher import Miss


class Table(NamedTuple):
    """A cosine or a sine, and where each of its four axes must go to become [B, H, S, R]."""

    value: SSAValue
    perm: tuple[int, ...]

    @property
    def padded(self) -> ms.Dims:
        return (1, 1, 1, *ms.dims_of(self.value))[-4:]

    @property
    def shape(self) -> ms.Dims:
        return permuted(self.padded, self.perm)

    def build(self, b: ms.GraphBuilder) -> SSAValue:
        return b.transpose(b.reshape(self.value, self.padded), self.perm)


class Heads(NamedTuple):
    """Q, K or V as views of a source, but for the ops on each head, which keep their shape."""

    source: SSAValue
    chain: list[ms.ViewOp]
    norm: ms.RmsNormOp | None
    tables: tuple[Table, ...]
    interleaved: bool


def heads_of(value: SSAValue) -> Heads:
    chain: list[ms.ViewOp] = []

    def before_views(x: SSAValue) -> SSAValue:
        chain[:0] = (views := chain_to(x, ms.ReshapeOp, ms.TransposeOp, ms.SliceOp))
        return views[0].input if views else x

    source, norm, tables, interleaved = before_views(value), None, (), False
    if isinstance(rotary := source.owner, ms.RotaryOp):
        perm = _axes_in(source, chain)
        tables, interleaved = (Table(rotary.cos, perm), Table(rotary.sin, perm)), rotary.interleaved
        need(tables[0].shape[1] == 1, rotary, "turns each head by its own angles")
        source = before_views(rotary.input)
    if isinstance(op := source.owner, ms.RmsNormOp) and op.beta is None and ms.rank_of(source) == 4:
        _axes_in(source, chain)
        source, norm = before_views(op.input), op
    return Heads(source, chain, norm, tables, interleaved)


def _axes_in(x: SSAValue, chain: list[ms.ViewOp]) -> tuple[int, ...]:
    """The transpose that the chain is. It must keep the last of four axes in its place."""
    view, whole = view_through(x, chain), View.whole(ms.dims_of(x))
    if view is None or len(whole.axes) != 4 or view.axes[-1] != whole.axes[-1] or view.offset:
        raise Miss(x, "does not work on whole heads")
    left, perm = list(range(4)), list[int]()
    for runs in view.axes:
        if (axis := next((axis for axis in left if whole.axes[axis] == runs), None)) is None:
            raise Miss(x, "does not work on whole heads")
        left.remove(axis)
        perm.append(axis)
    return tuple(perm)
