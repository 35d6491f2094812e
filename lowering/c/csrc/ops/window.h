/* How a window moves over NHWC images, whose pixels are evenly spaced. */
#ifndef MS_WINDOW_H
#define MS_WINDOW_H

#include "../runtime/tensor.h"

/* Along one axis of `size` pixels, the window takes `steps` places. */
typedef struct {
  int64_t size, steps, taps, stride, dilation, pad;
} ms_slide;

typedef struct {
  const float *data;
  int64_t channels, pitch;
  ms_slide down, across;
} ms_images;

/* The elements from one pixel to the next: more than the channels in a part of a concat. */
MS_INLINE int64_t ms_pitch(ms_tensor x) {
  for (int axis = -2; x.layout && axis >= -4; axis--)
    if (ms_axis_at(x, axis).size > 1) return ms_axis_at(x, axis).stride;
  return x.layout ? ms_axis_at(x, -1).size : 0;
}

/* The images x, as the result `out` looks at them. */
MS_INLINE ms_images ms_images_of(ms_tensor x, ms_tensor out, const ms_window_attrs *w) {
  ms_slide down = {ms_axis_at(x, -3).size, ms_axis_at(out, -3).size, w->taps_h,
                   w->stride_h,            w->dilation_h,            w->top};
  ms_slide across = {ms_axis_at(x, -2).size, ms_axis_at(out, -2).size, w->taps_w,
                     w->stride_w,            w->dilation_w,            w->left};
  return (ms_images){x.data, ms_axis_at(x, -1).size, ms_pitch(x), down, across};
}

/* The pixel under a tap, which is in the padding unless ms_is_inside. */
MS_INLINE int64_t ms_tap(const ms_slide *s, int64_t step, int64_t tap) {
  return step * s->stride + tap * s->dilation - s->pad;
}

MS_INLINE int ms_is_inside(const ms_slide *s, int64_t pixel) {
  return (uint64_t)pixel < (uint64_t)s->size;
}

/* Whether no tap of the steps from `first` to `last` is in the padding. */
MS_INLINE int ms_avoids_padding(const ms_slide *s, int64_t first, int64_t last) {
  return ms_tap(s, first, 0) >= 0 && ms_tap(s, last, s->taps - 1) < s->size;
}

/* The channels of one pixel, or NULL in the padding. */
MS_INLINE const float *ms_pixel(const ms_images *x, int64_t image, int64_t h, int64_t w) {
  if (!ms_is_inside(&x->down, h) || !ms_is_inside(&x->across, w)) return NULL;
  return x->data + ((image * x->down.size + h) * x->across.size + w) * x->pitch;
}

#endif
