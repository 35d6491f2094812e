/* Attention, without ever holding the whole matrix of scores.
 *
 * A task is a block of queries of the heads that share a key head, and meets its keys a block at a
 * time. The softmax is online: each query keeps its running maximum, and its sums of weights and
 * of weighted values relative to that. A decoder's step has too few queries to share out, so there
 * a task is a segment of the keys. */
#include "../matmul/product.h"
#include "../simd/functions.h"
#include "scores.h"
#include "../simd/wide.h"

/* The most keys and queries at a time, and the room for them: long heads get fewer. */
enum { KEYS = 512, KEY_ROOM = 256 * 256, QUERIES = 512, QUERY_ROOM = 128 * 256, FEW_QUERIES = 2 };
enum { MOST_HEADS = 16, MOST_SEGMENTS = 16, LEAST_SEGMENT = 32, SIDE_KEYS = 4 };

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
  int64_t own;                /* the key at the first query's position */
  float *sums, *peak, *total; /* of each query so far */
} attention_head;

MS_INLINE float *attention_sums(const attention_head *h, int64_t query) {
  return h->sums + query * ms_padded(h->width);
}

static attention_plane attention_plane_of(ms_tensor x, int64_t head, int64_t query, int64_t key) {
  if (!x.layout) return (attention_plane){NULL, 0, 0};
  int64_t row = ms_axis_at(x, -2).stride, column = ms_axis_at(x, -1).stride;
  int64_t offset = (query * row + key * column) * x.layout->item;
  return (attention_plane){(const char *)ms_slice(x, 2, head) + offset, row, column};
}

/* Part of a row as ms_terms needs it: in place if it can be, or else in `buffer`. */
MS_INLINE const void *attention_span(void *buffer, attention_plane x, int item, int64_t query,
                                     int64_t key, int64_t n) {
  if (!x.data) return NULL;
  const char *from = x.data + (query * x.row + key * x.column) * item;
  if (x.column == 1 && (item > 1 || n % VEC == 0)) return from;
  ms_move(buffer, 1, from, x.column, n, item);
  return buffer;
}

MS_INLINE void attention_fetch_bytes(uintptr_t from, int64_t n) {
  for (uintptr_t line = from; line < from + n; line += CACHE_LINE)
    __builtin_prefetch((const void *)line, 0, 2);
}

