"""Cross-attention with few queries, reassociated so that K and V are never computed.

For each head, q · (x · Wk)ᵀ = (q · Wkᵀ) · xᵀ, and p · (x · Wv) = (p · x) · Wv. The weights then
meet the S queries instead of the T keys, at the price of heads as wide as x.
"""

from xdsl.ir import SSAValue
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern

from ...dialects import ms
from ...dialects.ms.constants.quantized import is_quantized
from ...dialects.ms.core.builder import builder_at, replace
from ...dialects.ms.core.types import F32
from ...dialects.ms.ops.attention import attention_weights, project_heads, scaled
from ...dialects.ms.sizes.dims import is_at_most

_GAIN = 80
"""The percentage of the multiplications that may remain. The rest pays for the extra kernels."""


def _pays(op: ms.AttentionOp) -> bool:
    _, _, length, source = op.sizes()
    width, size = ms.dims_of(op.k)[-1], op.head_size
    absorbed, plain = length * width * (size + source), source * size * (width + length)
    return is_at_most(100 * absorbed + 1, _GAIN * plain)


def _cancels_key_bias(op: ms.AttentionOp) -> bool:
    """K's bias adds the same to all of a query's products. The softmax cancels that, unless they
    are capped first, or some are replaced by `fill`."""
    return not op.softcap and op.keep is None and not op.causal


def _stacked(b: ms.GraphBuilder, x: SSAValue, matrices: SSAValue) -> SSAValue:
    """x [I, J, S, m] · matrices [I, m, n], as I products of J · S rows."""
    outer, inner, length, depth = ms.dims_of(x)
    y = b(ms.MatMulOp(b.reshape(x, (outer, inner * length, depth)), matrices))
    return b.reshape(y, (outer, inner, length, ms.dims_of(matrices)[-1]))


class AbsorbProjections(RewritePattern):
    """Decomposes f32 cross-attention with the weights of K and V on the side of the queries."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: ms.AttentionOp, rewriter: PatternRewriter, /) -> None:
        if op.w_q is None or op.w_kv is None or op.w_o is None or op.return_kv:
            return
        if ms.dtype_of(op.q) != F32 or not all(map(ms.has_elements, op.operands)) or not _pays(op):
            return
        if op.quantize_input != "none" or is_quantized(op.w_kv):
            return  # Integers are packed for one direction only.
        b = builder_at(op, rewriter)
        batch, heads, length, source = op.sizes()
        width, size, inner = ms.dims_of(op.k)[-1], op.head_size, heads * op.head_size

        def sequences(x: SSAValue, length: ms.Dim) -> SSAValue:
            """[B, length, width], whichever way the op takes it."""
            if op.sequence_first:
                return b.transpose(x, (1, 0, 2))
            return b.reshape(x, (batch, length, ms.dims_of(x)[-1]))

        def block(x: SSAValue, index: int, *shape: ms.Dim) -> SSAValue:
            return b.reshape(b(ms.SliceOp(x, -1, index * inner, (index + 1) * inner)), shape)

        def by_heads(x: SSAValue, weight: SSAValue) -> SSAValue:
            """x [B, H, S, m] · weight [H, m, n]."""
            return b.transpose(_stacked(b, b.transpose(x, (1, 0, 2, 3)), weight), (1, 0, 2, 3))

        w_k, w_v = (block(op.w_kv, index, width, heads, size) for index in (0, 1))
        b_q = None if op.b_qkv is None else block(op.b_qkv, 0, inner)
        q = scaled(op, b, b(ms.LinearOp(sequences(op.q, length), op.w_q, b_q)))
        q = b.transpose(b.reshape(q, (batch, length, heads, size)), (0, 2, 1, 3))
        keys = b.transpose(sequences(op.k, source), (0, 2, 1))
        products = _stacked(b, by_heads(q, b.transpose(w_k, (1, 2, 0))), keys)
        if op.b_qkv is not None and not _cancels_key_bias(op):
            shift = b(ms.MulOp(q, block(op.b_qkv, 1, heads, 1, size)))
            products = b(ms.AddOp(products, b(ms.ReduceSumOp(shift, [3], keep_dims=True))))
        weights = attention_weights(op, b, products)
        y = by_heads(_stacked(b, weights, sequences(op.v, source)), b.transpose(w_v, (1, 0, 2)))
        if op.b_qkv is not None:
            b_v = block(op.b_qkv, 2, heads, 1, size)
            if op.nan_to_zero:  # A row's weights sum to 0 or to 1.
                b_v = b(ms.MulOp(b(ms.ReduceSumOp(weights, [3], keep_dims=True)), b_v))
            y = b(ms.AddOp(y, b_v))
        replace(op, project_heads(op, b, y, op.w_o), rewriter)
