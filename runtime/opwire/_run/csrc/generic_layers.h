/* The kernels of layers.h, in the vectors of generic_vectors.h. */
#pragma once

#include "generic_vectors.h"

/* A NaN stays one. */
INLINE Vec clamped(Vec x, float low, float high) {
#if LANES == 8 && defined(__AVX__)
    return __builtin_ia32_minps256(splat(high), __builtin_ia32_maxps256(splat(low), x));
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
    case CURVE_HARD_SIGMOID: return clamped(x * (1.0f / 6) + 0.5f, 0, 1);
    default: return x * clamped(x * (1.0f / 6) + 0.5f, 0, 1);
    }
}

/* `count` is LANES or 1. A lone value fills the vector, which takes one instruction. */
INLINE Vec load_lanes(const float *at, size_t count) { return count == 1 ? splat(*at) : load(at); }

/* An epilogue is in two parts. This one takes few registers, and so follows the sums. */
INLINE void put(const Epilogue *e, Vec sum, size_t at, size_t channel, size_t count) {
    if (e->scale) sum *= load_lanes(e->scale + channel, count);
    if (e->shift) sum += load_lanes(e->shift + channel, count);
    if (e->residual) sum += load_lanes(e->residual + at, count);
    if (e->curve == CURVE_CLAMP) sum = clamped(sum, e->a, e->b);
    if (count == 1)
        e->out[at] = sum[0];
    else
        store(e->out + at, sum);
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
        BEND(CURVE_HARD_SIGMOID);
        BEND(CURVE_HARD_SWISH);
    default: break;
    }
#undef BEND
}

/* `put` for rows of `n` sums in memory, which are `apart` values apart. */
static void put_rows(const Epilogue *epilogue, const float *sums, size_t apart, size_t rows,
                     size_t at, size_t channel, size_t n) {
    const Epilogue e = *epilogue;
    for (; rows--; sums += apart, at += e.channels) {
        size_t i = 0;
        for (; i + LANES <= n; i += LANES) put(&e, load(sums + i), at + i, channel + i, LANES);
        for (; i < n; i++) put(&e, splat(sums[i]), at + i, channel + i, 1);
    }
}

static void pointwise(const float *x, size_t first, size_t rows, const Epilogue *e) {
    size_t n = e->channels;
    put_rows(e, x + first * n, n, rows, first * n, 0, n);
    bend(e, first * n, 1, rows * n);
}

enum { NEARBY_BYTES = 2048 }; /* how far ahead a lone tile fetches its own strip */

#ifdef __aarch64__
enum { PASS = VECS }; /* the vectors across a tile, which 32 registers have room for */
#else
enum { PASS = 2 };
#endif

#define EACH_SUM(statement)                                                                        \
    UNROLL for (int r = 0; r < rows; r++) UNROLL                                                   \
        for (int h = 0; h < vectors; h++) statement

/* Each sum takes its terms in order, so a row's results do not depend on its tile.
 * `ahead` is fetched meanwhile, and moves by `pace` bytes for every two columns. */
