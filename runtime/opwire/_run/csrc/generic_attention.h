/* Attention over a row-major cache, in the vectors of generic_vectors.h. */
#pragma once

#include <float.h>

#include "generic_vectors.h"

enum { KEY_BLOCK = 64 };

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
        accumulate_rows(count, *q, dim, a->k + row, kv_width, 1, scores);
        hide_unseen(a, query, queries, key, count, scores);

        for (int h = 0; h < VECS; h++) {
            int at = h * LANES;
            Vec top = peak[h];
            for (size_t j = 0; j < count; j++) top = maximum(top, load(scores[j] + at));
            Vec shrink = exponential(peak[h] - top);
            peak[h] = top;
            total[h] *= shrink;
            for (size_t d = 0; d < dim; d++)
                store(weighted[d] + at, load(weighted[d] + at) * shrink);
            for (size_t j = 0; j < count; j++) {
                Vec weight = exponential(load(scores[j] + at) - top);
                store(scores[j] + at, weight);
                total[h] += weight;
            }
        }
        accumulate_rows(dim, *scores, count, a->v + row, 1, kv_width, weighted);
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
    float peak = top[0];
    for (int lane = 1; lane < LANES; lane++) peak = top[lane] > peak ? top[lane] : peak;
    for (size_t j = 0; j < padded; j += LANES) {
        Vec weight = exponential((load(scores + j) - peak) * scale);
        store(scores + j, weight);
        total += weight;
    }
    return (Softmax){peak * scale, sum_lanes(total)};
}

/* out += weights @ rows, over `vectors` whole vectors of each row. */
INLINE void weigh(int vectors, const float *weights, size_t count, const float *rows, size_t stride,
                  float *out) {
    Vec sums[8];
    UNROLL for (int h = 0; h < vectors; h++)
        sums[h] = load(out + h * LANES);
    for (size_t j = 0; j < count; j++, rows += stride) UNROLL
        for (int h = 0; h < vectors; h++) sums[h] += load(rows + h * LANES) * weights[j];
    UNROLL for (int h = 0; h < vectors; h++)
        store(out + h * LANES, sums[h]);
}

INLINE void prefetch_floats(const float *start, size_t count) {
    for (size_t i = 0; i < count; i += 16) __builtin_prefetch(start + i);
}

/* A few rows at a time serve every head, so the cache is read once and in order. */
static void attend_segment(const Attention *a, size_t query, size_t first, size_t count,
                           float *scores, Softmax *softmax, float *weighted) {
    size_t dim = a->head_dim, width = a->kv_heads * dim, group = a->heads / a->kv_heads;
    const float *q = a->q + query * a->heads * dim;
    const float *k = a->k + first * width, *v = a->v + first * width;

    prefetch_floats(k, smaller(4, count) * width);
    for (size_t j = 0; j < count; j += 4) {
        const float *rows[4];
        for (size_t n = 0; n < 4; n++) rows[n] = k + smaller(j + n, count - 1) * width;
        for (size_t head = 0, at = 0; at < width; at += dim) {
            /* These rows' values, and the next keys, are fetched during the products. */
            prefetch_floats(v + j * width + 4 * at, smaller(4, count - j) / 4 * 4 * dim);
            if (j + 8 <= count) prefetch_floats(k + (j + 4) * width + 4 * at, 4 * dim);
            for (size_t end = head + group; head < end; head++)
                dot_four(q + head * dim, rows, at, dim, scores + head * SEGMENT + j);
        }
    }
    for (size_t head = 0; head < a->heads; head++)
        softmax[head] = soften(scores + head * SEGMENT, count, 1 / sqrtf((float)dim));

    memset(weighted, 0, a->heads * dim * sizeof(float));
    for (size_t j = 0; j < count; j += 8) {
        size_t n = smaller(8, count - j);
        for (size_t head = 0, at = 0; at < width; at += dim) {
            for (size_t end = head + group; head < end; head++) {
                const float *weights = scores + head * SEGMENT + j;
                const float *rows = v + j * width + at;
                float *out = weighted + head * dim;
                size_t d = 0;
                for (; d + 8 * LANES <= dim; d += 8 * LANES)
                    weigh(8, weights, n, rows + d, width, out + d);
                for (size_t row = 0; d < dim && row < n; row++)
                    add_scaled(rows + row * width + d, weights[row], dim - d, out + d);
            }
        }
    }
}

#define GENERIC_KERNELS                                                                            \
    VECTOR_KERNELS, .attend_strip = attend_strip, .attend_segment = attend_segment
