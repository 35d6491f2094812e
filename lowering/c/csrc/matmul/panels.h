/* The packed right-hand matrix of a product, in any of the forms that it is stored in. */
#ifndef MS_PANELS_H
#define MS_PANELS_H

#include "quantized.h"

/* A matrix [depth, columns] of f32, f16 or bf16, or a quantised one. If `transposed`, the panels are
 * those of its transpose, which they fill. */
typedef struct {
  const char *data;
  ms_type type;
  int bits, transposed;
  int64_t depth, columns;
  const ms_quantized *quantized;
} ms_panels;

/* One of the matrices in b. */
MS_INLINE ms_panels ms_panels_of(ms_tensor b, int64_t index, int transposed) {
  int64_t rows = ms_axis_at(b, -2).size, across = ms_axis_at(b, -3).size * PANEL;
  return (ms_panels){ms_slice(b, 3, index),      b.layout->type,             8 * b.layout->item, transposed,
                     transposed ? across : rows, transposed ? rows : across, NULL};
}

MS_INLINE ms_panels ms_quantized_panels(const ms_quantized *w, int64_t depth, int64_t columns) {
  return (ms_panels){(const char *)w->words, MS_UI32, w->bits, 0, depth, columns, w};
}

/* Where the element (k, column) is stored, for a column that starts a panel. */
MS_INLINE const char *ms_panel_at(const ms_panels *b, int64_t k, int64_t column) {
  int64_t stored = b->quantized ? b->quantized->rows * 32 / b->bits : b->depth;
  int64_t at = b->transposed ? k * b->columns + column * PANEL : column * stored + k * PANEL;
  return b->data + at * b->bits / 8;
}

/* Gives the tile its depth and width of b, from (k, column) on: in place, or else in `buffer`. */
MS_API void ms_load_panels(ms_tile *tile, float *buffer, const ms_panels *b, int64_t k,
                           int64_t column);

/* to = the columns [column, column + width) of a @ b, for one row a, padded to whole panels.
 * b is not quantised. */
MS_API void ms_multiply_row(float *to, const float *a, const ms_panels *b,
                            int64_t column, int64_t width);

#endif
