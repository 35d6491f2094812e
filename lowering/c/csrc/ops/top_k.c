/* The positions of the k best elements of each row, by a heap that lives in the result. */
#include "../runtime/tensor.h"

/* Maps an element of `item` bytes to a number that sorts as it does, with NaN above all. */
typedef uint64_t top_key(const void *element, int item);

MS_INLINE uint64_t key_sign(int item) { return (uint64_t)1 << (8 * item - 1); }

static uint64_t key_unsigned(const void *element, int item) {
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

static uint64_t key_signed(const void *element, int item) {
  return key_unsigned(element, item) ^ key_sign(item);
}

/* The two zeros get one key, and so do all NaNs. */
MS_INLINE uint64_t key_of_float(const void *element, int item, uint64_t infinity) {
  uint64_t bits = key_unsigned(element, item), sign = key_sign(item), size = bits & ~sign;
  return size > infinity ? UINT64_MAX : bits & sign ? sign - size : sign + size;
}

static uint64_t key_float(const void *element, int item) {
  return key_of_float(element, item, item == 2 ? 0x7C00 : item == 4 ? 0x7F800000 : 0x7FFull << 52);
}

static uint64_t key_bfloat(const void *element, int item) {
  return key_of_float(element, item, 0x7F80);
}

typedef struct {
  const char *row;
  int64_t stride; /* in bytes */
  int item;
  top_key *key;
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

MS_API void ms_top_k(ms_thread *t, const ms_call *call) {
  static top_key *const keys[] = {[MS_UNSIGNED_KEY] = key_unsigned, [MS_SIGNED_KEY] = key_signed,
                                  [MS_FLOAT_KEY] = key_float, [MS_BFLOAT_KEY] = key_bfloat};
  ms_tensor x = call->operands[0], out = call->operands[1];
  top_key *key = keys[call->step->attrs.top_k.key];
  int largest = call->step->attrs.top_k.largest;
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
