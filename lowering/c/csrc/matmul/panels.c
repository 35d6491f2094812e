/* Reading panels: for the tile, and for the GEMV, which uses each weight once. */
#include "panels.h"

/* Calls an inline function with the type as a constant, so that each type gets its own loop. */
#define PANELS_BY_TYPE(type, function, ...)                \
  ((type) == MS_F32   ? function(MS_F32, __VA_ARGS__)      \
   : (type) == MS_F16 ? function(MS_F16, __VA_ARGS__)      \
                      : function(MS_BF16, __VA_ARGS__))

/* The elements from the i-th on, widened. */
MS_INLINE vec panels_load(ms_type type, const void *p, int64_t i) {
  return type == MS_F32   ? vec_load((const float *)p + i)
         : type == MS_F16 ? vec_load_f16((const uint16_t *)p + i)
                          : vec_load_bf16((const uint16_t *)p + i);
}

MS_INLINE const float *panels_widened(ms_type type, float *buffer, const char *from, int64_t rows) {
  if (type == MS_F32) return (const void *)from;
  for (int64_t i = 0; i < rows * PANEL; i += PANEL) {
    MS_UNROLL for (int j = 0; j < PANEL; j += VEC)
      vec_store(buffer + i + j, panels_load(type, from, i + j));
  }
  return buffer;
}

static void panels_transpose(float *to, const ms_panels *b, int64_t k, int64_t span,
                             int64_t column) {
  int64_t width = ms_least(PANEL, b->columns - column);
  for (int64_t done = 0; done < span; done += PANEL) {
    float widened[PANEL * PANEL];
    const char *square = ms_panel_at(b, k + done, column);
    for (int i = 0; i < PANEL * PANEL * b->bits / 8; i += CACHE_LINE)
      __builtin_prefetch(square + PANEL * PANEL * b->bits / 8 + i);
    const float *wide = PANELS_BY_TYPE(b->type, panels_widened, widened, square, width);
    ms_pack_panels(to + done * PANEL, wide, (ms_axis){PANEL, 1}, (ms_axis){width, PANEL});
  }
}

/* The rows [k, end) of the panel that starts at `column`. k starts a word. */
MS_INLINE void panels_dequantize(int bits, float *to, const ms_quantized *w, int64_t k, int64_t end,
                                 int64_t column) {
  const int in_word = 32 / bits;
  const int32_t *words = w->words + column * w->rows + k / in_word * PANEL;
  for (int64_t block = k / w->block; k < end; block++) {
    vec scales[PANEL_VECS], offsets[PANEL_VECS];
    vec_int zeros[PANEL_VECS];
    MS_UNROLL for (int j = 0; j < PANEL_VECS; j++) {
      int64_t at = ms_entry(w, block, column + j * VEC);
      scales[j] = ms_load_scales(w, at);
      offsets[j] = w->offsets ? vec_load(w->offsets + at) : vec_set(0);
      zeros[j] = w->zeros ? vec_load_bytes(w->zeros + at) : (vec_int){0} + w->zero;
    }
    for (int64_t stop = ms_least((block + 1) * w->block, end); k < stop; words += PANEL) {
      MS_FOR(i, in_word, 8) {
        MS_UNROLL for (int j = 0; j < PANEL_VECS; j++) {
          vec_int q = vec_load_int(words + j * VEC) >> ms_shift_of(i) & ((1 << bits) - 1);
          vec_store(to + j * VEC, vec_fma(vec_from_int(q - zeros[j]), scales[j], offsets[j]));
        }
        to += PANEL;
        if (++k == stop) break;
      }
    }
  }
}

MS_API void ms_load_panels(ms_tile *tile, float *buffer, const ms_panels *b, int64_t k,
                           int64_t column) {
  int in_place = b->type == MS_F32 && !b->transposed;
  tile->b = in_place ? (const void *)ms_panel_at(b, k, column) : buffer;
  tile->b_stride = (in_place ? b->depth : tile->depth) * PANEL;
  for (int64_t j = 0; !in_place && j < tile->width; j += PANEL, buffer += tile->b_stride) {
    if (b->quantized && b->bits == 4)
      panels_dequantize(4, buffer, b->quantized, k, k + tile->depth, column + j);
    else if (b->quantized)
      panels_dequantize(8, buffer, b->quantized, k, k + tile->depth, column + j);
    else if (b->transposed)
      panels_transpose(buffer, b, k, tile->depth, column + j);
    else
      PANELS_BY_TYPE(b->type, panels_widened, buffer, ms_panel_at(b, k, column + j), tile->depth);
  }
}

