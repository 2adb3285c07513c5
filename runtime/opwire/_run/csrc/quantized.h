/* The inner loops of 8-bit layers, whose codes stand for scale * (code - zero).
 *
 * Weights are signed bytes, in panels as in layers.h. Where a float32 panel has a filter's
 * value for one column, these have its bytes for four. Sums are exact, and wrap at 32 bits. */
#pragma once

#include "layers.h"

typedef enum { KIND_FLOAT32, KIND_INT32, KIND_UINT8, KIND_INT8, KIND_COUNT } Kind;

/* An array. Codes have a scale and a zero, which an earlier step of the run may compute. */
typedef struct {
    void *data;
    Kind kind;
    const float *scale;
    const uint8_t *zero;
} Values;

INLINE bool are_codes(Kind kind) { return kind >= KIND_UINT8; }

/* What turns signed codes into unsigned ones, and back, by an exclusive or. */
INLINE uint8_t sign_flip(Kind kind) { return kind == KIND_INT8 ? 128 : 0; }

/* Where an 8-bit layer's values go. In order, and each only if it is there: they are scaled,
 * meet the terms, are rounded to codes and restored, gain the residual, pass the curve, and
 * are stored as `out`. Only int32 sums can be stored as int32, and then that is all. */
typedef struct {
    Epilogue floats; /* for its channels, terms and curve */
    const float *scale;
    bool is_scale_shared;     /* or else each channel has its own */
    Values rounded, restored; /* which have no data */
    Values residual, out;
} Recoding;

/* Gathered rows of codes, times one panel. Row i is `depth` codes, at x + i * pitch. */
typedef struct {
    uint8_t *x;
    size_t depth, pitch;
    uint32_t x_zero;    /* as an unsigned code */
    uint32_t *row_sums; /* NULL where all the weights' zeros are 0 */
    const void *weights;
    /* For each filter: its bias, its zero, and the sum of its weights less that zero. */
    const uint32_t *biases, *zeros, *sums;
    Region to;
    /* For each four columns of the first strip, whether a pair of a filter's weights there has a
     * sum beyond 128, so that its products may not fit in 16 bits. NULL if many do. */
    const uint8_t *wide_lines;
} CodedPanel;

enum { ROW_LINE = 64 }; /* bytes, of which a gathered row has a whole number */

/* Room for a gathered row in any kernel's form. The odd line spreads rows over cache sets. */
INLINE size_t row_pitch(size_t depth) { return 2 * round_up(depth, ROW_LINE) + ROW_LINE; }

typedef struct {
    size_t span; /* as in LayerKernels */
    /* Put gathered rows, of this kind, in the form that `multiply` takes, and sum them. */
    void (*prepare)(const CodedPanel *p, Kind kind);
    void (*multiply)(const CodedPanel *p, const Recoding *e);
    /* Each channel alone, on rows as gathered. The weights are int32, less their zeros, and
     * like a row they are [taps][channels]. */
    void (*depthwise)(const CodedPanel *p, Kind kind, const Recoding *e);
    /* The recoding alone, on rows that are `apart` values apart. */
    void (*recode)(const Values *x, size_t apart, Region to, const Recoding *e);
    /* The least and the largest of 0 and these values, or NaN if one is. */
    void (*range)(const float *x, size_t n, float bounds[2]);
} QuantizedKernels;
