/* Intel's matrix unit, which multiplies 16 rows of bytes by a panel in one instruction. */
#ifndef MS_AMX_H
#define MS_AMX_H

#include "tile.h"

enum { AMX_ROWS = 16, AMX_PANELS = 4 };

#ifdef MS_MAY_HAVE_AMX

/* Registers 0 to 3 hold sums, 4 the rows, and the others panels. Each step is `depth` deep. */
MS_INLINE void amx_begin(int depth) {
  struct {
    uint8_t palette, unused[15];
    uint16_t bytes[16];
    uint8_t rows[16];
  } shapes = {1, {0}, {64, 64, 64, 64, depth, 64, 64, 64},
              {16, 16, 16, 16, 16, depth / 4, depth / 4, depth / 4}};
  __asm__ volatile("ldtilecfg %0" : : "m"(shapes));
}

MS_INLINE void amx_end(void) { __asm__ volatile("tilerelease"); }

#define AMX_LOAD(tile, p, pitch) \
  __asm__ volatile("tileloadd (%0,%1), %%tmm" #tile : : "r"(p), "r"((intptr_t)(pitch)) : "memory")
#define AMX_STORE(tile, p, pitch) \
  __asm__ volatile("tilestored %%tmm" #tile ", (%0,%1)" \
                   : : "r"(p), "r"((intptr_t)(pitch)) : "memory")
#define AMX_DOT(sums, panel) __asm__ volatile("tdpbsud %tmm" #panel ", %tmm4, %tmm" #sums)

MS_INLINE void amx_clear(void) {
  __asm__ volatile("tilezero %tmm0; tilezero %tmm1; tilezero %tmm2; tilezero %tmm3");
}

/* One step. The rows are `pitch` bytes apart, and the panels `stride`. */
MS_INLINE void amx_accumulate(const char *x, intptr_t pitch, const char *words, intptr_t stride) {
  AMX_LOAD(4, x, pitch);
  AMX_LOAD(5, words, 64);
  AMX_DOT(0, 5);
  AMX_LOAD(6, words + stride, 64);
  AMX_DOT(1, 6);
  AMX_LOAD(7, words + 2 * stride, 64);
  AMX_DOT(2, 7);
  AMX_LOAD(5, words + 3 * stride, 64);
  AMX_DOT(3, 5);
}

MS_INLINE void amx_store(int32_t *to) {
  AMX_STORE(0, to, 4 * AMX_PANELS * PANEL);
  AMX_STORE(1, to + PANEL, 4 * AMX_PANELS * PANEL);
  AMX_STORE(2, to + 2 * PANEL, 4 * AMX_PANELS * PANEL);
  AMX_STORE(3, to + 3 * PANEL, 4 * AMX_PANELS * PANEL);
}

#endif

#endif
