/* The register tile, with code of its own for each height and width, so that no edge is scalar. */
#include "tile.h"

#define TILE_EACH_ROW(i) MS_FOR(i, rows, TILE_ROWS)
#define TILE_EACH_VEC(j) MS_FOR(j, vecs, TILE_VECS)
#define TILE_EACH(i, j) TILE_EACH_ROW(i) TILE_EACH_VEC(j)

typedef vec tile_sums[TILE_ROWS][TILE_VECS];

/* Where a tile is in its operands. */
typedef struct {
  const char *a[TILE_ROWS]; /* the end of each row */
  intptr_t k;               /* in bytes from there, so it counts up to 0 */
  const float *b;
  intptr_t panels[TILE_PANELS]; /* in elements from there */
} tile_cursor;

/* Takes `steps` of the depth, loading `lanes` elements of each row of a at a time. */
MS_INLINE void tile_steps(int rows, int vecs, int steps, int lanes, tile_sums sums,
                          tile_cursor *at) {
  vec factors[TILE_ROWS], columns[TILE_VECS];
  MS_FOR(step, steps, TILE_STEPS) {
    TILE_EACH_VEC(j) {
      const float *panel = at->b + at->panels[j / PANEL_VECS];
      columns[j] = vec_load(panel + step * PANEL + j % PANEL_VECS * VEC);
    }
    TILE_EACH_ROW(i) {
      const float *a = (const float *)(const void *)(at->a[i] + at->k) + step;
      if (step % lanes == 0) factors[i] = lanes > 1 ? vec_load(a) : vec_set(*a);
      TILE_EACH_VEC(j)
        sums[i][j] = vec_accumulate(sums[i][j], columns[j], factors[i], step % lanes);
      MS_FENCE;
    }
  }
  at->b += steps * PANEL;
  MS_PIN(at->b);
  at->k += steps * (int)sizeof(float);
  MS_PIN(at->k);
}

/* The epilogue of sums in memory, for a tile that reaches beyond the last column. */
static __attribute__((noinline)) void tile_finish_edge(const ms_tile *t, int64_t first, int rows,
                                                       int64_t column, const float *sums) {
  for (int64_t i = first; i < first + rows; i++, sums += TILE_VECS * VEC) {
    for (int64_t at = column, n; (n = t->column + t->width - at) > 0; at += VEC) {
      vec y = vec_load(sums + at - column);
      if (t->partial) y = vec_add(y, vec_load_upto(t->partial[i] + at, n, 0));
      if (t->bias) y = vec_add(y, vec_load_upto(t->bias + at, n, 0));
      if (t->residual) y = vec_add(y, vec_load_upto(t->residual[i] + at, n, 0));
      vec_store_upto(t->out[i] + at, n, t->ceiling ? vec_clamp(y, t->ceiling) : y);
    }
  }
}

MS_INLINE void tile_add(int rows, int vecs, tile_sums sums, float *const *terms, int64_t column) {
  TILE_EACH(i, j) sums[i][j] = vec_add(sums[i][j], vec_load(terms[i] + column + j * VEC));
}

/* Row by row, so that the first stores need not wait for the last clamps. */
MS_INLINE void tile_store(int rows, int vecs, tile_sums sums, float *const *out, int64_t column,
                          int clamps, float ceiling) {
  TILE_EACH_ROW(i) {
    float *to = out[i] + column;
    TILE_EACH_VEC(j)
      vec_store(to + j * VEC, clamps ? vec_clamp(sums[i][j], ceiling) : sums[i][j]);
    MS_FENCE;
  }
}

MS_INLINE void tile_add_bias(int rows, int vecs, tile_sums sums, const float *bias) {
  TILE_EACH(i, j) sums[i][j] = vec_add(sums[i][j], vec_load(bias + j * VEC));
}

