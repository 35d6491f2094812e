"""Writes a model as a folder of C that needs nothing of ours."""

import hashlib
import os
import re
import zlib
from collections.abc import Iterable, Mapping
from itertools import chain
from pathlib import Path
from string import Template

import numpy as np
from xdsl.dialects.builtin import ModuleOp

from ...dialects import kernel, ms
from ...dialects.diagnostics import MsOptError
from ...dialects.ms.constants.weights import weights_paths
from ...support.outputs import spare_weights, staged_folder
from ...support.weight_formats import weight_format
from ...transforms.legalize.state import lift_state
from ..kernels import lower
from .interface import Ranges, interface_fields
from .library import library_for, standalone_library
from .program import print_program

C_FILES = ("model.h", "model.c", "main.c", "model.weights")

_TEMPLATES = Path(__file__).parent / "templates"

_MAGIC = b"ms-opt weights 1"
"""The file starts with this and the SHA-256 of the rest, padded to one alignment."""


def check_prefix(prefix: str) -> None:
    if not re.fullmatch(r"(?!(?i:ms|vec)(_|$))[A-Za-z][A-Za-z0-9_]*", prefix):
        raise MsOptError(
            f"the prefix {prefix!r} must be a C identifier that starts with a letter, "
            "and whose first word is not ms or vec"
        )
    header = (_TEMPLATES / "model.h").read_text(encoding="utf-8")
    taken = set(re.findall(r"\w+", standalone_library()))
    for field, rest in re.findall(r"\$\{(prefix|PREFIX)\}(\w+)", header):
        if (name := (prefix.upper() if field.isupper() else prefix) + rest) in taken:
            raise MsOptError(f"the prefix {prefix!r} gives the name {name}, which the kernels use")


def write_c(
    module: ModuleOp,
    directory: str | os.PathLike[str],
    prefix: str = "model",
    *,
    weights: str = "f32",
    dims: Ranges | None = None,
) -> None:
    """Writes `model.c`, `model.h`, `model.weights` and an example `main.c`: all, or none.

    `module` is left as it is. Every name in the header starts with `prefix`, so that several models
    can be linked into one program. `weights="bf16"` rounds the matrices to half their size. `dims`
    gives the least and the most of each dynamic size, by name.
    """
    check_prefix(prefix)
    folder = Path(directory)
    spare_weights("the module", weights_paths(module), *(folder / name for name in C_FILES))
    with staged_folder(folder) as stage:
        write_program(module.clone(), stage, "model", prefix, weights, dims or {})
        fill_template("main.c", stage / "main.c", prefix, {})


def write_program(
    module: ModuleOp, folder: Path, stem: str, prefix: str, weights: str, dims: Ranges
) -> list[ms.Shape]:
    """Consumes the module, and writes its three files. Gives the largest shape of each output."""
    initial = [constant.array() for constant in lift_state(module).values()]
    lower(module, weights=weight_format(weights))
    program = print_program(module)
    interface, largest = interface_fields(program, len(initial), dims, prefix)
    arrays = chain((weight.array() for weight in program.weights), initial)
    header, crc, offsets = _write_weights(arrays, folder / f"{stem}.weights")
    fields = {
        "stem": stem,
        "library": library_for(program.source),
        "program": program.source,
        **interface,
        "parameter_count": len(initial),
        "state_bytes": offsets[-1] - offsets[-1 - len(initial)],
        "weights_bytes": offsets[-1],
        "weights_header": ", ".join(map(str, header)),
        "weights_crc": hex(crc),
        "weight_offsets": ", ".join(map(str, offsets)),
    }
    for suffix in ("h", "c"):
        fill_template(f"model.{suffix}", folder / f"{stem}.{suffix}", prefix, fields)
    return largest


def fill_template(name: str, path: Path, prefix: str, fields: Mapping[str, object]) -> None:
    template = Template((_TEMPLATES / name).read_text(encoding="utf-8"))
    text = template.substitute(fields, prefix=prefix, PREFIX=prefix.upper())
    path.write_text(text, encoding="utf-8")


def _write_weights(weights: Iterable[ms.Array], path: Path) -> tuple[bytes, int, list[int]]:
    """Gives the header, the CRC-32 of the rest, and where each weight starts and the last ends."""
    digest, crc, offsets = hashlib.sha256(), 0, [kernel.ALIGNMENT]
    with path.open("wb") as file:
        file.seek(kernel.ALIGNMENT)
        for weight in weights:
            raw = np.ascontiguousarray(weight).reshape(-1).view("u1").data
            for part in (raw, bytes(-len(raw) % kernel.ALIGNMENT)):
                file.write(part)
                digest.update(part)
                crc = zlib.crc32(part, crc)
            offsets.append(file.tell())
        file.seek(0)
        file.write(header := (_MAGIC + digest.digest()).ljust(kernel.ALIGNMENT, b"\0"))
    return header, crc, offsets
