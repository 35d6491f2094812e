"""What is left of a decoder's arithmetic on masks and positions, once nothing is padded."""

from xdsl.dialects.builtin import ModuleOp
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern

from ...dialects import ms
from ...dialects.ms.core.builder import builder_at, replace
from ...transforms.positions import Bands, Positions, Ramp, uniform_value
from ...transforms.rewrite.driver import apply_patterns
from ...transforms.simplify import RemoveIdentity, simplify


def fold_masks(module: ModuleOp) -> None:
    positions = Positions()
    patterns = [DropEmptyParts(), FoldByPositions(positions), ScatterEverywhere(positions)]
    apply_patterns(module, [*patterns, SinkBroadcast(), RemoveIdentity()])
    simplify(module)


class DropEmptyParts(RewritePattern):
    """concat(nothing, x) -> x."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: ms.ConcatOp, rewriter: PatternRewriter, /) -> None:
        parts = [x for x in op.inputs if ms.dims_of(x)[op.axis] != 0]
        if 0 < len(parts) < len(op.inputs):
            rewriter.replace(op, op.rebuilt(parts))


class FoldByPositions(RewritePattern):
    """What has one value becomes that. What only counts, by a detour, becomes an iota."""

    def __init__(self, positions: Positions) -> None:
        self._positions = positions

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: ms.PrimitiveOp, rewriter: PatternRewriter, /) -> None:
        if len(op.results) != 1 or ms.splat_value(op.result) is not None:
            return
        form, b = self._positions[op.result], builder_at(op, rewriter)
        shape, dtype = ms.dims_of(op.result), ms.dtype_of(op.result)
        if (value := uniform_value(form)) is not None:
            replace(op, b.splat(value, shape, dtype), rewriter)
        elif isinstance(form, Ramp) and isinstance(op, ms.CumSumOp | ms.ConcatOp | ms.IndexingOp):
            total = b.dim(form.offset)
            for axis, slope in form.slopes.items():
                steps = b(ms.MulOp(b.iota(shape[axis], before=-1 - axis), b.dim(slope)))
                total = b(ms.AddOp(steps, total))
            replace(op, b(ms.BroadcastOp(b.cast(total, dtype), shape)), rewriter)


class ScatterEverywhere(RewritePattern):
    """x[:, :] = y -> y."""

    def __init__(self, positions: Positions) -> None:
        self._positions = positions

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: ms.ScatterNdOp, rewriter: PatternRewriter, /) -> None:
        shape, grid = ms.dims_of(op.input), op.indices.owner
        if op.reduction != "replace" or op.updates.type != op.input.type:
            return
        if not isinstance(grid, ms.ConcatOp) or ms.dims_of(op.indices) != (*shape, len(shape)):
            return
        own = [
            Bands((0,)) if size == 1 else Ramp({axis: 1}, 0)
            for axis, size in enumerate(shape, -1 - len(shape))
        ]
        if grid.axis == len(shape) and [self._positions[x] for x in grid.inputs] == own:
            replace(op, op.updates, rewriter)


class SinkBroadcast(RewritePattern):
    """f(broadcast(x), y) -> broadcast(f(x, y)), so that a mask is computed once for all queries."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: ms.ElementwiseOp, rewriter: PatternRewriter, /) -> None:
        operands = [
            x.owner.input if isinstance(x.owner, ms.BroadcastOp) else x for x in op.operands
        ]
        if operands == list(op.operands) or isinstance(op, ms.AddNOp) or not ms.is_sized(op.result):
            return
        b = builder_at(op, rewriter)
        y = b(op.rebuilt(operands))
        y = y if y.type == op.result.type else b(ms.BroadcastOp(y, ms.dims_of(op.result)))
        replace(op, y, rewriter)
