"""A model is a function: how it is found in a module, and how its inputs are named."""

from collections import Counter
from collections.abc import Sequence

from xdsl.dialects.builtin import ArrayAttr, DictionaryAttr, ModuleOp, StringAttr
from xdsl.dialects.func import FuncOp, ReturnOp

from ...diagnostics import MsOptError
from .attributes import text_of

_NAME = "ms.name"


def entry_function(module: ModuleOp) -> FuncOp:
    """The function that a module runs as: `@main`, or else the only public one."""
    defined = [op for op in module.ops if isinstance(op, FuncOp) and not op.is_declaration]
    public = [op for op in defined if op.sym_visibility != StringAttr("private")]
    candidates = [op for op in defined if op.sym_name.data == "main"] or public
    if len(candidates) != 1:
        found = ", ".join(f"@{op.sym_name.data}" for op in candidates) or "none"
        raise MsOptError(f"a model needs @main or exactly one public function, but has {found}")
    return candidates[0]


def sole_return(function: FuncOp) -> ReturnOp:
    """The end of a function without branches, as back ends need it."""
    if len(function.body.blocks) != 1 or (end := function.get_return_op()) is None:
        raise MsOptError(f"@{function.sym_name.data} must be one block that ends in a return")
    return end


def input_names(function: FuncOp) -> list[str]:
    """Each input's name in the source model, or else in the text, or else `input<position>`.

    Inputs that would share a name go by position: xDSL keeps only the `x` of `%x` and `%x_1`.
    """
    names: list[str] = []
    for index, argument in enumerate(function.args):
        given = function.arg_attrs.data[index].data.get(_NAME) if function.arg_attrs else None
        fallback = argument.name_hint or f"input{index}"
        names.append(fallback if (name := text_of(given)) is None else name)
    counts = Counter(names)
    return [name if counts[name] == 1 else f"input{index}" for index, name in enumerate(names)]


def set_input_names(function: FuncOp, names: Sequence[str]) -> None:
    function.arg_attrs = ArrayAttr(DictionaryAttr({_NAME: StringAttr(name)}) for name in names)
