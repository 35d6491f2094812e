/* The vector layer for AVX-512 F, BW, DQ and VL. vec_plain.h states what each function means. */
#include <immintrin.h>

#define VEC_LAYER "avx512"
enum { VEC = 16 };

/* 24 sums, 4 panels and a factor, in 32 registers: 10 loads for 24 FMAs. The panels come from L2,
 * at 21 bytes a cycle, and a block fits in the 1 MiB that is the least such a core has. */
enum { TILE_ROWS = 6, TILE_PANELS = 4, TILE_STEPS = 1, TILE_LANES = 1 };
enum { GEMV_PANELS = 4, GEMV_LEAD = 2048 };
enum { BLOCK_ROWS = 144, BLOCK_DEPTH = 512, BLOCK_PANELS = 16, L1_BYTES = 32 << 10 };

typedef __m512 vec;

MS_INLINE __mmask16 vec_first(int64_t n) { return (__mmask16)(n > 0 ? (1u << n) - 1 : 0); }

MS_INLINE vec vec_set(float x) { return _mm512_set1_ps(x); }
MS_INLINE vec vec_load(const float *p) { return _mm512_loadu_ps(p); }
MS_INLINE void vec_store(float *p, vec x) { _mm512_storeu_ps(p, x); }

MS_INLINE vec vec_load_bf16(const uint16_t *p) {
  __m256i narrow = _mm256_loadu_si256((const __m256i *)(const void *)p);
  return _mm512_castsi512_ps(_mm512_slli_epi32(_mm512_cvtepu16_epi32(narrow), 16));
}

MS_INLINE vec vec_load_f16(const uint16_t *p) {
  return _mm512_cvtph_ps(_mm256_loadu_si256((const __m256i *)(const void *)p));
}

MS_INLINE vec vec_load_part(const float *p, int64_t n, float rest) {
  return _mm512_mask_loadu_ps(vec_set(rest), vec_first(n), p);
}

MS_INLINE void vec_store_part(float *p, int64_t n, vec x) {
  _mm512_mask_storeu_ps(p, vec_first(n), x);
}

MS_INLINE vec vec_add(vec a, vec b) { return _mm512_add_ps(a, b); }
MS_INLINE vec vec_sub(vec a, vec b) { return _mm512_sub_ps(a, b); }
MS_INLINE vec vec_mul(vec a, vec b) { return _mm512_mul_ps(a, b); }
MS_INLINE vec vec_div(vec a, vec b) { return _mm512_div_ps(a, b); }
MS_INLINE vec vec_max(vec a, vec b) { return _mm512_max_ps(a, b); }
MS_INLINE vec vec_min(vec a, vec b) { return _mm512_min_ps(a, b); }
MS_INLINE vec vec_fma(vec a, vec b, vec c) { return _mm512_fmadd_ps(a, b, c); }
MS_INLINE vec vec_sqrt(vec x) { return _mm512_sqrt_ps(x); }
MS_INLINE vec vec_abs(vec x) { return _mm512_andnot_ps(vec_set(-0.0f), x); }

MS_INLINE vec vec_accumulate(vec sum, vec a, vec b, int lane) {
  (void)lane;
#ifdef MS_EMULATED_INTRINSICS
  sum = _mm512_fmadd_ps(a, b, sum);
#else
  __asm__ volatile("vfmadd231ps {%2, %1, %0|%0, %1, %2}" : "+v"(sum) : "v"(a), "v"(b));
#endif
  return sum;
}

MS_INLINE vec vec_copysign(vec x, vec sign) {
  return _mm512_or_ps(vec_abs(x), _mm512_and_ps(vec_set(-0.0f), sign));
}

MS_INLINE vec vec_if_less(vec a, vec b, vec yes, vec no) {
  return _mm512_mask_blend_ps(_mm512_cmp_ps_mask(a, b, _CMP_LT_OQ), no, yes);
}

MS_INLINE vec vec_if_byte(const uint8_t *p, vec yes, vec no) {
  __m128i flags = _mm_loadu_si128((const __m128i *)(const void *)p);
  return _mm512_mask_blend_ps(_mm_test_epi8_mask(flags, flags), no, yes);
}

