/* The register tile under every matrix product. */
#ifndef MS_TILE_H
#define MS_TILE_H

#include "../simd/vec.h"

enum { PANEL_VECS = PANEL / VEC, TILE_VECS = TILE_PANELS * PANEL_VECS, CHUNK = 16 };

MS_INLINE int64_t ms_padded(int64_t columns) { return (columns + PANEL - 1) & -PANEL; }

/* How many of the `left` panels to take next, if `most` fit. It avoids leaving a single one, whose
 * few sums could not keep the multipliers busy. */
MS_INLINE int64_t ms_next_panels(int64_t left, int64_t most) {
  return TILE_PANELS > 2 && left == most + 1 ? most - 1 : ms_least(left, most);
}

/* out = clamp(a @ b + partial + bias + residual), without what is NULL.
 *
 * Matrices other than b are lists of rows, so a row can be read or written wherever it lies. */
typedef struct {
  int64_t depth, column, width;
  const float *const *a, *b, *bias;
  int64_t b_stride;                                     /* from one panel to the next */
  float *const *partial, *const *residual, *const *out; /* these and `bias` from `column` on */
  float ceiling;                                        /* unless 0, clamps to [0, ceiling] */
  /* Panels to fetch into the cache meanwhile, `ahead_stride` bytes apart: of each, `lines` cache
   * lines for each CHUNK of the depth. */
  uintptr_t ahead;
  int64_t ahead_stride;
  int lines;
} ms_tile;

/* Computes the rows [first, first + count) of the lists, where count <= TILE_ROWS. */
MS_API void ms_run_tile(const ms_tile *tile, int64_t first, int64_t count);

/* A shallow tile is over so soon that starting it costs a tenth of its time. So those with only a
 * bias and a clamp to apply are swept in one loop, which fetches no panels ahead. */
MS_INLINE int ms_can_sweep(const ms_tile *t) {
  int is_shallow = t->depth <= 64 && t->depth >= TILE_STEPS && t->b_stride == t->depth * PANEL;
  return is_shallow && t->width % PANEL == 0 && t->bias && t->ceiling && !t->partial &&
         !t->residual;
}

/* Computes the first count * TILE_ROWS rows of the lists in that way. */
MS_API void ms_sweep_tiles(const ms_tile *tile, int64_t count);

/* Packs b[depth, columns] into panels. */
MS_API void ms_pack_panels(float *to, const float *b, ms_axis depth, ms_axis columns);

#endif
