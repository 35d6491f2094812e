"""Where `ms` defines a result that other systems leave open, or trap on, ops say what it is."""

import numpy as np
from xdsl.builder import Builder
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation
from xdsl.rewriter import InsertPoint, Rewriter

from ...dialects import ms
from ...dialects.ms.builders.terms import Term
from ...dialects.ms.core.types import F32, FLOATS, INTEGERS, NARROW_FLOATS

_Division = ms.DivOp | ms.FloorDivOp | ms.ModOp | ms.FloorModOp


def decompose_edge_cases(function: FuncOp) -> None:
    """Each op is rewritten once. What takes its place has an op of the same kind."""
    for op in list(function.body.walk()):
        if (value := _decomposed(op)) is not None:
            Rewriter.replace_op(op, (), [value.value])


def _decomposed(op: Operation) -> Term | None:
    b = ms.GraphBuilder(Builder(InsertPoint.before(op)), op.location)
    if isinstance(op, _Division) and ms.dtype_of(op.result) in INTEGERS:
        known = ms.constant_array(op.rhs)
        is_safe = known is not None and bool((known > 0).all())
        return None if is_safe else _divided(op, Term(b, op.lhs), Term(b, op.rhs))
    if isinstance(op, ms.CastOp) and ms.dtype_of(op.input) in FLOATS and op.to in INTEGERS:
        return _saturated(Term(b, op.input), op.to)
    return None


def _divided(op: _Division, x: Term, y: Term) -> Term:
    """A divisor of 0 gives 0. One of -1 negates, which for the lowest integer would trap."""
    by_zero = y.equals(0)
    traps = by_zero if x.dtype.kind == "u" else by_zero | y.equals(-1)
    result = x.binary(type(op), y.unless(traps, 1))
    return result if isinstance(op, ms.ModOp | ms.FloorModOp) else result.unless(traps, x * y)


def _saturated(x: Term, dtype: ms.DType) -> Term:
    x, limits = x.cast(F32) if x.dtype in NARROW_FLOATS else x, np.iinfo(dtype)
    beyond = float(limits.max + 1)
    in_range = x.like(0).unless(x < beyond, x.at_least(float(limits.min)))
    return in_range.cast(dtype).unless(x.binary(ms.GreaterEqualOp, beyond), limits.max)
