/* What the kinds of convolution share. */
#ifndef MS_CONV_H
#define MS_CONV_H

#include "../matmul/product.h"
#include "window.h"

/* What a tap reads in the padding. */
static const __attribute__((unused)) float conv_padding[BLOCK_DEPTH] = {0};

typedef struct {
  ms_images x;
  ms_tensor weight, bias, residual, out;
  int64_t filters, residual_pitch, out_pitch;
  ms_function *activation, *last;
} ms_convolution;

MS_INLINE ms_convolution ms_convolution_of(const ms_call *call, const ms_window_attrs *window) {
  const ms_tensor *x = call->operands, residual = x[3], out = x[4];
  return (ms_convolution){.x = ms_images_of(x[0], out, window),
                          .weight = x[1],
                          .bias = x[2],
                          .residual = residual,
                          .out = out,
                          .filters = ms_axis_at(out, -1).size,
                          .residual_pitch = ms_pitch(residual),
                          .out_pitch = ms_pitch(out),
                          .activation = call->layer->functions[window->activation],
                          .last = call->layer->functions[window->last]};
}

/* The `depth` channels of the first group. */
typedef struct {
  ms_images x;
  int64_t depth;
  int taps_touch; /* whether the taps of one line of the window lie in one piece */
} ms_conv_group;

MS_INLINE ms_conv_group ms_conv_group_of(ms_images x, int64_t groups) {
  int64_t depth = x.channels / groups;
  return (ms_conv_group){x, depth, depth == x.pitch && x.across.dilation == 1};
}

/* As ms_multiply, for the group `block.batch`. */
MS_API void ms_convolve_block(ms_product_scratch *s, ms_block block, ms_conv_group group,
                              ms_panels weight, ms_block_epilogue e);

/* For a kernel that adds the bias itself. Gives the ceiling of an activation that it can apply as
 * a clamp, and takes that activation out of the convolution. Otherwise gives 0. */
MS_INLINE float ms_take_clamp(ms_convolution *c) {
  float ceiling = ms_ceiling(c->activation);
  if (ceiling) c->activation = NULL;
  return ceiling;
}

/* Applies the rest of its epilogue in place, to n elements from that filter of a pixel on. */
MS_INLINE void ms_finish_pixel(const ms_convolution *c, int64_t pixel, int64_t filter, int64_t n) {
  if (!c->activation && !c->residual.layout && !c->last) return;
  float *y = ms_optional(c->out, pixel * c->out_pitch + filter);
  const float *residual = ms_optional(c->residual, pixel * c->residual_pitch + filter);
  ms_finish(y, y, n, (ms_epilogue){NULL, NULL, residual, c->activation, c->last});
}

#endif
