/* The integer product that dot.h describes. */
#include "dot.h"

enum { DOT_VECS = DOT_PANELS * PANEL_VECS, DOT_PITCH = BLOCK_WIDTH + PANEL };

typedef uint32_t dot_words __attribute__((vector_size(sizeof(vec)))); /* which wrap around */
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

static ms_dot_term dot_term(const ms_quantized *w, int32_t total, float scale) {
  return (ms_dot_term){-total * (w->zeros ? 1 : w->zero - DOT_BIAS), scale};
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

MS_API void ms_dot_take_bytes(ms_dot_scratch *s, const ms_dot_input *a, const ms_quantized *w,
                              int64_t row, int is_unsigned) {
  const int32_t signs = (int32_t)0x80808080, flip = is_unsigned ? signs : 0;
  uint8_t *bytes = ms_dot_row(s, a, row);
  for (int64_t span = 0, k = 0; span < a->spans; span++) {
    int64_t end = ms_least(k + a->span, a->depth), total = -(128 + a->zero) * (end - k);
    vec_int totals = {0};
    for (; k + 4 * VEC <= end; k += 4 * VEC) {
      vec_int x = vec_load_int(bytes + k) ^ flip;
      vec_store_int(bytes + k, x);
      dot_unsigned_shorts pairs = (dot_unsigned_shorts)(x ^ signs);
      x = (vec_int)((pairs & 255) + (pairs >> 8));
      totals += (x & 0xFFFF) + (x >> 16);
    }
    for (; k < end; k++) total += (bytes[k] ^= (uint8_t)flip) ^ 128;
    total += (int64_t)vec_total(vec_from_int(totals)); /* which is below 2^24 */
    s->terms[row * a->spans + span] = dot_term(w, (int32_t)total, a->scale);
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
  return fabsf(total) < 1e4f ? dot_term(w, (int32_t)total, peak / 127) : dot_term(w, 0, NAN);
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
  return dot_term(w, (int32_t)vec_total(totals), a->scale);
}

MS_API void ms_dot_take_floats(ms_dot_scratch *s, const ms_dot_input *a, const ms_quantized *w,
                               int64_t row, const float *x) {
  uint8_t *bytes = ms_dot_row(s, a, row);
  ms_dot_term *term = s->terms + row * a->spans;
  for (int64_t k = 0; k < a->depth; k += a->span)
    *term++ = a->per_block ? dot_take_block(w, bytes + k, x + k)
                           : dot_take_span(a, w, bytes + k, x + k, ms_least(a->span, a->depth - k));
  dot_close_row(s, a, row);
}

/* ---- The register tile ---- */

typedef struct {
  const ms_dot_input *a;
  const ms_quantized *w;
  ms_dot_scratch *s;
  const int32_t *words;
  int64_t stride, quads;  /* from one panel to the next, in words; the depth, in fours */
  int64_t column, within; /* of the matrix, and of the block */
  uintptr_t ahead;        /* what to fetch meanwhile: so many bytes of each panel at each step */
  int64_t pace;
} dot_strip;

#define DOT_EACH_ROW(i) MS_FOR(i, rows, 6)
#define DOT_EACH_VEC(j) MS_FOR(j, vecs, DOT_VECS)

/* The terms for the zero points, with which a span's sums start. */
MS_INLINE void dot_start(int rows, int vecs, vec_int sums[][DOT_VECS], const dot_strip *t,
                         const ms_dot_term *terms, const int64_t *entries, int64_t quads) {
  const ms_quantized *w = t->w;
  DOT_EACH_ROW(i) DOT_EACH_VEC(j) sums[i][j] = (vec_int){0} + terms[i * t->a->spans].total;
  if (w->zeros) {
    DOT_EACH_VEC(j) {
      vec_int zeros = vec_load_bytes(w->zeros + entries[j]) - DOT_BIAS;
      DOT_EACH_ROW(i) sums[i][j] *= zeros;
    }
  }
  if (t->a->zero) {
    DOT_EACH_VEC(j) {
      vec_int term = (vec_load_int(w->sums + entries[j]) - DOT_BIAS * 4 * (int32_t)quads);
      DOT_EACH_ROW(i) sums[i][j] = (vec_int)((dot_words)sums[i][j] + (dot_words)(term * -t->a->zero));
    }
  }
}

MS_INLINE void dot_tile(int rows, int vecs, int has_dot, int bits, const dot_strip *t,
                        int64_t first) {
  const ms_dot_input *a = t->a;
  const int32_t *words = t->words, *x = t->s->rows[0] + first * a->pitch;
  const int64_t pitch = a->pitch, stride = t->stride, pace = t->pace;
  const int64_t ahead_stride = t->w->rows * PANEL * 4;
  const float *before = t->s->bias + t->within;
  float *out = t->s->sums[first] + t->within;
  uintptr_t ahead = t->ahead;
  int64_t entries[DOT_VECS], before_pitch = 0, block_end = t->w->block;
  DOT_EACH_VEC(j) entries[j] = ms_entry(t->w, 0, t->column + j * VEC);

  for (int64_t span = 0, done = 0; span < a->spans; span++) {
    const ms_dot_term *terms = t->s->terms + first * a->spans + span;
    int64_t quads = span + 1 < a->spans ? a->span / 4 : t->quads - done;
    vec_int sums[6][DOT_VECS];
    dot_start(rows, vecs, sums, t, terms, entries, quads);
    const int32_t *end = x + quads;
    MS_KEEP_LOOP do {
      vec_int weights[DOT_VECS];
      DOT_EACH_VEC(j) {
        weights[j] = vec_load_int(words + j / PANEL_VECS * stride + j % PANEL_VECS * VEC);
        if (j % PANEL_VECS == 0)
          __builtin_prefetch((const void *)(ahead + j / PANEL_VECS * ahead_stride), 0, 2);
      }
      MS_FOR(half, 8 / bits, 2) {
        DOT_EACH_ROW(i) DOT_EACH_VEC(j) {
          vec_int bytes = bits == 8 ? weights[j] : weights[j] >> 4 * half & 0x0F0F0F0F;
          const int32_t *four = x + i * pitch + half;
          sums[i][j] = has_dot ? vec_dot(sums[i][j], bytes, *four)
                               : vec_dot_wide(sums[i][j], bytes, *four, four[DOT_ROOM / 4]);
        }
      }
      words += PANEL, ahead += pace;
    } while ((x += 8 / bits) < end);

    DOT_EACH_VEC(j) {
      vec scales = ms_load_scales(t->w, entries[j]);
      DOT_EACH_ROW(i) {
        vec scale = vec_mul(scales, vec_set(terms[i * a->spans].scale));
        vec earlier = vec_load(before + i * before_pitch + j * VEC);
        vec_store(out + i * DOT_PITCH + j * VEC, vec_fma(vec_from_int(sums[i][j]), scale, earlier));
      }
    }
    before = out, before_pitch = DOT_PITCH, done += quads;
    if (4 * done < block_end) continue;
    block_end += t->w->block;
    DOT_EACH_VEC(j) entries[j] += PANEL;
  }
}

/* Each shape, for a whole strip and for one panel. Those that this layer has no use for are empty. */
#define DOT_DEFINE(name, rows, has_dot, bits)                                      \
  static void dot_##name##_##has_dot(const dot_strip *t, int64_t first, int whole) { \
    if (rows > (has_dot ? DOT_ROWS : WIDE_DOT_ROWS)) return;                       \
    if (DOT_PANELS > 1 && whole)                                                   \
      dot_tile(rows, DOT_VECS, has_dot, bits, t, first);                           \
    else                                                                           \
      dot_tile(rows, PANEL_VECS, has_dot, bits, t, first);                         \
  }
#define DOT_SHAPES(X, has_dot)                                           \
  X(nibbles, 1, has_dot, 4) X(one, 1, has_dot, 8) X(two, 2, has_dot, 8) \
  X(four, 4, has_dot, 8) X(six, 6, has_dot, 8)
#define DOT_ENTRY(name, rows, has_dot, bits) dot_##name##_##has_dot,

DOT_SHAPES(DOT_DEFINE, 0)
DOT_SHAPES(DOT_DEFINE, 1)

/* ---- The block ---- */

static void dot_unpack(dot_strip *t, int64_t panels) {
  int32_t *to = t->s->strip;
  const int32_t *from = t->words;
  for (int64_t row = 0; row < panels * t->w->rows; row++, from += PANEL, to += 2 * PANEL) {
    MS_UNROLL for (int j = 0; j < PANEL; j += VEC) {
      vec_int nibbles = vec_load_int(from + j);
      vec_store_int(to + j, nibbles & 0x0F0F0F0F);
      vec_store_int(to + PANEL + j, nibbles >> 4 & 0x0F0F0F0F);
    }
  }
  t->words = t->s->strip;
  t->stride *= 2;
}

MS_API void ms_dot_multiply(ms_dot_scratch *s, const ms_dot_input *a, const ms_quantized *w,
                            ms_block block) {
  static void (*const shapes[2][5])(const dot_strip *, int64_t, int) = {
      {DOT_SHAPES(DOT_ENTRY, 0)}, {DOT_SHAPES(DOT_ENTRY, 1)}};
  int64_t tallest = a->has_dot ? DOT_ROWS : WIDE_DOT_ROWS, quads = w->rows * 8 / w->bits;
  int64_t panel_bytes = w->rows * PANEL * 4;
  int unpacks = w->bits == 4 && block.height > 1 && 2 * panel_bytes <= DOT_STRIP;
  if (w->bits == 4 && !unpacks) tallest = 1;
  int64_t tiles = ms_ceil_div(block.height, tallest);
  int has_room = !unpacks || 2 * DOT_PANELS * panel_bytes <= DOT_STRIP;

  for (int64_t within = 0, panels; within < block.width; within += panels * PANEL) {
    int whole = has_room && block.width - within > (DOT_PANELS - 1) * PANEL;
    int64_t column = block.column + within;
    dot_strip t = {a, w, s, w->words + column * w->rows, w->rows * PANEL, quads, column, within, 0, 0};
    /* The tiles share out the fetching of the next strip. */
    panels = whole ? DOT_PANELS : 1;
    t.ahead = (uintptr_t)t.words + panels * panel_bytes;
    t.pace = ms_ceil_div(unpacks ? CACHE_LINE / 2 : CACHE_LINE, tiles);
    if (unpacks) dot_unpack(&t, panels);
    for (int64_t first = 0, rows; first < block.height; first += rows) {
      rows = ms_least(block.height - first, tallest);
      rows = rows > 1 ? rows & -2 : 1;
      shapes[a->has_dot][w->bits == 4 && !unpacks ? 0 : 1 + rows / 2](&t, first, whole);
      t.ahead += t.pace * quads;
    }
  }
}
