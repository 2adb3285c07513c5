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
    const float *points, *gains; /* for Winograd's method */
    Axis down, across;
    Epilogue e;
    size_t channels, groups, images, rows;
    const size_t *offsets;
    size_t runs, run;
} ConvolutionStep;

/* The filters of one group, with those of zeros that pad its last panel. */
static size_t group_filters(const ConvolutionStep *s) {
    return round_up(s->e.channels / s->groups, STRIP);
}

/* (x, channels, groups, down, across, packed, epilogue). A panel's columns are
 * [kernel rows][kernel columns][channels], and each group has panels of its own. */
static ConvolutionStep *read_convolution(Program *self, PyObject *args, Step *step) {
    ConvolutionStep *s = NEW_DATA(ConvolutionStep, self, step);
    PyObject *x_object, *packed_object, *epilogue;
    Span x, packed;
    size_t depth;
    if (!s ||
        !PyArg_ParseTuple(args, "OO&O&O&O&OO", &x_object, to_count, &s->channels, to_count,
                          &s->groups, to_axis, &s->down, to_axis, &s->across, &packed_object,
                          &epilogue) ||
        !hold_floats(self, x_object, READ, &x) ||
        !hold_floats(self, packed_object, READ, &packed) ||
        !read_epilogue(self, epilogue, &s->e, &s->rows, NULL) ||
        !fit_images(x, &s->down, &s->across, s->channels, s->rows, &s->images) ||
        !require(s->channels % s->groups == 0 && s->e.channels % s->groups == 0,
                 "the groups are not even") ||
        !count_rows(packed, s->groups * group_filters(s), &depth) ||
        !require(depth % s->down.kernel == 0 &&
                     depth / s->down.kernel == s->across.kernel * (s->channels / s->groups),
                 "the weights have the wrong size"))
        return NULL;
    s->x = x.data, s->packed = packed.data;
    step->can_be_long = true;
    return s;
}

static bool stays_inside(const Axis *a) {
    size_t last = (a->positions - 1) * a->stride + (a->kernel - 1) * a->dilation;
    return require(!a->before && last < a->length, "a window leaves the image");
}

/* x holds its own padding. */
bool check_convolution(Program *self, PyObject *args, Step *step) {
    ConvolutionStep *s = read_convolution(self, args, step);
    if (!s || !stays_inside(&s->down) || !stays_inside(&s->across)) return false;
    size_t joined = s->groups == 1 && s->across.dilation == 1 ? s->across.kernel : 1;
    size_t across = s->across.kernel / joined;
    s->run = joined * s->channels / s->groups;
    s->runs = s->down.kernel * across;
    size_t *offsets = program_allocate(self, s->runs * sizeof(size_t));
    for (size_t i = 0; offsets && i < s->runs; i++)
        offsets[i] = s->channels * (i / across * s->down.dilation * s->across.length +
                                    i % across * s->across.dilation);
    return (s->offsets = offsets);
}

/* A task is a block of rows, or of patches, against some panels. */
typedef struct {
    const ConvolutionStep *step;
    const Context *context;
    size_t first, count, block, panels, panels_each;
} Job;

/* The size of the fewest even blocks of `most` or less, in whole tiles. */
static size_t even_block(size_t count, size_t most) {
    return round_up(ceil_div(count, ceil_div(count, most)), TILE_ROWS);
}

static void direct_task(const void *argument, size_t index, int thread) {
    const Job *job = argument;
    const ConvolutionStep *s = job->step;
    const LayerKernels *kernels = job->context->kernels->layers;
    const Axis *down = &s->down, *across = &s->across;
    size_t tasks = ceil_div(job->panels, job->panels_each), first = index / tasks * job->block;
    size_t starts[BLOCK_ROWS], rows = smaller(job->block, s->rows - first);
    for (size_t i = 0, x = first % across->positions, line = first / across->positions; i < rows;
         x = 0, line++) {
        size_t y = line / down->positions * down->length + line % down->positions * down->stride;
        for (; x < across->positions && i < rows; x++)
            starts[i++] = (y * across->length + x * across->stride) * s->channels;
    }
    size_t filters = s->e.channels / s->groups, each = job->panels / s->groups;
    size_t panel = index % tasks * job->panels_each;
    for (size_t end = smaller(job->panels, panel + job->panels_each); panel < end; panel++) {
        size_t group = panel / each, filter = panel % each * kernels->span;
        size_t channel = group * filters + filter;
        Panel p = {s->x + group * (s->channels / s->groups),
                   s->packed + (group * group_filters(s) + filter) * s->runs * s->run,
                   starts,
                   s->offsets,
                   s->runs,
                   s->run,
                   {first * s->e.channels + channel, channel, rows,
                    smaller(kernels->span, filters - filter)}};
        kernels->multiply(&p, &s->e);
    }
}

