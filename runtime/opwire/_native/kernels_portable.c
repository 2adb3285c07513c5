/* The kernels for any processor. Weights are expanded to floats, a block at a time. */
#define LANES 4
#include "generic_attention.h"

static inline void sum_four(const Vec vectors[4], float *sums) {
    for (int j = 0; j < 4; j++) sums[j] = sum_lanes(vectors[j]);
}

typedef int8_t Codes[BLOCK][STRIP]; /* of a block, less the layout's zero */

static void read_codes(Traits traits, const uint8_t *restrict stored, Codes codes) {
    for (int line = 0; line < LINES; line++) {
        uint64_t words[LINE_BYTES / 8] = {0};
        for (int n = 0; n < MAX_PIECES; n++) {
            Piece piece = piece_of(traits.bits, line, n);
            uint64_t source[LINE_BYTES / 8], mask = EACH_BYTE * ((1u << piece.width) - 1);
            if (!mask) break;
            memcpy(source, stored + piece.stored * LINE_BYTES, LINE_BYTES);
            UNROLL_BY(1) /* unrolled first, such loops would not be vectorized */
            for (int i = 0; i < LINE_BYTES / 8; i++)
                words[i] |= (source[i] >> piece.to & mask) << piece.from;
        }
        const uint8_t *bytes = (const uint8_t *)words;
        UNROLL_BY(1)
        for (int row = 0; row < STRIP; row++)
            for (int i = 0; i < 4; i++)
                codes[4 * line + i][row] = (int8_t)(bytes[4 * row + i] - traits.zero);
    }
}

static void expand_block(Layout layout, const uint8_t *restrict block, float *restrict out) {
    Traits traits = TRAITS[layout];
    float header[3 * STRIP] = {0}; /* the row after the scales is the offset, or 0 */
    for (size_t i = 0; i < header_rows(layout) * STRIP; i++) header[i] = f16_at(block + 2 * i);
    Codes codes;
    read_codes(traits, block + header_bytes(layout), codes);

    const float *offset = header + traits.halves * STRIP;
    for (int column = 0; column < BLOCK; column++, out += STRIP) {
        const float *scale = header + column * traits.halves / BLOCK * STRIP;
        UNROLL_BY(1)
        for (int row = 0; row < STRIP; row++)
            out[row] = scale[row] * codes[column][row] + offset[row];
    }
}

static void unpack(Layout layout, const uint8_t *restrict strip, size_t width,
                   uint8_t *restrict unpacked) {
    float *out = (float *)unpacked;
    if (is_float(layout))
        for (size_t i = 0; i < width * STRIP; i++) out[i] = float_at(layout, strip, i);
    else
        for (size_t at = 0; at < width; at += BLOCK)
            expand_block(layout, strip + strip_bytes(layout, at), out + at * STRIP);
}

static void single(Layout layout, const uint8_t *strip, const uint8_t *token, size_t width,
                   Sums *out) {
    memset(out, 0, sizeof(Sums));
    for (size_t at = 0; at < width; at += BLOCK) {
        float columns[BLOCK * STRIP];
        size_t count = smaller(BLOCK, width - at);
        unpack(layout, strip + strip_bytes(layout, at), count, (uint8_t *)columns);
        accumulate(1, columns, count, (const float *)token + at, 0, 1, out);
    }
}

static void streams(Layout layout, const uint8_t *strip, size_t apart, const uint8_t *token,
                    size_t width, Sums *out) {
    for (size_t s = 0; s < STREAMS; s++) single(layout, strip + s * apart, token, width, out + s);
}

#define PRODUCT(L) [LAYOUT_##L] = {FORM_FLOAT, single, streams, unpack, float_tile},

const Kernels KERNELS_PORTABLE = {
    .name = "portable",
    .products = {FOR_EACH_LAYOUT(PRODUCT)},
    GENERIC_KERNELS,
};
