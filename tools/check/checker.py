"""`--check-each`: finds the pass that changed a model's numbers, by running it after each."""

import sys
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import numpy as np
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.passes import ModulePass

from ...dialects import ms
from ...dialects.diagnostics import MsOptError
from ...dialects.ms.core.types import BOOL, FLOATS
from ...runtime import compile_model, save_module
from ...runtime.inputs import Signature
from ...runtime.loading import inputs_of
from ...runtime.random_inputs import random_inputs
from ...runtime.source import open_source
from ...transforms.convert_image_input import ConvertImageInputPass
from ...transforms.rewrite.driver import Numerics
from ..array_files import read_inputs, write_arrays
from .tolerance import Tolerance

_DYNAMIC_SIZE = 2
"""What a dynamic size is taken to be, for random inputs."""

_LOWERED = "kernel."


@dataclass
class _Trial:
    """One function, as it was before the pass that is being checked."""

    model: ModuleOp
    inputs: Sequence[ms.Array]
    outputs: Sequence[ms.Array]

    @property
    def nans(self) -> int:
        return sum(int(np.count_nonzero(x != x)) for x in self.outputs)


class PassChecker:
    """Runs `@main`, or else every public function, on the NumPy back end."""

    def __init__(self, module: ModuleOp, inputs: Sequence[Path] | None) -> None:
        self._start(module, inputs)

    def _start(self, module: ModuleOp, inputs: Sequence[Path] | None) -> None:
        self._before = module.clone()
        self._trials: dict[str, _Trial] = {}
        for name, model in _models(module):
            try:
                trial = self._trials[name] = _first_trial(model, inputs)
            except MsOptError as error:
                raise MsOptError(f"--check-each cannot run @{name}: {error}") from None
            for index, array in enumerate(trial.outputs):
                if array.size and array.dtype.kind not in "biu" and np.isnan(array).all():
                    _warn(
                        f"output {index} of @{name} is all NaN, and shows no change; try --inputs"
                    )
        if not self._trials:
            raise MsOptError("--check-each found no function to run")

    def check(self, applied: ModulePass, module: ModuleOp) -> None:
        """Raises `MsOptError` if `applied` has changed a result by more than it declares."""
        if any(op.name.startswith(_LOWERED) for op in module.walk()):
            _warn(f"{applied.name} is not checked, as only C can run its result")
            return
        if isinstance(applied, ConvertImageInputPass):
            _warn(f"{applied.name} is not checked, as it changes the inputs; the next are random")
            self._start(module, None)
            return
        numerics: Numerics = getattr(applied, "numerics", "reassociated")
        models = dict(_models(module))
        for name, trial in self._trials.items():
            try:
                if name not in models:
                    raise MsOptError("it is gone")
                outputs = _run(models[name], trial.inputs)
                problem = _difference(trial, outputs, numerics)
            except MsOptError as error:
                outputs, problem = (), f"it no longer runs: {error}"
            if problem is not None:
                folder = self._save(trial)
                raise MsOptError(
                    f"the pass {applied.name}, declared {numerics}, changed @{name}: {problem}. "
                    f"The IR from before it is in {folder / 'before.mlir'}, "
                    f"and the inputs are in {folder / 'inputs.npz'}"
                )
            trial.model, trial.outputs = models[name], outputs
        self._before = module.clone()

    def _save(self, trial: _Trial) -> Path:
        folder = Path(tempfile.mkdtemp(prefix="ms-opt-check-"))
        save_module(self._before, folder / "before.mlir")
        write_arrays(folder / "inputs.npz", "input", trial.inputs)
        return folder


def _models(module: ModuleOp) -> Iterator[tuple[str, ModuleOp]]:
    """A copy of each function to check, as a module of its own."""
    functions = [op for op in module.ops if isinstance(op, FuncOp) and not op.is_declaration]
    try:
        yield ms.entry_function(module).sym_name.data, module.clone()
    except MsOptError:
        for op in functions:
            if op.sym_visibility is None or op.sym_visibility.data != "private":
                yield op.sym_name.data, ModuleOp([op.clone()], dict(module.attributes))


def _first_trial(model: ModuleOp, inputs: Sequence[Path] | None) -> _Trial:
    """NaN shows no change, so random inputs are varied until they give the least of it."""
    if inputs is not None:
        arrays = read_inputs(inputs, Signature(inputs_of(model), {})).arrays
        return _Trial(model, arrays, _run(model, arrays))
    trials: list[_Trial] = []
    drawn = _random(model)
    # A boolean mask may say what to hide, and a logarithm or a root needs a positive operand.
    for inverted, positive in product((False, True), repeat=2):
        arrays = [~x if inverted and x.dtype == BOOL else x for x in drawn]
        arrays = [np.abs(x) if positive and x.dtype in FLOATS else x for x in arrays]
        trials.append(_Trial(model, arrays, _run(model, arrays)))
        if not trials[-1].nans:
            break
    return min(trials, key=lambda trial: trial.nans)


def _random(model: ModuleOp) -> list[ms.Array]:
    shapes = [
        tuple(_DYNAMIC_SIZE if size is None else size for size in spec.shape)
        for spec in inputs_of(model)
    ]
    return random_inputs(open_source(model, None).module(shapes))


def _run(model: ModuleOp, inputs: Sequence[ms.Array]) -> Sequence[ms.Array]:
    """The outputs. Those of a second call follow if the model has state, to show what it kept."""
    compiled = compile_model(model, "numpy", optimize=False)
    calls = 2 if any(op.name == "ms.assign" for op in model.walk()) else 1
    return [array for _ in range(calls) for array in compiled(*inputs)]


def _difference(trial: _Trial, outputs: Sequence[ms.Array], numerics: Numerics) -> str | None:
    """What is wrong with the first output that is."""
    if len(outputs) != len(trial.outputs):
        return "the number of its outputs is different"
    count = len(ms.entry_function(trial.model).function_type.outputs)
    tolerance = Tolerance(numerics, trial.model, trial.inputs, _run)
    for index, (got, want) in enumerate(zip(outputs, trial.outputs, strict=True)):
        if (problem := tolerance.problem(index, got, want)) is not None:
            return f"output {index % count}{' of a second call' * (index >= count)} {problem}"
    return None


def _warn(message: str) -> None:
    print(f"ms-opt: warning: {message}", file=sys.stderr)