/* Each block reads all the weights. Where those stay in the cache, so should the block. */
bool run_convolution(const Step *step, const Context *context) {
    const ConvolutionStep *s = HELD_DATA(ConvolutionStep, step);
    size_t depth = s->runs * s->run, span = context->kernels->layers->span, most = BLOCK_ROWS;
    if (s->groups * group_filters(s) * depth <= CACHED_WEIGHTS) most = BLOCK_ROWS / 5;
    Job job = {s, context, .block = even_block(s->rows, most),
               .panels = s->groups * ceil_div(group_filters(s), span)};
    job.panels_each = ceil_div(TASK_PRODUCTS, job.block * depth * span);
    pool_run(context->pool, direct_task, &job,
             ceil_div(s->rows, job.block) * ceil_div(job.panels, job.panels_each));
    return true;
}

static size_t patches_along(const Axis *a) { return ceil_div(a->positions, PATCH_STEP); }

static size_t all_patches(const ConvolutionStep *s) {
    return s->images * patches_along(&s->down) * patches_along(&s->across);
}

/* The extra line keeps the patches of a tile off one cache set, and has the patch's method. */
static size_t patch_values(size_t channels) { return POINTS * channels + STRIP; }

static size_t round_patches(size_t patches, size_t channels) {
    size_t pairs = larger(1, ROUND_VALUES / (2 * BLOCK_PATCHES * patch_values(channels)));
    return ceil_div(patches, ceil_div(patches, pairs * 2 * BLOCK_PATCHES));
}

Scratch winograd_scratch(size_t patches, size_t channels) {
    return (Scratch){round_patches(patches, channels) * patch_values(channels) * sizeof(float),
                     BLOCK_PATCHES * patch_values(MAX_SPAN) * sizeof(float)};
}

static bool suits_winograd(const Axis *a) {
    return require(a->kernel == 3 && a->stride == 1 && a->dilation == 1, "not a plain 3x3 window");
}

/* (the arguments of a convolution, points, gains), where x has no padding. The columns of a
 * panel of points are [POINTS][channels]. See `suits_points` for the gains. */
bool check_winograd(Program *self, PyObject *args, Step *step) {
    PyObject *direct, *points_object, *gains_object;
    ConvolutionStep *s;
    Span points, gains;
    if (!PyArg_ParseTuple(args, "O!OO", &PyTuple_Type, &direct, &points_object, &gains_object) ||
        !(s = read_convolution(self, direct, step)) || !suits_winograd(&s->down) ||
        !suits_winograd(&s->across) ||
        !require(s->groups == 1 && s->channels % 8 == 0 && s->e.channels % 8 == 0,
                 "the channels are not in eights") ||
        !hold_floats(self, points_object, READ, &points) ||
        !hold_floats(self, gains_object, READ, &gains))
        return false;
    s->points = points.data, s->gains = gains.data;
    step->need = winograd_scratch(all_patches(s), s->channels);
    return has_size(points, group_filters(s) * POINTS * s->channels) &&
           has_size(gains, s->channels);
}

typedef struct {
    size_t image, y, x;   /* of its first result */
    size_t height, width; /* of its results, which the image's edge may cut */
} Place;

static Place place_of(const ConvolutionStep *s, size_t patch) {
    size_t across = patches_along(&s->across), down = patches_along(&s->down);
    size_t y = patch / across % down * PATCH_STEP, x = patch % across * PATCH_STEP;
    return (Place){patch / across / down, y, x, smaller(PATCH_STEP, s->down.positions - y),
                   smaller(PATCH_STEP, s->across.positions - x)};
}

/* Winograd's rounding errors come from the whole patch, and a result's may come only from its
 * own window. So each window must hold a fair share of the patch's size, in which a channel
 * counts by its gain: the size of its weights. A gain of NaN refuses every patch. */
static bool suits_points(const float sizes[POINTS], Place place) {
    const float least_share = 1.0f / 32; /* a quarter, where the pixels are alike */
    const float largest = 1e20f;         /* from which the transforms are far from overflow */
    float lines[POINTS - 2], whole = 0, least = INFINITY;
    for (size_t i = 0; i < POINTS - 2; i++) lines[i] = sizes[i] + sizes[i + 1] + sizes[i + 2];
    for (size_t y = 0; y < PATCH; y++) whole += lines[y * PATCH] + lines[y * PATCH + 3];
    for (size_t y = 0; y < place.height; y++)
        for (size_t i = y * PATCH; i < y * PATCH + place.width; i++) {
            float window = lines[i] + lines[i + PATCH] + lines[i + 2 * PATCH];
            least = window < least ? window : least;
        }
    return whole < largest && least >= least_share * whole;
}

