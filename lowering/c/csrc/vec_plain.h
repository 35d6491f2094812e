/* The vector layer in plain C: correct on any CPU, tuned for none. */
#define VEC_LAYER "plain"
enum { VEC = 4 };
typedef struct {
  float at[VEC];
} vec;

#define VEC_LANES(value)                          \
  vec lanes;                                      \
  for (int i = 0; i < VEC; i++) lanes.at[i] = value; \
  return lanes

MS_INLINE vec vec_set(float x) { VEC_LANES(x); }
MS_INLINE vec vec_load(const float *p) { VEC_LANES(p[i]); }
MS_INLINE void vec_store(float *p, vec x) { memcpy(p, x.at, sizeof x.at); }

/* These touch only the first n < VEC elements of memory; n may be negative. */
MS_INLINE vec vec_load_part(const float *p, int64_t n, float rest) {
  VEC_LANES(i < n ? p[i] : rest);
}

MS_INLINE void vec_store_part(float *p, int64_t n, vec x) {
  for (int i = 0; i < VEC; i++)
    if (i < n) p[i] = x.at[i];
}

MS_INLINE vec vec_add(vec a, vec b) { VEC_LANES(a.at[i] + b.at[i]); }
MS_INLINE vec vec_sub(vec a, vec b) { VEC_LANES(a.at[i] - b.at[i]); }
MS_INLINE vec vec_mul(vec a, vec b) { VEC_LANES(a.at[i] * b.at[i]); }
MS_INLINE vec vec_div(vec a, vec b) { VEC_LANES(a.at[i] / b.at[i]); }

/* If either is NaN, these give b. */
MS_INLINE vec vec_max(vec a, vec b) { VEC_LANES(a.at[i] > b.at[i] ? a.at[i] : b.at[i]); }
MS_INLINE vec vec_min(vec a, vec b) { VEC_LANES(a.at[i] < b.at[i] ? a.at[i] : b.at[i]); }

/* a * b + c, rounded once or twice. */
MS_INLINE vec vec_fma(vec a, vec b, vec c) { VEC_LANES(a.at[i] * b.at[i] + c.at[i]); }
MS_INLINE vec vec_sqrt(vec x) { VEC_LANES(sqrtf(x.at[i])); }
MS_INLINE vec vec_abs(vec x) { VEC_LANES(fabsf(x.at[i])); }
MS_INLINE vec vec_copysign(vec x, vec sign) { VEC_LANES(copysignf(x.at[i], sign.at[i])); }

MS_INLINE vec vec_if_less(vec a, vec b, vec yes, vec no) {
  VEC_LANES(a.at[i] < b.at[i] ? yes.at[i] : no.at[i]);
}

MS_INLINE vec vec_if_byte(const uint8_t *p, vec yes, vec no) {
  VEC_LANES(p[i] ? yes.at[i] : no.at[i]);
}

/* Shifts the low bits of each lane into its exponent field. */
MS_INLINE vec vec_to_exponent(vec x) { VEC_LANES(ms_from_bits(ms_bits(x.at[i]) << 23)); }

MS_INLINE float vec_total(vec x) { return (x.at[0] + x.at[2]) + (x.at[1] + x.at[3]); }

/* The greatest lane of a vector that holds no NaN. */
MS_INLINE float vec_greatest(vec x) {
  return fmaxf(fmaxf(x.at[0], x.at[2]), fmaxf(x.at[1], x.at[3]));
}

/* Transposes a VEC x VEC block. */
MS_INLINE void vec_transpose(float *to, int64_t to_stride, const float *from, int64_t stride) {
  for (int i = 0; i < VEC; i++)
    for (int j = 0; j < VEC; j++) to[i * to_stride + j] = from[j * stride + i];
}