INLINE void multiply_tile(int rows, int vectors, const Panel *p, size_t row, size_t side,
                          uintptr_t ahead, size_t pace, const Epilogue *e) {
    Vec sums[TILE_ROWS][PASS] = {0};
    const float *weights = p->strip + side, *x[TILE_ROWS];
    UNROLL for (int r = 0; r < rows; r++)
        x[r] = p->x + p->starts[row + r];
#define ADD_COLUMN()                                                                               \
    do {                                                                                           \
        EACH_SUM(sums[r][h] += load(weights + h * LANES) * x[r][k]);                               \
        weights += STRIP, k++;                                                                     \
    } while (0)
    for (size_t run = 0; run < p->runs; run++) {
        size_t k = p->offsets[run], end = k + p->run;
        if (p->run % 2) ADD_COLUMN();
        for (; k < end; ahead += pace) {
            __builtin_prefetch((const void *)ahead, 0, 2);
            ADD_COLUMN();
            ADD_COLUMN();
        }
    }
#undef ADD_COLUMN
    size_t pitch = e->channels, at = p->at + row * pitch + side, channel = p->channel + side;
    if (p->columns < side + (size_t)vectors * LANES) {
        float spilled[TILE_ROWS][PASS * LANES];
        EACH_SUM(store(spilled[r] + h * LANES, sums[r][h]));
        return put_rows(e, spilled[0], PASS * LANES, (size_t)rows, at, channel, p->columns - side);
    }
    /* As `put`, but asking each question once. */
    if (e->scale) EACH_SUM(sums[r][h] *= load(e->scale + channel + h * LANES));
    if (e->shift) EACH_SUM(sums[r][h] += load(e->shift + channel + h * LANES));
    if (e->residual) EACH_SUM(sums[r][h] += load(e->residual + at + r * pitch + h * LANES));
    if (e->curve == CURVE_CLAMP) EACH_SUM(sums[r][h] = clamped(sums[r][h], e->a, e->b));
    float *out = e->out + at;
    EACH_SUM(store(out + r * pitch + h * LANES, sums[r][h]));
}

INLINE void multiply_rows(int rows, const Panel *p, size_t row, uintptr_t ahead, size_t pace,
                          const Epilogue *e) {
    for (size_t side = 0; side < p->columns; side += PASS * LANES)
        if (p->columns - side <= PASS / 2 * LANES)
            multiply_tile(rows, PASS / 2, p, row, side, ahead, pace, e);
        else
            multiply_tile(rows, PASS, p, row, side, ahead, pace, e);
}

/* The tiles are of even height, since a low one waits for its own sums. Between them they
 * fetch the strip that follows, which is the next one needed. */
static void multiply(const Panel *p, const Epilogue *e) {
    size_t tiles = ceil_div(p->rows, TILE_ROWS), depth = p->runs * p->run;
    size_t pace = ceil_div(2 * sizeof(Sums), tiles), low = p->rows / tiles, tall = p->rows % tiles;
    uintptr_t ahead = (uintptr_t)p->strip + (tiles > 1 ? depth * sizeof(Sums) : NEARBY_BYTES);
    for (size_t tile = 0, row = 0; tile < tiles; tile++, ahead += depth / 2 * pace) {
        size_t rows = low + (tile < tall);
        switch (rows) {
        case 1: multiply_rows(1, p, row, ahead, pace, e); break;
        case 2: multiply_rows(2, p, row, ahead, pace, e); break;
        case 3: multiply_rows(3, p, row, ahead, pace, e); break;
        case 4: multiply_rows(4, p, row, ahead, pace, e); break;
        case 5: multiply_rows(5, p, row, ahead, pace, e); break;
        default: multiply_rows(6, p, row, ahead, pace, e);
        }
        row += rows;
    }
    bend(e, p->at, p->rows, p->columns);
}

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
    size_t rows, columns, down, across, weights_down;
    float divisor;
} Window;

INLINE void join_window(Join join, const Window *w, size_t rows, size_t columns, size_t at,
                        size_t channel, int vectors, size_t count, const Epilogue *e) {
    Vec joined[4];
    UNROLL for (int v = 0; v < vectors; v++)
        joined[v] = splat(join == JOIN_MAX ? -INFINITY : 0);
    for (size_t row = 0; row < rows; row++)
        for (size_t column = 0; column < columns; column++) UNROLL
            for (int v = 0; v < vectors; v++) {
                size_t c = channel + (size_t)v * LANES;
                Vec x = load_lanes(w->x + row * w->down + column * w->across + c, count);
                if (join == JOIN_WEIGHTED)
                    joined[v] += x * load_lanes(w->weights + row * w->weights_down +
                                                    column * e->channels + c,
                                                count);
                else if (join == JOIN_MAX)
                    joined[v] = choose((x > joined[v]) | (x != x), x, joined[v]);
                else
                    joined[v] += x;
            }
    UNROLL for (int v = 0; v < vectors; v++) {
        size_t c = channel + (size_t)v * LANES;
        put(e, join == JOIN_MEAN ? joined[v] / w->divisor : joined[v], at + c, c, count);
    }
}

