"""Whole transformer layers: residual sublayers around norms, attention and a feed-forward."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from math import inf
from typing import Any, ClassVar

from xdsl.ir import Attribute, SSAValue
from xdsl.irdl import AttrSizedOperandSegments, irdl_op_definition, operand_def, opt_operand_def
from xdsl.utils.exceptions import VerifyException

from ..core.attributes import FLAG, FLOAT, INT, attribute, choice
from ..core.base import InferredOp, require, require_shape
from ..core.builder import CompositeOp, GraphBuilder
from ..core.types import DYNAMIC, broadcast_shapes, dims_of, dtype_of, tensor
from ..sizes.dims import Dim
from .attention import AttentionOp, MaskType
from .binary import AddOp
from .linear import Activation, FeedForwardOp
from .norm import LayerNormOp, RmsNormOp
from .quantization import InputQuantization

Wiring = Mapping[str, str]
"""For each operand and attribute of a part of a layer, its name in the layer op."""


def _same(*names: str) -> Wiring:
    return {name: name for name in names}


NORMS: Sequence[Wiring] = (
    {"gamma": "gamma1", "beta": "beta1", "epsilon": "eps_layernorm1"},
    {"gamma": "gamma2", "beta": "beta2", "epsilon": "eps_layernorm2"},
    {"gamma": "gamma3", "beta": "beta3", "epsilon": "eps_layernorm3"},
    {"gamma": "gamma4", "beta": "beta4", "epsilon": "eps_layernorm4"},
)
_BOTH_ATTENTIONS = _same("head_num", "head_size", "sequence_first", "quantize_input")
SELF_ATTENTION: Wiring = {
    **_BOTH_ATTENTIONS,
    **_same("w_qkv", "b_qkv", "mask", "pos", "keep", "w_o", "b_o"),
    **_same("cos", "sin", "q_gamma", "k_gamma", "kv_head_num", "interleaved", "qk_epsilon"),
    **_same("causal", "window"),
    "scale": "scale1",
    "mask_type": "mask_type1",
    "fill": "fill1",
    "nan_to_zero": "nan_to_zero1",
}
CROSS_ATTENTION: Wiring = {
    **_BOTH_ATTENTIONS,
    **_same("w_q", "w_kv"),
    "b_qkv": "cross_b_qkv",
    "mask": "cross_mask",
    "pos": "cross_pos",
    "keep": "cross_keep",
    "w_o": "cross_w_o",
    "b_o": "cross_b_o",
    "scale": "scale2",
    "mask_type": "mask_type2",
    "fill": "fill2",
    "nan_to_zero": "nan_to_zero2",
}
FEED_FORWARD: Wiring = {
    **_same("w_m", "b_m", "w_p", "b_p", "w_up", "b_up"),
    **_same("activation_type", "approximate", "quantize_input"),
}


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
    kv_head_num = attribute(INT, 0)
    causal = attribute(FLAG, False)
    window = attribute(INT, 0)
    interleaved = attribute(FLAG, False)
    qk_epsilon = attribute(FLOAT, 0.0)
    quantize_input: InputQuantization = attribute(choice(InputQuantization), "none")
    ADDED_OPERANDS: ClassVar = 4
    irdl_options = (AttrSizedOperandSegments(as_property=True),)
    POSITIONAL_OPERANDS: ClassVar = 1

    def __init__(self, input: SSAValue, **fields: Any) -> None:
        """Takes the other operands, and the attributes, by name."""
        super().__init__(*self.operands_by_name(fields, input), **fields)

    def sublayers(self) -> Mapping[str, Callable[[SSAValue], InferredOp]]:
        """By title, what makes the op of each sublayer for its input."""
        raise NotImplementedError

    def infer(self) -> Attribute:
        """Every part takes a tensor like the input and gives one, so each is checked on that."""
        require_shape("the input", x := self.operands[0], (DYNAMIC,) * 3)
        require(
            not (self.post_layernorm and self.norm_after),
            "post_layernorm and norm_after exclude each other",
        )
        shape = dims_of(x)
        for norm, (title, sublayer) in zip(NORMS, self.sublayers().items(), strict=False):
            try:
                self._norm(norm, x).drop_all_references()
                (op := sublayer(x)).drop_all_references()
                require_shape("the result", op.result, shape)
            except VerifyException as error:
                raise VerifyException(f"in the {title}, {error}") from None
            shape = broadcast_shapes(shape, dims_of(op.result))
        return tensor(shape, dtype_of(x))

    def needs_numbers(self) -> Iterable[Dim]:
        return ()

    def decompose(self, b: GraphBuilder) -> Sequence[SSAValue]:
        x = self.operands[0]
        for norm, sublayer in zip(NORMS, self.sublayers().values(), strict=False):
            normed = x if self.norm_after else b(self._norm(norm, x))
            x = b(AddOp(normed if self.post_layernorm else x, b(sublayer(normed))))
            x = b(self._norm(norm, x)) if self.norm_after else x
        return [x]

    def _fields(self, wiring: Wiring) -> dict[str, Any]:
        return {name: getattr(self, own) for name, own in wiring.items()}

    def _norm(self, wiring: Wiring, x: SSAValue) -> InferredOp:
        fields = self._fields(wiring)
        require(
            (is_rms := fields["beta"] is None) == (self._fields(NORMS[0])["beta"] is None),
            f"beta1 and {wiring['beta']} must both be given, or neither",
        )
        return (RmsNormOp if is_rms else LayerNormOp)(x, **fields)

    def _attention(self, wiring: Wiring, flag: str, x: SSAValue, source: SSAValue) -> InferredOp:
        fields = self._fields(wiring)
        require(
            getattr(self, flag) == (fields["pos"] is not None),
            f"{flag} must be true exactly when there is a {wiring['pos']} operand",
        )
        return AttentionOp(x, source, source, **fields)

    def _self_attention(self, x: SSAValue) -> InferredOp:
        return self._attention(SELF_ATTENTION, "position_bias1", x, x)

    def _feed_forward(self, x: SSAValue) -> InferredOp:
        fields = self._fields(FEED_FORWARD)
        require_shape("w_m", fields["w_m"], (dims_of(x)[-1], self.ffn_hidden_size))
        return FeedForwardOp(x, **fields)


@irdl_op_definition
class EncoderLayerOp(LayerOp):
    """Self-attention, then a feed-forward: a layer of BERT, ViT, GPT-2 or Llama."""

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
    cos = opt_operand_def()
    sin = opt_operand_def()
    q_gamma = opt_operand_def()
    k_gamma = opt_operand_def()

    def sublayers(self) -> Mapping[str, Callable[[SSAValue], InferredOp]]:
        return {"self-attention": self._self_attention, "feed-forward": self._feed_forward}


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
    cos = opt_operand_def()
    sin = opt_operand_def()
    q_gamma = opt_operand_def()
    k_gamma = opt_operand_def()
    eps_layernorm3 = attribute(FLOAT, 1e-6)
    eps_layernorm4 = attribute(FLOAT, 1e-6)
    layer_norm = attribute(FLAG, False)
    scale2 = attribute(FLOAT, 1.0)
    position_bias2 = attribute(FLAG, False)
    mask_type2: MaskType = attribute(choice(MaskType), "binary")
    fill2 = attribute(FLOAT, -inf)
    nan_to_zero2 = attribute(FLAG, False)

    def sublayers(self) -> Mapping[str, Callable[[SSAValue], InferredOp]]:
        return {
            "self-attention": self._self_attention,
            "cross-attention": self._cross_attention,
            "feed-forward": self._feed_forward,
        }

    def infer(self) -> Attribute:
        require(
            self.layer_norm == (self.gamma4 is not None) and (self.layer_norm or not self.beta4),
            "layer_norm must be true exactly when there is a gamma4 operand, which beta4 needs",
        )
        result = super().infer()
        if self.layer_norm:
            self._norm(NORMS[3], self.input).drop_all_references()
        return result

    def decompose(self, b: GraphBuilder) -> Sequence[SSAValue]:
        (y,) = super().decompose(b)
        return [b(self._norm(NORMS[3], y)) if self.layer_norm else y]

    def _cross_attention(self, x: SSAValue) -> InferredOp:
        return self._attention(CROSS_ATTENTION, "position_bias2", x, self.encoder_output)
