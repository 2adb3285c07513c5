/* The light kinds of step, each a check beside its run, and the table of all kinds. */
#include <math.h>

#include "layer_steps.h"

enum {
    TASK_VALUES = 8192, /* less than this is done before another thread could start */
    BRIEF_VALUES = 1 << 15,
};

/* A step that makes each row of `out`, which may be `x`, from that row of `x`. */
typedef struct RowStep RowStep;
struct RowStep {
    void (*row)(const RowStep *s, const Kernels *kernels, size_t at); /* `at` counts values */
    const float *x, *other; /* gain, second operand, `up` or angles */
    float *out;
    size_t rows, width, other_size;
    union {
        float eps;
        int function;
        struct {
            size_t tokens, pairs;
        } rope;
    };
};

#define ROW_ARGUMENTS &objects[0], &objects[1], &objects[2], to_count, &s->width

/* Check what all row steps start with: x, other (or None), out, and the width. */
static bool read_rows(Program *self, PyObject *const objects[3], Step *step) {
    RowStep *s = DATA_OF(RowStep, step);
    Span x, other = {0}, out;
    if (!hold_floats(self, objects[0], READ, &x) ||
        (objects[1] != Py_None && !hold_floats(self, objects[1], READ, &other)) ||
        !hold_floats(self, objects[2], WRITE, &out) || !has_size(out, x.count) ||
        !count_rows(x, s->width, &s->rows))
        return false;
    s->x = x.data;
    s->other = other.data;
    s->other_size = other.count;
    s->out = out.data;
    step->can_be_long = x.count > BRIEF_VALUES;
    return true;
}

static bool require_other(bool holds) {
    return require(holds, "the second operand has the wrong size");
}

bool to_choice(const char *name, const char *const names[], int count, int *choice) {
    for (*choice = 0; *choice < count && strcmp(names[*choice], name);) ++*choice;
    return require(*choice < count, "unknown function");
}

typedef struct {
    const RowStep *step;
    const Kernels *kernels;
    size_t rows_each;
} Job;

static void rows_task(const void *argument, size_t index, int thread) {
    const Job *job = argument;
    size_t end = smaller(job->step->rows, (index + 1) * job->rows_each);
    for (size_t row = index * job->rows_each; row < end; row++)
        job->step->row(job->step, job->kernels, row * job->step->width);
}

static bool run_rows(const Step *step, const Context *context) {
    const RowStep *s = DATA_OF(RowStep, step);
    Job job = {s, context->kernels, ceil_div(TASK_VALUES, s->width)};
    pool_run(context->pool, rows_task, &job, ceil_div(s->rows, job.rows_each));
    return true;
}

static void rms_norm_row(const RowStep *s, const Kernels *kernels, size_t at) {
    kernels->layers->rms_norm(s->x + at, s->other, s->eps, s->width, s->out + at);
}

/* (x, gain, out, width, eps) */
static bool check_rms_norm(Program *self, PyObject *args, Step *step) {
    RowStep *s = DATA_OF(RowStep, step);
    PyObject *objects[3];
    s->row = rms_norm_row;
    return PyArg_ParseTuple(args, "OOOO&f", ROW_ARGUMENTS, &s->eps) &&
           read_rows(self, objects, step) && require_other(s->other_size == s->width);
}

static void binary_row(const RowStep *s, const Kernels *kernels, size_t at) {
    kernels->binary((Binary)s->function, s->x + at, s->other + at % s->other_size,
                    s->other_size > 1, s->width, s->out + at);
}

/* (a, b, out, width, function), where b is one number, or whole rows that repeat */
static bool check_binary(Program *self, PyObject *args, Step *step) {
    static const char *const names[BINARY_COUNT] = {"add", "sub", "mul", "div"};
    RowStep *s = DATA_OF(RowStep, step);
    PyObject *objects[3];
    const char *name;
    s->row = binary_row;
    return PyArg_ParseTuple(args, "OOOO&s", ROW_ARGUMENTS, &name) &&
           to_choice(name, names, BINARY_COUNT, &s->function) && read_rows(self, objects, step) &&
           require_other(s->other && (s->other_size == 1 || s->other_size % s->width == 0));
}

static void activation_row(const RowStep *s, const Kernels *kernels, size_t at) {
    const float *up = s->other ? s->other + at : NULL;
    kernels->activate((Activation)s->function, s->x + at, up, s->width, s->out + at);
}

