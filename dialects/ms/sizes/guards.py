"""Conditions on sizes. What an op's verifier cannot decide is a guard, to be checked at a call."""

from collections.abc import Generator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Literal, NamedTuple

from .dims import (
    Dim,
    Symbolic,
    common_factor,
    is_at_most,
    polynomial,
    shifted_quotient,
    substitute,
    terms_of,
)


class Guard(NamedTuple):
    left: Dim
    relation: Literal["==", "<="]
    right: Dim

    @property
    def slack(self) -> Dim:
        """What must be 0, or at least 0."""
        return self.right - self.left

    @property
    def decided(self) -> bool | None:
        """Whether it holds, or None if that depends on the symbols."""
        if is_at_most(self.right + 1, self.left):
            return False
        if self.relation == "<=":
            return is_at_most(self.left, self.right) or None
        return False if is_at_most(self.left + 1, self.right) else self.left == self.right or None

    @property
    def violation(self) -> str:
        """The relation where it does not hold."""
        return "!=" if self.relation == "==" else ">"

    def implies(self, other: "Guard") -> bool:
        if other.relation == "==":
            return self.relation == "==" and other.slack in (self.slack, -self.slack)
        return is_at_most(self.slack, other.slack)

    def substituted(self, bindings: Mapping[str, Dim]) -> "Guard":
        left, right = substitute(self.left, bindings), substitute(self.right, bindings)
        return Guard(left, self.relation, right)

    def simplified(self) -> "Guard":
        """The same condition as a user would write it: `1 <= h`, not `0 <= (h - 1) floordiv 2`."""
        if self.relation == "==" or not isinstance(slack := self.slack, Symbolic):
            return self
        if (quotient := shifted_quotient(slack)) is not None:
            slack = quotient[0]
        variable = slack - dict(terms_of(slack)).get((), 0)
        slack //= terms_of(common_factor(variable))[0][1]
        right = polynomial(term for term in terms_of(slack) if term[1] > 0)
        return Guard(right - slack, "<=", right)

    def __str__(self) -> str:
        return f"{self.left} {self.relation} {self.right}"


_noted = ContextVar[dict[Guard, bool] | None]("guards", default=None)


@contextmanager
def noting_guards() -> Generator[dict[Guard, bool]]:
    """Collects what `may_hold` leaves open in here, and whether each guard is an assumption."""
    token = _noted.set(guards := dict[Guard, bool]())
    try:
        yield guards
    finally:
        _noted.reset(token)


def may_hold(left: Dim, relation: Literal["==", "<="], right: Dim, assumed: bool = False) -> bool:
    """False if the condition is sure to fail. If it is open, it becomes a guard.

    It is `assumed` if the op would have a meaning without it, but another type.
    """
    if not isinstance(left, Symbolic) and not isinstance(right, Symbolic):
        return left == right if relation == "==" else left <= right
    guard = Guard(left, relation, right)
    if (decided := guard.decided) is None and (guards := _noted.get()) is not None:
        guards[guard] = guards.get(guard, True) and assumed
    return decided is not False
