/* The integer product that dot.h describes. */
#include "dot.h"

enum { DOT_VECS = DOT_PANELS * PANEL_VECS };
_Static_assert((int)DOT_VECS <= REQUANTIZE_VECS, "a tile's row is too wide to requantise");
/* Fewer rows are no faster with AMX, and the totals of more spans would not stay in L1. */
enum { DOT_AMX_LEAST = 5, DOT_AMX_SPANS = 3 };

/* ---- The register tile ---- */

/* Some spans of some panels. */
typedef struct {
  const ms_dot_input *a;
  const ms_quantized *w;
  ms_dot_scratch *s;
  const ms_dot_bytes *out;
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

/* The same for a product that ms_dot_is_whole, whose tables then stay in registers. The sums go
 * on into `out`, if there is one. No tile has touched its rows, so they are fetched ahead. */
MS_INLINE void dot_scale_whole(int vecs, const ms_dot_bytes *out, int has_start, const dot_pass *t,
                               int64_t first, int64_t rows, int64_t within) {
  enum { AHEAD = 12 };
  ms_dot_scratch *s = t->s;
  vec scales[DOT_VECS], bias[DOT_VECS], y[DOT_VECS];
  vec_int terms[DOT_VECS];
  DOT_EACH_VEC(j) {
    scales[j] = vec_mul(vec_load(s->scales[0] + j * VEC), vec_set(t->a->scale));
    bias[j] = vec_load(s->bias + within + j * VEC);
    terms[j] = vec_load_int(s->column_terms[0] + j * VEC);
  }
  for (int64_t i = 0, row = first; i < rows; i++, row++) {
    DOT_EACH_VEC(j) {
      vec_int sum = vec_load_int(s->totals[0][i] + j * VEC) + terms[j];
      if (has_start) sum += s->terms[row].start;
      y[j] = vec_fma(vec_from_int(sum), scales[j], bias[j]);
    }
    if (!out) {
      DOT_EACH_VEC(j) vec_store(s->sums[row] + within + j * VEC, y[j]);
      continue;
    }
    const uint8_t *residual = NULL;
    if (out->grids.residual.is_used) {
      residual = out->residual + row * out->residual_pitch + within;
      __builtin_prefetch((const void *)((uintptr_t)residual + AHEAD * out->residual_pitch));
    }
    uint8_t *to = out->to + row * out->pitch + within;
    __builtin_prefetch((const void *)((uintptr_t)to + AHEAD * out->pitch));
    ms_round_and_add(vecs, y, &out->grids, residual);
    ms_store_quantized(vecs, to, y, &out->grids.out);
  }
}

static void dot_requantize(const dot_pass *t, int64_t first, int64_t rows, int64_t within,
                           int has_start) {
  const ms_dot_bytes out = *t->out;
  if (t->panels < DOT_PANELS)
    dot_scale_whole(PANEL_VECS, &out, has_start, t, first, rows, within);
  else
    dot_scale_whole(DOT_VECS, &out, has_start, t, first, rows, within);
}

static void dot_scale(const dot_pass *t, int64_t first, int64_t rows, int64_t within,
                      int has_start) {
  int has_zeros = t->w->zeros != NULL, has_sums = t->w->sums != NULL;
  if (t->panels < DOT_PANELS)
    dot_scale_as(PANEL_VECS, has_zeros, has_sums, 0, t, first, rows, within);
  else if (ms_dot_is_whole(t->a, t->w))
    dot_scale_whole(DOT_VECS, NULL, has_start, t, first, rows, within);
  else if (has_zeros)
    dot_scale_as(DOT_VECS, 1, has_sums, 0, t, first, rows, within);
  else if (has_sums)
    dot_scale_as(DOT_VECS, 0, 1, has_start, t, first, rows, within);
  else if (has_start)
    dot_scale_as(DOT_VECS, 0, 0, 1, t, first, rows, within);
  else
    dot_scale_as(DOT_VECS, 0, 0, 0, t, first, rows, within);
}

/* ---- The block ---- */

/* The depth of AMX's steps, or 0 if it cannot take this product. */
static int dot_amx_depth(const ms_dot_input *a, const ms_quantized *w) {
  int64_t sizes = a->span | w->rows * 32 / w->bits;
  if ((int)DOT_PANELS != AMX_PANELS || sizes % 32 || !a->has_dot || !ms_cpu_has_amx()) return 0;
  return sizes % 64 ? 32 : 64;
}

MS_API int64_t ms_dot_tile_rows(const ms_dot_input *a, const ms_quantized *w) {
  return dot_amx_depth(a, w) ? AMX_ROWS : a->has_dot ? DOT_ROWS : WIDE_DOT_ROWS;
}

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
    (t.out ? dot_requantize : dot_scale)(&t, first, rows, within, uses_amx);
  }
}

MS_API void ms_dot_multiply(ms_dot_scratch *s, const ms_dot_input *a, const ms_quantized *w,
                            ms_block block, int64_t end, const ms_dot_bytes *out) {
  int64_t depth = w->rows * 32 / w->bits, span_words = a->span * w->bits / 32 * PANEL;
  dot_pass t = {.a = a, .w = w, .s = s, .out = out, .stride = w->rows * PANEL};
#ifdef MS_MAY_HAVE_AMX
  if (block.height >= DOT_AMX_LEAST && (t.amx_depth = dot_amx_depth(a, w))) amx_begin(t.amx_depth);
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
