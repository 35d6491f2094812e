/* The kernels whose weights are quantised. A product with an input of f32 widens them as it reads
 * them, and one with a quantised input sums integers. Both then finish their rows alike. */
#include "../matmul/dot.h"
#include "conv.h"

enum { RANGE_THREADS = 64, OWN_ROWS = 48 };

typedef union {
  ms_product_scratch floats;
  struct {
    ms_dot_scratch dot;
    float ranges[RANGE_THREADS][CACHE_LINE / sizeof(float)];
  };
} quantized_scratch;
_Static_assert(sizeof(quantized_scratch) <= MS_SCRATCH, "the scratch memory is too small");

/* ---- The epilogue ---- */

MS_INLINE vec_int quantized_round(vec x, ms_grid grid) {
  vec steps = vec_mul(x, vec_set(1 / grid.scale));
  if (grid.ties_away) {
    vec y = vec_max(vec_add(steps, vec_set(grid.zero)), vec_set(grid.least));
    y = vec_min(y, vec_set(grid.least + 255));
    return __builtin_convertvector(vec_add(y, vec_copysign(vec_set(0.49999997f), y)), vec_int);
  }
  steps = vec_max(steps, vec_set(grid.least - grid.zero));
  steps = vec_min(steps, vec_set(grid.least + 255 - grid.zero));
  return (vec_int)vec_add(steps, VEC_ROUNDER) - ((vec_int)VEC_ROUNDER - (int32_t)grid.zero);
}

MS_INLINE vec quantized_snapped(vec x, ms_grid grid) {
  return vec_mul(vec_from_int(quantized_round(x, grid) - (int32_t)grid.zero), vec_set(grid.scale));
}

MS_INLINE vec quantized_load(const uint8_t *bytes, ms_grid grid) {
  int32_t flip = -(int32_t)grid.least, zero = (int32_t)grid.zero + flip;
  return vec_mul(vec_from_int((vec_load_bytes(bytes) ^ flip) - zero), vec_set(grid.scale));
}

static void quantized_snap(float *x, int64_t n, ms_grid grid) {
  for (int64_t j = 0; j < n; j += VEC) vec_store(x + j, quantized_snapped(vec_load(x + j), grid));
}

static void quantized_add(float *x, const uint8_t *bytes, int64_t n, ms_grid grid) {
  uint8_t edge[VEC] = {0};
  for (int64_t j = 0; j < n; j += VEC) {
    vec term = quantized_load(n - j >= VEC ? bytes + j : memcpy(edge, bytes + j, n - j), grid);
    vec_store(x + j, vec_add(vec_load(x + j), term));
  }
}

static void quantized_store(uint8_t *bytes, const float *x, int64_t n, ms_grid grid) {
  uint8_t edge[VEC];
  for (int64_t j = 0; j < n; j += VEC)
    vec_store_bytes(n - j >= VEC ? bytes + j : edge, quantized_round(vec_load(x + j), grid));
  if (n % VEC) memcpy(bytes + n - n % VEC, edge, n % VEC);
}

/* The rows of an operand from some column on. They are found without a division if they can be. */
typedef struct {
  ms_tensor x;
  int64_t pitch, skipped; /* in bytes; a pitch of -1 says that they are unevenly spaced */
} quantized_rows;

static quantized_rows quantized_rows_of(ms_tensor x, int64_t column) {
  if (!x.layout) return (quantized_rows){x, 0, 0};
  int64_t pitch = 0, rows = 1;
  for (int axis = x.layout->rank - 2; axis >= 0; rows *= x.layout->axes[axis--].size) {
    ms_axis along = x.layout->axes[axis];
    if (rows == 1) pitch = along.stride;
    if (along.size > 1 && along.stride != rows * pitch) pitch = -1;
    if (pitch < 0 && rows > 1) break;
  }
  return (quantized_rows){x, pitch < 0 ? -1 : pitch * x.layout->item, column * x.layout->item};
}

