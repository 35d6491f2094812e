/* A depthwise convolution, a few lines at a time. */
#ifndef MS_DEPTHWISE_H
#define MS_DEPTHWISE_H

#include "conv.h"

enum { DEPTHWISE_LINES = 8 };

/* Lines of pixels. Line h is stored in the place h % ring. */
typedef struct {
  float *data;
  int64_t pitch, line_pitch, ring;
} ms_plane;

MS_INLINE float *ms_line(const ms_plane *p, int64_t h) {
  return p->data + (h < p->ring ? h : h % p->ring) * p->line_pitch;
}

/* One of the images in x, from that pixel down and to the right. Without x, its data is NULL. */
MS_INLINE ms_plane ms_plane_of(ms_tensor x, int64_t image, int64_t row, int64_t column) {
  if (!x.layout) return (ms_plane){NULL, 0, 0, 0};
  int64_t pitch = ms_pitch(x), height = ms_axis_at(x, -3).size, width = ms_axis_at(x, -2).size;
  float *data = ms_optional(x, ((image * height + row) * width + column) * pitch);
  return (ms_plane){data, pitch, width * pitch, height};
}

typedef struct {
  ms_plane x;
  ms_slide down, across;
  int64_t channels;
  const float *weight, *bias;
  float ceiling; /* unless 0, clamps to [0, ceiling] */
} ms_depthwise;

/* The line under a tap of that row of the result, or NULL in the padding. */
MS_INLINE const float *ms_line_under(const ms_depthwise *d, int64_t row, int64_t tap) {
  int64_t h = ms_tap(&d->down, row, tap);
  return ms_is_inside(&d->down, h) ? ms_line(&d->x, h) : NULL;
}

/* Writes up to DEPTHWISE_LINES rows of the result to the first lines of `out`. `table` is room for
 * 8 pointers for each tap, and for at least 1,024. */
MS_API void ms_depthwise_rows(const ms_depthwise *d, ms_range rows, ms_plane out,
                              const float **table);

#endif
