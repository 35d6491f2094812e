/* 3x3 convolution by Winograd's F(2x2, 3x3).
 *
 * A square of 2x2 results is A' [(G g G') * (B' d B)] A, where d is the 4x4 pixels under it. Summed
 * over the channels, each of the 16 places of the bracket is a matrix product with a row for each
 * square. A block of squares goes through the bracket one row of four places at a time: it forms
 * that row of B' d B, multiplies, and adds the products to the results that they count in. So no
 * transformed image is ever stored.
 *
 * As in the direct sum, a result depends only on the pixels under its own window. */
#include "conv.h"

enum { SQUARES = 64, CHANNELS = 256 };
_Static_assert(CHANNELS * sizeof(float) <= sizeof conv_padding, "the padding is too short");

/* Row i of B' takes pixel `first` and adds or subtracts pixel `second`. */
static const struct {
  int first, second;
  float sign;
} winograd_b[4] = {{0, 2, -1}, {1, 2, 1}, {2, 1, -1}, {1, 3, -1}};
static const float winograd_a[2][4] = {{1, 1, 1, 0}, {0, 1, -1, -1}};

/* The pixels under a square, NULL in the padding, and its results' indices, -1 beyond the edge. */
typedef struct {
  const float *d[4][4];
  int64_t pixels[2][2];
} winograd_square;

typedef struct {
  float transformed[4 * SQUARES * (CHANNELS + PANEL)], sums[4 * SQUARES * (BLOCK_WIDTH + PANEL)];
  float strip[STRIP_ROOM], unused[BLOCK_WIDTH];
  float *a[4][SQUARES], *products[4][SQUARES]; /* by place and square, rows of the first two */
  winograd_square squares[SQUARES];
} winograd_scratch;
_Static_assert(sizeof(winograd_scratch) <= MS_SCRATCH, "the scratch memory is too small");

static void winograd_locate(winograd_square *square, const ms_images *x, int64_t image, int64_t h,
                            int64_t w) {
  for (int i = 0; i < 4; i++)
    for (int j = 0; j < 4; j++)
      square->d[i][j] = ms_pixel(x, image, h + i - x->down.pad, w + j - x->across.pad);
  for (int r = 0; r < 2; r++)
    for (int c = 0; c < 2; c++)
      square->pixels[r][c] = h + r < x->down.steps && w + c < x->across.steps
                                 ? (image * x->down.steps + h + r) * x->across.steps + w + c
                                 : -1;
}

/* Row i of B' d B for one square, in the channels [k, k + span). */
static void winograd_transform(winograd_scratch *s, int64_t square, int i, int64_t k,
                               int64_t span) {
  const float *first[4], *second[4];
  float *to[4];
  MS_UNROLL for (int j = 0; j < 4; j++) {
    const float *upper = s->squares[square].d[winograd_b[i].first][j];
    const float *lower = s->squares[square].d[winograd_b[i].second][j];
    first[j] = upper ? upper + k : conv_padding;
    second[j] = lower ? lower + k : conv_padding;
    to[j] = s->a[j][square];
  }
  vec sign = vec_set(winograd_b[i].sign), d[4];
  for (int64_t c = 0; c < span; c += VEC) {
    MS_UNROLL for (int j = 0; j < 4; j++)
      d[j] = vec_fma(vec_load_upto(second[j] + c, span - c, 0), sign,
                     vec_load_upto(first[j] + c, span - c, 0));
    MS_UNROLL for (int j = 0; j < 4; j++) {
      vec x = d[winograd_b[j].first], y = d[winograd_b[j].second];
      vec_store(to[j] + c, winograd_b[j].sign > 0 ? vec_add(x, y) : vec_sub(x, y));
    }
  }
}

