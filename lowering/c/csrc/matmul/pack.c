/* Packing of matrices that are known only at run time. */
#include "tile.h"

static void pack_panel(float *to, const float *b, ms_axis depth, int64_t width, int64_t stride) {
  if (stride == 1) {
    for (int64_t k = 0; k < depth.size; k++) {
      MS_UNROLL for (int j = 0; j < PANEL; j += VEC)
        vec_store(to + k * PANEL + j, vec_load_upto(b + k * depth.stride + j, width - j, 0));
    }
    return;
  }
  if (width < PANEL) memset(to, 0, depth.size * PANEL * sizeof *to);
  int64_t rows = depth.stride == 1 ? depth.size / VEC * VEC : 0, columns = width / VEC * VEC;
  for (int64_t j = 0; j < columns; j += VEC)
    for (int64_t k = 0; k < rows; k += VEC)
      vec_transpose(to + k * PANEL + j, PANEL, b + j * stride + k, stride);
  for (int64_t j = 0; j < width; j++)
    for (int64_t k = j < columns ? rows : 0; k < depth.size; k++)
      to[k * PANEL + j] = b[k * depth.stride + j * stride];
}

MS_API void ms_pack_panels(float *to, const float *b, ms_axis depth, ms_axis columns) {
  for (int64_t j = 0; j < columns.size; j += PANEL)
    pack_panel(to + j * depth.size, b + j * columns.stride, depth,
               ms_least(PANEL, columns.size - j), columns.stride);
}

MS_API void ms_pack(ms_thread *t, const ms_call *call) {
  ms_tensor b = call->operands[0], out = call->operands[1];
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
