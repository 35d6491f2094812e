"""Writing constants to a safetensors file, with one of them in memory at a time."""

import hashlib
import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from math import prod
from pathlib import Path

import numpy as np

from ...dialects import ms
from ...dialects.diagnostics import source_name
from ...dialects.ms.constants.weights import safetensors_dtype
from ..names import UniqueNames

_METADATA = "__metadata__"
_OUR_MARK = {_METADATA: {"producer": "ms-opt"}}
_ALIGNMENT = 64


@dataclass(frozen=True)
class Weight:
    """A constant's data, with the files that it is read from."""

    data: ms.TensorData
    files: tuple[ms.WeightsFile, ...]

    def array(self) -> ms.Array:
        return self.data.array(self.files)


class WeightTable:
    """Gives each distinct constant a readable key of its own."""

    def __init__(self) -> None:
        self.weights: dict[str, Weight] = {}
        self._keys: dict[Weight, str] = {}
        self._unique = UniqueNames([_METADATA], separator=".")

    def add(self, op: ms.ConstantOp, part: ms.TensorData | None = None) -> str:
        """Its data, or a part that this is derived from."""
        weight = Weight(part or op.data, ms.weights_files(op))
        if weight not in self._keys:
            name = _stored_name(weight.data) or source_name(op) or op.result.name_hint
            key = self._unique(name or "weight")
            self.weights[key], self._keys[weight] = weight, key
        return self._keys[weight]


def _stored_name(data: ms.TensorData) -> str | None:
    if isinstance(data, ms.Derived):
        return next(filter(None, map(_stored_name, data.operands)), None)
    return data.name if isinstance(data, ms.Stored) else None


def write_safetensors(path: Path, weights: Mapping[str, Weight]) -> str:
    """Writes the file, and returns its fingerprint."""
    digest = hashlib.sha256()
    with path.open("wb") as file:
        for piece in _pieces(weights):
            file.write(piece)
            digest.update(piece)
    return digest.hexdigest()[:32]


def _pieces(weights: Mapping[str, Weight]) -> Iterator[bytes | memoryview]:
    # The format allows no padding. With the widest types first, every tensor is aligned.
    order = sorted(weights, key=lambda key: -weights[key].data.dtype.itemsize)
    header: dict[str, object] = dict(_OUR_MARK)
    end = 0
    for key in order:
        data = weights[key].data
        start, end = end, end + prod(data.shape) * data.dtype.itemsize
        dtype = safetensors_dtype(data.dtype)
        header[key] = {"dtype": dtype, "shape": data.shape, "data_offsets": (start, end)}
    text = json.dumps(header).encode()
    text += b" " * (-(8 + len(text)) % _ALIGNMENT)
    yield len(text).to_bytes(8, "little") + text
    for key in order:
        yield np.ascontiguousarray(weights[key].array()).reshape(-1).view(np.uint8).data


def was_written_by_us(path: Path) -> bool:
    """Whether `write_safetensors` made this file."""
    mark = json.dumps(_OUR_MARK).encode().removesuffix(b"}")
    with path.open("rb") as file:
        return file.read(8 + len(mark))[8:] == mark
