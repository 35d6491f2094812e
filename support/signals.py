"""Cleaning up when the process is asked to end."""

import signal
import threading
from collections.abc import Generator
from contextlib import contextmanager


class _Terminated(BaseException):
    pass


def _unwind(number: int, _: object) -> None:
    raise _Terminated(number)


@contextmanager
def unwinding_on_termination() -> Generator[None]:
    """Has SIGTERM and SIGHUP unwind the block, as Ctrl-C does, before they end the process.

    A signal that the program handles or ignores is left to it.
    """
    is_main = threading.current_thread() is threading.main_thread()
    endings = [each for each in signal.Signals if each.name in ("SIGTERM", "SIGHUP")]
    taken = [each for each in endings if is_main and signal.getsignal(each) is signal.SIG_DFL]
    try:
        for each in taken:
            signal.signal(each, _unwind)
        yield
    except _Terminated as ending:
        signal.signal(ending.args[0], signal.SIG_DFL)
        signal.raise_signal(ending.args[0])
        raise
    finally:
        for each in taken:
            signal.signal(each, signal.SIG_DFL)
