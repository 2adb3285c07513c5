/* How a matrix is laid out once it is repacked.
 *
 * Rows are interleaved in strips of 16, so that each vector lane holds one output row
 * and a product needs no horizontal sum. The last strip is padded with zeros.
 *
 * A float strip holds, for each column, the 16 values of its rows.
 *
 * A quantized strip is a run of blocks of 32 columns, in which a value is
 * scale * (code - zero) + offset:
 *
 *     f16 scale[halves][16]    one for the block, or one for each 16 columns
 *     f16 offset[16]           only where the layout has one
 *     codes
 *
 * Codes are unsigned, in 8 lines of 16 rows by 4 columns. These are folded into `bits`
 * stored lines of 64 bytes: the first lines keep the low bits of their own bytes, and the
 * rest are cut into pieces that fill the high bits. */
#pragma once

#include "basics.h"

enum { STRIP = 16, BLOCK = 32, LINES = 8, LINE_BYTES = 64 };

/* The floats, the wide layouts, and then the others. */
typedef enum {
    LAYOUT_F32,
    LAYOUT_F16,
    LAYOUT_BF16,
    LAYOUT_I16, /* integers, which count as floats here */
    LAYOUT_Q8,
    LAYOUT_Q4_WIDE,
    LAYOUT_Q4,
    LAYOUT_Q4_OFFSET,
    LAYOUT_Q5,
    LAYOUT_Q5_OFFSET,
    LAYOUT_Q6,
    LAYOUT_COUNT
} Layout;

#define FOR_EACH_LAYOUT(X)                                                                         \
    X(F32) X(F16) X(BF16) X(I16) X(Q8) X(Q4_WIDE) X(Q4) X(Q4_OFFSET) X(Q5) X(Q5_OFFSET) X(Q6)

typedef struct {
    int bits;
    int halves; /* scales in a block; 0 for floats */
    int zero;
    bool has_offset;
    bool is_wide; /* whether tokens must keep 16 bits or more against it */
} Traits;

static const Traits TRAITS[LAYOUT_COUNT] = {
    [LAYOUT_F32] = {32, 0, 0, false},
    [LAYOUT_F16] = {16, 0, 0, false},
    [LAYOUT_BF16] = {16, 0, 0, false},
    [LAYOUT_Q8] = {8, 1, 128, false, true},
    [LAYOUT_Q4] = {4, 1, 8, false},
    [LAYOUT_Q4_OFFSET] = {4, 1, 8, true},
    [LAYOUT_Q5] = {5, 1, 16, false},
    [LAYOUT_Q5_OFFSET] = {5, 1, 16, true},
    [LAYOUT_I16] = {16, 0, 0, false},
    [LAYOUT_Q6] = {6, 2, 32, false},
    [LAYOUT_Q4_WIDE] = {4, 1, 8, false, true},
};

/* `width` bits of a line's codes, from bit `from`, are at bit `to` of a stored line. */
typedef struct {
    int stored, to, from, width;
} Piece;

enum { MAX_PIECES = 3 };

/* By bits, then by line, for the lines from `bits` up. */
static const Piece PIECES[7][LINES][MAX_PIECES] = {
    [4][4] = {{0, 4, 0, 4}},
    [4][5] = {{1, 4, 0, 4}},
    [4][6] = {{2, 4, 0, 4}},
    [4][7] = {{3, 4, 0, 4}},
    [5][5] = {{0, 5, 0, 3}, {3, 5, 3, 2}},
    [5][6] = {{1, 5, 0, 3}, {4, 5, 3, 2}},
    [5][7] = {{2, 5, 0, 3}, {3, 7, 3, 1}, {4, 7, 4, 1}},
    [6][6] = {{0, 6, 0, 2}, {1, 6, 2, 2}, {2, 6, 4, 2}},
    [6][7] = {{3, 6, 0, 2}, {4, 6, 2, 2}, {5, 6, 4, 2}},
};

/* Piece `n` of a line. One of width 0 stands for none. */
INLINE Piece piece_of(int bits, int line, int n) {
    return line < bits ? (Piece){line, 0, 0, n ? 0 : bits} : PIECES[bits][line][n];
}

INLINE bool is_float(Layout layout) { return TRAITS[layout].halves == 0; }

/* Rows of 16 scales or offsets at the head of a block. */
INLINE size_t header_rows(Layout layout) {
    return (size_t)TRAITS[layout].halves + TRAITS[layout].has_offset;
}

INLINE size_t header_bytes(Layout layout) { return header_rows(layout) * STRIP * sizeof(uint16_t); }

INLINE size_t block_bytes(Layout layout) {
    return header_bytes(layout) + (size_t)TRAITS[layout].bits * LINE_BYTES;
}

INLINE size_t strip_bytes(Layout layout, size_t width) {
    return block_bytes(layout) * width / BLOCK;
}

/* Element `index` of an array of a float layout. */
INLINE float float_at(Layout layout, const uint8_t *values, size_t index) {
    if (layout == LAYOUT_F16) return f16_at(values + 2 * index);
    if (layout == LAYOUT_BF16) return float_of_bits((uint32_t)u16_at(values + 2 * index) << 16);
    if (layout == LAYOUT_I16) return (int16_t)u16_at(values + 2 * index);
    float value;
    memcpy(&value, values + 4 * index, sizeof value);
    return value;
}
