"""Giving a model's inputs static shapes, and every value the type that follows."""

from collections.abc import Sequence

from xdsl.builder import Builder
from xdsl.dialects import scf
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import CallOp, FuncOp
from xdsl.ir import Block, Operation
from xdsl.pattern_rewriter import PatternRewriter
from xdsl.rewriter import InsertPoint, Rewriter
from xdsl.utils.exceptions import VerifyException

from ...dialects import ms
from ...dialects.diagnostics import MsOptError, describe
from ..inline import adopt_upstream_ops
from ..rewrite.driver import apply_patterns
from .control_flow import FoldConstantAssert, retype, specialize_control_flow

__all__ = ["bind_optional_inputs", "resolve_sizes", "specialize"]


def specialize(module: ModuleOp, shapes: Sequence[ms.Shape]) -> None:
    """Gives the entry function's inputs these shapes, in place.

    One walk in order infers types, folds what is computed from shapes, makes dynamic ops static
    and inlines the branches that this decides.
    """
    adopt_upstream_ops(module)
    function = ms.entry_function(module)
    is_same = list(map(ms.shape_of, function.args)) == list(map(tuple, shapes))
    if is_same and not _count_dynamic_ops(function):
        return
    inputs = zip(function.args, shapes, strict=True)
    retype(function.args, [ms.tensor(shape, ms.dtype_of(x)) for x, shape in inputs])
    if _Specializer().function(function):
        apply_patterns(module, [])


def bind_optional_inputs(module: ModuleOp, given: Sequence[str] = ()) -> None:
    """Appends the `given` ones to the entry function's inputs. The others take their defaults."""
    function = ms.entry_function(module)
    if not (ops := [op for op in function.walk() if isinstance(op, ms.OptionalInputOp)]):
        return
    names, types = ms.input_names(function), {op.key: op.result.type for op in ops}
    inputs = {key: function.body.block.insert_arg(types[key], len(function.args)) for key in given}
    for op in ops:
        Rewriter.replace_op(op, (), (inputs.get(op.key, op.default),))
    ms.set_input_names(function, [*names, *given])
    _Specializer().function(function)
    apply_patterns(module, [])


def resolve_sizes(module: ModuleOp) -> bool:
    """Makes static the dynamic ops whose sizes are known, and says if there were any.

    Functions that are called are left alone, because their result types might change.
    """
    functions = [op for op in module.ops if isinstance(op, FuncOp) and _count_dynamic_ops(op)]
    if not functions:
        return False
    called = {op.callee.string_value() for op in module.walk() if isinstance(op, CallOp)}
    roots = (function for function in functions if function.sym_name.data not in called)
    return sum(map(_resolve_within, roots)) > 0


def _resolve_within(function: FuncOp) -> bool:
    before = _count_dynamic_ops(function)
    _Specializer().function(function)
    return _count_dynamic_ops(function) < before


def _count_dynamic_ops(function: FuncOp) -> int:
    return sum(isinstance(op, ms.DynamicOp) for op in function.walk())


class _Specializer:
    def __init__(self) -> None:
        self._resolved = False

    def function(self, function: FuncOp) -> bool:
        """Says whether anything was folded, which leaves dead ops."""
        for block in function.body.blocks:
            self.block(block)
        function.update_function_type()
        return self._resolved

    def block(self, block: Block) -> None:
        for op in list(block.ops):
            if isinstance(op, ms.GraphKernelOp):
                retype(op.body.block.args, op.operand_types)
                self.block(op.body.block)
                retype(op.results, op.terminator.operand_types)
            elif isinstance(op, scf.IfOp | scf.WhileOp):
                specialize_control_flow(op, self.block)
            elif op.regions:
                for inner in [inner for region in op.regions for inner in region.blocks]:
                    self.block(inner)
            elif isinstance(op, ms.InferredOp) and op.operands:
                try:
                    Rewriter.replace_op(op, rebuilt := op.rebuilt())
                    self._fold(rebuilt)
                except VerifyException as error:
                    raise MsOptError(f"with these input shapes, {describe(op)}: {error}") from None

    def _fold(self, op: Operation) -> None:
        b = ms.GraphBuilder(Builder(InsertPoint.before(op)), op.location)
        if isinstance(op, ms.DynamicOp):
            value = op.resolve(b)
        elif isinstance(op, ms.AssertOp):
            return FoldConstantAssert().match_and_rewrite(op, PatternRewriter(op))
        else:
            data = ms.fold(op) if _may_give_sizes(op) else None
            value = None if data is None else b(ms.ConstantOp(data))
        if value is not None:
            Rewriter.replace_op(op, (), (value,))
            self._resolved = True


def _may_give_sizes(op: Operation) -> bool:
    """Weights are left to the passes. They are the constants that are not written in the IR."""
    return all(
        isinstance(x.owner, ms.ConstantOp) and not isinstance(x.owner.data, ms.Stored)
        for x in op.operands
    )
