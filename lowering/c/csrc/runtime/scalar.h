/* Scalar arithmetic for loop bodies, defined for every operand as NumPy defines it. */
#ifndef MS_SCALAR_H
#define MS_SCALAR_H

#include "base.h"

/* A model may compare a value with itself. */
#pragma GCC diagnostic ignored "-Wtautological-compare"

MS_INLINE uint32_t ms_bits(float x) {
  uint32_t bits;
  memcpy(&bits, &x, sizeof bits);
  return bits;
}

MS_INLINE float ms_from_bits(uint32_t bits) {
  float x;
  memcpy(&x, &bits, sizeof x);
  return x;
}

/* Narrow floats are stored as their bits. Narrowing rounds to nearest, ties to even. */

MS_INLINE float ms_from_bf16(uint16_t x) { return ms_from_bits((uint32_t)x << 16); }

MS_INLINE uint16_t ms_to_bf16(float x) {
  uint32_t bits = ms_bits(x);
  int is_nan = (bits & 0x7FFFFFFF) > 0x7F800000;
  return (uint16_t)((is_nan ? bits | 0x400000 : bits + 0x7FFF + (bits >> 16 & 1)) >> 16);
}

MS_INLINE float ms_from_f16(uint16_t x) {
  uint32_t rest = (uint32_t)(x & 0x7FFF) << 13;
  uint32_t special = rest >= 0x0F800000 ? 0x7F800000 : 0;
  uint32_t magnitude = ms_bits(ms_from_bits(rest) * 0x1p112f) | special;
  return ms_from_bits(magnitude | (uint32_t)(x & 0x8000) << 16);
}

MS_INLINE uint16_t ms_to_f16(float x) {
  uint32_t bits = ms_bits(x) & 0x7FFFFFFF, magnitude;
  if (bits >= 0x47800000) /* 65536 and above */
    magnitude = bits > 0x7F800000 ? 0x7E00 : 0x7C00;
  else if (bits < 0x38800000) /* subnormal: the last place of 0.5 is the smallest f16 */
    magnitude = ms_bits(ms_from_bits(bits) + 0.5f) - ms_bits(0.5f);
  else
    magnitude = (bits - 0x38000000 + 0xFFF + (bits >> 13 & 1)) >> 13;
  return (uint16_t)(magnitude | (ms_bits(x) >> 16 & 0x8000));
}

/* Rounds to odd, so that a second rounding to f16 gives what a single one would. */
MS_INLINE float ms_round_to_odd(double x) {
  float y = (float)x;
  if (y == x || isnan(x)) return y;
  return ms_from_bits((ms_bits(y) - (fabs(y) > fabs(x))) | 1);
}

/* Clipping to [0, most] that keeps NaN. */

MS_INLINE float ms_clipf(float x, float most) { return x < 0 ? 0 : x > most ? most : x; }
MS_INLINE double ms_clip(double x, double most) { return x < 0 ? 0 : x > most ? most : x; }

/* Truncation that saturates, with 0 for NaN. */

MS_INLINE int64_t ms_to_signed(double x, int64_t most) {
  return isnan(x) ? 0 : x >= (double)most ? most : x <= (double)(-most - 1) ? -most - 1 : (int64_t)x;
}

MS_INLINE uint64_t ms_to_unsigned(double x, uint64_t most) {
  return x >= (double)most ? most : x > 0 ? (uint64_t)x : 0;
}

/* ms.quantize of x / scale, for at most 16 bits. Adding 1.5 * 2^23 rounds, and can be vectorised. */
MS_INLINE int32_t ms_quantize(float steps, int32_t zero, float least, float most, int ties_away) {
  float inside = ties_away ? (float)zero : 0, outside = (float)zero - inside, y = steps + inside;
  y = y > least - outside ? y : least - outside;
  y = y < most - outside ? y : most - outside;
  if (ties_away) return (int32_t)(y + copysignf(0.49999997f, y));
  return (int32_t)(ms_bits(y + 0x1.8p23f) - ms_bits(0x1.8p23f)) + zero;
}

/* Integer division: by zero it gives 0, and the most negative number over -1 wraps around. */

MS_INLINE int64_t ms_div(int64_t a, int64_t b) {
  return b == 0 ? 0 : b == -1 ? (int64_t)(0 - (uint64_t)a) : a / b;
}

MS_INLINE int64_t ms_mod(int64_t a, int64_t b) { return b == 0 || b == -1 ? 0 : a % b; }

MS_INLINE int64_t ms_floor_div(int64_t a, int64_t b) {
  return ms_div(a, b) - (ms_mod(a, b) != 0 && (a < 0) != (b < 0));
}

MS_INLINE int64_t ms_floor_mod(int64_t a, int64_t b) {
  int64_t rest = ms_mod(a, b);
  return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

MS_INLINE double ms_floor_fmod(double a, double b) {
  double rest = fmod(a, b);
  return rest == 0 ? copysign(0, b) : (rest < 0) != (b < 0) ? rest + b : rest;
}

MS_INLINE uint64_t ms_unsigned_pow(uint64_t a, uint64_t b) {
  uint64_t power = 1;
  for (; b; b >>= 1, a *= a)
    if (b & 1) power *= a;
  return power;
}

MS_INLINE int64_t ms_signed_pow(int64_t a, int64_t b) {
  return b < 0 && a != 1 && a != -1 ? 0 : (int64_t)ms_unsigned_pow((uint64_t)a, (uint64_t)b);
}

/* A count that is negative, or too large for the type, shifts every bit out. */

MS_INLINE uint64_t ms_shift_left(uint64_t a, uint64_t count) { return count < 64 ? a << count : 0; }
MS_INLINE uint64_t ms_unsigned_shift(uint64_t a, uint64_t count) { return count < 64 ? a >> count : 0; }
MS_INLINE int64_t ms_signed_shift(int64_t a, uint64_t count) { return a >> (count < 64 ? count : 63); }

#endif
