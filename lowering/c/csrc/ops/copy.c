/* Kernels that only move elements. */
#include "../runtime/scalar.h"
#include "../runtime/tensor.h"

MS_INLINE void copy_items(char *to, int64_t to_stride, const char *from, int64_t from_stride,
                          int64_t n, int item) {
  int64_t i = 0;
  if (to_stride == 1 && from_stride == 0 && n * item >= 32) {
    char repeated[32];
    for (int j = 0; j < 32; j += item) memcpy(repeated + j, from, item);
    for (; (n - i) * item >= 32; i += 32 / item) memcpy(to + i * item, repeated, 32);
  }
  MS_PRAGMA(GCC unroll 4)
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

MS_API void ms_write(ms_tensor x, const void *from, int64_t start, int64_t n) {
  ms_axis last = copy_last_axis(x);
  for (int64_t i = 0, run; i < n; i += run) {
    run = ms_least(n - i, last.size - (start + i) % last.size);
    ms_move(ms_slice(x, 0, start + i), last.stride, (const char *)from + i * x.layout->item, 1, run,
            x.layout->item);
  }
}

typedef uint32_t copy_quad __attribute__((vector_size(16)));

/* Four of the eight elements of a and b. Given them by subscript, GCC moves them one by one. */
#ifdef __clang__
#define COPY_SHUFFLE __builtin_shufflevector
#else
#define COPY_SHUFFLE(a, b, ...) __builtin_shuffle(a, b, (copy_quad){__VA_ARGS__})
#endif

/* Transposes four rows of four columns. Where there are fewer columns, each row spills over into
 * the next. */
MS_INLINE void copy_square(char *to, const char *from, ms_axis columns) {
  copy_quad x[4];
  MS_UNROLL for (int j = 0; j < 4; j++)
    memcpy(&x[j], from + ms_least(j, columns.size - 1) * columns.stride * 4, sizeof x[j]);
  copy_quad low[] = {COPY_SHUFFLE(x[0], x[1], 0, 4, 1, 5), COPY_SHUFFLE(x[2], x[3], 0, 4, 1, 5)};
  copy_quad high[] = {COPY_SHUFFLE(x[0], x[1], 2, 6, 3, 7), COPY_SHUFFLE(x[2], x[3], 2, 6, 3, 7)};
  MS_UNROLL for (int i = 0; i < 4; i++) {
    copy_quad left = i < 2 ? low[0] : high[0], right = i < 2 ? low[1] : high[1];
    copy_quad row =
        i % 2 ? COPY_SHUFFLE(left, right, 2, 3, 6, 7) : COPY_SHUFFLE(left, right, 0, 1, 4, 5);
    memcpy(to + i * columns.size * 4, &row, sizeof row);
  }
}

/* Copies as many of n rows of 4-byte elements as squares can, and says how many. */
static int64_t copy_squares(char *to, const char *from, ms_axis columns, int64_t n) {
  int64_t rows = (columns.size < 4 ? n - 1 : n) / 4 * 4;
  for (int64_t j = 0; j < columns.size; j += 4) {
    int64_t at = j ? ms_least(j, columns.size - 4) : 0;
    for (int64_t i = 0; i < rows; i += 4)
      copy_square(to + (i * columns.size + at) * 4, from + (at * columns.stride + i) * 4, columns);
  }
  return rows;
}

/* Copies matrices whose columns are dense into dense ones. It goes down a band of rows, which
 * reads whole cache lines, and makes long runs even of the three channels of an image. */
static void copy_transposed(ms_thread *t, ms_tensor x, char *out) {
  ms_axis rows = ms_axis_at(x, -2), columns = ms_axis_at(x, -1);
  int64_t item = x.layout->item, height = 16 + 256 / columns.size * 4;
  ms_range mine = ms_share(t, ms_count(x, x.layout->rank - 1));
  for (int64_t row = mine.begin, n; row < mine.end; row += n) {
    n = ms_least(height, ms_least(mine.end - row, rows.size - row % rows.size));
    const char *from = ms_slice(x, 1, row);
    char *to = out + row * columns.size * item;
    int64_t done = item == 4 && columns.size > 1 ? copy_squares(to, from, columns, n) : 0;
    for (int64_t j = 0; done < n && j < columns.size; j++)
      ms_move(to + (done * columns.size + j) * item, columns.size,
              from + (j * columns.stride + done) * item, 1, n - done, (int)item);
  }
}

MS_API void ms_copy(ms_thread *t, const ms_call *call) {
  ms_tensor x = call->operands[0], out = call->operands[1];
  ms_axis from = copy_last_axis(x), to = copy_last_axis(out);
  if (x.layout->rank > 1 && ms_axis_at(x, -2).stride == 1 && ms_axis_at(x, -2).size >= 8 &&
      from.stride > 1 && out.layout->rank == 1 && to.stride == 1) {
    copy_transposed(t, x, out.data);
    return;
  }
  ms_range mine = ms_share(t, ms_count(out, out.layout->rank));
  for (int64_t i = mine.begin, run; i < mine.end; i += run) {
    run = ms_least(mine.end - i, ms_least(from.size - i % from.size, to.size - i % to.size));
    ms_move(ms_slice(out, 0, i), to.stride, ms_slice(x, 0, i), from.stride, run, x.layout->item);
  }
}

MS_API void ms_gather(ms_thread *t, const ms_call *call) {
  ms_tensor data = call->operands[0], indices = call->operands[1], out = call->operands[2];
  int outer = indices.layout->rank - 1, indexed = outer + (int)ms_axis_at(indices, -1).size;
  ms_layout inner = *data.layout;
  inner.rank -= indexed;
  inner.axes += indexed;
  int64_t length = ms_count((ms_tensor){NULL, &inner}, inner.rank);
  ms_axis along = copy_last_axis((ms_tensor){NULL, &inner});
  ms_range mine = ms_share(t, ms_count(indices, outer));
  for (ms_tuples at = {.x = data, .indices = indices, .index = mine.begin};
       at.index < mine.end;) {
    char *to = (char *)out.data + at.index * length * inner.item;
    char *from = ms_next_indexed(t, call, &at);
    if (!from) return;
    if (along.size == length)
      ms_move(to, 1, from, along.stride, length, inner.item);
    else
      ms_read(to, (ms_tensor){from, &inner}, 0, length);
  }
}

MS_API void ms_gather_columns(ms_thread *t, const ms_call *call) {
  ms_tensor panels = call->operands[0], indices = call->operands[1], out = call->operands[2];
  int64_t depth = ms_axis_at(out, -1).size, columns = call->step->attrs.gather_columns.columns;
  ms_type type = panels.layout->type;
  ms_range mine = ms_share(t, ms_count(indices, indices.layout->rank - 1));
  for (int64_t i = mine.begin; i < mine.end; i++) {
    int64_t column = ms_index(t, call, indices, ms_slice(indices, 1, i), 0, columns);
    if (column < 0) return;
    void *to = ms_slice(out, 1, i);
    const void *from = ms_slice(panels, 0, column / PANEL * PANEL * depth + column % PANEL);
    if (type == out.layout->type) {
      ms_move(to, 1, from, PANEL, depth, panels.layout->item);
      continue;
    }
    for (int64_t k = 0; k < depth; k++) {
      uint16_t narrow = ((const uint16_t *)from)[k * PANEL];
      ((float *)to)[k] = type == MS_F16 ? ms_from_f16(narrow) : ms_from_bf16(narrow);
    }
  }
}
