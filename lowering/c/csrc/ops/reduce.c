/* Reductions. Each result folds its terms in order, whichever way the memory is walked. */
#include "loops.h"

/* Layouts have no axis of size 1, so none has more axes than a count has bits. */
enum { MOST_AXES = 64 };

typedef struct {
  ms_loop_scratch loop;
  ms_tensor inputs[MS_MAX_INPUTS];
  ms_layout layouts[MS_MAX_INPUTS];
  ms_axis axes[MS_MAX_INPUTS][MOST_AXES];
} reduce_scratch;
_Static_assert(sizeof(reduce_scratch) <= MS_SCRATCH, "the scratch memory is too small");

/* Folds n values into `total`. */
typedef ms_wide reduce_fold(ms_wide total, const void *values, int64_t n);

#define MS_DEFINE_FOLD(name, type, field, combined)                   \
  static ms_wide name(ms_wide total, const void *values, int64_t n) { \
    type a = total.field;                                             \
    for (int64_t i = 0; i < n; i++) {                                 \
      type b = ((const type *)values)[i];                             \
      a = combined;                                                   \
    }                                                                 \
    return (ms_wide){.field = a};                                     \
  }

MS_DEFINE_FOLD(reduce_sum_f64, double, f64, a + b)
MS_DEFINE_FOLD(reduce_prod_f64, double, f64, a * b)
MS_DEFINE_FOLD(reduce_min_f64, double, f64, a < b || isnan(a) ? a : b)
MS_DEFINE_FOLD(reduce_max_f64, double, f64, a > b || isnan(a) ? a : b)
MS_DEFINE_FOLD(reduce_min_i64, int64_t, i64, a < b ? a : b)
MS_DEFINE_FOLD(reduce_max_i64, int64_t, i64, a > b ? a : b)
/* Signed sums and products wrap, so they work on the same bits as unsigned ones. */
MS_DEFINE_FOLD(reduce_sum_ui64, uint64_t, ui64, a + b)
MS_DEFINE_FOLD(reduce_prod_ui64, uint64_t, ui64, a * b)
MS_DEFINE_FOLD(reduce_min_ui64, uint64_t, ui64, a < b ? a : b)
MS_DEFINE_FOLD(reduce_max_ui64, uint64_t, ui64, a > b ? a : b)

typedef struct {
  reduce_fold *fold;
  ms_wide identity;
} reduce_monoid;

static reduce_monoid reduce_monoid_of(ms_reduction reduction, ms_type type) {
  static const reduce_monoid monoids[][3] = {
      [MS_SUM] = {{reduce_sum_f64, {.f64 = 0}},
                  {reduce_sum_ui64, {.i64 = 0}},
                  {reduce_sum_ui64, {.ui64 = 0}}},
      [MS_PROD] = {{reduce_prod_f64, {.f64 = 1}},
                   {reduce_prod_ui64, {.i64 = 1}},
                   {reduce_prod_ui64, {.ui64 = 1}}},
      [MS_MIN] = {{reduce_min_f64, {.f64 = INFINITY}},
                  {reduce_min_i64, {.i64 = INT64_MAX}},
                  {reduce_min_ui64, {.ui64 = UINT64_MAX}}},
      [MS_MAX] = {{reduce_max_f64, {.f64 = -INFINITY}},
                  {reduce_max_i64, {.i64 = INT64_MIN}},
                  {reduce_max_ui64, {.ui64 = 0}}},
  };
  return monoids[reduction][type == MS_F64 ? 0 : type == MS_I64 ? 1 : 2];
}

/* One result after the other, for terms that lie next to each other. */
static void reduce_rows(const ms_loop *loop, ms_wide *out, ms_range mine, int64_t length,
                        reduce_monoid monoid) {
  int64_t next = mine.begin * length, used = 0, ready = 0;
  for (int64_t i = mine.begin; i < mine.end; i++) {
    ms_wide total = monoid.identity;
    for (int64_t left = length, run; left > 0; left -= run, used += run) {
      if (used == ready) {
        used = 0;
        ready = ms_least(MS_BLOCK, mine.end * length - next);
        ms_loop_block(loop, loop->scratch->results, next, ready);
        next += ready;
      }
      run = ms_least(left, ready - used);
      total = monoid.fold(total, loop->scratch->results + used, run);
    }
    memcpy(out + i, &total, sizeof total);
  }
}

/* x with the axes of a result's `length` terms moved to the front. An axis may have to be split. */
static ms_tensor reduce_terms_first(ms_layout *layout, ms_axis *axes, ms_tensor x, int64_t length) {
  const ms_axis *old = x.layout->axes;
  int rank = x.layout->rank, first = rank, count = 0;
  for (; length > 1 && length % old[first - 1].size == 0; first--) length /= old[first - 1].size;
  if (length > 1) axes[count++] = (ms_axis){length, old[first - 1].stride};
  for (int i = 0; i < rank; i++) axes[count++] = old[(first + i) % rank];
  axes[count - 1] = (ms_axis){axes[count - 1].size / length, axes[count - 1].stride * length};
  *layout = *x.layout;
  layout->rank = count;
  layout->axes = axes;
  return (ms_tensor){x.data, layout};
}

/* A block of results at a time, for results that lie next to each other: an image's channels. */
static void reduce_columns(const ms_loop *loop, ms_wide *out, ms_range mine, int64_t length,
                           int64_t results, ms_wide identity, ms_combine *combine) {
  for (int64_t first = mine.begin; first < mine.end; first += MS_BLOCK) {
    int64_t n = ms_least(MS_BLOCK, mine.end - first);
    ms_move(out + first, 1, &identity, 0, n, sizeof identity);
    for (int64_t term = 0; term < length; term++) {
      ms_loop_block(loop, loop->scratch->results, term * results + first, n);
      combine(out + first, loop->scratch->results, n);
    }
  }
}

MS_API void ms_reduce(ms_thread *t, const ms_call *call) {
  reduce_scratch *s = t->scratch;
  const ms_loop_attrs *attrs = &call->step->attrs.reduce;
  ms_loop loop = ms_start_loop(t, call, attrs);
  ms_tensor x = loop.inputs[0], out = call->operands[loop.count];
  int64_t results = ms_count(out, out.layout->rank), length = ms_count(x, x.layout->rank) / results;
  ms_range mine = ms_share(t, results);
  reduce_monoid monoid = reduce_monoid_of(attrs->fold, out.layout->type);
  int are_terms_apart = 0;
  for (int i = 0; i < loop.count; i++)
    are_terms_apart |= ms_axis_at(loop.inputs[i], -1).stride >= 16;
  if (!are_terms_apart || !length || mine.end - mine.begin < 8) {
    reduce_rows(&loop, out.data, mine, length, monoid);
    return;
  }
  for (int i = 0; i < loop.count; i++)
    s->inputs[i] = reduce_terms_first(&s->layouts[i], s->axes[i], loop.inputs[i], length);
  loop.inputs = s->inputs;
  reduce_columns(&loop, out.data, mine, length, results, monoid.identity,
                 ms_combiner(attrs->fold, out.layout->type));
}
