"""Giving a model's inputs static shapes, and every value the type that follows."""

from collections.abc import Sequence

from xdsl.dialects.builtin import ModuleOp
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
    for argument, shape in zip(function.args, shapes, strict=True):
        Rewriter.replace_value_with_new_type(argument, ms.tensor(shape, ms.dtype_of(argument)))
    for op in list(function.walk()):
        if isinstance(op, ms.InferredOp) and op.operands:
            try:
                Rewriter.replace_op(op, op.rebuilt())
            except VerifyException as error:
                raise MsOptError(f"with these input shapes, {describe(op)}: {error}") from None
    function.update_function_type()
