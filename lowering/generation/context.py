"""What a step would compute alike for every token moves into a function that runs once."""

from collections.abc import Sequence, Set

from xdsl.dialects.builtin import StringAttr
from xdsl.dialects.func import FuncOp, ReturnOp
from xdsl.ir import Block, BlockArgument, Operation, Region, SSAValue
from xdsl.rewriter import InsertPoint, Rewriter

from ...dialects import ms
from ...dialects.ms.sizes.dims import symbols_in

START = "start"


def split_context(step: FuncOp, context: Sequence[BlockArgument], own: Set[str]) -> None:
    """`@start` takes these inputs, and gives what the step then takes in their place.

    `own` names the symbols that change from step to step.
    """
    block, names = step.body.block, dict(zip(step.args, ms.input_names(step), strict=True))
    start = Block(arg_types=[x.type for x in context])
    moved: dict[SSAValue, SSAValue] = dict(zip(context, start.args, strict=True))
    once = set[Operation]()
    for op in list(block.ops):
        if _runs_once(op, moved, own):
            for x in op.operands:
                if x not in moved and isinstance(constant := x.owner, Operation):
                    start.add_op(constant.clone(moved))
            start.add_op(op.clone(moved))
            once.add(op)
    computed = (x for x in moved if not isinstance(x.owner, ms.ConstantOp))
    passed = [x for x in computed if any(use.operation not in once for use in x.uses)]
    start.add_op(ReturnOp(*(moved[x] for x in passed)))

    first = next(op.cache for op in block.ops if isinstance(op, ms.CacheAppendOp))
    for index, x in enumerate(passed):
        new = block.insert_arg(x.type, list[SSAValue](block.args).index(first))
        x.replace_all_uses_with(new)
        names[new], new.name_hint = f"context{index}", "context"
    for op in list(reversed(block.ops)):
        if op in once or (isinstance(op, ms.ConstantOp) and not op.result.uses):
            Rewriter.erase_op(op)
    for x in context:
        block.erase_arg(x)
    step.update_function_type()
    step.sym_name, step.arg_attrs = StringAttr("main"), None
    ms.set_input_names(step, [names[x] for x in step.args])
    function = FuncOp(START, (start.arg_types, [x.type for x in passed]), Region(start))
    ms.set_input_names(function, [names[x] for x in context])
    Rewriter.insert_op(function, InsertPoint.after(step))


def _runs_once(op: Operation, moved: dict[SSAValue, SSAValue], own: Set[str]) -> bool:
    if not isinstance(op, ms.TensorOp | ms.GuardOp):
        return False
    symbols = {name for sizes in op.symbolic_attributes().values() for name in symbols_in(*sizes)}
    computed = [x for x in op.operands if not isinstance(x.owner, ms.ConstantOp)]
    return (
        bool(symbols or computed) and symbols.isdisjoint(own) and all(x in moved for x in computed)
    )
