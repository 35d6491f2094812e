"""The state of one function's lowering: which memory holds each tensor."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import TypeVar

from xdsl.dialects.builtin import UNKNOWN_LOC, LocationAttr
from xdsl.ir import Block, Operation, SSAValue

from ...dialects import kernel, ms
from ...dialects.ms.constants.derived import rearranged_data
from ...dialects.ms.core.types import unnamed
from ...dialects.ms.views.view import View

OpT = TypeVar("OpT", bound=Operation)


@dataclass(frozen=True)
class Buffer:
    """A tensor as a view of a whole buffer."""

    root: SSAValue
    view: View

    @staticmethod
    def whole(root: SSAValue) -> "Buffer":
        return Buffer(root, View.whole(kernel.layout_of(root).shape))

    @property
    def shape(self) -> ms.Dims:
        return self.view.shape

    @property
    def dtype(self) -> ms.DType:
        return kernel.layout_of(self.root).dtype

    def transposed(self, perm: Sequence[int]) -> "Buffer":
        return replace(self, view=self.view.transposed(perm))

    def broadcast(self, shape: Sequence[ms.Dim]) -> "Buffer":
        return replace(self, view=self.view.broadcast(shape))

    def reshaped(self, shape: Sequence[ms.Dim]) -> "Buffer":
        """For reshapes that cannot fail: of dense buffers, or of axes of size 1."""
        view = self.view.reshaped(shape)
        assert view is not None
        return replace(self, view=view)


@dataclass
class Lowering:
    """Appends kernels to `block`. Views are only written down when a kernel takes them."""

    block: Block
    buffers: dict[SSAValue, Buffer] = field(default_factory=dict[SSAValue, Buffer])
    outputs: dict[SSAValue, SSAValue] = field(default_factory=dict[SSAValue, SSAValue])
    """The tensors that are to be computed straight into an output argument."""
    location: LocationAttr = UNKNOWN_LOC
    concat_copies: list[kernel.CopyOp] = field(default_factory=list[kernel.CopyOp])
    """Those of the whole function."""
    has_late_sizes: bool = field(default=False, kw_only=True)
    """Whether some sizes are bound or checked only part of the way through the block."""
    expendable: frozenset[SSAValue] = field(default=frozenset[SSAValue](), kw_only=True)
    """Tensors whose one user may overwrite their buffers."""
    _written: dict[Buffer, SSAValue] = field(default_factory=dict[Buffer, SSAValue])
    _copies: dict[Buffer, Buffer] = field(default_factory=dict[Buffer, Buffer])
    _packs: dict[Buffer, Buffer] = field(default_factory=dict[Buffer, Buffer])

    def emit(self, op: OpT) -> OpT:
        op.location = self.location
        self.block.add_op(op)
        return op

    def nested(self) -> "Lowering":
        """For a new block in a region. What it computes and caches is not seen from here."""
        caches = dict(self._written), dict(self._copies), dict(self._packs)
        return Lowering(Block(), dict(self.buffers), {}, self.location, self.concat_copies, *caches)

    def __getitem__(self, tensor: SSAValue) -> Buffer:
        if tensor not in self.buffers and isinstance(op := tensor.owner, ms.ConstantOp):
            data = op.data
            if isinstance(data, ms.Inline) and data.element is not None:
                data = ms.Inline.of(data.element)
            self.buffers[tensor] = self.constant(data, tensor).broadcast(op.data.shape)
        return self.buffers[tensor]

    def constant(self, data: ms.TensorData, named_after: SSAValue) -> Buffer:
        root = self.emit(kernel.ConstantOp(data)).result
        root.name_hint = named_after.name_hint
        return Buffer.whole(root)

    def temporary(self, shape: Sequence[ms.Dim], dtype: ms.DType) -> Buffer:
        return Buffer.whole(self.emit(kernel.AllocOp(shape, dtype)).result)

    def allocate(self, tensor: SSAValue) -> Buffer:
        """Dense memory for a kernel to write `tensor` to."""
        if tensor in self.outputs:
            buffer = Buffer(self.outputs[tensor], View.whole(ms.dims_of(tensor)))
        else:
            buffer = self.temporary(ms.dims_of(tensor), ms.dtype_of(tensor))
            buffer.root.name_hint = tensor.name_hint
        self.buffers[tensor] = buffer
        return buffer

    def copy(self, source: Buffer, to: Buffer) -> kernel.CopyOp:
        """Copies the elements in row-major order. Unless `to` is dense, the shapes must agree."""
        if to.view.is_contiguous and source.view.strides is None:
            runs = tuple((run,) for run in source.view.runs)
            source = Buffer(source.root, View(runs, source.view.offset))
        to = to if to.shape == source.shape else to.reshaped(source.shape)
        return self.emit(kernel.CopyOp(self.operand(source), out=self.operand(to)))

    def dense(self, buffer: Buffer) -> Buffer:
        """The same elements, copied if they are not dense."""
        if buffer.view.is_contiguous:
            return buffer
        if buffer not in self._copies:
            self._copies[buffer] = self.temporary(buffer.shape, buffer.dtype)
            self.copy(buffer, self._copies[buffer])
        return self._copies[buffer]

    def packed(self, matrices: Buffer) -> Buffer:
        """The same f32 matrices, in panels."""
        if matrices not in self._packs:
            panels = self._packs[matrices] = self.temporary(
                kernel.packed_shape(matrices.shape), matrices.dtype
            )
            self.emit(kernel.PackOp(self.operand(matrices), out=self.operand(panels)))
        return self._packs[matrices]

    def rearranged(self, tensor: SSAValue, shape: ms.Dims, perm: Sequence[int]) -> Buffer:
        """`tensor`, reshaped and transposed. A constant becomes another, so it is packed early."""
        if not isinstance(op := tensor.owner, ms.ConstantOp):
            return self.dense(self[tensor]).reshaped(shape).transposed(perm)
        return self.constant(rearranged_data(op.data, unnamed(shape), perm), tensor)

    def strided(self, buffer: Buffer) -> Buffer:
        """The same elements, copied if some axis has no single stride."""
        return self.dense(buffer) if buffer.view.strides is None else buffer

    def rows(self, buffer: Buffer) -> Buffer:
        """The same elements, copied if the last axis is not dense."""
        strides = buffer.view.strides
        return (
            buffer
            if strides and (strides[-1] == 1 or buffer.shape[-1] == 1)
            else self.dense(buffer)
        )

    def stretched(self, tensor: SSAValue, shape: Sequence[ms.Dim]) -> Buffer:
        """`tensor`, broadcast."""
        return self.strided(self[tensor]).broadcast(shape)

    def operand(self, buffer: Buffer) -> SSAValue:
        """The memref that a kernel takes."""
        buffer = self.strided(buffer)
        if buffer not in self._written:
            layout, root = kernel.Layout.of(buffer.view, buffer.dtype), buffer.root
            is_whole = layout == kernel.layout_of(root)
            self._written[buffer] = (
                root if is_whole else self.emit(kernel.ViewOp(root, layout)).result
            )
        return self._written[buffer]

    def rows_operand(self, tensor: SSAValue | None) -> SSAValue | None:
        """An optional operand whose last axis must be dense."""
        return None if tensor is None else self.operand(self.rows(self[tensor]))

    def dense_operand(self, tensor: SSAValue | None) -> SSAValue | None:
        """An optional operand that must be dense."""
        return None if tensor is None else self.operand(self.dense(self[tensor]))
