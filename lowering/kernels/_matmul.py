"""Matrix products, and the ops after them that their epilogue takes over."""

from collections.abc import Container
from dataclasses import dataclass
from math import prod

from xdsl.ir import Operation, SSAValue

from ...dialects import kernel, ms
from ...dialects.ms._linear import activation_of
from ...dialects.ms._types import F32
from ._buffers import Buffer, Lowering


@dataclass
class Product:
    """activation(matmul + bias) · gate + residual. Each op is the only user of the one before."""

    matmul: ms.MatMulOp
    ops: list[Operation]
    bias: SSAValue | None = None
    activation: kernel.Activation = "none"
    gate: SSAValue | None = None
    residual: SSAValue | None = None

    @staticmethod
    def starting_at(matmul: ms.MatMulOp, taken: Container[Operation]) -> "Product":
        product, shape = Product(matmul, [matmul]), ms.shape_of(matmul.result)

        def next_op() -> Operation | None:
            user = product.result.get_user_of_unique_use()
            if not isinstance(user, ms.ElementwiseOp) or user in taken:
                return None
            return user if ms.shape_of(user.result) == shape else None

        def take(op_type: type[ms.BinaryOp], one_row: bool = False) -> SSAValue | None:
            if not isinstance(op := next_op(), op_type):
                return None
            other = op.rhs if op.lhs is product.result else op.lhs
            has_rows = ms.shape_of(other)[-1:] == shape[-1:]
            if not has_rows or (one_row and ms.size_of(other) != shape[-1]):
                return None
            product.ops.append(op)
            return other

        product.bias = take(ms.AddOp, one_row=True)
        if (op := next_op()) is not None and (found := activation_of(op)) is not None:
            product.activation = "gelu_tanh" if found[1] else found[0]
            product.ops.append(op)
        product.gate = take(ms.MulOp)
        product.residual = take(ms.AddOp)
        return product

    @property
    def result(self) -> SSAValue:
        return self.ops[-1].results[0]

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
