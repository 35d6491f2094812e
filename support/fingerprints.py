"""The fingerprint of a file's content, which is worked out once for each version of the file."""

import hashlib
import os
import time
from typing import BinaryIO, NamedTuple


class Stamp(NamedTuple):
    """Tells one version of a file from another. `cp -p` can keep all of these but the last."""

    device: int
    inode: int
    size: int
    modified: int
    changed: int

    @staticmethod
    def of(status: os.stat_result) -> "Stamp":
        times = status.st_mtime_ns, status.st_ctime_ns
        return Stamp(status.st_dev, status.st_ino, status.st_size, *times)

    def is_settled(self) -> bool:
        """Whether the file system's clock has moved on, so that a write would change the stamp."""
        tick = 20_000_000 if self.changed % 10**9 else 2 * 10**9
        return time.time_ns() - self.changed > tick


KNOWN: dict[Stamp, str] = {}
"""The fingerprints of the settled versions that this process has met."""


def fingerprint(file: BinaryIO) -> str:
    """The start of the SHA-256 of a file that has just been opened."""
    stamp = Stamp.of(os.fstat(file.fileno()))
    if stamp in KNOWN:
        return KNOWN[stamp]
    is_settled = stamp.is_settled()
    found = hashlib.file_digest(file, "sha256").hexdigest()[:32]  # pyright: ignore[reportArgumentType]
    if is_settled:
        KNOWN[stamp] = found
    return found
