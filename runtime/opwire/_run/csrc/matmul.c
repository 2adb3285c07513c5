/* Share out a matrix product. A few tokens are bound by memory, and read the packed
 * strips directly; more are bound by arithmetic, and unpack each strip once for all. */
#include "steps.h"

enum {
    BATCH = 128,             /* tokens for each unpacking, few enough to stay in the cache */
    PREPARE_EACH = 16,       /* tokens in one task of preparing */
    AHEAD_BYTES = 256 << 10, /* that an idle thread fetches, few enough to stay in its cache */
};

typedef struct {
    Layout layout;
    float factor; /* on every result */
    const uint8_t *strips;
    size_t rows;
    float *out;
} Matrix;

/* The same tokens times each of several matrices, as one job. */
typedef struct {
    const float *x;
    size_t tokens, width, count;
    Matrix matrices[MAX_MATRICES];
} MatmulStep;

typedef struct {
    const MatmulStep *step;
    const Context *context;
    const uint8_t *tokens[FORM_COUNT]; /* NULL where no matrix takes that form */
    size_t apart[FORM_COUNT];
    size_t tasks[MAX_MATRICES], tasks_in_all; /* for one batch */
} Job;

/* The extra line keeps tokens whose width is a power of two off one cache set. */
static size_t prepared_stride(size_t width) { return width * PREPARED_BYTES + 64; }

Scratch matmul_scratch(size_t tokens, size_t width) {
    return (Scratch){(FORM_COUNT - 1) * tokens * prepared_stride(width),
                     tokens < TILE ? 0 : width * UNPACKED_BYTES};
}

static void prepare_task(const void *argument, size_t index, int thread) {
    const Job *job = argument;
    const MatmulStep *step = job->step;
    size_t end = smaller(step->tokens, (index + 1) * PREPARE_EACH);
    for (size_t t = index * PREPARE_EACH; t < end; t++)
        for (Form form = FORM_FLOAT + 1; form < FORM_COUNT; form++)
            if (job->tokens[form])
                job->context->kernels->prepare[form](step->x + t * step->width, step->width,
                                                     (uint8_t *)job->tokens[form] +
                                                         t * job->apart[form]);
}

/* The matrix that a task belongs to. `index` becomes its number within that matrix. */
static const Matrix *find_matrix(const Job *job, size_t *index) {
    size_t m = 0;
    while (*index >= job->tasks[m]) *index -= job->tasks[m++];
    return &job->step->matrices[m];
}

/* No codes can stand for an infinity, so such a token meets the weights as floats. */
__attribute__((cold)) static void multiply_as_floats(const MatmulStep *step, const Matrix *matrix,
                                                     size_t token, size_t strip, Sums sums) {
    const uint8_t *packed = matrix->strips + strip * strip_bytes(matrix->layout, step->width);
    const float *x = step->x + token * step->width;
    _Alignas(64) Sums columns[BLOCK];
    memset(sums, 0, sizeof(Sums));
    for (size_t at = 0; at < step->width; at += BLOCK) {
        KERNELS_PORTABLE.products[matrix->layout].unpack(packed + strip_bytes(matrix->layout, at),
                                                         BLOCK, (uint8_t *)columns);
        for (size_t i = 0; i < BLOCK; i++)
            for (size_t row = 0; row < STRIP; row++) sums[row] += columns[i][row] * x[at + i];
    }
}

static inline void write_sums(const Job *job, const Matrix *matrix, size_t token, size_t strip,
                              Sums sums) {
    if (!isfinite(sums[0]) && !is_float(matrix->layout))
        multiply_as_floats(job->step, matrix, token, strip, sums);
    size_t row = strip * STRIP;
    float *out = matrix->out + token * matrix->rows + row;
    if (row + STRIP <= matrix->rows)
        memcpy(out, sums, sizeof(Sums));
    else
        memcpy(out, sums, (matrix->rows - row) * sizeof(float));
    if (matrix->factor != 1)
        for (size_t i = 0; i < smaller(STRIP, matrix->rows - row); i++) out[i] *= matrix->factor;
}

/* Of a matrix's n tasks, number i reads strips i, i + n, i + 2n and so on, so that a run
 * of tasks makes long streams. */
static void stream_task(const void *argument, size_t index, int thread) {
    const Job *job = argument;
    const Matrix *matrix = find_matrix(job, &index);
    const Product *product = &job->context->kernels->products[matrix->layout];
    size_t width = job->step->width, bytes = strip_bytes(matrix->layout, width);
    size_t n = job->tasks[matrix - job->step->matrices];
    size_t count = ceil_div(ceil_div(matrix->rows, STRIP) - index, n);
    const uint8_t *first = matrix->strips + index * bytes, *tokens = job->tokens[product->form];
    size_t apart = job->apart[product->form], length = job->step->tokens;
    Few *few = job->context->kernels->few[matrix->layout];
    Sums sums[STREAMS * FEW];

    if (few && length > 1) {
        few(first, count, n * bytes, tokens, length, apart, width, sums);
        for (size_t t = 0; t < length; t++)
            for (size_t s = 0; s < count; s++)
                write_sums(job, matrix, t, index + s * n, sums[s * FEW + t]);
        return;
    }
    for (size_t t = 0; t < length; t++) {
        product->stream(first, count, n * bytes, tokens + t * apart, width, sums);
        for (size_t s = 0; s < count; s++) write_sums(job, matrix, t, index + s * n, sums[s]);
    }
}

