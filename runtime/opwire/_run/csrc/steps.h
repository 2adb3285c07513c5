/* The steps that a program is made of. checks.c has checked every size in them.
 *
 * A step is cut into tasks by its sizes alone, and no result is added up across tasks in
 * an order that depends on timing, so the number of threads never changes a result. */
#pragma once

#include "formats.h"
#include "kernels.h"
#include "pool.h"

/* Scratch bytes: some that all threads share, then some for each thread. */
typedef struct {
    size_t shared, each;
} Scratch;

typedef struct {
    const Kernels *kernels;
    Pool *pool;
    uint8_t *scratch; /* 64-byte aligned */
    size_t past;      /* rows in the caches before this run */
    Scratch need;     /* of the current step */
} Context;

INLINE size_t scratch_bytes(Scratch need, int threads) {
    return round_up(need.shared, 64) + (size_t)threads * round_up(need.each, 64);
}

INLINE uint8_t *own_scratch(const Context *context, int thread) {
    return context->scratch + scratch_bytes(context->need, thread);
}

typedef struct {
    Layout layout;
    const uint8_t *strips;
    size_t rows;
    float *out;
} Matrix;

enum { MAX_MATRICES = 4 };

/* The same tokens times each of several matrices, as one job. */
typedef struct {
    const float *x;
    size_t tokens, width, count;
    Matrix matrices[MAX_MATRICES];
} MatmulStep;

/* A product with a matrix that may change between runs, and so is not repacked. */
typedef struct {
    const float *x, *matrix;
    float *out;
    size_t tokens, rows, width;
} DotsStep;

typedef struct {
    Attention attention;
    bool grows; /* whether k and v are caches, which hold `past` more rows than `keys` */
} AttentionStep;

typedef struct {
    const Format *format;
    const int64_t *ids;
    const uint8_t *table;
    size_t rows, width, tokens;
    float *out;
} EmbedStep;

/* The cosines, then the sines, of each position times each frequency. */
typedef struct {
    const int64_t *positions;
    const double *frequencies;
    size_t tokens, pairs;
    float *out;
} AnglesStep;

typedef struct {
    const uint8_t *rows;
    uint8_t *cache;
    size_t row_bytes, tokens;
} AppendStep;

typedef enum { ROW_RMS_NORM, ROW_BINARY, ROW_ACTIVATE, ROW_ROPE } RowKind;

/* A step that makes each row of `out`, which may be `x`, from that row of `x`. */
typedef struct {
    RowKind kind;
    const float *x, *other; /* gain, second operand, `up` or angles */
    float *out;
    size_t rows, width;
    size_t other_size;
    union {
        float eps;
        Binary binary;
        Activation activation;
        struct {
            size_t tokens, pairs;
        } rope;
    };
} RowStep;

typedef struct {
    enum {
        STEP_MATMUL,
        STEP_DOTS,
        STEP_ATTENTION,
        STEP_ROWS,
        STEP_ANGLES,
        STEP_APPEND,
        STEP_EMBED
    } kind;
    Scratch need;
    union {
        MatmulStep matmul;
        DotsStep dots;
        AttentionStep attention;
        RowStep rows;
        AnglesStep angles;
        AppendStep append;
        EmbedStep embed;
    };
} Step;

Scratch matmul_scratch(size_t tokens, size_t width);
Scratch attention_scratch(size_t heads, size_t head_dim, size_t capacity);

/* `next` is the product that follows, or NULL. */
void run_matmul(const MatmulStep *step, const MatmulStep *next, const Context *context);
void run_attention(const AttentionStep *step, const Context *context);
void run_rows(const RowStep *step, const Context *context);
void run_dots(const DotsStep *step, const Context *context);
void run_angles(const AnglesStep *step);
void run_append(const AppendStep *step, const Context *context);
/* False if an id is out of range. */
bool run_embed(const EmbedStep *step);
