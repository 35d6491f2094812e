"""A model's inputs and outputs in files: NumPy's, and those of ONNX's test data."""

import re
import warnings
import zlib
from collections.abc import Mapping, Sequence
from io import BytesIO
from lzma import LZMAError
from math import prod
from pathlib import Path
from tokenize import TokenError
from typing import IO
from zipfile import BadZipFile, ZipFile

from numpy.lib import format as npy

from .. import support
from ..runtime.inputs import Call, Signature
from ..support.arrays import Array
from ..support.contents import MODEL_EXTENSIONS
from ..support.files import read_bytes
from ..support.outputs import output_file

_POSITION = re.compile(r"(?:input|input_|arr_)(0|[1-9]\d{0,8})")

_DAMAGE = (
    *(BadZipFile, EOFError, LZMAError, OSError, RuntimeError, zlib.error),
    *(OverflowError, SyntaxError, TokenError, TypeError, ValueError),
)
"""How a damaged archive shows, and how a damaged header does, which is a Python literal."""


def read_inputs(paths: Sequence[Path], signature: Signature) -> Call:
    """The arrays of these files and folders, in the order and the types of the inputs."""
    where = ", ".join(map(str, paths))
    names = {spec.name for spec in (*signature.required, *signature.optional.values())}
    arrays: dict[str, Array] = {}
    for file in (file for path in paths for file in _files(path)):
        for key, array in _read(file, names, len(arrays)).items():
            if arrays.setdefault(key, array) is not array:
                raise support.MsOptError(f'{where}: there are two arrays "{key}"')
    try:
        by_name = _matched(arrays, signature)
        return signature.bind([by_name.pop(spec.name) for spec in signature.required], by_name)
    except ValueError as error:
        raise support.MsOptError(f"{where}: {error}") from None


def _files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    if not (files := sorted(path.glob("input_*.pb"))):
        raise support.MsOptError(f"{path} is a folder, but has no input_0.pb")
    return files


def _read(path: Path, names: set[str], position: int) -> dict[str, Array]:
    """A lone array goes by its own name, or else its file's, or else by its `position`."""
    content, kind = read_bytes(path), path.suffix.lower()
    try:
        if kind == ".pb":
            name, array = _read_tensor(content)
        elif kind == ".npy":
            name, array = "", _read_array(BytesIO(content), "it", len(content))
        else:
            with ZipFile(BytesIO(content)) as archive:
                return {
                    member.filename.removesuffix(".npy"): _read_array(
                        archive.open(member), member.filename, member.file_size
                    )
                    for member in archive.infolist()
                }
    except _DAMAGE as error:
        what = {".pb": "ONNX tensor", ".npy": ".npy file"}.get(kind, ".npz file")
        raise support.MsOptError(f"{path} is not an {what} of numbers: {error}") from None
    is_known = path.stem in names or _POSITION.fullmatch(path.stem)
    return {name if name in names else path.stem if is_known else f"arr_{position}": array}


def _read_array(file: IO[bytes], name: str, size: int) -> Array:
    """Nothing is unpickled. NumPy takes the memory that a header asks for, so that is checked."""
    with file, warnings.catch_warnings(action="ignore"):
        is_first_version = npy.read_magic(file) == (1, 0)
        read_header = npy.read_array_header_1_0 if is_first_version else npy.read_array_header_2_0
        shape, _, dtype = read_header(file)
        if dtype.hasobject:
            raise ValueError(f"{name} holds pickled objects")
        if not 0 <= prod(shape) * dtype.itemsize <= size:
            raise ValueError(f"{name} is too short for the shape {list(shape)}")
        file.seek(0)
        return npy.read_array(file, allow_pickle=False)


def _read_tensor(content: bytes) -> tuple[str, Array]:
    import onnx
    from google.protobuf.message import DecodeError

    try:
        tensor = onnx.load_tensor_from_string(content)
        if tensor.data_location == tensor.EXTERNAL:
            raise ValueError("its elements are in another file")
        return tensor.name, onnx.numpy_helper.to_array(tensor)
    except (DecodeError, KeyError) as error:
        raise ValueError(error) from None


def _matched(arrays: Mapping[str, Array], signature: Signature) -> dict[str, Array]:
    """Each array under the name of its input. A key is a name, or else a position."""
    names = [spec.name for spec in (*signature.required, *signature.optional.values())]
    by_position = dict(enumerate(spec.name for spec in signature.positional(len(arrays))))
    matched = {key: array for key, array in arrays.items() if key in names}
    unused: list[str] = []
    for key, array in arrays.items():
        if key not in names:
            name = by_position.get(int(found[1])) if (found := _POSITION.fullmatch(key)) else None
            if name is None or matched.setdefault(name, array) is not array:
                unused.append(f'"{key}"')
    problems: list[str] = []
    if missing := [f'"{spec.name}"' for spec in signature.required if spec.name not in matched]:
        problems.append(f"it has no array for the input {' or '.join(missing)}")
    if unused:
        problems.append(f"no input takes its array {' or '.join(unused)}")
    if problems:
        raise ValueError(
            f"{', and '.join(problems)}; "
            f"the inputs are {', '.join(names) or 'none'} (or input0, input1... by position)"
        )
    return matched


def without_bf16(array: Array) -> Array:
    return array.astype("float32") if array.dtype.name == "bfloat16" else array


def check_array_name(path: Path) -> None:
    if path.suffix.lower() in (".mlir", ".safetensors", ".pb", *MODEL_EXTENSIONS):
        raise support.MsOptError(
            f"cannot write {path}: the outputs are arrays, so name it NAME.npz"
        )


def write_arrays(
    path: Path, prefix: str, arrays: Sequence[Array], names: Sequence[str] = ()
) -> None:
    """Saves them by name, or as `<prefix>0`, `<prefix>1`..., or the only one as an `.npy` file."""
    is_lone = path.suffix.lower() == ".npy"
    if is_lone and len(arrays) != 1:
        raise support.MsOptError(
            f"cannot write {path}: there are {len(arrays)} {prefix}s, so name it NAME.npz"
        )
    with output_file(path) as target, target.open("wb") as file:
        if is_lone:
            return npy.write_array(file, without_bf16(arrays[0]), allow_pickle=False)
        with ZipFile(file, "w") as archive:
            for index, array in enumerate(arrays):
                name = names[index] if names else f"{prefix}{index}"
                with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                    npy.write_array(member, without_bf16(array), allow_pickle=False)
