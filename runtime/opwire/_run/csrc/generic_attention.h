/* Attention over a row-major cache, in the vectors of generic_vectors.h. */
#pragma once

#include <float.h>

#include "generic_rows.h"

INLINE void widen(const uint8_t *restrict halves, size_t n, float *restrict out) {
    size_t i = 0;
    UNROLL_BY(2)
    for (; i + 2 * LANES <= n; i += 2 * LANES) {
        store(out + i, load_floats(LAYOUT_F16, halves + 2 * i, 0));
        store(out + i + LANES, load_floats(LAYOUT_F16, halves + 2 * i, 1));
    }
    for (; i < n; i++) out[i] = f16_at(halves + 2 * i);
}

/* `count` runs of `n` values of a cache, from value `at` and `*stride` apart, as floats.
 * Halves are widened into `room`, and `*stride` becomes that of the copy. */
INLINE const float *cached_floats(const Attention *a, const uint8_t *cache, size_t at, size_t count,
                                  size_t n, size_t *stride, float *room) {
    if (!a->half) return (const float *)cache + at;
    for (size_t j = 0; j < count; j++) widen(cache + 2 * (at + j * *stride), n, room + j * n);
    *stride = n;
    return room;
}

static void accumulate_rows(size_t count, const float *columns, size_t depth, const float *factors,
                            size_t t_step, size_t k_step, Sums *out) {
    size_t t = 0;
    for (; t + WIDE_TILE <= count; t += WIDE_TILE)
        accumulate(WIDE_TILE, columns, depth, factors + t * t_step, t_step, k_step, out + t);
    for (; t + TILE <= count; t += TILE)
        accumulate(TILE, columns, depth, factors + t * t_step, t_step, k_step, out + t);
    for (; t < count; t++)
        accumulate(1, columns, depth, factors + t * t_step, t_step, k_step, out + t);
}

static void hide_unseen(const Attention *a, size_t query, size_t queries, size_t key, size_t count,
                        Sums *scores) {
    if (key >= first_key(a, query + queries - 1) && key + count <= end_key(a, query)) return;
    for (size_t lane = 0; lane < queries; lane++) {
        size_t first = first_key(a, query + lane), end = end_key(a, query + lane);
        for (size_t j = 0; j < count; j++)
            if (key + j < first || key + j >= end) scores[j][lane] = -INFINITY;
    }
}

/* Each lane is one query. Keys and values are then only broadcast, so they need no
 * transposing, and the running softmax needs no sum across lanes. */
static void attend_strip(const Attention *a, size_t head, size_t query, Sums *scratch) {
    size_t dim = a->head_dim, q_width = a->heads * dim, kv_width = a->kv_heads * dim;
    size_t queries = smaller(STRIP, a->queries - query);
    size_t q_at = query * q_width + head * dim;
    size_t kv_at = head / (a->heads / a->kv_heads) * dim;
    Sums *q = scratch, *weighted = scratch + dim;
    float *room = scratch[2 * dim];

    memset(scratch, 0, 2 * dim * sizeof(Sums));
    float scale = 1 / sqrtf((float)dim);
    for (size_t lane = 0; lane < queries; lane++)
        for (size_t d = 0; d < dim; d++) q[d][lane] = a->q[q_at + lane * q_width + d] * scale;

    Vec peak[VECS], total[VECS] = {0};
    for (int h = 0; h < VECS; h++) peak[h] = splat(-FLT_MAX);
    size_t end = end_key(a, query + queries - 1);
    for (size_t key = first_key(a, query); key < end; key += KEY_BLOCK) {
        size_t count = smaller(KEY_BLOCK, end - key), row = key * kv_width + kv_at;
        _Alignas(64) Sums scores[KEY_BLOCK] = {{0}};
        size_t stride = kv_width;
        const float *keys = cached_floats(a, a->k, row, count, dim, &stride, room);
        accumulate_rows(count, *q, dim, keys, stride, 1, scores);
        hide_unseen(a, query, queries, key, count, scores);

        for (int h = 0; h < VECS; h++) {
            int at = h * LANES;
            Vec top = peak[h], sum = {0};
            for (size_t j = 0; j < count; j++) top = maximum(top, load(scores[j] + at));
            Vec shrink = exponential(peak[h] - top);
            peak[h] = top;
            for (size_t d = 0; d < dim; d++)
                store(weighted[d] + at, load(weighted[d] + at) * shrink);
            for (size_t j = 0; j < count; j++) {
                Vec weight = exponential(load(scores[j] + at) - top);
                store(scores[j] + at, weight);
                sum += weight;
            }
            total[h] = total[h] * shrink + sum;
        }
        stride = kv_width;
        const float *values = cached_floats(a, a->v, row, count, dim, &stride, room);
        accumulate_rows(dim, *scores, count, values, 1, stride, weighted);
    }

    for (size_t lane = 0; lane < queries; lane++) {
        float share = 1 / total[lane / LANES][lane % LANES];
        for (size_t d = 0; d < dim; d++)
            a->out[q_at + lane * q_width + d] = weighted[d][lane] * share;
    }
}

/* Turn scores into weights. They are padded to whole vectors, with no weight. */
static Softmax soften(float *scores, size_t count, float scale) {
    size_t padded = round_up(count, LANES);
    for (size_t j = count; j < padded; j++) scores[j] = -INFINITY;
    Vec top = splat(-FLT_MAX), total = {0};
    for (size_t j = 0; j < padded; j += LANES) top = maximum(top, load(scores + j));
    float peak = largest_lane(top);
    for (size_t j = 0; j < padded; j += LANES) {
        Vec weight = exponential((load(scores + j) - peak) * scale);
        store(scores + j, weight);
        total += weight;
    }
    return (Softmax){peak * scale, sum_lanes(total)};
}

