/* The integer product that dot.h describes. */
#include "dot.h"

enum { DOT_VECS = DOT_PANELS * PANEL_VECS };
/* Fewer rows are no faster with AMX, and the totals of more spans would not stay in L1. */
enum { DOT_AMX_LEAST = 5, DOT_AMX_SPANS = 3 };

typedef int16_t dot_shorts __attribute__((vector_size(sizeof(vec))));
typedef uint16_t dot_unsigned_shorts __attribute__((vector_size(sizeof(vec))));

/* ---- The rows ---- */

MS_API ms_dot_input ms_dot_input_for(const ms_quantized *w, int64_t depth, int per_block) {
  ms_dot_input a = {.depth = depth, .per_block = per_block, .has_dot = vec_has_dot()};
  a.span = per_block ? DOT_BLOCK : w->block;
  a.spans = ms_ceil_div(depth, a.span);
  a.pitch = (ms_ceil_div(depth, CACHE_LINE) + 1) * CACHE_LINE / 4;
  a.most_rows = ms_least(BLOCK_ROWS, ms_least(DOT_ROOM / 4 / a.pitch, DOT_TERMS / a.spans));
  return a;
}

static ms_dot_term dot_term_of(const ms_quantized *w, int32_t total, float scale) {
  return (ms_dot_term){-total, w->zeros ? 0 : -total * (w->zero - DOT_BIAS), scale};
}

/* Pads a row with the zero point, and widens it if need be. */
static void dot_close_row(ms_dot_scratch *s, const ms_dot_input *a, int64_t row) {
  memset(ms_dot_row(s, a, row) + a->depth, a->zero, 8);
  for (int64_t k = 0, at = row * a->pitch; !a->has_dot && 4 * k < a->depth + 8; k += VEC) {
    dot_unsigned_shorts pairs = (dot_unsigned_shorts)vec_load_int(s->rows[0] + at + k);
    vec_store_int(s->rows[0] + at + k, (vec_int)((dot_shorts)(pairs << 8) >> 8));
    vec_store_int(s->rows[1] + at + k, (vec_int)((dot_shorts)pairs >> 8));
  }
}

#define DOT_SIGNS ((int32_t)0x80808080)

/* A mask of the first n bytes of a vector. */
MS_INLINE vec_int dot_first_bytes(int64_t n) {
  static const int64_t ones_then_zeros[16] = {-1, -1, -1, -1, -1, -1, -1, -1};
  return vec_load_int((const char *)(ones_then_zeros + 8) - n);
}

/* Flips the chosen bytes of a vector. Gives the sums of each four of them, 128 more for each. */
MS_INLINE vec_int dot_take_vector(uint8_t *bytes, int32_t flip, vec_int chosen) {
  vec_int x = vec_load_int(bytes) ^ (chosen & flip);
  vec_store_int(bytes, x);
  dot_unsigned_shorts pairs = (dot_unsigned_shorts)((x ^ DOT_SIGNS) & chosen);
  x = (vec_int)((pairs & 255) + (pairs >> 8));
  return (x & 0xFFFF) + (x >> 16);
}

MS_API void ms_dot_take_bytes(ms_dot_scratch *s, const ms_dot_input *a, const ms_quantized *w,
                              int64_t row, int is_unsigned) {
  const int32_t flip = is_unsigned ? DOT_SIGNS : 0;
  uint8_t *bytes = ms_dot_row(s, a, row);
  for (int64_t span = 0, k = 0; span < a->spans; span++) {
    int64_t end = ms_least(k + a->span, a->depth), total = -(128 + a->zero) * (end - k);
    vec_int totals = {0};
    for (; k + 4 * VEC <= end; k += 4 * VEC)
      totals += dot_take_vector(bytes + k, flip, ~(vec_int){0});
    if (k < end) totals += dot_take_vector(bytes + k, flip, dot_first_bytes(end - k));
    k = end;
    total += (int64_t)vec_total(vec_from_int(totals)); /* which is below 2^24 */
    s->terms[span * a->most_rows + row] = dot_term_of(w, (int32_t)total, a->scale);
  }
  dot_close_row(s, a, row);
}

