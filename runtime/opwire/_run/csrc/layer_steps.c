/* The layers that take little arithmetic: copies, epilogues alone, windows and norms. */
#include "layer_steps.h"

/* Cuts `rows` rows of `work` values each into tasks. */
typedef struct {
    const void *step;
    const LayerKernels *kernels;
    void (*some)(const void *step, const LayerKernels *kernels, size_t first, size_t end);
    size_t rows, work;
} Job;

static void task(const void *argument, size_t index, int thread) {
    const Job *job = argument;
    size_t each = ceil_div(TASK_WORK, job->work);
    job->some(job->step, job->kernels, index * each, smaller(job->rows, (index + 1) * each));
}

static bool share_out(const Context *context, Job job) {
    job.kernels = context->kernels->layers;
    pool_run(context->pool, task, &job, ceil_div(job.rows, ceil_div(TASK_WORK, job.work)));
    return true;
}

typedef struct {
    Strided from, to;
    size_t rows; /* along the last axis */
    size_t size; /* of an element */
} CopyStep;

/* (from, to, the bytes in an element), for two arrays of one shape that do not overlap */
bool check_copy(Program *self, PyObject *args, Step *step) {
    CopyStep *s = NEW_DATA(CopyStep, self, step);
    PyObject *from, *to;
    if (!s || !PyArg_ParseTuple(args, "OOO&", &from, &to, to_count, &s->size) ||
        !require(s->size == 1 || s->size == 4, "the elements are of another size") ||
        !hold_strided(self, from, READ, s->size, &s->from) ||
        !hold_strided(self, to, WRITE, s->size, &s->to) ||
        !require(!memcmp(s->from.shape, s->to.shape, sizeof s->to.shape), "the shapes differ"))
        return false;
    s->rows = 1;
    for (size_t axis = 0; axis + 1 < s->to.rank; axis++) s->rows *= s->to.shape[axis];
    step->can_be_long = true;
    return require(s->rows <= INT32_MAX, "too many rows");
}

static void copy_rows(const void *step, const LayerKernels *kernels, size_t first, size_t end) {
    const CopyStep *s = step;
    const Strided *a = &s->from, *b = &s->to;
    const uint8_t *source = a->data;
    uint8_t *target = b->data;
    ptrdiff_t size = (ptrdiff_t)s->size;
    size_t last = a->rank - 1, n = a->shape[last], index[MAX_AXES];
    ptrdiff_t from = 0, to = 0, from_step = a->strides[last], to_step = b->strides[last];
    for (size_t axis = last, rest = first; axis--; rest /= a->shape[axis]) {
        index[axis] = rest % a->shape[axis];
        from += (ptrdiff_t)index[axis] * a->strides[axis];
        to += (ptrdiff_t)index[axis] * b->strides[axis];
    }
    for (size_t row = first; row < end; row++) {
        if (from_step == 1 && to_step == 1)
            memmove(target + to * size, source + from * size, n * s->size);
        else if (size == 1)
            for (ptrdiff_t i = 0; i < (ptrdiff_t)n; i++)
                target[to + i * to_step] = source[from + i * from_step];
        else
            for (ptrdiff_t i = 0; i < (ptrdiff_t)n; i++)
                ((float *)target)[to + i * to_step] = ((const float *)source)[from + i * from_step];
        for (size_t axis = last; axis--;) {
            from += a->strides[axis], to += b->strides[axis];
            if (++index[axis] < a->shape[axis]) break;
            from -= (ptrdiff_t)index[axis] * a->strides[axis];
            to -= (ptrdiff_t)index[axis] * b->strides[axis];
            index[axis] = 0;
        }
    }
}

bool run_copy(const Step *step, const Context *context) {
    const CopyStep *s = HELD_DATA(CopyStep, step);
    return share_out(context, (Job){s, NULL, copy_rows, s->rows, s->to.shape[s->to.rank - 1]});
}

typedef struct {
    const float *x;
    Epilogue e;
    size_t rows, sets;
} PointwiseStep;

/* (x, epilogue). Several sets of terms share the rows of x evenly, in order. */
bool check_pointwise(Program *self, PyObject *args, Step *step) {
    PointwiseStep *s = DATA_OF(PointwiseStep, step);
    PyObject *x_object, *epilogue;
    Span x;
    if (!PyArg_ParseTuple(args, "OO", &x_object, &epilogue) ||
        !hold_floats(self, x_object, READ, &x) ||
        !read_epilogue(self, epilogue, &s->e, &s->rows, &s->sets))
        return false;
    s->x = x.data;
    step->can_be_long = true;
    return has_size(x, s->rows * s->e.channels);
}

static void pointwise_rows(const void *step, const LayerKernels *kernels, size_t first,
                           size_t end) {
    const PointwiseStep *s = step;
    for (size_t each = s->rows / s->sets; first < end;) {
        size_t set = first / each, rows = smaller(end, (set + 1) * each) - first;
        Epilogue e = s->e;
        if (e.terms) e.terms += set * e.term_count * e.channels;
        size_t at = first * e.channels;
        kernels->finish(s->x + at, e.channels, (Region){at, 0, rows, e.channels}, &e);
        first += rows;
    }
}

bool run_pointwise(const Step *step, const Context *context) {
    const PointwiseStep *s = DATA_OF(PointwiseStep, step);
    return share_out(context, (Job){s, NULL, pointwise_rows, s->rows, s->e.channels});
}

typedef struct {
    Windows windows;
    Epilogue e;
    size_t images;
} WindowsStep;

