/* What the steps of layers share. */
#pragma once

#include "steps.h"

enum { TASK_WORK = 1 << 13 }; /* values in a task that only moves or joins them */

/* Zeroed memory that lives as long as the program, or NULL with an exception set. */
void *program_allocate(Program *self, size_t bytes);

/* For a kind whose struct is too large for Step.data. */
#define NEW_DATA(Type, self, step) (*DATA_OF(Type *, step) = program_allocate(self, sizeof(Type)))
#define HELD_DATA(Type, step) ((const Type *)*DATA_OF(Type *, step))

enum { MAX_AXES = 8 };

/* An array whose axes may have any strides, which count values. */
typedef struct {
    void *data;
    size_t rank, shape[MAX_AXES];
    ptrdiff_t strides[MAX_AXES];
} Strided;

/* Hold an array of elements of `size` bytes. */
bool hold_strided(Program *self, PyObject *object, Access access, size_t size, Strided *array);

/* Hold floats to read, unless the object is None. */
bool hold_optional(Program *self, PyObject *object, Span *span);

/* Set an epilogue's curve by its name, and its terms' count and use by a "+" or "*" each. */
bool read_curve(const char *name, Epilogue *e);
bool read_signs(const char *signs, Epilogue *e);

/* Read (out, channels, terms, their signs, residual, curve, a, b), and count the
 * rows of out. There is one set of terms, unless `sets` takes their number. */
bool read_epilogue(Program *self, PyObject *tuple, Epilogue *e, size_t *rows, size_t *sets);

/* A converter for "O&", from the fields of an Axis in order. */
int to_axis(PyObject *tuple, void *axis);

/* Whether x is `images` images of such axes and channels, and the result has `rows` pixels. */
bool fit_images(Span x, const Axis *down, const Axis *across, size_t channels, size_t rows,
                size_t *images);

Check check_copy, check_pointwise, check_windows, check_layer_norm, check_softmax,
    check_response_norm, check_convolution, check_winograd, check_scaled_attention, check_recurrent,
    check_recode, check_dynamic_quantize, check_integer_convolution;
Run run_copy, run_pointwise, run_windows, run_norm, run_convolution, run_winograd,
    run_scaled_attention, run_recurrent, run_recode, run_dynamic_quantize, run_integer_convolution;
Scratch recurrent_scratch(size_t state_values);
Scratch integer_convolution_scratch(size_t rows, size_t depth);
Scratch winograd_scratch(size_t patches, size_t channels);
Scratch scaled_attention_scratch(size_t keys, size_t width, size_t value_width);
