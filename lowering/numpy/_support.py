"""Functions that are copied into generated modules, so they may use nothing of ours."""

import hashlib
import json
from collections.abc import Generator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from ...dialects.ms import Array, DType

InputTable = Sequence[tuple[str, Sequence[int | None], DType]]
"""The name, shape and type of each input. A size of None stands for any."""


def check_inputs(inputs: InputTable, arrays: Sequence[ArrayLike]) -> list[Array]:
    """The arrays, contiguous and of the inputs' types. Raises ValueError if they do not fit."""
    if len(arrays) != len(inputs):
        names = ", ".join(name for name, _, _ in inputs) or "none"
        raise ValueError(f"got {len(arrays)} arrays, but the inputs are: {names}")
    checked: list[Array] = []
    for (name, shape, dtype), array in zip(inputs, arrays, strict=True):
        try:
            checked.append(convert(np.asarray(array), shape, dtype))
        except ValueError as error:
            raise ValueError(f'input "{name}": {error}') from None
    return checked


def convert(x: Array, shape: Sequence[int | None], dtype: DType) -> Array:
    """Floats may be rounded, and integers may change width. Nothing may overflow."""
    if x.ndim != len(shape) or any(n not in (None, m) for m, n in zip(x.shape, shape, strict=True)):
        wanted = str(list(shape)).replace("None", "?")
        raise ValueError(f"the shape must be {wanted}, but is {list(x.shape)}")
    kinds = {"f" if t.name == "bfloat16" else t.kind.replace("u", "i") for t in (x.dtype, dtype)}
    if len(kinds) > 1:
        raise ValueError(f"the element type must be {dtype.name}, but is {x.dtype.name}")
    with np.errstate(all="ignore"):
        y = np.require(x, dtype, ["C_CONTIGUOUS", "ALIGNED"])
    if x.dtype != dtype:
        lost = np.isfinite(x) & ~np.isfinite(y) if kinds == {"f"} else x != y
        if lost.any():
            raise ValueError(f"the value {x[lost][0]} does not fit in {dtype.name}")
    return y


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
