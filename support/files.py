"""Reading files so that a failure is one message, which names the file."""

from pathlib import Path

from .. import support
from .contents import why_unusable
from .os_errors import explained


def read_bytes(path: Path) -> bytes:
    try:
        return usable(path.read_bytes(), path)
    except OSError as error:
        raise support.MsOptError(f"cannot read {path}: {explained(error)}") from None


def usable(content: bytes, name: str | Path) -> bytes:
    """`content`, unless it is empty or stands in for the real file."""
    if why := why_unusable(content):
        raise support.MsOptError(f"{name}: {why}")
    return content
