/* The table of this vector layer's kernels. */
#include "../simd/functions.h"
#include "../simd/vec.h"

MS_API ms_kernel ms_attention, ms_avg_pool2d, ms_conv2d, ms_depthwise_conv2d, ms_lstm, ms_matmul;
MS_API ms_kernel ms_max_pool2d, ms_norm, ms_pack, ms_rotary, ms_softmax, ms_winograd_conv2d;
MS_API ms_kernel ms_inverted_residual;
MS_API ms_kernel ms_quantized_conv2d, ms_quantized_gather, ms_quantized_matmul;

MS_API const ms_layer *ms_this_layer(void) {
  static const ms_layer layer = {
      .name = VEC_LAYER,
      /* A standalone model has only the entries that it needs. */
      .kernels = {
          [MS_ASSERT] = ms_assert,
          [MS_ATTENTION] = ms_attention,
          [MS_AVG_POOL2D] = ms_avg_pool2d,
          [MS_CONV2D] = ms_conv2d,
          [MS_COPY] = ms_copy,
          [MS_CUMSUM] = ms_cumsum,
          [MS_DEPTHWISE_CONV2D] = ms_depthwise_conv2d,
          [MS_DETECT] = ms_detect,
          [MS_ELEMENTWISE] = ms_elementwise,
          [MS_GATHER] = ms_gather,
          [MS_GATHER_COLUMNS] = ms_gather_columns,
          [MS_INVERTED_RESIDUAL] = ms_inverted_residual,
          [MS_IOTA] = ms_iota,
          [MS_LSTM] = ms_lstm,
          [MS_MATMUL] = ms_matmul,
          [MS_MAX_POOL2D] = ms_max_pool2d,
          [MS_NORM] = ms_norm,
          [MS_PACK] = ms_pack,
          [MS_QUANTIZED_CONV2D] = ms_quantized_conv2d,
          [MS_QUANTIZED_GATHER] = ms_quantized_gather,
          [MS_QUANTIZED_MATMUL] = ms_quantized_matmul,
          [MS_REDUCE] = ms_reduce,
          [MS_ROTARY] = ms_rotary,
          [MS_SCATTER] = ms_scatter,
          [MS_SOFTMAX] = ms_softmax,
          [MS_TOP_K] = ms_top_k,
          [MS_WINOGRAD_CONV2D] = ms_winograd_conv2d,
      },
      .functions = {
          [MS_EXP] = ms_exp,
          [MS_ERF] = ms_erf,
          [MS_TANH] = ms_tanh,
          [MS_SQRT] = ms_sqrt,
          [MS_SIGMOID] = ms_sigmoid,
          [MS_RELU] = ms_relu,
          [MS_RELU6] = ms_relu6,
          [MS_HARD_SWISH] = ms_hard_swish,
          [MS_SILU] = ms_silu,
          [MS_GELU] = ms_gelu,
          [MS_GELU_TANH] = ms_gelu_tanh,
          [MS_QUICK_GELU] = ms_quick_gelu,
          [MS_SIN] = ms_sin,
          [MS_COS] = ms_cos,
      },
  };
  return &layer;
}
