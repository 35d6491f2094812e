/* Attention, without ever holding the whole matrix of scores.
 *
 * A task is a block of queries of one head, which meets the keys a block at a time. The softmax is
 * online: each query keeps its running maximum, and its sums of weights and of weighted values
 * relative to that. */
#include "../simd/functions.h"
#include "scores.h"
#include "../simd/wide.h"

/* The most keys and queries at a time, and the room for them: long heads get fewer. */
enum { KEYS = 512, KEY_ROOM = 256 * 256, QUERIES = 512, QUERY_ROOM = 128 * 256, FEW_QUERIES = 2 };

typedef struct {
  float keys[KEY_ROOM], values[KEY_ROOM], sums[QUERY_ROOM], scores[TILE_ROWS][KEYS + PANEL];
  float peak[QUERIES], total[QUERIES];
  float pos[TILE_ROWS][KEYS], mask[TILE_ROWS][KEYS];
  uint8_t keep[TILE_ROWS][KEYS];
} attention_scratch;
_Static_assert(sizeof(attention_scratch) <= MS_SCRATCH, "the scratch memory is too small");

/* An optional [queries, keys] operand of one head. */
typedef struct {
  const char *data;
  int64_t row, column; /* strides */
} attention_plane;

typedef struct {
  const float *q, *k, *v;
  int64_t q_row, k_row, v_row, depth, width;
  attention_plane pos, keep, mask;
  float scale, fill, softcap;
} attention_head;

MS_INLINE float *attention_sums(attention_scratch *s, const attention_head *h, int64_t query) {
  return s->sums + query * ms_padded(h->width);
}

static attention_plane attention_plane_of(ms_tensor x, int64_t head, int64_t query) {
  if (!x.layout) return (attention_plane){NULL, 0, 0};
  int64_t row = ms_axis_at(x, -2).stride;
  const char *data = (const char *)ms_slice(x, 2, head) + query * row * x.layout->item;
  return (attention_plane){data, row, ms_axis_at(x, -1).stride};
}

/* Part of a row, readable in whole vectors: in place if it can be, or else in `buffer`. */
MS_INLINE const void *attention_span(void *buffer, attention_plane x, int item, int64_t query,
                                     int64_t key, int64_t n) {
  if (!x.data) return NULL;
  const char *from = x.data + (query * x.row + key * x.column) * item;
  if (x.column == 1 && n % VEC == 0) return from;
  ms_move(buffer, 1, from, x.column, n, item);
  return buffer;
}

/* The terms of a query for n keys. `row` chooses the buffers that they may be copied to. */
MS_INLINE ms_terms attention_terms(attention_scratch *s, const attention_head *h, int64_t row,
                                   int64_t query, int64_t key, int64_t n) {
  return (ms_terms){attention_span(s->pos[row], h->pos, sizeof(float), query, key, n),
                    attention_span(s->mask[row], h->mask, sizeof(float), query, key, n),
                    attention_span(s->keep[row], h->keep, 1, query, key, n), h->fill};
}

/* Turns a query's products into weights, and brings its earlier sums to the same scale. */
static void attention_weigh(attention_scratch *s, const attention_head *h, float *scores,
                            ms_terms terms, int64_t query, ms_range keys, int is_first) {
  if (h->softcap) {
    float *x = scores + keys.begin;
    ms_row_scale(x, x, keys.end - keys.begin, h->scale / h->softcap);
    ms_tanh(x, x, keys.end - keys.begin);
  }
  float before = is_first ? -INFINITY : s->peak[query];
  vec scale = vec_set(h->softcap ? h->softcap : h->scale), peaks = vec_set(before);
  for (int64_t j = keys.begin; j < keys.end; j += VEC) {
    vec score = ms_score(vec_mul(vec_load(scores + j), scale), &terms, j, keys.end);
    vec_store(scores + j, score);
    peaks = vec_max(score, peaks);
  }
  /* While every score is -inf the weights are 0, not NaN: a later key may still count. */
  float peak = vec_greatest(peaks), base = peak == -INFINITY ? 0 : peak;
  int64_t padded = ms_ceil_div(keys.end - keys.begin, VEC) * VEC;
  float total = ms_row_exp(scores + keys.begin, scores + keys.begin, padded, base);
  if (!is_first) {
    float shrink = expf(before - base);
    float *sums = attention_sums(s, h, query);
    ms_row_scale(sums, sums, ms_padded(h->width), shrink);
    total += s->total[query] * shrink;
  }
  s->peak[query] = peak;
  s->total[query] = total;
}

