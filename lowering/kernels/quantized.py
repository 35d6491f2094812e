"""Products, convolutions and embeddings with quantised weights.

Where an input is a `dequantize` of bytes, the kernel reads those bytes. Where its result goes to a
`quantize`, it writes them. So the floats between two such kernels never exist.
"""

from collections.abc import Container
from typing import Any

import numpy as np
from xdsl.ir import Operation, SSAValue
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern
from xdsl.rewriter import InsertPoint, Rewriter

from ...dialects import kernel, ms
from ...dialects.ms.core.builder import builder_at, replace
from ...dialects.ms.core.types import F32
from ...dialects.ms.ops.quantization import BLOCK
from ...dialects.ms.sizes.dims import product_of
from .buffers import Lowering
from .epilogue import WithEpilogue, kernel_activation
from .images import is_depthwise, window_fields
from .quantized_weights import QuantizedMatrices

_Product = ms.MatMulOp | ms.LinearOp | ms.Conv2dOp


def matrices_of(op: Operation) -> QuantizedMatrices | None:
    """The weight of a product that has a quantised kernel."""
    if isinstance(op, ms.Conv2dOp):
        return None if is_depthwise(op) else QuantizedMatrices.of(op.weight, op.groups)
    if not isinstance(op, ms.MatMulOp | ms.LinearOp) or ms.rank_of(op.operands[1]) != 2:
        return None
    found = QuantizedMatrices.of(op.operands[1], transposed=True)
    if found and isinstance(op, ms.LinearOp) and op.quantize_input != "none":
        block = BLOCK if op.quantize_input == "per_block" else 1
        return found if found.takes_integers(block) else None
    return found


class MoveBytes(RewritePattern):
    """view(dequantize(q)) -> dequantize(view(q)), which a product can then look through."""

    @op_type_rewrite_pattern
    def match_and_rewrite(
        self, op: ms.ReshapeOp | ms.TransposeOp, rewriter: PatternRewriter, /
    ) -> None:
        inner = op.input.owner
        if isinstance(inner, ms.DequantizeOp) and _has_one_scale(inner) and op.input.has_one_use():
            b = builder_at(op, rewriter)
            scale, zero = (b.reshape(x, ()) for x in inner.operands[1:])
            replace(op, b(ms.DequantizeOp(b(op.rebuilt([inner.input])), scale, zero)), rewriter)


