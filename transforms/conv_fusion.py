"""`conv-fusion`: a convolution takes over the ops around it.

It ends because each rewrite removes an op on images, and adds only ops on the parameters.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation, SSAValue
from xdsl.pattern_rewriter import PatternRewriter

from ..dialects import ms
from ..dialects.ms.core.builder import builder_at, replace
from ..dialects.ms.core.types import NARROW_FLOATS
from ..dialects.ms.ops.linear import activation_of
from ..dialects.ms.sizes.dims import as_numbers
from ..support.limits import MAX_PADDING
from .activation_fusion import ActivationFusionPass
from .rewrite.driver import MsPass, apply_patterns
from .rewrite.folding_builder import FoldingBuilder
from .rewrite.fusion import Fusion, FusionPass, need, need_foldable
from .rewrite.matcher import Miss

__all__ = ["ConvFusionPass", "FoldActivation", "FoldPad", "FoldScaleOrShift"]

_FAILURE = "is not folded into its convolution"

_Convolution = ms.Conv2dOp | ms.Conv2dTransposeOp

_LARGEST_SHIFT = 4096
"""A model may add a larger one and take it away again, to round. In a bias the two would cancel."""


def _open_convolution(value: SSAValue, user: Operation) -> _Convolution:
    """The convolution that gives `value`, if `user` can become part of it."""
    if not isinstance(conv := value.owner, _Convolution):
        raise Miss(value, "is no convolution")
    need(value.has_one_use(), conv, "has other users")
    if isinstance(conv, ms.Conv2dOp):
        need(conv.activation == "none", conv, "already ends in an activation")
    need(conv.parent is user.parent, conv, "is in another block")
    return conv


def _sides(op: ms.BinaryOp) -> tuple[SSAValue, SSAValue]:
    """The operand that may be a convolution's result, and the other one."""
    is_swapped = isinstance(op, ms.AddOp | ms.MulOp) and not isinstance(op.lhs.owner, _Convolution)
    return (op.rhs, op.lhs) if is_swapped else (op.lhs, op.rhs)


def _is_per_channel(value: SSAValue, conv: _Convolution) -> bool:
    """Whether `value` broadcasts to the result, and varies along no axis but the channels."""
    shape = (1,) * (4 - ms.rank_of(value)) + ms.shape_of(value)
    filters = ms.shape_of(conv.result)[conv.channel_axis]
    fits = len(shape) == 4 and ms.size_of(value) == shape[conv.channel_axis] in (1, filters)
    return fits and filters > 0


