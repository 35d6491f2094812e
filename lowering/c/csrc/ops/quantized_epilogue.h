/* What becomes of a quantised product's sums, whether it multiplied floats or integers. */
#ifndef MS_QUANTIZED_EPILOGUE_H
#define MS_QUANTIZED_EPILOGUE_H

#include "../matmul/product.h"
#include "../matmul/requantize.h"

static void quantized_round_and_add(float *y, const uint8_t *residual, int64_t n,
                                    ms_requantizer grids) {
  uint8_t edge[VEC] = {0};
  for (int64_t j = 0; j < n; j += VEC) {
    vec x = vec_load(y + j);
    const uint8_t *bytes = NULL;
    if (grids.residual.is_used)
      bytes = n - j >= VEC ? residual + j : memcpy(edge, residual + j, n - j);
    ms_round_and_add(1, &x, &grids, bytes);
    vec_store(y + j, x);
  }
}

static void quantized_store(uint8_t *bytes, const float *y, int64_t n, ms_quantizer grid) {
  uint8_t edge[VEC];
  for (int64_t j = 0; j < n; j += VEC) {
    vec x = vec_load(y + j);
    ms_store_quantized(1, n - j >= VEC ? bytes + j : edge, &x, &grid);
  }
  if (n % VEC) memcpy(bytes + n - n % VEC, edge, n % VEC);
}

/* The rows of an operand. They are found without a division if they can be. */
typedef struct {
  ms_tensor x;
  int64_t pitch; /* in bytes; -1 says that they are unevenly spaced */
} quantized_rows;

static quantized_rows quantized_rows_of(ms_tensor x) {
  if (!x.layout) return (quantized_rows){x, 0};
  int64_t pitch = 0, rows = 1;
  for (int axis = x.layout->rank - 2; axis >= 0; rows *= x.layout->axes[axis--].size) {
    ms_axis along = x.layout->axes[axis];
    if (rows == 1) pitch = along.stride;
    if (along.size > 1 && along.stride != rows * pitch) pitch = -1;
    if (pitch < 0 && rows > 1) break;
  }
  return (quantized_rows){x, pitch < 0 ? -1 : pitch * x.layout->item};
}

MS_INLINE void *quantized_at(const quantized_rows *r, int64_t row, int64_t column) {
  if (!r->x.layout) return NULL;
  char *start = r->pitch < 0 ? ms_slice(r->x, 1, row) : (char *)r->x.data + row * r->pitch;
  return start + column * r->x.layout->item;
}

/* last(round(activation(x) * gate) + residual), and where it goes. */
typedef struct {
  quantized_rows gates, residuals, out;
  ms_function *activation, *last;
  ms_requantizer grids;
} quantized_epilogue;

static quantized_epilogue quantized_epilogue_of(const ms_call *call, const ms_quantized_attrs *q) {
  const ms_tensor *x = call->operands;
  return (quantized_epilogue){.gates = quantized_rows_of(x[9]),
                              .residuals = quantized_rows_of(x[10]),
                              .out = quantized_rows_of(x[11]),
                              .activation = call->layer->functions[q->activation],
                              .last = call->layer->functions[q->last],
                              .grids = {ms_quantizer_of(q->round_grid),
                                        ms_quantizer_of(q->residual_grid),
                                        ms_quantizer_of(q->out_grid)}};
}

/* Whether it ends in evenly spaced bytes, and has no step but those of its grids. */
MS_INLINE int quantized_only_requantizes(const quantized_epilogue *e) {
  int adds_floats = e->residuals.x.layout && !e->grids.residual.is_used;
  return e->grids.out.is_used && !e->activation && !e->gates.x.layout && !adds_floats && !e->last &&
         e->out.pitch >= 0 && e->residuals.pitch >= 0;
}

/* The block's sums have their bias. It starts at that column of the result. */
static void quantized_finish(const quantized_epilogue *e, float (*sums)[BLOCK_WIDTH + PANEL],
                             ms_block block, int64_t column) {
  int rounds_or_adds = e->grids.round.is_used || e->grids.residual.is_used;
  for (int64_t i = 0, row = block.row, n = block.width; i < block.height; i++, row++) {
    float *y = sums[i], *gate = quantized_at(&e->gates, row, column);
    void *residual = quantized_at(&e->residuals, row, column);
    void *to = quantized_at(&e->out, row, column);
    ms_epilogue rest = {NULL, gate, residual, e->activation, e->last};
    if (rounds_or_adds) {
      ms_finish(y, y, n, (ms_epilogue){.gate = gate, .activation = e->activation});
      quantized_round_and_add(y, residual, n, e->grids);
      if (e->grids.residual.is_used) residual = NULL;
      rest = (ms_epilogue){.residual = residual, .last = e->last};
    }
    ms_finish(e->grids.out.is_used ? y : to, y, n, rest);
    if (e->grids.out.is_used) quantized_store(to, y, n, e->grids.out);
  }
}

#endif
