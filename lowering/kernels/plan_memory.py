"""`kernel-plan-memory`: places all temporaries in one arena."""

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects import scf
from xdsl.dialects.builtin import IntegerAttr, ModuleOp, i64
from xdsl.dialects.func import FuncOp
from xdsl.ir import Block, Operation
from xdsl.passes import ModulePass

from ...dialects import kernel
from ...dialects.ms.sizes.dims import ceil_div, typical
from .occupancy import Occupancy


@dataclass(frozen=True)
class PlanMemoryPass(ModulePass):
    """Largest first, each buffer takes the lowest gap that is free for as long as it lives.

    One of symbolic size takes the first such slot.
    """

    name = "kernel-plan-memory"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for function in op.ops:
            if isinstance(function, FuncOp) and not function.is_declaration:
                _plan(function.body.block)


def _steps(block: Block) -> dict[Operation, range]:
    """Numbers the ops in the order of the text. One with regions spans the ops in those."""
    steps: dict[Operation, range] = {}

    def number(op: Operation, start: int) -> int:
        stop = start + 1
        for region in () if isinstance(op, kernel.KernelOp) else op.regions:
            for inner in (each for inner_block in region.blocks for each in inner_block.ops):
                stop = number(inner, stop)
        steps[op] = range(start, stop)
        return stop

    start = 0
    for op in block.ops:
        start = number(op, start)
    return steps


def _extent(user: Operation, alloc: kernel.AllocOp) -> Operation:
    """The outermost loop that may come back to `user` for the same buffer, or else `user`."""
    extent = op = user
    while op.parent is not alloc.parent and (parent := op.parent_op()) is not None:
        op = parent
        extent = extent if isinstance(op, scf.IfOp) else op
    return extent


def lifetimes_in(block: Block) -> dict[kernel.AllocOp, range]:
    """From the first op that touches a buffer to the last, by their numbers in the text."""
    steps = _steps(block)
    lifetimes = {op: range(0) for op in steps if isinstance(op, kernel.AllocOp)}
    for op in steps:
        for operand in () if isinstance(op, kernel.ViewOp) else op.operands:
            if isinstance(alloc := kernel.root_of(operand).owner, kernel.AllocOp):
                span = steps[_extent(op, alloc)]
                so_far = lifetimes[alloc] or span
                lifetimes[alloc] = range(min(so_far.start, span.start), max(so_far.stop, span.stop))
    return lifetimes


def _plan(block: Block) -> None:
    lifetimes = lifetimes_in(block)
    steps = max((lifetime.stop for lifetime in lifetimes.values()), default=0)
    arena, slots = Occupancy(steps), Occupancy(steps)
    sizes = {
        alloc: ceil_div(kernel.layout_of(alloc.result).bytes, kernel.ALIGNMENT) * kernel.ALIGNMENT
        for alloc in lifetimes
    }
    for alloc in sorted(sizes, key=lambda alloc: typical(sizes[alloc]), reverse=True):
        if isinstance(size := sizes[alloc], int):
            alloc.at = IntegerAttr(arena.take_lowest(lifetimes[alloc], size), i64)
        else:
            alloc.slot = IntegerAttr(slots.take_lowest(lifetimes[alloc], 1), i64)
