"""Saying what the operating system refused, with advice that can help."""

import errno

NO_DESCRIPTORS = "close some files, or raise the limit with `ulimit -n`"


def explained(error: OSError, advice: str = "") -> str:
    """The cause, and then `advice`, unless the process has only run out of file descriptors."""
    advice = NO_DESCRIPTORS if error.errno in (errno.EMFILE, errno.ENFILE) else advice
    return "; ".join(filter(None, [error.strerror or str(error), advice]))
