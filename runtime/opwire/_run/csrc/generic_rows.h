/* The kernels that treat each element or row alone, and the float product under the others. */
#pragma once

#include "generic_vectors.h"

/* Vector `index` of an array of a float layout, which holds an even number of
 * vectors. The including file defines it. */
INLINE Vec load_floats(Layout layout, const uint8_t *values, size_t index);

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

/* Twelve or more vectors of sums keep the multipliers busier than eight, and fit the registers. */
enum { WIDE_TILE = VECS == 1 ? 16 : TILE * VECS < 12 ? 12 / VECS : TILE };

/* The tokens in a product's tile, which needs eight vectors of sums or more. */
enum { TILE_TOKENS = VECS == 1 ? FEW : TILE };

/* The float product under matmul and attention alike: for t below `count`, at most WIDE_TILE,
 * out[t] += the sum over k of columns[k] * factors[t * t_step + k * k_step]. */
INLINE void accumulate(int count, const float *columns, size_t depth, const float *factors,
                       size_t t_step, size_t k_step, Sums *out) {
    Vec sums[WIDE_TILE][VECS] = {0};
    UNROLL_BY(2)
    for (size_t k = 0; k < depth; k++, columns += STRIP, factors += k_step) {
        UNROLL for (int t = 0; t < count; t++) {
            Vec factor = splat(factors[(size_t)t * t_step]);
            UNROLL for (int h = 0; h < VECS; h++)
                sums[t][h] += load(columns + h * LANES) * factor;
        }
    }
    UNROLL for (int t = 0; t < count; t++) UNROLL
        for (int h = 0; h < VECS; h++)
            store(out[t] + h * LANES, load(out[t] + h * LANES) + sums[t][h]);
}

static void float_tile(const uint8_t *unpacked, const uint8_t *tokens, size_t apart, size_t width,
                       Sums *out) {
    memset(out, 0, TILE_TOKENS * sizeof(Sums));
    accumulate(TILE_TOKENS, (const float *)unpacked, width, (const float *)tokens,
               apart / sizeof(float), 1, out);
}

#define VECTOR_KERNELS                                                                             \
    .binary = binary, .activate = activate, .rotate = rotate, .add_scaled = add_scaled, .dots = dots
