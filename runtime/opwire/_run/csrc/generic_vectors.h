/* Vectors of LANES floats, in the compiler's own extension, and the kernels that treat
 * each element or row alone. Every kernels_*.c defines LANES and compiles its own copy. */
#pragma once

#include <math.h>

#include "kernels.h"

typedef float Vec __attribute__((vector_size(4 * LANES)));
typedef int32_t Mask __attribute__((vector_size(4 * LANES)));
typedef uint32_t Bits __attribute__((vector_size(4 * LANES)));

enum { VECS = STRIP / LANES }; /* across a strip */

INLINE Vec splat(float x) { return x - (Vec){0}; }

/* Up to LANES floats; the lanes past `n` are 0. */
INLINE Vec load_some(const float *at, size_t n) {
    Vec v = {0};
    memcpy(&v, at, n * sizeof(float));
    return v;
}

INLINE Vec load(const float *at) { return load_some(at, LANES); }
INLINE void store_some(float *at, Vec v, size_t n) { memcpy(at, &v, n * sizeof(float)); }
INLINE void store(float *at, Vec v) { store_some(at, v, LANES); }

/* Vector `index` of an array of F32, F16 or BF16 values, which holds an even number of
 * vectors. The including file defines it. */
INLINE Vec load_floats(Layout layout, const uint8_t *values, size_t index);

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

INLINE Vec maximum(Vec a, Vec b) { return choose(a > b, a, b); }

INLINE float sum_lanes(Vec v) {
    float sum = 0;
    UNROLL for (int lane = 0; lane < LANES; lane++)
        sum += v[lane];
    return sum;
}

/* exp(x) = 2^n * exp(r), with |r| <= ln(2) / 2, where six terms reach float precision.
 * It is 0 below -87, and infinite from 88.4. */
INLINE Vec exponential(Vec x) {
    const float rounder = 0x1.8p23f; /* adding it leaves an integer in the low bits */
    x = choose(x > 89.0f, splat(89.0f), x);
    Vec shifted = x * 1.44269504f + rounder, n = shifted - rounder;
    Vec r = x - n * 0.693359375f + n * 2.12194440e-4f; /* ln(2), in two parts */
    Vec series = splat(1.0f / 720);
    series = (((series * r + 1.0f / 120) * r + 1.0f / 24) * r + 1.0f / 6) * r + 0.5f;
    series = (series * r + 1.0f) * r + 1.0f;
    Vec power = (Vec)(((Bits)shifted + 127) << 23);
    return (Vec)((Mask)(series * power) & ~(x < -87.0f));
}

static void rms_norm(const float *x, const float *gain, float eps, size_t n, float *out) {
    Vec squares = {0};
    FOR_VECTORS(n, squares += load_some(x + i, count) * load_some(x + i, count));
    float scale = 1 / sqrtf(sum_lanes(squares) / (float)n + eps);
    FOR_VECTORS(n, store_some(out + i, load_some(x + i, count) * scale * load_some(gain + i, count),
                              count));
}

INLINE Vec combine(Binary op, Vec a, Vec b) {
    switch (op) {
    case BINARY_ADD: return a + b;
    case BINARY_SUB: return a - b;
    case BINARY_MUL: return a * b;
    default: return a / b;
    }
}

static void binary(Binary op, const float *a, const float *b, size_t b_step, size_t n, float *out) {
    FOR_VECTORS(n, {
        Vec right = b_step ? load_some(b + i, count) : splat(*b);
        store_some(out + i, combine(op, load_some(a + i, count), right), count);
    });
}

/* The normal distribution function, by the same formula as the NumPy kernel: 7.1.26 of
 * Abramowitz and Stegun, which gives erfc to within 1.5e-7. */
INLINE Vec normal_below(Vec x) {
    Vec t = 1.0f / (1.0f + 0.3275911f * 0.70710678f * maximum(x, -x));
    Vec series = ((1.061405429f * t - 1.453152027f) * t + 1.421413741f) * t - 0.284496736f;
    Vec tail = 0.5f * (series * t + 0.254829592f) * t * exponential(-0.5f * x * x);
    return choose(x < 0.0f, tail, 1.0f - tail);
}

