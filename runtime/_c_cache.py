"""The per-user cache of optimised models, built code and packed weights.

Entries are named by what made them. Each has a checksum beside it, and counts as absent unless the
two agree. So no lock is needed: whatever a race, a kill or a crash leaves is at worst made again.
The checksum's modification time tells when the entry was last used.
"""

import hashlib
import os
import re
import shutil
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import ml_dtypes
import numpy as np
import xdsl

from ..dialects.diagnostics import MsOptError

_SCRATCH = ".new-"
_CHECKSUM_NAME = re.compile(r"[0-9a-f]{40}\.\w+\.sum")
_IDLE_SECONDS = 24 * 3600
"""What was touched more recently may be in use, and is never removed."""
_LIMIT_BYTES = 5 << 30
_PAGE = 4096


class UnwritableCache(MsOptError):
    """The folder is read-only or full, or cannot be made."""


def cache_folder() -> Path:
    if chosen := os.environ.get("MS_OPT_CACHE_DIR"):
        return Path(chosen).absolute()
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "ms-opt").absolute()


@cache
def code_version(*packages: str) -> str:
    """A key for the packages of these files. A version number would miss edits to a checkout."""
    digest = hashlib.sha256(f"{np.__version__} {ml_dtypes.__version__} {xdsl.__version__}".encode())
    for package in packages:
        for file in sorted(Path(package).parent.rglob("*.py")):
            digest.update(file.read_bytes())
    return digest.hexdigest()


def find(key: list[str], suffix: str) -> Path | None:
    """The entry for `key`, if it is there and sound."""
    path = _entry(key, suffix)
    with suppress(OSError):
        os.utime(_checksum_file(path))
    with suppress(OSError):
        if _checksum_file(path).read_bytes() == _checksum(path):
            return path
    return None


def cached(key: list[str], suffix: str, write: Callable[[Path], object]) -> Path:
    """The entry for `key`, which `write` makes if need be. It appears whole or not at all."""
    if found := find(key, suffix):
        return found
    path = _entry(key, suffix)
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        _tidy(path.parent)
        with TemporaryDirectory(prefix=_SCRATCH, dir=path.parent) as scratch:
            write(new := Path(scratch, path.name))
            _checksum_file(new).write_bytes(_checksum(new))
            _checksum_file(new).replace(_checksum_file(path))
            new.replace(path)
    except OSError as error:
        raise UnwritableCache(
            f"cannot write to the cache in {path.parent}: {error.strerror or error}; "
            "set MS_OPT_CACHE_DIR to another folder"
        ) from None
    return path


def _entry(key: list[str], suffix: str) -> Path:
    return cache_folder() / (hashlib.sha256(repr(key).encode()).hexdigest()[:40] + suffix)


def _checksum_file(path: Path) -> Path:
    return path.with_name(path.name + ".sum")


def _checksum(path: Path) -> bytes:
    """Hashes the sum of each page, so that packed weights are checked as fast as they are read."""
    digest, size = hashlib.sha256(), path.stat().st_size
    if size:
        content, whole = np.memmap(path, np.uint8, "r"), size - size % _PAGE
        digest.update(content[:whole].view(np.uint64).reshape(-1, _PAGE // 8).sum(1).tobytes())
        digest.update(content[whole:].tobytes())
    return f"{size} {digest.hexdigest()}\n".encode()


@cache
def _tidy(folder: Path) -> None:
    """Removes what killed processes were writing, and the least recently used beyond the limit."""
    for scratch in folder.glob(_SCRATCH + "*"):
        with suppress(OSError):
            if _is_idle(scratch):
                shutil.rmtree(scratch)
    entries: list[tuple[float, int, Path]] = []
    for name in filter(_CHECKSUM_NAME.fullmatch, os.listdir(folder)):
        with suppress(OSError):
            path = (folder / name).with_suffix("")
            entries.append((_checksum_file(path).stat().st_mtime, path.stat().st_size, path))
    total = 0
    for _, size, path in sorted(entries, reverse=True):
        total += size
        with suppress(OSError):
            if total > _LIMIT_BYTES and _is_idle(_checksum_file(path)):
                path.unlink()  # A process that has it mapped keeps it.
                _checksum_file(path).unlink()


def _is_idle(path: Path) -> bool:
    return time.time() - path.lstat().st_mtime > _IDLE_SECONDS
