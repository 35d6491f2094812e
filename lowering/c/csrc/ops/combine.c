/* Kernels that combine elements in a fixed order, whatever the number of threads. */
#include "../runtime/tensor.h"

/* A fixed count lets the C compiler vectorise a loop at -O2. */
#define MS_DEFINE_COMBINE(name, type, value)                                         \
  MS_INLINE void name##_run(type *restrict to, const type *restrict from, int n) {   \
    for (int i = 0; i < n; i++) {                                                    \
      type a = to[i], b = from[i];                                                   \
      to[i] = value;                                                                 \
    }                                                                                \
  }                                                                                  \
  static void name(void *to, const void *from, int64_t n) {                          \
    int64_t i = 0;                                                                   \
    for (; i + 8 <= n; i += 8) name##_run((type *)to + i, (const type *)from + i, 8); \
    name##_run((type *)to + i, (const type *)from + i, (int)(n - i));                \
  }

/* Sums and products are taken in `ring`, where integers wrap around. A NaN is the extreme. */
#define MS_DEFINE_COMBINES(suffix, type, ring)                                      \
  MS_DEFINE_COMBINE(combine_add_##suffix, ring, a + b)                              \
  MS_DEFINE_COMBINE(combine_mul_##suffix, ring, a * b)                              \
  MS_DEFINE_COMBINE(combine_min_##suffix, type, a < b || isnan((double)a) ? a : b)  \
  MS_DEFINE_COMBINE(combine_max_##suffix, type, a > b || isnan((double)a) ? a : b)  \
  static ms_combine *const combine_##suffix[MS_REDUCTIONS] = {                      \
      NULL, combine_add_##suffix, combine_mul_##suffix, combine_min_##suffix, combine_max_##suffix};

MS_DEFINE_COMBINES(f32, float, float)
MS_DEFINE_COMBINES(f64, double, double)
MS_DEFINE_COMBINES(i64, int64_t, uint64_t)
MS_DEFINE_COMBINES(ui64, uint64_t, uint64_t)

MS_API ms_combine *ms_combiner(ms_reduction reduction, ms_type type) {
  return (type == MS_F32   ? combine_f32
          : type == MS_F64 ? combine_f64
          : type == MS_I64 ? combine_i64
                           : combine_ui64)[reduction];
}

/* Slices may be hit twice, so each thread takes the same part of every slice. */
MS_API void ms_scatter(ms_thread *t, const ms_call *call) {
  ms_tensor updates = call->operands[0], indices = call->operands[1], out = call->operands[2];
  ms_combine *combine = ms_combiner(call->step->attrs.scatter.reduction, out.layout->type);
  int64_t count = ms_count(indices, indices.layout->rank - 1), item = out.layout->item;
  int64_t length = ms_count(updates, updates.layout->rank) / count;
  ms_range mine = ms_share(t, length);
  ms_tuples at = {.x = out, .indices = indices};
  for (int64_t i = 0, n = mine.end - mine.begin; n && i < count; i++) {
    char *to = ms_next_indexed(t, call, &at);
    if (!to) return;
    const char *from = (const char *)updates.data + (i * length + mine.begin) * item;
    if (combine)
      combine(to + mine.begin * item, from, n);
    else
      memcpy(to + mine.begin * item, from, n * item);
  }
}

MS_API void ms_cumsum(ms_thread *t, const ms_call *call) {
  ms_tensor x = call->operands[0], out = call->operands[1];
  int exclusive = call->step->attrs.cumsum.exclusive;
  int reverse = call->step->attrs.cumsum.reverse;
  ms_combine *add = ms_combiner(MS_ADD, out.layout->type);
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