/* A block that is not finite gets the scale NaN. */
MS_INLINE ms_dot_term dot_take_block(const ms_quantized *w, uint8_t *bytes, const float *x) {
  vec peaks = vec_abs(vec_load(x)), totals = vec_set(0);
  MS_UNROLL for (int k = VEC; k < DOT_BLOCK; k += VEC)
    peaks = vec_max(vec_abs(vec_load(x + k)), peaks);
  float peak = vec_greatest(peaks), inverse = peak > 1e-36f ? 127 / peak : 0;
  MS_UNROLL for (int k = 0; k < DOT_BLOCK; k += VEC) {
    vec rounded = vec_add(vec_mul(vec_load(x + k), vec_set(inverse)), VEC_ROUNDER);
    vec_store_bytes(bytes + k, (vec_int)rounded);
    totals = vec_add(totals, vec_sub(rounded, VEC_ROUNDER));
  }
  float total = vec_total(totals);
  if (fabsf(total) < 1e4f) return dot_term_of(w, (int32_t)total, peak / 127);
  return dot_term_of(w, 0, NAN);
}

MS_INLINE ms_dot_term dot_take_span(const ms_dot_input *a, const ms_quantized *w, uint8_t *bytes,
                                    const float *x, int64_t n) {
  vec inverse = vec_set(1 / a->scale), totals = vec_set(0);
  vec least = vec_set((float)(-128 - a->zero)), most = vec_set((float)(127 - a->zero));
  int32_t zero = a->zero;
  for (int64_t k = 0; k < n; k += VEC) {
    vec steps = vec_mul(vec_load_upto(x + k, n - k, 0), inverse);
    vec rounded = vec_add(vec_min(vec_max(steps, least), most), VEC_ROUNDER);
    vec_store_bytes(bytes + k, (vec_int)rounded + zero);
    totals = vec_add(totals, vec_sub(rounded, VEC_ROUNDER));
  }
  return dot_term_of(w, (int32_t)vec_total(totals), a->scale);
}

MS_API void ms_dot_take_floats(ms_dot_scratch *s, const ms_dot_input *a, const ms_quantized *w,
                               int64_t row, const float *x) {
  uint8_t *bytes = ms_dot_row(s, a, row);
  ms_dot_term *term = s->terms + row;
  for (int64_t k = 0; k < a->depth; k += a->span, term += a->most_rows)
    *term = a->per_block ? dot_take_block(w, bytes + k, x + k)
                         : dot_take_span(a, w, bytes + k, x + k, ms_least(a->span, a->depth - k));
  dot_close_row(s, a, row);
}

/* ---- The register tile ---- */

/* Some spans of some panels. */
typedef struct {
  const ms_dot_input *a;
  const ms_quantized *w;
  ms_dot_scratch *s;
  const int32_t *words;
  int64_t stride;      /* from one panel to the next, in words */
  int64_t span, spans; /* the first, and how many */
  int64_t quads;       /* their depth, in fours */
  int64_t panels;      /* DOT_PANELS, or 1 */
  uintptr_t ahead;     /* what to fetch meanwhile: `pace` bytes of each panel at each step */
  int64_t pace;
  int amx_depth;       /* of its steps, or 0 if AMX is not in use */
} dot_pass;

#define DOT_EACH_ROW(i) MS_FOR(i, rows, 6)
#define DOT_EACH_VEC(j) MS_FOR(j, vecs, DOT_VECS)