/* (x, down, across, "weighted", "max" or "mean", weights or None, epilogue) */
bool check_windows(Program *self, PyObject *args, Step *step) {
    static const char *const names[JOIN_COUNT] = {"weighted", "max", "mean"};
    WindowsStep *s = NEW_DATA(WindowsStep, self, step);
    PyObject *x_object, *weights_object, *epilogue;
    Span x, weights = {0};
    const char *name;
    size_t rows, taps;
    int join;
    if (!s) return false;
    Windows *w = &s->windows;
    if (!PyArg_ParseTuple(args, "OO&O&sOO", &x_object, to_axis, &w->down, to_axis, &w->across,
                          &name, &weights_object, &epilogue) ||
        !to_choice(name, names, JOIN_COUNT, &join) || !hold_floats(self, x_object, READ, &x) ||
        !read_epilogue(self, epilogue, &s->e, &rows, NULL) ||
        !fit_images(x, &w->down, &w->across, s->e.channels, rows, &s->images))
        return false;
    if (join == JOIN_WEIGHTED &&
        !(hold_floats(self, weights_object, READ, &weights) &&
          count_rows(weights, s->e.channels, &taps) &&
          require(taps == w->down.kernel * w->across.kernel, "the weights have the wrong size")))
        return false;
    w->x = x.data, w->weights = weights.data, w->join = (Join)join;
    step->can_be_long = true;
    return true;
}

static void window_rows(const void *step, const LayerKernels *kernels, size_t first, size_t end) {
    const WindowsStep *s = step;
    for (size_t row = first; row < end; row++) kernels->slide(&s->windows, row, &s->e);
}

bool run_windows(const Step *step, const Context *context) {
    const WindowsStep *s = HELD_DATA(WindowsStep, step);
    size_t rows = s->images * s->windows.down.positions;
    size_t work = 4 * s->windows.across.positions * s->e.channels;
    return share_out(context, (Job){s, NULL, window_rows, rows, work});
}

typedef struct NormStep NormStep;
struct NormStep {
    void (*row)(const NormStep *s, const LayerKernels *kernels, size_t at);
    const float *x, *gain, *bias;
    float *out;
    size_t rows, width, size;
    float eps, alpha, beta;
};

/* Check what all norms start with: x, out and the width. */
static bool read_norm(Program *self, PyObject *x_object, PyObject *out_object, Step *step) {
    NormStep *s = DATA_OF(NormStep, step);
    Span x, out;
    if (!hold_floats(self, x_object, READ, &x) || !hold_floats(self, out_object, WRITE, &out))
        return false;
    s->x = x.data, s->out = out.data;
    step->can_be_long = true;
    return has_size(out, x.count) && count_rows(x, s->width, &s->rows);
}

static void norm_rows(const void *step, const LayerKernels *kernels, size_t first, size_t end) {
    const NormStep *s = step;
    for (size_t row = first; row < end; row++) s->row(s, kernels, row * s->width);
}

bool run_norm(const Step *step, const Context *context) {
    const NormStep *s = DATA_OF(NormStep, step);
    return share_out(context, (Job){s, NULL, norm_rows, s->rows, 2 * s->width});
}

static void layer_norm_row(const NormStep *s, const LayerKernels *kernels, size_t at) {
    kernels->layer_norm(s->x + at, s->gain, s->bias, s->eps, s->width, s->out + at);
}

/* (x, out, width, gain, bias or None, eps) */
bool check_layer_norm(Program *self, PyObject *args, Step *step) {
    NormStep *s = DATA_OF(NormStep, step);
    PyObject *x, *out, *gain_object, *bias_object;
    Span gain, bias = {0};
    if (!PyArg_ParseTuple(args, "OOO&OOf", &x, &out, to_count, &s->width, &gain_object,
                          &bias_object, &s->eps) ||
        !hold_floats(self, gain_object, READ, &gain) || !has_size(gain, s->width) ||
        (bias_object != Py_None &&
         !(hold_floats(self, bias_object, READ, &bias) && has_size(bias, s->width))))
        return false;
    s->row = layer_norm_row, s->gain = gain.data, s->bias = bias.data;
    return read_norm(self, x, out, step);
}

static void softmax_row(const NormStep *s, const LayerKernels *kernels, size_t at) {
    kernels->softmax(s->x + at, 1, NULL, s->width, s->out + at);
}

/* (x, out, width) */
bool check_softmax(Program *self, PyObject *args, Step *step) {
    NormStep *s = DATA_OF(NormStep, step);
    PyObject *x, *out;
    s->row = softmax_row;
    return PyArg_ParseTuple(args, "OOO&", &x, &out, to_count, &s->width) &&
           read_norm(self, x, out, step);
}

static void response_row(const NormStep *s, const LayerKernels *kernels, size_t at) {
    float alpha = s->alpha / (float)s->size;
    kernels->response_norm(s->x + at, s->size, alpha, s->beta, s->eps, s->width, s->out + at);
}

/* (x, out, width, size, alpha, beta, bias) */
bool check_response_norm(Program *self, PyObject *args, Step *step) {
    NormStep *s = DATA_OF(NormStep, step);
    PyObject *x, *out;
    s->row = response_row;
    return PyArg_ParseTuple(args, "OOO&O&fff", &x, &out, to_count, &s->width, to_count, &s->size,
                            &s->alpha, &s->beta, &s->eps) &&
           read_norm(self, x, out, step);
}
