/* Apply an Epilogue to sums, in the vectors of generic_vectors.h. */
#pragma once

#include "generic_vectors.h"

/* A NaN stays one. */
INLINE Vec clamped(Vec x, float low, float high) {
#if LANES == 16
    return _mm512_min_ps(splat(high), _mm512_max_ps(splat(low), x));
#elif LANES == 8
    return _mm256_min_ps(splat(high), _mm256_max_ps(splat(low), x));
#else
    x = choose(x < low, splat(low), x);
    return choose(x > high, splat(high), x);
#endif
}

INLINE Vec curved(Curve curve, const Epilogue *e, Vec x) {
    switch (curve) {
    case CURVE_LEAKY: return choose(x > 0.0f, x, x * e->a);
    case CURVE_SILU: return activated(ACT_SILU, x);
    case CURVE_GELU_TANH: return activated(ACT_GELU_TANH, x);
    case CURVE_GELU_ERF: return activated(ACT_GELU_ERF, x);
    case CURVE_SIGMOID: return 1.0f / (1.0f + exponential(-x));
    case CURVE_TANH: return hyperbolic_tangent(x);
    case CURVE_SQRT: return square_root(x);
    case CURVE_HARD_SIGMOID: return clamped(x * (1.0f / 6) + 0.5f, 0, 1);
    default: return x * clamped(x * (1.0f / 6) + 0.5f, 0, 1);
    }
}

/* Without masks, the values past the last whole vector go one at a time. */
INLINE size_t tail_lanes(size_t left) { return HAS_MASKS ? smaller(LANES, left) : 1; }

/* `count` is LANES, or from `tail_lanes`. A lone value fills the vector, in one instruction. */
INLINE Vec load_lanes(const float *at, size_t count) {
    return !HAS_MASKS && count == 1 ? splat(*at) : load_some(at, count);
}

/* Sums in registers: up to TILE_ROWS rows of up to four vectors. */
typedef Vec Tile[TILE_ROWS][4];

/* These take the tile's `rows` and `vectors`, and the lanes of a row's `last` vector. */
#define EACH_SUM(statement)                                                                        \
    UNROLL for (int r = 0; r < rows; r++) UNROLL                                                   \
        for (int h = 0; h < vectors; h++) statement
#define LANES_OF(h) (h == vectors - 1 ? last : LANES)
#define ACROSS(row) load_lanes((row) + h * LANES, LANES_OF(h))

INLINE void apply_terms(int rows, int vectors, size_t last, Tile sums, const Epilogue *e,
                        size_t channel) {
    for (size_t i = 0; i < e->term_count; i++) {
        const float *term = e->terms + i * e->channels + channel;
        if (e->factors >> i & 1) {
            EACH_SUM(sums[r][h] *= ACROSS(term));
        } else {
            EACH_SUM(sums[r][h] += ACROSS(term));
        }
    }
}

/* Store a tile, with the part of the epilogue that takes few registers. `bend` is the rest. */
INLINE void put(int rows, int vectors, size_t last, Tile sums, const Epilogue *e, size_t at,
                size_t channel) {
    size_t pitch = e->channels;
    apply_terms(rows, vectors, last, sums, e, channel);
    if (e->residual) EACH_SUM(sums[r][h] += ACROSS(e->residual + at + r * pitch));
    if (e->curve == CURVE_CLAMP) EACH_SUM(sums[r][h] = clamped(sums[r][h], e->a, e->b));
    float *out = e->out + at;
    EACH_SUM(store_some(out + r * pitch + h * LANES, sums[r][h], LANES_OF(h)));
}

/* A curve is a long chain of dependent instructions, so four go side by side. */
INLINE void bend_four(Curve curve, const Epilogue *e, float *out, size_t apart) {
    Vec x[4];
    UNROLL for (int v = 0; v < 4; v++)
        x[v] = load(out + v * apart);
    UNROLL for (int v = 0; v < 4; v++)
        x[v] = curved(curve, e, x[v]);
    UNROLL for (int v = 0; v < 4; v++)
        store(out + v * apart, x[v]);
}

INLINE void bend_by(Curve curve, const Epilogue *e, float *out, size_t rows, size_t n) {
    for (; rows >= 4 && n % LANES == 0; rows -= 4, out += 4 * e->channels)
        for (size_t i = 0; i < n; i += LANES) bend_four(curve, e, out + i, e->channels);
    for (; rows--; out += e->channels) {
        size_t done = 0;
        for (; done + 4 * LANES <= n; done += 4 * LANES) bend_four(curve, e, out + done, LANES);
        float *rest = out + done;
        FOR_VECTORS(n - done,
                    store_some(rest + i, curved(curve, e, load_some(rest + i, count)), count));
    }
}

/* GCC interleaves independent instructions for x86 only when it is asked to. */
#ifdef __clang__
#define INTERLEAVED
#else
#define INTERLEAVED __attribute__((optimize("schedule-insns", "sched-pressure")))
#endif

/* The other curves go over results that are still in the cache. */
INTERLEAVED static void bend(const Epilogue *e, size_t at, size_t rows, size_t n) {
#define BEND(curve)                                                                                \
    case curve: return bend_by(curve, e, e->out + at, rows, n)
    switch (e->curve) {
        BEND(CURVE_LEAKY);
        BEND(CURVE_SILU);
        BEND(CURVE_GELU_TANH);
        BEND(CURVE_GELU_ERF);
        BEND(CURVE_SIGMOID);
        BEND(CURVE_TANH);
        BEND(CURVE_SQRT);
        BEND(CURVE_HARD_SIGMOID);
        BEND(CURVE_HARD_SWISH);
    default: break;
    }
#undef BEND
}

INLINE void put_from(int rows, int vectors, size_t last, const float *from, size_t apart,
                     const Epilogue *e, size_t at, size_t channel) {
    Tile sums;
    EACH_SUM(sums[r][h] = ACROSS(from + r * apart));
    put(rows, vectors, last, sums, e, at, channel);
}

INLINE void put_across(int rows, const float *sums, size_t apart, const Epilogue *e, size_t at,
                       size_t channel, size_t n) {
    const int most = rows == 1 ? 4 : 2;
    size_t i = 0;
    for (; i + most * LANES <= n; i += most * LANES)
        put_from(rows, most, LANES, sums + i, apart, e, at + i, channel + i);
    for (; i + LANES <= n; i += LANES)
        put_from(rows, 1, LANES, sums + i, apart, e, at + i, channel + i);
    for (; i < n; i += tail_lanes(n - i))
        put_from(rows, 1, tail_lanes(n - i), sums + i, apart, e, at + i, channel + i);
}

/* `put` for rows of `n` sums in memory, which are `apart` values apart. */
static void put_rows(const Epilogue *epilogue, const float *sums, size_t apart, size_t rows,
                     size_t at, size_t channel, size_t n) {
    const Epilogue e = *epilogue;
    for (; rows >= 3; rows -= 3, sums += 3 * apart, at += 3 * e.channels)
        put_across(3, sums, apart, &e, at, channel, n);
    for (; rows--; sums += apart, at += e.channels) put_across(1, sums, apart, &e, at, channel, n);
}

static inline void finish(const float *sums, size_t apart, Region to, const Epilogue *e) {
    put_rows(e, sums, apart, to.rows, to.at, to.channel, to.columns);
    if (to.columns == e->channels)
        bend(e, to.at, 1, to.rows * to.columns);
    else
        bend(e, to.at, to.rows, to.columns);
}
