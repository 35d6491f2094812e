"""From a file of any supported kind to a verified module."""

import os
from collections.abc import Generator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp

from .. import importers
from ..dialects import ms
from ..dialects.diagnostics import MsOptError, describe, source_name, verify_module
from ..dialects.ms.core.function import declared_axes, name_outputs, output_axes, sole_return
from ..dialects.ms.core.types import with_none
from ..dialects.ms.sizes.calls import CallSizes
from ..importers.common.graph import NOTHING_TO_KEEP
from ..importers.common.shapes import resolve_input_shapes, with_dims
from ..importers.text.reading import decode, parse
from ..support.errors import InputSizeError
from ..support.files import read_bytes
from ..support.places import place
from ..transforms.specialize import specialize
from .inputs import Input, InputShapes, Output, Signature, checked_dims, checked_shapes
from .pipeline import new_context


def load_module(
    path: str | os.PathLike[str],
    input_shapes: InputShapes | None = None,
    *,
    keep: Sequence[str] = (),
    dims: Mapping[str, int] | None = None,
) -> ModuleOp:
    """Reads a `.mlir` file or imports a model, and verifies it.

    `keep` names tensors or nodes whose values follow the outputs. `dims` fixes sizes by name.
    """
    path, input_shapes, dims = Path(path), checked_shapes(input_shapes), checked_dims(dims)
    with place(path):
        if is_text(path):
            module = parse(new_context(), decode(read_bytes(path), str(path)), str(path))
            verify_module(module)
            keep_values(module, keep)
            set_input_shapes(module, input_shapes, dims)
        else:
            module = import_shaped(path, input_shapes, dims, keep)
            verify_module(module)
    return module


def import_shaped(
    path: Path, input_shapes: InputShapes, dims: Mapping[str, int], keep: Sequence[str] = ()
) -> ModuleOp:
    """An importer stops at a node that the shapes do not fit. That may lie in a branch which no
    call takes, or be an input's fault, and giving the shapes after the import tells which."""
    try:
        return importers.import_model(path, input_shapes, keep=keep, dims=dims)
    except MsOptError as error:
        if not input_shapes and not dims:
            raise
        try:
            module = importers.import_model(path, keep=keep)
            set_input_shapes(module, input_shapes, dims)
        except MsOptError as other:
            raise (other if isinstance(other, InputSizeError) else error) from None
        return module


def keep_values(module: ModuleOp, names: Sequence[str]) -> None:
    """Adds to the outputs the last op of each source node, or else the only value of that name."""
    for name in names:
        function = ms.entry_function(module)
        end, ops = sole_return(function), function.body.block.ops
        of_node = [op.results for op in ops if source_name(op) == name]
        hinted = [x for op in ops for x in op.results if x.name_hint == name.removeprefix("%")]
        if not of_node and len(hinted) != 1:
            cause = "several values have that name" if hinted else NOTHING_TO_KEEP
            raise MsOptError(f'cannot keep "{name}": {cause}')
        end.operands = [*end.operands, *(of_node[-1] if of_node else hinted)]
        function.update_function_type()
        name_outputs(function, {len(end.operands) - len(of_node[-1] if of_node else hinted): name})


def inputs_of(module: ModuleOp) -> tuple[Input, ...]:
    function = ms.entry_function(module)
    inputs: list[Input] = []
    described = ms.input_names(function), function.args, ms.input_axes(function)
    for name, value, axes in zip(*described, strict=True):
        if not ms.is_tensor(value):
            raise MsOptError(f'input "{name}" must be a tensor of numbers, but is {value.type}')
        inputs.append(Input.with_dims(name, labels(ms.dims_of(value), axes), ms.dtype_of(value)))
    return tuple(inputs)


def signature_of(module: ModuleOp) -> Signature:
    optional: dict[int, Input] = {}
    for op in ms.entry_function(module).walk():
        if isinstance(op, ms.OptionalInputOp):
            spec = Input(op.key, ms.shape_of(op.result), ms.dtype_of(op.result))
            others = [x.name for at, x in optional.items() if at != op.position]
            if optional.setdefault(op.position, spec) != spec or op.key in others:
                raise MsOptError(f"{describe(op)}: another input has that name or that position")
    return Signature(inputs_of(module), dict(sorted(optional.items())), outputs_of(module))


def labels(sizes: ms.Dims, named: ms.Dims) -> list[int | str]:
    """The numbers among the sizes, and the others under their names."""
    pairs = zip(with_none(sizes), named, strict=True)
    return [str(name) if size is None else size for size, name in pairs]


def outputs_of(module: ModuleOp) -> tuple[Output, ...]:
    function = ms.entry_function(module)
    described = ms.output_names(function), function.function_type.outputs, output_axes(function)
    return tuple(
        Output.with_dims(name, labels(ms.dims_of(x), axes), ms.dtype_of(x))
        for name, x, axes in zip(*described, strict=True)
        if ms.is_tensor(x)
    )


def is_text(path: Path) -> bool:
    """Whether this names IR, and not a model to import."""
    suffix = path.suffix.lower()
    if suffix != ".mlir" and suffix not in importers.EXTENSIONS:
        known = ", ".join([".mlir", *importers.EXTENSIONS])
        if not os.path.exists(path):
            raise MsOptError(f"cannot read {path}: No such file or directory")
        raise MsOptError(f"cannot tell the format of {path}: its name must end in one of {known}")
    return suffix == ".mlir"


def require_weights(module: ModuleOp) -> None:
    """Has weights that are missing or foreign show now, and not after the passes."""
    for file in ms.weights_files(module):
        file.content()


def set_input_shapes(
    module: ModuleOp, input_shapes: InputShapes | None, dims: Mapping[str, int] | None = None
) -> None:
    """Gives inputs these shapes and these named sizes, and infers all types again."""
    if not input_shapes and not dims:
        return
    function, names = ms.entry_function(module), [spec.name for spec in inputs_of(module)]
    shapes = resolve_input_shapes(names, list(map(ms.shape_of, function.args)), input_shapes)
    if dims:
        shapes = with_dims(names, declared_axes(function), shapes, dims)
    with blaming_inputs(function, shapes):
        specialize(module, shapes)
    verify_module(module)


@contextmanager
def blaming_inputs(function: FuncOp, shapes: Sequence[ms.Shape]) -> Generator[None]:
    """Names of axes may lie. But if a node fails too, a name with two sizes is the likely cause."""
    axes = ms.input_axes(function)
    try:
        yield
    except MsOptError:
        CallSizes(ms.input_names(function), axes, axes).bind(shapes)
        raise