/* s->totals = the sums of p q, each from its row's `start` on. */
MS_INLINE void dot_tile(int rows, int vecs, int has_dot, int bits, const dot_pass *t,
                        int64_t first) {
  const ms_dot_input *a = t->a;
  const ms_dot_term *terms = t->s->terms + t->span * a->most_rows + first;
  const char *words = (const char *)t->words;
  const char *x = (const char *)ms_dot_row(t->s, a, first) + t->span * a->span;
  const intptr_t stride = 4 * t->stride, ahead_stride = 4 * t->w->rows * PANEL;
  const intptr_t pitch = 4 * a->pitch;
  const intptr_t pace = t->pace;
  const char *last = x + 4 * t->quads;
  uintptr_t ahead = t->ahead;

  for (int64_t span = 0; span < t->spans; span++, terms += a->most_rows) {
    const char *end = span + 1 < t->spans ? x + a->span : last;
    vec_int sums[6][DOT_VECS], weights[DOT_VECS];
    DOT_EACH_ROW(i) DOT_EACH_VEC(j) sums[i][j] = (vec_int){0} + terms[i].start;
    MS_KEEP_LOOP do {
      DOT_EACH_VEC(j) {
        int panel = j / PANEL_VECS;
        weights[j] = vec_load_int(words + panel * stride + j % PANEL_VECS * VEC * 4);
        if (j % PANEL_VECS == 0)
          __builtin_prefetch((const void *)(ahead + panel * ahead_stride), 0, 2);
      }
      MS_FOR(half, 8 / bits, 2) DOT_EACH_ROW(i) {
        const int32_t *four = (const int32_t *)(const void *)(x + i * pitch) + half;
        int32_t even = four[0], odd = has_dot ? 0 : four[DOT_ROOM / 4];
        DOT_EACH_VEC(j) {
          vec_int bytes = bits == 8 ? weights[j] : weights[j] >> 4 * half & 0x0F0F0F0F;
          sums[i][j] = has_dot ? vec_dot(sums[i][j], bytes, even)
                               : vec_dot_wide(sums[i][j], bytes, even, odd);
        }
        MS_FENCE;
      }
      words += PANEL * 4, ahead += pace, x += 32 / bits;
      MS_PIN(words);
      MS_PIN(ahead);
      MS_PIN(x);
    } while (x < end);
    int32_t(*totals)[DOT_WIDTH] = t->s->totals[span];
    DOT_EACH_ROW(i) DOT_EACH_VEC(j) vec_store_int(totals[i] + j * VEC, sums[i][j]);
  }
}

/* Each shape, for a whole strip and for one panel. Those too tall for this layer are empty. */
#define DOT_DEFINE(name, rows, has_dot, bits)                            \
  static void dot_##name##_##has_dot(const dot_pass *t, int64_t first) { \
    if (rows > (has_dot ? DOT_ROWS : WIDE_DOT_ROWS)) return;             \
    if (DOT_PANELS > 1 && t->panels > 1)                                 \
      dot_tile(rows, DOT_VECS, has_dot, bits, t, first);                 \
    else                                                                 \
      dot_tile(rows, PANEL_VECS, has_dot, bits, t, first);               \
  }
#define DOT_SHAPES(X, has_dot)                                          \
  X(nibbles, 1, has_dot, 4) X(one, 1, has_dot, 8) X(two, 2, has_dot, 8) \
  X(four, 4, has_dot, 8) X(six, 6, has_dot, 8)
#define DOT_ENTRY(name, rows, has_dot, bits) dot_##name##_##has_dot,

DOT_SHAPES(DOT_DEFINE, 0)
DOT_SHAPES(DOT_DEFINE, 1)

/* The same for AMX_ROWS rows, but from 0 on. Rows beyond the block give sums that nobody reads. */
static void dot_amx_tile(const dot_pass *t, int64_t first) {
#ifdef MS_MAY_HAVE_AMX
  const char *words = (const char *)t->words;
  const char *x = (const char *)ms_dot_row(t->s, t->a, first) + t->span * t->a->span;
  const char *last = x + 4 * t->quads;
  const intptr_t ahead_stride = 4 * t->w->rows * PANEL, depth = t->amx_depth;
  uintptr_t ahead = t->ahead, fetched = ahead;
  for (int64_t span = 0; span < t->spans; span++) {
    amx_clear();
    for (const char *end = span + 1 < t->spans ? x + t->a->span : last; x < end; x += depth) {
      amx_accumulate(x, 4 * t->a->pitch, words, 4 * t->stride);
      words += depth * PANEL;
      for (ahead += depth / 4 * t->pace; fetched < ahead; fetched += CACHE_LINE)
        MS_FOR(p, AMX_PANELS, AMX_PANELS)
          __builtin_prefetch((const void *)(fetched + p * ahead_stride), 0, 2);
    }
    amx_store(t->s->totals[span][0]);
  }
#else
  (void)t, (void)first;
#endif
}

/* ---- The scales ---- */

