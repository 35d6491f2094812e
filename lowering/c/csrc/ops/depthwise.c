/* Depthwise convolution: each channel has a filter of its own, so the lanes are channels.
 *
 * A few pixels of a line are summed together, which loads each weight once for them all. In the
 * common windows, each pixel that several of their taps share is loaded once too. They read the
 * image through a table of pointers, so the borders need no code of their own.
 *
 * A vector that fills a cache line goes down a few lines before the next one starts, so the pixels
 * that they share stay in L1. Narrower vectors go along the channels first, and so use up each
 * cache line at once. */
#include "depthwise.h"

enum { PIXELS = 8, MOST_TAPS = 4096, WIDEST = 5 };
_Static_assert(MOST_TAPS * PIXELS * sizeof(float *) <= MS_SCRATCH, "the table does not fit");

/* The window is cut into pieces of `width` taps side by side, and the table lists for each piece
 * the pixels under it. Any window can be cut into single taps, whose stride is then given as 1. */
typedef struct {
  int width, stride;
} depthwise_cut;

MS_INLINE int depthwise_reach(depthwise_cut cut) { return (PIXELS - 1) * cut.stride + cut.width; }

/* Up to BLOCK_DEPTH channels of a few pixels, in each of a few lines. */
typedef struct {
  const float **table, *weight, *bias;
  int64_t shift; /* to be added to the table's pointers */
  int64_t pieces, channels, pixels, lines, out_pitch;
  int64_t table_line, out_line; /* from one line to the next */
  float *out, ceiling;
} depthwise_group;

/* Adds one piece to the sums of the channels from c on, of which n are left. */
MS_INLINE void depthwise_piece(depthwise_cut cut, const depthwise_group *g, vec sums[PIXELS],
                               int64_t line, int64_t piece, int64_t c, int64_t n) {
  const float *weight = g->weight + piece * cut.width * g->channels + c;
  const float **pixels = g->table + line * g->table_line + piece * depthwise_reach(cut);
  vec weights[WIDEST];
  MS_UNROLL for (int j = 0; j < cut.width; j++)
    weights[j] = vec_load_upto(weight + j * g->channels, n, 0);
  MS_UNROLL for (int w = 0; w < depthwise_reach(cut); w++) {
    vec x = vec_load_upto(pixels[w] + (g->shift + c), n, 0);
    MS_UNROLL for (int j = 0; j < cut.width; j++) {
      int p = (w - j) / cut.stride;
      if (w >= j && (w - j) % cut.stride == 0 && p < PIXELS)
        sums[p] = vec_fma(x, weights[j], sums[p]);
    }
  }
}

/* Those channels of a line. The three pieces of a 3x3 window need no loop. */
MS_INLINE void depthwise_sum(depthwise_cut cut, const depthwise_group *g, int64_t line, int64_t c,
                             int64_t n) {
  vec sums[PIXELS], bias = g->bias ? vec_load_upto(g->bias + c, n, 0) : vec_set(0);
  MS_UNROLL for (int p = 0; p < PIXELS; p++) sums[p] = bias;
  if (cut.width == 3 && g->pieces == 3) {
    MS_UNROLL for (int i = 0; i < 3; i++) depthwise_piece(cut, g, sums, line, i, c, n);
  } else {
    for (int64_t i = 0; i < g->pieces; i++) depthwise_piece(cut, g, sums, line, i, c, n);
  }
  float *out = g->out + line * g->out_line + c;
  if (g->ceiling) {
    MS_UNROLL for (int p = 0; p < PIXELS; p++) sums[p] = vec_clamp(sums[p], g->ceiling);
  }
  MS_UNROLL for (int p = 0; p < PIXELS; p++, out += g->out_pitch) {
    if (p < g->pixels) vec_store_upto(out, n, sums[p]);
  }
}

/* A 3x3 window on its way down. It needs 32 registers. */
typedef struct {
  vec weights[3][3], bias;
  vec sums[2][PIXELS]; /* of the two lines of the result that lack two rows of taps, and one */
} depthwise_window;

/* Takes one line of pixels under each of the window's rows from `top` to `bottom`. The last row
 * completes a line of the result, which goes to `out`. */