INLINE Vec activated(Activation kind, Vec x) {
    if (kind == ACT_RELU) return choose(x < 0.0f, splat(0), x);
    if (kind == ACT_GELU_ERF) return x * normal_below(x);
    /* (1 + tanh(u)) / 2 is sigmoid(2u). */
    Vec z = kind == ACT_SILU ? x : 1.59576912f * (x + 0.044715f * x * x * x);
    return x / (1.0f + exponential(-z));
}

static void activate(Activation kind, const float *x, const float *up, size_t n, float *out) {
    FOR_VECTORS(n, {
        Vec y = activated(kind, load_some(x + i, count));
        store_some(out + i, up ? y * load_some(up + i, count) : y, count);
    });
}

static void rotate(float *first, float *second, const float *cos, const float *sin, size_t n) {
    FOR_VECTORS(n, {
        Vec a = load_some(first + i, count);
        Vec b = load_some(second + i, count);
        Vec c = load_some(cos + i, count);
        Vec s = load_some(sin + i, count);
        store_some(first + i, a * c - b * s, count);
        store_some(second + i, b * c + a * s, count);
    });
}

static void add_scaled(const float *x, float factor, size_t n, float *out) {
    FOR_VECTORS(n, store_some(out + i, load_some(out + i, count) + factor * load_some(x + i, count),
                              count));
}

/* Adds up the lanes of each of four vectors. The including file defines it. */
static inline void sum_four(const Vec vectors[4], float *sums);

/* The dot products of `x` with `n` values of four rows, from `at`. */
INLINE void dot_four(const float *x, const float *const rows[4], size_t at, size_t n, float *out) {
    Vec sums[4] = {0};
    FOR_VECTORS(n, {
        UNROLL for (int j = 0; j < 4; j++)
            sums[j] += load_some(x + i, count) * load_some(rows[j] + at + i, count);
    });
    sum_four(sums, out);
}

static void dots(const float *x, const float *matrix, size_t rows, size_t width, float *out) {
    for (size_t row = 0; row < rows; row += 4) {
        const float *four[4];
        for (size_t j = 0; j < 4; j++) four[j] = matrix + smaller(row + j, rows - 1) * width;
        float sums[4];
        dot_four(x, four, 0, width, sums);
        for (size_t j = 0; j < 4 && row + j < rows; j++) out[row + j] = sums[j];
    }
}

/* Twelve vectors of sums keep the multipliers busier than eight, and fit the registers. */
enum { WIDE_TILE = TILE * VECS < 12 ? 12 / VECS : TILE };

/* The float product under matmul and attention alike: for t below `count`, at most WIDE_TILE,
 * out[t] += the sum over k of columns[k] * factors[t * t_step + k * k_step]. */
INLINE void accumulate(int count, const float *columns, size_t depth, const float *factors,
                       size_t t_step, size_t k_step, Sums *out) {
    Vec sums[WIDE_TILE][VECS];
    UNROLL for (int t = 0; t < count; t++) UNROLL
        for (int h = 0; h < VECS; h++) sums[t][h] = load(out[t] + h * LANES);
    UNROLL_BY(2)
    for (size_t k = 0; k < depth; k++, columns += STRIP, factors += k_step) {
        UNROLL for (int t = 0; t < count; t++) {
            Vec factor = splat(factors[(size_t)t * t_step]);
            UNROLL for (int h = 0; h < VECS; h++)
                sums[t][h] += load(columns + h * LANES) * factor;
        }
    }
    UNROLL for (int t = 0; t < count; t++) UNROLL
        for (int h = 0; h < VECS; h++) store(out[t] + h * LANES, sums[t][h]);
}

static void float_tile(const uint8_t *unpacked, const uint8_t *tokens, size_t apart, size_t width,
                       Sums *out) {
    memset(out, 0, TILE * sizeof(Sums));
    accumulate(TILE, (const float *)unpacked, width, (const float *)tokens, apart / sizeof(float),
               1, out);
}

#define VECTOR_KERNELS                                                                             \
    .rms_norm = rms_norm, .binary = binary, .activate = activate, .rotate = rotate,                \
    .add_scaled = add_scaled, .dots = dots
