"""Matrix products, and the ops after them that their epilogue takes over."""

from collections.abc import Container
from math import prod

from xdsl.ir import Operation, SSAValue

from ...dialects import kernel, ms
from ...dialects.ms._types import F32
from ._buffers import Buffer, Lowering
from ._epilogue import WithEpilogue


class Product(WithEpilogue):
    """activation(matmul + bias) · gate + residual."""

    def __init__(self, matmul: ms.MatMulOp, taken: Container[Operation]) -> None:
        super().__init__(matmul, taken)
        columns = ms.shape_of(matmul.result)[-1]

        def has_rows(x: SSAValue) -> bool:
            return ms.shape_of(x)[-1:] == (columns,)

        self.matmul = matmul
        self.bias = self.take_operand(ms.AddOp, lambda x: has_rows(x) and ms.size_of(x) == columns)
        self.activation = self.take_activation()
        self.gate = self.take_operand(ms.MulOp, has_rows)
        self.residual = self.take_operand(ms.AddOp, has_rows)

    def lower(self, s: Lowering) -> None:
        s.location = self.matmul.location
        shape = *batch, rows, columns = ms.shape_of(self.result)
        a, b = s[self.matmul.lhs], s[self.matmul.rhs]
        depth = a.shape[-1]
        packed = s.temporary(kernel.packed_shape(b.shape), F32)
        s.emit(kernel.PackOp(s.operand(b), out=s.operand(packed)))
        if prod(b.shape[:-2]) == 1:
            # All batches share the matrix, so they are the rows of one product.
            batch, rows = [], prod(shape[:-1])
            view = a.view.reshaped((rows, depth))
            is_strided = view is not None and view.strides is not None
            a = (a if is_strided else s.dense(a)).reshaped((rows, depth))
            packed = packed.reshaped(packed.shape[-3:])

        def term(tensor: SSAValue | None) -> SSAValue | None:
            return None if tensor is None else s.operand(s.rows(s[tensor]).broadcast(shape))

        bias: Buffer | None = None if self.bias is None else s.dense(s[self.bias])
        s.emit(
            kernel.MatMulOp(
                s.operand(s.strided(a).broadcast((*batch, rows, depth))),
                s.operand(packed.broadcast((*batch, *packed.shape[-3:]))),
                bias=None if bias is None else s.operand(bias.reshaped((columns,))),
                gate=term(self.gate),
                residual=term(self.residual),
                out=s.operand(s.allocate(self.result).reshaped((*batch, rows, columns))),
                activation=self.activation,
            )
        )
