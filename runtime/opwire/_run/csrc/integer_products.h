/* The products of an instruction set that rounds tokens to integers against quantized
 * weights. Each is written once, and specialised by its constant arguments.
 *
 * The including file first defines Int8Block and Int16Block, a token's blocks, with
 * `prepare_int8` and `prepare_int16`; and afterwards the three functions declared here. */
#pragma once

#include "generic_products.h"

enum { FLOAT_RUN = 8 }; /* columns of one stream before the next has its turn */

_Static_assert(sizeof(Int16Block) <= BLOCK * PREPARED_BYTES, "a block outgrew its room");
_Static_assert(sizeof(Int8Block) <= BLOCK * PREPARED_BYTES, "a block outgrew its room");

/* A block as it is packed, or unpacked for a tile: then its header is F32, and its codes
 * are in whole lines. */
typedef struct {
    Layout layout;
    bool unpacked;
} Shape;

INLINE size_t unpacked_lines(Layout layout);
INLINE void unpack_codes(Layout layout, const uint8_t *block, uint8_t *lines);

/* Add one block of a strip, times a block of each of `count` tokens, to their sums. */
INLINE void add_block(Shape shape, const uint8_t *block, size_t count, const uint8_t *tokens,
                      size_t apart, Vec sums[][VECS]);

INLINE size_t codes_offset(Shape shape) { return header_bytes(shape.layout) << shape.unpacked; }

INLINE size_t block_size(Shape shape) {
    if (!shape.unpacked) return block_bytes(shape.layout);
    return codes_offset(shape) + unpacked_lines(shape.layout) * LINE_BYTES;
}

INLINE Vec header_vector(Shape shape, const uint8_t *block, size_t row, size_t side) {
    return load_floats(shape.unpacked ? LAYOUT_F32 : LAYOUT_F16, block, VECS * row + side);
}

INLINE void unpack(Layout layout, const uint8_t *strip, size_t width, uint8_t *unpacked) {
    if (is_float(layout)) {
        for (size_t i = 0; i < width * VECS; i++)
            ((Vec *)unpacked)[i] = load_floats(layout, strip, i);
        return;
    }
    for (size_t column = 0; column < width; column += BLOCK, strip += block_bytes(layout)) {
        prefetch_ahead(strip, block_bytes(layout));
        UNROLL for (size_t i = 0; i < header_rows(layout) * VECS; i++)
            ((Vec *)unpacked)[i] = load_floats(LAYOUT_F16, strip, i);
        unpack_codes(layout, strip, unpacked + codes_offset((Shape){layout, true}));
        unpacked += block_size((Shape){layout, true});
    }
}

/* Of so many columns of a prepared token: a whole block, unless they are floats. */
INLINE size_t token_bytes(Layout layout, size_t columns) {
    if (is_float(layout)) return columns * sizeof(float);
    return TRAITS[layout].is_wide ? sizeof(Int16Block) : sizeof(Int8Block);
}

/* Add up to BLOCK columns of a strip, times those of `count` tokens, to their sums. */
INLINE void add_columns(Layout layout, const uint8_t *strip, size_t columns, size_t count,
                        const uint8_t *tokens, size_t apart, Sums *out) {
    Vec sums[TILE][VECS];
    UNROLL for (size_t t = 0; t < count; t++) UNROLL
        for (size_t side = 0; side < VECS; side++) sums[t][side] = load(out[t] + side * LANES);
    if (!is_float(layout)) add_block((Shape){layout, false}, strip, count, tokens, apart, sums);
    size_t floats = is_float(layout) ? columns : 0;
    UNROLL_BY(8)
    for (size_t i = 0; i < floats; i++) {
        UNROLL for (size_t side = 0; side < VECS; side++) {
            Vec weights = load_floats(layout, strip, i * VECS + side);
            UNROLL for (size_t t = 0; t < count; t++)
                sums[t][side] += weights * ((const float *)(tokens + t * apart))[i];
        }
    }
    UNROLL for (size_t t = 0; t < count; t++) UNROLL
        for (size_t side = 0; side < VECS; side++) store(out[t] + side * LANES, sums[t][side]);
}

