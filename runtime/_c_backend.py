"""Runs models as C: builds each shape's program, and calls it on the shared kernels and pool."""

import ctypes
import warnings
import weakref
from collections.abc import Callable, Sequence
from ctypes import c_char_p, c_int, c_size_t, c_void_p
from dataclasses import dataclass, field

import numpy as np
from xdsl.dialects.builtin import ModuleOp

from ..dialects.diagnostics import MsOptError
from ..dialects.kernel import KernelOp
from ..dialects.ms import Array
from ..lowering._weight_formats import WeightFormat
from ..lowering.c._library import library_header, library_source
from ..lowering.c._program import print_program
from ..lowering.kernels import lower
from ._c_compiler import find_compiler, load_library
from ._c_weights import Weights
from ._lock import ProcessLock


def _pointers(arrays: Sequence[Array]) -> ctypes.Array[c_void_p]:
    return (c_void_p * len(arrays))(*(array.ctypes.data for array in arrays))


@dataclass
class Profile:
    """The kernels of the program that was loaded last, and what each run of it spent in them."""

    kernels: Sequence[KernelOp] = ()
    runs: list[Array] = field(default_factory=list[Array])
    """For each run, the nanoseconds and the number of calls of each kernel."""


class CBackend:
    """One compiled model. Its calls take turns, as each uses the whole pool and the one arena."""

    def __init__(self, threads: int | None, weights: WeightFormat = "f32") -> None:
        self.profile: Profile | None = None
        """If set, the programs that are loaded from then on record their runs in it."""
        self._format: WeightFormat = weights
        self._compiler = find_compiler()
        self._header = library_header()  # Now, so that an upgrade cannot part it from the kernels.
        self._kernels_path = self._compiler.build(library_source())
        self._kernels = kernels = load_library(self._kernels_path)
        kernels.ms_pool_create.argtypes, kernels.ms_pool_create.restype = [c_int], c_void_p
        kernels.ms_pool_destroy.argtypes, kernels.ms_pool_destroy.restype = [c_void_p], None
        kernels.ms_pool_run.argtypes, kernels.ms_pool_run.restype = [c_void_p] * 3, c_char_p
        kernels.ms_pool_arena.argtypes = [c_void_p, c_size_t]
        kernels.ms_pool_arena.restype = c_void_p
        kernels.ms_pool_threads.argtypes = [c_void_p]
        kernels.ms_vector_layer.restype = c_char_p
        self.vector_layer: str = kernels.ms_vector_layer().decode()
        if self.vector_layer == "plain":
            message = "this CPU or compiler has no AVX2 or NEON: using the slower plain C kernels"
            warnings.warn(message, RuntimeWarning, stacklevel=2)

        self._pool: int | None = kernels.ms_pool_create(min(threads or 0, 2**31 - 1))
        if not self._pool:
            raise MsOptError(f"there is not enough memory for {threads} threads")
        # At exit a daemon thread may still be running the model, so the pool is left alone then.
        weakref.finalize(self, kernels.ms_pool_destroy, self._pool).atexit = False
        self._weights = Weights()
        self._lock = ProcessLock()

    def __str__(self) -> str:
        threads = self._kernels.ms_pool_threads(self._pool)
        return f"backend c, threads {threads}, vectors {self.vector_layer}, weights {self._format}"

    def load(self, module: ModuleOp) -> Callable[[Sequence[Array]], tuple[Array, ...]]:
        """Consumes a module of static shapes. The result is a `Runner`."""
        lower(module, weights=self._format)
        profile = self.profile
        program = print_program(module, timed=profile is not None)
        if profile is not None:
            profile.kernels, profile.runs = program.kernels, []
        if not self._kernels_path.exists():  # The cache was cleared, and the linker needs it.
            self._compiler.build(library_source())
        path = self._compiler.build(self._header + program.source, self._kernels_path)
        entry = load_library(path).ms_main
        with self._lock:
            weights = _pointers([self._weights.array(op) for op in program.weights])
        results = [layout for _, layout in program.outputs]
        arena_bytes, kernel_count = program.arena_bytes, len(program.kernels)

        def run(arrays: Sequence[Array]) -> tuple[Array, ...]:
            outputs = tuple(np.empty(layout.shape, layout.dtype) for layout in results)
            accounts = [] if profile is None else [np.zeros((kernel_count, 2), np.int64)]
            tables = weights, _pointers(arrays), _pointers([*outputs, *accounts])
            with self._lock:
                if not (arena := self._kernels.ms_pool_arena(self._pool, arena_bytes)):
                    raise MemoryError(f"the model's temporaries take {arena_bytes} bytes")
                frame = (c_void_p * 4)(*map(ctypes.addressof, tables), arena)
                error: bytes | None = self._kernels.ms_pool_run(self._pool, entry, frame)
            if error is not None:
                raise MsOptError(error.decode(errors="replace"))
            if profile is not None:
                profile.runs += accounts
            return outputs

        return run
