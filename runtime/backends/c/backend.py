"""Runs models as C. A program that the cache holds is only loaded."""

import ctypes
from collections.abc import Callable, Sequence
from ctypes import c_char, c_void_p
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, cast

import numpy as np

from ....support.arrays import Array, Shape, dtype_named
from ....support.cache import code_version
from ....support.weight_formats import WeightFormat
from ...state import Executable, Runner
from ...toolchain import load_library
from .binding import Binding
from .kernels import Frame, KernelLibrary, Team, native_compiler
from .record import Record
from .weights import Weights

if TYPE_CHECKING:
    from xdsl.dialects.builtin import ModuleOp

    from ....dialects.kernel import KernelOp
    from ...model_file import Contents


@dataclass
class Profile:
    """The kernels of the program that was loaded last, and what each run of it spent in them."""

    kernels: Sequence["KernelOp"] = ()
    runs: list[Array] = field(default_factory=list[Array])
    """For each run, the nanoseconds and the number of calls of each kernel."""


class CBackend:
    """Serves one model, whose shapes share its weights and its threads."""

    def __init__(self, threads: int | None, weights: WeightFormat = "f32") -> None:
        self.profile: Profile | None = None
        """If set, the programs that are loaded from then on record their runs in it."""
        self._threads, self._weights = threads, Weights()
        self._format: WeightFormat = weights
        self._compiler = native_compiler()
        self._library = KernelLibrary(self._compiler)

    @cached_property
    def team(self) -> Team:
        return Team(self._library.core(), self._threads)

    @cached_property
    def _whole_library(self) -> ctypes.CDLL:
        library = load_library(self._library.whole())
        library.ms_whole_layer.restype = c_void_p
        return library

    def __str__(self) -> str:
        threads, layer = self.team.threads, self.team.vector_layer
        return f"backend c, threads {threads}, vectors {layer}, weights {self._format}"

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), (self._threads, self._format)

    def finish_starting(self) -> None:
        _ = self.team

    def load(self, module: "ModuleOp") -> Runner:
        """Consumes a module that assigns no parameters."""
        return self.prepare(lambda: module, None).run

    def prepare(self, module: Callable[[], "ModuleOp"], contents: "Contents | None") -> Executable:
        key = contents and [*contents.key, code_version(), self._format, *self._compiler.key]
        if key and contents and self.profile is None and (record := Record.find(key)):
            path = self._compiler.find(record.program)
            if path and self._weights.adopt(record, contents.files):
                return self._load(record, path, {x: contents.files[x] for x in record.sources})

        from .build import build

        built = build(module(), self._compiler, self._weights, self._format)
        if key:
            built.record.store(key)
        executable = self._load(built.record, built.path, built.files, list(built.kernels))
        if self.profile is not None:
            self.profile.kernels, self.profile.runs = list(built.kernels.values()), []
        return executable

    def _load(
        self, record: Record, path: Path, files: dict[str, Path], timed: Sequence[int] = ()
    ) -> Executable:
        whole = self._whole_library if record.needs_extra_kernels else None
        team, profile = self.team, self.profile
        layer: int = whole.ms_whole_layer() if whole else team.layer
        results = [(tuple(shape), dtype_named(dtype)) for shape, dtype in record.outputs]
        weights = [self._weights.bytes_from(digest) for digest in record.weights]
        tables = {
            "weights": (c_void_p * len(weights))(*(x.ctypes.data for x in weights)),
            "inputs": (c_void_p * len(record.inputs))(),
            "outputs": (c_void_p * len(results))(),
        }
        program = ctypes.addressof(c_char.in_dll(library := load_library(path), "ms_main"))
        addresses = {name: ctypes.addressof(table) for name, table in tables.items()}
        binding = record.sizing and Binding(team.kernels, program, record.sizing, results)
        frame = Frame(program, layer, binding=binding and binding.address, **addresses)
        frame.keeps = library, whole, weights, tables  # pyright: ignore[reportAttributeAccessIssue]
        ins, outs = tables["inputs"], tables["outputs"]

        def fill(arrays: Sequence[Array], outputs: Sequence[Array], arena_bytes: int) -> None:
            ins[:], outs[:] = list(map(_address, arrays)), list(map(_address, outputs))
            if profile is None:
                team.run(frame, arena_bytes)
            else:
                profile.runs.append(_timed_run(team, frame, arena_bytes, timed))

        def run(arrays: Sequence[Array]) -> tuple[Array, ...]:
            with team.lock():
                if binding is None:
                    outputs = [np.empty(shape, dtype) for shape, dtype in results]
                    fill(arrays, outputs, record.arena_bytes)
                    return tuple(outputs)
                return binding.run(arrays, fill)

        shapes, initial = list(map(tuple, record.inputs)), dict[str, Array]()
        for back, (name, digest) in enumerate(record.parameters.items(), -len(record.parameters)):
            shape, content = cast(Shape, shapes[back]), self._weights.bytes_from(digest)
            initial[name] = np.ndarray(shape, results[back][1], content.data)
        return Executable(run, initial, files, shapes)


def _timed_run(team: Team, frame: Frame, arena_bytes: int, steps: Sequence[int]) -> Array:
    accounts = np.zeros((max(steps, default=0) + 1, 2), np.int64)
    frame.accounts = accounts.ctypes.data
    team.run(frame, arena_bytes)
    return accounts[list(steps)]


def _address(array: Array) -> int:
    """`array.ctypes` takes three times as long, but the quick way refuses some arrays."""
    try:
        return ctypes.addressof(c_char.from_buffer(array))  # pyright: ignore[reportArgumentType]
    except (TypeError, ValueError):
        return array.ctypes.data
