/* Works out a program's sizes, layouts and slots from the values of its symbols. */
#include "binding.h"

#include <stdio.h>
#include <stdlib.h>

#include "pool.h"

/* No size comes near this, so that one can be rounded up, or added to another. */
#define BINDING_LIMIT (INT64_C(1) << 60)

MS_API ms_binding *ms_binding_create(const ms_program *program) {
  const ms_sizing *s = program->sizing;
  size_t axes = 0, numbers = 2 * (size_t)s->formula_count + s->slot_count + 1;
  for (int i = 0; i < s->layout_count; i++) axes += program->layouts[i].rank;
  ms_binding *b = calloc(1, sizeof *b + numbers * sizeof(int64_t) +
                                s->layout_count * sizeof(ms_layout) + axes * sizeof(ms_axis));
  if (!b) return NULL;
  b->program = program;
  b->sizes = (int64_t *)(b + 1);
  b->peaks = b->sizes + s->formula_count;
  b->slots = b->peaks + s->formula_count;
  b->layouts = (ms_layout *)(b->sizes + numbers);
  ms_axis *next = (ms_axis *)(b->layouts + s->layout_count);
  for (int i = 0; i < s->layout_count; next += program->layouts[i++].rank) {
    b->layouts[i] = program->layouts[i];
    b->layouts[i].axes = next;
  }
  return b;
}

MS_API void ms_binding_destroy(ms_binding *binding) { free(binding); }

/* Says whether every size is within the limit. One that is not becomes 0. */
static int binding_evaluate(ms_binding *b) {
  const ms_sizing *s = b->program->sizing;
  int all_fit = 1;
  for (int i = 0; i < s->formula_count; i++) {
    ms_formula f = s->formulas[i];
    int is_leaf = f.operation == MS_SYMBOL || f.operation == MS_NUMBER, overflows = 0;
    int64_t x = is_leaf ? 0 : b->sizes[f.a], y = is_leaf ? 0 : b->sizes[f.b], size = b->sizes[i];
    switch (f.operation) {
      case MS_SYMBOL: break;
      case MS_NUMBER: size = f.a; break;
      case MS_PLUS: size = x + y; break;
      case MS_TIMES: overflows = __builtin_mul_overflow(x, y, &size); break;
      case MS_FLOORDIV: size = y > 0 ? x / y - (x % y < 0) : 0; break;
      case MS_SMALLER: size = x < y ? x : y; break;
    }
    int fits = !overflows && size > -BINDING_LIMIT && size < BINDING_LIMIT;
    b->sizes[i] = fits ? size : 0;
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
    fits &= binding_evaluate(b);
    for (int i = 0; i < s->formula_count; i++)
      if (flags == first || b->sizes[i] > b->peaks[i]) b->peaks[i] = b->sizes[i];
  }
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

MS_API void ms_bind_flag(ms_binding *b, int flag, int value) {
  b->sizes[b->program->sizing->given_count + flag] = value;
  binding_evaluate(b);
  binding_fill_layouts(b);
}
