/* The float32 layers of layers.h: products beside plain loops, the rest beside `portable`. */
#pragma once

#include "compare.h"

enum { MOST_CHANNELS = 70, ROWS = 29, DEEPEST = 1200, RESULTS = ROWS * MOST_CHANNELS };

static float input[ROWS * DEEPEST], terms[2 * MOST_CHANNELS], residual[RESULTS];

/* A factor, a bias, a residual and a curve. */
static Epilogue epilogue(float *out, size_t channels, Curve curve) {
    return (Epilogue){out, terms, residual, channels, 2, 1, curve, -0.5f, 2};
}

/* Run a call on both sets. It writes to `y`, directly or through the epilogue `e`. */
#define BOTH_LAYERS(kernel, ...)                                                                   \
    do {                                                                                           \
        float results[2][RESULTS] = {0};                                                           \
        for (int i = 0; i < 2; i++) {                                                              \
            float *y = results[i];                                                                 \
            __attribute__((unused)) Epilogue e = epilogue(y, n, curve);                            \
            (i ? portable : tested)->layers->kernel(__VA_ARGS__);                                  \
        }                                                                                          \
        compare(#kernel, results[0], results[1], RESULTS, 1e-5f);                                  \
    } while (0)

static void check_panel(size_t rows, size_t n, size_t runs, size_t run) {
    static float weights[DEEPEST * MAX_SPAN];
    float found[RESULTS] = {0}, expected[RESULTS] = {0};
    size_t starts[ROWS], offsets[] = {0, run + 3, 2 * run + 5}, width = round_up(n, STRIP);
    for (size_t r = 0; r < rows; r++) starts[r] = (rows - 1 - r) * DEEPEST;
    for (size_t i = 0; i < runs * run * width; i++) weights[i] = i % width < n ? uniform() : 0;
    for (size_t i = 0; i < rows * n; i++) {
        double sum = 0;
        for (size_t k = 0; k < runs * run; k++)
            sum += input[starts[i / n] + offsets[k / run] + k % run] * weights[k * width + i % n];
        expected[i] = (float)sum * terms[i % n] + terms[n + i % n] + residual[i];
    }
    Panel panel = {input, weights, starts, offsets, runs, run, {0, 0, rows, n}};
    Epilogue e = epilogue(found, n, CURVE_NONE);
    tested->layers->multiply(&panel, &e);
    compare("multiply", found, expected, RESULTS, 1e-5f);
}

/* Each set has its own span, so the points are laid out for each. */
static void check_from_points(size_t n, Curve curve) {
    float points[POINTS * MAX_SPAN], results[2][RESULTS] = {0};
    for (int i = 0; i < 2; i++) {
        const LayerKernels *layers = (i ? portable : tested)->layers;
        for (size_t at = 0; at < POINTS * layers->span; at++)
            points[at] = input[at / layers->span * MAX_SPAN + at % layers->span];
        Epilogue e = epilogue(results[i], n, curve);
        Region line = {0, 0, 1 + n / 8 % PATCH_STEP, smaller(n, STRIP)};
        layers->from_points(points, line, PATCH_STEP, PATCH_STEP * n, &e);
    }
    compare("from_points", results[0], results[1], RESULTS, 1e-5f);
}

static void check_layers(size_t n) {
    Curve curve = n % CURVE_COUNT;
    sprintf(label, "%zu channels", n);
    fill(input, ROWS * DEEPEST, 3);
    fill(terms, 2 * n, 1);
    fill(residual, RESULTS, 1);
    if (n <= tested->layers->span) {
        check_panel(n % ROWS + 1, n, 1 + n % 3, n);
        check_panel(n % 7 + 1, n, 1 + n % 2, 550); /* in several passes */
    }
    for (Curve curve = 0; curve < CURVE_COUNT; curve++)
        BOTH_LAYERS(finish, input, n + 1, (Region){0, 0, 7, n}, &e);
    for (Join join = 0; join < JOIN_COUNT; join++) {
        Windows w = {input, residual, {5, 5, 3, 1, 1, 1, 1, 0}, {9, 4, 3, 2, 2, 1, 0, 0}, join};
        BOTH_LAYERS(slide, &w, n % 5, &e);
    }
    BOTH_LAYERS(layer_norm, input, terms, residual, 1e-5f, n, y);
    BOTH_LAYERS(softmax, input, 2, n % 2 ? residual : NULL, n, y);
    BOTH_LAYERS(response_norm, input, 5, 0.1f, 0.75f, 2, n, y);
    if (n % 8 || POINTS * n > RESULTS) return; /* Winograd takes multiples of 8 */
    const float *pixels[POINTS];
    for (size_t i = 0; i < POINTS; i++) pixels[i] = i % 7 ? input + i * n : NULL;
    BOTH_LAYERS(measure_pixels, pixels, terms, n, y);
    BOTH_LAYERS(to_points, pixels, n, y);
    check_from_points(n, curve);
}
