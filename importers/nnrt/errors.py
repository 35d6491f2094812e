"""Failures that carry NNRt's return code."""

from collections.abc import Generator
from contextlib import contextmanager
from enum import IntEnum

from xdsl.utils.exceptions import DiagnosticException

from ...dialects.diagnostics import MsOptError


class ReturnCode(IntEnum):
    """The values of `OH_NN_ReturnCode` that building a model can give."""

    SUCCESS = 0
    INVALID_PARAMETER = 2
    OPERATION_FORBIDDEN = 4


class NnrtError(MsOptError):
    """A call that was refused, and has left the model as it was."""

    def __init__(self, code: ReturnCode, message: str) -> None:
        super().__init__(code, message)
        self.code = code

    def __str__(self) -> str:
        return f"{self.args[1]} ({self.code.name})"


def allow(condition: bool, message: str) -> None:
    if not condition:
        raise NnrtError(ReturnCode.OPERATION_FORBIDDEN, message)


@contextmanager
def checking(place: str) -> Generator[None]:
    """Makes a failed check an INVALID_PARAMETER that names `place`."""
    try:
        yield
    except NnrtError:
        raise
    except DiagnosticException as error:
        raise NnrtError(ReturnCode.INVALID_PARAMETER, f"{place}: {error}") from None
