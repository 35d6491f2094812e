/* The matrix product, with its epilogue.
 *
 * A task is a block of rows by a group of panels. For each DEPTH columns of a, it copies the
 * block into tile order, where it stays in L2, and runs each panel, which stays in L1, down
 * the block while the next panel is fetched. Sums build up in a buffer whose rows are not a
 * power of two apart, and pass through the epilogue on their one trip to the result. */
#include "tile.h"

enum {
  DEPTH = 256,
  BLOCK_TILES = 24,
  BLOCK_ROWS = BLOCK_TILES * TILE_ROWS,
  GROUP = 16,
  SUMS_ROW = (GROUP + 1) * PANEL,
  VECTOR_PANELS = 4
};

typedef struct {
  float tiles[BLOCK_TILES][DEPTH / CHUNK][TILE_ROWS][CHUNK];
  float sums[BLOCK_ROWS][SUMS_ROW];
} matmul_scratch;
_Static_assert(sizeof(matmul_scratch) <= MS_SCRATCH, "the scratch memory is too small");

MS_DEFINE_TILE(matmul_tile, CHUNK, TILE_ROWS * CHUNK, SUMS_ROW)

static void matmul_copy_row(float (*to)[TILE_ROWS][CHUNK], int64_t row, const float *a,
                            int64_t stride, int64_t depth) {
  int64_t k = 0;
  if (stride == 1) {
    for (; k + CHUNK <= depth; k += CHUNK) {
      MS_UNROLL for (int j = 0; j < CHUNK; j += VEC)
        vec_store(to[k / CHUNK][row] + j, vec_load(a + k + j));
    }
  }
  for (; k < depth; k++) to[k / CHUNK][row][k % CHUNK] = a[k * stride];
}

/* sums = a[rows, depth] @ `panels` panels of b */
static void matmul_block(matmul_scratch *s, const float *a, ms_axis rows, ms_axis depth,
                         const float *b, int64_t panels) {
  /* Rows are spread evenly, since a very short tile could not keep the multipliers busy. */
  int64_t tiles = ms_ceil_div(rows.size, TILE_ROWS), first[BLOCK_TILES + 1];
  for (int64_t i = 0; i <= tiles; i++) first[i] = rows.size * i / tiles;
  int lines = (int)ms_ceil_div(CHUNK, tiles);

  for (int64_t k = 0; k < depth.size; k += DEPTH) {
    int64_t span = ms_least(DEPTH, depth.size - k);
    for (int64_t i = 0; i < tiles; i++)
      for (int64_t row = first[i]; row < first[i + 1]; row++)
        matmul_copy_row(s->tiles[i], row - first[i], a + row * rows.stride + k * depth.stride,
                        depth.stride, span);
    for (int64_t p = 0; p < panels; p++) {
      const float *panel = b + (p * depth.size + k) * PANEL;
      /* After the last panel comes the next depth block, or else the next group. */
      const float *next = p + 1 < panels          ? panel + depth.size * PANEL
                          : k + span < depth.size ? b + (k + span) * PANEL
                                                  : panel + span * PANEL;
      for (int64_t i = 0; i < tiles; i++) {
        int64_t fetched = i * lines * (span / CHUNK);
        ms_ahead ahead = {next + ms_least(fetched, span) * PANEL, fetched < span ? lines : 0};
        matmul_tile(first[i + 1] - first[i], span, s->tiles[i][0][0], panel,
                    s->sums[first[i]] + p * PANEL, k > 0, ahead);
      }
    }
  }
}

