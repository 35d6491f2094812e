"""The arithmetic and the memory traffic that a kernel asks for."""

from math import prod
from typing import NamedTuple

from xdsl.ir import SSAValue

from ...dialects import kernel, ms
from ...dialects.ms.core.types import unnamed
from ...dialects.ms.sizes.dims import as_numbers


class _Extent(NamedTuple):
    shape: ms.Shape
    strides: ms.Shape
    item: int

    @property
    def size(self) -> int:
        return prod(self.shape)


def _extent(value: SSAValue) -> _Extent:
    layout = kernel.layout_of(value)
    return _Extent(unnamed(layout.shape), unnamed(layout.strides), layout.dtype.itemsize)


def has_cost(op: kernel.KernelOp) -> bool:
    """Not if a size depends on a branch or on data, as only a run would show it."""
    layouts = map(kernel.layout_of, op.operands)
    return all(as_numbers([*each.shape, *each.strides]) is not None for each in layouts)


def flops(op: kernel.KernelOp) -> int:
    """Two for each multiply-add of a product, masked or padded ones too. Nothing else counts."""
    match op:
        case kernel.MatMulOp():
            terms = _extent(op.a).shape[-1]
        case kernel.QuantizedMatMulOp():
            terms = _extent(op.input).shape[-1]
        case kernel.Conv2dOp() | kernel.QuantizedConv2dOp():
            channels = _extent(op.input).shape[-1] // _extent(op.operands[1]).shape[0]
            terms = op.taps_h * op.taps_w * channels
        case kernel.WinogradConv2dOp():
            terms = 4 * _extent(op.input).shape[-1]  # 16 products for 4 pixels
        case kernel.DepthwiseConv2dOp():
            terms = op.taps_h * op.taps_w
        case kernel.InvertedResidualOp():
            x, y, channels = _extent(op.input), _extent(op.out), _extent(op.weight).shape[-1]
            terms = op.taps_h * op.taps_w + (y.shape[-1] if op.project else 0)
            return 2 * channels * (terms * prod(y.shape[:3]) + (x.size if op.expand else 0))
        case kernel.LstmOp():
            terms = _extent(op.gates).shape[-1]
        case kernel.AttentionOp():
            keys = _extent(op.v).shape[-2]
            return 2 * keys * (_extent(op.q).size + _extent(op.out).size)
        case _:
            return 0
    return 2 * terms * _extent(op.out).size


def bytes_read(op: kernel.KernelOp) -> int:
    """The distinct elements of every operand but `out`. Of a gather's input, those it takes."""
    if isinstance(op, kernel.GatherOp):
        taken = min(_extent(op.out).size * _extent(op.out).item, _distinct_bytes(_extent(op.input)))
        return taken + _distinct_bytes(_extent(op.indices))
    if isinstance(op, kernel.GatherColumnsOp):
        taken = _extent(op.out).size * _extent(op.matrix).item
        return taken + _distinct_bytes(_extent(op.indices))
    if isinstance(op, kernel.QuantizedGatherOp):
        return _extent(op.out).size * op.bits // 8 + _distinct_bytes(_extent(op.indices))
    outs = op.out if isinstance(op, kernel.LoopOp) else [getattr(op, "out", None)]
    views = {(kernel.root_of(x), x.type): x for x in op.operands if x not in outs}
    return sum(_distinct_bytes(_extent(x)) for x in views.values())


def _distinct_bytes(layout: _Extent) -> int:
    """A broadcast repeats elements, and so do windows that overlap."""
    axes = [(n, abs(step)) for n, step in zip(layout.shape, layout.strides, strict=True) if step]
    span = 1 + sum((n - 1) * step for n, step in axes)
    return min(prod(n for n, _ in axes), span) * layout.item
