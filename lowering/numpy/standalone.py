"""Writes a model as a Python module that needs nothing of ours."""

import os
from pathlib import Path

from xdsl.dialects.builtin import ModuleOp

from ...dialects.ms.constants.weights import weights_paths
from ...exporters.text.safetensors import write_safetensors
from ...support.outputs import spare_weights, staged_folder
from .emitter import emit

NUMPY_FILES = _SOURCE, _WEIGHTS = "model.py", "model.py.safetensors"


def write_numpy(module: ModuleOp, directory: str | os.PathLike[str]) -> None:
    """Writes `model.py` and, if there are weights, `model.py.safetensors`: both, or neither.

    The module is not modified. If it has dynamic axes, the code takes any size for them.
    """
    folder = Path(directory)
    spare_weights("the module", weights_paths(module), *(folder / name for name in NUMPY_FILES))
    program = emit(module)
    with staged_folder(folder) as stage:
        weights = program.weights
        stored = (_WEIGHTS, write_safetensors(stage / _WEIGHTS, weights)) if weights else None
        (stage / _SOURCE).write_text(program.standalone_source(stored), encoding="utf-8")
