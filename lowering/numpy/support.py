"""Functions that are copied into generated modules, so they may use nothing of ours."""

import hashlib
import json
from collections.abc import Generator, Mapping
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from ...dialects.ms import Array, DType


@contextmanager
def indexing(node: str) -> Generator[None]:
    """Names the node at which an index is out of range, or a size that the data gave is wrong."""
    try:
        yield
    except IndexError as error:
        raise IndexError(f"{node}: {error}") from None
    except ValueError as error:
        raise ValueError(f"{node}: {error}") from None


def asserted(condition: Array, node: str) -> Array:
    if not condition.all():
        raise ValueError(f"{node}: the condition is false")
    return condition


def check_size(left: int, relation: str, right: int, error: type[Exception], demand: str) -> None:
    if left > right or (relation == "==" and left < right):
        raise error(f"{demand}, but {left} {'!=' if relation == '==' else '>'} {right}")


def load_weights(path: Path, fingerprint: str, dtypes: Mapping[str, DType]) -> dict[str, Array]:
    """Maps the tensors of a safetensors file."""
    content = np.asarray(np.memmap(path, np.uint8, "r"))
    if not hashlib.sha256(content.data).hexdigest().startswith(fingerprint):
        raise ValueError(f"the weights in {path} do not belong to this model")
    start = 8 + int.from_bytes(content[:8].tobytes(), "little")
    header = json.loads(content[8:start].tobytes())
    del header["__metadata__"]
    weights: dict[str, Array] = {}
    for key, entry in header.items():
        first, last = entry["data_offsets"]
        raw = content[start:][first:last]
        weights[key] = raw.view(dtypes[entry["dtype"]]).reshape(entry["shape"])
    return weights
