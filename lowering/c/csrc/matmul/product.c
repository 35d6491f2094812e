/* The blocked product that product.h describes. */
#include "product.h"

MS_API int64_t ms_take_task(ms_thread *t, int64_t tasks, int extra, int64_t *end) {
  for (int tried = 0; tried < t->count; tried++) {
    int owner = (t->id + tried) % t->count;
    ms_range share = ms_part(tasks, t->count, owner);
    if (share.begin == (*end = share.end)) continue;
    int64_t task = share.begin + ms_next_task(t, owner);
    if (task < share.end + extra) return task;
  }
  return -1;
}

MS_API int ms_next_block(ms_thread *t, int64_t batches, int64_t rows, int64_t columns,
                         int64_t most_height, ms_block *block) {
  int64_t panels = ms_ceil_div(columns, PANEL), unit = rows > 1 ? TILE_PANELS : 1;
  int64_t tiles = ms_ceil_div(panels, unit);
  int64_t groups = ms_ceil_div(panels, BLOCK_PANELS), blocks = ms_ceil_div(rows, most_height);
  while (groups < tiles && ms_is_uneven(t, batches * blocks * groups)) groups++;
  while (rows / blocks >= 4 * TILE_ROWS && ms_is_uneven(t, batches * blocks * groups)) blocks++;

  /* So that threads can help each other, the last quarter of a share's last task is a task of its
   * own. A single row is bound by memory, which they share. */
  int is_long = rows / blocks >= 96, is_wide = panels / groups >= 8;
  int splits = t->count > 1 && rows > 1 && (is_long || is_wide);
  int64_t end, task = ms_take_task(t, batches * blocks * groups, splits, &end);
  if (task < 0) return 0;
  int is_rest = task == end;
  task -= is_rest;
  ms_range down = ms_part(rows, blocks, task / groups % blocks);
  ms_range across = ms_part(tiles, groups, task % groups);
  across = (ms_range){across.begin * unit, ms_least(across.end * unit, panels)};
  if (splits && task == end - 1) {
    ms_range *cut = is_long ? &down : &across;
    int64_t mark = cut->end - (cut->end - cut->begin) / 4;
    *cut = is_rest ? (ms_range){mark, cut->end} : (ms_range){cut->begin, mark};
  }
  *block = (ms_block){task / groups / blocks, down.begin, down.end - down.begin,
                      across.begin * PANEL,
                      ms_least(across.end * PANEL, columns) - across.begin * PANEL};
  return 1;
}

MS_API void ms_multiply_pass(ms_tile tile, ms_block block, const ms_panels *b, int64_t k,
                             const char *after, float strip[STRIP_ROOM]) {
  /* Rows are spread evenly, since a very short tile could not keep the multipliers busy. */
  int64_t tiles = ms_ceil_div(block.height, TILE_ROWS);
  int64_t rows = block.height / tiles, taller = block.height % tiles;
  int64_t full = rows == TILE_ROWS ? tiles : rows == TILE_ROWS - 1 ? taller : 0;
  int64_t in_l1 = L1_BYTES / 2 / (tile.depth * TILE_PANELS * PANEL * (int64_t)sizeof(float));
  int64_t most = (in_l1 ? in_l1 : 1) * TILE_PANELS;
  /* The tiles share out the prefetching of the next panels: each takes `fetched` bytes of each. */
  int lines = (int)ms_ceil_div(CHUNK * PANEL * b->bits / 8 / CACHE_LINE, tiles);
  int64_t fetched = lines * ms_ceil_div(tile.depth, CHUNK) * CACHE_LINE;
  tile.ahead_stride = ms_panel_at(b, 0, PANEL) - b->data;

  for (tile.column = 0; tile.column < block.width; tile.column += tile.width) {
    int64_t left = block.width - tile.column, column = block.column + tile.column;
    tile.width = ms_least(ms_next_panels(ms_ceil_div(left, PANEL), most) * PANEL, left);
    ms_load_panels(&tile, strip, b, k, column);
    tile.ahead = (uintptr_t)(tile.width < left ? ms_panel_at(b, k, column + tile.width) : after);
    int64_t swept = ms_can_sweep(&tile) ? full : 0;
    if (swept) ms_sweep_tiles(&tile, swept);
    for (int64_t i = swept, first = i * TILE_ROWS; i < tiles; first += rows + (i++ < taller)) {
      tile.lines = i * fetched < tile.depth * PANEL * b->bits / 8 ? lines : 0;
      ms_run_tile(&tile, first, rows + (i < taller));
      tile.ahead += fetched;
    }
  }
}

