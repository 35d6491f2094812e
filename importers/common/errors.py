"""Errors state their cause where they arise, and gain their place on the way out."""

from collections.abc import Generator
from contextlib import contextmanager

from xdsl.utils.exceptions import VerifyException

from ...dialects.diagnostics import MsOptError
from ...dialects.ms.builders import UnknownSizeError
from ...dialects.ms.core.base import require

__all__ = ["place", "require"]


@contextmanager
def place(where: str) -> Generator[None]:
    """Puts `where` in front of the message of a refusal or a verifier error."""
    try:
        yield
    except (MsOptError, VerifyException) as error:
        kind = UnknownSizeError if isinstance(error, UnknownSizeError) else MsOptError
        raise kind(f"{where}: {error}") from None
