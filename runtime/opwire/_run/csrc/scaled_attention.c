/* Attention with a mask, over heads that lie anywhere. A task packs one head's keys and values
 * as panels, and takes a block of its queries through both products. */
#include "layer_steps.h"

enum { BLOCK_QUERIES = 256, SCORE_ROWS = 4 * TILE_ROWS };
enum { BATCH, HEAD, TOKEN, WIDTH }; /* the axes of each array */

typedef struct {
    Strided q, k, v, mask, out;
    float scale;
    int zeroes_nan;
} ScaledStep;

Scratch scaled_attention_scratch(size_t keys, size_t width, size_t value_width) {
    size_t values =
        round_up(keys, STRIP) * (width + SCORE_ROWS) + keys * round_up(value_width, STRIP);
    return (Scratch){0, values * sizeof(float)};
}

static bool has_shape(const Strided *a, const Strided *lead, size_t tokens, size_t width) {
    const size_t shape[MAX_AXES] = {lead->shape[BATCH], lead->shape[HEAD], tokens, width};
    return require(a->rank == 4 && !memcmp(a->shape, shape, sizeof shape), "the shapes differ");
}

static bool has_rows(const Strided *a) {
    return require((a->strides[WIDTH] == 1 || a->shape[WIDTH] == 1) && a->strides[TOKEN] >= 0,
                   "the rows are not contiguous");
}

/* (q, k, v, a broadcast mask or None, out, scale, zeroes_nan) */
bool check_scaled_attention(Program *self, PyObject *args, Step *step) {
    ScaledStep *s = NEW_DATA(ScaledStep, self, step);
    PyObject *q, *k, *v, *mask, *out;
    if (!s ||
        !PyArg_ParseTuple(args, "OOOOOfp", &q, &k, &v, &mask, &out, &s->scale, &s->zeroes_nan) ||
        !hold_strided(self, q, READ, sizeof(float), &s->q) ||
        !hold_strided(self, k, READ, sizeof(float), &s->k) ||
        !hold_strided(self, v, READ, sizeof(float), &s->v) ||
        !hold_strided(self, out, WRITE, sizeof(float), &s->out) ||
        (mask != Py_None && !hold_strided(self, mask, READ, sizeof(float), &s->mask)))
        return false;
    size_t queries = s->q.shape[TOKEN], keys = s->k.shape[TOKEN];
    size_t width = s->q.shape[WIDTH], value_width = s->v.shape[WIDTH];
    step->need = scaled_attention_scratch(keys, width, value_width);
    step->can_be_long = true;
    return has_shape(&s->q, &s->q, queries, width) && has_shape(&s->k, &s->q, keys, width) &&
           has_shape(&s->v, &s->q, keys, value_width) &&
           has_shape(&s->out, &s->q, queries, value_width) && has_rows(&s->q) &&
           has_rows(&s->out) &&
           (!s->mask.data || (has_shape(&s->mask, &s->q, queries, keys) && has_rows(&s->mask))) &&
           require(larger(keys, larger(width, value_width)) <= INT32_MAX / 2 &&
                       s->q.shape[BATCH] * s->q.shape[HEAD] * queries <= INT32_MAX,
                   "the arrays are too large");
}

static float *row_of(const Strided *a, size_t head, size_t token) {
    return (float *)a->data + (ptrdiff_t)(head / a->shape[HEAD]) * a->strides[BATCH] +
           (ptrdiff_t)(head % a->shape[HEAD]) * a->strides[HEAD] +
           (ptrdiff_t)token * a->strides[TOKEN];
}

/* Pack a head so that the axis `lanes` runs across the panels. Returns the end. */
static float *pack_head(const Strided *a, size_t head, int lanes, size_t span,
                        float *restrict out) {
    size_t n = a->shape[lanes], depth = a->shape[TOKEN + WIDTH - lanes];
    ptrdiff_t apart = a->strides[lanes], down = a->strides[TOKEN + WIDTH - lanes];
    for (size_t first = 0; first < n; first += STRIP) {
        const float *column = row_of(a, head, 0) + (ptrdiff_t)first * apart;
        size_t panel = first - first % span, width = round_up(smaller(span, n - panel), STRIP);
        ptrdiff_t count = (ptrdiff_t)smaller(STRIP, n - first);
        float *to = out + panel * depth + first % span;
        for (size_t k = 0; k < depth; k++, column += down, to += width) {
            if (count == STRIP && apart == 1) {
                memcpy(to, column, sizeof(Sums));
            } else if (count == STRIP) {
                UNROLL for (ptrdiff_t i = 0; i < STRIP; i++)
                    to[i] = column[i * apart];
            } else {
                memset(to, 0, sizeof(Sums));
                for (ptrdiff_t i = 0; i < count; i++) to[i] = column[i * apart];
            }
        }
    }
    return out + round_up(n, STRIP) * depth;
}

/* e.out = `rows` rows of x, `apart` values apart, times a packed matrix. */
static void product(const LayerKernels *kernels, const float *x, size_t apart, size_t rows,
                    const float *packed, size_t depth, size_t columns, Epilogue e) {
    size_t starts[SCORE_ROWS], offset = 0;
    for (size_t i = 0; i < rows; i++) starts[i] = i * apart;
    for (size_t at = 0; at < columns; at += kernels->span) {
        Region to = {at, 0, rows, smaller(kernels->span, columns - at)};
        kernels->multiply(&(Panel){x, packed + at * depth, starts, &offset, 1, depth, to}, &e);
    }
}

typedef struct {
    const ScaledStep *step;
    const Context *context;
    size_t blocks;
} Job;

static void attend_task(const void *argument, size_t index, int thread) {
    const Job *job = argument;
    const ScaledStep *s = job->step;
    const LayerKernels *kernels = job->context->kernels->layers;
    size_t head = index / job->blocks, keys = s->k.shape[TOKEN], pitch = round_up(keys, STRIP);
    size_t each = ceil_div(s->q.shape[TOKEN], job->blocks), query = index % job->blocks * each;
    float *packed_keys = (float *)own_scratch(job->context, thread);
    float *packed_values = pack_head(&s->k, head, TOKEN, kernels->span, packed_keys);
    float *scores = pack_head(&s->v, head, WIDTH, kernels->span, packed_values);

    for (size_t end = smaller(s->q.shape[TOKEN], query + each); query < end; query += SCORE_ROWS) {
        size_t rows = smaller(SCORE_ROWS, end - query);
        product(kernels, row_of(&s->q, head, query), (size_t)s->q.strides[TOKEN], rows, packed_keys,
                s->q.shape[WIDTH], pitch, (Epilogue){scores, .channels = pitch});
        for (size_t i = 0; i < rows; i++) {
            const float *mask = s->mask.data ? row_of(&s->mask, head, query + i) : NULL;
            float *row = scores + i * pitch;
            if (!kernels->softmax(row, s->scale, mask, keys, row) && s->zeroes_nan)
                memset(row, 0, keys * sizeof(float));
        }
        Epilogue out = {row_of(&s->out, head, query), .channels = (size_t)s->out.strides[TOKEN]};
        product(kernels, scores, pitch, rows, packed_values, keys, s->v.shape[WIDTH], out);
    }
}

bool run_scaled_attention(const Step *step, const Context *context) {
    const ScaledStep *s = HELD_DATA(ScaledStep, step);
    Job job = {s, context, ceil_div(s->q.shape[TOKEN], BLOCK_QUERIES)};
    pool_run(context->pool, attend_task, &job, s->q.shape[BATCH] * s->q.shape[HEAD] * job.blocks);
    return true;
}
