"""`kernel-legalize`: rewrites `ms` ops into the forms that kernels exist for.

Each rewrite gives ops that are simpler, or that have the element type of their kernel, so it ends.
"""

from collections.abc import Container, Sequence
from dataclasses import dataclass

import numpy as np
from xdsl.context import Context
from xdsl.dialects import scf
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation, SSAValue
from xdsl.passes import ModulePass
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern

from ...dialects import kernel, ms
from ...dialects.diagnostics import MsOptError
from ...dialects.ms.builders import FIX_SHAPES
from ...dialects.ms.constants.derived import narrowed
from ...dialects.ms.core.builder import builder_at, replace
from ...dialects.ms.core.types import F32, F64, FLOATS, I32, I64, NARROW_FLOATS
from ...dialects.ms.ops.layout import padded_with
from ...dialects.ms.ops.symbolic import bound_symbols
from ...dialects.ms.sizes.calls import CallSizes
from ...dialects.ms.sizes.dims import divides, is_at_most, product_of, substitute
from ...dialects.ms.views.view import View
from ...transforms.decompose import Decompose
from ...transforms.legalize.empty import FoldEmpty, FoldSymbolicEmpty
from ...transforms.legalize.quantized import SplitMixedWeight
from ...transforms.legalize.sizes import settle_sizes
from ...transforms.rewrite.driver import apply_patterns
from .absorb import AbsorbProjections
from .control_flow import with_bound_shape
from .images import LegalizeImageOp, has_image_kernel
from .matmul import head_panels
from .quantized import MoveBytes, PoolBytes, matrices_of
from .refusal import refusal

_U64: ms.DType = np.dtype(np.uint64)
_INDEX_TYPES = (I32, I64)
_F32_KERNELS = (ms.MatMulOp, ms.NormOp, ms.SoftmaxOp, ms.LstmOp, ms.DetectionPostProcessOp)


def _has_kernel(op: Operation) -> bool:
    return (
        isinstance(op, ms.AttentionOp)
        and not op.has_projections
        and (op.mask is None or op.mask_type == "additive")
        and ms.dtype_of(op.q) == F32
        and all(map(ms.has_elements, op.operands))
        and all(is_at_most(ms.dims_of(x)[-1], kernel.MAX_HEAD_SIZE) for x in (op.q, op.v))
        and divides(ms.dims_of(op.k)[1], ms.dims_of(op.q)[1])
    )


class FoldMatrix(RewritePattern):
    """A slice, transpose or cast of a constant matrix is a constant, which can be packed early."""

    @op_type_rewrite_pattern
    def match_and_rewrite(
        self, op: ms.MatMulOp | ms.LinearOp, rewriter: PatternRewriter, /
    ) -> None:
        chain: list[Operation] = []
        source = op.operands[1].owner
        while isinstance(source, ms.SliceOp | ms.TransposeOp | ms.ReshapeOp | ms.CastOp):
            chain.append(source)
            source = source.input.owner
        if isinstance(source, ms.ConstantOp) and _are_heads(source.result, chain):
            return
        for step in reversed(chain):
            if (data := ms.fold(step)) is None:
                return
            replace(step, builder_at(step, rewriter)(ms.ConstantOp(data)), rewriter)


class GatherBeforeWidening(RewritePattern):
    """gather(widen(table)) -> widen(gather(table)), so that a constant table stays narrow."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: ms.GatherOp, rewriter: PatternRewriter, /) -> None:
        if isinstance(table := op.input.owner, ms.ConstantOp) and (data := narrowed(table.data)):
            b = builder_at(op, rewriter)
            rows = b(op.rebuilt([b(ms.ConstantOp(data)), op.indices]))
            replace(op, b.cast(rows, F32), rewriter)


@dataclass
class PadEmptyDepth(RewritePattern):
    """No kernel takes an empty operand. So where the data may leave a product no terms to sum,
    each operand gains a 0."""

    bound: Sequence[str]

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: ms.MatMulOp, rewriter: PatternRewriter, /) -> None:
        depth = ms.dims_of(op.lhs)[-1]
        if depth != 0 and substitute(depth, dict.fromkeys(self.bound, 0)) == 0:
            b = builder_at(op, rewriter)
            lhs, rhs = (
                padded_with(b, x, ms.rank_of(x) - back, (0, 1), b.scalar(0, x))
                for x, back in ((op.lhs, 1), (op.rhs, 2))
            )
            replace(op, b(op.rebuilt([lhs, rhs])), rewriter)


def _are_heads(matrix: SSAValue, chain: list[Operation]) -> bool:
    """Whether the product can read what `chain` makes of a matrix from that matrix's panels."""
    view: View | None = View.whole(ms.shape_of(matrix))
    for step in reversed(chain):
        view = view and view.through(step)
    return view is not None and head_panels(view, ms.shape_of(matrix)) is not None