/* Adds row i of a square's products to its results. Row r of those takes the rows r to r + 2. */
MS_INLINE void winograd_add(int i, winograd_scratch *s, const ms_convolution *conv, ms_block block,
                            int64_t square, float ceiling) {
#define WINOGRAD_EACH(r, c) \
  MS_UNROLL for (int r = 0; r < 2; r++) MS_UNROLL for (int c = 0; c < 2; c++) if (winograd_a[r][i])
  const float *m[4], *bias = ms_optional(conv->bias, block.column);
  float *y[2][2];
  MS_UNROLL for (int j = 0; j < 4; j++) m[j] = s->products[j][square];
  MS_UNROLL for (int n = 0; n < 4; n++) {
    int64_t pixel = s->squares[square].pixels[n / 2][n % 2];
    y[n / 2][n % 2] =
        pixel < 0 ? s->unused : ms_optional(conv->out, pixel * conv->out_pitch + block.column);
  }
  for (int64_t f = 0, n = block.width; n > 0; f += VEC, n -= VEC) {
    vec m1 = vec_load_upto(m[1] + f, n, 0), m2 = vec_load_upto(m[2] + f, n, 0);
    vec terms[2] = {vec_add(vec_add(m1, m2), vec_load_upto(m[0] + f, n, 0)),
                    vec_sub(vec_sub(m1, m2), vec_load_upto(m[3] + f, n, 0))};
    WINOGRAD_EACH(r, c) {
      const float *before = i > r ? y[r][c] : bias;
      vec sum = before ? vec_load_upto(before + f, n, 0) : vec_set(0);
      sum = winograd_a[r][i] > 0 ? vec_add(sum, terms[c]) : vec_sub(sum, terms[c]);
      vec_store_upto(y[r][c] + f, n, i == r + 2 && ceiling ? vec_clamp(sum, ceiling) : sum);
    }
  }
  WINOGRAD_EACH(r, c) {
    int64_t pixel = s->squares[square].pixels[r][c];
    if (i == r + 2 && pixel >= 0) ms_finish_pixel(conv, pixel, block.column, block.width);
  }
}

/* The products of the four places in row i. */
static void winograd_multiply(winograd_scratch *s, const ms_convolution *conv, ms_block block,
                              int i, int64_t step) {
  for (int64_t k = 0; k < conv->x.channels; k += step) {
    int64_t span = ms_least(step, conv->x.channels - k);
    int is_last = k + span == conv->x.channels;
    for (int64_t square = 0; square < block.height; square++)
      winograd_transform(s, square, i, k, span);
    for (int j = 0; j < 4; j++) {
      int next = j < 3 || is_last ? (4 * i + j + 1) % 16 : 4 * i;
      ms_panels b = ms_panels_of(conv->weight, 4 * i + j, 0);
      ms_panels after = ms_panels_of(conv->weight, next, 0);
      int64_t next_k = j < 3 ? k : is_last ? 0 : k + span;
      ms_tile tile = {.depth = span, .a = (const float *const *)s->a[j], .out = s->products[j]};
      tile.partial = k ? tile.out : NULL;
      ms_multiply_pass(tile, block, &b, k, ms_panel_at(&after, next_k, block.column), s->strip);
    }
  }
}

MS_API void ms_winograd_conv2d(ms_thread *t, const ms_call *call) {
  winograd_scratch *s = t->scratch;
  ms_convolution conv = ms_convolution_of(call, &call->step->attrs.winograd_conv2d);
  float ceiling = ms_take_clamp(&conv);
  int64_t lines = ms_ceil_div(conv.x.down.steps, 2), line = ms_ceil_div(conv.x.across.steps, 2);
  int64_t squares = ms_count(conv.out, 1) * lines * line;
  int64_t step = ms_pass_depth(conv.x.channels, CHANNELS);

  for (ms_block block; ms_next_block(t, 1, squares, conv.filters, SQUARES, &block);) {
    for (int64_t square = 0, n = block.row; square < block.height; square++, n++) {
      winograd_locate(&s->squares[square], &conv.x, n / line / lines, n / line % lines * 2,
                      n % line * 2);
      for (int64_t j = 0, row = square; j < 4; j++, row += block.height) {
        s->a[j][square] = s->transformed + row * (step + PANEL);
        s->products[j][square] = s->sums + row * (ms_padded(block.width) + PANEL);
      }
    }
    MS_UNROLL for (int i = 0; i < 4; i++) {
      winograd_multiply(s, &conv, block, i, step);
      for (int64_t square = 0; square < block.height; square++)
        winograd_add(i, s, &conv, block, square, ceiling);
    }
  }
}
