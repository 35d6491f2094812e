"""`merge-addn`: MindSpore's MergeAddN. It ends because each rewrite removes a sum."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import (
    UNKNOWN_LOC,
    ArrayAttr,
    FusedLoc,
    LocationAttr,
    ModuleOp,
    NoneAttr,
    UnitAttr,
    UnknownLoc,
)
from xdsl.ir import Attribute, SSAValue
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern
from xdsl.utils.hints import isa

from ..dialects import ms
from ..dialects.diagnostics import describe
from ..dialects.ms.core.types import NARROW_FLOATS
from .rewrite.driver import MsPass, apply_patterns

__all__ = ["MergeAddN", "MergeAddNPass"]


def _load_states(terms: Iterable[SSAValue]) -> set[SSAValue]:
    return {term.owner.state for term in terms if isinstance(term.owner, ms.LoadOp)}


class _Sum:
    """The terms of a sum as it grows. Building an op for each step would take quadratic time."""

    def __init__(self, root: ms.AddNOp) -> None:
        self.terms = deque(root.operands)
        self.states = _load_states(self.terms)

    def candidate(self) -> ms.AddNOp | None:
        """The first term if it is a sum, and only otherwise the last."""
        ends = self.terms[0].owner, self.terms[-1].owner
        return next((op for op in ends if isinstance(op, ms.AddNOp)), None)

    def obstacle(self, inner: ms.AddNOp) -> str | None:
        if not inner.result.has_one_use():
            return "has more than one use"
        if ms.dtype_of(inner.result) in NARROW_FLOATS:
            return "rounds its result to a narrow float"
        states = _load_states(inner.operands)
        if states and self.states and not (len(states) == 1 and states == self.states):
            return "and this sum do not load in one state"
        return None

    def splice(self, inner: ms.AddNOp) -> None:
        if self.terms[0] is inner.result:
            self.terms.popleft()
            self.terms.extendleft(reversed(inner.operands))
        else:
            self.terms.pop()
            self.terms.extend(inner.operands)
        self.states |= _load_states(inner.operands)


class MergeAddN(RewritePattern):
    """add_n(add_n(xs), ys) -> add_n(xs, ys), or else add_n(ys, add_n(xs)) -> add_n(ys, xs).

    One match repeats this for as long as it applies. Visit users first, as MindSpore does.
    """

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: ms.AddNOp, rewriter: PatternRewriter, /) -> None:
        total, sums = _Sum(op), [op]
        while (inner := total.candidate()) is not None and total.obstacle(inner) is None:
            total.splice(inner)
            sums.append(inner)
        if len(sums) == 1:
            return
        merged = ms.AddNOp(list(total.terms))
        merged.attributes = dict(op.attributes)
        if any(ms.DUMP in each.attributes for each in sums):
            merged.attributes[ms.DUMP] = UnitAttr()
        merged.location = _fused([each.location for each in reversed(sums)])
        rewriter.replace(op, merged)
        for inner in sums[1:]:
            rewriter.erase(inner)


def _fused(locations: Iterable[Attribute]) -> LocationAttr:
    """One flat list of the known locations, in order and without repeats."""
    leaves: dict[Attribute, None] = {}
    pending: list[Attribute] = list(locations)[::-1]
    while pending:
        location = pending.pop()
        if isinstance(location, FusedLoc) and isa(location.locations, ArrayAttr[Attribute]):
            pending += reversed(location.locations.data)
        elif not isinstance(location, UnknownLoc):
            leaves[location] = None
    return FusedLoc(ArrayAttr(leaves), NoneAttr()) if leaves else UNKNOWN_LOC


@dataclass(frozen=True)
class MergeAddNPass(MsPass):
    """Splices a sum into the one sum that has it as its first or last term."""

    name = "merge-addn"
    # Merging a first term is exact, but merging a last term is not.
    numerics = "reassociated"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        apply_patterns(op, [MergeAddN()], users_first=True)

    def explain(self, module: ModuleOp) -> Iterator[str]:
        for op in module.walk():
            if isinstance(op, ms.AddNOp):
                total = _Sum(op)
                if (inner := total.candidate()) and (obstacle := total.obstacle(inner)):
                    yield f"{describe(op)} keeps a nested sum: {describe(inner)} {obstacle}"
