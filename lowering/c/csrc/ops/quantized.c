/* The kernels whose weights are quantised. A product with an input of f32 widens them as it reads
 * them, and one with a quantised input sums integers. Both then finish their rows alike. */
#include "../matmul/dot.h"
#include "conv.h"
#include "quantized_epilogue.h"

enum { RANGE_THREADS = 64, OWN_ROWS = 48, GATHER_RUN = 16 };

typedef union {
  ms_product_scratch floats;
  struct {
    ms_dot_scratch dot;
    float ranges[RANGE_THREADS][CACHE_LINE / sizeof(float)];
  };
} quantized_scratch;
_Static_assert(sizeof(quantized_scratch) <= MS_SCRATCH, "the scratch memory is too small");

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

/* The same for the block. Away from the borders and the image's end, it goes by whole vectors, and
 * by runs of pixels along a line. */
static void quantized_gather_windows(ms_dot_scratch *s, const ms_dot_input *a,
                                     const ms_conv_group *group, const uint8_t *images, int zero,
                                     ms_block block) {
  const ms_images x = group->x;
  int64_t line = block.row / x.across.steps, column = block.row % x.across.steps;
  int64_t row = line % x.down.steps, line_bytes = x.across.size * x.pitch;
  int64_t n = x.across.taps * group->depth, down = x.down.dilation * line_bytes;
  int64_t along = x.across.stride * x.pitch, pitch = 4 * a->pitch;
  int64_t room = x.down.size * line_bytes - (x.down.taps - 1) * down - n - (int)sizeof(vec);
  const uint8_t *image = images + line / x.down.steps * x.down.size * line_bytes;
  for (int64_t pixel = 0, run; pixel < block.height; pixel += run) {
    uint8_t *to = ms_dot_row(s, a, pixel);
    int64_t at = ms_tap(&x.down, row, 0) * line_bytes + ms_tap(&x.across, column, 0) * x.pitch;
    int64_t most = ms_least(ms_least(block.height - pixel, x.across.steps - column), GATHER_RUN);
    for (run = 0; group->taps_touch && run < most && at >= 0 && at + run * along <= room; run++)
      if (!ms_avoids_padding(&x.across, column, column + run)) break;
    if (run) {
      for (int64_t i = 0; i < x.down.taps; i++, to += n, at += down)
        for (int64_t c = 0; c < n; c += sizeof(vec))
          for (int64_t p = 0; p < run; p++)
            memcpy(to + p * pitch + c, image + at + p * along + c, sizeof(vec));
    } else {
      quantized_gather_window(to, group, image, zero, row, column);
      run = 1;
    }
    if ((column += run) < x.across.steps) continue;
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
  const quantized_epilogue *epilogue;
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
    quantized_finish(p->epilogue, s->sums, block, column);
  }
}

/* Takes this thread's next rows, with all the columns that it is to take them through.
 *
 * Making rows ready is a good part of the work, so where there are enough each thread has its own.
 * A single row is bound by memory, which is read fastest in one long piece. */
static int quantized_next(ms_thread *t, const quantized_product *p, const ms_dot_input *a,
                          const ms_quantized *w, ms_block *task) {
  int64_t most = a->most_rows;
  if (p->groups > 1 || (p->rows > 1 && p->rows < OWN_ROWS * t->count))
    return ms_next_block(t, p->groups, p->rows, p->columns, most, task);
  if (p->rows == 1) {
    ms_range mine = ms_share(t, ms_ceil_div(p->columns, PANEL));
    int is_first = !task->height;
    *task = (ms_block){0, 0, 1, mine.begin * PANEL, 0};
    task->width = ms_least(mine.end * PANEL, p->columns) - task->column;
    return is_first && task->width > 0;
  }
  int64_t unit = ms_least(ms_dot_tile_rows(a, w), most), units = ms_ceil_div(p->rows, unit);
  int64_t tasks = ms_ceil_div(units, most / unit * t->count) * t->count, end;
  int64_t next = ms_take_task(t, tasks, 0, &end);
  if (next < 0) return 0;
  ms_range down = ms_part(units, tasks, next);
  *task = (ms_block){0, down.begin * unit, 0, 0, p->columns};
  task->height = ms_least(down.end * unit, p->rows) - task->row;
  return 1;
}