/* One row uses each weight once, so it streams several whole panels side by side. */
MS_INLINE void matmul_stream(int panels, float *to, const float *a, ms_axis depth, const float *b) {
  vec sums[VECTOR_PANELS][PANEL_VECS];
  MS_UNROLL for (int p = 0; p < panels; p++) {
    MS_UNROLL for (int j = 0; j < PANEL_VECS; j++) sums[p][j] = vec_set(0);
  }
  for (int64_t k = 0; k < depth.size; k++) {
    MS_UNROLL for (int p = 0; p < panels; p++) {
      const float *row = b + (p * depth.size + k) * PANEL;
      __builtin_prefetch(row + 16 * PANEL);
      ms_tile_step(1, sums + p, a + k * depth.stride, 0, row);
    }
  }
  MS_UNROLL for (int p = 0; p < panels; p++) {
    MS_UNROLL for (int j = 0; j < PANEL_VECS; j++) vec_store(to + p * PANEL + j * VEC, sums[p][j]);
  }
}

static void matmul_vector(float *to, const float *a, ms_axis depth, const float *b,
                          int64_t panels) {
  int64_t p = 0;
  for (; p + VECTOR_PANELS <= panels; p += VECTOR_PANELS)
    matmul_stream(VECTOR_PANELS, to + p * PANEL, a, depth, b + p * depth.size * PANEL);
  for (; p < panels; p++) matmul_stream(1, to + p * PANEL, a, depth, b + p * depth.size * PANEL);
}

/* y = (x + bias) * gate + residual, without the terms that are NULL. */
static void matmul_finish(float *y, const float *x, const float *bias, const float *gate,
                          const float *residual, int64_t n) {
  for (int64_t j = 0; j < n; j += VEC) {
    vec value = vec_load(x + j);
    if (bias) value = vec_add(value, vec_load_upto(bias + j, n - j, 0));
    if (gate) value = vec_mul(value, vec_load_upto(gate + j, n - j, 0));
    if (residual) value = vec_add(value, vec_load_upto(residual + j, n - j, 0));
    vec_store_upto(y + j, n - j, value);
  }
}

MS_INLINE float *matmul_row(ms_tensor x, int64_t row, int64_t column) {
  return x.layout ? (float *)ms_slice(x, 1, row) + column : NULL;
}

MS_API void ms_matmul(ms_thread *t, ms_tensor a, ms_tensor b, ms_tensor bias, ms_tensor gate,
                      ms_tensor residual, ms_tensor out, ms_function *activation) {
  matmul_scratch *s = t->scratch;
  ms_axis rows = ms_axis_at(a, -2), depth = ms_axis_at(a, -1);
  int64_t columns = ms_axis_at(out, -1).size, panels = ms_ceil_div(columns, PANEL);
  int64_t blocks = ms_ceil_div(rows.size, BLOCK_ROWS), groups = ms_ceil_div(panels, GROUP);
  int64_t strips = ms_count(out, out.layout->rank - 2) * blocks;
  /* Cut finer until the tasks divide evenly among the threads, or are many. */
  while (groups < panels && strips * groups % t->count && strips * groups < 8 * t->count) groups++;

  for (int64_t task; (task = ms_next_task(t)) < strips * groups;) {
    int64_t batch = task / groups / blocks;
    ms_range block = ms_part(rows.size, blocks, task / groups % blocks);
    ms_range group = ms_part(panels, groups, task % groups);
    int64_t height = block.end - block.begin, column = group.begin * PANEL;
    int64_t width = ms_least(group.end * PANEL, columns) - column;
    const float *left = (const float *)ms_slice(a, 2, batch) + block.begin * rows.stride;
    const float *right = (const float *)ms_slice(b, 3, batch) + column * depth.size;

    if (height == 1)
      matmul_vector(s->sums[0], left, depth, right, group.end - group.begin);
    else
      matmul_block(s, left, (ms_axis){height, rows.stride}, depth, right, group.end - group.begin);

    for (int64_t i = 0; i < height; i++) {
      int64_t row = batch * rows.size + block.begin + i;
      const float *shift = matmul_row(bias, 0, column);
      if (activation) {
        if (shift) matmul_finish(s->sums[i], s->sums[i], shift, NULL, NULL, width);
        activation(s->sums[i], s->sums[i], width);
        shift = NULL;
      }
      matmul_finish(matmul_row(out, row, column), s->sums[i], shift, matmul_row(gate, row, column),
                    matmul_row(residual, row, column), width);
    }
  }
}
