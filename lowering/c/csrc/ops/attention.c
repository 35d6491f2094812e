/* Attention, without ever holding the whole matrix of scores.
 *
 * A task is a block of queries of the heads that share a key head, and meets its keys a block at a
 * time. The softmax is online: each query keeps its running maximum, and its sums of weights and of weighted values
 * relative to that. */
#include "../simd/functions.h"
#include "scores.h"
#include "../simd/wide.h"

/* The most keys and queries at a time, and the room for them: long heads get fewer. */
enum { KEYS = 512, KEY_ROOM = 256 * 256, QUERIES = 512, QUERY_ROOM = 128 * 256, FEW_QUERIES = 2 };
enum { MOST_HEADS = 16 };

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
  const ms_attention_attrs *attrs;
  int64_t own;  /* the key at the first query's position */
  int64_t slot; /* of the first query in the scratch memory's sums, peaks and totals */
} attention_head;

MS_INLINE float *attention_sums(attention_scratch *s, const attention_head *h, int64_t query) {
  return s->sums + (h->slot + query) * ms_padded(h->width);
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

/* Which of n keys a query keeps, or NULL for all. */
static const uint8_t *attention_kept(uint8_t *buffer, const attention_head *h, int64_t query,
                                     int64_t key, int64_t n) {
  const uint8_t *given = attention_span(buffer, h->keep, 1, query, key, n);
  int64_t end = h->own + query + 1 - key, begin = h->attrs->window ? end - h->attrs->window : 0;
  if (!h->attrs->causal || (begin <= 0 && end >= n)) return given;
  if (!given) memset(buffer, 1, n);
  if (given && given != buffer) memcpy(buffer, given, n);
  if (begin > 0) memset(buffer, 0, ms_least(begin, n));
  if (end < n) memset(buffer + (end > 0 ? end : 0), 0, end > 0 ? n - end : n);
  return buffer;
}

/* The terms of a query for n keys. `row` chooses the buffers that they may be copied to. */
MS_INLINE ms_terms attention_terms(attention_scratch *s, const attention_head *h, int64_t row,
                                   int64_t query, int64_t key, int64_t n) {
  return (ms_terms){attention_span(s->pos[row], h->pos, sizeof(float), query, key, n),
                    attention_span(s->mask[row], h->mask, sizeof(float), query, key, n),
                    attention_kept(s->keep[row], h, query, key, n), h->attrs->fill};
}

/* Turns a query's products into weights, and brings its earlier sums to the same scale. */
static void attention_weigh(attention_scratch *s, const attention_head *h, float *scores,
                            ms_terms terms, int64_t query, ms_range keys, int is_first) {
  float softcap = h->attrs->softcap, *running = &s->peak[h->slot + query];
  if (softcap) {
    float *x = scores + keys.begin;
    ms_row_scale(x, x, keys.end - keys.begin, h->attrs->scale / softcap);
    ms_tanh(x, x, keys.end - keys.begin);
  }
  float before = is_first ? -INFINITY : *running;
  vec scale = vec_set(softcap ? softcap : h->attrs->scale), peaks = vec_set(before);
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
    total += s->total[h->slot + query] * shrink;
  }
  *running = peak;
  s->total[h->slot + query] = total;
}

/* What a query's norm is multiplied by to bound its products with the n packed keys. It is not
 * finite if none may be skipped, as when a weight of 0 would still make NaN of a value. */
static float attention_reach(const attention_scratch *s, const attention_head *h, int64_t n) {
  if (!h->keep.data && !h->mask.data && !h->attrs->causal) return INFINITY;
  float values = ms_norm_bound(s->values, n * ms_padded(h->width));
  return 0 * values + ms_norm_bound(s->keys, h->depth * ms_padded(n));
}

/* Gives the reach of the keys. */
static float attention_pack(attention_scratch *s, const attention_head *h, int64_t key, int64_t n) {
  ms_pack_panels(s->keys, h->k + key * h->k_row, (ms_axis){h->depth, 1}, (ms_axis){n, h->k_row});
  ms_pack_panels(s->values, h->v + key * h->v_row, (ms_axis){n, h->v_row}, (ms_axis){h->width, 1});
  return attention_reach(s, h, n);
}

