/* The positions of the k best elements of each row, by a heap that lives in the result. */
#include "tensor.h"

MS_INLINE uint64_t key_sign(int item) { return (uint64_t)1 << (8 * item - 1); }

MS_API uint64_t ms_unsigned_key(const void *element, int item) {
  union {
    uint8_t u8;
    uint16_t u16;
    uint32_t u32;
    uint64_t u64;
  } bits;
  switch (item) {
    case 1: return memcpy(&bits, element, 1), bits.u8;
    case 2: return memcpy(&bits, element, 2), bits.u16;
    case 4: return memcpy(&bits, element, 4), bits.u32;
    default: return memcpy(&bits, element, 8), bits.u64;
  }
}

MS_API uint64_t ms_signed_key(const void *element, int item) {
  return ms_unsigned_key(element, item) ^ key_sign(item);
}

/* The two zeros get one key, and so do all NaNs. */
MS_INLINE uint64_t key_of_float(const void *element, int item, uint64_t infinity) {
  uint64_t bits = ms_unsigned_key(element, item), sign = key_sign(item), size = bits & ~sign;
  return size > infinity ? UINT64_MAX : bits & sign ? sign - size : sign + size;
}

MS_API uint64_t ms_float_key(const void *element, int item) {
  return key_of_float(element, item, item == 2 ? 0x7C00 : item == 4 ? 0x7F800000 : 0x7FFull << 52);
}

MS_API uint64_t ms_bfloat_key(const void *element, int item) {
  return key_of_float(element, item, 0x7F80);
}

typedef struct {
  const char *row;
  int64_t stride; /* in bytes */
  int item;
  ms_key *key;
  uint64_t flip; /* all ones to turn the order round */
  int64_t *heap, heap_stride;
} top_search;

/* Whether the element at i comes after the one at j. */
static int top_is_worse(const top_search *s, int64_t i, int64_t j) {
  uint64_t a = s->key(s->row + i * s->stride, s->item) ^ s->flip;
  uint64_t b = s->key(s->row + j * s->stride, s->item) ^ s->flip;
  return a < b || (a == b && i > j);
}

/* Fills a hole in a heap of n positions, which has its worst on top. */
static void top_sift(const top_search *s, int64_t n, int64_t hole, int64_t position) {
  int64_t *heap = s->heap, step = s->heap_stride;
  for (int64_t child; (child = 2 * hole + 1) < n; hole = child) {
    child += child + 1 < n && top_is_worse(s, heap[(child + 1) * step], heap[child * step]);
    if (!top_is_worse(s, heap[child * step], position)) break;
    heap[hole * step] = heap[child * step];
  }
  heap[hole * step] = position;
}

MS_API void ms_top_k(ms_thread *t, ms_tensor x, ms_tensor out, ms_key *key, int largest) {
  ms_axis along = ms_axis_at(x, -1), best = ms_axis_at(out, -1);
  int item = x.layout->item;
  ms_range mine = ms_share(t, ms_count(x, x.layout->rank - 1));
  for (int64_t row = mine.begin; row < mine.end; row++) {
    top_search s = {ms_slice(x, 1, row),      along.stride * item,   item,       key,
                    largest ? 0 : UINT64_MAX, ms_slice(out, 1, row), best.stride};
    for (int64_t i = best.size - 1; i >= 0; i--) top_sift(&s, best.size, i, i);
    for (int64_t i = best.size; i < along.size; i++)
      if (top_is_worse(&s, s.heap[0], i)) top_sift(&s, best.size, 0, i);
    for (int64_t n = best.size - 1; n > 0; n--) {
      int64_t worst = s.heap[0];
      top_sift(&s, n, 0, s.heap[n * best.stride]);
      s.heap[n * best.stride] = worst;
    }
  }
}
