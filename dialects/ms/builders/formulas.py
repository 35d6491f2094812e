"""What elementwise ops give on symbolic sizes. None stands for what cannot be told."""

from collections.abc import Callable

from ... import ms
from ..sizes.dims import Dim, exact_quotient, is_at_most, maximum, minimum
from ..sizes.guards import Guard


def _floor_quotient(a: Dim, b: Dim) -> Dim | None:
    return a // b if is_at_most(1, b) else exact_quotient(a, b)


def _quotient(a: Dim, b: Dim) -> Dim | None:
    """It rounds towards zero, which is down unless it is negative."""
    return _floor_quotient(a, b) if is_at_most(0, a) else exact_quotient(a, b)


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
    ms.FloorDivOp: _floor_quotient,
    ms.ModOp: lambda a, b: a % b if is_at_most(0, a) and is_at_most(1, b) else None,
    ms.FloorModOp: lambda a, b: a % b if is_at_most(1, b) else None,
    ms.EqualOp: lambda a, b: Guard(a, "==", b).decided,
    ms.NotEqualOp: lambda a, b: None if (same := Guard(a, "==", b).decided) is None else not same,
    ms.LessEqualOp: lambda a, b: Guard(a, "<=", b).decided,
    ms.LessOp: lambda a, b: Guard(a + 1, "<=", b).decided,
    ms.GreaterEqualOp: lambda a, b: Guard(b, "<=", a).decided,
    ms.GreaterOp: lambda a, b: Guard(b + 1, "<=", a).decided,
}
FORMULAS: dict[type[ms.PrimitiveOp], Callable[..., Dim | None]] = {**_UNARY, **_BINARY}
