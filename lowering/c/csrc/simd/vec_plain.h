/* The vector layer with no intrinsics: correct on any CPU, tuned for none. */
#define VEC_LAYER "plain"
enum { VEC = 4 };

/* The register tile sums TILE_ROWS rows by TILE_PANELS panels. Its loop takes TILE_STEPS of the
 * depth at a time, and loads TILE_LANES of them for a row: 1, or VEC if the layer can multiply by a
 * lane. The GEMV streams GEMV_PANELS panels side by side, and fetches GEMV_LEAD bytes ahead. */
enum { TILE_ROWS = 3, TILE_PANELS = 1, TILE_STEPS = 2, TILE_LANES = 1 };
enum { GEMV_PANELS = 2, GEMV_LEAD = 2048 };
/* The block of a product, which product.h describes, and the size of cache that it assumes. */
enum { BLOCK_ROWS = 96, BLOCK_DEPTH = 256, BLOCK_PANELS = 16, L1_BYTES = 32 << 10 };

typedef float vec __attribute__((vector_size(VEC * sizeof(float))));
typedef int32_t vec_mask __attribute__((vector_size(sizeof(vec))));
typedef uint32_t vec_bits __attribute__((vector_size(sizeof(vec))));

MS_INLINE vec vec_where(vec_mask mask, vec yes, vec no) {
  return (vec)((mask & (vec_mask)yes) | (~mask & (vec_mask)no));
}

MS_INLINE vec vec_set(float x) { return (vec){x, x, x, x}; }
MS_INLINE void vec_store(float *p, vec x) { memcpy(p, &x, sizeof x); }

MS_INLINE vec vec_load(const float *p) {
  vec x;
  memcpy(&x, p, sizeof x);
  return x;
}

/* These widen VEC narrow floats. */
MS_INLINE vec vec_load_bf16(const uint16_t *p) {
  return (vec)((vec_bits){p[0], p[1], p[2], p[3]} << 16);
}

MS_INLINE vec vec_load_f16(const uint16_t *p) {
  vec_bits x = {p[0], p[1], p[2], p[3]}, rest = (x & 0x7FFF) << 13;
  vec_bits special = (vec_bits)(rest >= 0x0F800000) & 0x7F800000;
  return (vec)((vec_bits)((vec)rest * 0x1p112f) | special | (x & 0x8000) << 16);
}

/* These touch only the first n < VEC elements of memory; n may be negative. */
static __attribute__((noinline)) vec vec_load_part(const float *p, int64_t n, float rest) {
  return (vec){n > 0 ? p[0] : rest, n > 1 ? p[1] : rest, n > 2 ? p[2] : rest, rest};
}

static __attribute__((noinline)) void vec_store_part(float *p, int64_t n, vec x) {
  for (int i = 0; i < n && i < VEC; i++) p[i] = x[i];
}

MS_INLINE vec vec_add(vec a, vec b) { return a + b; }
MS_INLINE vec vec_sub(vec a, vec b) { return a - b; }
MS_INLINE vec vec_mul(vec a, vec b) { return a * b; }
MS_INLINE vec vec_div(vec a, vec b) { return a / b; }

/* If either is NaN, these give b. */
MS_INLINE vec vec_max(vec a, vec b) { return vec_where(a > b, a, b); }
MS_INLINE vec vec_min(vec a, vec b) { return vec_where(a < b, a, b); }

/* A layer may round this once or twice. */
MS_INLINE vec vec_fma(vec a, vec b, vec c) { return a * b + c; }

/* sum + a * b[lane], for a sum that should stay in one register. If TILE_LANES is 1, all the lanes
 * of b must be equal. */
MS_INLINE vec vec_accumulate(vec sum, vec a, vec b, int lane) { return (void)lane, a * b + sum; }

MS_INLINE vec vec_sqrt(vec x) { return (vec){sqrtf(x[0]), sqrtf(x[1]), sqrtf(x[2]), sqrtf(x[3])}; }
MS_INLINE vec vec_copysign(vec x, vec sign) { return vec_where((vec_mask)vec_set(-0.0f), sign, x); }
MS_INLINE vec vec_abs(vec x) { return vec_copysign(x, vec_set(0)); }
MS_INLINE vec vec_if_less(vec a, vec b, vec yes, vec no) { return vec_where(a < b, yes, no); }

MS_INLINE vec vec_if_byte(const uint8_t *p, vec yes, vec no) {
  return vec_where((vec_mask){p[0], p[1], p[2], p[3]} != 0, yes, no);
}

/* Shifts the low bits of each lane into its exponent field. */
MS_INLINE vec vec_to_exponent(vec x) { return (vec)((vec_bits)x << 23); }

MS_INLINE float vec_total(vec x) { return (x[0] + x[2]) + (x[1] + x[3]); }

/* The greatest lane of a vector that holds no NaN. */
MS_INLINE float vec_greatest(vec x) { return fmaxf(fmaxf(x[0], x[2]), fmaxf(x[1], x[3])); }

/* Transposes a VEC x VEC block. */
MS_INLINE void vec_transpose(float *to, int64_t to_stride, const float *from, int64_t stride) {
  for (int i = 0; i < VEC; i++)
    for (int j = 0; j < VEC; j++) to[i * to_stride + j] = from[j * stride + i];
}

/* ---- Integers ---- */

/* The integer tile sums DOT_PANELS panels by DOT_ROWS rows with vec_dot, or else by WIDE_DOT_ROWS
 * with vec_dot_wide. Both take DOT_BIAS off each unsigned byte. */
enum { DOT_ROWS = 0, WIDE_DOT_ROWS = 2, DOT_PANELS = 1, DOT_BIAS = 0 };

typedef int32_t vec_int __attribute__((vector_size(sizeof(vec))));

/* Each lane from an unsigned byte, and each lane's lowest byte. */
MS_INLINE vec_int vec_load_bytes(const uint8_t *p) { return (vec_int){p[0], p[1], p[2], p[3]}; }

MS_INLINE void vec_store_bytes(uint8_t *p, vec_int x) {
  for (int i = 0; i < VEC; i++) p[i] = (uint8_t)x[i];
}

/* Adds to each lane the dot product of its four unsigned bytes with the `four` signed ones. It
 * may be called only if vec_has_dot. */
MS_INLINE int vec_has_dot(void) { return 0; }
MS_INLINE vec_int vec_dot(vec_int sum, vec_int bytes, int32_t four) {
  return (void)bytes, (void)four, sum;
}

/* The same on any CPU, with the signed bytes 0 and 2 as the halves of `even`, and 1 and 3 of `odd`.
 * Floats hold these products exactly, and more CPUs can multiply vectors of them. */
MS_INLINE vec_int vec_dot_wide(vec_int sum, vec_int bytes, int32_t even, int32_t odd) {
  const float factors[] = {(int16_t)even, (int16_t)odd, (float)(even >> 16), (float)(odd >> 16)};
  vec total = vec_set(0);
  MS_UNROLL for (int i = 0; i < 4; i++)
    total += __builtin_convertvector(bytes >> 8 * i & 255, vec) * factors[i];
  return sum + __builtin_convertvector(total, vec_int);
}
