"""Errors state their cause where they arise, and gain their place on the way out."""

from collections.abc import Generator
from contextlib import contextmanager

from xdsl.utils.exceptions import VerifyException

from ..dialects.diagnostics import MsOptError


@contextmanager
def place(where: str) -> Generator[None]:
    """Puts `where` in front of the message of a refusal or a verifier error."""
    try:
        yield
    except (MsOptError, VerifyException) as error:
        raise MsOptError(f"{where}: {error}") from None


def require(condition: bool, message: str) -> None:
    if not condition:
        raise MsOptError(message)
