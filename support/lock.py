"""A lock that a forked child finds open."""

import os
import threading


class ProcessLock:
    """A fork may copy a lock that is held, by a thread that it does not copy."""

    def __init__(self) -> None:
        self._locks: dict[int, threading.Lock] = {}

    def __call__(self) -> threading.Lock:
        """This process's lock. Ctrl-C could cut short an `__exit__` that is written in Python."""
        return self._locks.setdefault(os.getpid(), threading.Lock())
