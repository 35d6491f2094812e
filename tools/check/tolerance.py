"""How far a pass may move a result, given what it declares."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from xdsl.dialects.builtin import ModuleOp

from ...dialects import ms
from ...dialects.diagnostics import MsOptError
from ...dialects.ms.core.types import BF16, F16, F32, F64, FLOATS
from ...transforms.rewrite.driver import Numerics
from .disturb import EPSILONS, disturbed_models

_RELATIVE_TOLERANCES = {BF16: 2.0**-5, F16: 2.0**-8, F32: 1e-5, F64: 1e-12}
"""The error that any model may show, as a fraction of an output's largest finite magnitude."""

_MARGIN = 16
"""How many times more than a nudge of the inputs a pass may move a result."""


@dataclass
class Tolerance:
    """An exact pass may change nothing. Others may move a result by a few roundings.

    Some models magnify roundings, as where large terms cancel. So a result that moves further is
    compared with how far the old model's own moves when its inputs are nudged by a rounding.
    A discontinuous op, such as a comparison, turns the least move into a jump. So an element may
    also go twice as far as it does in a copy of the old model that rounds in another way.
    """

    numerics: Numerics
    model: ModuleOp
    inputs: Sequence[ms.Array]
    run: Callable[[ModuleOp, Sequence[ms.Array]], Sequence[ms.Array]]
    allows_jumps: bool = True

    def problem(self, index: int, got: ms.Array, want: ms.Array) -> str | None:
        """The end of a sentence about output `index`, if it is not acceptable."""
        is_exact = self.numerics == "exact"
        if (got.shape, got.dtype) != (want.shape, want.dtype):
            if not is_exact and got.dtype == want.dtype and self._may_change_shape(index, want):
                return None
            return f"was {want.dtype}{list(want.shape)}, and is {got.dtype}{list(got.shape)}"
        errors = _errors(got, want)
        if not errors.any():
            return None
        allowed = 0.0
        if not is_exact and want.dtype in FLOATS:
            allowed = _RELATIVE_TOLERANCES[self._narrowest] * _magnitude(want)
            if errors.max() > allowed:
                moved = _moves(self._nudged[index], want)
                allowed += _MARGIN * moved[np.isfinite(moved)].max(initial=0)
        elif not is_exact:
            # An index or a comparison flips wherever two floats were close.
            flips = np.count_nonzero(_moves(self._nudged[index], want))
            if np.count_nonzero(errors) <= 4 * flips < want.size / 2:
                return None
        if not is_exact and errors.max() > allowed:
            for outputs in self._disturbed:
                moved = _moves(outputs[index], want)
                is_alike = np.isfinite(moved) == np.isfinite(errors)
                errors = np.where(is_alike & (errors <= allowed + 2 * moved), 0, errors)
        if errors.max() <= allowed:
            return None
        worst = np.unravel_index(errors.argmax(), errors.shape)
        return (
            f"is off by {errors.max():.3g} where {allowed:.3g} is allowed, in "
            f"{np.count_nonzero(errors > allowed)} of {errors.size} elements; "
            f"at {list(map(int, worst))} it was {want[worst]} and is {got[worst]}"
        )

    def _may_change_shape(self, index: int, want: ms.Array) -> bool:
        """A discontinuous op may decide a size, as in the positions of all positive elements."""
        return any(outputs[index].shape != want.shape for outputs in self._disturbed)

    @cached_property
    def _narrowest(self) -> ms.DType:
        results = (value for op in self.model.walk() for value in op.results)
        dtypes = {ms.dtype_of(value) for value in results if ms.is_tensor(value)}
        return max(dtypes & FLOATS, key=EPSILONS.__getitem__, default=F32)

    @cached_property
    def _nudged(self) -> Sequence[ms.Array]:
        generator = np.random.default_rng(0)

        def nudge(array: ms.Array) -> ms.Array:
            if array.dtype not in FLOATS:
                return array
            step = max(EPSILONS[array.dtype], EPSILONS[self._narrowest])
            # Ones may be those of a mask, which no pass rounds.
            wide = array.astype(F64)
            steps = generator.choice([-step, step], array.shape) * (wide != 1)
            with np.errstate(over="ignore"):
                nudged = np.asarray(wide * (1 + steps)).astype(array.dtype)
            return np.where(np.isfinite(nudged), nudged, array)

        return self.run(self.model, [nudge(array) for array in self.inputs])

    @cached_property
    def _disturbed(self) -> Sequence[Sequence[ms.Array]]:
        if not self.allows_jumps:
            return ()
        shapes, fraction = (
            [array.shape for array in self.inputs],
            _RELATIVE_TOLERANCES[self._narrowest],
        )
        re_rounded = self.numerics == "re-rounded"
        runs: list[Sequence[ms.Array]] = []
        for model in disturbed_models(self.model, shapes, fraction, re_rounded=re_rounded):
            with suppress(MsOptError):  # An index may have left its range.
                runs.append(self.run(model, self.inputs))
        return runs


def narrowing_report(narrow: Sequence[ms.Array], wide: Sequence[ms.Array]) -> str:
    """For each output, how far narrow weights move it from where f32 weights put it."""
    lines: list[str] = []
    for index, (got, want) in enumerate(zip(narrow, wide, strict=True)):
        error, magnitude = float(_errors(got, want).max(initial=0)), _magnitude(want)
        fraction = error / magnitude if magnitude else np.inf if error else 0
        lines.append(
            f"output{index}: differs from f32 weights by at most {error:.3g}, "
            f"{100 * fraction:.3g}% of its largest magnitude"
        )
    return "\n".join(lines)


def _magnitude(array: ms.Array) -> float:
    wide = np.abs(array.astype(F64))
    return float(wide[np.isfinite(wide)].max(initial=0))


def _moves(other: ms.Array, want: ms.Array) -> ms.Array:
    """How far another run of the old model is off. One of another shape shows nothing."""
    return _errors(other, want) if other.shape == want.shape else np.zeros(want.shape)


def _errors(got: ms.Array, want: ms.Array) -> ms.Array:
    """Absolute errors. NaN matches NaN, and is infinitely far from anything else."""
    with np.errstate(invalid="ignore", over="ignore"):
        distance = np.nan_to_num(
            np.abs(got.astype(F64) - want.astype(F64)), nan=np.inf, posinf=np.inf
        )
        is_same = (got == want) | ((got != got) & (want != want))
    # Large integers can differ by less than a float shows.
    return np.where(is_same, 0, distance if want.dtype in FLOATS else np.maximum(distance, 1))
