"""Matrix products, and the ops after them that their epilogue takes over."""

from collections.abc import Container

from xdsl.ir import Operation, SSAValue

from ...dialects import kernel, ms
from ...dialects.ms.sizes.dims import is_at_most, product_of
from ...dialects.ms.views.view import Run, View, merged
from .buffers import Buffer, Lowering
from .epilogue import WithEpilogue


class Product(WithEpilogue):
    """activation(matmul + bias) · gate + residual."""

    def __init__(self, matmul: ms.MatMulOp, taken: Container[Operation]) -> None:
        super().__init__(matmul, taken)
        columns = ms.dims_of(matmul.result)[-1]

        def has_rows(x: SSAValue) -> bool:
            return ms.dims_of(x)[-1:] == (columns,)

        self.matmul = matmul
        self.bias = self.take_operand(ms.AddOp, lambda x: has_rows(x) and ms.count_of(x) == columns)
        self.activation = self.take_activation()
        self.gate = self.take_operand(ms.MulOp, has_rows)
        self.residual = self.take_operand(ms.AddOp, has_rows)

    def lower(self, s: Lowering) -> None:
        s.location = self.matmul.location
        shape = *batch, rows, columns = ms.dims_of(self.result)
        a, b = s[self.matmul.lhs], s[self.matmul.rhs]
        depth = a.shape[-1]
        packed, transposed = _panels(b, s)
        if product_of(b.shape[:-2]) == 1:
            # All batches share the matrix, so they are the rows of one product.
            batch, rows = [], product_of(shape[:-1])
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
                transposed=transposed,
            )
        )


def head_panels(view: View, matrix: ms.Dims) -> tuple[View, bool] | None:
    """For a batch of column blocks of a matrix, or of their transposes: where their panels lie
    among those of the matrix, and whether they are transposed.

    So one packed weight serves both a whole projection and a product for each of its heads.
    """
    if len(matrix) != 2 or len(view.shape) != 3 or view.strides is None:
        return None
    (rows, columns), heads = matrix, view.shape[0]
    transposed = view.strides[1] == 1
    blocks = view.transposed((0, 2, 1)) if transposed else view
    width, first = blocks.shape[2], view.offset
    if (
        width % kernel.PANEL
        or first % kernel.PANEL
        or not is_at_most(first + heads * width, columns)
    ):
        return None
    runs = Run(heads, width), Run(rows, columns), Run(width, 1)
    if blocks.axes != tuple(merged([run]) for run in runs):
        return None
    panels = View.whole(kernel.packed_shape((heads, rows, width)))
    return View(panels.axes, first * rows), transposed


def _panels(b: Buffer, s: Lowering) -> tuple[Buffer, bool]:
    """The packed form of `b`, or of its transpose."""
    whole = Buffer.whole(b.root)
    if isinstance(b.root.owner, kernel.ConstantOp) and (found := head_panels(b.view, whole.shape)):
        return Buffer(s.packed(whole).root, found[0]), found[1]
    return s.packed(b), False
