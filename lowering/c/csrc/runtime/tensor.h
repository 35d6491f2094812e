/* Index arithmetic that the kernels share. */
#ifndef MS_TENSOR_H
#define MS_TENSOR_H

#include "kernels.h"

/* A packed matrix is cut into panels of PANEL columns, each stored row after row and padded with
 * zeros. PANEL is part of the weights format, so it is the same for every vector layer. */
enum { PANEL = 16, CACHE_LINE = 64 };

MS_INLINE int64_t ms_least(int64_t a, int64_t b) { return a < b ? a : b; }
MS_INLINE int64_t ms_ceil_div(int64_t a, int64_t b) { return (a + b - 1) / b; }

/* An axis counted from the end: -1 is the last. */
MS_INLINE ms_axis ms_axis_at(ms_tensor x, int axis) {
  return x.layout->axes[x.layout->rank + axis];
}

/* The number of places in the first `rank` axes. */
MS_INLINE int64_t ms_count(ms_tensor x, int rank) {
  int64_t count = 1;
  for (int axis = 0; axis < rank; axis++) count *= x.layout->axes[axis].size;
  return count;
}

/* The offset, in elements, of the index-th place of some axes in row-major order. */
MS_INLINE int64_t ms_offset(const ms_axis *axes, int rank, int64_t index) {
  int64_t offset = 0;
  for (int axis = rank - 1; axis > 0; axis--) {
    offset += index % axes[axis].size * axes[axis].stride;
    index /= axes[axis].size;
  }
  return rank > 0 ? offset + index * axes[0].stride : 0;
}

/* The address of the index-th slice made of the last `inner` axes. */
MS_INLINE void *ms_slice(ms_tensor x, int inner, int64_t index) {
  const ms_layout *layout = x.layout;
  return (char *)x.data + ms_offset(layout->axes, layout->rank - inner, index) * layout->item;
}

/* An element of a dense f32 operand, or NULL if the operand is absent. */
MS_INLINE float *ms_optional(ms_tensor x, int64_t offset) {
  return x.layout ? (float *)x.data + offset : NULL;
}

typedef struct {
  int64_t begin, end;
} ms_range;

/* One of `parts` nearly equal parts of [0, total). */
MS_INLINE ms_range ms_part(int64_t total, int64_t parts, int64_t part) {
  return (ms_range){total * part / parts, total * (part + 1) / parts};
}

MS_INLINE ms_range ms_share(const ms_thread *t, int64_t total) {
  return ms_part(total, t->count, t->id);
}

/* Whether work should be cut finer: its tasks are few, and do not divide among the threads. */
MS_INLINE int ms_is_uneven(const ms_thread *t, int64_t tasks) {
  return tasks % t->count && tasks < 8 * t->count;
}

/* The j-th index of a tuple in `indices`, counted from the start. Out of range: fails, with -1. */
MS_INLINE int64_t ms_index(ms_thread *t, const ms_call *call, ms_tensor indices, const void *tuple,
                           int64_t j, int64_t size) {
  int64_t at = j * ms_axis_at(indices, -1).stride;
  int64_t index =
      indices.layout->type == MS_I64 ? ((const int64_t *)tuple)[at] : ((const int32_t *)tuple)[at];
  if (index >= -size && index < size) return index < 0 ? index + size : index;
  ms_fail(t, MS_BAD_INDEX, "%.400s: index %lld is out of range for an axis of size %lld",
          call->step->place, (long long)index, (long long)size);
  return -1;
}

/* Walks over the tuples of `indices` from the index-th on. x has the same outer axes, and along the
 * last of those both move by their strides, which saves dividing. */
typedef struct {
  ms_tensor x, indices;
  int64_t index, left; /* how many more there are along that axis */
  char *batch, *tuple;
} ms_tuples;

/* The slice of x that the next tuple addresses. One out of range fails, with NULL. */
MS_INLINE char *ms_next_indexed(ms_thread *t, const ms_call *call, ms_tuples *at) {
  ms_tensor x = at->x, indices = at->indices;
  int outer = indices.layout->rank - 1;
  if (at->left) {
    at->left--;
    at->batch += x.layout->axes[outer - 1].stride * x.layout->item;
    at->tuple += ms_axis_at(indices, -2).stride * indices.layout->item;
  } else {
    int64_t size = outer ? ms_axis_at(indices, -2).size : 1;
    at->left = size - 1 - at->index % size;
    at->batch = ms_slice(x, x.layout->rank - outer, at->index);
    at->tuple = ms_slice(indices, 1, at->index);
  }
  at->index++;
  char *slice = at->batch;
  for (int64_t j = 0; j < ms_axis_at(indices, -1).size; j++) {
    ms_axis axis = x.layout->axes[outer + j];
    int64_t index = ms_index(t, call, indices, at->tuple, j, axis.size);
    if (index < 0) return NULL;
    slice += index * axis.stride * x.layout->item;
  }
  return slice;
}

/* Copies n elements of `item` bytes; the strides count elements. */
MS_API void ms_move(void *to, int64_t to_stride, const void *from, int64_t from_stride,
                    int64_t n, int item);
/* Copy elements [start, start + n) of x, in row-major order. */
MS_API void ms_read(void *to, ms_tensor x, int64_t start, int64_t n);
MS_API void ms_write(ms_tensor x, const void *from, int64_t start, int64_t n);

/* to[i] = the combination of to[i] and from[i], for n elements. */
typedef void ms_combine(void *to, const void *from, int64_t n);
/* For f32 or a type of 64 bits. NULL for MS_REPLACE. */
MS_API ms_combine *ms_combiner(ms_reduction reduction, ms_type type);

#endif