/* Heads that share their keys go HEADS at a time, so that one load serves them all. */
enum { HEADS = 3 };

/* Run `body` over a group of heads, with `head` the first of `heads`, a constant. */
#define FOR_HEADS(first, group, body)                                                              \
    for (size_t head = first, left = group, step; left; head += step, left -= step) {              \
        step = left == HEADS + 1 ? 2 : smaller(HEADS, left);                                       \
        if (step == 1) {                                                                           \
            enum { heads = 1 };                                                                    \
            body;                                                                                  \
        } else if (step == 2) {                                                                    \
            enum { heads = 2 };                                                                    \
            body;                                                                                  \
        } else {                                                                                   \
            enum { heads = HEADS };                                                                \
            body;                                                                                  \
        }                                                                                          \
    }

/* The products of some heads' queries with four rows of keys, from value `at`. */
INLINE void score(int heads, const float *q, const float *const rows[4], size_t at, size_t dim,
                  float *scores) {
    Vec sums[HEADS][4] = {0};
    FOR_VECTORS(dim, {
        Vec queries[HEADS];
        UNROLL for (int h = 0; h < heads; h++)
            queries[h] = load_some(q + h * dim + i, count);
        UNROLL for (int j = 0; j < 4; j++) {
            Vec key = load_some(rows[j] + at + i, count);
            UNROLL for (int h = 0; h < heads; h++)
                sums[h][j] += queries[h] * key;
        }
    });
    UNROLL for (int h = 0; h < heads; h++)
        sum_four(sums[h], scores + h * SEGMENT);
}

/* For each of some heads, out += weights @ rows. */
INLINE void weigh(int heads, const float *weights, size_t count, const float *rows, size_t stride,
                  size_t dim, float *out) {
    size_t d = 0;
    for (; d + 4 * LANES <= dim; d += 4 * LANES) {
        Vec sums[HEADS][4];
        UNROLL for (int h = 0; h < heads; h++) UNROLL
            for (int i = 0; i < 4; i++) sums[h][i] = load(out + h * dim + d + i * LANES);
        for (size_t j = 0; j < count; j++) {
            UNROLL for (int i = 0; i < 4; i++) {
                Vec value = load(rows + j * stride + d + i * LANES);
                UNROLL for (int h = 0; h < heads; h++)
                    sums[h][i] += value * weights[h * SEGMENT + j];
            }
        }
        UNROLL for (int h = 0; h < heads; h++) UNROLL
            for (int i = 0; i < 4; i++) store(out + h * dim + d + i * LANES, sums[h][i]);
    }
    for (int h = 0; d < dim && h < heads; h++)
        for (size_t j = 0; j < count; j++)
            add_scaled(rows + j * stride + d, weights[h * SEGMENT + j], dim - d, out + h * dim + d);
}

INLINE void prefetch_cached(const Attention *a, const uint8_t *cache, size_t at, size_t count) {
    size_t size = a->half ? 2 : 4;
    for (size_t i = 0; i < count * size; i += 64) __builtin_prefetch(cache + at * size + i);
}

/* A few rows at a time serve every head, so the cache is read once and in order. */
static void attend_segment(const Attention *a, size_t query, size_t first, size_t count,
                           float *scores, Softmax *softmax, float *weighted) {
    size_t dim = a->head_dim, width = a->kv_heads * dim, group = a->heads / a->kv_heads;
    const float *q = a->q + query * a->heads * dim;
    float *room = scores + a->heads * SEGMENT;

    prefetch_cached(a, a->k, first * width, smaller(4, count) * width);
    for (size_t j = 0; j < count; j += 4) {
        size_t row = (first + j) * width, left = smaller(4, count - j), stride = width;
        const float *k = cached_floats(a, a->k, row, left, width, &stride, room), *rows[4];
        for (size_t n = 0; n < 4; n++) rows[n] = k + smaller(n, left - 1) * width;
        for (size_t lead = 0, at = 0; at < width; lead += group, at += dim) {
            /* These rows' values, and the next keys, are fetched during the products. */
            prefetch_cached(a, a->v, row + 4 * at, left / 4 * 4 * dim);
            if (j + 8 <= count) prefetch_cached(a, a->k, row + 4 * (width + at), 4 * dim);
            FOR_HEADS(lead, group,
                      score(heads, q + head * dim, rows, at, dim, scores + head * SEGMENT + j));
        }
    }
    for (size_t head = 0; head < a->heads; head++)
        softmax[head] = soften(scores + head * SEGMENT, count, 1 / sqrtf((float)dim));

    memset(weighted, 0, a->heads * dim * sizeof(float));
    for (size_t j = 0; j < count; j += ROW_RUN) {
        size_t n = smaller(ROW_RUN, count - j), stride = width;
        const float *v = cached_floats(a, a->v, (first + j) * width, n, width, &stride, room);
        for (size_t lead = 0, at = 0; at < width; lead += group, at += dim)
            FOR_HEADS(lead, group,
                      weigh(heads, scores + head * SEGMENT + j, n, v + at, width, dim,
                            weighted + head * dim));
    }
}

#define GENERIC_KERNELS                                                                            \
    VECTOR_KERNELS, .attend_strip = attend_strip, .attend_segment = attend_segment
