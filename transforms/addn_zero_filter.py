"""`addn-zero-filter`: MindSpore's AddNZeroFilter. Each rewrite removes a term or a sum."""

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import SSAValue
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern

from ..dialects import ms
from ..dialects.ms.core.builder import replace
from .rewrite.driver import MsPass, apply_patterns

__all__ = ["AddNZeroFilter", "AddNZeroFilterPass"]


@dataclass
class AddNZeroFilter(RewritePattern):
    """add_n(x, zeros_like(y), z) -> add_n(x, z), and add_n(x) -> x.

    All terms have the type of the result, so no zero that goes was broadcasting another term.
    """

    constants: bool = False

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: ms.AddNOp, rewriter: PatternRewriter, /) -> None:
        terms = [term for term in op.operands if not self._is_zero(term)] or [op.operands[0]]
        if len(terms) == 1:
            replace(op, terms[0], rewriter)
        elif len(terms) < len(op.operands):
            rewriter.replace(op, op.rebuilt(terms))

    def _is_zero(self, term: SSAValue) -> bool:
        is_zeros_like = isinstance(term.owner, ms.ZerosLikeOp)
        return is_zeros_like or (self.constants and ms.splat_value(term) == 0)


@dataclass(frozen=True)
class AddNZeroFilterPass(MsPass):
    """Drops the terms of sums that are zeros, which ignores the sign of a zero result."""

    name = "addn-zero-filter"

    constants: bool = False
    """Whether constant zeros go too, and not only the results of `ms.zeros_like`."""

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        apply_patterns(op, [AddNZeroFilter(self.constants)])
