/* Convolution of NHWC images.
 *
 * It is a product whose left-hand matrix has a row for each pixel of the result, which holds
 * what the window covers there. That matrix is never stored: the product asks for part of a few
 * rows at a time, each of which is read in the image if it lies there in one piece, or else
 * gathered. */
#include "conv.h"

/* Where a row's part starts in the window. */
typedef struct {
  int64_t i, j, channel;
} conv_start;

static const float *conv_gather(float *buffer, const ms_conv_group *group, int64_t image, int64_t row,
                                int64_t column, conv_start at, int64_t span) {
  const ms_images *x = &group->x;
  for (int64_t done = 0; done < span; at.channel = 0) {
    int64_t w = ms_tap(&x->across, column, at.j);
    const float *pixel = ms_pixel(x, image, ms_tap(&x->down, row, at.i), w);
    int64_t taps =
        pixel && group->taps_touch ? ms_least(x->across.taps - at.j, x->across.size - w) : 1;
    int64_t n = ms_least(taps * group->depth - at.channel, span - done);
    const float *from = pixel ? pixel + at.channel : conv_padding;
    if (n == span) return from;
    for (int64_t c = 0; c < n; c += VEC)
      vec_store(buffer + done + c, vec_load_upto(from + c, n - c, 0));
    done += n;
    if ((at.j += taps) == x->across.taps) at.j = 0, at.i++;
  }
  return buffer;
}

/* Gathers the whole windows of n pixels along a line, by whole vectors: with few channels, as in a
 * model's first layer, finding the ends of the pieces would cost more than the product. */
static void conv_gather_line(float (*rows)[BLOCK_DEPTH + PANEL], const ms_images *x,
                             const float *from, int64_t n) {
  int64_t piece = x->across.taps * x->pitch, step = x->across.stride * x->pitch;
  for (int64_t i = 0; i < x->down.taps; i++, from += x->down.dilation * x->across.size * x->pitch)
    for (int64_t c = 0; c < piece; c += VEC)
      for (int64_t p = 0, at = i * piece + c; p < n; p++)
        vec_store(rows[p] + at, vec_load(from + p * step + c));
}

static void conv_read(ms_product_scratch *s, const void *a, ms_block block, int64_t k,
                      int64_t span) {
  const ms_conv_group *group = a;
  const ms_images x = group->x;
  int64_t depth = group->depth, piece = x.across.taps * depth;
  conv_start at = {k / piece, k % piece / depth, k % depth};
  int is_whole = group->taps_touch && x.down.taps > 1 && span == x.down.taps * piece;
  /* The columns before this one have their window, and a vector more, inside the line. */
  int64_t room = x.across.size + x.across.pad - x.across.taps - ms_ceil_div(VEC - 1, depth);
  int64_t edge = room < 0 ? 0 : ms_least(room / x.across.stride + 1, x.across.steps);
  int64_t line = block.row / x.across.steps, column = block.row % x.across.steps;
  int64_t image = line / x.down.steps, row = line % x.down.steps;

  for (int64_t i = 0, n; i < block.height; i += n) {
    int64_t left = ms_tap(&x.across, column, 0);
    if (is_whole && left >= 0 && column < edge && ms_avoids_padding(&x.down, row, row)) {
      n = ms_least(edge - column, ms_least(block.height - i, 16));
      conv_gather_line(s->rows + i, &x, ms_pixel(&x, image, ms_tap(&x.down, row, 0), left), n);
      for (int64_t p = i; p < i + n; p++) s->a[p] = s->rows[p];
    } else {
      n = 1;
      s->a[i] = conv_gather(s->rows[i], group, image, row, column, at, span);
    }
    if ((column += n) < x.across.steps) continue;
    column = 0;
    if (++row == x.down.steps) row = 0, image++;
  }
}

MS_INLINE int conv_is_pointwise(const ms_slide *s) {
  return s->taps == 1 && s->stride == 1 && s->pad == 0 && s->steps == s->size;
}

MS_API void ms_convolve_block(ms_product_scratch *s, ms_block block, ms_conv_group group,
                              ms_panels weight, ms_block_epilogue e) {
  group.x.data += block.batch * group.depth;
  if (conv_is_pointwise(&group.x.down) && conv_is_pointwise(&group.x.across))
    ms_multiply_matrix(s, block, (ms_matrix){group.x.data, group.x.pitch, 1}, weight, e);
  else
    ms_multiply(s, block, conv_read, &group, weight, e);
}

/* Lists where each row of the block starts in x, if x is present. */
static float **conv_rows(float **list, ms_tensor x, int64_t pitch, ms_block block, int64_t filter) {
  float *first = ms_optional(x, block.row * pitch + filter);
  for (int64_t i = 0; first && i < block.height; i++) list[i] = first + i * pitch;
  return first ? list : NULL;
}

MS_API void ms_conv2d(ms_thread *t, const ms_call *call) {
  ms_product_scratch *s = t->scratch;
  const ms_convolution c = ms_convolution_of(call, &call->step->attrs.conv2d);
  int64_t groups = ms_count(c.weight, 1);
  int64_t pixels = ms_count(c.out, 3), columns = c.filters / groups;

  for (ms_block block; ms_next_block(t, groups, pixels, columns, BLOCK_ROWS, &block);) {
    int64_t filter = block.batch * columns + block.column;
    conv_rows(s->out, c.out, c.out_pitch, block, filter);
    ms_panels weight = ms_panels_of(c.weight, block.batch, 0);
    float **residual = conv_rows(s->residual, c.residual, c.residual_pitch, block, filter);
    ms_block_epilogue e = {ms_optional(c.bias, filter), NULL, residual, c.activation, c.last};
    ms_convolve_block(s, block, ms_conv_group_of(c.x, groups), weight, e);
  }
}
