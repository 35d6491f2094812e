"""Giving a model's inputs static or symbolic shapes, and every value the type that follows."""

from collections.abc import Sequence

from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import CallOp, FuncOp
from xdsl.rewriter import Rewriter

from ...dialects import ms
from ..inline import adopt_upstream_ops
from ..rewrite.driver import apply_patterns
from .control_flow import retype
from .guards import given_sizes
from .walk import Specializer

__all__ = ["bind_optional_inputs", "resolve_sizes", "specialize"]


def specialize(module: ModuleOp, shapes: Sequence[ms.Shape]) -> None:
    """Gives the entry function's inputs these shapes, in place. `DYNAMIC` leaves a size as it is.

    One walk in order infers types, folds what is computed from shapes, makes dynamic ops static
    and inlines the branches that this decides.
    """
    adopt_upstream_ops(module)
    function = ms.entry_function(module)
    is_same = list(map(ms.shape_of, function.args)) == list(map(tuple, shapes))
    if is_same and not _count_dynamic_ops(function):
        return
    bindings, dims = given_sizes(function, shapes)
    inputs = zip(function.args, dims, strict=True)
    retype(function.args, [ms.tensor(shape, ms.dtype_of(x)) for x, shape in inputs])
    if Specializer(bindings).function(function):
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
    Specializer().function(function)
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
    Specializer().function(function)
    return _count_dynamic_ops(function) < before


def _count_dynamic_ops(function: FuncOp) -> int:
    return sum(isinstance(op, ms.DynamicOp) for op in function.walk())
