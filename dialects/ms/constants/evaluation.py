"""Computing the elements of a value that follows from constants."""

from collections.abc import Callable, Container, Iterator, MutableMapping, Sequence

from xdsl.ir import Operation, SSAValue

from ....support.errors import MsOptError
from ....support.limits import MAX_EVALUATED_ELEMENTS
from ..core.base import PrimitiveOp, require
from ..core.types import Array, size_of
from .op import ConstantOp
from .weights import WeightsFile


def bottom_up(
    value: SSAValue, known: Container[SSAValue], enters: Callable[[SSAValue], bool]
) -> Iterator[SSAValue]:
    """`value` and what it is computed from, operands first. The caller makes each `known`.

    The operands of a value are visited only if the walk `enters` it.
    """
    pending = [value]
    while pending:
        if (current := pending.pop()) in known:
            continue
        op = current.owner
        operands = op.operands if isinstance(op, Operation) and enters(current) else ()
        if missing := [x for x in operands if x not in known]:
            pending += [current, *missing]
        else:
            yield current


def evaluate(
    value: SSAValue,
    other: Callable[[SSAValue], Array | None],
    arrays: MutableMapping[SSAValue, Array],
    files: Sequence[WeightsFile] | None = None,
) -> Array | None:
    """The elements of `value`, or None if they depend on one for which `other` gives none.

    `other` is asked for what no constant or primitive op gives. `arrays` keeps what is computed.
    `files` holds the weights of ops that are not in a module yet.
    """
    for current in bottom_up(value, arrays, lambda x: isinstance(x.owner, PrimitiveOp)):
        op = current.owner
        if not isinstance(op, ConstantOp | PrimitiveOp) or op.symbolic_attributes():
            if (array := other(current)) is None:
                return None
            arrays[current] = array
            continue
        require(
            size_of(current) <= MAX_EVALUATED_ELEMENTS,
            f"an attribute is computed from {current.type}, which is too large",
        )
        if isinstance(op, ConstantOp):
            arrays[current] = op.array() if files is None else op.data.array(files)
            continue
        try:
            results = op.evaluate(*(arrays[x] for x in op.operands))
        except IndexError as error:
            raise MsOptError(f"{op.name} of constants: {error}") from None
        arrays.update(zip(op.results, results, strict=True))
    return arrays[value]