MS_INLINE void *quantized_row(const quantized_rows *r, int64_t row) {
  if (!r->x.layout) return NULL;
  char *start = r->pitch < 0 ? ms_slice(r->x, 1, row) : (char *)r->x.data + row * r->pitch;
  return start + r->skipped;
}

/* The two commonest epilogues, in one pass over whole vectors, with ties to even. The sums become
 * bytes; if it `adds`, they are first rounded to their grid and added to a residual's bytes. */
MS_INLINE void quantized_to_bytes(int adds, ms_quantized_attrs attrs, quantized_rows residuals,
                                  quantized_rows out, float (*sums)[BLOCK_WIDTH + PANEL],
                                  ms_block block) {
  attrs.round_grid.ties_away = attrs.out_grid.ties_away = 0;
  for (int64_t i = 0; i < block.height; i++) {
    const uint8_t *residual = adds ? quantized_row(&residuals, block.row + i) : NULL;
    uint8_t *to = quantized_row(&out, block.row + i);
    for (int64_t j = 0; j < block.width; j += VEC) {
      vec x = vec_load(sums[i] + j);
      if (adds)
        x = vec_add(quantized_snapped(x, attrs.round_grid),
                    quantized_load(residual + j, attrs.residual_grid));
      vec_store_bytes(to + j, quantized_round(x, attrs.out_grid));
    }
  }
}

/* The block's sums have their bias. It starts at that column of the result. */
static void quantized_finish(const ms_call *call, const ms_quantized_attrs *attrs,
                             float (*sums)[BLOCK_WIDTH + PANEL], ms_block block, int64_t column) {
  const ms_tensor *x = call->operands;
  quantized_rows gates = quantized_rows_of(x[9], column), out = quantized_rows_of(x[11], column);
  quantized_rows residuals = quantized_rows_of(x[10], column);
  ms_function *activation = call->layer->functions[attrs->activation];
  ms_function *last = call->layer->functions[attrs->last];
  int has_grid = attrs->round_grid.scale || attrs->residual_grid.scale || attrs->out_grid.scale;

  int is_plain = !activation && !gates.x.layout && !last && block.width % VEC == 0;
  if (is_plain && attrs->out_grid.scale && !attrs->out_grid.ties_away) {
    ms_grid round = attrs->round_grid;
    if (!round.scale && !residuals.x.layout) {
      quantized_to_bytes(0, *attrs, residuals, out, sums, block);
      return;
    }
    if (round.scale && !round.ties_away && attrs->residual_grid.scale) {
      quantized_to_bytes(1, *attrs, residuals, out, sums, block);
      return;
    }
  }
  for (int64_t i = 0, row = block.row, n = block.width; i < block.height; i++, row++) {
    float *y = sums[i], *gate = quantized_row(&gates, row);
    void *residual = quantized_row(&residuals, row), *to = quantized_row(&out, row);
    if (!has_grid) {
      ms_finish(to, y, n, (ms_epilogue){NULL, gate, residual, activation, last});
      continue;
    }
    if (activation || gate) ms_finish(y, y, n, (ms_epilogue){NULL, gate, NULL, activation, NULL});
    if (attrs->round_grid.scale) quantized_snap(y, n, attrs->round_grid);
    if (attrs->residual_grid.scale) quantized_add(y, residual, n, attrs->residual_grid);
    ms_epilogue rest = {.residual = attrs->residual_grid.scale ? NULL : residual, .last = last};
    if (!attrs->out_grid.scale || rest.residual || last)
      ms_finish(attrs->out_grid.scale ? y : to, y, n, rest);
    if (attrs->out_grid.scale) quantized_store(to, y, n, attrs->out_grid);
  }
}

/* ---- The input ---- */

