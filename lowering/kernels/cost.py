"""The arithmetic and the memory traffic that a kernel asks for."""

from math import prod

from ...dialects import kernel
from ...dialects.kernel import Layout, layout_of


def flops(op: kernel.KernelOp) -> int:
    """Two for each multiply-add of a product, masked or padded ones too. Nothing else counts."""
    match op:
        case kernel.MatMulOp():
            terms = layout_of(op.a).shape[-1]
        case kernel.Conv2dOp():
            channels = layout_of(op.input).shape[-1] // layout_of(op.weight).shape[0]
            terms = op.taps_h * op.taps_w * channels
        case kernel.WinogradConv2dOp():
            terms = 4 * layout_of(op.input).shape[-1]  # 16 products for 4 pixels
        case kernel.DepthwiseConv2dOp():
            terms = op.taps_h * op.taps_w
        case kernel.LstmOp():
            terms = layout_of(op.gates).shape[-1]
        case kernel.AttentionOp():
            keys = layout_of(op.v).shape[-2]
            return 2 * keys * (layout_of(op.q).size + layout_of(op.out).size)
        case _:
            return 0
    return 2 * terms * layout_of(op.out).size


def bytes_read(op: kernel.KernelOp) -> int:
    """The distinct elements of every operand but `out`. Of a gather's input, those it takes."""
    if isinstance(op, kernel.GatherOp):
        taken = min(layout_of(op.out).bytes, _distinct_bytes(layout_of(op.input)))
        return taken + _distinct_bytes(layout_of(op.indices))
    if isinstance(op, kernel.GatherColumnsOp):
        taken = layout_of(op.out).size * layout_of(op.matrix).dtype.itemsize
        return taken + _distinct_bytes(layout_of(op.indices))
    outs = op.out if isinstance(op, kernel.LoopOp) else [getattr(op, "out", None)]
    views = {(kernel.root_of(x), layout_of(x)) for x in op.operands if x not in outs}
    return sum(_distinct_bytes(layout) for _, layout in views)


def _distinct_bytes(layout: Layout) -> int:
    """A broadcast repeats elements, and so do windows that overlap."""
    axes = [(n, abs(step)) for n, step in zip(layout.shape, layout.strides, strict=True) if step]
    span = 1 + sum((n - 1) * step for n, step in axes)
    return min(prod(n for n, _ in axes), span) * layout.dtype.itemsize
