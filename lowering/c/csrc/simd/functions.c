/* Activations and other functions of f32 arrays.
 *
 * exp, erf, tanh, sigmoid, sin and cos are within 4 units in the last place, where the result is
 * normal.
 * The gelus and silu are within 3e-7 * max(1, |x|). */
#include "functions.h"
#include "wide.h"

/* Scaling in two steps reaches both the subnormal numbers and infinity. */
MS_INLINE wide wide_exp(wide x) {
  static const float terms[] = {1.9875691500e-4f, 1.3981999507e-3f, 8.3334519073e-3f,
                                4.1665795894e-2f, 1.6666665459e-1f, 5.0000001201e-1f, 1, 1};
  x = wide_min(wide_set(89), wide_max(wide_set(-104), x));
  wide n = wide_sub(wide_fma(x, wide_set(MS_LOG2_E), WIDE_ROUNDER), WIDE_ROUNDER);
  wide r = wide_fma(n, wide_set(2.12194440e-4f), wide_fma(n, wide_set(-0.693359375f), x));
  wide y = WIDE_POLYNOMIAL(r, terms), half = wide_fma(n, wide_set(0.5f), WIDE_ROUNDER);
  wide rest = wide_add(wide_sub(n, wide_sub(half, WIDE_ROUNDER)), WIDE_ROUNDER);
  return wide_mul(wide_mul(y, wide_to_exponent(half)), wide_to_exponent(rest));
}

/* The normal distribution's tail beyond t >= 0, to an absolute 1e-7. The polynomial is a weighted
 * minimax fit to (log2(tail) + 1) / t. */
MS_INLINE wide wide_tail(wide t) {
  static const float terms[] = {6.886956880e-6f,  -3.849580572e-5f, -4.785545848e-4f,
                                7.492043271e-3f,  -5.278271519e-2f, -4.591161193e-1f,
                                -1.151115726e+0f};
  return wide_exp2(wide_fma(t, WIDE_POLYNOMIAL(wide_min(wide_set(6), t), terms), wide_set(-1)));
}

MS_INLINE wide wide_erf(wide x) {
  static const float taylor[] = {1.20553330e-4f, -8.54832702e-4f, 5.22397763e-3f, -2.68661706e-2f,
                                 1.12837917e-1f, -3.76126389e-1f, 1.12837917f};
  wide t = wide_abs(x);
  wide far = wide_fma(wide_tail(wide_mul(t, wide_set(1.41421356f))), wide_set(-2), wide_set(1));
  wide near = wide_mul(t, WIDE_POLYNOMIAL(wide_mul(t, t), taylor));
  return wide_copysign(wide_if_less(t, wide_set(0.5f), near, far), x);
}

MS_INLINE wide wide_tanh(wide x) {
  static const float terms[] = {-5.70498872745e-3f, 2.06390887954e-2f,  -5.37397155531e-2f,
                                1.33314422036e-1f,  -3.33332819422e-1f, 1};
  wide t = wide_abs(x), e = wide_exp2(wide_mul(t, wide_set(-2 * MS_LOG2_E)));
  wide far = wide_div(wide_sub(wide_set(1), e), wide_add(wide_set(1), e));
  wide near = wide_mul(t, WIDE_POLYNOMIAL(wide_mul(t, t), terms));
  return wide_copysign(wide_if_less(t, wide_set(0.625f), near, far), x);
}

MS_INLINE wide wide_sigmoid(wide x) {
  return wide_div(wide_set(1), wide_add(wide_set(1), wide_exp(wide_sub(wide_set(0), x))));
}

/* x * sigmoid(slope * x), given slope * -log2(e). */
MS_INLINE wide wide_gated(wide x, wide rate) {
  return wide_div(x, wide_add(wide_set(1), wide_exp2(wide_min(wide_set(128), wide_mul(x, rate)))));
}

MS_INLINE wide wide_gelu(wide x) {
  wide tail = wide_tail(wide_abs(x));
  return wide_mul(x, wide_if_less(x, wide_set(0), tail, wide_sub(wide_set(1), tail)));
}

/* (1 + tanh(u)) / 2 = sigmoid(2u) */
MS_INLINE wide wide_gelu_tanh(wide x) {
  return wide_gated(x, wide_fma(wide_mul(x, x), wide_set(-0.102943240f), wide_set(-2.30220820f)));
}

