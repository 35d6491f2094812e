"""How `scf.if` and `scf.while` are written on tensors.

A condition is the `tensor.extract` of a `tensor<i1>`. Where paths with different sizes meet, the
size is dynamic or depends on the flag, and each path ends in a `tensor.cast`.
"""

from xdsl.dialects import tensor as tensors
from xdsl.dialects.builtin import i1
from xdsl.ir import Attribute, Block, Operation, SSAValue

from ..sizes.dims import Dim
from .base import require
from .builder import GraphBuilder
from .types import DYNAMIC, dims_of, dtype_of, rank_of, tensor


def as_condition(b: GraphBuilder, flag: SSAValue) -> SSAValue:
    """The `i1` in a `tensor<i1>`."""
    return b(tensors.ExtractOp(flag, [], i1))


def flag_of(condition: SSAValue) -> SSAValue | None:
    """The `tensor<i1>` that a condition is read from."""
    op = condition.owner
    if isinstance(op, tensors.ExtractOp) and not op.indices and condition.type == i1:
        return op.tensor
    return None


def is_condition(op: Operation) -> bool:
    """Whether `op` reads a condition."""
    return isinstance(op, tensors.ExtractOp) and flag_of(op.result) is not None


def terminator(block: Block) -> Operation:
    assert block.last_op is not None, "the regions of scf ops have terminators"
    return block.last_op


def common_type(first: Attribute, second: Attribute, taken: Dim | None = None) -> Attribute:
    """The most static type that holds the values of both. `taken` is 1 for the first, else 0."""
    if first == second:
        return first
    require(
        (rank_of(first), dtype_of(first)) == (rank_of(second), dtype_of(second)),
        f"a value is {first} on one path, but {second} on another",
    )

    def size(m: Dim, n: Dim) -> Dim:
        if m == n:
            return m
        return DYNAMIC if taken is None or DYNAMIC in (m, n) else n + taken * (m - n)

    return tensor(map(size, dims_of(first), dims_of(second)), dtype_of(first))


def widened(b: GraphBuilder, value: SSAValue, to: Attribute) -> SSAValue:
    """`value` under a type that may leave more of its sizes open."""
    if value.type == to:
        return value
    return b(tensors.CastOp.create(operands=[value], result_types=[to]))


def before_widening(value: SSAValue) -> SSAValue:
    return value.owner.source if isinstance(value.owner, tensors.CastOp) else value