/* (x, up or None, out, width, function) */
static bool check_activation(Program *self, PyObject *args, Step *step) {
    static const char *const names[ACT_COUNT] = {"silu", "gelu_tanh", "gelu_erf", "relu"};
    RowStep *s = DATA_OF(RowStep, step);
    PyObject *objects[3];
    const char *name;
    s->row = activation_row;
    return PyArg_ParseTuple(args, "OOOO&s", ROW_ARGUMENTS, &name) &&
           to_choice(name, names, ACT_COUNT, &s->function) && read_rows(self, objects, step) &&
           require_other(!s->other || s->other_size == s->rows * s->width);
}

static void rope_row(const RowStep *s, const Kernels *kernels, size_t at) {
    size_t pairs = s->rope.pairs, token = at / (s->rows / s->rope.tokens * s->width);
    const float *cos = s->other + token * 2 * pairs;
    float *out = s->out + at;
    if (s->out != s->x) memmove(out, s->x + at, s->width * sizeof(float));
    kernels->rotate(out, out + s->width / 2, cos, cos + pairs, pairs);
}

/* (x, angles, out, head_dim, pairs) */
static bool check_rope(Program *self, PyObject *args, Step *step) {
    RowStep *s = DATA_OF(RowStep, step);
    PyObject *objects[3];
    s->row = rope_row;
    if (!PyArg_ParseTuple(args, "OOOO&O&", ROW_ARGUMENTS, to_count, &s->rope.pairs) ||
        !read_rows(self, objects, step) ||
        !require(2 * s->rope.pairs <= s->width, "more pairs than a head has"))
        return false;
    s->rope.tokens = s->other_size / (2 * s->rope.pairs);
    return require_other(s->rope.tokens && s->rows % s->rope.tokens == 0);
}

/* The cosines, then the sines, of each position times each frequency. */
typedef struct {
    const int64_t *positions;
    const double *frequencies;
    size_t tokens, pairs;
    float *out;
} AnglesStep;

/* (positions, frequencies, out) */
static bool check_angles(Program *self, PyObject *args, Step *step) {
    AnglesStep *s = DATA_OF(AnglesStep, step);
    PyObject *objects[3];
    Span positions, frequencies, out;
    size_t tokens;
    if (!PyArg_ParseTuple(args, "OOO", &objects[0], &objects[1], &objects[2]) ||
        !program_hold(self, objects[0], READ, sizeof(int64_t), &positions) ||
        !program_hold(self, objects[1], READ, sizeof(double), &frequencies) ||
        !hold_floats(self, objects[2], WRITE, &out) ||
        !count_rows(out, 2 * frequencies.count, &tokens) || !has_size(positions, tokens))
        return false;
    *s = (AnglesStep){positions.data, frequencies.data, tokens, frequencies.count, out.data};
    return true;
}

static bool run_angles(const Step *step, const Context *context) {
    const AnglesStep *s = DATA_OF(AnglesStep, step);
    float *out = s->out;
    for (size_t token = 0; token < s->tokens; token++, out += 2 * s->pairs) {
        for (size_t pair = 0; pair < s->pairs; pair++) {
            double angle = (double)s->positions[token] * s->frequencies[pair];
            out[pair] = (float)cos(angle);
            out[s->pairs + pair] = (float)sin(angle);
        }
    }
    return true;
}

/* A product with a matrix that may change between runs, and so is not repacked. */
typedef struct {
    const float *x, *matrix;
    float *out;
    size_t tokens, rows, width;
} DotsStep;

/* (x, matrix, out, width) */
static bool check_dots(Program *self, PyObject *args, Step *step) {
    DotsStep *s = DATA_OF(DotsStep, step);
    PyObject *objects[3];
    Span x, matrix, out;
    if (!PyArg_ParseTuple(args, "OOOO&", &objects[0], &objects[1], &objects[2], to_count,
                          &s->width) ||
        !hold_floats(self, objects[0], READ, &x) || !hold_floats(self, objects[1], READ, &matrix) ||
        !hold_floats(self, objects[2], WRITE, &out) || !count_rows(x, s->width, &s->tokens) ||
        !count_rows(matrix, s->width, &s->rows) || !has_size(out, s->tokens * s->rows))
        return false;
    s->x = x.data;
    s->matrix = matrix.data;
    s->out = out.data;
    return true;
}

static bool run_dots(const Step *step, const Context *context) {
    const DotsStep *s = DATA_OF(DotsStep, step);
    for (size_t token = 0; token < s->tokens; token++)
        context->kernels->dots(s->x + token * s->width, s->matrix, s->rows, s->width,
                               s->out + token * s->rows);
    return true;
}

typedef struct {
    const uint8_t *rows;
    uint8_t *cache;
    size_t row_bytes, tokens;
    int narrows;
} AppendStep;

