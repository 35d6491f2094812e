/* What every file of the library, and every program, starts with. */
#ifndef MS_BASE_H
#define MS_BASE_H

#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif

/* a * b + c rounds twice, as in the model. Kernels ask for a fused multiply-add by name. Nothing
 * traps, which GCC must know to vectorise a choice between two results. Its pragma slows it down,
 * so a build that passes both as flags can say so by this macro. */
#if defined(__clang__)
#pragma STDC FP_CONTRACT OFF
#elif defined(__GNUC__) && !defined(MS_HAS_FLOAT_FLAGS)
#pragma GCC optimize("fp-contract=off", "no-trapping-math")
#endif

#include <math.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* A standalone model makes the library private to its file. */
#ifdef MS_STANDALONE
#define MS_API static __attribute__((unused))
#else
#define MS_API
#endif
#define MS_INLINE static inline __attribute__((always_inline, unused))

/* For loops whose count is a constant once they are inlined, and for those unrolled by hand. */
#ifdef __clang__
#define MS_UNROLL _Pragma("clang loop unroll(full)")
#define MS_KEEP_LOOP _Pragma("clang loop unroll(disable)")
#else
#define MS_UNROLL _Pragma("GCC unroll 24")
#define MS_KEEP_LOOP _Pragma("GCC unroll 1")
#endif

/* An unrolled loop of n turns. Given n as the bound, clang keeps some tiles' sums in memory. */
#ifdef __clang__
#define MS_FOR(i, n, most) MS_UNROLL for (int i = 0; i < (most); i++) if (i < (n))
#else
#define MS_FOR(i, n, most) MS_UNROLL for (int i = 0; i < (n); i++)
#endif

/* Hides where a number came from. The compiler would derive more pointers than fit in registers. */
#define MS_PIN(x) __asm__ volatile("" : "+r"(x))
/* Keeps loads and stores on their side. The compiler would load ahead until sums are spilled. */
#define MS_FENCE __asm__ volatile("" ::: "memory")

#endif
