"""A model as a Python callable."""

import os
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from numpy.typing import ArrayLike

from .. import support
from ..support.arrays import Array, Shape
from ..support.collector import collecting_rarely
from ..support.image_input import PASS_NAME, checked_image_input
from ..support.os_errors import explained
from ..support.places import add_place, place
from ..support.progress import stage
from ..support.weight_formats import WeightFormat, weight_format
from .builds import Builds, Variant
from .inputs import Call, Input, InputShapes, Output, checked_dims, checked_shapes
from .mapped import MappedFiles
from .model_file import Contents, ModelFile
from .state import Executable, State

if TYPE_CHECKING:
    from xdsl.dialects.builtin import ModuleOp
    from xdsl.passes import ModulePass

    from .source import Source

BACKENDS = ("c", "numpy")


class Backend(Protocol):
    """Holds what the shapes of one model share. A pickled one starts anew."""

    def finish_starting(self) -> None:
        """Waits for what it began in the background."""
        ...

    def prepare(self, module: Callable[[], "ModuleOp"], contents: Contents | None) -> Executable:
        """Compiles a module, or finds in the cache what `contents` gave before."""
        ...


def compile_model(
    model: "str | os.PathLike[str] | ModuleOp",
    backend: str = "c",
    threads: int | None = None,
    *,
    optimize: bool = True,
    input_shapes: InputShapes | None = None,
    weights: str = "f32",
    passes: "Sequence[ModulePass]" = (),
    keep: Sequence[str] = (),
    dims: Mapping[str, int] | None = None,
    image_input: Mapping[str, object] | None = None,
) -> "CompiledModel":
    """Compiles a model file, or a module, which is not modified.

    `backend` is "c" or "numpy", and `threads` is for the C. `optimize` applies the passes of `-O`.
    One build serves all sizes of the dynamic axes. `input_shapes` and `dims` fix some, by name.
    `weights` "f16" and "bf16" halve the C's matrices, and "int8" and "int4" quantise the model.
    `passes` run before the standard ones. `keep` names tensors or nodes to add to the outputs.
    `image_input` has options of `convert-image-input`, as in {"format": "nhwc", "dtype": "uint8"}.
    """
    input_shapes, dims = checked_shapes(input_shapes), checked_dims(dims)
    images = None if image_input is None else checked_image_input(image_input)
    try:
        chosen = new_backend(backend, threads, weights)
        if not isinstance(model, str | os.PathLike):
            from .image_source import with_image_input
            from .source import open_source

            source = with_image_input(open_source(model, input_shapes, keep, dims), images)
        else:
            source = ModelFile(Path(model), input_shapes, keep, dims, image_input=images)
        return CompiledModel(source, chosen, optimize, passes)
    except OSError as error:  # Any step may be the one that runs out of descriptors.
        raise support.MsOptError(f"cannot use {error.filename}: {explained(error)}") from None


def check_weights(backend: str, weights: str) -> WeightFormat:
    if (found := weight_format(weights)) in ("f16", "bf16") and backend != "c":
        raise support.MsOptError(f"{weights} weights need the C back end, not {backend}")
    return found


def new_backend(name: str, threads: object, weights: str = "f32") -> Backend:
    if name not in BACKENDS:
        raise support.MsOptError(f"the back end must be {' or '.join(BACKENDS)}, not {name!r}")
    if threads is not None and (not isinstance(threads, Integral) or int(threads) < 1):
        raise support.MsOptError(
            f"the number of threads must be a positive integer, not {threads!r}"
        )
    stored = check_weights(name, weights)
    if name == "numpy":
        from .backends.numpy import NumpyBackend

        return NumpyBackend(stored)
    from .backends.c.backend import CBackend

    return CBackend(None if threads is None else int(threads), stored)


