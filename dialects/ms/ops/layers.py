"""Whole transformer layers: residual sublayers around norms, attention and a feed-forward."""

from collections.abc import Callable, Sequence
from math import inf
from typing import Any, ClassVar

from xdsl.ir import Operation, SSAValue
from xdsl.irdl import AttrSizedOperandSegments, irdl_op_definition, operand_def, opt_operand_def
from xdsl.utils.exceptions import VerifyException

from ..core.attributes import FLAG, FLOAT, INT, attribute, choice
from ..core.base import require, require_shape
from ..core.builder import CompositeOp, GraphBuilder
from ..core.types import DYNAMIC, shape_of
from .attention import AttentionOp, MaskType
from .binary import AddOp
from .linear import Activation, FeedForwardOp
from .norm import LayerNormOp, RmsNormOp

_Sublayer = tuple[str, Callable[[SSAValue], Operation]]


class LayerOp(CompositeOp):
    """A chain of sublayers f on x of shape [B, S, E], or [S, B, E] if `sequence_first`.

    Sublayer i has the norm N of `gamma<i>`, `beta<i>` and `eps_layernorm<i>`, and computes

        x + f(N(x))       by default;
        N(x) + f(N(x))    with `post_layernorm`, which is MindSpore Lite's "post";
        N(x + f(x))       with `norm_after`, the textbook post-norm.

    Norms with a beta are layer norms and those without are RMS norms; all are of one kind. Other
    operands and attributes are those of `ms.attention` and `ms.feed_forward`. A 1 in a name refers
    to the self-attention, and a 2 or "cross" to the cross-attention.
    """

    head_num = attribute(INT)
    head_size = attribute(INT)
    ffn_hidden_size = attribute(INT)
    activation_type: Activation = attribute(choice(Activation), "gelu")
    approximate = attribute(FLAG, False)
    post_layernorm = attribute(FLAG, False)
    norm_after = attribute(FLAG, False)
    sequence_first = attribute(FLAG, False)
    eps_layernorm1 = attribute(FLOAT, 1e-6)
    eps_layernorm2 = attribute(FLOAT, 1e-6)
    scale1 = attribute(FLOAT, 1.0)
    position_bias1 = attribute(FLAG, False)
    mask_type1: MaskType = attribute(choice(MaskType), "binary")
    fill1 = attribute(FLOAT, -inf)
    nan_to_zero1 = attribute(FLAG, False)
    irdl_options = (AttrSizedOperandSegments(as_property=True),)
    POSITIONAL_OPERANDS: ClassVar = 1

    def __init__(self, input: SSAValue, **fields: Any) -> None:
        """Takes the other operands, and the attributes, by name."""
        super().__init__(*self.operands_by_name(fields, input), **fields)

    def _chain(self, b: GraphBuilder, sublayers: Sequence[_Sublayer]) -> SSAValue:
        x = self.operands[0]
        require_shape("the input", x, (DYNAMIC,) * 3)
        require(
            not (self.post_layernorm and self.norm_after),
            "post_layernorm and norm_after exclude each other",
        )
        for index, (title, sublayer) in enumerate(sublayers, 1):
            try:
                normed = x if self.norm_after else self._norm(b, index, x)
                update = b(sublayer(normed))
                require_shape("the result", update, shape_of(x))
                x = b(AddOp(normed if self.post_layernorm else x, update))
                x = self._norm(b, index, x) if self.norm_after else x
            except VerifyException as error:
                raise VerifyException(f"in the {title}, {error}") from None
        return x

    def _norm(self, b: GraphBuilder, index: int, x: SSAValue) -> SSAValue:
        gamma, beta = getattr(self, f"gamma{index}"), getattr(self, f"beta{index}")
        require(
            (beta is None) == (self._fields("beta1")["beta1"] is None),
            f"beta1 and beta{index} must both be given, or neither",
        )
        norm = RmsNormOp if beta is None else LayerNormOp
        return b(norm(x, gamma, beta, epsilon=getattr(self, f"eps_layernorm{index}")))

    def _fields(self, *names: str, prefix: str = "", suffix: str = "") -> dict[str, Any]:
        return {name: getattr(self, prefix + name + suffix) for name in names}

    def _attention(
        self, x: SSAValue, source: SSAValue, index: int, **weights: SSAValue
    ) -> Operation:
        prefix = "" if index == 1 else "cross_"
        operands = self._fields("b_qkv", "mask", "pos", "keep", "w_o", "b_o", prefix=prefix)
        require(
            getattr(self, f"position_bias{index}") == (operands["pos"] is not None),
            f"position_bias{index} must be true exactly when there is a {prefix}pos operand",
        )
        return AttentionOp(
            x,
            source,
            source,
            **weights,
            **operands,
            **self._fields("scale", "mask_type", "fill", "nan_to_zero", suffix=str(index)),
            **self._fields("head_num", "head_size", "sequence_first"),
        )

    def _self_attention(self, x: SSAValue) -> Operation:
        return self._attention(x, x, 1, **self._fields("w_qkv"))

    def _feed_forward(self, x: SSAValue) -> Operation:
        weights = self._fields("w_m", "b_m", "w_p", "b_p", "w_up", "b_up")
        require_shape("w_m", weights["w_m"], (shape_of(x)[-1], self.ffn_hidden_size))
        return FeedForwardOp(x, **weights, **self._fields("activation_type", "approximate"))


