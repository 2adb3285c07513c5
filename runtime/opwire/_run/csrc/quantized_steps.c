/* The steps of 8-bit layers: convolutions and products, and changes to and from codes. */
#include "layer_steps.h"

enum {
    BLOCK_ROWS = 40 * TILE_ROWS, /* the most that are gathered at once */
    BLOCK_CODES = 1 << 18,       /* and the most codes, unless one tile has more */
    CACHED_WEIGHTS = 1 << 18,
    TASK_PRODUCTS = 1 << 20,
    RANGES = 16, /* the most tasks that look for the least and largest value */
};

static size_t item_bytes(Kind kind) { return are_codes(kind) ? 1 : 4; }

/* Read None, or (its dtype, an array or None[, scale, zero]). */
static bool read_values(Program *self, PyObject *tuple, Access access, Values *v, size_t *count) {
    static const char *const names[KIND_COUNT] = {"float32", "int32", "uint8", "int8"};
    PyObject *array, *scale_object = Py_None, *zero_object = Py_None;
    Span data = {0}, scale = {0}, zero = {0};
    const char *name;
    int kind;
    *count = 0;
    if (tuple == Py_None) return true;
    if (!require(PyTuple_Check(tuple), "values are not a tuple") ||
        !PyArg_ParseTuple(tuple, "sO|OO", &name, &array, &scale_object, &zero_object) ||
        !to_choice(name, names, KIND_COUNT, &kind) ||
        (array != Py_None && !program_hold(self, array, access, item_bytes((Kind)kind), &data)) ||
        (are_codes((Kind)kind) &&
         !(hold_floats(self, scale_object, READ, &scale) && has_size(scale, 1) &&
           program_hold(self, zero_object, READ, 1, &zero) && has_size(zero, 1))))
        return false;
    *v = (Values){data.data, (Kind)kind, scale.data, zero.data};
    *count = data.count;
    return true;
}

/* Read (out, channels, scale, terms, signs, rounded, restored, residual, curve, a, b), and
 * count the rows of out. */
static bool read_recoding(Program *self, PyObject *tuple, Recoding *e, size_t *rows) {
    PyObject *out, *scale_object, *terms_object, *rounded, *restored, *residual;
    const char *signs, *curve;
    Epilogue *floats = &e->floats;
    Span scale, terms;
    size_t count, residuals, none;
    if (!require(PyTuple_Check(tuple), "a recoding is not a tuple") ||
        !PyArg_ParseTuple(tuple, "OO&OOsOOOsff", &out, to_count, &floats->channels, &scale_object,
                          &terms_object, &signs, &rounded, &restored, &residual, &curve, &floats->a,
                          &floats->b) ||
        !read_values(self, out, WRITE, &e->out, &count) ||
        !read_values(self, rounded, READ, &e->rounded, &none) ||
        !read_values(self, restored, READ, &e->restored, &none) ||
        !read_values(self, residual, READ, &e->residual, &residuals) ||
        !hold_optional(self, scale_object, &scale) || !hold_optional(self, terms_object, &terms) ||
        !read_signs(signs, floats) || !read_curve(curve, floats))
        return false;
    floats->out = e->out.data, floats->terms = terms.data;
    e->scale = scale.data, e->is_scale_shared = scale.count == 1;
    return require(count, "there is no result") &&
           count_rows((Span){NULL, count}, floats->channels, rows) &&
           (scale.count <= 1 || has_size(scale, floats->channels)) &&
           has_size(terms, floats->term_count * floats->channels) &&
           (!residuals || has_size((Span){NULL, residuals}, count));
}

typedef struct {
    Values x;
    Recoding e;
    size_t rows;
    float *scale; /* these two only where the step finds them */
    uint8_t *zero;
} RecodeStep;

/* (x as values, recoding) */
bool check_recode(Program *self, PyObject *args, Step *step) {
    RecodeStep *s = NEW_DATA(RecodeStep, self, step);
    PyObject *x, *recoding;
    size_t count;
    step->can_be_long = true;
    return s && PyArg_ParseTuple(args, "OO", &x, &recoding) &&
           read_values(self, x, READ, &s->x, &count) &&
           read_recoding(self, recoding, &s->e, &s->rows) &&
           has_size((Span){NULL, count}, s->rows * s->e.floats.channels);
}

