/* How attention turns products into scores, and which keys are sure to get no weight. */
#ifndef MS_SCORES_H
#define MS_SCORES_H

#include "../matmul/tile.h"

/* One query's rows of the optional operands. That of `keep` is readable in whole vectors. */
typedef struct {
  const float *pos, *mask;
  const uint8_t *keep;
  float fill;
} ms_terms;

/* The scores of the keys from j on, given their scaled products. Keys from n on get -inf. */
MS_INLINE vec ms_score(vec x, const ms_terms *terms, int64_t j, int64_t n) {
  static const float lanes[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
  if (terms->pos) x = vec_add(x, vec_load_upto(terms->pos + j, n - j, 0));
  if (terms->keep) x = vec_if_byte(terms->keep + j, x, vec_set(terms->fill));
  if (terms->mask) x = vec_add(x, vec_load_upto(terms->mask + j, n - j, 0));
  if (__builtin_expect(n - j >= VEC, 1)) return x;
  return vec_if_less(vec_load(lanes), vec_set((float)(n - j)), x, vec_set(-INFINITY));
}

/* At least the Euclidean norm of x, or else inf or NaN. */
MS_INLINE float ms_norm_bound(const float *x, int64_t n) {
  vec even = vec_set(0), odd = vec_set(0);
  int64_t i = 0;
  for (; i + 2 * VEC <= n; i += 2 * VEC) {
    even = vec_fma(vec_load(x + i), vec_load(x + i), even);
    odd = vec_fma(vec_load(x + i + VEC), vec_load(x + i + VEC), odd);
  }
  for (; i < n; i += VEC) {
    vec rest = vec_load_upto(x + i, n - i, 0);
    even = vec_fma(rest, rest, even);
  }
  return 1.01f * sqrtf(1 + vec_total(vec_add(even, odd)));
}

/* Whether, with products of up to `bound`, the keys from j on all score so far below `floor` that
 * their exponential is 0 in f32. NaN anywhere says no. */
MS_INLINE int ms_are_weightless(const ms_terms *terms, int64_t j, int64_t n, float bound,
                                float floor) {
  vec gap = vec_sub(ms_score(vec_set(bound), terms, j, n), vec_set(floor));
  return !vec_total(vec_if_less(gap, vec_set(-104), vec_set(0), vec_set(1)));
}

/* Widens `keys` to every one of n that may weigh in a row whose scaled products lie within
 * +-bound, and whose earlier keys scored up to `peak`.
 *
 * Rounding is monotonic, so scoring the two bounds brackets every true score. A row that is masked
 * throughout has no key far above the others, and so keeps them all. */
MS_INLINE ms_range ms_weighing_keys(ms_range keys, const ms_terms *terms, int64_t n, float bound,
                                    float peak) {
  /* Any key's score is a floor under the greatest. Where other rows attend, a few are enough. */
  vec floors = vec_set(peak);
  ms_range tried = keys.begin < keys.end ? keys : (ms_range){0, n};
  int64_t step = keys.begin + VEC < keys.end ? keys.end - keys.begin - VEC : VEC;
  for (int64_t j = tried.begin; j < tried.end; j += step)
    floors = vec_max(ms_score(vec_set(-bound), terms, j, n), floors);
  float floor = vec_greatest(floors);
  int64_t begin = 0, end = ms_ceil_div(n, VEC) * VEC;
  while (begin < keys.begin && ms_are_weightless(terms, begin, n, bound, floor)) begin += VEC;
  while (end > keys.end && ms_are_weightless(terms, end - VEC, n, bound, floor)) end -= VEC;
  return (ms_range){begin, end};
}

#endif
