"""Running the code of `lowering.numpy` in this process, on the mapped weights."""

from collections.abc import Callable, Sequence
from typing import Any

from xdsl.dialects.builtin import ModuleOp

from ...dialects.diagnostics import MsOptError
from ...dialects.ms import Array, weights_files
from ...exporters.text.safetensors import Weight
from ...lowering.numpy.emitter import emit_in_place
from ...support.errors import GuardError, InputSizeError
from ...transforms.legalize.state import lift_state
from ...transforms.quantize_weights import quantize_weights
from ..loading import inputs_of
from ..state import Executable, Runner

_ERRORS = {
    "SizeError": GuardError,
    "InputSizeError": InputSizeError,
    "ZeroDivisionError": GuardError,
}
"""For what generated code raises."""


class NumpyBackend:
    """Serves one model, whose shapes share the evaluated weights."""

    def __init__(self, weights: str = "f32") -> None:
        self._format = weights
        self._arrays: dict[Weight, Array] = {}

    def __str__(self) -> str:
        return "backend numpy"

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), (self._format,)

    def finish_starting(self) -> None:
        pass

    def prepare(self, module: Callable[[], ModuleOp], contents: object) -> Executable:
        pure = module()
        files = {str(file.pinned().fingerprint): file.path for file in weights_files(pure)}
        parameters = {key: constant.array() for key, constant in lift_state(pure).items()}
        run = self.load(pure)
        return Executable(run, parameters, files, [spec.shape for spec in inputs_of(pure)])

    def load(self, module: ModuleOp) -> Runner:
        """Consumes a module that assigns no parameters."""
        quantize_weights(module, self._format)
        program = emit_in_place(module)
        for weight in program.weights.values():
            if weight not in self._arrays:
                self._arrays[weight] = weight.array()
        weights = {key: self._arrays[weight] for key, weight in program.weights.items()}
        scope: dict[str, Any] = {}
        exec(compile(program.source(), "<model.py>", "exec"), scope)

        is_general = any(None in shape for _, shape, _ in program.inputs)

        def run(arrays: Sequence[Array]) -> tuple[Array, ...]:
            try:
                return scope["forward"](weights, *arrays)
            except (IndexError, ValueError, ZeroDivisionError) as error:
                is_empty = is_general and not all(array.size for array in arrays)
                kind = _ERRORS.get(type(error).__name__, GuardError if is_empty else MsOptError)
                raise kind(str(error)) from None

        return run
