/* Pooling of NHWC images. The lanes are channels. */
#include "../simd/vec.h"
#include "window.h"

/* The taps that lie in the image. */
MS_INLINE ms_range pooling_taps(const ms_slide *s, int64_t step) {
  int64_t first = ms_tap(s, step, 0);
  return (ms_range){first < 0 ? ms_ceil_div(-first, s->dilation) : 0,
                    ms_least(s->taps, ms_ceil_div(s->size - first, s->dilation))};
}

/* The part of a window that lies in the image. Its places and steps count elements. */
typedef struct {
  int64_t start, lines, line_step, taps, step;
} pooling_window;

MS_INLINE pooling_window pooling_window_at(const ms_images *x, int64_t place) {
  int64_t line = place / x->across.steps, column = place % x->across.steps;
  int64_t image = line / x->down.steps, row = line % x->down.steps;
  ms_range down = pooling_taps(&x->down, row), across = pooling_taps(&x->across, column);
  int64_t top = image * x->down.size + ms_tap(&x->down, row, down.begin);
  return (pooling_window){
      .start = (top * x->across.size + ms_tap(&x->across, column, across.begin)) * x->pitch,
      .lines = down.end - down.begin,
      .line_step = x->down.dilation * x->across.size * x->pitch,
      .taps = across.end - across.begin,
      .step = x->across.dilation * x->pitch};
}

/* vec_max passes over a NaN in x, so `nans` sums what is 0 for any other number. */
MS_INLINE void pooling_max(vec *peak, vec *nans, vec x) {
  *peak = vec_max(x, *peak);
  *nans = vec_add(*nans, vec_min(vec_set(0), vec_max(vec_set(0), x)));
}

/* The maximum of each window, or else its sum over its divisor. */
MS_INLINE void pooling_of(int is_max, ms_thread *t, ms_images x, const float *divisors,
                          ms_tensor out) {
  int64_t area = x.down.steps * x.across.steps, pitch = ms_pitch(out);
  ms_range mine = ms_share(t, ms_count(out, 3));
  for (int64_t place = mine.begin; place < mine.end; place++) {
    pooling_window w = pooling_window_at(&x, place);
    for (int64_t c = 0; c < x.channels; c += VEC) {
      vec peak = vec_set(-INFINITY), total = vec_set(0);
      for (int64_t i = 0, at = w.start + c; i < w.lines; i++, at += w.line_step) {
        vec sum = vec_set(0);
        for (int64_t j = 0; j < w.taps; j++) {
          vec value = vec_load_upto(x.data + at + j * w.step, x.channels - c, 0);
          if (is_max)
            pooling_max(&peak, &sum, value);
          else
            sum = vec_add(sum, value);
        }
        total = vec_add(total, sum);
      }
      vec y = is_max ? vec_sub(peak, total) : vec_div(total, vec_set(divisors[place % area]));
      vec_store_upto((float *)out.data + place * pitch + c, x.channels - c, y);
    }
  }
}

/* The maxima of n channels, for a constant n. Signed bytes keep their order under a `flip`. */
MS_INLINE void pooling_max_bytes(int n, uint8_t *to, const uint8_t *from, pooling_window w,
                                 uint8_t flip) {
  uint8_t peaks[sizeof(vec)] = {0};
  for (int64_t i = 0, at = w.start; i < w.lines; i++, at += w.line_step)
    for (int64_t j = 0; j < w.taps; j++)
      for (int c = 0; c < n; c++) {
        uint8_t value = from[at + j * w.step + c] ^ flip;
        peaks[c] = value > peaks[c] ? value : peaks[c];
      }
  for (int c = 0; c < n; c++) to[c] = peaks[c] ^ flip;
}

static void pooling_of_bytes(ms_thread *t, ms_images x, ms_tensor out) {
  const uint8_t *from = (const uint8_t *)x.data, flip = out.layout->type == MS_UI8 ? 0 : 128;
  int64_t pitch = ms_pitch(out);
  ms_range mine = ms_share(t, ms_count(out, 3));
  for (int64_t place = mine.begin; place < mine.end; place++) {
    pooling_window w = pooling_window_at(&x, place);
    uint8_t *to = (uint8_t *)out.data + place * pitch;
    int64_t c = 0;
    for (; c + 4 * VEC <= x.channels; c += 4 * VEC)
      pooling_max_bytes(4 * VEC, to + c, from + c, w, flip);
    for (; c + VEC <= x.channels; c += VEC) pooling_max_bytes(VEC, to + c, from + c, w, flip);
    for (; c < x.channels; c++) pooling_max_bytes(1, to + c, from + c, w, flip);
  }
}

MS_API void ms_max_pool2d(ms_thread *t, const ms_call *call) {
  ms_tensor out = call->operands[1];
  ms_images x = ms_images_of(call->operands[0], out, &call->step->attrs.max_pool2d);
  if (out.layout->type == MS_F32)
    pooling_of(1, t, x, NULL, out);
  else
    pooling_of_bytes(t, x, out);
}

MS_API void ms_avg_pool2d(ms_thread *t, const ms_call *call) {
  ms_tensor x = call->operands[0], divisors = call->operands[1], out = call->operands[2];
  pooling_of(0, t, ms_images_of(x, out, &call->step->attrs.avg_pool2d), divisors.data, out);
}
