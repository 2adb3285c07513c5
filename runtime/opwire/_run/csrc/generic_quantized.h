/* The products of quantized.h, and its table of kernels.
 *
 * The including file defines `add_dots`. With BYTE_DOTS it multiplies four bytes in each lane,
 * of which x's are the unsigned codes less BYTE_DOTS. Otherwise it multiplies two 16-bit
 * values, and a prepared row has its even columns as such, and then its odd ones. Neither
 * saturates. With NARROW_DOTS it also defines `add_narrow_dots`, which multiplies four bytes,
 * and is exact except on `wide_lines`. Those take two calls, with half the weights in each. */
#pragma once

#include "generic_recoding.h"

INLINE Bits add_dots(Bits sums, Bits weights, Bits x);

typedef int16_t Pairs __attribute__((vector_size(4 * LANES)));

#ifdef BYTE_DOTS
enum { PLANES = 1, CODE_OFFSET = BYTE_DOTS };
#else
enum { PLANES = 2, CODE_OFFSET = 0 };
#endif

#ifdef NARROW_DOTS
INLINE Bits add_narrow_dots(Bits sums, Bits weights, Bits x);
#else
#define NARROW_DOTS 0
#define add_narrow_dots add_dots
#endif

INLINE bool is_narrow(const CodedPanel *p) { return NARROW_DOTS && p->wide_lines; }

enum { HELD_ROWS = 4 * TILE_ROWS }; /* whose sums wait in the nearest cache, to be recoded */

static void prepare_codes(const CodedPanel *p, Kind kind) {
    uint32_t flips = (uint32_t)EACH_BYTE * (sign_flip(kind) ^ CODE_OFFSET);
    size_t depth = p->depth, bytes = round_up(depth, ROW_LINE);
    bool is_split = PLANES == 2 && !is_narrow(p);
    for (size_t row = 0; row < p->to.rows; row++) {
        uint8_t *codes = p->x + row * p->pitch;
        if (p->row_sums) {
            uint32_t sum = -(uint32_t)depth * CODE_OFFSET;
            for (size_t i = 0; i < depth; i++) sum += codes[i] ^ sign_flip(kind);
            p->row_sums[row] = sum;
        }
        for (size_t i = 0; (flips || is_split) && i < bytes; i += sizeof(Bits)) {
            Bits words = *(Bits *)(codes + i) ^ flips;
            *(Bits *)(codes + i) = is_split ? words & 0x00ff00ff : words;
            if (is_split) *(Bits *)(codes + bytes + i) = words >> 8 & 0x00ff00ff;
        }
    }
}

INLINE Bits load_words(const uint32_t *at, size_t count) {
    return (Bits)load_lanes((const float *)at, count);
}

/* What a filter's sums start from: its bias, less what x's zero adds to them. */
INLINE Bits first_sums(const CodedPanel *p, uint32_t x_zero, size_t filter, size_t count) {
    return load_words(p->biases + filter, count) - x_zero * load_words(p->sums + filter, count);
}

INLINE Bits weight_plane(Bits words, int plane) {
    if (PLANES == 1) return words;
    return (Bits)((Pairs)(plane ? words : words << 8) >> 8);
}

/* Add the products of four columns, for the bytes of the weights that `mask` keeps. */
INLINE void add_line(int rows, int vectors, Bits sums[][TILE_VECS], const uint32_t *weights,
                     uint32_t mask, const uint8_t *x, size_t pitch) {
    Bits w[TILE_VECS];
    __asm__ volatile("" : "+r"(x)); /* or GCC would spill the codes that two calls share */
    UNROLL for (int h = 0; h < vectors; h++)
        w[h] = load_words(weights + h * LANES, LANES) & mask;
    EACH_SUM(sums[r][h] =
                 add_narrow_dots(sums[r][h], w[h], (Bits){0} + *(const uint32_t *)(x + r * pitch)));
}

/* `ahead` is fetched meanwhile, and moves by `pace` bytes for every four columns. */
INLINE void multiply_code_tile(int rows, int vectors, bool narrow, const CodedPanel *p, size_t row,
                               size_t side, uintptr_t ahead, size_t pace, uint32_t (*out)[SPAN]) {
    Bits sums[TILE_ROWS][TILE_VECS];
    EACH_SUM(sums[r][h] = first_sums(p, p->x_zero - CODE_OFFSET, side + h * LANES, LANES));
    const uint32_t *weights = (const uint32_t *)p->weights + side;
    const uint8_t *x = p->x + row * p->pitch;
    size_t pitch = p->pitch, odd = round_up(p->depth, ROW_LINE);
    const uint8_t *end = x + p->depth;
    for (const uint8_t *is_wide = p->wide_lines; narrow && x < end; x += 4, ahead += pace) {
        __builtin_prefetch((const void *)ahead, 0, 2);
        if (__builtin_expect(*is_wide++, 0)) {
            add_line(rows, vectors, sums, weights, 0x00ff00ff, x, pitch);
            add_line(rows, vectors, sums, weights, 0xff00ff00, x, pitch);
        } else {
            add_line(rows, vectors, sums, weights, 0xffffffff, x, pitch);
        }
        weights += round_up(vectors * LANES, STRIP);
    }
    for (; !narrow && x < end; x += 4, ahead += pace) {
        __builtin_prefetch((const void *)ahead, 0, 2);
        UNROLL for (int plane = 0; plane < PLANES; plane++) {
            Bits w[TILE_VECS];
            UNROLL for (int h = 0; h < vectors; h++)
                w[h] = weight_plane(load_words(weights + h * LANES, LANES), plane);
            EACH_SUM(sums[r][h] =
                         add_dots(sums[r][h], w[h],
                                  (Bits){0} + *(const uint32_t *)(x + r * pitch + plane * odd)));
        }
        weights += round_up(vectors * LANES, STRIP);
    }
    EACH_SUM(store((float *)out[r] + side + h * LANES, (Vec)sums[r][h]));
}

