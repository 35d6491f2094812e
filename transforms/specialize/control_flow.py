"""Deciding branches and checks whose conditions are known, and the types of `scf` ops."""

from collections.abc import Callable, Sequence

from xdsl.builder import Builder
from xdsl.dialects import scf
from xdsl.dialects.func import FuncOp
from xdsl.ir import Attribute, Block, Operation, SSAValue
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern
from xdsl.rewriter import InsertPoint, Rewriter
from xdsl.utils.exceptions import VerifyException

from ...dialects import ms
from ...dialects.diagnostics import MsOptError, describe
from ...dialects.ms.core.builder import replace
from ...dialects.ms.core.regions import (
    as_condition,
    before_widening,
    common_type,
    flag_of,
    terminator,
    widened,
)
from ...support.limits import MAX_RANK, endless


class InlineConstantBranch(RewritePattern):
    """if(constant) -> the ops of the branch that is taken."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: scf.IfOp, rewriter: PatternRewriter, /) -> None:
        if (taken := _taken(op)) is not None:
            _inline(op, taken, rewriter)


class FoldConstantAssert(RewritePattern):
    """assert(true) -> true. A false one is an error, unless a call may not come to it."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: ms.AssertOp, rewriter: PatternRewriter, /) -> None:
        if not isinstance(constant := op.condition.owner, ms.ConstantOp):
            return
        if constant.array().all():
            replace(op, op.condition, rewriter)
        elif isinstance(op.parent_op(), FuncOp):
            cause = op.misfit or "the condition is false for all inputs of this shape"
            raise MsOptError(f"{describe(op)}: {cause}")


def specialize_control_flow(
    op: scf.IfOp | scf.WhileOp,
    infer: Callable[[Block], None],
    new_symbol: Callable[[], str | None] | None = None,
) -> None:
    """Gives `op` the types that follow from its operands, which may replace it.

    `infer` specialises the ops of one block, whose arguments have their new types. It never sees
    a branch that is not taken, as that need not make sense for these shapes. `new_symbol` names
    the flag of a branch whose results differ in size. Without it, those sizes are unknown.
    """
    try:
        if isinstance(op, scf.WhileOp):
            _specialize_loop(op, infer)
        elif (taken := _taken(op)) is None:
            _specialize_branches(op, infer, new_symbol)
        else:
            for block in op.regions[taken].blocks:
                infer(block)
            _inline_specialized(op, taken)
    except VerifyException as error:
        raise MsOptError(f"with these input shapes, {describe(op)}: {error}") from None


def _taken(op: scf.IfOp) -> int | None:
    """The index of the region that runs, if that is known."""
    flag = flag_of(op.cond)
    if flag is None or not isinstance(flag.owner, ms.ConstantOp):
        return None
    return 0 if flag.owner.array().all() else 1


def _inline(op: scf.IfOp, taken: int, rewriter: PatternRewriter) -> None:
    results: Sequence[SSAValue] = ()
    if (block := op.regions[taken].first_block) is not None:
        results = tuple((end := terminator(block)).operands)
        rewriter.erase(end)
        rewriter.inline_block(block, InsertPoint.before(op))
    rewriter.replace(op, (), results)


def _inline_specialized(op: scf.IfOp, taken: int) -> None:
    for block in op.regions[taken].blocks:
        _widen_operands(terminator(block), [x.type for x in _passed(block)])
    _inline(op, taken, PatternRewriter(op))


def _specialize_branches(
    op: scf.IfOp, infer: Callable[[Block], None], new_symbol: Callable[[], str | None] | None
) -> None:
    """A branch that does not fit the sizes is an error only for a call that takes it."""
    blocks, flag = [block for region in op.regions for block in region.blocks], flag_of(op.cond)
    b = ms.GraphBuilder(Builder(InsertPoint.before(op)), op.location)
    misfits: dict[int, MsOptError] = {}
    for index, block in enumerate(blocks):
        try:
            infer(block)
        except MsOptError as error:
            if misfits or flag is None:
                raise misfits.get(0, error) from None
            misfits[index] = error
    if misfits and flag is not None:
        ((index, error),) = misfits.items()
        b(ms.AssertOp(flag if index else b(ms.LogicalNotOp(flag)), str(error)))
        return _inline_specialized(op, 1 - index)

    first, second = [x.type for x in _passed(blocks[0])], _passed(blocks[-1])
    is_unnamed = flag is not None and not isinstance(flag.owner, ms.BindSymbolOp)
    differ = first != [x.type for x in second]
    if flag and is_unnamed and differ and (name := new_symbol and new_symbol()):
        flag = b(ms.BindSymbolOp(flag, name))
        op.operands = [as_condition(b, flag)]
    binding = flag and flag.owner
    taken = ms.symbol(binding.symbol) if isinstance(binding, ms.BindSymbolOp) else None
    types = _joined(first, second, taken)
    for block in blocks:
        _widen_operands(terminator(block), types)
    retype(op.results, types)


def _specialize_loop(op: scf.WhileOp, infer: Callable[[Block], None]) -> None:
    """Tries the types of the first iteration, and opens each size that the next one changes.

    Specialising folds sizes into constants, so each try is on a copy.
    """
    types = [before_widening(x).type for x in op.operands]
    for _ in range(1 + len(types) * MAX_RANK):
        Rewriter.insert_op(trial := op.clone(), InsertPoint.before(op))
        before, after = trial.before_region.block, trial.after_region.block
        retype(before.args, types)
        infer(before)
        forwarded = terminator(before).operand_types[1:]
        retype(after.args, forwarded)
        infer(after)
        if (joined := _joined(types, _passed(after))) == types:
            break
        types = joined
        Rewriter.erase_op(trial)
    else:
        raise endless(f"the types of {describe(op)}")
    retype(trial.results, forwarded)
    Rewriter.replace_op(op, (), trial.results)  # First, as it uses the old casts too.
    _widen_operands(trial, types)
    _widen_operands(terminator(after), types)


def _passed(block: Block) -> list[SSAValue]:
    return list(map(before_widening, terminator(block).operands))


def _joined(
    types: Sequence[Attribute], values: Sequence[SSAValue], taken: ms.Dim | None = None
) -> list[Attribute]:
    return [common_type(each, x.type, taken) for each, x in zip(types, values, strict=True)]


def _widen_operands(op: Operation, types: Sequence[Attribute]) -> None:
    """Replaces the casts in front of `op` by those that these types need."""
    b, old = ms.GraphBuilder(Builder(InsertPoint.before(op)), op.location), tuple(op.operands)
    op.operands = [widened(b, before_widening(x), to) for x, to in zip(old, types, strict=True)]
    for x in dict.fromkeys(old):
        if before_widening(x) is not x and not x.uses and isinstance(x.owner, Operation):
            Rewriter.erase_op(x.owner)


def retype(values: Sequence[SSAValue], types: Sequence[Attribute]) -> None:
    for value, new_type in zip(tuple(values), types, strict=True):
        Rewriter.replace_value_with_new_type(value, new_type)