INLINE void join_pixel(Join join, const Window *w, size_t rows, size_t columns, size_t at,
                       const Epilogue *e) {
    size_t c = 0, n = e->channels;
    for (; c + 4 * LANES <= n; c += 4 * LANES)
        join_window(join, w, rows, columns, at, c, 4, LANES, e);
    for (; c + LANES <= n; c += LANES) join_window(join, w, rows, columns, at, c, 1, LANES, e);
    for (; c < n; c++) join_window(join, w, rows, columns, at, c, 1, 1, e);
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
        else
            join_pixel(join, &w, rows.count, columns.count, at, &e);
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

/* The points are 0, infinity, and these with both signs, which lose fewer bits than the usual
 * 1 and 2. native/packing.py transforms the filters for the same ones. */
static const float NEAR = 0.625f, FAR = 1.5f;

INLINE void six_points(const Vec d[PATCH], Vec out[PATCH]) {
    const float near2 = NEAR * NEAR, far2 = FAR * FAR;
    Vec near_even = d[4] - far2 * d[2], near_odd = d[3] - far2 * d[1];
    Vec far_even = d[4] - near2 * d[2], far_odd = d[3] - near2 * d[1];
    out[0] = near2 * far2 * d[0] - (near2 + far2) * d[2] + d[4];
    out[1] = near_even + NEAR * near_odd;
    out[2] = near_even - NEAR * near_odd;
    out[3] = far_even + FAR * far_odd;
    out[4] = far_even - FAR * far_odd;
    out[5] = near2 * far2 * d[1] - (near2 + far2) * d[3] + d[5];
}

INLINE void four_pixels(const Vec m[PATCH], Vec out[PATCH_STEP]) {
    Vec near_even = m[1] + m[2], near_odd = m[1] - m[2];
    Vec far_even = m[3] + m[4], far_odd = m[3] - m[4];
    out[0] = m[0] + near_even + far_even;
    out[1] = NEAR * near_odd + FAR * far_odd;
    out[2] = NEAR * NEAR * near_even + FAR * FAR * far_even;
    out[3] = NEAR * NEAR * NEAR * near_odd + FAR * FAR * FAR * far_odd + m[5];
}

static void to_points(const float *const pixels[POINTS], size_t channels, float *points) {
    for (size_t c = 0; c < channels; c += LANES) {
        Vec half[PATCH][PATCH], line[PATCH], done[PATCH];
        for (int y = 0; y < PATCH; y++) {
            const float *const *row = pixels + y * PATCH;
            UNROLL for (int x = 0; x < PATCH; x++)
                line[x] = row[x] ? load(row[x] + c) : splat(0);
            six_points(line, half[y]);
        }
        for (int x = 0; x < PATCH; x++) {
            UNROLL for (int y = 0; y < PATCH; y++)
                line[y] = half[y][x];
            six_points(line, done);
            UNROLL for (int y = 0; y < PATCH; y++)
                store(points + (size_t)(y * PATCH + x) * channels + c, done[y]);
        }
    }
}

static void from_points(const float *points, size_t rows, size_t columns, size_t pitch, size_t at,
                        size_t channel, const Epilogue *epilogue) {
    const Epilogue e = *epilogue;
    size_t n = smaller(STRIP, e.channels - channel);
    for (size_t c = 0; c < n; c += LANES) {
        Vec half[PATCH][PATCH_STEP], line[PATCH], done[PATCH_STEP];
        for (int x = 0; x < PATCH; x++) {
            UNROLL for (int y = 0; y < PATCH; y++)
                line[y] = load(points + (y * PATCH + x) * STRIP + c);
            four_pixels(line, half[x]);
        }
        for (size_t y = 0; y < rows; y++) {
            UNROLL for (int x = 0; x < PATCH; x++)
                line[x] = half[x][y];
            four_pixels(line, done);
            UNROLL for (size_t x = 0; x < PATCH_STEP; x++)
                if (x < columns)
                    put(&e, done[x], at + y * pitch + x * e.channels + c, channel + c, LANES);
        }
    }
    for (size_t y = 0; y < rows && e.curve > CURVE_CLAMP; y++)
        bend(epilogue, at + y * pitch, columns, n);
}

/* The sum of x - centre, or of its squares. Four sums need not wait for one another. */
INLINE float sum_about(const float *x, float centre, bool squared, size_t n) {
    Vec sums[4] = {0};
    size_t i = 0;
    for (; i + 4 * LANES <= n; i += 4 * LANES) UNROLL
        for (int v = 0; v < 4; v++) {
            Vec d = load(x + i + v * LANES) - centre;
            sums[v] += squared ? d * d : d;
        }
    float sum = sum_lanes(sums[0] + sums[1] + (sums[2] + sums[3]));
    for (; i < n; i++) sum += (x[i] - centre) * (squared ? x[i] - centre : 1);
    return sum;
}

static void layer_norm(const float *x, const float *gain, const float *bias, float eps, size_t n,
                       float *out) {
    float mean = sum_about(x, 0, false, n) / (float)n;
    float scale = 1 / sqrtf(sum_about(x, mean, true, n) / (float)n + eps);
    FOR_VECTORS(n, {
        Vec y = (load_some(x + i, count) - mean) * scale * load_some(gain + i, count);
        store_some(out + i, bias ? y + load_some(bias + i, count) : y, count);
    });
}

static bool softmax(const float *x, float scale, const float *mask, size_t n, float *out) {
    size_t whole = n - n % LANES;
    Vec peaks = splat(-INFINITY), last = peaks, sums = {0};
    for (size_t i = 0; i < whole; i += LANES) {
        Vec score = load(x + i) * scale + (mask ? load(mask + i) : splat(0));
        store(out + i, score);
        peaks = maximum(score, peaks);
    }
    for (size_t i = whole; i < n; i++) last[i - whole] = x[i] * scale + (mask ? mask[i] : 0);
    peaks = maximum(last, peaks);
    float peak = peaks[0];
    UNROLL for (int lane = 1; lane < LANES; lane++)
        peak = peaks[lane] > peak ? peaks[lane] : peak;
    for (size_t i = 0; i < whole; i += LANES) {
        Vec power = exponential(load(out + i) - peak);
        store(out + i, power);
        sums += power;
    }
    last = exponential(last - peak);
    float share = 1 / sum_lanes(sums + last);
    for (size_t i = 0; i < whole; i += LANES) store(out + i, load(out + i) * share);
    for (size_t i = whole; i < n; i++) out[i] = last[i - whole] * share;
    return !isnan(share);
}

static void response_norm(const float *restrict x, size_t size, float alpha, float beta, float bias,
                          size_t n, float *restrict out) {
    for (size_t c = 0; c < n; c++) out[c] = x[c] * x[c];
    for (size_t apart = 1; apart <= size / 2 && apart < n; apart++) {
        for (size_t c = apart; c < n; c++) out[c - apart] += x[c] * x[c];
        if (2 * apart < size) /* an even window has one more ahead than behind */
            for (size_t c = apart; c < n; c++) out[c] += x[c - apart] * x[c - apart];
    }
    if (beta != 0.75f) /* the usual power is two roots, which have vector forms */
        for (size_t c = 0; c < n; c++) out[c] = x[c] * powf(bias + alpha * out[c], -beta);
    else
        for (size_t c = 0; c < n; c++) {
            float root = sqrtf(bias + alpha * out[c]);
            out[c] = x[c] / (root * sqrtf(root));
        }
}

#define LAYER_KERNELS                                                                              \
    .layers = {multiply,    pointwise,  slide,   to_points,                                        \
               from_points, layer_norm, softmax, response_norm}
