/* AVX2's masked moves as plain C, since the sanitizers do not see what the instructions touch. */
#if defined(__AVX2__) && !defined(__AVX512F__)
#define _GNU_SOURCE
#include <immintrin.h>

#define _mm256_maskload_ps checked_mask_load
static inline __m256 checked_mask_load(const float *p, __m256i mask) {
  __m256 x = {0};
  for (int i = 0; i < 8; i++)
    if (((__v8si)mask)[i] < 0) x[i] = p[i];
  return x;
}

#define _mm256_maskstore_ps checked_mask_store
static inline void checked_mask_store(float *p, __m256i mask, __m256 x) {
  for (int i = 0; i < 8; i++)
    if (((__v8si)mask)[i] < 0) p[i] = x[i];
}
#endif
