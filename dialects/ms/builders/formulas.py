"""What elementwise ops give on symbolic sizes. None stands for what cannot be told."""

from collections.abc import Callable

from ... import ms
from ..sizes.dims import Dim, exact_quotient, maximum, minimum
from ..sizes.guards import Guard, may_hold


def _may_round_down(a: Dim, b: Dim) -> bool:
    """A division that rounds towards zero does, if it is assumed that no side is negative."""
    return may_hold(1, "<=", b, assumed=True) and may_hold(0, "<=", a, assumed=True)


def _quotient(a: Dim, b: Dim) -> Dim | None:
    if isinstance(b, int) and (exact := exact_quotient(a, b)) is not None:
        return exact
    return a // b if _may_round_down(a, b) else None


_UNARY: dict[type[ms.PrimitiveOp], Callable[[Dim], Dim]] = {
    ms.NegOp: lambda a: -a,
    ms.CastOp: lambda a: a,
}
_BINARY: dict[type[ms.PrimitiveOp], Callable[[Dim, Dim], Dim | None]] = {
    ms.AddOp: lambda a, b: a + b,
    ms.SubOp: lambda a, b: a - b,
    ms.MulOp: lambda a, b: a * b,
    ms.MinimumOp: minimum,
    ms.MaximumOp: maximum,
    ms.DivOp: _quotient,
    ms.FloorDivOp: lambda a, b: a // b if _may_round_down(0, b) else None,
    ms.ModOp: lambda a, b: a % b if _may_round_down(a, b) else None,
    ms.FloorModOp: lambda a, b: a % b if _may_round_down(0, b) else None,
    ms.EqualOp: lambda a, b: Guard(a, "==", b).decided,
    ms.NotEqualOp: lambda a, b: None if (same := Guard(a, "==", b).decided) is None else not same,
    ms.LessEqualOp: lambda a, b: Guard(a, "<=", b).decided,
    ms.LessOp: lambda a, b: Guard(a + 1, "<=", b).decided,
    ms.GreaterEqualOp: lambda a, b: Guard(b, "<=", a).decided,
    ms.GreaterOp: lambda a, b: Guard(b + 1, "<=", a).decided,
}
FORMULAS: dict[type[ms.PrimitiveOp], Callable[..., Dim | None]] = {**_UNARY, **_BINARY}
