"""The kernels that take any element type."""

from typing import Any, ClassVar, Literal

from xdsl.ir import Region, SSAValue
from xdsl.irdl import (
    AttrSizedOperandSegments,
    IRDLOperation,
    irdl_op_definition,
    operand_def,
    region_def,
    traits_def,
    var_operand_def,
)
from xdsl.traits import IsolatedFromAbove, IsTerminator
from xdsl.utils.exceptions import VerifyException

from .. import ms
from ..ms.core.attributes import INT, attribute, choice
from ..ms.core.base import require
from ..ms.core.types import F32
from .base import KernelOp, ranked, require_buffer, require_packed
from .layout import layout_of

MAX_LOOP_INPUTS = 16
MAX_LOOP_OUTPUTS = 8

Fold = Literal["sum", "prod", "max", "min"]


@irdl_op_definition
class YieldOp(IRDLOperation):
    """Ends a loop body with a value for each output."""

    name = "kernel.yield"
    values = var_operand_def()
    traits = traits_def(IsTerminator())
    assembly_format = "$values attr-dict `:` type($values)"

    def __init__(self, *values: SSAValue) -> None:
        super().__init__(operands=[values])


class LoopOp(KernelOp):
    """Its body is elementwise `ms` ops on rank-0 tensors, one argument for each input."""

    inputs = var_operand_def()
    out = var_operand_def()
    body = region_def("single_block")
    irdl_options = (AttrSizedOperandSegments(as_property=True),)
    traits = traits_def(IsolatedFromAbove())

    def __init__(self, *operands: Any, body: Region, **fields: Any) -> None:
        super().__init__(*operands, **fields)
        self.add_region(body)

    def check_inputs(self) -> ms.Dims:
        """The shape that they share."""
        require(
            1 <= len(self.inputs) <= MAX_LOOP_INPUTS,
            f"a loop takes 1 to {MAX_LOOP_INPUTS} inputs, not {len(self.inputs)}",
        )
        shape = layout_of(self.inputs[0]).shape
        for index, value in enumerate(self.inputs):
            require_buffer(f"input {index}", value, shape, layout_of(value).dtype)
        return shape

    def verify_(self) -> None:
        super().verify_()
        scalars = [ms.tensor((), layout_of(value).dtype) for value in self.operands]
        arguments, results = scalars[: len(self.inputs)], scalars[len(self.inputs) :]
        block = self.body.block
        require(
            list(block.arg_types) == arguments,
            f"the body must take {', '.join(map(str, arguments))}",
        )
        require(
            isinstance(last := block.last_op, YieldOp) and list(last.operand_types) == results,
            f"the body must yield {', '.join(map(str, results))}",
        )
        for op in list(block.ops)[:-1]:
            require(
                isinstance(op, ms.ElementwiseOp | ms.ConstantOp) and not ms.rank_of(op.result),
                f"{op.name} in the body is not an elementwise op on scalars",
            )


@irdl_op_definition
class ElementwiseOp(LoopOp):
    """out[i]... = body(inputs[i]...)."""

    name = "kernel.elementwise"

    def check(self) -> None:
        require(
            1 <= len(self.out) <= MAX_LOOP_OUTPUTS,
            f"a loop has 1 to {MAX_LOOP_OUTPUTS} outputs, not {len(self.out)}",
        )
        shape = self.check_inputs()
        for out in self.out:
            require_buffer("out", out, shape, layout_of(out).dtype, dense_rows=True)


@irdl_op_definition
class ReduceOp(LoopOp):
    """out[i] folds body(inputs[i, j]...) over the trailing axes j, in a 64-bit type."""

    name = "kernel.reduce"
    fold: Fold = attribute(choice(Fold))

    def check(self) -> None:
        require(len(self.out) == 1, f"a reduction has one output, not {len(self.out)}")
        out = layout_of(self.out[0])
        require(out.dtype.itemsize == 8, f"out must have a 64-bit type, not {out.dtype}")
        shape = self.check_inputs()[: len(out.shape)]
        require_buffer("out", self.out[0], shape, out.dtype, dense=True)


@irdl_op_definition
class CopyOp(KernelOp):
    """Copies between any two layouts."""

    name = "kernel.copy"
    input = operand_def()
    out = operand_def()

    def check(self) -> None:
        source = layout_of(self.input)
        require_buffer("out", self.out, source.shape, source.dtype)


@irdl_op_definition
class GatherOp(KernelOp):
    """out[b..., r...] = input[b..., indices[b..., :], r...].

    A negative index counts from the end, and one out of range ends the run with an error.
    """

    name = "kernel.gather"
    input = operand_def()
    indices = operand_def()
    out = operand_def()
    CAN_FAIL: ClassVar = True

    def check(self) -> None:
        check_indexing(("the input", self.input), self.indices, ("out", self.out))


@irdl_op_definition
class GatherColumnsOp(KernelOp):
    """out[b..., :] = matrix[:, indices[b..., 0]], for a packed matrix with that many `columns`.

    Indices are as for `kernel.gather`. `out` has the type of the matrix, or else f32.
    """

    name = "kernel.gather_columns"
    matrix = operand_def()
    indices = operand_def()
    out = operand_def()
    columns = attribute(INT)
    CAN_FAIL: ClassVar = True

    def check(self) -> None:
        matrix, out = ranked("matrix", self.matrix, 3), layout_of(self.out)
        *batch, count = _index_tuples(self.indices)
        require(count == 1, f"a column takes one index, not {count}")
        require_packed("matrix", self.matrix, (matrix.shape[1], self.columns))
        dtype = matrix.dtype if out.dtype == matrix.dtype else F32
        require_buffer("out", self.out, (*batch, matrix.shape[1]), dtype, dense_rows=True)


def _index_tuples(indices: SSAValue) -> ms.Dims:
    layout = ranked("indices", indices, 1)
    require(
        layout.dtype.name in ("int32", "int64"),
        f"indices must be i32 or i64, but are {indices.type}",
    )
    return layout.shape


def check_indexing(
    whole: tuple[str, SSAValue], indices: SSAValue, slices: tuple[str, SSAValue]
) -> None:
    """Checks that one named buffer is the slices of another that `indices` address."""
    *batch, count = _index_tuples(indices)
    if isinstance(count, ms.Symbolic):
        raise VerifyException(f"a tuple of indices cannot have the symbolic size {count}")
    source = ranked(*whole, len(batch) + count)
    rest = source.shape[len(batch) :]
    require_buffer(*whole, (*batch, *rest), source.dtype)
    require_buffer(*slices, (*batch, *rest[count:]), source.dtype, dense=True)
