/* Works out a program's sizes, layouts and slots from the values of its symbols. */
#include "binding.h"

#include <stdio.h>
#include <stdlib.h>

#include "pool.h"

/* No size comes near this, so that one can be rounded up, or added to another. */
#define BINDING_LIMIT (INT64_C(1) << 60)

MS_API ms_binding *ms_binding_create(const ms_program *program) {
  const ms_sizing *s = program->sizing;
  size_t axes = 0, numbers = 3 * (size_t)s->formula_count + s->counted_count + s->slot_count + 1;
  for (int i = 0; i < s->layout_count; i++) axes += program->layouts[i].rank;
  ms_binding *b = calloc(1, sizeof *b + numbers * sizeof(int64_t) +
                                s->layout_count * sizeof(ms_layout) + axes * sizeof(ms_axis));
  if (!b) return NULL;
  b->program = program;
  b->sizes = (int64_t *)(b + 1);
  b->peaks = b->sizes + s->formula_count;
  b->lows = b->peaks + s->formula_count;
  b->capacities = b->lows + s->formula_count;
  b->slots = b->capacities + s->counted_count;
  b->layouts = (ms_layout *)(b->sizes + numbers);
  ms_axis *next = (ms_axis *)(b->layouts + s->layout_count);
  for (int i = 0; i < s->layout_count; next += program->layouts[i++].rank) {
    b->layouts[i] = program->layouts[i];
    b->layouts[i].axes = next;
  }
  return b;
}

MS_API void ms_binding_destroy(ms_binding *binding) { free(binding); }

static int64_t binding_apply(ms_operation operation, int64_t x, int64_t y) {
  switch (operation) {
    case MS_PLUS: return x + y;
    case MS_TIMES: return __builtin_mul_overflow(x, y, &x) ? BINDING_LIMIT : x;
    case MS_FLOORDIV: return y > 0 ? x / y - (x % y < 0) : 0;
    default: return x < y ? x : y;
  }
}

/* Interval arithmetic: each formula lies from `lows` to `sizes`, while each size from data lies
 * within its capacity. If `lows` is `sizes`, those keep their values, and all formulas are exact.
 * Says whether every size is within the limit. One that is not becomes 0. */
static int binding_evaluate(ms_binding *b, int64_t *lows) {
  const ms_sizing *s = b->program->sizing;
  int64_t *highs = b->sizes;
  int all_fit = 1;
  for (int i = 0; i < s->formula_count; i++) {
    ms_formula f = s->formulas[i];
    int64_t low = f.operation == MS_NUMBER ? f.a : highs[i], high = low;
    if (f.operation == MS_COUNTED && lows != highs) {
      low = 0;
      high = b->capacities[f.a];
      if (f.b >= 0 && highs[f.b] < high) high = highs[f.b] > 0 ? highs[f.b] : 0;
    } else if (f.operation > MS_NUMBER) {
      /* The extremes lie at the ends of the operands, or where a divisor becomes positive. */
      int has_one = lows[f.b] < 1 && highs[f.b] > 1;
      int64_t xs[] = {lows[f.a], highs[f.a]}, ys[] = {lows[f.b], highs[f.b], 1};
      low = high = binding_apply(f.operation, xs[0], ys[0]);
      for (int end = 1; (xs[0] != xs[1] || ys[0] != ys[1]) && end < 4 + 2 * has_one; end++) {
        int64_t size = binding_apply(f.operation, xs[end % 2], ys[end / 2]);
        low = size < low ? size : low;
        high = size > high ? size : high;
      }
    }
    int fits = low > -BINDING_LIMIT && high < BINDING_LIMIT;
    lows[i] = fits ? low : 0;
    highs[i] = fits ? high : 0;
    all_fit &= fits;
  }
  return all_fit;
}

/* Kernels expect the stride 1 for an axis of size 1, as in a program of static shapes. */
static void binding_fill_layouts(ms_binding *b) {
  for (int i = 0; i < b->program->sizing->layout_count; i++) {
    const ms_layout *pattern = &b->program->layouts[i];
    ms_axis *axes = (ms_axis *)b->layouts[i].axes;
    b->layouts[i].offset = b->sizes[pattern->offset];
    for (int axis = 0; axis < pattern->rank; axis++) {
      int64_t size = b->sizes[pattern->axes[axis].size];
      axes[axis] = (ms_axis){size, size == 1 ? 1 : b->sizes[pattern->axes[axis].stride]};
    }
  }
}

static int binding_place_slots(ms_binding *b) {
  const ms_sizing *s = b->program->sizing;
  memset(b->slots, 0, s->slot_count * sizeof *b->slots);
  for (const ms_claim *claim = s->claims; claim < s->claims + s->claim_count; claim++)
    if (b->peaks[claim->bytes] > b->slots[claim->slot]) b->slots[claim->slot] = b->peaks[claim->bytes];
  b->arena_bytes = s->fixed_bytes;
  for (int i = 0; i < s->slot_count && b->arena_bytes < BINDING_LIMIT; i++) {
    int64_t bytes = b->slots[i];
    b->slots[i] = (b->arena_bytes + MS_ALIGN - 1) / MS_ALIGN * MS_ALIGN;
    b->arena_bytes = b->slots[i] + bytes;
  }
  return b->arena_bytes < BINDING_LIMIT;
}

MS_API const char *ms_bind(ms_binding *b, const int64_t *given) {
  const ms_sizing *s = b->program->sizing;
  int fits = 1, first = (1 << s->flag_count) - 1;
  for (int i = 0; i < s->given_count; i++) b->sizes[i] = given[i];
  for (int flags = first; flags >= 0; flags--) {
    for (int i = 0; i < s->flag_count; i++) b->sizes[s->given_count + i] = flags >> i & 1;
    fits &= binding_evaluate(b, b->lows);
    for (int i = 0; i < s->formula_count; i++)
      if (flags == first || b->sizes[i] > b->peaks[i]) b->peaks[i] = b->sizes[i];
  }
  for (int i = 0; i < s->formula_count; i++)
    if (s->formulas[i].operation == MS_COUNTED) b->sizes[i] = 0;
  if (s->counted_count) binding_evaluate(b, b->sizes);
  if (!fits || !binding_place_slots(b)) return "these sizes make a tensor too large";
  for (const ms_guard *guard = s->guards; guard < s->guards + s->guard_count; guard++) {
    long long left = b->sizes[guard->left], right = b->sizes[guard->right];
    if (guard->is_equation ? left == right : left <= right) continue;
    snprintf(b->message, sizeof b->message, "%.400s, but %lld %s %lld", guard->demand, left,
             guard->is_equation ? "!=" : ">", right);
    return b->message;
  }
  binding_fill_layouts(b);
  return NULL;
}

MS_API int ms_bind_symbol(ms_binding *b, int formula, int64_t value) {
  if (value < 0 || value > b->peaks[formula]) {
    b->lacking = b->program->sizing->formulas[formula].a;
    b->needed = value;
    return 0;
  }
  b->sizes[formula] = value;
  binding_evaluate(b, b->sizes);
  binding_fill_layouts(b);
  return 1;
}
