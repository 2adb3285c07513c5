/* The inner loops of float32 layers: convolutions, products, pools, norms and attention.
 *
 * Images have their channels last, so a pixel is a row of a matrix. A packed matrix is in
 * strips as in layout.h: for each column, the values of STRIP filters. */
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
    CURVE_HARD_SIGMOID,
    CURVE_HARD_SWISH,
    CURVE_COUNT
} Curve;

/* Where a layer's sums go: out = curve(sum * scale + shift + residual). The scale and the
 * shift have a value for each channel, and the residual is like out. Each may be NULL. */
typedef struct {
    float *out;
    const float *scale, *shift, *residual;
    size_t channels;
    Curve curve;
    float a, b;
} Epilogue;

enum { TILE_ROWS = 6 }; /* whose sums for a strip fill twelve registers of AVX2 */

/* Some rows times one strip. Row i is `runs` runs of `run` values, from x + starts[i] +
 * offsets[j], which is how a convolution reads its windows with no copy. */
typedef struct {
    const float *x, *strip;
    const size_t *starts, *offsets;
    size_t rows, runs, run;
    size_t at, channel, columns; /* of the results: the first, its channel, and how many a row */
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
    void (*multiply)(const Panel *panel, const Epilogue *e);
    /* `rows` rows of x, each of e->channels, from row `first`. */
    void (*pointwise)(const float *x, size_t first, size_t rows, const Epilogue *e);
    /* One row of an image's result. Rows are counted through the whole batch. */
    void (*slide)(const Windows *w, size_t row, const Epilogue *e);
    /* `pixels` are NULL in the padding. `points` is [POINTS][channels]. */
    void (*to_points)(const float *const pixels[POINTS], size_t channels, float *points);
    /* `points` is [POINTS][STRIP]. The patch is cut to `rows` by `columns` pixels. */
    void (*from_points)(const float *points, size_t rows, size_t columns, size_t pitch, size_t at,
                        size_t channel, const Epilogue *e);
    void (*layer_norm)(const float *x, const float *gain, const float *bias, float eps, size_t n,
                       float *out);
    /* Of x * scale + mask, which may be NULL. False if the results are NaN. */
    bool (*softmax)(const float *x, float scale, const float *mask, size_t n, float *out);
    /* x / (bias + alpha * the sum of `size` squares around it)^beta; not in place. */
    void (*response_norm)(const float *x, size_t size, float alpha, float beta, float bias,
                          size_t n, float *out);
} LayerKernels;
