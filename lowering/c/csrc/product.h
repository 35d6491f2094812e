/* The blocked product under ms_matmul and the convolutions, and its epilogue.
 *
 * A task is a block of rows by a group of panels. For each DEPTH columns of a, which stay in L2,
 * it runs each panel, which stays in L1, down the block while the next panel is fetched. Sums
 * build up in a buffer whose rows are not a power of two apart. The last pass writes the result,
 * with as much of the epilogue as the tile can apply in registers. */
#ifndef MS_PRODUCT_H
#define MS_PRODUCT_H

#include "panels.h"

enum { DEPTH = 512, BLOCK_ROWS = 144, GROUP = 16 };

/* last(activation(x + bias) * gate + residual), without the parts that are NULL. */
typedef struct {
  const float *bias, *gate, *residual;
  ms_function *activation, *last;
} ms_epilogue;

/* y = the epilogue of n sums x, which it overwrites. y may be x. */
MS_API void ms_finish(float *y, float *x, int64_t n, ms_epilogue e);

/* The same for a block, whose gate and residual are lists of rows. */
typedef struct {
  const float *bias;
  float *const *gate, *const *residual;
  ms_function *activation, *last;
} ms_block_epilogue;

typedef struct {
  /* The caller's: where each row of the block starts in the result, and room for those lists. */
  float *out[BLOCK_ROWS], *gate[BLOCK_ROWS], *residual[BLOCK_ROWS];
  const float *a[BLOCK_ROWS];
  float *partial[BLOCK_ROWS];
  float rows[BLOCK_ROWS][DEPTH + PANEL], sums[BLOCK_ROWS][(GROUP + 1) * PANEL];
  float panel[DEPTH * PANEL];
} ms_product_scratch;
_Static_assert(sizeof(ms_product_scratch) <= MS_SCRATCH, "the scratch memory is too small");

/* One task: some rows and columns of one of the results. */
typedef struct {
  int64_t batch, row, height, column, width;
} ms_block;

/* Takes this thread's next block of `batches` results of rows by columns; 0 if none is left. */
MS_API int ms_next_block(ms_thread *t, int64_t batches, int64_t rows, int64_t columns,
                         ms_block *block);

/* The columns [k, k + span) of one row of the matrix a: where they lie, or else in `buffer`,
 * which has room for a vector more. */
typedef const float *ms_row_reader(float *buffer, const void *a, int64_t row, int64_t k,
                                   int64_t span);

/* A matrix in memory, and its reader. */
typedef struct {
  const float *data;
  int64_t row_stride, column_stride;
} ms_matrix;
MS_API ms_row_reader ms_read_matrix;

/* s->out = the epilogue of that block of a @ b. */
MS_API void ms_multiply(ms_product_scratch *s, ms_block block, ms_row_reader *read, const void *a,
                        ms_panels b, ms_block_epilogue e);

#endif