MS_INLINE void depthwise_slide(depthwise_window *w, const depthwise_group *g, const float **pixels,
                               int64_t c, float *out, int top, int bottom) {
  vec x[PIXELS + 2];
  MS_UNROLL for (int p = -2; p < PIXELS; p++) {
    x[p + 2] = vec_load(pixels[p + 2] + (g->shift + c));
    MS_UNROLL for (int i = 2; i >= 0; i--) {
      if (p < 0 || i < top || i > bottom) continue;
      vec sum = i ? w->sums[i - 1][p] : w->bias;
      MS_UNROLL for (int j = 0; j < 3; j++) sum = vec_fma(x[p + j], w->weights[i][j], sum);
      if (i < 2)
        w->sums[i][p] = sum;
      else if (p < g->pixels)
        vec_store(out + p * g->out_pitch, vec_clamp(sum, g->ceiling));
    }
    MS_FENCE;
  }
}

/* A vector of channels in all lines, which loads each weight and each pixel only once. */
MS_INLINE void depthwise_column(const depthwise_group *g, int64_t c) {
  depthwise_window w;
  MS_UNROLL for (int i = 0; i < 9; i++)
    w.weights[i / 3][i % 3] = vec_load(g->weight + i * g->channels + c);
  w.bias = g->bias ? vec_load(g->bias + c) : vec_set(0);
  const float **pixels = g->table;
  float *out = g->out + c;
  depthwise_slide(&w, g, pixels, c, NULL, 0, 0);
  depthwise_slide(&w, g, pixels += PIXELS + 2, c, NULL, 0, 1);
  for (int64_t line = 2; line < g->lines; line++, out += g->out_line)
    depthwise_slide(&w, g, pixels += PIXELS + 2, c, out, 0, 2);
  depthwise_slide(&w, g, pixels += PIXELS + 2, c, out, 1, 2);
  depthwise_slide(&w, g, pixels + PIXELS + 2, c, out + g->out_line, 2, 2);
}

/* The last vector overlaps the one before, and repeats some of its sums. Only single taps take
 * fewer channels than a vector. */
MS_INLINE void depthwise_channels(depthwise_cut cut, depthwise_group g, int64_t n) {
  int is_wide = sizeof(vec) == CACHE_LINE;
  int is_3x3 = cut.width == 3 && g.pieces == 3;
  int has_no_stride = cut.stride == 1 && g.table_line == depthwise_reach(cut);
  if (cut.width == 1 && n < VEC) {
    depthwise_sum(cut, &g, 0, 0, n);
  } else if (is_wide && is_3x3 && has_no_stride && g.lines > 1 && g.ceiling) {
    for (int64_t c = 0; c < n; c += VEC) depthwise_column(&g, ms_least(c, n - VEC));
  } else {
    for (int64_t first = 0, run = is_wide ? VEC : n; first < n; first += run)
      for (int64_t line = 0; line < g.lines; line++)
        for (int64_t c = first; c < first + run; c += VEC)
          depthwise_sum(cut, &g, line, ms_least(c, n - VEC), VEC);
  }
}

typedef void depthwise_kernel(const depthwise_group *group, int64_t n);
#define DEPTHWISE_DEFINE(width, stride)                                               \
  static void depthwise_##width##_##stride(const depthwise_group *group, int64_t n) { \
    depthwise_channels((depthwise_cut){width, stride}, *group, n);                    \
  }
DEPTHWISE_DEFINE(1, 1)
DEPTHWISE_DEFINE(3, 1)
DEPTHWISE_DEFINE(3, 2)
DEPTHWISE_DEFINE(5, 1)
DEPTHWISE_DEFINE(5, 2)

static depthwise_cut depthwise_cut_of(const ms_slide *across, int64_t channels) {
  int is_common = (across->taps == 3 || across->taps == 5) && across->stride <= 2;
  if (!is_common || across->dilation > 1 || channels < VEC) return (depthwise_cut){1, 1};
  return (depthwise_cut){(int)across->taps, (int)across->stride};
}

static depthwise_kernel *depthwise_kernel_of(depthwise_cut cut) {
  return cut.width == 1   ? depthwise_1_1
         : cut.width == 3 ? (cut.stride == 1 ? depthwise_3_1 : depthwise_3_2)
                          : (cut.stride == 1 ? depthwise_5_1 : depthwise_5_2);
}

/* Where a group starts in the result. */
typedef struct {
  int64_t row, column, channel;
} depthwise_place;

