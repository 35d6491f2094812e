/* Elementwise loops and reductions, which feed blocks of their inputs to a generated body. */
#include "tensor.h"

typedef struct {
  ms_wide inputs[MS_MAX_INPUTS][MS_BLOCK], results[MS_MAX_OUTPUTS * MS_BLOCK];
  const void *held[MS_MAX_INPUTS]; /* the element that fills inputs[i], if one does */
} loop_scratch;
_Static_assert(sizeof(loop_scratch) <= MS_SCRATCH, "the scratch memory is too small");

static loop_scratch *loop_start(ms_thread *t) {
  loop_scratch *s = t->scratch;
  memset(s->held, 0, sizeof s->held);
  return s;
}

/* Runs the body on elements [start, start + n). Dense blocks are read in place. */
static void loop_block(loop_scratch *s, void *to, int count, const ms_tensor *inputs,
                       ms_body *body, int64_t start, int64_t n) {
  const void *blocks[MS_MAX_INPUTS];
  for (int i = 0; i < count; i++) {
    ms_tensor x = inputs[i];
    ms_axis last = ms_axis_at(x, -1);
    int item = x.layout->item;
    int one_row = (x.layout->rank > 1 ? start % last.size : start) + MS_BLOCK <= last.size;
    const void *first = ms_slice(x, 0, start);
    blocks[i] = s->inputs[i];
    if (one_row && last.stride == 1) {
      blocks[i] = first;
    } else if (one_row && last.stride == 0) {
      if (s->held[i] != first) ms_move(s->inputs[i], 1, first, 0, MS_BLOCK, item);
      s->held[i] = first;
    } else {
      ms_read(s->inputs[i], x, start, n);
      memset((char *)s->inputs[i] + n * item, 0, (MS_BLOCK - n) * item);
      s->held[i] = NULL;
    }
  }
  body(to, blocks);
}

MS_API void ms_elementwise(ms_thread *t, int count, const ms_tensor *inputs, int out_count,
                           const ms_tensor *outs, ms_body *body) {
  loop_scratch *s = loop_start(t);
  int64_t total = ms_count(outs[0], outs[0].layout->rank);
  ms_range mine = ms_share(t, ms_ceil_div(total, MS_BLOCK));
  for (int64_t start = mine.begin * MS_BLOCK; start < mine.end * MS_BLOCK; start += MS_BLOCK) {
    int64_t n = ms_least(MS_BLOCK, total - start);
    int in_place = n == MS_BLOCK && out_count == 1;
    void *to = (char *)outs[0].data + start * outs[0].layout->item;
    loop_block(s, in_place ? to : s->results, count, inputs, body, start, n);
    for (int k = 0; !in_place && k < out_count; k++) {
      int item = outs[k].layout->item;
      memcpy((char *)outs[k].data + start * item, s->results + k * MS_BLOCK, n * item);
    }
  }
}

MS_API void ms_reduce(ms_thread *t, int count, const ms_tensor *inputs, int out_count,
                      const ms_tensor *outs, ms_body *body, ms_fold *fold, ms_wide identity) {
  ms_tensor out = outs[out_count - 1]; /* There is only one. */
  loop_scratch *s = loop_start(t);
  int64_t results = ms_count(out, out.layout->rank);
  int64_t length = ms_count(inputs[0], inputs[0].layout->rank) / results;
  ms_range mine = ms_share(t, results);
  int64_t next = mine.begin * length, used = 0, ready = 0;
  for (int64_t i = mine.begin; i < mine.end; i++) {
    ms_wide total = identity;
    for (int64_t left = length, run; left > 0; left -= run, used += run) {
      if (used == ready) {
        used = 0;
        ready = ms_least(MS_BLOCK, mine.end * length - next);
        loop_block(s, s->results, count, inputs, body, next, ready);
        next += ready;
      }
      run = ms_least(left, ready - used);
      total = fold(total, s->results + used, run);
    }
    memcpy((ms_wide *)out.data + i, &total, sizeof total);
  }
}

#define MS_DEFINE_FOLD(name, type, field, combined)                       \
  MS_API ms_wide name(ms_wide total, const void *values, int64_t n) {     \
    type a = total.field;                                                 \
    for (int64_t i = 0; i < n; i++) {                                     \
      type b = ((const type *)values)[i];                                 \
      a = combined;                                                       \
    }                                                                     \
    return (ms_wide){.field = a};                                         \
  }

MS_DEFINE_FOLD(ms_sum_f64, double, f64, a + b)
MS_DEFINE_FOLD(ms_prod_f64, double, f64, a * b)
MS_DEFINE_FOLD(ms_max_f64, double, f64, a > b || isnan(a) ? a : b)
MS_DEFINE_FOLD(ms_min_f64, double, f64, a < b || isnan(a) ? a : b)
/* Signed sums and products wrap, so they work on the same bits as unsigned ones. */
MS_DEFINE_FOLD(ms_sum_i64, uint64_t, ui64, a + b)
MS_DEFINE_FOLD(ms_prod_i64, uint64_t, ui64, a * b)
MS_DEFINE_FOLD(ms_max_i64, int64_t, i64, a > b ? a : b)
MS_DEFINE_FOLD(ms_min_i64, int64_t, i64, a < b ? a : b)
MS_DEFINE_FOLD(ms_sum_ui64, uint64_t, ui64, a + b)
MS_DEFINE_FOLD(ms_prod_ui64, uint64_t, ui64, a * b)
MS_DEFINE_FOLD(ms_max_ui64, uint64_t, ui64, a > b ? a : b)
MS_DEFINE_FOLD(ms_min_ui64, uint64_t, ui64, a < b ? a : b)