typedef struct {
    const RecodeStep *step;
    const QuantizedKernels *kernels;
    size_t each; /* rows in a task */
    float (*bounds)[2];
} RecodeJob;

static void recode_task(const void *argument, size_t index, int thread) {
    const RecodeJob *job = argument;
    const RecodeStep *s = job->step;
    size_t n = s->e.floats.channels, first = index * job->each;
    Values x = s->x;
    x.data = (uint8_t *)x.data + first * n * item_bytes(x.kind);
    job->kernels->recode(&x, n, (Region){first * n, 0, smaller(job->each, s->rows - first), n},
                         &s->e);
}

bool run_recode(const Step *step, const Context *context) {
    const RecodeStep *s = HELD_DATA(RecodeStep, step);
    size_t each = round_up(ceil_div(2 * TASK_WORK, s->e.floats.channels), TILE_ROWS);
    RecodeJob job = {s, &context->kernels->quantized, each};
    pool_run(context->pool, recode_task, &job, ceil_div(s->rows, each));
    return true;
}

/* (the arguments of a recode from floats to uint8, its scale, its zero), to fill those in. */
bool check_dynamic_quantize(Program *self, PyObject *args, Step *step) {
    PyObject *recode, *scale_object, *zero_object;
    Span scale, zero;
    if (!PyArg_ParseTuple(args, "O!OO", &PyTuple_Type, &recode, &scale_object, &zero_object) ||
        !check_recode(self, recode, step) || !hold_floats(self, scale_object, WRITE, &scale) ||
        !program_hold(self, zero_object, WRITE, 1, &zero))
        return false;
    RecodeStep *s = *DATA_OF(RecodeStep *, step);
    s->scale = scale.data, s->zero = zero.data;
    return require(s->x.kind == KIND_FLOAT32, "x is not of floats");
}

static void range_task(const void *argument, size_t index, int thread) {
    const RecodeJob *job = argument;
    const RecodeStep *s = job->step;
    size_t n = s->e.floats.channels, first = index * job->each;
    job->kernels->range((const float *)s->x.data + first * n,
                        smaller(job->each, s->rows - first) * n, job->bounds[index]);
}

bool run_dynamic_quantize(const Step *step, const Context *context) {
    const RecodeStep *s = HELD_DATA(RecodeStep, step);
    size_t each = larger(ceil_div(s->rows, RANGES), ceil_div(2 * TASK_WORK, s->e.floats.channels));
    float bounds[RANGES][2], low = 0, high = 0;
    RecodeJob job = {s, &context->kernels->quantized, each, bounds};
    pool_run(context->pool, range_task, &job, ceil_div(s->rows, each));
    for (size_t i = 0; i < ceil_div(s->rows, each) && !isnan(low); i++) {
        low = low < bounds[i][0] ? low : bounds[i][0];
        high = high > bounds[i][1] ? high : bounds[i][1];
    }
    *s->scale = low == high ? 1 : (high - low) / 255;
    *s->zero = (uint8_t)fminf(fmaxf(rintf(-low / *s->scale), 0), 255);
    return run_recode(step, context);
}

typedef struct {
    const uint8_t *x, *zero, *weights, *wide_lines;
    Kind kind;
    Axis down, across;
    size_t channels, groups, rows, depth;
    const uint32_t *biases, *sums, *zeros;
    int is_depthwise;
    Recoding e;
} ConvolutionStep;

/* What a thread has in its scratch, before the rows. */
typedef struct {
    size_t block; /* that it has gathered, counted through the groups */
    uint32_t row_sums[BLOCK_ROWS];
} Gathered;

static size_t block_rows(size_t rows, size_t depth, size_t most) {
    most = smaller(most, round_up(ceil_div(BLOCK_CODES, depth), TILE_ROWS));
    return smaller(rows, round_up(ceil_div(rows, ceil_div(rows, most)), TILE_ROWS));
}

