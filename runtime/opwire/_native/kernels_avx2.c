/* The kernels for x86 with AVX2, FMA and F16C.
 *
 * A product is written once, for some strips by some tokens, and specialised by its
 * constant arguments. A strip is two vectors wide. */
#define LANES 8
#include "avx2_blocks.h"
#include "generic_attention.h"
#include "generic_products.h"

enum { MOST = STREAMS > TILE ? STREAMS : TILE };

static inline void sum_four(const Vec vectors[4], float *sums) {
    __m256 halves = _mm256_hadd_ps(_mm256_hadd_ps(vectors[0], vectors[1]),
                                   _mm256_hadd_ps(vectors[2], vectors[3]));
    _mm_storeu_ps(sums, _mm256_castps256_ps128(halves) + _mm256_extractf128_ps(halves, 1));
}

/* Several strips by one token, or one strip by several tokens. */
INLINE void multiply(Shape shape, size_t strips, const uint8_t *strip, size_t strips_apart,
                     size_t count, const uint8_t *tokens, size_t apart, size_t width, Sums *out) {
    Layout layout = shape.layout;
    Vec sums[MOST][VECS] = {{{0}}};
    if (is_float(layout)) {
        UNROLL_BY(2)
        for (size_t column = 0; column < width; column++) {
            UNROLL for (size_t s = 0; s < strips; s++) {
                prefetch_ahead(strip + s * strips_apart, 1);
                UNROLL for (size_t side = 0; side < VECS; side++)
                    sums[s][side] += load_floats(layout, strip + s * strips_apart, side) *
                                     ((const float *)tokens)[column];
            }
            strip += strip_bytes(layout, 1);
        }
    } else {
        for (size_t column = 0; column < width; column += BLOCK) {
            UNROLL for (size_t s = 0; s < strips; s++) {
                if (!shape.unpacked) prefetch_ahead(strip + s * strips_apart, block_size(shape));
                add_block(shape, strip + s * strips_apart, count, tokens, apart, sums + s);
            }
            strip += block_size(shape);
            tokens += layout == LAYOUT_Q8 ? sizeof(Int16Block) : sizeof(Int8Block);
        }
    }
    UNROLL for (size_t i = 0; i < strips * count; i++) UNROLL
        for (size_t side = 0; side < VECS; side++) store(out[i] + side * LANES, sums[i][side]);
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

INLINE void stream(Layout layout, size_t strips, const uint8_t *strip, size_t apart,
                   const uint8_t *token, size_t width, Sums *out) {
    multiply((Shape){layout, false}, strips, strip, apart, 1, token, 0, width, out);
}

INLINE void tile(Layout layout, const uint8_t *unpacked, const uint8_t *tokens, size_t apart,
                 size_t width, Sums *out) {
    if (is_float(layout)) return float_tile(unpacked, tokens, apart, width, out);
    multiply((Shape){layout, true}, 1, unpacked, 0, TILE, tokens, apart, width, out);
}

#define FORM(layout)                                                                               \
    (layout < LAYOUT_Q8 ? FORM_FLOAT : layout == LAYOUT_Q8 ? FORM_INT16 : FORM_INT8)

const Kernels KERNELS_AVX2 = {
    .name = "avx2",
    GENERIC_PRODUCTS,
    .prepare = {[FORM_INT8] = prepare_int8, [FORM_INT16] = prepare_int16},
    GENERIC_KERNELS,
};
