"""Giving a model's inputs static shapes, and every value the type that follows."""

from collections.abc import Sequence

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.rewriter import Rewriter
from xdsl.utils.exceptions import VerifyException

from ..dialects import ms
from ..dialects.diagnostics import MsOptError, describe

__all__ = ["specialize"]


def specialize(module: ModuleOp, shapes: Sequence[ms.Shape]) -> None:
    """Gives the entry function's inputs these shapes, in place."""
    function = ms.entry_function(module)
    if list(map(ms.shape_of, function.args)) == list(map(tuple, shapes)):
        return
    inputs = zip(function.args, shapes, strict=True)
    _retype(function.args, [ms.tensor(shape, ms.dtype_of(x)) for x, shape in inputs])
    _infer_within(function)
    function.update_function_type()


def _infer_within(parent: Operation) -> None:
    for op in [op for region in parent.regions for block in region.blocks for op in block.ops]:
        if isinstance(op, ms.GraphKernelOp):
            _retype(op.body.block.args, op.operand_types)
            _infer_within(op)
            _retype(op.results, op.terminator.operand_types)
        elif op.regions:
            _infer_within(op)
        elif isinstance(op, ms.InferredOp) and op.operands:
            try:
                Rewriter.replace_op(op, op.rebuilt())
            except VerifyException as error:
                raise MsOptError(f"with these input shapes, {describe(op)}: {error}") from None


def _retype(values: Sequence[SSAValue], types: Sequence[Attribute]) -> None:
    for value, new_type in zip(tuple(values), types, strict=True):
        Rewriter.replace_value_with_new_type(value, new_type)