static void depthwise_locate(const float **table, depthwise_cut cut, const ms_depthwise *d,
                             depthwise_place at, int64_t lines) {
  int64_t step = cut.width == 1 ? d->across.stride : 1, size = d->across.size, pitch = d->x.pitch;
  for (int64_t i = 0; i < (lines - 1) * d->down.stride + d->down.taps; i++) {
    const float *line = ms_line_under(d, at.row, i);
    for (int64_t j = 0; j < d->across.taps; j += cut.width) {
      for (int64_t n = depthwise_reach(cut), w = ms_tap(&d->across, at.column, j); n--; w += step)
        *table++ = line && w >= 0 && w < size ? line + w * pitch + at.channel : conv_padding;
    }
  }
}

/* Up to BLOCK_DEPTH channels of a few lines, from left to right. */
static void depthwise_sweep(depthwise_group g, depthwise_cut cut, const ms_depthwise *d,
                            depthwise_place at) {
  int is_inside = ms_avoids_padding(&d->down, at.row, at.row + g.lines - 1);
  float *out = g.out + at.channel;
  g.weight = d->weight + at.channel;
  g.bias = d->bias ? d->bias + at.channel : NULL;
  for (; at.column < d->across.steps; at.column += PIXELS) {
    /* Away from the borders, the table of the pixels before only has to move along. */
    if (is_inside && at.column &&
        ms_avoids_padding(&d->across, at.column - PIXELS, at.column + PIXELS - 1)) {
      g.shift += PIXELS * d->across.stride * d->x.pitch;
    } else {
      depthwise_locate(g.table, cut, d, at, g.lines);
      g.shift = 0;
    }
    g.pixels = ms_least(PIXELS, d->across.steps - at.column);
    g.out = out + at.column * g.out_pitch;
    depthwise_kernel_of(cut)(&g, ms_least(BLOCK_DEPTH, g.channels - at.channel));
  }
}

MS_API void ms_depthwise_rows(const ms_depthwise *d, ms_range rows, ms_plane out,
                              const float **table) {
  const ms_slide down = d->down;
  depthwise_cut cut = depthwise_cut_of(&d->across, d->channels);
  depthwise_group g = {.table = table,
                       .pieces = down.taps * d->across.taps / cut.width,
                       .channels = d->channels,
                       .out_pitch = out.pitch,
                       .table_line = down.stride * depthwise_reach(cut),
                       .out_line = out.line_pitch,
                       .ceiling = d->ceiling};
  int is_common = cut.width > 1 && down.taps <= WIDEST && down.dilation == 1;
  int64_t most_lines = is_common && down.stride < down.taps ? DEPTHWISE_LINES : 1;
  for (int64_t row = rows.begin; row < rows.end; row += g.lines) {
    g.lines = ms_least(most_lines, rows.end - row);
    g.out = ms_line(&out, row - rows.begin);
    for (int64_t channel = 0; channel < d->channels; channel += BLOCK_DEPTH) {
      depthwise_place at = {row, 0, channel ? ms_least(channel, d->channels - VEC) : 0};
      depthwise_sweep(g, cut, d, at);
    }
  }
}

MS_API void ms_depthwise_conv2d(ms_thread *t, const ms_call *call) {
  ms_convolution c = ms_convolution_of(call, &call->step->attrs.depthwise_conv2d);
  ms_depthwise d = {.down = c.x.down,
                    .across = c.x.across,
                    .channels = c.filters,
                    .weight = c.weight.data,
                    .bias = c.bias.data,
                    .ceiling = ms_take_clamp(&c)};
  int64_t height = d.down.steps, width = d.across.steps;
  int is_dense = c.out_pitch == c.filters && (!c.residual.layout || c.residual_pitch == c.filters);
  int64_t together = is_dense ? width : 1;

  ms_range mine = ms_share(t, ms_count(c.out, 2));
  for (int64_t line = mine.begin, n; line < mine.end; line += n) {
    int64_t row = line % height;
    n = ms_least(DEPTHWISE_LINES, ms_least(mine.end - line, height - row));
    d.x = ms_plane_of(call->operands[0], line / height, 0, 0);
    ms_plane out = ms_plane_of(c.out, line / height, row, 0);
    ms_depthwise_rows(&d, (ms_range){row, row + n}, out, t->scratch);
    for (int64_t i = 0; i < n * width; i += together)
      ms_finish_pixel(&c, line * width + i, 0, together * c.filters);
  }
}
