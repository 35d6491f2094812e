/* Convolution of NHWC images.
 *
 * It is a product whose left-hand matrix has a row for each pixel of the result, which holds
 * what the window covers there. That matrix is never stored: the product asks for part of a row
 * at a time, which is read in the image if it lies there in one piece, or else gathered. */
#include "product.h"
#include "wide.h"
#include "window.h"

static const float conv_padding[DEPTH] = {0};

/* The `depth` channels of one group, the first of which is at x.data. */
typedef struct {
  ms_images x;
  int64_t depth;
} conv_group;

static const float *conv_read(float *buffer, const void *a, int64_t row, int64_t k, int64_t span) {
  const conv_group *group = a;
  const ms_images *x = &group->x;
  int64_t line = row / x->across.steps, image = line / x->down.steps, depth = group->depth;
  int64_t channel = k % depth, i = k / depth / x->across.taps, j = k / depth % x->across.taps;
  int64_t h = ms_tap(&x->down, line % x->down.steps, i);
  int64_t left = ms_tap(&x->across, row % x->across.steps, 0);
  int taps_touch = depth == x->channels && x->across.dilation == 1;

  for (int64_t done = 0; done < span; channel = 0) {
    int64_t w = left + j * x->across.dilation;
    const float *pixel = ms_pixel(x, image, h, w);
    int64_t taps = pixel && taps_touch ? ms_least(x->across.taps - j, x->across.size - w) : 1;
    int64_t n = ms_least(taps * depth - channel, span - done);
    const float *from = pixel ? pixel + channel : conv_padding;
    if (n == span) return from;
    for (int64_t c = 0; c < n; c += VEC)
      vec_store(buffer + done + c, vec_load_upto(from + c, n - c, 0));
    done += n;
    if ((j += taps) == x->across.taps) j = 0, h += x->down.dilation;
  }
  return buffer;
}

MS_INLINE int conv_is_pointwise(const ms_slide *s) {
  return s->taps == 1 && s->stride == 1 && s->pad == 0 && s->steps == s->size;
}

MS_API void ms_conv2d(ms_thread *t, ms_tensor x, ms_tensor weight, ms_tensor bias,
                      ms_tensor residual, ms_tensor out, MS_WINDOW, ms_function *activation,
                      ms_function *last) {
  ms_product_scratch *s = t->scratch;
  ms_images images = MS_IMAGES(x, out);
  int64_t groups = ms_count(weight, 1), depth = images.channels / groups;
  int64_t filters = ms_axis_at(out, -1).size, columns = filters / groups;
  int is_pointwise = conv_is_pointwise(&images.down) && conv_is_pointwise(&images.across);

  for (ms_block block; ms_next_block(t, groups, ms_count(out, 3), columns, &block);) {
    int64_t filter = block.batch * columns + block.column;
    for (int64_t i = 0, at = block.row * filters + filter; i < block.height; i++, at += filters) {
      s->out[i] = ms_optional(out, at);
      s->residual[i] = ms_optional(residual, at);
    }
    conv_group group = {images, depth};
    group.x.data += block.batch * depth;
    ms_matrix pixels = {group.x.data, images.channels, 1};
    ms_block_epilogue e = {ms_optional(bias, filter), NULL, residual.layout ? s->residual : NULL,
                           activation, last};
    ms_multiply(s, block, is_pointwise ? ms_read_matrix : conv_read,
                is_pointwise ? (void *)&pixels : &group, ms_panels_of(weight, block.batch, 0), e);
  }
}

/* ---- Depthwise: each channel has a filter of its own, so the lanes are channels. ---- */

/* The n channels from c on of one pixel of the result, where n fills at most `vecs` vectors. */
MS_INLINE void depthwise_channels(int vecs, int64_t n, float *to, const ms_images *x,
                                  const float *weight, const float *bias, int64_t image,
                                  int64_t row, int64_t column, int64_t c) {
  vec sums[WAYS];
  MS_UNROLL for (int v = 0; v < vecs; v++)
    sums[v] = bias ? vec_load_upto(bias + c + v * VEC, n - v * VEC, 0) : vec_set(0);
  for (int64_t i = 0; i < x->down.taps; i++) {
    for (int64_t j = 0; j < x->across.taps; j++, weight += x->channels) {
      const float *pixel =
          ms_pixel(x, image, ms_tap(&x->down, row, i), ms_tap(&x->across, column, j));
      const float *from = pixel ? pixel + c : conv_padding;
      MS_UNROLL for (int v = 0; v < vecs; v++)
        sums[v] = vec_fma(vec_load_upto(from + v * VEC, n - v * VEC, 0),
                          vec_load_upto(weight + c + v * VEC, n - v * VEC, 0), sums[v]);
    }
  }
  MS_UNROLL for (int v = 0; v < vecs; v++) vec_store_upto(to + c + v * VEC, n - v * VEC, sums[v]);
}

MS_API void ms_depthwise_conv2d(ms_thread *t, ms_tensor x, ms_tensor weight, ms_tensor bias,
                                ms_tensor residual, ms_tensor out, MS_WINDOW,
                                ms_function *activation, ms_function *last) {
  const ms_images images = MS_IMAGES(x, out);
  int64_t channels = images.channels, length = images.across.steps * channels;
  ms_range mine = ms_share(t, ms_count(out, 2));
  for (int64_t line = mine.begin; line < mine.end; line++) {
    int64_t image = line / images.down.steps, row = line % images.down.steps;
    float *y = ms_optional(out, line * length);
    for (int64_t column = 0; column < images.across.steps; column++) {
      float *to = y + column * channels;
      int64_t c = 0;
      for (; c + WIDE <= channels; c += WIDE)
        depthwise_channels(WAYS, WIDE, to, &images, weight.data, bias.data, image, row,
                           column, c);
      for (; c < channels; c += VEC)
        depthwise_channels(1, channels - c, to, &images, weight.data, bias.data, image, row,
                           column, c);
    }
    ms_epilogue epilogue = {NULL, NULL, ms_optional(residual, line * length), activation, last};
    ms_finish(y, y, length, epilogue);
  }
}