/* Also fetches the same scales of the next strip. */
static void dot_load_tables(const dot_pass *t, int64_t column) {
  const ms_quantized w = *t->w;
  int64_t k = t->span * t->a->span, end = k + 4 * t->quads, block = k / w.block;
  for (int64_t span = 0; span < t->spans; span++, k += t->a->span) {
    block += k >= (block + 1) * w.block;
    int32_t bias = DOT_BIAS * (int32_t)(span + 1 < t->spans ? t->a->span : end - k);
    for (int64_t j = 0; j < t->panels * PANEL; j += VEC) {
      int64_t at = ms_entry(&w, block, column + j);
      uintptr_t next = (at + t->panels * PANEL * w.blocks) * (w.has_f16_scales ? 2 : 4);
      __builtin_prefetch((const void *)((uintptr_t)w.scales + next), 0, 2);
      vec_store(t->s->scales[span] + j, ms_load_scales(&w, at));
      if (w.zeros) vec_store_int(t->s->zeros[span] + j, vec_load_bytes(w.zeros + at) - DOT_BIAS);
      if (w.sums)
        vec_store_int(t->s->column_terms[span] + j,
                      (vec_load_int(w.sums + at) - bias) * -t->a->zero);
    }
  }
}

/* Adds s->totals, with their terms and their scales, to those rows of s->sums. */
MS_INLINE void dot_scale_as(int vecs, int has_zeros, int has_sums, int has_start,
                            const dot_pass *t, int64_t first, int64_t rows, int64_t within) {
  ms_dot_scratch *s = t->s;
  const int64_t spans = t->spans, apart = t->a->most_rows;
  for (int64_t i = 0; i < rows; i++) {
    const ms_dot_term *term = s->terms + t->span * apart + first + i;
    float *out = s->sums[first + i] + within;
    const float *earlier = t->span ? out : s->bias + within;
    vec y[DOT_VECS];
    DOT_EACH_VEC(j) y[j] = vec_load(earlier + j * VEC);
    for (int64_t span = 0; span < spans; span++, term += apart) {
      DOT_EACH_VEC(j) {
        vec_int sum = vec_load_int(s->totals[span][i] + j * VEC);
        if (has_zeros) sum += vec_load_int(s->zeros[span] + j * VEC) * term->total;
        if (has_start) sum += term->start;
        if (has_sums) sum += vec_load_int(s->column_terms[span] + j * VEC);
        vec scale = vec_mul(vec_load(s->scales[span] + j * VEC), vec_set(term->scale));
        y[j] = vec_fma(vec_from_int(sum), scale, y[j]);
      }
    }
    DOT_EACH_VEC(j) vec_store(out + j * VEC, y[j]);
  }
}

/* The same for a product with one span and one scale, whose tables then stay in registers. */
static void dot_scale_whole(const dot_pass *t, int64_t first, int64_t rows, int64_t within) {
  ms_dot_scratch *s = t->s;
  vec scales[DOT_VECS], bias[DOT_VECS];
  vec_int terms[DOT_VECS];
  MS_UNROLL for (int j = 0; j < DOT_VECS; j++) {
    scales[j] = vec_mul(vec_load(s->scales[0] + j * VEC), vec_set(t->a->scale));
    bias[j] = vec_load(s->bias + within + j * VEC);
    terms[j] = vec_load_int(s->column_terms[0] + j * VEC);
  }
  for (int64_t i = 0; i < rows; i++) {
    MS_UNROLL for (int j = 0; j < DOT_VECS; j++) {
      vec sum = vec_from_int(vec_load_int(s->totals[0][i] + j * VEC) + terms[j]);
      vec_store(s->sums[first + i] + within + j * VEC, vec_fma(sum, scales[j], bias[j]));
    }
  }
}

static void dot_scale(const dot_pass *t, int64_t first, int64_t rows, int64_t within,
                      int has_start) {
  int has_zeros = t->w->zeros != NULL, has_sums = t->w->sums != NULL;
  if (t->panels < DOT_PANELS)
    dot_scale_as(PANEL_VECS, has_zeros, has_sums, 0, t, first, rows, within);
  else if (has_zeros)
    dot_scale_as(DOT_VECS, 1, has_sums, 0, t, first, rows, within);
  else if (has_sums && !has_start && !t->a->per_block && t->a->spans == 1)
    dot_scale_whole(t, first, rows, within);
  else if (has_sums)
    dot_scale_as(DOT_VECS, 0, 1, has_start, t, first, rows, within);
  else if (has_start)
    dot_scale_as(DOT_VECS, 0, 0, 1, t, first, rows, within);
  else
    dot_scale_as(DOT_VECS, 0, 0, 0, t, first, rows, within);
}

/* ---- The block ---- */

