"""Lowering to a Python module that needs only NumPy."""

from pathlib import Path

from xdsl.dialects.builtin import ModuleOp

from .._safetensors import write_safetensors
from ._emitter import emit

__all__ = ["write_numpy"]


def write_numpy(module: ModuleOp, directory: Path) -> None:
    """Writes `model.py` and, if there are weights, `model.py.safetensors`.

    The shapes of the module must be static. It is not modified.
    """
    program = emit(module)
    directory.mkdir(parents=True, exist_ok=True)
    weights = directory / "model.py.safetensors"
    stored = (
        (weights.name, write_safetensors(weights, program.weights)) if program.weights else None
    )
    (directory / "model.py").write_text(program.standalone_source(stored), encoding="utf-8")