/* Gives `a` the scale and the zero point of ms.dynamic_quantize, for signed bytes. */
static void quantized_measure(ms_thread *t, ms_dot_input *a, ms_tensor x) {
  quantized_scratch *shared = t->shared;
  int64_t parts = ms_least(t->count, RANGE_THREADS), rows = ms_axis_at(x, -2).size;
  if (t->id < parts) {
    vec lows = vec_set(0), highs = lows, nans = lows;
    ms_range mine = ms_part(rows, parts, t->id);
    for (int64_t row = mine.begin; row < mine.end; row++) {
      const float *from = ms_slice(x, 1, row);
      for (int64_t k = 0; k < a->depth; k += VEC) {
        vec value = vec_load_upto(from + k, a->depth - k, 0);
        lows = vec_min(value, lows), highs = vec_max(value, highs);
        nans = vec_if_less(vec_abs(value), vec_set(INFINITY), nans, vec_set(NAN));
      }
    }
    float *range = shared->ranges[t->id];
    range[0] = vec_greatest(vec_abs(lows)), range[1] = vec_greatest(highs);
    range[2] = vec_total(nans);
  }
  ms_barrier(t);
  float below = 0, above = 0, nan = 0;
  for (int64_t i = 0; i < parts; i++) {
    below = fmaxf(below, shared->ranges[i][0]), above = fmaxf(above, shared->ranges[i][1]);
    nan += shared->ranges[i][2];
  }
  a->scale = (below + above ? (below + above) / 255 : 1) + nan;
  a->zero = (int32_t)ms_quantize(below / a->scale, 0, 0, 255, 0) - 128;
}

/* Copies what the window covers at one pixel. Padding stands for the real 0. */
static void quantized_gather_window(uint8_t *to, const ms_conv_group *group, const uint8_t *image,
                                    int zero, int64_t row, int64_t column) {
  const ms_images *x = &group->x;
  int in_one_piece = group->taps_touch && ms_avoids_padding(&x->across, column, column);
  int64_t taps = in_one_piece ? x->across.taps : 1, n = taps * group->depth;
  for (int64_t i = 0; i < x->down.taps; i++) {
    for (int64_t j = 0, h = ms_tap(&x->down, row, i); j < x->across.taps; j += taps, to += n) {
      int64_t w = ms_tap(&x->across, column, j);
      if (ms_is_inside(&x->down, h) && ms_is_inside(&x->across, w))
        memcpy(to, image + (h * x->across.size + w) * x->pitch, n);
      else
        memset(to, zero, n);
    }
  }
}

/* The same for the block. Away from the borders and the image's end, it goes by whole vectors. */
static void quantized_gather_windows(ms_dot_scratch *s, const ms_dot_input *a,
                                     const ms_conv_group *group, const uint8_t *images, int zero,
                                     ms_block block) {
  const ms_images x = group->x;
  int64_t line = block.row / x.across.steps, column = block.row % x.across.steps;
  int64_t row = line % x.down.steps, line_bytes = x.across.size * x.pitch;
  int64_t n = x.across.taps * group->depth, step = x.down.dilation * line_bytes;
  int64_t room = x.down.size * line_bytes - (x.down.taps - 1) * step - n - (int)sizeof(vec);
  const uint8_t *image = images + line / x.down.steps * x.down.size * line_bytes;
  for (int64_t pixel = 0; pixel < block.height; pixel++) {
    uint8_t *to = ms_dot_row(s, a, pixel);
    int64_t at = ms_tap(&x.down, row, 0) * line_bytes + ms_tap(&x.across, column, 0) * x.pitch;
    if (group->taps_touch && at >= 0 && at <= room && ms_avoids_padding(&x.across, column, column))
      for (int64_t i = 0; i < x.down.taps; i++, to += n, at += step)
        for (int64_t c = 0; c < n; c += sizeof(vec)) memcpy(to + c, image + at + c, sizeof(vec));
    else
      quantized_gather_window(to, group, image, zero, row, column);
    if (++column < x.across.steps) continue;
    column = 0;
    if (++row == x.down.steps) row = 0, image += x.down.size * line_bytes;
  }
}

/* ---- The products ---- */

/* `window` is NULL for a product of matrices. */
typedef struct {
  const ms_call *call;
  const ms_quantized_attrs *attrs;
  const ms_conv_group *window;
  int64_t groups, rows, depth, columns;
} quantized_product;

