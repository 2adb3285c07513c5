/* Share out a matrix product. A few tokens are bound by memory, and read the packed
 * strips directly; more are bound by arithmetic, and unpack each strip once for all. */
#include "steps.h"

enum {
    BATCH = 128,       /* tokens for each unpacking, few enough to stay in the cache */
    PREPARE_EACH = 16, /* tokens in one task of preparing */
};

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

static inline void write_sums(const Matrix *matrix, size_t token, size_t strip, const Sums sums) {
    size_t row = strip * STRIP;
    float *out = matrix->out + token * matrix->rows + row;
    if (row + STRIP <= matrix->rows)
        memcpy(out, sums, sizeof(Sums));
    else
        memcpy(out, sums, (matrix->rows - row) * sizeof(float));
}

/* Task i reads strips i, i + n and i + 2n, so a run of tasks makes three long streams.
 * The strips that are left over are a task each. */
static void stream_task(const void *argument, size_t index, int thread) {
    const Job *job = argument;
    const Matrix *matrix = find_matrix(job, &index);
    const Product *product = &job->context->kernels->products[matrix->layout];
    size_t width = job->step->width, bytes = strip_bytes(matrix->layout, width);
    size_t n = ceil_div(matrix->rows, STRIP) / STREAMS;
    size_t count = index < n ? STREAMS : 1, first = index < n ? index : index + (STREAMS - 1) * n;

    for (size_t t = 0; t < job->step->tokens; t++) {
        const uint8_t *token = job->tokens[product->form] + t * job->apart[product->form];
        const uint8_t *strip = matrix->strips + first * bytes;
        Sums sums[STREAMS];
        if (count == 1)
            product->single(strip, token, width, sums);
        else
            product->streams(strip, n * bytes, token, width, sums);
        for (size_t s = 0; s < count; s++) write_sums(matrix, t, first + s * n, sums[s]);
    }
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

    Sums sums[TILE];
    product->unpack(packed, width, unpacked);
    for (; t + TILE <= end; t += TILE) {
        product->tile(unpacked, tokens + t * apart, apart, width, sums);
        for (size_t i = 0; i < TILE; i++) write_sums(matrix, t + i, strip, sums[i]);
    }
    for (; t < end; t++) {
        product->single(packed, tokens + t * apart, width, sums);
        write_sums(matrix, t, strip, sums[0]);
    }
}

void run_matmul(const MatmulStep *step, const Context *context) {
    Job job = {step, context, .tokens[FORM_FLOAT] = (const uint8_t *)step->x,
               .apart[FORM_FLOAT] = step->width * sizeof(float)};
    bool streaming = step->tokens < TILE, prepares = false;
    for (size_t m = 0; m < step->count; m++) {
        size_t strips = ceil_div(step->matrices[m].rows, STRIP);
        job.tasks[m] = streaming ? strips / STREAMS + strips % STREAMS : strips;
        job.tasks_in_all += job.tasks[m];
        Form form = context->kernels->products[step->matrices[m].layout].form;
        if (form != FORM_FLOAT) {
            job.apart[form] = prepared_stride(step->width);
            job.tokens[form] = context->scratch + (form - 1) * step->tokens * job.apart[form];
            prepares = true;
        }
    }
    if (prepares) pool_run(context->pool, prepare_task, &job, ceil_div(step->tokens, PREPARE_EACH));
    pool_run(context->pool, streaming ? stream_task : tile_task, &job,
             ceil_div(step->tokens, BATCH) * job.tasks_in_all);
}