class Legalize(RewritePattern):
    """Widens an op to the type that its kernel computes in, or decomposes it into loops."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: ms.PrimitiveOp, rewriter: PatternRewriter, /) -> None:
        b, dtype = builder_at(op, rewriter), ms.dtype_of(op.result)
        match op:
            case _ if isinstance(op, _F32_KERNELS) and dtype in NARROW_FLOATS:
                wide = b.results(op.rebuilt([b.cast(x, F32) for x in op.operands]))
                return rewriter.replace(op, (), [b.cast(y, dtype) for y in wide])
            case ms.MatMulOp() | ms.NormOp() | ms.SoftmaxOp() if dtype != F32:
                (value,) = op.decompose(b)
            case ms.QuantizeOp() if dtype.itemsize > 2 or ms.dtype_of(op.input) != F32:
                (value,) = op.decompose(b)
            case ms.ReduceOp() if dtype.itemsize != 8:
                value = b(op.rebuilt([b.cast(op.input, F64 if dtype in FLOATS else I64)]))
            case ms.ReduceMeanOp():
                total = b(ms.ReduceSumOp(op.input, op.axes, op.keep_dims))
                count = product_of(ms.dims_of(op.input)[axis] for axis in op.axes)
                value = b(ms.DivOp(total, b.dim(count, dtype)))
            case ms.IndexingOp() | ms.ScatterOp() if ms.dtype_of(op.indices) not in _INDEX_TYPES:
                value = b(op.rebuilt([op.input, _signed(b, op.indices), *op.operands[2:]]))
            case ms.ScatterOp() if op.reduction != "replace" and dtype != _combined(dtype):
                x, updates = (b.cast(v, _combined(dtype)) for v in (op.input, op.updates))
                value = b(op.rebuilt([x, op.indices, updates]))
            case ms.CumSumOp() if dtype != _combined(dtype):
                value = b(op.rebuilt([b.cast(op.input, _combined(dtype))]))
            case _:
                return
        replace(op, b.cast(value, dtype), rewriter)


def _combined(dtype: ms.DType) -> ms.DType:
    """The type in which scatters and running sums combine elements."""
    return dtype if dtype.itemsize == 8 else F32 if dtype in FLOATS else I64


def _signed(b: ms.GraphBuilder, indices: SSAValue) -> SSAValue:
    if ms.dtype_of(indices) == _U64:  # A huge index must not wrap around into range.
        indices = b(ms.MinimumOp(indices, b.scalar(2**63 - 1, indices)))
    return b.cast(indices, I64)


def _refuse_varying_values(function: FuncOp) -> None:
    """The shape of a buffer is known before a path fills it."""
    for op in function.walk():
        values: list[SSAValue] = list(op.results if isinstance(op, scf.IfOp | scf.WhileOp) else ())
        if isinstance(op, scf.WhileOp):
            values += map(with_bound_shape, op.before_region.block.args)
        elif isinstance(op, ms.BindShapeOp) and not isinstance(op.parent_op(), scf.WhileOp):
            raise refusal(op, " must stand at the top of a loop")
        for value in values:
            if not ms.is_tensor(value) or not ms.is_sized(value):
                raise refusal(op, f" passes on {value.type}, but C needs tensors of known size")


def _refuse_what_needs_numbers(function: FuncOp) -> None:
    for op in function.walk():
        if isinstance(op, ms.CompositeOp) and not (_keeps(op) or op.can_decompose()):
            raise refusal(op, f" has no C kernel for these symbolic sizes; {FIX_SHAPES}")


def _keeps(op: Operation) -> bool:
    if isinstance(op, ms.RotaryOp):
        return ms.dtype_of(op.result) == F32 and ms.has_elements(op.result)
    if isinstance(op, ms.LinearOp):
        return ms.has_elements(op.result) and matrices_of(op) is not None
    return _has_kernel(op) or has_image_kernel(op)


@dataclass
class GuardToAssertion(RewritePattern):
    """A guard that a call cannot check beforehand becomes an assertion, where it stands."""

    beforehand: Container[Operation]

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: ms.GuardOp, rewriter: PatternRewriter, /) -> None:
        if op not in self.beforehand:
            b, compare = builder_at(op, rewriter), ms.EqualOp if op.equal else ms.LessEqualOp
            holds = b(compare(b.dim(op.left), b.dim(op.right)))
            b(ms.AssertOp(holds, f"the model needs {op.guard}"))
            rewriter.erase(op)


@dataclass(frozen=True)
class LegalizePass(ModulePass):
    """Expands composite ops, removes empty ones, and gives each the types that its kernel has."""

    name = "kernel-legalize"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        function = ms.entry_function(op)
        for name, value in zip(ms.input_names(function), function.args, strict=True):
            if not ms.is_tensor(value):
                raise MsOptError(f'C needs tensors, but the input "{name}" is {value.type}')
        is_symbolic = settle_sizes(op, from_data=True)
        _refuse_varying_values(function)
        patterns = [PoolBytes(), LegalizeImageOp(), AbsorbProjections(), FoldMatrix()]
        patterns += [SplitMixedWeight(), MoveBytes(), PadEmptyDepth(bound_symbols(function))]
        patterns += [
            Decompose(_keeps),
            FoldEmpty(),
            FoldSymbolicEmpty(),
            GatherBeforeWidening(),
            Legalize(),
        ]
        apply_patterns(op, patterns)
        if is_symbolic:
            settle_sizes(op, from_data=True)  # The new ops may have conditions of their own.
            guards = set(CallSizes.of(function).guards_in(function))
            apply_patterns(op, [GuardToAssertion(guards), *patterns])
            _refuse_what_needs_numbers(function)