Scratch integer_convolution_scratch(size_t rows, size_t depth) {
    size_t most = smaller(BLOCK_ROWS, round_up(ceil_div(BLOCK_CODES, depth), TILE_ROWS));
    return (Scratch){0,
                     round_up(sizeof(Gathered), ROW_LINE) + smaller(rows, most) * row_pitch(depth)};
}

static size_t group_filters(const ConvolutionStep *s) {
    return round_up(s->e.floats.channels / s->groups, STRIP);
}

static bool hold_words(Program *self, PyObject *object, size_t count, const uint32_t **words) {
    Span span;
    if (!program_hold(self, object, READ, sizeof **words, &span)) return false;
    *words = span.data;
    return has_size(span, count);
}

/* (x, whether it is signed, its zero, channels, groups, whether it is depthwise, down, across,
 * weights, wide lines or None, biases, sums, zeros or None, recoding). A depthwise one
 * counts as one group. Each group's filters are padded as its panels are. */
bool check_integer_convolution(Program *self, PyObject *args, Step *step) {
    ConvolutionStep *s = NEW_DATA(ConvolutionStep, self, step);
    PyObject *x_object, *zero_object, *weights_object, *wide_object, *biases, *sums, *zeros,
        *recoding;
    Span x, zero, weights, wide = {0};
    size_t images, lines, taps;
    int is_signed;
    if (!s ||
        !PyArg_ParseTuple(args, "OpOO&O&pO&O&OOOOOO", &x_object, &is_signed, &zero_object, to_count,
                          &s->channels, to_count, &s->groups, &s->is_depthwise, to_axis, &s->down,
                          to_axis, &s->across, &weights_object, &wide_object, &biases, &sums,
                          &zeros, &recoding) ||
        !program_hold(self, x_object, READ, 1, &x) ||
        !program_hold(self, zero_object, READ, 1, &zero) || !has_size(zero, 1) ||
        !program_hold(self, weights_object, READ, 4, &weights) ||
        (wide_object != Py_None && !program_hold(self, wide_object, READ, 1, &wide)) ||
        !read_recoding(self, recoding, &s->e, &s->rows) ||
        !fit_images(x, &s->down, &s->across, s->channels, s->rows, &images) ||
        !require(s->channels % s->groups == 0 && s->e.floats.channels % s->groups == 0,
                 "the groups are not even") ||
        !require(!s->is_depthwise || (s->groups == 1 && s->channels == s->e.floats.channels),
                 "the channels differ") ||
        !require((taps = s->down.kernel * s->across.kernel) <=
                     INT32_MAX / (s->channels / s->groups),
                 "the window is too large"))
        return false;
    size_t filters = s->groups * group_filters(s);
    s->depth = taps * (s->channels / s->groups);
    s->x = x.data, s->zero = zero.data, s->weights = weights.data, s->wide_lines = wide.data;
    s->kind = is_signed ? KIND_INT8 : KIND_UINT8;
    step->need = integer_convolution_scratch(s->rows, s->depth);
    step->can_be_long = true;
    return count_rows(weights, filters, &lines) &&
           require(lines == (s->is_depthwise ? taps : ceil_div(s->depth, 4)),
                   "the weights have the wrong size") &&
           (!wide.data || has_size(wide, filters / STRIP * ceil_div(s->depth, 4))) &&
           hold_words(self, biases, filters, &s->biases) &&
           hold_words(self, sums, filters, &s->sums) &&
           (zeros == Py_None || hold_words(self, zeros, filters, &s->zeros));
}

