/* The matrix product, with its epilogue. */
#include "product.h"

/* Lists where each row of the block starts in x, if x is present. A batch has `rows` rows. */
static float **matmul_rows(float **list, ms_tensor x, ms_block block, int64_t rows) {
  if (!x.layout) return NULL;
  for (int64_t i = 0, first = block.batch * rows + block.row; i < block.height; i++)
    list[i] = (float *)ms_slice(x, 1, first + i) + block.column;
  return list;
}

MS_API void ms_matmul(ms_thread *t, const ms_call *call) {
  const ms_tensor *x = call->operands;
  ms_tensor a = x[0], b = x[1], bias = x[2], gate = x[3], residual = x[4], out = x[5];
  ms_function *activation = call->layer->functions[call->step->attrs.matmul.activation];
  int transposed = call->step->attrs.matmul.transposed;
  ms_product_scratch *s = t->scratch;
  ms_axis rows = ms_axis_at(a, -2), depth = ms_axis_at(a, -1);
  int64_t batches = ms_count(out, out.layout->rank - 2), columns = ms_axis_at(out, -1).size;
  for (ms_block block; ms_next_block(t, batches, rows.size, columns, BLOCK_ROWS, &block);) {
    matmul_rows(s->out, out, block, rows.size);
    ms_block_epilogue e = {.bias = ms_optional(bias, block.column),
                           .gate = matmul_rows(s->gate, gate, block, rows.size),
                           .residual = matmul_rows(s->residual, residual, block, rows.size),
                           .activation = activation};
    ms_matrix matrix = {ms_slice(a, 2, block.batch), rows.stride, depth.stride};
    ms_multiply_matrix(s, block, matrix, ms_panels_of(b, block.batch, transposed), e);
  }
}
