/* Vectors of LANES floats, in the compiler's own extension, and their arithmetic.
 * Every kernels_*.c defines LANES and compiles its own copy. */
#pragma once

#include <math.h>

#if LANES > 4
#include <immintrin.h>
#endif

#include "kernels.h"

typedef float Vec __attribute__((vector_size(4 * LANES)));
typedef int32_t Mask __attribute__((vector_size(4 * LANES)));
typedef uint32_t Bits __attribute__((vector_size(4 * LANES)));

enum {
    VECS = STRIP / LANES,    /* across a strip */
    HAS_MASKS = LANES == 16, /* with which part of a vector costs no more than all of it */
#if LANES == 16 || defined(__aarch64__)
    TILE_VECS = 4, /* across a layer's tile, which 32 registers have room for */
#else
    TILE_VECS = 2,
#endif
    SPAN = LANES == 16 ? TILE_VECS * LANES : STRIP, /* see LayerKernels */
    SHORT_SUM = 256, /* terms that one float may add up, before a double takes over */
};

INLINE Vec splat(float x) { return x - (Vec){0}; }

/* Up to LANES floats; the lanes past `n` are 0. */
INLINE Vec load_some(const float *at, size_t n) {
#if LANES == 16
    if (!__builtin_constant_p(n)) return _mm512_maskz_loadu_ps((__mmask16)((1u << n) - 1), at);
#endif
    Vec v = {0};
    memcpy(&v, at, n * sizeof(float));
    return v;
}

INLINE void store_some(float *at, Vec v, size_t n) {
#if LANES == 16
    if (!__builtin_constant_p(n)) return _mm512_mask_storeu_ps(at, (__mmask16)((1u << n) - 1), v);
#endif
    memcpy(at, &v, n * sizeof(float));
}

INLINE Vec load(const float *at) { return load_some(at, LANES); }
INLINE void store(float *at, Vec v) { store_some(at, v, LANES); }

/* Run `body` over `n` floats, with `i` its position and `count` its lanes. */
#define FOR_VECTORS(n, body)                                                                       \
    do {                                                                                           \
        size_t i = 0;                                                                              \
        for (const size_t count = LANES; i + LANES <= (n); i += LANES) body;                       \
        for (const size_t count = (n) - i; i < (n); i += LANES) body;                              \
    } while (0)

INLINE Vec choose(Mask where, Vec a, Vec b) {
    return (Vec)((where & (Mask)a) | (~where & (Mask)b));
}

/* Where either is NaN, this is `b`. */
INLINE Vec maximum(Vec a, Vec b) {
#if LANES == 16
    return _mm512_max_ps(a, b);
#elif LANES == 8
    return _mm256_max_ps(a, b);
#else
    return choose(a > b, a, b);
#endif
}

INLINE Vec magnitude(Vec x) { return (Vec)((Mask)x & INT32_MAX); }

INLINE Mask first_lanes(size_t n) {
    Mask index;
    UNROLL for (int lane = 0; lane < LANES; lane++)
        index[lane] = lane;
    return index < (int32_t)n;
}

INLINE float sum_lanes(Vec v) {
#if LANES == 16
    return _mm512_reduce_add_ps(v);
#else
    float sum = 0;
    UNROLL for (int lane = 0; lane < LANES; lane++)
        sum += v[lane];
    return sum;
#endif
}

INLINE float largest_lane(Vec v) {
#if LANES == 16
    return _mm512_reduce_max_ps(v);
#else
    float largest = v[0];
    UNROLL for (int lane = 1; lane < LANES; lane++)
        largest = v[lane] > largest ? v[lane] : largest;
    return largest;
#endif
}

/* Adding this rounds a small value to an integer, and leaves that in the low bits. */
#define ROUNDER 0x1.8p23f

/* A product, rounded: the compiler may not join it with the addition that follows. */
INLINE Vec unfused(Vec product) {
#if defined(__x86_64__)
    __asm__("" : "+v"(product));
#elif defined(__aarch64__)
    __asm__("" : "+w"(product));
#else
    __asm__("" : "+m"(product));
#endif
    return product;
}

/* exp(x) = 2^n * exp(r), with |r| <= ln(2) / 2, where six terms reach float precision.
 * It is 0 below -87, and infinite from 88.4. */
INLINE Vec exponential(Vec x) {
    x = choose(x > 89.0f, splat(89.0f), x);
    Vec shifted = x * 1.44269504f + ROUNDER, n = shifted - ROUNDER;
    Vec r = x - n * 0.693359375f + n * 2.12194440e-4f; /* ln(2), in two parts */
    Vec series = splat(1.0f / 720);
    series = (((series * r + 1.0f / 120) * r + 1.0f / 24) * r + 1.0f / 6) * r + 0.5f;
    series = (series * r + 1.0f) * r + 1.0f;
    Vec power = (Vec)(((Bits)shifted + 127) << 23);
    return (Vec)((Mask)(series * power) & ~(x < -87.0f));
}

/* The normal distribution function, by the same formula as the NumPy kernel: 7.1.26 of
 * Abramowitz and Stegun, which gives erfc to within 1.5e-7. */
INLINE Vec normal_below(Vec x) {
    Vec t = 1.0f / (1.0f + 0.3275911f * 0.70710678f * magnitude(x));
    Vec series = ((1.061405429f * t - 1.453152027f) * t + 1.421413741f) * t - 0.284496736f;
    Vec tail = 0.5f * (series * t + 0.254829592f) * t * exponential(-0.5f * x * x);
    return choose(x < 0.0f, tail, 1.0f - tail);
}

/* Near 0, where the exponential's form would cancel, this takes the Taylor series. */
INLINE Vec hyperbolic_tangent(Vec x) {
    Vec square = x * x, series = (62.0f / 2835 * square - 17.0f / 315) * square + 2.0f / 15;
    Vec near = x * ((series * square - 1.0f / 3) * square + 1.0f);
    Vec far = 1.0f - 2.0f / (exponential(2.0f * magnitude(x)) + 1.0f);
    return choose(square < 0.09f, near, choose(x < 0.0f, -far, far));
}

INLINE Vec square_root(Vec x) {
    UNROLL for (int lane = 0; lane < LANES; lane++)
        x[lane] = sqrtf(x[lane]);
    return x;
}

INLINE Vec activated(Activation kind, Vec x) {
    if (kind == ACT_RELU) return choose(x < 0.0f, splat(0), x);
    if (kind == ACT_GELU_ERF) return x * normal_below(x);
    /* (1 + tanh(u)) / 2 is sigmoid(2u). */
    Vec z = kind == ACT_SILU ? x : 1.59576912f * (x + 0.044715f * x * x * x);
    return x / (1.0f + exponential(-z));
}

/* Adds up the lanes of each of four vectors. The including file defines it. */
static inline void sum_four(const Vec vectors[4], float *sums);
