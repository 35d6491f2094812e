"""Values with Python's operators, so that a formula reads as one."""

from dataclasses import dataclass
from typing import TypeAlias

from xdsl.ir import SSAValue

from ... import ms

Operand: TypeAlias = "Term | float"


@dataclass(frozen=True)
class Term:
    """A number beside it takes its element type."""

    b: ms.GraphBuilder
    value: SSAValue

    @property
    def dtype(self) -> ms.DType:
        return ms.dtype_of(self.value)

    def like(self, other: Operand) -> "Term":
        return other if isinstance(other, Term) else Term(self.b, self.b.scalar(other, self.value))

    def unary(self, op: type[ms.UnaryOp]) -> "Term":
        return Term(self.b, self.b(op(self.value)))

    def binary(self, op: type[ms.BinaryOp], other: Operand) -> "Term":
        return Term(self.b, self.b(op(self.value, self.like(other).value)))

    def cast(self, dtype: ms.DType) -> "Term":
        return Term(self.b, self.b.cast(self.value, dtype))

    def unless(self, condition: "Term", instead: Operand) -> "Term":
        operands = condition.value, self.like(instead).value, self.value
        return Term(self.b, self.b(ms.SelectOp(*operands)))

    def equals(self, other: Operand) -> "Term":
        return self.binary(ms.EqualOp, other)

    def at_least(self, other: Operand) -> "Term":
        return self.binary(ms.MaximumOp, other)

    def at_most(self, other: Operand) -> "Term":
        return self.binary(ms.MinimumOp, other)

    def __add__(self, other: Operand) -> "Term":
        return self.binary(ms.AddOp, other)

    def __sub__(self, other: Operand) -> "Term":
        return self.binary(ms.SubOp, other)

    def __mul__(self, other: Operand) -> "Term":
        return self.binary(ms.MulOp, other)

    def __truediv__(self, other: Operand) -> "Term":
        return self.binary(ms.DivOp, other)

    def __floordiv__(self, other: Operand) -> "Term":
        return self.binary(ms.FloorDivOp, other)

    def __mod__(self, other: Operand) -> "Term":
        return self.binary(ms.FloorModOp, other)

    def __rtruediv__(self, other: float) -> "Term":
        return self.like(other) / self

    def __neg__(self) -> "Term":
        return self.unary(ms.NegOp)

    def __lt__(self, other: Operand) -> "Term":
        return self.binary(ms.LessOp, other)

    def __gt__(self, other: Operand) -> "Term":
        return self.binary(ms.GreaterOp, other)

    def __and__(self, other: "Term") -> "Term":
        return self.binary(ms.LogicalAndOp, other)

    def __or__(self, other: "Term") -> "Term":
        return self.binary(ms.LogicalOrOp, other)
