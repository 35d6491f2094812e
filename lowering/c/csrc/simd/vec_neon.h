/* The vector layer for NEON, on 64- and 32-bit Arm. vec_plain.h states what each function means. */
#include <arm_neon.h>

#define VEC_LAYER "neon"
enum { VEC = 4 };
typedef float32x4_t vec;

#ifdef __aarch64__

/* 20 sums, 4 vectors of a panel and 5 of factors, in 32 registers: 21 loads for 80 FMAs. */
enum { TILE_ROWS = 5, TILE_PANELS = 1, TILE_STEPS = 4, TILE_LANES = 4 };
enum { GEMV_PANELS = 4, GEMV_LEAD = 2048 };
enum { BLOCK_ROWS = 140, BLOCK_DEPTH = 256, BLOCK_PANELS = 16, L1_BYTES = 32 << 10 };

/* With the intrinsic, GCC moves the sums of a tile between registers, and spills some. */
#define VEC_BY_LANE(sum, a, b, lane) \
  __asm__ volatile("fmla %0.4s, %1.4s, %2.s[" #lane "]" : "+w"(sum) : "w"(a), "w"(b))

MS_INLINE vec vec_fma(vec a, vec b, vec c) { return vfmaq_f32(c, a, b); }
MS_INLINE vec vec_div(vec a, vec b) { return vdivq_f32(a, b); }
MS_INLINE vec vec_sqrt(vec x) { return vsqrtq_f32(x); }
MS_INLINE float vec_total(vec x) { return vaddvq_f32(x); }
MS_INLINE float vec_greatest(vec x) { return vmaxvq_f32(x); }

#else

/* 8 sums, 4 vectors of a panel and a factor, in 16 registers. Only half of those have lanes that
 * can be multiplied by, and compilers then spill. */
enum { TILE_ROWS = 2, TILE_PANELS = 1, TILE_STEPS = 2, TILE_LANES = 1 };
enum { GEMV_PANELS = 2, GEMV_LEAD = 2048 };
enum { BLOCK_ROWS = 64, BLOCK_DEPTH = 256, BLOCK_PANELS = 16, L1_BYTES = 32 << 10 };

/* These vectors take subnormal numbers as 0. */
#define VEC_FLUSHES_SUBNORMALS
#define VEC_BY_LANE(sum, a, b, lane) \
  __asm__ volatile("vmla.f32 %q0, %q1, %q2" : "+w"(sum) : "w"(a), "w"(b))

#ifdef __ARM_FEATURE_FMA
MS_INLINE vec vec_fma(vec a, vec b, vec c) { return vfmaq_f32(c, a, b); }
#else
MS_INLINE vec vec_fma(vec a, vec b, vec c) { return vmlaq_f32(c, a, b); }
#endif

/* NEON has only estimates of these, so the scalar unit does them. */
MS_INLINE vec vec_div(vec a, vec b) {
  return (vec){a[0] / b[0], a[1] / b[1], a[2] / b[2], a[3] / b[3]};
}
MS_INLINE vec vec_sqrt(vec x) { return (vec){sqrtf(x[0]), sqrtf(x[1]), sqrtf(x[2]), sqrtf(x[3])}; }

MS_INLINE float vec_total(vec x) {
  float32x2_t half = vadd_f32(vget_low_f32(x), vget_high_f32(x));
  return vget_lane_f32(vpadd_f32(half, half), 0);
}

MS_INLINE float vec_greatest(vec x) {
  float32x2_t half = vmax_f32(vget_low_f32(x), vget_high_f32(x));
  return vget_lane_f32(vpmax_f32(half, half), 0);
}

#endif

MS_INLINE vec vec_accumulate(vec sum, vec a, vec b, int lane) {
  switch (lane) {
    case 0: VEC_BY_LANE(sum, a, b, 0); break;
    case 1: VEC_BY_LANE(sum, a, b, 1); break;
    case 2: VEC_BY_LANE(sum, a, b, 2); break;
    default: VEC_BY_LANE(sum, a, b, 3);
  }
  return sum;
}

MS_INLINE vec vec_set(float x) { return vdupq_n_f32(x); }
MS_INLINE vec vec_load(const float *p) { return vld1q_f32(p); }
MS_INLINE void vec_store(float *p, vec x) { vst1q_f32(p, x); }

MS_INLINE vec vec_load_bf16(const uint16_t *p) {
  return vreinterpretq_f32_u32(vshll_n_u16(vld1_u16(p), 16));
}

MS_INLINE vec vec_load_f16(const uint16_t *p) {
#if defined(__aarch64__) || ((__ARM_FP & 2) && defined(__ARM_FP16_FORMAT_IEEE))
  return vcvt_f32_f16(vreinterpret_f16_u16(vld1_u16(p)));
#else
  /* The magnitude's bits are moved into place, but a subnormal one counts units of 2^-24. */
  uint32x4_t x = vmovl_u16(vld1_u16(p)), rest = vandq_u32(x, vdupq_n_u32(0x7FFF));
  uint32x4_t bias = vbslq_u32(vcgeq_u32(rest, vdupq_n_u32(0x7C00)), vdupq_n_u32(224u << 23),
                              vdupq_n_u32(112u << 23));
  vec normal = vreinterpretq_f32_u32(vaddq_u32(vshlq_n_u32(rest, 13), bias));
  vec size = vbslq_f32(vcltq_u32(rest, vdupq_n_u32(0x400)), vcvtq_n_f32_u32(rest, 24), normal);
  return vbslq_f32(vdupq_n_u32(1u << 31), vreinterpretq_f32_u32(vshlq_n_u32(x, 16)), size);
#endif
}

MS_INLINE vec vec_load_part(const float *p, int64_t n, float rest) {
  vec x = vec_set(rest);
  if (n > 0) x = vld1q_lane_f32(p, x, 0);
  if (n > 1) x = vld1q_lane_f32(p + 1, x, 1);
  if (n > 2) x = vld1q_lane_f32(p + 2, x, 2);
  return x;
}

MS_INLINE void vec_store_part(float *p, int64_t n, vec x) {
  if (n > 0) vst1q_lane_f32(p, x, 0);
  if (n > 1) vst1q_lane_f32(p + 1, x, 1);
  if (n > 2) vst1q_lane_f32(p + 2, x, 2);
}

MS_INLINE vec vec_add(vec a, vec b) { return vaddq_f32(a, b); }
MS_INLINE vec vec_sub(vec a, vec b) { return vsubq_f32(a, b); }
MS_INLINE vec vec_mul(vec a, vec b) { return vmulq_f32(a, b); }
MS_INLINE vec vec_abs(vec x) { return vabsq_f32(x); }
MS_INLINE vec vec_copysign(vec x, vec sign) { return vbslq_f32(vdupq_n_u32(1u << 31), sign, x); }

MS_INLINE vec vec_if_less(vec a, vec b, vec yes, vec no) {
  return vbslq_f32(vcltq_f32(a, b), yes, no);
}

/* FMAX keeps a NaN on either side and FMAXNM drops it, so neither gives b in both cases. */
MS_INLINE vec vec_max(vec a, vec b) { return vec_if_less(b, a, a, b); }
MS_INLINE vec vec_min(vec a, vec b) { return vec_if_less(a, b, a, b); }

MS_INLINE vec vec_if_byte(const uint8_t *p, vec yes, vec no) {
  uint32_t flags;
  memcpy(&flags, p, sizeof flags);
  const uint32x4_t own_byte = {0xFF, 0xFF00, 0xFF0000, 0xFF000000};
  return vbslq_f32(vtstq_u32(vdupq_n_u32(flags), own_byte), yes, no);
}

MS_INLINE vec vec_to_exponent(vec x) {
  return vreinterpretq_f32_u32(vshlq_n_u32(vreinterpretq_u32_f32(x), 23));
}

MS_INLINE void vec_transpose(float *to, int64_t to_stride, const float *from, int64_t stride) {
  float32x4x2_t even = vzipq_f32(vec_load(from), vec_load(from + 2 * stride));
  float32x4x2_t odd = vzipq_f32(vec_load(from + stride), vec_load(from + 3 * stride));
  MS_UNROLL for (int half = 0; half < 2; half++, to += 2 * to_stride) {
    float32x4x2_t rows = vzipq_f32(even.val[half], odd.val[half]);
    vec_store(to, rows.val[0]);
    vec_store(to + to_stride, rows.val[1]);
  }
}

/* ---- Integers ---- */

typedef int32x4_t vec_int;

MS_INLINE vec_int vec_load_bytes(const uint8_t *p) {
  uint32_t four;
  memcpy(&four, p, sizeof four);
  return (vec_int)vmovl_u16(vget_low_u16(vmovl_u8(vreinterpret_u8_u32(vdup_n_u32(four)))));
}

MS_INLINE void vec_store_bytes(uint8_t *p, vec_int x) {
  int16x4_t halves = vmovn_s32(x);
  uint32_t four = vget_lane_u32(vreinterpret_u32_s8(vmovn_s16(vcombine_s16(halves, halves))), 0);
  memcpy(p, &four, sizeof four);
}

/* SDOT takes signed bytes on both sides. */
#ifdef __ARM_FEATURE_DOTPROD
enum { DOT_ROWS = 4, WIDE_DOT_ROWS = 0, DOT_PANELS = 1, DOT_BIAS = 128 };

MS_INLINE int vec_has_dot(void) { return 1; }
MS_INLINE vec_int vec_dot(vec_int sum, vec_int bytes, int32_t four) {
  int8x16_t weights = veorq_s8((int8x16_t)bytes, vdupq_n_s8(-128));
  return vdotq_s32(sum, weights, (int8x16_t)vdupq_n_s32(four));
}
#else
enum { DOT_ROWS = 0, WIDE_DOT_ROWS = TILE_ROWS & -2, DOT_PANELS = 1, DOT_BIAS = 0 };

MS_INLINE int vec_has_dot(void) { return 0; }
MS_INLINE vec_int vec_dot(vec_int sum, vec_int bytes, int32_t four) {
  return (void)bytes, (void)four, sum;
}
#endif

MS_INLINE vec_int vec_dot_wide(vec_int sum, vec_int bytes, int32_t even, int32_t odd) {
  int16x8_t low = (int16x8_t)(bytes & 0x00FF00FF);
  int16x8x2_t steps = vuzpq_s16(low, (int16x8_t)vshrq_n_u16((uint16x8_t)bytes, 8));
  int16x4_t factors = (int16x4_t)(int32x2_t){even, odd};
  int32x4_t total = vmlal_lane_s16(sum, vget_low_s16(steps.val[0]), factors, 0);
  total = vmlal_lane_s16(total, vget_high_s16(steps.val[0]), factors, 2);
  total = vmlal_lane_s16(total, vget_low_s16(steps.val[1]), factors, 1);
  return vmlal_lane_s16(total, vget_high_s16(steps.val[1]), factors, 3);
}
