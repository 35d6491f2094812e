"""`cluster-graph-kernels`: connected elementwise ops become one `ms.graph_kernel`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.ir import Block, Operation, SSAValue
from xdsl.traits import IsolatedFromAbove, IsTerminator, get_effects

from ...dialects import ms
from ...dialects.ms.constants.data import INLINE_LIMIT
from ...dialects.ms.core.types import BF16
from ..rewrite.driver import MsPass
from .clusters import partition

__all__ = ["ClusterGraphKernelsPass"]


def _is_elementwise(op: Operation) -> bool:
    return isinstance(op, ms.ElementwiseOp)


def _may_cluster(op: Operation) -> bool:
    """bf16 products and assignments join in, so that the ops around them share one kernel."""
    if isinstance(op, ms.MatMulOp | ms.LinearOp | ms.FeedForwardOp | ms.AssignOp):
        return ms.dtype_of(op.result) == BF16
    return _is_elementwise(op)


def _is_barrier(op: Operation) -> bool:
    """Whether no op may move across `op`, whose effects or operands are not all listed."""
    if op.has_trait(IsTerminator) or (op.regions and not op.has_trait(IsolatedFromAbove)):
        return True
    return get_effects(op) is None


def _blocks(parent: Operation) -> Iterator[Block]:
    """The blocks of functions and of their control flow, but not those of kernels."""
    for block in (block for region in parent.regions for block in region.blocks):
        yield block
        for op in block.ops:
            is_isolated = op.has_trait(IsolatedFromAbove, value_if_unregistered=True)
            if op.regions and (isinstance(op, FuncOp | ModuleOp) or not is_isolated):
                yield from _blocks(op)


def _runs(block: Block) -> Iterator[tuple[list[Operation], Operation]]:
    """Each barrier, and the ops since the one before."""
    run: list[Operation] = []
    for op in list(block.ops):
        if _is_barrier(op):
            yield run, op
            run = []
        else:
            run.append(op)


def _small_constant(value: SSAValue) -> ms.ConstantOp | None:
    if not isinstance(op := value.owner, ms.ConstantOp):
        return None
    return op if ms.size_of(value) <= INLINE_LIMIT or ms.splat_value(value) is not None else None


def _outline(members: Sequence[Operation]) -> ms.GraphKernelOp:
    """Moves the ops into a new kernel, which takes over their uses but is not yet inserted."""
    inside, body = set(members), Block()
    inputs: list[SSAValue] = []
    local: dict[SSAValue, SSAValue] = {x: x for op in members for x in op.results}

    def bring_in(value: SSAValue) -> SSAValue:
        if (constant := _small_constant(value)) is not None:
            body.add_op(copy := constant.clone())
            return copy.result
        inputs.append(value)
        argument = body.insert_arg(value.type, len(body.args))
        argument.name_hint = value.name_hint
        return argument

    for op in members:
        for value in op.operands:
            if value not in local:
                local[value] = bring_in(value)
        op.detach()
        op.operands = [local[value] for value in op.operands]
        body.add_op(op)

    results = (result for op in members for result in op.results)
    escaping = [x for x in results if any(use.operation not in inside for use in x.uses)]
    body.add_op(end := ms.YieldOp(*escaping))
    inside.add(end)
    kernel = ms.GraphKernelOp(inputs, body)
    kernel.location = members[-1].location
    for inner, outer in zip(escaping, kernel.results, strict=True):
        outer.name_hint = inner.name_hint
        inner.replace_uses_with_if(outer, lambda use: use.operation not in inside)
    return kernel


def _cluster(block: Block) -> None:
    copied: dict[ms.ConstantOp, None] = {}
    for run, barrier in _runs(block):
        for group in partition(run, _may_cluster):
            if len(group) > 1 and any(map(_is_elementwise, group)):
                constants = (_small_constant(x) for op in group for x in op.operands)
                copied |= dict.fromkeys(filter(None, constants))
                block.insert_op_before(_outline(group), barrier)
            else:
                block.insert_ops_before([block.detach_op(op) for op in group], barrier)
    for constant in copied:
        if not constant.result.uses and constant.parent is not None:
            constant.parent.erase_op(constant)


@dataclass(frozen=True)
class ClusterGraphKernelsPass(MsPass):
    """Groups connected elementwise ops, with their bf16 products and assignments, into kernels."""

    name = "cluster-graph-kernels"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for block in list(_blocks(op)):
            _cluster(block)