def _for_each_filter(b: ms.GraphBuilder, value: SSAValue, conv: _Convolution) -> SSAValue:
    """Values by channel of the result, shaped to broadcast to the weight."""
    if (count := ms.size_of(value)) == 1 or isinstance(conv, ms.Conv2dOp):
        return b.reshape(value, (count, 1, 1, 1))
    # A transposed one has the inputs first, and for each the filters of its group.
    depth, width = ms.shape_of(conv.weight)[0], count // conv.groups
    by_group = b.reshape(value, (conv.groups, 1, width))
    by_input = b(ms.BroadcastOp(by_group, (conv.groups, depth // conv.groups, width)))
    return b.reshape(
        by_input, [depth, *(width if n == conv.channel_axis else 1 for n in (1, 2, 3))]
    )


class FoldScaleOrShift(Fusion[ms.BinaryOp, tuple[_Convolution, SSAValue]]):
    """For a value s per channel, and likewise for a division and a subtraction:

    conv(x, w, b) · s -> conv(x, w · s, b · s)
    conv(x, w, b) + s -> conv(x, w, b + s)
    """

    root = ms.BinaryOp
    failure = _FAILURE

    def match(self, op: ms.BinaryOp) -> tuple[_Convolution, SSAValue]:
        need(isinstance(op, ms.AddOp | ms.SubOp | ms.MulOp | ms.DivOp), op, "is not affine")
        y, other = _sides(op)
        conv = _open_convolution(y, op)
        need(_is_per_channel(other, conv), other, "is not one value for each channel")
        need(ms.dtype_of(y) not in NARROW_FLOATS, conv, "rounds its result to a narrow float")
        if isinstance(op, ms.MulOp | ms.DivOp):
            need(isinstance(conv.weight.owner, ms.ConstantOp), conv.weight, "is not a constant")
            need_foldable(other, divides=isinstance(op, ms.DivOp))
        elif (shift := ms.constant_array(other)) is not None:
            need(not (abs(shift) > _LARGEST_SHIFT).any(), other, "is large enough to round the sum")
        return conv, other

    def is_candidate(self, op: ms.BinaryOp) -> bool:
        y, other = _sides(op)
        return (
            isinstance(op, ms.AddOp | ms.SubOp | ms.MulOp | ms.DivOp)
            and isinstance(y.owner, _Convolution)
            and isinstance(other.owner, ms.ConstantOp)
        )

    def rewrite(
        self, op: ms.BinaryOp, found: tuple[_Convolution, SSAValue], rewriter: PatternRewriter
    ) -> None:
        conv, other = found
        b, weight, bias = FoldingBuilder.at(op, rewriter), conv.weight, conv.bias
        b.location = conv.location
        count, filters = ms.size_of(other), ms.shape_of(conv.result)[conv.channel_axis]
        if isinstance(op, ms.MulOp | ms.DivOp):
            weight = b(op.rebuilt([weight, _for_each_filter(b, other, conv)]))
        elif bias is None:
            bias = b.splat(0, (filters,), ms.dtype_of(other))
        if bias is not None:
            bias = b(op.rebuilt([bias, b.reshape(other, (count,))]))
        operands = [conv.input, weight] if bias is None else [conv.input, weight, bias]
        replace(op, b(conv.rebuilt(operands)), rewriter)


class FoldActivation(Fusion[ms.ElementwiseOp, ms.Conv2dOp]):
    """activation(conv(x)) -> conv(x) with that activation. A narrow float rounds as before."""

    root = ms.ElementwiseOp
    failure = _FAILURE

    def match(self, op: ms.ElementwiseOp) -> ms.Conv2dOp:
        need(activation_of(op), op, "is no activation that a convolution has")
        if not isinstance(conv := _open_convolution(op.operands[0], op), ms.Conv2dOp):
            raise Miss(conv, "is transposed")
        return conv

    def is_candidate(self, op: ms.ElementwiseOp) -> bool:
        return activation_of(op) is not None and isinstance(op.operands[0].owner, ms.Conv2dOp)

    def rewrite(self, op: ms.ElementwiseOp, found: ms.Conv2dOp, rewriter: PatternRewriter) -> None:
        activation, approximate = activation_of(op) or ("none", False)
        fused = found.rebuilt(activation=activation, approximate=approximate)
        replace(op, builder_at(found, rewriter)(fused), rewriter)


class FoldPad(Fusion[ms.Conv2dOp, tuple[SSAValue, list[int]]]):
    """conv(pad(x) with zeros) -> conv(x) with more padding."""

    root = ms.Conv2dOp
    failure = "does not take over the padding before it"

    def match(self, op: ms.Conv2dOp) -> tuple[SSAValue, list[int]]:
        if not isinstance(pad := op.input.owner, ms.PadOp):
            raise Miss(op.input, "is no padding")
        need(pad.result.has_one_use(), pad, "has other users")
        is_zero = pad.value is None or ms.splat_value(pad.value) == 0
        need(pad.mode == "constant" and is_zero, pad, "does not pad with zeros")
        amounts = list(zip(pad.low, pad.high, strict=True))
        channels, batch = amounts.pop(op.channel_axis), amounts.pop(0)
        need(not any(channels + batch), pad, "pads the batch or the channels")
        need(ms.size_of(pad.input), pad, "pads an empty image")
        pads: list[int] = []
        for window, (low, high) in zip(op.windows(), amounts, strict=True):
            both = as_numbers((window.low + low, window.high + high))
            if both is None or (op.padding != "explicit" and window.steps == ms.DYNAMIC):
                raise Miss(op, "has a padding that depends on a dynamic size")
            pads += both
        need(max(pads) <= MAX_PADDING, pad, "pads by more than a convolution may")
        return pad.input, pads

    def is_candidate(self, op: ms.Conv2dOp) -> bool:
        return isinstance(op.input.owner, ms.PadOp)

    def rewrite(
        self, op: ms.Conv2dOp, found: tuple[SSAValue, list[int]], rewriter: PatternRewriter
    ) -> None:
        x, pads = found
        fused = op.rebuilt([x, *op.operands[1:]], pads=pads, padding="explicit")
        replace(op, builder_at(op, rewriter)(fused), rewriter)


@dataclass(frozen=True)
class ConvFusionPass(FusionPass):
    """Folds zero padding, scales, shifts (so BatchNorm) and activations into convolutions."""

    name = "conv-fusion"

    def builds_on(self) -> Sequence[MsPass]:
        return [ActivationFusionPass()]

    def fuse(self, module: ModuleOp) -> None:
        apply_patterns(module, [FoldPad(), FoldScaleOrShift(), FoldActivation()])

    def explain_own(self, module: ModuleOp) -> Iterator[str]:
        for fusion in (FoldPad(), FoldScaleOrShift(), FoldActivation()):
            yield from fusion.explain(module)
