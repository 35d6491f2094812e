/* Norms and softmax, along a dense last axis. */
#include "vec.h"

/* The mean of x - centre, or of its square. Short runs are summed in f32 and their totals in
 * f64, so the error does not grow with n. */
MS_INLINE float norm_moment(const float *x, int64_t n, float centre, int squared) {
  enum { WAYS = 4, RUN = 1024 };
  double total = 0;
  for (int64_t start = 0; start < n; start += RUN) {
    int64_t end = ms_least(start + RUN, n);
    vec sums[WAYS] = {vec_set(0), vec_set(0), vec_set(0), vec_set(0)};
    for (int64_t i = start; i < end; i += WAYS * VEC) {
      MS_UNROLL for (int way = 0; way < WAYS; way++) {
        int64_t at = ms_least(i + way * VEC, end);
        vec d = vec_sub(vec_load_upto(x + at, end - at, centre), vec_set(centre));
        sums[way] = squared ? vec_fma(d, d, sums[way]) : vec_add(d, sums[way]);
      }
    }
    total += vec_total(vec_add(vec_add(sums[0], sums[1]), vec_add(sums[2], sums[3])));
  }
  return (float)(total / (double)n);
}

MS_API void ms_norm(ms_thread *t, ms_tensor x, ms_tensor gamma, ms_tensor beta, ms_tensor out,
                    float epsilon, int centred) {
  int64_t n = ms_axis_at(x, -1).size;
  ms_range mine = ms_share(t, ms_count(x, x.layout->rank - 1));
  for (int64_t row = mine.begin; row < mine.end; row++) {
    const float *from = ms_slice(x, 1, row);
    const float *scale = gamma.layout ? ms_slice(gamma, 1, row) : NULL;
    const float *shift = beta.layout ? ms_slice(beta, 1, row) : NULL;
    float *to = ms_slice(out, 1, row);
    float mean = centred ? norm_moment(from, n, 0, 0) : 0;
    vec factor = vec_set(1 / sqrtf(norm_moment(from, n, mean, 1) + epsilon));
    for (int64_t i = 0; i < n; i += VEC) {
      vec y = vec_mul(vec_sub(vec_load_upto(from + i, n - i, 0), vec_set(mean)), factor);
      if (scale) y = vec_mul(y, vec_load_upto(scale + i, n - i, 0));
      if (shift) y = vec_add(y, vec_load_upto(shift + i, n - i, 0));
      vec_store_upto(to + i, n - i, y);
    }
  }
}

MS_API void ms_softmax(ms_thread *t, ms_tensor x, ms_tensor out) {
  enum { RUN = 1024 };
  int64_t n = ms_axis_at(x, -1).size;
  ms_range mine = ms_share(t, ms_count(x, x.layout->rank - 1));
  for (int64_t row = mine.begin; row < mine.end; row++) {
    const float *from = ms_slice(x, 1, row);
    float *to = ms_slice(out, 1, row), peak = ms_row_peak(from, n, -INFINITY);
    double total = 0;
    for (int64_t i = 0; i < n; i += RUN)
      total += ms_row_exp(to + i, from + i, ms_least(RUN, n - i), peak);
    ms_row_scale(to, to, n, (float)(1 / total));
  }
}
