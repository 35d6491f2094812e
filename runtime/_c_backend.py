"""Runs models as C: builds each shape's program, and calls it on the shared kernels and pool."""

import ctypes
import os
import threading
import warnings
import weakref
from collections.abc import Callable, Sequence
from ctypes import c_char_p, c_int, c_void_p

import numpy as np
from xdsl.dialects.builtin import ModuleOp

from ..dialects.diagnostics import MsOptError
from ..dialects.ms import Array
from ..lowering.c._library import library_header, library_source
from ..lowering.c._program import print_program
from ..lowering.kernels import lower
from ._c_compiler import find_compiler, load_library
from ._c_weights import Weights, aligned_bytes


def _pointers(arrays: Sequence[Array]) -> ctypes.Array[c_void_p]:
    return (c_void_p * len(arrays))(*(array.ctypes.data for array in arrays))


class CBackend:
    """One compiled model. Its calls take turns, as each uses the whole pool and the one arena."""

    def __init__(self, threads: int | None) -> None:
        self._compiler = find_compiler()
        self._kernels_path = self._compiler.build(library_source())
        self._kernels = kernels = load_library(self._kernels_path)
        kernels.ms_pool_create.argtypes, kernels.ms_pool_create.restype = [c_int], c_void_p
        kernels.ms_pool_destroy.argtypes, kernels.ms_pool_destroy.restype = [c_void_p], None
        kernels.ms_pool_run.argtypes, kernels.ms_pool_run.restype = [c_void_p] * 3, c_char_p
        kernels.ms_vector_layer.restype = c_char_p
        self.vector_layer: str = kernels.ms_vector_layer().decode()
        if self.vector_layer == "plain":
            message = "this CPU or compiler has no AVX2 with FMA: using the slower plain C kernels"
            warnings.warn(message, RuntimeWarning, stacklevel=2)

        self._pool: int | None = kernels.ms_pool_create(min(threads or 0, 2**31 - 1))
        if not self._pool:
            raise MsOptError(f"there is not enough memory for {threads} threads")
        # At exit a daemon thread may still be running the model, so the pool is left alone then.
        weakref.finalize(self, kernels.ms_pool_destroy, self._pool).atexit = False
        self._weights = Weights()
        self._arena = aligned_bytes(0)
        self._locks: dict[int, threading.Lock] = {}

    def _lock(self) -> threading.Lock:
        """One for each process: a fork may copy a lock that is held."""
        return self._locks.setdefault(os.getpid(), threading.Lock())

    def load(self, module: ModuleOp) -> Callable[[Sequence[Array]], tuple[Array, ...]]:
        """Consumes a module of static shapes. The result takes dense arrays of the right types."""
        lower(module)
        program = print_program(module)
        path = self._compiler.build(library_header() + program.source, self._kernels_path)
        entry = load_library(path).ms_main
        with self._lock():
            weights = _pointers([self._weights.array(op) for op in program.weights])
            if program.arena_bytes > self._arena.size:
                self._arena = aligned_bytes(program.arena_bytes)
        results = [layout for _, layout in program.outputs]

        def run(arrays: Sequence[Array]) -> tuple[Array, ...]:
            inputs = [array if array.flags.aligned else array.copy() for array in arrays]
            outputs = tuple(np.empty(layout.shape, layout.dtype) for layout in results)
            tables = weights, _pointers(inputs), _pointers(outputs)
            with self._lock():
                frame = (c_void_p * 4)(*map(ctypes.addressof, tables), self._arena.ctypes.data)
                error: bytes | None = self._kernels.ms_pool_run(self._pool, entry, frame)
            if error is not None:
                raise MsOptError(error.decode(errors="replace"))
            return outputs

        return run