/* What a query's norm is multiplied by to bound its products with the n packed keys. It is not
 * finite if none may be skipped, as when a weight of 0 would still make NaN of a value. */
static float attention_reach(const attention_scratch *s, const attention_head *h, int64_t n) {
  if (!h->keep.data && !h->mask.data) return INFINITY;
  float values = ms_norm_bound(s->values, n * ms_padded(h->width));
  return 0 * values + ms_norm_bound(s->keys, h->depth * ms_padded(n));
}

static void attention_tiled(attention_scratch *s, const attention_head *h, int64_t queries,
                            int64_t key, int64_t n) {
  ms_pack_panels(s->keys, h->k + key * h->k_row, (ms_axis){h->depth, 1}, (ms_axis){n, h->k_row});
  ms_pack_panels(s->values, h->v + key * h->v_row, (ms_axis){n, h->v_row}, (ms_axis){h->width, 1});
  float reach = attention_reach(s, h, n);
  for (int64_t i = 0, tiles = ms_ceil_div(queries, TILE_ROWS); i < tiles; i++) {
    ms_range tile = ms_part(queries, tiles, i), keys = {ms_ceil_div(n, VEC) * VEC, 0};
    int64_t rows = tile.end - tile.begin;
    ms_terms terms[TILE_ROWS];
    const float *a[TILE_ROWS];
    float *scores[TILE_ROWS], *sums[TILE_ROWS];
    for (int64_t row = 0, query = tile.begin; row < rows; row++, query++) {
      a[row] = h->q + query * h->q_row;
      scores[row] = s->scores[row];
      sums[row] = attention_sums(s, h, query);
      terms[row] = attention_terms(s, h, row, query, key, n);
      if (keys.begin == 0 && keys.end >= n) continue;
      /* A cap only shrinks a product. */
      float bound = reach * ms_norm_bound(a[row], h->depth) * fabsf(h->scale);
      keys = isfinite(bound)
                 ? ms_weighing_keys(keys, &terms[row], n, bound, key ? s->peak[query] : -INFINITY)
                 : (ms_range){0, n};
    }
    keys = (ms_range){keys.begin / PANEL * PANEL, ms_least(keys.end, n)};
    if (keys.begin >= keys.end) continue;

    ms_tile product = {.depth = h->depth, .column = keys.begin, .a = a, .out = scores};
    product.width = ms_padded(keys.end - keys.begin);
    product.b = s->keys + keys.begin * h->depth;
    product.b_stride = h->depth * PANEL;
    ms_run_tile(&product, 0, rows);
    for (int64_t row = 0; row < rows; row++) {
      attention_weigh(s, h, scores[row], terms[row], tile.begin + row, keys, key == 0);
      a[row] = scores[row] + keys.begin;
    }
    product = (ms_tile){.depth = keys.end - keys.begin, .a = a, .out = sums};
    product.partial = key ? sums : NULL;
    product.width = ms_padded(h->width);
    product.b = s->values + keys.begin * PANEL;
    product.b_stride = n * PANEL;
    ms_run_tile(&product, 0, rows);
  }
}

