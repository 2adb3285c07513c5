/* The steps that a Program is made of. Each kind is a check and a run, listed in steps.c.
 *
 * A step is cut into tasks by its sizes alone, and no result is added up across tasks in
 * an order that depends on timing, so the number of threads never changes a result. */
#pragma once

#include "engine.h"

/* Scratch bytes: some that all threads share, then some for each thread. */
typedef struct {
    size_t shared, each;
} Scratch;

typedef struct StepKind StepKind;

typedef struct {
    const StepKind *kind;
    Scratch need;
    bool can_be_long; /* and so is worth a look at the clock */
    size_t data[20];  /* a struct of the kind's own */
} Step;

#define DATA_OF(Type, step)                                                                        \
    ({                                                                                             \
        _Static_assert(sizeof(Type) <= sizeof(step)->data, "enlarge Step.data");                   \
        (Type *)(step)->data;                                                                      \
    })

typedef struct {
    PyObject_HEAD
    Step *steps;
    size_t count, room;
    PyObject *held;   /* a list of memoryviews */
    size_t most_past; /* that every cache has room for */
    bool sealed;      /* once it has run, since a run reads the steps without the GIL */
} Program;

typedef struct {
    const Kernels *kernels;
    Pool *pool;
    int threads;
    uint8_t *scratch; /* 64-byte aligned */
    size_t past;      /* rows in the caches before this run */
    const Step *end;  /* of the program */
    Scratch need;     /* of the current step */
} Context;

INLINE size_t scratch_bytes(Scratch need, int threads) {
    return round_up(need.shared, 64) + (size_t)threads * round_up(need.each, 64);
}

INLINE uint8_t *own_scratch(const Context *context, int thread) {
    return context->scratch + scratch_bytes(context->need, thread);
}

/* Fill in a zeroed step from Python's arguments, or set an exception and return false.
 * This is the only way into the kernels, so it checks every size and alignment. */
typedef bool Check(Program *self, PyObject *args, Step *step);

/* Called without the GIL. False stops the program, as at an id that is out of range. */
typedef bool Run(const Step *step, const Context *context);

struct StepKind {
    const char *name;
    Check *check;
    Run *run;
};

extern const StepKind STEP_KINDS[]; /* ends at one with no name */

typedef struct {
    void *data;
    size_t count; /* of elements */
} Span;

typedef enum { READ = PyBUF_SIMPLE, WRITE = PyBUF_WRITABLE } Access;

/* Hold a contiguous, aligned, non-empty buffer of elements of `size` bytes, for as long
 * as the program lives. False with an exception set. */
bool program_hold(Program *self, PyObject *object, Access access, size_t size, Span *span);

INLINE bool hold_floats(Program *self, PyObject *object, Access access, Span *span) {
    return program_hold(self, object, access, sizeof(float), span);
}

/* The number of rows in `span`, which must be whole. */
INLINE bool count_rows(Span span, size_t width, size_t *rows) {
    *rows = span.count / width;
    return require(span.count % width == 0 && *rows <= INT32_MAX, "a buffer is not whole rows");
}

INLINE bool has_size(Span span, size_t count) {
    return require(span.count == count, "a buffer has the wrong size");
}

/* The place of `name` among `names`. */
bool to_choice(const char *name, const char *const names[], int count, int *choice);

/* The two large kinds, in matmul.c and attention.c. */
enum { MAX_MATRICES = 4 };
Check check_matmul, check_attention;
Run run_matmul, run_attention;
Scratch matmul_scratch(size_t tokens, size_t width);
Scratch attention_scratch(size_t heads, size_t head_dim, size_t capacity);
