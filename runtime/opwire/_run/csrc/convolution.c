/* Share out a convolution: directly, which with a window of one pixel is also the product
 * with a matrix, or by Winograd's method. */
#include "layer_steps.h"

enum {
    BLOCK_ROWS = 240, /* the most that share a pass over the weights */
    CACHED_WEIGHTS = 1 << 16,
    TASK_PRODUCTS = 1 << 18,
    BLOCK_PATCHES = 30,
    ROUND_VALUES = 1 << 18, /* of points, between the transform and the products */
};

typedef struct {
    const float *x, *packed;
    Axis down, across;
    Epilogue e;
    size_t channels, groups, images, rows;
    const size_t *offsets;
    size_t runs, run;
} ConvolutionStep;

/* (x, channels, groups, down, across, packed, epilogue) */
static ConvolutionStep *read_convolution(Program *self, PyObject *args, Step *step, Span *packed) {
    ConvolutionStep *s = NEW_DATA(ConvolutionStep, self, step);
    PyObject *x_object, *packed_object, *epilogue;
    Span x;
    if (!s ||
        !PyArg_ParseTuple(args, "OO&O&O&O&OO", &x_object, to_count, &s->channels, to_count,
                          &s->groups, to_axis, &s->down, to_axis, &s->across, &packed_object,
                          &epilogue) ||
        !hold_floats(self, x_object, READ, &x) || !hold_floats(self, packed_object, READ, packed) ||
        !read_epilogue(self, epilogue, &s->e, &s->rows, NULL) ||
        !fit_images(x, &s->down, &s->across, s->channels, s->rows, &s->images) ||
        !require(s->channels % s->groups == 0 && s->e.channels % s->groups == 0,
                 "the groups are not even"))
        return NULL;
    s->x = x.data, s->packed = packed->data;
    step->can_be_long = true;
    return s;
}

static size_t group_strips(const ConvolutionStep *s) {
    return ceil_div(s->e.channels / s->groups, STRIP);
}

static bool stays_inside(const Axis *a) {
    size_t last = (a->positions - 1) * a->stride + (a->kernel - 1) * a->dilation;
    return require(!a->before && last < a->length, "a window leaves the image");
}

/* x holds its own padding. A strip's columns are [kernel rows][kernel columns][channels]. */
bool check_convolution(Program *self, PyObject *args, Step *step) {
    Span packed;
    ConvolutionStep *s = read_convolution(self, args, step, &packed);
    if (!s || !stays_inside(&s->down) || !stays_inside(&s->across)) return false;
    size_t joined = s->groups == 1 && s->across.dilation == 1 ? s->across.kernel : 1, depth;
    size_t across = s->across.kernel / joined;
    s->run = joined * s->channels / s->groups;
    s->runs = s->down.kernel * across;
    if (!count_rows(packed, s->groups * group_strips(s) * STRIP, &depth) ||
        !require(depth == s->runs * s->run, "the weights have the wrong size"))
        return false;
    size_t *offsets = program_allocate(self, s->runs * sizeof(size_t));
    for (size_t i = 0; offsets && i < s->runs; i++)
        offsets[i] = s->channels * (i / across * s->down.dilation * s->across.length +
                                    i % across * s->across.dilation);
    return (s->offsets = offsets);
}

/* A task is a block of rows, or of patches, against some strips. */
typedef struct {
    const ConvolutionStep *step;
    const Context *context;
    size_t first, count, block, strips, strips_each;
} Job;

/* The size of the fewest even blocks of `most` or less, in whole tiles. */
static size_t even_block(size_t count, size_t most) {
    return round_up(ceil_div(count, ceil_div(count, most)), TILE_ROWS);
}

static void direct_task(const void *argument, size_t index, int thread) {
    const Job *job = argument;
    const ConvolutionStep *s = job->step;
    const Axis *down = &s->down, *across = &s->across;
    size_t tasks = ceil_div(job->strips, job->strips_each), first = index / tasks * job->block;
    size_t starts[BLOCK_ROWS], filters = s->e.channels / s->groups, each = group_strips(s);
    Panel p = {NULL,    NULL,  starts, s->offsets, smaller(job->block, s->rows - first),
               s->runs, s->run};
    for (size_t i = 0, x = first % across->positions, line = first / across->positions; i < p.rows;
         x = 0, line++) {
        size_t y = line / down->positions * down->length + line % down->positions * down->stride;
        for (; x < across->positions && i < p.rows; x++)
            starts[i++] = (y * across->length + x * across->stride) * s->channels;
    }
    size_t strip = index % tasks * job->strips_each;
    for (size_t end = smaller(job->strips, strip + job->strips_each); strip < end; strip++) {
        size_t group = strip / each, filter = strip % each * STRIP;
        p.x = s->x + group * (s->channels / s->groups);
        p.strip = s->packed + strip * s->runs * s->run * STRIP;
        p.channel = group * filters + filter;
        p.columns = smaller(STRIP, filters - filter);
        p.at = first * s->e.channels + p.channel;
        job->context->kernels->layers.multiply(&p, &s->e);
    }
}

