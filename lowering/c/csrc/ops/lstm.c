/* The steps of an LSTM. The input's share of every gate has been computed beforehand. */
#include "../matmul/product.h"

/* One row of the gates [D, T, B, 4H]. */
static float *lstm_gates(ms_tensor gates, int64_t direction, int64_t time, int64_t row) {
  int64_t steps = ms_axis_at(gates, -3).size, batch = ms_axis_at(gates, -2).size;
  return ms_slice(gates, 1, (direction * steps + time) * batch + row);
}

static void lstm_cell(float *gates, const float *bias, float *h, float *c, int64_t n) {
  if (bias) ms_finish(gates, gates, 4 * n, (ms_epilogue){.bias = bias, .residual = bias + 4 * n});
  float *in = gates, *out = gates + n, *forget = gates + 2 * n, *candidate = gates + 3 * n;
  ms_sigmoid(gates, gates, 3 * n);
  ms_tanh(candidate, candidate, n);
  ms_finish(in, in, n, (ms_epilogue){.gate = candidate});
  ms_finish(c, c, n, (ms_epilogue){.gate = forget, .residual = in});
  ms_tanh(h, c, n);
  ms_finish(h, h, n, (ms_epilogue){.gate = out});
}

MS_API void ms_lstm(ms_thread *t, const ms_call *call) {
  const ms_tensor *x = call->operands;
  ms_tensor gates = x[0], recurrence = x[1], bias = x[2], h = x[3], c = x[4], out = x[5];
  int reverse = call->step->attrs.lstm.reverse;
  ms_product_scratch *s = t->scratch;
  int64_t steps = ms_count(out, 1), directions = ms_count(h, 1);
  int64_t batch = ms_axis_at(h, -2).size, n = ms_axis_at(h, -1).size;
  ms_range mine = ms_share(t, directions * batch);
  for (int64_t step = 0; step < steps; step++) {
    int64_t times[] = {reverse ? steps - 1 - step : step, steps - 1 - step};
    if (step) ms_barrier(t);
    for (ms_block block; ms_next_block(t, directions, batch, 4 * n, BLOCK_ROWS, &block);) {
      int64_t d = block.batch;
      for (int64_t i = 0; i < block.height; i++)
        s->out[i] = lstm_gates(gates, d, times[d], block.row + i) + block.column;
      ms_matrix states = {ms_slice(h, 2, d), n, 1};
      ms_multiply_matrix(s, block, states, ms_panels_of(recurrence, d, 0),
                         (ms_block_epilogue){.residual = s->out});
    }
    ms_barrier(t);
    for (int64_t i = mine.begin; i < mine.end; i++) {
      int64_t d = i / batch;
      float *state = ms_slice(h, 1, i);
      lstm_cell(lstm_gates(gates, d, times[d], i % batch),
                bias.layout ? ms_slice(bias, 1, d) : NULL, state, ms_slice(c, 1, i), n);
      memcpy(ms_slice(out, 1, times[d] * directions * batch + i), state, n * sizeof *state);
    }
  }
}
