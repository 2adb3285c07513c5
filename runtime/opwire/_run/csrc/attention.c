/* Share out attention: many queries by head and strip, and a few by segment of keys.
 * Each of those few gets the result that it would get alone. */
#include "steps.h"

#include <math.h>

enum {
    SHORT_SEGMENT = 16, /* the least that is worth a task */
    WANTED_SEGMENTS = 8,
};

typedef struct {
    Attention attention;
    bool grows; /* whether k and v are caches, which hold `past` more rows than `keys` */
} AttentionStep;

typedef struct {
    Attention attention;
    const Context *context;
    size_t query, first, end, length; /* of the keys that are being cut into segments */
} Job;

/* A segment's result: a Softmax for each head, then its weighted values. */
static size_t partial_bytes(size_t heads, size_t head_dim) {
    return round_up(heads * (sizeof(Softmax) + head_dim * sizeof(float)), 64);
}

Scratch attention_scratch(size_t heads, size_t head_dim, size_t capacity) {
    size_t segments = larger(WANTED_SEGMENTS, ceil_div(capacity, SEGMENT));
    size_t for_strip = (2 * STRIP + KEY_BLOCK) * head_dim;
    size_t for_segment = heads * (SEGMENT + ROW_RUN * head_dim);
    return (Scratch){segments * partial_bytes(heads, head_dim),
                     larger(for_strip, for_segment) * sizeof(float)};
}

static Softmax *partial(const Job *job, size_t segment) {
    size_t bytes = partial_bytes(job->attention.heads, job->attention.head_dim);
    return (Softmax *)(job->context->scratch + segment * bytes);
}

static float *weighted_values(const Job *job, size_t segment) {
    return (float *)(partial(job, segment) + job->attention.heads);
}

static void strip_task(const void *argument, size_t index, int thread) {
    const Job *job = argument;
    size_t strips = ceil_div(job->attention.queries, STRIP);
    job->context->kernels->attend_strip(&job->attention, index / strips, index % strips * STRIP,
                                        (Sums *)own_scratch(job->context, thread));
}

static void segment_task(const void *argument, size_t index, int thread) {
    const Job *job = argument;
    size_t first = job->first + index * job->length;
    job->context->kernels->attend_segment(&job->attention, job->query, first,
                                          smaller(job->length, job->end - first),
                                          (float *)own_scratch(job->context, thread),
                                          partial(job, index), weighted_values(job, index));
}

static void join_segments(const Job *job, size_t segments) {
    const Attention *a = &job->attention;
    size_t dim = a->head_dim;
    float *out = a->out + job->query * a->heads * dim;
    memset(out, 0, a->heads * dim * sizeof(float));
    for (size_t head = 0; head < a->heads; head++) {
        float peak = -INFINITY, total = 0;
        for (size_t s = 0; s < segments; s++) peak = fmaxf(peak, partial(job, s)[head].peak);
        for (size_t s = 0; s < segments; s++) {
            Softmax *softmax = &partial(job, s)[head];
            softmax->peak = expf(softmax->peak - peak); /* now the segment's weight */
            total += softmax->peak * softmax->total;
        }
        for (size_t s = 0; s < segments; s++)
            job->context->kernels->add_scaled(weighted_values(job, s) + head * dim,
                                              partial(job, s)[head].peak / total, dim,
                                              out + head * dim);
    }
}

/* (q, k, v, out, heads, kv_heads, head_dim, causal, window, appended[, half]). With
 * `appended`, k and v are caches that hold so many rows after `past`. */
bool check_attention(Program *self, PyObject *args, Step *step) {
    AttentionStep *s = DATA_OF(AttentionStep, step);
    PyObject *objects[4];
    Attention *a = &s->attention;
    Span q, k, v, out;
    size_t capacity;
    int causal, half = false;
    Py_ssize_t window, appended;
    if (!PyArg_ParseTuple(args, "OOOOO&O&O&pnn|p", &objects[0], &objects[1], &objects[2],
                          &objects[3], to_count, &a->heads, to_count, &a->kv_heads, to_count,
                          &a->head_dim, &causal, &window, &appended, &half) ||
        !hold_floats(self, objects[0], READ, &q) ||
        !program_hold(self, objects[1], READ, half ? 2 : 4, &k) ||
        !program_hold(self, objects[2], READ, half ? 2 : 4, &v) ||
        !hold_floats(self, objects[3], WRITE, &out) ||
        !require(a->heads % a->kv_heads == 0, "heads are not a multiple of kv_heads") ||
        !count_rows(q, a->heads * a->head_dim, &a->queries) ||
        !count_rows(k, a->kv_heads * a->head_dim, &capacity) || !has_size(v, k.count) ||
        !has_size(out, q.count) ||
        !require(window == 0 || (window > 0 && causal), "a window must be causal") ||
        !require((size_t)appended <= capacity, "the cache is too small"))
        return false;
    a->q = q.data, a->k = k.data, a->v = v.data, a->out = out.data;
    a->causal = causal, a->half = half;
    a->window = (size_t)window;
    s->grows = appended > 0;
    a->keys = s->grows ? (size_t)appended : capacity;
    if (!require(!causal || a->keys >= a->queries, "there are fewer keys than queries"))
        return false;
    if (s->grows) self->most_past = smaller(self->most_past, capacity - a->keys);
    step->can_be_long = true;
    step->need = attention_scratch(a->heads, a->head_dim, capacity);
    return true;
}

bool run_attention(const Step *step, const Context *context) {
    const AttentionStep *s = DATA_OF(AttentionStep, step);
    Job job = {s->attention, context};
    Attention *a = &job.attention;
    if (s->grows) a->keys += context->past;
    if (a->queries > FEW) {
        pool_run(context->pool, strip_task, &job, a->heads * ceil_div(a->queries, STRIP));
        return true;
    }

    for (job.query = 0; job.query < a->queries; job.query++) {
        job.first = first_key(a, job.query);
        job.end = end_key(a, job.query);
        size_t keys = job.end - job.first;
        job.length = smaller(SEGMENT, round_up(ceil_div(keys, WANTED_SEGMENTS), SHORT_SEGMENT));
        size_t segments = ceil_div(keys, job.length);
        pool_run(context->pool, segment_task, &job, segments);
        join_segments(&job, segments);
    }
    return true;
}