static void attention_tiled(attention_scratch *s, const attention_head *h, int64_t queries,
                            int64_t key, int64_t n, float reach) {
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
      float bound = reach * ms_norm_bound(a[row], h->depth) * fabsf(h->attrs->scale);
      float peak = key ? s->peak[h->slot + query] : -INFINITY;
      keys = isfinite(bound) ? ms_weighing_keys(keys, &terms[row], n, bound, peak) : (ms_range){0, n};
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
    /* The first head to come to these keys has their values fetched meanwhile. */
    for (int64_t d = 0; !h->slot && !query && d < width; d += CACHE_LINE / sizeof(float))
      __builtin_prefetch(h->v + (key + j) * h->v_row + d, 0, 2);
    vec dot = vec_set(0);
    for (int64_t d = 0; d < depth; d += VEC)
      dot = vec_fma(vec_load_upto(q + d, depth - d, 0), vec_load_upto(k + d, depth - d, 0), dot);
    scores[j] = vec_total(dot);
  }
  attention_weigh(s, h, scores, attention_terms(s, h, 0, query, key, n), query, (ms_range){0, n},
                  key == 0);
  for (int64_t d = 0, left = width; left > 0; d += WIDE, left -= WIDE) {
    wide sum = key ? wide_load_upto(sums + d, ms_padded(width) - d, 0) : wide_set(0);
    const float *v = h->v + key * h->v_row + d;
    for (int64_t j = 0; j < n; j++, v += h->v_row)
      sum = wide_fma(wide_set(scores[j]), wide_load_upto(v, left, 0), sum);
    wide_store_upto(sums + d, ms_padded(width) - d, sum);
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

/* The keys that a block of queries has to meet: all, unless only the band hides any, and for good. */
static ms_range attention_keys_for(const ms_call *call, ms_range block) {
  const ms_tensor *x = call->operands;
  const ms_attention_attrs *attrs = &call->step->attrs.attention;
  int64_t keys = ms_axis_at(x[1], -2).size, own = keys - ms_axis_at(x[0], -2).size;
  int has_terms = x[3].layout || x[4].layout || x[5].layout;
  if (!attrs->causal || has_terms || own < 0 || !(attrs->fill <= -1e30f)) return (ms_range){0, keys};
  int64_t begin = attrs->window ? own + block.begin + 1 - attrs->window : 0;
  return (ms_range){begin > 0 ? begin : 0, own + block.end};
}

/* One query head, from its query `query` and its key `key` on. */
static attention_head attention_head_of(const ms_call *call, int64_t head, int64_t query,
                                        int64_t key, int64_t slot) {
  const ms_tensor *x = call->operands;
  ms_tensor q = x[0], k = x[1], v = x[2], pos = x[3], keep = x[4], mask = x[5];
  ms_axis queries = ms_axis_at(q, -2), keys = ms_axis_at(k, -2), values = ms_axis_at(v, -2);
  int64_t key_head = head / (ms_count(q, 2) / ms_count(k, 2));
  return (attention_head){
      .q = (const float *)ms_slice(q, 2, head) + query * queries.stride,
      .k = (const float *)ms_slice(k, 2, key_head) + key * keys.stride,
      .v = (const float *)ms_slice(v, 2, key_head) + key * values.stride,
      .q_row = queries.stride,
      .k_row = keys.stride,
      .v_row = values.stride,
      .depth = ms_axis_at(q, -1).size,
      .width = ms_axis_at(v, -1).size,
      .pos = attention_plane_of(pos, head, query),
      .keep = attention_plane_of(keep, head, query),
      .mask = attention_plane_of(mask, head, query),
      .attrs = &call->step->attrs.attention,
      .own = keys.size - queries.size + query - key,
      .slot = slot,
  };
}

static void attention_task(attention_scratch *s, const ms_call *call, ms_range heads, ms_range block) {
  attention_head group[MOST_HEADS];
  ms_range keys = attention_keys_for(call, block);
  int64_t count = heads.end - heads.begin, rows = block.end - block.begin;
  for (int64_t i = 0; i < count; i++)
    group[i] = attention_head_of(call, heads.begin + i, block.begin, keys.begin, i * rows);
  int64_t longest = ms_padded(group->depth > group->width ? group->depth : group->width);
  int64_t step = ms_least(KEYS, KEY_ROOM / longest / PANEL * PANEL), total = keys.end - keys.begin;

  for (int64_t key = 0; key < total; key += step) {
    int64_t n = ms_least(step, total - key);
    float reach = rows > FEW_QUERIES ? attention_pack(s, group, key, n) : 0;
    for (const attention_head *h = group; h < group + count; h++)
      if (rows > FEW_QUERIES)
        attention_tiled(s, h, rows, key, n, reach);
      else
        for (int64_t row = 0; row < rows; row++) attention_direct(s, h, row, key, n);
  }

  ms_tensor out = call->operands[6];
  for (const attention_head *h = group; h < group + count; h++) {
    int64_t stride = ms_axis_at(out, -2).stride;
    float *y = (float *)ms_slice(out, 2, heads.begin + (h - group)) + block.begin * stride;
    for (int64_t row = 0; row < rows; row++, y += stride) {
      /* A total of 0 or NaN makes every probability of the row NaN. */
      if (h->attrs->nan_to_zero && !(s->total[h->slot + row] > 0))
        attention_weightless(y, h, total);
      else
        ms_row_scale(y, attention_sums(s, h, row), h->width, 1 / s->total[h->slot + row]);
    }
  }
}

MS_API void ms_attention(ms_thread *t, const ms_call *call) {
  ms_tensor q = call->operands[0], k = call->operands[1], v = call->operands[2];
  int64_t queries = ms_axis_at(q, -2).size, key_heads = ms_count(k, 2);
  int64_t sharing = ms_count(q, 2) / key_heads;
  /* The heads that share a key head are parted only if they are many, or threads would be idle. */
  int64_t parts = ms_ceil_div(sharing, MOST_HEADS);
  while (parts < sharing && key_heads * parts < t->count) parts++;
  int64_t room = ms_least(QUERIES, QUERY_ROOM / ms_padded(ms_axis_at(v, -1).size));
  int64_t groups = key_heads * parts, blocks = ms_ceil_div(queries, room / ms_ceil_div(sharing, parts));
  while (ms_is_uneven(t, groups * blocks) && queries > blocks * 4 * TILE_ROWS) blocks++;

  /* Later queries go first, as they may see more keys. */
  for (int64_t task; (task = ms_next_task(t)) < groups * blocks;) {
    int64_t group = task / blocks, first = group / parts * sharing;
    ms_range heads = ms_part(sharing, parts, group % parts);
    attention_task(t->scratch, call, (ms_range){first + heads.begin, first + heads.end},
                   ms_part(queries, blocks, blocks - 1 - task % blocks));
  }
}
