"""`convert-ms-to-kernel`: chooses a kernel for each op or group of ops, and a buffer for it."""

from collections.abc import Sequence
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects import scf
from xdsl.dialects.builtin import ArrayAttr, DictionaryAttr, ModuleOp, UnitAttr
from xdsl.dialects.func import FuncOp, ReturnOp
from xdsl.dialects.tensor import CastOp
from xdsl.ir import Block, Operation, Region, SSAValue
from xdsl.passes import ModulePass
from xdsl.rewriter import Rewriter

from ...dialects import kernel, ms
from ...dialects.ms.core.function import declared_axes, set_input_axes, sole_return
from ...dialects.ms.core.regions import is_condition
from ...dialects.ms.ops.symbolic import bound_symbols
from ...transforms.fold_constants import FoldZerosLike
from ...transforms.legalize.state import lift_state
from ...transforms.rewrite.driver import apply_patterns
from .buffers import Buffer, Lowering
from .control_flow import lower_if, lower_while
from .epilogue import WithEpilogue
from .hoist import hoist_slices
from .in_place import elide_copies
from .legalize import LegalizePass
from .loops import group_loops
from .refusal import refusal
from .rules import RULES, product_from
from .sums import ExpandAddN


@dataclass(frozen=True)
class ConvertMsToKernelPass(ModulePass):
    """Turns the entry function, whose sizes may be symbolic, into kernels on buffers."""

    name = "convert-ms-to-kernel"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        lift_state(op)
        LegalizePass().apply(ctx, op)
        apply_patterns(op, [FoldZerosLike(), ExpandAddN()])
        hoist_slices((function := ms.entry_function(op)).body.block)
        Rewriter.replace_op(function, _convert(function))


def _convert(function: FuncOp) -> FuncOp:
    end = sole_return(function)
    tensors = (*function.args, *end.operands)
    types = [kernel.Layout.dense(ms.dims_of(x), ms.dtype_of(x)).type for x in tensors]
    s = Lowering(Block(arg_types=types))
    inputs, outputs = s.block.args[: len(function.args)], s.block.args[len(function.args) :]
    for tensor, argument in zip(function.args, inputs, strict=True):
        argument.name_hint = tensor.name_hint
        s.buffers[tensor] = Buffer.whole(argument)
    for index, output in enumerate(outputs):
        output.name_hint = f"output{index}"
    results = zip(end.operands, map(Buffer.whole, outputs), strict=True)
    _lower_block(function.body.block, s, list(results))
    s.block.add_op(ReturnOp())
    elide_copies(s.concat_copies)

    lowered = FuncOp(function.sym_name.data, (types, ()), Region(s.block))
    ms.set_input_names(lowered, ms.input_names(function))
    marks = [DictionaryAttr({kernel.OUTPUT: UnitAttr()})] * len(outputs)
    set_input_axes(lowered, declared_axes(function))
    lowered.arg_attrs = ArrayAttr([*(lowered.arg_attrs or ()), *marks])
    lowered.attributes = dict(function.attributes)
    return lowered


def _lower_block(block: Block, s: Lowering, results: Sequence[tuple[SSAValue, Buffer]]) -> None:
    """A result, and whatever it is a reshape of, can be computed in the buffer that it goes to.

    Not so if only a guard makes their sizes equal, as that may be checked too late.
    """
    for tensor, output in results:
        s.outputs.setdefault(tensor, output.root)
        count = ms.count_of(tensor)
        while isinstance(op := tensor.owner, ms.ReshapeOp) and ms.count_of(op.input) == count:
            tensor = op.input
            s.outputs.setdefault(tensor, output.root)
    _lower_ops(block, s)
    for tensor, output in results:
        if ms.count_of(tensor) and s[tensor].root is not output.root:
            s.copy(s[tensor], output)


def _is_guard(op: Operation) -> bool:
    return isinstance(op, ms.AssertOp) and bool(op.misfit)


def _lower_ops(block: Block, s: Lowering) -> None:
    """A group of ops is lowered where its last op stands, when all its operands are ready."""
    products: dict[Operation, WithEpilogue] = {}
    for op in list(block.ops):
        if op not in products and (product := product_from(op, products)) is not None:
            products |= dict.fromkeys(product.ops, product)
    loops = group_loops(block, products)
    s.has_late_sizes = any(_is_guard(op) or bound_symbols(op) for op in block.ops)

    for op in list(block.ops)[:-1]:
        s.location = op.location
        if op in products:
            if op is products[op].ops[-1]:
                products[op].lower(s)
        elif op in loops:
            if op is loops[op].root:
                loops[op].lower(s)
        elif rule := next((RULES[base] for base in type(op).__mro__ if base in RULES), None):
            rule(op, s)
        elif isinstance(op, scf.IfOp):
            lower_if(op, s, _lower_block)
        elif isinstance(op, scf.WhileOp):
            lower_while(op, s, _lower_block)
        elif not is_condition(op) and not isinstance(op, CastOp):  # Their users look through them.
            raise refusal(op, " has no C kernel")
