/* Packing of matrices that are known only at run time. */
#include "tile.h"

static void pack_panel(float *to, const float *b, ms_axis depth, int64_t width, int64_t stride) {
  int64_t k = 0;
  if (stride == 1) {
    for (; k < depth.size; k++) {
      MS_UNROLL for (int j = 0; j < PANEL; j += VEC)
        vec_store(to + k * PANEL + j, vec_load_upto(b + k * depth.stride + j, width - j, 0));
    }
  } else if (depth.stride == 1 && width == PANEL) {
    for (; k + VEC <= depth.size; k += VEC)
      for (int j = 0; j < PANEL; j += VEC)
        vec_transpose(to + k * PANEL + j, PANEL, b + j * stride + k, stride);
  }
  for (; k < depth.size; k++)
    for (int j = 0; j < PANEL; j++)
      to[k * PANEL + j] = j < width ? b[k * depth.stride + j * stride] : 0;
}

MS_API void ms_pack_panels(float *to, const float *b, ms_axis depth, ms_axis columns) {
  for (int64_t j = 0; j < columns.size; j += PANEL)
    pack_panel(to + j * depth.size, b + j * columns.stride, depth,
               ms_least(PANEL, columns.size - j), columns.stride);
}

MS_API void ms_pack(ms_thread *t, ms_tensor b, ms_tensor out) {
  ms_axis depth = ms_axis_at(b, -2), columns = ms_axis_at(b, -1);
  int64_t panels = ms_axis_at(out, -3).size;
  ms_range mine = ms_share(t, ms_count(out, out.layout->rank - 2));
  for (int64_t i = mine.begin; i < mine.end; i++) {
    int64_t j = i % panels * PANEL;
    const float *matrix = ms_slice(b, 2, i / panels);
    pack_panel(ms_slice(out, 2, i), matrix + j * columns.stride, depth,
               ms_least(PANEL, columns.size - j), columns.stride);
  }
}
