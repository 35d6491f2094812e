/* Activations and other functions of f32 arrays.
 *
 * exp, erf, tanh and sigmoid are within 4 units in the last place, where the result is normal.
 * The gelus and silu are within 3e-7 * max(1, |x|). */
#include "vec.h"

MS_INLINE vec vec_negate(vec x) { return vec_sub(vec_set(0), x); }

/* erfc(t) for t >= 0, to an absolute 1e-7: the polynomial is fitted to log(erfc(t)) / t. */
MS_INLINE vec vec_erfc(vec t) {
  static const float terms[] = {4.48333955e-06f,  -7.04348007e-05f, 4.45563231e-04f,
                                -1.28224078e-03f, -2.80736025e-04f, 1.94360265e-02f,
                                -1.02874028e-01f, -6.36604273e-01f, -1.12837994e+00f};
  return vec_exp_negative(vec_mul(t, VEC_POLYNOMIAL(vec_min(vec_set(4), t), terms)));
}

MS_INLINE vec vec_erf(vec x) {
  static const float taylor[] = {1.20553330e-4f, -8.54832702e-4f, 5.22397763e-3f, -2.68661706e-2f,
                                 1.12837917e-1f, -3.76126389e-1f, 1.12837917f};
  vec t = vec_abs(x), near = vec_mul(t, VEC_POLYNOMIAL(vec_mul(t, t), taylor));
  return vec_copysign(vec_if_less(t, vec_set(0.5f), near, vec_sub(vec_set(1), vec_erfc(t))), x);
}

MS_INLINE vec vec_tanh(vec x) {
  static const float terms[] = {-5.70498872745e-3f, 2.06390887954e-2f,  -5.37397155531e-2f,
                                1.33314422036e-1f,  -3.33332819422e-1f, 1};
  vec t = vec_abs(x), e = vec_exp_negative(vec_mul(t, vec_set(-2)));
  vec near = vec_mul(t, VEC_POLYNOMIAL(vec_mul(t, t), terms));
  vec far = vec_div(vec_sub(vec_set(1), e), vec_add(vec_set(1), e));
  return vec_copysign(vec_if_less(t, vec_set(0.625f), near, far), x);
}

MS_INLINE vec vec_relu6(vec x) { return vec_min(vec_set(6), vec_max(vec_set(0), x)); }

/* x * sigmoid(y) */
MS_INLINE vec vec_gated(vec x, vec y) {
  return vec_div(x, vec_add(vec_set(1), vec_exp(vec_negate(y))));
}

MS_INLINE vec vec_gelu(vec x) {
  vec tail = vec_mul(vec_set(0.5f), vec_erfc(vec_mul(vec_abs(x), vec_set(0.707106781f))));
  return vec_mul(x, vec_if_less(x, vec_set(0), tail, vec_sub(vec_set(1), tail)));
}

/* (1 + tanh(u)) / 2 = sigmoid(2u) */
MS_INLINE vec vec_gelu_tanh(vec x) {
  vec slope = vec_fma(vec_mul(x, x), vec_set(0.0713548163f), vec_set(1.59576912f));
  return vec_gated(x, vec_mul(x, slope));
}

#define MS_DEFINE_FUNCTION(name, value)                    \
  MS_API void name(float *to, const float *from, int64_t n) { \
    for (int64_t i = 0; i < n; i += VEC) {                 \
      vec x = vec_load_upto(from + i, n - i, 0);           \
      vec_store_upto(to + i, n - i, value);                \
    }                                                      \
  }

MS_DEFINE_FUNCTION(ms_exp, vec_exp(x))
MS_DEFINE_FUNCTION(ms_erf, vec_erf(x))
MS_DEFINE_FUNCTION(ms_tanh, vec_tanh(x))
MS_DEFINE_FUNCTION(ms_sqrt, vec_sqrt(x))
MS_DEFINE_FUNCTION(ms_sigmoid, vec_gated(vec_set(1), x))
MS_DEFINE_FUNCTION(ms_relu, vec_max(vec_set(0), x))
MS_DEFINE_FUNCTION(ms_relu6, vec_relu6(x))
MS_DEFINE_FUNCTION(ms_hard_swish, vec_mul(x, vec_div(vec_relu6(vec_add(x, vec_set(3))), vec_set(6))))
MS_DEFINE_FUNCTION(ms_silu, vec_gated(x, x))
MS_DEFINE_FUNCTION(ms_gelu, vec_gelu(x))
MS_DEFINE_FUNCTION(ms_gelu_tanh, vec_gelu_tanh(x))
MS_DEFINE_FUNCTION(ms_quick_gelu, vec_gated(x, vec_mul(x, vec_set(1.702f))))

MS_API const char *ms_vector_layer(void) { return VEC_LAYER; }