MS_INLINE vec vec_to_exponent(vec x) {
  return _mm512_castsi512_ps(_mm512_slli_epi32(_mm512_castps_si512(x), 23));
}

MS_INLINE float vec_total(vec x) { return _mm512_reduce_add_ps(x); }
MS_INLINE float vec_greatest(vec x) { return _mm512_reduce_max_ps(x); }

/* Four elements from each of four rows that are `stride` apart. */
MS_INLINE vec vec_load_quarters(const float *p, int64_t stride) {
  vec x = _mm512_castps128_ps512(_mm_loadu_ps(p));
  x = _mm512_insertf32x4(x, _mm_loadu_ps(p + stride), 1);
  x = _mm512_insertf32x4(x, _mm_loadu_ps(p + 2 * stride), 2);
  return _mm512_insertf32x4(x, _mm_loadu_ps(p + 3 * stride), 3);
}

/* The loads put each 4 x 4 block in its quarter, so that no shuffle crosses quarters. */
MS_INLINE void vec_transpose(float *to, int64_t to_stride, const float *from, int64_t stride) {
  for (int quarter = 0; quarter < 4; quarter++, from += 4, to += 4 * to_stride) {
    vec r0 = vec_load_quarters(from, 4 * stride);
    vec r1 = vec_load_quarters(from + stride, 4 * stride);
    vec r2 = vec_load_quarters(from + 2 * stride, 4 * stride);
    vec r3 = vec_load_quarters(from + 3 * stride, 4 * stride);
    vec low01 = _mm512_unpacklo_ps(r0, r1), high01 = _mm512_unpackhi_ps(r0, r1);
    vec low23 = _mm512_unpacklo_ps(r2, r3), high23 = _mm512_unpackhi_ps(r2, r3);
    vec_store(to, _mm512_shuffle_ps(low01, low23, 0x44));
    vec_store(to + to_stride, _mm512_shuffle_ps(low01, low23, 0xEE));
    vec_store(to + 2 * to_stride, _mm512_shuffle_ps(high01, high23, 0x44));
    vec_store(to + 3 * to_stride, _mm512_shuffle_ps(high01, high23, 0xEE));
  }
}

/* ---- Integers ---- */

enum { DOT_ROWS = 6, WIDE_DOT_ROWS = 4, DOT_PANELS = 4, DOT_BIAS = 0 };

typedef int32_t vec_int __attribute__((vector_size(sizeof(vec))));

MS_INLINE vec_int vec_load_bytes(const uint8_t *p) {
  return (vec_int)_mm512_cvtepu8_epi32(_mm_loadu_si128((const __m128i *)(const void *)p));
}

MS_INLINE void vec_store_bytes(uint8_t *p, vec_int x) {
  _mm_storeu_si128((__m128i *)(void *)p, _mm512_cvtepi32_epi8((__m512i)x));
}

/* As assembly, VNNI needs no layer of its own. */
MS_INLINE int vec_has_dot(void) { return ms_cpu_has_vnni(); }
MS_INLINE vec_int vec_dot(vec_int sum, vec_int bytes, int32_t four) {
  __m512i factors = _mm512_set1_epi32(four);
#ifdef MS_EMULATED_INTRINSICS
  for (int i = 0; i < 4 * VEC; i++) sum[i / 4] += ((uint8_t *)&bytes)[i] * ((int8_t *)&factors)[i];
#else
  __asm__ volatile("vpdpbusd {%2, %1, %0|%0, %1, %2}" : "+v"(sum) : "v"(bytes), "v"(factors));
#endif
  return sum;
}

MS_INLINE vec_int vec_dot_wide(vec_int sum, vec_int bytes, int32_t even, int32_t odd) {
  __m512i low = _mm512_madd_epi16((__m512i)(bytes & 0x00FF00FF), _mm512_set1_epi32(even));
  __m512i high = _mm512_madd_epi16(_mm512_srli_epi16((__m512i)bytes, 8), _mm512_set1_epi32(odd));
  return sum + (vec_int)_mm512_add_epi32(low, high);
}