/* For very few queries, packing would cost more than it saves. */
static void attention_direct(attention_scratch *s, const attention_head *h, int64_t query,
                             int64_t key, int64_t n) {
  const float *q = h->q + query * h->q_row;
  float *scores = s->scores[0], *sums = attention_sums(s, h, query);
  int64_t depth = h->depth, width = h->width;
  for (int64_t j = 0; j < n; j++) {
    const float *k = h->k + (key + j) * h->k_row;
    vec dot = vec_set(0);
    for (int64_t d = 0; d < depth; d += VEC)
      dot = vec_fma(vec_load_upto(q + d, depth - d, 0), vec_load_upto(k + d, depth - d, 0), dot);
    scores[j] = vec_total(dot);
  }
  attention_weigh(s, h, scores, attention_terms(s, h, 0, query, key, n), query, (ms_range){0, n},
                  key == 0);
  if (!key) memset(sums, 0, ms_padded(width) * sizeof *sums);
  for (int64_t j = 0; j < n; j++) {
    const float *v = h->v + (key + j) * h->v_row;
    vec weight = vec_set(scores[j]);
    for (int64_t d = 0; d < width; d += VEC)
      vec_store(sums + d, vec_fma(weight, vec_load_upto(v + d, width - d, 0), vec_load(sums + d)));
  }
}

/* The result when every weight is 0, which is still NaN under a value that is not finite. */
static void attention_weightless(float *y, const attention_head *h, int64_t keys) {
  memset(y, 0, h->width * sizeof(float));
  for (int64_t j = 0; j < keys; j++) {
    for (int64_t d = 0, left = h->width; left > 0; d += VEC, left -= VEC) {
      vec value = vec_load_upto(h->v + j * h->v_row + d, left, 0);
      vec_store_upto(y + d, left, vec_fma(vec_set(0), value, vec_load_upto(y + d, left, 0)));
    }
  }
}

MS_API void ms_attention(ms_thread *t, const ms_call *call) {
  const ms_tensor *x = call->operands;
  ms_tensor q = x[0], k = x[1], v = x[2], pos = x[3], keep = x[4], mask = x[5], out = x[6];
  const ms_attention_attrs *attrs = &call->step->attrs.attention;
  attention_scratch *s = t->scratch;
  ms_axis queries = ms_axis_at(q, -2), keys = ms_axis_at(k, -2);
  int64_t heads = ms_count(q, 2), sharing = heads / ms_count(k, 2);
  int64_t depth = ms_axis_at(q, -1).size, width = ms_axis_at(v, -1).size;
  int64_t longest = ms_padded(depth > width ? depth : width);
  int64_t step = ms_least(KEYS, KEY_ROOM / longest / PANEL * PANEL);
  int64_t blocks = ms_ceil_div(queries.size, ms_least(QUERIES, QUERY_ROOM / ms_padded(width)));
  while (ms_is_uneven(t, heads * blocks) && queries.size > blocks * 4 * TILE_ROWS) blocks++;

  for (int64_t task; (task = ms_next_task(t)) < heads * blocks;) {
    int64_t head = task / blocks;
    ms_range block = ms_part(queries.size, blocks, task % blocks);
    int64_t rows = block.end - block.begin;
    attention_head h = {
        .q = (const float *)ms_slice(q, 2, head) + block.begin * queries.stride,
        .k = ms_slice(k, 2, head / sharing),
        .v = ms_slice(v, 2, head / sharing),
        .q_row = queries.stride,
        .k_row = keys.stride,
        .v_row = ms_axis_at(v, -2).stride,
        .depth = depth,
        .width = width,
        .pos = attention_plane_of(pos, head, block.begin),
        .keep = attention_plane_of(keep, head, block.begin),
        .mask = attention_plane_of(mask, head, block.begin),
        .scale = attrs->scale,
        .fill = attrs->fill,
        .softcap = attrs->softcap,
    };
    for (int64_t key = 0; key < keys.size; key += step) {
      int64_t n = ms_least(step, keys.size - key);
      if (rows > FEW_QUERIES)
        attention_tiled(s, &h, rows, key, n);
      else
        for (int64_t row = 0; row < rows; row++) attention_direct(s, &h, row, key, n);
    }
    float *y = (float *)ms_slice(out, 2, head) + block.begin * ms_axis_at(out, -2).stride;
    for (int64_t row = 0; row < rows; row++, y += ms_axis_at(out, -2).stride) {
      /* A total of 0 or NaN makes every probability of the row NaN. */
      if (attrs->nan_to_zero && !(s->total[row] > 0))
        attention_weightless(y, &h, keys.size);
      else
        ms_row_scale(y, attention_sums(s, &h, row), h.width, 1 / s->total[row]);
    }
  }
}