static void quantized_with_floats(ms_thread *t, const quantized_product *p) {
  const ms_tensor *x = p->call->operands;
  ms_product_scratch *s = t->scratch;
  for (int64_t i = 0; i < BLOCK_ROWS; i++) s->out[i] = s->sums[i];
  for (ms_block block; ms_next_block(t, p->groups, p->rows, p->columns, BLOCK_ROWS, &block);) {
    ms_quantized w = ms_quantized_of(x + 1, p->attrs, block.batch);
    int64_t column = block.batch * p->columns + block.column;
    ms_block_epilogue e = {.bias = ms_optional(x[8], column)};
    ms_panels b = ms_quantized_panels(&w, p->depth, p->columns);
    if (p->window)
      ms_convolve_block(s, block, *p->window, b, e);
    else
      ms_multiply_matrix(s, block, (ms_matrix){x[0].data, ms_axis_at(x[0], -2).stride, 1}, b, e);
    quantized_finish(p->call, p->attrs, s->sums, block, column);
  }
}

/* Takes this thread's next rows, with all the columns that it is to take them through.
 *
 * Making rows ready is a good part of the work, so where there are enough each thread has its own.
 * A single row is bound by memory, which is read fastest in one long piece. */
static int quantized_next(ms_thread *t, const quantized_product *p, int64_t most, ms_block *task) {
  if (p->groups > 1 || (p->rows > 1 && p->rows < OWN_ROWS * t->count))
    return ms_next_block(t, p->groups, p->rows, p->columns, most, task);
  if (p->rows == 1) {
    ms_range mine = ms_share(t, ms_ceil_div(p->columns, PANEL));
    int is_first = !task->height;
    *task = (ms_block){0, 0, 1, mine.begin * PANEL, 0};
    task->width = ms_least(mine.end * PANEL, p->columns) - task->column;
    return is_first && task->width > 0;
  }
  int64_t unit = most < AMX_ROWS ? 1 : AMX_ROWS, units = ms_ceil_div(p->rows, unit);
  int64_t tasks = ms_ceil_div(units, most / unit * t->count) * t->count, next = ms_next_task(t, 0);
  ms_range down = ms_part(units, tasks, next);
  *task = (ms_block){0, down.begin * unit, 0, 0, p->columns};
  task->height = ms_least(down.end * unit, p->rows) - task->row;
  return next < tasks;
}

static void quantized_take_rows(ms_dot_scratch *s, const ms_dot_input *a, const ms_quantized *w,
                                const quantized_product *p, ms_block block) {
  const ms_tensor *x = p->call->operands;
  ms_type type = x[0].layout->type;
  if (p->window) {
    const uint8_t *images = (const uint8_t *)x[0].data + block.batch * p->window->depth;
    quantized_gather_windows(s, a, p->window, images, *(const uint8_t *)x[7].data, block);
  }
  for (int64_t i = 0; i < block.height; i++) {
    const void *row = p->window ? NULL : ms_slice(x[0], 1, block.row + i);
    if (type == MS_F32) {
      ms_dot_take_floats(s, a, w, i, row);
      continue;
    }
    if (row) memcpy(ms_dot_row(s, a, i), row, a->depth);
    ms_dot_take_bytes(s, a, w, i, type == MS_UI8);
  }
}

