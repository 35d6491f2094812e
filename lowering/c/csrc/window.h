/* How a window moves over dense NHWC images. */
#ifndef MS_WINDOW_H
#define MS_WINDOW_H

#include "tensor.h"

/* Along one axis of `size` pixels, the window takes `steps` places. */
typedef struct {
  int64_t size, steps, taps, stride, dilation, pad;
} ms_slide;

typedef struct {
  const float *data;
  int64_t channels;
  ms_slide down, across;
} ms_images;

/* In a function that takes MS_WINDOW: the images x, as the result `out` looks at them. */
#define MS_IMAGES(x, out)                                                                       \
  ((ms_images){                                                                                 \
      (x).data, ms_axis_at(x, -1).size,                                                         \
      {ms_axis_at(x, -3).size, ms_axis_at(out, -3).size, taps_h, stride_h, dilation_h, top},    \
      {ms_axis_at(x, -2).size, ms_axis_at(out, -2).size, taps_w, stride_w, dilation_w, left}})

/* The pixel under a tap, which is in the padding unless ms_is_inside. */
MS_INLINE int64_t ms_tap(const ms_slide *s, int64_t step, int64_t tap) {
  return step * s->stride + tap * s->dilation - s->pad;
}

MS_INLINE int ms_is_inside(const ms_slide *s, int64_t pixel) {
  return (uint64_t)pixel < (uint64_t)s->size;
}

/* The channels of one pixel, or NULL in the padding. */
MS_INLINE const float *ms_pixel(const ms_images *x, int64_t image, int64_t h, int64_t w) {
  if (!ms_is_inside(&x->down, h) || !ms_is_inside(&x->across, w)) return NULL;
  return x->data + ((image * x->down.size + h) * x->across.size + w) * x->channels;
}

#endif
