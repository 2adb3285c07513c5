/* The kernels for any processor. Weights are expanded to floats, a block at a time. */
#define LANES 4
#include "generic_attention.h"

static inline void sum_four(const Vec vectors[4], float *sums) {
    for (int j = 0; j < 4; j++) sums[j] = sum_lanes(vectors[j]);
}

/* The codes of a block, less the layout's zero, by column and row. */
INLINE void read_codes(Layout layout, const uint8_t *restrict stored,
                       int8_t codes[restrict BLOCK][STRIP]) {
    if (layout == LAYOUT_Q8) {
        for (int column = 0; column < BLOCK; column += 2)
            for (int row = 0; row < STRIP; row++) UNROLL for (int i = 0; i < 2; i++)
                    codes[column + i][row] = (int8_t)stored[column * STRIP + 2 * row + i];
        return;
    }
    UNROLL for (int line = 0; line < LINES; line++) {
        uint8_t bytes[LINE_BYTES] = {0};
        UNROLL for (int n = 0; n < MAX_PIECES; n++) {
            Piece piece = piece_of(TRAITS[layout].bits, line, n);
            const uint8_t *source = stored + piece.stored * LINE_BYTES;
            int mask = (1 << piece.width) - 1;
            for (int i = 0; piece.width && i < LINE_BYTES; i++)
                bytes[i] |= (uint8_t)((source[i] >> piece.to & mask) << piece.from);
        }
        for (int row = 0; row < STRIP; row++)
            UNROLL for (int i = 0; i < 4; i++)
                codes[4 * line + i][row] = (int8_t)(bytes[4 * row + i] - TRAITS[layout].zero);
    }
}

/* `width` columns of a strip as floats. */
INLINE void expand(Layout layout, const uint8_t *restrict strip, size_t width,
                   float *restrict out) {
    if (is_float(layout)) {
        for (size_t i = 0; i < width * STRIP; i++) out[i] = float_at(layout, strip, i);
        return;
    }
    Traits traits = TRAITS[layout];
    for (size_t at = 0; at < width; at += BLOCK, strip += block_bytes(layout)) {
        float header[3][STRIP] = {{0}}; /* the row after the scales is the offset, or 0 */
        for (size_t i = 0; i < header_rows(layout); i++)
            for (size_t row = 0; row < STRIP; row++)
                header[i][row] = float_at(LAYOUT_F16, strip, i * STRIP + row);
        int8_t codes[BLOCK][STRIP];
        read_codes(layout, strip + header_bytes(layout), codes);
        for (int column = 0; column < BLOCK; column++, out += STRIP) {
            const float *scale = header[column * traits.halves / BLOCK];
            UNROLL_BY(1) /* unrolled first, it would not be vectorized */
            for (int row = 0; row < STRIP; row++)
                out[row] = scale[row] * codes[column][row] + header[traits.halves][row];
        }
    }
}

INLINE void multiply(Layout layout, const uint8_t *strip, const uint8_t *token,
                     size_t width, Sums *out) {
    memset(out, 0, sizeof(Sums));
    for (size_t at = 0; at < width; at += BLOCK) {
        float columns[BLOCK * STRIP];
        size_t count = smaller(BLOCK, width - at);
        expand(layout, strip + strip_bytes(layout, at), count, columns);
        accumulate(1, columns, count, (const float *)token + at, 0, 1, out);
    }
}

#define DEFINE_PRODUCT(L)                                                              \
    static void single_##L(const uint8_t *strip, const uint8_t *token, size_t width,   \
                           Sums *out) {                                                \
        multiply(LAYOUT_##L, strip, token, width, out);                                \
    }                                                                                  \
    static void streams_##L(const uint8_t *strip, size_t apart, const uint8_t *token,  \
                            size_t width, Sums *out) {                                 \
        for (size_t s = 0; s < STREAMS; s++)                                           \
            single_##L(strip + s * apart, token, width, out + s);                      \
    }                                                                                  \
    static void unpack_##L(const uint8_t *strip, size_t width, uint8_t *unpacked) {    \
        expand(LAYOUT_##L, strip, width, (float *)unpacked);                           \
    }

#define PRODUCT(L)                                                                     \
    [LAYOUT_##L] = {FORM_FLOAT, single_##L, streams_##L, unpack_##L, float_tile},

FOR_EACH_LAYOUT(DEFINE_PRODUCT)

const Kernels KERNELS_PORTABLE = {
    .name = "portable",
    .products = {FOR_EACH_LAYOUT(PRODUCT)},
    GENERIC_KERNELS,
};
