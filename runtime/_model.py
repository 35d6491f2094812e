"""A model as a Python callable, compiled for each shape that it is called with."""

import os
from numbers import Integral
from pathlib import Path
from typing import Protocol

from numpy.typing import ArrayLike
from xdsl.dialects.builtin import ModuleOp

from .. import transforms
from ..dialects.diagnostics import MsOptError
from ..dialects.ms import Array, Shape, weights_files
from ..lowering._weight_formats import WeightFormat, weight_format
from ..lowering.numpy._support import check_inputs
from ._files import naming
from ._inputs import Input, static_shapes
from ._loading import InputShapes, checked_shapes
from ._lock import ProcessLock
from ._mapped import MappedFiles
from ._numpy_backend import NumpyBackend
from ._optimized import Optimized, open_optimized
from ._pipeline import apply_passes
from ._progress import stage
from ._source import Source, open_source
from ._state import Runner, State

BACKENDS = ("c", "numpy")


class Backend(Protocol):
    """Holds what the shapes of one model share."""

    def load(self, module: ModuleOp, /) -> Runner:
        """Compiles a module with static shapes, which it may consume."""
        ...


def compile_model(
    model: str | os.PathLike[str] | ModuleOp,
    backend: str = "c",
    threads: int | None = None,
    *,
    optimize: bool = True,
    input_shapes: InputShapes | None = None,
    weights: str = "f32",
) -> "CompiledModel":
    """Compiles a model file, or a module, which is not modified.

    `backend` is "c" or "numpy", and `threads` is for the C. `optimize` applies the passes of `-O`.
    A model with dynamic shapes is compiled when it is called, once for each set of shapes.
    With `weights="bf16"` the C stores its matrices rounded to half the size, and computes in f32.
    """
    input_shapes = checked_shapes(input_shapes)
    if optimize and backend == "c" and not isinstance(model, ModuleOp):
        source = open_optimized(Path(model), input_shapes)
        optimize = not isinstance(source, Optimized)
    else:
        source = open_source(model, input_shapes)
    return CompiledModel(source, new_backend(backend, threads, weights), optimize)


def check_weights(backend: str, weights: str) -> WeightFormat:
    if (found := weight_format(weights)) != "f32" and backend != "c":
        raise MsOptError(f"{weights} weights need the C back end, not {backend}")
    return found


def new_backend(name: str, threads: object, weights: str = "f32") -> Backend:
    if name not in BACKENDS:
        raise MsOptError(f"the back end must be {' or '.join(BACKENDS)}, not {name!r}")
    if threads is not None and (not isinstance(threads, Integral) or int(threads) < 1):
        raise MsOptError(f"the number of threads must be a positive integer, not {threads!r}")
    stored = check_weights(name, weights)
    if name == "numpy":
        return NumpyBackend()
    from ._c_backend import CBackend

    return CBackend(None if threads is None else int(threads), stored)


class CompiledModel:
    """What `compile_model` returns. It may be called from several threads at once.

    It owns the parameters that the model assigns. Calls that assign take turns, and one that
    fails assigns nothing.
    """

    inputs: tuple[Input, ...]
    """The name, shape and element type of each input, in the order of a call's arguments."""

    def __init__(self, source: Source, backend: Backend, optimize: bool) -> None:
        self.inputs = source.inputs
        self._source, self._backend, self._optimize = source, backend, optimize
        self._runners: dict[tuple[Shape, ...], Runner] = {}
        self._state, self._files = State(), MappedFiles()
        self._compiling = ProcessLock()
        if all(None not in spec.shape for spec in self.inputs):
            with naming(source.path):
                self._runner(static_shapes(self.inputs))

    def __call__(self, *arrays: ArrayLike) -> tuple[Array, ...]:
        """Takes one array for each input, and returns arrays that the caller owns.

        Floats are rounded to the input's type, and integers of any width are accepted if they fit.
        """
        with naming(self._source.path):
            try:
                checked = check_inputs(self.inputs, arrays)
            except ValueError as error:
                raise MsOptError(str(error)) from None
            self._files.check()
            return self._runner(tuple(array.shape for array in checked))(checked)

    def _runner(self, shapes: tuple[Shape, ...]) -> Runner:
        if shapes not in self._runners:
            with self._compiling:
                if shapes not in self._runners:
                    self._runners[shapes] = self._compile(shapes)
        return self._runners[shapes]

    def _compile(self, shapes: tuple[Shape, ...]) -> Runner:
        module = self._source.module(shapes)
        self._files.watch(weights_files(module))
        if self._optimize:
            apply_passes(module, transforms.standard_pipeline())
        with stage("generating and building the code"):
            return self._state.bind(module, self._backend.load)
