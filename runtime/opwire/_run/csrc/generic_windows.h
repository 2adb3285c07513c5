/* Pools and depthwise convolutions, in the vectors of generic_vectors.h. */
#pragma once

#include "generic_epilogues.h"

typedef struct {
    size_t first, count;
} Taps;

/* A window's taps that lie in the axis, once that is lengthened at both ends. */
INLINE Taps taps_within(const Axis *a, size_t position, size_t before, size_t after) {
    size_t start = position * a->stride, low = a->before - before;
    size_t high = a->before + a->length + after;
    size_t first = start < low ? ceil_div(low - start, a->dilation) : 0, end = a->kernel;
    if (start + (end - 1) * a->dilation >= high)
        end = start < high ? ceil_div(high - start, a->dilation) : 0;
    return first < end ? (Taps){first, end - first} : (Taps){0, 0};
}

/* The taps of one pixel's window that lie in the image. */
typedef struct {
    const float *x, *weights;
    size_t down, across, weights_down;
    float divisor;
} Window;

INLINE void join_window(Join join, const Window *w, size_t rows, size_t columns, size_t at,
                        size_t channel, int vectors, size_t last, const Epilogue *e) {
    Tile tile;
    Vec *joined = tile[0];
    UNROLL for (int h = 0; h < vectors; h++)
        joined[h] = splat(join == JOIN_MAX ? -INFINITY : 0);
    for (size_t row = 0; row < rows; row++)
        for (size_t column = 0; column < columns; column++) UNROLL
            for (int h = 0; h < vectors; h++) {
                Vec x = ACROSS(w->x + row * w->down + column * w->across + channel);
                if (join == JOIN_WEIGHTED)
                    joined[h] += x * ACROSS(w->weights + row * w->weights_down +
                                            column * e->channels + channel);
                else if (join == JOIN_MAX)
                    joined[h] = choose(x != x, x, maximum(x, joined[h]));
                else
                    joined[h] += x;
            }
    UNROLL for (int h = 0; join == JOIN_MEAN && h < vectors; h++)
        joined[h] /= w->divisor;
    put(1, vectors, last, tile, e, at + channel, channel);
}

INLINE void join_pixel(Join join, const Window *w, size_t rows, size_t columns, size_t at,
                       const Epilogue *e) {
    size_t c = 0, n = e->channels;
    for (; c + 4 * LANES <= n; c += 4 * LANES)
        join_window(join, w, rows, columns, at, c, 4, LANES, e);
    for (; c + LANES <= n; c += LANES) join_window(join, w, rows, columns, at, c, 1, LANES, e);
    for (; c < n; c += tail_lanes(n - c))
        join_window(join, w, rows, columns, at, c, 1, tail_lanes(n - c), e);
}

/* As `join_pixel`, in double precision: a float stops growing by terms far below its size. */
static void sum_large_window(Join join, Window w, size_t rows, size_t columns, size_t at,
                             const Epilogue *e) {
    enum { AT_ONCE = 256 }; /* channels */
    for (size_t first = 0; first < e->channels; first += AT_ONCE) {
        size_t n = smaller(AT_ONCE, e->channels - first);
        double sums[AT_ONCE] = {0};
        for (size_t row = 0; row < rows; row++)
            for (size_t column = 0; column < columns; column++) {
                const float *x = w.x + row * w.down + column * w.across + first;
                size_t tap = row * w.weights_down + column * e->channels + first;
                for (size_t c = 0; c < n; c++)
                    sums[c] += join == JOIN_MEAN ? x[c] : x[c] * w.weights[tap + c];
            }
        float results[AT_ONCE];
        for (size_t c = 0; c < n; c++)
            results[c] = (float)(join == JOIN_MEAN ? sums[c] / w.divisor : sums[c]);
        put_rows(e, results, 0, 1, at + first, first, n);
    }
}

INLINE void slide_by(Join join, const Windows *s, size_t row, const Epilogue *epilogue) {
    const Epilogue e = *epilogue;
    const Axis down = s->down, across = s->across;
    size_t image = row / down.positions, y = row % down.positions,
           pitch = across.length * e.channels;
    Taps rows = taps_within(&down, y, 0, 0);
    size_t counted = taps_within(&down, y, down.counted_before, down.counted_after).count;
    size_t top = image * down.length + y * down.stride + rows.first * down.dilation - down.before;
    Window w = {.down = down.dilation * pitch,
                .across = across.dilation * e.channels,
                .weights_down = across.kernel * e.channels};
    for (size_t x = 0; x < across.positions; x++) {
        Taps columns = taps_within(&across, x, 0, 0);
        size_t left = x * across.stride + columns.first * across.dilation - across.before;
        size_t at = (row * across.positions + x) * e.channels;
        if (rows.count && columns.count) w.x = s->x + top * pitch + left * e.channels;
        if (join == JOIN_WEIGHTED)
            w.weights = s->weights + rows.first * w.weights_down + columns.first * e.channels;
        if (join == JOIN_MEAN)
            w.divisor =
                (float)(counted *
                        taps_within(&across, x, across.counted_before, across.counted_after).count);
        if (rows.count == 3 && columns.count == 3) /* the usual window, unrolled */
            join_pixel(join, &w, 3, 3, at, &e);
        else if (join == JOIN_MAX || rows.count * columns.count <= SHORT_SUM)
            join_pixel(join, &w, rows.count, columns.count, at, &e);
        else
            sum_large_window(join, w, rows.count, columns.count, at, epilogue);
    }
    bend(epilogue, row * across.positions * e.channels, 1, across.positions * e.channels);
}

static void slide(const Windows *s, size_t row, const Epilogue *e) {
    switch (s->join) {
    case JOIN_WEIGHTED: return slide_by(JOIN_WEIGHTED, s, row, e);
    case JOIN_MAX: return slide_by(JOIN_MAX, s, row, e);
    default: return slide_by(JOIN_MEAN, s, row, e);
    }
}
