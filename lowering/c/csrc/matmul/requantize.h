/* The steps of an epilogue that work on grids of bytes: out(round(x) + residual).
 *
 * Each takes up to REQUANTIZE_VECS vectors at once, as one vector alone is a long chain. */
#ifndef MS_REQUANTIZE_H
#define MS_REQUANTIZE_H

#include "../simd/vec.h"

enum { REQUANTIZE_VECS = 4 };
#define REQUANTIZE_EACH(j) MS_FOR(j, vecs, REQUANTIZE_VECS)

/* An ms_grid, in the form that its arithmetic takes. */
typedef struct {
  int is_used, ties_away;
  float scale, inverse;
  float low, high; /* its ends, in steps from the zero point */
  int32_t zero, least;
} ms_quantizer;

MS_INLINE ms_quantizer ms_quantizer_of(ms_grid grid) {
  if (!grid.scale) return (ms_quantizer){0};
  return (ms_quantizer){.is_used = 1,
                        .ties_away = grid.ties_away != 0,
                        .scale = grid.scale,
                        .inverse = 1 / grid.scale,
                        .low = grid.least - grid.zero,
                        .high = grid.least + 255 - grid.zero,
                        .zero = (int32_t)grid.zero,
                        .least = (int32_t)grid.least};
}

typedef struct {
  ms_quantizer round, residual, out;
} ms_requantizer;

/* x = the steps from the zero point to the nearest point, plus VEC_ROUNDER. */
MS_INLINE void requantize_round(int vecs, vec *x, const ms_quantizer *q) {
  REQUANTIZE_EACH(j) x[j] = vec_mul(x[j], vec_set(q->inverse));
  REQUANTIZE_EACH(j) x[j] = vec_min(vec_max(x[j], vec_set(q->low)), vec_set(q->high));
  if (__builtin_expect(q->ties_away, 0)) {
    REQUANTIZE_EACH(j) {
      vec y = vec_add(x[j], vec_set((float)q->zero));
      y = vec_add(y, vec_copysign(vec_set(0.49999997f), y));
      x[j] = vec_from_int(__builtin_convertvector(y, vec_int) - q->zero);
    }
  }
  REQUANTIZE_EACH(j) x[j] = vec_add(x[j], VEC_ROUNDER);
}

/* x = round(x) + residual, without the parts whose quantizer is not used. */
MS_INLINE void ms_round_and_add(int vecs, vec *x, const ms_requantizer *r,
                                const uint8_t *residual) {
  if (r->round.is_used) {
    requantize_round(vecs, x, &r->round);
    REQUANTIZE_EACH(j) x[j] = vec_mul(vec_sub(x[j], VEC_ROUNDER), vec_set(r->round.scale));
  }
  if (!r->residual.is_used) return;
  REQUANTIZE_EACH(j) {
    vec_int above_least = vec_load_bytes(residual + j * VEC) ^ -r->residual.least;
    vec steps = vec_from_int(above_least + (r->residual.least - r->residual.zero));
    x[j] = vec_add(x[j], vec_mul(steps, vec_set(r->residual.scale)));
  }
}

/* Overwrites x. */
MS_INLINE void ms_store_quantized(int vecs, uint8_t *to, vec *x, const ms_quantizer *q) {
  requantize_round(vecs, x, q);
  REQUANTIZE_EACH(j) vec_store_bytes(to + j * VEC, (vec_int)x[j] + q->zero);
}

#endif
