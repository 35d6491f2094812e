/* Asks the CPU for its instruction sets. */
#include "cpu.h"

#ifdef __x86_64__
#include <cpuid.h>
#endif
#ifdef MS_MAY_HAVE_AMX
#include <sys/syscall.h>
#include <unistd.h>
#endif

#if defined(MS_ABOVE_AVX2) || defined(MS_ABOVE_AVX512)
MS_INLINE int cpu_has(unsigned bits, unsigned wanted) { return (bits & wanted) == wanted; }

MS_API ms_variant ms_cpu_variant(void) {
  enum { YMM_STATE = 0x06, ZMM_STATE = 0xE6 };
  unsigned a, b, c, d, saved;
  if (!__get_cpuid(1, &a, &b, &c, &d) || !cpu_has(c, bit_OSXSAVE | bit_AVX | bit_FMA | bit_F16C))
    return MS_BASELINE;
  /* The registers are of use only if the operating system saves them. */
  __asm__ volatile("xgetbv" : "=a"(saved), "=d"(d) : "c"(0));
  if (!__get_cpuid_count(7, 0, &a, &b, &c, &d) || !cpu_has(b, bit_AVX2) ||
      !cpu_has(saved, YMM_STATE))
    return MS_BASELINE;
#ifdef MS_ABOVE_AVX512
  if (cpu_has(b, bit_AVX512F | bit_AVX512BW | bit_AVX512DQ | bit_AVX512VL) &&
      cpu_has(saved, ZMM_STATE))
    return MS_AVX512;
#endif
#ifdef MS_ABOVE_AVX2
  return MS_AVX2;
#else
  return MS_BASELINE;
#endif
}

#else
MS_API ms_variant ms_cpu_variant(void) { return MS_BASELINE; }
#endif

MS_API const char *ms_cpu_features(void) {
  static const char *const features[MS_VARIANTS] = {"", MS_AVX2_FEATURES, MS_AVX512_FEATURES};
  return features[ms_cpu_variant()];
}

/* Asking takes a virtual machine many microseconds, so the answer is kept. */
MS_API int ms_cpu_has_vnni(void) {
#if defined(__x86_64__) && !defined(MS_NO_VNNI)
  static _Atomic int known = -1;
  unsigned a, b, c, d;
  if (known < 0) known = __get_cpuid_count(7, 0, &a, &b, &c, &d) && c & bit_AVX512VNNI;
  return known;
#else
  return 0;
#endif
}

MS_API int ms_cpu_has_amx(void) {
#ifdef MS_MAY_HAVE_AMX
  enum { TILES_AND_BYTES = 3 << 24, REQUEST_PERMISSION = 0x1023, TILE_DATA = 18 };
  static _Atomic int known = -1;
  unsigned a, b, c, d;
  if (known < 0)
    known = __get_cpuid_count(7, 0, &a, &b, &c, &d) && (d & TILES_AND_BYTES) == TILES_AND_BYTES &&
            syscall(SYS_arch_prctl, REQUEST_PERMISSION, TILE_DATA) == 0;
  return known;
#else
  return 0;
#endif
}

MS_API int ms_cpu_prefetches_streams(void) {
#ifdef __x86_64__
  enum { ZEN_5 = 0x1A };
  static _Atomic int known = -1;
  unsigned vendor, version, unused[3];
  if (known < 0) {
    __cpuid(0, unused[0], vendor, unused[1], unused[2]);
    __cpuid(1, version, unused[0], unused[1], unused[2]);
    unsigned family = (version >> 8 & 0xF) + (version >> 20 & 0xFF);
    known = vendor == signature_AMD_ebx && family == ZEN_5;
  }
  return known;
#else
  return 0;
#endif
}
