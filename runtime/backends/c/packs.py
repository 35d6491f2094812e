"""Gives weights their places. Most are written, as kernels read them, into packs in the cache."""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import accumulate
from pathlib import Path

import numpy as np

from ....dialects import kernel, ms
from ....support.cache import UnwritableCache, cached, code_version
from ....support.mapping import HUGE_PAGE, map_in_huge_pages, populate
from .record import Place
from .weights import Weights, mapped

_THREADS = 2
"""One rearranges a matrix while the other writes. Each holds a copy of one."""

_IN_PLACE_BYTES = 1 << 16
"""A weight of this size is read in the model's own file, if it lies there as kernels need it."""


def place_weights(
    weights: Weights, ops: Sequence[kernel.ConstantOp], files: Sequence[ms.WeightsFile]
) -> list[str]:
    """Adds those that `weights` lacks, and gives the digest of each. `files` have fingerprints."""
    digests = [_digest(op, files) for op in ops]
    matrices: dict[str, kernel.ConstantOp] = {}
    others: dict[str, kernel.ConstantOp] = {}
    for digest, op in zip(digests, ops, strict=True):
        if digest in weights.places:
            continue
        if op.packed is not None:
            matrices[digest] = op
        elif not _place_in_file(weights, digest, op, files):
            others[digest] = op
    # The matrices are the same for every shape, so another process will find their pack.
    for group in filter(None, (matrices, others)):
        _pack(weights, group, files)
    return digests


def _digest(op: kernel.ConstantOp, files: Sequence[ms.WeightsFile]) -> str:
    """The same for the same elements, wherever the model's files lie."""
    digest = hashlib.sha256(f"{code_version('dialects')} {op.packed is None}".encode())

    def add(data: ms.TensorData) -> None:
        digest.update(f"({data.shape} {data.dtype}".encode())
        if isinstance(data, ms.Inline):
            digest.update(b"%d " % len(data.raw) + data.raw)
        elif isinstance(data, ms.Stored):
            file = [each.fingerprint for each in files[data.file :][:1]]
            digest.update(ascii((file, data.name, data.offset)).encode())
        elif isinstance(data, ms.Derived):
            digest.update(f"{data.op_type.name} {data.properties!r}".encode())
            for operand in data.operands:
                add(operand)
        digest.update(b")")

    add(op.data)
    return digest.hexdigest()[:32]


def _place_in_file(
    weights: Weights, digest: str, op: kernel.ConstantOp, files: Sequence[ms.WeightsFile]
) -> bool:
    data = op.data
    while isinstance(data, ms.Derived) and data.op_type is ms.ReshapeOp:
        (data,) = data.operands
    if not isinstance(data, ms.Stored) or op.bytes < _IN_PLACE_BYTES:
        return False
    if not (array := data.array(files)).flags.aligned:
        return False
    file = files[data.file]
    content = np.frombuffer(file.content(), np.uint8)
    assert file.fingerprint is not None
    weights.files.setdefault(file.fingerprint, content)
    weights.places[digest] = Place(file.fingerprint, array.ctypes.data - content.ctypes.data)
    return True


def _pack(
    weights: Weights, ops: Mapping[str, kernel.ConstantOp], files: Sequence[ms.WeightsFile]
) -> None:
    """Each weight is padded with at least a byte, since an empty file cannot be mapped."""
    key = hashlib.sha256(" ".join(ops).encode()).hexdigest()
    sizes = (op.bytes for op in ops.values())
    rooms = ((size // kernel.ALIGNMENT + 1) * kernel.ALIGNMENT for size in sizes)
    *offsets, size = accumulate(rooms, initial=0)

    def pack_all(put: Callable[[int, ms.Array], object]) -> None:
        def pack_one(offset: int, op: kernel.ConstantOp) -> None:
            put(offset, op.array(files).reshape(-1).view(np.uint8))

        with ThreadPoolExecutor(_THREADS) as pool:
            list(pool.map(pack_one, offsets, ops.values()))

    def write(path: Path) -> None:
        with path.open("w+b") as file:
            file.truncate(size if size < HUGE_PAGE else size + -size % HUGE_PAGE)
            pages = map_in_huge_pages(file)

        def put(offset: int, raw: ms.Array) -> None:
            populate(pages, offset, raw.size)  # The write then lands in those pages.
            with path.open("r+b") as file:
                file.seek(offset)
                file.write(raw.data)

        pack_all(put)

    try:
        content = mapped(cached([key], ".packed", write))
    except UnwritableCache:
        memory = np.empty(size + kernel.ALIGNMENT, np.uint8)
        content = memory[-memory.ctypes.data % kernel.ALIGNMENT :]
        pack_all(lambda offset, raw: np.copyto(content[offset:][: raw.size], raw))
    weights.files[key] = content
    weights.places.update(zip(ops, (Place(key, offset) for offset in offsets), strict=True))