MS_INLINE void tile_finish(int rows, int vecs, tile_sums sums, const ms_tile *t, int64_t first,
                           int64_t column) {
  if (column + vecs * VEC > t->column + t->width) {
    float stored[TILE_ROWS * TILE_VECS * VEC];
    TILE_EACH(i, j) vec_store(stored + (i * TILE_VECS + j) * VEC, sums[i][j]);
    tile_finish_edge(t, first, rows, column, stored);
    return;
  }
  if (t->partial) tile_add(rows, vecs, sums, t->partial + first, column);
  if (t->bias) tile_add_bias(rows, vecs, sums, t->bias + column);
  if (t->residual) tile_add(rows, vecs, sums, t->residual + first, column);
  float *const *out = t->out + first, ceiling = t->ceiling;
  if (ceiling)
    tile_store(rows, vecs, sums, out, column, 1, ceiling);
  else
    tile_store(rows, vecs, sums, out, column, 0, 0);
}

MS_INLINE void tile_prefetch(int rows, int vecs, float *const *list, int64_t column) {
  TILE_EACH_ROW(i) {
    MS_UNROLL for (int p = 0; p * PANEL_VECS < vecs; p++)
      __builtin_prefetch(list[i] + column + p * PANEL);
  }
}

/* One tile, which starts at that panel of t->b. */
MS_INLINE void tile_of(int rows, int vecs, const ms_tile *t, int64_t first, int64_t panel) {
  tile_cursor at = {.k = -t->depth * (int)sizeof(float), .b = t->b + panel * t->b_stride};
  int64_t column = t->column + panel * PANEL;
  tile_sums sums;
  TILE_EACH(i, j) sums[i][j] = vec_set(0);
  TILE_EACH_ROW(i) {
    at.a[i] = (const char *)t->a[first + i] - at.k;
    MS_PIN(at.a[i]);
  }
  MS_UNROLL for (int p = 1; p * PANEL_VECS < vecs; p++) {
    at.panels[p] = p * t->b_stride;
    MS_PIN(at.panels[p]);
  }
  tile_prefetch(rows, vecs, t->out + first, column);
  if (t->residual) tile_prefetch(rows, vecs, t->residual + first, column);

  MS_KEEP_LOOP while (TILE_STEPS > 1 && at.k % (TILE_STEPS * sizeof(float)))
    tile_steps(rows, vecs, 1, 1, sums, &at);
  for (uintptr_t ahead = t->ahead + panel * t->ahead_stride; at.k;) {
    for (int line = t->lines; line > 0; line--, ahead += CACHE_LINE) {
      uintptr_t next = ahead;
      MS_UNROLL for (int p = 0; p * PANEL_VECS < vecs; p++, next += t->ahead_stride)
        __builtin_prefetch((const void *)next, 0, 2);
    }
    MS_KEEP_LOOP do tile_steps(rows, vecs, TILE_STEPS, TILE_LANES, sums, &at);
    while (at.k % (CHUNK * sizeof(float)));
  }
  tile_finish(rows, vecs, sums, t, first, column);
}

/* Sweeps `count` rows of tiles, each over the panels [begin, end) of t->b. */
MS_INLINE void tile_sweep(int panels, const ms_tile *t, int64_t count, int64_t begin, int64_t end) {
  const int rows = TILE_ROWS, vecs = panels * PANEL_VECS;
  const intptr_t start = -t->depth * (int)sizeof(float);
  tile_cursor at = {0};
  MS_UNROLL for (int p = 1; p < panels; p++) {
    at.panels[p] = p * t->b_stride;
    MS_PIN(at.panels[p]);
  }
  for (int64_t first = 0; first < count * rows; first += rows) {
    float *const *out = t->out + first;
    TILE_EACH_ROW(i) {
      at.a[i] = (const char *)t->a[first + i] - start;
      MS_PIN(at.a[i]);
    }
    at.b = t->b + begin * t->b_stride;
    for (int64_t panel = begin; panel < end; panel += panels, at.b += at.panels[panels - 1]) {
      int64_t column = t->column + panel * PANEL;
      tile_sums sums;
      TILE_EACH(i, j) sums[i][j] = vec_set(0);
      tile_prefetch(rows, vecs, out, column);
      at.k = start;
      MS_KEEP_LOOP while (TILE_STEPS > 1 && at.k % (TILE_STEPS * sizeof(float)))
        tile_steps(rows, vecs, 1, 1, sums, &at);
      MS_KEEP_LOOP do tile_steps(rows, vecs, TILE_STEPS, TILE_LANES, sums, &at);
      while (at.k);
      tile_add_bias(rows, vecs, sums, t->bias + column);
      tile_store(rows, vecs, sums, out, column, 1, t->ceiling);
    }
  }
}

