"""`kernel-plan-memory`: places all temporaries in one arena."""

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import IntegerAttr, ModuleOp, i64
from xdsl.dialects.func import FuncOp
from xdsl.ir import Block
from xdsl.passes import ModulePass

from ...dialects import kernel


@dataclass(frozen=True)
class PlanMemoryPass(ModulePass):
    """Largest first, each buffer takes the lowest gap that is free for as long as it lives."""

    name = "kernel-plan-memory"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for function in op.ops:
            if isinstance(function, FuncOp) and not function.is_declaration:
                _plan(function.body.block)


def _lifetimes(block: Block) -> dict[kernel.AllocOp, range]:
    """From the first op that touches a buffer to the last. An op with regions is one step."""
    lifetimes: dict[kernel.AllocOp, range] = {}
    for step, outer in enumerate(block.ops):
        for op in outer.walk():
            if isinstance(op, kernel.AllocOp):
                lifetimes[op] = range(0)
            elif not isinstance(op, kernel.ViewOp):
                for operand in op.operands:
                    if isinstance(alloc := kernel.root_of(operand).owner, kernel.AllocOp):
                        so_far = lifetimes[alloc]
                        lifetimes[alloc] = range(so_far.start if so_far else step, step + 1)
    return lifetimes


def _size(alloc: kernel.AllocOp) -> int:
    return -(-kernel.layout_of(alloc.result).bytes // kernel.ALIGNMENT) * kernel.ALIGNMENT


def _plan(block: Block) -> None:
    lifetimes = _lifetimes(block)
    occupied: list[list[tuple[int, int]]] = [[] for _ in block.ops]
    for alloc in sorted(lifetimes, key=_size, reverse=True):
        size, offset = _size(alloc), 0
        for start, end in sorted({span for step in lifetimes[alloc] for span in occupied[step]}):
            if offset + size <= start:
                break
            offset = max(offset, end)
        alloc.at = IntegerAttr(offset, i64)
        for step in lifetimes[alloc]:
            occupied[step].append((offset, offset + size))
