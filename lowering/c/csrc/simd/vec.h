/* Chooses the vector layer, and builds on it what every layer shares. A file that includes this is
 * compiled once for each layer. */
#ifndef MS_VEC_H
#define MS_VEC_H

#include "../runtime/scalar.h"
#include "../runtime/tensor.h"

#if defined(MS_BASELINE_AVX512)
#include "vec_avx512.h"
#elif defined(MS_BASELINE_AVX2)
#include "vec_avx2.h"
#elif defined(MS_BASELINE_NEON)
#include "vec_neon.h"
#else
#include "vec_plain.h"
#endif

/* A load and a store that stop where the n remaining elements end. */
MS_INLINE vec vec_load_upto(const float *p, int64_t n, float rest) {
  return __builtin_expect(n >= VEC, 1) ? vec_load(p) : vec_load_part(p, n, rest);
}

MS_INLINE void vec_store_upto(float *p, int64_t n, vec x) {
  if (__builtin_expect(n >= VEC, 1))
    vec_store(p, x);
  else
    vec_store_part(p, n, x);
}

MS_INLINE vec_int vec_load_int(const void *p) {
  vec_int x;
  memcpy(&x, p, sizeof x);
  return x;
}

MS_INLINE void vec_store_int(void *p, vec_int x) { memcpy(p, &x, sizeof x); }
MS_INLINE vec vec_from_int(vec_int x) { return __builtin_convertvector(x, vec); }

/* Adding this rounds a small number to an integer, which the low bits then hold. */
#define VEC_ROUNDER vec_set(0x1.8p23f)

/* To [0, ceiling], keeping NaN. */
MS_INLINE vec vec_clamp(vec x, float ceiling) {
  return vec_min(vec_set(ceiling), vec_max(vec_set(0), x));
}

MS_INLINE void ms_row_scale(float *y, const float *x, int64_t n, float factor) {
  for (int64_t i = 0; i < n; i += VEC)
    vec_store_upto(y + i, n - i, vec_mul(vec_load_upto(x + i, n - i, 0), vec_set(factor)));
}

#endif