/* Memory is read fastest as several streams, so whole panels go side by side. If it `fetches`, each
 * stream is fetched ahead, and at its end goes on in the panel that will take its place. */
MS_INLINE void panels_stream(int count, ms_type type, int fetches, float *to, const float *a,
                             const ms_panels *b, int64_t column) {
  const char *from = ms_panel_at(b, 0, column);
  int64_t depth = b->depth, row = PANEL * (type == MS_F32 ? 4 : 2), lead = GEMV_LEAD / row;
  vec sums[GEMV_PANELS][PANEL_VECS];
  MS_UNROLL for (int p = 0; p < count; p++) {
    MS_UNROLL for (int j = 0; j < PANEL_VECS; j++) sums[p][j] = vec_set(0);
  }
  for (int64_t k = 0; k < depth; k++) {
    vec x = vec_set(a[k]);
    int64_t ahead = k + lead + (k + lead < depth ? 0 : (count - 1) * depth);
    MS_UNROLL for (int p = 0; p < count; p++) {
      uintptr_t line = (uintptr_t)from + (uintptr_t)((p * depth + ahead) * row);
      if (fetches) __builtin_prefetch((const void *)line, 0, 2);
      MS_UNROLL for (int j = 0; j < PANEL_VECS; j++) {
        vec weights = panels_load(type, from, (p * depth + k) * PANEL + j * VEC);
        sums[p][j] = vec_accumulate(sums[p][j], weights, x, 0);
      }
    }
  }
  MS_UNROLL for (int p = 0; p < count; p++) {
    MS_UNROLL for (int j = 0; j < PANEL_VECS; j++) vec_store(to + p * PANEL + j * VEC, sums[p][j]);
  }
}

/* Against a transposed matrix, each result is a dot product with one row of each panel. This adds
 * the terms of `count` panels from k on. Each has a load of its own, as the hardware prefetcher
 * follows the addresses of one instruction. */
MS_INLINE void panels_dots(int count, ms_type type, int fetches, float *to, const float *a,
                           const ms_panels *b, int64_t k, int64_t column, int64_t width) {
  const char *from = ms_panel_at(b, k, column);
  int64_t length = b->columns, row = PANEL * (type == MS_F32 ? 4 : 2);
  for (int64_t i = 0; i < width; i++) {
    vec sum = vec_set(0);
    MS_UNROLL for (int p = 0; p < count; p++) {
      uintptr_t line = (uintptr_t)from + (uintptr_t)((p * length + i) * row) + GEMV_LEAD;
      if (fetches) __builtin_prefetch((const void *)line, 0, 2);
      MS_UNROLL for (int j = 0; j < PANEL; j += VEC) {
        vec weights = panels_load(type, from, (p * length + i) * PANEL + j);
        sum = vec_fma(vec_load(a + k + p * PANEL + j), weights, sum);
      }
    }
    to[i] = (k ? to[i] : 0) + vec_total(sum);
  }
}

MS_INLINE void panels_row(ms_type type, int fetches, float *to, const float *a, const ms_panels *b,
                          int64_t column, int64_t width) {
  for (int64_t k = 0, n; b->transposed && k < b->depth; k += n * PANEL) {
    n = ms_least((b->depth - k) / PANEL, GEMV_PANELS);
    MS_UNROLL for (int count = 1; count <= GEMV_PANELS; count++)
      if (n == count) panels_dots(count, type, fetches, to, a, b, k, column, width);
  }
  for (int64_t j = 0, n; !b->transposed && j < width; j += n * PANEL) {
    int64_t left = ms_ceil_div(width - j, PANEL);
    n = ms_ceil_div(left, ms_ceil_div(left, GEMV_PANELS));
    MS_UNROLL for (int count = 1; count <= GEMV_PANELS; count++)
      if (n == count) panels_stream(count, type, fetches, to + j, a, b, column + j);
  }
}

MS_API void ms_multiply_row(float *to, const float *a, const ms_panels *b,
                            int64_t column, int64_t width) {
  /* Narrow weights take more instructions for each line, so they are always fetched ahead. */
  if (b->type == MS_F32 && ms_cpu_prefetches_streams())
    panels_row(MS_F32, 0, to, a, b, column, width);
  else
    PANELS_BY_TYPE(b->type, panels_row, 1, to, a, b, column, width);
}
