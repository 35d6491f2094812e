"""`eliminate-transpose`: layout conversions cancel, merge, and move through ops to meet.

It ends because every rewrite lowers the number of conversions, or keeps it and shortens a chain.
"""

from collections.abc import Collection, Container, Hashable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, Operation, SSAValue
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern
from xdsl.rewriter import InsertPoint

from ...dialects import ms
from ...dialects.diagnostics import describe
from ...dialects.ms.core.builder import builder_at
from ..rewrite.conversion import Conversion, ConversionOp
from ..rewrite.driver import MsPass, applied_patterns, apply_patterns, until_stable
from ..rewrite.folding_builder import FoldingBuilder
from ..rewrite.weight_folding import FoldFlattenedTranspose
from .component import LayoutComponent, root_of
from .crossing import Crossing

__all__ = [
    "CrossComponent",
    "CrossRegion",
    "EliminateTransposePass",
    "FoldFlattenedTranspose",
    "MergeConversions",
]


def _conversions_of(value: SSAValue) -> Iterator[ConversionOp]:
    return (use.operation for use in value.uses if isinstance(use.operation, ConversionOp))


class MergeConversions(RewritePattern):
    """Chains become one conversion or none, equal siblings one, and one of a constant folds."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: ConversionOp, rewriter: PatternRewriter, /) -> None:
        # One sibling speaks for all, or many would take quadratic time.
        if op is next(_conversions_of(op.input)):
            _merge_below(op.input, rewriter)


def _merge_below(
    root: SSAValue, rewriter: PatternRewriter, any_padding: Collection[Operation] = ()
) -> None:
    """Gives each layout that is read of `root` one conversion, straight from `root`."""
    tree: list[tuple[ConversionOp, Conversion]] = []
    pending: list[tuple[SSAValue, Conversion | None]] = [(root, None)]
    while pending:
        value, so_far = pending.pop()
        for op in _conversions_of(value):
            own = replace(Conversion.of(op), any_padding=op in any_padding)
            if (whole := so_far.then(own) if so_far else own) is not None:
                tree.append((op, whole))
                pending.append((op.result, whole))

    owner = root.owner
    kept: dict[Conversion, SSAValue] = {}
    direct = {whole for op, whole in tree if op.input is root}
    is_minimal = len(direct) == sum(whole.is_one_op for _, whole in tree)
    is_needed = all(whole.moves_data(ms.dims_of(root)) for whole in direct)
    if is_minimal and is_needed and not isinstance(owner, ms.ConstantOp):
        return
    for op, whole in reversed(tree):
        if op.result.first_use is None:
            rewriter.erase(op)
        elif whole.is_one_op:
            if whole not in kept:
                rewriter.insertion_point = (
                    InsertPoint.at_start(owner)
                    if isinstance(owner, Block)
                    else InsertPoint.after(owner)
                )
                b = FoldingBuilder(rewriter, op.location, within_budget=False)
                kept[whole] = whole.build(b, root)
            rewriter.replace(op, (), [kept[whole]])


def _move(crossings: Sequence[Crossing], rewriter: PatternRewriter) -> None:
    """Wraps each op in conversions, and then lets them cancel."""
    added: dict[ConversionOp, bool] = {}

    def convert(b: ms.GraphBuilder, x: SSAValue, layout: Conversion | None) -> SSAValue:
        if layout is None:
            return x
        # Even what a reshape could do is a transpose for now, so that it composes with others.
        is_transpose = layout.is_plain and not isinstance(x.owner, ms.ConstantOp)
        y = b.transpose(x, layout.perm) if is_transpose else layout.build(b, x)
        if isinstance(y.owner, ConversionOp):
            added[y.owner] = layout.any_padding
        return y

    for crossing in crossings:
        op, b = crossing.op, FoldingBuilder.at(crossing.op, rewriter, within_budget=False)
        operands: list[SSAValue] = []
        for x, layout, shape in zip(op.operands, crossing.layouts, crossing.shapes, strict=False):
            if layout is not None and not layout.moves_data(ms.dims_of(x)):
                x = layout.build(b, x)
            else:
                x = convert(b, x, layout)
            operands.append(x if shape is None else b.reshape(x, shape))
        results = builder_at(op, rewriter).results(op.rebuilt(operands, **crossing.attrs))
        for old, new in zip(op.results, results, strict=True):
            new.name_hint = old.name_hint
        layouts = crossing.layouts[len(operands) :]
        restored = (
            convert(b, y, layout and layout.inverse())
            for y, layout in zip(results, layouts, strict=True)
        )
        rewriter.replace(op, (), list(restored))

    any_padding = {op for op, ignores_padding in added.items() if ignores_padding}
    # Only merging from the roots that were priced, the topmost first, gives the counted gain.
    for op in sorted(added, key=lambda op: isinstance(op.input.owner, ConversionOp)):
        if op.parent is not None:  # An earlier merge may have erased it.
            _merge_below(root_of(op.input), rewriter, any_padding)


def _component(
    op: ConversionOp, downstream: bool, unfused: Container[Operation], seen: set[Hashable]
) -> LayoutComponent:
    """The ops after `op` that could do without it, or those before it that could do its work."""
    conversion = Conversion.of(op)
    value, layout = (op.result, conversion.inverse()) if downstream else (op.input, conversion)
    return LayoutComponent(op.parent, unfused).grow(value, layout, seen)


@dataclass
class CrossComponent(RewritePattern):
    """Moves the ops on one side of a conversion to its other layout, if that removes any.

    An instance looks at each component once, so use a new one for each sweep.
    """

    downstream: bool = True
    unfused: Container[Operation] = ()
    """Ops that keep their layout."""
    _seen: set[Hashable] = field(default_factory=set[Hashable], init=False)

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: ConversionOp, rewriter: PatternRewriter, /) -> None:
        if crossings := _component(op, self.downstream, self.unfused, self._seen).best_move():
            _move(crossings, rewriter)


CrossRegion = CrossComponent


@dataclass(frozen=True)
class EliminateTransposePass(MsPass):
    """Removes as many transposes and format conversions as it can, and never adds any."""

    name = "eliminate-transpose"
    # Elements only move, but a sum over moved axes may run in another order.
    numerics = "reassociated"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        apply_patterns(op, [MergeConversions()])

        def cross(downstream: bool) -> set[str]:
            return applied_patterns(op, [MergeConversions(), CrossComponent(downstream)])

        # Downstream first: a sinking conversion meets the next, so its component stays small.
        until_stable(op, lambda: cross(downstream=True) | cross(downstream=False))
        apply_patterns(op, [FoldFlattenedTranspose()])

    def explain(self, module: ModuleOp) -> Iterator[str]:
        for op in module.walk():
            if isinstance(op, ConversionOp):
                before, after = (_why_not(op, side) for side in (False, True))
                yield f"{describe(op)} stays: before it, {before}; after it, {after}"


def _why_not(op: ConversionOp, downstream: bool) -> str:
    component = _component(op, downstream, (), set())
    reasons = [str(miss) for miss in component.obstacles[:1]]
    if count := len(component.crossings):
        ops = "the op there" if count == 1 else f"any of the {count} ops there"
        reasons.append(f"moving {ops} would save nothing")
    if reasons:
        return ", and ".join(reasons)
    if downstream or isinstance(op.input.owner, ConversionOp):
        return "no one op does its work and that of the next conversion"
    return "the layout is that of the model's input"