/* A patch in the scratch has its points, and then a 1; or else its pixels, and then a 0. */
static void transform_task(const void *argument, size_t index, int thread) {
    const Job *job = argument;
    const ConvolutionStep *s = job->step;
    const LayerKernels *kernels = job->context->kernels->layers;
    Place place = place_of(s, job->first + index);
    const float *pixels[POINTS];
    for (size_t i = 0; i < POINTS; i++) { /* before the image, these wrap around */
        size_t y = place.y + i / PATCH - s->down.before, x = place.x + i % PATCH - s->across.before;
        size_t at = ((place.image * s->down.length + y) * s->across.length + x) * s->channels;
        pixels[i] = y < s->down.length && x < s->across.length ? s->x + at : NULL;
    }
    float sizes[POINTS],
        *patch = (float *)job->context->scratch + index * patch_values(s->channels);
    kernels->measure_pixels(pixels, s->gains, s->channels, sizes);
    bool has_points = suits_points(sizes, place);
    patch[POINTS * s->channels] = has_points;
    if (has_points) return kernels->to_points(pixels, s->channels, patch);
    for (size_t i = 0, bytes = s->channels * sizeof(float); i < POINTS; i++, patch += s->channels)
        pixels[i] ? memcpy(patch, pixels[i], bytes) : memset(patch, 0, bytes);
}

/* The first line of a patch's results, for the panel that starts at `filter`. */
static Region first_line(const ConvolutionStep *s, Place place, size_t filter, size_t span) {
    size_t pixel = (place.image * s->down.positions + place.y) * s->across.positions + place.x;
    return (Region){pixel * s->e.channels + filter, filter, place.width,
                    smaller(span, s->e.channels - filter)};
}

static void convolve_patch(const ConvolutionStep *s, const LayerKernels *kernels,
                           const float *pixels, Place place, size_t filter, float *sums) {
    size_t starts[PATCH_STEP * PATCH_STEP], rows = 0, span = kernels->span;
    size_t offsets[3] = {0, PATCH * s->channels, 2 * PATCH * s->channels};
    for (size_t y = 0; y < place.height; y++)
        for (size_t x = 0; x < place.width; x++) starts[rows++] = (y * PATCH + x) * s->channels;
    Region line = first_line(s, place, filter, span);
    Panel p = {pixels,
               s->packed + filter * 9 * s->channels,
               starts,
               offsets,
               3,
               3 * s->channels,
               {0, 0, rows, line.columns}};
    kernels->multiply(&p, &(Epilogue){sums, .channels = span});
    for (size_t y = 0; y < place.height; y++, line.at += s->across.positions * s->e.channels)
        kernels->finish(sums + y * place.width * span, span, line, &s->e);
}

static void points_task(const void *argument, size_t index, int thread) {
    const Job *job = argument;
    const ConvolutionStep *s = job->step;
    const LayerKernels *kernels = job->context->kernels->layers;
    const float *patches = (const float *)job->context->scratch;
    size_t first = index / job->panels * job->block, span = kernels->span;
    size_t filter = index % job->panels * span, starts[BLOCK_PATCHES], offset = 0, count = 0;
    Place places[BLOCK_PATCHES];
    Epilogue sums = {(float *)own_scratch(job->context, thread), .channels = patch_values(span)};
    for (size_t i = first; i < smaller(job->count, first + job->block); i++) {
        const float *patch = patches + (starts[count] = i * patch_values(s->channels));
        places[count] = place_of(s, job->first + i);
        if (patch[POINTS * s->channels])
            count++;
        else
            convolve_patch(s, kernels, patch, places[count], filter, sums.out);
    }
    Panel p = {patches,
               s->points + filter * POINTS * s->channels,
               starts,
               &offset,
               1,
               s->channels,
               {0, 0, count, smaller(span, group_filters(s) - filter)}};
    for (int point = 0; count && point < POINTS; point++) {
        kernels->multiply(&p, &sums);
        p.x += s->channels, p.weights += s->channels * p.to.columns, p.to.at += span;
    }
    for (size_t i = 0; i < count; i++)
        kernels->from_points(sums.out + i * sums.channels, first_line(s, places[i], filter, span),
                             places[i].height, s->across.positions * s->e.channels, &s->e);
}

bool run_winograd(const Step *step, const Context *context) {
    const ConvolutionStep *s = HELD_DATA(ConvolutionStep, step);
    size_t patches = all_patches(s), each = round_patches(patches, s->channels);
    size_t panels = ceil_div(s->e.channels, context->kernels->layers->span);
    for (Job job = {s, context, .panels = panels}; job.first < patches; job.first += each) {
        job.count = smaller(each, patches - job.first);
        job.block = even_block(job.count, BLOCK_PATCHES);
        pool_run(context->pool, transform_task, &job, job.count);
        pool_run(context->pool, points_task, &job, ceil_div(job.count, job.block) * panels);
    }
    return true;
}
