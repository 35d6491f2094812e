"""Running the code of `lowering.numpy` in this process, on the mapped weights."""

from collections.abc import Callable, Sequence
from typing import Any

from xdsl.dialects.builtin import ModuleOp

from ...dialects.diagnostics import MsOptError
from ...dialects.ms import Array, weights_files
from ...exporters.text.safetensors import Weight
from ...lowering.numpy.emitter import emit
from ...lowering.state import lift_state
from ..state import Executable, Runner


class NumpyBackend:
    """Serves one model, whose shapes share the evaluated weights."""

    def __init__(self) -> None:
        self._arrays: dict[Weight, Array] = {}

    def __str__(self) -> str:
        return "backend numpy"

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), ()

    def finish_starting(self) -> None:
        pass

    def prepare(self, module: Callable[[], ModuleOp], contents: object) -> Executable:
        pure = module()
        files = {str(file.pinned().fingerprint): file.path for file in weights_files(pure)}
        parameters = {key: constant.array() for key, constant in lift_state(pure).items()}
        return Executable(self.load(pure), parameters, files)

    def load(self, module: ModuleOp) -> Runner:
        """Consumes a module of static shapes that assigns no parameters."""
        program = emit(module)
        for weight in program.weights.values():
            if weight not in self._arrays:
                self._arrays[weight] = weight.array()
        weights = {key: self._arrays[weight] for key, weight in program.weights.items()}
        scope: dict[str, Any] = {}
        exec(compile(program.source(), "<model.py>", "exec"), scope)

        def run(arrays: Sequence[Array]) -> tuple[Array, ...]:
            try:
                return scope["forward"](weights, *arrays)
            except (IndexError, ValueError) as error:
                raise MsOptError(str(error)) from None

        return run