static Reading forecast_streams(const void *argument, size_t index) {
    const Job *job = argument;
    const Matrix *matrix = find_matrix(job, &index);
    size_t bytes = strip_bytes(matrix->layout, job->step->width);
    size_t n = job->tasks[matrix - job->step->matrices];
    return (Reading){(uintptr_t)(matrix->strips + index * bytes), STREAMS, n * bytes,
                     smaller((n - index) * bytes, AHEAD_BYTES / STREAMS)};
}

/* One strip against one batch. */
static void tile_task(const void *argument, size_t index, int thread) {
    const Job *job = argument;
    size_t t = index / job->tasks_in_all * BATCH, end = smaller(job->step->tokens, t + BATCH);
    size_t strip = index % job->tasks_in_all;
    const Matrix *matrix = find_matrix(job, &strip);
    const Product *product = &job->context->kernels->products[matrix->layout];
    size_t width = job->step->width, apart = job->apart[product->form];
    const uint8_t *packed = matrix->strips + strip * strip_bytes(matrix->layout, width);
    const uint8_t *tokens = job->tokens[product->form];
    uint8_t *unpacked = own_scratch(job->context, thread);

    size_t tile = job->context->kernels->tile;
    Sums sums[FEW];
    product->unpack(packed, width, unpacked);
    for (; t + tile <= end; t += tile) {
        product->tile(unpacked, tokens + t * apart, apart, width, sums);
        for (size_t i = 0; i < tile; i++) write_sums(job, matrix, t + i, strip, sums[i]);
    }
    for (; t < end; t++) {
        product->stream(packed, 1, 0, tokens + t * apart, width, sums);
        write_sums(job, matrix, t, strip, sums[0]);
    }
}

static bool is_streamed(const MatmulStep *step, const Context *context) {
    return step->tokens < TILE || step->tokens <= exact_tokens(context->kernels);
}

static Job cut_into_tasks(const MatmulStep *step, const Context *context) {
    Job job = {step, context};
    for (size_t m = 0; m < step->count; m++) {
        size_t strips = ceil_div(step->matrices[m].rows, STRIP);
        job.tasks[m] = is_streamed(step, context) ? ceil_div(strips, STREAMS) : strips;
        job.tasks_in_all += job.tasks[m];
    }
    return job;
}

/* Put the tokens in each form that a matrix takes. */
static void prepare(Job *job) {
    const MatmulStep *step = job->step;
    job->tokens[FORM_FLOAT] = (const uint8_t *)step->x;
    job->apart[FORM_FLOAT] = step->width * sizeof(float);
    size_t tasks = 0;
    for (size_t m = 0; m < step->count; m++) {
        Form form = job->context->kernels->products[step->matrices[m].layout].form;
        if (form == FORM_FLOAT) continue;
        job->apart[form] = prepared_stride(step->width);
        job->tokens[form] = job->context->scratch + (form - 1) * step->tokens * job->apart[form];
        tasks = ceil_div(step->tokens, PREPARE_EACH);
    }
    pool_run(job->context->pool, prepare_task, job, tasks);
}

static bool read_matrix(Program *self, PyObject *item, const MatmulStep *step, Matrix *matrix) {
    const Format *format;
    PyObject *packed_object, *out_object;
    Span packed, out;
    if (!require(PyTuple_Check(item), "a matrix is not a tuple") ||
        !PyArg_ParseTuple(item, "O&OO", to_format, &format, &packed_object, &out_object) ||
        !require(step->width % format->values == 0, "rows are not whole blocks") ||
        !program_hold(self, packed_object, READ, 32, &packed) ||
        !hold_floats(self, out_object, WRITE, &out) ||
        !count_rows(out, step->tokens, &matrix->rows) ||
        !has_size(packed, packed_bytes(format, matrix->rows, step->width) / 32))
        return false;
    matrix->layout = format->layout;
    matrix->factor = factor_of(format);
    matrix->strips = packed.data;
    matrix->out = out.data;
    return true;
}

/* (x, width, matrices), each matrix being (its type, its packed form, out) */
bool check_matmul(Program *self, PyObject *args, Step *step) {
    MatmulStep *s = DATA_OF(MatmulStep, step);
    PyObject *x_object, *matrices;
    Span x;
    if (!PyArg_ParseTuple(args, "OO&O!", &x_object, to_count, &s->width, &PyTuple_Type,
                          &matrices) ||
        !hold_floats(self, x_object, READ, &x) || !count_rows(x, s->width, &s->tokens))
        return false;
    s->x = x.data;
    s->count = (size_t)PyTuple_Size(matrices);
    if (!require(s->count && s->count <= MAX_MATRICES, "no matrices, or too many")) return false;
    for (size_t m = 0; m < s->count; m++)
        if (!read_matrix(self, PyTuple_GetItem(matrices, (Py_ssize_t)m), s, &s->matrices[m]))
            return false;
    step->need = matmul_scratch(s->tokens, s->width);
    step->can_be_long = true;
    return true;
}

bool run_matmul(const Step *step, const Context *context) {
    const MatmulStep *s = DATA_OF(MatmulStep, step);
    Job job = cut_into_tasks(s, context);
    prepare(&job);
    const Step *next = step + 1; /* the next product, which idle threads prefetch */
    while (next < context->end && next->kind != step->kind) next++;
    if (next < context->end && is_streamed(DATA_OF(MatmulStep, next), context)) {
        Job later = cut_into_tasks(DATA_OF(MatmulStep, next), context);
        pool_foresee(context->pool, forecast_streams, &later, later.tasks_in_all);
    }
    pool_run(context->pool, is_streamed(s, context) ? stream_task : tile_task, &job,
             ceil_div(s->tokens, BATCH) * job.tasks_in_all);
    return true;
}
