"""Making a model that writes parameters a pure function, so that back ends need no state ops."""

from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation, SSAValue
from xdsl.rewriter import Rewriter

from ...dialects import ms
from ...dialects.diagnostics import MsOptError, describe
from ...dialects.ms.core.function import sole_return
from ..decompose import Decompose
from ..inline import adopt_upstream_ops
from ..rewrite.driver import apply_patterns
from ..specialize import bind_optional_inputs

_StateOp = (
    ms.ParameterOp | ms.InitialStateOp | ms.LoadOp | ms.AssignOp | ms.UpdateStateOp | ms.DependOp
)


def lift_state(module: ModuleOp) -> dict[str, ms.ConstantOp]:
    """Removes the entry function's state ops, and gives each assigned parameter's initial value.

    In that order, the function gains an input for the value that each has before a call, and a
    result for the value after it. The caller keeps them, so a call that fails changes none.
    Optional inputs that are still unbound take their defaults.
    """
    adopt_upstream_ops(module)
    bind_optional_inputs(module)
    function = ms.entry_function(module)
    ops = [op for op in function.walk() if isinstance(op, _StateOp)]
    if not ops:
        return {}
    apply_patterns(module, [Decompose(keep=lambda op: not isinstance(op, ms.GraphKernelOp))])
    ops = [op for op in ops if function.is_ancestor(op)]  # Unused ones are gone now.
    end = sole_return(function)
    names, initial = ms.input_names(function), _initial_values(function)
    current: dict[str, SSAValue] = {key: constant.result for key, constant in initial.items()}
    written = dict.fromkeys(_key(op, function) for op in ops if isinstance(op, ms.AssignOp))
    for key in written:
        current[key] = function.body.block.insert_arg(current[key].type, len(function.args))

    for op in ops:
        if isinstance(op, ms.LoadOp):
            op.result.replace_all_uses_with(current[_key(op, function)])
        elif isinstance(op, ms.AssignOp | ms.DependOp):
            op.result.replace_all_uses_with(op.value)
            if isinstance(op, ms.AssignOp):
                current[_key(op, function)] = op.value
    for op in reversed(ops):
        _erase(op)
    end.operands = [*end.operands, *(current[key] for key in written)]
    function.update_function_type()
    ms.set_input_names(function, [*names, *written])
    return {key: initial[key] for key in written}


def _initial_values(function: FuncOp) -> dict[str, ms.ConstantOp]:
    initial: dict[str, ms.ConstantOp] = {}
    for op in function.walk():
        if isinstance(op, ms.ParameterOp):
            first = initial.setdefault(op.key, op.constant)
            if first.data != op.constant.data:
                raise MsOptError(f'{describe(op)}: "{op.key}" already has another initial value')
    return initial


def _key(op: ms.LoadOp | ms.AssignOp, function: FuncOp) -> str:
    """The name of the parameter that `op` reads or writes."""
    source = op.parameter.owner
    while isinstance(source, ms.DependOp):
        source = source.value.owner
    if op.parent_op() is not function or not isinstance(source, ms.ParameterOp):
        raise MsOptError(
            f"{describe(op)} must stand directly in @{function.sym_name.data}, "
            "and take the result of an ms.parameter"
        )
    return source.key


def _erase(op: Operation) -> None:
    if (use := op.results[0].first_use) is not None:
        raise MsOptError(
            f"{describe(use.operation)} takes {op.results[0].type}, which only state ops can"
        )
    Rewriter.erase_op(op)