INLINE void multiply_code_rows(int rows, const CodedPanel *p, size_t row, uintptr_t ahead,
                               size_t pace, uint32_t (*out)[SPAN]) {
    for (size_t side = 0; side < p->to.columns; side += TILE_VECS * LANES) {
        size_t vectors = LANES == 16 ? ceil_div(p->to.columns, LANES) : TILE_VECS;
        if (LANES == 16 && vectors == 1)
            multiply_code_tile(rows, 1, false, p, row, side, ahead, pace, out);
        else if (LANES == 16 && vectors == 2)
            multiply_code_tile(rows, 2, false, p, row, side, ahead, pace, out);
        else if (LANES == 16 && vectors == 3)
            multiply_code_tile(rows, 3, false, p, row, side, ahead, pace, out);
        else if (is_narrow(p))
            multiply_code_tile(rows, TILE_VECS, true, p, row, side, ahead, pace, out);
        else
            multiply_code_tile(rows, TILE_VECS, false, p, row, side, ahead, pace, out);
    }
}

static void recode_held(uint32_t (*sums)[SPAN], size_t first, size_t rows, Region all,
                        const Recoding *e) {
    Region to = {all.at + first * e->floats.channels, all.channel, rows, all.columns};
    recode(&(Values){sums, KIND_INT32}, SPAN, to, e);
}

/* Between them, the tiles fetch the panel that follows. */
static void multiply_codes(const CodedPanel *p, const Recoding *e) {
    _Alignas(64) uint32_t sums[HELD_ROWS][SPAN];
    size_t width = round_up(p->to.columns, STRIP), lines = ceil_div(p->depth, 4);
    size_t pace = ceil_div(4 * width, ceil_div(p->to.rows, TILE_ROWS));
    uintptr_t ahead = (uintptr_t)p->weights + 4 * width * lines;
    for (size_t first = 0; first < p->to.rows; first += HELD_ROWS) {
        size_t held = smaller(HELD_ROWS, p->to.rows - first), i = 0;
        for (; i + TILE_ROWS <= held; i += TILE_ROWS, ahead += pace * lines)
            multiply_code_rows(TILE_ROWS, p, first + i, ahead, pace, sums + i);
        for (; i + 2 <= held; i += 2) multiply_code_rows(2, p, first + i, ahead, pace, sums + i);
        if (i < held) multiply_code_rows(1, p, first + i, ahead, pace, sums + i);
        for (i = 0; p->row_sums && i < held; i++)
            for (size_t c = 0; c < width; c += LANES)
                *(Bits *)(sums[i] + c) -= load_words(p->zeros + c, LANES) * p->row_sums[first + i];
        recode_held(sums, first, held, p->to, e);
    }
}

/* A row has room to spare, and the weights are padded, so whole vectors can be read. */
static void depthwise_codes(const CodedPanel *p, Kind kind, const Recoding *e) {
    _Alignas(64) uint32_t sums[HELD_ROWS][SPAN];
    size_t channels = e->floats.channels, width = round_up(channels, STRIP);
    size_t taps = p->depth / channels;
    int32_t flip = sign_flip(kind);
    for (size_t first = 0; first < p->to.rows; first += HELD_ROWS) {
        size_t held = smaller(HELD_ROWS, p->to.rows - first);
        for (size_t c = 0; c < p->to.columns; c += LANES) {
            const uint32_t *weights = (const uint32_t *)p->weights + c;
            Bits start = first_sums(p, p->x_zero, c, LANES);
            for (size_t i = 0; i < held; i++) {
                const uint8_t *x = p->x + (first + i) * p->pitch + p->to.channel + c;
                Bits sum = start;
                for (size_t tap = 0; tap < taps; tap++)
                    sum += (Bits)(load_codes(x + tap * channels, LANES) ^ flip) *
                           load_words(weights + tap * width, LANES);
                *(Bits *)(sums[i] + c) = sum;
            }
        }
        recode_held(sums, first, held, p->to, e);
    }
}

#define QUANTIZED_KERNELS                                                                          \
    .quantized = {SPAN, prepare_codes, multiply_codes, depthwise_codes, recode, range}
