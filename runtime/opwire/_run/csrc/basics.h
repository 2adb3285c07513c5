/* Macros and arithmetic on single numbers, which know nothing of tensors. */
#pragma once

#include <math.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* For functions whose constant arguments are meant to fold away, as in a template. */
#define INLINE static inline __attribute__((always_inline))
#define PRAGMA(text) _Pragma(#text)
#ifdef __SANITIZE_ADDRESS__ /* under which unrolled kernels take minutes to compile */
#define UNROLL_BY(n)
#else
#define UNROLL_BY(n) PRAGMA(GCC unroll n)
#endif
#define UNROLL UNROLL_BY(16)

#define EACH_BYTE UINT64_C(0x0101010101010101)

INLINE size_t ceil_div(size_t a, size_t b) { return (a + b - 1) / b; }
INLINE size_t round_up(size_t a, size_t b) { return ceil_div(a, b) * b; }
INLINE size_t smaller(size_t a, size_t b) { return a < b ? a : b; }
INLINE size_t larger(size_t a, size_t b) { return a > b ? a : b; }

INLINE float float_of_bits(uint32_t bits) {
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

INLINE uint32_t bits_of_float(float value) {
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

INLINE uint16_t u16_at(const uint8_t *bytes) {
    uint16_t value;
    memcpy(&value, bytes, sizeof value);
    return value;
}

INLINE float f16_at(const uint8_t *bytes) {
    uint32_t half = u16_at(bytes), magnitude = (half & 0x7fff) << 13;
    uint32_t rebiased = bits_of_float(float_of_bits(magnitude) * 0x1p112f);
    uint32_t non_finite = magnitude >= 0x0f800000 ? 0x7f800000 : 0;
    return float_of_bits(rebiased | non_finite | (half & 0x8000) << 16);
}

/* Rounds to nearest even. It has no branch, so that loops over it are vectorised. */
INLINE uint16_t to_f16(float value) {
    uint32_t sign = bits_of_float(value) >> 16 & 0x8000, size = bits_of_float(fabsf(value));
    /* Floats just above a half are as far apart as float16's subnormals. */
    uint32_t subnormal = bits_of_float(fabsf(value) + 0.5f) - bits_of_float(0.5f);
    uint32_t normal = (size - (112u << 23) + 0xfff + (size >> 13 & 1)) >> 13;
    uint32_t is_small = -(uint32_t)(size < bits_of_float(0x1p-14f));
    uint32_t finite = (subnormal & is_small) | (normal & ~is_small);
    uint32_t beyond = size > bits_of_float(INFINITY) ? 0x7e00 : 0x7c00;
    return (uint16_t)(sign | (finite < 0x7c00 ? finite : beyond));
}
