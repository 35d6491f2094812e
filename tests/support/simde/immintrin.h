/* Stands in for <immintrin.h>, so that vec_avx512.h runs on a CPU without AVX-512. Build with this
 * folder on the include path, and with the macros that select that layer defined by hand. */
#ifdef MS_INSIDE_SIMDE
#include_next <immintrin.h>
#else
#define MS_INSIDE_SIMDE
#define MS_EMULATED_INTRINSICS

/* SIMDe must see what the CPU really has. */
#undef __AVX512F__
#undef __AVX512BW__
#undef __AVX512DQ__
#undef __AVX512VL__
#define SIMDE_ENABLE_NATIVE_ALIASES
#include <simde/x86/avx512.h>

#define __m512 simde__m512
#define __m512i simde__m512i
#define __mmask16 simde__mmask16

/* SIMDe 0.7 gives this alias the wrong number of arguments. */
#undef _mm512_madd_epi16
#define _mm512_madd_epi16 simde_mm512_madd_epi16

/* It lacks the rest. */

#ifndef _mm512_mask_loadu_ps
#define _mm512_mask_loadu_ps emulated_mask_load
static inline simde__m512 emulated_mask_load(simde__m512 rest, unsigned mask, const float *p) {
  float lanes[16];
  simde_mm512_storeu_ps(lanes, rest);
  for (int i = 0; mask; i++, mask >>= 1)
    if (mask & 1) lanes[i] = p[i];
  return simde_mm512_loadu_ps(lanes);
}
#endif

#ifndef _mm512_mask_storeu_ps
#define _mm512_mask_storeu_ps emulated_mask_store
static inline void emulated_mask_store(float *p, unsigned mask, simde__m512 x) {
  float lanes[16];
  simde_mm512_storeu_ps(lanes, x);
  for (int i = 0; mask; i++, mask >>= 1)
    if (mask & 1) p[i] = lanes[i];
}
#endif

#ifndef _mm512_cvtepu16_epi32
#define _mm512_cvtepu16_epi32 emulated_widen
static inline simde__m512i emulated_widen(simde__m256i x) {
  uint16_t narrow[16];
  uint32_t wide[16];
  memcpy(narrow, &x, sizeof x);
  for (int i = 0; i < 16; i++) wide[i] = narrow[i];
  return simde_mm512_loadu_si512(wide);
}
#endif

#ifndef _mm512_cvtepu8_epi32
#define _mm512_cvtepu8_epi32 emulated_widen_bytes
static inline simde__m512i emulated_widen_bytes(simde__m128i x) {
  uint32_t wide[16];
  for (int i = 0; i < 16; i++) wide[i] = ((const uint8_t *)&x)[i];
  return simde_mm512_loadu_si512(wide);
}
#endif

#ifndef _mm512_cvtepi32_epi8
#define _mm512_cvtepi32_epi8 emulated_narrow
static inline simde__m128i emulated_narrow(simde__m512i x) {
  uint8_t narrow[16];
  for (int i = 0; i < 16; i++) narrow[i] = ((const uint8_t *)&x)[4 * i];
  return simde_mm_loadu_si128((const void *)narrow);
}
#endif

#ifndef _mm512_cvtph_ps
#define _mm512_cvtph_ps emulated_from_f16
static inline simde__m512 emulated_from_f16(simde__m256i x) {
  float lanes[16];
  _mm256_storeu_ps(lanes, _mm256_cvtph_ps(_mm256_castsi256_si128(x)));
  _mm256_storeu_ps(lanes + 8, _mm256_cvtph_ps(_mm256_extracti128_si256(x, 1)));
  return simde_mm512_loadu_ps(lanes);
}
#endif

#ifndef _mm_test_epi8_mask
#define _mm_test_epi8_mask(a, b) \
  ((simde__mmask16)~simde_mm_movemask_epi8( \
      simde_mm_cmpeq_epi8(simde_mm_and_si128(a, b), simde_mm_setzero_si128())))
#endif

static inline float emulated_reduce(simde__m512 x, int is_max) {
  float lanes[16];
  simde_mm512_storeu_ps(lanes, x);
  for (int half = 8; half; half /= 2)
    for (int i = 0; i < half; i++)
      lanes[i] = is_max ? fmaxf(lanes[i], lanes[i + half]) : lanes[i] + lanes[i + half];
  return lanes[0];
}
#ifndef _mm512_reduce_add_ps
#define _mm512_reduce_add_ps(x) emulated_reduce(x, 0)
#endif
#ifndef _mm512_reduce_max_ps
#define _mm512_reduce_max_ps(x) emulated_reduce(x, 1)
#endif

#endif
