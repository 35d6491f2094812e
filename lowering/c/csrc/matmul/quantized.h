/* A quantised matrix, as the kernel dialect's QuantizedOp describes it. */
#ifndef MS_QUANTIZED_H
#define MS_QUANTIZED_H

#include "tile.h"

/* `words` has `rows` rows in each panel, and the tables have `blocks`. */
typedef struct {
  const int32_t *words, *sums;
  const void *scales;
  const uint8_t *zeros;
  const float *offsets;
  int64_t rows, blocks, block;
  int bits, zero, has_f16_scales;
} ms_quantized;

/* One of the matrices in the operands from x on: words, scales, zeros and offsets. */
MS_INLINE ms_quantized ms_quantized_of(const ms_tensor *x, const ms_quantized_attrs *attrs,
                                       int64_t index) {
  return (ms_quantized){.words = ms_slice(x[0], 3, index),
                        .scales = ms_slice(x[1], 3, index),
                        .zeros = x[2].layout ? ms_slice(x[2], 3, index) : NULL,
                        .offsets = x[3].layout ? ms_slice(x[3], 3, index) : NULL,
                        .rows = ms_axis_at(x[0], -2).size,
                        .blocks = ms_axis_at(x[1], -2).size,
                        .block = attrs->block,
                        .bits = attrs->bits,
                        .zero = attrs->zero,
                        .has_f16_scales = x[1].layout->type == MS_F16};
}

/* Where the tables have that block of a column. */
MS_INLINE int64_t ms_entry(const ms_quantized *w, int64_t block, int64_t column) {
  return ((column & -PANEL) * w->blocks + block * PANEL) + (column & (PANEL - 1));
}

MS_INLINE vec ms_load_scales(const ms_quantized *w, int64_t entry) {
  return w->has_f16_scales ? vec_load_f16((const uint16_t *)w->scales + entry)
                           : vec_load((const float *)w->scales + entry);
}

/* How far the i-th integer of a word is from its lowest bit. */
MS_INLINE int ms_shift_of(int i) { return i % 4 * 8 + i / 4 * 4; }

#endif
