"""What all passes share: the driver loop, and how a pass describes itself."""

import inspect
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from functools import cache
from typing import ClassVar, Literal

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation, Region, SSAValue
from xdsl.passes import ModulePass
from xdsl.pattern_rewriter import (
    PatternRewriter,
    PatternRewriterListener,
    PatternRewriteWalker,
    RewritePattern,
)
from xdsl.transforms.dead_code_elimination import is_trivially_dead

from ...support.limits import endless
from .arith_constants import ConvertArithConstant
from .user_attributes import keeping_attributes, user_attributes

Numerics = Literal["exact", "reassociated", "re-rounded"]


@dataclass(frozen=True)
class MsPass(ModulePass):
    """A pass on the `ms` dialect, whose ops may stand among those of other dialects."""

    numerics: ClassVar[Numerics] = "exact"
    """What may happen to the results. "exact" ignores only the sign of a zero."""

    def explain(self, module: ModuleOp) -> Iterator[str]:
        """For each place in a finished module that this pass would like to rewrite, why not."""
        return iter(())


_REWRITES_PER_OP, _SPARE_REWRITES = 50, 50_000
_SPARE_ROUNDS = 100
"""With one round for each op. No pass comes near these bounds, unless it undoes its own work."""


def apply_patterns(
    module: ModuleOp, patterns: Sequence[RewritePattern], *, users_first: bool = False
) -> bool:
    """Applies the patterns until none matches, and erases what is dead. Says if anything did.

    Patterns that never stop matching end in an error that names them.
    """
    return bool(applied_patterns(module, patterns, users_first=users_first))


def applied_patterns(
    module: ModuleOp, patterns: Sequence[RewritePattern], *, users_first: bool = False
) -> set[str]:
    """The same, but names what made the last changes."""
    ops = list(module.walk())
    applier = _BoundedApplier(
        [ConvertArithConstant(), *patterns],
        _SPARE_REWRITES + _REWRITES_PER_OP * len(ops),
        has_user_attributes=any(map(user_attributes, ops)),
    )
    walker = PatternRewriteWalker(applier, walk_reverse=users_first, post_walk_func=_erase_dead)
    changed = walker.rewrite_module(module)
    names = {type(pattern).__name__ for pattern in applier.recent}
    if not applier.rewrites_left:
        raise endless(*names)
    return (names or {"erasing dead ops"}) if changed else set()


@dataclass
class _BoundedApplier(RewritePattern):
    """xDSL's greedy applier, with a count of the rewrites, and the patterns indexed by root."""

    patterns: Sequence[RewritePattern]
    rewrites_left: int
    has_user_attributes: bool
    recent: deque[RewritePattern] = field(default_factory=lambda: deque(maxlen=100))

    def __post_init__(self) -> None:
        roots = [(_root_of(pattern), pattern) for pattern in self.patterns]

        @cache
        def patterns_for(op_type: type[Operation]) -> list[RewritePattern]:
            return [pattern for root, pattern in roots if issubclass(op_type, root)]

        self._patterns_for = patterns_for

    def match_and_rewrite(self, op: Operation, rewriter: PatternRewriter, /) -> None:
        if is_trivially_dead(op):
            return rewriter.erase(op)
        with keeping_attributes(rewriter) if self.has_user_attributes else nullcontext():
            for pattern in self._patterns_for(type(op)) if self.rewrites_left else ():
                pattern.match_and_rewrite(op, rewriter)
                if rewriter.has_done_action:
                    self.recent.append(pattern)
                    self.rewrites_left -= 1
                    return


def _root_of(pattern: RewritePattern) -> type[Operation]:
    """The `root` of a `Fusion`, or the type that `op_type_rewrite_pattern` tests for."""
    if isinstance(root := getattr(pattern, "root", None), type) and issubclass(root, Operation):
        return root
    enclosed = inspect.getclosurevars(pattern.match_and_rewrite).nonlocals
    return enclosed.get("expected_type", Operation)


def until_stable(module: ModuleOp, sweep: Callable[[], set[str]]) -> None:
    """Repeats `sweep` for as long as it names something that has changed the module."""
    changes = set[str]()
    for _ in range(_SPARE_ROUNDS + _count_ops(module)):
        if not (changes := sweep()):
            return
    raise endless(*changes)


def _count_ops(module: ModuleOp) -> int:
    return sum(1 for _ in module.walk())


def _erase_dead(region: Region, listener: PatternRewriterListener) -> bool:
    """From the end backwards, a dead chain goes in one sweep. Forwards it can take one per op."""
    erased = False
    for op in list(region.walk(reverse=True, region_first=True)):
        if is_trivially_dead(op) and op.parent is not None:
            listener.handle_operation_removal(op)
            op.parent.erase_op(op)
            erased = True
    return erased


def sole_user(value: SSAValue) -> Operation | None:
    """The op that uses `value`, if there is exactly one use."""
    return value.get_user_of_unique_use()
