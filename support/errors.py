"""The error that a user can act on."""

import re

from xdsl.utils.exceptions import DiagnosticException, VerifyException

__all__ = ["DiagnosticException", "MsOptError", "VerifyException"]

_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]")


class MsOptError(DiagnosticException):
    """A model, file or argument that cannot be used. The message names the place and the cause.

    It is one line, whatever a model's names hold. Further arguments are shown under it as they are.
    """

    def __str__(self) -> str:
        message, *quoted = map(str, self.args or [""])
        line = _CONTROLS.sub(lambda match: ascii(match[0])[1:-1], message)
        return "\n".join([line, *filter(None, quoted)])


CUT_SHORT = "a slice at a run-time position is cut short"
"""In the error of a build that took such a slice to have a fixed length."""


class GuardError(MsOptError):
    """A build for symbolic sizes does not hold for a call. One for its exact shapes may."""


class InputSizeError(GuardError):
    """The same, where the shapes of the inputs alone show it."""


class ChangedFileError(MsOptError):
    """A file is no longer what a model was compiled from."""
