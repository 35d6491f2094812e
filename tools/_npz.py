"""A model's inputs and outputs as `.npz` files."""

import warnings
import zlib
from collections.abc import Mapping, Sequence
from io import BytesIO
from lzma import LZMAError
from math import prod
from pathlib import Path
from tokenize import TokenError
from zipfile import BadZipFile, ZipFile, ZipInfo

from numpy.lib import format as npy

from .. import support
from ..runtime._files import read_bytes
from ..runtime._inputs import Input
from ..support._arrays import Array, check_inputs
from ..support._outputs import output_file

_DAMAGE = (
    *(BadZipFile, EOFError, LZMAError, OSError, RuntimeError, zlib.error),
    *(OverflowError, SyntaxError, TokenError, TypeError, ValueError),
)
"""How a damaged archive shows, and how a damaged header does, which is a Python literal."""


def read_inputs(path: Path, inputs: Sequence[Input]) -> list[Array]:
    """The arrays of a file, in the order and the types of the inputs."""
    arrays = _in_order(_read_arrays(path), [spec.name for spec in inputs], path)
    try:
        return check_inputs(inputs, arrays)
    except ValueError as error:
        raise support.MsOptError(f"{path}: {error}") from None


def _read_arrays(path: Path) -> dict[str, Array]:
    """The arrays by name. Nothing is unpickled."""
    try:
        with ZipFile(BytesIO(read_bytes(path))) as archive:
            return {
                member.filename.removesuffix(".npy"): _read_member(archive, member)
                for member in archive.infolist()
            }
    except _DAMAGE as error:
        raise support.MsOptError(f"{path} is not an .npz file of numbers: {error}") from None


def _read_member(archive: ZipFile, member: ZipInfo) -> Array:
    """NumPy takes the memory that a header asks for, so that is checked first."""
    with archive.open(member) as file, warnings.catch_warnings(action="ignore"):
        is_first_version = npy.read_magic(file) == (1, 0)
        read_header = npy.read_array_header_1_0 if is_first_version else npy.read_array_header_2_0
        shape, _, dtype = read_header(file)
        if dtype.hasobject:
            raise ValueError(f"{member.filename} holds pickled objects")
        if not 0 <= prod(shape) * dtype.itemsize <= member.file_size:
            raise ValueError(f"{member.filename} is too short for the shape {list(shape)}")
        file.seek(0)
        return npy.read_array(file, allow_pickle=False)


def _in_order(arrays: Mapping[str, Array], names: Sequence[str], path: Path) -> list[Array]:
    """The array for each input: the one of its name, or else the one of its position."""
    keys = [
        name if name in arrays or f"input{index}" in names else f"input{index}"
        for index, name in enumerate(names)
    ]
    problems: list[str] = []
    if missing := [f'"{name}"' for name, key in zip(names, keys, strict=True) if key not in arrays]:
        problems.append(f"it has no array for the input {' or '.join(missing)}")
    if unused := [f'"{key}"' for key in arrays if key not in keys]:
        problems.append(f"no input takes its array {' or '.join(unused)}")
    if problems:
        raise support.MsOptError(
            f"{path}: {', and '.join(problems)}; "
            f"the inputs are {', '.join(names) or 'none'} (or input0, input1... by position)"
        )
    return [arrays[key] for key in keys]


def without_bf16(array: Array) -> Array:
    return array.astype("float32") if array.dtype.name == "bfloat16" else array


def write_arrays(path: Path, prefix: str, arrays: Sequence[Array]) -> None:
    """Saves them as `<prefix>0`, `<prefix>1` and so on."""
    with output_file(path) as target, target.open("wb") as file, ZipFile(file, "w") as archive:
        for index, array in enumerate(arrays):
            with archive.open(f"{prefix}{index}.npy", "w", force_zip64=True) as member:
                npy.write_array(member, without_bf16(array), allow_pickle=False)
