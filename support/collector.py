"""IR is full of cycles, and by default Python's collector would search it all the time."""

import gc
from collections.abc import Generator
from contextlib import contextmanager

THRESHOLD = 50_000
"""The new objects after which to collect."""


@contextmanager
def collecting_rarely() -> Generator[None]:
    """Raises the process's threshold, unless it is that high already or collecting is off."""
    usual = gc.get_threshold()[0]
    if raises := 0 < usual < THRESHOLD:
        gc.set_threshold(THRESHOLD)
    try:
        yield
    finally:
        if raises:
            gc.set_threshold(usual)
