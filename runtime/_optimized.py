"""Imported models of static shape, kept in the cache as the standard passes leave them."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from importlib.metadata import version
from io import StringIO
from os.path import isfile, realpath
from pathlib import Path

from xdsl.dialects.builtin import UNKNOWN_LOC, FileLineColLoc, ModuleOp
from xdsl.printer import Printer

from .. import dialects, importers, transforms
from ..dialects import ms
from ..dialects.diagnostics import MsOptError
from ..importers._files import files_read
from ._c_cache import UnwritableCache, cached, code_version, find
from ._files import naming
from ._inputs import Input, inputs_of, static_shapes
from ._pipeline import apply_passes, new_context
from ._source import Source, open_source
from ._text import parse


@dataclass
class Optimized:
    """A source that needs no more passes."""

    inputs: tuple[Input, ...]
    path: Path | None
    template: ModuleOp

    def module(self, shapes: Sequence[ms.Shape]) -> ModuleOp:
        return self.template.clone()


def open_optimized(path: Path, input_shapes: Mapping[str, ms.Shape]) -> Source:
    """An `Optimized`, unless the model is text or has dynamic shapes."""
    if path.suffix.lower() not in importers.EXTENSIONS or not isfile(path):
        return open_source(path, input_shapes)
    code = code_version(dialects.__file__, importers.__file__, transforms.__file__, __file__)
    key = [code, version("onnx"), str(path.absolute()), repr(input_shapes)]
    # With no entry, or any trouble with one, the model is imported and speaks for itself.
    with suppress(OSError, MsOptError):
        if saved := _find_module(key, path):
            module = _read(saved)
            return Optimized(inputs_of(module), path, module)

    with files_read() as files:
        source = open_source(path, input_shapes)
    if any(None in spec.shape for spec in source.inputs):
        return source
    with naming(path):
        module = source.module(static_shapes(source.inputs))
        apply_passes(module, transforms.standard_pipeline())
    names, model = json.dumps(list(map(str, files))), files[path.absolute()]
    with suppress(UnwritableCache):
        cached(key + _contents(files), ".mlir", lambda new: new.write_bytes(_text(module)))
        cached([*key, str(model.fingerprint)], ".json", lambda new: new.write_text(names))
    return Optimized(source.inputs, path, module)


def _find_module(key: list[str], path: Path) -> Path | None:
    """One entry lists the files that the model leads to, and their contents name the other."""
    if (listing := find([*key, str(ms.WeightsFile.at(path).fingerprint)], ".json")) is None:
        return None
    names = map(Path, json.loads(listing.read_bytes()))
    files = {name: ms.WeightsFile.at(Path(realpath(name))) for name in names if name.is_file()}
    return find(key + _contents(files), ".mlir")


def _contents(files: Mapping[Path, ms.WeightsFile]) -> list[str]:
    return [f"{realpath(name)} {file.fingerprint}" for name, file in files.items()]


def _text(module: ModuleOp) -> bytes:
    Printer(text := StringIO(), print_debuginfo=True).print_op(module)
    return text.getvalue().encode()


def _read(saved: Path) -> ModuleOp:
    module = parse(new_context(), saved.read_bytes().decode(), saved.name)
    # Parsing gives an op without a location its place in the entry, which no message should name.
    for op in module.walk():
        if isinstance(op.location, FileLineColLoc) and op.location.filename.data == saved.name:
            op.location = UNKNOWN_LOC
    return module
