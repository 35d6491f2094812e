/* A depthwise convolution together with the pointwise ones that expand its input and project its
 * result. On its own it does so little for each element that it waits for memory.
 *
 * A task takes a band of a few rows through all three, in this thread's scratch memory. So the wide
 * images between them stay in L2, and never pass from one core to another. The expanded lines are
 * kept in a ring, where the band below finds those that it shares. An image that is too wide for
 * this is cut into strips. */
#include "depthwise.h"

/* The op's verifier allows no more. */
enum { MOST_SPAN = 7, MOST_CHANNELS = 1024 };
enum { BAND_FLOATS = 96 << 10 };
_Static_assert((MOST_SPAN * MOST_SPAN + 1) * (MOST_CHANNELS + PANEL) <= BAND_FLOATS,
               "a band of one pixel does not fit");

/* It takes the place of the product's `rows`, and of what follows them. */
typedef struct {
  float lines[BAND_FLOATS];
  const float *table[1024];
} inverted_residual_scratch;
_Static_assert(offsetof(ms_product_scratch, rows) + sizeof(inverted_residual_scratch) <= MS_SCRATCH,
               "the scratch memory is too small");

/* ---- Pointwise convolutions ---- */

/* last(activation(x @ weight + bias) + residual). It is absent if its weight is. */
typedef struct {
  ms_tensor weight, bias;
  int64_t filters;
  ms_function *activation, *last;
} ms_pointwise;

/* What it reads and writes: planes of that width. */
typedef struct {
  ms_plane x, residual, out;
  int64_t width;
} ms_pointwise_planes;

/* Lists where the block's pixels lie in a plane, from that channel on, if the plane is present. */
static float **inverted_residual_list(float **list, const ms_plane *p, int64_t width,
                                      ms_block block, int64_t channel) {
  if (!p->data) return NULL;
  int64_t h = block.row / width, w = block.row % width, pitch = p->pitch;
  for (int64_t i = 0; i < block.height; h++, w = 0) {
    float *first = ms_line(p, h) + w * pitch + channel;
    int64_t n = ms_least(width - w, block.height - i);
    MS_PRAGMA(GCC unroll 4)
    for (int64_t j = 0; j < n; j++) list[i++] = first + j * pitch;
  }
  return list;
}

static void inverted_residual_read(ms_product_scratch *s, const void *a, ms_block block, int64_t k,
                                   int64_t span) {
  const ms_pointwise_planes *planes = a;
  (void)span;
  inverted_residual_list((float **)s->a, &planes->x, planes->width, block, k);
}

static void inverted_residual_multiply(ms_product_scratch *s, const ms_pointwise *p,
                                       ms_pointwise_planes planes, ms_range lines) {
  int64_t width = planes.width, pixels = (lines.end - lines.begin) * width;
  ms_panels weight = ms_panels_of(p->weight, 0, 0);
  for (int64_t i = 0, blocks = ms_ceil_div(pixels, BLOCK_ROWS); i < blocks; i++) {
    ms_range part = ms_part(pixels, blocks, i);
    ms_block block = {.row = lines.begin * width + part.begin, .height = part.end - part.begin};
    for (int64_t filter = 0; filter < p->filters; filter += BLOCK_WIDTH) {
      block.column = filter, block.width = ms_least(BLOCK_WIDTH, p->filters - filter);
      inverted_residual_list(s->out, &planes.out, width, block, filter);
      float **terms = inverted_residual_list(s->residual, &planes.residual, width, block, filter);
      ms_block_epilogue e = {ms_optional(p->bias, filter), NULL, terms, p->activation, p->last};
      ms_multiply(s, block, inverted_residual_read, &planes, weight, e);
    }
  }
}

/* ---- Bands ---- */

typedef struct {
  ms_tensor x, residual, out;
  ms_pointwise expand, project;
  ms_depthwise depthwise;  /* of a whole image, but without its plane */
  ms_function *activation; /* the depthwise one's, unless it is a clamp */
  int64_t pitch;           /* of the pixels in the scratch memory */
  int64_t height, width;   /* of the largest band of the result */
} inverted_residual_job;

/* How many pixels so many steps of a window cover. */
MS_INLINE int64_t inverted_residual_span(const ms_slide *s, int64_t steps) {
  return (steps - 1) * s->stride + (s->taps - 1) * s->dilation + 1;
}

/* The pixels under some steps of a window, without those of the padding. */
static ms_range inverted_residual_under(const ms_slide *s, ms_range steps) {
  int64_t begin = ms_tap(s, steps.begin, 0), end = ms_tap(s, steps.end - 1, s->taps - 1) + 1;
  return (ms_range){begin < 0 ? 0 : ms_least(begin, s->size), end < 0 ? 0 : ms_least(end, s->size)};
}

/* Whether a band of that size fits in the scratch memory. */
static int inverted_residual_fits(const inverted_residual_job *job, int64_t height, int64_t width) {
  int64_t room = BAND_FLOATS / job->pitch - (job->project.weight.layout ? height * width : 0);
  if (!job->expand.weight.layout) return room >= 0;
  int64_t lines = inverted_residual_span(&job->depthwise.down, height);
  return inverted_residual_span(&job->depthwise.across, width) <= room / lines;
}

