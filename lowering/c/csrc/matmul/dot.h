/* The integer product: rows of signed bytes by a quantised matrix.
 *
 * The depth is cut into spans, within which both sides keep their scales. With p and q for the two
 * sides' integers, and y and z for their zero points, a span's sum is exact in 32 bits:
 *
 *   sum (p - y)(q - z) = sum p q - z sum (p - y) - y sum q
 *
 * The second sum is taken as a row is read, and the third is stored with the weights. Only then is
 * the span scaled, and added to the others in f32. */
#ifndef MS_DOT_H
#define MS_DOT_H

#include "amx.h"
#include "product.h"
#include "quantized.h"
#include "requantize.h"

/* A pass takes up to DOT_SPANS spans, and at most DOT_PASS of the depth unless one span does. */
enum { DOT_SPANS = 8, DOT_PASS = 1024, DOT_WIDTH = DOT_PANELS * PANEL };
enum { DOT_BLOCK = 32, DOT_ROOM = 200 << 10, DOT_TERMS = 7 << 10 };

/* Of a row's span. */
typedef struct {
  int32_t total; /* - sum (p - y) */
  int32_t start; /* that times z if all columns have the same, or else 0 */
  float scale;
} ms_dot_term;

typedef struct {
  _Alignas(CACHE_LINE) float sums[BLOCK_ROWS][BLOCK_WIDTH + PANEL], bias[BLOCK_WIDTH];
  /* Without a dot-product instruction the bytes are widened to 16 bits: the even ones in the first
   * half, and the odd ones in the second. */
  int32_t rows[2 * DOT_ROOM / 4];
  int32_t strip[DOT_PASS / 4 * DOT_WIDTH]; /* nibbles that several rows will meet, as bytes */
  int32_t totals[DOT_SPANS][AMX_ROWS][DOT_WIDTH]; /* a tile's, before they are scaled */
  float scales[DOT_SPANS][DOT_WIDTH];      /* this pass's tables, made ready for all its tiles */
  int32_t zeros[DOT_SPANS][DOT_WIDTH], column_terms[DOT_SPANS][DOT_WIDTH];
  ms_dot_term terms[DOT_TERMS]; /* span after span */
} ms_dot_scratch;

/* The left-hand matrix, of which the scratch memory holds `most_rows` at a time. */
typedef struct {
  int64_t depth, span, spans, pitch, most_rows;
  int per_block, has_dot;
  float scale; /* unless `per_block`, where each span gets its own and `zero` is 0 */
  int32_t zero;
} ms_dot_input;

MS_API ms_dot_input ms_dot_input_for(const ms_quantized *w, int64_t depth, int per_block);

/* The height of the tile that will take a tall block. */
MS_API int64_t ms_dot_tile_rows(const ms_dot_input *a, const ms_quantized *w);

/* Where the caller may put a row's bytes. There is room for a vector more, which both sides may
 * read and write. */
MS_INLINE uint8_t *ms_dot_row(ms_dot_scratch *s, const ms_dot_input *a, int64_t row) {
  return (uint8_t *)(s->rows + row * a->pitch);
}

/* Makes so many rows' bytes ready. Unsigned ones become 128 less, which a->zero must allow for. */
MS_API void ms_dot_take_bytes(ms_dot_scratch *s, const ms_dot_input *a, const ms_quantized *w,
                              int64_t rows, int is_unsigned);
/* Or else quantises a row of floats. */
MS_API void ms_dot_take_floats(ms_dot_scratch *s, const ms_dot_input *a, const ms_quantized *w,
                               int64_t row, const float *x);

/* A block of bytes to requantise into, and its residual. The pitches count bytes. */
typedef struct {
  ms_requantizer grids;
  uint8_t *to;
  const uint8_t *residual;
  intptr_t pitch, residual_pitch;
} ms_dot_bytes;

/* Whether a row has one span, and all rows one scale, and all columns one zero point. */
MS_INLINE int ms_dot_is_whole(const ms_dot_input *a, const ms_quantized *w) {
  return a->spans == 1 && !a->per_block && !w->zeros;
}

/* s->sums = those rows times the block's columns of w, plus s->bias. If the product is whole, and
 * so are the block's panels, they may go to `out` instead. The caller may go on to the columns up
 * to `end`, which are worth fetching. */
MS_API void ms_dot_multiply(ms_dot_scratch *s, const ms_dot_input *a, const ms_quantized *w,
                            ms_block block, int64_t end, const ms_dot_bytes *out);

#endif