static void dot_unpack(dot_pass *t) {
  int32_t *to = t->s->strip;
  for (int64_t panel = 0, count = t->quads / 2 * PANEL; panel < t->panels; panel++) {
    const int32_t *from = t->words + panel * t->stride;
    for (int64_t i = 0; i < count; i += PANEL, to += 2 * PANEL) {
      MS_UNROLL for (int j = 0; j < PANEL; j += VEC) {
        vec_int nibbles = vec_load_int(from + i + j);
        vec_store_int(to + j, nibbles & 0x0F0F0F0F);
        vec_store_int(to + PANEL + j, nibbles >> 4 & 0x0F0F0F0F);
      }
    }
  }
  t->words = t->s->strip;
  t->stride = t->quads * PANEL;
}

/* Runs the tiles down the block. They share out the fetching of the next pass. */
static void dot_run(dot_pass t, ms_block block, int64_t within) {
  static void (*const shapes[2][5])(const dot_pass *, int64_t) = {{DOT_SHAPES(DOT_ENTRY, 0)},
                                                                  {DOT_SHAPES(DOT_ENTRY, 1)}};
  int64_t tallest = t.a->has_dot ? DOT_ROWS : WIDE_DOT_ROWS, height = block.height;
  int has_nibbles = t.w->bits == 4, unpacks = has_nibbles && height > 1;
  int may_use_amx = (int)DOT_PANELS == AMX_PANELS && t.amx_depth && t.panels == AMX_PANELS;
  int64_t tiles = may_use_amx ? height / AMX_ROWS : ms_ceil_div(height, tallest);
  t.pace = unpacks ? CACHE_LINE / 2 : CACHE_LINE;
  if (height > 1 && tiles) t.pace = ms_ceil_div(t.pace, tiles);
  if (unpacks) dot_unpack(&t);
  for (int64_t first = 0, rows; first < height; first += rows, t.ahead += t.pace * t.quads) {
    int uses_amx = may_use_amx && height - first >= DOT_AMX_LEAST;
    if (uses_amx) {
      rows = ms_least(height - first, AMX_ROWS);
      dot_amx_tile(&t, first);
    } else {
      rows = height - first > 1 ? ms_least(height - first, tallest) & -2 : 1;
      shapes[t.a->has_dot][has_nibbles && !unpacks ? 0 : 1 + rows / 2](&t, first);
    }
    if (!first) dot_load_tables(&t, block.column + within);
    dot_scale(&t, first, rows, within, uses_amx);
  }
}

MS_API void ms_dot_multiply(ms_dot_scratch *s, const ms_dot_input *a, const ms_quantized *w,
                            ms_block block, int64_t end) {
  int64_t depth = w->rows * 32 / w->bits, span_words = a->span * w->bits / 32 * PANEL;
  dot_pass t = {.a = a, .w = w, .s = s, .stride = w->rows * PANEL};
#ifdef MS_MAY_HAVE_AMX
  if ((int)DOT_PANELS == AMX_PANELS && block.height >= DOT_AMX_LEAST &&
      (a->span | depth) % 32 == 0 && a->has_dot && ms_cpu_has_amx())
    amx_begin(t.amx_depth = (a->span | depth) % 64 ? 32 : 64);
#endif
  int64_t most = t.amx_depth ? DOT_AMX_SPANS : DOT_SPANS;
  most = a->span < DOT_PASS ? ms_least(DOT_PASS / a->span, most) : 1;
  int64_t step = ms_ceil_div(a->spans, ms_ceil_div(a->spans, most));

  for (int64_t within = 0; within < block.width; within += t.panels * PANEL) {
    const int32_t *strip = w->words + (block.column + within) * w->rows;
    t.panels = block.width - within > DOT_WIDTH - PANEL ? DOT_PANELS : 1;
    int has_next = block.column + within + t.panels * PANEL < end;
    for (t.span = 0; t.span < a->spans; t.span += t.spans) {
      int is_last = t.span + step >= a->spans;
      t.spans = is_last ? a->spans - t.span : step;
      t.quads = (is_last ? depth - t.span * a->span : step * a->span) / 4;
      t.words = strip + t.span * span_words;
      t.ahead = (uintptr_t)(!is_last   ? t.words + step * span_words
                            : has_next ? strip + t.panels * t.stride
                                       : t.words);
      dot_run(t, block, within);
    }
  }
#ifdef MS_MAY_HAVE_AMX
  if (t.amx_depth) amx_end();
#endif
}
