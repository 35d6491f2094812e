"""Arrays, and the check of a call's arguments.

That check is copied into generated NumPy modules, so it may use nothing else of ours.
"""

from collections.abc import Sequence
from typing import Any

import ml_dtypes
import numpy as np
from numpy.typing import ArrayLike, NDArray

Array = NDArray[Any]
DType = np.dtype[Any]
Shape = tuple[int, ...]


def dtype_named(name: str) -> DType:
    return np.dtype(ml_dtypes.bfloat16 if name == "bfloat16" else name)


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
    if x.shape != shape and (
        x.ndim != len(shape)
        or [n for m, n in zip(x.shape, shape, strict=True) if n not in (None, m)]
    ):
        wanted = str(list(shape)).replace("None", "?")
        raise ValueError(f"the shape must be {wanted}, but is {list(x.shape)}")
    if x.dtype == dtype and x.flags.c_contiguous and x.flags.aligned:
        return x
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
