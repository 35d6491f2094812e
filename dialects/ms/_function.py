"""A model is a function: how it is found in a module, and how its inputs are named."""

from collections.abc import Sequence

from xdsl.dialects.builtin import ArrayAttr, BytesAttr, DictionaryAttr, ModuleOp, StringAttr
from xdsl.dialects.func import FuncOp

from ..diagnostics import MsOptError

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


def input_names(function: FuncOp) -> list[str]:
    """Each input's name in the source model, or else in the text, or else `input<position>`."""
    names: list[str] = []
    for index, argument in enumerate(function.args):
        given = function.arg_attrs.data[index].data.get(_NAME) if function.arg_attrs else None
        if isinstance(given, BytesAttr):  # How xDSL reads a non-ASCII string back.
            given = StringAttr(given.data.decode(errors="replace"))
        fallback = argument.name_hint or f"input{index}"
        names.append(given.data if isinstance(given, StringAttr) else fallback)
    return names


def set_input_names(function: FuncOp, names: Sequence[str]) -> None:
    function.arg_attrs = ArrayAttr(DictionaryAttr({_NAME: StringAttr(name)}) for name in names)
