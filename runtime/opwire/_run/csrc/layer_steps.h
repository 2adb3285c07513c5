/* What the steps of float32 layers share. */
#pragma once

#include "steps.h"

enum { TASK_WORK = 1 << 13 }; /* values in a task that only moves or joins them */

/* Zeroed memory that lives as long as the program, or NULL with an exception set. */
void *program_allocate(Program *self, size_t bytes);

/* For a kind whose struct is too large for Step.data. */
#define NEW_DATA(Type, self, step) (*DATA_OF(Type *, step) = program_allocate(self, sizeof(Type)))
#define HELD_DATA(Type, step) ((const Type *)*DATA_OF(Type *, step))

enum { MAX_AXES = 8 };

/* An array of float32 whose axes may have any strides, which count values. */
typedef struct {
    float *data;
    size_t rank, shape[MAX_AXES];
    ptrdiff_t strides[MAX_AXES];
} Strided;

bool hold_strided(Program *self, PyObject *object, Access access, Strided *array);

/* Read (out, channels, terms, a "+" or "*" for each, residual, curve, a, b), and count the
 * rows of out. There is one set of terms, unless `sets` takes their number. */
bool read_epilogue(Program *self, PyObject *tuple, Epilogue *e, size_t *rows, size_t *sets);

/* A converter for "O&", from the fields of an Axis in order. */
int to_axis(PyObject *tuple, void *axis);

/* Whether x is `images` images of such axes and channels, and the result has `rows` pixels. */
bool fit_images(Span x, const Axis *down, const Axis *across, size_t channels, size_t rows,
                size_t *images);

Check check_copy, check_pointwise, check_windows, check_layer_norm, check_softmax,
    check_response_norm, check_convolution, check_winograd, check_scaled_attention;
Run run_copy, run_pointwise, run_windows, run_norm, run_convolution, run_winograd,
    run_scaled_attention;
Scratch winograd_scratch(size_t patches, size_t channels);
Scratch scaled_attention_scratch(size_t keys, size_t width, size_t value_width);

#define LAYER_STEP_KINDS                                                                           \
    {"copy", check_copy, run_copy}, {"pointwise", check_pointwise, run_pointwise},                 \
        {"windows", check_windows, run_windows}, {"layer_norm", check_layer_norm, run_norm},       \
        {"softmax", check_softmax, run_norm}, {"response_norm", check_response_norm, run_norm},    \
        {"convolution", check_convolution, run_convolution},                                       \
        {"winograd", check_winograd, run_winograd}, {                                              \
        "scaled_attention", check_scaled_attention, run_scaled_attention                           \
    }