/* Copy each row's window, for one group. Padding is the code that stands for 0. */
static void gather(const ConvolutionStep *s, size_t group, size_t first, const CodedPanel *p) {
    const Axis down = s->down, across = s->across;
    size_t channels = s->channels, n = channels / s->groups, line = first / across.positions;
    bool is_joined = s->groups == 1 && across.dilation == 1;
    for (size_t row = 0, x = first % across.positions; row < p->to.rows; x = 0, line++) {
        const uint8_t *image =
            s->x + line / down.positions * down.length * across.length * channels;
        size_t top = line % down.positions * down.stride - down.before; /* which may wrap around */
        for (; x < across.positions && row < p->to.rows; x++, row++) {
            uint8_t *out = p->x + row * p->pitch;
            size_t left = x * across.stride - across.before;
            bool is_inside = left < across.length && across.kernel <= across.length - left;
            size_t taps = is_joined && is_inside ? across.kernel : 1; /* in one copy */
            for (size_t i = 0, y = top; i < down.kernel; i++, y += down.dilation)
                for (size_t j = 0; j < across.kernel; j += taps, out += taps * n) {
                    size_t column = left + j * across.dilation;
                    if (y < down.length && column < across.length)
                        memcpy(out, image + (y * across.length + column) * channels + group * n,
                               taps * n);
                    else
                        memset(out, *s->zero, taps * n);
                }
        }
    }
}

/* A task is a block of rows against some of a group's panels. */
typedef struct {
    const ConvolutionStep *step;
    const Context *context;
    size_t block, filters_each, parts; /* `parts` tasks share a block of a group */
} Job;

static void convolution_task(const void *argument, size_t index, int thread) {
    const Job *job = argument;
    const ConvolutionStep *s = job->step;
    const QuantizedKernels *kernels = &job->context->kernels->quantized;
    Gathered *held = (Gathered *)own_scratch(job->context, thread);
    size_t block = index / job->parts, group = block % s->groups;
    size_t first = block / s->groups * job->block, filters = s->e.floats.channels / s->groups;
    CodedPanel p = {(uint8_t *)held + round_up(sizeof *held, ROW_LINE),
                    s->depth,
                    row_pitch(s->depth),
                    *s->zero ^ sign_flip(s->kind),
                    s->zeros ? held->row_sums : NULL,
                    .to.rows = smaller(job->block, s->rows - first),
                    .wide_lines = s->wide_lines};
    if (held->block != block) {
        gather(s, group, first, &p);
        if (!s->is_depthwise) kernels->prepare(&p, s->kind);
        held->block = block;
    }
    size_t filter = index % job->parts * job->filters_each;
    for (size_t end = smaller(filters, filter + job->filters_each); filter < end;
         filter += kernels->span) {
        size_t padded = group * group_filters(s) + filter;
        p.weights = s->weights + padded * (s->is_depthwise ? 4 : round_up(s->depth, 4));
        p.biases = s->biases + padded, p.sums = s->sums + padded;
        p.zeros = s->zeros ? s->zeros + padded : NULL;
        if (s->wide_lines) p.wide_lines = s->wide_lines + padded / STRIP * ceil_div(s->depth, 4);
        p.to.channel = group * filters + filter;
        p.to.at = first * s->e.floats.channels + p.to.channel;
        p.to.columns = smaller(kernels->span, filters - filter);
        if (s->is_depthwise)
            kernels->depthwise(&p, s->kind, &s->e);
        else
            kernels->multiply(&p, &s->e);
    }
}

/* Each block reads all the weights. Where those stay in the cache, so should the block. */
bool run_integer_convolution(const Step *step, const Context *context) {
    const ConvolutionStep *s = HELD_DATA(ConvolutionStep, step);
    size_t filters = group_filters(s), span = context->kernels->quantized.span;
    size_t each = s->is_depthwise ? s->depth / s->channels : s->depth; /* weights of a filter */
    bool are_cached = s->groups * filters * each <= CACHED_WEIGHTS;
    Job job = {s, context, block_rows(s->rows, s->depth, are_cached ? BLOCK_ROWS / 5 : BLOCK_ROWS)};
    job.filters_each = round_up(ceil_div(TASK_PRODUCTS, job.block * each), span);
    job.parts = ceil_div(filters, job.filters_each);
    for (int thread = 0; thread < context->threads; thread++)
        ((Gathered *)own_scratch(context, thread))->block = SIZE_MAX;
    pool_run(context->pool, convolution_task, &job,
             ceil_div(s->rows, job.block) * s->groups * job.parts);
    return true;
}
