/* Several vectors that are computed in step.
 *
 * A polynomial is one long chain of dependent operations. A core overlaps such chains only if they
 * lie close together in the program, so functions of this type interleave WAYS of them. */
#ifndef MS_WIDE_H
#define MS_WIDE_H

#include "vec.h"

enum { WAYS = 4, WIDE = WAYS * VEC };
typedef struct {
  vec way[WAYS];
} wide;

/* Keeps the compiler from gathering each chain up again, on a layer where it would. */
#ifndef VEC_PIN
#define VEC_PIN(x) ((void)0)
#endif

#define WIDE_EACH(w) MS_UNROLL for (int w = 0; w < WAYS; w++)
#define WIDE_DEFINE(name, parameters, ...)  \
  MS_INLINE wide wide_##name parameters {   \
    wide y;                                 \
    WIDE_EACH(w) {                          \
      y.way[w] = vec_##name(__VA_ARGS__);   \
      VEC_PIN(y.way[w]);                    \
    }                                       \
    return y;                               \
  }
#define WIDE_UNARY(name) WIDE_DEFINE(name, (wide a), a.way[w])
#define WIDE_BINARY(name) WIDE_DEFINE(name, (wide a, wide b), a.way[w], b.way[w])

WIDE_UNARY(abs) WIDE_UNARY(sqrt) WIDE_UNARY(to_exponent)
WIDE_BINARY(add) WIDE_BINARY(sub) WIDE_BINARY(mul) WIDE_BINARY(div)
WIDE_BINARY(min) WIDE_BINARY(max) WIDE_BINARY(copysign)
WIDE_DEFINE(fma, (wide a, wide b, wide c), a.way[w], b.way[w], c.way[w])
WIDE_DEFINE(if_less, (wide a, wide b, wide yes, wide no), a.way[w], b.way[w], yes.way[w], no.way[w])

MS_INLINE wide wide_set(float x) {
  wide y;
  WIDE_EACH(w) y.way[w] = vec_set(x);
  return y;
}

/* A load and a store that stop where the n remaining elements end. */
MS_INLINE wide wide_load_upto(const float *p, int64_t n, float rest) {
  wide y;
  if (__builtin_expect(n >= WIDE, 1))
    WIDE_EACH(w) y.way[w] = vec_load(p + w * VEC);
  else
    WIDE_EACH(w) y.way[w] =
        n > w * VEC ? vec_load_upto(p + w * VEC, n - w * VEC, rest) : vec_set(rest);
  return y;
}

MS_INLINE void wide_store_upto(float *p, int64_t n, wide x) {
  if (__builtin_expect(n >= WIDE, 1))
    WIDE_EACH(w) vec_store(p + w * VEC, x.way[w]);
  else
    WIDE_EACH(w) if (n > w * VEC) vec_store_upto(p + w * VEC, n - w * VEC, x.way[w]);
}

/* The sum of the ways. */
MS_INLINE vec wide_fold(wide x) {
  return vec_add(vec_add(x.way[0], x.way[1]), vec_add(x.way[2], x.way[3]));
}

/* A polynomial, highest power first. */
MS_INLINE wide wide_horner(wide x, const float *terms, int count) {
  wide y = wide_set(terms[0]);
  MS_UNROLL for (int i = 1; i < count; i++) y = wide_fma(y, x, wide_set(terms[i]));
  return y;
}
#define WIDE_POLYNOMIAL(x, terms) wide_horner(x, terms, sizeof(terms) / sizeof(float))

#define MS_LOG2_E 1.44269504f
/* Adding this rounds to an integer n, and leaves the exponent field of 2^n in the low bits. */
#define WIDE_ROUNDER wide_set(0x1.8p23f + 127)

/* 2^x for x <= 128 or NaN. Results near and below the smallest normal number become 0. */
MS_INLINE wide wide_exp2(wide x) {
  static const float terms[] = {1.326473524e-3f, 9.671517535e-3f, 5.550733769e-2f,
                                2.402224201e-1f, 6.931469776e-1f, 1};
  x = wide_max(wide_set(-127), x); /* whose exponent field makes 0 */
  wide rounded = wide_add(x, WIDE_ROUNDER), rest = wide_sub(x, wide_sub(rounded, WIDE_ROUNDER));
  return wide_mul(WIDE_POLYNOMIAL(rest, terms), wide_to_exponent(rounded));
}

/* y = exp(x - peak), where no x is above peak; returns the sum of y. */
MS_INLINE float ms_row_exp(float *y, const float *x, int64_t n, float peak) {
  vec total = vec_set(0);
  for (int64_t i = 0; i < n; i += WIDE) {
    wide below = wide_sub(wide_load_upto(x + i, n - i, -INFINITY), wide_set(peak));
    wide e = wide_exp2(wide_mul(below, wide_set(MS_LOG2_E)));
    wide_store_upto(y + i, n - i, e);
    total = vec_add(total, wide_fold(e));
  }
  return vec_total(total);
}

#endif