static void quantized_take_rows(ms_dot_scratch *s, const ms_dot_input *a, const ms_quantized *w,
                                const quantized_product *p, ms_block block) {
  const ms_tensor *x = p->call->operands;
  ms_type type = x[0].layout->type;
  if (p->window) {
    const uint8_t *images = (const uint8_t *)x[0].data + block.batch * p->window->depth;
    quantized_gather_windows(s, a, p->window, images, *(const uint8_t *)x[7].data, block);
  } else {
    quantized_rows rows = quantized_rows_of(x[0]);
    for (int64_t i = 0; i < block.height; i++) {
      const void *row = quantized_at(&rows, block.row + i, 0);
      if (type == MS_F32)
        ms_dot_take_floats(s, a, w, i, row);
      else
        memcpy(ms_dot_row(s, a, i), row, a->depth);
    }
  }
  if (type != MS_F32) ms_dot_take_bytes(s, a, w, block.height, type == MS_UI8);
}

/* ms_dot_multiply with the bias and the epilogue. */
static void quantized_multiply(ms_dot_scratch *s, const ms_dot_input *a, const ms_quantized *w,
                               const quantized_product *p, ms_block block, int64_t end) {
  const quantized_epilogue *e = p->epilogue;
  int64_t column = block.batch * p->columns + block.column;
  for (int64_t j = 0; j < ms_padded(block.width); j += VEC) {
    const float *bias = ms_optional(p->call->operands[8], column + ms_least(j, block.width));
    vec_store(s->bias + j, bias ? vec_load_upto(bias, block.width - j, 0) : vec_set(0));
  }
  if (quantized_only_requantizes(e) && ms_dot_is_whole(a, w) && block.width % PANEL == 0) {
    ms_dot_bytes out = {e->grids, quantized_at(&e->out, block.row, column),
                        quantized_at(&e->residuals, block.row, column), e->out.pitch,
                        e->residuals.pitch};
    ms_dot_multiply(s, a, w, block, end, &out);
  } else {
    ms_dot_multiply(s, a, w, block, end, NULL);
    quantized_finish(e, s->sums, block, column);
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

  for (ms_block task = {0}, held = {0}; quantized_next(t, p, &a, &w, &task);) {
    w = ms_quantized_of(x + 1, p->attrs, task.batch);
    w.sums = x[5].layout ? ms_slice(x[5], 3, task.batch) : NULL;
    if (task.batch != held.batch || task.row != held.row || task.height > held.height)
      quantized_take_rows(s, &a, &w, p, held = task);
    ms_block block = task;
    for (int64_t end = task.column + task.width; block.column < end; block.column += BLOCK_WIDTH) {
      block.width = ms_least(end - block.column, BLOCK_WIDTH);
      quantized_multiply(s, &a, &w, p, block, p->rows > 1 ? p->columns : end);
    }
  }
}

static void quantized_run(ms_thread *t, quantized_product p) {
  quantized_epilogue epilogue = quantized_epilogue_of(p.call, p.attrs);
  p.epilogue = &epilogue;
  int is_float = p.call->operands[0].layout->type == MS_F32 && !p.attrs->quantize_input;
  (is_float ? quantized_with_floats : quantized_with_integers)(t, &p);
}

MS_API void ms_quantized_matmul(ms_thread *t, const ms_call *call) {
  ms_tensor a = call->operands[0], out = call->operands[11];
  quantized_run(t, (quantized_product){call, &call->step->attrs.quantized_matmul, NULL, 1,
                                       ms_count(a, 1), ms_axis_at(a, -1).size,
                                       ms_axis_at(out, -1).size, NULL});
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
                                       ms_axis_at(out, -1).size / groups, NULL});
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
