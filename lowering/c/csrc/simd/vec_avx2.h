/* The vector layer for AVX2 with FMA and F16C. vec_plain.h states what each function means. */
#include <immintrin.h>

#define VEC_LAYER "avx2"
enum { VEC = 8 };

/* 12 sums, 2 vectors of a panel and a factor, in 16 registers. A panel's part fits in L1. */
enum { TILE_ROWS = 6, TILE_PANELS = 1, TILE_STEPS = 4, TILE_LANES = 1 };
/* Zen 3 streams a tenth slower with a lead of 2 KiB. */
enum { GEMV_PANELS = 4, GEMV_LEAD = 512 };
enum { BLOCK_ROWS = 144, BLOCK_DEPTH = 512, BLOCK_PANELS = 16, L1_BYTES = 32 << 10 };

typedef __m256 vec;
#define VEC_PIN(x) __asm__ volatile("" : "+x"(x))

MS_INLINE __m256i vec_first(int64_t n) {
  return _mm256_cmpgt_epi32(_mm256_set1_epi32((int)n), _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7));
}

MS_INLINE vec vec_set(float x) { return _mm256_set1_ps(x); }
MS_INLINE vec vec_load(const float *p) { return _mm256_loadu_ps(p); }
MS_INLINE void vec_store(float *p, vec x) { _mm256_storeu_ps(p, x); }

MS_INLINE vec vec_load_bf16(const uint16_t *p) {
  __m256i both = _mm256_broadcastsi128_si256(_mm_loadu_si128((const __m128i *)(const void *)p));
  __m256i to_high_halves = _mm256_setr_epi16(-1, 0x100, -1, 0x302, -1, 0x504, -1, 0x706, -1, 0x908,
                                             -1, 0xB0A, -1, 0xD0C, -1, 0xF0E);
  return _mm256_castsi256_ps(_mm256_shuffle_epi8(both, to_high_halves));
}

MS_INLINE vec vec_load_f16(const uint16_t *p) {
  return _mm256_cvtph_ps(_mm_loadu_si128((const __m128i *)(const void *)p));
}

MS_INLINE vec vec_load_part(const float *p, int64_t n, float rest) {
  __m256i first = vec_first(n);
  return _mm256_blendv_ps(vec_set(rest), _mm256_maskload_ps(p, first), _mm256_castsi256_ps(first));
}

MS_INLINE void vec_store_part(float *p, int64_t n, vec x) {
  _mm256_maskstore_ps(p, vec_first(n), x);
}

MS_INLINE vec vec_add(vec a, vec b) { return _mm256_add_ps(a, b); }
MS_INLINE vec vec_sub(vec a, vec b) { return _mm256_sub_ps(a, b); }
MS_INLINE vec vec_mul(vec a, vec b) { return _mm256_mul_ps(a, b); }
MS_INLINE vec vec_div(vec a, vec b) { return _mm256_div_ps(a, b); }
MS_INLINE vec vec_max(vec a, vec b) { return _mm256_max_ps(a, b); }
MS_INLINE vec vec_min(vec a, vec b) { return _mm256_min_ps(a, b); }
MS_INLINE vec vec_fma(vec a, vec b, vec c) { return _mm256_fmadd_ps(a, b, c); }
MS_INLINE vec vec_sqrt(vec x) { return _mm256_sqrt_ps(x); }
MS_INLINE vec vec_abs(vec x) { return _mm256_andnot_ps(vec_set(-0.0f), x); }

/* With the intrinsic, GCC moves the sums of an unrolled tile between registers, and spills some. */
MS_INLINE vec vec_accumulate(vec sum, vec a, vec b, int lane) {
  (void)lane;
  __asm__ volatile("vfmadd231ps {%2, %1, %0|%0, %1, %2}" : "+x"(sum) : "x"(a), "x"(b));
  return sum;
}

MS_INLINE vec vec_copysign(vec x, vec sign) {
  return _mm256_or_ps(vec_abs(x), _mm256_and_ps(vec_set(-0.0f), sign));
}

MS_INLINE vec vec_if_less(vec a, vec b, vec yes, vec no) {
  return _mm256_blendv_ps(no, yes, _mm256_cmp_ps(a, b, _CMP_LT_OQ));
}

