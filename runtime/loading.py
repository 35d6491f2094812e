"""From a file of any supported kind to a verified module."""

import os
from collections.abc import Sequence
from pathlib import Path

from xdsl.dialects.builtin import ModuleOp

from .. import importers
from ..dialects import ms
from ..dialects.diagnostics import MsOptError, describe, source_name, verify_module
from ..dialects.ms.core.function import sole_return
from ..importers.common.graph import NOTHING_TO_KEEP
from ..importers.common.shapes import resolve_input_shapes
from ..importers.text.reading import decode, parse
from ..support.files import read_bytes
from ..support.places import place
from ..transforms.specialize import specialize
from .inputs import Input, InputShapes, Signature, checked_shapes
from .pipeline import new_context


def load_module(
    path: str | os.PathLike[str],
    input_shapes: InputShapes | None = None,
    *,
    keep: Sequence[str] = (),
) -> ModuleOp:
    """Reads a `.mlir` file or imports a model, and verifies it.

    `keep` names tensors or nodes whose values follow the outputs.
    """
    path, input_shapes = Path(path), checked_shapes(input_shapes)
    with place(path):
        if is_text(path):
            module = parse(new_context(), decode(read_bytes(path), str(path)), str(path))
            verify_module(module)
            keep_values(module, keep)
            set_input_shapes(module, input_shapes)
        else:
            module = importers.import_model(path, input_shapes, keep=keep)
            verify_module(module)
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


def inputs_of(module: ModuleOp) -> tuple[Input, ...]:
    function = ms.entry_function(module)
    inputs: list[Input] = []
    for name, value in zip(ms.input_names(function), function.args, strict=True):
        if not ms.is_tensor(value):
            raise MsOptError(f'input "{name}" must be a tensor of numbers, but is {value.type}')
        inputs.append(Input(name, with_none(ms.shape_of(value)), ms.dtype_of(value)))
    return tuple(inputs)


def signature_of(module: ModuleOp) -> Signature:
    optional: dict[int, Input] = {}
    for op in ms.entry_function(module).walk():
        if isinstance(op, ms.OptionalInputOp):
            spec = Input(op.key, ms.shape_of(op.result), ms.dtype_of(op.result))
            others = [x.name for at, x in optional.items() if at != op.position]
            if optional.setdefault(op.position, spec) != spec or op.key in others:
                raise MsOptError(f"{describe(op)}: another input has that name or that position")
    return Signature(inputs_of(module), dict(sorted(optional.items())))


def with_none(shape: ms.Shape) -> tuple[int | None, ...]:
    return tuple(None if size == ms.DYNAMIC else size for size in shape)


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


def set_input_shapes(module: ModuleOp, input_shapes: InputShapes | None) -> None:
    """Gives inputs these shapes, and infers all types again."""
    if not input_shapes:
        return
    names = [spec.name for spec in inputs_of(module)]
    declared = [ms.shape_of(value) for value in ms.entry_function(module).args]
    specialize(module, resolve_input_shapes(names, declared, input_shapes))
    verify_module(module)