class CompiledModel:
    """What `compile_model` returns. It may be called from several threads at once.

    It owns the parameters that the model assigns. Calls that assign take turns, and one that
    fails assigns nothing. A pickled model keeps their values, and refers to the model's files.
    """

    inputs: tuple[Input, ...]
    """The name, shape and element type of each input, in the order of a call's arguments."""
    optional_inputs: tuple[Input, ...]
    """The same for the inputs that have a default."""

    def __init__(
        self,
        source: "Source",
        backend: Backend,
        optimize: bool,
        passes: "Sequence[ModulePass]" = (),
        exact: bool = False,
    ) -> None:
        if any(each.name == PASS_NAME for each in passes):
            raise support.MsOptError(
                f"{PASS_NAME} changes the inputs, so it cannot be one of the passes; "
                "use --image-input, or image_input= in Python"
            )
        signature = source.signature
        self.inputs, self.optional_inputs = signature.required, tuple(signature.optional.values())
        self._source, self._backend, self._optimize = source, backend, optimize
        self._passes, self._state, self._files = tuple(passes), State(), MappedFiles()
        # The cache could not notice a change to the code of somebody's pass.
        contents = source.contents if isinstance(source, ModelFile) and not passes else None
        contents = contents and contents.and_also(repr(optimize), type(backend).__name__)
        self._builds = Builds(signature, self._compile, None if exact else contents)
        if exact or any(not type(each).__module__.startswith("ms_opt.") for each in passes):
            self._builds.obstacle = "a profile, and a pass that is not ours, get static shapes"
        with place(source.path):
            self._builds.start()
        backend.finish_starting()

    @property
    def outputs(self) -> tuple[Output, ...]:
        """The name, shape and element type of each output, in the order of a call's results."""
        return self._source.signature.outputs

    @property
    def exact_builds(self) -> dict[tuple[Shape, ...], str]:
        """The input shapes that needed a build of their own, and why."""
        return dict(self._builds.reasons)

    def __call__(self, /, *arrays: ArrayLike, **optional: ArrayLike) -> tuple[Array, ...]:
        """Takes one array for each input, and returns arrays that the caller owns.

        Optional inputs go by name, or else among the others in the model's own order.
        Floats are rounded to the input's type, and integers of any width are accepted if they fit.
        """
        try:  # Not `place`, which would take a tenth of a small model's time.
            checked, given = self._checked(arrays, optional)
            self._files.check()
            return self._builds.run(checked, given)
        except support.MsOptError as error:
            add_place(error, self._source.path)
            raise

    def run(self, inputs: Mapping[str, ArrayLike]) -> dict[str, Array]:
        """The same call, with the inputs and the outputs by name."""
        try:
            arrays, optional = self._source.signature.arranged(inputs)
        except ValueError as error:
            with place(self._source.path):
                raise support.MsOptError(str(error)) from None
        results = self(*arrays, **optional)
        return {output.name: y for output, y in zip(self.outputs, results, strict=True)}

    def __reduce__(self) -> tuple[object, ...]:
        arguments = self._source, self._backend, self._optimize, self._passes
        return type(self), arguments, self._state.saved()

    def __setstate__(self, parameters: dict[str, Array]) -> None:
        self._state.restore(parameters)

    def _checked(self, arrays: Sequence[ArrayLike], optional: Mapping[str, ArrayLike]) -> Call:
        try:
            return self._source.signature.bind(arrays, optional)
        except ValueError as error:
            raise support.MsOptError(str(error)) from None

    def _compile(self, variant: Variant, contents: Contents | None) -> Executable:
        with stage("generating and building the code"), collecting_rarely():
            executable = self._backend.prepare(partial(self._module, variant), contents)
        self._files.watch(executable.files)
        return executable._replace(run=self._state.bind(executable))

    def _module(self, variant: Variant) -> "ModuleOp":
        from ..transforms import standard_pipeline
        from ..transforms.legalize.sizes import settle_sizes, size_composites
        from .pipeline import apply_passes

        module = self._source.module(variant.shapes, variant.optional)
        if variant.clamps:
            settle_sizes(module, from_data=True, clamps=True)
        size_composites(module)
        apply_passes(module, [*self._passes, *(standard_pipeline() if self._optimize else ())])
        return module