/* s->out = the epilogue of s->sums. No tile has touched the result or the gate, so they are fetched
 * two rows ahead. */
static void product_finish(ms_product_scratch *s, ms_block block, ms_block_epilogue e) {
  for (int64_t i = 0; i < block.height; i++) {
    for (int64_t j = 0; i + 2 < block.height && j < block.width; j += PANEL) {
      __builtin_prefetch(s->out[i + 2] + j);
      if (e.gate) __builtin_prefetch(e.gate[i + 2] + j);
    }
    ms_epilogue row = {e.bias, e.gate ? e.gate[i] : NULL, e.residual ? e.residual[i] : NULL,
                       e.activation, e.last};
    ms_finish(s->out[i], s->sums[i], block.width, row);
  }
}

/* Applies a function in place, to rows that touch in one call. */
static void product_apply(ms_function *function, float *const *rows, ms_block block) {
  for (int64_t i = 0, n; i < block.height; i += n) {
    for (n = 1; i + n < block.height && rows[i + n] == rows[i] + n * block.width;) n++;
    function(rows[i], rows[i], n * block.width);
  }
}

MS_API void ms_multiply(ms_product_scratch *s, ms_block block, ms_reader *read, const void *a,
                        ms_panels b, ms_block_epilogue e) {
  /* The tile can add and clamp. One more function can then be applied in place. */
  int is_simple = !e.gate && !(e.activation && (e.residual || e.last));
  ms_function *function = e.activation ? e.activation : e.last;
  ms_tile last = {
      .bias = e.bias, .residual = e.residual, .out = s->out, .ceiling = ms_ceiling(function)};
  if (!is_simple || b.depth > BLOCK_DEPTH)
    for (int64_t i = 0; i < block.height; i++) s->partial[i] = s->sums[i];

  for (int64_t k = 0, step = ms_pass_depth(b.depth, BLOCK_DEPTH); k < b.depth; k += step) {
    int is_last = k + step >= b.depth;
    ms_tile tile = is_last && is_simple ? last : (ms_tile){.out = s->partial};
    tile.depth = ms_least(step, b.depth - k);
    tile.a = s->a;
    tile.partial = k ? s->partial : NULL;
    read(s, a, block, k, tile.depth);
    const char *after = is_last ? ms_panel_at(&b, 0, block.column + ms_padded(block.width))
                                : ms_panel_at(&b, k + step, block.column);
    ms_multiply_pass(tile, block, &b, k, after, s->strip);
  }
  if (!is_simple)
    product_finish(s, block, e);
  else if (function && !last.ceiling)
    product_apply(function, s->out, block);
}

static void product_read(ms_product_scratch *s, const void *a, ms_block block, int64_t k,
                         int64_t span) {
  const ms_matrix m = *(const ms_matrix *)a;
  const float *row = m.data + block.row * m.row_stride + k * m.column_stride;
  for (int64_t i = 0; i < block.height; i++) s->a[i] = row + i * m.row_stride;
  for (int64_t i = 0; m.column_stride != 1 && i < block.height; i++) {
    ms_move(s->rows[i], 1, s->a[i], m.column_stride, span, sizeof(float));
    s->a[i] = s->rows[i];
  }
}

MS_API void ms_multiply_matrix(ms_product_scratch *s, ms_block block, ms_matrix a, ms_panels b,
                               ms_block_epilogue e) {
  /* One row has no use for passes, if all of it lies in one piece. */
  if (block.height == 1 && a.column_stride == 1 && !b.quantized) {
    ms_multiply_row(s->sums[0], a.data + block.row * a.row_stride, &b, block.column, block.width);
    product_finish(s, block, e);
  } else {
    ms_multiply(s, block, product_read, &a, b, e);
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
  if (e.gate || e.residual || e.bias || (!e.activation && y != x))
    product_terms(y, x, e.bias, e.gate, e.residual, n);
  if (e.last) e.last(y, y, n);
}
