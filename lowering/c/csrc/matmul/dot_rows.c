/* Makes the left-hand rows of an integer product ready: as signed bytes, with their sums. */
#include "dot.h"

typedef int16_t dot_shorts __attribute__((vector_size(sizeof(vec))));
typedef uint16_t dot_unsigned_shorts __attribute__((vector_size(sizeof(vec))));

MS_API ms_dot_input ms_dot_input_for(const ms_quantized *w, int64_t depth, int per_block) {
  ms_dot_input a = {.depth = depth, .per_block = per_block, .has_dot = vec_has_dot()};
  a.span = per_block ? DOT_BLOCK : w->block;
  a.spans = ms_ceil_div(depth, a.span);
  a.pitch = (ms_ceil_div(depth, CACHE_LINE) + 1) * CACHE_LINE / 4;
  /* Rows that are not widened can reach into the second half. AMX reads on past the last one. */
  int64_t room = a.has_dot ? DOT_ROOM * 3 / 2 : DOT_ROOM;
  a.most_rows = ms_least(BLOCK_ROWS, ms_least(room / 4 / a.pitch, DOT_TERMS / a.spans));
  return a;
}

static ms_dot_term dot_term_of(const ms_quantized *w, int32_t total, float scale) {
  return (ms_dot_term){-total, w->zeros ? 0 : -total * (w->zero - DOT_BIAS), scale};
}

/* Pads a row with the zero point, and widens it if need be. */
MS_INLINE void dot_close_row(ms_dot_scratch *s, const ms_dot_input *a, int64_t row) {
  memset(ms_dot_row(s, a, row) + a->depth, a->zero, 8);
  for (int64_t k = 0, at = row * a->pitch; !a->has_dot && 4 * k < a->depth + 8; k += VEC) {
    dot_unsigned_shorts pairs = (dot_unsigned_shorts)vec_load_int(s->rows + at + k);
    vec_store_int(s->rows + at + k, (vec_int)((dot_shorts)(pairs << 8) >> 8));
    vec_store_int(s->rows + DOT_ROOM / 4 + at + k, (vec_int)((dot_shorts)pairs >> 8));
  }
}

enum { DOT_TAKEN = 4 }; /* rows at a time, as one row's sum is a long chain */
#define DOT_SIGNS ((int32_t)0x80808080)

/* A mask of the first n bytes of a vector. */
MS_INLINE vec_int dot_first_bytes(int64_t n) {
  static const int64_t ones_then_zeros[16] = {-1, -1, -1, -1, -1, -1, -1, -1};
  return vec_load_int((const char *)(ones_then_zeros + 8) - n);
}

/* Flips the chosen bytes of a vector in each row, and adds them up in fours. Each byte counts
 * 128 - DOT_BIAS too much. A row may be listed twice. */
MS_INLINE void dot_take_vectors(int has_dot, vec_int totals[DOT_TAKEN], uint8_t *const *rows,
                                int64_t k, int32_t flip, vec_int chosen) {
  const int32_t bias = DOT_BIAS ? DOT_SIGNS : 0;
  vec_int x[DOT_TAKEN];
  MS_UNROLL for (int i = 0; i < DOT_TAKEN; i++) x[i] = vec_load_int(rows[i] + k) ^ (chosen & flip);
  MS_UNROLL for (int i = 0; i < DOT_TAKEN; i++) {
    vec_store_int(rows[i] + k, x[i]);
    vec_int bytes = ((x[i] ^ DOT_SIGNS) & chosen) | (~chosen & bias);
    totals[i] = has_dot ? vec_dot(totals[i], bytes, 0x01010101)
                        : vec_dot_wide(totals[i], bytes, 0x00010001, 0x00010001);
  }
}

MS_INLINE void dot_take_bytes_as(int has_dot, ms_dot_scratch *s, ms_dot_input a, ms_quantized w,
                                 int64_t count, int32_t flip) {
  for (int64_t first = 0; first < count; first += DOT_TAKEN) {
    uint8_t *rows[DOT_TAKEN];
    MS_UNROLL for (int i = 0; i < DOT_TAKEN; i++)
      rows[i] = ms_dot_row(s, &a, ms_least(first + i, count - 1));
    ms_dot_term *terms = s->terms + first;
    for (int64_t begin = 0; begin < a.depth; begin += a.span, terms += a.most_rows) {
      int64_t k = begin, end = ms_least(begin + a.span, a.depth);
      int32_t excess = (128 - DOT_BIAS + a.zero) * (int32_t)(end - begin);
      vec_int totals[DOT_TAKEN] = {{0}};
      for (; k + 4 * VEC <= end; k += 4 * VEC)
        dot_take_vectors(has_dot, totals, rows, k, flip, ~(vec_int){0});
      if (k < end) dot_take_vectors(has_dot, totals, rows, k, flip, dot_first_bytes(end - k));
      MS_UNROLL for (int i = 0; i < DOT_TAKEN; i++) {
        int32_t total = (int32_t)vec_total(vec_from_int(totals[i])); /* which is below 2^24 */
        if (first + i < count) terms[i] = dot_term_of(&w, total - excess, a.scale);
      }
    }
  }
  for (int64_t row = 0; row < count; row++) dot_close_row(s, &a, row);
}

MS_API void ms_dot_take_bytes(ms_dot_scratch *s, const ms_dot_input *a, const ms_quantized *w,
                              int64_t rows, int is_unsigned) {
  if (a->has_dot)
    dot_take_bytes_as(1, s, *a, *w, rows, is_unsigned ? DOT_SIGNS : 0);
  else
    dot_take_bytes_as(0, s, *a, *w, rows, is_unsigned ? DOT_SIGNS : 0);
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
