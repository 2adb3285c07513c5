/* Apply a Recoding, in the vectors of generic_vectors.h. */
#pragma once

#include "generic_epilogues.h"

typedef uint8_t Codes __attribute__((vector_size(LANES)));

/* Bytes to and from the low ends of lanes. `count` is LANES, or from `tail_lanes`. */
INLINE Mask load_codes(const uint8_t *at, size_t count) {
#if LANES == 16
    return (Mask)_mm512_cvtepu8_epi32(_mm_maskz_loadu_epi8((__mmask16)((1u << count) - 1), at));
#else
    if (count == 1) return (Mask){0} + *at;
#if LANES == 8
    return (Mask)_mm256_cvtepu8_epi32(_mm_loadl_epi64((const void *)at));
#else
    Codes codes;
    memcpy(&codes, at, sizeof codes);
    return __builtin_convertvector(codes, Mask);
#endif
#endif
}

INLINE void store_codes(uint8_t *at, Mask lanes, size_t count) {
#if LANES == 16
    _mm_mask_storeu_epi8(at, (__mmask16)((1u << count) - 1), _mm512_cvtepi32_epi8((__m512i)lanes));
#elif LANES == 8
    __m256i low = _mm256_shuffle_epi8((__m256i)lanes, _mm256_set1_epi32(0x0c080400));
    __m128i codes =
        _mm_unpacklo_epi32(_mm256_castsi256_si128(low), _mm256_extracti128_si256(low, 1));
    memcpy(at, &codes, count);
#else
    Codes codes = __builtin_convertvector(lanes, Codes);
    memcpy(at, &codes, count);
#endif
}

/* The scale and zero of some Values, as unsigned codes have them. */
typedef struct {
    float scale, zero;
    int32_t flip;
} Grid;

INLINE Grid grid_of(const Values *v) {
    if (!are_codes(v->kind)) return (Grid){0};
    return (Grid){*v->scale, *v->zero ^ sign_flip(v->kind), sign_flip(v->kind)};
}

/* The nearest code, less the zero. NaN gets the lowest. */
INLINE Vec steps_of(Vec x, Grid grid) {
    Vec steps = maximum(x / grid.scale, splat(-grid.zero));
    return clamped(steps, -INFINITY, 255 - grid.zero) + ROUNDER - ROUNDER;
}

INLINE Vec load_values(const Values *v, Grid grid, size_t at, size_t count) {
    if (!are_codes(v->kind)) return load_lanes((const float *)v->data + at, count);
    Mask codes = load_codes((const uint8_t *)v->data + at, count) ^ grid.flip;
    return (__builtin_convertvector(codes, Vec) - grid.zero) * grid.scale;
}

/* Read once, as a store of bytes might change anything, for all that the compiler knows. */
typedef struct {
    Recoding e;
    Values x;
    size_t apart;
    Grid from, rounded, restored, residual, out;
} Recoder;

__attribute__((noinline)) static Vec any_curve(const Epilogue *e, Vec x) {
    return curved(e->curve, e, x);
}

INLINE void recode_tile(int rows, size_t last, const Recoder *c, size_t from, size_t at,
                        size_t channel) {
    const int vectors = 1;
    const Recoding *e = &c->e;
    const Epilogue *floats = &e->floats;
    size_t pitch = floats->channels;
    Tile y;
    if (are_codes(c->x.kind)) {
        EACH_SUM(y[r][h] = load_values(&c->x, c->from, from + r * c->apart, last));
    } else {
        EACH_SUM(y[r][h] = ACROSS((const float *)c->x.data + from + r * c->apart));
    }
    if (c->x.kind == KIND_INT32 && e->out.kind != KIND_INT32)
        EACH_SUM(y[r][h] = __builtin_convertvector((Mask)y[r][h], Vec));
    if (e->scale) {
        Vec scale = e->is_scale_shared ? splat(*e->scale) : load_lanes(e->scale + channel, last);
        EACH_SUM(y[r][h] *= scale);
    }
    apply_terms(rows, vectors, last, y, floats, channel);
    if (are_codes(e->rounded.kind)) {
        float shift = (c->rounded.zero - (float)c->rounded.flip) -
                      (c->restored.zero - (float)c->restored.flip);
        EACH_SUM(y[r][h] = (steps_of(y[r][h], c->rounded) + shift) * c->restored.scale);
    }
    if (e->residual.data)
        EACH_SUM(y[r][h] += unfused(load_values(&e->residual, c->residual, at + r * pitch, last)));
    if (floats->curve == CURVE_CLAMP) EACH_SUM(y[r][h] = clamped(y[r][h], floats->a, floats->b));
    if (!are_codes(e->out.kind)) {
        EACH_SUM(store_some((float *)e->out.data + at + r * pitch, y[r][h], last));
        return;
    }
    if (floats->curve > CURVE_CLAMP) EACH_SUM(y[r][h] = any_curve(floats, y[r][h]));
    EACH_SUM(store_codes((uint8_t *)e->out.data + at + r * pitch,
                         (Mask)(steps_of(y[r][h], c->out) + (ROUNDER + c->out.zero)) ^ c->out.flip,
                         last));
}

INLINE void recode_rows(int rows, const Recoder *c, size_t row, Region to) {
    size_t i = 0, from = row * c->apart, at = to.at + row * c->e.floats.channels;
    for (; i + LANES <= to.columns; i += LANES)
        recode_tile(rows, LANES, c, from + i, at + i, to.channel + i);
    for (; i < to.columns; i += tail_lanes(to.columns - i))
        recode_tile(rows, tail_lanes(to.columns - i), c, from + i, at + i, to.channel + i);
}

static void recode(const Values *x, size_t apart, Region to, const Recoding *e) {
    const Recoder c = {*e,
                       *x,
                       apart,
                       grid_of(x),
                       grid_of(&e->rounded),
                       grid_of(&e->restored),
                       grid_of(&e->residual),
                       grid_of(&e->out)};
    size_t row = 0;
    for (; row + TILE_ROWS <= to.rows; row += TILE_ROWS) recode_rows(TILE_ROWS, &c, row, to);
    for (; row < to.rows; row++) recode_rows(1, &c, row, to);
    if (e->out.kind == KIND_FLOAT32) bend(&e->floats, to.at, to.rows, to.columns);
}

static void range(const float *x, size_t n, float bounds[2]) {
    Vec below = {0}, above = {0};
    Mask nans = {0};
    FOR_VECTORS(n, {
        Vec v = load_some(x + i, count);
        below = maximum(-v, below);
        above = maximum(v, above);
        nans |= v != v;
    });
    float nan_or_zero = sum_lanes((Vec)nans);
    bounds[0] = nan_or_zero - largest_lane(below), bounds[1] = nan_or_zero + largest_lane(above);
}
