/* The product of layers.h, and its table of kernels, in the vectors of generic_vectors.h. */
#pragma once

#include "generic_norms.h"
#include "generic_windows.h"
#include "generic_winograd.h"

enum {
    NEARBY_BYTES = 2048, /* how far ahead a lone tile fetches its own weights */
    DEPTH_BLOCK = 512,   /* columns of x whose weights stay in the cache for all the rows */
};

/* A pass of all the rows over some of a panel's depth. */
typedef struct {
    Panel panel;
    bool resumes; /* whether `out` has the sums of earlier passes */
    uintptr_t ahead;
    size_t pace; /* `ahead` is fetched meanwhile, and moves by this for every two columns */
} Pass;

/* Each sum takes its terms in order, so a row's results do not depend on its tile. */
INLINE void multiply_tile(int rows, int vectors, const Pass *pass, size_t row, size_t side,
                          const Epilogue *e) {
    const Panel *p = &pass->panel;
    Tile sums = {0};
    const float *weights = p->weights + side, *x[TILE_ROWS];
    uintptr_t ahead = pass->ahead;
    UNROLL for (int r = 0; r < rows; r++)
        x[r] = p->x + p->starts[row + r];
#define ADD_COLUMN()                                                                               \
    do {                                                                                           \
        EACH_SUM(sums[r][h] += load(weights + h * LANES) * x[r][k]);                               \
        weights += round_up(vectors * LANES, STRIP), k++;                                          \
    } while (0)
    for (size_t run = 0; run < p->runs; run++) {
        size_t k = p->offsets[run], end = k + p->run;
        if (p->run % 2) ADD_COLUMN();
        for (; k < end; ahead += pass->pace) {
            __builtin_prefetch((const void *)ahead, 0, 2);
            if (LANES == 16) __builtin_prefetch((const void *)(ahead + 64), 0, 2);
            ADD_COLUMN();
            ADD_COLUMN();
        }
    }
#undef ADD_COLUMN
    size_t pitch = e->channels, at = p->to.at + row * pitch + side, channel = p->to.channel + side;
    size_t n = smaller(p->to.columns - side, (size_t)vectors * LANES);
    if (!HAS_MASKS && n < (size_t)vectors * LANES) {
        float spilled[TILE_ROWS][TILE_VECS * LANES];
        EACH_SUM(store(spilled[r] + h * LANES, sums[r][h]));
        for (int r = 0; pass->resumes && r < rows; r++)
            for (size_t i = 0; i < n; i++) spilled[r][i] += e->out[at + r * pitch + i];
        return put_rows(e, spilled[0], TILE_VECS * LANES, (size_t)rows, at, channel, n);
    }
    size_t last = HAS_MASKS ? n - (size_t)(vectors - 1) * LANES : LANES;
    if (pass->resumes) EACH_SUM(sums[r][h] += ACROSS(e->out + at + r * pitch));
    put(rows, vectors, last, sums, e, at, channel);
}

INLINE void multiply_rows(int rows, const Pass *pass, size_t row, const Epilogue *e) {
    for (size_t side = 0, n = pass->panel.to.columns; side < n; side += TILE_VECS * LANES) {
        size_t vectors = ceil_div(n - side, LANES);
        if (LANES == 16 && vectors == 1)
            multiply_tile(rows, 1, pass, row, side, e);
        else if (vectors <= TILE_VECS / 2)
            multiply_tile(rows, TILE_VECS / 2, pass, row, side, e);
        else if (LANES == 16 && vectors == 3)
            multiply_tile(rows, 3, pass, row, side, e);
        else
            multiply_tile(rows, TILE_VECS, pass, row, side, e);
    }
}

/* The tiles are of even height, since a low one waits for its own sums. Between them they
 * fetch the weights that follow, which are the next ones needed. */
static void multiply_pass(Pass *pass, const Epilogue *e) {
    const Panel *p = &pass->panel;
    size_t tiles = ceil_div(p->to.rows, TILE_ROWS), depth = p->runs * p->run;
    size_t low = p->to.rows / tiles, tall = p->to.rows % tiles;
    size_t column_bytes = round_up(p->to.columns, STRIP) * sizeof(float);
    pass->pace = ceil_div(2 * column_bytes, tiles);
    pass->ahead = (uintptr_t)p->weights + (tiles > 1 ? depth * column_bytes : NEARBY_BYTES);
    for (size_t tile = 0, row = 0; tile < tiles; tile++, pass->ahead += depth / 2 * pass->pace) {
        size_t rows = low + (tile < tall);
        switch (rows) {
        case 1: multiply_rows(1, pass, row, e); break;
        case 2: multiply_rows(2, pass, row, e); break;
        case 3: multiply_rows(3, pass, row, e); break;
        case 4: multiply_rows(4, pass, row, e); break;
        case 5: multiply_rows(5, pass, row, e); break;
        default: multiply_rows(6, pass, row, e);
        }
        row += rows;
    }
}

/* A long product is summed in blocks, which keeps both its weights and its digits. */
static void multiply(const Panel *p, const Epilogue *e) {
    const Epilogue unfinished = {e->out, .channels = e->channels};
    size_t runs = larger(1, DEPTH_BLOCK / p->run);
    size_t run = ceil_div(p->run, ceil_div(p->run, DEPTH_BLOCK));
    Pass pass = {*p};
    Panel *part = &pass.panel;
    for (size_t j = 0; j < p->runs; j += runs)
        for (size_t k = 0; k < p->run; k += run, pass.resumes = true) {
            part->offsets = p->offsets + j, part->runs = smaller(runs, p->runs - j);
            part->x = p->x + k, part->run = smaller(run, p->run - k);
            multiply_pass(&pass, j + runs < p->runs || k + run < p->run ? &unfinished : e);
            part->weights += part->runs * part->run * round_up(p->to.columns, STRIP);
        }
    bend(e, p->to.at, p->to.rows, p->to.columns);
}

#define LAYER_KERNELS                                                                              \
    {SPAN,        multiply, finish,     slide,   measure_pixels, to_points,                        \
     from_points, rms_norm, layer_norm, softmax, response_norm}
