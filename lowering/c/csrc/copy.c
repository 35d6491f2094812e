/* Kernels that only move elements. */
#include "tensor.h"

MS_INLINE void copy_items(char *to, int64_t to_stride, const char *from, int64_t from_stride,
                          int64_t n, int item) {
  int64_t i = 0;
  if (to_stride == 1 && from_stride == 0 && n * item >= 32) {
    char repeated[32];
    for (int j = 0; j < 32; j += item) memcpy(repeated + j, from, item);
    for (; (n - i) * item >= 32; i += 32 / item) memcpy(to + i * item, repeated, 32);
  }
  for (; i < n; i++) memcpy(to + i * to_stride * item, from + i * from_stride * item, item);
}

MS_API void ms_move(void *to, int64_t to_stride, const void *from, int64_t from_stride,
                    int64_t n, int item) {
  if (to_stride == 1 && from_stride == 1)
    memcpy(to, from, n * item);
  else if (item == 1)
    copy_items(to, to_stride, from, from_stride, n, 1);
  else if (item == 2)
    copy_items(to, to_stride, from, from_stride, n, 2);
  else if (item == 4)
    copy_items(to, to_stride, from, from_stride, n, 4);
  else
    copy_items(to, to_stride, from, from_stride, n, 8);
}

MS_INLINE ms_axis copy_last_axis(ms_tensor x) {
  return x.layout->rank ? ms_axis_at(x, -1) : (ms_axis){1, 1};
}

MS_API void ms_read(void *to, ms_tensor x, int64_t start, int64_t n) {
  ms_axis last = copy_last_axis(x);
  for (int64_t i = 0, run; i < n; i += run) {
    run = ms_least(n - i, last.size - (start + i) % last.size);
    ms_move((char *)to + i * x.layout->item, 1, ms_slice(x, 0, start + i), last.stride, run,
            x.layout->item);
  }
}

MS_API void ms_copy(ms_thread *t, ms_tensor x, ms_tensor out) {
  ms_axis from = copy_last_axis(x), to = copy_last_axis(out);
  ms_range mine = ms_share(t, ms_count(out, out.layout->rank));
  for (int64_t i = mine.begin, run; i < mine.end; i += run) {
    run = ms_least(mine.end - i, ms_least(from.size - i % from.size, to.size - i % to.size));
    ms_move(ms_slice(out, 0, i), to.stride, ms_slice(x, 0, i), from.stride, run, x.layout->item);
  }
}

MS_API void ms_gather(ms_thread *t, ms_tensor data, ms_tensor indices, ms_tensor out,
                      const char *node) {
  int outer = indices.layout->rank - 1, item = data.layout->item;
  ms_axis tuple = ms_axis_at(indices, -1);
  const ms_axis *indexed = data.layout->axes + outer;
  ms_layout inner = {data.layout->rank - outer - (int)tuple.size, item, indexed + tuple.size};
  int64_t length = ms_count((ms_tensor){NULL, &inner}, inner.rank);
  ms_range mine = ms_share(t, ms_count(indices, outer));
  for (int64_t i = mine.begin; i < mine.end; i++) {
    char *from = ms_indexed(t, data, indices, i, node);
    if (!from) return;
    ms_read((char *)out.data + i * length * item, (ms_tensor){from, &inner}, 0, length);
  }
}
