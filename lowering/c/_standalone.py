"""Writes a model as a folder of C that needs nothing of ours."""

import hashlib
import os
import re
from collections.abc import Sequence
from pathlib import Path
from string import Template

from xdsl.dialects.builtin import ModuleOp

from ...dialects import kernel
from ...dialects.diagnostics import MsOptError
from ...dialects.ms._types import element_type, show
from ..kernels import lower
from ._library import library_source
from ._program import c_string, print_program

_TEMPLATES = Path(__file__).parent / "templates"

_MAGIC = b"ms-opt weights 1"
"""The file starts with this and the SHA-256 of the rest, padded to one alignment."""


def write_c(module: ModuleOp, directory: str | os.PathLike[str], prefix: str = "model") -> None:
    """Writes `model.c`, `model.h`, `model.weights` and an example `main.c`.

    The shapes of `module` must be static; it is left as it is. Every name in the header starts
    with `prefix`, so that several models can be linked into one program.
    """
    if not re.fullmatch(r"(?!(?i:ms|vec)(_|$))[A-Za-z][A-Za-z0-9_]*", prefix):
        raise MsOptError(
            f"the prefix {prefix!r} must be a C identifier that starts with a letter, "
            "and whose first word is not ms or vec"
        )
    lower(module := module.clone())
    program, folder = print_program(module), Path(directory)
    folder.mkdir(parents=True, exist_ok=True)
    header, offsets = _write_weights(program.weights, folder / "model.weights")
    fields = {
        "prefix": prefix,
        "PREFIX": prefix.upper(),
        "library": library_source(),
        "program": program.source,
        "summary": "\n".join(
            f" *   {kind} {i}: {element_type(layout.dtype)}{show(layout.shape)} {c_string(name)}"
            for kind, tensors in (("input", program.inputs), ("output", program.outputs))
            for i, (name, layout) in enumerate(tensors)
        ),
        "input_count": len(program.inputs),
        "output_count": len(program.outputs),
        "inputs": _describe(program.inputs, prefix),
        "outputs": _describe(program.outputs, prefix),
        "arena_bytes": program.arena_bytes,
        "weights_bytes": offsets[-1],
        "weights_header": ", ".join(map(str, header)),
        "weight_offsets": ", ".join(map(str, offsets)),
    }
    for name in ("model.h", "model.c", "main.c"):
        template = Template((_TEMPLATES / name).read_text(encoding="utf-8"))
        (folder / name).write_text(template.substitute(fields), encoding="utf-8")


def _write_weights(weights: Sequence[kernel.ConstantOp], path: Path) -> tuple[bytes, list[int]]:
    """Gives the header, and where each weight starts and the last one ends."""
    digest, offsets = hashlib.sha256(), [kernel.ALIGNMENT]
    with path.open("wb") as file:
        file.seek(kernel.ALIGNMENT)
        for weight in weights:
            raw = weight.array().reshape(-1).view("u1").data
            for part in (raw, bytes(-len(raw) % kernel.ALIGNMENT)):
                file.write(part)
                digest.update(part)
            offsets.append(file.tell())
        file.seek(0)
        file.write(header := (_MAGIC + digest.digest()).ljust(kernel.ALIGNMENT, b"\0"))
    return header, offsets


def _describe(tensors: Sequence[tuple[str, kernel.Layout]], prefix: str) -> str:
    def row(name: str, layout: kernel.Layout) -> str:
        sizes = ", ".join(map(str, layout.shape))
        shape = f"(const int64_t[]){{{sizes}}}" if sizes else "NULL"
        dtype = f"{prefix}_{layout.dtype.name}".upper()
        return (
            f"    {{{c_string(name)}, {dtype}, {len(layout.shape)}, {shape}, {layout.bytes}u}},\n"
        )

    return "".join(row(*tensor) for tensor in tensors)
