"""A model is a function: how it is found in a module, and how its inputs and outputs are named."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import cast

from xdsl.dialects.builtin import ArrayAttr, DictionaryAttr, ModuleOp, StringAttr
from xdsl.dialects.func import FuncOp, ReturnOp
from xdsl.ir import Attribute

from ...diagnostics import MsOptError
from ..sizes.dims import Dim, Dims, Symbolic, name_of, symbol, symbols_in, terms_of
from ..sizes.syntax import DimsAttr, symbol_name
from .attributes import text_of
from .types import DYNAMIC, dims_of, is_tensor

_NAME, _AXES, _OUTPUTS, _OUTPUT_AXES = "ms.name", "ms.axes", "ms.outputs", "ms.output_axes"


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
        given = _of_input(function, index).get(_NAME)
        fallback = argument.name_hint or f"input{index}"
        names.append(fallback if (name := text_of(given)) is None else name)
    counts = Counter(names)
    return [name if counts[name] == 1 else f"input{index}" for index, name in enumerate(names)]


def set_input_names(function: FuncOp, names: Sequence[str]) -> None:
    _set_on_inputs(function, _NAME, list(map(StringAttr, names)))


def output_names(function: FuncOp, count: int | None = None) -> list[str]:
    """Each output's name in the source model, or else `output<position>`."""
    listed = function.attributes.get(_OUTPUTS)
    items = cast(ArrayAttr[Attribute], listed).data if isinstance(listed, ArrayAttr) else ()
    given = dict(enumerate(map(text_of, items)))
    count = len(function.function_type.outputs) if count is None else count
    return [given.get(index) or f"output{index}" for index in range(count)]


def forget_outputs(function: FuncOp) -> None:
    """Drops the names that the source model gave to them, and to their axes."""
    for key in (_OUTPUTS, _OUTPUT_AXES):
        function.attributes.pop(key, None)


def name_outputs(function: FuncOp, names: Mapping[int, str]) -> None:
    """By position. An output whose name an earlier one has keeps the one that it had."""
    listed = output_names(function)
    for index, name in names.items():
        listed[index] = name if name and name not in listed else listed[index]
    if listed != output_names(function):
        function.attributes[_OUTPUTS] = ArrayAttr(map(StringAttr, listed))


def output_axes(function: FuncOp) -> list[Dims]:
    """For each output, its symbolic sizes, or else the source model's names for them."""
    listed = function.attributes.get(_OUTPUT_AXES)
    items = cast(ArrayAttr[Attribute], listed).data if isinstance(listed, ArrayAttr) else ()
    given = {index: x.data for index, x in enumerate(items) if isinstance(x, DimsAttr)}
    axes: list[Dims] = []
    for index, result in enumerate(function.function_type.outputs):
        typed = dims_of(result) if is_tensor(result) else ()
        named = given[index] if len(given.get(index, ())) == len(typed) > 0 else typed
        axes.append(tuple(m if n == DYNAMIC else n for n, m in zip(typed, named, strict=True)))
    return with_names(output_names(function), axes)


def set_output_axes(function: FuncOp, axes: Sequence[Dims]) -> None:
    if any(any(symbols_in(*dims)) for dims in axes):
        function.attributes[_OUTPUT_AXES] = ArrayAttr(map(DimsAttr, axes))


def input_dims(function: FuncOp) -> list[Dims]:
    return [dims_of(x) if is_tensor(x) else () for x in function.args]


def declared_axes(function: FuncOp, inputs: Sequence[Dims] | None = None) -> list[Dims]:
    """For each input, the sizes under the source model's names, or else those of `inputs`."""
    axes: list[Dims] = []
    for index, typed in enumerate(input_dims(function) if inputs is None else inputs):
        named = _of_input(function, index).get(_AXES)
        fits = isinstance(named, DimsAttr) and len(named.data) == len(typed)
        axes.append(cast(DimsAttr, named).data if fits else typed)
    return axes


def input_axes(function: FuncOp) -> list[Dims]:
    """For each input, a number or a symbolic size for every axis."""
    return believed(input_names(function), declared_axes(function))


def believed(inputs: Sequence[str], axes: Sequence[Dims]) -> list[Dims]:
    """Gives a name of its own to each dynamic axis whose size does not follow from named ones.

    Exporters write "past + 1" for an axis that has past + length, so no sum with a number does.
    """
    alone = {name_of(size) for dims in axes for size in dims}

    def follows(size: Dim) -> bool:
        is_number = not isinstance(size, Symbolic)
        return is_number or (set(symbols_in(size)) <= alone and () not in dict(terms_of(size)))

    return with_names(inputs, [tuple(n if follows(n) else DYNAMIC for n in dims) for dims in axes])


def with_names(inputs: Sequence[str], axes: Sequence[Dims]) -> list[Dims]:
    """Calls each dynamic axis that has no name `<input>_<axis>`."""
    taken = {name for dims in axes for name in symbols_in(*dims)}

    def new_symbol(name: str) -> Symbolic:
        while name in taken:
            name += "x"
        taken.add(name)
        return symbol(name)

    return [
        tuple(
            new_symbol(symbol_name(f"{name}_{axis}")) if size == DYNAMIC else size
            for axis, size in enumerate(dims)
        )
        for name, dims in zip(inputs, axes, strict=True)
    ]


def set_input_axes(function: FuncOp, axes: Sequence[Dims]) -> None:
    """Records the sizes of the inputs that have a named axis."""
    named = [DimsAttr(dims) if any(symbols_in(*dims)) else None for dims in axes]
    _set_on_inputs(function, _AXES, named)


def _of_input(function: FuncOp, index: int) -> Mapping[str, Attribute]:
    listed = function.arg_attrs.data if function.arg_attrs else ()
    return listed[index].data if index < len(listed) else {}


def _set_on_inputs(function: FuncOp, key: str, values: Sequence[Attribute | None]) -> None:
    attrs = [
        DictionaryAttr({**_of_input(function, index), **({} if x is None else {key: x})})
        for index, x in enumerate(values)
    ]
    function.arg_attrs = ArrayAttr(attrs) if any(each.data for each in attrs) else None
