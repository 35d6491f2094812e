/* The blocked product under ms_matmul and the convolutions, and its epilogue.
 *
 * A task is a block of rows by a group of panels. For each BLOCK_DEPTH columns of a, which stay in
 * L2, it runs a strip of panels down the block while the next strip is fetched. A strip is as wide
 * as the tile, or as fills half of L1. Sums build up in a buffer whose rows are not a power of two
 * apart. The last pass writes the result, with as much of the epilogue as the tile can apply in
 * registers. */
#ifndef MS_PRODUCT_H
#define MS_PRODUCT_H

#include "../simd/functions.h"
#include "panels.h"

enum { STRIP_ROOM = TILE_PANELS * PANEL * BLOCK_DEPTH, BLOCK_WIDTH = BLOCK_PANELS * PANEL };
_Static_assert(STRIP_ROOM * sizeof(float) >= L1_BYTES / 2, "a shallow strip does not fit");

/* last(activation(x + bias) * gate + residual), without the parts that are NULL. */
typedef struct {
  const float *bias, *gate, *residual;
  ms_function *activation, *last;
} ms_epilogue;

/* y = the epilogue of n sums x, which it overwrites. y may be x. */
MS_API void ms_finish(float *y, float *x, int64_t n, ms_epilogue e);

/* The ceiling of a function that is a clamp from 0, which registers can apply. Otherwise 0. */
MS_INLINE float ms_ceiling(ms_function *f) {
  return f == ms_relu ? INFINITY : f == ms_relu6 ? 6 : 0;
}

/* The same for a block, whose gate and residual are lists of rows. */
typedef struct {
  const float *bias;
  float *const *gate, *const *residual;
  ms_function *activation, *last;
} ms_block_epilogue;

typedef struct {
  float sums[BLOCK_ROWS][BLOCK_WIDTH + PANEL], strip[STRIP_ROOM];
  /* The caller's: where each row of the block starts in the result, and room for those lists. */
  float *out[BLOCK_ROWS], *gate[BLOCK_ROWS], *residual[BLOCK_ROWS];
  const float *a[BLOCK_ROWS];
  float *partial[BLOCK_ROWS];
  /* The reader's. It is last, so that one which copies nothing can put it to another use. */
  _Alignas(MS_ALIGN) float rows[BLOCK_ROWS][BLOCK_DEPTH + PANEL];
} ms_product_scratch;
_Static_assert(sizeof(ms_product_scratch) <= MS_SCRATCH, "the scratch memory is too small");

/* One task: some rows and columns of one of the results. */
typedef struct {
  int64_t batch, row, height, column, width;
} ms_block;

/* Takes one of so many tasks, or -1 if none is left. Each thread starts with its own share, whose
 * rows it has most likely written itself, and then helps the others, as cores can differ in speed.
 * `end` gets the end of that share, which has `extra` tasks more from there on. */
MS_API int64_t ms_take_task(ms_thread *t, int64_t tasks, int extra, int64_t *end);

/* Takes this thread's next block of `batches` results of rows by columns; 0 if none is left. */
MS_API int ms_next_block(ms_thread *t, int64_t batches, int64_t rows, int64_t columns,
                         int64_t most_height, ms_block *block);

/* The depth of each pass, if they are to be even, whole panels, and no deeper than `most`. */
MS_INLINE int64_t ms_pass_depth(int64_t depth, int64_t most) {
  return ms_padded(ms_ceil_div(depth, ms_ceil_div(depth, most)));
}

/* One pass: runs the tile, which has its depth and its lists, over a block and the rows of b from
 * k on. `after` is the panel that the caller will need next. */
MS_API void ms_multiply_pass(ms_tile tile, ms_block block, const ms_panels *b, int64_t k,
                             const char *after, float strip[STRIP_ROOM]);

/* Points s->a at the columns [k, k + span) of the block's rows of the matrix a: where they lie, or
 * else in s->rows, which have room for a vector more. */
typedef void ms_reader(ms_product_scratch *s, const void *a, ms_block block, int64_t k,
                       int64_t span);

/* s->out = the epilogue of that block of a @ b. */
MS_API void ms_multiply(ms_product_scratch *s, ms_block block, ms_reader *read, const void *a,
                        ms_panels b, ms_block_epilogue e);

/* The same for a matrix in memory. */
typedef struct {
  const float *data;
  int64_t row_stride, column_stride;
} ms_matrix;
MS_API void ms_multiply_matrix(ms_product_scratch *s, ms_block block, ms_matrix a, ms_panels b,
                               ms_block_epilogue e);

#endif
