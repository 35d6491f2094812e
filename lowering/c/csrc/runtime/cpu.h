/* Which vector layers are built, and which of them the CPU can run.
 *
 * The baseline is the best layer that the compiler's target has. On x86-64 a standalone model also
 * holds a copy of the vector kernels for each better layer, and picks one when it starts.
 * -DMS_NO_AVX512 leaves out that layer, and -DMS_PLAIN all but the plain one. */
#ifndef MS_CPU_H
#define MS_CPU_H

#include "base.h"

#if !defined(MS_PLAIN) && defined(__AVX512F__) && defined(__AVX512BW__) && \
    defined(__AVX512DQ__) && defined(__AVX512VL__) && !defined(MS_NO_AVX512)
#define MS_BASELINE_AVX512
#elif !defined(MS_PLAIN) && defined(__AVX2__) && defined(__FMA__) && defined(__F16C__)
#define MS_BASELINE_AVX2
#elif !defined(MS_PLAIN) && defined(__ARM_NEON)
#define MS_BASELINE_NEON
#endif

/* The layers above the baseline. */
#if defined(__x86_64__) && !defined(MS_PLAIN) && !defined(MS_BASELINE_AVX512)
#ifndef MS_BASELINE_AVX2
#define MS_ABOVE_AVX2
#endif
#ifndef MS_NO_AVX512
#define MS_ABOVE_AVX512
#endif
#endif

typedef enum { MS_BASELINE, MS_AVX2, MS_AVX512, MS_VARIANTS } ms_variant;

#define MS_AVX2_FEATURES "avx2,fma,f16c"
#define MS_AVX512_FEATURES "avx2,fma,f16c,avx512f,avx512bw,avx512dq,avx512vl"

/* The best of those that this CPU and its operating system support. */
MS_API ms_variant ms_cpu_variant(void);
/* Its features, as above. None for the baseline. */
MS_API const char *ms_cpu_features(void);
/* Whether a CPU with AVX-512 has its dot products of bytes too. -DMS_NO_VNNI denies it. */
MS_API int ms_cpu_has_vnni(void);
/* The same for AMX and -DMS_NO_AMX. The first call asks Linux to let the process use it. */
MS_API int ms_cpu_has_amx(void);
/* Whether sequential reads are faster left to the hardware prefetcher, as they are on Zen 5. */
MS_API int ms_cpu_prefetches_streams(void);

/* Older assemblers do not know its instructions. */
#if defined(__x86_64__) && defined(__linux__) && (__GNUC__ >= 11 || __clang_major__ >= 12) && \
    !defined(MS_NO_AMX) && !defined(MS_NO_VNNI)
#define MS_MAY_HAVE_AMX
#endif

/* The functions between these two may use more instructions than the compiler's target has. */
#define MS_PRAGMA(...) _Pragma(#__VA_ARGS__)
#ifdef __clang__
#define MS_BEGIN_TARGET(features) \
  MS_PRAGMA(clang attribute push(__attribute__((target(features))), apply_to = function))
#define MS_END_TARGET MS_PRAGMA(clang attribute pop)
#else
#define MS_BEGIN_TARGET(features) MS_PRAGMA(GCC push_options) MS_PRAGMA(GCC target(features))
#define MS_END_TARGET MS_PRAGMA(GCC pop_options)
#endif

#endif
