/* Checks each function of a vector layer, lane by lane, against its meaning on scalars.
 * Prints the layer's name, and then each check that failed. */
#include "simd/vec.h"

#include <float.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

static int failures;

#define CHECK(holds) \
  if (!(holds) && failures++ < 20) printf("line %d: %s\n", __LINE__, #holds)

/* Lane i of `vector` must be `scalar`, which may use i. */
#define CHECK_LANES(vector, scalar)                          \
  do {                                                       \
    float lanes[VEC];                                        \
    vec_store(lanes, vector);                                \
    for (int i = 0; i < VEC; i++) CHECK(same(lanes[i], scalar)); \
  } while (0)

static uint32_t bits_of(float x) {
  uint32_t bits;
  memcpy(&bits, &x, sizeof bits);
  return bits;
}

static float from_bits(uint32_t bits) {
  float x;
  memcpy(&x, &bits, sizeof x);
  return x;
}

static float from_f16(uint16_t bits) {
  int exponent = bits >> 10 & 31, fraction = bits & 1023;
  float size = exponent == 31 ? (fraction ? NAN : INFINITY)
               : exponent     ? ldexpf(1024.0f + fraction, exponent - 25)
                              : ldexpf(fraction, -24);
  return bits >> 15 ? -size : size;
}

/* Tells the two zeros apart, but not one NaN from another. */
static int same(float a, float b) { return bits_of(a) == bits_of(b) || (isnan(a) && isnan(b)); }

static int is_multiply_add(float y, float a, float b, float c) {
  return same(y, fmaf(a, b, c)) || same(y, a * b + c);
}

static void check_lanewise(const float *a, const float *b, const float *c) {
  vec x = vec_load(a), y = vec_load(b), z = vec_load(c);
  CHECK_LANES(x, a[i]);
  CHECK_LANES(vec_set(a[0]), a[0]);
  CHECK_LANES(vec_add(x, y), a[i] + b[i]);
  CHECK_LANES(vec_sub(x, y), a[i] - b[i]);
  CHECK_LANES(vec_mul(x, y), a[i] * b[i]);
  CHECK_LANES(vec_div(x, y), a[i] / b[i]);
  CHECK_LANES(vec_max(x, y), a[i] > b[i] ? a[i] : b[i]);
  CHECK_LANES(vec_min(x, y), a[i] < b[i] ? a[i] : b[i]);
  CHECK_LANES(vec_sqrt(x), sqrtf(a[i]));
  CHECK_LANES(vec_abs(x), fabsf(a[i]));
  CHECK_LANES(vec_copysign(x, y), copysignf(a[i], b[i]));
  CHECK_LANES(vec_if_less(x, y, z, vec_set(9)), a[i] < b[i] ? c[i] : 9);
  CHECK_LANES(vec_to_exponent(x), from_bits(bits_of(a[i]) << 23));

  float fused[VEC];
  vec_store(fused, vec_fma(x, y, z));
  for (int i = 0; i < VEC; i++) CHECK(is_multiply_add(fused[i], a[i], b[i], c[i]));
  for (int lane = 0; lane < TILE_LANES; lane++) {
    vec_store(fused, vec_accumulate(z, x, TILE_LANES > 1 ? y : vec_set(b[0]), lane));
    for (int i = 0; i < VEC; i++) CHECK(is_multiply_add(fused[i], a[i], b[lane], c[i]));
  }
}

/* Every triple of these values meets in every lane. */
static void check_arithmetic(void) {
  static const float values[] = {
      0, -0.0f, 1, -1, 0.1f, -2.5f, 0x1.800086p23f, 1e9f, FLT_MAX, INFINITY, -INFINITY, NAN, -NAN,
#ifndef VEC_FLUSHES_SUBNORMALS
      -FLT_MIN, 1e-42f
#endif
  };
  enum { N = sizeof values / sizeof *values };
  for (int start = 0; start < N * N * N; start++) {
    float a[VEC], b[VEC], c[VEC];
    for (int i = 0; i < VEC; i++) {
      int k = start + i * (N * N + N + 1);
      a[i] = values[k % N], b[i] = values[k / N % N], c[i] = values[k / N / N % N];
    }
    check_lanewise(a, b, c);
  }
}

static void check_reductions(void) {
  float x[VEC];
  for (int i = 0; i < VEC; i++) x[i] = (float)(1 << i);
  CHECK(vec_total(vec_load(x)) == (1 << VEC) - 1);
  for (int peak = 0; peak < VEC; peak++) {
    for (int i = 0; i < VEC; i++) x[i] = i == peak ? -2 : i % 2 ? -INFINITY : -3.0f - i;
    CHECK(vec_greatest(vec_load(x)) == -2);
  }
}

/* In these, memory from `end` on cannot be touched. */

static void check_parts(float *end) {
  float counting[VEC];
  for (int i = 0; i < VEC; i++) counting[i] = i + 1.0f;
  for (int n = -300; n < VEC; n++) {
    float *p = end - (n > 0 ? n : 0), roomy[VEC + 2] = {0};
    vec_store_part(p, n, vec_load(counting));
    CHECK_LANES(vec_load_part(p, n, -7), i < n ? counting[i] : -7);
    vec_store_part(roomy + 1, n, vec_load(counting));
    for (int i = 0; i < VEC + 2; i++) CHECK(roomy[i] == (i <= n ? i : 0));
  }
}

static void check_bytes(uint8_t *end) {
  uint8_t *p = end - VEC;
  for (int start = 0; start < 3 * 256; start++) {
    for (int i = 0; i < VEC; i++) p[i] = (start + i) % 3 ? 0 : (uint8_t)(start + i);
    CHECK_LANES(vec_if_byte(p, vec_set(1), vec_set(2)), p[i] ? 1 : 2);
  }
}

static void check_narrow_floats(uint16_t *end) {
  uint16_t *p = end - VEC;
  for (int start = 0; start < 1 << 16; start += VEC) {
    for (int i = 0; i < VEC; i++) p[i] = (uint16_t)(start + i);
    CHECK_LANES(vec_load_bf16(p), from_bits((uint32_t)p[i] << 16));
    CHECK_LANES(vec_load_f16(p), from_f16(p[i]));
  }
}

static void check_transpose(void) {
  float from[VEC][VEC + 3], to[VEC][VEC + 1] = {{0}};
  for (int i = 0; i < VEC; i++)
    for (int j = 0; j < VEC + 3; j++) from[i][j] = 100.0f * i + j + 1;
  vec_transpose((float *)to, VEC + 1, (float *)from, VEC + 3);
  for (int i = 0; i < VEC; i++)
    for (int j = 0; j <= VEC; j++) CHECK(to[i][j] == (j < VEC ? from[j][i] : 0));
}

int main(void) {
  size_t page = (size_t)sysconf(_SC_PAGESIZE);
  char *pages = mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (pages == MAP_FAILED || mprotect(pages + page, page, PROT_NONE)) return 2;
  void *end = pages + page;

  puts(VEC_LAYER);
  check_arithmetic();
  check_reductions();
  check_parts(end);
  check_bytes(end);
  check_narrow_floats(end);
  check_transpose();
  return failures != 0;
}
