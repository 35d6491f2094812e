"""Models, the forms in which users have them, and seeded mutants of each file of those."""

import io
import random
import re
import tarfile
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import onnx
from xdsl.printer import Printer

from ms_opt.dialects.diagnostics import MsOptError
from ms_opt.exporters.text.saving import save_modules
from ms_opt.runtime import load_module
from tests.mutation.edits import edited

SUFFIXES = (".mindir", ".mlir", ".ms", ".onnx")
LARGEST_MODEL = 200_000


@dataclass(frozen=True, eq=False)
class Case:
    """The files of one model. The first is the model itself."""

    origin: str
    files: dict[str, bytes]

    @property
    def model(self):
        return next(iter(self.files))

    def write(self, folder):
        for name, content in self.files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(content)
        return folder / self.model


def cases_in(folders, largest=LARGEST_MODEL):
    """The small models in these folders, and in their archives."""
    paths = sorted(path for folder in folders for path in Path(folder).rglob("*") if path.is_file())
    cases = (case for path in paths for case in _cases(path, largest))
    return [case for case in cases if 0 < len(case.files[case.model]) <= largest]


def _cases(path, largest):
    if path.suffix in SUFFIXES and path.stat().st_size <= largest:
        beside = [*path.parent.glob("inputs.npz"), *path.parent.glob(f"{path.stem}_variables/*")]
        beside += [
            *path.parent.glob(f"{path.name}?data"),
            *path.parent.glob(f"{path.stem}.safetensors"),
        ]
        files = {f"model{path.suffix}": path.read_bytes()}
        files |= {str(file.relative_to(path.parent)): file.read_bytes() for file in sorted(beside)}
        yield Case(str(path), files)
    elif path.name == "ops.npz":
        with np.load(path) as arrays:
            for key in filter(lambda key: key.endswith("/model"), arrays):
                yield Case(f"{path}:{key}", {"model.ms": arrays[key].tobytes()})
    elif path.name.endswith(".tar.xz"):
        with tarfile.open(path) as archive:
            for entry in filter(lambda entry: entry.name.endswith(".mindir"), archive):
                content = archive.extractfile(entry).read()
                yield Case(f"{path}:{entry.name}", {"model.mindir": content})


def mutant(cases, seed):
    """A case with one file changed, and the name of that file.

    Each format has the same share. Within it, small models are the likelier, as they are quicker.
    """
    rng = random.Random(seed)
    model = rng.choice(sorted({case.model for case in cases}))
    alike = [case for case in cases if case.model == model]
    (case,) = rng.choices(alike, [1 / (len(case.files[model]) + 2000) for case in alike])
    form = rng.choices([None, "custom", "generic", "external"], [10, 4, 2, 1])[0]
    if form == "external" and model == "model.onnx":
        case = _with_external_data(case)
    elif form in ("custom", "generic"):
        with suppress(MsOptError):
            case = _as_text(case, form == "generic")
    names = [name for name, content in case.files.items() if content]
    shares = [12 if name == case.model else 1 if name.endswith(".npz") else 4 for name in names]
    (name,) = rng.choices(names, shares)
    return Case(case.origin, case.files | {name: edited(rng, name, case.files[name])}), name


@cache
def _as_text(case, generic):
    """Without the fingerprint of its weights, which would turn away every mutant of them."""

    def render(modules):
        text = io.StringIO()
        Printer(text, print_generic_format=generic, print_debuginfo=False).print_op(modules[0])
        return re.sub(r', "[0-9a-f]{32}">', ">", text.getvalue())

    def save(model, folder):
        save_modules([load_module(model)], folder / "model.mlir", render)

    return _converted(case, save)


@cache
def _with_external_data(case):
    def save(model, folder):
        options = {"save_as_external_data": True, "location": "weights", "size_threshold": 0}
        onnx.save(onnx.load(model), folder / "model.onnx", **options)

    return _converted(case, save)


def _converted(case, save):
    with TemporaryDirectory() as old, TemporaryDirectory() as new:
        save(case.write(Path(old)), Path(new))
        files = {path.name: path.read_bytes() for path in sorted(Path(new).iterdir())}
    inputs = {name: content for name, content in case.files.items() if name.endswith(".npz")}
    return Case(case.origin, files | inputs)
