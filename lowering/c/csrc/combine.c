/* Kernels that combine elements in a fixed order, whatever the number of threads. */
#include "tensor.h"

#define MS_DEFINE_COMBINE(name, type, value)                \
  MS_API void name(void *to, const void *from, int64_t n) { \
    for (int64_t i = 0; i < n; i++) {                       \
      type a = ((type *)to)[i], b = ((const type *)from)[i]; \
      ((type *)to)[i] = value;                              \
    }                                                       \
  }

/* Sums and products are taken in `ring`, where integers wrap around. A NaN is the extreme. */
#define MS_DEFINE_COMBINES(suffix, type, ring)                              \
  MS_DEFINE_COMBINE(ms_add_into_##suffix, ring, a + b)                      \
  MS_DEFINE_COMBINE(ms_mul_into_##suffix, ring, a * b)                      \
  MS_DEFINE_COMBINE(ms_min_into_##suffix, type, a < b || isnan((double)a) ? a : b) \
  MS_DEFINE_COMBINE(ms_max_into_##suffix, type, a > b || isnan((double)a) ? a : b)

MS_DEFINE_COMBINES(f32, float, float)
MS_DEFINE_COMBINES(f64, double, double)
MS_DEFINE_COMBINES(i64, int64_t, uint64_t)
MS_DEFINE_COMBINES(ui64, uint64_t, uint64_t)

/* Slices may be hit twice, so each thread takes the same part of every slice. */
MS_API void ms_scatter(ms_thread *t, ms_tensor updates, ms_tensor indices, ms_tensor out,
                       ms_combine *combine, const char *node) {
  int64_t count = ms_count(indices, indices.layout->rank - 1), item = out.layout->item;
  int64_t length = ms_count(updates, updates.layout->rank) / count;
  ms_range mine = ms_share(t, length);
  for (int64_t i = 0, n = mine.end - mine.begin; n && i < count; i++) {
    char *to = ms_indexed(t, out, indices, i, node);
    if (!to) return;
    const char *from = (const char *)updates.data + (i * length + mine.begin) * item;
    if (combine)
      combine(to + mine.begin * item, from, n);
    else
      memcpy(to + mine.begin * item, from, n * item);
  }
}

MS_API void ms_cumsum(ms_thread *t, ms_tensor x, ms_tensor out, ms_combine *add, int exclusive,
                      int reverse) {
  int64_t steps = ms_axis_at(x, -2).size, inner = ms_axis_at(x, -1).size, item = x.layout->item;
  int64_t step = (reverse ? -inner : inner) * item;
  ms_range mine = ms_share(t, ms_count(x, 1) * inner);
  for (int64_t lane = mine.begin, n; lane < mine.end; lane += n) {
    n = ms_least(mine.end - lane, inner - lane % inner);
    int64_t at = ((lane / inner * steps + (reverse ? steps - 1 : 0)) * inner + lane % inner) * item;
    char *to = (char *)out.data + at;
    const char *from = (const char *)x.data + at;
    if (exclusive) memset(to, 0, n * item);
    for (int64_t i = exclusive; i < steps; i++) {
      memcpy(to + i * step, from + (i - exclusive) * step, n * item);
      if (i > exclusive) add(to + i * step, to + (i - 1) * step, n);
    }
  }
}