static void quantized_with_integers(ms_thread *t, const quantized_product *p) {
  const ms_tensor *x = p->call->operands;
  ms_dot_scratch *s = t->scratch;
  ms_quantized w = ms_quantized_of(x + 1, p->attrs, 0);
  ms_dot_input a = ms_dot_input_for(&w, p->depth, p->attrs->quantize_input == MS_PER_BLOCK);
  if (x[7].layout) {
    a.scale = *(const float *)x[6].data;
    a.zero = (*(const uint8_t *)x[7].data ^ (x[7].layout->type == MS_UI8 ? 0 : 128)) - 128;
  }
  if (p->attrs->quantize_input == MS_PER_TENSOR) quantized_measure(t, &a, x[0]);

  for (ms_block task = {0}, held = {0}; quantized_next(t, p, a.most_rows, &task);) {
    w = ms_quantized_of(x + 1, p->attrs, task.batch);
    w.sums = x[5].layout ? ms_slice(x[5], 3, task.batch) : NULL;
    if (task.batch != held.batch || task.row != held.row || task.height > held.height)
      quantized_take_rows(s, &a, &w, p, held = task);
    ms_block block = task;
    for (int64_t end = task.column + task.width; block.column < end; block.column += BLOCK_WIDTH) {
      int64_t column = block.batch * p->columns + block.column;
      block.width = ms_least(end - block.column, BLOCK_WIDTH);
      for (int64_t j = 0; j < ms_padded(block.width); j += VEC) {
        const float *bias = ms_optional(x[8], column + ms_least(j, block.width));
        vec_store(s->bias + j, bias ? vec_load_upto(bias, block.width - j, 0) : vec_set(0));
      }
      ms_dot_multiply(s, &a, &w, block, p->rows > 1 ? p->columns : end);
      quantized_finish(p->call, p->attrs, s->sums, block, column);
    }
  }
}

static void quantized_run(ms_thread *t, quantized_product p) {
  int is_float = p.call->operands[0].layout->type == MS_F32 && !p.attrs->quantize_input;
  (is_float ? quantized_with_floats : quantized_with_integers)(t, &p);
}

MS_API void ms_quantized_matmul(ms_thread *t, const ms_call *call) {
  ms_tensor a = call->operands[0], out = call->operands[11];
  quantized_run(t, (quantized_product){call, &call->step->attrs.quantized_matmul, NULL, 1,
                                       ms_count(a, 1), ms_axis_at(a, -1).size,
                                       ms_axis_at(out, -1).size});
}

MS_API void ms_quantized_conv2d(ms_thread *t, const ms_call *call) {
  const ms_quantized_attrs *q = &call->step->attrs.quantized_conv2d;
  ms_window_attrs window = {q->taps_h,     q->taps_w, q->stride_h, q->stride_w, q->dilation_h,
                            q->dilation_w, q->top,    q->left,     MS_NONE,     MS_NONE};
  ms_tensor out = call->operands[11];
  int64_t groups = ms_count(call->operands[1], 1);
  ms_conv_group group = ms_conv_group_of(ms_images_of(call->operands[0], out, &window), groups);
  quantized_run(t, (quantized_product){call, q, &group, groups, ms_count(out, 3),
                                       q->taps_h * q->taps_w * group.depth,
                                       ms_axis_at(out, -1).size / groups});
}

MS_API void ms_quantized_gather(ms_thread *t, const ms_call *call) {
  const ms_quantized_attrs *attrs = &call->step->attrs.quantized_gather;
  const ms_quantized w = ms_quantized_of(call->operands, attrs, 0);
  ms_tensor indices = call->operands[4], out = call->operands[5];
  int64_t depth = ms_axis_at(out, -1).size;
  int in_word = 32 / w.bits;
  ms_range mine = ms_share(t, ms_count(indices, indices.layout->rank - 1));
  for (int64_t i = mine.begin; i < mine.end; i++) {
    int64_t column = ms_index(t, call, indices, ms_slice(indices, 1, i), 0, attrs->columns);
    if (column < 0) return;
    const int32_t *word = w.words + (column & -PANEL) * w.rows + column % PANEL;
    float *to = ms_slice(out, 1, i);
    for (int64_t k = 0, at = ms_entry(&w, 0, column); k < depth; at += PANEL) {
      int zero = w.zeros ? w.zeros[at] : w.zero;
      float offset = w.offsets ? w.offsets[at] : 0;
      float scale = w.has_f16_scales ? ms_from_f16(((const uint16_t *)w.scales)[at])
                                     : ((const float *)w.scales)[at];
      for (int64_t end = ms_least(k + w.block, depth); k < end; word += PANEL)
        for (int j = 0; j < in_word && k < end; j++)
          to[k++] =
              (float)((*word >> ms_shift_of(j) & ((1 << w.bits) - 1)) - zero) * scale + offset;
    }
  }
}
