"""Errors state their cause where they arise, and gain their place on the way out."""

from collections.abc import Generator
from contextlib import contextmanager
from pathlib import Path

from .. import support


@contextmanager
def place(where: str | Path | None) -> Generator[None]:
    """Puts `where` in front of a refusal or a verifier's error that does not mention it."""
    try:
        yield
    except support.MsOptError as error:
        add_place(error, where)
        raise
    except support.VerifyException as cause:
        add_place(error := support.MsOptError(str(cause)), where)
        raise error from None


def add_place(error: Exception, where: str | Path | None) -> None:
    if where is not None and str(Path(where)) not in str(error.args[0]):
        error.args = (f"{where}: {error.args[0]}", *error.args[1:])
