"""A small backtracking matcher. A pattern is written as the computation that it stands for:

    x = Capture("x")
    found = match(0.5 * x * (1 + Op(ms.ErfOp, x / math.sqrt(2))), value)

The matcher owns the operand order of commutative ops, the grouping of products, repeated values,
and the reason for a miss: that of the attempt that got furthest.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Generic, TypeVar

from xdsl.ir import Operation, SSAValue
from xdsl.traits import Commutative

from ...dialects import ms
from ...dialects.diagnostics import describe

OpT = TypeVar("OpT", bound=Operation)

_TOLERANCE = 1e-6
"""How far, relatively, a coefficient may be from the irrational number that it stands for."""

_PRODUCT_DEPTH = 6
"""How many multiplications deep a product may be nested."""


class Miss(Exception):
    """A condition that failed at `place`. `reason` continues a sentence that starts with it."""

    def __init__(self, place: Operation | SSAValue, reason: str) -> None:
        self.place, self.reason = place, reason

    def __str__(self) -> str:
        return f"{name_of(self.place)} {self.reason}"


def name_of(place: Operation | SSAValue) -> str:
    if isinstance(place, Operation):
        return describe(place)
    if isinstance(place.owner, Operation):
        return describe(place.owner)
    return f"the input %{place.name_hint}" if place.name_hint else "an input"


@dataclass(frozen=True)
class Match:
    """What the named parts of a pattern stand for."""

    values: Mapping[str, SSAValue] = field(default_factory=dict[str, SSAValue])
    numbers: Mapping[str, float] = field(default_factory=dict[str, float])
    progress: int = 0
    """The number of ops matched."""

    def __getitem__(self, name: str) -> SSAValue:
        return self.values[name]

    def get(self, name: str) -> SSAValue | None:
        return self.values.get(name)

    def op(self, name: str, op_type: type[OpT]) -> OpT:
        """The op that defines a captured value."""
        op = self[name].owner
        assert isinstance(op, op_type)
        return op


class _Furthest:
    """Keeps the miss of the attempt that matched the most ops."""

    def __init__(self, root: SSAValue) -> None:
        self.progress, self.miss = -1, Miss(root, "does not match")

    def note(self, found: Match, place: SSAValue, reason: str) -> None:
        if found.progress > self.progress:
            self.progress, self.miss = found.progress, Miss(place, reason)


def match(pattern: Pattern, value: SSAValue) -> Match:
    """The first way in which `value` matches. Raises `Miss` if there is none."""
    misses = _Furthest(value)
    for found in pattern.solve(value, Match(), misses):
        return found
    raise misses.miss


class Pattern:
    def solve(self, value: SSAValue, found: Match, misses: _Furthest) -> Iterator[Match]:
        """Every way to extend `found` so that `value` matches."""
        raise NotImplementedError

    def named(self, name: str) -> Pattern:
        return Capture(name, self)

    def __or__(self, other: Pattern) -> Pattern:
        return _Either(self, other)

    def __add__(self, other: Pattern | float) -> Pattern:
        return Op(ms.AddOp, self, other)

    def __sub__(self, other: Pattern | float) -> Pattern:
        return Op(ms.SubOp, self, other)

    def __mul__(self, other: Pattern | float) -> Product:
        return Product.of(self).times(Product.of(other), 1)

    def __truediv__(self, other: Pattern | float) -> Product:
        return Product.of(self).times(Product.of(other), -1)

    __radd__ = __add__
    __rmul__ = __mul__


@dataclass(frozen=True)
class Capture(Pattern):
    """Any value, or one that matches `pattern`. One name is one value, wherever it appears."""

    name: str
    pattern: Pattern | None = None

    def solve(self, value: SSAValue, found: Match, misses: _Furthest) -> Iterator[Match]:
        if (earlier := found.get(self.name)) is None:
            found = replace(found, values={**found.values, self.name: value})
            yield from self.pattern.solve(value, found, misses) if self.pattern else (found,)
        elif earlier is value:
            yield found
        else:
            misses.note(found, value, f"stands where {name_of(earlier)} should appear again")


@dataclass(frozen=True)
class Scalar(Pattern):
    """A constant with one value throughout: this number, or any, captured under this name."""

    number: float | str

    def solve(self, value: SSAValue, found: Match, misses: _Furthest) -> Iterator[Match]:
        if (actual := ms.splat_value(value)) is None:
            misses.note(found, value, "is not a constant with a single value")
        else:
            yield from self.accept(actual, value, found, misses, as_factor=False)

    def accept(
        self, actual: float, value: SSAValue, found: Match, misses: _Furthest, as_factor: bool
    ) -> Iterator[Match]:
        verb, tolerance = ("scales by", _TOLERANCE) if as_factor else ("is", 0)
        if isinstance(self.number, str):
            yield replace(found, numbers={**found.numbers, self.number: actual})
        elif math.isclose(actual, self.number, rel_tol=tolerance):
            yield found
        else:
            closer = replace(found, progress=found.progress + 1)
            misses.note(closer, value, f"{verb} {actual:g}, not {self.number:g}")


class Op(Pattern, Generic[OpT]):
    """The first result of an op of this type, on these operands or, with none given, on any.

    `check` gives the reason why an op will not do, or None.
    """

    def __init__(
        self,
        op_type: type[OpT],
        *operands: Pattern | float,
        check: Callable[[OpT], str | None] = lambda op: None,
    ) -> None:
        self.op_type, self.check = op_type, check
        self._wrong_type = f"stands where {getattr(op_type, 'name', 'another op')} should be"
        self.operands = [p if isinstance(p, Pattern) else Scalar(p) for p in operands]

    def solve(self, value: SSAValue, found: Match, misses: _Furthest) -> Iterator[Match]:
        op = value.owner
        if not isinstance(op, self.op_type) or value is not op.results[0]:
            misses.note(found, value, self._wrong_type)
            return
        found = replace(found, progress=found.progress + 1)
        if (reason := self.check(op)) is not None:
            misses.note(found, value, reason)
        elif not self.operands:
            yield found
        elif len(op.operands) != len(self.operands):
            misses.note(found, value, f"has {len(op.operands)} operands, not {len(self.operands)}")
        else:
            operands = tuple(op.operands)
            for order in (operands, operands[::-1]) if op.has_trait(Commutative) else (operands,):
                yield from _solve_all(list(zip(self.operands, order, strict=True)), found, misses)


def _solve_all(
    goals: Sequence[tuple[Pattern, SSAValue]], found: Match, misses: _Furthest
) -> Iterator[Match]:
    if not goals:
        yield found
        return
    (pattern, value), *rest = goals
    for partial in pattern.solve(value, found, misses):
        yield from _solve_all(rest, partial, misses)


@dataclass(frozen=True)
class _Either(Pattern):
    first: Pattern
    second: Pattern

    def solve(self, value: SSAValue, found: Match, misses: _Furthest) -> Iterator[Match]:
        yield from self.first.solve(value, found, misses)
        yield from self.second.solve(value, found, misses)


@dataclass(frozen=True)
class Reshaped(Pattern):
    """`pattern`, seen through any reshapes that keep its last `axes` axes."""

    pattern: Pattern
    axes: int = 1

    def solve(self, value: SSAValue, found: Match, misses: _Furthest) -> Iterator[Match]:
        return self.pattern.solve(before_reshapes(value, self.axes), found, misses)


def keeps_last_axes(op: object, axes: int = 1) -> bool:
    """Whether `op` is a reshape that only regroups the axes before the last `axes`.

    A dynamic shape does not show that, and an empty one may change the size of the group.
    """
    if not isinstance(op, ms.ReshapeOp):
        return False
    before, after = ms.dims_of(op.input)[-axes:], ms.dims_of(op.result)[-axes:]
    is_whole = ms.has_elements(op.input) and ms.count_of(op.input) == ms.count_of(op.result)
    return before == after and len(before) == axes and is_whole


def before_reshapes(value: SSAValue, axes: int = 1) -> SSAValue:
    while isinstance(op := value.owner, ms.ReshapeOp) and keeps_last_axes(op, axes):
        value = op.input
    return value


_Factor = tuple[Pattern, int]
"""A pattern, and its exponent: 1 or -1."""


@dataclass(frozen=True)
class Product(Pattern):
    """Factors, divisors and one coefficient, multiplied in any order and grouping."""

    factors: tuple[_Factor, ...]
    coefficient: Any = 1.0
    """A number, or the name to capture any number under."""

    @staticmethod
    def of(term: Pattern | float) -> Product:
        if isinstance(term, Product):
            return term
        return Product(((term, 1),)) if isinstance(term, Pattern) else Product((), term)

    @staticmethod
    def scaled(pattern: Pattern, name: str) -> Product:
        """`pattern` times any number, 1 included."""
        return Product(((pattern, 1),), name)

    def times(self, other: Product, exponent: int) -> Product:
        factors = tuple((pattern, power * exponent) for pattern, power in other.factors)
        return Product(self.factors + factors, self.coefficient * other.coefficient**exponent)

    def solve(self, value: SSAValue, found: Match, misses: _Furthest) -> Iterator[Match]:
        expected = Scalar(self.coefficient)
        for partial, number in _share([(value, 1, self.factors)], found, misses, _PRODUCT_DEPTH):
            yield from expected.accept(number, value, partial, misses, as_factor=True)


def _share(
    goals: Sequence[tuple[SSAValue, int, Sequence[_Factor]]],
    found: Match,
    misses: _Furthest,
    depth: int,
) -> Iterator[tuple[Match, float]]:
    """Every way for each value, to its exponent, to be its factors times a number."""
    if not goals:
        yield found, 1.0
        return
    (value, exponent, factors), *rest = goals
    for partial, number in _factorise(value, exponent, factors, found, misses, depth):
        for complete, other in _share(rest, partial, misses, depth):
            yield complete, number * other


def _factorise(
    value: SSAValue,
    exponent: int,
    factors: Sequence[_Factor],
    found: Match,
    misses: _Furthest,
    depth: int,
) -> Iterator[tuple[Match, float]]:
    if not factors:
        if (number := ms.splat_value(value)) and math.isfinite(number):
            yield found, number if exponent == 1 else 1 / number
        return
    if len(factors) == 1 and factors[0][1] == exponent:
        yield from ((partial, 1.0) for partial in factors[0][0].solve(value, found, misses))
    if not depth or not (operands := _multiplicands(value)):
        misses.note(found, value, "stands where a product should be")
        return
    found = replace(found, progress=found.progress + 1)
    for owners in itertools.product(range(len(operands)), repeat=len(factors)):
        goals = [
            (operand, exponent * power, [f for f, o in zip(factors, owners, strict=True) if o == i])
            for i, (operand, power) in enumerate(operands)
        ]
        # Operands that must be plain numbers fail soonest.
        yield from _share(sorted(goals, key=lambda goal: len(goal[2])), found, misses, depth - 1)


def _multiplicands(value: SSAValue) -> list[tuple[SSAValue, int]]:
    """What `value` is the product of, with exponents."""
    match value.owner:
        case ms.MulOp(lhs=a, rhs=b):
            return [(a, 1), (b, 1)]
        case ms.DivOp(lhs=a, rhs=b) if ms.dtype_of(a).kind not in "iu":
            return [(a, 1), (b, -1)]
        case ms.ReciprocalOp(input=a):
            return [(a, -1)]
        case ms.SquareOp(input=a):
            return [(a, 1)] * 2
        case ms.PowOp(lhs=a, rhs=b) if (power := ms.splat_value(b)) in (2, 3):
            return [(a, 1)] * int(power or 0)
        case _:
            return []
