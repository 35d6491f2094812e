"""A status line on the terminal for work that takes a while. Only the tools turn it on."""

import shutil
import threading
import time
from collections.abc import Generator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import IO

PATIENCE = 1.0
"""The seconds before anything is shown, so that quick runs stay quiet."""

_REFRESH = 0.1
_ERASE = "\r\x1b[K"


class _StatusLine:
    def __init__(self, stream: IO[str]) -> None:
        self.stages: list[str] = []
        self.finished = threading.Event()
        self._stream, self._start = stream, time.monotonic()
        self._lock, self._is_drawn = threading.Lock(), False

    def keep_drawing(self) -> None:
        while not self.finished.wait(_REFRESH):
            elapsed = time.monotonic() - self._start
            with self._lock:
                if self.stages and elapsed >= PATIENCE:
                    text = "".join(filter(str.isprintable, f"[{elapsed:.0f} s] {self.stages[-1]}"))
                    self._write(text[: shutil.get_terminal_size().columns - 1])

    def leave_stage(self) -> None:
        """Erases the line, so that whatever is printed between stages starts on a clean one."""
        with self._lock:
            self.stages.pop()
            if self._is_drawn:
                self._write("")

    def _write(self, text: str) -> None:
        self._stream.write(_ERASE + text)
        self._stream.flush()
        self._is_drawn = bool(text)


_line = ContextVar[_StatusLine | None]("status line", default=None)


@contextmanager
def shown_on(stream: IO[str]) -> Generator[None]:
    """Shows the stages of the work inside, if `stream` is a terminal."""
    if not stream.isatty():
        yield
        return
    line = _StatusLine(stream)
    token, thread = _line.set(line), threading.Thread(target=line.keep_drawing, daemon=True)
    thread.start()
    try:
        yield
    finally:
        line.finished.set()
        thread.join()
        _line.reset(token)


@contextmanager
def stage(doing: str) -> Generator[None]:
    if (line := _line.get()) is None:
        yield
        return
    line.stages.append(doing)
    try:
        yield
    finally:
        line.leave_stage()
