"""Which build of a model serves a call: the one for all sizes, or else one for exact shapes."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from .. import support
from ..support.arrays import Array, Shape
from ..support.cache import UnwritableCache, find, store
from ..support.lock import ProcessLock
from .inputs import Signature, static_shapes
from .model_file import Contents
from .state import Executable, Runner


class Variant(NamedTuple):
    shapes: tuple[Shape, ...] | None = None
    """Of the inputs, or None for symbolic sizes."""
    optional: tuple[str, ...] = ()
    """The optional inputs that are given."""
    clamps: bool = False
    """Whether a slice at a run-time position may be cut short, which gives it a size from data."""


class Builds:
    def __init__(
        self,
        signature: Signature,
        build: Callable[[Variant, Contents | None], Executable],
        contents: Contents | None,
    ) -> None:
        self.obstacle: str | None = None
        """Why no build can serve all sizes."""
        self.reasons: dict[tuple[Shape, ...], str] = {}
        """Why there is a build for each of these shapes of a model with dynamic axes."""
        self._signature, self._build, self._contents = signature, build, contents
        self._is_dynamic = any(None in spec.shape for spec in signature.required)
        self._runners: dict[Variant, Runner] = {}
        self._building = ProcessLock()

    def start(self) -> None:
        if not self._is_dynamic:
            self._runner(Variant(static_shapes(self._signature.required)))
        elif self._contents and (noted := find(self._contents.key, ".exact")):
            self.obstacle = noted.read_text(encoding="utf-8")
        else:
            self._general(())

    def run(self, arrays: Sequence[Array], optional: Mapping[str, Array]) -> tuple[Array, ...]:
        shapes, given = tuple([array.shape for array in arrays]), tuple(optional)
        arrays = [*arrays, *optional.values()]
        if not self._is_dynamic or shapes in self.reasons:
            return self._run_exact(Variant(shapes, given), arrays)
        refusal = None
        if general := self._general(given):
            try:
                return general(arrays)
            except support.GuardError as error:
                refusal = error
        try:
            results = self._run_exact(Variant(shapes, given), arrays)
        except support.MsOptError as error:
            is_stale = isinstance(error, support.ChangedFileError)
            if isinstance(refusal, support.InputSizeError) and not is_stale:
                raise refusal from None  # It names the input, and not some node that this reached.
            raise
        self.reasons[shapes] = str(refusal or self.obstacle)
        self._note_obstacle()
        return results

    def _run_exact(self, variant: Variant, arrays: Sequence[Array]) -> tuple[Array, ...]:
        try:
            return self._runner(variant)(arrays)
        except support.GuardError as error:
            if support.CUT_SHORT not in str(error):
                raise
        return self._runner(variant._replace(clamps=True))(arrays)

    def general(self) -> Runner:
        """The build for all sizes, for a caller that can use no other."""
        if (runner := self._general(())) is None:
            raise support.MsOptError(str(self.obstacle))
        return runner

    def _general(self, given: tuple[str, ...]) -> Runner | None:
        try:
            return None if self.obstacle else self._runner(Variant(None, given))
        except support.DiagnosticException as error:
            self.obstacle = str(error)
        except (ArithmeticError, AssertionError, LookupError, TypeError, ValueError) as error:
            # As from an op of a plug-in that computes with sizes as if they were numbers.
            self.obstacle = f"an op failed on symbolic sizes with {error!r}"
            warnings.warn(f"{self.obstacle}; building for each shape", RuntimeWarning, stacklevel=2)
        return None

    def _note_obstacle(self) -> None:
        """Spares the next process the attempt. As another build has worked, it was no accident."""
        if self._contents and (text := self.obstacle) and not self._has_general:
            with suppress(UnwritableCache):
                store(self._contents.key, ".exact", lambda new: new.write_text(text, "utf-8"))

    @property
    def _has_general(self) -> bool:
        return Variant() in self._runners

    def _runner(self, variant: Variant) -> Runner:
        if variant not in self._runners:
            with self._building():
                if variant not in self._runners:
                    contents = self._contents and self._contents.and_also(repr(variant))
                    self._runners[variant] = self._checking(self._build(variant, contents), variant)
        return self._runners[variant]

    def _checking(self, executable: Executable, variant: Variant) -> Runner:
        """A dynamic axis may turn out to allow only one size, which a call must then have."""
        inputs = zip(self._signature.required, executable.shapes, strict=False)
        fixed = [
            (index, axis, size)
            for index, (spec, shape) in enumerate(inputs)
            for axis, size in enumerate(shape)
            if variant.shapes is None and spec.shape[axis] is None and size is not None
        ]

        def run(arrays: Sequence[Array]) -> tuple[Array, ...]:
            for index, axis, size in fixed:
                if (found := arrays[index].shape[axis]) != size:
                    spec = self._signature.required[index]
                    raise support.InputSizeError(
                        f'input "{spec.name}", axis {axis} ({spec.dims[axis]}): '
                        f"its size must be {size}, but is {found}"
                    )
            return executable.run(arrays)

        return run if fixed else executable.run
