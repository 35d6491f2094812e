"""Reading files so that a failure is one message, which names the file."""

from collections.abc import Generator
from contextlib import contextmanager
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


@contextmanager
def naming(source: str | Path | None) -> Generator[None]:
    """Puts the name of the file in front of errors that do not mention it."""
    try:
        yield
    except support.MsOptError as error:
        add_name(error, source)
        raise


def add_name(error: Exception, source: str | Path | None) -> None:
    if source is not None and str(Path(source)) not in str(error.args[0]):
        error.args = (f"{source}: {error.args[0]}", *error.args[1:])