@irdl_op_definition
class EncoderLayerOp(LayerOp):
    """Self-attention, then a feed-forward: a layer of BERT, ViT or GPT-2."""

    name = "ms.encoder_layer"
    input = operand_def()
    gamma1 = operand_def()
    beta1 = opt_operand_def()
    w_qkv = operand_def()
    b_qkv = opt_operand_def()
    mask = opt_operand_def()
    pos = opt_operand_def()
    w_o = operand_def()
    b_o = opt_operand_def()
    gamma2 = operand_def()
    beta2 = opt_operand_def()
    w_m = operand_def()
    b_m = opt_operand_def()
    w_p = operand_def()
    b_p = opt_operand_def()
    w_up = opt_operand_def()
    b_up = opt_operand_def()
    keep = opt_operand_def()

    def decompose(self, b: GraphBuilder) -> Sequence[SSAValue]:
        sublayers = [("self-attention", self._self_attention), ("feed-forward", self._feed_forward)]
        return [self._chain(b, sublayers)]


@irdl_op_definition
class DecoderLayerOp(LayerOp):
    """Self-attention, attention to `encoder_output`, then a feed-forward.

    This is MindSpore Lite's DecoderLayer: leaving out the absent operands gives its operand
    orders. With `layer_norm`, a fourth norm follows the last sublayer.
    """

    name = "ms.decoder_layer"
    input = operand_def()
    gamma1 = operand_def()
    beta1 = opt_operand_def()
    w_qkv = operand_def()
    b_qkv = opt_operand_def()
    mask = opt_operand_def()
    pos = opt_operand_def()
    w_o = operand_def()
    b_o = opt_operand_def()
    gamma2 = operand_def()
    beta2 = opt_operand_def()
    encoder_output = operand_def()
    w_q = operand_def()
    w_kv = operand_def()
    cross_b_qkv = opt_operand_def()
    cross_mask = opt_operand_def()
    cross_pos = opt_operand_def()
    cross_w_o = operand_def()
    cross_b_o = opt_operand_def()
    gamma3 = operand_def()
    beta3 = opt_operand_def()
    w_m = operand_def()
    b_m = opt_operand_def()
    w_p = operand_def()
    b_p = opt_operand_def()
    gamma4 = opt_operand_def()
    beta4 = opt_operand_def()
    w_up = opt_operand_def()
    b_up = opt_operand_def()
    keep = opt_operand_def()
    cross_keep = opt_operand_def()
    eps_layernorm3 = attribute(FLOAT, 1e-6)
    eps_layernorm4 = attribute(FLOAT, 1e-6)
    layer_norm = attribute(FLAG, False)
    scale2 = attribute(FLOAT, 1.0)
    position_bias2 = attribute(FLAG, False)
    mask_type2: MaskType = attribute(choice(MaskType), "binary")
    fill2 = attribute(FLOAT, -inf)
    nan_to_zero2 = attribute(FLAG, False)

    def decompose(self, b: GraphBuilder) -> Sequence[SSAValue]:
        require(
            self.layer_norm == (self.gamma4 is not None) and (self.layer_norm or not self.beta4),
            "layer_norm must be true exactly when there is a gamma4 operand, which beta4 needs",
        )
        sublayers = [
            ("self-attention", self._self_attention),
            ("cross-attention", self._cross_attention),
            ("feed-forward", self._feed_forward),
        ]
        y = self._chain(b, sublayers)
        return [self._norm(b, 4, y) if self.layer_norm else y]

    def _cross_attention(self, x: SSAValue) -> Operation:
        return self._attention(x, self.encoder_output, 2, w_q=self.w_q, w_kv=self.w_kv)
