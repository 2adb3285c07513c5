/* The inner loops of float32 layers: convolutions, products, pools, norms and attention.
 *
 * Images have their channels last, so a pixel is a row of a matrix. A packed matrix is in
 * panels of `span` filters, of which the last may have fewer. For each column, a panel has
 * its filters' values, padded with zeros to a multiple of STRIP. */
#pragma once

#include "layout.h"

typedef enum {
    CURVE_NONE,
    CURVE_CLAMP, /* to [a, b] */
    CURVE_LEAKY, /* with the slope a */
    CURVE_SILU,
    CURVE_GELU_TANH,
    CURVE_GELU_ERF,
    CURVE_SIGMOID,
    CURVE_TANH,
    CURVE_SQRT,
    CURVE_HARD_SIGMOID,
    CURVE_HARD_SWISH,
    CURVE_COUNT
} Curve;

enum { MAX_TERMS = 32, MAX_SPAN = 4 * STRIP };

/* Where a layer's sums go. Each of the terms, which have a value for each channel, is in turn
 * added to them or multiplies them. Then out = curve(that + residual), which may be NULL. */
typedef struct {
    float *out;
    const float *terms, *residual;
    size_t channels, term_count;
    uint32_t factors; /* a bit for each term that multiplies */
    Curve curve;
    float a, b;
} Epilogue;

/* Some columns of consecutive rows of an epilogue's result. */
typedef struct {
    size_t at, channel; /* of the first value */
    size_t rows, columns;
} Region;

enum { TILE_ROWS = 6 }; /* whose sums fill three quarters of the registers */

/* Some rows times one panel. Row i is `runs` runs of `run` values, from x + starts[i] +
 * offsets[j], which is how a convolution reads its windows with no copy. */
typedef struct {
    const float *x, *weights;
    const size_t *starts, *offsets;
    size_t runs, run;
    Region to;
} Panel;

/* How a window moves along one axis. Position i reads from i * stride - before. */
typedef struct {
    size_t length, positions, kernel, stride, dilation, before;
    size_t counted_before, counted_after; /* the padding that counts in a mean's divisor */
} Axis;

typedef enum { JOIN_WEIGHTED, JOIN_MAX, JOIN_MEAN, JOIN_COUNT } Join;

/* Windows over each channel alone. `weights` is [kernel rows][kernel columns][channels]. */
typedef struct {
    const float *x, *weights;
    Axis down, across;
    Join join;
} Windows;

/* Winograd's F(4x4, 3x3) turns a patch of 6x6 pixels into 36 products, and those into 4x4. */
enum { PATCH = 6, PATCH_STEP = 4, POINTS = PATCH * PATCH };

typedef struct {
    size_t span; /* the filters in a panel: a multiple of STRIP, up to MAX_SPAN */
    void (*multiply)(const Panel *panel, const Epilogue *e);
    /* The epilogue alone, on rows that are `apart` values apart. */
    void (*finish)(const float *sums, size_t apart, Region to, const Epilogue *e);
    /* One row of an image's result. Rows are counted through the whole batch. */
    void (*slide)(const Windows *w, size_t row, const Epilogue *e);
    /* The sum over each pixel's channels of |x| * gain. `pixels` are NULL in the padding. */
    void (*measure_pixels)(const float *const pixels[POINTS], const float *gains, size_t channels,
                           float sizes[POINTS]);
    /* `points` is [POINTS][channels]. */
    void (*to_points)(const float *const pixels[POINTS], size_t channels, float *points);
    /* `points` is [POINTS][span]. The results are `lines` like `line`, `pitch` values apart. */
    void (*from_points)(const float *points, Region line, size_t lines, size_t pitch,
                        const Epilogue *e);
    void (*rms_norm)(const float *x, const float *gain, float eps, size_t n, float *out);
    void (*layer_norm)(const float *x, const float *gain, const float *bias, float eps, size_t n,
                       float *out);
    /* Of x * scale + mask, which may be NULL. False if the results are NaN. */
    bool (*softmax)(const float *x, float scale, const float *mask, size_t n, float *out);
    /* x / (bias + alpha * the sum of `size` squares around it)^beta; not in place. */
    void (*response_norm)(const float *x, size_t size, float alpha, float beta, float bias,
                          size_t n, float *out);
} LayerKernels;