static inverted_residual_job inverted_residual_job_of(const ms_call *call) {
  const ms_inverted_residual_attrs *a = &call->step->attrs.inverted_residual;
  const ms_tensor *x = call->operands, weight = x[1], bias = x[2], out = x[8];
  ms_function *const *functions = call->layer->functions;
  ms_window_attrs window = {a->taps_h,     a->taps_w, a->stride_h, a->stride_w, a->dilation_h,
                            a->dilation_w, a->top,    a->left,     MS_NONE,     MS_NONE};
  ms_images images = ms_images_of(x[0], out, &window);
  int64_t channels = ms_axis_at(weight, -1).size, filters = ms_axis_at(out, -1).size;
  float ceiling = ms_ceiling(functions[a->activation]);
  inverted_residual_job job = {
      .x = x[0],
      .residual = x[7],
      .out = out,
      .expand = {x[3], x[4], channels, functions[a->expand_activation], NULL},
      .project = {x[5], x[6], filters, functions[a->project_activation], functions[a->last]},
      .depthwise = {{NULL, 0, 0, 0}, images.down, images.across, channels, weight.data, bias.data,
                    ceiling},
      .activation = ceiling ? NULL : functions[a->activation],
      /* An odd number of cache lines, so that neighbouring pixels fall into different sets. */
      .pitch = ms_padded(channels) | PANEL,
      .height = ms_least(DEPTHWISE_LINES, images.down.steps),
      .width = images.across.steps};
  while (job.width > 1 && !inverted_residual_fits(&job, ms_least(2, job.height), job.width))
    job.width = ms_ceil_div(job.width, 2);
  while (!inverted_residual_fits(&job, job.height, job.width)) job.height--;
  return job;
}

/* Applies a function in place, to the channels of some lines of pixels. */
static void inverted_residual_apply(ms_function *function, ms_plane y, int64_t height,
                                    int64_t width, int64_t channels) {
  int64_t together = y.pitch == channels ? width : 1;
  for (int64_t h = 0; h < height; h++) {
    for (int64_t w = 0; w < width; w += together) {
      float *pixel = ms_line(&y, h) + w * y.pitch;
      function(pixel, pixel, together * channels);
    }
  }
}

/* Computes a band of the result. The lines above `expanded` are in the ring already. Returns where
 * the expanded lines end now. */
static int64_t inverted_residual_band(ms_product_scratch *s, const inverted_residual_job *job,
                                      int64_t image, ms_range rows, ms_range columns,
                                      int64_t expanded) {
  inverted_residual_scratch *own = (void *)((char *)s + offsetof(ms_product_scratch, rows));
  int64_t height = rows.end - rows.begin, width = columns.end - columns.begin;
  /* The strip is taken as an image of its own. */
  ms_depthwise d = job->depthwise;
  ms_range strip = inverted_residual_under(&d.across, columns);
  d.x = ms_plane_of(job->x, image, 0, strip.begin);
  d.across.pad = strip.begin - ms_tap(&d.across, columns.begin, 0);
  d.across.size = strip.end - strip.begin;
  d.across.steps = width;

  ms_plane y = {own->lines, job->pitch, width * job->pitch, height};
  ms_range lines = inverted_residual_under(&d.down, rows);
  if (job->expand.weight.layout) {
    ms_plane ring = {own->lines, job->pitch, d.across.size * job->pitch,
                     inverted_residual_span(&d.down, job->height)};
    if (lines.begin < expanded) lines.begin = expanded;
    ms_pointwise_planes planes = {.x = d.x, .out = ring, .width = d.across.size};
    inverted_residual_multiply(s, &job->expand, planes, lines);
    d.x = ring;
    y.data += ring.ring * ring.line_pitch;
  }

  ms_plane out = ms_plane_of(job->out, image, rows.begin, columns.begin);
  if (!job->project.weight.layout) y = out;
  ms_depthwise_rows(&d, rows, y, own->table);
  if (job->activation) inverted_residual_apply(job->activation, y, height, width, d.channels);

  if (job->project.weight.layout) {
    ms_plane residual = ms_plane_of(job->residual, image, rows.begin, columns.begin);
    ms_pointwise_planes planes = {y, residual, out, width};
    inverted_residual_multiply(s, &job->project, planes, (ms_range){0, height});
  }
  return lines.end;
}

MS_API void ms_inverted_residual(ms_thread *t, const ms_call *call) {
  const inverted_residual_job job = inverted_residual_job_of(call);
  int64_t height = job.depthwise.down.steps, width = job.depthwise.across.steps;
  int64_t strips = ms_ceil_div(width, job.width), all_strips = ms_count(job.out, 1) * strips;
  int64_t bands = ms_ceil_div(height, job.height);
  while (bands < height && ms_is_uneven(t, all_strips * bands)) bands++;

  int64_t expanded = 0, end;
  for (int64_t task, next = 0; (task = ms_take_task(t, all_strips * bands, 0, &end)) >= 0;) {
    int64_t band = task % bands, strip = task / bands;
    if (task != next || band == 0) expanded = 0;
    ms_range rows = ms_part(height, bands, band), columns = ms_part(width, strips, strip % strips);
    expanded = inverted_residual_band(t->scratch, &job, strip / strips, rows, columns, expanded);
    next = task + 1;
  }
}
