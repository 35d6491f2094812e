/* Pooling of NHWC images. The lanes are channels. */
#include "../simd/vec.h"
#include "window.h"

/* The taps that lie in the image. */
MS_INLINE ms_range pooling_taps(const ms_slide *s, int64_t step) {
  int64_t first = ms_tap(s, step, 0);
  return (ms_range){first < 0 ? ms_ceil_div(-first, s->dilation) : 0,
                    ms_least(s->taps, ms_ceil_div(s->size - first, s->dilation))};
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
    int64_t image = place / area, row = place % area / x.across.steps;
    int64_t column = place % x.across.steps, step = x.across.dilation * x.pitch;
    ms_range down = pooling_taps(&x.down, row), across = pooling_taps(&x.across, column);
    int64_t left = ms_tap(&x.across, column, across.begin);
    for (int64_t c = 0; c < x.channels; c += VEC) {
      vec peak = vec_set(-INFINITY), total = vec_set(0);
      for (int64_t i = down.begin; i < down.end; i++) {
        const float *from = ms_pixel(&x, image, ms_tap(&x.down, row, i), left);
        vec sum = vec_set(0);
        for (int64_t j = 0; j < across.end - across.begin; j++) {
          vec value = vec_load_upto(from + j * step + c, x.channels - c, 0);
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

MS_API void ms_max_pool2d(ms_thread *t, const ms_call *call) {
  ms_tensor x = call->operands[0], out = call->operands[1];
  pooling_of(1, t, ms_images_of(x, out, &call->step->attrs.max_pool2d), NULL, out);
}

MS_API void ms_avg_pool2d(ms_thread *t, const ms_call *call) {
  ms_tensor x = call->operands[0], divisors = call->operands[1], out = call->operands[2];
  pooling_of(0, t, ms_images_of(x, out, &call->step->attrs.avg_pool2d), divisors.data, out);
}
