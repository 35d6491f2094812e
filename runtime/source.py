"""Where a model's module comes from, for any shapes of its inputs."""

import os
from collections.abc import Mapping, Sequence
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
from ..dialects.ms.core.function import believed
from ..importers.common.control_flow import OTHER_RANK
from ..importers.common.files import depends_on_code, files_read
from ..importers.common.graph import axes_of, input_sizes
from ..importers.readers import declared_inputs
from ..importers.text.reading import parse
from ..lowering.generation import lower_to_step, part_of
from ..support.errors import ChangedFileError
from ..support.places import place
from ..transforms.convert_nnrt_to_ms import ConvertNnrtToMsPass
from ..transforms.inline import adopt_upstream_ops
from ..transforms.legalize.sizes import settle_sizes
from ..transforms.specialize import bind_optional_inputs, specialize
from .inputs import Input, InputShapes, Output, Signature, static_shapes
from .loading import (
    blaming_inputs,
    inputs_of,
    is_text,
    keep_values,
    labels,
    load_module,
    outputs_of,
    require_weights,
    set_input_shapes,
    signature_of,
)
from .pipeline import new_context


class Source(Protocol):
    """It can be pickled, which copies no weights that lie in files."""

    signature: Signature
    path: Path | None

    def module(self, shapes: Sequence[ms.Shape] | None, optional: Sequence[str] = ()) -> ModuleOp:
        """A new module, free of `nnrt` ops. It takes inputs of these shapes, then the optional.

        Without shapes, its dynamic sizes are symbolic.
        """
        ...


def open_source(
    model: str | os.PathLike[str] | ModuleOp,
    input_shapes: InputShapes | None,
    keep: Sequence[str] = (),
    dims: Mapping[str, int] | None = None,
) -> Source:
    if isinstance(model, ModuleOp):
        verify_module(model)
        keep_values(module := model.clone(), keep)
        set_input_shapes(module, input_shapes, dims)
        return Loaded(signature_of(module), None, module)
    path = Path(model)
    try:
        module = load_module(path, input_shapes, keep=keep, dims=dims)
    except UnknownSizeError:
        return _ImportedPerShape(path, input_shapes, keep, dims)
    with place(path):
        require_weights(module)
        loaded = Loaded(signature_of(module), path, module)
    asserted = (op.misfit for op in module.walk() if isinstance(op, ms.AssertOp))
    if not is_text(path) and OTHER_RANK in asserted:
        loaded.exact = _ImportedPerShape(path, input_shapes, keep, dims)
    return loaded


def open_file(
    path: Path,
    input_shapes: InputShapes,
    keep: Sequence[str],
    dims: Mapping[str, int],
    part: str | None,
) -> tuple[Source, dict[Path, str | None]]:
    """Also gives the fingerprint of each file that was read, or None if more may be read later."""
    with files_read() as read:
        with suppress(OSError, MsOptError):  # Opening it will say what is wrong.
            if is_text(path):
                read[path.absolute()] = ms.WeightsFile.at(path)
        source = open_source(path, input_shapes, keep, dims)
        if part is not None:
            module = part_of(step_module(source), part)
            source = Loaded(signature_of(module), path, module)
        for op in source.template.walk() if isinstance(source, Loaded) else ():
            if op.__module__.partition(".")[0] not in ("ms_opt", "xdsl"):
                depends_on_code(op)
    if not isinstance(source, Loaded):
        return source, dict.fromkeys(read)
    if is_text(path):
        read |= {file.path: file.pinned() for file in ms.weights_files(source.template)}
    return source, {name: file.fingerprint for name, file in read.items()}


def step_module(decoder: Source) -> ModuleOp:
    """A new module, with the functions that `derive-kv-cache` gives."""
    with place(decoder.path):
        module = decoder.template.clone() if isinstance(decoder, Loaded) else decoder.module(None)
        lower_to_step(module)
        verify_module(module)
    return module


def general_module(source: Source) -> ModuleOp:
    """For the shapes that the inputs have: static ones, or symbolic."""
    inputs = source.signature.required
    is_dynamic = any(None in spec.shape for spec in inputs)
    return source.module(None if is_dynamic else static_shapes(inputs))


def static_module(source: Source) -> ModuleOp:
    """Each dynamic size of an input must follow from those that are fixed."""
    inputs = source.signature.required
    if any(None in spec.shape for spec in inputs):
        with suppress(MsOptError):
            inputs = inputs_of(source.module(None))
    return source.module(static_shapes(inputs))


@dataclass
class Loaded:
    signature: Signature
    path: Path | None
    template: ModuleOp
    exact: Source | None = None
    """Serves exact shapes, if the import had to assume which branch the sizes take."""

    def module(self, shapes: Sequence[ms.Shape] | None, optional: Sequence[str] = ()) -> ModuleOp:
        if shapes is not None and self.exact is not None:
            return self.exact.module(shapes, optional)
        module = self.template.clone()
        bind_optional_inputs(module, optional)
        if shapes is not None:
            function = ms.entry_function(module)
            wanted = [*shapes, *map(ms.shape_of, function.args[len(shapes) :])]
            with blaming_inputs(function, wanted):
                specialize(module, wanted)
            if list(shapes) != [spec.shape for spec in self.signature.required]:
                verify_module(module)
        ConvertNnrtToMsPass().apply(Context(), module)
        if shapes is None:
            adopt_upstream_ops(module)
            settle_sizes(module)
        return module

    def __reduce__(self) -> tuple[object, ...]:
        """As text, since pickling would recurse along the ops."""
        pinned = [file.pinned() for file in ms.weights_files(self.template)]
        ms.set_weights_files(module := self.template.clone(), pinned)
        Printer(text := StringIO(), print_debuginfo=True).print_op(module)
        return _parsed, (self.signature, self.path, text.getvalue(), self.exact)


def _parsed(signature: Signature, path: Path | None, text: str, exact: Source | None) -> Loaded:
    return Loaded(signature, path, parse(new_context(), text, "<pickle>"), exact)


class _ImportedPerShape:
    """A model with a node that cannot be imported until a dynamic size is known."""

    def __init__(
        self,
        path: Path,
        input_shapes: InputShapes | None,
        keep: Sequence[str],
        dims: Mapping[str, int] | None,
    ) -> None:
        declared = declared_inputs(path)
        with place(path):
            self._shapes = shapes = input_sizes(declared, input_shapes, dims or {})
        axes = believed([each.name for each in declared], axes_of(declared, shapes))
        required = tuple(
            Input.with_dims(each.name, labels(shape, named), each.type.dtype)
            for each, shape, named in zip(declared, shapes, axes, strict=True)
        )
        self.signature = Signature(required, {})
        self.path: Path | None = path
        self._file, self._keep = ms.WeightsFile.at(path), keep
        self._files = {self._file}

    def module(self, shapes: Sequence[ms.Shape] | None, optional: Sequence[str] = ()) -> ModuleOp:
        shapes = self._shapes if shapes is None else shapes
        for file in self._files:
            if ms.WeightsFile.at(file.path) != file:
                raise ChangedFileError(f"{file.path} has changed since the model was compiled")
        names = (spec.name for spec in self.signature.required)
        module = load_module(
            self._file.path, dict(zip(names, shapes, strict=True)), keep=self._keep
        )
        bind_optional_inputs(module, optional)
        self._files.update(ms.weights_files(module))
        outputs = (Output(x.name, (None,) * len(x.shape), x.dtype) for x in outputs_of(module))
        self.signature = self.signature._replace(outputs=tuple(outputs))
        return module
