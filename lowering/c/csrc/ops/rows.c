/* Norms and softmax, along a dense last axis. */
#include "../simd/wide.h"

/* The mean of x - centre, or of its square. Short runs are summed in f32 and their totals in
 * f64, so the error does not grow with n. */
MS_INLINE float rows_moment(const float *x, int64_t n, float centre, int squared) {
  enum { RUN = 1024 };
  double total = 0;
  for (int64_t start = 0; start < n; start += RUN) {
    int64_t end = ms_least(start + RUN, n);
    wide s = wide_set(0);
    for (int64_t i = start; i < end; i += WIDE) {
      wide d = wide_sub(wide_load_upto(x + i, end - i, centre), wide_set(centre));
      s = squared ? wide_fma(d, d, s) : wide_add(d, s);
    }
    total += vec_total(wide_fold(s));
  }
  return (float)(total / (double)n);
}

MS_API void ms_norm(ms_thread *t, const ms_call *call) {
  const ms_tensor *operands = call->operands;
  ms_tensor x = operands[0], gamma = operands[1], beta = operands[2], out = operands[3];
  float epsilon = call->step->attrs.norm.epsilon;
  int centred = call->step->attrs.norm.centred;
  int64_t n = ms_axis_at(x, -1).size;
  ms_range mine = ms_share(t, ms_count(x, x.layout->rank - 1));
  for (int64_t row = mine.begin; row < mine.end; row++) {
    const float *from = ms_slice(x, 1, row);
    const float *scale = gamma.layout ? ms_slice(gamma, 1, row) : NULL;
    const float *shift = beta.layout ? ms_slice(beta, 1, row) : NULL;
    float *to = ms_slice(out, 1, row);
    float mean = centred ? rows_moment(from, n, 0, 0) : 0;
    wide factor = wide_set(1 / sqrtf(rows_moment(from, n, mean, 1) + epsilon));
    for (int64_t i = 0; i < n; i += WIDE) {
      wide y = wide_mul(wide_sub(wide_load_upto(from + i, n - i, 0), wide_set(mean)), factor);
      if (scale) y = wide_mul(y, wide_load_upto(scale + i, n - i, 0));
      if (shift) y = wide_add(y, wide_load_upto(shift + i, n - i, 0));
      wide_store_upto(to + i, n - i, y);
    }
  }
}

/* The greatest of x[0..n), passing over NaN. */
MS_INLINE float rows_peak(const float *x, int64_t n) {
  wide p = wide_set(-INFINITY);
  for (int64_t i = 0; i < n; i += WIDE) p = wide_max(wide_load_upto(x + i, n - i, -INFINITY), p);
  return vec_greatest(vec_max(vec_max(p.way[0], p.way[1]), vec_max(p.way[2], p.way[3])));
}

MS_API void ms_softmax(ms_thread *t, const ms_call *call) {
  enum { RUN = 1024 };
  ms_tensor x = call->operands[0], out = call->operands[1];
  int64_t n = ms_axis_at(x, -1).size;
  ms_range mine = ms_share(t, ms_count(x, x.layout->rank - 1));
  for (int64_t row = mine.begin; row < mine.end; row++) {
    const float *from = ms_slice(x, 1, row);
    float *to = ms_slice(out, 1, row), peak = rows_peak(from, n);
    double total = 0;
    for (int64_t i = 0; i < n; i += RUN)
      total += ms_row_exp(to + i, from + i, ms_least(RUN, n - i), peak);
    ms_row_scale(to, to, n, (float)(1 / total));
  }
}
