/* The table of products, with a copy of each loop that is specialised for its layout.
 *
 * The including file defines `stream`, `unpack` and `tile`, and FORM(layout). */
#pragma once

#include "generic_rows.h"

enum { PREFETCH_BYTES = 768 };

INLINE void prefetch_ahead(const uint8_t *at, size_t bytes) {
    UNROLL for (size_t i = 0; i < bytes; i += 64)
        __builtin_prefetch(at + PREFETCH_BYTES + i);
}

/* Some of the rows of a line of a packed block: each lane has a row's four codes. */
INLINE Bits packed_line(Layout layout, const uint8_t *block, size_t line, size_t side) {
    const Bits *stored = (const Bits *)(block + header_bytes(layout)) + side;
    Bits joined = {0};
    UNROLL for (int n = 0; n < MAX_PIECES; n++) {
        Piece piece = piece_of(TRAITS[layout].bits, (int)line, n);
        uint32_t mask = (uint32_t)EACH_BYTE * ((1u << piece.width) - 1) << piece.from;
        if (mask) joined |= stored[piece.stored * VECS] >> (piece.to - piece.from) & mask;
    }
    return joined;
}

/* See Product. */
INLINE void stream(Layout layout, const uint8_t *strip, size_t strips, size_t apart,
                   const uint8_t *token, size_t width, Sums *out);
INLINE void unpack(Layout layout, const uint8_t *strip, size_t width, uint8_t *unpacked);
INLINE void tile(Layout layout, const uint8_t *unpacked, const uint8_t *tokens, size_t apart,
                 size_t width, Sums *out);

#define DEFINE_PRODUCT(L)                                                                          \
    static void stream_##L(const uint8_t *strip, size_t strips, size_t apart,                      \
                           const uint8_t *token, size_t width, Sums *out) {                        \
        stream(LAYOUT_##L, strip, strips, apart, token, width, out);                               \
    }                                                                                              \
    static void unpack_##L(const uint8_t *strip, size_t width, uint8_t *unpacked) {                \
        unpack(LAYOUT_##L, strip, width, unpacked);                                                \
    }                                                                                              \
    static void tile_##L(const uint8_t *unpacked, const uint8_t *tokens, size_t apart,             \
                         size_t width, Sums *out) {                                                \
        tile(LAYOUT_##L, unpacked, tokens, apart, width, out);                                     \
    }

FOR_EACH_LAYOUT(DEFINE_PRODUCT)

#define PRODUCT(L) [LAYOUT_##L] = {FORM(LAYOUT_##L), stream_##L, unpack_##L, tile_##L},
#define GENERIC_PRODUCTS .tile = TILE_TOKENS, .products = {FOR_EACH_LAYOUT(PRODUCT)}
