"""The installed commands. What is here suits only a process that is ours alone."""

import gc
import signal
from importlib import import_module

from ..support.collector import THRESHOLD


def ms_opt() -> int:
    return _launch(".opt")


def ms_compile() -> int:
    return _launch(".compile")


def ms_generate() -> int:
    return _launch(".generate")


def ms_run() -> int:
    return _launch(".run")


def _launch(tool: str) -> int:
    """Loading takes long enough to be interrupted, and makes many objects that never die."""
    gc.disable()
    try:
        main = import_module(tool, __package__).main
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    gc.freeze()
    gc.set_threshold(THRESHOLD)
    gc.enable()
    return main()
