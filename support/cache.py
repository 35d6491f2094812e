"""The per-user cache of built code, packed weights, and what is known of models.

Entries are named by what made them, and name no path, so the folder can be moved. Each has a
checksum beside it, and counts as absent unless the two agree. So no lock is needed: whatever a
race, a kill or a crash leaves is at worst made again. The checksum's modification time tells when
the entry was last used.

A large entry is sealed once it is on the disk and known to be sound: it gets a fixed modification
time, which any write would change. While it is sealed, only its size is checked.
"""

import atexit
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

import numpy as np

from .os_errors import explained

_SCRATCH = ".new-"
_CHECKSUM_NAME = re.compile(r"[0-9a-f]{40}\.\w+\.sum")
_IDLE_SECONDS = 24 * 3600
"""What was touched more recently may be in use, and is never removed."""
_LIMIT_BYTES = 5 << 30
_PAGE = 4096
_SEALED_BYTES = 1 << 20
_SEAL = 1_000_000_000
"""Whole seconds, and long past, so that archives and the layers of an image keep it."""
_PACKAGES = ("dialects", "exporters", "importers", "lowering", "runtime", "support", "transforms")


class UnwritableCache(Exception):
    """The folder is read-only or full, or cannot be made."""


def cache_folder() -> Path:
    if chosen := os.environ.get("MS_OPT_CACHE_DIR"):
        return Path(chosen).absolute()
    try:
        return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "ms-opt").absolute()
    except RuntimeError:
        message = "there is no home folder to keep the cache in; set MS_OPT_CACHE_DIR to a folder"
        raise UnwritableCache(message) from None


@cache
def code_version(*folders: str) -> str:
    """A key for some of our source, by default all. A version number would miss edits to it."""
    digest, root = hashlib.sha256(), Path(__file__).parents[1]
    for folder in folders or _PACKAGES:
        for parent, _, names in sorted(os.walk(root / folder)):
            for name in sorted(name for name in names if name.endswith((".py", ".c", ".h"))):
                with open(os.path.join(parent, name), "rb") as file:
                    digest.update(file.read())
    return digest.hexdigest()


def find(key: list[str], suffix: str) -> Path | None:
    """The entry for `key`, if it is there and sound."""
    try:
        path = _entry(key, suffix)
    except UnwritableCache:
        return None
    with suppress(OSError):
        os.utime(_checksum_file(path))
    return path if _is_sound(path) else None


def cached(key: list[str], suffix: str, write: Callable[[Path], object]) -> Path:
    """The entry for `key`, which `write` makes if need be."""
    return find(key, suffix) or store(key, suffix, write)


def store(key: list[str], suffix: str, write: Callable[[Path], object]) -> Path:
    """Has `write` make the entry for `key`. It appears whole or not at all."""
    path = _entry(key, suffix)
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        _tidy(path.parent)
        with TemporaryDirectory(prefix=_SCRATCH, dir=path.parent) as scratch:
            write(new := Path(scratch, path.name))
            _checksum_file(new).write_bytes(_checksum(new))
            _checksum_file(new).replace(_checksum_file(path))
            is_large = new.stat().st_size >= _SEALED_BYTES
            new.replace(path)
    except OSError as error:
        cause = explained(error, "set MS_OPT_CACHE_DIR to another folder")
        raise UnwritableCache(f"cannot write to the cache in {path.parent}: {cause}") from None
    if is_large:  # By then it has most likely reached the disk, so sealing need not wait for that.
        atexit.register(_is_sound, path)
    return path


def _entry(key: list[str], suffix: str) -> Path:
    return cache_folder() / (hashlib.sha256(repr(key).encode()).hexdigest()[:40] + suffix)


def _is_sound(path: Path) -> bool:
    """Seals a large entry that is."""
    try:
        expected, status = _checksum_file(path).read_bytes(), path.stat()
        if status.st_size < _SEALED_BYTES:
            return expected == _checksum(path)
        if status.st_mtime == _SEAL:
            return expected.startswith(b"%d " % status.st_size)
        if expected != _checksum(path):
            return False
    except OSError:
        return False
    with suppress(OSError), path.open("rb") as file:
        os.fsync(file.fileno())
        os.utime(file.fileno(), (time.time(), _SEAL))
    return True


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