class PoolBytes(RewritePattern):
    """quantize(max_pool(dequantize(q))) -> max_pool(q), for one grid whose scale is positive."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: ms.MaxPool2dOp, rewriter: PatternRewriter, /) -> None:
        inner, outer = op.input.owner, op.result.get_user_of_unique_use()
        if not isinstance(inner, ms.DequantizeOp) or not isinstance(outer, ms.QuantizeOp):
            return
        if (grid := _grid(inner)[:3]) and grid == _grid(outer)[:3]:
            replace(outer, builder_at(op, rewriter)(op.rebuilt([inner.input])), rewriter)


def _grid(op: ms.QuantizeOp | ms.DequantizeOp) -> tuple[float, ...]:
    """As kernels take it, or empty unless it is one constant grid of bytes for the whole tensor."""
    scale, zero, dtype = (
        ms.splat_value(op.scale),
        ms.splat_value(op.zero_point),
        ms.dtype_of(op.zero_point),
    )
    if zero is None or not 1e-30 < (scale or 0) < 1e30 or not _has_one_scale(op):
        return ()
    return scale or 0, zero, np.iinfo(dtype).min, isinstance(op, ms.QuantizeOp) and op.ties_away


def _has_one_scale(op: ms.QuantizeOp | ms.DequantizeOp) -> bool:
    return (
        ms.dtype_of(op.scale) == F32
        and ms.dtype_of(op.zero_point) in kernel.BYTES
        and ms.size_of(op.scale) == ms.size_of(op.zero_point) == 1
        and ms.dims_of(op.input) == ms.dims_of(op.result)
    )


class QuantizedProduct(WithEpilogue):
    """quantize(last(round(activation(product + bias) · gate) + residual))."""

    def __init__(
        self, op: _Product, weight: QuantizedMatrices, taken: Container[Operation]
    ) -> None:
        super().__init__(op, taken)
        self.op, self.weight, self.fields = op, weight, dict[str, Any]()
        columns = ms.dims_of(op.result)[-1]

        def has_rows(x: SSAValue) -> bool:
            return ms.dims_of(x)[-1:] == (columns,)

        self.fields["quantize_input"] = kind = (
            op.quantize_input if isinstance(op, ms.LinearOp) else "none"
        )
        self.bytes = (
            self._bytes_of(op, op.operands[0])
            if kind == "none" and weight.takes_integers()
            else None
        )
        self.bias = next(iter(op.operands[2:]), None)
        activation = "none"
        if isinstance(op, ms.Conv2dOp):
            activation = kernel_activation(op.activation, op.approximate)
        if self.bias is None and activation == "none":
            self.bias = self.take_operand(
                ms.AddOp, lambda x: has_rows(x) and ms.count_of(x) == columns
            )
        self.fields["activation"] = self.take_activation() if activation == "none" else activation
        self.gate = self.take_operand(ms.MulOp, has_rows)
        self.residual = None
        if not self._take_quantize() or self._take_dequantize():
            self.residual = self.take_operand(ms.AddOp, has_rows)
            if self.residual and (found := self._bytes_of(self.ops[-1], self.residual, True)):
                self.residual, self.fields["residual_grid"] = found.input, _grid(found)
            self.fields["last"] = self.take_activation()
            self._take_quantize()

    def _bytes_of(
        self, user: Operation, x: SSAValue, is_constant: bool = False
    ) -> ms.DequantizeOp | None:
        """Takes over a copy of the `dequantize` that gives x, which others may still need."""
        op = x.owner
        if not isinstance(op, ms.DequantizeOp) or op in self._taken or not _has_one_scale(op):
            return None
        if is_constant and not _grid(op):
            return None
        if not x.has_one_use() or op.parent is not user.parent:
            Rewriter.insert_op(copy := op.clone(), InsertPoint.before(user))
            user.operands = [copy.result if each is x else each for each in user.operands]
            op = copy
        self.ops.insert(0, op)
        return op

    def _user(self) -> Operation | None:
        user = self.result.get_user_of_unique_use()
        return user if user and user.parent is self.op.parent and user not in self._taken else None

    def _take_quantize(self) -> bool:
        op = self._user()
        if not isinstance(op, ms.QuantizeOp) or op.input is not self.result or not _grid(op):
            return False
        self.ops.append(op)
        self.fields["out_grid"] = _grid(op)
        return True

    def _take_dequantize(self) -> bool:
        """Unless another kernel could read the bytes, the result is rounded but stays f32."""
        op = self._user()
        if not isinstance(op, ms.DequantizeOp) or _grid(op)[:3] != self.fields["out_grid"][:3]:
            return False
        users = [use.operation for use in op.result.uses]
        is_added = len(users) == 1 and isinstance(users[0], ms.AddOp)
        if not is_added and any(isinstance(x, ms.AddOp) or matrices_of(x) for x in users):
            return False
        self.ops.append(op)
        self.fields["round_grid"] = self.fields.pop("out_grid")
        return True

    def lower(self, s: Lowering) -> None:
        op, fields, shape = self.op, dict(self.fields), ms.dims_of(self.result)
        s.location = op.location
        has_zero = self.bytes is not None or fields["quantize_input"] == "per_tensor"
        fields |= self.weight.fields(s, op.operands[1], sums=has_zero)
        x = s[self.bytes.input if self.bytes else op.operands[0]]
        if self.bytes is not None:
            fields["input_scale"] = s.operand(s[self.bytes.scale].reshaped(()))
            fields["input_zero"] = s.operand(s[self.bytes.zero_point].reshaped(()))
        if self.bias is not None:
            fields["bias"] = s.operand(s.dense(s[self.bias]).reshaped(shape[-1:]))
        for name, term in (("gate", self.gate), ("residual", self.residual)):
            fields[name] = term and s.operand(s.rows(s[term]).broadcast(shape))
        if isinstance(op, ms.Conv2dOp):
            x, out = s.operand(s.dense(x)), s.operand(s.allocate(self.result))
            s.emit(kernel.QuantizedConv2dOp(x, out=out, **fields, **window_fields(op)))
            return
        rows = product_of(shape[:-1])
        view = x.view.reshaped(matrix := (rows, x.shape[-1]))
        x = s.operand(s.rows((x if view and view.strides else s.dense(x)).reshaped(matrix)))
        out = s.operand(s.allocate(self.result).reshaped((rows, shape[-1])))
        s.emit(kernel.QuantizedMatMulOp(x, out=out, **fields))


def embedding_of(op: ms.GatherOp) -> QuantizedMatrices | None:
    return QuantizedMatrices.of(op.input) if op.axis == 0 and ms.rank_of(op.input) == 2 else None
