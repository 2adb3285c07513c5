/* The kernels for x86 with AVX2, FMA and F16C.
 *
 * A product is written once and specialised by its constant arguments. A strip is two
 * vectors wide. */
#define LANES 8
#include "avx2_blocks.h"
#include "generic_attention.h"
#include "generic_products.h"

enum { FLOAT_RUN = 8 }; /* columns of one stream before the next has its turn */

static inline void sum_four(const Vec vectors[4], float *sums) {
    __m256 halves = _mm256_hadd_ps(_mm256_hadd_ps(vectors[0], vectors[1]),
                                   _mm256_hadd_ps(vectors[2], vectors[3]));
    _mm_storeu_ps(sums, _mm256_castps256_ps128(halves) + _mm256_extractf128_ps(halves, 1));
}

INLINE void unpack(Layout layout, const uint8_t *strip, size_t width, uint8_t *unpacked) {
    if (is_float(layout)) {
        for (size_t i = 0; i < width * VECS; i++)
            ((Vec *)unpacked)[i] = load_floats(layout, strip, i);
        return;
    }
    for (size_t column = 0; column < width; column += BLOCK, strip += block_bytes(layout)) {
        prefetch_ahead(strip, block_bytes(layout));
        unpack_block(layout, strip, (__m256i *)unpacked);
        unpacked += block_size((Shape){layout, true});
    }
}

INLINE size_t token_block_bytes(Layout layout) {
    return layout == LAYOUT_Q8 ? sizeof(Int16Block) : sizeof(Int8Block);
}

INLINE void stream_floats(Layout layout, const uint8_t *strip, size_t strips, size_t apart,
                          const float *token, size_t columns, Sums *out) {
    for (size_t s = 0; s < strips; s++, strip += apart) {
        prefetch_ahead(strip, strip_bytes(layout, columns));
        Vec sums[VECS] = {load(out[s]), load(out[s] + LANES)};
        UNROLL for (size_t i = 0; i < columns * VECS; i++)
            sums[i % VECS] += load_floats(layout, strip, i) * token[i / VECS];
        UNROLL for (size_t side = 0; side < VECS; side++)
            store(out[s] + side * LANES, sums[side]);
    }
}

INLINE void stream(Layout layout, const uint8_t *strip, size_t strips, size_t apart,
                   const uint8_t *token, size_t width, Sums *out) {
    memset(out, 0, strips * sizeof(Sums));
    size_t at = 0;
    if (is_float(layout)) {
        const float *x = (const float *)token;
        for (; at + FLOAT_RUN <= width; at += FLOAT_RUN)
            stream_floats(layout, strip + strip_bytes(layout, at), strips, apart, x + at, FLOAT_RUN,
                          out);
        for (; at < width; at++)
            stream_floats(layout, strip + strip_bytes(layout, at), strips, apart, x + at, 1, out);
    }
    for (; at < width;
         at += BLOCK, strip += block_bytes(layout), token += token_block_bytes(layout)) {
        for (size_t s = 0; s < strips; s++) {
            prefetch_ahead(strip + s * apart, block_bytes(layout));
            Vec sums[1][VECS] = {{load(out[s]), load(out[s] + LANES)}};
            add_block((Shape){layout, false}, strip + s * apart, 1, token, 0, sums);
            UNROLL for (size_t side = 0; side < VECS; side++)
                store(out[s] + side * LANES, sums[0][side]);
        }
    }
}

INLINE void tile(Layout layout, const uint8_t *unpacked, const uint8_t *tokens, size_t apart,
                 size_t width, Sums *out) {
    if (is_float(layout)) return float_tile(unpacked, tokens, apart, width, out);
    Shape shape = {layout, true};
    Vec sums[TILE][VECS] = {0};
    for (size_t at = 0; at < width; at += BLOCK) {
        add_block(shape, unpacked, TILE, tokens, apart, sums);
        unpacked += block_size(shape);
        tokens += token_block_bytes(layout);
    }
    UNROLL for (size_t t = 0; t < TILE; t++) UNROLL
        for (size_t side = 0; side < VECS; side++) store(out[t] + side * LANES, sums[t][side]);
}

#define FORM(layout)                                                                               \
    (layout < LAYOUT_Q8 ? FORM_FLOAT : layout == LAYOUT_Q8 ? FORM_INT16 : FORM_INT8)

const Kernels KERNELS_AVX2 = {
    .name = "avx2",
    GENERIC_PRODUCTS,
    .prepare = {[FORM_INT8] = prepare_int8, [FORM_INT16] = prepare_int16},
    GENERIC_KERNELS,
};
