/* The inner loops, as one table for each instruction set.
 *
 * To add one, write kernels_NAME.c, give it its compiler flags in hatch_build.py, and list
 * and count it in kernels.c. It can start from the products of kernels_portable.c, and
 * then take those of integer_products.h. */
#pragma once

#include "layers.h"
#include "layout.h"
#include "quantized.h"

enum {
    STREAMS = 3, /* strips that one token reads side by side, for memory bandwidth */
    TILE = 4,    /* the fewest tokens that share one pass over a strip */
    FEW = 8,     /* the most tokens that `few` takes, and that attend one by one */
    /* No kernel needs more than this for a column of a prepared token or a strip. */
    PREPARED_BYTES = 4,
    UNPACKED_BYTES = 4 * STRIP,
};

/* The forms in which a product takes a token. Products of one form share the work. */
typedef enum { FORM_FLOAT, FORM_INT8, FORM_INT16, FORM_COUNT } Form;

typedef float Sums[STRIP];

typedef struct {
    Form form;
    /* One token against up to STREAMS strips, `apart` bytes apart. */
    void (*stream)(const uint8_t *strip, size_t strips, size_t apart, const uint8_t *token,
                   size_t width, Sums *out);
    /* Kernels.tile tokens, `apart` bytes apart, against a strip that was unpacked for them. */
    void (*unpack)(const uint8_t *strip, size_t width, uint8_t *unpacked);
    void (*tile)(const uint8_t *unpacked, const uint8_t *tokens, size_t apart, size_t width,
                 Sums *out);
} Product;

/* As `stream` for each of 2 to FEW tokens, to the bit, but reading the strips once. Strip s
 * has its sums at out[s * FEW]. */
typedef void Few(const uint8_t *strip, size_t strips, size_t apart, const uint8_t *tokens,
                 size_t count, size_t tokens_apart, size_t width, Sums *out);

typedef enum { BINARY_ADD, BINARY_SUB, BINARY_MUL, BINARY_DIV, BINARY_COUNT } Binary;
typedef enum { ACT_SILU, ACT_GELU_TANH, ACT_GELU_ERF, ACT_RELU, ACT_COUNT } Activation;

/* Attention over token-major rows. Query i sees keys [first_key(i), end_key(i)). */
typedef struct {
    const float *q;
    const uint8_t *k, *v; /* float32, or with `half` float16 */
    float *out;
    size_t heads, kv_heads, head_dim, queries, keys;
    bool causal, half;
    size_t window; /* 0 for none; only with `causal` */
} Attention;

INLINE size_t end_key(const Attention *a, size_t query) {
    return a->causal ? a->keys - a->queries + query + 1 : a->keys;
}

INLINE size_t first_key(const Attention *a, size_t query) {
    size_t end = end_key(a, query);
    return a->window && end > a->window ? end - a->window : 0;
}

enum {
    SEGMENT = 128,  /* the most keys that `attend_segment` takes */
    ROW_RUN = 16,   /* of those, how many it reads at a time */
    KEY_BLOCK = 64, /* and `attend_strip` */
};

/* What one head makes of some keys: the values, weighted by exp(score - peak). */
typedef struct {
    float peak, total;
} Softmax;

typedef struct {
    const char *name;
    size_t tile; /* from TILE to FEW */
    Product products[LAYOUT_COUNT];
    Few *few[LAYOUT_COUNT]; /* all or none; without them, drafts are not checked */
    void (*prepare[FORM_COUNT])(const float *token, size_t width, uint8_t *prepared);

    /* `b` moves by `b_step`, 0 or 1, for each element of `a`. */
    void (*binary)(Binary op, const float *a, const float *b, size_t b_step, size_t n, float *out);
    /* `up`, unless it is NULL, multiplies the result. */
    void (*activate)(Activation kind, const float *x, const float *up, size_t n, float *out);
    void (*rotate)(float *first, float *second, const float *cos, const float *sin, size_t n);

    /* Up to STRIP queries of one head. `scratch` has 2 * head_dim rows of Sums, and then
     * KEY_BLOCK * head_dim floats. */
    void (*attend_strip)(const Attention *a, size_t head, size_t query, Sums *scratch);
    /* All heads of one query over some keys. `scores` has SEGMENT floats a head, and then
     * room for ROW_RUN rows of keys. */
    void (*attend_segment)(const Attention *a, size_t query, size_t first, size_t count,
                           float *scores, Softmax *softmax, float *weighted);
    /* One token against a row-major matrix. */
    void (*dots)(const float *x, const float *matrix, size_t rows, size_t width, float *out);
    /* out += factor * x */
    void (*add_scaled)(const float *x, float factor, size_t n, float *out);

    const LayerKernels *layers;
    QuantizedKernels quantized;
} Kernels;

/* The most tokens in a run for which each has the result that it would have alone. */
INLINE size_t exact_tokens(const Kernels *kernels) { return kernels->few[0] ? FEW : 1; }

extern const Kernels KERNELS_PORTABLE;

enum { MAX_INSTRUCTION_SETS = 4 };

/* The instruction sets that this processor has, best first. Returns their number. */
int usable_kernels(const Kernels *found[static MAX_INSTRUCTION_SETS]);