/* A function for each width: given them all in one, clang runs out of registers. */
#define TILE_DEFINE_SWEEP(panels)                                                                \
  static void tile_sweep_##panels(const ms_tile *t, int64_t count, int64_t begin, int64_t end) { \
    if (panels <= TILE_PANELS) tile_sweep(panels, t, count, begin, end);                         \
  }
#define TILE_SWEEP_ENTRY(panels) panels <= TILE_PANELS ? tile_sweep_##panels : NULL,
#define TILE_SWEEPS(X) X(1) X(2) X(3) X(4)

TILE_SWEEPS(TILE_DEFINE_SWEEP)

MS_API void ms_sweep_tiles(const ms_tile *tile, int64_t count) {
  static void (*const sweeps[])(const ms_tile *, int64_t, int64_t, int64_t) = {
      TILE_SWEEPS(TILE_SWEEP_ENTRY)};
  for (int64_t begin = 0, end = 0, all = tile->width / PANEL; end < all; begin = end) {
    int64_t n = ms_next_panels(all - begin, TILE_PANELS);
    while (ms_next_panels(all - end, TILE_PANELS) == n) end += n;
    sweeps[n - 1](tile, count, begin, end);
  }
}

/* A function for each shape, in rows by vectors. Those beyond this layer's tile are dropped. */
_Static_assert(TILE_ROWS <= 6 && TILE_VECS <= 4, "the table of tiles is too small");
#define TILE_FITS(rows, vecs) (rows <= TILE_ROWS && vecs <= TILE_VECS)
#define TILE_DEFINE(rows, vecs)                                                        \
  static void tile_##rows##x##vecs(const ms_tile *t, int64_t first, int64_t panel) {   \
    if (TILE_FITS(rows, vecs)) tile_of(rows, vecs, t, first, panel);                   \
  }
#define TILE_ENTRY(rows, vecs) TILE_FITS(rows, vecs) ? tile_##rows##x##vecs : NULL,
#define TILE_WIDTHS(X, rows) X(rows, 1) X(rows, 2) X(rows, 3) X(rows, 4)
#define TILE_SHAPES(X)                                  \
  TILE_WIDTHS(X, 1) TILE_WIDTHS(X, 2) TILE_WIDTHS(X, 3) \
  TILE_WIDTHS(X, 4) TILE_WIDTHS(X, 5) TILE_WIDTHS(X, 6)

TILE_SHAPES(TILE_DEFINE)

MS_API void ms_run_tile(const ms_tile *tile, int64_t first, int64_t count) {
  static void (*const shapes[])(const ms_tile *, int64_t, int64_t) = {TILE_SHAPES(TILE_ENTRY)};
  int64_t all = ms_ceil_div(tile->width, PANEL), vecs = ms_ceil_div(tile->width, VEC);
  for (int64_t panel = 0, n; panel < all; panel += n) {
    n = ms_next_panels(all - panel, TILE_PANELS);
    int64_t used = ms_least(n * PANEL_VECS, vecs - panel * PANEL_VECS);
    shapes[(count - 1) * 4 + used - 1](tile, first, panel);
  }
}
