/* The blocked product that product.h describes. */
#include "product.h"

MS_API int ms_next_block(ms_thread *t, int64_t batches, int64_t rows, int64_t columns,
                         ms_block *block) {
  int64_t panels = ms_ceil_div(columns, PANEL), groups = ms_ceil_div(panels, GROUP);
  int64_t blocks = ms_ceil_div(rows, BLOCK_ROWS), strips = batches * blocks;
  while (groups < panels && ms_is_uneven(t, strips * groups)) groups++;

  /* Each thread's last task leaves its last quarter to whoever is free, as cores can differ in
   * speed. A single row is bound by memory, which they share. */
  int64_t tasks = strips * groups, task = ms_next_task(t);
  int is_long = rows / blocks >= 16 * TILE_ROWS, is_wide = panels / groups >= 8;
  int64_t split = t->count > 1 && rows > 1 && (is_long || is_wide) ? ms_least(t->count, tasks) : 0;
  if (task >= tasks + split) return 0;
  int is_rest = task >= tasks;
  if (is_rest) task -= split;
  ms_range down = ms_part(rows, blocks, task / groups % blocks);
  ms_range across = ms_part(panels, groups, task % groups);
  if (task >= tasks - split) {
    ms_range *cut = is_long ? &down : &across;
    int64_t mark = cut->end - (cut->end - cut->begin) / 4;
    *cut = is_rest ? (ms_range){mark, cut->end} : (ms_range){cut->begin, mark};
  }
  *block = (ms_block){task / groups / blocks, down.begin, down.end - down.begin,
                      across.begin * PANEL,
                      ms_least(across.end * PANEL, columns) - across.begin * PANEL};
  return 1;
}

MS_API const float *ms_read_matrix(float *buffer, const void *a, int64_t row, int64_t k,
                                   int64_t span) {
  const ms_matrix *m = a;
  const float *from = m->data + row * m->row_stride + k * m->column_stride;
  if (m->column_stride == 1) return from;
  ms_move(buffer, 1, from, m->column_stride, span, sizeof(float));
  return buffer;
}

/* Sums the block into s->sums, except that the first `whole` columns end as `last` says. */
static void product_tiled(ms_product_scratch *s, ms_block block, ms_row_reader *read, const void *a,
                          const ms_panels *b, ms_tile last, int64_t whole) {
  /* Rows are spread evenly, since a very short tile could not keep the multipliers busy. */
  int64_t tiles = ms_ceil_div(block.height, TILE_ROWS);
  int64_t rows = block.height / tiles, taller = block.height % tiles;
  int64_t step = ms_ceil_div(b->depth, ms_ceil_div(b->depth, DEPTH) * PANEL) * PANEL;
  int lines = (int)ms_ceil_div(CHUNK * PANEL * b->item / CACHE_LINE, tiles);
  for (int64_t i = 0; i < block.height; i++) s->partial[i] = s->sums[i];

  for (int64_t k = 0, span; k < b->depth; k += span) {
    span = ms_least(step, b->depth - k);
    int is_last = k + span == b->depth;
    for (int64_t i = 0; i < block.height; i++)
      s->a[i] = read(s->rows[i], a, block.row + i, k, span);
    for (int64_t j = 0; j < block.width; j += PANEL) {
      int64_t column = block.column + j, left = span * PANEL * b->item;
      ms_tile tile = is_last && j < whole ? last : (ms_tile){.out = s->partial};
      tile.depth = span;
      tile.column = j;
      tile.a = s->a;
      tile.b = ms_panel(s->panel, b, k, span, column);
      tile.partial = k ? s->partial : NULL;
      /* After the last panel comes the next depth block, or else the next group. */
      tile.ahead = j + PANEL < block.width ? ms_panel_at(b, k, column + PANEL)
                   : !is_last              ? ms_panel_at(b, k + span, block.column)
                                           : ms_panel_at(b, 0, column + PANEL);
      for (int64_t i = 0, first = 0; i < tiles; first += rows + (i++ < taller)) {
        tile.lines = left > 0 ? lines : 0;
        ms_run_tile(&tile, first, rows + (i < taller));
        tile.ahead += tile.lines * (span / CHUNK) * CACHE_LINE;
        left -= tile.lines * (span / CHUNK) * CACHE_LINE;
      }
    }
  }
}

MS_INLINE float product_ceiling(ms_function *f) {
  return f == ms_relu ? INFINITY : f == ms_relu6 ? 6 : 0;
}

MS_API void ms_multiply(ms_product_scratch *s, ms_block block, ms_row_reader *read, const void *a,
                        ms_panels b, ms_block_epilogue e) {
  /* The tile can add and clamp. One more function can then be applied in place. */
  int is_simple = !e.gate && !(e.activation && (e.residual || e.last));
  ms_function *function = e.activation ? e.activation : e.last;
  ms_tile end = {
      .bias = e.bias, .residual = e.residual, .out = s->out, .ceiling = product_ceiling(function)};
  /* One row has no use for depth blocks, if all of it lies in one piece. */
  const ms_matrix *matrix = read == ms_read_matrix ? a : NULL;
  int64_t done = 0;
  if (block.height == 1 && matrix && matrix->column_stride == 1) {
    ms_multiply_row(s->sums[0], matrix->data + block.row * matrix->row_stride, &b, block.column,
                    block.width);
  } else {
    done = is_simple ? block.width / PANEL * PANEL : 0;
    product_tiled(s, block, read, a, &b, end, done);
  }
  for (int64_t i = 0; done && function && !end.ceiling && i < block.height; i++)
    function(s->out[i], s->out[i], done);
  for (int64_t i = 0; done < block.width && i < block.height; i++) {
    ms_epilogue rest = {e.bias ? e.bias + done : NULL, e.gate ? e.gate[i] + done : NULL,
                        e.residual ? e.residual[i] + done : NULL, e.activation, e.last};
    ms_finish(s->out[i] + done, s->sums[i] + done, block.width - done, rest);
  }
}

/* y = (x + bias) * gate + residual, without the terms that are NULL. */
static void product_terms(float *y, const float *x, const float *bias, const float *gate,
                          const float *residual, int64_t n) {
  for (int64_t j = 0; j < n; j += VEC) {
    vec value = vec_load_upto(x + j, n - j, 0);
    if (bias) value = vec_add(value, vec_load_upto(bias + j, n - j, 0));
    if (gate) value = vec_mul(value, vec_load_upto(gate + j, n - j, 0));
    if (residual) value = vec_add(value, vec_load_upto(residual + j, n - j, 0));
    vec_store_upto(y + j, n - j, value);
  }
}

MS_API void ms_finish(float *y, float *x, int64_t n, ms_epilogue e) {
  if (e.activation) {
    if (e.bias) product_terms(x, x, e.bias, NULL, NULL, n);
    e.bias = NULL;
    e.activation(e.gate || e.residual ? x : y, x, n);
  }
  if (!e.activation || e.gate || e.residual) product_terms(y, x, e.bias, e.gate, e.residual, n);
  if (e.last) e.last(y, y, n);
}
