/* The light steps, which go through their rows one by one. */
#include <math.h>

#include "steps.h"

enum { TASK_VALUES = 8192 }; /* less than this is done before another thread could start */

typedef struct {
    const RowStep *step;
    const Kernels *kernels;
    size_t rows_each;
} Job;

static void run_row(const RowStep *step, const Kernels *kernels, size_t row) {
    size_t n = step->width, at = row * n;
    const float *x = step->x + at;
    float *out = step->out + at;
    switch (step->kind) {
    case ROW_RMS_NORM: return kernels->rms_norm(x, step->other, step->eps, n, out);
    case ROW_BINARY:
        return kernels->binary(step->binary, x, step->other + at % step->other_size,
                               step->other_size > 1, n, out);
    case ROW_ACTIVATE:
        return kernels->activate(step->activation, x, step->other ? step->other + at : NULL, n,
                                 out);
    case ROW_ROPE: {
        size_t pairs = step->rope.pairs, token = row / (step->rows / step->rope.tokens);
        const float *cos = step->other + token * 2 * pairs;
        if (out != x) memmove(out, x, n * sizeof(float));
        return kernels->rotate(out, out + n / 2, cos, cos + pairs, pairs);
    }
    }
}

static void rows_task(const void *argument, size_t index, int thread) {
    const Job *job = argument;
    size_t end = smaller(job->step->rows, (index + 1) * job->rows_each);
    for (size_t row = index * job->rows_each; row < end; row++)
        run_row(job->step, job->kernels, row);
}

void run_rows(const RowStep *step, const Context *context) {
    Job job = {step, context->kernels, ceil_div(TASK_VALUES, step->width)};
    pool_run(context->pool, rows_task, &job, ceil_div(step->rows, job.rows_each));
}

void run_dots(const DotsStep *step, const Context *context) {
    for (size_t token = 0; token < step->tokens; token++)
        context->kernels->dots(step->x + token * step->width, step->matrix, step->rows, step->width,
                               step->out + token * step->rows);
}

void run_angles(const AnglesStep *step) {
    float *out = step->out;
    for (size_t token = 0; token < step->tokens; token++, out += 2 * step->pairs) {
        for (size_t pair = 0; pair < step->pairs; pair++) {
            double angle = (double)step->positions[token] * step->frequencies[pair];
            out[pair] = (float)cos(angle);
            out[step->pairs + pair] = (float)sin(angle);
        }
    }
}

void run_append(const AppendStep *step, const Context *context) {
    memmove(step->cache + context->past * step->row_bytes, step->rows,
            step->tokens * step->row_bytes);
}

bool run_embed(const EmbedStep *step) {
    size_t stride = row_bytes(step->format, step->width);
    for (size_t token = 0; token < step->tokens; token++) {
        uint64_t id = (uint64_t)step->ids[token];
        if (id >= step->rows) return false;
        dequantize_row(step->format, step->table + id * stride, step->width,
                       step->out + token * step->width);
    }
    return true;
}
