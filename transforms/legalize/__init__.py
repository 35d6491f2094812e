"""Rewrites a model into the ops that another system has, or lists those for which it cannot."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, Operation, SSAValue
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern
from xdsl.traits import IsTerminator
from xdsl.transforms.common_subexpression_elimination import cse

from ...dialects import ms
from ...dialects.diagnostics import MsOptError, describe
from ...dialects.ms.core.builder import builder_at
from ...dialects.ms.core.function import sole_return
from ...dialects.ms.core.regions import is_condition
from ...dialects.ms.core.types import BOOLS, element_type
from ..convert_nnrt_to_ms import ConvertNnrtToMsPass
from ..decompose import Decompose
from ..fold_constants import FoldConstants, FoldZerosLike
from ..rewrite.driver import apply_patterns
from ..simplify import RemoveIdentity
from .converters import data_type
from .edge_cases import decompose_edge_cases
from .empty import FoldEmpty
from .expansions import expansion
from .quantized import KeepInputExact, SplitMixedWeight
from .state import lift_state


@dataclass(frozen=True)
class Target:
    name: str
    has: Callable[[Operation], bool]
    """Whether it takes the op as it is."""
    wider: Mapping[ms.DType, ms.DType]
    """The type to compute in, where it lacks an op for a narrow one."""
    patterns: Sequence[RewritePattern] = ()
    """Its own, which are tried first."""


def make_pure(module: ModuleOp, target: str) -> None:
    """Leaves a function of the required inputs, in `ms` ops that have no state."""
    ConvertNnrtToMsPass().apply(Context(), module)
    if assigned := lift_state(module):
        raise MsOptError(f"{target} has no state, but ms.assign writes to {', '.join(assigned)}")
    sole_return(ms.entry_function(module))


def legalize(module: ModuleOp, target: Target) -> None:
    """Works in place, on what `make_pure` has left."""
    decompose_edge_cases(function := ms.entry_function(module))
    patterns = [DropGuard(), FoldZerosLike(), FoldEmpty(), FoldConstants(), RemoveIdentity()]
    patterns += [KeepInputExact(), SplitMixedWeight()]
    apply_patterns(module, [*patterns, *target.patterns, Expand(target), Decompose(target.has)])
    cse(function.body)
    ops = (
        op for op in function.body.walk() if not (op.has_trait(IsTerminator) or is_condition(op))
    )
    left, lacking = [op for op in ops if not target.has(op)], dict[str, str]()
    # What follows from a size that is not known is not at fault itself.
    for op in [op for op in left if all(map(_is_known, op.operands))] or left:
        lacking.setdefault(kind := _kind_of(op), describe(op).replace(op.name, kind, 1))
    if lacking:
        raise MsOptError(f"{target.name} lacks these ops: {', '.join(sorted(lacking.values()))}")


def _is_known(x: SSAValue) -> bool:
    return not ms.is_tensor(x) or ms.is_sized(x) or isinstance(x.owner, Block)


def _kind_of(op: Operation) -> str:
    if not isinstance(op, ms.TensorOp) or (dtype := data_type(op)) is None:
        return op.name
    result = f" to {element_type(op.to)}" if isinstance(op, ms.CastOp) else ""
    return f"{op.name} of {element_type(dtype)}{result}"


class DropGuard(RewritePattern):
    """No target can refuse a call for its sizes. The model's own assertions stay."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: ms.GuardOp | ms.AssertOp, rewriter: PatternRewriter, /) -> None:
        if isinstance(op, ms.GuardOp) or op.misfit:
            rewriter.replace(op, (), op.operands)


@dataclass
class Expand(RewritePattern):
    """Widens an op that the target lacks, or else writes it with simpler ones."""

    target: Target

    @op_type_rewrite_pattern
    def match_and_rewrite(
        self, op: ms.PrimitiveOp | ms.ImageOp, rewriter: PatternRewriter, /
    ) -> None:
        if self.target.has(op):
            return
        b = builder_at(op, rewriter)
        if (results := self._widened(op, b) or expansion(op, b)) is not None:
            rewriter.replace(op, (), results)

    def _widened(self, op: ms.TensorOp, b: ms.GraphBuilder) -> list[SSAValue] | None:
        dtype = data_type(op)
        is_logic = isinstance(op, ms.ElementwiseOp) and op.DTYPES == BOOLS
        if dtype is None or dtype not in self.target.wider or isinstance(op, ms.CastOp) or is_logic:
            return None
        wide = self.target.wider[dtype]
        if isinstance(op, ms.Conv2dOp):
            return [op.widened(b)]
        operands = [b.cast(x, wide) if ms.dtype_of(x) == dtype else x for x in op.operands]
        operands[0] = op.condition if isinstance(op, ms.SelectOp) else operands[0]
        pairs = zip(b.results(op.rebuilt(operands)), op.results, strict=True)
        return [b.cast(new, ms.dtype_of(old)) for new, old in pairs]
