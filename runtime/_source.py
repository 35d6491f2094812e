"""Where a model's module comes from, for any shapes of its inputs."""

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp

from ..dialects import ms
from ..dialects.diagnostics import MsOptError, verify_module
from ..dialects.ms._spellings import UnknownSizeError
from ..importers._files import files_read
from ..importers._readers import declared_inputs
from ..importers._shapes import resolve_input_shapes
from ..transforms.convert_nnrt_to_ms import ConvertNnrtToMsPass
from ..transforms.specialize import specialize
from ._files import naming
from ._inputs import Input, InputShapes
from ._loading import inputs_of, is_text, load_module, require_weights, set_input_shapes, with_none


class Source(Protocol):
    inputs: tuple[Input, ...]
    path: Path | None

    def module(self, shapes: Sequence[ms.Shape]) -> ModuleOp:
        """A new module, free of `nnrt` ops, whose inputs have these shapes."""
        ...


def open_source(
    model: str | os.PathLike[str] | ModuleOp, input_shapes: InputShapes | None
) -> Source:
    if isinstance(model, ModuleOp):
        verify_module(model)
        set_input_shapes(module := model.clone(), input_shapes)
        return Loaded(inputs_of(module), None, module)
    path = Path(model)
    try:
        module = load_module(path, input_shapes)
    except UnknownSizeError:
        return _ImportedPerShape(path, input_shapes)
    with naming(path):
        require_weights(module)
        return Loaded(inputs_of(module), path, module)


def open_file(path: Path, input_shapes: InputShapes) -> tuple[Source, dict[Path, str | None]]:
    """Also gives the fingerprint of each file that was read, or None if more may be read later."""
    with files_read() as read:
        with suppress(OSError, MsOptError):  # Opening it will say what is wrong.
            if is_text(path):
                read[path.absolute()] = ms.WeightsFile.at(path)
        source = open_source(path, input_shapes)
    if not isinstance(source, Loaded):
        return source, dict.fromkeys(read)
    if is_text(path):
        read |= {file.path: file.pinned() for file in ms.weights_files(source.template)}
    return source, {name: file.fingerprint for name, file in read.items()}


@dataclass
class Loaded:
    inputs: tuple[Input, ...]
    path: Path | None
    template: ModuleOp

    def module(self, shapes: Sequence[ms.Shape]) -> ModuleOp:
        module = self.template.clone()
        specialize(module, shapes)
        if list(shapes) != [spec.shape for spec in self.inputs]:
            verify_module(module)
        ConvertNnrtToMsPass().apply(Context(), module)
        return module


class _ImportedPerShape:
    """A model with a node that cannot be imported until a dynamic size is known."""

    def __init__(self, path: Path, input_shapes: InputShapes | None) -> None:
        declared = declared_inputs(path)
        names, shapes = [each.name for each in declared], [each.type.shape for each in declared]
        with naming(path):
            shapes = resolve_input_shapes(names, shapes, input_shapes)
        self.inputs = tuple(
            Input(each.name, with_none(shape), each.type.dtype)
            for each, shape in zip(declared, shapes, strict=True)
        )
        self.path: Path | None = path
        self._file = ms.WeightsFile.at(path)
        self._files = {self._file}

    def module(self, shapes: Sequence[ms.Shape]) -> ModuleOp:
        for file in self._files:
            if ms.WeightsFile.at(file.path) != file:
                raise MsOptError(f"{file.path} has changed since the model was compiled")
        by_name = {spec.name: shape for spec, shape in zip(self.inputs, shapes, strict=True)}
        module = load_module(self._file.path, by_name)
        self._files.update(ms.weights_files(module))
        return module
