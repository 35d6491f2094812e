/* 3x3 convolution by Winograd's F(2x2, 3x3).
 *
 * A square of 2x2 results is A' [(G g G') * (B' d B)] A, where d is the 4x4 pixels under it. Summed
 * over the channels, each of the 16 places of the bracket is a matrix product with a row for each
 * square. B' d B is formed as the product asks for those rows, and each product is
 * added straight to the results that it counts in, so no transformed image is ever stored.
 *
 * As in the direct sum, a result depends only on the pixels under its own window. */
#include "product.h"
#include "wide.h"
#include "window.h"

static const float winograd_padding[DEPTH] = {0};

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
  ms_product_scratch product;
  winograd_square squares[BLOCK_ROWS];
  int64_t first; /* the row of squares[0] */
  int i, j;      /* the place whose product is under way */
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

static const float *winograd_read(float *buffer, const void *a, int64_t row, int64_t k,
                                  int64_t span) {
  const winograd_scratch *s = a;
  const float *d[4];
  MS_UNROLL for (int n = 0; n < 4; n++) {
    int down = n / 2 ? winograd_b[s->i].second : winograd_b[s->i].first;
    int across = n % 2 ? winograd_b[s->j].second : winograd_b[s->j].first;
    const float *pixel = s->squares[row - s->first].d[down][across];
    d[n] = pixel ? pixel + k : winograd_padding;
  }
  wide down = wide_set(winograd_b[s->i].sign), across = wide_set(winograd_b[s->j].sign);
  for (int64_t c = 0, n = span; n > 0; c += WIDE, n -= WIDE) {
    wide upper = wide_fma(wide_load_upto(d[1] + c, n, 0), across, wide_load_upto(d[0] + c, n, 0));
    wide lower = wide_fma(wide_load_upto(d[3] + c, n, 0), across, wide_load_upto(d[2] + c, n, 0));
    wide_store_upto(buffer + c, n, wide_fma(lower, down, upper));
  }
  return buffer;
}

/* y = sign * x, added to y unless this is its first term. */
MS_INLINE void winograd_add(float *y, const float *x, int64_t n, float sign, int is_first) {
  for (int64_t j = 0; j < n; j += WIDE) {
    wide before = is_first ? wide_set(0) : wide_load_upto(y + j, n - j, 0);
    wide term = wide_load_upto(x + j, n - j, 0);
    wide_store_upto(y + j, n - j, wide_fma(term, wide_set(sign), before));
  }
}

MS_API void ms_winograd_conv2d(ms_thread *t, ms_tensor x, ms_tensor weight, ms_tensor bias,
                               ms_tensor residual, ms_tensor out, MS_WINDOW,
                               ms_function *activation, ms_function *last) {
  winograd_scratch *s = t->scratch;
  ms_product_scratch *product = &s->product;
  const ms_images images = MS_IMAGES(x, out);
  int64_t lines = ms_ceil_div(images.down.steps, 2), line = ms_ceil_div(images.across.steps, 2);
  int64_t filters = ms_axis_at(out, -1).size;

  for (ms_block block; ms_next_block(t, 1, ms_count(out, 1) * lines * line, filters, &block);) {
    s->first = block.row;
    for (int64_t row = 0, n = block.row; row < block.height; row++, n++) {
      winograd_locate(&s->squares[row], &images, n / line / lines, n / line % lines * 2,
                      n % line * 2);
      product->out[row] = product->sums[row];
    }
    for (int place = 0; place < 16; place++) {
      int i = s->i = place / 4, j = s->j = place % 4;
      ms_multiply(product, block, winograd_read, s, ms_panels_of(weight, place, 0),
                  (ms_block_epilogue){0});
      for (int64_t row = 0; row < block.height; row++) {
        MS_UNROLL for (int result = 0; result < 4; result++) {
          int r = result / 2, c = result % 2;
          float sign = winograd_a[r][i] * winograd_a[c][j];
          int64_t pixel = s->squares[row].pixels[r][c], at = pixel * filters + block.column;
          if (!sign || pixel < 0) continue;
          float *y = ms_optional(out, at);
          winograd_add(y, product->sums[row], block.width, sign, i == r && j == c);
          if (i == r + 2 && j == c + 2)
            ms_finish(y, y, block.width,
                      (ms_epilogue){ms_optional(bias, block.column), NULL,
                                    ms_optional(residual, at), activation, last});
        }
      }
    }
  }
}