MS_INLINE wide wide_relu6(wide x) { return wide_min(wide_set(6), wide_max(wide_set(0), x)); }

MS_INLINE wide wide_hard_swish(wide x) {
  return wide_mul(x, wide_mul(wide_relu6(wide_add(x, wide_set(3))), wide_set(1.0f / 6)));
}

/* Up to here, the products of a count of half turns and the parts of pi are exact. */
#define SINE_LIMIT 8192.0f

/* sin(x + phase * pi), by a Taylor series around the nearest multiple of pi. */
MS_INLINE wide wide_sine(wide x, float phase) {
  static const float pi[] = {3.140625f, 9.670257568359375e-4f, 6.277114152908325e-7f,
                             1.2154201256553420e-10f};
  static const float taylor[] = {1 / 6227020800.0f, -1 / 39916800.0f, 1 / 362880.0f,
                                 -1 / 5040.0f,      1 / 120.0f,       -1 / 6.0f, 1};
  wide rounder = wide_set(0x1.8p23f), turns = wide_fma(x, wide_set(0.318309886f), wide_set(phase));
  wide n = wide_sub(wide_add(turns, rounder), rounder), shift = wide_sub(n, wide_set(phase));
  MS_UNROLL for (int i = 0; i < 4; i++) x = wide_fma(shift, wide_set(-pi[i]), x);
  wide half = wide_sub(wide_fma(n, wide_set(0.5f), rounder), rounder);
  wide sign = wide_fma(wide_abs(wide_fma(half, wide_set(-2), n)), wide_set(-2), wide_set(1));
  return wide_mul(wide_mul(x, sign), WIDE_POLYNOMIAL(wide_mul(x, x), taylor));
}

/* Larger arguments are passed through at first, and then left to libm's `exact`. */
MS_INLINE void wide_sines(float *to, const float *from, int64_t n, float phase, float exact(float)) {
  wide limit = wide_set(SINE_LIMIT), large = wide_set(0);
  for (int64_t i = 0; i < n; i += WIDE) {
    wide x = wide_load_upto(from + i, n - i, 0), size = wide_abs(x);
    large = wide_if_less(size, limit, large, limit);
    wide_store_upto(to + i, n - i, wide_if_less(size, limit, wide_sine(x, phase), x));
  }
  if (!vec_total(wide_fold(large))) return;
  for (int64_t i = 0; i < n; i++)
    if (fabsf(to[i]) >= SINE_LIMIT) to[i] = exact(to[i]);
}

MS_API void ms_sin(float *to, const float *from, int64_t n) { wide_sines(to, from, n, 0, sinf); }
MS_API void ms_cos(float *to, const float *from, int64_t n) { wide_sines(to, from, n, 0.5f, cosf); }

#define MS_DEFINE_FUNCTION(name, value)                       \
  MS_API void name(float *to, const float *from, int64_t n) { \
    for (int64_t i = 0; i < n; i += WIDE) {                   \
      wide x = wide_load_upto(from + i, n - i, 0);            \
      wide_store_upto(to + i, n - i, value);                  \
    }                                                         \
  }

MS_DEFINE_FUNCTION(ms_exp, wide_exp(x))
MS_DEFINE_FUNCTION(ms_erf, wide_erf(x))
MS_DEFINE_FUNCTION(ms_tanh, wide_tanh(x))
MS_DEFINE_FUNCTION(ms_sqrt, wide_sqrt(x))
MS_DEFINE_FUNCTION(ms_sigmoid, wide_sigmoid(x))
MS_DEFINE_FUNCTION(ms_relu, wide_max(wide_set(0), x))
MS_DEFINE_FUNCTION(ms_relu6, wide_relu6(x))
MS_DEFINE_FUNCTION(ms_hard_swish, wide_hard_swish(x))
MS_DEFINE_FUNCTION(ms_silu, wide_gated(x, wide_set(-MS_LOG2_E)))
MS_DEFINE_FUNCTION(ms_gelu, wide_gelu(x))
MS_DEFINE_FUNCTION(ms_gelu_tanh, wide_gelu_tanh(x))
MS_DEFINE_FUNCTION(ms_quick_gelu, wide_gated(x, wide_set(-1.702f * MS_LOG2_E)))
