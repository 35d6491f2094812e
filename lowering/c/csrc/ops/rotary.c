/* Rotary position embeddings, along a dense last axis. */
#include "../simd/vec.h"

static void rotary_halves(float *y, const float *x, const float *cos, const float *sin, int64_t n) {
  for (int64_t i = 0, j = n; i < n; i += VEC, j += VEC) {
    int64_t left = n - i;
    vec a = vec_load_upto(x + i, left, 0), b = vec_load_upto(x + j, left, 0);
    vec_store_upto(y + i, left, vec_sub(vec_mul(a, vec_load_upto(cos + i, left, 0)),
                                        vec_mul(b, vec_load_upto(sin + i, left, 0))));
    vec_store_upto(y + j, left, vec_add(vec_mul(b, vec_load_upto(cos + j, left, 0)),
                                        vec_mul(a, vec_load_upto(sin + j, left, 0))));
  }
}

static void rotary_neighbours(float *y, const float *x, const float *cos, const float *sin,
                              int64_t n) {
  for (int64_t i = 0, j = 1; i < 2 * n; i += 2, j += 2) {
    y[i] = x[i] * cos[i] - x[j] * sin[i];
    y[j] = x[j] * cos[j] + x[i] * sin[j];
  }
}

MS_API void ms_rotary(ms_thread *t, const ms_call *call) {
  const ms_tensor *operands = call->operands;
  ms_tensor x = operands[0], cos = operands[1], sin = operands[2], out = operands[3];
  int64_t width = ms_axis_at(x, -1).size, turning = ms_axis_at(cos, -1).size;
  ms_range mine = ms_share(t, ms_count(x, x.layout->rank - 1));
  for (int64_t row = mine.begin; row < mine.end; row++) {
    const float *from = ms_slice(x, 1, row);
    float *to = ms_slice(out, 1, row);
    (call->step->attrs.rotary.interleaved ? rotary_neighbours : rotary_halves)(
        to, from, ms_slice(cos, 1, row), ms_slice(sin, 1, row), turning / 2);
    memcpy(to + turning, from + turning, (width - turning) * sizeof *to);
  }
}