MS_INLINE vec vec_if_byte(const uint8_t *p, vec yes, vec no) {
  __m256i flags = _mm256_cvtepu8_epi32(_mm_loadl_epi64((const __m128i *)(const void *)p));
  __m256i clear = _mm256_cmpeq_epi32(flags, _mm256_setzero_si256());
  return _mm256_blendv_ps(yes, no, _mm256_castsi256_ps(clear));
}

MS_INLINE vec vec_to_exponent(vec x) {
  return _mm256_castsi256_ps(_mm256_slli_epi32(_mm256_castps_si256(x), 23));
}

MS_INLINE float vec_total(vec x) {
  __m128 half = _mm_add_ps(_mm256_castps256_ps128(x), _mm256_extractf128_ps(x, 1));
  half = _mm_add_ps(half, _mm_movehl_ps(half, half));
  return _mm_cvtss_f32(_mm_add_ss(half, _mm_movehdup_ps(half)));
}

MS_INLINE float vec_greatest(vec x) {
  __m128 half = _mm_max_ps(_mm256_castps256_ps128(x), _mm256_extractf128_ps(x, 1));
  half = _mm_max_ps(half, _mm_movehl_ps(half, half));
  return _mm_cvtss_f32(_mm_max_ss(half, _mm_movehdup_ps(half)));
}

MS_INLINE void vec_transpose(float *to, int64_t to_stride, const float *from, int64_t stride) {
  for (int half = 0; half < 2; half++, from += 4, to += 4 * to_stride) {
    vec r0 = _mm256_loadu2_m128(from + 4 * stride, from);
    vec r1 = _mm256_loadu2_m128(from + 5 * stride, from + stride);
    vec r2 = _mm256_loadu2_m128(from + 6 * stride, from + 2 * stride);
    vec r3 = _mm256_loadu2_m128(from + 7 * stride, from + 3 * stride);
    vec low01 = _mm256_unpacklo_ps(r0, r1), high01 = _mm256_unpackhi_ps(r0, r1);
    vec low23 = _mm256_unpacklo_ps(r2, r3), high23 = _mm256_unpackhi_ps(r2, r3);
    vec_store(to, _mm256_shuffle_ps(low01, low23, 0x44));
    vec_store(to + to_stride, _mm256_shuffle_ps(low01, low23, 0xEE));
    vec_store(to + 2 * to_stride, _mm256_shuffle_ps(high01, high23, 0x44));
    vec_store(to + 3 * to_stride, _mm256_shuffle_ps(high01, high23, 0xEE));
  }
}

/* ---- Integers ---- */

enum { DOT_ROWS = 0, WIDE_DOT_ROWS = 4, DOT_PANELS = 1, DOT_BIAS = 0 };

typedef int32_t vec_int __attribute__((vector_size(sizeof(vec))));

MS_INLINE vec_int vec_load_bytes(const uint8_t *p) {
  return (vec_int)_mm256_cvtepu8_epi32(_mm_loadl_epi64((const __m128i *)(const void *)p));
}

MS_INLINE void vec_store_bytes(uint8_t *p, vec_int x) {
  __m256i fours = _mm256_shuffle_epi8((__m256i)x, _mm256_set1_epi32(0x0C080400));
  __m128i low = _mm256_castsi256_si128(fours), high = _mm256_extracti128_si256(fours, 1);
  _mm_storel_epi64((__m128i *)(void *)p, _mm_unpacklo_epi32(low, high));
}

MS_INLINE int vec_has_dot(void) { return 0; }
MS_INLINE vec_int vec_dot(vec_int sum, vec_int bytes, int32_t four) {
  return (void)bytes, (void)four, sum;
}

/* In 16 bits, as vpmaddubsw would saturate. */
MS_INLINE vec_int vec_dot_wide(vec_int sum, vec_int bytes, int32_t even, int32_t odd) {
  __m256i low = _mm256_madd_epi16((__m256i)(bytes & 0x00FF00FF), _mm256_set1_epi32(even));
  __m256i high = _mm256_madd_epi16(_mm256_srli_epi16((__m256i)bytes, 8), _mm256_set1_epi32(odd));
  sum += (vec_int)_mm256_add_epi32(low, high);
  VEC_PIN(sum);
  return sum;
}