/* Starts to fetch n floats of a row into the cache, unless all queries share that row. */
MS_INLINE void attention_fetch_span(attention_plane x, int64_t query, int64_t key, int64_t n) {
  if (x.column != 1 || !x.row) return;
  uintptr_t from = (uintptr_t)x.data + (query * x.row + key) * sizeof(float);
  attention_fetch_bytes(from, n * sizeof(float));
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
static void attention_weigh(const attention_head *h, float *scores, ms_terms terms, int64_t query,
                            ms_range keys, int is_first) {
  float softcap = h->attrs->softcap, *running = &h->peak[query];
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
    float *sums = attention_sums(h, query);
    ms_row_scale(sums, sums, ms_padded(h->width), shrink);
    total += h->total[query] * shrink;
  }
  *running = peak;
  h->total[query] = total;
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
      sums[row] = attention_sums(h, query);
      terms[row] = attention_terms(s, h, row, query, key, n);
      if (keys.begin == 0 && keys.end >= n) continue;
      /* A cap only shrinks a product. */
      float bound = reach * ms_norm_bound(a[row], h->depth) * fabsf(h->attrs->scale);
      float peak = key ? h->peak[query] : -INFINITY;
      keys = isfinite(bound) ? ms_weighing_keys(keys, &terms[row], n, bound, peak)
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
      /* The next tile's terms, which for long sequences are too many to stay in L2. */
      attention_fetch_span(h->pos, tile.end + row, key, n);
      attention_fetch_span(h->mask, tile.end + row, key, n);
      attention_weigh(h, scores[row], terms[row], tile.begin + row, keys, key == 0);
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

/* Rows to fetch into the cache, a little at a time. */
typedef struct {
  uintptr_t row, stride, bytes;
  int64_t left;
} attention_rows;

MS_INLINE void attention_fetch(attention_rows *x, int64_t count) {
  for (count = ms_least(count, x->left), x->left -= count; count > 0; count--, x->row += x->stride)
    attention_fetch_bytes(x->row, x->bytes);
}

/* For very few queries, packing would cost more than it saves. It fetches the keys and then the
 * values that are `ahead`. */
static void attention_direct(attention_scratch *s, const attention_head *h, int64_t query,
                             int64_t key, int64_t n, attention_rows ahead[2]) {
  const float *q = h->q + query * h->q_row;
  float *scores = s->scores[0], *sums = attention_sums(h, query);
  int64_t depth = h->depth, width = h->width, pace = ms_ceil_div(ahead->left * SIDE_KEYS, n);
  for (int64_t j = 0; j < n; j += SIDE_KEYS) {
    const float *k[SIDE_KEYS];
    vec dots[SIDE_KEYS];
    MS_UNROLL for (int i = 0; i < SIDE_KEYS; i++) {
      k[i] = h->k + (key + ms_least(j + i, n - 1)) * h->k_row;
      dots[i] = vec_set(0);
    }
    attention_fetch(&ahead[0], pace);
    for (int64_t d = 0; d < depth; d += VEC) {
      vec x = vec_load_upto(q + d, depth - d, 0);
      MS_UNROLL for (int i = 0; i < SIDE_KEYS; i++)
        dots[i] = vec_fma(x, vec_load_upto(k[i] + d, depth - d, 0), dots[i]);
    }
    MS_UNROLL for (int i = 0; i < SIDE_KEYS; i++) scores[j + i] = vec_total(dots[i]);
  }
  ms_terms terms = attention_terms(s, h, 0, query, key, n);
  attention_weigh(h, scores, terms, query, (ms_range){0, n}, key == 0);
  for (int64_t d = 0, left = width; left > 0; d += WIDE, left -= WIDE) {
    wide sum = key ? wide_load_upto(sums + d, ms_padded(width) - d, 0) : wide_set(0);
    const float *v = h->v + key * h->v_row + d;
    for (int64_t j = 0; j < n; j++, v += h->v_row) {
      if (j % SIDE_KEYS == 0) attention_fetch(&ahead[1], pace);
      sum = wide_fma(wide_set(scores[j]), wide_load_upto(v, left, 0), sum);
    }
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

/* The keys that a block of queries has to meet: all, unless only the causal band hides any. */
static ms_range attention_keys_for(const ms_call *call, ms_range block) {
  const ms_tensor *x = call->operands;
  const ms_attention_attrs *attrs = &call->step->attrs.attention;
  int64_t keys = ms_axis_at(x[1], -2).size, own = keys - ms_axis_at(x[0], -2).size;
  int has_terms = x[3].layout || x[4].layout || x[5].layout;
  if (!attrs->causal || has_terms || own < 0 || !(attrs->fill <= -1e30f))
    return (ms_range){0, keys};
  int64_t begin = attrs->window ? own + block.begin + 1 - attrs->window : 0;
  return (ms_range){begin > 0 ? begin : 0, own + block.end};
}

/* One query head, from that query and that key on. Its sums are those of s from `slot` on. */
static attention_head attention_head_of(const ms_call *call, int64_t head, int64_t query,
                                        int64_t key, attention_scratch *s, int64_t slot) {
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
      .pos = attention_plane_of(pos, head, query, key),
      .keep = attention_plane_of(keep, head, query, key),
      .mask = attention_plane_of(mask, head, query, key),
      .attrs = &call->step->attrs.attention,
      .own = keys.size - queries.size + query - key,
      .sums = s->sums + slot * ms_padded(ms_axis_at(v, -1).size),
      .peak = s->peak + slot,
      .total = s->total + slot,
  };
}

/* Divides the sums of a head's queries by their totals. It has met so many keys. */
static void attention_finish(const ms_call *call, const attention_head *h, int64_t head,
                             ms_range block, int64_t keys) {
  ms_tensor out = call->operands[6];
  int64_t stride = ms_axis_at(out, -2).stride;
  float *y = (float *)ms_slice(out, 2, head) + block.begin * stride;
  for (int64_t row = 0; row < block.end - block.begin; row++, y += stride) {
    /* A total of 0 or NaN makes every probability of the row NaN. */
    if (h->attrs->nan_to_zero && !(h->total[row] > 0))
      attention_weightless(y, h, keys);
    else
      ms_row_scale(y, attention_sums(h, row), h->width, 1 / h->total[row]);
  }
}

static void attention_task(attention_scratch *s, const ms_call *call, ms_range heads,
                           ms_range block) {
  attention_head group[MOST_HEADS];
  attention_rows nothing[2] = {{0}};
  ms_range keys = attention_keys_for(call, block);
  int64_t count = heads.end - heads.begin, rows = block.end - block.begin;
  for (int64_t i = 0; i < count; i++)
    group[i] = attention_head_of(call, heads.begin + i, block.begin, keys.begin, s, i * rows);
  int64_t longest = ms_padded(group->depth > group->width ? group->depth : group->width);
  int64_t step = ms_least(KEYS, KEY_ROOM / longest / PANEL * PANEL), total = keys.end - keys.begin;

  for (int64_t key = 0; key < total; key += step) {
    int64_t n = ms_least(step, total - key);
    float reach = rows > FEW_QUERIES ? attention_pack(s, group, key, n) : 0;
    for (const attention_head *h = group; h < group + count; h++)
      if (rows > FEW_QUERIES)
        attention_tiled(s, h, rows, key, n, reach);
      else
        for (int64_t row = 0; row < rows; row++) attention_direct(s, h, row, key, n, nothing);
  }
  for (int64_t i = 0; i < count; i++)
    attention_finish(call, &group[i], heads.begin + i, block, total);
}

/* Adds to a query's sums those that it has `apart` slots further on, and so on. */
static void attention_merge(const attention_head *h, int64_t query, int64_t segments,
                            int64_t apart) {
  float peak = -INFINITY, total = 0, *sums = attention_sums(h, query);
  for (int64_t i = 0; i < segments; i++) peak = fmaxf(peak, h->peak[query + i * apart]);
  for (int64_t i = 0, at = query; i < segments; i++, at += apart) {
    float shrink = expf(h->peak[at] - (peak == -INFINITY ? 0 : peak));
    total += h->total[at] * shrink;
    for (int64_t d = 0; d < ms_padded(h->width); d += VEC) {
      vec term = vec_load(attention_sums(h, at) + d);
      vec_store(sums + d, vec_fma(term, vec_set(shrink), i ? vec_load(sums + d) : vec_set(0)));
    }
  }
  h->total[query] = total;
}

/* A thread takes all the heads through its segments, whose rows then lie together in a cache. */
static void attention_by_segment(ms_thread *t, const ms_call *call, ms_range keys,
                                 int64_t segments) {
  attention_scratch *shared = t->shared;
  int64_t heads = ms_count(call->operands[0], 2), rows = ms_axis_at(call->operands[0], -2).size;
  int64_t total = keys.end - keys.begin, sharing = heads / ms_count(call->operands[1], 2);
  ms_range mine = ms_share(t, segments);
  for (int64_t i = mine.begin * heads; i < mine.end * heads; i++) {
    ms_range part = ms_part(total, segments, i / heads);
    int64_t first = keys.begin + part.begin, n = part.end - part.begin, head = i % heads;
    attention_head h = attention_head_of(call, head, 0, first, shared, i * rows);
    /* The heads that share a key head each fetch a part of the next one. */
    ms_range fetched = ms_part(i + sharing < mine.end * heads ? n : 0, sharing, head % sharing);
    int64_t from = ms_least(first + (head + sharing < heads ? 0 : n) + fetched.begin, keys.end - 1);
    attention_head next = attention_head_of(call, (head + sharing) % heads, 0, from, shared, 0);
    int64_t count = fetched.end - fetched.begin, item = sizeof(float);
    attention_rows ahead[2] = {{(uintptr_t)next.k, next.k_row * item, next.depth * item, count},
                               {(uintptr_t)next.v, next.v_row * item, next.width * item, count}};
    for (int64_t key = 0; key < n; key += KEYS)
      for (int64_t row = 0; row < rows; row++)
        attention_direct(t->scratch, &h, row, key, ms_least(KEYS, n - key), ahead);
  }
  ms_barrier(t);
  mine = ms_share(t, heads);
  for (int64_t head = mine.begin; head < mine.end; head++) {
    attention_head h = attention_head_of(call, head, 0, keys.begin, shared, head * rows);
    for (int64_t row = 0; row < rows; row++) attention_merge(&h, row, segments, heads * rows);
    attention_finish(call, &h, head, (ms_range){0, rows}, total);
  }
}

MS_API void ms_attention(ms_thread *t, const ms_call *call) {
  ms_tensor q = call->operands[0], k = call->operands[1], v = call->operands[2];
  int64_t queries = ms_axis_at(q, -2).size, key_heads = ms_count(k, 2);
  int64_t sharing = ms_count(q, 2) / key_heads;
  int64_t room = ms_least(QUERIES, QUERY_ROOM / ms_padded(ms_axis_at(v, -1).size));

  /* The segments owe nothing to the number of threads, and so neither does the result. */
  ms_range keys = attention_keys_for(call, (ms_range){0, queries});
  int64_t most = ms_least(room / (ms_count(q, 2) * queries), MOST_SEGMENTS), segments = 1;
  while (2 * segments <= ms_least(most, (keys.end - keys.begin) / LEAST_SEGMENT)) segments *= 2;
  if (queries <= FEW_QUERIES && segments >= 4) {
    attention_by_segment(t, call, keys, segments);
    return;
  }

  /* The heads that share a key head are parted only if they are many, or threads would be idle. */
  int64_t parts = ms_ceil_div(sharing, MOST_HEADS);
  while (parts < sharing && key_heads * parts < t->count) parts++;
  int64_t groups = key_heads * parts;
  int64_t blocks = ms_ceil_div(queries, room / ms_ceil_div(sharing, parts));
  while (ms_is_uneven(t, groups * blocks) && queries > blocks * 4 * TILE_ROWS) blocks++;

  /* Later queries go first, as they may see more keys. */
  for (int64_t task, end; (task = ms_take_task(t, groups * blocks, 0, &end)) >= 0;) {
    int64_t group = task / blocks, first = group / parts * sharing;
    ms_range heads = ms_part(sharing, parts, group % parts);
    attention_task(t->scratch, call, (ms_range){first + heads.begin, first + heads.end},
                   ms_part(queries, blocks, blocks - 1 - task % blocks));
  }
}
