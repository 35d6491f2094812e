"""The kernel library for this CPU, and a team of threads that runs programs on it."""

import ctypes
import os
import sys
import threading
import warnings
import weakref
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from ctypes import c_char_p, c_int, c_int64, c_size_t, c_void_p
from functools import partial
from pathlib import Path
from typing import ClassVar

from .... import support
from ....support.cache import code_version
from ....support.lock import ProcessLock
from ...toolchain import Compiler, load_library

_MOST_PIECES = 5
_PATIENCE_NS = 100_000_000
"""How long the main thread stays in C at a time. Python handles signals only outside it."""
_INTERRUPTED, _BAD_SIZE = 1, 4
"""Each an `ms_failure` of `csrc/runtime/pool.h`."""


class Frame(ctypes.Structure):
    """`ms_frame` of `csrc/runtime/kernels.h`."""

    _fields_: ClassVar = [  # pyright: ignore[reportIncompatibleVariableOverride]
        *((name, c_void_p) for name in ("program", "layer", "weights", "inputs", "outputs")),
        *(("arena", c_void_p), ("binding", c_void_p), ("accounts", c_void_p), ("variant", c_int)),
        *(("step", c_int), ("patience_ns", c_int64)),
    ]


def native_compiler() -> Compiler:
    """A compiler for the best vector layer of this CPU, which the library's own code tells."""

    def probe() -> list[str]:
        from ....lowering.c.library import cpu_probe

        return [cpu_probe()]

    compiler = Compiler()
    library = load_library(compiler.build(f"cpu {code_version('lowering/c/csrc')}", probe))
    library.ms_cpu_features.restype = c_char_p
    features: str = library.ms_cpu_features().decode()
    return compiler.using(features.split(",") if features else ())


def _give_way() -> None:
    """Leaves a whole CPU to the passes, which cannot be shared out. Only Linux keeps a priority for
    each thread, and the compilers that it starts inherit it."""
    if sys.platform == "linux":
        with suppress(OSError):
            os.nice(5)


class KernelLibrary:
    """A core that the cache lacks is built in the background, while the model is being compiled."""

    def __init__(self, compiler: Compiler) -> None:
        self._compiler, self._name = compiler, f"kernels {code_version('lowering/c/csrc')}"
        self._pieces = min(os.cpu_count() or 1, _MOST_PIECES)
        self._path, self._building = compiler.find(self._name), None
        if self._path is None:
            objects = partial(compiler.objects, self._core_sources())
            background = ThreadPoolExecutor(1, initializer=_give_way)
            self._building = background.submit(compiler.build, self._name, tuple, objects)
            background.shutdown(wait=False)

    def core(self) -> Path:
        """Waits for the build."""
        if self._building is not None:
            return self._building.result()
        assert self._path is not None
        return self._path

    def whole(self) -> Path:
        """The core and the extra kernels, which are built only when a program needs them."""

        def sources() -> list[str]:
            from ....lowering.c.library import extra_pieces

            return extra_pieces(self._pieces)

        def objects() -> list[Path]:
            self.core()
            return self._compiler.objects(self._core_sources())

        return self._compiler.build(f"whole {self._name}", sources, objects)

    def _core_sources(self) -> list[str]:
        from ....lowering.c.library import core_pieces

        return core_pieces(self._pieces)


class Team:
    """Its runs take turns, as each uses all the threads and the one arena."""

    def __init__(self, library: Path, threads: int | None) -> None:
        self.kernels = kernels = load_library(library)
        kernels.ms_pool_create.argtypes, kernels.ms_pool_create.restype = [c_int], c_void_p
        kernels.ms_pool_destroy.argtypes, kernels.ms_pool_destroy.restype = [c_void_p], None
        kernels.ms_pool_run.argtypes, kernels.ms_pool_run.restype = [c_void_p] * 3, c_char_p
        kernels.ms_pool_arena.argtypes = [c_void_p, c_size_t]
        kernels.ms_pool_arena.restype = c_void_p
        kernels.ms_pool_threads.argtypes = kernels.ms_pool_failure.argtypes = [c_void_p]
        kernels.ms_this_layer.restype = c_void_p
        self.layer: int = kernels.ms_this_layer()
        self.vector_layer = (c_char_p.from_address(self.layer).value or b"").decode()
        if self.vector_layer == "plain":
            message = "this CPU or compiler has no AVX2 or NEON: using the slower plain C kernels"
            warnings.warn(message, RuntimeWarning, stacklevel=2)

        self._pool: int | None = kernels.ms_pool_create(min(threads or 0, 2**31 - 1))
        if not self._pool:
            raise support.MsOptError(f"there is not enough memory for {threads} threads")
        # At exit a daemon thread may still be running the model, so the pool is left alone then.
        weakref.finalize(self, kernels.ms_pool_destroy, self._pool).atexit = False
        self._walk = ctypes.cast(kernels.ms_walk, c_void_p).value
        self.lock = ProcessLock()

    @property
    def threads(self) -> int:
        return self.kernels.ms_pool_threads(self._pool)

    def run(self, frame: Frame, arena_bytes: int) -> None:
        """The caller holds the lock."""
        frame.arena = arena = self.kernels.ms_pool_arena(self._pool, arena_bytes)
        if not arena:
            raise MemoryError(f"the model's temporaries take {arena_bytes} bytes")
        is_main = threading.current_thread() is threading.main_thread()
        frame.step, frame.patience_ns = 0, _PATIENCE_NS if is_main else 0
        while error := self.kernels.ms_pool_run(self._pool, self._walk, ctypes.addressof(frame)):
            if (failure := self.kernels.ms_pool_failure(self._pool)) != _INTERRUPTED:
                kind = support.GuardError if failure == _BAD_SIZE else support.MsOptError
                raise kind(error.decode(errors="replace"))