/* The strips take turns, a few columns at a time. */
INLINE void stream(Layout layout, const uint8_t *strip, size_t strips, size_t apart,
                   const uint8_t *token, size_t width, Sums *out) {
    size_t run = is_float(layout) ? FLOAT_RUN : BLOCK, at = 0;
    memset(out, 0, strips * sizeof(Sums));
    for (; at + run <= width; at += run) {
        for (size_t s = 0; s < strips; s++) {
            prefetch_ahead(strip + s * apart, strip_bytes(layout, run));
            add_columns(layout, strip + s * apart, run, 1, token, 0, out + s);
        }
        strip += strip_bytes(layout, run);
        token += token_bytes(layout, run);
    }
    for (size_t s = 0; is_float(layout) && at < width && s < strips; s++)
        add_columns(layout, strip + s * apart, width - at, 1, token, 0, out + s);
}

INLINE void tile(Layout layout, const uint8_t *unpacked, const uint8_t *tokens, size_t apart,
                 size_t width, Sums *out) {
    if (is_float(layout)) return float_tile(unpacked, tokens, apart, width, out);
    Shape shape = {layout, true};
    Vec sums[TILE_TOKENS][VECS] = {0};
    for (size_t at = 0; at < width; at += BLOCK) {
        add_block(shape, unpacked, TILE_TOKENS, tokens, apart, sums);
        unpacked += block_size(shape);
        tokens += token_bytes(layout, BLOCK);
    }
    UNROLL for (size_t t = 0; t < TILE_TOKENS; t++) UNROLL
        for (size_t side = 0; side < VECS; side++) store(out[t] + side * LANES, sums[t][side]);
}

/* A block serves every token while it is in the nearest cache, and the next ones arrive. */
INLINE void few(Layout layout, const uint8_t *strip, size_t strips, size_t apart,
                const uint8_t *tokens, size_t count, size_t tokens_apart, size_t width, Sums *out) {
    memset(out, 0, strips * FEW * sizeof(Sums));
    for (size_t at = 0; at < width; at += BLOCK, strip += block_bytes(layout)) {
        size_t columns = smaller(BLOCK, width - at);
        for (size_t s = 0; s < strips; s++) {
            const uint8_t *block = strip + s * apart, *x = tokens;
            Sums *sums = out + s * FEW;
            size_t left = count;
            prefetch_ahead(block + (is_float(layout) ? block_bytes(layout) : 0),
                           block_bytes(layout));
            for (; left >= TILE; left -= TILE, x += TILE * tokens_apart, sums += TILE)
                add_columns(layout, block, columns, TILE, x, tokens_apart, sums);
            if (left & 2) add_columns(layout, block, columns, 2, x, tokens_apart, sums);
            if (left & 1)
                add_columns(layout, block, columns, 1, x + (left - 1) * tokens_apart, 0,
                            sums + left - 1);
        }
        tokens += token_bytes(layout, BLOCK);
    }
}

#define DEFINE_FEW(L)                                                                              \
    static void few_##L(const uint8_t *strip, size_t strips, size_t apart, const uint8_t *tokens,  \
                        size_t count, size_t tokens_apart, size_t width, Sums *out) {              \
        few(LAYOUT_##L, strip, strips, apart, tokens, count, tokens_apart, width, out);            \
    }

FOR_EACH_LAYOUT(DEFINE_FEW)

#define FEW_ENTRY(L) [LAYOUT_##L] = few_##L,
#define FORM(layout)                                                                               \
    (layout < LAYOUT_Q8 ? FORM_FLOAT : layout <= LAYOUT_Q4_WIDE ? FORM_INT16 : FORM_INT8)

#define INTEGER_PRODUCTS                                                                           \
    GENERIC_PRODUCTS, .few = {FOR_EACH_LAYOUT(FEW_ENTRY)},                                         \
        .prepare = {[FORM_INT8] = prepare_int8, [FORM_INT16] = prepare_int16}