/* (rows, cache, the bytes in a row of the cache[, whether float32 becomes float16]) */
static bool check_append(Program *self, PyObject *args, Step *step) {
    AppendStep *s = DATA_OF(AppendStep, step);
    PyObject *rows_object, *cache_object;
    Span rows, cache;
    size_t capacity;
    if (!PyArg_ParseTuple(args, "OOO&|p", &rows_object, &cache_object, to_count, &s->row_bytes,
                          &s->narrows) ||
        !program_hold(self, rows_object, READ, s->narrows ? 4 : 1, &rows) ||
        !program_hold(self, cache_object, WRITE, 1, &cache) ||
        !require(!s->narrows || s->row_bytes % 2 == 0, "a row is not whole halves") ||
        !count_rows(rows, s->row_bytes >> s->narrows, &s->tokens) ||
        !count_rows(cache, s->row_bytes, &capacity) ||
        !require(s->tokens <= capacity, "the cache is too small"))
        return false;
    s->rows = rows.data;
    s->cache = cache.data;
    self->most_past = smaller(self->most_past, capacity - s->tokens);
    return true;
}

static bool run_append(const Step *step, const Context *context) {
    const AppendStep *s = DATA_OF(AppendStep, step);
    uint8_t *end = s->cache + context->past * s->row_bytes;
    size_t bytes = s->tokens * s->row_bytes;
    if (!s->narrows) memmove(end, s->rows, bytes);
    const float *rows = (const float *)s->rows;
    for (size_t i = 0, count = s->narrows ? bytes / 2 : 0; i < count; i++)
        memcpy(end + 2 * i, &(uint16_t){to_f16(rows[i])}, 2);
    return true;
}

typedef struct {
    const Format *format;
    const int64_t *ids;
    const uint8_t *table;
    size_t rows, width, tokens;
    float *out;
} EmbedStep;

/* (ids, table, out, width, the table's type) */
static bool check_embed(Program *self, PyObject *args, Step *step) {
    EmbedStep *s = DATA_OF(EmbedStep, step);
    PyObject *objects[3];
    Span ids, table, out;
    if (!PyArg_ParseTuple(args, "OOOO&O&", &objects[0], &objects[1], &objects[2], to_count,
                          &s->width, to_format, &s->format) ||
        !require(s->width % s->format->values == 0, "rows are not whole blocks") ||
        !program_hold(self, objects[0], READ, sizeof(int64_t), &ids) ||
        !program_hold(self, objects[1], READ, 1, &table) ||
        !hold_floats(self, objects[2], WRITE, &out) ||
        !count_rows(table, row_bytes(s->format, s->width), &s->rows) ||
        !count_rows(out, s->width, &s->tokens) || !has_size(ids, s->tokens))
        return false;
    s->ids = ids.data;
    s->table = table.data;
    s->out = out.data;
    step->can_be_long = out.count > BRIEF_VALUES;
    return true;
}

static bool run_embed(const Step *step, const Context *context) {
    const EmbedStep *s = DATA_OF(EmbedStep, step);
    size_t stride = row_bytes(s->format, s->width);
    for (size_t token = 0; token < s->tokens; token++) {
        uint64_t id = (uint64_t)s->ids[token];
        if (id >= s->rows) return false;
        dequantize_row(s->format, s->table + id * stride, s->width, s->out + token * s->width);
    }
    return true;
}

const StepKind STEP_KINDS[] = {
    {"matmul", check_matmul, run_matmul},
    {"attention", check_attention, run_attention},
    {"rms_norm", check_rms_norm, run_rows},
    {"binary", check_binary, run_rows},
    {"activation", check_activation, run_rows},
    {"rope", check_rope, run_rows},
    {"angles", check_angles, run_angles},
    {"dots", check_dots, run_dots},
    {"append", check_append, run_append},
    {"embed", check_embed, run_embed},
    {"copy", check_copy, run_copy},
    {"pointwise", check_pointwise, run_pointwise},
    {"windows", check_windows, run_windows},
    {"layer_norm", check_layer_norm, run_norm},
    {"softmax", check_softmax, run_norm},
    {"response_norm", check_response_norm, run_norm},
    {"convolution", check_convolution, run_convolution},
    {"winograd", check_winograd, run_winograd},
    {"scaled_attention", check_scaled_attention, run_scaled_attention},
    {"recurrent", check_recurrent, run_recurrent},
    {"recode", check_recode, run_recode},
    {"dynamic_quantize", check_dynamic_quantize, run_dynamic_quantize},
    {"integer_convolution", check_integer_convolution, run_integer_convolution},
    {0},
};
