"""Where a model's module comes from, for any shapes of its inputs."""

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from io import StringIO
from pathlib import Path
from typing import Protocol

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.printer import Printer

from ..dialects import ms
from ..dialects.diagnostics import MsOptError, verify_module
from ..dialects.ms.builders import UnknownSizeError
from ..importers.common.files import depends_on_code, files_read
from ..importers.common.shapes import resolve_input_shapes
from ..importers.readers import declared_inputs
from ..importers.text.reading import parse
from ..support.places import place
from ..transforms.convert_nnrt_to_ms import ConvertNnrtToMsPass
from ..transforms.specialize import bind_optional_inputs, specialize
from .inputs import Input, InputShapes, Signature
from .loading import (
    is_text,
    keep_values,
    load_module,
    require_weights,
    set_input_shapes,
    signature_of,
    with_none,
)
from .pipeline import new_context


class Source(Protocol):
    """It can be pickled, which copies no weights that lie in files."""

    signature: Signature
    path: Path | None

    def module(self, shapes: Sequence[ms.Shape], optional: Sequence[str] = ()) -> ModuleOp:
        """A new module, free of `nnrt` ops. It takes inputs of these shapes, then the optional."""
        ...


def open_source(
    model: str | os.PathLike[str] | ModuleOp,
    input_shapes: InputShapes | None,
    keep: Sequence[str] = (),
) -> Source:
    if isinstance(model, ModuleOp):
        verify_module(model)
        keep_values(module := model.clone(), keep)
        set_input_shapes(module, input_shapes)
        return Loaded(signature_of(module), None, module)
    path = Path(model)
    try:
        module = load_module(path, input_shapes, keep=keep)
    except UnknownSizeError:
        return _ImportedPerShape(path, input_shapes, keep)
    with place(path):
        require_weights(module)
        return Loaded(signature_of(module), path, module)


def open_file(
    path: Path, input_shapes: InputShapes, keep: Sequence[str]
) -> tuple[Source, dict[Path, str | None]]:
    """Also gives the fingerprint of each file that was read, or None if more may be read later."""
    with files_read() as read:
        with suppress(OSError, MsOptError):  # Opening it will say what is wrong.
            if is_text(path):
                read[path.absolute()] = ms.WeightsFile.at(path)
        source = open_source(path, input_shapes, keep)
        for op in source.template.walk() if isinstance(source, Loaded) else ():
            if op.__module__.partition(".")[0] not in ("ms_opt", "xdsl"):
                depends_on_code(op)
    if not isinstance(source, Loaded):
        return source, dict.fromkeys(read)
    if is_text(path):
        read |= {file.path: file.pinned() for file in ms.weights_files(source.template)}
    return source, {name: file.fingerprint for name, file in read.items()}


@dataclass
class Loaded:
    signature: Signature
    path: Path | None
    template: ModuleOp

    def module(self, shapes: Sequence[ms.Shape], optional: Sequence[str] = ()) -> ModuleOp:
        module = self.template.clone()
        bind_optional_inputs(module, optional)
        specialize(
            module, [*shapes, *map(ms.shape_of, ms.entry_function(module).args[len(shapes) :])]
        )
        if list(shapes) != [spec.shape for spec in self.signature.required]:
            verify_module(module)
        ConvertNnrtToMsPass().apply(Context(), module)
        return module

    def __reduce__(self) -> tuple[object, ...]:
        """As text, since pickling would recurse along the ops."""
        pinned = [file.pinned() for file in ms.weights_files(self.template)]
        ms.set_weights_files(module := self.template.clone(), pinned)
        Printer(text := StringIO(), print_debuginfo=True).print_op(module)
        return _parsed, (self.signature, self.path, text.getvalue())


def _parsed(signature: Signature, path: Path | None, text: str) -> Loaded:
    return Loaded(signature, path, parse(new_context(), text, "<pickle>"))


class _ImportedPerShape:
    """A model with a node that cannot be imported until a dynamic size is known."""

    def __init__(self, path: Path, input_shapes: InputShapes | None, keep: Sequence[str]) -> None:
        declared = declared_inputs(path)
        names, shapes = [each.name for each in declared], [each.type.shape for each in declared]
        with place(path):
            shapes = resolve_input_shapes(names, shapes, input_shapes)
        required = tuple(
            Input(each.name, with_none(shape), each.type.dtype)
            for each, shape in zip(declared, shapes, strict=True)
        )
        self.signature = Signature(required, {})
        self.path: Path | None = path
        self._file, self._keep = ms.WeightsFile.at(path), keep
        self._files = {self._file}

    def module(self, shapes: Sequence[ms.Shape], optional: Sequence[str] = ()) -> ModuleOp:
        for file in self._files:
            if ms.WeightsFile.at(file.path) != file:
                raise MsOptError(f"{file.path} has changed since the model was compiled")
        names = (spec.name for spec in self.signature.required)
        module = load_module(
            self._file.path, dict(zip(names, shapes, strict=True)), keep=self._keep
        )
        bind_optional_inputs(module, optional)
        self._files.update(ms.weights_files(module))
        return module
