"""MindSpore's own exports of its layers and functions, from models/mindir_layers."""

import io
import tarfile
from collections import defaultdict
from functools import cache

import numpy as np

from ms_opt.importers.mindir.schema import model_class
from tests.support.paths import MODELS

ARCHIVE = MODELS / "mindir_layers/exports.tar.xz"


@cache
def exports():
    """The content of each file, by case and name."""
    found = defaultdict(dict)
    with tarfile.open(ARCHIVE) as archive:
        for entry in archive:
            case, name = entry.name.split("/")
            found[case][name] = archive.extractfile(entry).read()
    return dict(found)


def unpack(case, folder):
    """The path of a case's model, its inputs and its recorded outputs."""
    files = exports()[case]
    path = folder / "model.mindir"
    path.write_bytes(files["model.mindir"])
    recorded = files["inputs.npz"], files.get("mindspore.npz") or files["torch.npz"]
    return path, *(list(np.load(io.BytesIO(content)).values()) for content in recorded)


def exported_ops():
    models = (model_class().FromString(files["model.mindir"]) for files in exports().values())
    return {primitive.op_type for model in models for primitive in model.primitives}
