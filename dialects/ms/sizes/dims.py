"""The algebra of sizes. A `Dim` is a number, or a polynomial in symbols that are at least 0.

Polynomials are kept in a normal form, so `==` is true if two sizes are equal whatever the symbols
stand for. There is no `<`, because it may have no answer: ask `is_at_most`.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache, partial, reduce
from math import gcd, prod
from typing import Literal, NamedTuple, TypeAlias, TypeVar


class Atom(NamedTuple):
    """A symbol, or what no polynomial can say: a quotient rounded down, or a minimum."""

    text: str
    function: Literal["floordiv", "min"] | None = None
    operands: tuple[Dim, ...] = ()


Monomial = tuple[Atom, ...]
Term = tuple[Monomial, int]


@dataclass(frozen=True, repr=False)
class Symbolic:
    """A size that is no number. Arithmetic gives an `int` wherever the symbols cancel."""

    terms: tuple[Term, ...]
    """The highest degree comes first, and no coefficient is 0."""

    def __add__(self, other: Dim) -> Dim:
        return polynomial((*self.terms, *terms_of(other)))

    def __mul__(self, other: Dim) -> Dim:
        return _product(self, other)

    def __neg__(self) -> Dim:
        return self * -1

    def __sub__(self, other: Dim) -> Dim:
        return self + -other

    def __rsub__(self, other: Dim) -> Dim:
        return -self + other

    def __floordiv__(self, other: Dim) -> Dim:
        return _floor_quotient(self, other)

    def __rfloordiv__(self, other: Dim) -> Dim:
        return _floor_quotient(other, self)

    def __mod__(self, other: Dim) -> Dim:
        return self - self // other * other

    def __rmod__(self, other: Dim) -> Dim:
        return other - other // self * self

    __radd__, __rmul__ = __add__, __mul__

    def __repr__(self) -> str:
        text = ""
        for monomial, factor in sorted(self.terms, key=lambda term: term[1] < 0):
            is_alone = len(monomial) == 1 and (factor == 1 or (factor == -1 and text))
            parts = [
                f"({atom.text})" if atom.function == "floordiv" and not is_alone else atom.text
                for atom in monomial
            ]
            parts = parts if parts and abs(factor) == 1 else [str(abs(factor)), *parts]
            text += f" {'-' if factor < 0 else '+'} {' * '.join(parts)}"
        return text[3:] if text[1] == "+" else f"-{text[3:]}"


Dim: TypeAlias = int | Symbolic
Dims: TypeAlias = tuple[Dim, ...]


def symbol(name: str) -> Symbolic:
    """The size called `name`."""
    return _alone(Atom(name))


def name_of(dim: Dim) -> str | None:
    """The name of a size that is just one symbol."""
    atom = atom_of(dim)
    return None if atom is None or atom.function else atom.text


def atom_of(dim: Dim) -> Atom | None:
    match terms_of(dim):
        case (((atom,), 1),):
            return atom
        case _:
            return None


def terms_of(dim: Dim) -> tuple[Term, ...]:
    if isinstance(dim, Symbolic):
        return dim.terms
    return (((), int(dim)),) if dim else ()


def symbols_in(*dims: Dim) -> Iterator[str]:
    for atom in (atom for dim in dims for monomial, _ in terms_of(dim) for atom in monomial):
        yield from symbols_in(*atom.operands) if atom.function else (atom.text,)


def as_numbers(dims: Iterable[Dim]) -> tuple[int, ...] | None:
    """The sizes, unless one is symbolic."""
    dims = tuple(dims)
    numbers = tuple(dim for dim in dims if not isinstance(dim, Symbolic))
    return numbers if len(numbers) == len(dims) else None


def product_of(dims: Iterable[Dim]) -> Dim:
    return prod(dims)  # pyright: ignore[reportUnknownVariableType, reportReturnType]


def substitute(dim: Dim, bindings: Mapping[str, Dim]) -> Dim:
    """`dim` with the symbols of `bindings` replaced."""

    def value(atom: Atom) -> Dim:
        if atom.function is None:
            return bindings.get(atom.text, _alone(atom))
        a, b = (substitute(operand, bindings) for operand in atom.operands)
        return minimum(a, b) if atom.function == "min" else _floor_quotient(a, b)

    if not isinstance(dim, Symbolic) or not bindings:
        return dim
    return sum(factor * product_of(map(value, monomial)) for monomial, factor in dim.terms)


Arithmetic = Literal["add", "mul", "floordiv", "min"]
Value = TypeVar("Value")


def computed(
    dim: Dim,
    symbol: Callable[[str], Value],
    number: Callable[[int], Value],
    apply: Callable[[Arithmetic, Value, Value], Value],
) -> Value:
    """`dim` in the arithmetic of another system."""

    def of_atom(atom: Atom) -> Value:
        if atom.function is None:
            return symbol(atom.text)
        return apply(atom.function, *(computed(x, symbol, number, apply) for x in atom.operands))

    def of_term(monomial: Monomial, factor: int) -> Value:
        factors = [*map(of_atom, monomial), *([] if monomial and factor == 1 else [number(factor)])]
        return reduce(partial(apply, "mul"), factors)

    return reduce(partial(apply, "add"), [of_term(*x) for x in terms_of(dim)] or [number(0)])


def typical(dim: Dim) -> int:
    """Its value if every symbol is fairly large. It may guide a choice, but proves nothing."""
    value = substitute(dim, dict.fromkeys(symbols_in(dim), 96))
    assert isinstance(value, int)
    return value


def minimum(a: Dim, b: Dim) -> Dim:
    if is_at_most(a, b) or is_at_most(b, a):
        return a if is_at_most(a, b) else b
    a, b = sorted((a, b), key=str)
    return _alone(Atom(f"min({a}, {b})", "min", (a, b)))


def maximum(a: Dim, b: Dim) -> Dim:
    return a + b - minimum(a, b)


def ceil_div(a: Dim, b: int) -> Dim:
    return (a + b - 1) // b


def exact_quotient(a: Dim, b: Dim) -> Dim | None:
    """a / b, if that leaves no remainder whatever the symbols stand for."""
    if not isinstance(a, Symbolic) and not isinstance(b, Symbolic):
        return None if not b or a % b else a // b
    return _long_division(a, b) if b else None


def divides(a: Dim, b: Dim) -> bool:
    return exact_quotient(b, a) is not None


def common_factor(dim: Dim) -> Dim:
    """The largest term that divides each term of `dim`."""
    atoms = [Counter(monomial) for monomial, _ in terms_of(dim)]
    shared = (atom for atom in atoms[0] for _ in range(min(each[atom] for each in atoms)))
    return polynomial([(tuple(shared), gcd(*(factor for _, factor in terms_of(dim))))])


def is_at_most(a: Dim, b: Dim) -> bool:
    """Whether a <= b is sure. False does not mean that a > b."""
    return _is_nonnegative(b - a)


def bounds(dim: Dim, ranges: Mapping[str, tuple[int, int]]) -> tuple[int, int]:
    """Two numbers that `dim` lies between, when each symbol lies between its two."""

    def of_atom(atom: Atom) -> tuple[int, int]:
        if atom.function is None:
            return ranges[atom.text]
        a, b = (bounds(operand, ranges) for operand in atom.operands)
        if atom.function == "min":
            return min(a[0], b[0]), min(a[1], b[1])
        quotients = [m // max(n, 1) for m in a for n in b] + [0] * (b[0] < 1)
        return min(quotients), max(quotients)

    low = high = 0
    for monomial, factor in terms_of(dim):
        ends = [factor]
        for atom in monomial:
            ends = [end * each for end in (min(ends), max(ends)) for each in of_atom(atom)]
        low, high = low + min(ends), high + max(ends)
    return low, high


def _alone(atom: Atom) -> Symbolic:
    return Symbolic((((atom,), 1),))


def polynomial(terms: Iterable[Term]) -> Dim:
    factors = Counter[Monomial]()
    for monomial, factor in terms:
        factors[monomial] += factor
    kept = sorted((term for term in factors.items() if term[1]), key=lambda t: (-len(t[0]), t[0]))
    return Symbolic(tuple(kept)) if kept and kept[0][0] else factors[()]


@lru_cache(maxsize=4096)  # The layers of a model repeat their sizes.
def _product(a: Dim, b: Dim) -> Dim:
    return polynomial((tuple(sorted(m + n)), x * y) for m, x in terms_of(a) for n, y in terms_of(b))


@lru_cache(maxsize=4096)
def _long_division(a: Dim, b: Dim) -> Dim | None:
    (divisor, unit), quotient = terms_of(b)[0], 0
    while a:
        monomial, factor = terms_of(a)[0]
        if factor % unit or Counter(divisor) - Counter(monomial):
            return None
        step = polynomial(
            [(tuple((Counter(monomial) - Counter(divisor)).elements()), factor // unit)]
        )
        quotient, a = quotient + step, a - step * b
    return quotient


def _floor_quotient(a: Dim, b: Dim) -> Dim:
    """A divisor is positive. Where a guard is about to say that it is not, the quotient is 0."""
    if (exact := exact_quotient(a, b)) is not None:
        return exact
    whole: Dim = 0
    if not isinstance(b, Symbolic):
        if not isinstance(a, Symbolic) or b <= 0:
            return a // b if b > 0 else 0
        whole = polynomial((monomial, factor // b) for monomial, factor in a.terms)
        rest = polynomial((monomial, factor % b) for monomial, factor in a.terms)
        if not isinstance(rest, Symbolic):
            return whole
        shared = gcd(b, *(factor for monomial, factor in rest.terms if monomial))
        a, b = (
            polynomial((monomial, factor // shared) for monomial, factor in rest.terms),
            b // shared,
        )
        if (inner := shifted_quotient(a)) is not None:
            return whole + _floor_quotient(inner[0], inner[1] * b)
    left, right = (str(x) if isinstance(x, int) or name_of(x) else f"({x})" for x in (a, b))
    return whole + _alone(Atom(f"{left} floordiv {right}", "floordiv", (a, b)))


def shifted_quotient(dim: Dim) -> tuple[Dim, int] | None:
    """Writes a quotient plus a number as one quotient: its dividend and its divisor."""
    shift = dict(terms_of(dim)).get((), 0)
    match atom_of(dim - shift):
        case Atom(_, "floordiv", (dividend, int(divisor))):
            return dividend + shift * divisor, divisor
        case _:
            return None


_MOST_TERMS = 8
"""Proofs try each minimum both ways, so they are not tried on longer polynomials."""


@lru_cache(maxsize=4096)
def _is_nonnegative(dim: Dim) -> bool:
    terms = terms_of(dim)
    if all(factor > 0 and all(map(_is_nonnegative_atom, monomial)) for monomial, factor in terms):
        return True
    for monomial, factor in terms if len(terms) <= _MOST_TERMS else ():
        if len(monomial) == 1 and (atom := monomial[0]).function:
            rest, (a, b) = dim - factor * _alone(atom), atom.operands
            if atom.function == "min":
                proofs = (_is_nonnegative(rest + factor * x) for x in (a, b))
                return all(proofs) if factor > 0 else any(proofs)
            if isinstance(b, int):  # a - b < b · (a floordiv b) <= a
                return _is_nonnegative(b * rest + factor * (a - b + 1 if factor > 0 else a) + b - 1)
    return False


def _is_nonnegative_atom(atom: Atom) -> bool:
    return all(map(_is_nonnegative, atom.operands))
