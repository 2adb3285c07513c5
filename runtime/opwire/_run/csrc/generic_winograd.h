/* The transforms of Winograd's method, in the vectors of generic_vectors.h. */
#pragma once

#include "generic_epilogues.h"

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

/* The lanes of the next vector. Channels come in eights, which only masks have to cut. */
INLINE size_t channel_lanes(size_t left) { return HAS_MASKS ? smaller(LANES, left) : LANES; }

static void measure_pixels(const float *const pixels[POINTS], const float *gains, size_t channels,
                           float sizes[POINTS]) {
    for (size_t first = 0; first < POINTS; first += 4) {
        Vec sums[4] = {0};
        for (size_t c = 0; c < channels; c += LANES) {
            size_t count = channel_lanes(channels - c);
            UNROLL for (size_t i = 0; i < 4; i++)
                if (pixels[first + i])
                    sums[i] += magnitude(load_some(pixels[first + i] + c, count)) *
                               load_some(gains + c, count);
        }
        sum_four(sums, sizes + first);
    }
}

static void to_points(const float *const pixels[POINTS], size_t channels, float *points) {
    for (size_t c = 0; c < channels; c += LANES) {
        size_t count = channel_lanes(channels - c);
        Vec half[PATCH][PATCH], line[PATCH], done[PATCH];
        for (int y = 0; y < PATCH; y++) {
            const float *const *row = pixels + y * PATCH;
            UNROLL for (int x = 0; x < PATCH; x++)
                line[x] = row[x] ? load_some(row[x] + c, count) : splat(0);
            six_points(line, half[y]);
        }
        for (int x = 0; x < PATCH; x++) {
            UNROLL for (int y = 0; y < PATCH; y++)
                line[y] = half[y][x];
            six_points(line, done);
            UNROLL for (int y = 0; y < PATCH; y++)
                store_some(points + (size_t)(y * PATCH + x) * channels + c, done[y], count);
        }
    }
}

static void from_points(const float *points, Region line, size_t lines, size_t pitch,
                        const Epilogue *epilogue) {
    const Epilogue e = *epilogue;
    for (size_t c = 0; c < line.columns; c += LANES) {
        size_t count = channel_lanes(line.columns - c);
        Vec half[PATCH][PATCH_STEP], six[PATCH], done[PATCH_STEP];
        for (int x = 0; x < PATCH; x++) {
            UNROLL for (int y = 0; y < PATCH; y++)
                six[y] = load_some(points + (y * PATCH + x) * SPAN + c, count);
            four_pixels(six, half[x]);
        }
        for (size_t y = 0, at = line.at + c; y < lines; y++, at += pitch) {
            UNROLL for (int x = 0; x < PATCH; x++)
                six[x] = half[x][y];
            four_pixels(six, done);
            Tile pixels = {{done[0]}, {done[1]}, {done[2]}, {done[3]}};
            if (line.rows == PATCH_STEP) {
                put(PATCH_STEP, 1, count, pixels, &e, at, line.channel + c);
            } else {
                UNROLL for (size_t x = 0; x < PATCH_STEP - 1; x++)
                    if (x < line.rows)
                        put(1, 1, count, (Tile){{done[x]}}, &e, at + x * e.channels,
                            line.channel + c);
            }
        }
    }
    for (size_t y = 0; y < lines && e.curve > CURVE_CLAMP; y++)
        bend(epilogue, line.at + y * pitch, line.rows, line.columns);
}