/* Each block reads all the weights. Where those stay in the cache, so should the block. */
bool run_convolution(const Step *step, const Context *context) {
    const ConvolutionStep *s = HELD_DATA(ConvolutionStep, step);
    size_t depth = s->runs * s->run, strips = s->groups * group_strips(s), most = BLOCK_ROWS;
    if (strips * STRIP * depth <= CACHED_WEIGHTS) most = BLOCK_ROWS / 5;
    Job job = {s, context, .block = even_block(s->rows, most), .strips = strips};
    job.strips_each = ceil_div(TASK_PRODUCTS, job.block * depth * STRIP);
    pool_run(context->pool, direct_task, &job,
             ceil_div(s->rows, job.block) * ceil_div(strips, job.strips_each));
    return true;
}

static size_t patches_along(const Axis *a) { return ceil_div(a->positions, PATCH_STEP); }

static size_t all_patches(const ConvolutionStep *s) {
    return s->images * patches_along(&s->down) * patches_along(&s->across);
}

/* The extra line keeps the patches of a tile off one cache set. */
static size_t patch_values(size_t channels) { return POINTS * channels + STRIP; }

static size_t round_patches(size_t patches, size_t channels) {
    size_t pairs = larger(1, ROUND_VALUES / (2 * BLOCK_PATCHES * patch_values(channels)));
    return ceil_div(patches, ceil_div(patches, pairs * 2 * BLOCK_PATCHES));
}

Scratch winograd_scratch(size_t patches, size_t channels) {
    return (Scratch){round_patches(patches, channels) * patch_values(channels) * sizeof(float),
                     BLOCK_PATCHES * patch_values(STRIP) * sizeof(float)};
}

static bool suits_winograd(const Axis *a) {
    return require(a->kernel == 3 && a->stride == 1 && a->dilation == 1, "not a plain 3x3 window");
}

/* x has no padding. A strip's columns are [POINTS][channels]. */
bool check_winograd(Program *self, PyObject *args, Step *step) {
    Span packed;
    ConvolutionStep *s = read_convolution(self, args, step, &packed);
    size_t depth;
    if (!s || !suits_winograd(&s->down) || !suits_winograd(&s->across) ||
        !require(s->groups == 1 && s->channels % 8 == 0 && s->e.channels % 8 == 0,
                 "the channels are not whole vectors") ||
        !count_rows(packed, group_strips(s) * STRIP * POINTS, &depth))
        return false;
    step->need = winograd_scratch(all_patches(s), s->channels);
    return require(depth == s->channels, "the weights have the wrong size");
}

typedef struct {
    size_t image, y, x; /* of its first result */
} Place;

static Place place_of(const ConvolutionStep *s, size_t patch) {
    size_t across = patches_along(&s->across), down = patches_along(&s->down);
    return (Place){patch / across / down, patch / across % down * PATCH_STEP,
                   patch % across * PATCH_STEP};
}

static void transform_task(const void *argument, size_t index, int thread) {
    const Job *job = argument;
    const ConvolutionStep *s = job->step;
    Place place = place_of(s, job->first + index);
    const float *pixels[POINTS];
    for (size_t i = 0; i < POINTS; i++) { /* before the image, these wrap around */
        size_t y = place.y + i / PATCH - s->down.before, x = place.x + i % PATCH - s->across.before;
        size_t at = ((place.image * s->down.length + y) * s->across.length + x) * s->channels;
        pixels[i] = y < s->down.length && x < s->across.length ? s->x + at : NULL;
    }
    float *points = (float *)job->context->scratch + index * patch_values(s->channels);
    job->context->kernels->layers.to_points(pixels, s->channels, points);
}

static void points_task(const void *argument, size_t index, int thread) {
    const Job *job = argument;
    const ConvolutionStep *s = job->step;
    const LayerKernels *kernels = &job->context->kernels->layers;
    size_t first = index / job->strips * job->block, strip = index % job->strips;
    size_t starts[BLOCK_PATCHES], offset = 0;
    Epilogue sums = {(float *)own_scratch(job->context, thread), .channels = patch_values(STRIP)};
    Panel p = {(const float *)job->context->scratch,
               s->packed + strip * POINTS * s->channels * STRIP,
               starts,
               &offset,
               smaller(job->block, job->count - first),
               1,
               s->channels,
               .columns = STRIP};
    for (size_t i = 0; i < p.rows; i++) starts[i] = (first + i) * patch_values(s->channels);
    for (int point = 0; point < POINTS; point++) {
        kernels->multiply(&p, &sums);
        p.x += s->channels, p.strip += s->channels * STRIP, p.at += STRIP;
    }
    size_t height = s->down.positions, width = s->across.positions, filters = s->e.channels;
    for (size_t i = 0; i < p.rows; i++) {
        Place place = place_of(s, job->first + first + i);
        size_t pixel = (place.image * height + place.y) * width + place.x;
        kernels->from_points(sums.out + i * sums.channels, smaller(PATCH_STEP, height - place.y),
                             smaller(PATCH_STEP, width - place.x), width * filters,
                             pixel * filters + strip * STRIP, strip * STRIP, &s->e);
    }
}

bool run_winograd(const Step *step, const Context *context) {
    const ConvolutionStep *s = HELD_DATA(ConvolutionStep, step);
    size_t patches = all_patches(s), each = round_patches(patches, s->channels);
    for (Job job = {s, context, .strips = group_strips(s)}; job.first < patches;
         job.first += each) {
        job.count = smaller(each, patches - job.first);
        job.block = even_block(job.count, BLOCK_PATCHES);
        pool_run(context->pool, transform_task, &job, job.count);
        pool_run(context->pool, points_task, &job, ceil_div(job.count, job.block) * job.strips);
    }
    return true;
}
